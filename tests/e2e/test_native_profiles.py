"""Profiles of unmodified native programs, built with -O2 and without frame pointers."""
import os
import random
import re
import sys

import release
import scenarios
from harness import BUILD, LIBRARY, SIGWALK, WORKLOADS, Case, pprof, read_folded, run, truth, weight

NATIVE = BUILD / "native"
PLUGINS = NATIVE / "libplugin-a.so", NATIVE / "libplugin-b.so"
ROOTS = re.compile(r"_start|(__)?clone3?|_dl_start_user|[\w.+-]+\+0x[0-9a-f]+")


class NativeProfiles(Case):
    def profile(self, *command, out="cpu.folded"):
        options = f"out={self.tmp / out},interval=1ms"
        return run(*command, env=os.environ | {"LD_PRELOAD": str(LIBRARY), "SIGWALK_OPTIONS": options})

    def whole_stacks(self, *command):
        """Profiles a command, and returns the samples that hold a stack."""
        self.profile(*command)
        stacks = read_folded(self.tmp / "cpu.folded")
        stacks = type(stacks)({stack: count for stack, count in stacks.items()
                               if stack[0] not in ("[unsampled]", "[lost]")})
        broken = {stack: count for stack, count in stacks.items() if not ROOTS.fullmatch(stack[0])}
        self.assertGreater(stacks.total(), 20)
        # One sample may weigh several intervals, so a short run is allowed two broken ones.
        self.assertTrue(len(broken) <= 2 or sum(broken.values()) <= stacks.total() * 0.005, broken)
        return stacks

    def assert_mostly(self, stacks, *texts):
        self.assertGreater(weight(stacks, *texts), stacks.total() * 0.6, stacks.most_common(5))

    def test_churn_of_memory_libraries_and_threads(self):
        stacks = self.whole_stacks(NATIVE / "native_churn", 1.5)
        self.assert_mostly(stacks, "thread_main", "workloadRoot", "churn_")
        self.assertEqual(weight(stacks, "adler32"), weight(stacks, "adler32", "churn_library"))
        self.assertGreater(weight(stacks, "adler32"), 0)

    def test_libraries_that_take_turns_at_one_address_keep_their_names(self):
        stacks = self.whole_stacks(NATIVE / "plugin_churn", 1, *PLUGINS)
        for plugin, caller in ("a", "use_first"), ("b", "use_second"):
            self.assertGreater(weight(stacks, f"burn_{plugin}"), 0)
            self.assertEqual(weight(stacks, f"burn_{plugin}"), weight(stacks, f"burn_{plugin}", caller))

    def test_rules_that_are_only_in_debug_frame(self):
        program = self.tmp / "mix"
        for compiler, flags in ("gcc", []), ("clang", ["-gz"]), ("gcc", ["-no-pie", "apart"]):
            release.compile_c(compiler, release.LIBC_MIX, program, "-g", "-fno-asynchronous-unwind-tables", "-lm",
                              *flags[:1])
            if "apart" in flags:
                run("objcopy", "--only-keep-debug", program, f"{program}.debug")
                run("objcopy", "--strip-debug", program)
            self.profile(program, 0.3)
            release.assert_libc_mix_is_whole(self, self.tmp / "cpu.folded")

    def test_generated_code_is_named_and_walked_only_where_that_is_sure(self):
        self.profile(release.compile_c("gcc", WORKLOADS / "native/generating.c", self.tmp / "generating", "-O0"))
        callers = {stack[max(0, stack.index("burn") - 3):stack.index("burn")]
                   for stack in read_folded(self.tmp / "cpu.folded") if "burn" in stack}
        self.assertEqual(callers, {("main", "run", "with a frame"), ("main", "run", "in its place"),
                                   ("[broken: no unwind rule]", "opaque"), ("main", "run", "[generated code]")})

    def test_node(self):
        (self.tmp / "busy.js").write_text("""function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
            while (process.cpuUsage().user < 1e6) fib(25);
            process.on("exit", () => console.log(process.pid));""")
        done = run(SIGWALK, "record", "-o", "cpu.folded", "--", "node", "--perf-basic-prof", "busy.js", cwd=self.tmp)
        os.unlink(f"/tmp/perf-{int(done.stdout)}.map")
        stacks = read_folded(self.tmp / "cpu.folded")
        self.assertGreater(weight(stacks, "node::Start", "fib"), 0.7 * weight(stacks, "fib"))
        self.assertGreater(weight(stacks, "fib"), 30)

    def test_node_with_no_list_of_its_code(self):
        self.profile("node", "-e", "const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);"
                                   "while (process.cpuUsage().user < 1e6) fib(25);")
        stacks = read_folded(self.tmp / "cpu.folded")
        self.assertGreater(weight(stacks, "node::Start", "[generated code]"), 0.7 * weight(stacks))

    def test_go_with_cgo(self):
        self.check_go()

    def test_stripped_go_has_its_names_and_rules_from_the_runtimes_table(self):
        for flags in [], ["-buildmode=pie"]:
            self.check_go("-ldflags=-s -w", *flags, in_c="runtime.asmcgocall")

    def check_go(self, *flags, in_c="spin"):
        run("go", "build", *flags, "-o", self.tmp / "mixed", WORKLOADS / "go/mixed/main.go",
            env=os.environ | {"GOCACHE": str(BUILD / "go-cache")})
        # On a full machine Go's signal to preempt a goroutine often comes with a tick.
        with scenarios.busy_cores():
            run(SIGWALK, "record", "-i", "1ms", "-o", self.tmp / "cpu.folded", "--", self.tmp / "mixed")
        stacks = read_folded(self.tmp / "cpu.folded")
        for leaf, callers in (in_c, ["main.inC", "runtime.cgocall"]), ("runtime.gcDrain", ["runtime.gcBgMarkWorker"]):
            self.assertGreater(weight(stacks, "runtime.goexit", *callers, leaf), 0.9 * weight(stacks, leaf))
        self.assertLess(weight(stacks, "[broken"), 0.05 * weight(stacks))
        self.assertLess(weight(stacks, "Sigtramp"), 0.05 * weight(stacks))

    def test_exception_storm(self):
        stacks = self.whole_stacks(NATIVE / "exception_storm", 1.5)
        self.assert_mostly(stacks, "workloadRoot", "storm::descend<8>", "_Unwind_")
        for stack in stacks:
            depths = [int(frame[15]) for frame in stack if frame.startswith("storm::descend<")]
            if ROOTS.fullmatch(stack[0]):
                self.assertEqual(depths, list(range(8, 8 - len(depths), -1)), stack)

    def test_rust(self):
        stacks = self.whole_stacks(NATIVE / "rust_mix", 1)
        self.assert_mostly(stacks, "rust_mix::workload_root", "as rust_mix::Job>::run")
        self.assertNotRegex(" ".join(frame for stack in stacks for frame in stack), r"\b_ZN|::h[0-9a-f]{16}")

    def test_python(self):
        stacks = self.whole_stacks(sys.executable, WORKLOADS / "native/python_mix.py", 1)
        self.assert_mostly(stacks, "Py_BytesMain", "_PyEval_EvalFrame")

    def test_xz_which_is_stripped(self):
        words = self.tmp / "words"
        words.write_text(" ".join(map(str, random.Random(1).choices(range(50_000), k=200_000))))
        self.assert_mostly(self.whole_stacks("xz", "-T1", words), "liblzma.so.5+0x")

    def test_signal_handlers_of_the_host_are_walked_through(self):
        stacks = self.whole_stacks(NATIVE / "busy_handler", 0.3)
        self.assert_mostly(stacks, "main", "provoke", "on_signal")

    def test_pprof_adds_source_lines_from_the_mappings(self):
        self.profile(NATIVE / "plugin_churn", 0.5, *PLUGINS, out="cpu.pb.gz")
        lines = pprof("-symbolize=force", "-lines", "-top", "-nodefraction=0", self.tmp / "cpu.pb.gz")
        for function, file in ("burn_a", "plugin.c"), ("burn_b", "plugin.c"), ("use_second", "plugin_churn.c"):
            self.assertRegex(lines, rf"{function} \S*/{file}:\d+")

    def test_c_host_still_runs_cpp_destructors_on_pthread_exit(self):
        done = self.profile(NATIVE / "cancelling_host", NATIVE / "libscenes.so")
        self.assertEqual(truth(done.stdout), {"destructors": 1})
        self.assertGreater(weight(read_folded(self.tmp / "cpu.folded"), "exit_thread"), 0)
