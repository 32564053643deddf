"""The flame graph page, used as a person would use it."""
from selenium.webdriver import Keys

import browser
from harness import SIGWALK, jdks, run
from page_case import ROW_HEIGHT, PageCase, in_firefox_too
from pprof_file import ALLOC, SECOND, PprofFile

NO_REGEX = "No name holds this, and it is not a regular expression: "


def example():
    """One second in all. Under App.main, from the left: App.parse 0-40%, App.render 40-90%."""
    profile = PprofFile(time=1700000000 * SECOND, duration=2 * SECOND, comments=["command: java App"])
    profile.cpu(["App.main", profile.location("App.parse", "Util.hash", line=7)], 300, thread="pool-1", state="a")
    profile.cpu(["App.main", profile.location("App.parse", line=9)], 100, thread="pool-2", state="b")
    profile.cpu("App.main;App.render;App.render;Util.hash", 200, thread="main")
    profile.cpu(["App.main", "App.render", profile.location("memcpy", mapping="/lib/libc.so.6")], 300, thread="main")
    profile.cpu([profile.location("[broken: test]", mapping="[marker]"), "App.stray"], 70, thread="main")
    return profile.cpu([profile.location("[lost]", mapping="[marker]")], 30)


@in_firefox_too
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
            self.assertEqual(self.text("#matched"), "50.0% of all, 40.0% of view")
            self.assertIn("memcpy Total 300 ms · 30.0% of all · 60.0% of view", self.tooltip(0.95, 3))
            self.load(self.driver.current_url)
        self.point(0.5, 0).click().perform()
        self.assertEqual(self.text("#status"), "In view: 1 s, 100.0% of all")
        self.driver.back()
        browser.wait(self.driver, lambda: "500 ms" in self.text("#status"))

    def test_search_counts_each_sample_once(self):
        self.open(example())
        plain = self.colour(0.8, 2)
        for query, matched in (("render", "50.0% of all"), ("^util|MEMCPY|render$", "50.0% of all"),
                               ("^util|memcpy", "80.0% of all"), ("[lost]", "3.00% of all"), ("absent", "No match"),
                               ("foo(", f"{NO_REGEX}a ( is not closed"),
                               ("*Map", f"{NO_REGEX}a sign has nothing to repeat")):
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
        self.assertEqual(len(self.driver.find_elements("css selector", "script, img")), 4)

    def test_the_agent_writes_a_page(self):
        page = self.tmp / "agent.html"
        run(*jdks()[-1].command("Lambdas", 0.3, 0, agent=f"out={page},interval=1ms,threads"))
        self.load(f"{page.as_uri()}#focus=[worker-0]&sort=total")
        self.assertRegex(self.text("#header"), r"Lambdas.* cpu .* samples over .* broken .* lost")
        self.assertIn("Lambdas.burn", [row[0] for row in self.rows()])
        self.assertRegex(self.tooltip(0.5, 1), r"^\[worker-0] Total [\d.]+ ms")

    def test_table_follows_the_graph_in_a_large_profile(self):
        source = self.tmp / "large.folded"
        source.write_text("".join(f"main;{'ab'[i % 2]};f{i} 1\n" for i in range(70000)))
        run(SIGWALK, "convert", source, "-o", self.tmp / "page.html")
        self.load(f"{(self.tmp / 'page.html').as_uri()}#search=f69999$")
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

    def test_diff_is_scaled_again_for_a_thread(self):
        old, new = self.tmp / "old.folded", self.tmp / "new.folded"
        old.write_text("[A];f 1000\n[B];g 1000\n")
        new.write_text("[A];f 1000\n[B];g 3000\n")
        self.open(old, new)
        self.assertIn(("f", "-25.0%", "-25.0%"), self.rows())
        self.choose("#thread", "A")
        self.assertIn(("f", "0.00%", "0.00%"), self.rows())
        self.assertNotIn("multiplied", self.text("#header"))

    def test_what_vanished_is_marked_and_comes_before_the_noise(self):
        self.open(PprofFile().cpu("main;big", 100000).cpu("main;other", 100000).cpu("main;gone;leaf", 60),
                  PprofFile().cpu("main;big", 100400).cpu("main;other", 99660))
        self.assertEqual([row[0] for row in self.rows()], ["leaf", "gone", "big", "other", "main"])
        self.assertEqual(self.text("tr[title=gone] .fate"), "gone")
        self.assertEqual(self.find(".first-noise").get_attribute("title"), "big")

    def test_a_match_outside_the_zoom_is_counted_and_reached(self):
        self.open(example())
        self.point(0.2, 2).click().perform()
        self.press("/", "memcpy")
        self.assertEqual(self.text("#matched"), "30.0% of all, none in view")
        self.press(Keys.ENTER)
        self.assertIn("memcpy Total 300 ms", self.text("#tooltip"))

    def test_n_goes_through_the_matches_and_round_again(self):
        for view, expected in ("", ["Util.hash Total 300", "Util.hash Total 200", "memcpy"]), \
                              ("callers=1&", ["Util.hash Total 500", "memcpy"]):
            self.open(example(), view=f"{view}search=hash|memcpy")
            for keys, order in ("n", expected + expected[:1]), ("N", expected[::-1]):
                for start in order:
                    self.press(keys)
                    self.assertTrue(self.text("#tooltip").startswith(start), (keys, start, self.text("#tooltip")))

    def test_the_table_is_one_stop_for_tab_and_takes_the_arrows(self):
        self.open(example())
        self.find("#sort-total button").send_keys(Keys.TAB)
        self.assertEqual(self.focused().get_attribute("title"), "Util.hash")
        self.press(Keys.DOWN, Keys.DOWN)
        self.assertEqual(self.focused().get_attribute("title"), "App.parse")
        self.press_shifted(Keys.TAB)
        self.assertEqual(self.focused().text, "Total")
        self.press(Keys.TAB)
        self.press("f")
        self.assertEqual(self.view(), {"focus": "App.parse"})
        self.assertEqual(self.focused().get_attribute("title"), "App.parse")
        self.find("#unfocus").click()
        self.find("#rows td:last-child").click()
        self.point(0.6, 2).perform()
        self.press("f")
        self.assertEqual(self.view(), {"focus": "App.render"})

    def test_the_graph_shows_that_it_has_the_focus(self):
        self.open(example())
        plain = self.find("#canvas").screenshot_as_png
        self.find("#toggle-help").send_keys(Keys.TAB)
        self.assertEqual(self.focused().get_attribute("id"), "graph")
        self.assertNotEqual(self.focused().value_of_css_property("outline-style"), "none")
        self.assertNotEqual(self.find("#canvas").screenshot_as_png, plain)

    def test_a_class_is_shown_as_one(self):
        out = self.tmp / "lock.pb.gz"
        run(*jdks(17)[0].command("LockWaits", 5, "platform", agent=f"event=lock,out={out}"))
        self.open(out)
        self.assertEqual(self.text("#sort-name"), "Class or method")
        self.assertEqual(self.text("tr[title$='ReentrantLock$FairSync'] div"),
                         "ReentrantLock$FairSyncjava.util.concurrent.locks")
        self.assertRegex(self.text("#legend"), r"^Interpreted [\d.]+% .*Class$")

    def test_folded_stacks_take_a_unit(self):
        source = self.tmp / "in.folded"
        source.write_text("[io.socket-1];main;byte[] 3145728\n[libz.so.1];deflate 1048576\n")
        self.open(source, options=["--unit", " Bytes"], view="thread=io.socket-1")
        self.assertEqual(self.text("#status"), "In view: 3 MiB, 75.0% of all")
        self.assertEqual((self.text("#legend"), len(self.find("#thread").text.strip().splitlines())), ("", 2))

    def test_an_empty_page_gives_the_reason(self):
        out = self.tmp / "out.pb.gz"
        self.open(PprofFile(ALLOC, comments=["pid: 1", "jvm: any"]).add(["f"], 1, 16, 0, 0), view="type=inuse_space")
        self.assertIn("No garbage collection has run yet", self.text("#empty"))
        self.open(PprofFile((("contentions", "count"), ("delay", "nanoseconds")), comments=["pid: 1", "jvm: any"]))
        self.assertRegex(self.text("#empty"), "^No wait for a lock was recorded.*lock-threshold")
        self.open(PprofFile(ALLOC, comments=["pid: 1", "jvm: any", "garbage: collected"]), view="type=inuse_space")
        self.assertIn("has survived", self.text("#empty"))
        run(SIGWALK, "record", "-e", "alloc", "-o", out, "--", "sleep", 0.1)
        self.open(out)
        self.assertEqual(self.text("#empty"), "The alloc event needs a JVM, and this process has none.")
        self.open(example(), view="thread=main&label=state=a")
        self.assertEqual(self.text("#advice"), "None has the chosen thread and label.")
