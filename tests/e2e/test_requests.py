"""Under -javaagent, programs that know nothing of sigwalk get spans, and those follow their work."""
import gzip
import os
import re
import unittest

from harness import SIGWALK, TIMEOUT, WORKLOADS, jdks, run, truth, weight
from hosts import PIPES
from jar import JarCase, agent_flags, debian_jars, path_of
from pprof_file import SECOND
from test_reports import top

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
TOMCAT = "annotations-api api catalina coyote jaspic-api jni juli servlet-api util util-scan"
SPRING = "commons-logging " + " ".join(
    f"spring3-{part}" for part in "aop beans context core expression web web.servlet".split())
NETTY = " ".join(f"netty-{part}" for part in "buffer codec codec-http common resolver transport".split())
VERIFIED = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+BytecodeVerificationLocal"]
SHOP = {"GET /orders/{id}": "inHandler", "GET /pool": "inPool", "GET /traced": "inTraced", "GET /async": "inAsync"}


def tomcat(version):
    return " ".join(f"tomcat{version}-{part}" for part in TOMCAT.split())


class RequestsCase(JarCase):
    def record(self, jdk, options, *workload, flags=()):
        done = run(*jdk.command(*workload, flags=[*agent_flags(jdk, f"{options},out={self.out}"), *flags]))
        self.assertEqual(done.stderr, "")
        return done.stdout


class Servers(RequestsCase):
    def assert_marks(self, server, jars, work, *majors):
        for jdk in jdks(*majors):
            with self.subTest(jdk=jdk.major):
                path = path_of(self.tmp, *debian_jars(jars), jdk.classpath)
                run(jdk.home / "bin/javac", "-proc:none", "-cp", path, "-d", self.tmp,
                    WORKLOADS / f"servers/{server}.java")
                done = run(jdk.home / "bin/java", *agent_flags(jdk, f"interval=1ms,out={self.out}"), "-cp", path,
                           server, self.tmp)
                self.assertNotIn("sigwalk:", done.stderr)
                self.assert_spans_hold(work)
                self.assertEqual(self.in_span(TRACE), self.in_span("traced"))
                self.assertEqual(self.in_span("secret|jsession"), {})
                self.assertEqual(self.in_span("", "--slower-than", "30s"), {})

    def test_spring_mvc_in_tomcat_names_its_routes(self):
        self.assert_marks("SpringShop", f"{tomcat(9)} {SPRING}", {
            "GET /shop/orders/{order}": "inHandler", "GET /shop/pool/{user}": "inPool", "GET /shop/traced": "inTraced",
            "GET /shop/async/{job}": "inAsync"}, 17, 25)

    def test_a_jakarta_servlet_has_its_ids_folded(self):
        self.assert_marks("JakartaShop", tomcat(10), SHOP, 17)

    def test_netty(self):
        self.assert_marks("NettyShop", NETTY, SHOP, 17)

    def test_the_jdks_server_and_every_hand_off(self):
        for jdk in jdks():
            with self.subTest(jdk=jdk.major):
                work = SHOP | {f"GET /{way}": f"in{way.title()}" for way in
                               "future stage forks scheduled".split() + ["virtual"] * (jdk.major >= 21)}
                paths = [name.split()[1].replace("{id}", "#?secret=1") for name in work]
                self.record(jdk, "interval=1ms", "PlainServer", *paths, "/forgets", flags=VERIFIED)
                self.assert_spans_hold(work)
                self.assertEqual(self.in_span(TRACE), self.in_span("traced"))
                self.assertLess(weight(self.in_span(""), "afterTheEnd"),
                                0.2 * weight(self.stacks(self.out), "afterTheEnd"))

    def test_endless_paths_give_few_names(self):
        self.record(jdks(17)[0], "interval=1ms", "PlainServer", "names")
        self.assertGreater(weight(self.in_span("^GET /users/[*]$"), "burn"), 0)
        self.assertGreater(weight(self.in_span("^GET /users/.[ab]/cart$"), "burn"), 0)
        self.assertEqual(self.in_span("^GET /users/.[d-z]"), {})

    def test_spans_off_marks_nothing(self):
        self.record(jdks(17)[0], "interval=1ms, Spans=OFF", "PlainServer", "/pool")
        self.assertGreater(weight(self.stacks(self.out), "inPool"), 0)
        self.assertEqual(self.in_span(""), {})

    def test_a_wait_in_a_queue_is_wall_time_of_the_request(self):
        self.record(jdks(17)[0], "event=wall", "PlainServer", "queue")
        queued = top(self.out, "--span", "GET /queue", "--label", "waits_for=cpu", "--label", "state=running")
        self.assertTrue(0.2 * SECOND < queued["[queued for a pool]"][0] < 3 * SECOND, queued)
        self.record(jdks(17)[0], "event=cpu", "PlainServer", "queue")
        self.assertEqual(weight(self.stacks(self.out), "[queued"), 0)


class HandOffs(JarCase):
    def test_racing_threads_find_each_exactly_once(self):
        for jdk in jdks(17, 25):
            done = run(*jdk.command("HandOffRace", flags=agent_flags(jdk, f"out={self.out}")))
            self.assertEqual(truth(done.stdout), {"lost": 0, "extra": 0})


class OpenTelemetry(JarCase):
    @unittest.skipUnless(os.environ.get("OTEL_CLASSPATH"), "OTEL_CLASSPATH names no API and SDK of OpenTelemetry")
    def test_its_spans_give_names_and_ids(self):
        jdk = jdks(17)[0]
        path = path_of(self.tmp, os.environ["OTEL_CLASSPATH"], jdk.classpath)
        run(jdk.home / "bin/javac", "-proc:none", "-cp", path, "-d", self.tmp, WORKLOADS / "tools/Traced.java")
        ids = run(jdk.home / "bin/java", *agent_flags(jdk, f"interval=1ms,out={self.out}"), "-cp", path,
                  "Traced").stdout.split()
        self.assert_spans_hold({"GET /orders/{id}": "inPool", "query": "inPool"})
        self.assert_spans_hold({"GET /orders/{id}": "inHandler"})
        self.assertEqual(weight(self.in_span("query"), "inHandler"), 0)
        sampled = {span: sum(self.in_span(trace).values()) for trace, span in zip(ids[::2], ids[1::2])}
        self.assertEqual(sum(sampled.values()), self.in_span("").total())
        self.assertIn(int(max(sampled, key=sampled.get), 16).to_bytes(8, "little"),
                      gzip.decompress(self.out.read_bytes()))


class Methods(RequestsCase):
    WORK = {"Orders.place": "inHandler", "Orders.refuse": "inTraced"}

    def test_marked_methods_behave_as_before(self):
        for jdk in jdks(8, 17, 25):
            with self.subTest(jdk=jdk.major):
                printed = self.record(jdk, "interval=1ms,span=Orders.place,span=Ord*.ref*", "Orders", 20)
                self.assertEqual(truth(printed)["total"], 20 * (6 + 2))
                self.assert_spans_hold(self.WORK)
                self.assert_spans_hold({"Orders.place": "inPool"})

    def test_every_method_of_javac_can_be_marked(self):
        for jdk in jdks(17, 25):
            with self.subTest(jdk=jdk.major):
                options = f"out={self.out},span=com.sun.tools.javac.comp.*.*,span=com.sun.tools.javac.main.*.*"
                done = run(jdk.home / "bin/javac", *(f"-J{flag}" for flag in agent_flags(jdk, options)),
                           "-d", self.tmp, WORKLOADS / "Served.java")
                self.assertEqual(done.stderr, "")
                self.assertTrue((self.tmp / "Served.class").exists())
                self.assertTrue(self.in_span("JavaCompiler.compile"))

    def test_record_marks_methods_in_a_command(self):
        java = jdks(17)[0].command("Orders", 20)
        for command in java, ["sh", "-c", 'exec "$@"', "sh", *java]:
            run(SIGWALK, "record", "-i", "1ms", "-o", self.out, "--span", "Orders.place", "--span", "Orders.refuse",
                "--", *command, cwd=self.tmp)
            self.assert_spans_hold(self.WORK)
            self.assertEqual(os.listdir(self.tmp).count("out.pb.gz"), len(list(self.tmp.glob("*.pb.gz"))))

    def test_methods_are_marked_after_an_attach(self):
        for jdk in jdks(8, 17, 25):
            with self.subTest(jdk=jdk.major):
                host = self.start(jdk.command("Orders", 10**6, "future"), **PIPES)
                self.assertEqual(host.stdout.readline(), "ready\n")
                run(SIGWALK, "record", "-d", "100ms", "-o", self.out, "--span", "Orders.place", host.pid)
                run(SIGWALK, "record", "-d", "2", "-i", "1ms", "-o", self.out, host.pid)
                host.kill()
                self.assertNotIn("sigwalk:", host.communicate(timeout=TIMEOUT)[1])
                for function in "inHandler", "inPool", "inAsync":
                    self.assert_spans_hold({"Orders.place": function})

    def test_the_library_alone_says_that_marking_needs_the_jar(self):
        done = run(*jdks(17)[0].command("Orders", 1, agent="span=Orders.place"), check=False, cwd=self.tmp)
        self.assertTrue(done.returncode and re.match("sigwalk: .*-javaagent", done.stderr), done.stderr)
