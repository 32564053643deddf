"""At default options, hosts of many kinds behave as they do with no profiler, and are profiled."""
import os
import re
import shlex
import shutil
import signal
import socket
import sys
import unittest
import urllib.request

import harness
import real_programs
import scenarios
from harness import BUILD, LIBRARY, SIGWALK, WORKLOADS, read_folded, run, weight
from hosts import PIPES, preloaded, status, tell, wait_for

ORDINARY = BUILD / "hosts/ordinary"


class Host(harness.Case):
    def record(self, *command, options=(), **run_options):
        done = run(SIGWALK, "record", "-o", self.tmp / "out.folded", *options, "--", *command, **run_options)
        return done, read_folded(self.tmp / "out.folded")

    def need(self, *command):
        if run(*command, check=False).returncode != 0:
            self.skipTest(f"this machine does not allow {command}")


class Signals(Host):
    def test_host_has_the_signal_to_itself(self):
        for scenario, function in (("reset-signals", "burn_after"), ("chain-handlers", "burn_after"),
                                   ("odd-arguments", "burn_after"), ("wait-for-all-signals", "burn_before")):
            with self.subTest(scenario):
                run(ORDINARY, scenario)
                done, stacks = self.record(ORDINARY, scenario)
                self.assertGreater(weight(stacks, function), 30)
                self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)

    def test_library_that_times_handlers_sees_ours_and_spares_the_hosts(self):
        def timed(scenario):
            clock = {"LD_PRELOAD": str(BUILD / "walker/handler_clock.so")}
            return self.record(ORDINARY, scenario, env=os.environ | clock)

        self.assertRegex(timed("count-threads")[0].stderr, r"handler_ns calls=[1-9]\d")
        self.assertGreater(weight(timed("chain-handlers")[1], "burn_after"), 24)

    def test_hosts_own_signal_still_ends_it(self):
        done = run(ORDINARY, "default-action", env=preloaded(f"out={self.tmp}/out.folded"), check=False)
        self.assertEqual(done.returncode, -signal.SIGPROF)

    def test_go_library_is_not_crashed(self):
        library = self.tmp / "libwork.so"
        run("go", "build", "-buildmode=c-shared", "-o", library, WORKLOADS / "go/library/library.go",
            env=os.environ | {"GOCACHE": str(BUILD / "go-cache")})
        _, stacks = self.record(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{library}').work()",
                                options=["-i", "1ms"])
        self.assertGreater(weight(stacks, "main.descend"), 200)

    def test_flight_recorder_keeps_its_cpu_samples(self):
        jdk, recording = harness.jdks(since=25)[0], self.tmp / "flight.jfr"
        flag = ("-XX:StartFlightRecording=jdk.CPUTimeSample#enabled=true,jdk.CPUTimeSample#throttle=10ms,"
                f"filename={recording}")
        done = run(*jdk.command("CpuSplit", 1.5, agent=f"out={self.tmp}/out.folded", flags=[flag]))
        samples = harness.truth(done.stdout)["cpuMillis"] / 10
        summary = run(jdk.home / "bin/jfr", "summary", recording).stdout
        self.assertGreater(int(re.search(r"jdk.CPUTimeSample\s+(\d+)", summary)[1]), samples / 2)
        self.assertGreater(weight(read_folded(self.tmp / "out.folded"), "CpuSplit.burn"), 0.8 * samples)

    def test_million_sleeps_and_polls_are_never_cut_short(self):
        _, stacks = scenarios.profile(self.tmp, "ordinary", "million-sleeps", "event=cpu+wall,interval=1ms")
        self.assertGreater(weight(stacks, "sleep_often"), 100)

    def test_scrape_of_wall_answers_and_wakes_nobody(self):
        host = self.start([ORDINARY, "sleep-until-told"], env=preloaded("event=cpu,listen=0"), **PIPES)
        url = re.search(r"http://[\d.:]+", host.stderr.readline())[0]
        host.stdout.readline()
        with urllib.request.urlopen(f"{url}/debug/pprof/wall?seconds=1") as answer:
            (self.tmp / "wall.pb.gz").write_bytes(answer.read())
        tell(host)
        self.assertEqual(host.wait(), 0)
        run(SIGWALK, "convert", self.tmp / "wall.pb.gz", "-o", self.tmp / "wall.folded")
        self.assertGreater(weight(read_folded(self.tmp / "wall.folded"), "main", "sleep_until_told", "poll"), 0)

    def test_sleeper_whose_stack_is_out_of_reach_is_marked_and_not_woken(self):
        _, stacks = self.record(ORDINARY, "sleep-in-private", options=["-e", "wall", "--wall-interval", "10ms"])
        self.assertGreater(stacks[("[broken: asleep]",)], 30, stacks)


class Confinement(Host):
    def assert_both_burns(self, stacks):
        """Each takes 45 intervals. On a full machine the ticks miss a part of one, which is then unsampled."""
        burns = [weight(stacks, name) for name in ("burn_before", "burn_after")]
        self.assertTrue(all(15 <= burn <= 66 for burn in burns), stacks)
        self.assertAlmostEqual(sum(burns) + weight(stacks, "[unsampled]"), 90, delta=12, msg=stacks)

    def test_filter_that_kills_for_perf_events_kills_nothing(self):
        command = ["env", f"LD_PRELOAD={LIBRARY}", f"SIGWALK_OPTIONS=out={self.tmp}/out.folded",
                   str(BUILD / "hosts/spending"), "half-in-kernel"]
        run(ORDINARY, "kill-for-perf", env=os.environ | {"COMMAND": shlex.join(command)})
        self.assertGreater(weight(read_folded(self.tmp / "out.folded"), "in_kernel"), 25)

    def test_profile_goes_on_across_a_new_user_namespace(self):
        self.need(ORDINARY, "enter-namespaces")
        for stacks in (self.record(ORDINARY, "enter-namespaces")[1],
                       scenarios.profile(self.tmp, "ordinary", "enter-namespaces", "")[1]):
            self.assert_both_burns(stacks)

    def test_sandbox_that_counts_its_threads_finds_only_its_own(self):
        done, stacks = self.record(ORDINARY, "count-threads")
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        self.assert_both_burns(stacks)

    def test_wrappers_that_drop_privileges_or_change_namespaces_work(self):
        self.tmp.chmod(0o777)
        for product in SIGWALK, LIBRARY, BUILD / "hosts/spending":
            shutil.copy(product, self.tmp)
        for wrapper in ("setpriv --reuid=65534 --regid=65534 --clear-groups", "unshare --user",
                        "unshare --user --map-root-user --pid --fork", "nsenter --mount=/proc/self/ns/mnt"):
            with self.subTest(wrapper):
                self.need(*wrapper.split(), "true")
                run(self.tmp / "sigwalk", "record", "-o", self.tmp / "out.folded", "--", *wrapper.split(),
                    self.tmp / "spending", "threads-in-turn")
                self.assertGreater(weight(read_folded(self.tmp / "out.folded"), "burn_briefly"), 60)

    def test_locked_memory_grows_by_at_most_sixteen_mebibytes(self):
        self.need(ORDINARY, "lock-memory")
        alone = harness.truth(run(ORDINARY, "lock-memory").stdout)["resident_mib"]
        done, stacks = scenarios.profile(self.tmp, "ordinary", "lock-memory", "")
        self.assertLess(harness.truth(done.stdout)["resident_mib"] - alone, 16)
        self.assertGreater(weight(stacks, "burn_after"), 30)


class Environment(Host):
    def test_port_that_is_taken_is_reported_once_and_tried_again(self):
        with socket.create_server(("127.0.0.1", 0)) as rival:
            port = rival.getsockname()[1]
            host = self.start(harness.jdks(25)[0].command("Linger", "Empty", 0, agent=f"listen={port}"), **PIPES)
            host.stdout.readline()
            self.assertIn("Address already in use", status(host.pid)["retrying"])
        wait_for(lambda: "retrying" not in status(host.pid))
        wait_for(lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").status == 200)
        self.assertEqual(host.communicate()[1].count("cannot listen"), 1)
        self.assertEqual(host.returncode, 0)

    def test_read_only_folder_gets_every_sample_once_it_can(self):
        self.need("unshare", "-rm", "mount", "-t", "tmpfs", "none", self.tmp)
        (self.tmp / "disk").mkdir()
        script = f"""mount -t tmpfs -o ro none disk
            (sleep 0.1; echo; sleep 0.5; mount -o remount,rw disk) |
                LD_PRELOAD={LIBRARY} SIGWALK_OPTIONS=dir=disk/profiles,event=wall cat
            {SIGWALK} convert disk/profiles -o out.folded"""
        done = run("unshare", "-rm", "sh", "-ec", script, cwd=self.tmp)
        self.assertEqual(done.stderr.count("Read-only file system"), 1)
        self.assertGreater(weight(read_folded(self.tmp / "out.folded"), "read"), 0)

    def test_mistake_in_the_options_still_stops_the_launch(self):
        (self.tmp / "file").touch()
        done = run(ORDINARY, "reset-signals", env=preloaded(f"dir={self.tmp}/file"), check=False)
        self.assertEqual(done.returncode, 2)
        self.assertIn("not a directory", done.stderr)


class Builds(Host):
    def test_sanitized_programs_end_as_usual_and_are_profiled(self):
        for build in ("gcc address", "gcc address -static-libasan", "gcc thread", "gcc leak", "gcc undefined",
                      "clang address", "clang thread", "clang memory", "clang leak"):
            with self.subTest(build):
                compiler, sanitizer, *flags = build.split()
                run(compiler, f"-fsanitize={sanitizer}", *flags, "-O1", "-pthread", "-o", self.tmp / "program",
                    WORKLOADS / "native/sanitized.c")
                # Older sanitizers cannot start under the widest address randomisation.
                done, stacks = self.record("setarch", "-R", self.tmp / "program")
                self.assertNotRegex(done.stderr, r"ERROR|WARNING")
                self.assertGreater(weight(stacks, "work"), 12)

    def test_program_started_through_the_loader_is_not_called_static(self):
        loader = re.search(r"interpreter: (\S+)]", run("readelf", "-l", ORDINARY).stdout)[1]
        done, stacks = self.record(loader, ORDINARY, "reset-signals")
        self.assertNotIn("static", done.stderr)
        self.assertGreater(weight(stacks, "burn_after"), 30)

    def test_real_programs_give_the_same_status_output_and_files(self):
        for program in real_programs.PROGRAMS:
            if program.is_quick and program.name != "javac":
                with self.subTest(program.name):
                    self.assertEqual(real_programs.compare(program).differences, [])

    def test_javac_gives_the_same_status_output_and_files(self):
        javac = real_programs.Program("javac", is_quick=True)
        self.assertEqual(real_programs.compare(javac, harness.jdks()[-1]).differences, [])


def read_variable(pid, library, name):
    """The first byte of a variable in a running process."""
    symbol = re.search(rf"^(\w+) [bBdD] \w*{name}", run("nm", library, check=False).stdout, re.M)
    if not symbol:
        raise unittest.SkipTest(f"needs the symbols of {library}")
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:
        base = next(int(line.split("-")[0], 16) for line in maps if line.rstrip().endswith(library.name))
        return os.pread(memory.fileno(), 1, base + int(symbol[1], 16))[0]


class Jvms(Host):
    def test_jvm_that_a_program_creates_is_found(self):
        out = self.tmp / "out.folded"
        options = f"out={out},interval=1ms"
        for jdk in harness.jdks():
            command = [BUILD / "hosts/embedding", next(jdk.home.glob("**/server/libjvm.so")), jdk.classpath]
            for how, more, env in ("C", [LIBRARY, options], None), ("preloaded", [], preloaded(options)):
                with self.subTest(jdk=jdk.major, how=how):
                    truth = harness.truth(run(*command, *more, env=env).stdout)
                    self.assertGreater(weight(read_folded(out), "Thread.run", "CpuSplit.burn"),
                                       0.8 * truth["cpuMillis"])
                    out.unlink()

    def test_record_leaves_a_jvm_its_flags_and_its_stderr(self):
        for jdk in harness.jdks():
            script = "env | grep -c JAVA_TOOL; " + shlex.join(jdk.command("CpuSplit", 0.3))
            done, stacks = self.record("sh", "-c", f"{script} 2>&1")
            self.assertRegex(done.stdout, r"\A0\n(truth .*\n)+checksum .*\nok\n\Z")
            self.assertGreater(weight(stacks, "CpuSplit.burn"), 0)

    def test_jvm_that_writes_a_class_archive_is_profiled(self):
        for jdk in harness.jdks(since=17):
            archive = self.tmp / f"{jdk.major}.jsa"
            run(jdk.home / "bin/jar", "cf", self.tmp / "app.jar", "-C", jdk.classpath.split(os.pathsep)[0], ".")
            if "sharing" in run(jdk.home / "bin/java", "-version").stderr:
                _, stacks = self.record(jdk.home / "bin/java", f"-XX:ArchiveClassesAtExit={archive}", "-cp",
                                        self.tmp / "app.jar", "CpuSplit", 0.3)
                self.assertGreater(weight(stacks, "CpuSplit.burn"), 0)
                self.assertTrue(archive.exists())

    def test_cpu_takes_no_jvmti_environment_where_that_slows_virtual_threads(self):
        def takes_one(jdk, options, attaches):
            command = jdk.command("Linger", "CpuSplit", 0.1, agent=None if attaches else options)
            host = self.start(command, cwd=self.tmp, **PIPES)
            next(line for line in host.stdout if line == "lingering\n")
            if attaches:
                run(SIGWALK, "start", "-p", host.pid)
            return read_variable(host.pid, next(jdk.home.glob("**/server/libjvm.so")), "_VTMS_notify_jvmti_events")

        for jdk in harness.jdks(since=21):
            self.assertFalse(takes_one(jdk, "out=out.folded", False))
            self.assertFalse(takes_one(jdk, "out=out.folded", True))
            self.assertTrue(takes_one(jdk, "out=out.folded,event=lock", False))
