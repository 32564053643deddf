"""What the agent adds to a virtual thread's yield. Run it as `make bench-yield`."""
import statistics
import tempfile

from harness import Jdk, jdks, run, truth

RUNS = 3
# A name, the agent's options, and whether the thread has a label.
SETUPS: list[tuple[str, str | None, bool]] = [
    ("no agent", None, False),
    ("cpu", "event=cpu", False),
    ("cpu, label", "event=cpu", True),
    ("cpu+wall", "event=cpu+wall", False),
    ("cpu+wall, label", "event=cpu+wall", True),
    ("lock", "event=lock", False),
]


def yield_ns(jdk: Jdk, options: str | None, labelled: bool) -> float:
    command = jdk.command("VirtualYieldCost", "labelled" if labelled else "plain", agent=options,
                          flags=["-Djdk.virtualThreadScheduler.parallelism=1"])
    with tempfile.TemporaryDirectory() as folder:
        return float(truth(run(*command, cwd=folder).stdout)["yield"])


def main() -> None:
    for jdk in jdks(since=21):
        runs = [[yield_ns(jdk, options, labelled) for _, options, labelled in SETUPS] for _ in range(RUNS)]
        print(f"JDK {jdk.major}: nanoseconds for a yield, median and range of {RUNS} runs")
        for (name, _, _), times in zip(SETUPS, zip(*runs)):
            print(f"  {name:<16}{statistics.median(times):6.0f}  ({min(times):.0f}-{max(times):.0f})", flush=True)


if __name__ == "__main__":
    main()
