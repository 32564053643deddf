#!/usr/bin/env python3
"""Times the reports on a large profile beside `go tool pprof -top`, and the page in Chromium.
Then reads a day of `wall` windows of 200 threads, beside `gzip -t`, which only expands them.

usage: make bench-reports        (STACKS sets the number of distinct stacks; 200,000 by default)
"""
import os
import pathlib
import random
import statistics
import subprocess
import sys
import tempfile

import browser
from harness import SIGWALK, run
from windows import repeat_window

STACKS = int(os.environ.get("STACKS", 200_000))
DEPTH = 50
FUNCTIONS = 20_000
RUNS = 3
WINDOWS = 1440
SLEEPERS = """
import pathlib, threading, time
def sleep(number):
    pathlib.Path("/proc/thread-self/comm").write_text(f"worker-{number}")
    time.sleep(60)
for number in range(200):
    threading.Thread(target=sleep, args=[number]).start()
"""

# Both end once the browser has painted: WHEN_DRAWN the whole page, CLICK the graph.
WHEN_DRAWN = """
const done = arguments[0];
requestAnimationFrame(() => setTimeout(() => done(performance.now())));
"""
CLICK = """
const [share, row, done] = arguments, canvas = document.getElementById("canvas"), box = canvas.getBoundingClientRect();
const before = location.hash, start = performance.now();
canvas.dispatchEvent(new MouseEvent("click", {clientX: box.x + share * box.width, clientY: box.y + 17 + 19 * row}));
requestAnimationFrame(() => setTimeout(() => done(location.hash === before ? null : performance.now() - start)));
"""


def write_stacks(path: pathlib.Path, count: int) -> None:
    """Each stack leaves an earlier one at a random depth, so the tree branches at every level."""
    chance = random.Random(1)
    names = [f"app.p{i % 50}.C{i // 10}.m{i}" for i in range(FUNCTIONS)]
    recent = [chance.choices(names, k=DEPTH)]
    with path.open("w") as out:
        for number in range(count):
            shared = chance.randrange(1, DEPTH - 3)
            stack = chance.choice(recent)[:shared] + chance.choices(names, k=DEPTH - shared)
            recent[number % 5000:number % 5000 + 1] = [stack]
            out.write(f"{';'.join(stack)} {chance.randrange(1, 10)}\n")


def measure(*command: object) -> tuple[float, float]:
    """The medians of CPU seconds and of peak MiB. GNU time is small, so the peak is the command's own."""
    runs = []
    for _ in range(RUNS):
        done = subprocess.run(["time", "-f", "%U %S %M", *map(str, command)], check=True, text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        user, system, kibibytes = map(float, done.stderr.split()[-3:])
        runs.append((user + system, kibibytes / 1024))
    return statistics.median(seconds for seconds, _ in runs), statistics.median(peak for _, peak in runs)


def measure_commands(folder: pathlib.Path, count: int) -> dict[str, tuple[float, float]]:
    folded, pprof = folder / "in.folded", folder / f"{count}.pb.gz"
    write_stacks(folded, count)
    return {
        "folded to pprof": measure(SIGWALK, "convert", folded, "-o", pprof),
        "pprof to folded": measure(SIGWALK, "convert", pprof, "-o", folded),
        "pprof to HTML": measure(SIGWALK, "convert", pprof, "-o", folder / f"{count}.html"),
        "top": measure(SIGWALK, "top", pprof),
    }


def measure_day(folder: pathlib.Path) -> None:
    """The windows are copies of one real minute."""
    minute = folder / "minute.pb.gz"
    run(SIGWALK, "record", "-e", "wall", "-o", minute, "--", sys.executable, "-c", SLEEPERS)
    hour, day = repeat_window(minute, folder / "hour", WINDOWS // 24), repeat_window(minute, folder / "day", WINDOWS)
    floor = measure("gzip", "-t", *day.iterdir())[0]
    print(f"{WINDOWS:,} windows of wall           CPU s     MiB   ÷ gzip -t   MiB ÷ an hour's")
    commands: dict[str, list[object]] = {
        "top": ["top"],
        "top of 1 s": ["top", "--from", "2025-01-01T12:30:10Z", "--to", "2025-01-01T12:30:11Z"],
        "top of 1 s, by offsets": ["top", "--from", "+1810s", "--to", "+1811s"],
        "top of all but 10 min": ["top", "--from", "+10m"],
        "HTML of 1 s": ["convert", "--from", "+1810s", "--to", "+1811s", "-o", folder / "cut.html"],
        "folded": ["convert", "-o", "-"],
        "diff with an hour": ["diff", hour],
    }
    for what, command in commands.items():
        seconds, peak = measure(SIGWALK, *command, day)
        print(f"{what:30} {seconds:8.2f} {peak:7.0f}   {seconds / floor:9.3f}   "
              f"{peak / measure(SIGWALK, *command, hour)[1]:.1f}", flush=True)


def measure_page(page: pathlib.Path) -> None:
    driver = browser.start()
    loads, zooms = [], []
    try:
        for _ in range(RUNS):
            browser.load(driver, page.as_uri())
            loads.append(driver.execute_async_script(WHEN_DRAWN))
            for share, row in (0.5, 1), (0.3, 3), (0.5, 0), (0.6, 8), (0.4, 14), (0.5, 0):
                zooms.append(driver.execute_async_script(CLICK, share, row))
                browser.wait_for_table(driver)
    finally:
        driver.quit()
    zooms = [zoom for zoom in zooms if zoom is not None]
    print(f"page of {page.stat().st_size / 2**20:.1f} MiB: drawn in {statistics.median(loads):.0f} ms; "
          f"{len(zooms)} zooms, median {statistics.median(zooms):.0f} ms, slowest {max(zooms):.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        small, large = measure_commands(folder, STACKS // 10), measure_commands(folder, STACKS)
        peer = measure(run("go", "tool", "-n", "pprof").stdout.strip(), "-top", folder / f"{STACKS}.pb.gz")
        print(f"{STACKS:,} stacks of {DEPTH} frames      CPU s     MiB   ÷ pprof's    ÷ a tenth of the stacks")
        print(f"{'go tool pprof -top':30} {peer[0]:8.2f} {peer[1]:7.0f}")
        for what, (seconds, peak) in large.items():
            print(f"{what:30} {seconds:8.2f} {peak:7.0f}   {seconds / peer[0]:.2f} {peak / peer[1]:.2f}    "
                  f"{seconds / small[what][0]:.1f} {peak / small[what][1]:.1f}", flush=True)
        measure_page(folder / f"{STACKS}.html")
        measure_day(folder)


if __name__ == "__main__":
    main()
