"""The HTTP server."""
import base64
import concurrent.futures
import pathlib
import re
import socket
import time

from always_on import HostCase, wait_for
from harness import SIGWALK, TIMEOUT, jdks, pprof, run
from pprof_reader import Profile


class ListenTest(HostCase):
    def connect(self, host, request=b""):
        client = self.enterContext(socket.create_connection(("127.0.0.1", host.port), TIMEOUT))
        client.sendall(request)
        return client

    def test_routes_answer_as_scrapers_expect(self):
        host = self.puppet("listen=0,service=</script>")
        for path, kind in (("profile", "cpu"), ("wall", "wall")):
            response = host.get(f"/debug/pprof/{path}?seconds=0.3")
            self.assertEqual((response.status, response.headers["Content-Type"]), (200, "application/octet-stream"))
            self.assertGreater(Profile(response.body).duration, 0.29)
            self.assertEqual(Profile(response.body).types, ["samples", kind])
        for path, status, text in (("/debug/pprof/goroutine", 404, "no such page"),
                                   ("/debug/pprof/allocs", 404, "add alloc to"),
                                   ("/debug/pprof/profile?seconds=601", 400, "at most 600"),
                                   ("/flamegraph?event=<b>", 400, "event is cpu"),
                                   ("/flamegraph?last=soon", 400, "take a time")):
            response = host.get(path)
            self.assertEqual((response.status, response.headers["X-Go-Pprof"]), (status, "1"), path)
            self.assertTrue(response.headers["Content-Type"].startswith("text/plain"))
            self.assertIn(text, response.body.decode())
        self.assertEqual(host.get("/metrics", "POST").status, 405)
        self.assertIn(b"flamegraph", host.get("/debug/pprof/").body)
        page = host.get("/")
        self.assertEqual((page.status, page.headers["Content-Type"]), (200, "text/html; charset=utf-8"))
        self.assertIn(b"<canvas", page.body)
        self.assertEqual(host.metric("scrapes_total"), 3)
        wait_for(lambda: host.metric("samples_total") > 10)
        for line in host.get("/metrics").body.decode().splitlines():
            self.assertRegex(line, r"^# (HELP|TYPE) sigwalk_\w+ .+$|^sigwalk_\w+ \d+(e-9)?$")

    def test_allocation_is_cumulative_without_seconds(self):
        host = self.launch(jdks(17)[0].command("ExceptionStorm", 1000, agent="listen=0,event=alloc+lock"))

        def allocated(query=""):
            response = host.get("/debug/pprof/allocs" + query)
            self.assertEqual(response.status, 200, response.body)
            return Profile(response.body).total("alloc_space")

        before = wait_for(allocated)
        during = wait_for(lambda: allocated("?seconds=0.2"))
        self.assertGreaterEqual(allocated(), before + during)
        heap = Profile(host.get("/debug/pprof/heap").body)
        self.assertEqual(heap.shown_type, "inuse_space")
        self.assertLessEqual(heap.total("inuse_space"), heap.total("alloc_space"))
        for path in ("mutex", "block"):
            self.assertEqual(Profile(host.get(f"/debug/pprof/{path}").body).types, ["contentions", "delay"])

    def test_totals_can_be_differenced_by_address_and_are_filed_under_now(self):
        host = self.launch(jdks(17)[0].command("ExceptionStorm", 1000, agent="listen=0,event=alloc"))

        def scrape(query=""):
            return Profile(host.get("/debug/pprof/allocs" + query).body)

        first = wait_for(lambda: (profile := scrape()).total("alloc_space") and profile)
        before = time.time()
        second = scrape()
        self.assertTrue(before <= second.start <= time.time())
        self.assertEqual(second.duration, 0)
        self.assertGreater(scrape("?seconds=0.1").duration, 0.09)
        addresses = [address for address, _ in second.locations]
        self.assertEqual(len(set(addresses) - {0}), len(addresses))
        self.assertLessEqual(set(first.locations), set(second.locations))

        self.assertTrue(any("thread" in sample.labels for sample in second.samples))
        for query in "?threads=off", "?threads=False&seconds=0.2":
            bare = wait_for(lambda: scrape(query).samples)
            self.assertFalse(any("thread" in sample.labels for sample in bare))
        self.assertEqual(host.get("/debug/pprof/allocs?threads=few").status, 400)
        (self.tmp / "totals.pb.gz").write_bytes(host.get("/debug/pprof/allocs").body)
        run(SIGWALK, "convert", self.tmp / "totals.pb.gz", "-o", self.tmp / "totals.html")
        self.assertIn("ExceptionStorm", pprof("-top", self.tmp / "totals.pb.gz"))

    def test_a_token_guards_every_page(self):
        (self.tmp / "token").write_bytes(b"sesame\r\n")
        host = self.puppet("listen=0,token-file=token")
        for path in ("/", "/metrics", "/debug/pprof/profile", "/nothing"):
            self.assertEqual(host.get(path).status, 401)
        self.assertEqual(host.get("/metrics", Authorization="Bearer sesam").status, 401)
        self.assertEqual(host.get("/metrics", Authorization=b"Basic " + base64.b64encode(b"sesame:")).status, 401)
        self.assertEqual(host.get("/metrics", Authorization="Bearer sesame").status, 200)
        self.assertIn("Type: cpu", pprof("-seconds", 1, "-top",
                                         f"http://me:sesame@127.0.0.1:{host.port}/debug/pprof/profile"))

    def test_a_port_in_use_is_refused_to_a_command(self):
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        host = self.puppet("idle")
        done = run(SIGWALK, "start", "-p", host.pid, "--listen", taken.getsockname()[1], check=False)
        self.assertEqual(done.returncode, 1)
        self.assertIn("Address already in use", done.stderr)

    def test_silent_clients_delay_nobody_and_are_bounded_in_time(self):
        host = self.puppet("listen=0")
        host.do("busy = False")
        clients = [self.connect(host, b"GET /metrics HTTP/1.1\r\nHost"[:count % 30]) for count in range(200)]
        self.assertEqual(host.get("/metrics").status, 200)
        clients[0].setblocking(False)
        self.assertRaises(BlockingIOError, clients[0].recv, 1)
        self.assertLess(host.serving_threads(), 2)
        clients[0].setblocking(True)
        self.assertEqual(clients[0].recv(1), b"")

    def test_more_silent_clients_than_descriptors_make_room(self):
        host = self.puppet("idle")
        host.do("import ctypes, resource; resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))")
        host.do("ctypes.CDLL(None).sigwalk_start(b'listen=0')")
        for _ in range(200):
            self.connect(host, b"")
        self.assertEqual(host.get("/metrics").status, 200)

    def test_clients_that_leave_or_talk_nonsense_cost_nothing(self):
        host = self.puppet("listen=0")
        host.do("import signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL)")
        waiting = self.connect(host, b"GET /debug/pprof/wall?seconds=500 HTTP/1.0\r\n\r\n")
        wait_for(host.serving_threads)
        waiting.close()
        wait_for(lambda: host.serving_threads() == 0)
        for request in [b"GET / HTTP/1.0\r\n\r\n", b"\x00\xff\r\n\r\n", b"GET /" + b"x" * 40000] * 4:
            self.connect(host, request).close()
        self.assertEqual(host.get("/metrics").status, 200)
        self.assertEqual((host.finish(), host.messages()), (0, []))

    def test_exit_gives_a_waiting_scrape_what_there_is(self):
        host = self.puppet("listen=0")
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            scrape = pool.submit(host.get, "/debug/pprof/profile?seconds=500")
            wait_for(host.serving_threads)
            host.do("import time; start = time.process_time()")
            host.do("while time.process_time() < start + 0.5: pass")
            self.assertEqual(host.finish(), 0)
            self.assertGreater(Profile(scrape.result().body).cpu, 0)

    def test_other_hosts_never_map_the_network_libraries(self):
        maps = pathlib.Path(f"/proc/{self.puppet(f'dir={self.dir}').pid}/maps").read_text()
        self.assertIn("libsigwalk.so", maps)
        self.assertIsNone(re.search("curl|microhttpd", maps))
