"""Every sample keeps its time, wherever it goes."""
import datetime
import gzip
import signal

from always_on import HostCase, environment, merged, wait_for
from harness import BUILD, LIBRARY, SIGWALK, jdks, pprof, read_folded, run, weight
from hosts import PIPES
from pprof_reader import Profile, fields

STALLING = [BUILD / "hosts/sharing", "stall-once"]
RESOLUTION = 1001


def clock_time(ns):
    moment = datetime.datetime.fromtimestamp(ns / 1e9, datetime.timezone.utc)
    return moment.isoformat(timespec="milliseconds")[:-6] + "Z"


def has_times(path):
    return RESOLUTION in fields(gzip.decompress(path.read_bytes()))


class Times(HostCase):
    def stalling(self, options=None, prefix=()):
        """Returns the host once its stall is over, and when that began and ended."""
        loading = {} if options is None else {"LD_PRELOAD": str(LIBRARY), "SIGWALK_OPTIONS": options}
        host = self.start([*prefix, *STALLING], **PIPES, cwd=self.tmp, env=environment(**loading))
        return host, [int(word) for word in host.stdout.readline().split()]

    def assert_stall_alone(self, source, first, last):
        run(SIGWALK, "convert", source, "--from", first, "--to", last, "-o", "cut.folded", cwd=self.tmp)
        stacks = read_folded(self.tmp / "cut.folded")
        own = sum(count for stack, count in stacks.items() if "stall" in stack)
        self.assertGreaterEqual(own, 0.9 * weight(stacks), stacks)
        self.assertGreaterEqual(own, 17, "of about 20")

    def test_a_stall_is_cut_out_of_a_file(self):
        for name, options, prefix in (("own.pb.gz", "out=own.pb.gz", []),
                                      ("record.pb.gz", None, [SIGWALK, "record", "-o", "record.pb.gz", "--"])):
            with self.subTest(name):
                host, stall = self.stalling(options, prefix)
                host.communicate("\n")
                self.assert_stall_alone(name, *map(clock_time, stall))
                start = Profile(self.tmp / name).start
                self.assert_stall_alone(name, *(f"+{ns / 1e9 - start:.3f}s" for ns in stall))

    def test_a_stall_is_cut_out_of_the_recent_past_and_the_dir_of_a_killed_process(self):
        host, stall = self.stalling(f"dir={self.dir}")
        run(SIGWALK, "dump", "-p", host.pid, "--last", "1h", "-o", "past.pb.gz", cwd=self.tmp)
        self.assert_stall_alone("past.pb.gz", *map(clock_time, stall))
        wait_for(lambda: any(self.dir.glob("*.journal")) and merged(self.dir).end > stall[1] / 1e9)
        host.send_signal(signal.SIGKILL)
        host.wait()
        self.assertEqual({path.suffix for path in self.dir.iterdir()}, {".journal"})
        self.assert_stall_alone(self.dir, *map(clock_time, stall))

    def test_sleeps_have_times_too(self):
        script = "import time; time.sleep(0.5); print(time.time_ns()); time.sleep(0.5); print(time.time_ns())"
        done = run(SIGWALK, "record", "-e", "wall", "-o", "wall.pb.gz", "--", "/usr/bin/python3", "-Sc", script,
                   cwd=self.tmp)
        first, last = map(int, done.stdout.split())
        run(SIGWALK, "convert", "wall.pb.gz", "--from", clock_time(first), "--to", clock_time(last), "-o", "cut.pb.gz",
            cwd=self.tmp)
        self.assertAlmostEqual(Profile(self.tmp / "cut.pb.gz").total("wall") / (last - first), 1, delta=0.3)

    def test_times_off_leaves_them_out_of_one_recording(self):
        host = self.puppet(f"dir={self.dir},out=off.pb.gz,times=off")
        for name, arguments in ("on", []), ("dropped", ["--times", "off"]):
            run(SIGWALK, "record", "-p", host.pid, "-d", "100ms", "-o", self.tmp / f"{name}.pb.gz", *arguments)
        run(SIGWALK, "start", "-p", host.pid)
        run(SIGWALK, "stop", "-p", host.pid, "--times", "off", "-o", self.tmp / "stopped.pb.gz")
        host.finish()
        self.assertEqual([path.name for path in [*self.tmp.glob("*.gz"), *self.dir.iterdir()] if has_times(path)],
                         ["on.pb.gz"])

    def test_they_cost_four_bytes_at_most_and_pprof_reads_past_them(self):
        timed, plain = self.tmp / "timed.pb.gz", self.tmp / "plain.pb.gz"
        for interval in "1ms", "10ms":
            with self.subTest(interval):
                run(*jdks(17)[0].command("CpuSplit", 3, agent=f"out={timed},interval={interval}"))
                run(SIGWALK, "convert", timed, "--times", "off", "-o", plain)
                self.assertEqual((has_times(timed), has_times(plain)), (True, False))
                self.assertLessEqual(timed.stat().st_size - plain.stat().st_size, 4 * Profile(timed).total("samples"))
                self.assertEqual(pprof("-traces", timed), pprof("-traces", plain))
