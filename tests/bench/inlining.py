"""Prints how true inlined frames are on the programs of oracle.py, beside async-profiler if PEER names its library.

A cell is a per cent of the workers' samples: over all the seeds, and then the worst seed's.
"""
import argparse
import concurrent.futures
import os
import pathlib
import statistics
import sys
import tempfile
from typing import Sequence

import harness
import oracle

Shares = dict[str, float]
# No rule was tuned on these. Use others for that.
FRESH_SEEDS = range(301, 311)
MOST = {("broken", "wrong"): 0.1, ("wrong_caller", "misattributed"): 2.0, ("uncertain",): 10.0}


def classes_of(seed: int) -> pathlib.Path:
    folder: pathlib.Path = harness.BUILD / f"classes/oracle-{seed}"
    source, text = folder / "Oracle.java", oracle.program_source(seed)
    if not (folder / "Oracle.class").exists() or source.read_text() != text:
        folder.mkdir(parents=True, exist_ok=True)
        source.write_text(text)
        harness.run(harness.JDKS[0].home / "bin/javac", "-nowarn", "-source", 8, "-target", 8, "-d", folder, source)
    return folder


def our_agent(out: pathlib.Path, options: str = "interval=1ms") -> str:
    return f"-agentpath:{harness.LIBRARY}=out={out},threads,{options}"


def peer_agent(out: pathlib.Path) -> str:
    return (f"-agentpath:{os.environ['PEER']}=start,event=cpu,interval=1ms,jstackdepth=4096,threads,collapsed,"
            f"loglevel=error,file={out}")


def run(jdk: harness.Jdk, seed: int, seconds: float, flags: Sequence[str]) -> None:
    harness.run(jdk.home / "bin/java", *flags, "-cp", classes_of(seed), "Oracle", seconds)


def judge(seed: int, out: pathlib.Path, examples: int = 0) -> Shares:
    return oracle.check(oracle.build_tree(seed), list(oracle.read_samples(out)), examples)


def summed(shares: Shares, categories: Sequence[str]) -> float:
    return sum(shares[category] for category in categories)


def row(title: str, runs: list[Shares]) -> bool:
    columns = [[summed(shares, categories) for shares in runs] for categories in MOST]
    print(f"| {title} |", " | ".join(f"{statistics.mean(each):.2f} ({max(each):.2f})" for each in columns), "|",
          flush=True)
    return all(statistics.mean(each) <= most for each, most in zip(columns, MOST.values()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--seeds", type=int, nargs="+", default=FRESH_SEEDS)
    parser.add_argument("--jdks", nargs="+", default=[8, 17, 25], help="major versions, or openj9")
    parser.add_argument("--examples", type=int, default=0, help="stacks to show for each kind of fault")
    given = parser.parse_args()
    print("| JDK |", " | ".join(" + ".join(categories) for categories in MOST), "|\n" + "|---" * (len(MOST) + 1) + "|")
    all_met = True
    with tempfile.TemporaryDirectory() as folder, concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        for jdk in harness.jdks_named(given.jdks):
            for is_peer in [False, True][:1 + bool(os.environ.get("PEER"))]:
                outs = {seed: pathlib.Path(folder, f"{seed}.folded") for seed in given.seeds}
                agents = {seed: peer_agent(out) if is_peer else our_agent(out) for seed, out in outs.items()}
                list(pool.map(lambda seed: run(jdk, seed, given.seconds, [agents[seed]]), outs))
                is_met = row(f"{jdk}{', async-profiler' * is_peer}",
                             [judge(seed, out, 0 if is_peer else given.examples) for seed, out in outs.items()])
                all_met &= is_met or is_peer
    return int(not all_met)


if __name__ == "__main__":
    sys.exit(main())
