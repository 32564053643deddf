"""Headless Chromium and Firefox, for the tests and the benchmarks of the flame graph page."""
import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import JavascriptException
from selenium.webdriver.support.wait import WebDriverWait

from harness import TIMEOUT
from release import SYSROOTS

FLAGS = ["--headless", "--window-size=1400,900", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage",
         "--disable-ipc-flooding-protection"]
ZONE = os.environ | {"TZ": "Asia/Kolkata"}


def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": downloads,
                                              "profile.default_content_setting_values.automatic_downloads": 1})
    return webdriver.Chrome(service=webdriver.chrome.service.Service(shutil.which("chromedriver"), env=ZONE),
                            options=options)


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    for flag in "-headless", "--width=1400", "--height=900":
        options.add_argument(flag)
    for name, value in {"browser.download.folderList": 2, "browser.download.dir": downloads,
                        "browser.download.alwaysOpenPanel": False, "network.proxy.type": 0,
                        "network.dns.disabled": True, "dom.navigation.navigationRateLimit.count": 0}.items():
        options.set_preference(name, value)
    path = os.environ.get("GECKODRIVER") or str(SYSROOTS / "geckodriver/bin/geckodriver")
    return webdriver.Firefox(service=webdriver.firefox.service.Service(path, log_path=os.devnull, env=ZONE),
                             options=options)


def start(kind=chromium, downloads=os.devnull):
    driver = kind(str(downloads))
    driver.set_script_timeout(TIMEOUT)
    return driver


def wait(driver, condition):
    """A script fails if its page is left meanwhile."""
    return WebDriverWait(driver, TIMEOUT, 0.02, [JavascriptException]).until(lambda _: condition())


def load(driver, url):
    """Opens a page afresh, and waits until all of it has drawn, or it has failed."""
    driver.get("about:blank")
    driver.get(url)
    wait_until_drawn(driver)


def wait_until_drawn(driver):
    header = wait(driver, lambda: driver.find_element("id", "header").text)
    if "cannot be shown" in header:
        raise AssertionError(header)
    wait_for_table(driver)


def wait_for_table(driver):
    wait(driver, lambda: driver.find_element("id", "table").get_attribute("aria-busy") == "false")
