"""The release for AArch64, on emulators. `make accuracy-arm` runs every workload, for longer."""
import concurrent.futures
import shutil
import sys

import arm
import release
import unsuspecting
from harness import ALONE, BUILD, ROOT, WORKLOADS, Case, read_folded, run, unit_sources, weight
from scope import beyond_debian

sys.path.insert(0, str(ROOT / "tests/bench"))
import emulated  # noqa: E402
import truth  # noqa: E402


@beyond_debian("release-for-aarch64")
class Arm(Case):
    def setUp(self):
        super().setUp()
        self.tree = release.unpack("aarch64", self.tmp)

    def for_both_libcs(self, source):
        musl = arm.system() / "usr/lib/aarch64-linux-musl"
        return [release.compile_c(release.ARM_CC, source, self.tmp / name, *flags) for name, flags in (
            ("glibc", ["-mbranch-protection=standard", "-lm"]),
            ("musl", ["-nostdlib", "-nostdinc", f"-I{arm.system()}/usr/include/aarch64-linux-musl", musl / "Scrt1.o",
                      f"-L{musl}", "-lc", "-Wl,--dynamic-linker=/lib/ld-musl-aarch64.so.1"]))]

    def test_running_programs_are_attached_to(self):
        programs, plugin = self.for_both_libcs(unsuspecting.SOURCE), self.tmp / "empty.so"
        run(release.ARM_CC, "-shared", "-nostdlib", "-xc", "/dev/null", "-o", plugin)
        places = [place for place in unsuspecting.BUSY + unsuspecting.ASLEEP
                  if place not in ("alternate-stack", "writes")]
        # An emulated program may get next to nothing done in a given time, so a recording lasts for so many of its
        # own page faults (field 10 of stat) or ticks in user mode (14).
        script = f"""set -e; mkfifo said
            field() {{ cut -d' ' -f$1 /proc/$!/task/$!/stat; }}
            await_growth() {{ aim=$(($(field $1) + $2)); while [ $(field $1) -lt $aim ]; do sleep 0.1; done; }}
            for program in {" ".join(map(str, programs))}; do for place in {" ".join(places)}; do
                $program $place {plugin} >said & exec 3<said; read line <&3
                {self.tree}/bin/sigwalk start -p $! -e cpu+malloc+page-faults --malloc-interval 64k
                case $place in forks) await_growth 10 500;; malloc) await_growth 14 50;; *) sleep 0.1;; esac
                {self.tree}/bin/sigwalk stop -p $! -o ${{program##*/}}-$place-%e.folded
                kill $!; wait $!; cat <&3
            done; done; rm said"""
        printed = arm.Machine(signs_pointers=True, counts_instructions=False).run(
            script, [self.tree, plugin, *programs], self.tmp / "out")
        self.assertEqual(printed.count("\nfine "), 2 * len(places), printed)
        for program in programs:
            for name, function in ("malloc-malloc", "in_malloc"), ("forks-page-faults", "in_forks"):
                stacks = read_folded(self.tmp / f"out/{program.name}-{name}.folded")
                self.assertGreater(weight(stacks, "main", function), 0, f"{program.name}-{name}: {stacks}")

    def test_the_unit_tests_pass(self):
        run("make", "-s", "release-for-aarch64", "GOALS=unit-programs", f"BUILD={BUILD}", f"CHECK_ROOT={arm.tools()}",
            cwd=ROOT, env=ALONE, timeout=900)
        programs = BUILD / "release/aarch64/unit"
        # A release uses no other libunwind.
        for path in self.tree.glob("lib/*-sigwalk.so.*"):
            shutil.copy(path, programs)
        tests = [source.stem for source in unit_sources("aarch64")]
        # One runs a compiler again and again, and the others need a steady clock.
        machines = {arm.Machine(counts_instructions=False, root=arm.tools()): ["native_test"],
                    arm.Machine(): [name for name in tests if name != "native_test"]}
        emulated.prepare(arm.Machine(), [], [])
        with concurrent.futures.ThreadPoolExecutor() as pool:
            printed = pool.map(lambda machine, names: machine.run(
                f"set -e; cd {programs}; ./{'; ./'.join(names)}", [programs], self.tmp / names[0]),
                machines, machines.values())
        self.assertEqual("".join(printed).count("Failures: 0, Errors: 0"), len(tests))

    def test_java_stacks_are_whole_and_true(self):
        def measure(major, machine, flags):
            names = "TinyCalls", "FramelessCalls", "ExceptionStorm", "JniPingPong", "VirtualDeepYield"
            return emulated.measure(machine, self.tree, major, [truth.WORKLOADS[name] for name in names], [1], 1.2,
                                    self.tmp / str(major), flags)

        runs = [(17, arm.Machine(), []), (25, arm.Machine(signs_pointers=True), ["-XX:UseBranchProtection=pac-ret"])]
        emulated.prepare(arm.Machine(), [17, 25], [1])
        with concurrent.futures.ThreadPoolExecutor() as pool:
            for outcomes in pool.map(measure, *zip(*runs)):
                self.assertEqual([each for each in outcomes if not each.is_met()], [])

    def test_native_stacks_are_whole_with_large_pages_and_signed_pointers(self):
        programs = self.for_both_libcs(release.LIBC_MIX)
        script = "set -e; grep -m1 KernelPageSize /proc/self/smaps\n" + "".join(
            f"{self.tree}/bin/sigwalk record -i 1ms -o {each.name}.folded -- {each} 0.5\n" for each in programs)
        script += f"""{self.tree}/bin/sigwalk record -e wall -o wall.folded -- {programs[0]} 0.2
            {self.tree}/bin/sigwalk record --listen 6060 -- {programs[0]} 1 &
            until wget -q 'http://127.0.0.1:6060/debug/pprof/profile?seconds=0.5' -O scraped; do kill -0 $!; done
            wait; {self.tree}/bin/sigwalk top --sort total -n 99 scraped"""
        printed = arm.Machine(page_kib=16, signs_pointers=True).run(script, [self.tree, *programs], self.tmp / "out")
        self.assertRegex(printed, r"(?s)PageSize: +16 kB.*sort_numbers")
        asleep = read_folded(self.tmp / "out/wall.folded")
        self.assertGreater(weight(asleep, "__libc_start_main", "main"), 0.1 * asleep.total())
        self.assertEqual(weight(asleep, "[broken"), 0, [stack for stack in asleep if "[broken" in str(stack)])
        for each in programs:
            release.assert_libc_mix_is_whole(self, self.tmp / f"out/{each.name}.folded")

    def test_a_sleepers_caller_is_found_past_tail_calls_and_never_guessed(self):
        program = release.compile_c(release.ARM_CC, WORKLOADS / "native/tail_sleeper.c", self.tmp / "sleeper")
        arm.Machine().run(f"{self.tree}/bin/sigwalk record -e wall -o wall.folded -- {program}", [self.tree, program],
                          self.tmp / "out")
        stacks = read_folded(self.tmp / "out/wall.folded")
        self.assertGreaterEqual(weight(stacks, "__libc_start_main", "main", "doze", "syscall"), 8, stacks)
        self.assertGreaterEqual(weight(stacks, "[broken: asleep]", "syscall") + weight(stacks, "nap"), 8, stacks)
        self.assertEqual(weight(stacks, "snooze"), 0)

    def test_the_emulator_for_single_programs(self):
        def emulate(*words):
            run("qemu-aarch64-static", "-singlestep", "-L", arm.jdk(17).home.parents[3], *words, cwd=self.tmp,
                timeout=900)

        library, workload = self.tree / "lib/libsigwalk.so", truth.WORKLOADS["TinyCalls"]
        # More threads than that emulator has timers.
        flags = [f"-agentpath:{library}=out=java.folded,threads,interval=4ms", "-XX:+UseParallelGC",
                 "-XX:ParallelGCThreads=40", "-XX:-UseDynamicNumberOfGCThreads"]
        emulate(*workload.command(arm.jdk(17), 10, flags))
        outcome = emulated.judge_workload(workload, self.tmp / "java.folded")
        self.assertTrue(outcome.is_met(), outcome)
        program = release.compile_c(release.ARM_CC, release.LIBC_MIX, self.tmp / "mix", "-lm")
        emulate("-E", f"LD_PRELOAD={library}", "-E", "SIGWALK_OPTIONS=out=mix.folded", program, 3)
        release.assert_libc_mix_is_whole(self, self.tmp / "mix.folded", parts=["work_at_exit"])
