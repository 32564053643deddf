"""Rotates many times under class and thread churn with endless distinct stacks, and watches what grows."""
import argparse
import dataclasses
import json
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time

from always_on import windows
from harness import SIGWALK, jdks, run
from hosts import footprint
from pprof_reader import Profile

MIB = 1 << 20
# What docs/reference/continuous.md promises for one event, with dir alone.
CAP_MIB = 192
MAX_GROWTH_MIB = 2
STEADY_HEAP = ("-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC")


@dataclasses.dataclass
class Reading:
    rotations: int
    resident_mib: float
    descriptors: int
    threads: int


def resident_mib(pid: int, field: str = "VmRSS") -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def take_reading(pid: int) -> Reading:
    status = json.loads(run(SIGWALK, "status", "-p", pid, "--json").stdout)
    held = footprint(pid)
    return Reading(status["files_written"], resident_mib(pid), held.descriptors, held.threads)


def baseline_mib() -> float:
    with subprocess.Popen(jdks(17)[0].command("EndlessChurn", 1e6, flags=STEADY_HEAP)) as process:
        try:
            time.sleep(10)
            return resident_mib(process.pid)
        finally:
            process.kill()


def soak(options: str, rotations: int) -> tuple[list[Reading], float]:
    """Returns a reading for each second, and the peak of resident memory."""
    readings: list[Reading] = []
    with subprocess.Popen(jdks(17)[0].command("EndlessChurn", 1e6, agent=options, flags=STEADY_HEAP)) as process:
        try:
            time.sleep(2)
            while not readings or readings[-1].rotations < rotations:
                time.sleep(1)
                readings.append(take_reading(process.pid))
            return readings, resident_mib(process.pid, "VmHWM")
        finally:
            process.terminate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rotations", type=int, default=10000)
    parser.add_argument("--every", default="30ms")
    parser.add_argument("--interval", default="100us", help="short, so that the recent past fills up early")
    arguments = parser.parse_args()
    baseline = baseline_mib()

    with tempfile.TemporaryDirectory() as folder:
        options = f"dir={folder},every={arguments.every},interval={arguments.interval},max-size=16m"
        readings, peak = soak(options, arguments.rotations)
        profiles = [Profile(path) for path in windows(pathlib.Path(folder))[-20:]]
        disk = sum(path.stat().st_size for path in pathlib.Path(folder).iterdir())

    fifths = [readings[len(readings) * i // 5:len(readings) * (i + 1) // 5] for i in range(5)]
    memory = [statistics.median(reading.resident_mib for reading in fifth) - baseline for fifth in fifths]
    descriptors = [statistics.median(reading.descriptors for reading in fifth) for fifth in fifths]
    threads = [statistics.median(reading.threads for reading in fifth) for fifth in fifths]
    print(f"{'rotations':>10}{'MiB added':>11}{'descriptors':>13}{'threads':>9}")
    for fifth, added, held, running in zip(fifths, memory, descriptors, threads):
        print(f"{fifth[-1].rotations:>10}{added:>11.1f}{held:>13.0f}{running:>9.0f}")
    print(f"peak {peak - baseline:.1f} MiB added to the JVM's {baseline:.1f}; {disk / MIB:.1f} MiB on disk")
    checks = {
        "memory stays under the cap": peak - baseline < CAP_MIB,
        "memory levels off": memory[4] - memory[3] < MAX_GROWTH_MIB,
        "descriptors level off": descriptors[4] <= descriptors[0] + 3,
        "threads level off": threads[4] <= threads[0] + 3,
        "the disk stays within max-size": disk <= 16 * MIB,
        "windows meet": all(abs(a.end - b.start) < 0.0005 for a, b in zip(profiles, profiles[1:])),
    }
    for name, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED':7}{name}")
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
