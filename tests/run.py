"""Runs the unit programs and the end-to-end tests, with a line for each suite.

Arguments keep only the tests whose names hold one of them.
"""
import collections
import itertools
import pathlib
import platform
import re
import signal
import subprocess
import sys
import time
import unittest

TESTS = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(TESTS / "e2e"))
import harness  # noqa: E402

CHOSEN = sys.argv[1:]


def wanted(name):
    return not CHOSEN or any(text in name for text in CHOSEN)


def run_unit_program(name):
    """Returns its counts, and the report of any failure."""
    run = subprocess.run([harness.BUILD / "asan/unit" / name], capture_output=True, text=True, errors="replace")
    counts = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", run.stdout)
    checks, failures, errors = map(int, counts.groups()) if counts else (1, 1, 0)
    failed = max(failures + errors, int(run.returncode != 0))
    return collections.Counter(passed=checks - failed, failed=failed), \
        [f"FAIL: unit/{name}\n{run.stdout}{run.stderr}"] * bool(failed)


class CountingResult(unittest.TestResult):
    passed = 0

    def addSuccess(self, test):
        self.passed += 1


def run_cases(tests):
    result = CountingResult()
    unittest.TestSuite(tests).run(result)
    failures = result.failures + result.errors
    return collections.Counter(passed=result.passed, failed=len(failures), skipped=len(result.skipped)), \
        [f"FAIL: {test.id()}\n{trace}" for test, trace in failures] + \
        [f"Skipped: {test.id()}: {reason}" for test, reason in result.skipped]


def cases(suite):
    for item in suite:
        yield from cases(item) if isinstance(item, unittest.TestSuite) else [item]


def suites():
    for source in harness.unit_sources(platform.machine()):
        if wanted(f"unit/{source.stem}"):
            yield f"unit/{source.stem}", run_unit_program, source.stem
    found = (case for case in cases(unittest.defaultTestLoader.discover(str(TESTS / "e2e"))) if wanted(case.id()))
    for name, tests in itertools.groupby(found, lambda case: case.id().split(".")[0]):
        yield name, run_cases, list(tests)


def describe(counts):
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped") if counts[outcome])


def main():
    # A background job starts with these ignored, and so would the programs that the tests run.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    print("JDKs:", ", ".join(map(str, harness.JDKS)), flush=True)
    total, reports = collections.Counter(), []
    for name, run, what in suites():
        print(f"{name:32}", end="", flush=True)
        started = time.monotonic()
        counts, notes = run(what)
        print(f"{'FAIL' if counts['failed'] else 'ok':6}{time.monotonic() - started:6.1f} s  {describe(counts)}",
              flush=True)
        total.update(counts)
        reports += notes
    print(*reports, f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped", sep="\n\n")
    return int(total["failed"] > 0 or total["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
