"""JFR files both ways, with the JDK's `jfr` as the judge. PEER, the path of async-profiler, adds its files."""
import collections
import datetime
import gzip
import json
import os
import re

from harness import SIGWALK, Case, jdks, read_folded, run, weight
from jfr_tool import counts, events, frames, name_of, top
from pprof_file import ALLOC, MS, SECOND, PprofFile
from pprof_reader import Profile
from scope import beyond_debian

NOON = 1735732800 * SECOND


def nanoseconds(duration):
    return round(float(re.fullmatch(r"PT([\d.]+)S", duration)[1]) * 1e9)


def seconds(time):
    return datetime.datetime.fromisoformat(re.sub(r"(\.\d{6})\d+", r"\1", time)).timestamp()


class JfrCase(Case):
    def assert_same_functions(self, ours, theirs):
        """Ours may also have classes as leaves, and marks."""
        self.assertGreater(len(theirs), 2)
        self.assertEqual({name: ours.get(name) for name in theirs}, theirs)

    def assert_refused(self, text, *arguments):
        done = run(SIGWALK, *arguments, check=False)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn(text, done.stderr)


class Reading(JfrCase):
    def record(self, jdk, workload, *arguments, settings="", flags=()):
        out = self.tmp / f"{workload}-{jdk}.jfr"
        run(*jdk.command(workload, *arguments,
                         flags=[f"-XX:StartFlightRecording=settings=profile,filename={out}{settings}", *flags]))
        return out

    def test_counts_equal_those_of_jfr_print(self):
        for jdk in jdks(11, 17, 25):
            with self.subTest(jdk=str(jdk)):
                path = self.record(jdk, "Lambdas", 1, 0)
                samples = events(jdk, path, "jdk.ExecutionSample")
                ours = top(path, "--event", "CPU")
                self.assert_same_functions(ours, counts(samples))
                self.assertLessEqual(ours.keys() - counts(samples).keys(), {"[truncated]"})

                times = sorted(seconds(sample["startTime"]) for sample in samples)
                middle = (times[len(times) // 2] // 0.001 + 2) / 1000
                later = json.loads(run(SIGWALK, "top", "--json", path, "--from",
                                       datetime.datetime.fromtimestamp(middle, datetime.timezone.utc)
                                       .isoformat(timespec="milliseconds")).stdout)["total"]
                self.assertAlmostEqual(later, sum(time >= middle for time in times), delta=2)

                path = self.record(jdk, "AllocSites", 50)
                kinds = ["jdk.ObjectAllocationSample"] if jdk.major > 11 else \
                    ["jdk.ObjectAllocationInNewTLAB", "jdk.ObjectAllocationOutsideTLAB"]
                ours = top(path, "--event", "alloc")
                self.assert_same_functions(ours, counts(events(jdk, path, *kinds), has_class=True, weigh=lambda event: (
                    event.get("weight") or event.get("tlabSize") or event.get("allocationSize", 0))))
                self.assertEqual(top(path, "--type", "alloc_space"), ours)
                self.assertTrue({"byte[]", "long[]", "java.lang.String[]", "AllocSites$Node"} & ours.keys())

    def test_waits_keep_their_classes_and_lengths(self):
        jdk = jdks(17)[0]
        path = self.record(jdk, "LockWaits", 10, "platform", settings=",locking-threshold=1ms")
        waits = events(jdk, path, "jdk.JavaMonitorEnter", "jdk.ThreadPark")
        self.assert_same_functions(top(path, "--event", "lock", "--type", "contentions"),
                                   {name: value for name, value in counts(waits, has_class=True).items()
                                    if "Unsafe.park" not in name})
        total = json.loads(run(SIGWALK, "top", "--json", path, "--event", "lock").stdout)["total"]
        self.assertAlmostEqual(total, sum(nanoseconds(wait["duration"]) for wait in waits), delta=2 * len(waits))

    def test_cpu_time_samples_are_not_added_to_execution_samples(self):
        jdk = jdks(25)[0]
        path = self.record(jdk, "Lambdas", 1, 0, settings=",jdk.CPUTimeSample#enabled=true")
        self.assert_same_functions(top(path), counts(events(jdk, path, "jdk.ExecutionSample")))
        self.assertIn("jdk.CPUTimeSample", run(SIGWALK, "top", path).stderr)
        self.assert_same_functions(top(path, "--event", "jdk.CPUTimeSample", "--type", "samples"),
                                   counts(events(jdk, path, "jdk.CPUTimeSample")))

    def test_datadogs_samples_are_read_and_unknown_ones_are_counted(self):
        run(*jdks(17)[0].command("OtherProfiler", self.tmp / "other.jfr"))
        self.assertEqual(top(self.tmp / "other.jfr")["OtherProfiler.hot"], (1000, 1000))
        self.assertIn("7 events of acme.ObjectSample are not read", run(SIGWALK, "top", self.tmp / "other.jfr").stderr)

    def test_chunks_of_different_jvms_add_up_and_a_cut_file_gives_its_whole_ones(self):
        first, second = (self.record(jdks(major)[0], "Lambdas", 0.5, 0) for major in (11, 25))
        joined, data = self.tmp / "joined.jfr", first.read_bytes() + second.read_bytes()
        joined.write_bytes(data)
        self.assertEqual(top(joined), top(first, second))
        (self.tmp / "joined.gz").write_bytes(gzip.compress(data, 1))
        self.assertEqual(top(self.tmp / "joined.gz"), top(joined))
        for extra in 1, 67, 68, 5000:
            joined.write_bytes(data[:first.stat().st_size + extra])
            self.assertEqual(top(joined), top(first))
            self.assertIn("cut short", run(SIGWALK, "top", joined, "--event", "cpu").stderr)
        joined.write_bytes(data[:5000])
        self.assert_refused("cut short within its first chunk", "top", joined)
        self.assert_refused("holds no wall; --event picks from cpu", "top", first, "--event", "wall")

        changes = json.loads(run(SIGWALK, "diff", "--json", first, second).stdout)["functions"]
        self.assertFalse([row["name"] for row in changes if re.search(r"0x|\.\d", row["name"])])
        run(SIGWALK, "convert", second, "-o", self.tmp / "cpu.pb.gz")
        self.assertGreater(len(top(self.tmp / "cpu.pb.gz", "--from", "+0.1s")), 0)

    @beyond_debian()
    def test_async_profilers_files(self):
        if not os.environ.get("PEER"):
            self.skipTest("PEER is not the path of async-profiler")
        jdk, path = jdks(25)[0], self.tmp / "peer.jfr"
        for options, kind in ("", "profiler.WallClockSample"), (",nobatch", "jdk.ExecutionSample"):
            run(*jdk.command("AllocSites", 200, flags=[
                f"-agentpath:{os.environ['PEER']}=start,event=cpu,interval=2ms,wall=5ms,alloc,file={path}{options}"]))
            cpu = [event for event in events(jdk, path, "jdk.ExecutionSample") if event["state"] == "STATE_DEFAULT"]
            wall = [event for event in events(jdk, path, kind) if event["state"] != "STATE_DEFAULT"]
            self.assertEqual(top(path), counts(cpu, lambda event: 2 * MS))
            self.assertEqual(top(path, "--event", "wall"), counts(wall, lambda event: event.get("samples", 1) * 5 * MS))
            self.assertIn("AllocSites.huge", top(path, "--event", "alloc"))


class Writing(JfrCase):
    def test_jfr_print_gives_the_counts_that_top_does(self):
        for event, workload in ("cpu+wall+alloc", ["AllocSites", 40]), ("lock", ["LockWaits", 10, "platform"]):
            run(*jdks(17)[0].command(*workload, agent=f"event={event},out={self.tmp}/%e.pb.gz"))
        for event, names, kind in (("cpu", ["jdk.ExecutionSample"], "samples"),
                                   ("wall", ["profiler.WallClockSample"], "samples"),
                                   ("alloc", ["jdk.ObjectAllocationSample"], "alloc_space"),
                                   ("lock", ["jdk.JavaMonitorEnter", "jdk.ThreadPark"], "contentions")):
            pprof, path = self.tmp / f"{event}.pb.gz", self.tmp / f"{event}.jfr"
            run(SIGWALK, "convert", pprof, "-o", path)
            ours = top(pprof, "--type", kind)
            self.assertEqual(top(path, "--type", kind), ours)
            self.assertEqual(Profile(pprof).total(kind), sum(own for own, _ in ours.values()))
            for jdk in jdks(11, 17, 25):
                with self.subTest(event=event, jdk=str(jdk)):
                    found = events(jdk, path, *names)
                    self.assert_same_functions(ours, counts(found, lambda event: event.get("weight", 1),
                                                            has_class=event in ("alloc", "lock")))
                    self.assertIn(names[0], run(jdk.home / "bin/jfr", "print", path).stdout)
        self.assertEqual(top(self.tmp / "lock.jfr"), top(self.tmp / "lock.pb.gz"))
        self.assertEqual(top(self.tmp / "alloc.jfr", "--type", "inuse_space"),
                         top(self.tmp / "alloc.pb.gz", "--type", "inuse_space"))
        for name in "jdk.JavaMonitorEnter", "jdk.ThreadPark":
            self.assertTrue(events(jdks(17, 25)[-1], self.tmp / "lock.jfr", name))

    def test_samples_of_several_intervals_keep_their_time(self):
        path = PprofFile(period=10 * MS).add(["coarse"], 100, SECOND).add(["fine"], 400, 1200 * MS).add(
            ["once"], 1, 3 * MS).save(self.tmp / "mixed.pb")
        run(SIGWALK, "convert", path, "-o", self.tmp / "mixed.jfr")
        self.assertEqual(top(self.tmp / "mixed.jfr"), top(path))

    def test_native_blocks_that_no_free_pairs_with_are_those_in_use(self):
        path = PprofFile(ALLOC, time=NOON, comments=["event: malloc"]).add(["leaks"], 4, 4000, 3, 2500, at=range(4)) \
            .add(["tidy"], 2, 900, 0, 0, at=range(2)).save(self.tmp / "malloc.pb")
        run(SIGWALK, "convert", path, "-o", self.tmp / "malloc.jfr")
        blocks = events(jdks(17)[0], self.tmp / "malloc.jfr", "profiler.Malloc")
        freed = {event["address"] for event in events(jdks(17)[0], self.tmp / "malloc.jfr", "profiler.Free")}
        kept = [block for block in blocks if block["address"] not in freed]
        self.assertEqual(counts(blocks, lambda event: event["size"]), {"leaks": (4000, 4000), "tidy": (900, 900)})
        self.assertEqual(counts(kept, lambda event: event["size"]), {"leaks": (2500, 2500)})

    def test_a_host_writes_all_its_events_into_one_file(self):
        jdk, path = jdks(25)[0], self.tmp / "app.jfr"
        run(*jdk.command("AllocSites", 100, agent=f"event=cpu+alloc,interval=1ms,out={path}"))
        self.assertEqual(list(self.tmp.iterdir()), [path])
        summary = run(jdk.home / "bin/jfr", "summary", path).stdout
        self.assertRegex(summary, r"jdk.ExecutionSample +[1-9]")
        self.assertIn("AllocSites.", run(jdk.home / "bin/jfr", "view", "allocation-by-site", path).stdout)
        self.assertRegex(run(jdk.home / "bin/jfr", "view", "hot-methods", path).stdout, r"\d%")
        self.assertIn("this is cpu; --event also picks from alloc", run(SIGWALK, "top", path).stderr)
        run(SIGWALK, "convert", path, "--event", "alloc", "-o", self.tmp / "alloc.folded")
        self.assertGreater(weight(read_folded(self.tmp / "alloc.folded"), "AllocSites.huge", "byte[]"), 50 << 20)

        said = run(SIGWALK, "record", "-e", "cpu+page-faults", "-o", self.tmp / "two.jfr", "--", "sleep", 0.05).stderr
        self.assertIn("two-page-faults.jfr", said)
        self.assert_refused("holds no cpu", "top", self.tmp / "two-page-faults.jfr", "--event", "cpu")

    def test_times_threads_lines_and_kinds_are_kept(self):
        file, path = PprofFile(time=NOON, duration=2 * SECOND), self.tmp / "cpu.jfr"
        stack = [file.location("[truncated]", mapping="[marker]"),
                 file.location("a.Main.run", line=7, mapping="[java interpreted]"),
                 file.location("a.Größe.\U0001f600", "a.B.small", line=9),
                 file.location("a.B.io", mapping="[java native]"),
                 file.location("read", mapping="/lib/libc.so.6"),
                 file.location("vfs_read", mapping="[kernel.kallsyms]")]
        file.ticks(stack, [250, 1500], thread="pool-\U0001f600").ticks("a.Main.run", [3])
        run(SIGWALK, "convert", file.save(self.tmp / "cpu.pb"), "-o", path)
        for jdk in jdks(17, 25):
            _, first, second = sorted(events(jdk, path, "jdk.ExecutionSample"), key=lambda event: event["startTime"])
            self.assertEqual([seconds(event["startTime"]) - NOON / 1e9 for event in (first, second)], [0.25, 1.5])
            self.assertTrue(first["stackTrace"]["truncated"])
            self.assertEqual([(name_of(frame), frame["lineNumber"], frame["type"]) for frame in frames(first)][:4],
                             [("vfs_read", 0, "Kernel"), ("read", 0, "Native"), ("a.B.io", 0, "Native"),
                              ("a.B.small", 9, "Inlined")])
            self.assertEqual([frame["type"] for frame in frames(first)[4:]], ["JIT compiled", "Interpreted"])
            self.assertTrue(first["sampledThread"]["javaName"].startswith("pool-"))
        folded = [run(SIGWALK, "convert", source, "--threads", "--type", "samples", "--from", "+1s", "-o", "-").stdout
                  for source in (path, self.tmp / "cpu.pb")]
        self.assertEqual(*folded)
        self.assertIn("[pool-\U0001f600];[truncated];a.Main.run;a.Größe.\U0001f600;", folded[0])

    def test_other_profilers_files_convert_or_are_refused(self):
        (self.tmp / "in.folded").write_text("main;a/B.c;std::sort(int) 3\nmain 2\n")
        run(SIGWALK, "convert", self.tmp / "in.folded", "-o", self.tmp / "out.jfr")
        self.assertEqual(collections.Counter(tuple(map(name_of, frames(event))) for event in
                                             events(jdks(25)[0], self.tmp / "out.jfr", "jdk.ExecutionSample")),
                         {("std::sort(int)", "a.B.c", "main"): 3, ("main",): 2})
        run(SIGWALK, "convert", PprofFile(ALLOC).save(self.tmp / "empty.pb"), "-o", self.tmp / "empty.jfr")
        self.assertEqual(events(jdks(17)[0], self.tmp / "empty.jfr", "jdk.ObjectAllocationSample"), [])
        for file, text in ((PprofFile((("energy", "joules"),)).add(["f"], 1), "no event for energy/joules"),
                           (PprofFile().add(["f"], -1, -1), "negative"), (PprofFile().add(["f"], 2**40, 1), "limit"),
                           (PprofFile(period=2**60).add(["f"], 8, 1), "63 bits")):
            self.assert_refused(text, "convert", file.save(self.tmp / "odd.pb"), "-o", self.tmp / "odd.jfr")
        self.assertFalse((self.tmp / "odd.jfr").exists())
        run(SIGWALK, "convert", PprofFile(period=2**60).add(["f"], 7, 1).save(self.tmp / "long.pb"),
            "-o", self.tmp / "long.jfr")
        self.assertIn(str(7 * 2**60), run(SIGWALK, "top", "--exact", self.tmp / "long.jfr").stdout)
