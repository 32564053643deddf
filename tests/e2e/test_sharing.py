"""sigwalk shares no descriptor, stream or lock with its host, and nothing of ours that is stuck holds it up."""
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

from always_on import HostCase, environment, merged, wait_for, windows
from harness import BUILD, LIBRARY, SIGWALK, TIMEOUT, jdks, run
from hosts import OBEDIENT, PIPES, names, share, status, tell
from pprof_reader import Profile
from pyroscope import STALL, Pyroscope

SHARING = BUILD / "hosts/sharing"
EAGER = BUILD / "native/libeager.so"


def preloaded(options, **variables):
    return environment(LD_PRELOAD=str(LIBRARY), SIGWALK_OPTIONS=options, **variables)


class Descriptors(HostCase):
    def storm(self, name, options=None, prefix=()):
        """What a million random calls gave the host, and what its files then held."""
        folder = self.tmp / name
        folder.mkdir()
        loading = [] if options is None else ["env", f"LD_PRELOAD={LIBRARY}", f"SIGWALK_OPTIONS={options}"]
        host = self.launch(["env", "-C", folder, *prefix, *loading, SHARING, "descriptor-storm"])
        if options is not None:
            host.port
        host.process.stdin.write("\n")
        host.process.stdin.flush()
        os.set_blocking(host.process.stdout.fileno(), options is None)
        scrapes = 0
        while not (seen := host.process.stdout.readline()):
            scrapes += host.get("/debug/pprof/profile?seconds=0.02").status == 200
        if options is not None:
            self.assertGreater(scrapes, 0)
            self.assertEqual(status(host.pid)["state"], "sampling")
        host.do("")
        self.assertEqual(host.finish(), 0)
        return seen, {path.name: path.read_bytes() for path in folder.iterdir()}

    def test_a_million_random_calls_get_the_same_numbers_and_bytes(self):
        alone = self.storm("alone")
        self.assertEqual(len(alone[1]), 3)
        for name, engine, prefix in (("timer", "timer", []), ("perf", "perf", []),
                                     ("filtered", "timer", [SHARING, "without-close-range"])):
            with self.subTest(name):
                if engine == "perf" and run("true", env=preloaded("engine=perf"), cwd=self.tmp, check=False).returncode:
                    self.skipTest("perf events are not allowed here")
                # Its failures make lines, while the host's number 2 is one file after another.
                server = self.enterContext(Pyroscope([200, 400] * 100)).up()
                profiles = self.tmp / f"{name}-profiles"
                options = f"engine={engine},interval=1ms,dir={profiles},every=20ms,listen=0,push={server.url}"
                self.assertEqual(self.storm(name, options, prefix), alone)
                self.assertGreater(len(windows(profiles)), 5)
                self.assertGreater(merged(profiles).cpu, 0.1)
                self.assertTrue(server.accepted)

    def test_the_hosts_table_holds_nothing_of_ours(self):
        host = self.puppet(f"dir={self.dir},every=50ms,listen=0")
        wait_for(lambda: windows(self.dir))
        self.enterContext(socket.create_connection(("127.0.0.1", host.port)))
        self.assertEqual(sorted(os.listdir(f"/proc/{host.pid}/fd")), ["0", "1", "2"])

    def test_a_script_reads_its_own_descriptor_3(self):
        (self.tmp / "data").write_text("line\n" * 20)
        script = """for ((round = 0; round < 4000; round++)); do
            exec 3<data; n=0; while read -r -u 3 _; do n=$((n + 1)); done; exec 3<&-
            [ $n = 20 ] || exit 1
        done"""
        for _ in range(4):
            run(SIGWALK, "record", "-i", "1ms", "-o", "out.pb.gz", "--", "bash", "-c", script, cwd=self.tmp)
            self.assertGreater(Profile(self.tmp / "out.pb.gz").cpu, 0.05)

    def test_a_pipe_that_the_host_closes_reaches_its_end(self):
        host = self.start([OBEDIENT, "load", LIBRARY, "start", "listen=0", "pause"], **PIPES, cwd=self.tmp)
        self.assertIn("listening on", host.stderr.readline())
        ours = [os.readlink(f"/proc/{host.pid}/fd/{number}") for number in range(3)]

        def holders():
            """The tables in which the host's streams are."""
            found = set()
            for task in os.listdir(f"/proc/{host.pid}/task"):
                links = run("ls", "-l", f"/proc/{host.pid}/task/{task}/fd", check=False).stdout
                if any(stream in links for stream in ours):
                    found.add(run("cat", f"/proc/{host.pid}/task/{task}/comm", check=False).stdout.strip())
            return found

        wait_for(lambda: holders() == {"obedient", "sigwalk-host"})


class Stuck(HostCase):
    """Each output here is stuck for good, so a host that waited for it would never go on."""

    def assert_goes_on(self, host):
        output, _ = host.communicate("\n", timeout=TIMEOUT)
        self.assertEqual(host.returncode, 0)
        # The promise is one second. This is far from it, and from waiting out a timeout.
        self.assertLess(time.monotonic() - int(output) / 1e9, 2.9)

    def host(self, options, *scenario):
        return self.start([SHARING, *scenario], **PIPES, cwd=self.tmp, env=preloaded(options))

    def test_a_full_fifo(self):
        os.mkfifo(self.tmp / "out.folded")
        fifo = self.enterContext(open(os.open(self.tmp / "out.folded", os.O_RDWR | os.O_NONBLOCK), "wb", 0))
        while fifo.write(b"x" * 4096):
            pass
        host = self.host("out=out.folded,duration=100ms,interval=1ms", "beside-stuck-output")
        wait_for(lambda: run(SIGWALK, "status", "-p", host.pid, check=False).returncode == 0)
        wait_for(lambda: [each["state"] for each in status(host.pid)["recording_list"]] == ["ended"])
        self.assert_goes_on(host)

    def test_a_silent_server(self):
        server = self.enterContext(Pyroscope([STALL] * 100)).up()
        host = self.host(f"push={server.url},every=50ms", "beside-stuck-output")
        wait_for(lambda: server.attempts)
        self.assert_goes_on(host)

    def test_a_directory_that_hangs(self):
        self.assert_goes_on(self.host("dir=slow,every=50ms", "beside-stuck-files", BUILD / "native/libplugin-a.so"))

    def test_a_symbol_file_that_hangs(self):
        library = shutil.copy(BUILD / "native/libplugin-a.so", self.tmp / "slow.so")
        self.assert_goes_on(self.host("out=out.pb.gz", "beside-stuck-files", library))

    def test_a_stuck_directory_does_not_hold_up_another_sink(self):
        server = self.enterContext(Pyroscope()).up()
        host = self.host(f"dir=slow,every=50ms,push={server.url},out=whole.pb.gz", "beside-stuck-files",
                         BUILD / "native/libplugin-a.so")
        self.assert_goes_on(host)
        pushed = sum(push.profile.cpu for push in server.accepted)
        self.assertGreater(pushed, 0.15)
        self.assertAlmostEqual(pushed, Profile(self.tmp / "whole.pb.gz").cpu, delta=0.001)

    def script_under_record(self):
        """It runs each line that it is told."""
        record = self.start([SIGWALK, "record", "-o", "out.folded", "--", "bash", "-c",
                             'while read -r line; do eval "$line"; done'], **PIPES, cwd=self.tmp)
        return record, re.search(r"collector=([^:]*)", tell(record, "echo $SIGWALK_OPTIONS"))[1]

    def assert_children_run(self, record):
        started = time.monotonic()
        self.assertEqual(tell(record, f"for i in {{1..20}}; do {OBEDIENT} first 30; /bin/true; done; echo done"),
                         "done")
        self.assertLess(time.monotonic() - started, 14, "each would have waited for most of a second")

    def assert_children_counted(self, record):
        record.communicate("", timeout=TIMEOUT)
        self.assertEqual(record.returncode, 0)
        self.assertAlmostEqual(sum(share(path, "burn_first") for path in self.tmp.glob("out*")), 60, delta=20)

    def test_a_record_that_is_stopped(self):
        record, _ = self.script_under_record()
        record.send_signal(signal.SIGSTOP)
        self.assert_children_run(record)
        record.send_signal(signal.SIGCONT)
        self.assert_children_counted(record)

    def test_silent_clients_of_the_collector(self):
        record, name = self.script_under_record()
        for count in range(100):
            client = self.enterContext(socket.socket(socket.AF_UNIX))
            client.connect("\0" + name)
            client.send(b"\1" * (count % 3))
        self.assert_children_run(record)
        self.assert_children_counted(record)


class Loader(HostCase):
    def test_a_constructor_forks_and_starts_a_thread_while_we_start(self):
        for options in "out=out.pb.gz", "listen=0":
            with self.subTest(options):
                run(SHARING, "constructors", EAGER, options, env=preloaded("idle"), cwd=self.tmp)

    def test_a_constructor_starts_us(self):
        for name, options in ("plain", ""), ("serving", ",listen=0"):
            with self.subTest(name):
                run(SHARING, "load-and-burn", EAGER, cwd=self.tmp,
                    env=preloaded("idle", START=f"out={name}.folded{options}"))
                self.assertGreater(share(self.tmp / f"{name}.folded", "load_and_burn"), 10)

    def test_a_constructor_that_is_the_first_to_start_us_hardly_waits(self):
        """It holds the loader's lock, which a thread of ours wants for libunwind in a host that has two."""
        script = ("import ctypes, threading; threading.Thread(target=threading.Event().wait, daemon=True).start(); "
                  f"ctypes.CDLL('{LIBRARY}', ctypes.RTLD_GLOBAL); ctypes.CDLL('{EAGER}')")
        done = run(sys.executable, "-c", script, cwd=self.tmp, env=environment(START="out=out.folded"))
        self.assertEqual((done.stderr, names(self.tmp)), ("", ["out.folded"]))

    def copy(self):
        (self.tmp / "other").mkdir()
        return shutil.copy(LIBRARY, self.tmp / "other")

    def test_a_jvm_with_two_copies_counts_nothing_twice(self):
        command = jdks(21)[0].command("CpuSplit", 1, flags=[f"-agentpath:{self.copy()}=out=own.pb.gz"])
        record = self.start([SIGWALK, "record", "-o", "out.pb.gz", "--", *command], cwd=self.tmp,
                            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        usage = os.wait4(record.pid, 0)[2]
        for name in "out.pb.gz", "own.pb.gz":
            self.assertAlmostEqual(Profile(self.tmp / name).cpu / (usage.ru_utime + usage.ru_stime), 1, delta=0.15)

    def test_two_preloaded_copies_sample_once(self):
        run(OBEDIENT, "first", 300, cwd=self.tmp,
            env=environment(LD_PRELOAD=f"{LIBRARY}:{self.copy()}", SIGWALK_OPTIONS=f"dir={self.dir}"))
        self.assertEqual(len(windows(self.dir)), 1)
        self.assertAlmostEqual(merged(self.dir).cpu, 0.3, delta=0.05)

    def test_a_second_copy_drives_the_first(self):
        done = run(OBEDIENT, "load", self.copy(), "first", 100, "stop", "second", 100, cwd=self.tmp,
                   env=preloaded("out=out.folded"))
        self.assertEqual(done.stdout, "stop 0\n")
        self.assertGreater(share(self.tmp / "out.folded", "burn_first"), 5)
        self.assertEqual(share(self.tmp / "out.folded", "burn_second"), 0)

    def test_a_hosts_name_decides_nothing(self):
        program = shutil.copy(OBEDIENT, self.tmp / "sigwalk-demo")
        done = run(SIGWALK, "record", "-o", "out.folded", "-e", "cpu", "--", program, "pthread_exit", "first", 1500,
                   "exit", 7, cwd=self.tmp, check=False)
        self.assertEqual(done.returncode, 7)
        self.assertGreater(share(self.tmp / "out.folded", "burn_first"), 130)


class Checkpoints(HostCase):
    def test_a_restored_host_has_its_descriptors_to_itself(self):
        (self.tmp / "hosts").touch()
        done = run(SHARING, "restored", self.tmp / "hosts", env=preloaded(f"dir={self.dir}"))
        self.assertEqual((self.tmp / "hosts").read_bytes(), b"")
        self.assertIn("restored from a checkpoint", done.stderr)
        self.assertGreater(merged(self.dir).cpu, 0.25)


class Lines(HostCase):
    """An output whose directory has gone makes a line."""

    def shell(self, script, options):
        (self.tmp / "gone").mkdir(exist_ok=True)
        return run("bash", "-c", script, cwd=self.tmp, env=preloaded(options))

    def test_a_descendant_says_nothing_in_what_a_script_captures(self):
        done = self.shell(f'rmdir gone; echo "[$({OBEDIENT} first 50 2>&1)]"; {OBEDIENT} first 50; true',
                          "out=gone/out.pb.gz")
        self.assertEqual(done.stdout, "[]\n")
        self.assertRegex(done.stderr, r"^sigwalk: cannot write \S*gone/out.pb.gz: No such file or directory\n$")

    def test_nor_does_the_first_process_once_its_stderr_is_another_file(self):
        for script in f"rmdir gone; exec {OBEDIENT} first 50 2>own", "rmdir gone; exec 2>own":
            with self.subTest(script):
                done = self.shell(script, "out=gone/out.pb.gz")
                self.assertEqual((done.stderr, (self.tmp / "own").read_text()), ("", ""))

    def test_under_record_lines_go_to_its_stderr(self):
        done = run(SIGWALK, "record", "--dir", "dir", "--", "bash", "-c",
                   f'echo "[$(SIGWALK_OPTIONS+=,signal=KILL {OBEDIENT} first 50 2>&1)]"', cwd=self.tmp)
        self.assertEqual(done.stdout, "[]\n")
        self.assertRegex(done.stderr, r"sigwalk: process \d+ is not profiled: .*signal")

    def test_a_subshell_that_calls_exec_as_we_start_in_it_captures_only_its_own(self):
        script = """for ((round = 0; round < 400; round++)); do
            got=$( { until=$((${EPOCHREALTIME/./} + 4500 + RANDOM % 1500))
                     while ((${EPOCHREALTIME/./} < until)); do :; done; exec /bin/echo hello; } 2>&1 )
            [ "$got" = hello ] || { echo "$got"; exit 1; }
        done"""
        run(SIGWALK, "record", "-o", "out.pb.gz", "--", "bash", "-c", script, cwd=self.tmp,
            env=environment(LC_ALL="C"))

    def test_log_takes_the_lines_of_every_process(self):
        (self.tmp / "lines").write_text("earlier\n")
        done = self.shell(f"rmdir gone; {OBEDIENT} first 50; true", "out=gone/out.pb.gz,log=lines")
        self.assertEqual(done.stderr, "")
        earlier, *lines = (self.tmp / "lines").read_text().splitlines()
        found = [re.fullmatch(r"\d{8}T\d{6}Z (\d+) sigwalk: cannot write \S*gone/out.*", line) for line in lines]
        self.assertEqual(earlier, "earlier")
        self.assertGreaterEqual(len({match[1] for match in found}), 2)

    def test_a_log_that_cannot_be_written_is_refused(self):
        done = run("true", cwd=self.tmp, env=preloaded("log=missing/lines"), check=False)
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, r"log: cannot write \S*missing/lines: No such file")
        self.assertEqual(names(self.tmp), [])
