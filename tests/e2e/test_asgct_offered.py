"""The walker as api/include/sigwalk_asgct.h offers it, checked against JVMTI's GetStackTrace."""
import re

from harness import BUILD, Case, jdks, more_jdks, run, truth

COMPARE = f"-agentpath:{BUILD}/agents/libcompare.so"
CALLERS = f"-agentpath:{BUILD}/examples/libcallers.so"


class EqualsJvmti(Case):
    def compare(self, jdk, workload, size, *flags, agent=None):
        done = run(*jdk.command(workload, size, flags=[COMPARE, *flags], agent=agent), cwd=self.tmp)
        counts = truth(done.stdout)
        self.assertEqual(counts["different"], 0, done.stderr)
        return counts

    def test_on_50000_different_stacks(self):
        for jdk in jdks() + more_jdks("27"):
            with self.subTest(jdk=jdk.major):
                # Compiling in the foreground brings methods through every tier, however slow the machine.
                counts = self.compare(jdk, "WalkProbe", 52000, "-Xbatch")
                self.assertGreaterEqual(counts["distinct"], 50000)
                self.assertEqual(counts["broken"] + counts["moving"], 0)
                for kind in "interpreted", "compiled", "inlined", "jni":
                    self.assertGreater(counts[kind], 10000, kind)
                for case in "replaced", "deoptimized", "stub", "native", "idsAreNeverCreated":
                    self.assertGreater(counts[case], 0, case)

    def test_while_sigwalk_samples(self):
        for jdk in jdks(17):
            counts = self.compare(jdk, "WalkProbe", 5000, agent="out=cpu.folded,interval=1ms")
            self.assertGreater(counts["distinct"], 4000)
            self.assertIn("WalkProbe.step", (self.tmp / "cpu.folded").read_text())

    def test_on_frozen_frames_under_each_collector(self):
        for jdk in jdks(since=21):
            collectors = [[f"-XX:+Use{name}GC"] for name in ("Serial", "Parallel", "G1", "Z", "Shenandoah")]
            if jdk.major < 23:
                collectors.append(["-XX:+UseZGC", "-XX:+ZGenerational"])
            if jdk.major >= 25:
                collectors.append(["-XX:+UseCompactObjectHeaders"])
            for flags in collectors:
                with self.subTest(jdk=jdk.major, flags=flags):
                    if "Shenandoah" in flags[0] and run(*jdk.command("-version", flags=flags), check=False).returncode:
                        self.skipTest("this build has no Shenandoah")
                    counts = self.compare(jdk, "VirtualWalkProbe", 100, "-Xmx64m", *flags)
                    # The rest may meet a collection, which the walk must report.
                    self.assertGreater(counts["distinct"], counts["probes"] / 4)
                    self.assertLess(counts["broken"], counts["probes"] / 100)


class Example(Case):
    def test_finds_callers_through_inlined_frames(self):
        for jdk in jdks(8, 25):
            with self.subTest(jdk=jdk.major):
                flags = [CALLERS, "-Xbatch", "-XX:-UseOnStackReplacement", "-XX:TieredStopAtLevel=1"]
                output = run(*jdk.command("CallerChain", 400, flags=flags), cwd=self.tmp).stdout
                samples = re.findall(r"^depth (\d+): (inner|outer) (called by|inlined in) (\S+)$", output, re.M)
                self.assertGreater(len(samples), 20, output)
                self.assertLessEqual({(depth, method, caller) for depth, method, _, caller in samples},
                                     {("4", "inner", "outer"), ("3", "outer", "round")})
                self.assertIn(("4", "inner", "inlined in", "outer"), samples)

    def test_is_told_that_a_jvm_is_unknown(self):
        flags = [f"-agentpath:{BUILD}/agents/libspoil.so=field", CALLERS]
        done = run(*jdks()[-1].command("CallerChain", 1, flags=flags), check=False, cwd=self.tmp)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("sigwalk: cannot walk Java stacks: this JVM does not describe JavaThread::_anchor", done.stderr)
