"""The ways to run each profiler, on CPU timers at the default interval, and which of the peer's is nearest to ours."""
import contextlib
import dataclasses
import math
import os
import pathlib
import socket
import urllib.request
from typing import Callable, Iterator

import harness
from always_on import merged
from pprof_reader import Profile
from pyroscope import Pyroscope

SCRAPE_SECONDS = 10  # as Parca does
ENGINE = "engine=timer"
RECORD = [str(harness.SIGWALK), "record", "--engine", "timer"]


@dataclasses.dataclass
class Setup:
    """How one run is profiled."""
    library: str = ""  # loaded by a JVM's flag, or preloaded with the options in `variable`
    variable: str = ""
    options: str = ""
    launcher: list[str] = dataclasses.field(default_factory=list)  # goes before the program's command
    attacher: list[str] = dataclasses.field(default_factory=list)  # takes the pid, and records until SIGINT
    client: Callable[[float], None] = lambda seconds: None  # runs while the program works
    has_profile: Callable[[], bool] = lambda: True  # asked after the exit

    @property
    def flags(self) -> list[str]:
        return [f"-agentpath:{self.library}={self.options}"] if self.library else []


Folder = pathlib.Path
Mode = Callable[[Folder, bool], contextlib.AbstractContextManager[Setup]]


def ours(options: str, has_profile: Callable[[], bool]) -> Setup:
    return Setup(str(harness.LIBRARY), "SIGWALK_OPTIONS", f"{ENGINE},{options}", has_profile=has_profile)


def holds_cpu(path: pathlib.Path) -> Callable[[], bool]:
    return lambda: bool((merged(path) if path.is_dir() else Profile(path)).cpu > 0)


@contextlib.contextmanager
def unprofiled(folder: Folder, is_java: bool) -> Iterator[Setup]:
    yield Setup()


@contextlib.contextmanager
def out(folder: Folder, is_java: bool) -> Iterator[Setup]:
    yield ours(f"out={folder}/cpu.pb.gz", holds_cpu(folder / "cpu.pb.gz"))


@contextlib.contextmanager
def directory(folder: Folder, is_java: bool) -> Iterator[Setup]:
    yield ours(f"dir={folder}/profiles", holds_cpu(folder / "profiles"))


@contextlib.contextmanager
def listen(folder: Folder, is_java: bool) -> Iterator[Setup]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    scraped = []

    def scrape(seconds: float) -> None:
        count = math.ceil(seconds / SCRAPE_SECONDS)
        for _ in range(count):
            url = f"http://127.0.0.1:{port}/debug/pprof/profile?seconds={seconds / count:.3f}"
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
                scraped.append(reply.read())

    yield dataclasses.replace(ours(f"listen={port}", lambda: any(Profile(each).cpu for each in scraped)),
                              client=scrape)


@contextlib.contextmanager
def push(folder: Folder, is_java: bool) -> Iterator[Setup]:
    with Pyroscope().up() as server:
        yield ours(f"push={server.url}", lambda: bool(server.accepted) and not server.violations)


@contextlib.contextmanager
def record(folder: Folder, is_java: bool) -> Iterator[Setup]:
    yield Setup(launcher=[*RECORD, "-o", f"{folder}/cpu.pb.gz", "--"], has_profile=holds_cpu(folder / "cpu.pb.gz"))


@contextlib.contextmanager
def attach(folder: Folder, is_java: bool) -> Iterator[Setup]:
    yield Setup(attacher=[*RECORD, "-o", f"{folder}/cpu.pb.gz", "-p"], has_profile=holds_cpu(folder / "cpu.pb.gz"))


def peers(options: str, folder: Folder, is_java: bool) -> Setup:
    # By default it follows frame pointers through a native program, which has none.
    walk = "" if is_java else ",cstack=dwarf"
    return Setup(os.environ["PEER"], "ASPROF_COMMAND", f"start,event=ctimer,loglevel=error{walk},{options}",
                 has_profile=lambda: any(path.stat().st_size for path in folder.glob("peer*")))


@contextlib.contextmanager
def collapsed(folder: Folder, is_java: bool) -> Iterator[Setup]:
    yield peers(f"threads,collapsed,file={folder}/peer.txt", folder, is_java)


@contextlib.contextmanager
def loop(folder: Folder, is_java: bool) -> Iterator[Setup]:
    yield peers(f"loop=60s,file={folder}/peer-%t.jfr", folder, is_java)


@contextlib.contextmanager
def asprof(folder: Folder, is_java: bool) -> Iterator[Setup]:
    command = pathlib.Path(os.environ["PEER"]).parents[1] / "bin/asprof"
    path = folder / "peer.txt"
    yield Setup(attacher=[str(command), "-e", "ctimer", "-t", "-o", "collapsed", "-f", str(path), "-d", "86400"],
                has_profile=lambda: path.stat().st_size > 0)


NEITHER = "no profiler"
OURS: dict[str, Mode] = {"out": out, "dir": directory, "listen": listen, "push": push, "record": record,
                         "attach": attach}
MODES: dict[str, Mode] = OURS | {"collapsed": collapsed, "loop": loop, "asprof": asprof, NEITHER: unprofiled}


def nearest(mode: str, is_java: bool) -> str:
    """asprof attaches only to JVMs."""
    if mode in ("dir", "listen", "push"):
        return "loop"
    return "asprof" if mode == "attach" and is_java else "collapsed"
