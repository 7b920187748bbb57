"""A real Chromium, driven by Selenium, that reaches only loopback. `Tests/Interop/install` installs it."""

import tempfile
from collections.abc import Callable
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

from selenium.common import StaleElementReferenceException, WebDriverException
from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from support.stage import TIMEOUT, Stage, Value, eventually


class Chromium(Chrome):
    """One browser profile. All of Selenium's API is there too."""

    def __init__(self, stage: Stage, *arguments: str) -> None:
        options = ChromeOptions()
        options.binary_location = "/usr/bin/chromium"
        for argument in (
            "--headless",
            # Containers lack what its sandbox and its shared memory need.
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--disable-gpu",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
            f"--user-data-dir={tempfile.mkdtemp(prefix='chromium-', dir=stage.folder)}",
            *arguments,
        ):
            options.add_argument(argument)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        # With the driver named, Selenium downloads nothing. A port that it chose could be taken by another test.
        super().__init__(options, ChromeService("/usr/bin/chromedriver", port=stage.port()))
        stage.callback(self.quit)
        self.set_script_timeout(TIMEOUT)

    def run(self, script: str, *arguments: object) -> object:
        """The result of the body of an async function, in the current tab."""
        return self.execute_script(f"return (async function () {{ {script} }})(...arguments)", *arguments)

    def open_tab(self, url: str) -> str:
        """Returns the tab's name for `switch_to.window`."""
        self.switch_to.new_window("tab")
        self.get(url)
        return self.current_window_handle

    def element(self, selector: str, text: str = "") -> WebElement:
        """Waits for a visible element that matches the CSS selector, and has the text in it."""

        def find() -> WebElement | None:
            found = self.find_elements(By.CSS_SELECTOR, selector)
            return next((element for element in found if element.is_displayed() and text in element.text), None)

        return self.wait_until(f"{selector} with {text!r}", find)

    def press(self, label: str) -> None:
        try:
            self.element("button, a", label).click()
        except StaleElementReferenceException:
            # The page replaced it before the click.
            self.press(label)

    def wait_until(self, what: str, probe: Callable[[], Value | None]) -> Value:
        """Bears with a page that changes under the probe. A failure shows the page and its console."""

        def despite_changes() -> Value | None:
            try:
                return probe()
            # Not only a stale element: in mid-navigation, Chromium's driver reports errors that have no type.
            except WebDriverException:
                return None

        try:
            return eventually(what, despite_changes)
        except AssertionError as error:
            page = self.find_element(By.TAG_NAME, "body").text
            error.add_note(f"At {self.current_url}:\n{page}\n{self.get_log('browser')}")
            raise


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def serve_folder(stage: Stage, folder: Path) -> str:
    """Serves static files on an origin of their own, and returns it."""
    return stage.serve(partial(_Files, directory=folder))
