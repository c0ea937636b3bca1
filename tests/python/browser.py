"""Drives pages in headless Chromium."""

import contextlib
import os

import pytest
from samples import require
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait


class Page:
    def __init__(self, driver, directory):
        self.driver = driver
        self.path = directory / "page.html"

    def open(self, explorer):
        explorer.save(self.path)
        self.driver.get(self.path.as_uri())
        self.wait()
        return self

    def wait(self):
        WebDriverWait(self.driver, 60, 0.05).until(
            lambda _: self.all("body[data-ready]")
        )

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.driver.execute_script(script, selector)

    def containing(self, selector, text):
        position = [text in found for found in self.texts(selector)].index(True)
        return self.all(selector)[position]

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def tab_to(self, selector):
        """Moves the focus as a keyboard's user would."""
        script = """
            const target = document.querySelector(arguments[0]), now = document.activeElement;
            if (now.matches(arguments[0])) return "here";
            const order = now.compareDocumentPosition(target);
            return order & Node.DOCUMENT_POSITION_FOLLOWING ? "later" : "earlier";"""
        for _ in range(40):
            where = self.driver.execute_script(script, selector)
            if where == "here":
                return
            keys = ActionChains(self.driver, duration=0)
            if where == "earlier":
                keys.key_down(Keys.SHIFT)
            keys.send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
        pytest.fail(f"the Tab key never reaches {selector}")


@contextlib.contextmanager
def chromium(width=1000, height=800):
    browser, program = require("chromium"), require("chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--disable-gpu",
        "--disable-background-networking",
        f"--window-size={width},{height}",
    ):
        options.add_argument(flag)
    options.set_capability(
        "goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"}
    )
    # Chromium's socket can't have a path as long as a test's directory.
    service = webdriver.ChromeService(program, env={**os.environ, "TMPDIR": "/tmp"})
    with webdriver.Chrome(options, service) as driver:
        yield driver
