#!/usr/bin/env python3
"""Times a span that holds no sample, and tells how much of the slow requests' profile is their detour.

usage: make bench-spans
"""
import pathlib
import statistics
import tempfile

from harness import SIGWALK, jdks, read_folded, run, truth, weight

RUNS = 7


def main() -> None:
    jdk = jdks()[-1]
    with tempfile.TemporaryDirectory() as name:
        out, slow = pathlib.Path(name, "out.pb.gz"), pathlib.Path(name, "slow.folded")
        for threads in "platform", "virtual":
            runs = [truth(run(*jdk.command("SpanCost", threads, agent=f"out={out}")).stdout) for _ in range(RUNS)]
            for what in runs[0]:
                nanos = [figures[what] for figures in runs]
                print(f"JDK {jdk}, {threads:8} {what:7} {statistics.median(nanos):4.0f} ns "
                      f"({min(nanos):.0f} to {max(nanos):.0f})", flush=True)
        for event in "cpu", "wall":
            run(*jdk.command("Requests", 1200, "virtual", agent=f"event={event},out={out}"))
            run(SIGWALK, "convert", out, "--span", "request", "--slower-than", "100ms", "-o", slow)
            stacks = read_folded(slow)
            print(f"{event}: the detour is {weight(stacks, 'Requests.detour') / stacks.total():.1%} of "
                  f"{stacks.total()} samples in slow requests")


if __name__ == "__main__":
    main()
