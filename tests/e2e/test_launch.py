"""Launched programs: however they end there is a profile, and they behave as they would alone."""
import gzip
import os
import pty
import shlex
import shutil
import signal
import subprocess
import unittest

from harness import LIBRARY, SIGWALK, TIMEOUT, Case, jdks, read_folded, run
from hosts import OBEDIENT, PIPES, names, preloaded, share, status, tell, wait_for

RECORD = [SIGWALK, "record", "-i", "1ms", "-o", "cpu.folded", "--"]
OPTIONS = "interval=1ms,out=cpu.folded"


class Launch(Case):
    def setUp(self):
        super().setUp()
        self.out = self.tmp / "cpu.folded"

    def record(self, *command, **options):
        return run(*RECORD, *command, cwd=self.tmp, **options)

    def assert_holds(self, path, function, millis):
        self.assertAlmostEqual(share(path, function), millis, delta=millis / 2)

    def children(self):
        return list(self.tmp.glob("cpu-*.folded"))


class Record(Launch):
    def test_streams_and_exit_status_pass_through(self):
        done = self.record("sh", "-c", "cat; echo complaint >&2; exit 42", input="hello\n", check=False)
        self.assertEqual((done.returncode, done.stdout), (42, "hello\n"))
        self.assertRegex(done.stderr, r"\Acomplaint\nsigwalk: cpu: \d+ samples, [\d.]+% broken, [\d.]+% lost, in /")

    def test_a_command_that_cannot_run_gives_the_shells_status(self):
        for command, expected in (("no-such-program", 127), ("/dev/null", 126)):
            done = self.record(command, check=False)
            self.assertEqual(done.returncode, expected)
            self.assertRegex(done.stderr, rf"\Asigwalk: cannot run {command}: .*\n\Z")
        self.assertEqual(names(self.tmp), [])

    def test_signal_dispositions_and_the_mask_are_the_hosts_own(self):
        def unusual():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        self.assertEqual(self.record(OBEDIENT, "signals", preexec_fn=unusual).stdout,
                         run(OBEDIENT, "signals", preexec_fn=unusual).stdout)

    def test_a_fatal_signal_is_passed_on_and_leaves_a_profile(self):
        for number in (signal.SIGTERM, signal.SIGINT):
            record = self.start([*RECORD, OBEDIENT, "first", 200, "pause"], cwd=self.tmp, **PIPES,
                                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
            record.stdout.readline()
            record.send_signal(number)
            self.assertEqual(record.wait(TIMEOUT), -number)
            self.assert_holds(self.out, "burn_first", 200)
            self.out.unlink()

    def test_ctrl_c_on_a_terminal_leaves_a_profile(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        record = self.start(["setsid", "--ctty", "env", "--default-signal", *RECORD, OBEDIENT, "pause", "first", 10**6],
                            cwd=self.tmp, **PIPES | {"stdin": terminal})
        pid = int(record.stdout.readline())
        os.write(keyboard, b"\n")
        wait_for(lambda: status(pid)["samples"] > 300)
        os.write(keyboard, b"\x03")
        self.assertEqual(record.wait(TIMEOUT), -signal.SIGINT)
        self.assertGreater(share(self.out, "burn_first"), 100)

    def test_exec_and_quick_exit_keep_the_samples_and_the_total(self):
        done = self.record(OBEDIENT, "first", 300, "exec", "second", 300, "_exit", 7, check=False)
        self.assertEqual((done.returncode, names(self.tmp)), (7, ["cpu.folded"]))
        self.assert_holds(self.out, "burn_first", 300)
        self.assert_holds(self.out, "burn_second", 300)
        self.assertGreater(sum(read_folded(self.out).values()), 590)

    def test_a_command_that_ends_at_once_has_its_file(self):
        self.record(OBEDIENT, "_exit", 0)
        self.assertEqual(names(self.tmp), ["cpu.folded"])

    def test_a_forked_child_has_its_own_profile(self):
        self.record(OBEDIENT, "first", 100, "fork", "second", 300, "_exit", 0, "first", 100)
        child, = self.children()
        self.assert_holds(self.out, "burn_first", 200)
        self.assert_holds(child, "burn_second", 300)
        self.assertEqual((share(self.out, "burn_second"), share(child, "burn_first")), (0, 0))

    def test_a_daemon_outlives_the_command_and_writes_its_own_profile(self):
        record = self.start([*RECORD, OBEDIENT, "first", 100, "daemon", "close", "pause", "second", 200],
                            cwd=self.tmp, **PIPES)
        daemon = self.tmp / f"cpu-{int(record.stdout.readline())}.folded"
        self.assertEqual(record.wait(TIMEOUT), 0)
        tell(record)
        self.assert_holds(daemon, "burn_second", 200)
        self.assert_holds(self.out, "burn_first", 100)

    def test_a_duration_writes_the_file_while_the_command_runs_on(self):
        record = self.start([SIGWALK, "record", "-d", "50ms", "-o", self.out, OBEDIENT, "pause", "first", 50], **PIPES)
        wait_for(self.out.exists)
        record.communicate("\n", TIMEOUT)
        self.assertEqual((record.returncode, share(self.out, "burn_first")), (0, 0))

    def test_a_java_event_in_a_native_program_is_explained(self):
        self.assertIn("needs a JVM", run(SIGWALK, "record", "-e", "alloc", OBEDIENT, cwd=self.tmp).stderr)

    def test_a_static_program_is_named_as_such(self):
        run("gcc", "-static", "-xc", "-o", self.tmp / "static", "-", input="int main(void) { return 0; }")
        done = self.record("./static", check=False)
        self.assertEqual(done.returncode, 1)
        self.assertIn("statically linked", done.stderr)

    @unittest.skipUnless(os.getuid() == 0, "needs root")
    def test_a_setuid_program_is_named_as_such(self):
        program = shutil.copy(OBEDIENT, self.tmp)
        os.chown(program, 65534, 65534)
        os.chmod(program, 0o4755)
        if os.statvfs(program).f_flag & os.ST_NOSUID:
            self.skipTest("the temporary directory is mounted nosuid")
        done = self.record(program, "exit", 3, check=False)
        self.assertEqual(done.returncode, 3)
        self.assertIn("is setuid", done.stderr)


class Preload(Launch):
    def preload(self, *command, options=OPTIONS, **more):
        return run(*command, env=preloaded(options), cwd=self.tmp, **more)

    def test_children_never_overwrite_the_parent_wherever_they_go(self):
        self.preload("bash", "-c", f"cd /; {OBEDIENT} first 100 fork second 200 exit 0; exec {OBEDIENT} second 50")
        self.assertEqual(sorted((share(path, "burn_first") > 0, share(path, "burn_second") > 0)
                                for path in self.children() if share(path, "burn_")), [(False, True), (True, False)])
        self.assert_holds(self.out, "burn_second", 50)

    def test_the_process_ends_with_its_last_thread(self):
        self.preload(OBEDIENT, "pthread_exit", "first", 100)
        self.assert_holds(self.out, "burn_first", 100)

    def test_exit_from_a_handler_that_interrupted_malloc_completes(self):
        for _ in range(10):
            self.assertEqual(self.preload(OBEDIENT, "exit-in-malloc", check=False).returncode, signal.SIGALRM)
            self.out.unlink()

    def test_a_directory_that_vanished_costs_one_line_and_not_the_status(self):
        folder = self.tmp / "gone"
        folder.mkdir()
        host = self.start([OBEDIENT, "pause", "exit", 5], env=preloaded(f"out={folder}/x.pb.gz"), **PIPES)
        host.stdout.readline()
        folder.rmdir()
        self.assertRegex(host.communicate("\n", TIMEOUT)[1], r"\Asigwalk: cannot write .*gone/x.pb.gz.*\n\Z")
        self.assertEqual(host.returncode, 5)


class Api(Launch):
    def test_a_program_starts_dumps_and_stops_itself(self):
        done = run(OBEDIENT, "load", LIBRARY, "stop", "second", 20, "start", OPTIONS, "start", OPTIONS, "first", 100,
                   "dump", "half.folded", "first", 100, "stop", "second", 20, cwd=self.tmp)
        self.assertEqual(done.stdout.split("\n"), ["stop -2", "start 0", "start -16", "dump 0", "stop 0", ""])
        self.assert_holds(self.tmp / "half.folded", "burn_first", 100)
        self.assert_holds(self.out, "burn_first", 200)
        self.assertEqual(share(self.out, "burn_second"), 0)

    def test_what_a_stop_cannot_write_can_be_dumped(self):
        (self.tmp / "full.folded").symlink_to("/dev/full")
        start = "start", f"{OPTIONS},out=full.folded"
        done = run(OBEDIENT, "load", LIBRARY, *start, "second", 20, "stop", *start, "first", 100, "stop",
                   "dump", "kept.folded", "stop", "dump", "none.folded", cwd=self.tmp)
        self.assertEqual(done.stdout.split()[1::2], ["0", "-28", "0", "-28", "0", "-2", "-2"])
        self.assert_holds(self.tmp / "kept.folded", "burn_first", 100)
        self.assertEqual(share(self.tmp / "kept.folded", "burn_second"), 0)

    def test_exit_racing_start_dump_and_stop_leaves_whole_files(self):
        for millis in range(40):
            done = run(OBEDIENT, "load", LIBRARY, "start", "interval=100us,out=all.pb.gz", "cycle", "out=cycle.pb.gz",
                       "first", millis, "exit", 9, cwd=self.tmp, check=False)
            self.assertEqual(done.returncode, 9, done.stderr)
            self.assertIn("all.pb.gz", names(self.tmp))
            for path in self.tmp.iterdir():
                self.assertIn(b"nanoseconds", gzip.decompress(path.read_bytes()))
                path.unlink()


class Java(Launch):
    def test_every_way_to_end_writes_the_profile(self):
        endings = {0: lambda jvm: jvm.stdin.close(), 3: lambda jvm: tell(jvm, "exit 3"),
                   143: lambda jvm: jvm.terminate(), 130: lambda jvm: jvm.send_signal(signal.SIGINT)}
        for jdk in jdks(17, 25):
            for expected, end in endings.items():
                jvm = self.start(["env", "--default-signal", *jdk.command("Obedient", "burn 100", agent=OPTIONS)],
                                 cwd=self.tmp, **PIPES)
                jvm.stdout.readline()
                end(jvm)
                self.assertEqual((jvm.wait(TIMEOUT), jvm.stdout.read(), jvm.stderr.read()), (expected, "", ""))
                self.assert_holds(self.out, "Obedient.burnAsTold", 100)
                self.out.unlink()

    def test_record_gives_java_stacks_and_adds_only_its_summary(self):
        for jdk in jdks():
            done = self.record(*jdk.command("Obedient", "burn 100", "exit 4"), check=False)
            self.assertEqual((done.returncode, done.stdout), (4, ""))
            self.assertRegex(done.stderr, r"\Asigwalk: cpu: .*\n\Z")
            self.assert_holds(self.out, "Obedient.burnAsTold", 100)

    def test_a_script_that_starts_a_jvm_gives_its_stacks_under_the_name_asked_for(self):
        for jdk in jdks(8, 25):
            for script in ("{}; true", "exec {}"):
                self.record("sh", "-c", script.format(shlex.join(jdk.command("Obedient", "burn 300", "exit 0"))))
                self.assert_holds(self.out, "Obedient.burnAsTold", 300)

    def test_a_script_passes_java_events_on_to_its_jvm(self):
        script = shlex.join(jdks(17)[0].command("Obedient", "burn 300", "exit 0")) + "; true"
        done = run(SIGWALK, "record", "-e", "cpu+alloc", "-o", "%e.folded", "sh", "-c", script, cwd=self.tmp)
        self.assertRegex(done.stderr, r"alloc: \d+ objects, .*/alloc.folded \(java\)")

    def test_preloading_alone_gives_java_stacks(self):
        for jdk in jdks(8, 25):
            run(*jdk.command("Obedient", "burn 100"), env=preloaded(OPTIONS), cwd=self.tmp, stdin=subprocess.DEVNULL)
            self.assert_holds(self.out, "Obedient.burnAsTold", 100)
            self.assertEqual(names(self.tmp), ["cpu.folded"])

    def test_a_jvm_with_an_agent_flag_of_its_own_gets_both_files(self):
        self.record(*jdks(17)[0].command("Obedient", "burn 100", "exit 0", agent="interval=1ms,out=own.folded"))
        self.assert_holds(self.out, "Obedient.burnAsTold", 100)
        self.assert_holds(self.tmp / "own.folded", "Obedient.burnAsTold", 100)
