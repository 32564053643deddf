"""Ticks do the host no harm. The hosts check most of that themselves, and fail if it is not so."""
import harness
import scenarios
from harness import weight


class Hazards(harness.Case):
    def with_each_engine(self, program, scenario, options="", **run_options):
        for engine in scenarios.engines():
            yield scenarios.profile(self.tmp, program, scenario, f"engine={engine},interval=100us{options}",
                                    **run_options)

    def test_exiting_threads_keep_their_state_and_are_sampled_to_the_end(self):
        for _, stacks in self.with_each_engine("resources", "exiting-threads"):
            self.assertGreater(weight(stacks, "use_keys"), 0)
            self.assertGreater(weight(stacks, "burn_in_destructor"), 0)

    def test_errno_mask_dispositions_output_and_status_are_the_hosts_own(self):
        for done, stacks in self.with_each_engine("signals", "visible-state", ",event=cpu+wall", check=False):
            self.assertEqual((done.returncode, done.stdout), (7, "own output\n"), done.stderr)
            self.assertGreater(weight(stacks, "visible_state"), 0)

    def test_cpu_ticks_cut_no_sleep_short(self):
        for _, stacks in self.with_each_engine("signals", "short-sleeps"):
            self.assertGreater(weight(stacks, "short_sleeps"), 0)

    def test_handler_installed_before_ours_gets_its_own_signals_and_no_others(self):
        for _, stacks in self.with_each_engine("signals", "handler-before"):
            self.assertGreater(weight(stacks, "burn_beside_own_signals"), 500)

    def test_handler_installed_after_ours_keeps_working_and_so_do_we(self):
        for done, stacks in self.with_each_engine("signals", "handler-after"):
            self.assertGreater(weight(stacks, "burn_beside_own_signals"), 500)
            self.assertEqual(done.stderr, "")

    def test_handler_installed_by_a_bare_system_call_is_reported_and_keeps_working(self):
        for done, stacks in self.with_each_engine("signals", "handler-behind-our-back"):
            self.assertGreater(weight(stacks, "burn_beside_own_signals"), 500)
            self.assertEqual(done.stderr.count("the option `signal` chooses another"), 1)

    def test_another_signal_leaves_sigprof_alone(self):
        for _, stacks in self.with_each_engine("signals", "handler-alone", ",signal=SIGURG"):
            self.assertGreater(weight(stacks, "burn_beside_own_signals"), 500)

    def test_no_tick_reaches_the_program_after_exec(self):
        for event in "cpu", "cpu+wall":
            for done, _ in self.with_each_engine("signals", "exec", f",event={event}"):
                self.assertEqual(done.stdout, "alive\n")

    def test_blocked_tick_does_not_outlive_exec(self):
        for event in "cpu", "wall":
            done, _ = scenarios.profile(self.tmp, "signals", "exec-with-tick-pending",
                                        f"engine=timer,interval=100us,event={event}")
            self.assertEqual(done.stdout, "alive\n")

    def test_slow_fork_finishes(self):
        for _, stacks in self.with_each_engine("signals", "slow-fork", ",event=cpu+wall"):
            self.assertGreater(weight(stacks, "slow_fork"), 0)

    def test_no_tick_can_restart_a_fork_on_an_old_kernel(self):
        scenarios.profile(self.tmp, "signals", "fork-on-old-kernel", "", prefix=["setarch", "--uname-2.6"])

    def test_four_kibibytes_of_stack_are_enough(self):
        for _, stacks in self.with_each_engine("resources", "small-stack"):
            self.assertGreater(weight(stacks, "use_small_stack", "burn_with_room"), 0)

    def test_alternate_stack_is_never_overrun(self):
        for _, stacks in self.with_each_engine("resources", "alternate-stack"):
            self.assertGreater(weight(stacks, "burn_with_room"), 1000)
            self.assertGreater(weight(stacks, "[lost]"), 1000)

    def test_thousands_of_threads_leave_the_host_its_descriptors(self):
        scenarios.need_perf()
        _, stacks = scenarios.profile(self.tmp, "resources", "few-descriptors", "engine=perf,interval=1ms",
                                      prefix=["prlimit", "--nofile=96"])
        self.assertGreater(weight(stacks, "burn_in_crowd"), 100)

    def test_descriptors_that_the_host_reused_are_left_alone_and_sampling_goes_on(self):
        for _, stacks in self.with_each_engine("resources", "reused-descriptors"):
            self.assertGreater(weight(stacks, "burn_after_reuse"), 1500)
