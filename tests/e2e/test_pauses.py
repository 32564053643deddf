"""A JVM's pauses, against its own log."""
import json
import os
import re
import signal

import jfr_tool
from always_on import HostCase, wait_for
from harness import BUILD, LIBRARY, SIGWALK, TIMEOUT, jdks, run, weight
from test_events import EventCase


def pauses(*arguments):
    return json.loads(run(SIGWALK, "pauses", "--json", *arguments).stdout)


class Pauses(EventCase, HostCase):
    def logged(self, jdk, collector, *flags):
        """Returns our pauses, and the name and length of each in the JVM's log."""
        log = self.tmp / "safepoints.log"
        out, _ = self.profile(jdk, "event=cpu", "Pausing", flags=[
            "-Xmx96m", f"-XX:+Use{collector}", f"-Xlog:safepoint:file={log}:none:filecount=0", *flags])
        theirs = [(name, int(total)) for name, total in re.findall(r'"(\w+)".*Total: (\d+) ns', log.read_text())]
        return pauses(out)["pauses"], theirs

    def test_they_equal_the_log(self):
        for jdk in jdks(17, 21, 25):
            for collector in "G1GC", "ParallelGC", "ZGC", "SerialGC":
                with self.subTest(jdk=jdk.major, collector=collector):
                    ours, theirs = self.logged(jdk, collector)
                    self.assertGreater(len(ours), 5)
                    # A collector may pause once more while the JVM exits.
                    self.assertEqual([(pause["operation"], pause["duration_ns"]) for pause in ours],
                                     theirs[:max(len(ours), len(theirs) - 1)])
                    self.assert_described(ours, collector)

    def assert_described(self, ours, collector):
        dump, = [pause for pause in ours if pause["operation"] == "ThreadDump"]
        asked = [pause for pause in ours if pause["cause"] == "System.gc()"]
        self.assertEqual((dump["kind"], asked[0]["kind"]), ("safepoint", "collection"))
        self.assertGreater(asked[0]["heap_before"], 15 << 20)
        self.assertLess(asked[0]["time_to_safepoint_ns"], asked[0]["duration_ns"])
        if collector != "ZGC":
            self.assertLess(asked[0]["heap_after"], asked[0]["heap_before"] - (14 << 20))
        for earlier, later in zip(ours, ours[1:]):
            self.assertLess(earlier["start_ns"] + earlier["duration_ns"], later["start_ns"] + 10**6)

    def test_old_jdks_have_them_too(self):
        for jdk in jdks(8, 11):
            for collector in "G1GC", "ParallelGC", "SerialGC":
                with self.subTest(jdk=jdk.major, collector=collector):
                    out, _ = self.profile(jdk, "event=cpu", "Pausing", flags=["-Xmx96m", f"-XX:+Use{collector}"])
                    self.assert_described([pause for pause in pauses(out)["pauses"] if pause["operation"]], collector)

    def test_without_the_counters_or_the_crash_log(self):
        for jdk in jdks(17, 25):
            ours, theirs = self.logged(jdk, "ParallelGC", "-XX:-UsePerfData")
            self.assertEqual([pause["operation"] for pause in ours], [name for name, _ in theirs])
            self.assertGreaterEqual(sum(pause["duration_ns"] for pause in ours), sum(dict(theirs).values()))
            ours, theirs = self.logged(jdk, "ParallelGC", "-XX:+UnlockDiagnosticVMOptions", "-XX:-LogEvents")
            # The counters may include the safepoint at which the JVM ends.
            self.assertIn(sum(pause["count"] for pause in ours) - len(theirs), (0, 1))
            self.assertAlmostEqual(sum(pause["duration_ns"] for pause in ours) / sum(total for _, total in theirs), 1,
                                   delta=0.3)

    def test_another_jvm_tells_of_its_collections(self):
        out, log = self.tmp / "cpu.pb.gz", self.tmp / "safepoints.log"
        run(*jdks(17)[0].command("Pausing", flags=[
            f"-agentpath:{BUILD}/agents/libspoil.so=tables", f"-agentpath:{LIBRARY}=out={out}", "-Xmx96m",
            "-XX:+UseSerialGC", f"-Xlog:safepoint:file={log}"]))
        totals = [int(total) for total in re.findall(r'"GenCollect.*Total: (\d+) ns', log.read_text())]
        ours = pauses(out)
        self.assertEqual([pause["kind"] for pause in ours["pauses"]], ["collection"] * len(totals))
        self.assertTrue(0.5 * sum(totals) < ours["total_ns"] <= sum(totals))

    def test_sampling_virtual_threads_causes_none(self):
        for jdk in jdks(since=21):
            for collector in "G1GC", "ZGC":
                with self.subTest(jdk=jdk.major, collector=collector):
                    run(*jdk.command("Holders", "chain", "virtual", "lock", 1, flags=[f"-XX:+Use{collector}"],
                                     agent=f"event=wall+lock,out={self.tmp}/%e.pb.gz"))
                    out = self.tmp / "wall.pb.gz"
                    self.assertLess(sum(pause["kind"] == "safepoint" for pause in pauses(out)["pauses"]), 10)
                    stacks = self.stacks(out, "--thread", "^third$")
                    self.assertGreater(weight(stacks, "VirtualThread.run", "Holders.query", "parkNanos"),
                                       0.9 * stacks.total())

    def test_each_is_kept_once_through_rotation_and_a_kill(self):
        jdk, log = jdks(17)[0], self.tmp / "safepoints.log"
        host = self.launch(jdk.command("Holders", "cycle", "platform", "monitor", 3,
                                       agent=f"dir={self.dir},event=cpu+wall",
                                       flags=[f"-Xlog:safepoint:file={log}"]))
        wait_for(lambda: "System.gc()" in run(SIGWALK, "pauses", self.dir, check=False).stdout)
        os.kill(host.pid, signal.SIGKILL)
        host.process.wait(TIMEOUT)
        self.assertEqual([pause["cause"] for pause in pauses(self.dir)["pauses"]].count("System.gc()"), 1)

        other = self.tmp / "rotated"
        run(*jdk.command("Pausing", agent=f"dir={other},event=cpu+wall,every=100ms",
                         flags=["-Xmx96m", "-XX:+UseSerialGC", f"-Xlog:safepoint:file={log}:none:filecount=0"]))
        found = pauses(other)
        self.assertEqual(found["count"], log.read_text().count("Total:"))
        longest = max(found["pauses"], key=lambda pause: pause["duration_ns"])
        self.assertEqual(pauses(other, "-n", 1)["pauses"], [longest])
        self.assertEqual(pauses(other, "--slower-than", f"{longest['duration_ns'] - 1}ns")["pauses"], [longest])
        last = run(SIGWALK, "pauses", other, "-n", 0).stdout.splitlines()[-1].split()[0]
        self.assertEqual(pauses(other, "--from", last)["pauses"][-1], found["pauses"][-1])
        self.assertLess(pauses(other, "--from", last)["count"], found["count"])

    def test_record_and_jfr_have_them(self):
        for jdk in jdks(17, 25):
            out, jfr = self.tmp / "cpu.pb.gz", self.tmp / "cpu.jfr"
            run(SIGWALK, "record", "-o", out, "--", *jdk.command("Pausing", flags=["-Xmx96m", "-XX:+UseSerialGC"]))
            run(SIGWALK, "convert", out, "-o", jfr)
            ours = pauses(out)["pauses"]
            collections = [pause for pause in ours if pause["kind"] == "collection"]
            self.assertEqual([event["operation"] for event in jfr_tool.events(jdk, jfr, "jdk.ExecuteVMOperation")],
                             [pause["operation"] for pause in ours])
            self.assertEqual([(event["cause"], round(float(event["sumOfPauses"][2:-1]) * 1e9))
                              for event in jfr_tool.events(jdk, jfr, "jdk.GarbageCollection")],
                             [(pause["cause"], pause["duration_ns"]) for pause in collections])
            self.assertEqual([(event["when"], event["heapUsed"])
                              for event in jfr_tool.events(jdk, jfr, "jdk.GCHeapSummary")][-2:],
                             [("Before GC", collections[-1]["heap_before"]),
                              ("After GC", collections[-1]["heap_after"])])
            if jdk.major >= 21:
                self.assertRegex(run(jdk.home / "bin/jfr", "view", "gc-pauses", jfr).stdout,
                                 rf"Number of Pauses: {len(collections)}\b")
