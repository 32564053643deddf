"""OpenJ9, where OPENJ9_HOME names one. Most of these are HotSpot's tests, run on it."""
import dataclasses
import pathlib
import shlex
import shutil
import sys
import unittest.mock

import harness
import test_asgct_offered
import test_attach
import test_events
import test_native_events
import test_sampling
import test_spans
import test_wall
from harness import LIBRARY, SIGWALK, Case, read_folded, run, weight
from hosts import needs_root, preloaded

sys.path.append(str(harness.ROOT / "tests/bench"))
import truth  # noqa: E402


class OnOpenJ9(Case):
    def setUp(self):
        super().setUp()
        self.jdk = harness.openj9()

    def run_on_it(self, case, *names):
        """Runs tests of another suite, with this JDK for each one that they ask for."""
        for name in names:
            with self.subTest(test=name), \
                    unittest.mock.patch("harness._those_found", lambda wanted, needs_one: [self.jdk] * needs_one), \
                    unittest.mock.patch("test_events.checked", lambda jdk: []):
                other = case(name)
                other.setUp()
                self.addCleanup(other.doCleanups)
                getattr(other, name)()

    def profile(self, workload, *arguments, options="interval=1ms", flags=(), jdk=None):
        out = self.tmp / "out.folded"
        done = run(*(jdk or self.jdk).command(workload, *arguments, agent=f"out={out},{options}", flags=flags),
                   cwd=self.tmp)
        return done, read_folded(out)


class Truth(Case):
    def test_a_stack_that_has_lost_its_middle_is_wrong(self):
        whole = ("[worker-0]", "java.lang.Thread.run", "java.util.concurrent.FutureTask.run", "CpuSplit.lambda$main$0",
                 "CpuSplit.workloadRoot", "CpuSplit.burnThirty", "CpuSplit.spin")
        self.assertFalse(truth.WORKLOADS["CpuSplit"].is_wrong(whole))
        for lost in 3, 4, 5:
            self.assertTrue(truth.WORKLOADS["CpuSplit"].is_wrong(whole[:lost] + whole[lost + 1:]), whole[lost])


class Stacks(OnOpenJ9):
    def test_are_whole_and_true_in_every_workload(self):
        out = self.tmp / "out.folded"
        for workload in (each for each in truth.WORKLOADS.values() if each.since <= self.jdk.major):
            with self.subTest(workload=workload.name):
                agent = f"-agentpath:{LIBRARY}=out={out},threads,engine=perf,interval=200us,depth=4096"
                self.assertEqual(run(*workload.command(self.jdk, 1.5, [agent]), cwd=self.tmp).stderr, "")
                stacks = {stack: count for stack, count in read_folded(out).items() if "worker" in stack[0]}
                self.assertEqual([stack for stack in stacks if workload.is_wrong(stack)], [])
                self.assertGreater(weight(stacks, workload.sign), 0)
                self.assertLess(sum(count for stack, count in stacks.items() if truth.is_marked(stack)),
                                truth.MOST_BROKEN / 100 * weight(stacks))

    def test_equal_jvmtis_on_50000_different_stacks(self):
        compiled = "-Xjit:disableAsyncCompilation"
        shared = [f"-Xshareclasses:name=probe,cacheDir={self.tmp}/cache", "-Xaot:forceAot", compiled]
        # The first run with the cache fills it.
        for flags in [compiled], ["-Xgcpolicy:balanced", compiled], ["-Xint"], shared, shared:
            with self.subTest(flags=flags):
                log = self.tmp / "compilations"
                verbose = [flag + f",verbose,vlog={log}" * (flag == compiled) for flag in flags]
                done = run(*self.jdk.command("WalkProbe", 52000, flags=[test_asgct_offered.COMPARE, *verbose]),
                           cwd=self.tmp)
                counts = harness.truth(done.stdout)
                self.assertEqual((counts["different"], counts["broken"]), (0, 0), done.stderr)
                self.assertGreaterEqual(counts["distinct"], 50000)
                for kind in ["interpreted", "jni"] + ["compiled", "inlined"] * (compiled in flags):
                    self.assertGreater(counts[kind], 10000, kind)
        self.assertIn("(AOT load) WalkProbe.step", "".join(log.read_text() for log in self.tmp.glob("compilations*")))

    def test_a_loop_with_no_yield_point_is_charged_to_its_own_method(self):
        _, stacks = self.profile("Straight", 1, flags=["-Xjit:dontInline={Straight.*},disableAsyncCompilation"])
        self.assertGreater(weight(stacks, "Straight.churn"), 0.9 * weight(stacks, "Straight.workloadRoot"))

    def test_are_whole_when_all_is_compiled_into_several_code_caches(self):
        done, stacks = self.profile("CpuSplit", 6, options="interval=1ms,threads", flags=["-Xjit:count=0"])
        self.assertEqual(done.stderr, "")
        self.assertGreater(weight(stacks, "Thread.run", "CpuSplit.spin"), 100)
        # The main thread runs compiled code before the VM has started, when it cannot be walked.
        self.assertLess(weight(stacks, "[worker", "[broken"), truth.MOST_BROKEN / 100 * weight(stacks, "[worker"))

    def test_short_threads_get_their_share(self):
        self.run_on_it(test_sampling.Java, "test_short_threads_get_their_share_by_default")

    def test_without_a_sound_j9ddr_dat_it_polls_and_says_so_once(self):
        copy = dataclasses.replace(self.jdk, home=shutil.copytree(self.jdk.home, self.tmp / "jdk"))
        path = next(copy.home.glob("lib/*/j9ddr.dat"))
        for spoil, reason in ((lambda: path.write_bytes(path.read_bytes().replace(b"arg0EA", b"arg0ea")), "lacks"),
                              (lambda: path.write_bytes(b"x" * 99), "garbled"), (path.unlink, "j9ddr.dat")):
            with self.subTest(reason=reason):
                spoil()
                done, stacks = self.profile("CpuSplit", 1, jdk=copy)
                self.assertRegex(done.stderr, rf"\Asigwalk: using walker=jvmti.*{reason}.*\n\Z")
                self.assertGreater(weight(stacks, "CpuSplit.spin"), 100)


class Events(OnOpenJ9):
    def test_wall_time(self):
        self.run_on_it(test_wall.Wall, "test_java_shares_and_states_are_true")

    def test_alloc(self):
        self.run_on_it(test_events.Alloc, "test_bytes_by_site_and_class_and_the_leak_in_use",
                       "test_a_process_that_has_ended_has_nothing_in_use")

    def test_lock(self):
        self.run_on_it(test_events.Lock, "test_a_deadlock_counts_for_its_time_while_it_lasts",
                       "test_a_deadlock_that_is_older_than_the_recording_shows", "test_delay_of_virtual_threads")

    def test_lock_delay_by_site_and_class(self):
        """Parks are sampled there, so it takes more of them."""
        done, stacks = self.profile("LockWaits", 400, "platform", options="event=lock")
        for site, name in ("viaMonitor", "Ledger"), ("viaReentrant", "ReentrantLock"), ("viaWrite", "ReadWriteLock"):
            self.assertAlmostEqual(weight(stacks, site, name) / harness.truth(done.stdout)[site], 1, delta=0.2)

    def test_its_jni_checks_find_nothing(self):
        agent = f"event=cpu+wall+alloc+lock,out={self.tmp}/%e.pb.gz"
        done = run(*self.jdk.command("LockWaits", 5, "virtual", agent=agent, flags=["-Xcheck:jni"]))
        self.assertRegex(done.stderr, r"\AJVMJNCK001I .*\n\Z")

    def test_malloc(self):
        self.run_on_it(test_native_events.Malloc, "test_in_a_jvm_it_shows_java_frames")

    def test_virtual_threads(self):
        self.run_on_it(test_events.VirtualThreads, "test_parked_workers_have_the_wall_time",
                       "test_a_late_attach_finds_them_and_weighs_them",
                       "test_labels_stay_on_a_parked_thread_and_go_when_it_ends")

    def test_labels_and_spans(self):
        for threads in "platform", "virtual":
            with self.subTest(threads=threads):
                out = self.tmp / "out.pb.gz"
                run(*self.jdk.command("TwoLabels", 1000, threads, agent=f"interval=1ms,out={out}"))
                run(SIGWALK, "convert", out, "--label", "endpoint=search", "-o", self.tmp / "search.folded")
                search = read_folded(self.tmp / "search.folded")
                self.assertEqual(weight(search, "TwoLabels.checkout"), 0)
                self.assertGreater(weight(search, "TwoLabels.search"), 50)
        self.run_on_it(test_spans.Marking, "test_slow_requests_are_their_detour",
                       "test_sleep_and_allocation_are_in_the_span_too")


class WaysIn(OnOpenJ9, test_attach.Attach):
    def test_record_and_preloading_give_cpu_and_alloc(self):
        command, out = self.jdk.command("AllocSites", 100), self.tmp / "%e.folded"
        for prefix, env in (([SIGWALK, "record", "-e", "cpu+alloc", "-i", "1ms", "-o", out, "--"], None),
                            ([], preloaded(f"event=cpu+alloc,interval=1ms,out={out}"))):
            with self.subTest(is_preloaded=bool(env)):
                run(*prefix, *command, env=env)
                for event in "cpu", "alloc":
                    self.assertGreater(weight(read_folded(self.tmp / f"{event}.folded"), "AllocSites.main"), 0)
                    (self.tmp / f"{event}.folded").unlink()

    def test_one_of_several_is_listed_and_attached_to(self):
        other, jvm = self.start_jvm(jdk=self.jdk), self.start_jvm("-Dcom.ibm.tools.attach.id=named", jdk=self.jdk)
        self.assertRegex(self.sigwalk("list").stdout, rf"\n{jvm.pid} .* jvm +- ")
        self.assert_records(jvm)
        self.assertRegex(self.sigwalk("list").stdout, rf"\n{other.pid} .* jvm +- ")
        self.assert_records(other)

    def test_a_late_alloc_is_refused_unless_it_was_allowed(self):
        self.assert_refused(self.start_jvm(jdk=self.jdk), "idle,allow=alloc", "record", "-e", "alloc", "-d", "1s")
        jvm = self.start(self.jdk.command("ClassChurn", 60, agent="idle,allow=alloc"))
        self.sigwalk("record", "-p", jvm.pid, "-e", "alloc", "--alloc-interval", "16k", "-d", "2s", "-o", self.out)
        self.assertGreater(weight(read_folded(self.out), "ClassChurn"), 0)

    def test_one_that_forbids_it_is_refused(self):
        for flag in "-Dcom.ibm.tools.attach.enable=no", "-XX:-EnableDynamicAgentLoading":
            with self.subTest(flag=flag):
                self.assert_refused(self.start_jvm(flag, jdk=self.jdk), flag)

    @needs_root
    def test_one_in_a_container_is_attached_to(self):
        script = f"""set -e
            ip link set lo up; mount -t tmpfs none /tmp; cd /
            exec setpriv --reuid 65534 --regid 65534 --clear-groups {shlex.join(self.jdk.command("Obedient"))}"""
        box = self.start_host(["unshare", "-mpnif", "--kill-child", "--mount-proc", "sh", "-c", script])
        self.assert_records(box, int(pathlib.Path(f"/proc/{box.pid}/task/{box.pid}/children").read_text()))
