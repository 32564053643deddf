"""Runs the unit programs and the end-to-end tests, with a line for each suite."""
import argparse
import collections
import concurrent.futures
import dataclasses
import json
import multiprocessing
import os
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
import scope  # noqa: E402
import suites  # noqa: E402

LEFT = harness.BUILD / "tests-left.json"


@dataclasses.dataclass
class Outcome:
    counts: collections.Counter
    reports: list
    left: dict = dataclasses.field(default_factory=dict)


def run_unit_program(name):
    run = subprocess.run([harness.BUILD / "asan" / name], capture_output=True, text=True, errors="replace")
    counts = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", run.stdout)
    checks, failures, errors = map(int, counts.groups()) if counts else (1, 1, 0)
    failed = max(failures + errors, int(run.returncode != 0))
    return Outcome(collections.Counter(passed=checks - failed, failed=failed),
                   [f"FAIL: {name}\n{run.stdout}{run.stderr}"] * bool(failed))


class CountingResult(unittest.TestResult):
    passed = 0

    def startTest(self, test):
        super().startTest(test)
        scope.current.test = test.id()

    def addSuccess(self, test):
        self.passed += 1

    def addSkip(self, test, reason):
        if reason != scope.LeftForLater.REASON:
            super().addSkip(test, reason)


def run_cases(tests):
    result = CountingResult()
    unittest.TestSuite(tests).run(result)
    failures = result.failures + result.errors
    return Outcome(collections.Counter(passed=result.passed, failed=len(failures), skipped=len(result.skipped)),
                   [f"FAIL: {test.id()}\n{trace}" for test, trace in failures]
                   + [f"Skipped: {test.id()}: {reason}" for test, reason in result.skipped], scope.current.left)


def cases(suite):
    for item in suite:
        yield from cases(item) if isinstance(item, unittest.TestSuite) else [item]


def choose(texts):
    """Maps each suite's name to its tests, which are None for a unit program."""
    def wanted(name):
        return not texts or any(text in name for text in texts)

    units = [f"unit/{source.stem}" for source in harness.unit_sources(platform.machine())]
    chosen = {name: None for name in units if wanted(name) and not isinstance(scope.current, scope.Rest)}
    for case in cases(unittest.defaultTestLoader.discover(str(TESTS / "e2e"))):
        if wanted(case.id()) and scope.current.admits(case):
            chosen.setdefault(suites.suite_of(case.id()), []).append(case)
    return chosen


def goals(chosen):
    """The arguments with which make builds what the suites need."""
    units = [name.removeprefix("unit/") for name, tests in chosen.items() if tests is None]
    found = {"unit-tests", f"UNITS={' '.join(units)}"} if units else set()
    for tests in chosen.values():
        for case in tests or ():
            found |= {"all", *suites.goals(case.id()), *(scope.goals_beyond_debian(case) or ())}
    return sorted(found)


def describe(counts):
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped") if counts[outcome])


def run_suite(name):
    """Runs in a forked process, which has CHOSEN already."""
    started, cpu_before = time.monotonic(), sum(os.times()[:4])
    outcome = run_unit_program(name) if CHOSEN[name] is None else run_cases(CHOSEN[name])
    if outcome.counts.total():
        print(f"{name:28.27}{'FAIL' if outcome.counts['failed'] else 'ok':5}{time.monotonic() - started:6.1f} s"
              f"{sum(os.times()[:4]) - cpu_before:6.1f} s of CPU  {describe(outcome.counts)}",
              *outcome.reports, sep="\n", flush=True)
    return outcome


def run_all():
    for at_once, names in suites.schedule(CHOSEN):
        with concurrent.futures.ProcessPoolExecutor(at_once, multiprocessing.get_context("fork")) as pool:
            yield from pool.map(run_suite, names)


def main(given):
    # A background job starts with these ignored, and so would the programs that the tests run.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    total, reports = collections.Counter(), []
    for outcome in run_all():
        total.update(outcome.counts)
        reports += [report.partition("\n")[0] for report in outcome.reports]
        scope.current.left |= outcome.left
    if given.scope == "debian":
        LEFT.write_text(json.dumps(scope.current.left, indent=1))
    print("", *reports, f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped", sep="\n")
    # Under `make test-all ONLY=text`, either half may have nothing to do.
    return int(total["failed"] > 0 or not (total["passed"] or given.scope == "rest" or scope.current.left))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="*", help="keep only the tests whose names hold one of these")
    parser.add_argument("--scope", choices=("everything", "debian", "rest"), default="everything",
                        help="what Debian's packages allow, or what the last such run has left")
    parser.add_argument("--goals", action="store_true", help="only print what make must build first")
    arguments = parser.parse_args()
    if arguments.scope != "everything":
        scope.current = scope.Debian() if arguments.scope == "debian" else scope.Rest(json.loads(LEFT.read_text()))
    CHOSEN = choose(arguments.texts)
    if arguments.goals:
        sys.stdout.writelines(f"{goal}\n" for goal in goals(CHOSEN))
    else:
        sys.exit(main(arguments))
