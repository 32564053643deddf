"""Runs real programs with and without sigwalk, and compares their status, output and files.

usage: real_programs.py [NAME...]        `make hosts` runs them all.
"""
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

SCRIPTS = harness.ROOT / "tests/programs"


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


def outcome(program, jdk, base, prefix):
    """Both runs use the same folder, so that paths in the output are alike."""
    work = base / "work"
    work.mkdir()
    work.chmod(0o777)
    # sigwalk's summary goes to its own stderr, and the program's to a file.
    done = harness.run(*prefix, "bash", "-c", 'exec bash "$0" "$1" 2>stderr', SCRIPTS / "programs.sh", program.name,
                       check=False, cwd=work, stdin=subprocess.DEVNULL,
                       env=os.environ | {"JAVA_HOME": str(jdk.home), "SCRATCH": str(base / "scratch")})
    found = {"status": done.returncode, "stdout": done.stdout, "stderr": (work / "stderr").read_text()}
    found |= {f"file {path.relative_to(work)}": hashlib.sha256(path.read_bytes()).hexdigest()
              for path in work.rglob("*") if path.is_file()}
    shutil.rmtree(work)
    shutil.rmtree(base / "scratch", ignore_errors=True)
    return found


def compare(program, jdk=harness.JDKS[-1]):
    with tempfile.TemporaryDirectory(prefix="sigwalk-hosts-") as folder:
        base = pathlib.Path(folder)
        # Programs that change their user must be able to read the library.
        base.chmod(0o777)
        for product in harness.SIGWALK, harness.LIBRARY:
            shutil.copy(product, base)
        alone = outcome(program, jdk, base, [])
        if alone["status"] != 0:
            return Comparison([f"it fails with no profiler: {alone['stderr'][-1000:]}"], 0)
        profiled = outcome(program, jdk, base, [base / "sigwalk", "record", "-o", base / "out.folded", "--"])
        differences = [f"{key}: {alone.get(key)!r:.1000} became {profiled.get(key)!r:.1000}"
                       for key in alone | profiled if alone.get(key) != profiled.get(key)]
        return Comparison(differences, harness.weight(harness.read_folded(base / "out.folded")))


def main():
    chosen = [program for program in PROGRAMS if program.name in sys.argv[1:] or len(sys.argv) == 1]
    different = 0
    for program in chosen:
        result = compare(program)
        different += bool(result.differences)
        print(f"{program.name:14}{result.samples:6} samples  {'; '.join(result.differences) or 'the same'}", flush=True)
    print(f"{different} of {len(chosen)} differ")
    return int(different > 0 or not chosen)


if __name__ == "__main__":
    sys.exit(main())
