"""Spans, from the program that marks them to the commands that choose by them."""
import os
import shutil
import signal

from always_on import HostCase, wait_for
from harness import ROOT, SIGWALK, TIMEOUT, jdks, pprof, run, truth, weight
from hosts import preloaded
from pprof_file import MS, SECOND, PprofFile, field
from test_events import LABELLED, EventCase
from test_reports import NOON, ReportCase, top


class Marking(EventCase, HostCase):
    def functions(self, path, *filters):
        return {name for name in top(path, *filters) if name.startswith("in_")}

    def assert_nearly_all(self, part, whole):
        """A virtual thread cannot be told while it mounts, nor on JDK 21 during a collection."""
        self.assertGreater(part, 0.95 * whole)

    def test_java_spans_reach_a_preloaded_library(self):
        out = self.tmp / "wall.pb.gz"
        for jdk in jdks(8, 25):
            run(jdk.home / "bin/javac", "-cp", jdk.classpath, "-d", self.tmp, ROOT / "api/examples/Shop.java")
            run(SIGWALK, "record", "-e", "wall", "-o", out, "--", jdk.home / "bin/java", "-cp",
                f"{self.tmp}:{jdk.classpath}", "Shop", 1)
            self.assertIn("Shop.checkout", run(SIGWALK, "top", "-n", 0, out, "--span", "checkout").stdout)

    def test_slow_requests_are_their_detour(self):
        for jdk, threads in [(jdks(8)[0], "platform")] + [(jdk, "virtual") for jdk in jdks(since=21)]:
            with self.subTest(jdk=jdk.major, threads=threads):
                out, _ = self.profile(jdk, "interval=2ms", "Requests", 240, threads)
                everything, slow = self.stacks(out), self.stacks(out, "--span", "request", "--slower-than", "100ms")
                self.assertGreater(weight(slow, "Requests.detour"), 0.9 * slow.total())
                for span, function in ("lookup", "Requests.detour"), ("render", "Requests.render"):
                    self.assert_nearly_all(weight(self.stacks(out, "--span", span), function),
                                           weight(everything, function))
                self.assertEqual(weight(self.stacks(out, "--span", "lookup|render"), "Requests.parse"), 0)
                one = weight(self.stacks(out, "--span", f"{39:032X}"), "Requests.detour")
                self.assertTrue(0 < one < weight(everything, "Requests.detour") / 2)

    def test_sleep_and_allocation_are_in_the_span_too(self):
        for jdk, threads in (jdks(17)[0], "platform"), (jdks(25)[0], "virtual"):
            with self.subTest(threads=threads):
                run(*jdk.command("Requests", 120, threads, "stuck", agent=f"event=wall+alloc,out={self.tmp}/%e.pb.gz"))
                wall, alloc = self.tmp / "wall.pb.gz", self.tmp / "alloc.pb.gz"
                asleep = ["Requests.hang", "sleep"]
                self.assertGreater(weight(self.stacks(wall, "--span", "😀", "--slower-than", "300ms"), *asleep), 10)
                self.assert_nearly_all(weight(self.stacks(wall, "--span", "😀"), *asleep),
                                       weight(self.stacks(wall), *asleep))
                self.assertGreater(weight(self.stacks(alloc, "--span", "lookup", "--slower-than", "50ms"), "byte[]"), 0)

    def test_a_request_has_its_own_wall_time_beside_many_threads(self):
        for threads in "platform", "virtual":
            with self.subTest(threads=threads):
                out, _ = self.profile(jdks(25)[0], "event=wall", "Beside", threads)
                spans = [self.stacks(out, "--span", f"trace{number}") for number in range(8)]
                splits = [(10 * weight(span, "Beside.db"), 10 * weight(span, "Beside.cache")) for span in spans]
                self.assertGreaterEqual(sum(110 <= db <= 190 and 20 <= cache <= 90 for db, cache in splits), 6, splits)

    def test_a_span_holds_no_time_after_another_thread_has_ended_it(self):
        for output in f"out={self.tmp}/loop.pb.gz", f"dir={self.dir},every=100ms":
            with self.subTest(output=output):
                run(*jdks(25)[0].command("Beside", "loop", agent=f"event=wall,{output}"))
                profile = output.split("=")[1].split(",")[0]
                first, second = (10 * self.stacks(profile, "--span", name).total() for name in ("first", "second"))
                self.assertAlmostEqual(first, 150, delta=80)
                self.assertAlmostEqual(second, 850, delta=150)

    def test_spans_survive_rotation_and_a_kill(self):
        def in_span(*filters):
            return weight(self.stacks(self.dir, *filters), "Requests.detour")

        run(*jdks(25)[0].command("Requests", 160, "virtual", agent=f"dir={self.dir},every=30ms,interval=2ms"))
        self.assertEqual(in_span("--span", "request", "--slower-than", "80ms"), in_span())
        shutil.rmtree(self.dir)

        host = self.launch(jdks(25)[0].command("Requests", 10**6, "virtual", "stuck", agent=f"dir={self.dir}"))
        wait_for(lambda: run(SIGWALK, "top", self.dir, "--span", "lookup", "--slower-than", "80ms",
                             check=False).returncode == 0)
        os.kill(host.pid, signal.SIGKILL)
        host.process.wait(TIMEOUT)
        self.assertEqual([path.suffix for path in self.dir.glob("[!.]*")], [".journal"])
        self.assert_nearly_all(in_span("--span", "stuck|lookup"), in_span())
        self.assertGreater(in_span("--span", "stuck"), 0)

    def test_native_spans_nest_and_end_in_any_order(self):
        out = self.tmp / "out.pb.gz"
        run(SIGWALK, "record", "-o", out, "--", LABELLED, "spans")
        for span, functions in (("outer", {"in_outer", "in_inner"}), ("trace-1", {"in_outer", "in_inner"}),
                                ("inner", {"in_inner"}), ("^n{127}$", {"in_long_name"}), ("n" * 63, {"in_long_name"}),
                                ("later", {"in_later"})):
            self.assertEqual(self.functions(out, "--span", span), functions, span)
        self.assertEqual(self.functions(out, "--slower-than", "0"), self.functions(out) - {"in_none"})
        self.assertIn("in_outer", self.functions(out, "--slower-than", "150ms"))

    def test_an_event_loops_spans_overlap(self):
        out = self.tmp / "out.pb.gz"
        for command, options in ([SIGWALK, "record", "-o", out, "--"], None), ([], preloaded(f"out={out}")):
            run(*command, LABELLED, "overlap", env=options)
            self.assert_overlapped(out)

    def assert_overlapped(self, out):
        for span, functions in (("traced", {"in_traced"}), ("trace-a", {"in_first"}),
                                ("first", {"in_first", "in_namesake"}), ("^c+$", {"in_chain"}),
                                ("late", {"in_inner", "in_doubt", "in_learned"})):
            self.assertEqual(self.functions(out, "--span", span), functions, span)
        self.assertEqual(self.functions(out, "--span", "traced", "--slower-than", "90ms"), {"in_traced"})
        self.assertIn("in_inner", self.functions(out, "--span", "late", "--slower-than", "190ms"))
        self.assertNotIn("in_none", self.functions(out, "--slower-than", "0"))
        self.assertNotIn("in_doubt", self.functions(out, "--span", "outer|first"))

    def test_a_sample_never_has_half_of_one(self):
        out = self.tmp / "out.pb.gz"
        run(LABELLED, "flip-spans", env=preloaded(f"interval=100us,out={out}"))
        parts = [self.stacks(out, "--span", span).total() for span in ("^a$", "^b{100}$")]
        self.assertGreater(min(parts), 0)
        self.assertEqual(sum(parts), self.stacks(out, "--span", "").total())

    def test_one_with_no_sample_makes_no_system_call(self):
        if run(LABELLED, "clock", env=preloaded("idle"), check=False).returncode:
            self.skipTest("reading this machine's clock is a system call")
        run(LABELLED, "silent-spans", env=preloaded("idle"))

    def test_virtual_threads_leave_nothing_behind(self):
        flags = ["-Xms64m", "-Xmx64m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        for closer in "here", "elsewhere":
            with self.subTest(closer=closer):
                out = self.tmp / "out.pb.gz"
                done = run(*jdks(25)[0].command("VirtualSpans", 200000, closer, agent=f"out={out}", flags=flags))
                # A slot for each would take 180 MiB.
                self.assertLess(truth(done.stdout)["grown"], 40 << 10)
                self.assertGreater(weight(self.stacks(out, "--span", "last"), "VirtualSpans.last"), 0)

    def test_go_tool_pprof_ignores_them(self):
        run(*jdks(17)[0].command("Requests", 40, "platform", agent=f"out={self.tmp / 'out.pb.gz'}"))
        self.assertIn("Requests.burn", pprof("-top", self.tmp / "out.pb.gz"))

    def test_wall_tells_a_wait_for_a_monitor_and_names_each_thread_once(self):
        for jdk, threads in (jdks(17)[0], "platform"), (jdks(25)[0], "platform"), (jdks(25)[0], "virtual"):
            with self.subTest(jdk=jdk.major, threads=threads):
                out = self.tmp / "out.pb.gz"
                run(SIGWALK, "record", "-e", "wall", "-o", out, "--", *jdk.command("LockWaits", 20, threads))
                blocked = self.stacks(out, "--label", "blocked=true", "--label", "state=sleeping")
                self.assertGreater(weight(blocked, "LockWaits.viaMonitor"), 0)
                self.assertEqual(weight(blocked, "ReentrantLock.lock", "Unsafe.park"), 0)
                names = {stack[0][1:-1] for stack in self.stacks(out, "--threads")}
                self.assertLessEqual({"Reference Handler", "Signal Dispatcher"}, names)
                self.assertEqual(names & {"Reference Handl", "Signal Dispatch"}, set())


class Choosing(ReportCase):
    def windows(self):
        """A request of 150 ms has its samples in the first, and its end in the second."""
        first, second = PprofFile(time=NOON, duration=SECOND), PprofFile(time=NOON + SECOND, duration=SECOND)
        first.ticks("quick", [105], first.span("checkout", 100, 100, identity=1))
        request = first.span("checkout", 900, 25, has_ended=False, identity=2)
        first.ticks("slow", [915, 925], first.span("sql", 910, 20, request, identity=3)).ticks("outside", [500])
        second.span("checkout", -100, 150, identity=2)
        second.ticks("search", [500], second.span("search", 100, 500, identity=4))
        return first.save(self.tmp / "1.pb.gz"), second.save(self.tmp / "2.pb.gz")

    def test_the_name_and_the_time_are_of_one_span(self):
        self.windows()
        for filters, kept in (("--span checkout", "quick slow"), ("--span checkout --slower-than 100ms", "slow"),
                              ("--slower-than 0.1S", "slow search"), ("--span sql --span search", "slow search"),
                              ("--span sql|search --slower-than 21ms", "search"),
                              ("--slower-than 100ms --to +1s", "slow"), ("--span checkout --ignore quick", "slow")):
            self.assertEqual(set(top(self.tmp, *filters.split())), set(kept.split()), filters)

    def test_a_converted_file_and_a_diff_keep_them(self):
        first, second = self.windows()
        both = self.tmp / "both.pprof"
        run(SIGWALK, "convert", second, first, "-o", both)
        self.assertEqual(top(both, "--span", "checkout", "--slower-than", "149ms"), {"slow": (20 * MS, 20 * MS)})
        text = run(SIGWALK, "diff", first, both, "--slower-than", "99ms", "--normalize", "none").stdout
        self.assertRegex(text, r"\+50.00% +0 +20ms .* slow\n")
        self.assertNotIn("outside", text)

    def test_mistakes_are_named(self):
        first, _ = self.windows()
        bare = self.tmp / "bare.pprof"
        run(SIGWALK, "convert", first, "--times", "off", "-o", bare)
        self.assertIn("no sample is in a span", self.refused("top", bare, "--span", "checkout"))
        self.assertIn("no sample passes", self.refused("top", first, "--slower-than", "1h"))
        self.assertIn("with its unit", self.refused("top", first, "--slower-than", "100", status=2))
        self.assertIn("not a regular expression", self.refused("top", first, "--span", "check(out"))
        self.assertIn("--unit is for folded", self.refused("top", first, "--unit", "bytes"))
        self.assertIn("corrupt", self.refused("top", PprofFile().ticks("f", [1], span=1).save(bare), "--span", "f"))
        orphan = PprofFile().ticks("f", [1])
        orphan.parts.append(field(1002, field(6, 1)))
        self.assertIn("corrupt: a span", self.refused("top", orphan.save(bare), "--span", "f"))
