"""All of a profiler's CPU time, its handler's time and its memory, from one set of runs.

Work that a profiler does on the program's own threads after its start, but for its handler, cannot be seen from
outside. sigwalk does next to none; async-profiler's, on each class that is loaded, is left out of its figure.
"""
import dataclasses
import functools
import statistics
from typing import Sequence

from cost import modes
from cost.meter import Run, measure
from cost.programs import Program
from cost.rounds import above, alternate, cell, heading, ratio, row

IDLE_RUNS = 15
ATTACHING = "attach", "asprof"


@dataclasses.dataclass(frozen=True)
class Cost:
    """What a mode adds, with a value for each round."""
    split: list[list[float]]  # start, handlers, own threads, exit and command
    calls_us: list[list[float]]
    peak_mib: list[float]

    @property
    def cpu_ms(self) -> list[float]:
        return [sum(parts) for parts in zip(*self.split)]

    @property
    def mean_us(self) -> list[float]:
        return [statistics.mean(calls) for calls in self.calls_us]

    def percentile_us(self, rank: int) -> list[float]:
        return [statistics.quantiles(calls, n=100)[rank - 1] for calls in self.calls_us]


@functools.cache
def starts_ms(idle: Program, chosen: tuple[str, ...]) -> dict[str, float]:
    """A profiler starts on one of the program's threads, where only an idle program lets its work be seen.
    An attach starts on a thread that counts as the profiler's own."""
    launching = [mode for mode in chosen if mode not in ATTACHING]
    used = alternate(lambda mode: measure(idle, modes.MODES[mode]).program, [*launching, modes.NEITHER], IDLE_RUNS)
    return {mode: statistics.median(above(used[mode], used[modes.NEITHER])) if mode in used else 0 for mode in chosen}


def cost(start: float, runs: list[Run], unprofiled: list[Run]) -> Cost:
    def added(field: str) -> list[float]:
        return above((getattr(run, field) for run in runs), (getattr(run, field) for run in unprofiled))

    split = [[start + warm_up for warm_up in added("warm_up")], [sum(run.calls_us) / 1e3 for run in runs],
             added("threads"), added("exit_and_command")]
    return Cost(split, [run.calls_us for run in runs], added("peak_mib"))


def compare(program: Program, ours: Sequence[str], rounds: int) -> None:
    beside = {mode: modes.nearest(mode, bool(program.jdk)) for mode in ours}
    # Each of the peer's modes runs next to those of ours that it is compared with.
    order = [mode for peer in dict.fromkeys(beside.values())
             for mode in (peer, *(each for each in ours if beside[each] == peer))]
    runs = alternate(lambda mode: measure(program, modes.MODES[mode]), [*order, modes.NEITHER], rounds)
    starts = starts_ms(program.idle(), tuple(order))
    costs = {mode: cost(starts[mode], runs[mode], runs[modes.NEITHER]) for mode in order}
    title = f"{program.name}{f', JDK {program.jdk}' if program.jdk else ''}, {program.seconds:g} s"

    heading(title, "Start", "Handlers", "Own threads", "Exit and command", "All CPU, ms", "Handler calls",
            "Mean, µs", "Median", "99th percentile", "Peak memory added, MiB")
    for mode, each in costs.items():
        row(mode if mode in ours else f"async-profiler, {mode}", *(f"{statistics.median(ms):.0f}" for ms in each.split),
            cell(each.cpu_ms, 0), f"{statistics.median(map(len, each.calls_us)):.0f}", cell(each.mean_us),
            *(f"{statistics.median(each.percentile_us(rank)):.1f}" for rank in (50, 99)), cell(each.peak_mib))
    heading(title, "÷ async-profiler's", "All CPU", "Mean handler time", "Peak memory added")
    for mode, peer in beside.items():
        row(mode, peer, *(ratio(getattr(costs[mode], figure), getattr(costs[peer], figure))
                          for figure in ("cpu_ms", "mean_us", "peak_mib")))
