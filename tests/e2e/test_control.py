"""Recordings have ids, and the owner decides who may ask for what."""
import os
import pathlib
import re
import shutil
import socket
import struct
import sys
import unittest

from always_on import HostCase, environment, wait_for
from harness import BUILD, LIBRARY, SIGWALK, TIMEOUT, jdks, run
from hosts import NOBODY, OBEDIENT, PIPES, status, tell
from pprof_reader import Profile
from pyroscope import Pyroscope


def channels(pid):
    return set(re.findall(rf"@(sigwalk/{pid}/\w+)", pathlib.Path("/proc/net/unix").read_text()))


class Ids(HostCase):
    def command(self, name, host, *arguments, **options):
        return run(SIGWALK, name, "-p", host.pid, *arguments, cwd=self.tmp, **options)

    def listed(self, host):
        return [(each["id"], each["state"]) for each in status(host.pid)["recording_list"]]

    def test_start_prints_one_status_lists_them_and_stop_and_dump_take_one(self):
        host = self.puppet(f"dir={self.dir}")
        self.assertEqual(self.command("start", host, "-e", "wall").stdout, "2\n")
        self.assertEqual(self.command("start", host, "-o", "own.pb.gz").stdout, "3\n")
        self.assertEqual(status(host.pid)["recording_list"], [
            {"id": 3, "state": "running", "events": "cpu", "outputs": f"out={self.tmp}/own.pb.gz"},
            {"id": 2, "state": "running", "events": "wall", "outputs": ""},
            {"id": 1, "state": "running", "events": "cpu", "outputs": f"dir={self.dir}"}])
        self.assertRegex(self.command("status", host).stdout, r"(?m)^recording +2 running wall$")
        self.command("dump", host, "--id", 2, "-o", "two.pb.gz")
        self.assertIn("wall", Profile(self.tmp / "two.pb.gz").types)
        self.command("dump", host, "-o", "newest.pb.gz")
        self.assertIn("cpu", Profile(self.tmp / "newest.pb.gz").types)
        self.command("dump", host, 1, "--last", "1m", "-o", "past.pb.gz")
        self.command("stop", host, 2, "-o", "stopped.pb.gz")
        self.assertIn("wall", Profile(self.tmp / "stopped.pb.gz").types)
        self.assertEqual(self.listed(host), [(3, "running"), (1, "running")])
        for arguments, message in ((["stop", 2], "there is no recording 2"), (["dump", "--id", "x"], "id"),
                                   (["dump", 3, "--last", "1s"], "the recording keeps no past"),
                                   (["stop", 1, 3], "name one recording")):
            refused = self.command(arguments[0], host, *arguments[1:], check=False)
            self.assertNotEqual(refused.returncode, 0)
            self.assertIn(message, refused.stderr)
        self.assertEqual(self.listed(host), [(3, "running"), (1, "running")])

    def test_a_one_off_whose_time_is_up_stays_the_newest_until_stop_collects_it(self):
        host = self.puppet(f"dir={self.dir}")
        for count in range(10):
            self.command("start", host, "-d", "50ms", "-o", "once.pb.gz")
            wait_for(lambda: status(host.pid)["recordings"] == 1)
        self.assertEqual(self.listed(host), [(id, "ended") for id in range(11, 1, -1)] + [(1, "running")])
        self.command("dump", host, "-o", "copy.pb.gz")
        self.assertEqual(Profile(self.tmp / "copy.pb.gz").start, Profile(self.tmp / "once.pb.gz").start)
        for count in range(10):
            self.assertIn(f"the process wrote {self.tmp}/once.pb.gz", self.command("stop", host).stderr)
        self.assertEqual((status(host.pid)["state"], self.listed(host)), ("sampling", [(1, "running")]))


class Channel(HostCase):
    def test_silent_clients_delay_nobody(self):
        host = self.puppet("idle")
        [name] = channels(host.pid)
        clients = [self.enterContext(socket.socket(socket.AF_UNIX)) for _ in range(200)]
        for count, client in enumerate(clients):
            client.connect("\0" + name)
            client.send(struct.pack("<HBBI", 1, 4, 0, 100)[:count % 9])
        self.assertEqual(status(host.pid)["state"], "idle")
        # It was answered while they were all still waiting, and then their time runs out.
        self.assertRaises(BlockingIOError, clients[0].recv, 1, socket.MSG_DONTWAIT)
        clients[0].settimeout(TIMEOUT)
        self.assertEqual(clients[0].recv(1), b"")

    def test_control_off_opens_none(self):
        host = self.puppet("control=off,out=out.pb.gz")
        child = host.do("import subprocess; result = subprocess.Popen(['sleep', '60']).pid")
        forked = host.do("import time; result = os.fork() or time.sleep(60) or os._exit(0)")
        for pid in child, forked:
            self.addCleanup(os.kill, int(pid), 9)
        jvm = self.start(jdks(17)[0].command("CpuSplit", 1000, agent="idle,control=off"))
        for refused in [self.start([SIGWALK, "start", "-p", pid], **PIPES) for pid in (host.pid, jvm.pid)]:
            self.assertIn("control=off", refused.communicate()[1])
        self.assertEqual([channels(pid) for pid in (host.pid, child, forked, jvm.pid)], [set()] * 4)
        self.assertEqual(host.finish(), 0)
        self.assertGreater(Profile(self.tmp / "out.pb.gz").cpu, 0)

    def test_control_off_closes_one_that_is_open(self):
        host = self.start([OBEDIENT, "load", LIBRARY, "pause", "start", "control=off", "pause"], **PIPES, cwd=self.tmp)
        host.stdout.readline()
        wait_for(lambda: channels(host.pid))
        self.assertEqual(tell(host), "start 0")
        self.assertEqual(channels(host.pid), set())


@unittest.skipUnless(os.getuid() == 0 and run("unshare", "-m", "true", check=False).returncode == 0,
                     "needs root, and mount namespaces")
class OtherContainer(HostCase):
    """The host is nobody's, and has a folder that only its own mount namespace shows."""

    AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups".split()

    def setUp(self):
        super().setUp()
        self.tmp.chmod(0o777)
        for name in "sigwalk", "libsigwalk.so", "libsigwalk-net.so", "hosts/obedient":
            shutil.copy(BUILD / name, self.tmp)
        self.private = self.tmp / "private"
        self.private.mkdir()
        self.server = self.enterContext(Pyroscope()).up()

    def host(self, *as_user, **variables):
        prepare = f'mount -t tmpfs none {self.private} && echo hunter2 >{self.private}/secret && exec "$@"'
        host = self.start(["unshare", "-m", "sh", "-c", prepare, "-", *(as_user or self.AS_NOBODY), "env",
                           f"LD_PRELOAD={self.tmp}/libsigwalk.so", "SIGWALK_OPTIONS=idle", self.tmp / "obedient",
                           "pause", "first", 100], **PIPES, env=environment(**variables))
        host.stdout.readline()
        return host

    def start_in(self, host, *arguments, prefix=(), **options):
        return run(*prefix, self.tmp / "sigwalk", "start", "-p", host.pid, *arguments, check=False, **options)

    def test_the_same_user_elsewhere_cannot_name_the_hosts_files(self):
        host = self.host()
        for arguments in (["--push", self.server.url, "--push-auth-file", self.private / "secret"],
                          ["--listen", 0, "--token-file", self.private / "secret"],
                          ["--out", self.private / "out.pb.gz"], ["--dir", self.private / "new/dir"],
                          ["--log", self.private / "secret"]):
            with self.subTest(arguments[-2]):
                refused = self.start_in(host, *arguments, **NOBODY)
                self.assertEqual(refused.returncode, 1)
                self.assertIn(f"{arguments[-2][2:]} names a file", refused.stderr)
        self.assertEqual(status(host.pid)["state"], "idle")

    def test_nor_can_a_client_of_its_own_making(self):
        host = self.host(SIGWALK_PUSH_AUTH="hunter2")
        [name] = channels(host.pid)
        client = """if True:
            import os, socket, struct, sys
            channel, text = socket.socket(socket.AF_UNIX), sys.argv[2].encode()
            channel.connect("\\0" + sys.argv[1])
            socket.send_fds(channel, [struct.pack("<HBBI", 1, 1, 0, len(text)) + text], [os.open("/", os.O_RDONLY)])
            print(channel.makefile("rb").read()[8:].decode())"""
        for options, message in ((f",push-auth-file={self.private}/secret", "push-auth-file names a file"),
                                 ("", "push would send the process's SIGWALK_PUSH_AUTH")):
            self.assertIn(message, run(sys.executable, "-c", client, name, f"push={self.server.url}{options}",
                                       **NOBODY).stdout)
        self.assertEqual(status(host.pid)["state"], "idle")

    def test_it_can_name_a_file_that_both_see_or_none(self):
        host = self.host()
        self.assertEqual(self.start_in(host, **NOBODY).returncode, 0)
        self.assertEqual(self.start_in(host, "-o", self.tmp / "shared.pb.gz", **NOBODY).returncode, 0)
        host.communicate("\n")
        self.assertGreater(Profile(self.tmp / "shared.pb.gz").cpu, 0.05)

    def test_root_and_the_user_inside_can(self):
        for name in "root", "inside":
            with self.subTest(name):
                host = self.host()
                prefix = ["nsenter", "-m", "-t", host.pid, *self.AS_NOBODY] if name == "inside" else []
                started = self.start_in(host, "--push", self.server.url, "--push-auth-file", self.private / "secret",
                                        prefix=prefix)
                self.assertEqual(started.returncode, 0, started.stderr)
                host.communicate("\n")
                self.assertEqual(self.server.accepted.pop().headers["Authorization"], "Bearer hunter2")

    def test_a_secret_that_only_the_hosts_groups_can_read_is_refused(self):
        secret = self.tmp / "secret"
        secret.write_text("hunter2")
        os.chown(secret, 0, 4242)
        secret.chmod(0o640)
        host = self.host(*self.AS_NOBODY[:-1], "--groups", "4242")
        refused = self.start_in(host, "--push", self.server.url, "--push-auth-file", secret, **NOBODY)
        self.assertIn(f"this client cannot read {secret}", refused.stderr)


class Hosts(HostCase):
    def test_any_other_host_header_is_refused(self):
        host = self.puppet("listen=0,hosts=LocalHost + 127.0.0.1+[::1]+proxy.example:8080")
        for header, code in (("localhost", 200), ("LOCALHOST:6060", 200), ("localhost.:1", 200), ("127.0.0.1:1", 200),
                             ("[::1]:6060", 200), ("proxy.example:8080", 200), ("proxy.example:80", 403),
                             ("rebound.example", 403), ("localhost.rebound.example", 403), ("local", 403), ("", 403)):
            self.assertEqual(host.get("/metrics", Host=header).status, code, header)
        client = self.enterContext(socket.create_connection(("127.0.0.1", host.port)))
        client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        self.assertIn(b" 403 ", client.recv(100))

    def test_a_scrape_with_no_token_switches_on_only_what_is_allowed(self):
        closed, opened = self.puppet("listen=0"), self.puppet("listen=0,allow=malloc")
        for host, route, code in ((closed, "malloc", 403), (closed, "mutex", 403), (closed, "wall", 200),
                                  (opened, "malloc", 200), (opened, "mutex", 403)):
            self.assertEqual(host.get(f"/debug/pprof/{route}?seconds=1").status, code, route)

    def test_with_no_token_only_its_own_names_are_answered(self):
        host = self.puppet("listen=0")
        for header, code in (("localhost:1", 200), ("app.LocalHost.", 200), ("127.0.0.2", 200), ("[::1]:80", 200),
                             ("rebound.example", 403), ("localhost.rebound.example", 403), ("192.0.2.1", 403),
                             ("127.0.0.1.rebound.example", 403), ("[", 403)):
            self.assertEqual(host.get("/metrics", Host=header).status, code, header)
