"""The walkers for JVMs that the direct one cannot read: the VM's AsyncGetCallTrace, and JVMTI."""
import re
import subprocess

import scenarios
from harness import BUILD, LIBRARY, SIGWALK, Case, jdks, pprof, read_folded, run, truth, weight

UNKNOWN = "this JVM is neither HotSpot nor OpenJ9"
POLLING = "using walker=jvmti, which sees threads only at safepoints"
CHAIN = ("CallerChain.main", "CallerChain.round", "CallerChain.outer", "CallerChain.inner")
# C1 divides by calling the VM without telling it, and C2 gives the division to the wrong method.
C1_ONLY = "-XX:TieredStopAtLevel=1"
# The launcher of JDK 8 draws this one by itself.
LAUNCHER_WARNING = "when required to from CallStaticObjectMethod"


class WalkerCase(Case):
    def profile(self, jdk, options, workload="CallerChain", size=300, flags=(), spoil=None, check=True):
        """Returns the process and its stacks, whose weights are milliseconds."""
        out = self.tmp / "out.folded"
        agents = [f"-agentpath:{BUILD}/agents/libspoil.so={spoil}"] if spoil else []
        agents.append(f"-agentpath:{LIBRARY}=out={out},interval=1ms,{options}")
        done = run(*jdk.command(workload, size, flags=[*agents, *flags]), check=check, cwd=self.tmp)
        self.assertEqual([line for line in done.stdout.splitlines()
                          if "WARNING" in line and LAUNCHER_WARNING not in line], [])
        return done, read_folded(out) if done.returncode == 0 else None

    def assert_chain(self, stacks, at_least):
        """Returns its weight. Where a loop has no safepoint, JVMTI shows its time in `main`."""
        chains = {stack: count for stack, count in stacks.items() if CHAIN[1] in stack or stack[-1] == CHAIN[0]}
        self.assertGreater(sum(chains.values()), at_least, stacks.most_common(5))
        for stack in chains:
            ours = tuple(frame for frame in stack if frame.startswith("CallerChain"))
            self.assertEqual(ours, CHAIN[:len(ours)])
        return sum(chains.values())

    def assert_accounts_for_cpu(self, done, stacks):
        """After a late fallback there are no Java frames until the loaded classes are named."""
        spent = truth(done.stdout)["cpuMillis"]
        self.assertLess(self.assert_chain(stacks, spent / 3), spent * 1.2 + 100)


class Chosen(WalkerCase):
    def test_asgct_on_each_jdk(self):
        for jdk in jdks():
            with self.subTest(jdk=jdk.major):
                # Over a thousand stacks, to tell a share of two fifths from a third.
                engine = scenarios.engines()[-1]
                done, stacks = self.profile(jdk, f"walker=asgct,engine={engine}",
                                            size=1300 if engine == "perf" else 5000,
                                            flags=["-Xcheck:jni", C1_ONLY])
                self.assertEqual(done.stderr, "")
                self.assert_accounts_for_cpu(done, stacks)
                self.assertGreater(weight(stacks, *CHAIN), weight(stacks, CHAIN[1]) / 3)

    def test_jvmti_weights_stacks_by_cpu_time(self):
        for jdk in jdks(8, 25):
            with self.subTest(jdk=jdk.major):
                done, stacks = self.profile(jdk, "walker=jvmti,threads", flags=["-Xcheck:jni"])
                self.assertEqual(done.stderr, "")
                self.assert_accounts_for_cpu(done, stacks)
                self.assertEqual(weight(stacks, "[main]", CHAIN[0]), weight(stacks, CHAIN[0]))
                self.assertGreater(weight(stacks, "[unsampled]"), 0)
                self.assertEqual(weight(stacks, "Finalizer"), 0)

    def test_jvmti_takes_wall_time(self):
        _, stacks = self.profile(jdks()[-1], "walker=jvmti,event=wall,wall-interval=1ms")
        self.assert_chain(stacks, 100)
        self.assertGreater(weight(stacks, "FinalizerThread.run"), 100)

    def test_jvmti_sees_virtual_threads(self):
        _, stacks = self.profile(jdks(since=21)[-1], "walker=jvmti", "VirtualDeepYield", 1)
        depths = {stack.count("VirtualDeepYield.descend") for stack in stacks if "VirtualDeepYield.burn" in stack}
        self.assertEqual(depths, {200})

    def test_asgct_marks_frozen_frames_as_missing(self):
        _, stacks = self.profile(jdks(since=21)[-1], "walker=asgct", "VirtualDeepYield", 1)
        cut = {stack[0] for stack in stacks
               if "VirtualDeepYield.burn" in stack and stack.count("VirtualDeepYield.descend") != 200}
        self.assertEqual(cut, {"[broken: frames frozen]"})

    def test_lines_files_and_depth(self):
        out = self.tmp / "cpu.pb.gz"
        run(*jdks()[-1].command("CallerChain", 300, agent=f"out={out},interval=1ms,walker=asgct,depth=4",
                                flags=[C1_ONLY]))
        top = pprof("-top", "-lines", "-nodefraction=0", out)
        for place in "inner CallerChain.java:11", "outer CallerChain.java:14", "round CallerChain.java:18":
            self.assertIn(f"CallerChain.{place}", top)
        self.assertIn("[truncated]", top)

    def test_unloaded_classes_keep_their_names(self):
        done, stacks = self.profile(jdks()[-1], "walker=asgct", "ClassChurn", 1)
        self.assertGreater(truth(done.stdout)["unloadedClasses"], 0)
        self.assertGreater(weight(stacks, "ClassChurn.loadAndRun", "Payload.applyAsLong", "Payload.hotLoop"), 0)
        self.assertLessEqual(weight(stacks, "ClassChurn.loadAndRun", "[unknown]"),
                             weight(stacks, "Payload.hotLoop") / 20)

    def test_native_leaves_and_hidden_frames(self):
        flags = [f"-agentpath:{BUILD}/agents/libcompare.so", "-Xint"]
        generated = re.compile(r"\$\$Lambda|LambdaForm\$|\$Holder\.|Thread\.runWith")
        for jdk in jdks(8, 25):
            with self.subTest(jdk=jdk.major):
                _, stacks = self.profile(jdk, "walker=asgct", "WalkProbe", 8000, flags)
                frames = {frame for stack in stacks for frame in stack if frame.startswith(("java.", "WalkProbe"))}
                self.assertEqual(list(filter(generated.search, frames)), [])
                self.assertTrue(any(("WalkProbe.probe", "Java_WalkProbe_probe") in zip(stack, stack[1:])
                                    for stack in stacks))
        _, stacks = self.profile(jdks()[-1], "walker=asgct,hidden", "WalkProbe", 8000, flags)
        self.assertGreater(weight(stacks, "WalkProbe$$Lambda.accept"), 0)

    def test_late_attach_reaches_threads_and_classes_that_exist(self):
        out = self.tmp / "out.folded"
        for jdk, walker in (jdks()[0], "asgct"), (jdks()[-1], "asgct"), (jdks()[-1], "jvmti"):
            with self.subTest(jdk=jdk.major, walker=walker):
                host = self.start(jdk.command("CallerChain", 0), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                  stderr=subprocess.DEVNULL)
                self.assertEqual(host.stdout.readline(), "ready\n")
                run(SIGWALK, "start", "-p", host.pid, "--walker", walker, "--interval", "1ms")
                self.assertRegex(run(SIGWALK, "status", "-p", host.pid).stdout, rf"walker\W+{walker}")
                for _ in range(1000):
                    run(SIGWALK, "dump", "-p", host.pid, "-o", out)
                    if weight(read_folded(out), CHAIN[1]) > 50:
                        break
                self.assert_chain(read_folded(out), 50)
                host.kill()


class UnknownJvm(WalkerCase):
    def assert_falls_back(self, jdk, spoil, *lines, walker="auto"):
        done, stacks = self.profile(jdk, f"walker={walker}", spoil=spoil)
        self.assertEqual(done.stderr.splitlines()[-1:], [f"sigwalk: {lines[-1]}"])
        self.assertLessEqual(set(done.stderr.splitlines()), {f"sigwalk: {line}" for line in lines})
        self.assert_accounts_for_cpu(done, stacks)

    def test_auto_picks_asgct_and_says_why(self):
        for jdk, spoil, reason in (
                (jdks()[0], "tables", UNKNOWN),
                # Its compressed integers are not those of later versions.
                (jdks(17)[0], "version",
                 "HotSpot 99 is newer than this sigwalk, and its stacks differ from the direct walker's"),
                (jdks()[-1], "field", "this JVM does not describe JavaThread::_anchor"),
                (jdks()[-1], "offset", "this JVM's methods are not laid out as it says")):
            with self.subTest(spoil=spoil):
                self.assert_falls_back(jdk, spoil, f"using walker=asgct: {reason}")

    def test_newer_jvm_whose_stacks_agree_keeps_the_direct_walker(self):
        for flags in [], ["-Xint"], ["-Xcheck:jni"]:
            with self.subTest(flags=flags):
                done, stacks = self.profile(jdks(25)[0], "walker=direct", spoil="version", flags=flags, size=100)
                self.assertEqual(done.stderr, "")
                self.assert_accounts_for_cpu(done, stacks)

    def test_auto_never_picks_openj9s_asgct(self):
        self.assert_falls_back(jdks()[-1], "openj9-0.55.0", f"{POLLING}: {UNKNOWN}")

    def test_openj9s_asgct_needs_its_preconditions(self):
        """HotSpot's fault handler is not OpenJ9's, which is just how -Xrs shows."""
        for version, reason in (("openj9-0.49.0", "needs OpenJ9 0.51 or later"),
                                ("25+36-openj9-0.55.0", "needs OpenJ9's own SIGSEGV handler, which -Xrs turns off")):
            with self.subTest(version=version):
                self.assert_falls_back(jdks()[-1], version, f"{POLLING}: AsyncGetCallTrace {reason}", walker="asgct")

    def test_direct_is_refused_or_says_that_it_failed(self):
        done, _ = self.profile(jdks()[-1], "walker=direct", spoil="tables", check=False)
        self.assertNotEqual(done.returncode, 0)
        self.assertEqual(done.stderr, f"sigwalk: walker=direct cannot be used: {UNKNOWN}\n")
        done, stacks = self.profile(jdks()[-1], "walker=direct", size=50, spoil="offset")
        self.assertEqual(done.stderr, "sigwalk: no Java frames with walker=direct: "
                                      "this JVM's methods are not laid out as it says\n")
        self.assertEqual(weight(stacks, "CallerChain"), 0)
