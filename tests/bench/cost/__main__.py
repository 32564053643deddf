"""Measures what profiling costs, beside async-profiler, whose library PEER names.

The two take turns with the same engine and interval. A cell is the median of the rounds, then their range.
"""
import argparse
import dataclasses
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Callable, Iterable, Mapping

import harness
import parts
import tomcat
import truth

Figures = dict[str, float]
CLOCKED = os.environ | {"LD_PRELOAD": str(harness.BUILD / "walker/handler_clock.so")}
OURS, PEER, NEITHER = "sigwalk", "async-profiler", "no profiler"


@dataclasses.dataclass
class Bench:
    jdk: harness.Jdk
    folder: pathlib.Path
    rounds: int
    seconds: float

    def flags(self, profiler: str, interval: str = "4ms") -> list[str]:
        if profiler == OURS:
            return [f"-agentpath:{harness.LIBRARY}=engine=timer,interval={interval},out={self.folder}/ours.pb.gz"]
        if profiler == PEER:
            return [f"-agentpath:{os.environ['PEER']}=start,event=ctimer,interval={interval},threads,collapsed,"
                    f"loglevel=error,file={self.folder}/peer.txt"]
        return []

    def alternate(self, measure: Callable[[str], Figures], profilers: Iterable[str] = (OURS, PEER),
                  rounds: int = 0) -> dict[str, list[Figures]]:
        results: dict[str, list[Figures]] = {profiler: [] for profiler in profilers}
        for turn in range(rounds or self.rounds):
            for profiler in list(results)[::-1 if turn % 2 else 1]:
                results[profiler].append(measure(profiler))
        return results


def median(results: list[Figures], key: str) -> float:
    return statistics.median(figures[key] for figures in results)


def row(bench: Bench, title: str, results: Mapping[str, list[Figures]], key: str, added: bool = False) -> None:
    """With `added`, what the figure is above that of a run with neither profiler."""
    base = median(results[NEITHER], key) if added else 0
    ours, other = ([figures[key] - base for figures in results[name]] for name in list(results)[:2])
    cells = [f"{statistics.median(v):.1f} ({min(v):.1f} to {max(v):.1f})" for v in (ours, other)]
    ratio = statistics.median(ours) / statistics.median(other)
    print(f"| {title} | {bench.jdk.major} | {cells[0]} | {list(results)[1]} | {cells[1]} | {ratio:.3f} |", flush=True)


def handler_figures(printed: str) -> Figures:
    calls, mean, p50, p99 = map(int, re.findall(r"handler_ns calls=(\d+) mean=(\d+) p50=(\d+) p99=(\d+)", printed)[0])
    return {"mean": mean / 1e3, "p50": p50 / 1e3, "p99": p99 / 1e3, "handler_ms": calls * mean / 1e6}


def thread_cpu_ms(pid: int, *prefixes: str) -> float:
    tasks = pathlib.Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks
               if (task / "comm").read_text().startswith(prefixes)) / 1e6


def finish(process: "subprocess.Popen[str]") -> Figures:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{process.args!r} ended with {process.returncode}")
    return {"cpu_ms": 1e3 * (usage.ru_utime + usage.ru_stime), "peak_mib": usage.ru_maxrss / 1024}


def start_and_exit(bench: Bench, profiler: str) -> Figures:
    command = bench.jdk.command("Empty", flags=bench.flags(profiler))
    started = time.perf_counter()
    with subprocess.Popen(command, text=True) as process:
        return finish(process) | {"wall_ms": 1e3 * (time.perf_counter() - started)}


def lingering(bench: Bench, profiler: str, seconds: float, *workload: str) -> Figures:
    """Also splits off the CPU time of the exit, and of the profiler's threads and the one that posts JVMTI events."""
    # A fixed heap, touched at once, keeps the collector's choices out of the peak.
    flags = [*bench.flags(profiler), "-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"]
    command = bench.jdk.command("Linger", workload[0], seconds, *workload[1:], flags=flags)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, text=True, stdin=pipe, stdout=pipe, stderr=pipe, env=CLOCKED) as process:
        assert process.stdin and process.stdout and process.stderr
        next(line for line in process.stdout if line == "lingering\n")
        threads_ms = thread_cpu_ms(process.pid, "sigwalk", "Service Thread")
        before_exit_ms = 1e3 * time.clock_gettime(~process.pid << 3 | 2)
        process.stdin.close()
        printed = process.stderr.read()
        figures = finish(process)
    figures |= {"threads_ms": threads_ms, "exit_ms": figures["cpu_ms"] - before_exit_ms}
    return figures | (handler_figures(printed) if profiler != NEITHER else {"handler_ms": 0})


def handler_rows(bench: Bench, workload: str, results: Mapping[str, list[Figures]]) -> None:
    for title, key in ("Mean handler time", "mean"), ("Its median", "p50"), ("Its 99th percentile", "p99"):
        row(bench, f"{title}, {workload}, µs", results, key)


def handler(bench: Bench) -> None:
    results = bench.alternate(lambda p: lingering(bench, p, bench.seconds, "CompileLoop", str(truth.javac_input())))
    handler_rows(bench, "CompileLoop", results)
    results = bench.alternate(lambda p: lingering(bench, p, bench.seconds / 4, "DeepRecursion"))
    row(bench, "Mean handler time, DeepRecursion, µs", results, "mean")


def start(bench: Bench) -> None:
    results = bench.alternate(lambda p: start_and_exit(bench, p), (OURS, PEER, NEITHER), 7 * bench.rounds)
    row(bench, "Wall time added to start and exit, ms", results, "wall_ms", added=True)
    row(bench, "Peak memory added to start and exit, MiB", results, "peak_mib", added=True)


def total(bench: Bench) -> None:
    """Work that a profiler does in the program's own threads, but for its handler, cannot be seen from outside. sigwalk
    does next to none; async-profiler's, on each class that is loaded, is left out of its figure."""
    everyone = (OURS, PEER, NEITHER)
    starts = bench.alternate(lambda p: start_and_exit(bench, p), everyone, 7)
    results = bench.alternate(lambda p: lingering(bench, p, 3 * bench.seconds, "CompileLoop", str(truth.javac_input())),
                              everyone)
    for profiler in everyone:
        for figures in results[profiler]:
            figures["all_ms"] = (median(starts[profiler], "cpu_ms") + figures["handler_ms"] + figures["threads_ms"]
                                 + figures["exit_ms"])
    row(bench, f"All profiler CPU, {3 * bench.seconds:g} s of CompileLoop, ms", results, "all_ms", added=True)
    row(bench, "Peak memory added to the same, MiB", results, "peak_mib", added=True)


def serve(bench: Bench, flags: list[str], env: Mapping[str, str]) -> str:
    with tempfile.TemporaryDirectory() as base:
        with tomcat.serve(bench.jdk, pathlib.Path(base), flags, env) as server:
            with tomcat.load(server.url):
                time.sleep(bench.seconds)
        return str(server.log.read_text())


def server(bench: Bench) -> None:
    results = bench.alternate(lambda p: handler_figures(serve(bench, bench.flags(p), CLOCKED)))
    handler_rows(bench, "Tomcat under wrk", results)


def attach(bench: Bench) -> None:
    def longest_pause(profiler: str) -> Figures:
        pipe = subprocess.PIPE
        with subprocess.Popen(bench.jdk.command("ManyClasses", 20000), text=True, stdin=pipe, stdout=pipe) as process:
            assert process.stdout
            process.stdout.readline()
            if profiler == OURS:
                harness.run(harness.SIGWALK, "record", "-p", process.pid, "-d", "1s", "-o", bench.folder / "a.pb.gz")
            else:
                time.sleep(1)
            return dict(harness.truth(process.communicate()[0]))

    results = bench.alternate(longest_pause, (OURS, NEITHER))
    row(bench, "Longest pause with 20,000 classes, during an attach and without one, ms", results, "longestPauseMillis")


PARTS = {part.__name__: part for part in (handler, start, total, server, attach)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=20, help="of CompileLoop; other runs are in proportion")
    given = parts.parse(parser, PARTS, "bench", ("attach",))
    print("| Figure | JDK | sigwalk | Beside | Its figure | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.parts or PARTS:
            for jdk in harness.jdks(17, 25):
                PARTS[name](Bench(jdk, pathlib.Path(folder), given.rounds, given.seconds))


if __name__ == "__main__":
    main()
