"""The commands of the README and the guide work as written, and the manual's links lead somewhere."""
import concurrent.futures
import os
import re
import shutil

import release
from always_on import environment
from harness import ALONE, BUILD, ROOT, Case, jdks, run

GUIDE = ROOT / "docs/guide"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", re.sub(r"(?ms)^```.*?^```$", "", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(Case):
    def shell(self, script, folder, **variables):
        """A command that fails ends it, in a pipe or in the background too."""
        folder.mkdir(parents=True, exist_ok=True)
        done = run("bash", "-e", "-o", "pipefail", "-c", re.sub(r"(?m)^wait$", "wait $!", script), cwd=folder,
                   env=environment(PATH=f"{jdks(17)[0].home}/bin:{os.environ['PATH']}", **variables))
        return done.stdout + done.stderr

    def follow_the_guide(self, tree):
        setup, = blocks(GUIDE / "README.md", "sh")
        pages = sorted(set(GUIDE.glob("*.md")) - {GUIDE / "README.md"})
        self.assertEqual(len(pages), 7)
        for page in pages:
            printed = self.shell(setup + "".join(blocks(page, "sh")), tree.parent / page.stem, SW=str(tree))
            for shown in blocks(page, "text"):
                # The last row of a table may be another in another run.
                for name in re.findall(r"Shop[\w$.]+|exit status \d|^Failed", shown, re.M)[:2]:
                    self.assertIn(name, printed, page.name)

    def from_the_release(self):
        folder = self.tmp / "release"
        folder.mkdir()
        shutil.copy(*(BUILD / "release").glob("sigwalk-*-linux-x86_64.tar.gz"), folder)
        jdk = jdks(17)[0]
        run(jdk.home / "bin/javac", "-cp", BUILD / "sigwalk.jar", "-d", folder / "app", ROOT / "api/examples/Shop.java")
        run(jdk.home / "bin/jar", "-cfe", folder / "app.jar", "Shop",
            "-C", folder / "app", ".", "-C", BUILD / "java", ".")
        self.assertRegex(self.shell("".join(blocks(ROOT / "README.md", "sh")), folder), r"cpu: \d\d+ samples")
        self.assertIn("<canvas", (folder / "cpu.html").read_text())
        self.follow_the_guide(release.unpack("x86_64", folder))

    def from_a_clone(self):
        clone, tree = self.tmp / "clone", self.tmp / "installed/sigwalk"
        files = run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout
        clone.mkdir()
        run("cpio", "-pd", "--quiet", clone, cwd=ROOT,
            input="\n".join(name for name in files.splitlines() if (ROOT / name).exists()))
        run("make", "-j2", "install", f"PREFIX={tree}", cwd=clone, env=ALONE, timeout=900)
        self.follow_the_guide(tree)

    def test_its_commands_work_from_the_release_and_from_a_fresh_clone(self):
        with concurrent.futures.ThreadPoolExecutor() as pool:
            for done in [pool.submit(self.from_the_release), pool.submit(self.from_a_clone)]:
                done.result()

    def test_every_link_leads_to_a_file_and_a_heading(self):
        for page in ROOT / "README.md", *ROOT.glob("docs/**/*.md"):
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))
