"""Choosing and grouping by process, label and time, and charging samples to the user's own code."""
import gzip
import json
import os
import pty
import select
import signal
import subprocess
import sys

from fleet import Window, deploy
from harness import SIGWALK, TIMEOUT, jdks, pprof, run
from pprof_file import ALLOC, CPU, MS, SECOND, PprofFile
from test_reports import ReportCase, top
from windows import MINUTE, NOON

TICK = 10 * MS


def report(command, *arguments):
    return json.loads(run(SIGWALK, command, "--json", *arguments).stdout)


def groups(*arguments):
    return {group["name"]: group["total"] for group in report("top", *arguments)["groups"]}


def changes(*arguments):
    return {row["name"]: (row["self"]["old"], row["self"]["new"]) for row in report("diff", *arguments)["functions"]}


class Choosing(ReportCase):
    def setUp(self):
        super().setUp()
        self.folder = deploy(self.tmp / "prof")

    def test_labels_of_a_process_are_labels_and_survive_a_merge(self):
        merged, again = self.tmp / "merged.pb.gz", self.tmp / "again.pb.gz"
        run(SIGWALK, "convert", self.folder, "-o", merged)
        run(SIGWALK, "convert", merged, merged, "-o", again)
        for source, copies in (self.folder, 1), (merged, 1), (again, 2):
            for label, ticks in ("version=2", 1000), ("host=b", 1600), ("pid=1|3", 2200), ("service=shop", 3800):
                answer = report("top", source, "--label", label)
                self.assertEqual((answer["total"], answer["whole"]), (copies * ticks * TICK, copies * 3800 * TICK))
            self.assertEqual(groups(source, "--by", "version"), {"1": copies * 2800 * TICK, "2": copies * 1000 * TICK})
        self.assertEqual(sorted(pprof("-comments", merged).splitlines()),
                         ["merged host: a, b", "merged pid: 1, 3, 2", "merged version: 1, 2", "service: shop"])
        self.assertRegex(pprof("-tags", merged), r"version: Total")

    def test_a_sample_s_own_label_goes_before_that_of_its_process(self):
        with Window(self.tmp / "tree", 7, 0) as window:
            window.ticks("owner", [1]).ticks("child", [2, 3], pid="8", process="worker")
        self.assertEqual(set(top(self.tmp / "tree", "--label", "pid=7")), {"owner"})
        self.assertEqual(set(top(self.tmp / "tree", self.folder / "b", "--label", "pid=8")), {"child"})
        self.assertEqual(groups(self.tmp / "tree", "--by", "process"), {"shop 7": TICK, "worker 8": 2 * TICK})

    def test_folders_of_folders_count_each_file_once(self):
        (self.folder / "a/loop").symlink_to(self.folder)
        (self.folder / "latest").symlink_to("b")
        (self.folder / "empty").mkdir()
        PprofFile().cpu("hidden", 1).save(self.folder / "a/.old.pb.gz")
        self.assertEqual(report("top", self.folder)["total"], 3800 * TICK)

    def test_a_directory_of_several_events_gives_the_first_and_says_so(self):
        done = run(SIGWALK, "top", self.folder)
        self.assertEqual(done.stderr, "sigwalk: this is of cpu; --event picks alloc\n")
        self.assertEqual(report("top", self.folder, "--type", "INUSE_SPACE")["total"], 1600)
        run(SIGWALK, "convert", self.folder, "-o", self.tmp / "all.jfr")
        for event, name in ("cpu", "app.Shop.parse"), ("alloc", "app.Shop.cache"):
            self.assertIn(name, top(self.tmp / "all.jfr", "--event", event))
        (self.tmp / "run").mkdir()
        PprofFile(ALLOC).add(["g"], 1, 1, 1, 1).save(self.tmp / "run/app.alloc.pb.gz")
        PprofFile().cpu("f", 1).save(self.tmp / "run/app.cpu.pb.gz")
        self.assertEqual(set(top(self.tmp / "run")), {"f"})

    def test_diff_takes_one_directory_as_both_sides(self):
        versions = "--old-label", "version=1", "--new-label", "version=2"
        times = "--old-to", NOON // SECOND + 240, "--new-from", NOON // MS + 240000
        for choice in versions, times, ("--to", "+4m", "--new-to", "+6m", "--new-last", "2m"):
            for paths in [self.folder], [self.folder] * 2:
                self.assertEqual(changes(*paths, *choice, "--normalize", "none")["app.Shop.parse"],
                                 (800 * TICK, 600 * TICK))
        by_second = changes(self.folder, *versions, "--label", "host=a", "--normalize", "duration")
        self.assertEqual((by_second["app.Shop.parse"], by_second["app.Shop.price"]),
                         ((200 * TICK, 600 * TICK), (400 * TICK, 400 * TICK)))
        self.assertEqual(changes(self.folder, *versions, "--type", "inuse_space")["app.Shop.cache"], (2000, 1000))
        narrowed = changes(self.folder, "--label", "version=.*", *versions, "--old-thread", "timer",
                           "--normalize", "none")
        self.assertEqual(narrowed["app.Shop.parse"], (0, 600 * TICK))
        self.assertIn("no sample of NEW", self.refused("diff", self.folder, "-e", "cpu", "--new-label", "version=3"))
        self.assertIn("--old-label", self.refused("diff", self.folder, status=2))

    def test_times_may_count_from_the_epoch(self):
        start = NOON + 5 * MINUTE + 500 * MS
        expected = top(self.folder, "--from", "2025-01-01T12:05:00.5Z")
        for text in start / SECOND, start // MS, start // 1000, start, f"@{start / SECOND}":
            self.assertEqual(top(self.folder, "--from", text), expected, text)
        self.refused("top", self.folder, "--from", "9" * 19, status=2)

    def test_last_ends_where_the_chosen_process_did(self):
        for choice, end_minute, ticks in ([], 6, 250), (["--label", "pid=2"], 4, 200), (["--to", "+1m"], 1, 350):
            answer = report("top", self.folder, "--last", "30s", *choice)
            self.assertEqual((answer["time_ns"], answer["duration_ns"], answer["total"]),
                             (NOON + end_minute * MINUTE - 30 * SECOND, 30 * SECOND, ticks * TICK))
        self.refused("top", self.folder, "--last", "1m", "--from", "5m", status=2)

    def test_groups_add_up_and_name_what_sets_each_apart(self):
        self.assertEqual(groups(self.folder, "--by", "Thread"),
                         {"worker-1": 1400 * TICK, "worker-2": 2000 * TICK, "timer": 400 * TICK})
        self.assertEqual(groups(self.folder, "--by", "pool", "--label", "host=a"), {"worker-*": 2200 * TICK})
        processes = report("top", self.folder, "--by", "process")["groups"]
        self.assertEqual([(group["name"], group["total"] // TICK, group["function"]) for group in processes],
                         [("shop 2 on b", 1600, "app.Shop.retry"), ("shop 1 on a", 1200, "app.Shop.price"),
                          ("shop 3 on a", 1000, "app.Shop.parse")])
        self.assertRegex(run(SIGWALK, "top", self.folder, "--by", "host").stdout,
                         r"16s +42.11%  b +25.0% +0.0%  app.Shop.retry\n")
        self.assertIn("no sample has the label 'verison'",
                      self.refused("top", self.folder, "-e", "cpu", "--by", "verison"))
        self.refused("top", self.folder, "--by", "10", status=2)
        hour = PprofFile(CPU, NOON, 60 * MINUTE).cpu("f", 1).save(self.tmp / "hour.pb")
        self.assertIn("limit", self.refused("top", hour, "--by", "1ms"))

    def test_each_step_of_time_equals_that_range(self):
        for choice in ["--type", "cpu"], ["--type", "inuse_space"], ["--type", "inuse_space", "--label", "version=1"]:
            for step in 45, 180:
                steps = report("top", self.folder, "--by", f"{step}s", *choice)["groups"]
                self.assertGreaterEqual(len(steps), 2)
                for group in filter(lambda group: group["total"], steps):
                    cut = "--from", group["name"], "--to", group["time_ns"] // SECOND + step
                    self.assertEqual(group["total"], report("top", self.folder, *cut, *choice)["total"], cut)
        self.assertEqual(list(groups(self.folder, "--by", "1m", "--type", "inuse_space").values()),
                         [2000] * 4 + [1300, 1600])
        self.assertRegex(run(SIGWALK, "top", self.folder, "--by", "1m", "--type", "inuse_space").stdout,
                         r"-400B  2025-01-01T12:05:00.000Z +\+600B  app.Shop.leak\n$")

    def test_spans_group_across_windows(self):
        with Window(self.tmp / "spans", 1, 0) as window:
            window.ticks("f", [59950], window.span("pay", 59900, 60, has_ended=False, identity=5)).ticks("idle", [1])
            window.ticks("f", [10, 20], window.span("look", 5, 30))
        with Window(self.tmp / "spans", 1, 1) as window:
            window.ticks("f", [10, 20], window.span("pay", -100, 300, identity=5))
        self.assertEqual(groups(self.tmp / "spans", "--by", "span"),
                         {"pay": 3 * TICK, "look": 2 * TICK, "[no span]": TICK})
        self.assertEqual(groups(self.tmp / "spans", "--by", "span", "--slower-than", "200ms"), {"pay": 3 * TICK})
        self.assertIn("no span", self.refused("top", self.folder, "--by", "span", "--type", "inuse_space"))


class OwnCode(ReportCase):
    def setUp(self):
        super().setUp()
        file = PprofFile()
        run_thread, get = file.location("java.lang.Thread.run"), file.location("java.util.HashMap.get")
        wait = [file.location("pthread_cond_wait", mapping="/lib/libc.so.6"),
                file.location("schedule", mapping="[kernel.kallsyms]")]
        serve = file.location("com.acme.Shop.serve", line=5)
        file.cpu([run_thread, serve, file.location("com.acme.Cart.price", line=10), get], 40)
        file.cpu([run_thread, serve, file.location("com.acme.Cart.price", line=12)], 20)
        file.cpu([run_thread, serve, "org.lib.Json.parse", get], 10)
        file.cpu([run_thread, serve, "com.acmeco.Pool.take", *wait], 8)
        file.cpu([file.location("G1Task::work", mapping="/jdk/lib/server/libjvm.so")], 4)
        file.cpu([file.location("crunch", mapping="/app/libc-client.so.2"), *wait], 2)
        self.file = file.save(self.tmp / "cpu.pb.gz")

    def own(self, *arguments):
        return {row["name"]: row["self"] // MS for row in report("top", *arguments)["functions"]}

    def test_samples_go_to_the_innermost_frame_of_that_code(self):
        for prefix in "com.acme", "com/acme/", "com.acme.*", " com.acme.Cart, com.acme.Shop":
            self.assertEqual(self.own("--mine", prefix, self.file),
                             {"com.acme.Cart.price": 60, "com.acme.Shop.serve": 18, "[other code]": 6}, prefix)
        self.assertRegex(run(SIGWALK, "top", self.file, "--mine=com.acme").stdout,
                         r"com.acme.Cart.price  \(67% in java.util.HashMap.get\)\n")
        self.assertEqual(self.own(self.file, "--mine", "libc-client"), {"crunch": 2, "[other code]": 82})
        self.assertIn("com.acne", self.refused("top", self.file, "--mine", "com.acne"))

    def test_without_a_value_it_is_all_but_the_platform(self):
        for arguments in ["--mine", self.file], [self.file, "--mine"], ["--mine", self.tmp]:
            self.assertEqual(self.own(*arguments), {"com.acme.Cart.price": 60, "org.lib.Json.parse": 10, "crunch": 2,
                                                    "com.acmeco.Pool.take": 8, "[other code]": 4,
                                                    "com.acme.Shop.serve": 0})

    def test_lines(self):
        self.assertEqual(groups(self.file, "--mine", "com.acme", "--by", "line"),
                         {"com.acme.Cart.price com.java:10": 40 * MS, "com.acme.Cart.price com.java:12": 20 * MS,
                          "com.acme.Shop.serve com.java:5": 18 * MS, "[other code]": 6 * MS})

    def test_callers_and_callees_count_recursion_once(self):
        def neighbours(*arguments):
            answer = report("top", *arguments)
            return [{row["name"]: row["total"] // MS for row in answer[member]} for member in ("callers", "callees")]

        self.assertEqual(neighbours(self.file, "--callers", "HashMap"),
                         [{"com.acme.Cart.price": 40, "org.lib.Json.parse": 10}, {}])
        self.assertEqual(neighbours(self.file, "--callers", "HashMap", "--mine", "com.acme")[0],
                         {"com.acme.Cart.price": 40, "com.acme.Shop.serve": 10})
        loop = PprofFile().cpu("main;f;f;g;f;g;f2", 3).cpu("main;f", 1).save(self.tmp / "loop.pb")
        self.assertEqual(neighbours(loop, "--callers", "f"), [{"main": 4, "g": 3}, {"g": 3}])
        self.assertRegex(run(SIGWALK, "top", loop, "--callers", "f").stdout,
                         r"calls\n +1ms +25.00%  \[self\]\n +3ms +75.00%  g\n")
        self.assertIn("nothing", self.refused("top", loop, "--callers", "nothing"))


class RealProcesses(ReportCase):
    def test_deploys_of_a_jvm_with_several_events(self):
        jdk, folder = jdks(17)[0], self.tmp / "prof"
        for version in 1, 2:
            run(*jdk.command("AllocSites", 50, agent=f"dir={folder},event=cpu+alloc+lock,label=version=v{version}"))
        versions = groups(folder, "--by", "version")
        self.assertEqual(set(versions), {"v1", "v2"})
        self.assertEqual(report("top", folder, "--label", "version=v2")["total"], versions["v2"])
        for output in "all.pb.gz", "all.html", "all.jfr":
            run(SIGWALK, "convert", folder, "--from", "15m", "-o", self.tmp / output)
        self.assertNotIn(b"label version", gzip.decompress((self.tmp / "all.pb.gz").read_bytes()))
        run(SIGWALK, "diff", folder, folder, "--from", "+10ms")
        hottest = report("top", folder, "--event", "alloc", "--mine", "--by", "line")["groups"][0]
        self.assertRegex(hottest["name"], r"^AllocSites\.\w+ AllocSites.java:\d+$")

    def spin(self):
        process = self.start([SIGWALK, "record", "-o", self.tmp / "unused.pb.gz", "--", sys.executable, "-c",
                              "import os, select, sys\nprint(os.getpid(), flush=True)\n"
                              "while not select.select([sys.stdin], [], [], 0)[0]: sum(range(10**5))"],
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.addCleanup(process.stdin.close)
        return int(process.stdout.readline())

    def test_a_running_process_is_shown_in_place(self):
        pid = self.spin()
        answer = report("top", "-p", pid, "-d", "1s", "--by", "thread")
        self.assertGreater(answer["samples"], 0)
        self.assertEqual(sum(group["total"] for group in answer["groups"]), answer["total"])
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        watcher = self.start([SIGWALK, "top", "-p", pid], stdout=theirs)
        os.close(theirs)
        shown = b""
        while shown.count(b"\033[H") < 2 or b"function" not in shown:
            self.assertTrue(select.select([ours], [], [], TIMEOUT)[0], shown)
            shown += os.read(ours, 1 << 16)
        watcher.send_signal(signal.SIGINT)
        self.assertEqual(watcher.wait(TIMEOUT), 0)
        self.refused("top", "-p", pid, self.tmp, status=2)
        self.assertIn("no-such-program", self.refused("top", "-p", "no-such-program", status=2))
