HOME, AWAY = '"><img src=x onerror=alert(1)> $a_{$', "=SUM(A1) </script> & Co"
NAMES = ("<b>O'Neil</b>", "=1+1", "$x$", "Müller", r"$\frac{$", "{{ 7 * 7 }}<!--")
THIRD, ESTIMATED, TRANSFERRED = "Atlético", "h05", "a07"
KICKOFF = ("1=0:03:12", "2=1:05:40")
