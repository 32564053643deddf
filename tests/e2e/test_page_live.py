"""The page that `listen` serves, behind a proxy that adds a prefix."""
import http.server
import re
import threading
import time

from selenium.webdriver import ActionChains, Keys

import browser
from always_on import wait_for
from harness import read_folded
from page_case import PageCase, in_firefox_too

PREFIX = "/ops/shop"


@in_firefox_too
class Live(PageCase):
    def serve(self, options):
        """Returns the host and the proxy's address for it."""
        self.host, self.delay, strays, test = self.puppet(options), 0, [], self

        class Proxy(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                if not self.path.startswith(PREFIX):
                    strays.append(self.path)
                delay, test.delay = test.delay, 0
                time.sleep(delay)
                try:
                    reply = test.host.get("/" + self.path.removeprefix(PREFIX).lstrip("/"))
                except OSError:
                    return self.send_error(502)
                self.send_response(reply.status)
                self.send_header("Content-Type", reply.headers["Content-Type"])
                self.end_headers()
                self.wfile.write(reply.body)

            def log_message(self, *_):
                pass

        proxy = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy))
        threading.Thread(target=proxy.serve_forever).start()
        self.addCleanup(proxy.shutdown)
        self.addCleanup(lambda: self.assertEqual(strays, []))
        return self.host, f"http://127.0.0.1:{proxy.server_port}{PREFIX}"

    def samples(self):
        return int(re.search(r"([\d,]+) samples", self.header())[1].replace(",", ""))

    def pick(self, menu, value, query):
        self.choose(menu, value)
        browser.wait(self.driver, lambda: query in self.driver.current_url and self.header())
        browser.wait_until_drawn(self.driver)

    def test_the_event_and_the_time_are_picked(self):
        _, url = self.serve("listen=0,event=cpu+wall")
        self.load(f"{url}#search=main")
        self.assertIn(" cpu", self.header())
        self.pick("#event", "wall", "?event=wall&last=5m")
        self.pick("#last", "10s", "?event=wall&last=10s")
        self.assertIn(" wall", self.header())
        self.assertEqual((self.view(), self.find("#last").get_property("value")), ({"search": "main"}, "10s"))
        self.assertIn("lock (off: record 10 s)", self.text("#event"))

    def test_it_follows_and_what_is_shown_is_downloaded(self):
        host, url = self.serve("listen=0")
        self.load(f"{url}/flamegraph#callers=1")
        before = self.samples()
        self.find("#follow").click()
        browser.wait(self.driver, lambda: self.samples() > before + 100)
        self.find("#follow").click()
        shown = self.samples()
        self.assertEqual(read_folded(self.download("folded")).total(), shown)
        page = self.download("html")

        self.assertEqual(host.finish(), 0)
        self.find("#follow").click()
        browser.wait(self.driver, lambda: "trying again" in self.text("#live-note"))
        self.assertEqual(self.samples(), shown)

        self.load(page.as_uri())
        self.assertEqual((self.samples(), self.find("#callers").get_attribute("aria-pressed")), (shown, "true"))
        self.assertFalse(self.find("#follow").is_displayed())

    def test_a_link_to_two_ranges_keeps_its_numbers(self):
        def counts():
            return list(map(int, re.findall(r"(?s)range: .*?(\d+) samples", self.header())))

        host, url = self.serve("listen=0")
        wait_for(lambda: host.metric("samples_total") > 100)
        self.load(f"{url}?last=2s")
        self.press("h", Keys.HOME)
        self.press_shifted(Keys.RIGHT)
        self.press(Keys.ENTER, Keys.END)
        self.press_shifted(Keys.HOME)
        self.press("c")
        link, before = self.driver.current_url, counts()
        wait_for(lambda: time.time() * 1000 > int(self.query()["to"][0]) + 2200)
        self.load(link)
        self.assertEqual(len(before), 2)
        # The last samples may have been on their way.
        for now, then in zip(counts(), before, strict=True):
            self.assertAlmostEqual(now, then, delta=3)
        self.assertEqual([host.get(f"/?{query}").status for query in ("from=x", "to=5", "from=5&to=4")], [400] * 3)

    def test_back_and_a_refusal_leave_the_menu_true(self):
        _, url = self.serve("listen=0,event=cpu+wall")
        self.load(url)
        self.pick("#event", "wall", "event=wall")
        self.driver.back()
        browser.wait(self.driver, lambda: " cpu" in self.header())
        self.assertEqual(self.find("#event").get_property("value"), "cpu")
        self.choose("#event", "malloc")
        browser.wait(self.driver, lambda: "would change this process" in self.text("#live-note"))
        self.assertEqual((self.find("#event").get_property("value"), " cpu" in self.header()), ("cpu", True))

    def test_a_recording_drops_the_range(self):
        _, url = self.serve("listen=0")
        self.load(f"{url}#range=1000-2000")
        self.driver.execute_script("const own = fetch; fetch = (url, more) => own(url.replace('=10', '=1'), more)")
        self.pick("#event", "wall", "seconds=10")
        self.assertEqual(self.view(), {})
        self.assertNotEqual(self.rows(), [])

    def test_following_outlasts_a_slow_reply_and_a_drag_and_tells_of_a_restart(self):
        first, url = self.serve("listen=0")
        wait_for(lambda: first.metric("samples_total") > 0)
        self.load(url)
        self.delay = 3
        self.find("#follow").click()
        browser.wait(self.driver, lambda: "slow to answer" in self.text("#live-note"))
        browser.wait(self.driver, lambda: not self.text("#live-note"))
        before, start = self.samples(), time.monotonic()
        browser.wait(self.driver, lambda: self.samples() > before)
        self.assertLess(time.monotonic() - start, 40)
        self.assertRegex(self.text("#age"), r"Updated \d+ s ago")

        ActionChains(self.driver, duration=0).click_and_hold(self.find(".lane canvas")).pause(2).move_by_offset(
            60, 0).release().perform()
        self.assertIn("range", self.view())

        self.host = second = self.puppet("listen=0,event=cpu+wall")
        browser.wait(self.driver, lambda: "taken over" in self.text("#live-note"))
        self.assertRegex(self.text("#live-note"), f"Process {first.pid} ended after .*process {second.pid}")
        self.assertIn(f"pid: {first.pid}", self.header())
        self.find("#take-over").click()
        browser.wait(self.driver, lambda: f"pid: {second.pid}" in self.header())
        self.assertNotIn("wall (off", self.text("#event"))
