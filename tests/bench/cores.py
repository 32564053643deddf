"""Shows how many busy cores the consumer keeps up with, by feeding it samples that were recorded from javac.

tests/bench/replay.c tells how. It needs the right to use perf events, since timers give too few samples.
"""
import argparse
import pathlib
import re
import subprocess
import tempfile

import harness
import truth
from cost.rounds import cell, heading, row

PER_CORE_SECOND = 100


def sinks_cpu_ns(pid: int) -> int:
    return sum(int((task / "schedstat").read_text().split()[0]) for task in pathlib.Path(f"/proc/{pid}/task").iterdir()
               if (task / "comm").read_text() in ("sigwalk-file\n", "sigwalk-store\n"))


def measure(jdk: harness.Jdk, output: str, cores: int, samples: int) -> tuple[float, float, float]:
    """The share of a core that the consumer and the output take, and the samples that found no room."""
    with tempfile.TemporaryDirectory() as folder:
        flag = f"-agentpath:{harness.BUILD}/replay/libsigwalk.so=engine=perf,interval=100us,{output}={folder}/cpu.pb.gz"
        with subprocess.Popen(jdk.command("CompileLoop", 3600, truth.javac_input(), flags=[flag]), text=True,
                              stderr=subprocess.PIPE,
                              env={"REPLAY_CORES": str(cores), "REPLAY_SAMPLES": str(samples)}) as jvm:
            try:
                assert jvm.stderr
                next(line for line in jvm.stderr if "feeding" in line)
                before_ns = sinks_cpu_ns(jvm.pid)
                fed, refused, consumer_ns = map(int, re.findall(r"\d+", jvm.stderr.readline()))
                sinks_ns = sinks_cpu_ns(jvm.pid) - before_ns
            finally:
                jvm.terminate()
    machine_ns = 1e9 * fed / (cores * PER_CORE_SECOND)
    return consumer_ns / machine_ns, sinks_ns / machine_ns, refused


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=384)
    parser.add_argument("--samples", type=int, default=150000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--jdks", nargs="+", type=int, default=[17, 25])
    given = parser.parse_args()
    heading(f"{given.cores} busy cores", "JDK", "The consumer, of one core", "The output's thread", "Samples lost")
    for jdk in harness.jdks(*given.jdks):
        for output in "out", "dir":
            runs = [measure(jdk, output, given.cores, given.samples) for _ in range(given.rounds)]
            consumer, sinks, lost = zip(*runs)
            row(output, jdk, cell(consumer, 3), cell(sinks, 3), cell(lost, 0))


if __name__ == "__main__":
    main()
