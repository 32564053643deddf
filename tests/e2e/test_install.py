"""What is shipped works away from the checkout."""
import os
import shlex
import shutil

from harness import ALONE, BUILD, ROOT, TIMEOUT, Case, jdks, run
from hosts import PIPES, hide_libraries, names, share

PROGRAM = """
#include <sigwalk.h>
int main(void) { return sigwalk_start("out=self.pb.gz") || sigwalk_stop(); }
"""


class Install(Case):
    def assert_works(self, prefix, wrapper=()):
        """Launches, attaches and draws a flame graph."""
        sigwalk = shlex.quote(str(prefix / "bin/sigwalk"))
        java = shlex.join(jdks(17)[0].command("Obedient"))
        script = f"""set -e
            {sigwalk} record -i 1ms -o launched.folded -- {java} 'burn 100' 'exit 0'
            {java} 'burn 100000000' & trap 'kill $!' EXIT
            until {sigwalk} record -p $! -i 1ms -d 300ms -o attached.folded || exit; grep -q burnAsTold attached.folded
            do :; done
            {sigwalk} convert launched.folded attached.folded -o both.html"""
        shell = self.start([*wrapper, "sh", "-c", script], cwd=self.tmp, **PIPES)
        said = shell.communicate(timeout=TIMEOUT)[1]
        self.assertEqual(shell.returncode, 0, said)
        self.assertNotIn("libunwind", said)
        self.assertGreater(share(self.tmp / "launched.folded", "Obedient.burnAsTold"), 50)
        self.assertIn("<html", (self.tmp / "both.html").read_text())

    def test_the_tarball_works_where_its_libraries_are_not_installed(self):
        private = ["unshare", "-m" if os.getuid() == 0 else "-rm"]
        if run(*private, "true", check=False).returncode:
            self.skipTest("needs a mount namespace")
        tarball = run("make", "-s", "dist", f"BUILD={BUILD}", cwd=ROOT, env=ALONE).stdout.split()[-1]
        prefix = self.tmp / "unpacked here"
        prefix.mkdir()
        run("tar", "-xf", tarball, "--strip-components=1", cwd=prefix)
        self.assert_works(prefix, [*private, "sh", "-ec", f'{hide_libraries()}; exec "$@"', "sh"])
        sources = (prefix / "share/doc/sigwalk/licences/SOURCES.txt").read_text()
        for library in prefix.glob("lib/*.so.*"):
            self.assertIn(f"\n{library.name}: ", sources)
        self.assertIn("LGPL-2.1", names(prefix / "share/doc/sigwalk/licences"))

    def test_an_install_from_a_fresh_clone(self):
        if not (ROOT / ".git").exists():
            self.skipTest("needs a git checkout")
        clone, stage = self.tmp / "clone", self.tmp / "stage"
        run("git", "-c", "safe.directory=*", "clone", "-q", "--depth=1", ROOT.as_uri(), clone)
        make = ["make", "-s", "-C", clone, f"DESTDIR={stage}", "PREFIX=/opt/sigwalk"]
        run(*make, f"-j{os.cpu_count()}", "CFLAGS=-O1", "install", env=ALONE, timeout=5 * TIMEOUT)
        prefix = shutil.copytree(stage / "opt/sigwalk", self.tmp / "moved")
        run(*make, "uninstall", env=ALONE)
        self.assertEqual([path for path in stage.rglob("*") if path.is_file()], [])
        shutil.rmtree(clone)
        self.assert_works(prefix)
        self.assert_a_program_links(prefix)
        self.assertIn("\\-\\-interval TIME", (prefix / "share/man/man1/sigwalk.1").read_text())
        for typed, expected in (("re", "record"), ("record --int", "--interval"), ("start --engine t", "timer")):
            self.assertEqual(self.complete(prefix, typed), expected)

    def assert_a_program_links(self, prefix):
        flags = run("pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/sigwalk.pc").stdout.split()
        run("gcc", "-xc", "-", *flags, input=PROGRAM, cwd=self.tmp)
        run("./a.out", cwd=self.tmp)
        self.assertIn("self.pb.gz", names(self.tmp))

    def complete(self, prefix, typed):
        script = f"""source share/bash-completion/completions/sigwalk
            COMP_WORDS=(bin/sigwalk {typed}) COMP_CWORD={len(typed.split())}
            _sigwalk bin/sigwalk "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}" """
        return run("bash", "-c", script, cwd=prefix).stdout.strip()

    def test_the_demo_shows_javac_and_ends_with_a_flame_graph(self):
        shown = run("scripts/demo", BUILD, 1, cwd=ROOT).stdout
        self.assertIn("com.sun.tools.javac", run(BUILD / "sigwalk", "top", "-n", 0, BUILD / "demo/javac.pb.gz").stdout)
        self.assertIn("<canvas", (BUILD / "demo/javac.html").read_text())
        self.assertTrue(shown.endswith("demo/javac.html\n"))
