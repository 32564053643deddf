"""Stacks taken from real signals are whole, and agree with what each workload is known to do."""
import collections
import concurrent.futures
import dataclasses
import os
import re
import shutil
import statistics
import sys

import harness
from scope import beyond_debian

sys.path.append(str(harness.ROOT / "tests/bench"))
import accuracy  # noqa: E402
import inlining  # noqa: E402
import truth  # noqa: E402

SECONDS = 0.7
OPTIONS = "interval=250us"
# Half a second of the workers' time. Of much less, what is allowed for chance would be a large share.
LEAST_WEIGHT = 2000
# Five ticks of a kernel at 250 Hz.
CHANCE = 80


def profile_work(workload, jdk, seconds, *settings, least_weight=0):
    """A workload's time includes its start, which on a busy machine may take all of it."""
    while True:
        stacks, printed = accuracy.profile(workload, jdk, seconds, *settings)
        if harness.weight(stacks, workload.sign) >= 20 and stacks.total() >= least_weight or seconds > 10:
            return stacks, printed
        seconds *= 3


def marked_in(stacks):
    return collections.Counter({stack: count for stack, count in stacks.items() if truth.is_marked(stack)})


def two_at_a_time(work, runs):
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, runs))


class JavaStacks(harness.Case):
    def judge(self, runs):
        """Each run is a workload, a JDK and flags."""
        def profile(numbered):
            number, (workload, jdk, flags) = numbered
            return profile_work(workload, jdk, SECONDS, self.tmp / f"{number}.folded", OPTIONS, flags,
                                least_weight=LEAST_WEIGHT)[0]

        truth.agent_jar()
        results = two_at_a_time(profile, enumerate(runs))
        for (workload, jdk, flags), stacks in zip(runs, results):
            with self.subTest(workload=workload.name, jdk=str(jdk), flags=flags):
                self.assertGreaterEqual(harness.weight(stacks, workload.sign), 20)
                self.assertGreaterEqual(stacks.total(), LEAST_WEIGHT)
                self.assertEqual(accuracy.wrong_stacks(workload, stacks).most_common(1), [])
                self.assertLessEqual(len(marked_in(stacks)), 3 + stacks.total() * truth.MOST_BROKEN / 100)
                self.assert_few_are_marked(stacks)
        # Over all the runs, chance has next to no share.
        self.assert_few_are_marked(sum(results, collections.Counter()))
        return results

    def assert_few_are_marked(self, stacks):
        marked = marked_in(stacks)
        self.assertLessEqual(marked.total(), CHANCE + stacks.total() * truth.MOST_BROKEN / 100, marked.most_common(3))

    def test_every_workload_on_every_jdk(self):
        self.judge([(workload, jdk, []) for workload in truth.WORKLOADS.values() for jdk in harness.jdks()
                    if jdk.major >= workload.since and workload.name != "CpuSplit"])

    def test_interpreter_only_and_c1_only(self):
        self.judge([(truth.WORKLOADS[name], jdk, [flag]) for jdk in harness.jdks(8, 25)
                    for name in ("Indirection", "ExceptionStorm") for flag in ("-Xint", "-XX:TieredStopAtLevel=1")])

    @beyond_debian()
    def test_other_hotspots(self):
        """Each with the workloads that show how it differs; `make jdks` runs them all."""
        names = {"21.0.2": ["VirtualDeepYield"], "22": ["VirtualDeepYield", "ForeignSort"],
                 "26": ["DeoptStorm", "VirtualDeepYield", "ExceptionStorm"],
                 "27": ["DeoptStorm", "Megamorphic", "VirtualDeepYield", "Intrinsics", "ClassZoo"],
                 "graal-17": ["TinyCalls", "DeoptStorm", "ExceptionStorm", "Intrinsics"]}
        self.judge([(truth.WORKLOADS[name], jdk, []) for jdk in harness.more_jdks(*names) for name in names[str(jdk)]])

    def test_frozen_frames_are_whole_under_any_collector(self):
        runs = [(truth.VIRTUAL_UNDER_GC, jdk, flags) for jdk in harness.jdks(since=21)
                for flags in truth.collectors(jdk).values()]
        for stacks in self.judge(runs):
            self.assertGreater(harness.weight(stacks, "workloadRoot", "VirtualDeepYield.burn"), 0)

    def test_compact_headers_and_wide_references_keep_virtual_threads_named(self):
        flags = ("-XX:+UseCompactObjectHeaders", "-XX:-UseCompressedOops")
        runs = [(truth.WORKLOADS["VirtualDeepYield"], jdk, [flag]) for jdk in harness.jdks(since=25) for flag in flags]
        for stacks in self.judge(runs):
            burning = {stack[:2] for stack in stacks if "VirtualDeepYield.burn" in stack and not truth.is_marked(stack)}
            self.assertLessEqual(burning, {(f"[worker-{i}]", "java.lang.VirtualThread.run") for i in range(8)})

    def test_libjvm_stripped_of_local_symbols(self):
        jdk = harness.jdks()[-1]
        home = self.tmp / "jdk"
        shutil.copytree(jdk.home, home, copy_function=os.symlink, ignore_dangling_symlinks=True)
        # The launcher and the VM find their home through their own real paths.
        for file in [home / "bin/java", *home.rglob("libjli.so"), *home.rglob("libjvm.so")]:
            original = file.resolve()
            file.unlink()
            harness.run("strip", "-o", file, original)
        name = "VirtualDeepYield" if jdk.major >= 21 else "TinyCalls"
        self.judge([(truth.WORKLOADS[name], harness.Jdk(jdk.major, home), [])])

    def test_unloaded_classes_were_really_unloaded(self):
        jdk = harness.jdks()[-1]
        stacks, printed = profile_work(truth.WORKLOADS["ClassZoo"], jdk, SECONDS, self.tmp / "z.folded", OPTIONS)
        self.assertGreaterEqual(harness.truth(printed)["unloadedClasses"], 16)
        self.assertGreaterEqual(len({frame for stack in stacks for frame in stack if ".roam" in frame}), 8)

    def test_remembered_frames_go_with_their_class(self):
        zoo = dataclasses.replace(truth.WORKLOADS["ClassZoo"], is_agent=False)
        self.judge([(zoo, jdk, ["-Xint", *flags]) for jdk in harness.jdks(17, 25)
                    for flags in truth.collectors(jdk).values()])

    def test_checked_jni_finds_nothing_to_say(self):
        for jdk in harness.jdks():
            with self.subTest(jdk=jdk.major):
                stacks, printed = profile_work(truth.WORKLOADS["CpuSplit"], jdk, 0.3, self.tmp / "c.folded",
                                               OPTIONS, ["-Xcheck:jni"])
                # JDK 8's own libraries draw a warning.
                alone = harness.run(*jdk.command("CpuSplit", 0, flags=["-Xcheck:jni"])).stdout
                self.assertEqual(*(re.sub("(truth|checksum) .*", "", text) for text in (printed, alone)))
                self.assertGreater(harness.weight(stacks, "CpuSplit.workloadRoot"), 0)

    def test_hidden_frames_show_only_on_request_and_with_stable_names(self):
        for jdk in harness.jdks(8, 11, 25):
            with self.subTest(jdk=jdk.major):
                frames = {}
                for options in (OPTIONS, OPTIONS + ",hidden"):
                    stacks, _ = profile_work(truth.WORKLOADS["TinyCalls"], jdk, 0.3, self.tmp / "h.folded", options)
                    frames[options] = {frame for stack in stacks for frame in stack if "TinyCalls$$Lambda" in frame}
                self.assertEqual(frames, {OPTIONS: set(), OPTIONS + ",hidden": {"TinyCalls$$Lambda.call"}})

    def test_depth_cuts_at_the_root_end_and_says_so(self):
        stacks, _ = profile_work(truth.WORKLOADS["DeepRecursion"], harness.jdks()[-1], 0.5, self.tmp / "d.folded",
                                 OPTIONS + ",depth=100")
        burning = [stack for stack in stacks if stack[-1] == "DeepRecursion.burn"]
        self.assertTrue(burning)
        for stack in burning:
            self.assertEqual(stack[1], "[truncated]")
            self.assertIn(len(stack[2:]), range(97, 101))

    def test_wild_registers_stacks_and_layouts_never_fault(self):
        for jdk in harness.jdks():
            with self.subTest(jdk=jdk.major):
                agent = f"-agentpath:{harness.BUILD / 'walker/libwild_walks.so'}"
                done = harness.run(*jdk.command("WildWalks", jdk.major, 3000, flags=[agent]), cwd=self.tmp)
                self.assertGreater(harness.truth(done.stdout)["longWalks"], 20)


class EveryInstruction(harness.Case):
    def test_no_frame_is_dropped_or_invented_from_one_to_the_next(self):
        agent = f"-agentpath:{harness.BUILD / 'walker/libsingle_steps.so'}"
        runs = [(jdk, "FramelessCalls", flags) for jdk in harness.jdks(8, 25)
                for flags in ([], ["-Xint"], ["-XX:TieredStopAtLevel=1"])]
        runs += [(jdk, name, []) for jdk in harness.more_jdks("graal-17") for name in ("TinyCalls", "ExceptionStorm")]

        def step(run):
            jdk, name, flags = run
            # A workload's time includes its start, which on a busy machine may take nearly all of it.
            for seconds in 1.5, 10:
                done = harness.run(*truth.WORKLOADS[name].command(jdk, seconds, [agent, *flags]), cwd=self.tmp)
                counts = harness.truth(done.stdout)
                if counts["compared"] > 1000 or counts["leaps"] or counts["broken"] > 2:
                    break
            return done

        for (jdk, name, flags), done in zip(runs, two_at_a_time(step, runs)):
            with self.subTest(jdk=str(jdk), workload=name, flags=flags):
                counts = harness.truth(done.stdout)
                self.assertGreater(counts["compared"], 1000)
                self.assertEqual(counts["leaps"], 0, done.stderr)
                self.assertLessEqual(counts["broken"], 2, done.stderr)


class Inlining(harness.Case):
    def test_inlined_frames_are_true_or_say_that_they_are_not_known(self):
        """Each JDK runs three of the oracle's programs; `make accuracy` runs all nine on each."""
        def judge(run):
            jdk, seed = run
            out = self.tmp / f"{seed}.folded"
            inlining.run(jdk, seed, 4, [inlining.our_agent(out)])
            return inlining.judge(seed, out)

        first_seeds = {8: 1, 17: 2, 25: 3}
        for jdk in harness.jdks(*first_seeds):
            with self.subTest(jdk=jdk.major):
                results = two_at_a_time(judge, [(jdk, seed) for seed in range(first_seeds[jdk.major], 10, 3)])
                for categories, most in inlining.MOST.items():
                    found = statistics.mean(inlining.summed(shares, categories) for shares in results)
                    # With three thousand stacks, 0.1% is three of them: `make accuracy` holds that aim.
                    self.assertLessEqual(found, max(most, 0.3), categories)

    def test_the_oracle_notices_every_kind_of_damage(self):
        out = self.tmp / "out.folded"
        inlining.run(harness.jdks(17)[0], 1, 1, [inlining.our_agent(out)])
        harness.run(sys.executable, harness.ROOT / "tests/bench/oracle.py", "selftest", "--seed", 1, out)

    def test_hot_inlined_loop_shows_by_name_beside_boxing(self):
        for jdk in harness.jdks(8, 17, 25):
            with self.subTest(jdk=jdk.major):
                stacks, _ = profile_work(truth.WORKLOADS["InlinedLoop"], jdk, 1.5, self.tmp / "l.folded", OPTIONS)
                in_loop = sum(count for stack, count in stacks.items() if "InlinedLoop.mix" in stack
                              and "[inlined code]" not in stack)
                self.assertGreater(in_loop, 0.8 * harness.weight(stacks, "workloadRoot"))


class Pprof(harness.Case):
    def test_go_tool_pprof_shows_methods_lines_inlining_and_threads(self):
        for jdk in harness.jdks(17, 25):
            with self.subTest(jdk=jdk.major):
                out = self.tmp / "cpu.pb.gz"
                # Compiled at once, so that inlining does not depend on timing.
                flags = ["-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=compileonly,CpuSplit::*",
                         "-XX:CompileCommand=inline,CpuSplit::spin"]
                harness.run(*jdk.command("CpuSplit", 1.5, agent=f"out={out},interval=1ms", flags=flags))
                top = harness.pprof("-top", "-tagfocus=thread=worker-0", out)
                self.assertRegex(top, r"Type: cpu")
                self.assertRegex(top, r"cum%\n.* CpuSplit\.spin \((partial-)?inline\)\n")
                self.assertRegex(harness.pprof("-tags", out), r"%\): worker-0\n")
                listing = harness.pprof(f"-source_path={harness.WORKLOADS}", "-list=CpuSplit.workloadRoot", out)
                self.assertRegex(listing, r"\ds? +\d+: +x = burnSixty\(x, unit\);|ms +\d+: +x = burnSixty")
                self.assertRegex(listing, r"\. +\. +\d+: +sixty \+= t1 - t0;|\. +\. +\d+: +long x = 1")
