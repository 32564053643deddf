"""Native memory, pthread locks and perf's events, against what the programs count themselves."""
import pathlib
import shutil

import release
from always_on import environment
from harness import BUILD, LIBRARY, SIGWALK, WORKLOADS, Case, jdks, read_folded, run, truth, weight
from hosts import NOBODY, PIPES, needs_root, status, tell, wait_for
from scope import beyond_debian
from test_reports import top

LEAKY, CONTENDED = BUILD / "native/leaky", BUILD / "native/contended"
MIB = 1 << 20


class Recorded(Case):
    def record(self, *options, command, wrapper=(), sigwalk=SIGWALK, **settings):
        self.out = self.tmp / "out.pb.gz"
        return truth(run(*wrapper, sigwalk, "record", *options, "-o", self.out, "--", *command, **settings).stdout)

    def totals(self, *options):
        return {name: total for name, (_, total) in top(self.out, *options).items()}

    def assert_near(self, measured, expected, share):
        self.assertAlmostEqual(measured, expected, delta=share * expected)


class Malloc(Recorded):
    FINE = "-e", "malloc", "--malloc-interval", "64k"

    def assert_finds_leaks(self):
        in_use, allocated = self.totals("--type", "inuse_space"), self.totals("--type", "alloc_space")
        for site in "leak_by_malloc", "leak_by_new", "leak_by_realloc", "leak_aligned":
            self.assert_near(in_use[site], 64 * MIB, 0.2)
        self.assert_near(allocated["churn"], 2048 * MIB, 0.05)
        self.assertLess(in_use.get("churn", 0), MIB)
        self.assertFalse([name for name in allocated if name.startswith(("operator new", "[broken", "on_"))])

    def test_with_each_allocator(self):
        for allocator in "", "libjemalloc.so.2", "libtcmalloc_minimal.so.4":
            with self.subTest(allocator=allocator):
                self.record(*self.FINE, command=[LEAKY], env=environment(LD_PRELOAD=allocator))
                self.assert_finds_leaks()

    def compile(self, name, source, *flags):
        (self.tmp / f"{name}.c").write_text(source)
        return release.compile_c("gcc", self.tmp / f"{name}.c", self.tmp / name, "-fno-builtin", *flags)

    def wrapper(self):
        """Of malloc alone."""
        return self.compile("wrap.so", "void *__libc_malloc(unsigned long);\n"
                                       "void *malloc(unsigned long size) { return __libc_malloc(size); }",
                            "-shared", "-fPIC")

    def test_with_a_library_that_wraps_only_malloc(self):
        self.record(*self.FINE, command=[LEAKY], env=environment(LD_PRELOAD=str(self.wrapper())))
        self.assert_finds_leaks()

    def test_a_library_that_binds_past_the_programs_allocator_is_seen(self):
        plugin = self.compile("plugin.so", "#include <stdlib.h>\nvoid *volatile sink;\n"
                              "void leak(void) { for (int i = 0; i < 64; i++) free(sink = malloc(1 << 20)), "
                              "sink = malloc(1 << 20); }", "-shared", "-fPIC")
        program = self.compile("loads", """
            #include <dlfcn.h>
            int main(int argc, char **argv) {
                if (argc > 2)
                    dlclose(dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW));
                void *plugin = argc > 2 ? dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW)
                                        : dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND);
                ((void (*)(void))dlsym(plugin, "leak"))();
            }""")
        for way in [], ["in a namespace of its own"]:
            self.record(*self.FINE, command=[program, plugin, *way], env=environment(LD_PRELOAD="libjemalloc.so.2"))
            self.assert_near(self.totals("--type", "inuse_space")["leak"], 64 * MIB, 0.05)

    def test_dlmopen_still_searches_by_the_paths_of_its_caller(self):
        self.compile("libplugin.so", "void nothing(void) {}", "-shared", "-fPIC")
        program = self.compile("loads", "#include <dlfcn.h>\n"
                               'int main(void) { return !dlmopen(LM_ID_NEWLM, "libplugin.so", RTLD_NOW); }',
                               f"-Wl,-rpath,{self.tmp}")
        done = run(SIGWALK, "record", "-e", "malloc", "-o", self.tmp / "out.pb.gz", program, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_under_the_flag_the_networks_libraries_take_no_hook_away(self):
        done = run(*jdks(17)[0].command("Empty", agent=f"event=malloc,listen=127.0.0.1:0,out={self.tmp}/out.pb.gz"))
        self.assertNotIn("compares the address", done.stderr)

    def test_anonymous_mappings_count_until_each_part_is_unmapped(self):
        self.record(*self.FINE, command=[BUILD / "native/mapper"])
        self.assertEqual({name: size / MIB for name, size in self.totals("--type", "inuse_space").items()
                          if name.startswith("map_") and size},
                         {"map_and_keep": 16, "map_and_punch": 6, "map_and_grow": 32, "map_over": 8})

    def test_more_blocks_than_are_followed_stay_unbiased(self):
        self.record("-e", "malloc", "--malloc-interval", "2k", command=[LEAKY])
        in_use = top(self.out, "--type", "inuse_space")
        self.assert_near(sum(own for own, _ in in_use.values()), 256 * MIB, 0.15)

    def test_after_an_attach_and_nothing_is_left_in_place(self):
        def malloc_slot():
            offset = int(next(line for line in run("readelf", "-rW", LEAKY).stdout.splitlines()
                              if " malloc@" in line).split()[0], 16)
            with open(f"/proc/{host.pid}/mem", "rb") as memory:
                memory.seek(int(maps()[0].split("-")[0], 16) + offset)
                address = int.from_bytes(memory.read(8), "little")
            return next(line for line in maps() if int(line.split()[0].split("-")[1], 16) > address)

        def maps():
            return pathlib.Path(f"/proc/{host.pid}/maps").read_text().splitlines()

        self.out = self.tmp / "out.pb.gz"
        host = self.start([LEAKY, "wait"], **PIPES)
        host.stdout.readline()
        run(SIGWALK, "start", "-p", host.pid, *self.FINE)
        self.assertEqual(tell(host), "done")
        self.assertIn("libsigwalk", malloc_slot())
        run(SIGWALK, "stop", "-p", host.pid, "-o", self.out)
        self.assert_finds_leaks()
        wait_for(lambda: "libc.so" in malloc_slot())
        self.assertIn("leak_by_new", top(self.out, "--event", "malloc"))
        self.assertNotEqual(run(SIGWALK, "top", self.out, "--event", "alloc", check=False).returncode, 0)

    @beyond_debian("release-for-x86_64")
    def test_on_musl_a_block_counts_once(self):
        (self.tmp / "zeroes.c").write_text("""#include <stdlib.h>
            void *volatile sink;
            int main(void) { for (int i = 0; i < 16384; i++) sink = calloc(4, 1024), free(sink = malloc(4096)); }""")
        self.record(*self.FINE, command=[release.compile_c("musl-gcc", self.tmp / "zeroes.c", self.tmp / "zeroes")],
                    sigwalk=release.unpack("x86_64", self.tmp) / "bin/sigwalk")
        self.assert_near(self.totals("--type", "alloc_space")["main"], 128 * MIB, 0.15)
        self.assert_near(self.totals("--type", "inuse_space")["main"], 64 * MIB, 0.2)

    def test_while_libraries_threads_and_the_hooks_come_and_go(self):
        host = self.start([BUILD / "native/native_churn", 4], **PIPES)
        while host.poll() is None:
            run(SIGWALK, "record", "-p", host.pid, "-e", "malloc+lock", "--malloc-interval", "4k", "-d", "20ms",
                "-o", self.tmp / "%e.pb.gz", check=False)
        self.assertEqual((host.returncode, host.stderr.read()), (0, ""))
        self.assertTrue((self.tmp / "malloc.pb.gz").exists())

    def test_in_a_jvm_it_shows_java_frames(self):
        for jdk in jdks(8, 17, 25):
            with self.subTest(jdk=jdk.major):
                self.record(*self.FINE, command=jdk.command("NativeLeak"))
                in_use = self.totals("--type", "inuse_space")
                self.assert_near(in_use["NativeLeak.leak"], 64 * MIB, 0.15)
                self.assertLess(in_use.get("NativeLeak.churn", 0), 4 * MIB)
                self.assert_near(self.totals("--type", "alloc_space")["NativeLeak.churn"], 256 * MIB, 0.1)

    def test_an_allocator_inside_the_program_is_refused(self):
        (self.tmp / "own.c").write_text("void *__libc_malloc(unsigned long);\n"
                                        "void *malloc(unsigned long size) { return __libc_malloc(size); }\n"
                                        "int main(void) {}")
        done = run(SIGWALK, "record", "-e", "malloc", release.compile_c("gcc", self.tmp / "own.c", self.tmp / "own"),
                   check=False, cwd=self.tmp)
        self.assertRegex(done.stderr, "allocator that is part of own.*shared library")


class Locks(Recorded):
    def check_waits(self, program, sigwalk):
        expected = self.record("-e", "lock", command=[program], sigwalk=sigwalk)
        waited = self.totals()
        for site, kind in ("wait_for_mutex", "pthread_mutex_t"), ("wait_to_read", "pthread_rwlock_t"):
            self.assert_near(waited[site], expected[site], 0.2)
            self.assertEqual(waited[kind], waited[site])
        self.assertNotIn("lock_alone", waited)

    def test_waits_add_up_and_what_never_waits_is_absent(self):
        self.check_waits(CONTENDED, SIGWALK)

    @beyond_debian("release-for-x86_64")
    def test_waits_add_up_on_musl(self):
        self.check_waits(release.compile_c("musl-gcc", WORKLOADS / "native/contended.c", self.tmp / "contended"),
                         release.unpack("x86_64", self.tmp) / "bin/sigwalk")

    def test_a_deadlock_on_c11_mutexes_counts_for_its_time(self):
        (self.tmp / "stuck.c").write_text("""#include <threads.h>
            #include <unistd.h>
            static mtx_t lock;
            int stuck(void *unused) { return mtx_lock(&lock) + !unused; }
            int main(void) {
                mtx_init(&lock, mtx_plain), mtx_lock(&lock), thrd_create(&(thrd_t){ 0 }, stuck, 0), sleep(1);
            }""")
        self.record("-e", "lock", command=[release.compile_c("gcc", self.tmp / "stuck.c", self.tmp / "stuck")])
        for name in "stuck", "mtx_t", "start_thread":
            self.assert_near(self.totals()[name], 1e9, 0.2)
        self.assert_near(self.totals("--from", "+300ms", "--to", "+600ms")["stuck"], 3e8, 0.2)

    def test_taking_a_mutex_back_after_a_signal_is_a_wait(self):
        (self.tmp / "retake.c").write_text("""#include <pthread.h>
            #include <unistd.h>
            static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
            static pthread_cond_t has_mail = PTHREAD_COND_INITIALIZER;
            void *reader(void *unused) { for (pthread_mutex_lock(&lock);;) pthread_cond_wait(&has_mail, &lock); }
            int main(void) {
                pthread_create(&(pthread_t){ 0 }, 0, reader, 0);
                for (int i = 0; i < 10; i++, usleep(100000), pthread_mutex_unlock(&lock))
                    usleep(60000), pthread_mutex_lock(&lock), pthread_cond_signal(&has_mail);
            }""")
        self.record("-e", "lock", command=[release.compile_c("gcc", self.tmp / "retake.c", self.tmp / "retake")])
        for name in "reader", "pthread_mutex_t":
            self.assert_near(self.totals()[name], 1e9, 0.2)

    def test_a_deadlock_that_is_older_than_the_recording_shows(self):
        (self.tmp / "stuck.c").write_text("""#include <pthread.h>
            #include <unistd.h>
            static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
            void *stuck(void *unused) { return write(1, "\\n", 1), pthread_mutex_lock(&lock) ? unused : &lock; }
            int main(void) { pthread_mutex_lock(&lock), pthread_create(&(pthread_t){ 0 }, 0, stuck, 0), sleep(60); }""")
        host = self.start([release.compile_c("gcc", self.tmp / "stuck.c", self.tmp / "stuck")], **PIPES)
        host.stdout.readline()
        self.out = self.tmp / "out.pb.gz"
        run(SIGWALK, "record", "-p", host.pid, "-e", "lock", "-d", "1s", "-o", self.out)
        self.assert_near(self.totals()["stuck"], 1e9, 0.3)

    def test_a_jvms_own_mutexes_are_left_out(self):
        self.record("-e", "lock", command=jdks(17)[0].command("LockWaits", 5, "platform"))
        self.assertFalse([name for name in self.totals() if "pthread_" in name])


class Counters(Recorded):
    def with_tracefs(self):
        mount = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing"
        return ["unshare", "-m", "sh", "-c", f'{mount} && exec "$0" "$@"']

    def assert_counts(self, site, expected):
        counted = self.totals()
        # What a busy machine makes us lose is counted.
        self.assertLess(counted[site], 1.05 * expected)
        self.assertGreater(counted[site] + counted.get("[lost]", 0) + counted.get("[unsampled]", 0), 0.95 * expected)
        self.assertGreaterEqual(counted["start_thread"], counted[site])

    @needs_root
    def test_page_faults_and_context_switches_of_a_new_thread(self):
        for event, site in ("Page_Faults", "touch_pages"), ("context-switches", "nap"):
            expected = self.record("-e", event, command=[CONTENDED])
            self.assert_counts(site, expected[site])
        self.assertIn("schedule", self.totals())

    @needs_root
    def test_a_tracepoint(self):
        self.record("-e", "syscalls:sys_enter_getppid", command=[CONTENDED], wrapper=self.with_tracefs())
        self.assert_counts("nap", 200)
        done = run(*self.with_tracefs(), SIGWALK, "record", "-e", "sched:nothing", "true", check=False, cwd=self.tmp)
        self.assertIn("tracepoint sched:nothing is missing", done.stderr)

    @needs_root
    def test_in_a_jvm_they_have_java_frames(self):
        for jdk in jdks(8, 25):
            with self.subTest(jdk=jdk.major):
                run(SIGWALK, "record", "-e", "context-switches+page-faults", "-o", self.tmp / "%e.folded", "--",
                    *jdk.command("NativeLeak"))
                switches, faults = (read_folded(self.tmp / f"{name}.folded")
                                    for name in ("context-switches", "page-faults"))
                self.assertGreater(weight(switches, "NativeLeak.main", "NativeLeak.nap", "JVM_Sleep"), 900)
                self.assertGreater(weight(faults, "NativeLeak.main", "NativeLeak.leak"), 500)
                self.assertEqual(weight(switches, "NativeLeak.churn", "JVM_Sleep"), 0)

    @needs_root
    def test_a_deep_stack_says_where_its_copy_ended(self):
        (self.tmp / "deep.c").write_text("""#include <unistd.h>
            int down(int n) { volatile char room[1000] = { 0 }; return (n ? down(n - 1) : usleep(999)) + room[n]; }
            int main(void) { for (int i = 0; i < 20; i++) down(50); }""")
        run(SIGWALK, "record", "-e", "context-switches", "-o", self.tmp / "out.folded",
            release.compile_c("gcc", self.tmp / "deep.c", self.tmp / "deep", "-O0"))
        stacks = read_folded(self.tmp / "out.folded")
        self.assertGreaterEqual(weight(stacks, "[truncated]", "down", "usleep"), 20)
        self.assertEqual(weight(stacks, "main", "usleep"), 0)

    @needs_root
    def test_one_that_is_missing_or_forbidden_says_which_and_leaves_the_rest_running(self):
        self.tmp.chmod(0o777)
        shutil.copy(LIBRARY, self.tmp)
        host = self.start([shutil.copy(LEAKY, self.tmp), "wait"], **PIPES, **NOBODY)
        host.stdout.readline()
        run(SIGWALK, "start", "-p", host.pid)
        refusals = {"sched:sched_switch": "sched:sched_switch is (missing, since tracefs|forbidden)",
                    "tracepoint": "such as sched:sched_switch", "a:b+c:d": "one tracepoint", "a:../b": "bad value"}
        if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 1:
            refusals["context-switches"] = "context-switches is forbidden.*perf_event_paranoid at 1"
        if not list(pathlib.Path("/sys/bus/event_source/devices").glob("cpu*")):
            refusals["cpu+cycles"] = "cycles is (missing.*hardware counter|forbidden)"
        for event, sentence in refusals.items():
            done = run(SIGWALK, "record", "-p", host.pid, "-e", event, "-d", "1", "-o", self.tmp / "%e.pb.gz",
                       check=False)
            self.assertRegex(done.stderr, sentence)
            self.assertEqual(status(host.pid)["events"], "cpu")
