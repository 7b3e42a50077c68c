"""The colours of every picture and page. Blue and orange stay apart in each kind of colour blindness."""

BLUE = "#0B62A4"  # the home side, or the attack where teams have no names
ORANGE = "#E8850C"  # the other side
PURPLE = "#7B3FA0"  # a forecast
GREEN = "#17734A"  # the best option, or a good result
INK = "#17212B"
GREY = "#5D6975"
LINES = "#8E9A9F"
GRASS = "#F2F5F1"
CONTROL = ("#F7C98C", "#FCFCFA", "#88BAE3")  # a cell that the defence controls, a contested one, the attack's


def shirt(home: bool) -> str:
    return BLUE if home else ORANGE
