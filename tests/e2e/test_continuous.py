"""Rotation, retention, the recent past, and what the disk and the host can do to them."""
import concurrent.futures
import os
import random
import resource
import shutil
import time

from always_on import HostCase, kill_after, merged, wait_for, windows
from harness import SIGWALK, jdks, read_folded, run, weight
from hosts import footprint
from pprof_reader import Profile


class RotationTest(HostCase):
    def test_windows_add_up_to_exactly_what_a_single_recording_holds(self):
        host = self.puppet(f"dir={self.dir},every=100ms,interval=1ms,service=my shop,label=zone=b,out=whole.pb.gz")
        host.do("import ctypes; name = lambda text: ctypes.CDLL(None).prctl(15, text)")
        # The two readers join and leave at different moments, so only a thread between those is compared.
        host.do("import threading; thread = threading.Thread(target=lambda: [name(b'measured'), "
                "[sum(range(20000)) for _ in range(3000)]]); thread.start(); thread.join()")
        count = len(windows(self.dir))
        wait_for(lambda: len(windows(self.dir)) > count + 2)
        self.assertEqual(host.finish(), 0)

        def measured(profile):
            return sum(sample.values[1] for sample in profile.samples if sample.labels.get("thread") == "measured")

        profiles = [Profile(path) for path in windows(self.dir)]
        self.assertGreater(sum(measured(profile) > 0 for profile in profiles), 1)
        self.assertEqual(sum(map(measured, profiles)), measured(Profile(self.tmp / "whole.pb.gz")))
        self.assert_no_gaps(profiles)
        self.assertLessEqual({"service: my shop", f"pid: {host.pid}", "label zone: b"}, set(profiles[0].comments))
        for path in self.dir.iterdir():
            utc = time.strftime("%Y%m%dT%H%M", time.gmtime(Profile(path).start))
            self.assertRegex(path.name, rf"^my_shop\.cpu\.{host.pid}\.{utc}\d\d\.\d{{6}}Z\.pb\.gz$")
        self.assertEqual(host.messages(), [])

    def test_a_jvm_is_named_after_its_program_and_expires_its_earlier_runs(self):
        command = jdks(17)[0].command("CpuSplit", 0, agent=f"dir={self.dir},keep=1h,event=cpu+wall")
        self.assertEqual(self.launch(command).finish(), 0)
        (self.dir / "CpuSplit.cpu.notes.pb.gz").touch()
        earlier = set(self.dir.iterdir())
        for path in earlier:
            os.utime(path, (0, time.time() - 7200))
        self.assertEqual(self.launch(command).finish(), 0)
        now = set(self.dir.iterdir())
        self.assertEqual([path.name for path in now & earlier], ["CpuSplit.cpu.notes.pb.gz"])
        self.assertEqual({tuple(path.name.split(".")[:2]) for path in now - earlier},
                         {("CpuSplit", "cpu"), ("CpuSplit", "wall")})

    def test_endless_rotation_holds_descriptors_and_disk_level(self):
        host = self.puppet(f"dir={self.dir},every=10ms,max-size=20k,listen=0")
        before = footprint(host.pid).descriptors
        wait_for(lambda: host.metric("files_written_total") >= 150)
        self.assertLess(footprint(host.pid).descriptors, before + 10)
        self.assertEqual(host.finish(), 0)
        self.assertLessEqual(sum(path.stat().st_size for path in self.dir.iterdir()), 20 << 10)

    def test_an_unusable_directory_is_refused_at_the_start(self):
        self.dir.touch()
        self.assertIn("is not a directory", self.refusal(f"dir={self.dir}"))

    def test_dump_last_gives_only_the_recent_past(self):
        host = self.puppet(f"dir={self.dir}")
        host.do("import time, zlib; data = os.urandom(1 << 20); start = time.process_time()")
        host.do("while time.process_time() < start + 0.3: zlib.compress(data)")
        since = time.time()
        wait_for(lambda: any(self.dir.glob("*.journal")) and merged(self.dir).end > since)
        since = time.time()
        wait_for(lambda: merged(self.dir).end > since + 0.5)
        run(SIGWALK, "dump", "-p", host.pid, "--last", "500ms", "-o", self.tmp / "last.folded")
        run(SIGWALK, "dump", "-p", host.pid, "--last", "5m", "-o", self.tmp / "all.folded")
        self.assertEqual(weight(read_folded(self.tmp / "last.folded"), "deflate"), 0)
        self.assertGreater(weight(read_folded(self.tmp / "all.folded"), "deflate"), 15)


class CrashTest(HostCase):
    def test_kill_9_loses_under_a_second_and_the_next_run_recovers_the_journal(self):
        runs = [(random.uniform(0, 3), self.tmp / every, every) for every in ("100ms", "1500ms", "60s")]
        jdks(17)[0].classpath  # compiles the workloads once, before the threads need them
        with concurrent.futures.ThreadPoolExecutor(len(runs)) as pool:
            for loss in pool.map(lambda arguments: kill_after(*arguments), runs):
                self.assertLess(loss.cpu, 1, runs)
                self.assertGreater(loss.cpu, -0.2, runs)

        [journal] = runs[-1][1].glob("*.journal")
        cpu = merged(journal.parent).cpu
        self.assertEqual(self.puppet(f"dir={journal.parent},service=CpuSplit").finish(), 0)
        self.assertFalse(journal.exists())
        self.assertEqual(Profile(journal.with_suffix(".pb.gz")).cpu, cpu)


class HazardTest(HostCase):
    def test_a_full_disk_logs_once_and_loses_nothing(self):
        host = self.puppet(f"dir={self.dir},every=100ms,listen=0")
        # Python ignores the signal that comes with this limit; most hosts would die of it.
        host.do("import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)")
        usual = resource.prlimit(host.pid, resource.RLIMIT_FSIZE)
        wait_for(lambda: windows(self.dir))
        resource.prlimit(host.pid, resource.RLIMIT_FSIZE, (20, usual[1]))
        wait_for(lambda: host.metric("write_failures_total") >= 5)
        count = len(windows(self.dir))
        resource.prlimit(host.pid, resource.RLIMIT_FSIZE, usual)
        wait_for(lambda: len(windows(self.dir)) > count + 1)
        self.assertEqual(host.finish(), 0)
        self.assertEqual(sorted(self.dir.iterdir()), windows(self.dir))
        self.assert_no_gaps([Profile(path) for path in windows(self.dir)])
        self.assertEqual(len(wait_for(host.messages)), 1, host.messages())
        self.assertIn("File too large", host.messages()[0])

    def test_a_vanished_directory_logs_once_and_comes_back(self):
        host = self.puppet("dir=profiles,every=100ms")
        host.do("os.chdir('/')")
        for attempt in range(2):
            wait_for(lambda: windows(self.dir))
            shutil.rmtree(self.dir.rename(self.tmp / f"gone-{attempt}"), ignore_errors=True)
        wait_for(lambda: windows(self.dir))
        self.assertEqual(host.finish(), 0)
        self.assertEqual(len([line for line in wait_for(host.messages) if "vanished" in line]), 1, host.messages())

    def test_descriptors_that_the_host_reuses_are_left_alone(self):
        host = self.puppet(f"dir={self.dir},listen=0,engine=timer")
        wait_for(lambda: any(self.dir.glob("*.journal")))
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            scrape = pool.submit(host.get, "/debug/pprof/profile?seconds=1")
            wait_for(lambda: host.serving_threads() or scrape.done())
            host.do("mine = os.open('mine', os.O_RDWR | os.O_CREAT); os.write(mine, b'x' * 99); os.lseek(mine, 7, 0)")
            host.do("[os.dup2(mine, number) for number in range(3, 100)]")
            self.assertEqual(scrape.result().status, 200)
        since = time.time()
        wait_for(lambda: merged(self.dir).end > since + 1)
        self.assertEqual(host.get("/metrics").status, 200)
        self.assertEqual(host.do("result = {os.lseek(number, 0, 1) for number in range(3, 100)}"), "{7}")
        self.assertEqual(host.finish(), 0)
        self.assertEqual((self.tmp / "mine").read_text(), "x" * 99)

    def test_the_child_of_a_fork_keeps_neither_the_port_nor_the_journal(self):
        host = self.puppet(f"dir={self.dir},listen=0")
        journal = wait_for(lambda: list(self.dir.glob("*.journal")))[0]
        host.do("import signal; busy = False; ready, tell = os.pipe()")
        host.do("child = os.fork(); child or (os.write(tell, b'!'), signal.pause())")
        child = int(host.do("os.read(ready, 1); result = child"))
        self.addCleanup(os.kill, child, 9)
        port = host.port
        host.process.kill()
        host.process.wait()
        self.assertEqual(self.puppet(f"dir={self.dir},listen={port}").finish(), 0)
        self.assertFalse(journal.exists())
