"""`sigwalk spans`, on profiles whose every sample is known."""
from harness import SIGWALK, run
from pprof_file import MS, SECOND, WALL, PprofFile
from test_accounts import spans
from test_reports import NOON, ReportCase

NOTHING = dict.fromkeys(["running", "runnable", "paused", "lock", "waiting"], 0)


def window(second):
    return PprofFile(time=NOON + second * SECOND, duration=SECOND, types=WALL, period=10 * MS)


class SpanList(ReportCase):
    def save_windows(self):
        """A checkout of 200 ms begins in the first, and ends in the second."""
        first, second = window(0), window(1)
        request = first.span("checkout", 900, 100, trace="abc", has_ended=False, identity=1)
        first.ticks("parse", range(900, 920, 10), request, state="running", thread="web-1")
        first.ticks("parse", range(920, 950, 10), request, state="running", waits_for="cpu", thread="web-1")
        first.ticks("parse", range(950, 960, 10), request, state="running", waits_for="throttling", thread="web-1")
        first.ticks("query", range(960, 1000, 10), first.span("sql", 960, 40, request, identity=2), state="sleeping")
        request = second.span("checkout", -100, 200, trace="abc", identity=1)
        second.ticks("reserve", range(0, 70, 10), request, state="sleeping", blocked="true", thread="web-1")
        second.ticks("new", range(70, 100, 10), request, state="sleeping", waits_for="pause", thread="web-1")
        second.ticks("find", range(500, 505, 10), second.span("search\x1b", 500, 5, identity=3), state="running")
        first.save(self.tmp / "1.pb.gz")
        second.save(self.tmp / "2.pb.gz")

    def test_an_account_is_of_all_the_windows_and_of_the_spans_inside(self):
        self.save_windows()
        checkout, sql, _ = spans(self.tmp)["spans"]
        self.assertEqual(checkout, {
            "name": "checkout", "trace_id": "abc", "start_ns": NOON + 900 * MS, "duration_ns": 200 * MS,
            "account": {"running": 20 * MS, "runnable": 40 * MS, "paused": 30 * MS, "lock": 70 * MS,
                        "waiting": 40 * MS},
            "throttled_ns": 10 * MS, "unknown_ns": 0, "ended": True})
        self.assertEqual(sql["account"], NOTHING | {"waiting": 40 * MS})
        text = run(SIGWALK, "spans", self.tmp).stdout
        self.assertRegex(text, r"^ +200ms  checkout +\S+:00\.900Z   "
                               r"20 running, 40 runnable \(10 throttled\), 30 paused, 70 lock, 40 waiting   abc\n")
        self.assertIn("search\\x1b", text)
        self.assertRegex(run(SIGWALK, "spans", self.tmp / "1.pb.gz").stdout, r"^ +>100ms  checkout")

    def test_filters_choose_spans_and_leave_their_accounts_whole(self):
        self.save_windows()
        everything = {span["name"][:6]: span for span in spans(self.tmp)["spans"]}
        for filters, names in (("--slower-than 150ms", "checko"), ("--span sql", "sql"), ("--span ABC", "checko"),
                               ("--thread web", "checko"), ("--focus query", "checko sql"), ("-n 1", "checko"),
                               ("--from +1.05s", "checko search"), ("--to +0.93s", "checko"), ("--slower-than 1h", "")):
            self.assertEqual(spans(self.tmp, *filters.split())["spans"], [everything[name] for name in names.split()],
                             filters)

    def test_short_spans_stand_for_those_that_no_sample_met(self):
        made = window(0)
        for number, length in enumerate([1] * 10 + [50] * 3):
            made.ticks("f", [60 * number], made.span("get", 60 * number, length), state="running")
        self.assertEqual(spans(made.save(self.tmp / "1.pb.gz"))["names"], [
            {"name": "get", "sampled": 13, "count": 103, "median_ns": MS, "p99_ns": 50 * MS, "main_cause": "running"}])

    def test_cpu_alone_leaves_the_rest_unknown(self):
        made = PprofFile(time=NOON, duration=SECOND)
        path = made.ticks("f", [5], made.span("get", 0, 100)).save(self.tmp / "cpu.pb.gz")
        span, = spans(path)["spans"]
        self.assertEqual((span["account"], span["unknown_ns"]), (NOTHING | {"running": 10 * MS}, 90 * MS))
        self.assertIn("event=wall", run(SIGWALK, "spans", path).stderr)
        self.assertIn("no profile is of the event wall", self.refused("top", path, "--blame"))
        self.assertIn("is for the event wall", self.refused("top", path, "--blame", "--event", "lock", status=2))
        self.assertIn("no sample is in a span", self.refused("spans", PprofFile().ticks("f", [1]).save(path)))
