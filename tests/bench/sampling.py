"""usage: sampling.py threads|split|steps

threads: what sampling costs beside many idle threads.
split: how near the truth each engine comes, in runs long enough to tell, and the defaults with short or many threads.
steps: the shares of equal steps in requests that are shorter than a few ticks.
"""
import pathlib
import statistics
import sys
import tempfile
from typing import Mapping

import harness
import scenarios

RUNS = 3
PHASE_MS = 2000
SPLIT_SECONDS = 10
DEFAULT_INTERVAL_MS = 10
STEPS_SECONDS = 20
REQUESTS = (400, 300), (400, 900), (2000, 500), (2000, 2100), (10000, 1000), (10000, 6100), (2000, 0)


def threads(folder: pathlib.Path) -> None:
    print("CPU time of the profiler's own threads, in % of one core, at the default interval")
    print(f"{'options':14}{'threads':>8}{'host idle':>11}{'host busy':>11}")
    for options in [f"engine={engine}" for engine in scenarios.engines()] + ["event=wall"]:
        for count in 10, 1000, 10000:
            # The first wall stack of each thread takes a walk; the steady cost comes after that.
            settle_ms = 1000 + count // 2 if options == "event=wall" else 2000
            variables = {"THREADS": count, "SETTLE_MS": settle_ms, "IDLE_MS": PHASE_MS, "BUSY_MS": PHASE_MS}
            truths = [harness.truth(scenarios.profile(folder, "spending", "idle-threads", options,
                                                      variables=variables)[0].stdout) for _ in range(RUNS)]
            idle, busy = (100 * statistics.median(truth[name] for truth in truths) / PHASE_MS
                          for name in ("idle_cost", "busy_cost"))
            print(f"{options:14}{count:8}{idle:11.2f}{busy:11.2f}", flush=True)


def split(folder: pathlib.Path) -> None:
    out = folder / "cpu.folded"
    print(f"{'JDK':5}{'engine':8}{'CPU s':>6}{'worst share':>13}{'total / CPU':>13}{'short threads':>15}")
    for jdk in harness.jdks(17, 25):
        for engine in scenarios.engines():
            options = f"out={out},interval=1ms,engine={engine}"
            command = jdk.command("CpuSplit", SPLIT_SECONDS, agent=options)
            before = scenarios.children_cpu_ms()
            truth = harness.truth(harness.run(*command).stdout)
            stacks = harness.read_folded(out)
            total = harness.weight(stacks) / (scenarios.children_cpu_ms() - before)
            worst = max(abs(100 * harness.weight(stacks, name) / harness.weight(stacks, "CpuSplit.burn") - share)
                        for name, share in truth.items() if name.startswith("burn"))
            seconds = truth["cpuMillis"] / 1000
            truth = harness.truth(harness.run(*jdk.command("ThreadChurn", 5, agent=options)).stdout)
            short = harness.weight(harness.read_folded(out), "workloadRoot") / truth["cpuMillis"]
            print(f"{jdk.major:<5}{engine:8}{seconds:6.1f}{worst:13.2f}{total:13.1%}{short:15.1%}", flush=True)
    defaults(folder)
    with scenarios.busy_cores():
        print("With every core busy:")
        defaults(folder)


def defaults(folder: pathlib.Path) -> None:
    def report(name: str, printed: str, stacks: Mapping[tuple[str, ...], int], function: str) -> None:
        seen = DEFAULT_INTERVAL_MS * harness.weight(stacks, function) / harness.truth(printed)["cpuMillis"]
        unsampled = harness.weight(stacks, "[unsampled]") / harness.weight(stacks)
        print(f"{name:20}{seen:14.1%}{unsampled:13.1%}", flush=True)

    print(f"{'default options':20}{'work sampled':>14}{'[unsampled]':>13}")
    for jdk in harness.jdks(17, 25):
        done = harness.run(*jdk.command("ThreadChurn", 7, agent=f"out={folder}/cpu.folded"))
        report(f"ThreadChurn, JDK {jdk.major}", done.stdout, harness.read_folded(folder / "cpu.folded"), "workloadRoot")
    for scenario in "churn", "crowd":
        done, stacks = scenarios.profile(folder, "threading", scenario, "")
        report(f"native {scenario}", done.stdout, stacks, "spend")


def steps(folder: pathlib.Path) -> None:
    print(f"{'request, µs':>11}{'sleep, µs':>11}{'five equal steps, %':>30}{'total / CPU':>13}{'marked':>8}")
    for request_us, sleep_us in REQUESTS:
        shares, process_ms, stacks = scenarios.requests(folder, request_us, sleep_us, 1000 * STEPS_SECONDS)
        total = harness.weight(stacks)
        print(f"{request_us:11}{sleep_us or 'to a tick':>11}{''.join(f'{share:6.1f}' for share in shares)}"
              f"{DEFAULT_INTERVAL_MS * total / process_ms:13.1%}"
              f"{harness.weight(stacks, '[locked to the tick]') / total:8.1%}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (threads, split, steps)}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        parts[sys.argv[1]](pathlib.Path(temporary))
