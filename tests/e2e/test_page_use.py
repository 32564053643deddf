"""The page as people use it: several events, source, small windows, keys, and choices that come to nothing."""
import json
import os
import random
import re
import zipfile

from selenium.webdriver import ActionChains, Keys

import browser
from fleet import deploy
from harness import SIGWALK, read_folded, run
from page_case import PageCase, in_firefox_too
from pprof_file import ALLOC, CPU, MS, WALL, PprofFile
from test_page import example
from test_page_time import BURST, CELLS, NOON_MS, minute, profile, requests
from test_reports import ReportCase, top

CART = """package com.acme;\r
class Cart {\r
    String secret() { return "cold"; }\r
    int price(int items) {\r
        if (items < 0) return price(-items); // </script>\r
        return table.get(items);\r
    }\r
    String other() { return "cold"; }\r
}\r
"""
OVERLAPS = """
const boxes = [...document.querySelectorAll("button, select, input, #graph, #table, #span-list, #heat")]
    .filter(item => item.offsetParent && !item.closest("#table table, dialog"))
    .map(item => [item.id, item.getBoundingClientRect()]);
return boxes.flatMap(([id, a], index) => a.right > innerWidth ? id : boxes.slice(0, index).flatMap(([other, b]) =>
    a.left + 1 < b.right && b.left + 1 < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom
        ? `${id} ${other}` : []));
"""


class Cart(PprofFile):
    def __init__(self, seed=0):
        super().__init__()
        chance = random.Random(seed)
        function = self.function("com.acme.Cart.price", "Cart.java")
        for _ in range(20):
            lines = chance.choices([5, 6], k=chance.randint(1, 3))
            self.cpu(["main", *(self.location_at(function, line) for line in lines), *["get"] * chance.randrange(2)],
                     chance.randint(1, 40))


@in_firefox_too
class Use(PageCase):
    def test_one_page_has_every_event_and_keeps_the_range(self):
        folder = deploy(self.tmp / "prof")
        self.open(folder, view=f"range={NOON_MS}-{NOON_MS + 60000}")
        self.assertEqual(self.text("#status"), "In view: 7 s, 100.0% of the range")
        self.choose("#label", "version=1")
        self.choose("#event", "alloc")
        self.assertEqual(set(self.view()), {"range", "event"})
        for _ in "as picked", "as reopened":
            self.assertEqual(top(self.download("pb.gz")), top(folder, "--event", "alloc"))
            self.load(self.driver.current_url)
        self.open(folder, options=["--type", "inuse_space"])
        self.choose("#event", "cpu")
        self.driver.back()
        browser.wait(self.driver, lambda: "inuse_space" in self.header())
        self.assertEqual(self.find("#event").get_property("value"), "alloc")

    def test_source_has_the_costs_that_top_gives(self):
        (self.tmp / "src").mkdir()
        (self.tmp / "src/Cart.java").write_bytes(CART.encode())
        for seed in range(2):
            source, = self.open(Cart(seed), options=["--source", self.tmp / "src"])
            self.press("u")
            self.load(self.driver.current_url)
            rows = self.driver.execute_script(
                "return [...document.querySelectorAll('#source-lines tr')].map("
                "row => [...row.children].map(cell => (cell.firstChild ?? cell).textContent))")
            self.assertEqual([row[3] for row in rows], ["Cart.java", *CART.splitlines()[3:7]])
            groups = json.loads(run(SIGWALK, "top", source, "--by", "line", "--json").stdout)["groups"]
            self.assertEqual({int(row[2]): row[0] for row in rows if row[0]},
                             {group["line"]: f"{group['total'] // MS} ms" for group in groups if group["line"]})
            self.assertLessEqual(max(int(row[1].split()[0]) for row in rows if row[1]), top(source)["main"][1] // MS)
        self.press(Keys.ESCAPE)
        browser.wait(self.driver, lambda: self.view() == {})

    def test_the_lanes_have_the_heat_map_s_axis(self):
        self.open(minute(), view=f"range={NOON_MS + 30400}-{NOON_MS + 30620}")
        heat, lane = self.find("#heat").rect, self.find(".lane canvas")
        self.assertEqual((heat["x"], heat["width"]), (lane.rect["x"], lane.rect["width"]))
        ActionChains(self.driver, duration=0).move_to_element(lane).perform()
        self.assertRegex(self.text("#moment"), r"^12:00:(29\.9|30\.0)")
        self.press("z")
        self.assertIn("Samples per 1 ms", self.text("#heat-legend"))
        self.assertIn("12:00:30.400 – 12:00:30.620", self.text("#lanes-legend"))

    def test_each_of_many_stalls_is_marked(self):
        def stalls(ms):
            return ms % 5000 // 200 == 2

        for types, state in (CPU, "running"), (WALL, "sleeping"):
            made = profile(60, types=types)
            made.ticks("main;work", [ms for ms in range(5, 60000, 10) if not stalls(ms)], thread="web", state="running")
            self.open(made.ticks("main;stall", list(filter(stalls, range(5, 60000, 10))), thread="web", state=state))
            colours = self.driver.execute_script(CELLS, 60)
            marked = [cell for cell, colour in enumerate(colours) if tuple(colour) == BURST]
            self.assertEqual(marked, [cell for cell in range(3000) if stalls(20 * cell)])

    def test_a_thread_s_wall_time_is_its_whole(self):
        made = profile(1, types=WALL).ticks("stall", range(9, 1000, 10), thread="web")
        self.open(made.ticks("idle", range(9, 1000, 10), thread="pool"), view="thread=web")
        self.assertEqual(self.rows(), [("stall", "100.0%", "100.0%")])
        self.assertEqual(self.text("#status"), "In view: 1 s, 100.0% of the thread")

    def test_a_comparison_with_nothing_says_so(self):
        for view, why in (("rest=1&slower=1s", "no span with samples is that slow"),
                          ("rest=1&slower=1ms", "no other span"),
                          (f"range={NOON_MS}-{NOON_MS + 99}&versus=1-2", "second range has no samples")):
            self.open(requests(), view=view)
            self.assertIn(why, self.text(".notice"))
            self.assertEqual([row for row in self.rows() if row[1][0] in "+-"], [])

    def test_no_search_freezes_the_tab(self):
        self.open(PprofFile().cpu("com.sun.tools.javac.comp." * 40 + "Check.visit", 1).cpu("com.sun.comp.Attr", 1))
        for query in "com.sun.**.Attr", r"(\w+\.?)+Attr":
            self.press("/", query)
            self.assertEqual(self.text("#matched"), "50.0% of all")
            self.press(Keys.ESCAPE)

    def test_back_undoes_one_step_and_a_link_shows_its_matches(self):
        self.open(example())
        self.press("/", "hash")
        self.point(0.6, 2).click().perform()
        zoomed = self.view()
        self.press("/", "mem")
        self.assertEqual(self.view()["search"], "mem")
        self.driver.back()
        browser.wait(self.driver, lambda: self.view() == zoomed)
        self.open(PprofFile().cpu([f"f{depth}" for depth in range(300)], 1), view="search=f290")
        self.assertGreater(self.find("#graph").get_property("scrollTop"), 250 * 19)

    def test_a_small_window_shows_everything_with_whole_names(self):
        self.resize(700, 600)
        self.open(requests(), view=f"range={NOON_MS}-{NOON_MS + 900}&versus={NOON_MS + 1000}-{NOON_MS + 3000}")
        self.assertEqual(self.driver.execute_script(OVERLAPS), [])
        self.assertGreater(min(self.find(part).rect["height"] for part in ("#graph", "#table")), 150)
        self.assertLess(self.driver.execute_script("const c = document.createElement('canvas').getContext('2d');"
                                                   "return c.measureText(arguments[0].placeholder).width",
                                                   self.find("#slower")), self.find("#slower").rect["width"] - 20)
        self.resize(1000, 700)
        self.assertEqual(self.driver.execute_script(OVERLAPS), [])
        self.open(PprofFile(ALLOC).add(["f", "java.util.concurrent.ConcurrentHashMap$EntryIterator[]"], 1, 1, 1, 1))
        label = self.find("#rows td div")
        self.assertEqual((label.get_property("scrollWidth"), label.get_property("scrollHeight")),
                         (label.get_property("clientWidth"), label.get_property("clientHeight")))

    def test_arrows_in_a_menu_choose_nothing_until_enter(self):
        self.open(minute())
        self.find("#thread").send_keys(Keys.DOWN, Keys.DOWN)
        self.assertEqual(self.view(), {})
        self.press(Keys.ENTER)
        self.assertEqual((self.view(), self.focused().get_attribute("id")), ({"thread": "web-1"}, "thread"))

    def test_download_says_what_it_saves(self):
        slow, fast = PprofFile(period=10 * MS), PprofFile(period=2 * MS)
        for number in range(40):
            slow.add([f"slow{number}"], 1, 10 * MS)
            fast.add([f"fast{number}"], 1, 2 * MS)
        merged = self.tmp / "merged.pb.gz"
        run(SIGWALK, "convert", slow.save(self.tmp / "a.pb"), fast.save(self.tmp / "b.pb"), "-o", merged)
        run(SIGWALK, "convert", merged, "-o", self.tmp / "merged.folded")
        self.open(merged, view="search=slow")
        self.assertEqual(read_folded(self.download("folded")), read_folded(self.tmp / "merged.folded"))
        self.assertIn("do not match are saved too", self.find("#download-note").get_property("textContent"))
        self.open(merged, view="thread=nobody")
        self.find("#toggle-download").click()
        self.assertFalse(self.find("#download [value='folded']").is_enabled())


class Commands(ReportCase):
    def excerpts(self, source, *roots):
        page = run(SIGWALK, "convert", source, *(f"--source={root}" for root in roots), "--format", "html",
                   "-o", "-").stdout
        return json.loads(page.split('id="excerpts" type="application/json">')[1].split("</script>")[0])

    def test_source_comes_from_folders_and_jars_and_only_when_asked(self):
        source, expected = Cart().save(self.tmp / "cart.pb"), [{
            "name": "com.acme.Cart.price", "file": "Cart.java", "first": 4, "lines": CART.splitlines()[3:7]}]
        for method in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED:
            with zipfile.ZipFile(self.tmp / "sources.jar", "w", method) as jar:
                jar.writestr("org/other/Cart.java", CART.replace("com.acme", "org.other").replace("table", "rival"))
                jar.writestr("com/acme/Cart.java", CART)
                jar.extractall(self.tmp / "tree/src/main/java")
            self.assertEqual(self.excerpts(source, self.tmp / "tree/src/main/java/org", self.tmp / "sources.jar"),
                             expected)
        self.assertEqual(self.excerpts(source, self.tmp / "tree"), expected)
        self.assertEqual(self.excerpts(source), [])
        self.assertIn("neither a folder nor a jar",
                      self.refused("convert", source, "--source", source, "-o", self.tmp / "a.html"))
        self.assertIn("for a page", self.refused("convert", source, "--source", self.tmp, "-o", "a.folded", status=2))

    def test_native_source_goes_by_the_end_of_its_path_and_never_outside_the_folder(self):
        for path in "tree/net/util.c", "tree/disk/util.c", "private/key.c":
            (self.tmp / path).parent.mkdir(parents=True)
            (self.tmp / path).write_text(f"int f(void)\n{{\n\treturn 1; /* {path} */\n}}\n")
        made = PprofFile()
        for name, path in ("f", "/build/x/disk/util.c"), ("g", "util.c"), ("h", str(self.tmp / "private/key.c")):
            made.cpu([made.location_at(made.function(name, path), 3)], 1)
        found, = self.excerpts(made.save(self.tmp / "in.pb"), self.tmp / "tree")
        self.assertEqual(found["lines"], ["int f(void)", "{", "\treturn 1; /* tree/disk/util.c */", "}"])

    def test_no_pattern_takes_long(self):
        source = self.write("in.folded", f"{'a' * 100000} 1\nab 1\n")
        start = sum(os.times()[2:4])
        for pattern in (r"(a*)*b", r"(a|aa)+b", r"(\w+\.?)+b", "a.*a.*a.*a.*b|^ab", r"(\b|\B|a)*b",
                        "(a|b)*a(a|b){20}c|b"):
            self.assertEqual(set(top(source, "--focus", pattern)), {"ab"}, pattern)
        self.assertIn("refers back", self.refused("top", source, "--focus", r"(a*)*\1b"))
        self.assertLess(sum(os.times()[2:4]) - start, 3)

    def test_patterns_match_as_in_another_engine(self):
        chance = random.Random(1)
        names = {"".join(chance.choices("ab.1", k=chance.randint(1, 6))) for _ in range(150)}
        source = self.write("in.folded", "".join(f"{name} 1\n" for name in names))

        def expression(depth):
            atom = chance.choice(["a", "b", ".", r"\.", r"\d", "[^a]", "[a-b1]"])
            if depth and chance.random() < 0.5:
                atom = "(" + "|".join(sequence(depth - 1) for _ in range(chance.randint(1, 3))) + ")"
            return atom + chance.choice(["", "", "*", "+", "?", "{2}", "{0,2}", "{1,}", "{2,3}", "{0}"])

        def sequence(depth):
            return "".join(expression(depth) for _ in range(chance.randint(0, 3)))

        for _ in range(150):
            pattern = f"^{sequence(1)}$"
            kept = run(SIGWALK, "convert", source, "--focus", pattern, "-o", "-", check=False).stdout.split()[::2]
            self.assertEqual(set(kept), {name for name in names if re.search(pattern, name)}, pattern)
