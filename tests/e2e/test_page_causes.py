"""Blame, deadlocks, pauses and the accounts of spans in the page, against the commands."""
import re

from selenium.webdriver import ActionChains

from harness import jdks, read_folded, run
from page_case import PageCase, in_firefox_too
from test_accounts import in_order, spans, summary
from test_events import EventCase
from test_pauses import pauses


@in_firefox_too
class Causes(PageCase, EventCase):
    def record(self, *workload):
        out = self.tmp / "wall.pb.gz"
        run(*jdks(17, 25)[0].command(*workload, agent=f"event=wall,out={out}", flags=["-XX:+UseSerialGC"]))
        return out

    def test_the_switch_shows_what_blame_adds(self):
        out = self.record("Holders", "cycle", "platform", "monitor", 1)
        for options in (), ("--blame",):
            self.open(out, options=options)
            self.assertIn(f"Deadlock: {summary(out)['deadlocks'][0]}", self.text("#header"))
            for is_on in bool(options), not options:
                self.assertEqual(self.find("#toggle-blame").get_attribute("aria-pressed"), str(is_on).lower())
                stacks = read_folded(self.download("folded"))
                self.assertEqual(stacks, self.stacks(out, *["--blame"] * is_on))
                self.assertEqual(in_order(stacks, "reserve", "[held by left]", "[held by right]") > 0, is_on)
                self.find("#toggle-blame").click()

    def test_pauses_are_a_lane_and_each_span_has_a_bar(self):
        out = self.record("Planted", 1, "platform", "nothing")
        self.open(out)
        found = pauses(out)
        self.assertRegex(self.text("#pauses"), rf"^Pauses: {found['count']}, ")
        lane, longest = self.find("#pause-lane"), max(found["pauses"], key=lambda pause: pause["duration_ns"])
        whole = summary(out)
        # The axis covers whole seconds.
        first, end = whole["time_ns"] // 10**9, -(-(whole["time_ns"] + whole["duration_ns"]) // 10**9)
        place = ((longest["start_ns"] + longest["duration_ns"] / 2) / 1e9 - first) / (end - first)
        offset = int((place - 0.5) * lane.rect["width"])
        ActionChains(self.driver).move_to_element_with_offset(lane, offset, 0).perform()
        self.assertIn(f"{longest['operation']}: {longest['cause']}", lane.get_attribute("title"))

        rows = self.driver.find_elements("css selector", "#span-list .span")
        self.assertEqual(len(rows), 5)
        for row, span in zip(rows, spans(out)["spans"]):
            largest = max(span["account"], key=span["account"].get)
            shown = re.search(rf"([\d.]+) ?ms {largest}\b", row.get_attribute("title"))[1]
            self.assertAlmostEqual(float(shown), span["account"][largest] / 1e6, delta=1)
            self.assertIn("linear-gradient", row.find_element("css selector", ".account").get_attribute("style"))
