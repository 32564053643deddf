"""CPU profiles add up, and give each piece of work its share."""
import math
import os
import shutil
import subprocess
import sys

import harness
import scenarios
from harness import weight
from hosts import NOBODY, PIPES, cpu_ms, preloaded, tell, wait_for

# Reads 2 GiB in one system call, during which no signal arrives.
LONG_CALL = """
import os
source, buffers = os.open("/dev/urandom", os.O_RDONLY), [bytearray(2 << 20)] * 1024
print(input(), flush=True)
print(input(), flush=True)
os.readv(source, buffers)
print(input(), flush=True)
input()
"""


class Java(harness.Case):
    def profile(self, command, **options):
        """Returns the truth, with the process's CPU time, and the stacks."""
        before = scenarios.children_cpu_ms()
        done = harness.run(*command, **options)
        truth = harness.truth(done.stdout) | {"process": scenarios.children_cpu_ms() - before}
        return truth, harness.read_folded(self.tmp / "cpu.folded")

    def command(self, jdk, workload, seconds, engine):
        return jdk.command(workload, seconds, agent=f"out={self.tmp}/cpu.folded,interval=1ms,engine={engine}")

    def check_split(self, truth, stacks, engine):
        # Timers give a stack only every few milliseconds: `make bench-split` runs long enough for two points.
        five_sigma = 5 * 100 * math.sqrt(0.24 * 4 / truth["cpuMillis"])
        for name in "burnSixty", "burnThirty", "burnTen":
            self.assertAlmostEqual(100 * weight(stacks, name) / weight(stacks, "CpuSplit.burn"), truth[name],
                                   delta=2 if engine == "perf" else five_sigma)
        self.assertAlmostEqual(weight(stacks, "CpuSplit.burn"), truth["cpuMillis"],
                               delta=0.03 * truth["cpuMillis"] + 25)
        # No profile covers the launcher before the agent loads, nor the exit after it has written.
        self.assertLess(weight(stacks), 1.01 * truth["process"])
        self.assertGreater(weight(stacks), 0.97 * truth["process"] - 100)

    def test_shares_and_total_are_true(self):
        for jdk in harness.jdks(17, 25):
            for engine in scenarios.engines():
                with self.subTest(jdk=jdk.major, engine=engine):
                    self.check_split(*self.profile(self.command(jdk, "CpuSplit", 2.5, engine)), engine)

    def test_unprivileged_user_gets_the_same(self):
        jdk = harness.jdks(17)[0]
        if os.geteuid() != 0 or any(not folder.stat().st_mode & 1 for folder in jdk.home.resolve().parents):
            self.skipTest("needs root, and a JDK that other users can read")
        shutil.copytree(jdk.classpath.split(os.pathsep)[0], self.tmp / "classes")
        library = shutil.copy(harness.LIBRARY, self.tmp)
        self.tmp.chmod(0o777)
        for engine in "auto", "perf":
            command = [jdk.home / "bin/java", f"-agentpath:{library}=out=cpu.folded,interval=1ms,engine={engine}",
                       "-cp", "classes"]
            as_nobody = NOBODY | {"cwd": self.tmp}
            if engine == "auto" or "perf_event_open" not in harness.run(*command, "-version", check=False,
                                                                        **as_nobody).stderr:
                self.check_split(*self.profile(command + ["CpuSplit", 2], **as_nobody), engine)

    def test_short_threads_get_their_share_with_perf(self):
        scenarios.need_perf()
        for jdk in harness.jdks(17, 25):
            truth, stacks = self.profile(self.command(jdk, "ThreadChurn", 2, "perf"))
            # Timers cover the first moments, until perf is ready.
            self.assertAlmostEqual(weight(stacks, "workloadRoot"), truth["cpuMillis"],
                                   delta=0.1 * truth["cpuMillis"] + 50)

    def test_short_threads_get_their_share_by_default(self):
        for jdk in harness.jdks(17, 25):
            with scenarios.busy_cores(1):
                truth, stacks = self.profile(jdk.command("ThreadChurn", 7, agent=f"out={self.tmp}/cpu.folded"))
            self.assertAlmostEqual(10 * weight(stacks, "workloadRoot"), truth["cpuMillis"],
                                   delta=0.15 * truth["cpuMillis"])

    def test_short_threads_that_few_ticks_see_get_their_share_from_their_siblings(self):
        for jdk in harness.jdks(17, 25):
            with scenarios.busy_cores():
                truth, stacks = self.profile(jdk.command("ThreadChurn", 7, agent=f"out={self.tmp}/cpu.folded"))
            # What they are owed at the end stays unsampled.
            self.assertAlmostEqual(10 * weight(stacks, "workloadRoot"), truth["cpuMillis"],
                                   delta=0.1 * truth["cpuMillis"] + 400)


class Native(harness.Case):
    def profile(self, scenario, engine, options=""):
        before = scenarios.children_cpu_ms()
        done, stacks = scenarios.profile(self.tmp, "spending", scenario, f"engine={engine},interval=1ms{options}")
        # The profile ends between the last line of output and the end of the process.
        self.assertGreater(weight(stacks), 0.97 * harness.truth(done.stdout)["process"])
        self.assertLess(weight(stacks), 1.03 * (scenarios.children_cpu_ms() - before))
        return stacks

    def test_kernel_time_goes_to_the_code_that_asked_for_it(self):
        for engine in scenarios.engines():
            stacks = self.profile("half-in-kernel", engine)
            for name in "in_user_mode", "in_kernel":
                self.assertAlmostEqual(sum(n for stack, n in stacks.items() if name in stack), 500, delta=100)

    def test_kernel_frames_top_the_stack(self):
        scenarios.need_kernel_frames()
        for engine in "auto", "perf":
            stacks = self.profile("half-in-kernel", engine)
            reading = {stack: n for stack, n in stacks.items() if any("ksys_read" in frame for frame in stack)}
            self.assertGreater(weight(reading), 200, engine)
            for stack in reading:
                self.assertIn("in_kernel", stack[:next(i for i, frame in enumerate(stack) if "ksys_read" in frame)])

    def test_short_threads_get_their_share_by_default(self):
        with scenarios.busy_cores(1):
            done, stacks = scenarios.profile(self.tmp, "threading", "churn", "")
        truth = harness.truth(done.stdout)["cpuMillis"]
        self.assertAlmostEqual(10 * weight(stacks, "live_briefly", "spend"), truth, delta=0.15 * truth)
        self.assertEqual(weight(stacks, "begin_thread", "spend"), 0)

    def test_thousands_of_threads_that_run_now_and_then_are_sampled(self):
        done, stacks = scenarios.profile(self.tmp, "threading", "crowd", "")
        truth = harness.truth(done.stdout)["cpuMillis"]
        self.assertGreater(10 * weight(stacks, "run_now_and_then", "spend"), 0.8 * truth)

    def test_ticks_held_back_or_never_taken_count_once(self):
        for engine in scenarios.engines():
            stacks = self.profile("signal-blocked", engine)
            self.assertGreater(weight(stacks, "signal_blocked"), 0)
            self.assertGreater(weight(stacks, "[unsampled]"), 280)

    def test_equal_steps_of_a_request_that_is_nearly_in_step_with_the_ticks_get_equal_shares(self):
        shares, _, _ = scenarios.requests(self.tmp, 2000, 2100, 2000, "interval=1ms")
        # Five sigma for 500 ticks. A timer on the exact clock gives the last step 60%.
        self.assertLess(max(abs(share - 20) for share in shares), 9, shares)

    def test_requests_that_come_at_every_tick_are_marked_and_add_up(self):
        _, process_ms, stacks = scenarios.requests(self.tmp, 1000, 0, 700)
        self.assertGreater(sum(n for stack, n in stacks.items() if stack[0] == "[locked to the tick]"),
                           0.6 * weight(stacks))
        self.assertAlmostEqual(10 * weight(stacks), process_ms, delta=250)

    def test_threads_that_share_a_busy_core_get_their_time_unmarked(self):
        with scenarios.busy_cores():
            _, stacks = scenarios.profile(self.tmp, "spending", "threads-in-turn", "")
        self.assertAlmostEqual(10 * weight(stacks, "burn_briefly"), 800, delta=200)
        self.assertEqual(weight(stacks, "[locked to the tick]"), 0)

    def test_time_with_signals_blocked_for_moments_goes_to_the_code_that_took_it(self):
        for scenario in "blocks-briefly", "blocks-until-ppoll":
            stacks = self.profile(scenario, "timer")
            for name in "with_signals_blocked", "with_signals_open":
                self.assertAlmostEqual(weight(stacks, name) / weight(stacks), 0.5, delta=0.14)

    def test_the_hosts_own_cpu_timers_take_no_samples(self):
        stacks = self.profile("has-own-timers", "timer")
        self.assertGreater(weight(stacks, "has_own_timers"), 400)
        self.assertLess(weight(stacks, "on_own_timer"), 20)

    def test_thread_that_blocks_every_signal_is_sampled(self):
        self.assertGreater(weight(self.profile("pool-blocks-signals", "auto"), "burn_in_pool"), 300)

    def test_threads_that_replace_each_other_are_found_and_named(self):
        stacks = self.profile("threads-in-turn", "auto", ",threads")
        self.assertGreater(weight(stacks, "[brief]", "burn_briefly"), 400)

    def test_recordings_that_end_or_begin_in_a_long_system_call_get_their_own_time(self):
        def ask(command, *arguments):
            """Returns the answer, and the host's CPU time before and after."""
            return cpu_ms(host.pid), harness.run(harness.SIGWALK, command, "-p", host.pid, *arguments).stdout, \
                cpu_ms(host.pid)

        def record_until(condition):
            before, number, started = ask("start")
            condition()
            stopping, _, after = ask("stop", "--id", number.strip(), "-o", self.tmp / "part.folded")
            total = 10 * weight(harness.read_folded(self.tmp / "part.folded"))
            self.assertGreater(total, stopping - started - 200)
            self.assertLess(total, after - before + 200)

        def call_is_under_way():
            tell(host)
            began = cpu_ms(host.pid)
            wait_for(lambda: cpu_ms(host.pid) > began + 600)

        with subprocess.Popen([sys.executable, "-c", LONG_CALL], text=True, **PIPES,
                              env=preloaded(f"out={self.tmp}/whole.folded")) as host:
            tell(host)
            record_until(call_is_under_way)
            record_until(lambda: tell(host))
            used = cpu_ms(host.pid)
            host.communicate("\n")
        self.assertAlmostEqual(10 * weight(harness.read_folded(self.tmp / "whole.folded")), used, delta=200)
