"""What earlier releases stored opens whole, and this command drives their libraries."""
import functools
import os
import shutil
import unittest

from always_on import HostCase, environment, merged, wait_for, windows
from harness import BUILD, ROOT, SIGWALK, run
from hosts import OBEDIENT, PIPES, share, status, tell
from pprof_reader import Profile

RELEASE = "3b16efe"
DATA = ROOT / "tests/data" / RELEASE


@functools.cache
def released_build():
    """Built from this repository's own history."""
    folder = BUILD / RELEASE
    if run("git", "-C", ROOT, "cat-file", "-e", RELEASE, check=False).returncode:
        raise unittest.SkipTest("needs the repository's history")
    if not (folder / "Makefile").exists():
        folder.mkdir(exist_ok=True)
        run("sh", "-c", f'git -C "$0" archive {RELEASE} | tar -xC "$1"', ROOT, folder)
    run("make", "-C", folder, f"-j{os.cpu_count()}", "build/libsigwalk.so", "build/sigwalk", timeout=1200,
        env={name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS", "BUILD"))})
    return folder / "build"


class Files(HostCase):
    def convert(self, source, name, *arguments):
        run(SIGWALK, "convert", source, "-o", self.tmp / name, *arguments)
        return self.tmp / name

    def test_pprof_files_open_whole(self):
        for name in "cpu.pb.gz", "alloc.pb.gz":
            old, new = Profile(DATA / name), Profile(self.convert(DATA / name, name))
            self.assertGreater(len(old.samples), 0)
            self.assertCountEqual(new.samples, old.samples)
            self.assertEqual((new.types, new.start, new.duration, new.comments),
                             (old.types, old.start, old.duration, old.comments))
        folded = self.convert(DATA / "cpu.pb.gz", "cpu.folded")
        self.assertEqual((share(folded, "burn_first"), share(folded, "burn_second")), (30, 10))

    def test_a_directory_with_a_journal_opens_whole(self):
        folded = self.convert(DATA / "dir", "all.folded")
        self.assertEqual([share(folded, name) for name in ("", "burn_first", "burn_second")], [509, 200, 300])

    def test_without_times_a_span_chooses_whole_files(self):
        whole = self.convert(DATA / "cpu.pb.gz", "cut.folded", "--from", "+0.1s", "--to", "+0.11s")
        self.assertEqual(share(whole, ""), 40)

    def test_a_new_run_recovers_the_journal(self):
        shutil.copytree(DATA / "dir", self.dir)
        host = self.puppet(f"dir={self.dir},service=shop,keep=3650d")
        wait_for(lambda: len(windows(self.dir)) == 3)
        self.assertEqual(sum(Profile(path).total("samples") for path in windows(self.dir)), 509)
        host.finish()
        self.assertGreaterEqual(merged(self.dir).total("samples"), 509)


class Library(HostCase):
    def command(self, name, host, *arguments, **options):
        return run(SIGWALK, name, "-p", host.pid, *arguments, cwd=self.tmp, **options)

    def test_this_command_drives_it(self):
        host = self.start([OBEDIENT, "pause", "first", 200, "pause", "second", 200, "pause"], **PIPES,
                          env=environment(LD_PRELOAD=str(released_build() / "libsigwalk.so"),
                                          SIGWALK_OPTIONS=f"dir={self.dir}"))
        host.stdout.readline()
        self.assertEqual(self.command("start", host, "-o", "own.folded").stdout, "")
        self.assertEqual({name: status(host.pid)[name] for name in ("version", "recordings", "recording_list")},
                         {"version": "0.1.0", "recordings": 2, "recording_list": []})
        tell(host)
        self.command("dump", host, "-o", "dump.folded")
        self.command("dump", host, "--last", "1m", "--times", "off", "-o", "past.folded")
        self.assertIn("runs an older sigwalk", self.command("stop", host, "--id", 2, check=False).stderr)
        self.command("stop", host, "-o", "stop.folded")
        record = self.start([SIGWALK, "record", "-p", host.pid, "--times", "off", "-o", "record.folded"], **PIPES,
                            cwd=self.tmp)
        self.assertIn("recording process", record.stderr.readline())
        tell(host)
        record.terminate()
        self.assertEqual(record.wait(), 0)
        for name in "own", "dump", "past", "stop":
            self.assertAlmostEqual(share(self.tmp / f"{name}.folded", "burn_first"), 20, delta=3, msg=name)
        self.assertAlmostEqual(share(self.tmp / "record.folded", "burn_second"), 20, delta=3)

    def test_record_collects_from_it_once(self):
        old = released_build() / "libsigwalk.so"
        for name, preloads in ("alone", f"{old}"), ("first", f"{old}:$LD_PRELOAD"):
            with self.subTest(name):
                run(SIGWALK, "record", "--engine", "timer", "-o", f"{name}.folded", "--", "sh", "-c",
                    f"LD_PRELOAD={preloads} exec {OBEDIENT} first 300", cwd=self.tmp)
                self.assertAlmostEqual(share(self.tmp / f"{name}.folded", "burn_first"), 30, delta=4)
