"""The profiles of a whole process tree, apart or merged, add up to its CPU time."""
import re

from harness import SIGWALK, Case, jdks, read_folded, run, weight
from pprof_reader import Profile
from test_reports import top

LOOP = "awk 'BEGIN { for (i = 0; i < %d; i++) s += i }'"
# `times` prints the shell's own time and its children's.
SCRIPT = f"for i in $(seq 60); do {LOOP % 20000}; done; {LOOP % 10**7}; env -i {LOOP % (5 * 10**6)}; times"


class Tree(Case):
    def record(self, *options):
        """Returns the seconds that the shell says the tree has used."""
        done = run(SIGWALK, "record", *options, "-o", self.tmp / "out.pb.gz", "--", "bash", "-c", SCRIPT)
        return sum(60 * int(minutes) + float(rest) for minutes, rest in re.findall(r"(\d+)m([\d.]+)s", done.stdout))

    def test_separate_files_add_up(self):
        used = self.record()
        self.assertAlmostEqual(sum(Profile(path).cpu for path in self.tmp.iterdir()), used, delta=0.05 * used)
        self.assertGreater(top(self.tmp)["[rest of the process tree]"][1], 0)

    def test_merged_they_add_up_under_their_programs(self):
        used = self.record("--merge")
        out, = self.tmp.iterdir()
        self.assertAlmostEqual(Profile(out).cpu, used, delta=0.05 * used)
        rows = top(out, "--label", "process=awk")
        self.assertEqual(rows["[awk]"], (0, sum(own for own, _ in rows.values())))
        self.assertGreater(rows["[awk]"][1], 0.2 * used * 1e9)
        self.assertTrue(run(SIGWALK, "top", out).stdout.startswith("bash\n"))

    def test_a_process_that_execs_has_both_names(self):
        script = f"i=0; while ((i++ < 100000)); do :; done; exec {LOOP % 10**7}"
        run(SIGWALK, "record", "--merge", "-o", self.tmp / "out.folded", "--", "bash", "-c", script)
        stacks = read_folded(self.tmp / "out.folded")
        self.assertGreater(min(weight(stacks, "[bash]", "execute_command"), weight(stacks, "[awk]")), 0)
        self.assertEqual(weight(stacks, "[awk]", "execute_command"), 0)

    def test_what_is_in_use_adds_up_over_processes(self):
        java = " ".join(jdks(17)[0].command("AllocSites", 100, flags=["-Xmx256m"]))
        done = run(SIGWALK, "record", "--merge", "-e", "alloc", "--alloc-interval", "16k", "-o", self.tmp / "out.pb.gz",
                   "--", "sh", "-c", f"{java}; {java}; true")
        leaked = sum(map(int, re.findall(r"truth leak (\d+)", done.stdout)))
        rows = top(self.tmp / "out.pb.gz", "--type", "inuse_space", "--label", "process=java AllocSites")
        self.assertAlmostEqual(rows["AllocSites.leak"][1], leaked, delta=0.2 * leaked)

    def test_a_duration_leaves_the_rest_out(self):
        done = run(SIGWALK, "record", "--merge", "-d", "200ms", "-o", self.tmp / "out.pb.gz", "--",
                   "bash", "-c", f"{LOOP % (3 * 10**7)}; true")
        self.assertEqual(done.stderr.count("merged"), 1)
        self.assertLess(Profile(self.tmp / "out.pb.gz").cpu, 0.4)

    def test_it_needs_a_command_and_a_file(self):
        for words in ["-p", 1], ["--dir", self.tmp, "--", "true"]:
            done = run(SIGWALK, "record", "--merge", *words, check=False)
            self.assertEqual((done.returncode, "merge makes one file" in done.stderr), (2, True), done.stderr)
