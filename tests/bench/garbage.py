"""Whether `alloc` changes what each collector frees: the heap after collections, with sigwalk and without.

usage: garbage.py [JDK...]
"""
import pathlib
import re
import statistics
import sys
import tempfile

import harness
import truth

HEAP_MIB = 1024
ROUNDS = 3


def heap_after_collections(jdk: harness.Jdk, flags: list[str], is_profiled: bool) -> float:
    """The mean of MiB, over the collections that the log reports with sizes."""
    with tempfile.TemporaryDirectory() as folder:
        log = pathlib.Path(folder, "gc.log")
        harness.run(*jdk.command("BigGarbage", 2500, agent=f"event=alloc,out={folder}/a.pb.gz" if is_profiled else None,
                                 flags=[*flags, f"-Xms{HEAP_MIB}m", f"-Xmx{HEAP_MIB}m", f"-Xlog:gc:file={log}"]))
        return statistics.mean(map(int, re.findall(r"->(\d+)M", log.read_text())))


def main() -> None:
    print("| JDK | Collector | MiB alone | With `alloc` | Difference, of the heap |\n|---|---|---|---|---|")
    for jdk in harness.jdks(*map(int, sys.argv[1:] or (17, 21, 25))):
        collectors = truth.collectors(jdk)
        if jdk.major >= 25 and "Shenandoah" in collectors:
            collectors["Shenandoah, generational"] = [*collectors["Shenandoah"], "-XX:ShenandoahGCMode=generational"]
        for name, flags in collectors.items():
            rounds = [[heap_after_collections(jdk, flags, on) for on in (False, True)] for _ in range(ROUNDS)]
            alone, profiled = map(statistics.mean, zip(*rounds))
            shares = [(second - first) / HEAP_MIB for first, second in rounds]
            print(f"| {jdk.major} | {name} | {alone:.0f} | {profiled:.0f} | {statistics.mean(shares):+.1%} "
                  f"({min(shares):+.1%} to {max(shares):+.1%}) |", flush=True)


if __name__ == "__main__":
    main()
