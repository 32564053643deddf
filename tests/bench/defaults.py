"""What a program pays at default options, beside async-profiler's defaults, whose library PEER names.

A cell is the time with the profiler divided by the time without: the mean of paired turns and its standard error.
"""
import argparse
import math
import os
import pathlib
import re
import socket
import statistics
import tempfile
import time
from typing import Callable

import harness
import parts
import tomcat

OURS, PEER, NEITHER = "sigwalk", "async-profiler", "no profiler"
WARM_UP_SECONDS, SETTLING_SECONDS, WINDOW_SECONDS = 20, 0.15, 0.3
WINDOWS_IN_A_TURN = 8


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


def switch(turns: int) -> None:
    def measure(profiler: str) -> float:
        variable = "SIGWALK_OPTIONS" if profiler == OURS else "ASPROF_COMMAND"
        settings = {} if profiler == NEITHER else {"LD_PRELOAD": library(profiler), variable: start_options(profiler)}
        done = harness.run(harness.BUILD / "hosts/threading", "switches", env=os.environ | settings)
        return float(harness.truth(done.stdout)["switch"])

    take_turns("A context switch", measure, turns)


def virtual(turns: int) -> None:
    for jdk in harness.jdks(since=21):
        def measure(profiler: str) -> float:
            flags = [] if profiler == NEITHER else [f"-agentpath:{library(profiler)}={start_options(profiler)}"]
            flags.append("-Djdk.virtualThreadScheduler.parallelism=1")
            done = harness.run(*jdk.command("VirtualYieldCost", "plain", flags=flags))
            return float(harness.truth(done.stdout)["yield"])

        take_turns(f"A virtual thread's yield, JDK {jdk.major}", measure, max(turns // 3, 2))


def load_agent(pid: int, profiler: str, options: str) -> None:
    """As jcmd does, without starting a JVM for it."""
    with socket.socket(socket.AF_UNIX) as attach:
        attach.connect(f"/tmp/.java_pid{pid}")
        attach.sendall("\0".join(["1", "load", library(profiler), "true", options, ""]).encode())
        answer = attach.makefile().read()
    if re.findall(r"-?\d+", answer) != ["0", "0"]:
        raise RuntimeError(f"{profiler} refused {options}: {answer}")


def time_per_request(client: int) -> float:
    """wrk makes one write for each."""
    def reading() -> tuple[float, int]:
        return time.perf_counter(), int(re.findall(r"syscw: (\d+)", pathlib.Path(f"/proc/{client}/io").read_text())[0])

    time.sleep(SETTLING_SECONDS)
    start, before = reading()
    time.sleep(WINDOW_SECONDS)
    end, after = reading()
    return 1e9 * (end - start) / (after - before)


def server_windows(profiler: str, turns: int) -> list[tuple[float, float]]:
    """In one warm process, each window with the profiler lies between two without."""
    with tempfile.TemporaryDirectory() as base:
        with tomcat.serve(harness.JDKS[-1], pathlib.Path(base), ["-XX:+StartAttachListener"]) as server:
            with tomcat.load(server.url) as load:
                load_agent(server.pid, profiler, start_options(profiler))
                time.sleep(WARM_UP_SECONDS)
                load_agent(server.pid, profiler, "stop")
                without, within = [time_per_request(load.pid)], []
                for _ in range(turns):
                    load_agent(server.pid, profiler, start_options(profiler))
                    within.append(time_per_request(load.pid))
                    load_agent(server.pid, profiler, "stop")
                    without.append(time_per_request(load.pid))
    return [(each, math.sqrt(before * after)) for each, before, after in zip(within, without, without[1:])]


def server_turns(profiler: str, turns: int) -> list[tuple[float, float]]:
    """Neighbouring pairs share a window, so only longer runs of them vary independently."""
    pairs = server_windows(profiler, WINDOWS_IN_A_TURN * turns)
    runs = [pairs[start:start + WINDOWS_IN_A_TURN] for start in range(0, len(pairs), WINDOWS_IN_A_TURN)]
    return [(statistics.geometric_mean(within for within, _ in run),
             statistics.geometric_mean(without for _, without in run)) for run in runs]


def server(turns: int) -> None:
    ours, peers = server_turns(OURS, turns), server_turns(PEER, turns // 8 + 2)
    alone = statistics.median(each for _, each in ours)
    print(f"| A request to a warm Tomcat | {alone:.0f} ns | {cell(ours)} | {cell(peers)} |", flush=True)


PARTS = {part.__name__: part for part in (switch, virtual, server)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=15, help="for the switch; the others are in proportion")
    given = parts.parse(parser, PARTS, "bench-defaults")
    print(f"| As user {os.getuid()} | With neither | {OURS} | {PEER} |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in given.parts or PARTS:
            PARTS[name](given.turns)


if __name__ == "__main__":
    main()
