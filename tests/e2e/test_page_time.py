"""The heat map, the timeline and the spans of a page, and its size."""
import random

from selenium.webdriver import ActionChains, Keys

from harness import SIGWALK, jdks, read_folded, run, truth
from page_case import PageCase, in_firefox_too
from pprof_file import SECOND, WALL, PprofFile
from test_reports import top

NOON_MS = 1735732800000  # 2025-01-01 12:00 UTC
BURST = (175, 30, 215, 255)
CELLS = """
const [columns, rows] = [arguments[0], 50], canvas = document.getElementById("heat");
const width = canvas.width / columns, context = canvas.getContext("2d");
return Array.from({length: columns * rows}, (_, cell) =>
    [...context.getImageData((Math.floor(cell / rows) + 0.5) * width, cell % rows * 2 + 1, 1, 1).data]);
"""


def profile(seconds, **options):
    return PprofFile(time=NOON_MS * 10**6, duration=seconds * SECOND, **options)


def minute():
    """Two threads are equally busy throughout. From 30.4 s to 30.6 s they are in `stall`."""
    made = profile(60)
    for thread in "web-1", "web-2":
        made.ticks("main;work", [ms for ms in range(5, 60000, 10) if not 30400 <= ms < 30600], thread=thread)
        made.ticks("main;stall", range(30405, 30600, 10), thread=thread)
    return made


def requests():
    """Forty requests of 20 ms, but for the eighth, which spends 100 ms more in a span of its own."""
    made = profile(10)
    for number in range(40):
        start = 200 * number
        request = made.span("request", start, 120 if number == 7 else 20, trace=f"t{number}")
        made.ticks("serve;render", [start + 5, start + 15], request, thread="web")
        if number == 7:
            made.ticks("serve;detour", range(start + 25, start + 120, 10),
                       made.span("lookup", start + 20, 99, request), thread="web")
    return made.ticks("idle", [9000], thread="main")


@in_firefox_too
class Times(PageCase):
    def drag(self, columns, first, last, shift=False):
        """From one cell to another, where a column has 50."""
        box, actions = self.find("#heat").rect, ActionChains(self.driver, duration=0)
        if shift:
            actions.key_down(Keys.SHIFT)
        for cell, act in (first, actions.click_and_hold), (last, actions.release):
            x = box["x"] + (cell // 50 + 0.5) * box["width"] / columns
            actions.w3c_actions.pointer_action.move_to_location(int(x), int(box["y"] + cell % 50 * 2 + 1))
            actions.w3c_actions.key_action.pause()
            act()
        (actions.key_up(Keys.SHIFT) if shift else actions).perform()

    def bursts(self, columns):
        colours = self.driver.execute_script(CELLS, columns)
        return [cell for cell, colour in enumerate(colours) if tuple(colour) == BURST]

    def lanes(self):
        return [lane.get_attribute("title") for lane in self.driver.find_elements("css selector", ".lane")]

    def spans(self):
        return [" ".join(row.text.split()) for row in self.driver.find_elements("css selector", ".span")]

    def test_a_stall_stands_out_and_dragging_selects_it(self):
        self.open(minute())
        self.assertEqual(self.bursts(60), list(range(1520, 1530)))
        self.drag(60, 1529, 1520)
        for _ in "as dragged", "as reopened":
            self.assertEqual(self.view(), {"range": f"{NOON_MS + 30400}-{NOON_MS + 30600}"})
            self.assertEqual(self.rows(), [("stall", "100.0%", "100.0%"), ("main", "0.00%", "100.0%")])
            self.assertEqual(self.text("#unrange"), "× 12:00:30.400 – 12:00:30.600 UTC (200 ms)")
            self.assertIn("stall Total 400 ms", self.tooltip(0.5, 2))
            self.load(self.driver.current_url)
        self.find("#toggle-zone").click()
        self.assertEqual(self.text("#unrange"), "× 17:30:30.400 – 17:30:30.600 UTC+05:30 (200 ms)")
        self.assertIn("from 2025-01-01 17:30:00 UTC+05:30", self.text("#header"))
        self.find("#unrange").click()
        self.assertEqual(self.text("#status"), "In view: 120 s, 100.0% of all")

    def test_a_stall_stands_out_whatever_it_calls(self):
        made = profile(60)
        for helper in range(20):
            made.ticks(f"main;work;helper{helper}", [ms for ms in range(10 * helper, 60000, 200) if ms // 200 != 152])
            made.ticks(f"main;stall;helper{helper}", [30400 + 10 * helper])
        self.open(made)
        self.assertEqual(self.bursts(60), list(range(1520, 1530)))

    def test_phases_are_no_bursts(self):
        made = profile(60).ticks("main;stall", range(30405, 30600, 10))
        for phase in range(12):
            made.ticks(f"main;phase{phase}", range(5000 * phase, 5000 * (phase + 1), 10))
        self.open(made)
        self.assertEqual(self.bursts(60), list(range(1520, 1530)))

    def test_a_real_stall_is_found_in_the_heat_map(self):
        out = self.tmp / "out.pb.gz"
        times = truth(run(*jdks(17)[0].command("Stall", 14, agent=f"out={out},interval=2ms")).stdout)
        start = int(times["from"]) // 1000 * 1000 - 6000
        self.open(out, view=f"window={start}-{start + 13000}&thread=main")
        cells = [cell for cell in self.bursts(13) if times["from"] <= start + 20 * cell <= times["to"] - 20]
        self.drag(13, cells[0], cells[-1])
        self.assertIn("Stall.stall", [name for name, _, _ in self.rows()])
        self.assertNotIn("Stall.work", [name for name, _, _ in self.rows()])

    def test_a_second_range_is_compared_with_the_first(self):
        self.open(minute())
        for uses_button in False, True:
            self.drag(60, 500, 599)
            if uses_button:
                self.find("#compare").click()
            self.drag(60, 1520, 1529, shift=not uses_button)
            self.assertEqual(self.rows()[:2], [("stall", "+100.0%", "+100.0%"), ("work", "-100.0%", "-100.0%")])
            self.assertRegex(self.text("#header"), "First range: 4 s cpu.* multiplied by 0.1 .*Second range: 400 ms")

    def test_keys_alone_choose_and_compare_ranges(self):
        self.open(minute())
        self.press("h", *[Keys.PAGE_DOWN] * 3, *[Keys.DOWN] * 20)
        self.assertEqual(self.text("#moment"), "12:00:30.400 UTC · 40 ms")
        self.press_shifted(*[Keys.DOWN] * 9)
        self.press(Keys.ENTER)
        self.assertEqual(self.rows()[0], ("stall", "100.0%", "100.0%"))
        self.press(Keys.RIGHT)
        self.press_shifted(Keys.RIGHT)
        self.press("c")
        self.assertEqual(self.view()["versus"], f"{NOON_MS + 31580}-{NOON_MS + 32600}")
        self.press(Keys.ESCAPE, Keys.ESCAPE, Keys.TAB, Keys.DOWN, Keys.ENTER)
        self.assertEqual(self.view(), {"thread": "web-2"})

    def test_a_long_profile_has_coarser_cells_until_it_is_magnified(self):
        self.open(profile(3600).ticks("main", range(0, 3600000, 100)), view=f"range={NOON_MS}-{NOON_MS + 60000}")
        self.assertIn("Samples per 200 ms", self.text("#heat-legend"))
        self.press("z")
        self.assertIn("Samples per 20 ms", self.text("#heat-legend"))

    def test_lanes_show_what_threads_and_pools_do(self):
        made, lock = profile(1, types=WALL), "run;java.util.concurrent.locks.ReentrantLock.lock;park"
        for number in range(20):
            made.ticks("run;work", range(9, 250, 10), thread=f"web-{number}", state="running")
            made.ticks(lock, range(259, 500, 10), thread=f"web-{number}", state="sleeping")
            made.ticks("run;take;park", range(509, 1000, 10), thread=f"web-{number}", state="sleeping")
        self.open(made.ticks("main", range(9, 1000, 10), thread="main", state="sleeping", blocked="true"))
        shares = " · Running 25.0% · Waiting for a lock 25.0% · Sleeping 50.0%"
        self.assertEqual(self.lanes(), ["web-*" + shares, "main · Waiting for a lock 100.0%"])
        running, waiting, sleeping = (self.driver.execute_script(
            "const c = document.querySelector('.lane canvas');"
            "return [...c.getContext('2d').getImageData(arguments[0] * c.width, 2, 1, 1).data].slice(0, 3)", share)
            for share in (0.1, 0.4, 0.8))
        self.assertEqual([colour.index(max(colour)) for colour in (running, waiting, sleeping)], [1, 0, 2])
        self.find(".lane span").click()
        self.assertEqual(sorted(self.lanes()), sorted(f"web-{number}{shares}" for number in range(20)))

    def test_the_slowest_span_is_listed_opened_and_compared(self):
        self.open(requests())
        self.assertEqual(self.spans()[:2], ["120 ms request t7 12:00:01.400 UTC", "20 ms request t0 12:00:00.000 UTC"])
        self.press("s", Keys.ENTER)
        self.load(self.driver.current_url)
        self.assertEqual(self.spans()[1], "99 ms lookup 12:00:01.420 UTC")
        self.assertIn("request Total 120 ms", self.tooltip(0.5, 0))
        self.find("#unopen").click()
        self.choose("#span", "request")
        self.find("#slower").send_keys("100")
        self.assertIn("with its unit", self.text("#span-note"))
        self.find("#slower").send_keys(" MS")
        self.assertEqual(len(self.spans()), 1)
        self.find("#rest").click()
        self.assertEqual(self.rows()[:2], [("detour", "+83.3%", "+83.3%"), ("render", "-83.3%", "-83.3%")])
        self.assertRegex(self.text("#header"), "The rest: 780 ms cpu.*Slow spans: 120 ms cpu")

    def test_what_is_shown_can_be_downloaded(self):
        source, = self.open(requests(), view="span=request&slower=100ms")
        self.assertEqual(top(self.download("pb.gz")), top(source, "--span", "request", "--slower-than", "100ms"))
        self.point(0.2, 2).click().perform()
        self.assertEqual(read_folded(self.download("folded")), {("serve", "detour"): 100})

    def test_hostile_span_names_stay_text(self):
        made, name = profile(1), "</script><img src=x onerror=alert(1)>"
        self.open(made.ticks("f", [1], made.span(name, 0, 5, trace=name), thread=name))
        self.assertEqual(self.find(".span").get_attribute("title"), f"{name}\n{name}\n5 ms running")
        self.assertEqual(self.driver.find_elements("css selector", "img"), [])


class Size(PageCase):
    def test_a_million_stacks_are_folded_and_the_page_says_so(self):
        chance, source = random.Random(1), self.tmp / "in.folded"
        names = [f"app.C{number // 10}.m{number}" for number in range(20000)]
        with source.open("w") as out:
            for _ in range(10**6):
                out.write(f"main;{';'.join(chance.choices(names, k=8))} 1\n")
            out.write("main;hot;hotter 50000\n")
        self.open(source)
        self.assertLessEqual((self.tmp / "page.html").stat().st_size, 15 * 10**6)
        self.assertRegex(self.text(".notice"), r"under 15 MB, the smallest frames, in [89]\d\.\d% of the whole")
        self.assertEqual(self.text("#status"), "In view: 1,050,000, 100.0% of all")
        self.assertEqual(self.rows()[0], ("hotter", "4.76%", "4.76%"))
        kept = top(self.download("folded"))
        self.assertEqual({name: own for name, (own, _) in kept.items() if own},
                         {name: own for name, (own, _) in top(source).items() if own})

    def test_endless_names_threads_and_times_fit_too(self):
        chance, made = random.Random(2), profile(3600)
        for number in range(60000):
            name = chance.randbytes(150).hex()
            made.ticks(["main", name], range(number, 3600000, 120000), thread=f"task-{number}", request=name)
        run(SIGWALK, "convert", made.save(self.tmp / "in.pb"), "-o", self.tmp / "in.pb.gz")
        self.open(self.tmp / "in.pb.gz")
        self.assertLessEqual((self.tmp / "page.html").stat().st_size, 15 * 10**6)
        self.assertRegex(self.text(".notice"), "folded.*times are rounded.*pools")
        self.assertEqual(self.text("#status"), "In view: 18000 s, 100.0% of all")
        self.assertEqual(self.text("#thread"), "All threads task-* (100.0%)")
