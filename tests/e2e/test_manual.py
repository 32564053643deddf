"""The commands of the README and the guide work as written, and the manual's links lead somewhere."""
import os
import re
import shutil

from always_on import environment
from harness import ALONE, BUILD, ROOT, Case, jdks, run
from scope import beyond_debian

GUIDE = ROOT / "docs/guide"
# make exports what its command line sets.
OF_MAKE = "BUILD", "SCOPE"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", re.sub(r"(?ms)^```.*?^```$", "", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(Case):
    def shell(self, script, folder, **variables):
        """A command that fails ends it, in a pipe or in the background too."""
        folder.mkdir(parents=True, exist_ok=True)
        settings = {name: value for name, value in environment().items() if name in ALONE and name not in OF_MAKE}
        settings |= {"PATH": f"{jdks(17)[0].home}/bin:{os.environ['PATH']}", **variables}
        done = run("bash", "-e", "-o", "pipefail", "-c", re.sub(r"(?m)^wait$", "wait $!", script), cwd=folder,
                   env=settings, timeout=900)
        return done.stdout + done.stderr

    def follow_the_guide(self, tree):
        setup, = blocks(GUIDE / "README.md", "sh")
        pages = sorted(set(GUIDE.glob("*.md")) - {GUIDE / "README.md"})
        self.assertEqual(len(pages), 8)
        for page in pages:
            printed = self.shell(setup + "".join(blocks(page, "sh")), tree.parent / page.stem, SW=str(tree))
            for shown in blocks(page, "text"):
                # The last row of a table may be another in another run.
                for name in re.findall(r"Shop[\w$.]+|exit status \d|^Failed", shown, re.M)[:2]:
                    self.assertIn(name, printed, page.name)

    def assert_profiles_app(self, script, folder, **variables):
        """The script records `java -jar app.jar` into cpu.html, in its folder."""
        jdk, classes = jdks(17)[0], self.tmp / "app"
        run(jdk.home / "bin/javac", "-cp", BUILD / "sigwalk.jar", "-d", classes, ROOT / "api/examples/Shop.java")
        run(jdk.home / "bin/jar", "-cfe", folder / "app.jar", "Shop", "-C", classes, ".", "-C", BUILD / "java", ".")
        self.assertRegex(self.shell(script, folder, **variables), r"cpu: \d\d+ samples")
        self.assertIn("<canvas", (folder / "cpu.html").read_text())

    def make_repository(self):
        """Of the files as they are now, committed or not."""
        folder = self.tmp / "repository"
        files = run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout
        folder.mkdir()
        run("cpio", "-pd", "--quiet", folder, cwd=ROOT,
            input="\n".join(name for name in files.splitlines() if (ROOT / name).exists()))
        self.shell("git init; git add -A; git -c user.name=test -c user.email= commit -m test", folder)
        return folder

    def test_its_commands_work_from_a_fresh_clone(self):
        cloning, profiling = blocks(ROOT / "README.md", "sh")
        clone, tree = self.tmp / "sigwalk", self.tmp / "installed/sigwalk"
        printed = self.shell(cloning, self.tmp, REPOSITORY=str(self.make_repository()), DEMO_SECONDS="1",
                             ONLY="test_layers")
        self.assertRegex(printed, r"(?s)demo/javac.html\n.*\n[1-9]\d* passed, 0 failed, 0 skipped\n")
        self.assertNotIn("-Wall", printed)
        self.assert_profiles_app(profiling, clone)
        self.shell("make install", clone, PREFIX=str(tree))
        self.follow_the_guide(tree)

    @beyond_debian("release")
    def test_its_commands_work_from_the_release(self):
        folder = self.tmp / "release"
        (folder / "opt").mkdir(parents=True)
        for path in *(BUILD / "release").glob("sigwalk-*-linux-x86_64.tar.gz"), BUILD / "release/SHA256SUMS":
            shutil.copy(path, folder)
        unpacking = blocks(ROOT / "docs/reference/install.md", "sh")[0]
        self.assert_profiles_app(unpacking.replace("/opt", "opt"), folder)
        self.follow_the_guide(*(folder / "opt").iterdir())

    def test_every_link_leads_to_a_file_and_a_heading(self):
        for page in ROOT / "README.md", *ROOT.glob("docs/**/*.md"):
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))
