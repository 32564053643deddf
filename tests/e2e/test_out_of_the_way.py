"""The host cannot feel our allocator, our threads, our hooks or an attach."""
import os
import re
import shutil
import signal
import subprocess

from always_on import HostCase, environment, merged, wait_for, windows
from harness import BUILD, LIBRARY, SIGWALK, TIMEOUT, jdks, read_folded, run, weight
from hosts import PIPES, names, needs_root, share, tell
from pprof_reader import Profile

CONFINED = BUILD / "hosts/confined"
FORKING = BUILD / "hosts/forking"
OWN_MALLOC = BUILD / "hosts/own_malloc"
TRANSFERRING = BUILD / "hosts/transferring"


def preloaded(options):
    return environment(LD_PRELOAD=str(LIBRARY), SIGWALK_OPTIONS=options)


class Allocator(HostCase):
    def test_no_thread_or_fork_hook_of_ours_calls_the_hosts_allocator(self):
        run(SIGWALK, "record", "--merge", "-e", "cpu+wall+lock", "-o", "%e.folded", "--", OWN_MALLOC, cwd=self.tmp)
        self.assertAlmostEqual(share(self.tmp / "cpu.folded", "work"), 60, delta=15)
        run(OWN_MALLOC, env=preloaded(f"dir={self.dir},every=100ms,log=log"), cwd=self.tmp)
        self.assertAlmostEqual(merged(self.dir).cpu, 0.6, delta=0.15)

    def test_the_network_waits_for_an_allocator_that_is_safe(self):
        done = run(OWN_MALLOC, env=preloaded(f"dir={self.dir},listen=0"))
        self.assertIn("listen needs a thread that calls malloc", done.stderr)
        self.assertAlmostEqual(merged(self.dir).cpu, 0.6, delta=0.15)

    def test_nor_does_an_attach_while_the_host_runs(self):
        host = self.start([OWN_MALLOC], **PIPES, env=environment(ATTACHED="1"))
        host.stdout.readline()
        run(SIGWALK, "start", "-p", host.pid, "-o", self.tmp / "out.folded")
        host.communicate("\n", timeout=TIMEOUT)
        self.assertEqual(host.returncode, 0)
        self.assertAlmostEqual(share(self.tmp / "out.folded", "work"), 30, delta=8)


class Threads(HostCase):
    def host(self, scenario, options, *prefix):
        return run(*prefix, "env", f"LD_PRELOAD={LIBRARY}", f"SIGWALK_OPTIONS={options}", CONFINED, scenario,
                   cwd=self.tmp)

    def test_one_thread_keeps_its_fast_paths(self):
        for options in "idle", "out=out.pb.gz", f"dir={self.dir},event=cpu+wall+malloc+lock":
            with self.subTest(options):
                self.host("stays-single", options)

    def test_an_event_that_was_not_foreseen_comes_by_an_attach(self):
        host = self.start([CONFINED, "compares-an-address"], **PIPES, env=preloaded("idle"))
        host.stdout.readline()
        run(SIGWALK, "record", "-p", host.pid, "-e", "lock", "-d", "50ms", "-o", self.tmp / "lock.pb.gz")
        self.assertIn("delay", Profile(self.tmp / "lock.pb.gz").types)

    @needs_root
    def test_a_host_keeps_a_capability(self):
        for options in "idle", "listen=0":
            with self.subTest(options):
                self.host("keeps-a-capability", options)

    @needs_root
    def test_our_threads_follow_a_drop_of_privilege(self):
        self.tmp.chmod(0o777)
        for scenario in "drops-root", "drops-capabilities-by-system-call":
            for options in "out=out.pb.gz,event=cpu+wall", "listen=0":
                with self.subTest(scenario=scenario, options=options):
                    self.host(scenario, options)

    @needs_root
    def test_a_jail_gets_nothing_of_ours(self):
        (self.tmp / "jail").mkdir()
        self.host("enters-a-jail", f"dir={self.dir},every=200ms,event=cpu+wall")
        self.assertEqual(names(self.tmp / "jail"), [])
        self.assertAlmostEqual(sum(Profile(path).cpu for path in windows(self.dir)), 0.3, delta=0.08)
        self.assertGreater(sum(Profile(path).total("wall") for path in windows(self.dir, "wall")), 0.9e9)

    def test_wall_adds_up_with_no_descriptors(self):
        run(SIGWALK, "record", "-e", "wall", "-o", "wall.pb.gz", "--", CONFINED, "has-no-descriptors", cwd=self.tmp)
        self.assertGreater(Profile(self.tmp / "wall.pb.gz").total("wall"), 0.9e9)

    @needs_root
    def test_wall_adds_up_under_the_proc_of_another_namespace(self):
        self.host("works-and-sleeps", "event=wall,out=wall.pb.gz", "unshare", "--pid", "--fork")
        self.assertGreater(Profile(self.tmp / "wall.pb.gz").total("wall"), 0.9e9)

    def test_only_the_owner_may_write_our_files(self):
        self.host("clears-its-umask", f"dir={self.dir}/deeper,out=out.pb.gz,log=log", "sh", "-c", 'umask 0; "$@"', "sh")
        made = [*self.tmp.rglob("*")]
        self.assertGreaterEqual(len(made), 5)
        self.assertEqual([path for path in made if path.stat().st_mode & 0o022], [])

    def test_a_host_that_counts_its_threads_finds_its_own(self):
        for name in "ab":
            (self.tmp / "myself/task" / name).mkdir(parents=True)
        self.assertEqual(self.host("counts-its-threads", "out=out.folded").stderr, "")
        self.assertAlmostEqual(share(self.tmp / "out.folded", "work"), 30, delta=8)
        self.assertIn("ends here", self.host("shuts-itself-in", "out=out.folded").stderr)

    def test_a_pipe_that_is_closed_in_a_new_table_reaches_its_end(self):
        for options in "idle", "listen=0":
            with self.subTest(options):
                self.host("closes-a-pipe-in-a-new-table", options)

    @needs_root
    def test_a_limit_on_tasks_is_the_hosts_to_use(self):
        self.tmp.chmod(0o777)
        library, host = shutil.copy(LIBRARY, self.tmp), shutil.copy(FORKING, self.tmp)
        # The limit counts all of a user's tasks, so this takes a user that has none.
        user = 50000 + os.getpid() % 9000
        for limit, forks in (1, 0), (3, 2), (5, 4), (24, 23), (100, 30):
            with self.subTest(limit=limit):
                done = run("prlimit", f"--nproc={limit}", "env", f"LD_PRELOAD={library}",
                           "SIGWALK_OPTIONS=dir=profiles", host, "crowd", forks, cwd=self.tmp, user=user, group=user,
                           extra_groups=[])
                self.assertEqual(int(done.stdout), forks)
                self.assertEqual("limit" in done.stderr or "not profiled" in done.stderr, limit < 100, done.stderr)

    @needs_root
    def test_a_forbidden_directory_does_not_stop_a_jvm(self):
        self.dir.mkdir(0o555)
        done = run("setpriv", "--bounding-set=-dac_override", "--inh-caps=-all",
                   *jdks(17)[0].command("CpuSplit", 0.1, agent=f"dir={self.dir}"))
        self.assertIn("Permission denied; trying again", done.stderr)


class Hooks(HostCase):
    def test_a_lock_is_the_hosts_own_call(self):
        run(SIGWALK, "record", "-e", "lock", "-o", self.tmp / "lock.pb.gz", "--", CONFINED, "locks-a-lost-mutex")

    def assert_address_stays(self, options, switch_on):
        host = self.start([CONFINED, "compares-an-address"], **PIPES, env=options and preloaded(options))
        host.stdout.readline()
        switch_on(host)
        said = host.communicate("", timeout=TIMEOUT)[1]
        self.assertEqual(host.returncode, 0, said)
        return said

    def record_malloc(self, host):
        run(SIGWALK, "record", "-p", host.pid, "-e", "malloc", "--malloc-interval", "1KiB", "-d", "500ms", "-o",
            self.tmp / "malloc.folded")
        self.assertGreater(weight(read_folded(self.tmp / "malloc.folded"), "strdup"), 0)

    def test_a_function_keeps_its_address(self):
        self.assertEqual(self.assert_address_stays("idle,allow=malloc", self.record_malloc), "")

    def test_so_it_does_after_an_attach(self):
        self.assertIn("compares the address of free", self.assert_address_stays(None, self.record_malloc))

    def heap_after_collections(self, jdk, flags, agent=None):
        """The most MiB, of 1,024."""
        log = self.tmp / "gc.log"
        run(*jdk.command("BigGarbage", 1000, agent=agent,
                         flags=["-Xms1g", "-Xmx1g", f"-Xlog:gc:file={log}::filecount=0", *flags.split()]))
        return max(map(int, re.findall(r"Pause Young.*->(\d+)M", log.read_text())))

    def test_alloc_keeps_no_garbage_alive(self):
        for jdk in jdks(11, 17, 25):
            with self.subTest(jdk=str(jdk)):
                out = self.tmp / "alloc.pb.gz"
                alone = self.heap_after_collections(jdk, "-XX:+UseG1GC")
                self.assertLess(self.heap_after_collections(jdk, "-XX:+UseG1GC", f"event=alloc,out={out}"), alone + 20)
                run(SIGWALK, "convert", out, "--type", "inuse_space", "-o", self.tmp / "inuse.folded")
                self.assertAlmostEqual(share(self.tmp / "inuse.folded", "BigGarbage.keep"), 20e6, delta=5e6)
                self.assertLess(share(self.tmp / "inuse.folded", "BigGarbage.drop"), 8e6)


class Attach(HostCase):
    def assert_unchanged(self, scenario, times):
        for _ in range(times):
            host = self.start([TRANSFERRING, scenario], **PIPES, cwd=self.tmp)
            host.stdout.readline()
            attach = run(SIGWALK, "start", "-p", host.pid, check=False)
            self.assertEqual((host.communicate("", timeout=TIMEOUT)[1], host.returncode), ("", 0))
            self.assertEqual(attach.returncode, 0, attach.stderr)

    def test_other_threads_keep_their_descriptor_numbers(self):
        self.assert_unchanged("lowest-number", 3)

    def test_what_is_being_sent_goes_whole(self):
        self.assert_unchanged("sends", 8)

    def test_what_is_being_received_comes_whole(self):
        self.assert_unchanged("receives", 3)


class Signals(HostCase):
    def test_record_passes_on_every_signal(self):
        passed = [signal.SIGPWR, signal.SIGABRT, signal.SIGURG, signal.SIGSEGV, signal.SIGCONT, signal.SIGRTMIN + 3]
        traps = "".join(f"trap 'echo {int(number)}' {int(number)}; " for number in passed)
        record = self.start([SIGWALK, "record", "-o", self.tmp / "out.pb.gz", "--", "bash", "-c",
                             f"{traps} while read -rt 0.05 _ && echo ready || [ $? -gt 128 ]; do :; done"], **PIPES)
        self.assertEqual(tell(record), "ready")
        for number in passed:
            record.send_signal(number)
            self.assertEqual(int(record.stdout.readline()), number)

    def test_a_stop_reaches_both(self):
        record = self.start([SIGWALK, "record", "-o", self.tmp / "out.pb.gz", "--", "bash", "-c", "echo $$; read"],
                            **PIPES, process_group=0)
        pids = record.pid, int(record.stdout.readline())

        def states():
            return [subprocess.check_output(["ps", "-o", "state=", "-p", str(pid)], text=True).strip() for pid in pids]

        record.send_signal(signal.SIGTSTP)
        wait_for(lambda: states() == ["T", "T"])
        record.send_signal(signal.SIGCONT)
        wait_for(lambda: "T" not in states())
        record.communicate("\n", timeout=TIMEOUT)
        self.assertEqual(record.returncode, 0)
