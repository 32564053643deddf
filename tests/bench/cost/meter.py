"""Runs one program in one mode, and accounts for the CPU time and memory of all the processes that took part."""
import array
import concurrent.futures
import contextlib
import ctypes
import dataclasses
import os
import pathlib
import re
import signal
import subprocess
import sys
import tempfile
import time
from typing import IO, Iterator

import harness
from always_on import cpu_seconds, environment, wait_for
from cost.modes import Mode, Setup
from cost.programs import Program, Running

PR_SET_CHILD_SUBREAPER = 36
PROBES = [str(harness.BUILD / "walker" / name) for name in ("usage_log.so", "handler_clock.so")]
QUIET_SECONDS, QUIET_SHARE = 0.1, 0.02


@dataclasses.dataclass(frozen=True)
class Reading:
    """CPU time so far, in ms."""
    at_ns: int = 0
    process: float = 0
    program: float = 0  # in the program's own threads, handlers included

    @property
    def profiler_threads(self) -> float:
        """By subtraction, so that a thread counts however it was made and whenever it ended."""
        return self.process - self.program


@dataclasses.dataclass(frozen=True)
class Run:
    """Times are CPU times in ms, but for the calls."""
    program: float
    warm_up: float  # in handlers and the profiler's threads
    calls_us: list[float]  # of the handler, after the warm-up
    threads: float  # the profiler's, after the warm-up
    exit_and_command: float
    peak_mib: float  # the program's and the command's together


class Meter:
    def __init__(self, program: Program, setup: Setup, folder: pathlib.Path):
        self.program, self.setup, self.folder = program, setup, folder
        self.log, self.usage, self.calls = (folder / name for name in ("output", "usage", "calls"))
        self.usage.touch()
        self.calls.touch()

    @contextlib.contextmanager
    def start(self, command: list[str], log: IO[str], *preloads: str,
              **variables: str) -> Iterator["subprocess.Popen[bytes]"]:
        settings = environment(LD_PRELOAD=":".join([*PROBES, *preloads]), USAGE_LOG=str(self.usage),
                               HANDLER_CLOCK_LOG=str(self.calls), **variables)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=settings,
                              cwd=self.folder) as process:
            try:
                yield process
            finally:
                process.kill()

    def launch(self, log: IO[str]) -> contextlib.AbstractContextManager["subprocess.Popen[bytes]"]:
        setup = self.setup
        command = setup.launcher + self.program.command(self.folder, setup.flags)
        if setup.library and not self.program.jdk:
            return self.start(command, log, setup.library, **{setup.variable: setup.options})
        return self.start(command, log)

    def program_ms(self, pid: int) -> float:
        threads = {}
        for task in pathlib.Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                threads[task.name] = (task / "schedstat").read_text().split()[0], (task / "comm").read_text()
        for tid, used, name in re.findall(rf"^thread {pid} (\d+) (\d+) (.*)", self.usage.read_text(), re.M):
            threads[tid] = used, name
        return sum(int(used) for tid, (used, name) in threads.items()
                   if self.program.is_own_thread(pid, int(tid), name)) / 1e6

    def read_when_quiet(self, pid: int) -> Reading:
        """The clocks cannot be read at one instant, so the program, its compilers too, must stand still."""
        def read() -> Reading | None:
            before = self.program_ms(pid)
            time.sleep(QUIET_SECONDS)
            process, program = 1e3 * cpu_seconds(pid), self.program_ms(pid)
            is_quiet = program - before < 1e3 * QUIET_SECONDS * QUIET_SHARE
            return Reading(time.monotonic_ns(), process, program) if is_quiet else None

        reading: Reading = wait_for(read)
        return reading

    def finish(self, process: "subprocess.Popen[bytes]") -> float:
        """Returns the CPU time of the process and of the children that it waited for."""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        # asprof ends with 130 once SIGINT has made it write its profile.
        if process.returncode not in (0, 128 + signal.SIGINT):
            sys.exit(f"{process.args!r} ended with {process.returncode}\n{self.log.read_text()}")
        return 1e3 * float(usage.ru_utime + usage.ru_stime)

    def peak_mib(self, pids: set[int]) -> float:
        peaks = dict(re.findall(r"^peak (\d+) (\d+)", self.usage.read_text(), re.M))
        return sum(int(peaks[str(pid)]) for pid in pids) / 1024

    def run(self) -> Run:
        with contextlib.ExitStack() as stack:
            log = stack.enter_context(self.log.open("a"))
            pool = stack.enter_context(concurrent.futures.ThreadPoolExecutor())
            running = Running(stack.enter_context(self.launch(log)), self.log)
            pid = int(running.wait_for_line(r"pid (\d+)")[1])
            warm = self.read_when_quiet(pid) if self.program.warm_up(running) else Reading()
            attachers = [stack.enter_context(self.start([*self.setup.attacher, str(pid)], log))
                         for _ in self.setup.attacher[:1]]
            client = pool.submit(self.setup.client, self.program.seconds)
            self.program.work(running)
            client.result()
            end = self.read_when_quiet(pid)
            total = 0.0
            for attacher in attachers:
                attacher.send_signal(signal.SIGINT)
                total += self.finish(attacher)
            assert running.process.stdin
            running.process.stdin.close()
            total += self.finish(running.process) + orphans_ms()
        words = array.array("Q", self.calls.read_bytes())
        calls = list(zip(words[::2], words[1::2]))
        return Run(program=end.program,
                   warm_up=warm.profiler_threads + sum(took for at, took in calls if at < warm.at_ns) / 1e6,
                   calls_us=[took / 1e3 for at, took in calls if warm.at_ns <= at < end.at_ns],
                   threads=end.profiler_threads - warm.profiler_threads, exit_and_command=total - end.process,
                   peak_mib=self.peak_mib({pid, running.process.pid, *(each.pid for each in attachers)}))


def orphans_ms() -> float:
    """Waits for the processes that a command detached, such as the helper of an attach by ptrace."""
    total = 0.0
    with contextlib.suppress(ChildProcessError):
        while True:
            usage = os.wait4(-1, 0)[2]
            total += 1e3 * (usage.ru_utime + usage.ru_stime)
    return total


def measure(program: Program, mode: Mode) -> Run:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as name, mode(pathlib.Path(name), bool(program.jdk)) as setup:
        meter = Meter(program, setup, pathlib.Path(name))
        run = meter.run()
        is_profiled = setup.library or setup.launcher or setup.attacher
        if is_profiled and program.seconds and not (run.calls_us and setup.has_profile()):
            sys.exit(f"{setup} gave no profile, or its handler was not timed\n{meter.log.read_text()}")
    return run
