"""Lines and inlined calls for native frames, against addr2line."""
import http.server
import os
import random
import re
import shutil
import threading

from always_on import HostCase, environment, wait_for
from harness import SIGWALK, WORKLOADS, pprof, run
from hosts import status
from jfr_tool import top
from pprof_file import PprofFile, field, message

SOURCE = WORKLOADS / "native/inlined_mix.cpp"
HOT = next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith("// HOT"))
LOADED_AT = 0x7f0000000000


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]


def profile_of(binary, count):
    """With no names, at random addresses of its code. Returns it and those, as addr2line counts them."""
    fields = re.search(r"\.text +PROGBITS +(\w+) (\w+) (\w+)", run("readelf", "-SW", binary).stdout).groups()
    start, offset, size = (int(text, 16) for text in fields)
    made, addresses = PprofFile(), random.Random(1).sample(range(start, start + size), count)
    made.parts.append(field(3, message(1, LOADED_AT + start, LOADED_AT + start + size, offset,
                                       made.string(str(binary)), made.string(build_id(binary)))))
    for number, address in enumerate(addresses, 1):
        made.parts.append(field(4, message(number, 1, LOADED_AT + address)))
        made.add([number], 1, 1)
    return made, addresses


def places(pattern, text):
    return [(os.path.basename(path), int(line)) for path, line in re.findall(pattern, text, re.M) if int(line)]


def lines_in(profile):
    """For each address, the file's name and the line of each frame, from the innermost."""
    text = pprof("-raw", "-symbolize=none", profile).split("Locations")[1].split("Mappings")[0]
    return {int(entry.split()[0], 16) - LOADED_AT: places(r" (\S+):(\d+) s=", entry)
            for entry in re.split(r"\n *\d+: ", text)[1:]}


def lines_by_addr2line(tool, binary, addresses):
    text = run(tool, "-a", "-i", "-e", binary, input="".join(f"{address:#x}\n" for address in addresses)).stdout
    return {int(entry.split()[0], 16): places(r"^(\S+):(\d+)", entry)
            for entry in re.split(r"^0x", text, flags=re.M)[1:]}


def assert_has_hot_line(case, profile):
    traces = pprof("-traces", "-lines", "-symbolize=none", "-focus=hashing::mix", profile)
    case.assertRegex(traces, rf"hashing::mix {re.escape(str(SOURCE))}:{HOT} \(inline\)\n"
                             r" +hashing::round_of \S+ \(inline\)\n +work ")


class Lines(HostCase):
    def compile(self, *command):
        binary = self.tmp / "program"
        run(*command, "-g", "-o", binary, cwd=self.tmp)
        return binary

    def with_lines(self, source, **variables):
        """Returns the new file, and the command's messages."""
        out = self.tmp / "lines.pb.gz"
        return out, run(SIGWALK, "convert", source, "--lines", "-o", out, env=environment(**variables)).stderr

    def serve(self, files):
        """Answers as a debuginfod server does."""
        class Handler(http.server.SimpleHTTPRequestHandler):
            def translate_path(self, path):
                return str(files.get(path, os.devnull + "/none"))

            def log_message(self, *_):
                pass

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def test_lines_equal_addr2lines(self):
        rust = WORKLOADS / "native/rust_mix.rs"
        # GNU's 2.40 misses inlined calls in clang's output.
        for tool, *command in (("addr2line", "g++", "-O2", SOURCE),
                               ("addr2line", "g++", "-O2", "-no-pie", "-gz", SOURCE),
                               ("llvm-addr2line-14", "clang++", "-O2", "-fuse-ld=lld", "-Wl,--build-id", SOURCE),
                               ("addr2line", "rustc", "-O", rust)):
            with self.subTest(command=command):
                binary = self.compile(*command)
                made, addresses = profile_of(binary, 10000)
                ours = lines_in(self.with_lines(made.save(self.tmp / "bare.pb"))[0])
                theirs = lines_by_addr2line(tool, binary, addresses)
                self.assertGreater(sum(len(lines) > 1 for lines in theirs.values()), 1000)
                differing = [(hex(at), ours[at], theirs[at]) for at in addresses if ours[at] != theirs[at]]
                self.assertEqual(differing[:3], [])

    def test_debug_information_may_be_compressed_with_zstd_or_split(self):
        out = self.tmp / "out.pb.gz"
        binary = self.compile("g++", "-O2", SOURCE)
        run("objcopy", "--compress-debug-sections=zstd", binary)
        run(SIGWALK, "record", "-o", out, "--", binary)
        assert_has_hot_line(self, out)
        run(SIGWALK, "record", "-o", out, "--", self.compile("g++", "-O2", "-gsplit-dwarf", SOURCE))
        assert_has_hot_line(self, out)
        next(self.tmp.glob("*.dwo")).unlink()
        self.assertIn("no inlined calls for parts of", run(SIGWALK, "record", "-o", out, "--", binary).stderr)

    def test_split_units_may_be_packed_into_one_file(self):
        out, other = self.tmp / "out.pb.gz", self.tmp / "other.cpp"
        other.write_text("#include <map>\nint other(int key) { static std::map<int, int> all; return all[key]++; }")
        for compiler, version, packer in ("g++", 4, "dwp"), ("clang++", 5, "llvm-dwp"):
            with self.subTest(compiler=compiler):
                binary = self.compile(compiler, "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", other, SOURCE)
                parts = sorted(self.tmp.glob("*.dwo"), reverse=True)
                run(packer, "-o", f"{binary}.dwp", *parts)
                self.assertEqual(len([part.unlink() for part in parts]), 2)
                self.assertNotIn("no inlined", run(SIGWALK, "record", "-o", out, "--", binary).stderr)
                assert_has_hot_line(self, out)

    def test_inlined_functions_that_are_private_to_a_file_keep_their_scopes(self):
        binary = self.compile("g++", "-O2", WORKLOADS / "native/same_names.cpp")
        run(SIGWALK, "record", "-i", "1ms", "-o", self.tmp / "out.pb.gz", "--", binary)
        self.assertEqual({name for name in top(self.tmp / "out.pb.gz") if name.endswith(("step", "operator()"))},
                         {"(anonymous namespace)::Parser::step", "(anonymous namespace)::Writer::step",
                          *(f"jobs::{name}::operator()" for name in ("load()::{lambda#1}", "load()::{lambda#2}",
                                                                     "save()::{lambda#1}"))})

    def test_static_functions_of_one_name_are_told_apart_by_their_files(self):
        for name in "lexer", "loader":
            (self.tmp / f"{name}.c").write_text(
                "static void parse(void) { for (volatile int i = 0; i < 100000000; i++); }\n"
                f"static void only_in_{name}(void) {{ parse(); }}\nvoid {name}(void) {{ only_in_{name}(); }}")
        (self.tmp / "main.c").write_text("void lexer(void), loader(void); int main(void) { lexer(), loader(); }")
        # By the symbols alone; inlined, by the debug information; and by both.
        for level, lines in ("-O0", "off"), ("-O2", "on"), ("-O0", "on"):
            binary = self.compile("gcc", level, "lexer.c", "loader.c", "main.c")
            run(SIGWALK, "record", "-i", "1ms", f"--lines={lines}", "-o", self.tmp / "out.pb.gz", "--", binary)
            self.assertEqual({name for name in top(self.tmp / "out.pb.gz") if name.startswith(("parse", "only_in"))},
                             {"parse (lexer.c)", "parse (loader.c)", "only_in_lexer", "only_in_loader"}, (level, lines))

    def test_a_launch_and_an_attach_get_them(self):
        binary, out = self.compile("g++", "-O2", SOURCE), self.tmp / "out.pb.gz"
        run(SIGWALK, "record", "-o", out, "--", binary)
        assert_has_hot_line(self, out)
        host = self.launch([binary, "endless"])
        run(SIGWALK, "record", "-p", host.pid, "-d", "500ms", "-o", out)
        assert_has_hot_line(self, out)
        run(SIGWALK, "start", "-p", host.pid)
        wait_for(lambda: status(host.pid)["samples"] > 100)
        run(SIGWALK, "stop", "-p", host.pid, "-o", out)
        assert_has_hot_line(self, out)

    def test_debug_files_are_found_and_other_builds_refused(self):
        binary, out, debug = self.compile("g++", "-O2", SOURCE), self.tmp / "out.pb.gz", self.tmp / "elsewhere.dbg"
        identity = build_id(binary)
        run("objcopy", "--only-keep-debug", binary, debug)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", binary)
        run(SIGWALK, "record", "--lines=off", "-o", out, "--", binary)
        self.assertNotIn("hashing", run(SIGWALK, "top", out).stdout)
        assert_has_hot_line(self, self.with_lines(out)[0])

        by_id = self.tmp / f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
        by_id.parent.mkdir(parents=True)
        debug.rename(by_id)
        self.assertNotIn("hashing", run(SIGWALK, "top", "--lines", out, env=environment(DEBUGINFOD_URLS="")).stdout)
        assert_has_hot_line(self, self.with_lines(out, SIGWALK_DEBUG_DIR=str(self.tmp / "debug"))[0])

        shutil.copy(binary, by_id.parent)
        self.compile("g++", "-O1", SOURCE)
        bare, messages = self.with_lines(out, DEBUGINFOD_URLS="")
        self.assertIn(f"no lines for {binary}: no file with the build id {identity}", messages)
        self.assertNotIn("hashing", run(SIGWALK, "top", bare).stdout)

        url = self.serve({f"/buildid/{identity}/debuginfo": by_id,
                          f"/buildid/{identity}/executable": by_id.parent / "program"})
        served, _ = self.with_lines(out, DEBUGINFOD_URLS=url, DEBUGINFOD_CACHE_PATH=str(self.tmp / "cache"))
        assert_has_hot_line(self, served)

    def test_a_stripped_function_gets_its_name_from_gnu_debugdata(self):
        binary, out, symbols = self.compile("g++", "-O2", SOURCE), self.tmp / "out.pb.gz", self.tmp / "symbols"
        run("objcopy", "--only-keep-debug", binary, symbols)
        run("objcopy", "--strip-debug", symbols)
        run("xz", symbols)
        run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={symbols}.xz", binary)
        run(SIGWALK, "record", "--lines=off", "-o", out, "--", binary)
        self.assertNotIn("%  work\n", run(SIGWALK, "top", out).stdout)
        self.assertIn("%  work\n", run(SIGWALK, "top", "--lines", out).stdout)
