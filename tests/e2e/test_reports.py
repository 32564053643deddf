"""top, convert and diff, on other producers' files."""
import gzip
import os
import pty
import re
import resource
import select
import shlex
import subprocess
import time
import zlib

from harness import SIGWALK, TIMEOUT, WORKLOADS, Case, jdks, pprof, read_folded, run
from pprof_file import ALLOC, MS, SECOND, WALL, PprofFile, field
from windows import NOON


def top(*arguments, **options):
    """Maps each function to its exact self and total values."""
    text = run(SIGWALK, "top", "--exact", "-n", 0, *arguments, **options).stdout
    return {name: (int(own), int(total))
            for own, total, name in re.findall(r"^ *(-?\d+) +\S+% +(-?\d+) +\S+%  (.*)$", text, re.M)}


def pprof_top(*arguments, unit="ns"):
    text = pprof("-top", "-nodefraction=0", "-edgefraction=0", "-nodecount=100000", f"-unit={unit}", *arguments)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", text, re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


def diff(*arguments):
    """Maps each function that stands out to its change of self share."""
    text = run(SIGWALK, "diff", "-n", 0, *arguments).stdout.split("Within sampling noise")[0]
    return {name: float(change) for change, name in re.findall(r"^ *([-+][\d.]+)%(?: +\S+){5}  (.*)$", text, re.M)}


class ReportCase(Case):
    def write(self, name, data):
        (self.tmp / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return self.tmp / name

    def refused(self, *arguments, status=1, **options):
        done = run(SIGWALK, *arguments, check=False, **options)
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("\n")), (status, "", 1), done.stderr)
        return done.stderr


class Agreement(ReportCase):
    def test_top_agrees_with_pprof_on_a_go_program(self):
        cpu, heap, ours = self.tmp / "cpu.prof", self.tmp / "heap.prof", self.tmp / "ours.pb.gz"
        run("go", "run", WORKLOADS / "go/recurse.go", cpu, heap, env=os.environ | {"GOCACHE": str(self.tmp / "go")})
        self.assertIn("main.mix (inline)", pprof("-top", cpu))
        self.assertGreater(top(cpu)["main.even"][1], 200 * MS)
        self.assertEqual(top(cpu), pprof_top(cpu))
        self.assertEqual(top(cpu, "--focus", "odd", "--ignore", "mix"), pprof_top("-focus=odd", "-ignore=mix", cpu))
        self.assertIn("main.main", top(heap))
        self.assertEqual(top(heap), pprof_top(heap, unit="B"))
        self.assertEqual(top(heap, "--type", "inuse_space"), pprof_top("-inuse_space", heap, unit="B"))
        for original in cpu, heap:
            run(SIGWALK, "convert", original, "-o", ours)
            for report in ["-tags"], ["-top", "-lines", "-nodefraction=0"]:
                self.assertEqual(pprof(*report, ours), pprof(*report, original))

    def test_top_agrees_with_pprof_on_merged_files_with_unnamed_code(self):
        first = PprofFile().cpu("main;f;g;f;g", 5, thread="a").cpu("main;f", 7)
        second = PprofFile()
        second.cpu(["main", second.location("f", "g", "f"), second.location(mapping="/lib/libz.so.1")], 11)
        files = first.save(self.tmp / "a.pb"), second.save(self.tmp / "b.pb.gz")
        self.assertEqual(top(*files)["f"], (7 * MS, 23 * MS))
        self.assertEqual(top(*files), pprof_top("-symbolize=none", *files))


class OwnProfiles(ReportCase):
    def test_top_agrees_with_pprof_on_javac(self):
        out = self.tmp / "javac.pb.gz"
        run(*jdks()[-1].command("CompileLoop", 1.5, WORKLOADS, agent=f"out={out},interval=1ms"))
        self.assertIn("com.sun.tools.javac.main.JavaCompiler.compile", top(out))
        self.assertEqual(top(out), pprof_top(out))

    def test_two_runs_with_lambdas_and_proxies_differ_in_no_name(self):
        for jdk in jdks(8, 25):
            runs = self.tmp / "1.pb.gz", self.tmp / "2.pb.gz"
            for order, out in enumerate(runs):
                run(*jdk.command("Lambdas", 0.3, order, agent=f"out={out},interval=1ms,hidden"))
            callers = [{name for name in top(out, "--focus", "Lambdas.burn") if re.search("lambda|Lambda|Proxy", name)}
                       for out in runs]
            self.assertEqual(*callers)
            self.assertRegex(" ".join(sorted(callers[0])), r"\$\$Lambda.*Proxy")
            self.assertEqual([name for name in diff(*runs, "--focus", "Lambdas.burn") if "Lambda" in name
                              and name.endswith(("(new)", "(gone)"))], [])

    def test_pprof_shows_our_lines_threads_and_inlining(self):
        out = self.tmp / "cpu.pb.gz"
        # -Xbatch waits for the compiler, so that the loop runs compiled however busy the machine is.
        run(*jdks()[-1].command("Lambdas", 0.5, 0, agent=f"out={out},interval=1ms", flags=["-Xbatch"]))
        listing = pprof("-unit=ms", f"-source_path={WORKLOADS}", "-list=Lambdas.(burn|step)", out)
        by_line = {code.strip(): int(ms) for ms, code in re.findall(r"^ +(\d+)ms +\S+ +\d+:(.*)$", listing, re.M)}
        in_loop = [ms for code, ms in by_line.items() if code.startswith(("for (", "seed = ", "return seed *"))]
        self.assertGreater(sum(in_loop), 250)
        self.assertRegex(pprof("-tags", "-focus=Lambdas.burn", out), r"thread: Total .*\n.*\( +100%\): worker-0\n")
        self.assertRegex(pprof("-traces", out), r"Lambdas.step \(inline\)\n +Lambdas.burn")


class Reading(ReportCase):
    def test_folded_reads_the_same_however_it_was_saved(self):
        clean = "main;operator new(unsigned long) 3\nmain;a b;c 1 4\nmain 2\n"
        expected = {"main": (2, 9), "operator new(unsigned long)": (3, 3), "a b": (0, 4), "c 1": (4, 4)}
        for data in (clean, clean.replace("\n", "\r\n"), clean.replace("\n", "\r"), "\ufeff" + clean, clean[:-1],
                     "\n" + clean.replace("\n", " \n\n\t\n"), "# made in 2025\n" + clean, clean.replace(" 3", "\t3"),
                     clean.replace("main", "main_[j]"), gzip.compress(clean.encode()),
                     gzip.compress(clean[:9].encode()) + gzip.compress(clean[9:].encode())):
            self.assertEqual(top(self.write("any name", data)), expected, data)
        self.assertEqual(top("-", input=clean), expected)

    def test_folded_survives_a_trip_through_pprof(self):
        stacks = "".join(f"[t {i % 3}];main;{'deep;' * (i % 40)}f{i} {i + 1}\n" for i in range(3000))
        run(SIGWALK, "convert", self.write("in.folded", stacks), "-o", self.tmp / "MID.PB.GZ")
        self.assertEqual(run(SIGWALK, "convert", self.tmp / "MID.PB.GZ", "--threads", "-o", "-").stdout, stacks)
        self.assertEqual(top(self.tmp / "in.folded", "--thread", "t 1")["main"], (0, sum(range(2, 3001, 3))))

    def test_hostile_names_stay_text(self):
        names = {"</script>\"'": "</script>\"'", "a;b": "a;b", "a\nb 1\r": "a\\x0ab 1\\x0d", "😀": "😀",
                 "\x1b[2J\x9b": "\\x1b[2J\\u009b", "bad\udcff\0": "bad\ufffd\ufffd"}
        profile = PprofFile(comments=["command: \x1b[2J"])
        for name in names:
            profile.cpu([name], 1, thread=name)
        source = profile.save(self.tmp / "in.pb")
        self.assertEqual(set(top(source)), set(names.values()))
        self.assertNotIn("\x1b", run(SIGWALK, "top", source).stdout +
                         run(SIGWALK, "diff", PprofFile().save(self.tmp / "none.pb"), source).stdout)
        run(SIGWALK, "convert", source, "-o", self.tmp / "out.pb.gz")
        self.assertEqual(top(self.tmp / "out.pb.gz"), top(source))
        self.assertIn("bad\ufffd", pprof("-top", self.tmp / "out.pb.gz"))
        run(SIGWALK, "convert", source, "--threads", "-o", self.tmp / "out.folded")
        self.assertEqual(read_folded(self.tmp / "out.folded"),
                         {(f"[{name}]", name): 1 for name in (text.replace(";", ":") for text in names.values())})

    def test_bad_files_are_named_with_the_cause(self):
        packed = PprofFile().cpu("main;f", 1).save(self.tmp / "good.pb.gz").read_bytes()
        plain = gzip.decompress(packed)
        for data, cause in ((packed[:-9], "truncated"), (plain[:-3], "truncated"), (b"", "empty"),
                            (packed[:-8] + b"12345678", "corrupt gzip"), (b"a;b 1\na;c", "line 2"),
                            (b"a 1.5x\n", "end in a number"), ("a 1\n".encode("utf-16"), "UTF-16"),
                            (b"<!doctype html>", "page"), (b"FLR\0\0\2", "JFR"),
                            (b"a 9223372036854775807\nb 1\n", "63 bits"), (b"a;" * 2**21 + b" 1", "limit"),
                            (plain + field(2, field(1, 999) + field(2, 1) * 2), "location 999")):
            self.assertRegex(self.refused("top", self.tmp / "good.pb.gz", self.write("bad.pb.gz", data)),
                             f"bad.pb.gz.*{cause}")
        self.assertIn("absent.pb.gz: No such file", self.refused("top", self.tmp / "absent.pb.gz"))

    def test_bomb_is_refused_within_little_memory(self):
        bomb = self.write("bomb.pb.gz", zlib.compress(bytes(2**24), 9, wbits=31) * 32)
        self.assertRegex(self.refused("top", bomb, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_AS, (2**28, 2**28))), "bomb.pb.gz.*limit")

    def test_different_types_are_refused_by_name(self):
        cpu, wall = PprofFile().cpu("f", 1).save(self.tmp / "c.pb"), PprofFile(WALL).cpu("g", 1).save(self.tmp / "w.pb")
        for command in ["top"], ["diff"], ["convert", "-o", self.tmp / "out.html"]:
            self.assertRegex(self.refused(*command, cpu, wall), "c.pb holds .*cpu/nano.*w.pb holds .*wall/nano")
        self.assertFalse((self.tmp / "out.html").exists())
        self.assertIn("--event", self.refused("top", self.tmp))
        self.assertEqual(set(top(self.tmp, "--event", "WALL")), {"g"})


class Choosing(ReportCase):
    def test_filters(self):
        profile = PprofFile().cpu("main;A$B.run;x", 1, thread="web-1", route="/a").cpu("[lost]", 8)
        profile.cpu("main;y", 2, thread="web-2", route="/ab").cpu("main;A$B.run;z", 4, thread="gc", size=64)
        source = profile.save(self.tmp / "in.pb")
        for filters, total in (("--focus A$B", 5), ("--ignore [lost]", 7), ("--focus ^x$ --focus y|z", 7),
                               ("--focus A$B --ignore ^z", 1), ("--thread ^web", 3), ("--label route=/a", 1),
                               ("--label route=/a.* --thread 2", 2), ("--label size=64.*", 4)):
            rows = top(source, *filters.split(), "--type", "samples")
            self.assertEqual(sum(own for own, _ in rows.values()), total, filters)
        self.assertIn("keep 20.00% of 15ms", run(SIGWALK, "top", source, "--thread", "web").stdout)
        self.assertIn("no sample", self.refused("top", source, "--focus", "nothing"))

    def test_a_pattern_too_large_to_compile_is_only_text(self):
        source = self.write("in.folded", "main;a{1,2000} 1\nmain;a 2\n")
        little = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (2**27, 2**27))}
        for pattern in ("((a{1,999}){1,999}){1,999}", "(" * 30000 + "a", "(" * 40 + "a" + "){2}" * 40,
                        "((){999}){999}a"):
            self.assertRegex(self.refused("top", source, "--focus", pattern, **little), "no name holds")
        self.assertEqual(top(source, "--focus", "a{1,2000}")["main"], (0, 1))
        self.assertEqual(top(source, "--focus", "|".join(f"^x{n}$" for n in range(999)) + "|^a$")["main"], (0, 2))

    def test_from_and_to_pick_the_windows_that_overlap(self):
        for minute in 0, 1, 2, 10:
            PprofFile(time=NOON + minute * 60 * SECOND, duration=60 * SECOND).cpu(f"m{minute}", 1).save(
                self.tmp / f"{minute}.pb.gz")
        self.write("notes.txt", "no profile")
        tokyo = {"env": os.environ | {"TZ": "JST-9"}}
        for start in "2025-01-01T12:01:00Z", "2025-01-01 21:01:30", "20250101T120100Z", "2025-01-01t13:01+01:00":
            self.assertEqual(set(top(self.tmp, "--from", start, "--to", "2025-01-01 12:10 UTC", **tokyo)), {"m1", "m2"})
        self.assertIn("over 240s from 2025-01-01 12:00:00 UTC", run(SIGWALK, "top", self.tmp).stdout)
        self.assertIn("to 2025-01-01 12:11:00 UTC", self.refused("top", self.tmp, "--from", "5m"))
        PprofFile(time=time.time_ns(), duration=SECOND).cpu("now", 1).save(self.tmp / "now.pb.gz")
        self.assertEqual(set(top(self.tmp, "--from", "1h")), {"now"})

    def test_memory_in_use_is_the_latest_of_each_process(self):
        for name, pid, minute, live in ("a", 1, 2, 300), ("b", 1, 1, 100), ("c", 2, 1, 5):
            PprofFile(ALLOC, NOON + minute * 60 * SECOND, 60 * SECOND, [f"pid: {pid}"]).add(
                ["new"], 1, 1000, 1, live).save(self.tmp / f"{name}.pb.gz")
        self.assertEqual(top(self.tmp, "--type", "inuse_space"), {"new": (305, 305)})
        self.assertEqual(top(self.tmp, "--type", "alloc_space"), {"new": (3000, 3000)})

    def test_mistakes_in_the_arguments(self):
        for line, cause in (("top", "no profile"), ("top x --focs y", "did you mean 'focus'"), ("convert x", "-o"),
                            ("top x --focus (", "regular expression"), ("top x -n", "needs a value"),
                            ("convert x -o x.svg", ".html"), ("diff x", "two profiles"), ("top x -o y", "option -o"),
                            ("diff x y -o z.folded", ".html"), ("top x --from 2025-02-30", "for from: expected a time"),
                            ("top x --label y", "KEY=VALUE"), ("top x --from 1m --to 2m", "earlier")):
            self.assertIn(cause, self.refused(*line.split(), status=2))

    def test_the_examples_in_the_help_are_valid(self):
        for command in "top", "convert", "diff":
            examples = re.findall(r"^  sigwalk (.*)", run(SIGWALK, command, "--help").stdout, re.M)
            self.assertGreaterEqual(len(examples), 3)
            for example in (example for example in examples if " -p " not in example):
                self.assertIn("cannot read", self.refused(*shlex.split(example.replace("/var/", "")), cwd=self.tmp))


class Levels(Case):
    def test_two_processes_with_one_pid_and_host_are_two(self):
        paths = [PprofFile(ALLOC, time=SECOND, duration=SECOND, comments=["pid: 1", "host: pod", f"instance: {name}"])
                 .add(["keep"], 1, 10, 1, 10).save(self.tmp / f"{name}.pb") for name in "ab"]
        self.assertEqual(top(*paths, "--type", "inuse_space")["keep"], (20, 20))


class Diff(ReportCase):
    def test_changes_are_normalised_and_noise_is_set_apart(self):
        old = self.write("old.folded", "main;gone 200\nmain;same 500\nmain;grows 290\nmain;rare 10\n")
        new = self.write("new.folded", "main;fresh 150\nmain;same 1500\nmain;grows 1326\nmain;rare 24\n")
        self.assertEqual(list(diff(old, new).items()), [("gone (gone)", -20), ("grows", 15.2), ("fresh (new)", 5)])
        self.assertRegex(run(SIGWALK, "diff", old, new).stdout, r"Within sampling noise:\n.*\n +-0.20% .* rare\n$")
        self.assertEqual(diff(old, new, "--focus", "grows")["grows"], 34.39)
        self.assertEqual(diff(old, new, "--ignore", "gone|fresh|grows"), {})
        self.assertIn("how long", self.refused("diff", old, new, "--normalize", "duration"))

    def test_normalising_by_duration_compares_rates(self):
        old = PprofFile(duration=SECOND).cpu("a", 200).cpu("b", 200).save(self.tmp / "old.pb")
        new = PprofFile(duration=2 * SECOND).cpu("a", 400).cpu("b", 1200).save(self.tmp / "new.pb")
        self.assertEqual(diff(old, new, "--normalize", "duration"), {"b": 50})
        self.assertEqual(diff(old, new, "--normalize", "none"), {"a": 12.5, "b": 62.5})

    def test_generated_class_names_make_no_rows(self):
        names = ("[main tid={n}]", "A$$Lambda${n}/0x0000000800c0{n}00.run", "A$$Lambda${n}/{n}45.run",
                 "A$$Lambda.0x00007f120c00{n}a0.run", "java/lang/invoke/LambdaForm$MH.0x00007f120c00{n}a0.invoke",
                 "jdk.proxy{n}.$Proxy{n}.get", "GeneratedMethodAccessor{n}.invoke")
        old, new = (self.write(f"{n}.folded", ";".join(names).format(n=n) + " 900\n") for n in (12, 34))
        self.assertNotIn("%", run(SIGWALK, "diff", old, new).stdout)
        old, new = (self.write(f"{n}.folded", f"A.step{n};libz.so+0x{n}000 900\n") for n in (1, 2))
        self.assertEqual(len(diff(old, new)), 4)


class Writing(ReportCase):
    def test_failed_write_keeps_the_older_file_and_leaves_nothing(self):
        source = self.write("in.folded", "a 1\n")
        out = self.write("out.html", "older")
        done = run("sh", "-c", 'trap "" XFSZ; ulimit -f 1; "$@"', "sh", SIGWALK, "convert", source, "-o", out,
                   check=False)
        self.assertIn("out.html: File too large", done.stderr)
        self.assertEqual((out.read_text(), sorted(self.tmp.iterdir())), ("older", [source, out]))
        self.assertIn("cannot write", self.refused("convert", source, "-o", self.tmp / "absent/x.html"))

    def test_links_and_fifos_are_written_through(self):
        source = self.write("in.txt", "a 1\n")
        (self.tmp / "link.folded").symlink_to("target")
        run(SIGWALK, "convert", source, "-o", self.tmp / "link.folded")
        self.assertEqual((self.tmp / "target").read_text(), "a 1\n")
        os.mkfifo(self.tmp / "fifo.folded")
        self.assertIn("fifo.folded", self.refused("convert", source, "-o", self.tmp / "fifo.folded"))
        with open(os.open(self.tmp / "fifo.folded", os.O_RDONLY | os.O_NONBLOCK)) as fifo:
            run(SIGWALK, "convert", source, "-o", self.tmp / "fifo.folded")
            self.assertEqual(fifo.read(), "a 1\n")

    def test_output_in_the_input_directory_is_not_added_in(self):
        self.write("in.folded", "a 1\n")
        for _ in range(2):
            run(SIGWALK, "convert", self.tmp, "-o", self.tmp / "all.folded")
        self.assertEqual(read_folded(self.tmp / "all.folded"), {("a",): 1})

    def test_progress_shows_on_a_terminal_only(self):
        terminal, device = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, device)
        piped, shown = (self.start([SIGWALK, "top", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr)
                        for stderr in (subprocess.PIPE, device))
        seen = b""
        while seen.count(b"reading") < 2 and select.select([terminal], [], [], TIMEOUT)[0]:
            seen += os.read(terminal, 4096)
        self.assertIn(b"reading", seen)
        self.assertIn("100.00%", shown.communicate("a 1\n", TIMEOUT)[0])
        self.assertEqual(piped.communicate("a 1\n", TIMEOUT)[1], "")
