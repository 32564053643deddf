"""`sigwalk view`: its server, and its page."""
import base64
import http.client
import json
import random
import signal
import socket
import subprocess
import urllib.parse

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import browser
from always_on import HostCase, environment, wait_for
from fleet import Window, deploy
from harness import SIGWALK, TIMEOUT, read_folded, run
from page_case import PageCase, in_firefox_too
from pprof_file import MS
from scope import beyond_debian
from test_page_time import NOON_MS
from test_page_use import OVERLAPS
from test_reports import top

NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location / {{ return 404; }}
        location /ops/view/ {{ proxy_pass {view}; }}
        location /ops/live/ {{ proxy_pass http://127.0.0.1:{live}/; }}
    }}
}}
"""


def serve(test, *arguments, **variables):
    """Returns the process and its address."""
    process = test.start([SIGWALK, "view", *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                         env=environment(**{"BROWSER": "true"} | variables))
    return process, process.stdout.readline().strip()


def get(url, query="", method="GET", **headers):
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=TIMEOUT)
    try:
        connection.request(method, f"/{query}", headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


class Server(HostCase):
    def test_it_answers_under_the_rules_of_listen(self):
        folder = deploy(self.tmp / "prof")
        process, url = serve(self, folder, "--hosts", "Proxy.example")
        self.assertRegex(url, r"^http://127.0.0.1:\d+/$")
        for request, status in (({}, 200), ({"Host": "proxy.example:80"}, 200), ({"Host": "other.example"}, 403),
                                ({"method": "POST"}, 405), ({"query": "prof"}, 404), ({"query": "?from=then"}, 400),
                                ({"query": f"?out={self.tmp}/a.html"}, 400), ({"query": "?source=."}, 400),
                                ({"query": "?label=version%3D9"}, 404), ({"query": "?" + "a&" * 99}, 400)):
            self.assertEqual(get(url, **request)[0], status, request)
        self.assertEqual(get(url, method="HEAD"), (200, ""))
        done = run(SIGWALK, "view", folder, "--port", url.split(":")[2].strip("/"), check=False)
        self.assertIn("in use", done.stderr)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(TIMEOUT), 0)
        _, url = serve(self, folder, SIGWALK_TOKEN="sesame")
        for header, status in (("", 401), ("Bearer open", 401), ("Bearer sesame", 200),
                               ("Basic " + base64.b64encode(b"me:sesame").decode(), 200)):
            self.assertEqual(get(url, Authorization=header)[0], status, header)

    def test_it_opens_the_browser_and_refuses_what_it_cannot_read(self):
        script, folder = self.tmp / "browser", deploy(self.tmp / "prof")
        script.write_text(f'#!/bin/sh\necho "$1" >{self.tmp}/draft; mv {self.tmp}/draft {self.tmp}/opened\n')
        script.chmod(0o755)
        _, url = serve(self, folder, BROWSER=str(script))
        wait_for((self.tmp / "opened").exists)
        self.assertEqual((self.tmp / "opened").read_text(), url + "\n")
        for path, cause in (self.tmp / "absent", "cannot read"), ("-", "needs files"):
            self.assertIn(cause, run(SIGWALK, "view", path, check=False).stderr)

    def test_the_overview_of_real_windows_adds_up_to_their_total(self):
        for version in 1, 2:
            host = self.puppet(f"dir={self.dir},every=1s,label=version={version}")
            wait_for(lambda: len(list(self.dir.glob(f"*.{host.pid}.*.pb.gz"))) >= 2)
            self.assertEqual(host.finish(), 0)
        groups = json.loads(run(SIGWALK, "top", self.dir, "--by", "version", "--json").stdout)["groups"]
        # Of any window but a run's first, only the first bytes are read.
        second = sorted(self.dir.glob(f"*.{host.pid}.*"))[1]
        second.write_bytes(second.read_bytes()[:-20])
        lanes = json.loads(get(serve(self, self.dir)[1], "?overview=1")[1])["lanes"]
        self.assertEqual(len(lanes), 2)
        for group in groups:
            lane, = (lane for lane in lanes if ["version", group["name"]] in lane["labels"])
            self.assertAlmostEqual(sum(lane["values"]), group["total"], delta=MS)


@in_firefox_too
class Page(PageCase):
    def loaded(self, **expected):
        browser.wait(self.driver, lambda: all(self.query().get(key.replace("_", "-")) == [str(value)]
                                              for key, value in expected.items()) and not self.text("#live-note"))

    def minutes(self, first, end):
        return {"from": NOON_MS + first * 60000, "to": NOON_MS + end * 60000}

    def test_ranges_labels_and_comparisons_equal_the_commands(self):
        chance, folder = random.Random(1), self.tmp / "prof"
        for pid, minute in [(pid, minute) for pid in (1, 2, 3) for minute in range(50 if pid < 3 else 20)]:
            with Window(folder / f"host{pid}", pid, minute, host=f"h{pid}", version=f"1.{pid % 2}+b") as window:
                for _ in range(4):
                    window.ticks(chance.choices("abcdef", k=3), sorted(chance.sample(range(60000), 9)), thread="web")
            with Window(folder / f"host{pid}", pid, minute, "alloc", f"h{pid}", version=f"1.{pid % 2}+b") as window:
                window.add(["g"], 1, minute + 1, 1, 7 * pid)
        self.load(serve(self, folder)[1])
        self.loaded(**self.minutes(40, 50))
        self.assertEqual(self.text("#overview-legend"), "version=1.1+b version=1.0+b")
        self.press("o", Keys.HOME)
        self.press_shifted(*[Keys.PAGE_DOWN] * 2, *[Keys.RIGHT] * 3)
        self.press(Keys.ENTER)
        self.loaded(**self.minutes(0, 2))
        Select(self.find("#only")).select_by_visible_text("version=1.1+b")
        self.loaded(label=r"version=1\.1\+b")
        options = ["--from", NOON_MS, "--to", NOON_MS + 120000]
        run(SIGWALK, "convert", folder, *options, "--label", "version=1.1+b", "-o", self.tmp / "cut.folded")
        self.load(self.driver.current_url)
        self.assertEqual(read_folded(self.download("folded")), read_folded(self.tmp / "cut.folded"))

        browser.wait(self.driver, self.find("#against").is_displayed)
        Select(self.find("#against")).select_by_visible_text("Against shop 2 on h2")
        browser.wait(self.driver, lambda: "old-label" in self.query())
        rows = json.loads(run(SIGWALK, "diff", folder, *options, "--old-label", "pid=2", "--new-label", "version=1.1+b",
                              "--json").stdout)
        shown = {name: float(own.rstrip("%")) for name, own, _ in self.rows()}
        for row in rows["functions"]:
            self.assertAlmostEqual(shown[row["name"]], 100 * row["self"]["change"] / rows["new"]["total"], delta=0.06)
        self.driver.back()
        browser.wait(self.driver, lambda: "Old:" not in self.header())
        self.assertEqual(self.find("#against").get_property("value"), "")
        self.choose("#event", "alloc")
        self.loaded(event="alloc", **self.minutes(0, 2))
        self.assertEqual(top(self.download("pb.gz")), top(folder, *options, "-e", "alloc", "--label", "pid=1|3"))

    def test_dragging_loads_and_compares_in_a_small_window(self):
        self.resize(700, 600)
        self.load(serve(self, deploy(self.tmp / "prof"))[1])
        chart = self.find("#overview-chart")
        browser.wait(self.driver, chart.is_displayed)
        for first, last, compares in (0.05, 0.3, False), (0.7, 0.95, True):
            actions, before = ActionChains(self.driver, duration=0), self.driver.current_url
            (actions.key_down(Keys.SHIFT) if compares else actions).move_to_element_with_offset(
                chart, int((first - 0.5) * chart.rect["width"]), 0).click_and_hold().move_by_offset(
                int((last - first) * chart.rect["width"]), 0).release().key_up(Keys.SHIFT).perform()
            browser.wait(self.driver, lambda: self.driver.current_url != before)
        self.assertEqual(self.rows()[0][0], "app.Shop.parse")
        self.assertEqual(set(self.query()), {"event", "from", "to", "old-from", "old-to"})
        self.assertEqual(self.driver.execute_script(OVERLAPS), [])

    def test_it_follows_a_folder_that_is_written(self):
        folder = deploy(self.tmp / "prof")
        self.load(serve(self, folder)[1] + "#follow=1")
        with Window(folder / "c", 9, 6, host="c", version=3) as window:
            window.ticks("main;fresh", range(0, 60000, 10))
        browser.wait(self.driver, lambda: self.rows()[0][0] == "fresh" and "version=3" in self.text("#overview-legend"))

    @beyond_debian()
    def test_both_servers_work_behind_nginx_with_a_prefix(self):
        host, (_, view) = self.puppet("listen=0,event=cpu+wall"), serve(self, deploy(self.tmp / "prof"))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (self.tmp / "nginx.conf").write_text(NGINX.format(port=port, view=view, live=host.port))
        self.start(["/usr/sbin/nginx", "-p", self.tmp, "-c", "nginx.conf", "-e", "error.log"])
        wait_for((self.tmp / "nginx.pid").exists)
        self.load(f"http://127.0.0.1:{port}/ops/view/")
        browser.wait(self.driver, self.find("#only").is_displayed)
        self.choose("#only", "version=2")
        self.loaded(label="version=2")
        self.assertRegex(self.driver.current_url, "/ops/view/\\?")
        self.assertEqual(self.rows()[0], ("app.Shop.parse", "60.0%", "60.0%"))
        self.load(f"http://127.0.0.1:{port}/ops/live/")
        self.choose("#event", "wall")
        self.loaded(event="wall")
        host.finish()
        self.find("#follow").click()
        browser.wait(self.driver, lambda: "a proxy gives status 502" in self.text("#live-note"))
