"""What end-to-end tests and benchmarks share: the built products, the JDKs and the workloads."""
import collections
import dataclasses
import functools
import os
import pathlib
import re
import subprocess
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("SIGWALK_BUILD", ROOT / "build"))
SIGWALK = BUILD / "sigwalk"
LIBRARY = BUILD / "libsigwalk.so"
WORKLOADS = ROOT / "tests/workloads"
# Only to end a hang: a loaded machine must not fail a test.
TIMEOUT = 180


def run(*command, check=True, **options):
    """Runs a command to its end and returns it, with its output as text."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace",
                          timeout=options.pop("timeout", TIMEOUT), **options)
    if check and done.returncode != 0:
        raise AssertionError(f"{done.args} ended with {done.returncode}\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done


@functools.cache
def _classes(folder, javac, release):
    """Compiles a folder of workloads, if one of them has changed."""
    out = BUILD / "classes" / folder.name
    stamp = out / "stamp"
    sources = sorted(folder.glob("*.java"))
    if not stamp.exists() or stamp.stat().st_mtime < max(source.stat().st_mtime for source in sources):
        out.mkdir(parents=True, exist_ok=True)
        run(javac, "-g", "-nowarn", "-source", release, "-target", release, "-d", out,
            "-cp", os.pathsep.join(map(str, BUILD.glob("*.jar"))) or out, *sources)
        stamp.touch()
    return out


@dataclasses.dataclass(frozen=True)
class Jdk:
    major: int
    home: pathlib.Path

    @property
    def classpath(self):
        """tests/workloads runs on any JDK; its folders javaN on N and later."""
        folders = {WORKLOADS: 8} | {folder: int(folder.name[4:]) for folder in WORKLOADS.glob("java[0-9]*")}
        paths = [_classes(folder, next(jdk for jdk in JDKS if jdk.major >= release).home / "bin/javac", release)
                 for folder, release in folders.items() if release <= self.major]
        return os.pathsep.join(map(str, paths + list(BUILD.glob("*.jar"))))

    def command(self, workload, *arguments, agent=None, flags=()):
        """The command that runs a workload, with `agent` as sigwalk's options if it is given."""
        agent_flag = [] if agent is None else [f"-agentpath:{LIBRARY}={agent}"]
        return [str(word) for word in
                (self.home / "bin/java", *agent_flag, *flags, "-cp", self.classpath, workload, *arguments)]


def _find_jdks():
    jdks = []
    for home in run(ROOT / "scripts/find-jdks").stdout.splitlines():
        constants = pathlib.Path(home, "include/classfile_constants.h").read_text()
        class_file_version = int(re.search(r"JVM_CLASSFILE_MAJOR_VERSION\s+(\d+)", constants)[1])
        jdks.append(Jdk(class_file_version - 44, pathlib.Path(home)))
    return sorted(jdks, key=lambda jdk: jdk.major)


JDKS = _find_jdks()


def jdks(*majors, since=8):
    """The JDKs to test: those of the given versions, or the newest if none of them is here."""
    usable = [jdk for jdk in JDKS if jdk.major >= since]
    if not usable:
        raise unittest.SkipTest(f"needs JDK {since} or later")
    return [jdk for jdk in usable if not majors or jdk.major in majors] or usable[-1:]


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

    def setUp(self):
        self.tmp = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory(prefix="sigwalk-test-")))

    def start(self, command, **options):
        """Starts a process that is ended with the test."""
        process = self.enterContext(subprocess.Popen([str(word) for word in command], text=True, **options))
        self.addCleanup(process.kill)
        return process
