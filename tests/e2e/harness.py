"""What end-to-end tests and benchmarks share: the built products, the JDKs and the workloads."""
import collections
import dataclasses
import fcntl
import functools
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import unittest

import scope

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("SIGWALK_BUILD", ROOT / "build"))
SIGWALK = BUILD / "sigwalk"
LIBRARY = BUILD / "libsigwalk.so"
WORKLOADS = ROOT / "tests/workloads"
# Only to end a hang: a loaded machine must not fail a test.
TIMEOUT = 180
# The environment for a build of its own, whatever make this runs under.
ALONE = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}


def run(*command, check=True, **options):
    """Runs a command to its end and returns it, with its output as text."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace",
                          timeout=options.pop("timeout", TIMEOUT), **options)
    if check and done.returncode != 0:
        raise AssertionError(f"{done.args} ended with {done.returncode}\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done


@functools.cache
def _classes(folder, jdk, release):
    """Compiles a folder of workloads, if one of them has changed. Other threads and suites may be asking too."""
    out = BUILD / "classes" / f"{folder.name}-by-{jdk.major}"
    stamp = out / "stamp"
    sources = sorted(folder.glob("*.java"))
    out.mkdir(parents=True, exist_ok=True)
    with (out / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.stat().st_mtime < max(source.stat().st_mtime for source in sources):
            run(jdk.home / "bin/javac", "-g", "-nowarn", "-source", release, "-target", release, "-d", out,
                "-cp", os.pathsep.join(map(str, BUILD.glob("*.jar"))) or out, *sources)
            stamp.touch()
    return out


@dataclasses.dataclass(frozen=True)
class Jdk:
    major: int
    home: pathlib.Path
    variant: str = ""  # what sets it apart from the usual JDK of its version

    def __str__(self):
        return self.variant or str(self.major)

    @property
    def classpath(self):
        """tests/workloads runs on any JDK; its folders javaN on N and later."""
        folders = {WORKLOADS: 8} | {folder: int(folder.name[4:]) for folder in WORKLOADS.glob("java[0-9]*")}
        paths = [_classes(folder, next(jdk for jdk in JDKS if jdk.major >= release), release)
                 for folder, release in folders.items() if release <= self.major]
        return os.pathsep.join(map(str, paths + list(BUILD.glob("*.jar"))))

    def command(self, workload, *arguments, agent=None, flags=()):
        """The command that runs a workload, with `agent` as sigwalk's options if it is given."""
        agent_flag = [] if agent is None else [f"-agentpath:{LIBRARY}={agent}"]
        return [str(word) for word in
                (self.home / "bin/java", *agent_flag, *flags, "-cp", self.classpath, workload, *arguments)]


def _jdk_at(home, variant=""):
    constants = pathlib.Path(home, "include/classfile_constants.h").read_text()
    class_file_version = int(re.search(r"JVM_CLASSFILE_MAJOR_VERSION\s+(\d+)", constants)[1])
    return Jdk(class_file_version - 44, pathlib.Path(home), variant)


JDKS = sorted(map(_jdk_at, run(ROOT / "scripts/find-jdks").stdout.splitlines()), key=lambda jdk: jdk.major)
USUAL_MAJORS = (8, 11, 17, 21, 25)
# Where scripts/install-jdks puts the others.
MORE_JDKS = pathlib.Path(os.environ.get("MORE_JDKS", "/opt/jdks/more"))


def _those_found(wanted, needs_one):
    """Takes each name with its JDK, or None. A test shows as skipped for those that are missing."""
    missing = [str(name) for name, jdk in wanted.items() if not jdk]
    reason = f"JDK {', '.join(missing)} not found: see scripts/install-jdks"
    if needs_one and len(missing) == len(wanted):
        raise unittest.SkipTest(reason)
    if missing and Case.running:
        with Case.running.subTest(missing=missing):
            Case.running.skipTest(reason)
    elif missing:
        print(reason, file=sys.stderr)
    return [jdk for jdk in wanted.values() if jdk]


def jdks(*majors, since=8):
    """The JDKs of the given versions. By default, the usual ones and any others that scripts/find-jdks finds."""
    found = {jdk.major: jdk for jdk in JDKS}
    wanted = [major for major in majors or sorted({*USUAL_MAJORS, *found}) if major >= since]
    return _those_found({major: found.get(major) for major in scope.current.choose(wanted)}, needs_one=True)


def more_jdks(*names):
    """The names are folders of MORE_JDKS."""
    def find(name):
        return _jdk_at((MORE_JDKS / name).resolve(), name) if (MORE_JDKS / name / "bin/java").exists() else None

    return _those_found({name: find(name) for name in scope.current.choose_more(names)}, needs_one=False)


OPENJ9 = "OpenJ9"


def openj9():
    """No package has it, so it is where OPENJ9_HOME says."""
    if not os.environ.get("OPENJ9_HOME"):
        raise unittest.SkipTest("OPENJ9_HOME names no JDK")
    return _jdk_at(os.environ["OPENJ9_HOME"], OPENJ9)


def jdks_named(words):
    """For a benchmark's arguments: each is a major version, or openj9."""
    return [openj9() if str(word).lower() == "openj9" else jdks(int(word))[0] for word in words]


def unit_sources(arch):
    return sorted([*ROOT.glob("tests/unit/*_test.c"), *ROOT.glob(f"platform/arch/{arch}/tests/*_test.c")])


def truth(stdout):
    """The figures that a workload printed as `truth NAME VALUE`."""
    return {name: float(value) for name, value in re.findall(r"^truth (\S+) (\S+)$", stdout, re.M)}


def read_folded(path):
    """Maps each stack, a tuple of frames with the root first, to its weight."""
    stacks = collections.Counter()
    for line in pathlib.Path(path).read_text(encoding="utf-8").split("\n")[:-1]:
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def weight(stacks, *texts):
    """The weight of the stacks in which each text is part of some frame."""
    return sum(count for stack, count in stacks.items() if all(any(t in frame for frame in stack) for t in texts))


def pprof(*arguments):
    """What `go tool pprof` prints."""
    return run("go", "tool", "pprof", *arguments, env=os.environ | {"PPROF_TMPDIR": str(BUILD / "pprof")}).stdout


class Case(unittest.TestCase):
    """A test with a folder of its own, self.tmp."""
    running = None

    def run(self, result=None):
        Case.running = self
        try:
            return super().run(result)
        finally:
            Case.running = None

    def setUp(self):
        self.tmp = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory(prefix="sigwalk-test-")))

    def start(self, command, **options):
        """Starts a process that is ended with the test."""
        process = self.enterContext(subprocess.Popen([str(word) for word in command], text=True, **options))
        self.addCleanup(process.kill)
        return process
