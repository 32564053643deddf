"""Pushes by OTLP, to a strict stand-in and, if OTELCOL is the path of one, through a real Collector."""
import contextlib
import json
import os
import socket
import subprocess

from always_on import HostCase, environment, wait_for
from collector import PATH, Collector
from harness import LIBRARY, SIGWALK, TIMEOUT, jdks, run
from pprof_file import field
from pyroscope import self_signed
from scope import beyond_debian

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
SPAN = "00f067aa0ba902b7"
SPANS = f"""
import ctypes
library = ctypes.CDLL({str(LIBRARY)!r})
library.sigwalk_span_begin.restype = ctypes.c_uint64
def within(name, trace, inner=lambda: sum(range(5_000_000))):
    span = library.sigwalk_span_begin(name.encode(), trace and trace.encode())
    inner()
    library.sigwalk_span_end(ctypes.c_uint64(span))
within("plain", "{TRACE.upper()}", lambda: within("nested", None))
within("parent", "00-{TRACE[::-1]}-{SPAN}-01")
within("odd", "request 7")
"""


class Otlp(HostCase):
    def collector(self, *script, tls=None):
        collector = self.enterContext(Collector(script, tls))
        self.addCleanup(lambda: self.assertEqual(collector.violations, []))
        return collector

    def check_totals(self, collector, url):
        """The worker runs only while both the file and the pushes are taking samples."""
        host = self.launch(jdks(17)[0].command(
            "AllocSites", 100, agent=f"otlp={url},every=200ms,event=cpu+alloc,interval=1ms,threads,out=%e.pb.gz"))
        self.assertEqual((host.finish(), host.messages()), (0, []))
        for event, kind in ("cpu", "cpu"), ("cpu", "samples"), ("alloc", "alloc_space"), ("alloc", "alloc_objects"):
            stored = json.loads(run(SIGWALK, "top", "--json", self.tmp / f"{event}.pb.gz", "--type", kind, "--focus",
                                    "AllocSites.measure").stdout)["total"]
            self.assertGreater(stored, 0)
            self.assertEqual(collector.total(kind, "AllocSites.measure"), stored, kind)
        self.assertTrue(all(sample.times for sample in collector.samples("cpu")))
        self.assertGreater(collector.total("inuse_space", "AllocSites.leak"), 0)
        self.assertEqual({sample.attributes["thread.name"] for sample in collector.samples("cpu")
                          if "AllocSites.measure" in sample.stack}, {"main"})
        self.assertEqual(collector.accepted[0].resource["service.name"], "AllocSites")
        for kinds in ([profile.type for profile in request.profiles] for request in collector.accepted):
            self.assertFalse({"cpu", "alloc_space"} & set(kinds[1:]), "the main type is first")

    def check_links(self, collector, url):
        host = self.puppet(f"otlp={url},interval=1ms")
        host.do(f"exec({SPANS!r})")
        self.assertEqual((host.finish(), host.messages()), (0, []))
        spans = {sample.attributes.get("sigwalk.span.name"): sample for sample in collector.samples("cpu")}
        self.assertEqual(spans["nested"].link[0], TRACE)
        self.assertEqual(spans["parent"].link, (TRACE[::-1], SPAN))
        self.assertEqual((spans["odd"].link, spans["odd"].attributes["sigwalk.span.trace_id"]), (None, "request 7"))
        self.assertIsNone(spans[None].link)

    def test_a_jvms_profiles_arrive_with_their_totals_and_times(self):
        collector = self.collector()
        self.check_totals(collector, collector.url + "/prefix/")
        self.assertEqual({request.path for request in collector.accepted}, {"/prefix" + PATH})

    def test_events_are_series_of_their_own_with_no_threads_over_one_connection(self):
        collector = self.collector()
        host = self.launch(jdks(17)[0].command("AllocSites", 100,
                                               agent=f"otlp={collector.url},every=100ms,event=alloc+malloc"))
        self.assertEqual(host.finish(), 0)
        self.assertEqual({(profile.attributes["sigwalk.event"], profile.period_type)
                          for request in collector.accepted for profile in request.profiles},
                         {("alloc", "space"), ("malloc", "native_memory")})
        self.assertFalse(any("thread.name" in sample.attributes for sample in collector.samples("alloc_space")))
        self.assertEqual(len(collector.clients), 1)

    def test_a_long_rejection_and_the_cause_of_an_error_are_told(self):
        for status, answer in (200, field(1, field(1, 1) + field(2, b"too old" * 999))), (400, field(2, b"too old")):
            collector = self.collector((status, answer))
            host = self.puppet(f"otlp={collector.url},interval=1ms")
            host.do("sum(range(5_000_000))")
            self.assertEqual(host.finish(), 0)
            self.assertIn("too old", "".join(host.messages()))

    def test_spans_become_links(self):
        collector = self.collector()
        self.check_links(collector, collector.url)

    def test_the_standard_variables_are_honoured_once_it_is_on(self):
        collector = self.collector()
        variables = dict(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url + "/", OTEL_EXPORTER_OTLP_COMPRESSION="GZIP",
                         OTEL_EXPORTER_OTLP_HEADERS="Authorization=Basic%20YQ==, x-b = 2 ,x-c=1%0d%0aEvil: sesame",
                         OTEL_RESOURCE_ATTRIBUTES="service.name=listed, zone = b%2C1 ,team=%ff,oops,")

        def push(options, **more):
            collector.accepted.clear()
            host = self.puppet(options + ",interval=1ms", **variables | more)
            host.do("sum(range(2_000_000))")
            self.assertEqual(host.finish(), 0)
            return host, collector.accepted[-1] if collector.accepted else None

        self.assertIsNone(push("otlp=off,out=cpu.pb.gz")[1])
        host, request = push("otlp,label=team=a")
        self.assertEqual(request.path, PATH)
        self.assertEqual([request.headers[name] for name in ("Authorization", "X-B", "Content-Encoding", "Evil")],
                         ["Basic YQ==", "2", "gzip", None])
        self.assertLessEqual({"service.name": "listed", "zone": "b,1", "team": "a", "process.pid": host.pid}.items(),
                             request.resource.items())
        self.assertEqual(["item 3 of OTEL_EXPORTER_OTLP_HEADERS" in line or "'oops'" in line
                          for line in host.messages()], [True, True])
        self.assertNotIn("sesame", str(host.messages()))
        _, request = push("OTLP=On", OTEL_SERVICE_NAME="named", OTEL_EXPORTER_OTLP_PROFILES_HEADERS="x-b=3",
                          OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT=collector.url + "/as/given")
        self.assertEqual((request.path, request.resource["service.name"], request.headers["X-B"]),
                         ("/as/given", "named", "3"))
        run(SIGWALK, "record", "--otlp", "--service", "given", "-i", "1ms", "--", "awk",
            "BEGIN { for (; i < 3e6; i++); }", env=environment(**variables, OTEL_SERVICE_NAME="named"), cwd=self.tmp)
        self.assertEqual(collector.accepted[-1].resource["service.name"], "given")

    def test_only_what_the_specification_allows_is_tried_again(self):
        rejection = field(1, field(1, 1) + field(2, b"too odd"))
        collector = self.collector((200, rejection), (500, b""), (503, b""), (429, b""))
        host = self.puppet(f"otlp={collector.url},every=100ms,interval=1ms,listen=0")
        wait_for(lambda: collector.accepted)
        self.assertEqual(host.metric("otlp_dropped_total"), 2)
        times = [request.profiles[0].samples[0].times for request in collector.refused + collector.accepted[:1]]
        self.assertEqual([earlier == later for earlier, later in zip(times, times[1:])], [False, False, True, True])
        self.assertIn("too odd", host.messages()[0])
        self.assertRegex(run(SIGWALK, "status", "-p", host.pid).stdout, r"otlp_dropped +2")

    def test_its_own_authority_is_trusted(self):
        tls, certificate = self_signed(self.tmp)
        collector = self.collector(tls=tls)
        self.assertIn("certificate", wait_for(self.puppet(f"otlp={collector.url},every=100ms").messages)[0])
        self.puppet(f"otlp={collector.url},every=100ms", OTEL_EXPORTER_OTLP_CERTIFICATE=str(certificate))
        wait_for(lambda: collector.accepted)

    def test_a_bad_address_is_refused_at_the_start(self):
        self.assertIn("otlp takes an http or https URL", self.refusal("otlp=ftp://127.0.0.1"))
        message = self.refusal("otlp", OTEL_EXPORTER_OTLP_ENDPOINT="http://me:sesame@127.0.0.1:1")
        self.assertIn("OTEL_EXPORTER_OTLP_HEADERS", message)
        self.assertNotIn("sesame", message)

    @contextlib.contextmanager
    def real_collector(self, destination):
        """It decodes each request and encodes it again for the stand-in, before it answers."""
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        (self.tmp / "collector.yaml").write_text(json.dumps({
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}},
            "exporters": {"otlphttp": {"endpoint": destination.url, "sending_queue": {"enabled": False}}},
            "service": {"telemetry": {"metrics": {"level": "none"}},
                        "pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["otlphttp"]}}}}))
        process = self.start([os.environ["OTELCOL"], "--config", self.tmp / "collector.yaml",
                              "--feature-gates=service.profilesSupport"], stderr=subprocess.PIPE, env=environment())
        self.assertTrue(any("Everything is ready" in line for line in process.stderr))
        yield f"http://127.0.0.1:{port}"
        process.terminate()
        process.wait(TIMEOUT)

    @beyond_debian()
    def test_a_real_collector_passes_on_totals_and_links(self):
        if not os.environ.get("OTELCOL"):
            self.skipTest("OTELCOL is not the path of a Collector")
        for check in self.check_totals, self.check_links:
            collector = self.collector()
            with self.real_collector(collector) as url:
                check(collector, url)
