#!/usr/bin/env python3
"""Measures what -javaagent adds to -agentpath: to a request, a hand-off and a warm Tomcat. And to a JVM's start.

usage: make bench-agent [ARGS='hooks start tomcat']
"""
import contextlib
import ctypes
import pathlib
import statistics
import sys
import tempfile
import time

import tomcat
from harness import LIBRARY, WORKLOADS, Jdk, jdks, run, truth
from jar import agent_flags, debian_jars, path_of

WARM_UP_SECONDS, ROUNDS = 20, 24


def ways(jdk: Jdk, folder: pathlib.Path) -> list[list[str]]:
    return [[f"-agentpath:{LIBRARY}=out={folder}/flag.pb.gz"], agent_flags(jdk, f"out={folder}/jar.pb.gz")]


def show(what: str, figures: list[float], unit: str) -> None:
    print(f"{what}: {statistics.median(figures):+.1f} {unit} ({min(figures):.1f} to {max(figures):.1f})", flush=True)


def hooks(jdk: Jdk, folder: pathlib.Path) -> None:
    path = path_of(folder, *debian_jars("tomcat10-servlet-api"), jdk.classpath)
    run(jdk.home / "bin/javac", "-cp", path, "-d", folder, WORKLOADS / "tools/HookCost.java")
    pairs = [[truth(run(jdk.home / "bin/java", *flags, "-cp", path, "HookCost").stdout) for flags in ways(jdk, folder)]
             for _ in range(5)]
    for what in pairs[0][0]:
        show(f"JDK {jdk}, a {what}", [jar[what] - flag[what] for flag, jar in pairs], "ns")


def start(jdk: Jdk, folder: pathlib.Path) -> None:
    def milliseconds(workload: list[str], flags: list[str]) -> float:
        command, began = jdk.command(*workload, flags=flags), time.monotonic()
        run(*command)
        return 1000 * (time.monotonic() - began)

    for what, workload in ("does nothing", ["Empty"]), ("uses a pool", ["Orders", "1"]):
        show(f"JDK {jdk}, a JVM that {what}, over one with no profiler",
             [milliseconds(workload, ways(jdk, folder)[1]) - milliseconds(workload, []) for _ in range(11)], "ms")


def cpu_per_request(server: tomcat.Tomcat, seconds: float) -> float:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(server.pid, ctypes.byref(clock))
    before = time.clock_gettime(clock.value)
    with tomcat.load(server.url) as load:
        time.sleep(seconds)
    return float((time.clock_gettime(clock.value) - before) / load.requests)


def warm_tomcat(jdk: Jdk, folder: pathlib.Path) -> None:
    """The two take turns, so that the machine's drift is the same for both."""
    with contextlib.ExitStack() as stack:
        flag, jar = (stack.enter_context(tomcat.serve(jdk, folder / str(number), flags))
                     for number, flags in enumerate(ways(jdk, folder)))
        for server in flag, jar:
            cpu_per_request(server, WARM_UP_SECONDS)
        pairs = [(cpu_per_request(flag, 1), cpu_per_request(jar, 1)) for _ in range(ROUNDS)]
    show(f"JDK {jdk}, Tomcat's CPU time for a request of {1e6 * statistics.median(pair[0] for pair in pairs):.0f} us",
         [100 * (marked / plain - 1) for plain, marked in pairs], "%")


def main() -> None:
    parts = {"hooks": hooks, "start": start, "tomcat": warm_tomcat}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](jdks()[-1], pathlib.Path(folder))


if __name__ == "__main__":
    main()
