"""Reading a directory of windows costs what the job needs, and gives what reading them whole would."""
import json
import os
import random

from harness import SIGWALK, run
from pprof_file import CPU, MS, SECOND, WALL, PprofFile
from test_reports import ReportCase, top
from windows import MINUTE, NOON, repeat_window, window_path


def peak_kib(*arguments):
    return int(run("time", "-f", "%M", SIGWALK, *arguments).stderr.split()[-1])


class ManyWindows(ReportCase):
    def requests(self, folder, count, per_window=1000):
        """The last request of each window ends in the next one, and every other such request is slow."""
        chance = random.Random(count)
        for minute in range(count):
            window = PprofFile(CPU, NOON + minute * MINUTE, MINUTE)
            window.span("pay", -50, 60 + minute % 2 * 100, identity=minute * per_window + 1)
            for request in range(2, per_window + 2):
                is_last = request == per_window + 1
                start = 59950 if is_last else request * 50
                span = window.span("pay" if is_last else chance.choice(["pay", "look"]), start,
                                   40 if is_last else chance.randrange(200), has_ended=not is_last,
                                   identity=minute * per_window + request)
                span = window.span("sql", start, 5, span, identity=10**9 + minute * per_window + request)
                window.ticks("last" if is_last else f"f{request % 20}", [start + 1, start + 2], span)
            window.ticks("outside", [7]).save(window_path(self.tmp / folder, NOON + minute * MINUTE, "cpu"))
        return self.tmp / folder

    def test_memory_does_not_grow_with_the_windows(self):
        window = PprofFile(WALL, NOON, MINUTE)
        for thread in range(20):
            window.ticks("sleep", range(thread, 60000, 30), thread=f"t{thread}")
        few, many = (repeat_window(window.save(self.tmp / "one.pb.gz"), self.tmp / str(count), count)
                     for count in (5, 100))
        self.assertEqual(top(many, "--from", "+30s", "--to", "+90m"), {"sleep": (89.5 * 40000 * 10 * MS,) * 2})
        for command in (["top"], ["top", "--from", "2025-01-01T12:00:30Z"], ["top", "--to", "+1h"], ["diff", few],
                        ["convert", "-o", "-"], ["convert", "--times", "off", "-o", self.tmp / "out.pprof"]):
            self.assertLess(peak_kib(*command, many), peak_kib(*command, few) + 2048, command)

    def test_spans_are_picked_as_from_one_file_and_in_no_more_memory(self):
        few, many, whole = self.requests("few", 20), self.requests("many", 80), self.tmp / "whole.pb.gz"
        run(SIGWALK, "convert", many, "-o", whole)
        self.assertEqual(top(many, "--span", "pay", "--slower-than", "150ms")["last"][0], 40 * 20 * MS)
        for filters in ("--span pay", "--slower-than 150ms", "--span look --slower-than 50ms",
                        "--span pay --slower-than 100ms --from +90s --to +61m"):
            expected = run(SIGWALK, "top", whole, "--json", *filters.split()).stdout
            for inputs in [many], sorted(many.iterdir(), reverse=True):
                self.assertEqual(run(SIGWALK, "top", *inputs, "--json", *filters.split()).stdout, expected, filters)
            self.assertLess(peak_kib("top", many, *filters.split()), peak_kib("top", few, *filters.split()) + 2048)

    def test_windows_that_are_read_side_by_side_add_up_in_order(self):
        for minute in range(300):
            start = NOON + minute * MINUTE
            path = PprofFile(CPU, start, MINUTE).ticks(f"f{minute % 7}", range(0, 60000, 600)).save(
                window_path(self.tmp, start, "cpu"))
            if minute in (150, 151):
                path.write_bytes(path.read_bytes()[:-4])
        done = run(SIGWALK, "top", self.tmp, "--json", "--from", "+30s")
        self.assertEqual((json.loads(done.stdout)["samples"], done.stderr.count("left out")), (29750, 2))
        alone = run("taskset", "-c", min(os.sched_getaffinity(0)), SIGWALK, "top", self.tmp, "--json", "--from", "+30s")
        self.assertEqual((alone.stdout, alone.stderr), (done.stdout, done.stderr))

    def test_a_cut_learns_the_end_of_its_spans_from_far_outside_it(self):
        first, last = PprofFile(CPU, NOON, MINUTE), PprofFile(CPU, NOON + 9 * MINUTE, MINUTE)
        first.ticks("f", [1500], first.span("batch", 1000, 500, has_ended=False, identity=5))
        last.span("batch", -539000, 540000, identity=5)
        first.save(window_path(self.tmp / "w", NOON, "cpu"))
        last.ticks("g", [1]).save(window_path(self.tmp / "w", NOON + 9 * MINUTE, "cpu"))
        run(SIGWALK, "convert", self.tmp / "w", "--to", "+2s", "-o", self.tmp / "cut.pb.gz")
        for inputs in [self.tmp / "w", "--to", "+2s"], [self.tmp / "cut.pb.gz"]:
            self.assertEqual(set(top(*inputs, "--slower-than", "8m")), {"f"})

    def test_diff_weighs_the_stacks_of_windows_as_those_of_one_file(self):
        def noise(batch):
            for side, stacks in ("old", 40), ("new", 60):
                for minute in 0, 1:
                    window = PprofFile(CPU, NOON + minute * MINUTE, MINUTE).ticks("rest", range(2000))
                    window.add(["f"], stacks * 10, stacks * 100 * MS, at=range(stacks * 10 // batch))
                    window.save(window_path(self.tmp / side, NOON + minute * MINUTE, "cpu"))
            rows = json.loads(run(SIGWALK, "diff", self.tmp / "old", self.tmp / "new", "--json").stdout)["functions"]
            return next(row["self"]["beyond_noise"] for row in rows if row["name"] == "f")

        self.assertEqual((noise(batch=1), noise(batch=100)), (True, False))

    def test_windows_outside_the_choice_are_not_decoded(self):
        def save(minute, event, damaged):
            start = NOON + minute * MINUTE
            window = PprofFile(WALL if event == "wall" else CPU, start, MINUTE).ticks(f"m{minute}", range(0, 60000, 7))
            path = window.save(window_path(self.tmp / "w", start, event))
            path.write_bytes(path.read_bytes()[:-4 if damaged else None])

        for minute in range(9):
            save(minute, "wall", damaged=abs(minute - 4) > 1)
        save(4, "cpu", damaged=True)
        for start, end in ("+4m10s", "+4m11s"), ("2025-01-01T12:04:10Z", "2025-01-01T12:04:11Z"):
            done = run(SIGWALK, "convert", self.tmp / "w", "--event", "wall", "--from", start, "--to", end, "-o", "-")
            self.assertEqual((done.stdout, done.stderr), ("m4 1430\n", ""))

    def test_a_merged_file_is_cut_by_its_times_though_its_duration_leaves_out_the_gaps(self):
        for minute in 0, 30:
            PprofFile(CPU, NOON + minute * MINUTE, SECOND).ticks(f"m{minute}", [5]).save(self.tmp / f"{minute}.pb")
        run(SIGWALK, "convert", self.tmp, "-o", self.tmp / "both.pb.gz")
        self.assertEqual(set(top(self.tmp / "both.pb.gz", self.tmp / "0.pb", "--from", "+29m")), {"m30"})

    def test_empty_and_cut_off_files_are_left_out_of_a_directory_with_a_message(self):
        good = PprofFile(CPU, NOON, MINUTE).ticks("f", [1]).save(window_path(self.tmp, NOON, "cpu"))
        data = good.read_bytes()
        bad = [self.write(window_path(self.tmp, NOON + minute * MINUTE, "cpu").name, content)
               for minute, content in enumerate((b"", data[:-9], data[:5], bytes(len(data))), 1)]
        bad += [self.write("a.cpu.8.20250101T120000.000000Z.journal", b""), self.write("cut.jfr", b"FLR\0\0\2")]
        for cut in [], ["--from", "+0s"]:
            done = run(SIGWALK, "convert", self.tmp, *cut, "-o", "-")
            self.assertEqual(done.stdout, "f 10\n")
            self.assertEqual([done.stderr.count(path.name) for path in bad], [1] * len(bad), done.stderr)
        for path in bad:
            self.assertIn(path.name, self.refused("top", good, path))
        good.unlink()
        done = run(SIGWALK, "top", self.tmp, check=False)
        self.assertEqual((done.returncode, done.stderr.splitlines()[-1]), (1, "sigwalk: no profile can be read"))
