"""Headless Chromium, for the tests and the benchmark of the flame graph page."""
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

from harness import TIMEOUT

FLAGS = ["--headless", "--window-size=1400,900", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage"]


def start():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.set_script_timeout(TIMEOUT)
    return driver


def wait(driver, condition):
    return WebDriverWait(driver, TIMEOUT, poll_frequency=0.02).until(lambda _: condition())


def load(driver, url):
    """Opens a page afresh, and waits until all of it has drawn, or it has failed."""
    driver.get("about:blank")
    driver.get(url)
    header = wait(driver, lambda: driver.find_element("id", "header").text)
    if "cannot be shown" in header:
        raise AssertionError(header)
    wait_for_table(driver)


def wait_for_table(driver):
    wait(driver, lambda: driver.find_element("id", "table").get_attribute("aria-busy") == "false")
