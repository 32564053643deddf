"""What earlier releases stored opens whole."""
import shutil

from always_on import HostCase, merged, wait_for, windows
from harness import ROOT, SIGWALK, run
from hosts import share
from pprof_reader import Profile

# By the commit that wrote them.
WITHOUT_TIMES, WITH_TIMES = ROOT / "tests/data/3b16efe", ROOT / "tests/data/d8929a6"
# What each one's directory holds of cpu: in all, and in two functions.
DIRECTORIES = {WITHOUT_TIMES / "dir": [509, 200, 300], WITH_TIMES / "dir": [507, 200, 300]}


class Files(HostCase):
    def convert(self, source, name, *arguments):
        run(SIGWALK, "convert", source, "-o", self.tmp / name, *arguments)
        return self.tmp / name

    def test_pprof_files_open_whole(self):
        for path in ROOT.glob("tests/data/**/*.pb.gz"):
            old, new = Profile(path), Profile(self.convert(path, "copy.pb.gz"))
            self.assertCountEqual(new.samples, old.samples)
            self.assertEqual((new.types, new.start, new.duration, new.comments),
                             (old.types, old.start, old.duration, old.comments))
        for path, first in (WITHOUT_TIMES / "cpu.pb.gz", 30), (WITH_TIMES / "cpu.pb.gz", 31):
            folded = self.convert(path, "cpu.folded")
            self.assertEqual((share(folded, "burn_first"), share(folded, "burn_second")), (first, 10))

    def test_a_jfr_file_opens_whole(self):
        folded = self.convert(WITH_TIMES / "cpu.jfr", "cpu.folded")
        self.assertEqual((share(folded, "burn_first"), share(folded, "burn_second")), (30, 10))

    def test_spans_open_whole(self):
        folded = self.convert(WITH_TIMES / "spans.pb.gz", "inner.folded", "--span", "inner")
        self.assertEqual((share(folded, ""), share(folded, "in_inner")), (10, 10))

    def test_a_directory_with_a_journal_opens_whole(self):
        for folder, shares in DIRECTORIES.items():
            folded = self.convert(folder, "all.folded", "--event", "cpu")
            self.assertEqual([share(folded, name) for name in ("", "burn_first", "burn_second")], shares)

    def test_a_journal_of_version_2_keeps_its_times(self):
        folded = self.convert(WITH_TIMES / "dir", "cut.folded", "--event", "cpu", "--from", "+3.5s", "--to", "+4.5s")
        self.assertAlmostEqual(share(folded, "burn_second"), 100, delta=2)

    def test_a_journal_of_version_3_opens_whole(self):
        folded = self.convert(ROOT / "tests/data/2b951a4/dir", "all.folded")
        self.assertEqual([share(folded, name) for name in ("", "sigsuspend")], [476, 240])

    def test_without_times_a_range_chooses_whole_files(self):
        whole = self.convert(WITHOUT_TIMES / "cpu.pb.gz", "cut.folded", "--from", "+0.1s", "--to", "+0.11s")
        self.assertEqual(share(whole, ""), 40)

    def test_a_new_run_recovers_the_journal(self):
        for folder, (total, *_) in DIRECTORIES.items():
            self.dir = self.tmp / folder.parent.name
            shutil.copytree(folder, self.dir, ignore=shutil.ignore_patterns("*.malloc.*"))
            finished = len(windows(self.dir))
            host = self.puppet(f"dir={self.dir},service=shop,keep=3650d")
            wait_for(lambda: len(windows(self.dir)) == finished + 1)
            self.assertEqual(sum(Profile(path).total("samples") for path in windows(self.dir)), total)
            host.finish()
            self.assertGreaterEqual(merged(self.dir).total("samples"), total)
