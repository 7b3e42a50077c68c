"""One interface to a page in Chromium and in a stock Firefox."""

import base64
import itertools
import json
import re

WAIT_UNTIL_READY = """() => new Promise((resolve) => {
  const poll = () => (document.body && "ready" in document.body.dataset ? resolve() : setTimeout(poll, 10));
  poll();
})"""


class Driver:
    """Subclasses provide `load`, `evaluate`, `click_element` and `print_pdf`."""

    def open(self, report_directory, fragment=""):
        self.load("about:blank")  # otherwise a change of fragment alone would not reload the page
        self.load((report_directory / "report.html").as_uri() + f"#{fragment}")
        self.evaluate(WAIT_UNTIL_READY)

    def follow_link(self, selector):
        """Open the target of the first link that matches `selector`, which may be on another page."""
        url = self.evaluate("(selector) => document.querySelector(selector).href", selector)
        self.load("about:blank")
        self.load(url)
        self.evaluate(WAIT_UNTIL_READY)

    def get_texts(self, selector):
        return self.evaluate("(selector) => [...document.querySelectorAll(selector)].map((n) => n.innerText)", selector)

    def get_text(self, selector):
        return self.get_texts(selector)[0]


class ChromiumDriver(Driver):
    """Wraps a Playwright `page`. `errors` collects script errors, dialogs and requests for anything but a report."""

    def __init__(self, page):
        self.page, self.errors = page, []
        page.set_default_timeout(20_000)
        page.on("console", lambda message: message.type in ("error", "warning") and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("dialog", lambda dialog: (self.errors.append(dialog.message), dialog.dismiss()))
        allowed_url = re.compile(r"data:|blob:|file:.*/report\.html")
        page.on("request", lambda request: allowed_url.match(request.url) or self.errors.append(request.url))

    def load(self, url):
        self.page.goto(url)

    def reload(self):
        self.page.reload()
        self.evaluate(WAIT_UNTIL_READY)

    def evaluate(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def click_element(self, selector):
        self.page.locator(selector).first.click()

    def print_pdf(self):
        return self.page.pdf(format="A4")


class FirefoxDriver(Driver):
    """Speaks Marionette over `connection`, as Playwright drives only its own build of Firefox."""

    def __init__(self, connection):
        self._connection, self._replies, self._message_ids = connection, connection.makefile("rb"), itertools.count()
        self._receive_message()
        self._send_command("NewSession")

    def _receive_message(self):
        length = b"".join(iter(lambda: self._replies.read(1) or b":", b":"))
        return json.loads(self._replies.read(int(length)))

    def _send_command(self, name, **parameters):
        message = json.dumps([0, next(self._message_ids), f"WebDriver:{name}", parameters]).encode()
        self._connection.sendall(b"%d:%s" % (len(message), message))
        _, _, error, result = self._receive_message()
        assert error is None, error
        return result.get("value")

    def load(self, url):
        self._send_command("Navigate", url=url)

    def reload(self):
        self._send_command("Refresh")
        self.evaluate(WAIT_UNTIL_READY)

    def evaluate(self, function, argument=None):
        return self._send_command("ExecuteScript", script=f"return ({function})(arguments[0])", args=[argument])

    def click_element(self, selector):
        [element_id] = self._send_command("FindElement", using="css selector", value=selector).values()
        self._send_command("ElementClick", id=element_id)

    def print_pdf(self):
        return base64.b64decode(self._send_command("Print", page={"width": 21.0, "height": 29.7}, shrinkToFit=False))
