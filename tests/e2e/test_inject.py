"""Any dynamically linked process can be attached to, and never notices."""
import concurrent.futures
import os
import pathlib
import random
import shutil
import signal
import subprocess
import time

import release
from harness import BUILD, LIBRARY, SIGWALK, TIMEOUT, Case, read_folded, run, weight
from hosts import NOBODY, PIPES, needs_root, wait_for
from scope import beyond_debian
from unsuspecting import ASLEEP, BUSY, PROGRAM, SOURCE, Unsuspecting

FILTERED = BUILD / "hosts/filtered"
TIMER_CREATE, REBOOT = 222, 169


def is_traced(pid):
    return bool(run("grep", "-rsE", "--include=status", r"TracerPid:\s+[1-9]", f"/proc/{pid}/task", check=False).stdout)


class Inject(Case):
    def record(self, host, sigwalk=SIGWALK, **options):
        run(sigwalk, "record", "-p", host.pid, "-i", "1ms", "-d", "200ms", "-o", self.tmp / "cpu.folded", **options)
        return read_folded(self.tmp / "cpu.folded")

    def assert_refused(self, host, sentence, sigwalk=SIGWALK, **options):
        done = run(sigwalk, "start", "-p", host.pid, check=False, **options)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, sentence)
        self.assertNotIn("libsigwalk", pathlib.Path(f"/proc/{host.pid}/maps").read_text())

    def assert_attaches(self, places, sigwalk=SIGWALK, **options):
        for place in places:
            with self.subTest(place=place), Unsuspecting(place, **options) as host:
                stacks = self.record(host, sigwalk)
                if place in ("malloc", "dlopen", "registers"):
                    self.assertGreater(weight(stacks, "main", f"in_{place}"), 0)
                host.finish()

    def compile(self, *flags, compiler="gcc"):
        return release.compile_c(compiler, SOURCE, self.tmp / "program", *flags)

    def test_wherever_it_lives(self):
        self.assert_attaches(BUSY + ASLEEP)

    def test_again_and_again(self):
        for place in ("malloc", "dlopen", "registers", "short-epolls", "forks") * 10:
            with Unsuspecting(place) as host:
                run(SIGWALK, "start", "-p", host.pid)
                host.finish()

    def test_with_wide_vector_registers(self):
        self.assert_attaches(["registers"] * 3, command=[self.compile("-march=native")])

    def test_with_other_allocators(self):
        for name in "libjemalloc.so.2", "libtcmalloc_minimal.so.4":
            self.assert_attaches(["malloc"], env={"LD_PRELOAD": name})
        (self.tmp / "own.c").write_text("""#include <stddef.h>
            void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
            static __thread volatile int is_inside;
            #define ONCE(call) if (is_inside++) __builtin_trap(); void *block = call; is_inside--; return block;
            void *malloc(size_t size) { ONCE(__libc_malloc(size)) }
            void *calloc(size_t count, size_t size) { ONCE(__libc_calloc(count, size)) }""")
        self.assert_attaches(["malloc", "malloc", "poll"], command=[self.compile(self.tmp / "own.c")])

    def test_started_through_its_loader(self):
        self.assert_attaches(["malloc"], command=["/lib64/ld-linux-x86-64.so.2", PROGRAM])

    @beyond_debian("release-for-x86_64")
    def test_on_musl_and_on_a_glibc_without_threads(self):
        sigwalk, old = release.unpack("x86_64", self.tmp) / "bin/sigwalk", release.SYSROOTS / "x86_64/libc"
        (self.tmp / "empty.c").write_text("")
        run("gcc", "-shared", "-nostdlib", "empty.c", "-o", "empty.so", cwd=self.tmp)
        options = {"sigwalk": sigwalk, "plugin": self.tmp / "empty.so"}
        self.assert_attaches(BUSY + ASLEEP, command=[self.compile(compiler="musl-gcc")], **options)
        run("gcc", "-O2", "-D_GNU_SOURCE", f"--sysroot={old}", f"-B{old}/usr/lib64", f"-L{old}/usr/lib64", SOURCE,
            "-ldl", f"-Wl,--dynamic-linker={old}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,{old}/lib64",
            cwd=self.tmp)
        self.assert_attaches(["malloc", "dlopen", "epoll", "nanosleep"], command=[self.tmp / "a.out"], **options)

    def test_a_sleep_lasts_no_longer(self):
        host = self.start(["sleep", 4])
        started = time.monotonic()
        time.sleep(3)
        run(SIGWALK, "start", "-p", host.pid)
        self.assertEqual(host.wait(TIMEOUT), 0)
        self.assertTrue(3.9 < time.monotonic() - started < 6.9)

    def test_killing_the_command_at_any_moment_leaves_the_host_whole(self):
        chance = random.Random(1)
        for place in ("dlopen", "registers", "epoll") * 10:
            with Unsuspecting(place) as host:
                command = subprocess.Popen([SIGWALK, "start", "-p", str(host.pid)], start_new_session=True, **PIPES)
                time.sleep(chance.uniform(0, 0.025))
                os.killpg(command.pid, signal.SIGKILL)
                command.communicate(timeout=TIMEOUT)
                time.sleep(0.02)
                wait_for(lambda: not is_traced(host.pid))
                host.finish()

    def test_with_no_safe_point_it_gives_up(self):
        def refuse(place):
            with Unsuspecting(place) as host:
                self.assert_refused(host, "safe point.*LD_PRELOAD")
                host.finish()

        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(refuse, ["loader-callback", "handler"]))

    def test_a_static_program_is_refused(self):
        for flag in "-static", "-static-pie":
            with Unsuspecting("poll", command=[self.compile(flag)]) as host:
                self.assert_refused(host, "statically linked")
                host.finish()

    def test_one_under_a_debugger_is_refused(self):
        with Unsuspecting("poll") as host:
            tracer = self.start(["strace", "-o", "/dev/null", "-p", host.pid], **PIPES)
            self.assertIn("attached", tracer.stderr.readline())
            self.assert_refused(host, f"traced by process {tracer.pid}.*detach")

    @needs_root
    def test_a_filter_is_read_and_refused_only_if_it_might_kill(self):
        self.assert_attaches(["malloc", "epoll"], command=[FILTERED, REBOOT, PROGRAM])
        with Unsuspecting("malloc", command=[FILTERED, TIMER_CREATE, PROGRAM]) as host:
            self.assert_refused(host, "seccomp filter.*timer_create")
            host.finish()

    @needs_root
    def test_as_an_ordinary_user(self):
        self.tmp.chmod(0o777)
        sigwalk, program, filtered, _ = (shutil.copy(path, self.tmp) for path in (SIGWALK, PROGRAM, FILTERED, LIBRARY))
        is_forbidden = run("cat", "/proc/sys/kernel/yama/ptrace_scope", check=False).stdout not in ("", "0\n")
        with Unsuspecting("malloc", command=[filtered, REBOOT, program], **NOBODY) as host:
            self.assert_refused(host, "Yama" if is_forbidden else "seccomp filter.*CAP_SYS_ADMIN", sigwalk, **NOBODY)
        with Unsuspecting("malloc", command=[program], **NOBODY) as host:
            if is_forbidden:
                self.assert_refused(host, "Yama", sigwalk, **NOBODY)
            else:
                self.assertGreater(weight(self.record(host, sigwalk, **NOBODY), "in_malloc"), 0)
            host.finish()

    @needs_root
    def test_in_namespaces_of_its_own(self):
        # The build may be under /tmp itself.
        script = (f"mount --bind /dev/null {LIBRARY}; cd {PROGRAM.parent}; mount -t tmpfs none /tmp; "
                  f"exec ./{PROGRAM.name} \"$@\"")
        with Unsuspecting("malloc", command=["unshare", "-mpnf", "--kill-child", "--mount-proc", "sh", "-c", script,
                                             PROGRAM]) as box:
            pid = int(pathlib.Path(f"/proc/{box.pid}/task/{box.pid}/children").read_text())
            run(SIGWALK, "record", "-p", pid, "-d", "300ms", "-o", self.tmp / "cpu.folded")
            self.assertGreater(weight(read_folded(self.tmp / "cpu.folded"), "in_malloc"), 0)
            self.assertEqual(os.listdir(f"/proc/{pid}/root/tmp"), [])

    def with_slow_loader(self, program, delay):
        """A command for the program, whose loader runs the C statement `delay` in mid-load of our libraries."""
        (self.tmp / "slow.c").write_text(f"""#define _GNU_SOURCE
            #include <link.h>
            #include <string.h>
            #include <unistd.h>
            int doze(struct dl_phdr_info *info, size_t size, void *unused) {{ usleep(300000); return 1; }}
            unsigned la_version(unsigned version) {{ return version; }}
            unsigned la_objopen(struct link_map *map, long space, uintptr_t *cookie) {{
                if (strstr(map->l_name, "libsigwalk") || strstr(map->l_name, "libunwind-")) {delay};
                return 0;
            }}""")
        run("gcc", "-shared", "-fPIC", self.tmp / "slow.c", "-o", self.tmp / "slow.so")
        return ["sh", "-c", f'LD_AUDIT={self.tmp}/slow.so exec "$0" "$@"', program]

    def with_a_second_thread(self):
        (self.tmp / "second.c").write_text("""#include <pthread.h>
            #include <unistd.h>
            static void *rest(void *unused) { for (;;) pause(); }
            __attribute__((constructor)) static void start(void) { pthread_create(&(pthread_t){ 0 }, 0, rest, 0); }""")
        return self.compile(self.tmp / "second.c")

    def test_a_load_that_outlasts_the_pause(self):
        """The loading thread stops at each system call, also while the host's thread is being let go."""
        command = self.with_slow_loader(self.with_a_second_thread(), "for (int i = 0; i < 30000; i++) getppid()")
        for _ in range(3):
            with Unsuspecting("poll", command=command) as host:
                run(SIGWALK, "record", "-p", host.pid, "-d", "10ms", "-o", self.tmp / "cpu.folded")
                host.finish()

    def test_a_lone_thread_does_not_fork_during_a_slow_load(self):
        """dl_iterate_phdr holds a lock that every load takes, and that glibc does not free in a child."""
        with Unsuspecting("forks", command=self.with_slow_loader(PROGRAM, "dl_iterate_phdr(doze, NULL)")) as host:
            run(SIGWALK, "start", "-p", host.pid)
            host.finish()

    def test_nor_does_one_of_several(self):
        command = self.with_slow_loader(self.with_a_second_thread(), "dl_iterate_phdr(doze, NULL)")
        with Unsuspecting("forks", command=command) as host:
            run(SIGWALK, "start", "-p", host.pid)
            host.finish()

    def test_one_whose_first_thread_has_ended(self):
        (self.tmp / "orphan.c").write_text("""#include <pthread.h>
            static void *spin(void *unused) { for (;;); }
            int main(void) { pthread_create(&(pthread_t){ 0 }, 0, spin, 0); pthread_exit(0); }""")
        host = self.start([release.compile_c("gcc", self.tmp / "orphan.c", self.tmp / "orphan")])
        wait_for(lambda: "zombie" in pathlib.Path(f"/proc/{host.pid}/status").read_text())
        self.assertGreater(weight(self.record(host), "spin"), 0)
