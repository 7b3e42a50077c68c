"""One Chromium and one Firefox for all browser tests, each with one tab. Pages are opened from disk."""

import os
import shutil
import socket
import subprocess
import time

import pytest

from tests.report.browser.drivers import ChromiumDriver, FirefoxDriver

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
CHROMIUM_FLAGS += ["--disable-component-update", "--disable-sync"]
STARTUP_TIMEOUT_S = 120


def find_program(variable, *names):
    program = os.environ.get(variable) or next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip(f"needs {names[0]} on PATH, or its path in {variable}")
    return program


@pytest.fixture(scope="session")
def chromium_session():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the test extra")
    program = find_program("CHROMIUM", "chromium", "chromium-browser", "google-chrome")
    with playwright.sync_playwright() as launcher:
        yield ChromiumDriver(launcher.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS).new_page())


@pytest.fixture
def chromium(chromium_session):
    """At 1366x650. The test fails if the page raised an error, made a request or parsed a name as markup."""
    chromium_session.page.set_viewport_size({"width": 1366, "height": 650})
    chromium_session.errors.clear()
    yield chromium_session
    assert chromium_session.errors == []
    assert chromium_session.page.locator("img").count() == 0


@pytest.fixture
def phone(chromium):
    chromium.page.set_viewport_size({"width": 360, "height": 700})
    return chromium


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    program, profile = find_program("FIREFOX", "firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox")
    (profile / "user.js").write_text('user_pref("marionette.port", 0);\n')
    command = [program, "--headless", "--marionette", "--offline", "--no-remote", "--profile", str(profile)]
    port_file, environment = profile / "MarionetteActivePort", os.environ | {"HOME": str(profile)}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment) as process:
        try:
            deadline = time.monotonic() + STARTUP_TIMEOUT_S
            while not (port_file.exists() and port_file.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port_file.read_text())), STARTUP_TIMEOUT_S) as connection:
                yield FirefoxDriver(connection)
        finally:
            process.terminate()


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)
