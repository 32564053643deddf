"""The build's proof of signal safety catches what is planted for it, and the library keeps to itself."""
import re
import sys

from harness import LIBRARY, ROOT, Case, run
from scope import beyond_debian

ARM_COMPILERS = ["aarch64-linux-gnu-gcc", "clang --target=aarch64-linux-gnu -gdwarf-4"]
COMPILERS = ["gcc", "clang"]
RULES = """
roots = ["handler"]
stack-limit = 4096
[allowed]
syscall = 8
lfind = 64
[indirect]
dispatch = ["target"]
lfind = ["compare"]
"""
PRELUDE = """
#include <alloca.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>
#define APART __attribute__((noinline))
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
void *volatile sink;
void (*volatile pointer)(int);
static inline void dispatch(int n) { pointer(n); USE(n); }
__attribute__((visibility("default"))) void handler(int n);
"""
SAFE = """
static int count;
void target(int n) { char bytes[3000]; USE(bytes); USE(n); }
APART static void aligned(void) { _Alignas(64) char bytes[3000]; USE(bytes); }
void handler(int n) { USE(&count); dispatch(n); aligned(); syscall(n); }
"""
PLANTED = {
    "malloc": ("APART static void inner(int n) { sink = malloc(n); } void handler(int n) { inner(n); USE(n); }",
               r"inner calls malloc, which is not known to be signal-safe\n +reached by handler > inner"),
    "tail call": ("APART static void inner(void) { free(sink); } void handler(int n) { inner(); }", "calls free"),
    "cold part": ("__attribute__((cold, noinline)) static void rare(void) { sink = malloc(1); }"
                  "void handler(int n) { if (n == 3) { rare(); USE(n); } syscall(n); USE(n); }", "calls malloc"),
    "allocating TLS": ("static __thread int count; void handler(int n) { USE(&count); }",
                       "thread-local storage that can allocate"),
    "initial-exec TLS": ('static __thread int count __attribute__((tls_model("initial-exec")));'
                         "void handler(int n) { USE(&count); }", "initial-exec"),
    "indirect call": ("void handler(int n) { pointer(n); USE(n); }", "handler makes an indirect call"),
    "indirect jump": ("void handler(int n) { pointer(n); }", "handler makes an indirect call"),
    "unsafe target": ("void target(int n) { sink = malloc(n); } void handler(int n) { dispatch(n); }", "calls malloc"),
    "missing target": ("void handler(int n) { dispatch(n); }", "target, which is not in the library"),
    "unsafe callback": ("int compare(const void *a, const void *b) { return !(sink = malloc(1)); }"
                        "void handler(int n) { sink = lfind(sink, sink, sink, n, compare); }", "calls malloc"),
    "big frame": ("void handler(int n) { char bytes[5000]; USE(bytes); }", "over the limit of 4096"),
    "frames that add up": ("APART static void inner(void) { char bytes[2500]; USE(bytes); }"
                           "void handler(int n) { char bytes[2500]; inner(); USE(bytes); }",
                           r"over the limit of 4096: 5\d\d\d bytes of stack: handler > inner"),
    "alloca": ("void handler(int n) { USE(alloca(n)); }", "moves its stack by an unknown amount"),
    "recursion": ("APART static void inner(int n) { if (n) inner(n - 1); USE(n); } void handler(int n) { inner(n); }",
                  "calls inner.* recursively"),
    "no root": ("void other(void) {}", "the root handler is not in the library"),
}


class SignalSafety(Case):
    def check(self, compiler, source, *flags):
        library, rules = self.tmp / "libplanted.so", self.tmp / "rules.toml"
        rules.write_text(RULES)
        run(*compiler.split(), "-O2", "-g", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-z,now", *flags,
            "-xc", "-", "-o", library, input=PRELUDE + source)
        return run(sys.executable, ROOT / "scripts/check-signal-safety.py", "--rules", rules, library, check=False)

    def assert_safe_code_passes(self, compilers):
        for compiler in compilers:
            own = ["-mbranch-protection=standard"] if compiler in ARM_COMPILERS else ["-fno-plt", "-fcf-protection"]
            for flag in "-O2", "-O0", *own:
                with self.subTest(compiler=compiler, flag=flag):
                    done = self.check(compiler, SAFE, flag)
                    self.assertEqual((done.returncode, done.stderr), (0, ""))

    def assert_each_planted_fault_is_named(self, compilers):
        for compiler in compilers:
            for name, (source, message) in PLANTED.items():
                with self.subTest(compiler=compiler, planted=name):
                    done = self.check(compiler, source)
                    self.assertEqual(done.returncode, 1)
                    # Arm's code reaches such storage through a pointer.
                    is_through_pointer = name == "allocating TLS" and compiler in ARM_COMPILERS
                    self.assertRegex(done.stderr, "indirect call" if is_through_pointer else message)

    def test_safe_code_passes(self):
        self.assert_safe_code_passes(COMPILERS)

    def test_each_planted_fault_is_named(self):
        self.assert_each_planted_fault_is_named(COMPILERS)

    @beyond_debian()
    def test_both_on_arm(self):
        self.assert_safe_code_passes(ARM_COMPILERS)
        self.assert_each_planted_fault_is_named(ARM_COMPILERS)

    def test_other_ways_into_the_loader_and_the_allocator(self):
        self.assertIn("calls malloc", self.check("gcc", PLANTED["malloc"][0], "-fno-plt").stderr)
        self.assertIn("indirect call", self.check("gcc", PLANTED["allocating TLS"][0], "-mtls-dialect=gnu2").stderr)
        self.assertIn("binds lazily", self.check("gcc", SAFE, "-Wl,-z,lazy").stderr)

    def test_the_library_exports_only_its_entry_points(self):
        exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY).stdout.split()
        self.assertIn("Agent_OnLoad", exported)
        for name in exported:
            self.assertRegex(name, r"^(Agent_On|JNI_On|sigwalk_|Java_.*[sS]igwalk|Java_org_openjdk_jmh_)")

    def test_libunwind_is_not_a_dependency(self):
        """As one, it would take over the host's _Unwind_* functions."""
        needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", LIBRARY).stdout)
        self.assertIn("libc.so.6", needed)
        self.assertEqual([name for name in needed if "unwind" in name], [])

    def test_the_loaders_list_is_never_iterated_under_its_lock(self):
        """A callback that allocated would invert the lock order of some allocators."""
        imported = run("nm", "--dynamic", "--undefined-only", LIBRARY).stdout
        self.assertIn("pthread_getspecific", imported)
        self.assertNotIn("dl_iterate_phdr", imported)

    def test_no_stream_of_stdio_exists_in_a_host(self):
        """fflush(NULL), exit and fork take the lock of every one."""
        for library in LIBRARY, LIBRARY.with_name("libsigwalk-net.so"):
            imported = run("nm", "--dynamic", "--undefined-only", "--format=just-symbols", library).stdout
            self.assertRegex(imported, r"(?m)^\w*snprintf")
            self.assertEqual(re.findall(r"(?m)^_*(f(?:d|mem)?open\w*|open_memstream|popen|tmpfile|std(?:in|out|err)"
                                        r"|v?f?printf(?:_chk)?|f?puts|f(?:read|write|flush|gets))@", imported), [])
