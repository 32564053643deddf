"""sigwalk.jar with nothing else, the tools that Java teams use it with, and the habits that they bring."""
import os
import pathlib
import re
import shutil
import unittest
import zipfile

from always_on import wait_for
from harness import ALONE, BUILD, LIBRARY, MORE_JDKS, ROOT, SIGWALK, WORKLOADS, jdks, read_folded, run, weight
from hosts import OBEDIENT, PIPES, names
from jar import JAR, JarCase, agent_flags, native_access, path_of
from scope import beyond_debian

VERSION = re.search(r"VERSION := (\S+)", (ROOT / "Makefile").read_text())[1]
DEBIANS_REPOSITORY = pathlib.Path("/usr/share/maven-repo")
GRADLE = MORE_JDKS / "roots/gradle/bin/gradle"


class Unpacking(JarCase):
    def orders(self, *flags, jar=JAR, wrapper=()):
        """Returns what sigwalk said. The program runs whatever that is."""
        done = run(*wrapper, *jdks(17)[0].command("Orders", 3, flags=[f"-javaagent:{jar}=out={self.out}", *flags]))
        self.assertIn("truth total", done.stdout)
        return done.stderr

    def test_it_is_an_agent_under_any_name_and_leaves_nothing(self):
        temporary = self.tmp / "tmp"
        temporary.mkdir()
        self.assertEqual(self.orders(f"-Djava.io.tmpdir={temporary}", jar=shutil.copy(JAR, self.tmp / "a b.jar")), "")
        self.assertGreater(weight(self.stacks(self.out), "Orders.main", "Served.burn"), 0)
        self.assertEqual(names(temporary), [])

    def test_two_class_loaders_share_one_profiler(self):
        for jdk in jdks(8, 17, 25):
            for flags in native_access(jdk), agent_flags(jdk, "idle"):
                with self.subTest(jdk=jdk.major, flags=flags):
                    done = run(*jdk.command("Loaders", JAR, f"interval=1ms,out={self.out}", flags=flags))
                    self.assertEqual((done.stdout.split(), done.stderr), (["true", "true"], ""))
                    self.assertGreater(weight(self.in_span("other"), "Loaders.main", "Served.burn"), 0)

    def test_the_plugin_comes_along(self):
        done = run(*jdks(17)[0].command("Orders", 1, flags=[f"-javaagent:{JAR}=listen=127.0.0.1:0"]))
        self.assertRegex(done.stderr, r"127\.0\.0\.1:[1-9]")

    def test_a_folder_that_others_can_change_is_passed_over(self):
        shared = self.tmp / "shared"
        shared.mkdir()
        shared.chmod(0o777)
        host = self.start(jdks(17)[0].command("Orders", 10**6, flags=[f"-javaagent:{JAR}=idle",
                                                                      f"-Djava.io.tmpdir={shared}"]), **PIPES)
        host.stdout.readline()
        folder = pathlib.Path(re.search(r"(/\S+)/libsigwalk.so", pathlib.Path(f"/proc/{host.pid}/maps").read_text())[1])
        self.assertEqual((folder.parent, folder.stat().st_mode & 0o777), (pathlib.Path("/tmp"), 0o700))
        host.terminate()
        wait_for(lambda: not folder.exists())

    def test_a_read_only_or_noexec_folder_is_explained(self):
        private = ["unshare", "-m" if os.getuid() == 0 else "-rm"]
        if run(*private, "true", check=False).returncode:
            self.skipTest("needs a mount namespace")
        temporary = self.tmp / "tmp"
        temporary.mkdir()
        for option in "ro", "noexec":
            wrapper = [*private, "sh", "-ec", f'mount -t tmpfs -o {option} none {temporary}; exec "$@"', "sh"]
            flag = f"-Djava.io.tmpdir={temporary}"
            self.assertRegex(self.orders(flag, wrapper=wrapper), r"\Asigwalk: .*-Dsigwalk.tmpdir=FOLDER.*\n\Z")
            self.assertEqual(self.orders(flag, f"-Dsigwalk.tmpdir={self.tmp}", wrapper=wrapper), "")

    def test_on_another_system_the_program_runs_and_one_line_says_so(self):
        self.assertRegex(self.orders("-Dos.arch=riscv64"), r"\Asigwalk: .*no library for Linux on riscv64\n\Z")
        self.assertFalse(self.out.exists())

    def test_a_mistake_in_its_options_runs_nothing(self):
        done = run(*jdks(17)[0].command("Orders", 1, flags=[f"-javaagent:{JAR}=intervall=1ms"]), check=False)
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertRegex(done.stderr, r"\Asigwalk: .*did you mean 'interval'.*\n\Z")

    def test_it_holds_only_packages_of_its_own(self):
        with zipfile.ZipFile(JAR) as jar:
            self.assertEqual({name.split("/")[0] for name in jar.namelist()}, {"META-INF", "sigwalk"})

    @beyond_debian("release")
    def test_the_releases_repository_serves_both_processors(self):
        folder = BUILD / "release/maven/sigwalk/sigwalk" / VERSION
        for ending, member in (("-sources.jar", "sigwalk/Sigwalk.java"), ("-javadoc.jar", "sigwalk/Sigwalk.html"),
                               (".jar", "sigwalk/native/linux-aarch64/libsigwalk-net.so")):
            with zipfile.ZipFile(folder / f"sigwalk-{VERSION}{ending}") as jar:
                self.assertIn(member, jar.namelist())
        self.assertIn(f"<version>{VERSION}<", (folder / f"sigwalk-{VERSION}.pom").read_text())
        for jar in folder / f"sigwalk-{VERSION}.jar", *BUILD.glob("release/x86_64/*-linux-*/share/java/sigwalk.jar"):
            # With the jar first, so that its libraries are the ones that are found.
            jdk = jdks(17)[0]
            done = run(jdk.home / "bin/java", f"-javaagent:{jar}=out={self.out},listen=127.0.0.1:0", "-cp",
                       path_of(jar, jdk.classpath), "Orders", 5)
            self.assertRegex(done.stderr, r"\Asigwalk: .*127\.0\.0\.1:[1-9].*\n\Z")
            self.assertGreater(weight(self.stacks(self.out), "Served.burn"), 0)


class BuildTools(JarCase):
    def setUp(self):
        super().setUp()
        self.project, self.repository = self.tmp / "project", self.tmp / "repository"
        self.settings = ALONE | {"JAVA_HOME": str(jdks(17)[0].home), "GRADLE_USER_HOME": str(self.tmp / "gradle")}
        (self.project / "src/test/java/shop").mkdir(parents=True)
        shutil.copy(WORKLOADS / "project/ShopTest.java", self.project / "src/test/java/shop")
        run("cp", "-as", DEBIANS_REPOSITORY, self.repository)
        # As it is, since other tests are using the jar.
        run("make", "-s", f"--assume-old={JAR}", f"--assume-old={BUILD}/java/sigwalk/hooks", "install-maven",
            f"BUILD={BUILD}", f"MAVEN_REPOSITORY={self.repository}", cwd=ROOT, env=ALONE)

    def test_maven_gives_a_span_for_each_test(self):
        shutil.copy(WORKLOADS / "project/pom.xml", self.project)
        plugins = DEBIANS_REPOSITORY / "org/apache/maven/plugins"
        versions = [f"-D{name}.version={min(names(plugins / f'maven-{name}-plugin'))}"
                    for name in ("resources", "compiler", "surefire")]
        run("mvn", "-B", "--offline", f"-Dmaven.repo.local={self.repository}", f"-Dsigwalk.version={VERSION}",
            *versions, "test", cwd=self.project, env=self.settings)
        self.out, = self.project.glob("target/sigwalk/tests-*.pb.gz")
        for test, function, other in ("checkout", "inCheckout", "inSearch"), ("search", "inSearch", "inCheckout"):
            stacks = self.in_span(f"ShopTest.{test}")
            self.assertEqual((weight(stacks, function) > 0, weight(stacks, other)), (True, 0))

    @beyond_debian()
    def test_gradle_gives_a_file_for_each_test(self):
        if not GRADLE.exists():
            self.skipTest("Gradle not found: see scripts/install-jdks")
        shutil.copy(WORKLOADS / "project/build.gradle", self.project)
        run(GRADLE, "--offline", "--no-daemon", f"-Prepository={self.repository}", f"-PsigwalkVersion={VERSION}",
            "test", cwd=self.project, env=self.settings)
        work = {"checkout": "inCheckout", "search": "inSearch", "search-2": "inSearch"}
        self.assertEqual(set(names(self.project / "build/sigwalk")), {f"shop.ShopTest.{test}.pb.gz" for test in work})
        for test, function in work.items():
            stacks = self.stacks(self.project / f"build/sigwalk/shop.ShopTest.{test}.pb.gz")
            self.assertEqual(weight(stacks, function), weight(stacks, "ShopTest.burn"))
            self.assertGreater(weight(stacks, function), 0)


class Jmh(JarCase):
    def test_its_commands_leave_out_the_warm_up(self):
        jdk, options = jdks(17)[0], "interval=1000000,jstackdepth=64,event=cpu"
        run(jdk.home / "bin/javac", "-d", self.tmp, WORKLOADS / "tools/AsyncProfiler.java")
        command = [jdk.home / "bin/java", "-cp", self.tmp, "org.openjdk.jmh.profile.AsyncProfiler", LIBRARY, "version"]
        views = {"flat=5,traces=5": "a,b.txt", "collapsed": "c.csv", "flamegraph": "f.html",
                 "flamegraph,reverse": "r.html"}
        run(*command, f"start,{options}", "warm", "stop", f"start,{options}", "measure", "stop",
            *(f"{view},{options},file={self.tmp / name}" for view, name in views.items()), cwd=self.tmp)
        self.assertEqual(set(names(self.tmp)), {"org", *views.values()})
        stacks = read_folded(self.tmp / "c.csv")
        self.assertEqual((weight(stacks, "AsyncProfiler.burn") > 0, weight(stacks, "AsyncProfiler.warm")), (True, 0))
        self.assertIn("AsyncProfiler.burn", (self.tmp / "a,b.txt").read_text().splitlines()[1])
        self.assertIn("<canvas", (self.tmp / "r.html").read_text())
        self.assertIn("sigwalk lacks async-profiler's 'sig'", run(*command, "start,sig", check=False).stderr)

    @unittest.skipUnless(os.environ.get("JMH_CLASSPATH"), "JMH_CLASSPATH names no JMH with its annotation processor")
    def test_the_real_one_gives_a_flame_graph_for_each_benchmark(self):
        jdk, path = jdks(17)[0], path_of(self.tmp, os.environ["JMH_CLASSPATH"])
        run(jdk.home / "bin/javac", "-cp", path, "-processor", "org.openjdk.jmh.generators.BenchmarkProcessor",
            "-d", self.tmp, WORKLOADS / "tools/Measured.java")
        profiler = f"async:libPath={LIBRARY};output=text,flamegraph,collapsed,jfr;dir={self.tmp}/profiles"
        printed = run(jdk.home / "bin/java", "-cp", path, "org.openjdk.jmh.Main", "-f", 1, "-wi", 1, "-w", "500ms",
                      "-i", 2, "-r", "300ms", "-foe", "true", "-prof", profiler, cwd=self.tmp).stdout
        self.assertIn("bench.Measured.burn", printed)
        for benchmark in "first", "second":
            folder, = self.tmp.glob(f"profiles/*.{benchmark}-*")
            self.assertIn("<canvas", (folder / "flame-cpu-forward.html").read_text())
            for stacks in read_folded(folder / "collapsed-cpu.csv"), self.stacks(folder / "jfr-cpu.jfr"):
                self.assertGreater(weight(stacks, f"in{benchmark.title()}"), 0)
                self.assertEqual(weight(stacks, "inWarmUp"), 0)


class Habits(JarCase):
    def test_async_profilers_options_start_the_agent(self):
        run(*jdks(17)[0].command("Orders", 5, agent="start,event=cpu,interval=1000000,threads,collapsed,file=out.txt"),
            cwd=self.tmp)
        self.assertGreater(weight(read_folded(self.tmp / "out.txt"), "[main]", "Served.burn"), 0)

    def test_a_process_is_named_by_its_id_its_class_or_its_program(self):
        jdk, main = jdks(17)[0], f"Only{os.getpid()}"
        (self.tmp / "Main.java").write_text(
            f"package a.b; class {main} {{ public static void main(String[] a) throws Exception "
            "{ System.out.println(); System.in.read(); } }")
        run(jdk.home / "bin/javac", "-d", self.tmp, self.tmp / "Main.java")
        command = [jdk.home / "bin/java", "-cp", self.tmp, f"a.b.{main}", "argument"]
        java, native = self.start(command, **PIPES), self.start(
            [shutil.copy(OBEDIENT, self.tmp / f"native-{main}"), "pause"], **PIPES)
        for host in java, native:
            host.stdout.readline()
        for words, host in (([java.pid], java), (["-p", main], java), (["-p", f"a.b.{main}"], java)):
            self.assertIn(f"recording process {host.pid} ",
                          run(SIGWALK, "record", *words, "-e", "wall", "-d", "50ms", "-o", self.out).stderr)
        self.assertIn(f"process {native.pid}\n", run(SIGWALK, "status", "-p", f"native-{main}", check=False).stderr)
        second = self.start(command, **PIPES)
        second.stdout.readline()
        said = run(SIGWALK, "status", "-p", main, check=False).stderr
        self.assertTrue(all(text in said for text in ("2 processes", str(java.pid), str(second.pid))), said)
        self.assertIn("no process of yours", run(SIGWALK, "status", "-p", f"{main}x", check=False).stderr)

    def test_record_says_when_a_daemon_did_the_work(self):
        jdk = jdks(17)[0]
        daemon = self.start(jdk.command("Daemon"), **PIPES)
        client = jdk.command("Daemon", int(daemon.stdout.readline()))
        said = run(SIGWALK, "record", "-o", self.out, "--", *client).stderr
        self.assertRegex(said, f"already running, process {daemon.pid},.*--no-daemon")
        self.assertNotIn("already", run(SIGWALK, "record", "-o", self.out, "--",
                                        *jdk.command("PlainServer", "/orders")).stderr)
