"""A warm Tomcat's time for a request, with a profiler that has settled and with none.

The machine's speed drifts by more than a profiler costs, and so do two JVMs differ. So two Tomcats run by turns, in
short windows, while one of them is profiled, and then again while the other is. The one that waits is stopped, so
that a profiler's periodic work falls in its own server's windows.
"""
import contextlib
import dataclasses
import os
import pathlib
import re
import signal
import socket
import statistics
import tempfile
import time
from typing import Iterator, Sequence

import harness
import tomcat

WINDOW_SECONDS, WINDOWS = 0.1, 40


@dataclasses.dataclass(frozen=True)
class Server:
    pid: int
    client: int

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        os.kill(self.pid, signal.SIGCONT)
        yield
        os.kill(self.pid, signal.SIGSTOP)

    def requests(self) -> int:
        """wrk makes one write for each."""
        return int(re.findall(r"syscw: (\d+)", pathlib.Path(f"/proc/{self.client}/io").read_text())[0])

    def window(self) -> float:
        """Its requests a second."""
        before, start = self.requests(), time.perf_counter()
        time.sleep(WINDOW_SECONDS)
        return (self.requests() - before) / (time.perf_counter() - start)

    def requests_per_second(self) -> float:
        with self.running():
            return self.window()

    def load_agent(self, library: str, options: str) -> None:
        """As jcmd does, without starting a JVM for it."""
        with socket.socket(socket.AF_UNIX) as attach:
            attach.connect(f"/tmp/.java_pid{self.pid}")
            attach.sendall("\0".join(["1", "load", library, "true", options, ""]).encode())
            answer = attach.makefile().read()
        if re.findall(r"-?\d+", answer) != ["0", "0"]:
            raise RuntimeError(f"{library} refused {options}: {answer}")


@contextlib.contextmanager
def warm_server(seconds: float, flags: Sequence[str] = ("-XX:+StartAttachListener",)) -> Iterator[Server]:
    """The server is stopped, with its client waiting."""
    with (tempfile.TemporaryDirectory() as base,
          tomcat.serve(harness.JDKS[-1], pathlib.Path(base), flags) as served,
          tomcat.load(served.url) as load):
        server = Server(served.pid, load.pid)
        with server.running():
            time.sleep(seconds)
        yield server
        os.kill(server.pid, signal.SIGCONT)


def turns(library: str, options: str, count: int, warm_up: float, settle: float) -> list[tuple[float, float]]:
    """Returns each turn's ns for a request, with the profiler and without."""
    def half(profiled: Server, other: Server) -> list[float]:
        with profiled.running():
            profiled.load_agent(library, options)
            time.sleep(settle)
        rates = [(profiled.requests_per_second(), other.requests_per_second()) for _ in range(WINDOWS)]
        with profiled.running():
            profiled.load_agent(library, "stop")
        return [1e9 / statistics.mean(each) for each in zip(*rates)]

    with warm_server(warm_up) as first, warm_server(warm_up) as second:
        halves = [zip(half(first, second), half(second, first)) for _ in range(count)]
    return [(statistics.geometric_mean(within), statistics.geometric_mean(without)) for within, without in halves]
