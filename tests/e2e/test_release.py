"""The release's tarballs work outside the checkout, on the oldest systems that they are meant for."""
import pathlib
import re
import shlex
import shutil
import sys

import release
import test_lines
from always_on import HostCase, wait_for
from harness import ALONE, BUILD, ROOT, jdks, read_folded, run, weight
from hosts import names, needs_root
from pprof_reader import Profile
from pyroscope import Pyroscope, self_signed
from scope import beyond_debian

RELEASES = BUILD / "release"
OLD_KERNEL = BUILD / "hosts/old_kernel"
OLD_LIBC = release.SYSROOTS / "x86_64/libc"


@beyond_debian("release")
class Unpacked(HostCase):
    def setUp(self):
        super().setUp()
        self.tree = release.unpack("x86_64", self.tmp)
        self.sigwalk, self.library = self.tree / "bin/sigwalk", self.tree / "lib/libsigwalk.so"

    def musl_mix(self):
        return release.compile_c("musl-gcc", release.LIBC_MIX, self.tmp / "mix")

    def assert_is_scraped(self, host, function):
        response = host.get("/debug/pprof/profile?seconds=0.5")
        self.assertEqual(response.status, 200)
        (self.tmp / "scraped.pb.gz").write_bytes(response.body)
        self.assertIn(function, run(self.sigwalk, "top", "--sort", "total", "-n", 99,
                                    self.tmp / "scraped.pb.gz").stdout)


class Contents(Unpacked):
    def test_each_has_what_it_should_and_needs_only_an_old_c_library(self):
        self.assertEqual(run("sha256sum", "-c", "SHA256SUMS", cwd=RELEASES).stdout.count(": OK"), 4)
        for tree in self.tree, release.unpack("aarch64", self.tmp):
            for path in ("bin/sigwalk", "lib/libsigwalk-net.so", "share/java/sigwalk.jar", "include/sigwalk.h",
                         "share/man/man1/sigwalk.1", "share/doc/sigwalk/licences/LGPL-2.1"):
                self.assertTrue((tree / path).is_file(), path)
            sources = (tree / "share/doc/sigwalk/licences/SOURCES.txt").read_text()
            for name in "liburcu-cds.a", "libc.a", *(path.name for path in tree.glob("lib/*.so.*")):
                self.assertIn(f"\n{name}: ", sources)

            library = tree / "lib/libsigwalk.so"
            headers = run("readelf", "-dlVW", library).stdout
            self.assertLessEqual(set(re.findall(r"NEEDED.*\[lib(.*)\.so", headers)), {"c", "m", "dl", "rt", "pthread"})
            self.assertEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))), 17)
            self.assertNotRegex(headers, r"NEEDED.*ld-linux| TLS ")
            for name in run("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout.split():
                self.assertRegex(name, r"^(Agent_On|JNI_On|sigwalk_|Java_.*[sS]igwalk|Java_org_openjdk_jmh_)")
            run(sys.executable, ROOT / "scripts/check-signal-safety.py", library)

    def test_the_static_command_adds_lines(self):
        run("g++", "-O2", "-g", "-o", self.tmp / "program", test_lines.SOURCE)
        run(self.sigwalk, "record", "--lines", "-o", self.tmp / "out.pb.gz", "--", self.tmp / "program")
        test_lines.assert_has_hot_line(self, self.tmp / "out.pb.gz")

    def test_the_objects_link_again(self):
        run("tar", "-xf", *RELEASES.glob("*-x86_64-objects.tar.xz"), "--strip-components=1", cwd=self.tmp)
        run("make", "-s", cwd=self.tmp, env=ALONE)
        program = release.compile_c("gcc", release.LIBC_MIX, self.tmp / "mix", "-lm")
        run("./sigwalk", "record", "-o", "mix.folded", "--", program, 0.2, cwd=self.tmp)
        self.assertGreater(weight(read_folded(self.tmp / "mix.folded"), "sort_numbers"), 0)

    def test_the_debian_package_holds_the_tree_under_names_of_its_own(self):
        package = run(ROOT / "scripts/make-deb", *RELEASES.glob("*-linux-x86_64.tar.gz")).stdout.split()[-1]
        self.assertEqual(run("dpkg-deb", "-f", package, "Architecture").stdout, "amd64\n")
        run("dpkg-deb", "-x", package, self.tmp / "installed")
        for path in (self.tmp / "installed").rglob("*"):
            self.assertTrue(path.is_dir() or "sigwalk" in str(path.relative_to(self.tmp)), path)
        run(self.tmp / "installed/usr/bin/sigwalk", "record", "-o", "true.folded", "--", "true", cwd=self.tmp)
        self.assertIn("true.folded", names(self.tmp))

    @needs_root
    def test_the_command_copies_itself_out_of_an_image_that_has_nothing_else(self):
        (self.tree / "proc").mkdir()
        for _ in range(2):
            run("unshare", "-mpf", f"--root={self.tree}", "--mount-proc", "/bin/sigwalk", "copy", "/shared/new")
        self.assertEqual(names(self.tree / "shared/new"),
                         sorted(["sigwalk", *(path.name for path in self.tree.glob("lib/*.so*"))]))
        self.assertIn("name one folder", run(self.sigwalk, "copy", check=False).stderr)
        self.assertIn("/dev/null/sigwalk", run(self.sigwalk, "copy", "/dev/null", check=False).stderr)

    def test_the_plugin_keeps_to_its_own_libcurl_beside_a_hosts(self):
        (self.tmp / "curl.c").write_text("void curl_easy_init(void) { __builtin_trap(); }\n"
                                         "void SSL_CTX_new(void) { __builtin_trap(); }\n")
        other = release.compile_c("gcc", self.tmp / "curl.c", self.tmp / "libcurl.so.4", "-shared")
        tls, certificate = self_signed(self.tmp)
        for compiler, preloads in ("gcc", [other]), ("musl-gcc", []):
            with self.subTest(compiler=compiler), Pyroscope(tls=tls) as server:
                host = self.launch([release.compile_c(compiler, release.LIBC_MIX, self.tmp / "mix", "-lm"), 0.2],
                                   LD_PRELOAD=" ".join(map(str, [*preloads, self.library])),
                                   SIGWALK_OPTIONS=f"push={server.up().url}", SSL_CERT_FILE=str(certificate))
                self.assertEqual((host.finish(), host.messages(), server.violations), (0, [], []))
                self.assertTrue(server.accepted)


@needs_root
class OldGlibc(Unpacked):
    def container(self, *flags, workload, has_thread_self=True):
        """The command for a JVM among glibc 2.17's files, on a kernel that seems to be 3.10."""
        jdk, root = jdks(21)[0], self.tmp / "root"
        shutil.copytree(OLD_LIBC / "lib64", root / "lib64", symlinks=True)
        for name in "libstdc++.so.6", "libgcc_s.so.1", "libz.so.1":
            shutil.copy(release.SYSROOTS / "x86_64/conda/lib" / name, root / "lib64")
        shutil.copytree(jdk.classpath.split(":")[0], root / "classes")
        for name in "jdk", "proc", "dev", "tmp", "real":
            (root / name).mkdir()
        proc = "mount -t proc none proc" if has_thread_self else "mount -t proc none real; ln -s /real/self proc"
        java = ["/jdk/bin/java", *flags, "-cp", "/classes", *workload]
        return ["unshare", "-mpf", "--kill-child", "sh", "-ec", f"""cd root; {proc}
            mount --bind {jdk.home} jdk; mount --rbind /dev dev
            exec {OLD_KERNEL} chroot . {shlex.join(java)}"""]

    def assert_is_whole(self, path, function):
        stacks = read_folded(path)
        self.assertGreater(weight(stacks, function), 500)
        self.assertLessEqual(weight(stacks, "[broken"), 0.005 * stacks.total())

    def assert_runs_on_it(self, box):
        pid = int(wait_for(pathlib.Path(f"/proc/{box.process.pid}/task/{box.process.pid}/children").read_text))
        wait_for(lambda: "libc-2.17.so" in pathlib.Path(f"/proc/{pid}/maps").read_text())
        return pid

    def test_a_jvm_is_profiled_by_flag_and_scraped(self):
        command = self.container("-agentpath:/sigwalk/libsigwalk.so=out=/tmp/cpu.folded,interval=1ms,listen=0",
                                 workload=["Intrinsics", "5"], has_thread_self=False)
        shutil.copytree(self.tree / "lib", self.tmp / "root/sigwalk")
        box = self.launch(command)
        self.assert_runs_on_it(box)
        self.assert_is_scraped(box, "Intrinsics.workloadRoot")
        self.assertEqual(box.finish(), 0)
        self.assert_is_whole(self.tmp / "root/tmp/cpu.folded", "Intrinsics.workloadRoot")

    def test_a_new_host_attaches_to_a_jvm_in_it(self):
        box = self.launch(self.container(workload=["Intrinsics", "600"]))
        pid = self.assert_runs_on_it(box)
        wait_for(lambda: any("worker" in path.read_text() for path in pathlib.Path(f"/proc/{pid}").glob("task/*/comm")))
        run(self.sigwalk, "start", "-p", pid, "--listen", 0)
        run(self.sigwalk, "record", "-p", pid, "-i", "1ms", "-d", "3s", "-o", self.tmp / "cpu.folded")
        self.assert_is_whole(self.tmp / "cpu.folded", "Intrinsics.workloadRoot")
        self.assert_is_scraped(box, "Intrinsics.workloadRoot")
        self.assertEqual([name for name in names(self.tmp / "root/tmp") if "sigwalk" in name], [])

    def test_a_program_that_has_no_threads_of_its_own_is_profiled(self):
        (self.tmp / "spin.c").write_text("#include <time.h>\nint main(void) { while (clock() < 300000); }\n")
        run("gcc", f"--sysroot={OLD_LIBC}", f"-B{OLD_LIBC}/usr/lib64", f"-L{OLD_LIBC}/usr/lib64", "spin.c",
            f"-Wl,--dynamic-linker={OLD_LIBC}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,{OLD_LIBC}/lib64",
            cwd=self.tmp)
        run(OLD_KERNEL, self.sigwalk, "record", "-o", "cpu.folded", "--", "./a.out", cwd=self.tmp)
        self.assertGreater(weight(read_folded(self.tmp / "cpu.folded"), "__libc_start_main", "main", "clock"), 10)


class Musl(Unpacked):
    def test_a_program_is_profiled_by_preloading_one_copied_file(self):
        for wrapper in [], [OLD_KERNEL]:
            host = self.launch([*wrapper, self.musl_mix(), 1], LD_PRELOAD=shutil.copy(self.library, self.tmp),
                               SIGWALK_OPTIONS="out=%p.folded,interval=1ms")
            self.assertEqual((host.finish(), host.messages()), (0, []))
            release.assert_libc_mix_is_whole(self, self.tmp / f"{host.process.pid}.folded")

    def test_a_program_loads_it_and_profiles_itself(self):
        host = self.launch([self.musl_mix(), 1, self.library, "out=%e.folded,event=cpu+wall,interval=1ms,listen=0"])
        self.assert_is_scraped(host, "sort_numbers")
        self.assertEqual(host.finish(), 0)
        release.assert_libc_mix_is_whole(self, self.tmp / "cpu.folded")
        self.assertGreater(weight(read_folded(self.tmp / "wall.folded"), "main", "join"), 0)

    def test_the_command_follows_a_shells_child(self):
        run(self.sigwalk, "record", "-o", "all.pb.gz", "--", "sh", "-c", f"{self.musl_mix()} 0.2; true", cwd=self.tmp)
        self.assertGreater(len(Profile(self.tmp / "all.pb.gz").samples), 10)
