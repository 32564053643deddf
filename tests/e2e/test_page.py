"""The flame graph page, used as a person would use it."""
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import browser
from harness import SIGWALK, Case, jdks, run
from pprof_file import SECOND, PprofFile

ROW_HEIGHT, MARGIN = 19, 8


class PageCase(Case):
    @classmethod
    def setUpClass(cls):
        cls.driver = browser.start()
        cls.addClassCleanup(cls.driver.quit)

    def tearDown(self):
        self.assertEqual([entry for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"], [])

    def open(self, *profiles):
        files = [profile.save(self.tmp / f"{index}.pb.gz") for index, profile in enumerate(profiles)]
        run(SIGWALK, "convert" if len(files) == 1 else "diff", *files, "-o", self.tmp / "page.html")
        browser.load(self.driver, (self.tmp / "page.html").as_uri())

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return " ".join(self.find(selector).text.split())

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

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
        return [tuple(row) for row in self.driver.execute_script(
            "return [...document.querySelectorAll('#rows tr')].map("
            "row => [row.title, ...[...row.querySelectorAll('.share')].map(cell => cell.textContent)])")]


def example():
    """One second in all. Under App.main, from the left: App.parse 0-40%, App.render 40-90%."""
    profile = PprofFile(time=1700000000 * SECOND, duration=2 * SECOND, comments=["command: java App"])
    profile.cpu(["App.main", profile.location("App.parse", "Util.hash", line=7)], 300, thread="pool-1", state="a")
    profile.cpu(["App.main", profile.location("App.parse", line=9)], 100, thread="pool-2", state="b")
    profile.cpu("App.main;App.render;App.render;Util.hash", 200, thread="main")
    profile.cpu(["App.main", "App.render", profile.location("memcpy", mapping="/lib/libc.so.6")], 300, thread="main")
    profile.cpu([profile.location("[broken: test]", mapping="[marker]"), "App.stray"], 70, thread="main")
    return profile.cpu([profile.location("[lost]", mapping="[marker]")], 30)


class FlameGraph(PageCase):
    def test_header_tooltip_and_legend_tell_the_truth(self):
        self.open(example())
        self.assertEqual(self.text("#header"), "java App 1 s cpu 1,000 samples over 2 s from 2023-11-14 22:13:20 UTC "
                                               "7.00% broken 3.00% lost")
        self.assertEqual(self.tooltip(0.2, 2), "App.parse Total 400 ms · 40.0% of all Self 100 ms · 10.0% of all "
                                               "Kind Compiled Source App.java:7 (75.0%) App.java:9 (25.0%)")
        self.assertIn("Kind Inlined Source Util.java:7", self.tooltip(0.2, 3))
        self.assertEqual(self.tooltip(0.35, 3), "")
        self.assertEqual(self.text("#legend"), "Compiled 37.0% Inlined 30.0% Native 30.0% Marker 3.00%")
        compiled, native = self.colour(0.8, 2), self.colour(0.8, 3)
        self.assertGreater(compiled[1], compiled[0])
        self.assertGreater(native[0], native[1])
        self.assertEqual(self.driver.execute_script("return performance.getEntriesByType('resource')"), [])

    def test_click_zooms_and_the_address_keeps_the_view(self):
        self.open(example())
        self.point(0.6, 2).click().perform()
        self.find("#search").send_keys("hash")
        for _ in "as clicked", "as reopened":
            self.assertEqual(self.text("#status"), "In view: 500 ms, 50.0% of all")
            self.assertEqual(self.text("#matched"), "20.0% of all, 40.0% of view")
            self.assertIn("memcpy Total 300 ms · 30.0% of all · 60.0% of view", self.tooltip(0.95, 3))
            browser.load(self.driver, self.driver.current_url)
        self.point(0.5, 0).click().perform()
        self.assertEqual(self.text("#status"), "In view: 1 s, 100.0% of all")
        self.driver.back()
        browser.wait(self.driver, lambda: "500 ms" in self.text("#status"))

    def test_search_counts_each_sample_once(self):
        self.open(example())
        plain = self.colour(0.8, 2)
        for query, matched in (("render", "50.0% of all"), ("^util|MEMCPY|render$", "50.0% of all"),
                               ("^util|memcpy", "80.0% of all"), ("[lost]", "3.00% of all"), ("(", "No match")):
            self.press("/", query)
            self.assertEqual(self.text("#matched"), matched, query)
            self.assertNotEqual(self.colour(0.8, 2), plain)
            self.press(Keys.ESCAPE)
        self.assertEqual(self.colour(0.8, 2), plain)

    def test_callers_view_starts_from_the_leaves(self):
        self.open(example())
        self.find("#callers").click()
        self.assertIn("Util.hash Total 500 ms", self.tooltip(0.4, 1))
        self.assertIn("App.parse Total 300 ms", self.tooltip(0.3, 2))
        self.assertIn("App.render Total 200 ms", self.tooltip(0.6, 2))

    def test_table_sorts_highlights_and_focuses(self):
        self.open(example())
        self.assertEqual(self.rows()[:2], [("Util.hash", "50.0%", "50.0%"), ("memcpy", "30.0%", "30.0%")])
        self.find("#sort-total button").click()
        self.assertEqual(self.rows()[:3], [("App.main", "0.00%", "90.0%"), ("Util.hash", "50.0%", "50.0%"),
                                           ("App.render", "0.00%", "50.0%")])
        self.find("#sort-total button").click()
        self.assertEqual(self.rows()[0][0], "[lost]")
        self.find("tr[title='App.parse'] td:last-child").click()
        self.assertEqual(self.text("#matched"), "40.0% of all")
        self.assertGreater(self.colour(0.3, 2)[3], self.colour(0.8, 2)[3])
        self.find("tr[title='App.parse'] button").click()
        self.assertIn("App.parse Total 400 ms", self.tooltip(0.99, 1))
        self.assertEqual({row[0] for row in self.rows()}, {"App.parse", "Util.hash"})

    def test_menus_pick_threads_labels_and_types(self):
        self.open(example())
        for menu, value, status in (("#thread", "main", "570 ms, 57.0%"), ("#thread", "pool-*", "400 ms, 40.0%"),
                                    ("#label", "state=b", "100 ms, 10.0%"), ("#type", "samples", "100, 10.0%")):
            self.choose(menu, value)
            self.assertEqual(self.text("#status"), f"In view: {status} of all")
        self.choose("#thread", "main")
        self.assertEqual(self.text("#empty"), "There are no samples to show.")

    def test_keys_alone_reach_a_frame_and_change_the_theme(self):
        self.open(example())
        self.press(Keys.DOWN, Keys.DOWN, Keys.LEFT)
        self.assertIn("App.parse Total", self.text("#tooltip"))
        self.press(Keys.ENTER)
        self.assertIn("400 ms", self.text("#status"))
        self.press(Keys.BACKSPACE)
        self.assertIn("900 ms", self.text("#status"))
        light = self.find("body").value_of_css_property("background-color")
        self.press(Keys.ESCAPE, "d", "i", "t")
        self.assertNotEqual(self.find("body").value_of_css_property("background-color"), light)
        self.assertFalse(self.find("#table").is_displayed())
        self.assertEqual(self.driver.current_url.split("#")[1], "callers=1&table=&theme=dark")

    def test_search_scrolls_to_a_match_at_the_bottom_of_a_deep_stack(self):
        self.open(PprofFile().cpu(["descend"] * 5000 + ["burn"], 10))
        self.press("/", "burn")
        scrolled = self.find("#graph").get_property("scrollTop")
        self.assertIn("burn Total 10 ms", self.tooltip(0.5, 5001 - scrolled / ROW_HEIGHT))

    def test_hostile_names_stay_text(self):
        names = ["</script><script>document.title='run'</script>", "<!--<script>", "<img src=x onerror=alert(1)>",
                 "a\"b'c\\", "a;b\nc\u2028", "😀", "__proto__", "bad\udcff"]
        profile = PprofFile(types=(("<b>", "</script>"),), comments=[f"command: {names[0]}"])
        for name in names:
            profile.add([name], 1, thread=name, **{name: name})
        self.open(profile)
        self.assertEqual({row[0] for row in self.rows()}, {*names[:-1], "bad\ufffd"})
        self.assertEqual(self.text("h1"), names[0])
        self.assertTrue(self.tooltip(0.3, 1).startswith(names[2]))
        self.assertEqual(len(self.driver.find_elements("css selector", "script, img")), 3)

    def test_the_agent_writes_a_page(self):
        page = self.tmp / "agent.html"
        run(*jdks()[-1].command("Lambdas", 0.3, 0, agent=f"out={page},interval=1ms,threads"))
        browser.load(self.driver, f"{page.as_uri()}#focus=[worker-0]&sort=total")
        self.assertRegex(self.text("#header"), r"Lambdas.* cpu .* samples over .* broken .* lost")
        self.assertIn("Lambdas.burn", [row[0] for row in self.rows()])
        self.assertRegex(self.tooltip(0.5, 1), r"^\[worker-0] Total [\d.]+ ms")

    def test_table_follows_the_graph_in_a_large_profile(self):
        source = self.tmp / "large.folded"
        source.write_text("".join(f"main;{'ab'[i % 2]};f{i} 1\n" for i in range(70000)))
        run(SIGWALK, "convert", source, "-o", self.tmp / "page.html")
        browser.load(self.driver, f"{(self.tmp / 'page.html').as_uri()}#search=f69999$")
        self.assertEqual(self.rows(), [("f69999", "0.00%", "0.00%")])
        self.point(0.25, 2).click().perform()
        browser.wait(self.driver, lambda: self.text("#status") == "In view: 35,000, 50.0% of all")
        self.assertEqual(self.rows(), [])

    def test_empty_profile_says_so(self):
        self.open(PprofFile())
        self.assertEqual(self.text("#empty"), "There are no samples to show.")

    def test_diff_is_scaled_and_keeps_vanished_code(self):
        self.open(PprofFile().cpu("main;gone", 400).cpu("main;same", 600),
                  PprofFile().cpu("main;new", 1200).cpu("main;same", 1800))
        self.assertIn("multiplied by 3 to the same total", self.text("#header"))
        self.assertIn("gone Total 1.2 s → 0 · 40.0% → 0.00% of all gone", self.tooltip(0.1, 2))
        self.assertEqual(self.rows()[:3], [("gone", "-40.0%", "-40.0%"), ("new", "+40.0%", "+40.0%"),
                                           ("main", "0.00%", "0.00%")])
        gone, new, same = (self.colour(share, 2) for share in (0.15, 0.35, 0.9))
        self.assertGreater(gone[2], gone[0] + 50)
        self.assertGreater(new[0], new[2] + 50)
        self.assertLess(abs(same[0] - same[2]), 15)
        self.press("/", "gone")
        self.assertEqual(self.text("#matched"), "40.0% → 0.00% of all")
