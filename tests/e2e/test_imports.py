"""Other profilers' files: those that `go tool pprof` reads, and what `perf script` prints."""
import collections
import gzip
import json
import pathlib
import re
import struct

from harness import SIGWALK, WORKLOADS, Case, pprof, run
from jfr_tool import top
from pprof_file import MS, SECOND, PprofFile
from pprof_reader import fields, numbers

# Installed with the schema that the build needs.
PPROF = pathlib.Path("/usr/share/gocode/src/github.com/google/pprof")
PERF = """# ========
# cmdline : perf record -g
# ========
#
GC Thread 1 101/102 [003] 7.500000:     250000 cpu-clock:pppH:
\tffffffff816d597c free_pgtables+0x22c ([kernel.kallsyms])
\t            1a2b ns::f(int, char (*)[2])+0x1f (/opt/my app (deleted))
\t            1a2b helper (inlined)
\t    7f9c7ecf2ad7 [unknown] (/lib/libz.so.1)
\t               0 [unknown] ([unknown])

dd 7 [000] 7.700000: 1 page-faults:u:
\t            1a2b touch+0x1 (/bin/dd)

dd 7 [000] 7.800000: sched:sched_switch: prev_comm=dd prev_pid=7 ==> next_pid=0
\t            1a2b schedule+0x1 ([kernel.kallsyms])

              dd     7 [000]     8.000000:     500000 cpu-clock:pppH:  1a2b main+0x5 (/bin/dd)
"""


def by_address(path):
    """Each stack of addresses, or of names where a location has no address, with its values."""
    message = fields(gzip.decompress(path.read_bytes()))
    strings, stacks = message[6], collections.Counter()
    names = {function[1][0]: strings[function[2][0]] for function in map(fields, message[5])}
    places = {location[1][0]: sum(location[3]) or tuple(names[fields(line)[1][0]] for line in location[4])
              for location in map(fields, message[4])}
    types = [tuple(strings[sum(kind[number])] for number in (1, 2)) for kind in map(fields, message[1])]
    # pprof leaves out samples that have no stack.
    for sample in filter(lambda sample: sample[1], map(fields, message[2])):
        for kind, value in zip(types, numbers(sample[2])):
            stacks[kind, tuple(places[location] for location in numbers(sample[1]))] += value
    return +stacks


def untidy(data):
    return b"\xef\xbb\xbf\r\n" + b"".join(line + b" \t\r\n\r\n" for line in data.split(b"\n"))


class ImportCase(Case):
    def write(self, name, data):
        (self.tmp / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return self.tmp / name

    def converted(self, path, *options):
        run(SIGWALK, "convert", path, *options, "-o", self.tmp / "ours.pb.gz")
        return (self.tmp / "ours.pb.gz").read_bytes()

    def refusal(self, data, *options):
        done = run(SIGWALK, "top", self.write("input", data), *options, check=False)
        self.assertEqual(done.returncode, 1)
        return done.stderr


class OlderFormats(ImportCase):
    def samples(self):
        paths = [path for path in sorted((PPROF / "profile/testdata").iterdir()) if path.suffix != ".string"]
        self.assertGreater(len(paths), 10)
        return paths

    def test_stacks_and_values_equal_those_of_go_tool_pprof(self):
        for path in self.samples():
            with self.subTest(path.name):
                self.converted(path)
                pprof("-proto", "-symbolize=none", "-output", self.tmp / "theirs.pb.gz", path)
                self.assertEqual(by_address(self.tmp / "ours.pb.gz"), by_address(self.tmp / "theirs.pb.gz"))

    def test_how_text_was_saved_changes_nothing(self):
        texts = [path.read_bytes() for path in self.samples() if not path.name.endswith(".cpu")]
        for number, data in enumerate([*texts, PERF.encode(), b"a;b 1\nc d 2\n"]):
            with self.subTest(number):
                clean = self.converted(self.write("clean", data))
                for changed in untidy(data), data.replace(b"\n", b"\r"), data.rstrip(), gzip.compress(data):
                    self.assertEqual(self.converted(self.write("changed", changed)), clean)

    def test_go_names_its_frames_in_comments(self):
        path = self.write("goroutines", "goroutine profile: total 3\n3 @ 0x11 0x21\n# labels: {}\n"
                          "#\t0x10\tmain.work+0x3b\t/src/main.go:12\n#\t0x20\tmain.main+0x1\t\t/src/main.go:5\n")
        self.assertEqual(top(path), {"main.work": (3, 3), "main.main": (0, 3)})

    def test_a_real_gperftools_profile_gets_its_names_from_the_program(self):
        source = self.write("spin.c", """#include <stdlib.h>
            #include <time.h>
            void *volatile kept;
            void spin(void) { while (clock() < CLOCKS_PER_SEC / 4) for (volatile int i = 0; i < 1e6; i++); }
            int main(void) { kept = malloc(1000); spin(); }""")
        run("gcc", "-g", source, "-o", self.tmp / "spin")
        run(self.tmp / "spin", env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": str(self.tmp / "cpu")})
        run(self.tmp / "spin", env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": str(self.tmp / "heap")})
        self.assertEqual(next(iter(top("--lines", self.tmp / "cpu"))), "spin")
        self.assertEqual(top("--lines", max(self.tmp.glob("heap.*")))["main"][0], 1000)
        self.assertIn("no build id", run(SIGWALK, "top", "--lines", self.tmp / "cpu").stderr)

    def test_words_of_any_width_and_order_and_a_cut_file(self):
        for shape in "<I", ">I", "<Q", ">Q":
            words = 0, 3, 0, 10000, 0, 5, 1, 0x1100, 2, 1, 0x3100, 0, 1, 0
            data = b"".join(struct.pack(shape, word) for word in words)
            path = self.write("cpu.prof", data + b"build=/opt/app\n1000-2000 r-xp 0 00:00 0 $build\n")
            self.assertEqual(top(path), {"[app]": (50 * MS, 50 * MS), "[unknown]": (20 * MS, 20 * MS)})
            done = run(SIGWALK, "top", self.write("cpu.prof", data[:-4 * struct.calcsize(shape)]))
            self.assertIn("cut short", done.stderr)
            self.assertIn("50ms in 5 samples", done.stdout)

    def test_a_damaged_line_is_named(self):
        self.assertIn("line 3 is not", self.refusal("heap profile: 1: 64 [1: 64] @ heapprofile\n\n1: 64 [1: 6"))
        self.assertIn("63 bits", self.refusal(f"--- mutex:\nsampling period=4\n1 {2**62} @ 0x10\n"))


class PerfScript(ImportCase):
    def test_each_kind_of_line(self):
        path = self.write("perf.txt", PERF)
        done = run(SIGWALK, "convert", path, "--threads", "--type", "samples", "-o", "-")
        self.assertEqual(done.stdout, "[GC Thread 1];[unknown];[libz.so.1];helper;ns::f(int, char (*)[2]);"
                                      "free_pgtables 1\n[dd];main 1\n")
        self.assertIn("also picks from page-faults, sched:sched_switch", run(SIGWALK, "top", path).stderr)
        self.assertEqual(top(path)["main"], (500000, 500000))
        self.assertEqual(top(path, "--event", "page-faults"), {"touch": (1, 1)})
        self.assertEqual(top(path, "--event", "sched:sched_switch"), {"schedule": (1, 1)})
        self.assertIn("other events only", self.refusal(PERF, "--event", "cycles"))
        self.assertIn("line 19 is not", self.refusal(PERF + "what?\n"))

    def test_fewer_fields(self):
        for header in "java 12/13 cycles:", "java 13 1.5:", "java 13 [001] 99 cpu_core/cycles/P:", "java 1.5: cycles:":
            self.assertEqual(run(SIGWALK, "convert", "-", "--threads", "--type", "samples", "-o", "-",
                                 input=f"{header}\n\t1a f\n\t2b main\n" * 2).stdout, "[java];main;f 2\n", header)

    def test_frames_need_no_indentation(self):
        self.assertEqual(top(self.write("perf.txt", PERF.replace("\n\t", "\n").replace("\n            1a", "\n1a"))),
                         top(self.write("perf.txt", PERF)))

    def test_no_name_of_a_thread_loses_a_sample(self):
        for name in "# 1", "#x", "1.5:", "a 7 1.5: b:", "PERF_RECORD_X", "a 1 b:", "\tabc", "[001]", "7":
            for rest in "12 [000] 3.500000: 9 cycles:", "12/13 3.5: cycles:":
                text = "".join(f"{each} {rest}\n\t1a f (/a)\n\n" for each in (name, "java", name))
                self.assertEqual(top(self.write("perf.txt", text), "--type", "samples"), {"f": (3, 3)}, text)

    def test_folded_stacks_that_look_alike_are_still_folded(self):
        self.assertEqual(top(self.write("odd.folded", "worker 1 said: hello 5\n")), {"worker 1 said: hello": (5, 5)})

    def test_a_real_run_agrees_with_perf_report(self):
        data = self.tmp / "perf.data"
        if run("perf", "record", "-e", "cpu-clock:u", "-g", "-o", data, "--", "python3",
               WORKLOADS / "native/python_mix.py", 0.5, check=False).returncode:
            self.skipTest("perf cannot record here")
        report = run("perf", "report", "-i", data, "--stdio", "--no-children", "-g", "none", "-F", "sample,sym").stdout
        theirs = collections.Counter()
        for count, name in re.findall(r"(?m)^ +(\d+) +\[.\] (?!0x|0000)(\S+)", report):
            theirs[name] += int(count)
        self.assertGreater(len(theirs), 3)
        for form in "--hide-call-graph", "--no-inline":
            script = run("perf", "script", form, "-i", data).stdout
            ours = top(self.write("perf.txt", script), "--type", "samples")
            ours = collections.Counter({name: own for name, (own, _) in ours.items()})
            self.assertEqual(ours.total(), script.count(" cpu-clock:u:"))
            # Of a call chain that it takes for corrupt, perf prints no frame, not even the first.
            self.assertLessEqual((theirs - ours).total(), len(re.findall(r"cpu-clock:u: *\n\n", script)))
            self.assertEqual([name for name in theirs if ours[name] > theirs[name]], [])
        self.assertIn("perf script", self.refusal(data.read_bytes()))


class Folded(ImportCase):
    def test_weights_may_have_fractions(self):
        self.assertEqual(top(self.write("a.folded", "f 30.0\ng 10.\n")), {"f": (30, 30), "g": (10, 10)})
        path = self.write("a.folded", "f 2\ng 0.25\ng 0.5\n")
        self.assertEqual(top(path), {"f": (2000000, 2000000), "g": (750000, 750000)})
        self.assertEqual(top(path, "--unit", "s"), {"f": (2 * SECOND, 2 * SECOND), "g": (750 * MS, 750 * MS)})

    def test_a_differential_file_gives_its_second_column(self):
        path = self.write("a.folded", "f 30 50\nf;step 1 10 20\n")
        self.assertEqual(top(path), {"f": (50, 70), "step 1": (20, 20)})
        self.assertIn("the second is read", run(SIGWALK, "top", path).stderr)
        self.assertEqual(top(self.write("a.folded", "step 1 50\nf 20\n")), {"step 1": (50, 50), "f": (20, 20)})


class Mixing(ImportCase):
    def test_a_known_format_is_named(self):
        for data, text in (('\ufeff {"$schema": "https://www.speedscope.app/file-format-schema.json"}', "speedscope"),
                           ('{"nodes":[{"id":1}]}', "Chrome or Node"),
                           ("heap_v2/524288\n  t*: 1: 2 [0: 0]\n", "jeprof"),
                           ("goroutine 1 [running]:\nmain.main()\n", "goroutines"), (b"PK\3\4\x14\0\0\0", "zip"),
                           (b"\x28\xb5\x2f\xfd\4\0", "zstd"),
                           ("# callgrind format\nversion: 1\ncmd: ls\n", "Callgrind"),
                           (b"FLR\0\0\0\0\x09" + bytes(100), "version 0.9")):
            message = self.refusal(data)
            self.assertIn(text, message)
            self.assertNotIn("corrupt", message)
        self.assertEqual(top(self.write("in", "gmon_start;f 1\n"))["f"], (1, 1))

    def test_a_period_that_is_not_true_loses_no_stack(self):
        for types, values in ((("cpu", "nanoseconds"),), []), ((("samples", "count"), ("cpu", "nanoseconds")), [1]):
            file = PprofFile(types)
            for number in range(20):
                file.add([f"f{number}"], *values, MS // 10)
            lines = run(SIGWALK, "convert", file.save(self.tmp / "in.pb"), "-o", "-").stdout.splitlines()
            self.assertEqual([line.split()[1] for line in lines], [str(MS // 10)] * 20)
        file = PprofFile().cpu("big", 1000).add(["small"], 1, 1000)
        self.assertEqual(run(SIGWALK, "convert", file.save(self.tmp / "in.pb"), "-o", "-").stdout,
                         "big 1000\nsmall 1\n")

    def test_files_that_share_a_type_are_compared_and_added(self):
        folded = self.write("old.folded", "main;f 1000\nmain;g 1000\n")
        file = PprofFile(time=SECOND, duration=SECOND)
        new = file.ticks("main;f", range(300), file.span("job", 0, 300)).cpu("main;g", 100).save(self.tmp / "new.pb")
        self.assertIn("--type picks one", run(SIGWALK, "diff", folded, new, check=False).stderr)
        for paths, change in ((folded, new), 100), ((new, folded), -500):
            rows = json.loads(run(SIGWALK, "diff", *paths, "--type", "Samples", "--json", "-o",
                                  self.tmp / "diff.html").stdout)["functions"]
            self.assertEqual({row["name"]: row["self"]["change"] for row in rows}["f"], change)
            self.assertEqual(top(*paths, "--type", "samples")["f"], (1300, 1300))
            self.assertEqual(top(*paths, "--type", "samples", "--span", "job")["f"], (300, 300))
