"""The programs that are profiled. Each prints its pid, works, and exits when its input closes."""
import dataclasses
import os
import pathlib
import re
import subprocess
import sys
import time
from typing import Sequence

import harness
import tomcat
import truth
from always_on import wait_for

# A fixed heap, touched at once, keeps the collector's choices out of the peak.
HEAP = "-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"
METERED_PYTHON = """import os, runpy, sys
print("pid", os.getpid(), flush=True)
del sys.argv[0]
runpy.run_path(sys.argv[0])
print("returned", flush=True)
sys.stdin.read()
"""
# A JVM runs an agent's code on these: its own threads, the one that posts its events, and the one that attaches it.
AGENT_THREADS = "sigwalk", "Async-profiler", "Service Thread", "Attach Listener"


@dataclasses.dataclass
class Running:
    process: "subprocess.Popen[bytes]"  # the program, or the command that launched it
    log: pathlib.Path

    def wait_for_line(self, pattern: str) -> re.Match[str]:
        def found() -> re.Match[str] | None:
            if self.process.poll() is not None:
                sys.exit(f"{self.process.args!r} ended with {self.process.returncode}\n{self.log.read_text()}")
            return re.search(pattern + "\n", self.log.read_text())

        match: re.Match[str] = wait_for(found)
        return match


@dataclasses.dataclass(frozen=True)
class Program:
    name: str
    jdk: harness.Jdk | None
    seconds: float

    def command(self, folder: pathlib.Path, flags: Sequence[str]) -> list[str]:
        """`flags` are for the JVM."""
        raise NotImplementedError

    def idle(self) -> "Program":
        """The same runtime, with no work to do."""
        return Java("Empty", self.jdk, 0)

    def is_own_thread(self, pid: int, tid: int, name: str) -> bool:
        return not name.startswith(AGENT_THREADS)

    def warm_up(self, running: Running) -> bool:
        """Returns whether the program has a warm-up."""
        return False

    def work(self, running: Running) -> None:
        time.sleep(self.seconds)
        running.wait_for_line("returned")


class Java(Program):
    """A class of tests/workloads."""

    def command(self, folder: pathlib.Path, flags: Sequence[str]) -> list[str]:
        assert self.jdk
        return list(self.jdk.command("Metered", self.name, self.seconds, truth.javac_input(), flags=[*HEAP, *flags]))


@dataclasses.dataclass(frozen=True)
class Tomcat(Program):
    warm_up_seconds: float

    def command(self, folder: pathlib.Path, flags: Sequence[str]) -> list[str]:
        assert self.jdk
        return [f"{self.jdk.home}/bin/java", *HEAP, *flags, *tomcat.make_base(folder / "base"),
                "-cp", self.jdk.classpath + os.pathsep + tomcat.CLASSPATH, "Metered", tomcat.MAIN_CLASS]

    def load(self, running: Running, seconds: float) -> None:
        with tomcat.load(tomcat.wait_for_url(running.process, running.log)) as load:
            time.sleep(seconds)
        if load.failures or not load.requests:
            sys.exit(f"Tomcat failed {load.failures} of {load.requests} requests")

    def warm_up(self, running: Running) -> bool:
        self.load(running, self.warm_up_seconds)
        return True

    def work(self, running: Running) -> None:
        self.load(running, self.seconds)


class Python(Program):
    """The native program: the interpreter, its extension modules, zlib and OpenSSL, on one thread."""

    def command(self, folder: pathlib.Path, flags: Sequence[str]) -> list[str]:
        script = harness.WORKLOADS / "native/python_mix.py"
        return [sys.executable, "-c", METERED_PYTHON, str(script), str(self.seconds)]

    def idle(self) -> Program:
        return Python(self.name, None, 0)

    def is_own_thread(self, pid: int, tid: int, name: str) -> bool:
        return tid == pid
