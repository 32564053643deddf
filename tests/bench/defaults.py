"""What a program pays at default options, beside async-profiler's defaults, whose library PEER names.

A cell is the time with the profiler divided by the time without: the mean of paired turns and its standard error.
"""
import argparse
import math
import os
import pathlib
import statistics
import sys
import tempfile
from typing import Callable

import crossover
import harness
import held
import parts
from pprof_reader import Profile

OURS, PEER, NEITHER = "sigwalk", "async-profiler", "no profiler"
PEER_ALWAYS_ON = "start,loop=60s,loglevel=error,file=peer-%t.jfr"


def library(profiler: str) -> str:
    return str(harness.LIBRARY) if profiler == OURS else os.environ["PEER"]


def start_options(profiler: str) -> str:
    return "out=ours.pb.gz" if profiler == OURS else "start,collapsed,loglevel=error,file=peer.txt"


def cell(pairs: list[tuple[float, float]]) -> str:
    logs = [math.log(profiled / alone) for profiled, alone in pairs]
    ratio = math.exp(statistics.mean(logs))
    return f"{ratio:.3f} ± {ratio * statistics.stdev(logs) / math.sqrt(len(logs)):.3f}"


def take_turns(title: str, measure: Callable[[str], float], turns: int) -> None:
    rounds = [{name: measure(name) for name in (OURS, NEITHER, PEER)[::-1 if turn % 2 else 1]} for turn in range(turns)]
    cells = [cell([(each[name], each[NEITHER]) for each in rounds]) for name in (OURS, PEER)]
    alone = statistics.median(each[NEITHER] for each in rounds)
    print(f"| {title} | {alone:.0f} ns | {' | '.join(cells)} |", flush=True)


def switch(given: argparse.Namespace) -> None:
    def measure(profiler: str) -> float:
        variable = "SIGWALK_OPTIONS" if profiler == OURS else "ASPROF_COMMAND"
        settings = {} if profiler == NEITHER else {"LD_PRELOAD": library(profiler), variable: start_options(profiler)}
        done = harness.run(harness.BUILD / "hosts/threading", "switches", env=os.environ | settings)
        return float(harness.truth(done.stdout)["switch"])

    take_turns("A context switch", measure, given.turns)


def virtual(given: argparse.Namespace) -> None:
    for jdk in harness.jdks(since=21):
        def measure(profiler: str) -> float:
            flags = [] if profiler == NEITHER else [f"-agentpath:{library(profiler)}={start_options(profiler)}"]
            flags.append("-Djdk.virtualThreadScheduler.parallelism=1")
            done = harness.run(*jdk.command("VirtualYieldCost", "plain", flags=flags))
            return float(harness.truth(done.stdout)["yield"])

        take_turns(f"A virtual thread's yield, JDK {jdk.major}", measure, max(given.turns // 3, 2))


def server(given: argparse.Namespace) -> None:
    def turns(profiler: str, options: str, count: int) -> list[tuple[float, float]]:
        return crossover.turns(library(profiler), options, count, given.warm_up, given.settle)

    ours = turns(OURS, f"event={given.event},dir={os.getcwd()}/profiles", given.turns)
    if not any(Profile(path).cpu for path in pathlib.Path("profiles").glob("*.cpu.*.pb.gz")):
        sys.exit("sigwalk wrote no samples")
    has_peer = os.path.isfile(os.environ["PEER"])
    peers = cell(turns(PEER, PEER_ALWAYS_ON, given.turns // 8 + 2)) if has_peer else ""
    alone = statistics.median(each for _, each in ours)
    print(f"| A request to a warm Tomcat, always on: {given.event} | {alone:.0f} ns | {cell(ours)} | {peers} |",
          flush=True)


def wall(given: argparse.Namespace) -> None:
    pairs = held.turns(f"event=cpu+wall,dir={os.getcwd()}/wall", given.turns * crossover.WINDOWS, given.warm_up)
    alone = statistics.median(each for _, each in pairs)
    print(f"| The same under cpu+wall, for sigwalk's threads | {alone:.0f} ns | {cell(pairs)} | |", flush=True)


PARTS = {part.__name__: part for part in (switch, virtual, server, wall)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=15, help="of the switch and of Tomcat; at least 2")
    parser.add_argument("--warm-up", type=float, default=20, help="seconds of load on each Tomcat before any turn")
    parser.add_argument("--settle", type=float, default=3, help="seconds of load after a profiler starts in Tomcat")
    parser.add_argument("--event", default="cpu", help="what sigwalk records in Tomcat: cpu, or that and more")
    given = parts.parse(parser, PARTS, "bench-defaults", ("server", "wall"))
    print(f"| As user {os.getuid()} | With neither | {OURS} | {PEER} |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in given.parts or PARTS:
            PARTS[name](given)


if __name__ == "__main__":
    main()
