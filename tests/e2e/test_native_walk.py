"""The native walker against two oracles: a shadow stack at every instruction, and libunwind."""
from harness import BUILD, Case, jdks, read_folded, run

NATIVE = BUILD / "native"


def figures(*command):
    """Reads lines of `NAME KEY=NUMBER ...`."""
    done = run(*command)
    return done.stderr, [(name, {key: int(value) for key, value in (pair.split("=") for pair in pairs)})
                         for name, *pairs in map(str.split, done.stdout.splitlines())]


class NativeWalk(Case):
    def step_through(self, library, *scenes):
        faults, runs = figures(NATIVE / "single_step", NATIVE / library, *scenes)
        self.assertEqual(len(runs), 3 * len(scenes))
        for name, counts in runs:
            with self.subTest(scene=name, counts=counts):
                self.assertGreater(counts["points"], 30)
                self.assertEqual((counts["wrong"], counts["broken"], counts["unequal"]), (0, 0, 0), faults)
                if name not in ("jump", "exception"):
                    self.assertEqual(counts["skipping"], 0)
        return [counts for _, counts in runs]

    def test_walk_equals_libunwind_with_empty_and_with_filled_tables(self):
        cold, _, warm, *_ = self.step_through("libscenes.so", "+ordinary", "+vdso", "+realigned")
        self.assertGreater(min(cold["compared"], warm["compared"]), 3000)
        self.assertGreater(cold["decoded"], cold["points"] * 0.9)
        self.assertLess(warm["decoded"], warm["points"] * 0.1)

    def test_walk_is_true_in_the_loader_in_assembly_and_in_jumps(self):
        self.step_through("libscenes.so", "assembly", "loader", "jump", "spawn", "exception")

    def test_walk_is_true_with_lld_and_frame_pointers(self):
        self.step_through("libscenes-lld.so", "vdso", "assembly", "jump", "exception")

    def test_decoder_equals_libunwind_over_libc_and_libjvm(self):
        libjvm = next(jdks()[-1].home.glob("**/server/libjvm.so"))
        faults, libraries = figures(NATIVE / "compare_rules", "libc.so.6", libjvm)
        self.assertEqual(len(libraries), 2)
        for name, counts in libraries:
            with self.subTest(library=name):
                self.assertGreater(counts["rows"], 10_000)
                self.assertEqual((counts["unequal"], counts["unreadable"], counts["misscanned"]), (0, 0, 0),
                                 faults[:2000])
                self.assertGreater(counts["scanned"], 5000)
                self.assertLess(counts["unpacked"], counts["rows"] / 1000)

    def test_launchers_are_walked_to_their_entry_points(self):
        """Some were linked with a _start that has no FDE."""
        for jdk in jdks(8, 21):
            with self.subTest(jdk=jdk.major):
                out = self.tmp / "wall.folded"
                run(*jdk.command("CpuSplit", 0.1, agent=f"event=wall,interval=10ms,out={out}"))
                roots = {stack[0] for stack in read_folded(out) if "JLI_Launch" in stack}
                self.assertEqual(len(roots), 1)
                self.assertNotIn("broken", roots.pop())
