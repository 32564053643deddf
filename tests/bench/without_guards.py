"""Takes each guard of tests/e2e/guards.py out of a copy of the tree, and requires that its test then fails.

Arguments keep only the hazards whose names hold one of them. `make check` shows that the tests pass otherwise.
"""
import contextlib
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from typing import Iterator

import harness
from guards import GUARDS, PROOF, Edit, Guard

# None of these tests takes half as long when it passes.
HANG_SECONDS = 60


def copy_tree(copy: pathlib.Path) -> None:
    """With what is built, so that only the edits are compiled."""
    for name in harness.run("git", "ls-files", "-co", "--exclude-standard", cwd=harness.ROOT).stdout.splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(harness.ROOT / name, copy / name)
    shutil.copytree(harness.BUILD, copy / "build", symlinks=True, ignore=shutil.ignore_patterns("release", "fuzz"))


@contextlib.contextmanager
def edited(tree: pathlib.Path, edits: list[Edit]) -> Iterator[None]:
    originals = {tree / edit.path: (tree / edit.path).read_text() for edit in edits}
    for edit in edits:
        (tree / edit.path).write_text((tree / edit.path).read_text().replace(edit.old, edit.new))
    yield
    for path, text in originals.items():
        path.write_text(text)


def build(tree: pathlib.Path, guard: Guard) -> "subprocess.CompletedProcess[str]":
    goals = ["all", "CHECK_SIGNAL_SAFETY=", "CHECK_IMPORTS=true"]
    if guard.test == PROOF:
        goals = ["build/libsigwalk.so"]
    elif guard.test.startswith("unit/"):
        goals = ["unit-tests", f"UNIT_SOURCES=tests/{guard.test}.c"]
    elif "wild" in guard.test:
        goals.append("build/walker/libwild_walks.so")
    return subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "BUILD=build", "CI=", *goals], cwd=tree, text=True,
                          capture_output=True, env=os.environ | {"MAKEFLAGS": ""})


def kill_session(leader: int) -> None:
    """Check gives each test a process group of its own."""
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(pid) == leader:
                os.kill(pid, signal.SIGKILL)


def failure_of(tree: pathlib.Path, test: str) -> str:
    """What the test says, or nothing if it passes."""
    with tempfile.TemporaryFile("w+") as output, \
            subprocess.Popen([sys.executable, tree / "tests/run.py", test], stdout=output, stderr=output,
                             env=os.environ | {"SIGWALK_BUILD": str(tree / "build")}, start_new_session=True) as run:
        try:
            run.wait(HANG_SECONDS)
        except subprocess.TimeoutExpired:
            return "it hangs"
        finally:
            kill_session(run.pid)
        output.seek(0)
        causes: list[str] = re.findall(r"(?m)^(?:\w*Error|\S*Expired|\S+_test\.c:\d+:[EF]):.*", output.read())
    return causes[0] if run.returncode and causes else ""


def outcome(tree: pathlib.Path, guard: Guard) -> str:
    with edited(tree, guard.edits):
        built = build(tree, guard)
        if built.returncode and (guard.test != PROOF or "error:" in built.stderr):
            sys.exit(f"{guard.hazard}: it does not compile\n{built.stderr}")
        if guard.test == PROOF:
            return " ".join(built.stderr.splitlines()[:2]) if built.returncode else ""
        return failure_of(tree, guard.test)


def main() -> int:
    chosen = [guard for guard in GUARDS if not sys.argv[1:] or any(text in guard.hazard for text in sys.argv[1:])]
    unnoticed = 0
    with tempfile.TemporaryDirectory(prefix="sigwalk-guards-") as folder:
        # Some tests run its programs as another user.
        os.chmod(folder, 0o755)
        copy_tree(pathlib.Path(folder))
        for guard in chosen:
            cause = outcome(pathlib.Path(folder), guard)
            unnoticed += not cause
            print(f"{guard.hazard}: {cause[:200] or f'NOT NOTICED by {guard.test}'}", flush=True)
    print(f"{len(chosen) - unnoticed} of {len(chosen)} were noticed")
    return int(unnoticed > 0 or not chosen)


if __name__ == "__main__":
    sys.exit(main())
