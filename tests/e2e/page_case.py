"""What the tests of the page share."""
import pathlib
import sys
import tempfile
import urllib.parse

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import browser
from always_on import HostCase, wait_for
from harness import SIGWALK, run
from pprof_file import PprofFile
from scope import beyond_debian

ROW_HEIGHT, MARGIN = 19, 8
WATCH_FOR_FAILURES = """
window.failures = [];
for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
    addEventListener(kind, event => window.failures.push(`${kind}: ${event.message ?? event.reason}`));
"""


def in_firefox_too(case):
    """Adds a twin of the class to its module."""
    name = case.__name__ + "InFirefox"
    twin = type(name, (case,), {"kind": staticmethod(browser.firefox), "__module__": case.__module__})
    setattr(sys.modules[case.__module__], name, beyond_debian("geckodriver")(twin))
    return case


class PageCase(HostCase):
    kind = staticmethod(browser.chromium)

    @classmethod
    def setUpClass(cls):
        cls.downloads = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="sigwalk-test-")))
        cls.driver = browser.start(cls.kind, cls.downloads)
        cls.addClassCleanup(cls.driver.quit)

    def tearDown(self):
        self.assertEqual(self.driver.execute_script("return window.failures ?? []"), [])
        self.driver.get("about:blank")

    def load(self, url):
        self.tearDown()
        browser.load(self.driver, url)
        self.driver.execute_script(WATCH_FOR_FAILURES)

    def open(self, *profiles, options=(), view=""):
        """Takes one profile or two, as paths or to be saved, and returns their paths."""
        files = [profile.save(self.tmp / f"{index}.pb.gz") if isinstance(profile, PprofFile) else profile
                 for index, profile in enumerate(profiles)]
        run(SIGWALK, "convert" if len(files) == 1 else "diff", *files, *options, "-o", self.tmp / "page.html")
        self.load(f"{(self.tmp / 'page.html').as_uri()}#{view}")
        return files

    def resize(self, width, height):
        """Of the page itself, until the test ends."""
        size = self.driver.get_window_size()
        inner = self.driver.execute_script("return [innerWidth, innerHeight]")
        self.addCleanup(self.driver.set_window_size, size["width"], size["height"])
        self.driver.set_window_size(width + size["width"] - inner[0], height + size["height"] - inner[1])
        browser.wait(self.driver, lambda: self.driver.execute_script("return innerWidth") == width)

    def header(self):
        return self.driver.execute_script("return document.getElementById('header')?.innerText ?? ''")

    def query(self):
        return urllib.parse.parse_qs(urllib.parse.urlsplit(self.driver.current_url).query)

    def view(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.driver.current_url).fragment, True))

    def download(self, ending):
        self.find("#toggle-download").click()
        self.find(f"#download [value='{ending}']").click()
        saved, = wait_for(lambda: [path for path in self.downloads.iterdir() if path.name.endswith(ending) and
                                   path.stat().st_size and len(list(self.downloads.iterdir())) == 1])
        return saved.rename(self.tmp / saved.name)

    def focused(self):
        return self.driver.switch_to.active_element

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return " ".join(self.find(selector).text.split())

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def press_shifted(self, *keys):
        ActionChains(self.driver).key_down(Keys.SHIFT).send_keys(*keys).key_up(Keys.SHIFT).perform()

    def choose(self, menu, value):
        Select(self.find(menu)).select_by_value(value)

    def point(self, share, depth):
        """Moves the pointer to a share of the graph's width, in a row."""
        box = self.find("#canvas").rect
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(int(box["x"] + share * box["width"]),
                                                            int(box["y"] + MARGIN + (depth + 0.5) * ROW_HEIGHT))
        return actions

    def tooltip(self, share, depth):
        self.point(share, depth).perform()
        return self.text("#tooltip")

    def colour(self, share, depth):
        return tuple(self.driver.execute_script(
            "const c = document.getElementById('canvas');"
            "return [...c.getContext('2d').getImageData(arguments[0] * c.width, arguments[1], 1, 1).data]",
            share, MARGIN + depth * ROW_HEIGHT + 2))

    def rows(self):
        """The table, as (name, self share, total share)."""
        browser.wait_for_table(self.driver)
        return [tuple(row) for row in self.driver.execute_script(
            "return [...document.querySelectorAll('#rows tr')].map("
            "row => [row.title, ...[...row.querySelectorAll('.share')].map(cell => cell.textContent)])")]
