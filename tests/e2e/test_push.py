"""Push, against a local server that enforces Pyroscope's contract."""
import base64
import pathlib
import sys

from always_on import HostCase, environment, wait_for
from harness import LIBRARY, jdks, run
from pprof_reader import Profile
from pyroscope import PATH, STALL, Pyroscope, self_signed


class PushTest(HostCase):
    def server(self, *script, tls=None):
        server = self.enterContext(Pyroscope(script, tls))
        self.addCleanup(lambda: self.assertEqual(server.violations, []))
        return server

    def test_a_jvms_profiles_arrive_whole_under_their_names(self):
        server = self.server().up()
        (self.tmp / "auth").write_bytes(b"me:sesame\r\n")
        options = (f"push={server.url}/prefix/,every=200ms,event=cpu+wall,label=zone=b,tenant=team-a,"
                   "push-auth-file=auth,out=%e.pb.gz")
        host = self.launch(jdks(17)[0].command("DeepRecursion", 1, agent=options))
        self.assertEqual((host.finish(), host.messages()), (0, []))

        for push in server.accepted:
            self.assertEqual(push.path, "/prefix" + PATH)
            self.assertEqual(push.headers["Authorization"], "Basic " + base64.b64encode(b"me:sesame").decode())
            self.assertEqual(push.headers["X-Scope-OrgID"], "team-a")
            self.assertLessEqual({"service_name": "DeepRecursion", "zone": "b", "__delta__": "false"}.items(),
                                 push.labels.items())
            self.assertFalse(any("thread" in sample.labels for sample in push.profile.samples))
        self.assertEqual({(push.labels["__name__"], push.profile.types[1]) for push in server.accepted},
                         {("process_cpu", "cpu"), ("wall", "wall")})
        # Only the worker's stacks are deep, and it runs while both readers do.
        deep = [sum(sample.values[1] for profile in profiles for sample in profile.samples if sample.depth >= 1000)
                for profiles in ([push.profile for push in server.accepted if "cpu" in push.profile.types],
                                 [Profile(self.tmp / "cpu.pb.gz")])]
        self.assertGreater(deep[0], 0)
        self.assertEqual(deep[0], deep[1])

    def test_a_server_that_is_down_or_failing_gets_everything_later(self):
        server = self.server(500, 429)
        host = self.puppet(f"push={server.url},every=100ms,listen=0,interval=1ms", SIGWALK_PUSH_AUTH="sesame")
        wait_for(lambda: host.metric("push_failures_total"))
        server.up()
        wait_for(lambda: len(server.accepted) > 12)
        self.assertEqual(host.metric("push_dropped_total"), 0)
        self.assertEqual(host.finish(), 0)

        self.assertGreater(server.attempts[2] - server.attempts[1], 0.99, "Retry-After")
        self.assertLess(server.accepted[0].profile.start, server.accepted[-1].profile.start - 1)
        starts = [push.profile.start for push in server.accepted]
        self.assertEqual(starts, sorted(set(starts)))
        self.assertEqual(server.accepted[0].headers["Authorization"], "Bearer sesame")
        self.assertEqual(len(host.messages()), 1, host.messages())
        self.assertNotIn("sesame", host.messages()[0])

    def test_a_profile_that_is_refused_does_not_block_the_rest(self):
        server = self.server(400, 400).up()
        host = self.puppet(f"push={server.url},every=100ms,listen=0")
        wait_for(lambda: server.accepted)
        self.assertEqual(host.metric("push_dropped_total"), 2)
        self.assertEqual(len(wait_for(host.messages)), 1)
        self.assertRegex(host.messages()[0], "400 .*as scripted")

    def test_profiles_that_keep_getting_429_hold_up_no_others_and_are_kept(self):
        server = self.server()
        server.is_over_limit = lambda push: push.labels["__name__"] == "wall"
        server.up()
        host = self.puppet(f"push={server.url},every=100ms,event=cpu+wall,listen=0")
        wait_for(lambda: len(server.accepted) > 30)
        self.assertEqual(host.metric("push_dropped_total"), 0)
        server.is_over_limit = lambda push: False
        self.assertEqual(host.finish(), 0)
        cpu, wall = (min(push.profile.start for push in server.accepted if push.labels["__name__"] == name)
                     for name in ("process_cpu", "wall"))
        self.assertLess(wall, cpu + 1)

    def test_retry_after_holds_for_every_request(self):
        server = self.server(429, 429, 429, 429)
        server.up()
        self.puppet(f"push={server.url},every=100ms")
        wait_for(lambda: len(server.attempts) > 4)
        self.assertGreater(min(later - earlier for earlier, later in zip(server.attempts, server.attempts[1:5])), 0.99)

    def test_a_server_that_fails_everything_is_asked_less_and_less(self):
        server = self.server()
        server.is_over_limit = lambda push: True
        server.up()
        self.puppet(f"push={server.url},every=10ms,interval=1ms")
        wait_for(lambda: len(server.attempts) > 15)
        self.assertGreater(server.attempts[15] - server.attempts[12], 0.99)

    def test_a_named_authority_takes_the_place_of_the_systems(self):
        tls, certificate = self_signed(self.tmp)
        (other := self.tmp / "other").mkdir()
        (system := self.tmp / "system").mkdir()
        for name in run("openssl", "x509", "-hash", "-noout", "-in", certificate).stdout.strip() + ".0", \
                "ca-certificates.crt":
            (system / name).write_bytes(certificate.read_bytes())
        server = self.server(tls=tls).up()

        def complaints(**variables):
            return run("unshare", "-rm", "sh", "-c", f'mount --bind {system} /etc/ssl/certs && exec "$@"', "-", "env",
                       f"LD_PRELOAD={LIBRARY}", f"SIGWALK_OPTIONS=push={server.url},interval=1ms", sys.executable,
                       "-c", "sum(range(5_000_000))", env=environment(**variables)).stderr

        self.assertIn("certificate", complaints(SSL_CERT_FILE=str(self_signed(other)[1])))
        self.assertEqual(server.attempts, [])
        self.assertEqual(complaints(), "")
        self.assertTrue(server.accepted)

    def test_a_stalled_server_times_out_and_holds_up_neither_files_nor_exit(self):
        recovering, stuck = self.server(STALL).up(), self.server(*[STALL] * 100).up()
        patient = self.puppet(f"push={recovering.url},every=100ms,interval=1ms")
        wait_for(lambda: recovering.attempts)
        patient.do("busy = False")

        host = self.puppet(f"push={stuck.url},every=100ms,dir={self.dir}")
        wait_for(lambda: stuck.attempts)
        files = len(list(self.dir.iterdir()))
        wait_for(lambda: len(list(self.dir.iterdir())) > files + 2)
        sockets = pathlib.Path(f"/proc/{host.pid}/net/tcp").read_text()
        for descriptor in host.do("import glob; result = ' '.join(str(os.stat(path).st_ino) for path in "
                                  "glob.glob('/proc/self/fd/*') if 'socket:' in os.path.realpath(path))").split():
            self.assertNotIn(f" {descriptor} ", sockets, "the host must not see the connection")
        self.assertEqual(host.finish(), 0)

        wait_for(lambda: recovering.accepted)
        self.assertIn("Timeout", wait_for(patient.messages)[0])

    def test_tls_is_verified_and_still_works_at_exit(self):
        tls, certificate = self_signed(self.tmp)
        server = self.server(tls=tls).up()

        doubter = self.puppet(f"push={server.url},every=100ms")
        self.assertIn("certificate", wait_for(doubter.messages)[0])
        self.assertEqual((doubter.finish(), server.attempts), (0, []))

        host = self.puppet(f"push={server.url},interval=1ms", SSL_CERT_FILE=str(certificate))
        host.do("sum(range(5_000_000))")
        self.assertEqual((host.finish(), host.messages()), (0, []))
        self.assertGreater(server.accepted[-1].profile.cpu, 0)

    def test_the_proxy_of_the_environment_is_used(self):
        target, proxy = self.server(), self.server().up()
        self.puppet(f"push={target.url},every=100ms", http_proxy=proxy.url)
        self.assertEqual(wait_for(lambda: proxy.accepted)[0].path, target.url + PATH)

    def test_bad_settings_are_refused_at_the_start(self):
        url = self.server().url
        for options, text in ((f"push={url.replace('http', 'ftp')}", "http or https"),
                              (f"push={url.replace('//', '//me:sesame@')}", "push-auth-file"),
                              (f"push={url},push-auth-file={self.tmp}/none", "No such file"),
                              (f"push={url},label=service_name=x", "service=")):
            message = self.refusal(options)
            self.assertIn(text, message)
            self.assertNotIn("sesame", message)
