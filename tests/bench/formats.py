"""Times the JFR reader beside async-profiler's converter, and tries the gate on real runs.

usage: make bench-formats ARGS='jfr gate' PEER=.../libasyncProfiler.so CONVERTER=.../jfr-converter.jar
"""
import argparse
import concurrent.futures
import os
import pathlib
import statistics
import subprocess
import tempfile
import time

from harness import BUILD, ROOT, SIGWALK, jdks, run

MEGABYTES = 100
RUNS = 5
# Ours, with or without the time of each sample, and the converter's nearest. Only its heat map has times.
OUTPUTS = (("collapsed", "off", "collapsed"), ("pb.gz", "off", "pb.gz"), ("pb.gz", "on", "pb.gz"),
           ("html", "off", "html"), ("html", "on", "heatmap"))


def measure(*command: object) -> tuple[float, float, float, float]:
    """The median seconds, their spread as a share, and the medians of CPU seconds and peak MiB."""
    runs = [list(map(float, run("time", "-f", "%e %U %S %M", *command).stderr.split()[-4:])) for _ in range(RUNS)]
    seconds = sorted(each[0] for each in runs)
    middle = statistics.median(seconds)
    return (middle, (seconds[-1] - seconds[0]) / middle, statistics.median(each[1] + each[2] for each in runs),
            statistics.median(each[3] for each in runs) / 1024)


def record(folder: pathlib.Path, writer: str, megabytes: int) -> pathlib.Path:
    """javac's allocations, until there are enough of them."""
    jdk, path, repository = jdks(25)[0], folder / f"{writer}-{megabytes}.jfr", folder / f"repository-{megabytes}"
    sources = folder / "sources"
    sources.mkdir(exist_ok=True)
    for name in (ROOT / "tests/workloads/javac-input.txt").read_text().split():
        (sources / name).write_bytes((ROOT / "tests/workloads" / name).read_bytes())
    flags = [f"-agentpath:{os.environ['PEER']}=start,alloc=1k,jstackdepth=64,file={path}"] if writer == "peer" else [
        f"-XX:StartFlightRecording=filename={path},jdk.ObjectAllocationSample#throttle=off",
        f"-XX:FlightRecorderOptions=repository={repository}", "-XX:TLABSize=4k", "-XX:-ResizeTLAB"]
    with subprocess.Popen(jdk.command("CompileLoop", 3600, sources, flags=flags), stdout=subprocess.DEVNULL) as java:
        # async-profiler writes its stacks only at the end.
        while sum(file.stat().st_size for file in [*repository.glob("*/*"), *folder.glob(path.name)]) < \
                megabytes * (0.4e6 if writer == "peer" else 0.97e6):
            time.sleep(0.02)
        java.terminate()
    return path


def jfr(folder: pathlib.Path) -> None:
    java = jdks(25)[0].home / "bin/java"
    for writer in "jdk", "peer":
        small, large = (record(folder, writer, megabytes) for megabytes in (MEGABYTES // 10, MEGABYTES))
        print(f"{writer}'s file of {large.stat().st_size / 1e6:.0f} MB, and one of {small.stat().st_size / 1e6:.0f} MB")
        for ending, times, kind in OUTPUTS:
            out = folder / f"out.{ending}"
            tenth, ours = (measure(SIGWALK, "convert", path, "--event", "alloc", "--times", times, "-o", out)
                           for path in (small, large))
            theirs = measure(java, "-jar", os.environ["CONVERTER"], "--alloc", "--total", "-o", kind, large, out)
            growth = ours[0] / tenth[0] / (large.stat().st_size / small.stat().st_size)
            print(f"  to {ending:9} times {times:3} " + "; ".join(
                f"{name} {seconds:.2f} s (spread {spread:.0%}), {cpu:.2f} CPU s, {peak:.0f} MiB"
                for name, (seconds, spread, cpu, peak) in (("ours", ours), ("converter", theirs))) +
                f"; {theirs[0] / ours[0]:.1f} times as fast; time per byte {growth:.2f} of the small one's", flush=True)


SLOW_CORE = 1 / 1.3  # more rounds stand for it


def gate(folder: pathlib.Path, pairs: int, seconds: float, interval: str) -> None:
    program, started = BUILD / "native/ten_parts", time.monotonic()
    run(program, 4000)
    rounds = round(4000 * seconds / (time.monotonic() - started))

    def profile(number: int, percent: int, speed: float = 1) -> pathlib.Path:
        path = folder / f"{number}-{percent}-{speed}.pb.gz"
        run(SIGWALK, "record", *interval.split(), "-o", path, "--", program, round(rounds / speed), percent)
        return path

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        same, slower, slow_same, slow_slower = (
            list(pool.map(profile, range(pairs + 1), [percent] * (pairs + 1), [speed] * (pairs + 1)))
            for speed in (1, SLOW_CORE) for percent in (0, 50))
    for what, news in (("no change", same[1:]), ("a tenth 50% slower", slower[1:]),
                       ("no change, all 30% slower", slow_same[1:]), ("a tenth 50% slower than that", slow_slower[1:])):
        trips = [run(SIGWALK, "diff", old, new, "--fail-above", "20%", check=False).returncode
                 for old, new in zip(same, news)]
        print(f"{what}: {trips.count(3)} of {pairs} pairs trip, in runs of {seconds} s with '{interval}'")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["jfr", "gate"])
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--options", default="--engine perf -i 500us", help="for sigwalk record")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if "jfr" in arguments.parts:
            jfr(pathlib.Path(name))
        if "gate" in arguments.parts:
            gate(pathlib.Path(name), arguments.pairs, arguments.seconds, arguments.options)


if __name__ == "__main__":
    main()
