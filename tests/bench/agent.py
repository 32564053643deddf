#!/usr/bin/env python3
"""Measures what -javaagent adds to -agentpath: to a request, a hand-off and a warm Tomcat. And to a JVM's start.

usage: make bench-agent [ARGS='hooks start tomcat']
"""
import pathlib
import statistics
import sys
import tempfile
import time

import crossover
from harness import LIBRARY, SIGWALK, WORKLOADS, Jdk, jdks, read_folded, run, truth
from jar import agent_flags, debian_jars, path_of

WARM_UP_SECONDS, LAUNCHES = 20, 5
HOOKS = "java.sigwalk."


def ways(jdk: Jdk, folder: pathlib.Path) -> list[list[str]]:
    return [[f"-agentpath:{LIBRARY}=out={folder}/flag.pb.gz"], agent_flags(jdk, f"out={folder}/jar.pb.gz")]


def show(what: str, figures: list[float], unit: str) -> None:
    print(f"{what}: {statistics.median(figures):+.2f} {unit} ({min(figures):.2f} to {max(figures):.2f})", flush=True)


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


def tomcat_pair(jdk: Jdk, folder: pathlib.Path) -> tuple[float, float]:
    """In percent: how much longer a request takes, and how much of the CPU time is in the hooks."""
    flag_flags, jar_flags = ways(jdk, folder)
    with (crossover.warm_server(WARM_UP_SECONDS, flag_flags) as flag,
          crossover.warm_server(WARM_UP_SECONDS, jar_flags) as jar):
        plain, marked = map(sum, zip(*[(flag.requests_per_second(), jar.requests_per_second())
                                       for _ in range(2 * crossover.WINDOWS)]))
        with jar.running():
            run(SIGWALK, "record", "-p", jar.pid, "-d", 10, "-i", "1ms", "-o", folder / "hooks.folded")
    stacks = read_folded(folder / "hooks.folded")
    in_hooks = sum(count for stack, count in stacks.items() if any(frame.startswith(HOOKS) for frame in stack))
    return 100 * (plain / marked - 1), 100 * in_hooks / stacks.total()


def warm_tomcat(jdk: Jdk, folder: pathlib.Path) -> None:
    """Two JVMs differ by more than the hooks cost, so the share is the sharper figure."""
    longer, shares = zip(*[tomcat_pair(jdk, folder) for _ in range(LAUNCHES)])
    show(f"JDK {jdk}, a request to Tomcat", list(longer), "%")
    show(f"JDK {jdk}, the hooks' share of Tomcat's CPU time", list(shares), "%")


def main() -> None:
    parts = {"hooks": hooks, "start": start, "tomcat": warm_tomcat}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](jdks()[-1], pathlib.Path(folder))


if __name__ == "__main__":
    main()
