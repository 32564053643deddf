"""No stop, exit, old file or broken connection loses samples, or hides that it did."""
import gzip
import re
import struct
import sys
from pathlib import Path

from always_on import HostCase, wait_for
from harness import SIGWALK, TIMEOUT, jdks, read_folded, run, weight
from hosts import OBEDIENT, PIPES, preloaded, share, status, tell
from pprof_reader import Profile

VERSION = run(SIGWALK, "--version").stdout.split()[-1]
STATUS, OK = 4, 9
# Stands in for a process with some version of the library. It answers `status`, prints the type of any other request,
# and hangs up on that.
STAND_IN = f"""
import os, socket, struct, sys
listener = socket.socket(socket.AF_UNIX)
listener.bind(f"\\0sigwalk/{{os.getpid()}}/0")
listener.listen()
print("ready", flush=True)
while client := listener.accept()[0]:
    _, kind, _, size = struct.unpack("<HBBI", client.recv(8))
    client.recv(size) if size else None
    text = f"version {{sys.argv[1]}}\\nstate idle\\n".encode()
    client.send(struct.pack("<HBBI", 1, {OK}, 0, len(text)) + text) if kind == {STATUS} else print(kind, flush=True)
    client.close()
"""


class Commands(HostCase):
    def command(self, name, host, *arguments, **options):
        return run(SIGWALK, name, "-p", host.pid, *arguments, **{"cwd": self.tmp} | options)

    def obedient(self, options, *steps):
        host = self.start([OBEDIENT, "pause", *steps], **PIPES, env=preloaded(options), cwd=self.tmp)
        host.stdout.readline()
        return host

    def stand_in(self, version):
        host = self.start([sys.executable, "-c", STAND_IN, version], **PIPES)
        host.stdout.readline()
        return host

    def requests_to(self, host):
        host.kill()
        return host.stdout.read().split()

    def test_a_stop_that_cannot_write_leaves_the_samples_for_the_next(self):
        host = self.obedient(f"dir={self.dir}", "first", 600, "pause")
        self.command("start", host)
        tell(host)
        (self.tmp / "full.folded").symlink_to("/dev/full")
        for arguments, folder in ((), "/proc"), (("-o", "full.folded"), self.tmp):
            failed = self.command("stop", host, *arguments, cwd=folder, check=False)
            self.assertEqual(failed.returncode, 1)
            self.assertIn("Recording 2 has ended and keeps its samples", failed.stderr)
        self.command("stop", host, "-o", "kept.folded")
        self.assertAlmostEqual(share(self.tmp / "kept.folded", "burn_first"), 60, delta=9)
        self.assertEqual([each["id"] for each in status(host.pid)["recording_list"]], [1])

    def test_stop_with_a_file_gives_a_continuous_recordings_past(self):
        host = self.obedient(f"dir={self.dir},every=50ms", "first", 600, "pause")
        tell(host)
        self.command("stop", host, "-o", "past.folded")
        self.assertAlmostEqual(share(self.tmp / "past.folded", "burn_first"), 60, delta=9)
        self.assertEqual(status(host.pid)["recording_list"], [])

    def test_a_stop_whose_connection_breaks_is_not_sent_again(self):
        host = self.stand_in(VERSION)
        self.assertIn("closed the connection", self.command("stop", host, check=False).stderr)
        self.assertEqual(len(self.requests_to(host)), 1)

    def test_a_process_of_another_version_is_told_apart_and_left_alone(self):
        host = self.stand_in("0.3.0")
        both = f"runs sigwalk 0.3.0, and this command is {VERSION}"
        for name in "start", "stop", "dump", "record":
            refused = self.command(name, host, check=False)
            self.assertEqual(refused.returncode, 1, name)
            self.assertIn(both, refused.stderr)
        self.assertIn(both, self.command("status", host).stderr)
        self.assertEqual(self.requests_to(host), [])

    def test_record_keeps_what_came_and_fails_only_if_the_process_runs_on(self):
        for ending, code, message in ("os.kill(os.getpid(), 9)", 0, "ended abruptly"), \
                                     ("os.execv('/bin/sleep', ['sleep', '600'])", 1, "the profile ends there"):
            host = self.puppet("idle")
            record = self.start([SIGWALK, "record", "-p", host.pid, "-o", "cut.pb.gz"], **PIPES, cwd=self.tmp)
            wait_for(lambda: status(host.pid)["samples"] > 60)
            host.do(f"import threading; threading.Timer(0.01, lambda: {ending}).start()")
            self.assertIn(message, record.communicate(timeout=TIMEOUT)[1])
            self.assertEqual(record.returncode, code)
            self.assertGreater(Profile(self.tmp / "cut.pb.gz").cpu, 0.3)

    def test_status_tells_the_port_that_was_picked(self):
        for address, shown in ("0", "127.0.0.1"), ("localhost:0", "localhost"):
            host = self.puppet(f"listen={address}")
            self.assertEqual(status(host.pid)["listen"], f"{shown}:{host.port}")


class Endings(HostCase):
    def test_the_directory_shows_what_filled_the_heap_of_a_jvm_that_gave_up(self):
        for jdk in jdks(since=11):
            for flag in "+ExitOnOutOfMemoryError", "OnOutOfMemoryError=kill -9 %p":
                with self.subTest(jdk=str(jdk), flag=flag):
                    folder = self.tmp / f"{jdk}{flag[:3]}"
                    done = run(*jdk.command("FillsHeap", agent=f"dir={folder},event=cpu+alloc",
                                            flags=["-Xmx128m", "-XX:+UseSerialGC", f"-XX:{flag}"]), check=False)
                    self.assertIn(done.returncode, (3, -9))
                    run(SIGWALK, "convert", folder, "--event", "alloc", "-o", self.tmp / "alloc.folded")
                    self.assertGreater(share(self.tmp / "alloc.folded", "loadWholeTable"), 80 << 20)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(key, value):
    return varint(key << 3) + varint(value) if isinstance(value, int) else \
        varint(key << 3 | 2) + varint(len(value)) + value


class Memory(HostCase):
    def peak_mib(self, host):
        # Not ru_maxrss, which a child inherits.
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{host.pid}/status").read_text())[1]) >> 10

    def test_a_small_journal_with_millions_of_times_is_recovered_within_the_cap(self):
        cpu = field(1, 3) + field(2, 4)
        profile = b"".join(field(6, text) for text in (b"", b"samples", b"count", b"cpu", b"nanoseconds", b"work")) + \
            field(1, field(1, 1) + field(2, 2)) + field(1, cpu) + field(9, 17 * 10**17) + field(1001, 1) + \
            field(5, field(1, 1) + field(2, 5)) + field(4, field(1, 1) + field(4, field(1, 1))) + \
            4 * field(2, field(1, 1) + field(2, varint(3 * 10**6) * 2) + field(1001, b"\2" * 3 * 10**6))
        packed = gzip.compress(profile)
        journal = self.dir / "s.cpu.7.20231114T221320.000000Z.journal"
        self.dir.mkdir()
        journal.write_bytes(b"sigwalk journal 2\n" + struct.pack("<HBBI", 1, 8, 0, len(packed)) + packed)
        host = self.puppet(f"dir={self.dir},service=s")
        wait_for(lambda: not journal.exists())
        self.assertLess(self.peak_mib(host), 128)
        run(SIGWALK, "convert", journal.with_suffix(".pb.gz"), "--times", "off", "-o", self.tmp / "sums.pb.gz")
        self.assertEqual(Profile(self.tmp / "sums.pb.gz").total("samples"), 12 * 10**6)

    def test_a_leak_and_a_sleeper_keep_their_stacks_through_endless_labels(self):
        host = self.puppet("listen=0,event=malloc+wall,malloc-interval=64KiB")
        host.do("import ctypes, threading, time; busy = False; libc = ctypes.CDLL(None)")
        host.do("libc.malloc.restype = ctypes.c_void_p; libc.free.argtypes = [ctypes.c_void_p]")
        host.do("libc.sigwalk_set_label(b'phase', b'leak'); libc.malloc(50 << 20)")
        host.do("threading.Thread(target=lambda: [libc.sigwalk_set_label(b'phase', b'nap'), time.sleep(999)], "
                "daemon=True).start()")
        # Each label takes 500 bytes, so these fill the dictionary four times over.
        while (count := status(host.pid)["samples"]) < 280000:
            host.do(f"for i in range(20000): libc.sigwalk_set_label(b'phase', b'%470d' % (i + 10**6 * {count})); "
                    "libc.free(libc.malloc(120000))")
        host.do("libc.sigwalk_clear_labels(); time.sleep(0.5)")
        self.assertLess(self.peak_mib(host), 192)
        run(SIGWALK, "dump", "-p", host.pid, "--last", "400ms", "-o", self.tmp / "%e.pb.gz")
        for event, label, arguments, function, least in (
                ("malloc", "leak", ("--type", "inuse_space"), "ffi_call", 50 << 20),
                ("wall", "nap", (), "clock_nanosleep", 30)):
            run(SIGWALK, "convert", self.tmp / f"{event}.pb.gz", "--label", f"phase={label}", *arguments,
                "-o", self.tmp / "kept.folded")
            self.assertGreaterEqual(weight(read_folded(self.tmp / "kept.folded"), function), least, event)
