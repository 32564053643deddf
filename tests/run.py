"""Runs the unit programs and the end-to-end tests. Arguments keep only the names that hold one of them."""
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


def wanted(name):
    return len(sys.argv) == 1 or any(text in name for text in sys.argv[1:])


def run_unit_programs():
    passed = failed = 0
    for source in harness.unit_sources(platform.machine()):
        if wanted(f"unit/{source.stem}"):
            run = subprocess.run([harness.BUILD / "asan/unit" / source.stem], capture_output=True, text=True,
                                 errors="replace")
            counts = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", run.stdout)
            checks, failures, errors = map(int, counts.groups()) if counts else (1, 1, 0)
            bad = max(failures + errors, int(run.returncode != 0))
            print(f"unit/{source.stem} ... {run.stdout + run.stderr if bad else 'ok'}", flush=True)
            passed += checks - bad
            failed += bad
    return passed, failed


def cases(suite):
    for item in suite:
        yield from cases(item) if isinstance(item, unittest.TestSuite) else [item]


class TimedResult(unittest.TextTestResult):
    passed = 0

    def startTest(self, test):
        self.started = time.monotonic()
        super().startTest(test)

    def getDescription(self, test):
        return test.id()

    def addSuccess(self, test):
        self.passed += 1
        self.stream.write(f"{time.monotonic() - self.started:.1f}s ")
        super().addSuccess(test)


def main():
    # A background job starts with these ignored, and so would the programs that the tests run.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    for jdk in harness.JDKS:
        print(f"JDK {jdk.major}: {jdk.home}", flush=True)
    passed, failed = run_unit_programs()
    found = cases(unittest.defaultTestLoader.discover(str(TESTS / "e2e")))
    suite = unittest.TestSuite(case for case in found if wanted(case.id()))
    result = unittest.TextTestRunner(sys.stdout, verbosity=2, resultclass=TimedResult).run(suite)
    passed += result.passed
    failed += len(result.failures) + len(result.errors)
    print(f"{passed} passed, {failed} failed, {len(result.skipped)} skipped")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main())
