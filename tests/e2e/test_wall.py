"""Wall profiles show every thread, running or not, and leave sleepers alone."""
import re

import harness
import scenarios
from harness import weight


class Wall(harness.Case):
    def check_shares(self, truth, stacks):
        total = sum(weight(stacks, name) for name in truth)
        for name, millis in truth.items():
            self.assertAlmostEqual(100 * weight(stacks, name) / total, 100 * millis / sum(truth.values()), delta=3)
        self.assertAlmostEqual(total, sum(truth.values()), delta=0.05 * total)

    def test_native_shares_are_true(self):
        done, stacks = scenarios.profile(self.tmp, "spending", "phases", "event=wall,interval=1ms")
        self.check_shares(harness.truth(done.stdout), stacks)

    def test_java_shares_and_states_are_true(self):
        jdk, out = harness.jdks(25)[0], self.tmp / "wall.pb.gz"
        done = harness.run(*jdk.command("WallSplit", 2.5, agent=f"out={out},event=wall,interval=1ms"))
        harness.run(harness.SIGWALK, "convert", out, "-o", self.tmp / "wall.folded")
        self.check_shares(harness.truth(done.stdout), harness.read_folded(self.tmp / "wall.folded"))
        for phase, state in ("phaseSleep", "sleeping"), ("phaseRun", "running"):
            share = re.search(rf"([\d.]+)%\): {state}", harness.pprof("-tags", f"-focus={phase}", out))
            self.assertGreater(float(share[1]), 90)

    def idle(self, threads, milliseconds):
        done, stacks = scenarios.profile(self.tmp, "spending", "idle-threads", "event=wall,interval=10ms",
                                         variables={"THREADS": threads, "IDLE_MS": milliseconds})
        return harness.truth(done.stdout), stacks

    def test_sleepers_are_never_woken(self):
        truth, stacks = self.idle(10, 1500)
        self.assertEqual(truth["wakes"], 0)
        self.assertLessEqual(truth["sleeps"], 10)
        self.assertAlmostEqual(10 * weight(stacks, "wait_idle"), truth["wait_idle"], delta=0.2 * truth["wait_idle"])

    def test_sleeper_keeps_its_stack_from_window_to_window(self):
        windows = self.tmp / "windows"
        scenarios.profile(self.tmp, "spending", "idle-threads", f"event=wall,interval=1ms,dir={windows},every=1s",
                          variables={"THREADS": 1, "IDLE_MS": 2200})
        harness.run(harness.SIGWALK, "convert", windows, "-o", self.tmp / "all.folded")
        stacks = harness.read_folded(self.tmp / "all.folded")
        self.assertGreater(weight(stacks, "wait_idle"), 1800)
        self.assertEqual(weight(stacks, "[lost]"), 0)

    def test_thousands_of_threads_are_weighted_for_the_intervals_between_visits(self):
        truth, stacks = self.idle(2000, 3000)
        self.assertAlmostEqual(10 * weight(stacks, "wait_idle"), truth["wait_idle"], delta=0.35 * truth["wait_idle"])
        self.assertLess(truth["sleeps"], 2000 * 5)

    def test_thread_in_sigwait_has_its_stack(self):
        _, stacks = scenarios.profile(self.tmp, "spending", "signal-thread", "event=wall,interval=1ms,threads")
        self.assertGreater(weight(stacks, "[signal-taker]", "take_signal"), 100)
        self.assertEqual(weight(stacks, "[sigwalk"), 0)
