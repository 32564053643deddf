"""Running processes: they can be profiled, by the right people, and are never harmed."""
import os
import pathlib
import re
import shlex
import shutil
import signal
import socket
import struct

from harness import LIBRARY, SIGWALK, TIMEOUT, Case, jdks, more_jdks, run
from hosts import (NOBODY, OBEDIENT, PIPES, footprint, hide_libraries, names, needs_root, preloaded, share, status,
                   tell, wait_for)


class Attach(Case):
    def setUp(self):
        super().setUp()
        self.out = self.tmp / "cpu.folded"

    def sigwalk(self, *words, **options):
        return run(SIGWALK, *words, cwd=self.tmp, env={}, **options)

    def start_host(self, command, **options):
        host = self.start(command, **PIPES, **{"cwd": self.tmp} | options)
        self.addCleanup(self.end, host)
        self.assertTrue(host.stdout.readline(), "the host did not start")
        return host

    def end(self, host):
        """By closing its input, since a JVM that is killed leaves its socket behind."""
        host.stdin.close()
        host.wait(TIMEOUT)

    def start_jvm(self, *flags, jdk=None, agent=None):
        return self.start_host((jdk or jdks(17)[0]).command("Obedient", flags=flags, agent=agent))

    def start_record(self, pid, out="cpu.folded"):
        """Returns once it is sampling, with what it said until then in `said`."""
        record = self.start([SIGWALK, "record", "-p", pid, "-i", "1ms", "-o", out], cwd=self.tmp, env={}, **PIPES)
        record.said = ""
        while "recording process" not in record.said:
            line = record.stderr.readline()
            self.assertTrue(line, record.said)
            record.said += line
        return record

    def assert_records(self, jvm, pid=None):
        record = self.start_record(pid or jvm.pid)
        self.assertEqual(tell(jvm, "burn 100"), "ready")
        record.send_signal(signal.SIGINT)
        self.assertEqual(record.wait(TIMEOUT), 0)
        self.assert_holds(self.out, "Obedient.burnAsTold", 100)
        return record

    def assert_holds(self, path, function, millis):
        self.assertAlmostEqual(share(path, function), millis, delta=millis / 2)

    def assert_refused(self, host, sentence, *words, **options):
        done = self.sigwalk(*words or ("record", "-d", "1s"), "-p", host.pid, check=False, **options)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, sentence)
        self.assertIsNone(host.poll())
        self.assertEqual(names(self.tmp), [])
        self.assertFalse(os.path.exists(f"/tmp/.attach_pid{host.pid}"))


class Jvm(Attach):
    def test_a_jvm_started_with_no_flag_is_recorded(self):
        for jdk in jdks() + more_jdks("26", "27"):
            with self.subTest(jdk=jdk.major):
                jvm = self.start_jvm(jdk=jdk)
                self.assertIn("coarser inlining", self.assert_records(jvm).said)
                self.assertEqual(status(jvm.pid)["state"], "idle")
                self.assertEqual(names(self.tmp), ["cpu.folded"])
                self.assertFalse(os.path.exists(f"/tmp/.attach_pid{jvm.pid}"))

    def test_a_jvm_that_is_still_starting_is_waited_for(self):
        for jdk in jdks():
            with self.subTest(jdk=jdk.major):
                jvm = self.start(jdk.command("Obedient"), **PIPES)
                self.sigwalk("record", "-p", jvm.pid, "-d", "10ms", "-o", self.out)
                self.assertEqual((jvm.communicate("", TIMEOUT)[0], jvm.returncode), ("ready\n", 0))

    def test_a_jvm_that_starts_a_thread_just_as_it_is_attached_to_runs_on(self):
        for jdk in jdks(8, 17):
            for milliseconds in range(1, 16):
                jvm = self.start(jdk.command("StartsThreads", milliseconds), **PIPES)
                jvm.stdout.readline()
                self.sigwalk("record", "-p", jvm.pid, "-d", "10ms", "-o", self.out)
                self.assertIsNone(jvm.poll())
                # A killed JVM leaves its socket, which keeps another user's with the same pid from opening one.
                jvm.terminate()
                jvm.wait(TIMEOUT)

    def test_clients_that_attach_at_once_do_not_make_it_print(self):
        jvm = self.start_jvm()
        clients = [self.start([SIGWALK, "record", "-p", jvm.pid, "-d", "10ms", "-o", f"{i}.pb.gz"], cwd=self.tmp,
                              **PIPES) for i in range(4)]
        self.assertEqual([client.wait(TIMEOUT) for client in clients], [0] * 4)
        self.assertEqual(tell(jvm, "burn 0"), "ready")

    def test_under_xrs_it_is_recorded_without_a_signal(self):
        self.assert_records(self.start_jvm("-Xrs"))

    def test_under_xrs_with_its_socket_gone_it_is_refused(self):
        jvm = self.start_jvm("-Xrs")
        listener = pathlib.Path(f"/tmp/.java_pid{jvm.pid}")
        wait_for(listener.exists)
        listener.unlink()
        self.assert_refused(jvm, "-Xrs.*-agentpath")

    def test_one_that_forbids_attaching_is_refused_and_prints_nothing(self):
        for flag in ("-XX:+DisableAttachMechanism", "-XX:-EnableDynamicAgentLoading"):
            jvm = self.start_jvm(flag, jdk=jdks(25)[0])
            self.assert_refused(jvm, re.escape(flag) + ".*-agentpath")
            self.assertEqual(tell(jvm, "burn 0"), "ready")

    def test_a_stopped_jvm_is_refused(self):
        jvm = self.start_jvm()
        jvm.send_signal(signal.SIGSTOP)
        self.addCleanup(jvm.send_signal, signal.SIGCONT)
        os.waitid(os.P_PID, jvm.pid, os.WSTOPPED)
        self.assert_refused(jvm, "kill -CONT")

    def test_jcmd_takes_the_same_options(self):
        for jdk in jdks(11, 25):
            jvm = self.start_jvm(jdk=jdk)
            load = [jdk.home / "bin/jcmd", jvm.pid, "JVMTI.agent_load", LIBRARY]
            run(*load, f'"interval=1ms,out={self.out}"')
            tell(jvm, "burn 100")
            run(*load, "stop")
            self.assert_holds(self.out, "Obedient.burnAsTold", 100)

    def test_start_status_dump_stop_and_list(self):
        jvm = self.start_jvm()
        self.assertRegex(self.sigwalk("list").stdout, rf"(?m)^{jvm.pid} .* jvm +- .*java")
        self.assert_refused(jvm, "not loaded", "status")
        self.sigwalk("start", "-p", jvm.pid, "-i", "1ms")
        self.assert_refused(jvm, "running already", "start")
        self.assert_refused(jvm, "cannot write", "stop", "-o", "missing/x.folded")
        self.assert_refused(jvm, "keeps no past", "dump", "--last", "1m")
        tell(jvm, "burn 100")
        self.sigwalk("dump", "-p", jvm.pid, "-o", "half.folded")
        tell(jvm, "burn 100")
        now = status(jvm.pid)
        self.assertEqual((now["pid"], now["state"], now["interval_ns"]), (jvm.pid, "sampling", 10**6))
        self.assertGreater(now["samples"], 0)
        self.sigwalk("stop", "-p", jvm.pid, "-o", self.out)
        self.assert_holds(self.tmp / "half.folded", "Obedient.burnAsTold", 100)
        self.assert_holds(self.out, "Obedient.burnAsTold", 200)
        self.assertRegex(self.sigwalk("status", "-p", jvm.pid).stdout, r"(?m)^state +idle$")
        self.assertRegex(self.sigwalk("list").stdout, rf"(?m)^{jvm.pid} .* jvm +loaded ")

    def test_cycles_leave_descriptors_and_threads_flat(self):
        jvm = self.start_jvm("-Xint", "-XX:+UseSerialGC")

        def cycle():
            self.sigwalk("record", "-p", jvm.pid, "-i", "1ms", "-d", "5ms", "-o", self.out)
            self.sigwalk("start", "-p", jvm.pid)
            self.sigwalk("stop", "-p", jvm.pid, "-o", self.out)

        cycle()
        before = footprint(jvm.pid)
        for _ in range(30):
            cycle()
        wait_for(lambda: footprint(jvm.pid).descriptors <= before.descriptors)
        wait_for(lambda: footprint(jvm.pid).threads <= before.threads)


class Native(Attach):
    def start_idle(self, *steps):
        return self.start_host([OBEDIENT, *steps], env=preloaded("idle"))

    def test_idle_samples_nothing_until_asked(self):
        host = self.start_idle("second", 50, "pause", "first", 100, "pause")
        self.assertEqual([status(host.pid)[key] for key in ("state", "samples")], ["idle", 0])
        self.sigwalk("start", "-p", host.pid, "-i", "1ms", "-o", self.out)
        tell(host)
        self.assertIn(f"the process wrote {self.out}", self.sigwalk("stop", "-p", host.pid).stderr)
        self.assert_holds(self.out, "burn_first", 100)

    def test_a_library_that_was_only_opened_can_be_reached(self):
        self.assertEqual(status(self.start_host([OBEDIENT, "load", LIBRARY, "pause"]).pid)["state"], "idle")

    def test_a_host_that_closed_our_descriptors_can_be_reached(self):
        host = self.start_idle("pause", "close", "pause")
        status(host.pid)
        tell(host)
        self.assertEqual(status(host.pid)["state"], "idle")

    def test_a_client_that_dies_leaves_nothing_sampling(self):
        host = self.start_idle("pause")
        record = self.start_record(host.pid)
        self.assertEqual(status(host.pid)["state"], "sampling")
        record.kill()
        wait_for(lambda: status(host.pid)["state"] == "idle")

    def test_a_host_that_exits_ends_each_recording_with_all_its_samples(self):
        host = self.start_idle("pause", "first", 100, "exit", 6)
        records = [self.start_record(host.pid, f"{i}.folded") for i in range(2)]
        tell(host)
        self.assertEqual([process.wait(TIMEOUT) for process in (host, *records)], [6, 0, 0])
        for i in range(2):
            self.assert_holds(self.tmp / f"{i}.folded", "burn_first", 100)

    def test_a_recording_beside_rotation_stops_alone(self):
        host = self.start_host([OBEDIENT, "first", 100, "pause", "second", 100, "pause"],
                               env=preloaded("interval=1ms,dir=windows"))
        self.sigwalk("start", "-p", host.pid, "-i", "1ms")
        tell(host)
        self.sigwalk("stop", "-p", host.pid, "-o", self.out)
        self.sigwalk("dump", "-p", host.pid, "--last", "10m", "-o", "past.folded")
        self.assertEqual((share(self.out, "burn_first"), status(host.pid)["state"]), (0, "sampling"))
        self.assert_holds(self.out, "burn_second", 100)
        self.assert_holds(self.tmp / "past.folded", "burn_first", 100)

    def channel_of(self, host):
        return "\0" + re.search(rf"@(sigwalk/{host.pid}/\w+)", pathlib.Path("/proc/net/unix").read_text())[1]

    def test_bad_messages_get_an_error(self):
        host = self.start_idle("pause")
        errors = {(9, 4, 0, 0): b"malformed", (1, 99, 0, 0): b"another version", (1, 1, 0, 2**31): b"malformed"}
        for header, sentence in errors.items():
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(self.channel_of(host))
                client.sendall(struct.pack("HBBI", *header))
                self.assertIn(sentence, client.makefile("rb").read())
        self.assertEqual(status(host.pid)["state"], "idle")

    def test_a_channel_that_another_process_made_is_not_used(self):
        host = self.start_host([OBEDIENT, "pause"])
        with socket.socket(socket.AF_UNIX) as lookalike:
            lookalike.bind(f"\0sigwalk/{host.pid}/0")
            lookalike.listen()
            self.assert_refused(host, "not loaded", "status")
            self.assertEqual(lookalike.accept()[0].makefile("rb").read(), b"")

    @needs_root
    def test_another_user_is_not_admitted(self):
        host = self.start_idle("pause")
        with socket.socket(socket.AF_UNIX) as client:
            name = self.channel_of(host)
            os.seteuid(65534)
            try:
                client.connect(name)
            finally:
                os.seteuid(0)
            self.assertIn(b"only the process's owner and root", client.makefile("rb").read())


@needs_root
class Elsewhere(Attach):
    def java_for_anyone(self):
        self.tmp.chmod(0o755)
        jdk = jdks(17)[0]
        shutil.copy(pathlib.Path(jdk.classpath.split(os.pathsep)[0], "Obedient.class"), self.tmp)
        return [str(jdk.home / "bin/java"), "-cp", str(self.tmp), "Obedient"]

    def test_root_records_another_users_jvm_into_a_file_of_its_own(self):
        jvm = self.start_host(self.java_for_anyone(), **NOBODY)
        self.assert_records(jvm)
        self.assertEqual(self.out.stat().st_uid, 0)

    def test_a_user_is_told_that_the_process_is_not_theirs(self):
        jvm = self.start_host(self.java_for_anyone())
        done = run(shutil.copy(SIGWALK, self.tmp), "start", "-p", jvm.pid, check=False, **NOBODY)
        self.assertRegex(done.stderr, "belongs to user 0: run sigwalk as that user or as root")

    def test_a_jvm_in_a_container_that_has_none_of_our_files(self):
        if run("unshare", "-mpnf", "true", check=False).returncode:
            self.skipTest("needs namespaces")
        java = self.java_for_anyone()
        java[2] = "/tmp"
        script = f"""set -e
            exec 3<Obedient.class; mount -t tmpfs none {LIBRARY.parent}; {hide_libraries()}
            mount -t tmpfs none /tmp; cat <&3 >/tmp/Obedient.class; cd /
            exec setpriv --reuid 65534 --regid 65534 --clear-groups {shlex.join(java)}"""
        box = self.start_host(["unshare", "-mpnf", "--kill-child", "--mount-proc", "sh", "-c", script])
        pid = int(pathlib.Path(f"/proc/{box.pid}/task/{box.pid}/children").read_text())
        self.assert_records(box, pid)
        self.assertIn("libunwind-x86_64.so.8 (deleted)", pathlib.Path(f"/proc/{pid}/maps").read_text())
        self.assertEqual(names(pathlib.Path(f"/proc/{pid}/root/tmp")),
                         [".java_pid1", "Obedient.class", "hsperfdata_nobody"])
