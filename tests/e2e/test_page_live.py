"""The page that `listen` serves, behind a proxy that adds a prefix."""
import http.server
import re
import threading

import browser
from harness import read_folded
from page_case import PageCase, in_firefox_too

PREFIX = "/ops/shop"


@in_firefox_too
class Live(PageCase):
    def serve(self, options):
        """Returns the host and the proxy's address for it."""
        host, strays = self.puppet(options), []

        class Proxy(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                if not self.path.startswith(PREFIX):
                    strays.append(self.path)
                try:
                    reply = host.get("/" + self.path.removeprefix(PREFIX).lstrip("/"))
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
        return host, f"http://127.0.0.1:{proxy.server_port}{PREFIX}"

    def header(self):
        return self.driver.execute_script("return document.getElementById('header')?.innerText ?? ''")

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
        self.assertFalse(self.find("#live").is_displayed())
