"""Runs real programs with and without sigwalk, and compares their status, output and files.

usage: real_programs.py [NAME...] [MODE...]        `make hosts` runs them all, in each mode.
"""
import collections
import dataclasses
import hashlib
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

import harness
from pprof_reader import Profile

SCRIPTS = harness.ROOT / "tests/programs"
MODES = "cpu", "dir", "cpu+wall+malloc+lock"
WORKER_TOLERANCE = 0.05


@dataclasses.dataclass(frozen=True)
class Program:
    name: str
    is_quick: bool


PROGRAMS = [Program(name, mark == " # quick")
            for name, mark in re.findall(r"^run_(\w+)\(\) \{(.*)", (SCRIPTS / "programs.sh").read_text(), re.M)]


@dataclasses.dataclass
class Comparison:
    differences: list
    samples: int
    worker_share: float | None = None


def outcome(program, jdk, base, prefix):
    """Both runs use the same folder, so that paths in the output are alike."""
    work = base / "work"
    work.mkdir()
    work.chmod(0o777)
    # sigwalk's summary goes to its own stderr, and the program's to a file.
    done = harness.run(*prefix, "bash", "-c", 'exec bash "$0" "$1" 2>stderr', SCRIPTS / "programs.sh", program.name,
                       check=False, cwd=work, stdin=subprocess.DEVNULL,
                       env=os.environ | {"JAVA_HOME": str(jdk.home), "SCRATCH": str(base / "scratch"),
                                         "WORKERS": str(base / "workers")})
    found = {"status": done.returncode, "stdout": done.stdout, "stderr": (work / "stderr").read_text()}
    found |= {f"file {path.relative_to(work)}": hashlib.sha256(path.read_bytes()).hexdigest()
              for path in work.rglob("*") if path.is_file()}
    shutil.rmtree(work)
    shutil.rmtree(base / "scratch", ignore_errors=True)
    return found


def prefix_of(mode, base):
    if mode != "dir":
        return [base / "sigwalk", "record", "-e", mode, "-o", base / "profiles/%e.%p.pb.gz", "--"]
    return ["env", f"LD_PRELOAD={base}/libsigwalk.so", f"SIGWALK_OPTIONS=dir={base}/profiles,log={base}/log"]


def cpu_by_pid(folder):
    """A file's name has its writer's pid, and a sample of another process has a label."""
    seconds = collections.Counter()
    for path in folder.glob("*cpu.*.pb.gz"):
        writer = re.search(r"cpu\.(\d+)\.", path.name)[1]
        for sample in Profile(path).samples:
            seconds[sample.labels.get("pid", writer)] += sample.values[1] / 1e9
    return seconds


def worker_share(base, seconds):
    """What the profile gives a server's workers, over what the kernel does."""
    stats = (base / "workers").read_text().splitlines() if (base / "workers").exists() else []
    ticks = sum(int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:13])
    return sum(seconds[stat.split()[0]] for stat in stats) * os.sysconf("SC_CLK_TCK") / ticks if stats else None


def compare(program, jdk=harness.JDKS[-1], mode="cpu"):
    with tempfile.TemporaryDirectory(prefix="sigwalk-hosts-") as folder:
        base = pathlib.Path(folder)
        # Programs that change their user must be able to read the library.
        base.chmod(0o777)
        (base / "profiles").mkdir()
        for product in harness.SIGWALK, harness.LIBRARY:
            shutil.copy(product, base)
        alone = outcome(program, jdk, base, [])
        if alone["status"] != 0:
            return Comparison([f"it fails with no profiler: {alone['stderr'][-1000:]}"], 0)
        profiled = outcome(program, jdk, base, prefix_of(mode, base))
        differences = [f"{key}: {alone.get(key)!r:.1000} became {profiled.get(key)!r:.1000}"
                       for key in alone | profiled if alone.get(key) != profiled.get(key)]
        seconds = cpu_by_pid(base / "profiles")
        share = worker_share(base, seconds)
        if share is not None and abs(share - 1) > WORKER_TOLERANCE:
            differences.append("the profile is not its workers' CPU time")
        return Comparison(differences, round(seconds.total() * 100), share)


def main():
    modes = [mode for mode in MODES if mode in sys.argv[1:]] or MODES
    names = set(sys.argv[1:]) - set(MODES)
    runs = [(program, mode) for program in PROGRAMS if program.name in names or not names for mode in modes]
    different = 0
    for program, mode in runs:
        result = compare(program, mode=mode)
        different += bool(result.differences)
        workers = "" if result.worker_share is None else f", workers {result.worker_share:.3f} of their CPU time"
        print(f"{program.name:14}{mode:21}{result.samples:6} samples  {'; '.join(result.differences) or 'the same'}"
              f"{workers}", flush=True)
    print(f"{different} of {len(runs)} differ")
    return int(different > 0 or not runs)


if __name__ == "__main__":
    sys.exit(main())
