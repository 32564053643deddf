"""A process tree has one owner of its outputs, and no process overwrites or repeats another's samples."""
import collections
import os
import re
import shutil
import socket
import struct
import time
import zipfile

from always_on import HostCase, environment, merged, wait_for, windows
from harness import BUILD, LIBRARY, SIGWALK, TIMEOUT, jdks, read_folded, run
from hosts import OBEDIENT, PIPES, names, needs_root, share, tell
from pprof_reader import Profile
from pyroscope import STALL, Pyroscope

FORKING = BUILD / "hosts/forking"


def preloaded(options):
    return environment(LD_PRELOAD=str(LIBRARY), SIGWALK_OPTIONS=options)


def seconds_by_pid(profile):
    found = collections.Counter()
    for sample in profile.samples:
        found[sample.labels.get("pid")] += sample.values[1] / 1e9
    return found


class Owner(HostCase):
    def assert_each_has(self, seconds, count):
        found = seconds_by_pid(merged(self.dir))
        found.pop(None, 0)
        self.assertEqual(len(found), count)
        for each in found.values():
            self.assertAlmostEqual(each, seconds, delta=0.06)

    def assert_is_what_each_sampled(self, seconds, burnt):
        """A shared core adds a few samples by chance, so each process's own file is the exact measure."""
        self.assertAlmostEqual(seconds, sum(Profile(path).cpu for path in self.tmp.glob("out*")), delta=0.001)
        self.assertTrue(burnt - 0.1 < seconds < 1.15 * burnt, seconds)

    def test_workers_need_no_rights_and_one_thread(self):
        done = run(FORKING, "workers", 3, env=preloaded(f"dir={self.dir}"), cwd=self.tmp)
        self.assertEqual((done.stdout, done.stderr, len(names(self.dir))), ("1\n" * 3, "", 1))
        self.assert_each_has(0.4, 3)

    @needs_root
    def test_nor_do_those_in_a_jail(self):
        (self.tmp / "jail").mkdir()
        run(FORKING, "workers", 2, env=preloaded(f"dir={self.dir}"), cwd=self.tmp)
        self.assert_each_has(0.4, 2)

    def test_a_worker_has_two_threads_at_most(self):
        server = self.enterContext(Pyroscope()).up()
        self.tmp.chmod(0o777)
        for options in f"push={server.url},listen=0", f"dir={self.dir},out=out.pb.gz,event=cpu+wall+malloc+lock":
            with self.subTest(options):
                self.assertEqual(run(FORKING, "workers", env=preloaded(options), cwd=self.tmp).stdout, "2\n")
        self.assertAlmostEqual(sum(push.profile.cpu for push in server.accepted), 0.4, delta=0.08)
        # `out` stays a file for each process.
        self.assertEqual(sorted(round(Profile(path).cpu / 0.4) for path in self.tmp.glob("out*cpu*")), [0, 1])

    def test_many_children_make_one_file(self):
        script = f"{FORKING} busy-connections 10; for i in 1 2 3 4 5; do {OBEDIENT} first 40; /bin/true; done"
        run("bash", "-c", script, env=preloaded(f"dir={self.dir}"))
        self.assertEqual(len(names(self.dir)), 1)
        profile = merged(self.dir)
        self.assertAlmostEqual(profile.cpu, 0.6, delta=0.15)
        self.assertLessEqual({"forking", "obedient"}, {sample.labels.get("process") for sample in profile.samples})

    def test_one_takes_over_and_nothing_is_lost_or_repeated(self):
        run(FORKING, "becomes-a-daemon", 3, env=preloaded(f"dir={self.dir},out=out.pb.gz"), cwd=self.tmp)
        self.assertLessEqual(len(names(self.dir)), 4)
        self.assert_is_what_each_sampled(merged(self.dir).cpu, 2.4)

    def test_it_takes_over_the_pushes_too(self):
        server = self.enterContext(Pyroscope()).up()
        run(FORKING, "becomes-a-daemon", 2, env=preloaded(f"push={server.url},out=out.pb.gz"), cwd=self.tmp)
        self.assert_is_what_each_sampled(sum(push.profile.cpu for push in server.accepted), 1.6)

    def test_a_stuck_server_delays_one_exit(self):
        server = self.enterContext(Pyroscope([STALL] * 100)).up()
        started = time.monotonic()
        run(FORKING, "busy-connections", 20, env=preloaded(f"push={server.url}"))
        self.assertLess(time.monotonic() - started, 10, "each would have waited for most of a second")
        self.assertEqual(len(server.attempts), 1)

    def test_what_a_worker_has_in_use_is_in_the_windows(self):
        host = self.start([FORKING, "leaking-worker"], **PIPES,
                          env=preloaded(f"dir={self.dir},event=malloc,every=200ms"))
        wait_for(lambda: any(abs(Profile(path).total("inuse_space") / (64 << 20) - 1) < 0.3
                             for path in windows(self.dir, "malloc")))
        host.communicate("", timeout=TIMEOUT)

    def test_a_program_that_lasts_has_its_own_service(self):
        script = f"{OBEDIENT} first 200 pause second 300; true"
        host = self.start(["bash", "-c", script], **PIPES, env=preloaded(f"dir={self.dir}"))
        wait_for(lambda: any(self.dir.glob("obedient.*")))
        host.communicate("\n", timeout=TIMEOUT)
        by_service = {path.name.split(".")[0]: Profile(path).cpu for path in windows(self.dir)}
        self.assertAlmostEqual(by_service["bash"], 0.2, delta=0.06)
        self.assertAlmostEqual(by_service["obedient"], 0.3, delta=0.06)

    def test_so_has_a_jvm_from_its_start(self):
        run("bash", "-c", '"$@"; true', "bash", *jdks(17)[0].command("CpuSplit", 0.5), env=preloaded(f"dir={self.dir}"))
        self.assertEqual([name.split(".")[0] for name in names(self.dir)], ["CpuSplit", "bash"])
        self.assertLess(Profile(windows(self.dir)[1]).cpu, 0.1)

    def test_the_owner_survives_what_a_sender_may_say(self):
        host = self.start(["bash", "-c", 'while read -r line; do eval "$line"; done'], **PIPES,
                          env=preloaded(f"dir={self.dir}"))
        name, secret = re.search(r"tree=([^:]*):(\w*)", tell(host, "echo $SIGWALK_OPTIONS")).groups()

        def message(kind, body, size=None):
            return struct.pack("<HBBI", 1, kind, 0, len(body) if size is None else size) + body

        join, rows, total = message(15, f"{secret} 0 stranger".encode()), 16, 21
        lost = message(total, struct.pack("<QQ", 1, 10 ** 12))
        for said in (b"", message(15, b"guess 0 stranger") + lost, lost, join + message(rows, b"\xff" * 99) + lost,
                     join + message(rows, b"", size=1 << 31)):
            sender = self.enterContext(socket.socket(socket.AF_UNIX))
            sender.settimeout(TIMEOUT)
            sender.connect("\0" + name)
            sender.sendall(said)
            self.assertEqual(sender.recv(1), b"")
        self.assertEqual(tell(host, f"{OBEDIENT} first 200; echo done"), "done")
        host.communicate("", timeout=TIMEOUT)
        self.assertAlmostEqual(merged(self.dir).cpu, 0.2, delta=0.08)


class Files(HostCase):
    def test_a_daemon_does_not_repeat_what_was_merged(self):
        script = f"exec 3<&0; {OBEDIENT} first 600 pause second 600 <&3 2>/dev/null & sleep 1.5"
        record = self.start([SIGWALK, "record", "--merge", "-o", "out.folded", "--", "bash", "-c", script], **PIPES,
                            cwd=self.tmp)
        record.wait(TIMEOUT)
        record.communicate("\n", timeout=TIMEOUT)
        self.assertEqual(len(names(self.tmp)), 2)
        # On a shared core a function's part is a matter of chance, but the total is held to the exact clock.
        # It has the shell's time too.
        self.assertIn(sum(read_folded(path).total() for path in self.tmp.iterdir()), range(116, 135))
        for function in "burn_first", "burn_second":
            self.assertAlmostEqual(sum(share(path, function) for path in self.tmp.iterdir()), 60, delta=12)

    def test_jvms_that_share_the_flag_do_not_overwrite(self):
        jdk = jdks(17)[0]
        source = self.tmp / "Build.java"
        source.write_text("class Build { public static void main(String[] command) throws Exception {"
                          " for (int i = 0; i < 2; i++) new ProcessBuilder(command).start().waitFor(); } }")
        self.dir.mkdir()
        run(jdk.home / "bin/java", source, *jdk.command("CpuSplit", 0.2),
            env=environment(JAVA_TOOL_OPTIONS=f"-agentpath:{LIBRARY}=out={self.dir}/build.folded"))
        self.assertEqual(sorted(share(path, "CpuSplit") > 0 for path in self.dir.iterdir()), [False, True, True])
        self.assertEqual(share(self.dir / "build.folded", "CpuSplit"), 0)

    def test_retention_covers_earlier_versions_of_a_jar(self):
        jdk = jdks(17)[0]
        with zipfile.ZipFile(self.tmp / "shop-1.0.1-SNAPSHOT.jar", "w") as jar:
            paths = jdk.classpath.split(os.pathsep)[0] + "/"
            jar.writestr("META-INF/MANIFEST.MF", f"Main-Class: CpuSplit\nClass-Path: {paths}\n")
        command = [jdk.home / "bin/java", f"-agentpath:{LIBRARY}=dir={self.dir}", "-jar", jar.filename, 0.1]
        run(*command)
        [window] = windows(self.dir)
        self.assertEqual(window.name.split(".")[0], "shop")
        others = ["shop-2", "shop-admin-1.0", "shopping-1.0"]
        for service in "shop-1.0.0", "shop-20260101-120000", "shop-3f9c2ab", *others:
            os.utime(shutil.copy(window, self.dir / window.name.replace("shop", service)), (0, 0))
        run(*command)
        self.assertCountEqual([name.partition(".cpu.")[0] for name in names(self.dir)], [*others, "shop", "shop"])
