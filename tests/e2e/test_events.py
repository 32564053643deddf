"""The events alloc and lock, virtual threads in wall, and labels, against workloads that know the truth."""
import itertools
import re

from harness import BUILD, OPENJ9, SIGWALK, Case, jdks, more_jdks, pprof, read_folded, run, truth, weight
from hosts import PIPES, preloaded, status, wait_for

LABELLED = BUILD / "hosts/labelled"
TWO_CARRIERS = ["-Djdk.virtualThreadScheduler.parallelism=2"]
PROMOTING = ["-XX:+UseG1GC", "-Xms1g", "-Xmx1g", "-Xmn32m"]


class EventCase(Case):
    def profile(self, jdk, options, *workload, flags=()):
        """Runs a workload with the agent. Returns the profile's path and the truth."""
        out = self.tmp / "out.pb.gz"
        done = run(*jdk.command(*workload, agent=f"{options},out={out}", flags=flags))
        self.assertEqual(done.stderr, "")
        self.assertEqual([line for line in done.stdout.splitlines() if not re.match("truth|checksum|ok", line)], [])
        return out, truth(done.stdout)

    def stacks(self, path, *filters):
        run(SIGWALK, "convert", path, *filters, "-o", self.tmp / "stacks.folded")
        return read_folded(self.tmp / "stacks.folded")


def checked(jdk):
    """JDK 8's own launcher draws warnings."""
    return ["-Xcheck:jni"] if jdk.major > 8 else []


class Alloc(EventCase):
    def test_bytes_by_site_and_class_and_the_leak_in_use(self):
        classes = {"tiny": "AllocSites$Node", "medium": "java.lang.String[]", "large": "long[]", "huge": "byte[]",
                   "leak": "AllocSites$Node"}
        for jdk in jdks(11, 17, 25):
            with self.subTest(jdk=jdk.major):
                out, allocated = self.profile(jdk, "event=alloc,alloc-interval=16k", "AllocSites", 200,
                                              flags=["-Xmx256m", *checked(jdk)])
                stacks, in_use = self.stacks(out), self.stacks(out, "--type", "inuse_space")
                lost = weight(stacks, "[lost]")
                # JDK 11's own sampler is uneven, and so is OpenJ9's: see events.md and openj9.md in docs/reference.
                error = 0.2 if jdk.variant == OPENJ9 else 0.1 if jdk.major >= 17 else 0.45
                for site, name in classes.items():
                    found = sum(size for stack, size in stacks.items() if stack[-2:] == (f"AllocSites.{site}", name))
                    self.assertAlmostEqual(found, allocated[site], delta=error * allocated[site] + lost, msg=site)
                self.assertEqual(in_use.most_common(1)[0][0][-2], "AllocSites.leak")
                self.assertAlmostEqual(weight(in_use, "AllocSites.leak"), allocated["leak"],
                                       delta=0.15 * allocated["leak"] + lost)
                # Their own objects: what `tiny` allocates to load its class does stay in use.
                garbage = [(f"AllocSites.{site}", classes[site]) for site in ("tiny", "large")]
                self.assertEqual({stack: size for stack, size in in_use.items() if stack[-2:] in garbage and size}, {})

    def test_each_window_carries_all_that_is_in_use(self):
        windows = self.tmp / "windows"
        done = run(*jdks(17)[0].command("AllocSites", 400, flags=["-Xmx256m"],
                                        agent=f"event=alloc,alloc-interval=64k,dir={windows},every=50ms"))
        leaked, files = truth(done.stdout)["leak"], sorted(windows.glob("*.pb.gz"))
        self.assertGreater(len(files), 1)
        delta = 0.15 * leaked + weight(self.stacks(windows), "[lost]")
        for profile in files[-1], windows:
            self.assertAlmostEqual(weight(self.stacks(profile, "--type", "inuse_space"), "AllocSites.leak"), leaked,
                                   delta=delta)

    def mebibytes_in_use(self, profile):
        in_use = self.stacks(profile, "--type", "inuse_space")
        return [weight(in_use, f"Promoted.{site}") / 2**20 for site in ("leak", "session")]

    def assert_only_live_objects(self, profile):
        leak, session = self.mebibytes_in_use(profile)
        self.assertAlmostEqual(leak, 59, delta=15)
        self.assertAlmostEqual(session, 20, delta=8)

    def test_gc_leaves_out_promoted_garbage_at_exit(self):
        options = "event=alloc,alloc-interval=64k"
        runs = [(jdk, PROMOTING) for jdk in jdks(17, 25)] + [(jdks(25)[0], ["-XX:+UseZGC", "-Xmx1g"])]
        without, _ = self.profile(jdks(17)[0], options + ",exit-gc=off", "Promoted", flags=PROMOTING)
        self.assertGreater(self.mebibytes_in_use(without)[1], 100)
        for jdk, flags in runs:
            with self.subTest(jdk=jdk.major, flags=flags):
                out, _ = self.profile(jdk, options, "Promoted", flags=flags + checked(jdk))
                self.assert_only_live_objects(out)

    def test_gc_leaves_it_out_of_a_dump_and_a_stop(self):
        for command, asks in itertools.product(("dump", "stop"), (False, True)):
            with self.subTest(command=command, asks=asks):
                out = self.tmp / f"{command}.pb.gz"
                agent = f"event=alloc,alloc-interval=64k,gc={not asks},out={out}"
                host = self.start(jdks(21)[0].command("Promoted", "wait", agent=agent, flags=PROMOTING), **PIPES)
                host.stdout.readline()
                run(SIGWALK, command, "-p", host.pid, *["-o", out] * (command == "dump"), *["--gc"] * asks)
                self.assert_only_live_objects(out)

    def test_what_no_collection_has_examined_is_apart(self):
        out, _ = self.profile(jdks(17)[0], "event=alloc,exit-gc=off", "Promoted", flags=["-Xms3g", "-Xmn2g"])
        self.assertEqual([stack for stack, size in self.stacks(out, "--type", "inuse_space").items() if size],
                         [("[not yet collected]",)])

    def test_a_process_that_has_ended_has_nothing_in_use(self):
        for _ in range(2):
            run(*jdks(17)[0].command("Promoted", agent=f"event=alloc,alloc-interval=64k,dir={self.tmp}/windows"))
        self.assert_only_live_objects(self.tmp / "windows")

    def test_jdk_8_says_what_is_needed(self):
        done = run(*jdks(8)[0].command("AllocSites", 1, agent="event=cpu+alloc"), check=False, cwd=self.tmp)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("alloc needs JDK 11 or later", done.stderr)

    def test_a_native_program_runs_and_is_told(self):
        done = run(LABELLED, "limits", env=preloaded("event=alloc"), cwd=self.tmp)
        self.assertIn("alloc needs a JVM", done.stderr)


class Lock(EventCase):
    def check(self, jdk, threads, threshold=0):
        out, waited = self.profile(jdk, f"event=lock,lock-threshold={threshold}ms", "LockWaits", 25, threads,
                                   flags=checked(jdk))
        stacks = self.stacks(out)
        classes = {"viaMonitor": "LockWaits$Ledger", "viaReentrant": "ReentrantLock$FairSync",
                   "viaWrite": "ReentrantReadWriteLock$FairSync", "viaStamped": "StampedLock"}
        found = {site: sum(delay for stack, delay in stacks.items()
                           if f"LockWaits.{site}" in stack and stack[-1].endswith(name))
                 for site, name in classes.items()}
        self.assertEqual([stack for stack in stacks if re.search("Condition|Latch|ForkJoinPool|Future", stack[-1])], [])
        self.assertEqual(weight(stacks, "[broken"), 0)
        return found, waited

    def assert_delays(self, jdk, threads):
        found, waited = self.check(jdk, threads)
        # Before JDK 14 it spins for long before it parks.
        if jdk.major < 14:
            self.assertLess(found.pop("viaStamped"), 1.1 * waited["viaStamped"])
        for site, delay in found.items():
            self.assertAlmostEqual(delay / waited[site], 1, delta=0.1, msg=site)

    def test_delay_by_site_and_class(self):
        for jdk in jdks(8, 17, 25) + more_jdks("27"):
            with self.subTest(jdk=jdk.major):
                self.assert_delays(jdk, "platform")

    def test_delay_of_virtual_threads(self):
        for jdk in jdks(since=21):
            with self.subTest(jdk=jdk.major):
                self.assert_delays(jdk, "virtual")

    def kinds_of_thread(self):
        """Each JDK with the argument for platform threads and, where it has them, for virtual ones."""
        return [(jdk, kind) for jdk in jdks(8, 17, 21, 25) for kind in ("platform", "virtual")[:1 + (jdk.major >= 21)]]

    def deadlock(self, seconds, kind):
        return "Deadlock", seconds, *[kind] * (kind == "virtual")

    def test_a_deadlock_counts_for_its_time_while_it_lasts(self):
        for jdk, kind in self.kinds_of_thread():
            with self.subTest(jdk=jdk.major, threads=kind):
                out, _ = self.profile(jdk, "event=lock", *self.deadlock(2, kind), flags=checked(jdk) + TWO_CARRIERS)
                for options, seconds in ([], 2), (["--from", "+1s", "--to", "+1.5s"], 0.5):
                    stacks = self.stacks(out, *options)
                    for site, name in ("atMonitor", "Deadlock$Ledger"), ("atLock", "ReentrantLock$NonfairSync"):
                        self.assertAlmostEqual(weight(stacks, "Thread.run", site, name) / 1e9, seconds,
                                               delta=0.2 * seconds)

    def test_a_deadlock_that_is_older_than_the_recording_shows(self):
        for jdk, kind in self.kinds_of_thread():
            with self.subTest(jdk=jdk.major, threads=kind):
                host = self.start(jdk.command(*self.deadlock(60, kind), flags=TWO_CARRIERS), **PIPES)
                host.stdout.readline()
                run(SIGWALK, "record", "-p", host.pid, "-e", "lock", "-d", "1s", "-o", self.tmp / "late.folded")
                host.kill()
                stacks = read_folded(self.tmp / "late.folded")
                for site, name in ("atMonitor", "[unknown monitor]"), ("atLock", "ReentrantLock$NonfairSync"):
                    self.assertAlmostEqual(weight(stacks, "Thread.run", site, name) / 1e9, 1, delta=0.3)

    def test_taking_a_lock_back_after_notify_or_signal_is_a_wait(self):
        for jdk, kind in self.kinds_of_thread():
            with self.subTest(jdk=jdk.major, threads=kind):
                out, waited = self.profile(jdk, "event=lock", "Retakes", kind, flags=checked(jdk))
                stacks = self.stacks(out)
                for site, name in ("afterNotify", "Retakes$Inbox"), ("afterSignal", "ReentrantLock$NonfairSync"):
                    self.assertAlmostEqual(weight(stacks, site, name) / waited[site], 1, delta=0.25, msg=site)

    def test_waits_below_the_threshold_are_sampled_without_bias(self):
        found, waited = self.check(jdks(17)[0], "platform", threshold=10)
        self.assertAlmostEqual((found["viaReentrant"] + found["viaWrite"]) /
                               (waited["viaReentrant"] + waited["viaWrite"]), 1, delta=0.35)


class VirtualThreads(EventCase):
    def test_parked_workers_have_the_wall_time(self):
        for jdk in jdks(since=21):
            with self.subTest(jdk=jdk.major):
                out, _ = self.profile(jdk, "event=wall", "VirtualParked", 1, flags=checked(jdk))
                workers = self.stacks(out, "--thread", "worker-(parked|busy).*")
                self.assertGreater(weight(workers, "awaitRelease"), 0.95 * sum(workers.values()))

    def test_those_that_are_pinned_or_have_not_started_say_so(self):
        for jdk in jdks(since=21):
            with self.subTest(jdk=jdk.major):
                out, _ = self.profile(jdk, "event=wall", "VirtualPinned",
                                      flags=["-Djdk.virtualThreadScheduler.parallelism=1"])
                late, pinned = self.stacks(out, "--thread", "late"), self.stacks(out, "--label", "pinned=true")
                self.assertGreater(late["[not started]",], 0.95 * weight(late))
                self.assertGreater(weight(pinned, "VirtualPinned.pinned"), 80)
                self.assertGreater(weight(pinned, "VirtualPinned.pinned"), 0.8 * weight(pinned))
                self.assertGreater(weight(self.stacks(out), "VirtualPinned.parked"),
                                   10 * weight(pinned, "VirtualPinned.parked"))

    def test_stacks_stay_whole_when_threads_change_carriers(self):
        for jdk in jdks(since=21):
            with self.subTest(jdk=jdk.major):
                out, _ = self.profile(jdk, "event=lock", "VirtualHandoff", 20_000,
                                      flags=["-Djdk.virtualThreadScheduler.parallelism=4"])
                waits = self.stacks(out, "--type", "contentions")
                self.assertLess(weight(waits, "[broken"), 0.02 * weight(waits, "VirtualHandoff.job"))

    def test_a_late_attach_finds_them_and_weighs_them(self):
        host = self.start(jdks(25)[0].command("VirtualWaiters", 0), **PIPES)
        host.stdout.readline()
        out = self.tmp / "out.pb.gz"
        run(SIGWALK, "start", "-p", host.pid, "-e", "wall", "-o", out)
        wait_for(lambda: status(host.pid)["samples"] > 1500)
        run(SIGWALK, "stop", "-p", host.pid)
        stacks = self.stacks(out, "--label", "state=sleeping")
        few, many = weight(stacks, "VirtualWaiters.few"), weight(stacks, "VirtualWaiters.many")
        self.assertAlmostEqual(few / (few + many), 0.25, delta=0.1)
        # The main thread is there all the time; the others' time starts and ends with a round.
        self.assertTrue(2500 < (few + many) / weight(stacks, "VirtualWaiters.main") < 4600)

    def test_labels_stay_on_a_parked_thread_and_go_when_it_ends(self):
        out = self.tmp / "out.pb.gz"
        host = self.start(jdks(21)[0].command("VirtualWaiters", 150_000, agent="idle"), **PIPES)
        self.assertEqual(host.stdout.readline(), "refused 0\n")
        run(SIGWALK, "start", "-p", host.pid, "-e", "wall", "-o", out)
        wait_for(lambda: status(host.pid)["samples"] > 200)
        run(SIGWALK, "stop", "-p", host.pid)
        labelled = self.stacks(out, "--label", "group=.+")
        self.assertEqual(sum(labelled.values()), weight(labelled, "VirtualWaiters.few"))
        self.assertEqual(sum(labelled.values()), weight(self.stacks(out), "VirtualWaiters.few"))


class Labels(EventCase):
    def test_two_labels_get_their_cpu_shares(self):
        for jdk, threads in [(jdks(8)[0], "platform")] + [(jdk, "virtual") for jdk in jdks(since=21)]:
            with self.subTest(jdk=jdk.major, threads=threads):
                out, _ = self.profile(jdk, "interval=250us", "TwoLabels", 1000, threads)
                checkout, search = (self.stacks(out, "--label", f"endpoint={name}") for name in ("checkout", "search"))
                everything = self.stacks(out)
                self.assertEqual(weight(checkout, "TwoLabels.search") + weight(search, "TwoLabels.checkout"), 0)
                self.assertEqual(weight(checkout + search, "TwoLabels.burn"), weight(everything, "TwoLabels.burn"))
                # Timers tick seldom, and each tick stands for many intervals.
                delta = 0.03 if "engine: perf" in pprof("-comments", out) else 0.12
                share = weight(search, "TwoLabels.burn") / weight(everything, "TwoLabels.burn")
                self.assertAlmostEqual(share, 0.25, delta=delta)

    def test_a_sample_never_has_half_of_one(self):
        run(LABELLED, "flip", env=preloaded("interval=100us,out=out.pb.gz"), cwd=self.tmp)
        labels = set(re.findall(r"(\S+):\[(.*?)\]", pprof("-raw", self.tmp / "out.pb.gz")))
        self.assertEqual({label for label in labels if label[0] != "thread"},
                         {("first", "a" * 100), ("first", "b" * 300), ("second", "x")})

    def test_even_the_first_makes_no_system_call(self):
        run(LABELLED, "silent", env=preloaded("idle"), cwd=self.tmp)

    def test_limits(self):
        run(LABELLED, "limits", env=preloaded("idle"), cwd=self.tmp)


class JavaClass(EventCase):
    def answers(self, jdk, events, agent):
        done = run(*jdk.command("SelfProfiling", "+".join(events), agent=agent, flags=checked(jdk)), cwd=self.tmp)
        return dict(line.split(" ", 1) for line in done.stdout.splitlines())

    def test_recordings_come_and_go_and_labels_reach_every_event(self):
        events = ["wall", "alloc", "lock"]
        answers = self.answers(jdks(25)[0], events, "idle")
        self.assertRegex(answers.pop("early-stop"), "^failed: ")
        self.assertRegex(answers.pop("misspelt"), "^failed: .*intervall")
        self.assertEqual(answers, {"reserved": "false", "long": "false"} |
                         dict.fromkeys(["loaded", "label", "start", "dump", "stop", "restart"], "true"))
        for event in events:
            with self.subTest(event=event):
                for name in "dump", "first":
                    stacks = self.stacks(self.tmp / f"{name}-{event}.pb.gz", "--label", "user=Zoë 😀")
                    self.assertGreater(weight(stacks, "SelfProfiling.first"), 0)
                    self.assertEqual(weight(stacks, "SelfProfiling.before"), 0)
                second = self.tmp / f"second-{event}.pb.gz"
                self.assertGreater(weight(self.stacks(second), "SelfProfiling.second"), 0)
                self.assertNotIn("Zoë", pprof("-tags", second))

    def test_where_the_library_cannot_be_loaded_it_does_nothing(self):
        done = run(*jdks()[0].command("SelfProfiling", "cpu", flags=["-Dsigwalk.tmpdir=missing"]), cwd=self.tmp)
        self.assertEqual({line.split()[1] for line in done.stdout.splitlines()}, {"false"})
        self.assertEqual(list(self.tmp.iterdir()), [])
