"""What sigwalk's own threads take from a warm Tomcat's throughput, which is what `wall` adds to `cpu`.

Stopping a whole JVM, as crossover.py does, wakes its sleepers, and then `wall` has to look at each again. Here one
Tomcat runs throughout, and a debugger's call holds only sigwalk's threads in every other window. What comes due
meanwhile is done in the next window, so the figure errs on the high side. The signal handlers run in both.
"""
import contextlib
import ctypes
import os
import pathlib
import tempfile
import time
from typing import Iterator

import crossover
import harness
import tomcat

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
ALL_KINDS_OF_CHILD = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


def ptrace(request: int, tid: int) -> None:
    if LIBC.ptrace(request, tid, None, None) != 0:
        raise OSError(ctypes.get_errno(), f"cannot hold thread {tid}")


@contextlib.contextmanager
def holding(tids: list[int]) -> Iterator[None]:
    for tid in tids:
        ptrace(PTRACE_SEIZE, tid)
        ptrace(PTRACE_INTERRUPT, tid)
        os.waitpid(tid, ALL_KINDS_OF_CHILD)
    yield
    for tid in tids:
        ptrace(PTRACE_DETACH, tid)


def turns(options: str, count: int, warm_up: float) -> list[tuple[float, float]]:
    """Returns each turn's ns for a request, with the threads at work and held."""
    with (tempfile.TemporaryDirectory() as base,
          tomcat.serve(harness.JDKS[-1], pathlib.Path(base), [f"-agentpath:{harness.LIBRARY}={options}"]) as served,
          tomcat.load(served.url) as load):
        time.sleep(warm_up)
        server = crossover.Server(served.pid, load.pid)
        tids = [int(path.parent.name) for path in pathlib.Path(f"/proc/{served.pid}/task").glob("*/comm")
                if path.read_text().startswith("sigwalk")]

        def turn() -> tuple[float, float]:
            at_work = 1e9 / server.window()
            with holding(tids):
                return at_work, 1e9 / server.window()

        return [turn() for _ in range(count)]
