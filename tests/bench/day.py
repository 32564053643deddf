#!/usr/bin/env python3
"""Times `top` and `view` on a day of 20 instances, beside `go tool pprof -top` for each file.

usage: make bench-day [ARGS='--windows 1440 --profile FILE']

Each window is a copy of one real profile: by default a minute's worth of samples of Tomcat under load.
"""
import argparse
import gzip
import os
import pathlib
import re
import statistics
import subprocess
import tempfile
import time

import browser
import tomcat
from harness import SIGWALK, jdks, run
from pprof_file import MS, SECOND, field, varint
from pprof_reader import fields
from windows import MINUTE, NOON, TIME

INSTANCES = 20
DURATION, STRING = 10, 6


def record_minute(folder: pathlib.Path) -> pathlib.Path:
    """Six seconds at 1 ms have the samples of a minute at the default interval."""
    with tomcat.serve(jdks(17)[0], folder / "tomcat") as server:
        with subprocess.Popen(["wrk", "-t1", "-c4", "-d12s", server.url], stdout=subprocess.DEVNULL):
            time.sleep(5)
            run(SIGWALK, "record", "-p", server.pid, "-i", "1ms", "-d", "6s", "-o", folder / "minute.pb.gz")
    return folder / "minute.pb.gz"


def write_day(source: pathlib.Path, folder: pathlib.Path, windows: int) -> None:
    data = gzip.decompress(source.read_bytes())
    own = fields(data)
    pid = next(text for text in own[STRING] if text.startswith(b"pid: "))
    head, rest = data.split(varint(TIME << 3) + varint(own[TIME][0]) + field(DURATION, own[DURATION][0]), 1)
    for instance in range(1, INSTANCES + 1):
        packed = gzip.compress(rest.replace(field(STRING, pid), field(STRING, b"pid: %d" % instance)), 1)
        (folder / str(instance)).mkdir(parents=True)
        for start in range(NOON, NOON + windows * MINUTE, MINUTE):
            name = time.strftime(f"{instance}/shop.cpu.{instance}.%Y%m%dT%H%M%S.000000Z.pb.gz",
                                 time.gmtime(start // SECOND))
            (folder / name).write_bytes(gzip.compress(head + field(TIME, start) + field(DURATION, MINUTE)) + packed)


def seconds_of(*command: object) -> float:
    start = time.monotonic()
    run(*command, timeout=3600)
    return time.monotonic() - start


def measure_view(day: pathlib.Path, windows: int) -> None:
    driver = browser.start()
    # As for a person, the browser is running already and the files have been written.
    run(SIGWALK, "convert", next(day.glob("*/*")), "-o", day.parent / "first.html")
    browser.load(driver, (day.parent / "first.html").as_uri())
    os.sync()
    start = time.monotonic()
    with subprocess.Popen([SIGWALK, "view", "--open=off", day], text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as view:
        try:
            assert view.stdout
            address, listed = view.stdout.readline(), time.monotonic() - start
            driver.get(address)
            browser.wait(driver, driver.find_element("id", "overview-chart").is_displayed)
            print(f"view: overview {time.monotonic() - start:.2f} s after its start, "
                  f"of which {listed:.2f} s to list files")
            browser.wait(driver, lambda: "from=" in driver.current_url)
            loads = []
            for minute in range(0, windows - 10, max(windows // 5, 1)):
                first = (NOON + minute * MINUTE) // MS
                start = time.monotonic()
                driver.execute_script("history.pushState(arguments[0], '', '?' + arguments[0]);"
                                      "dispatchEvent(new Event('popstate'))", f"from={first}&to={first + 600000}")
                browser.wait(driver, lambda: not driver.find_element("id", "live-note").text)
                browser.wait_for_table(driver)
                loads.append(time.monotonic() - start)
            peak = re.findall(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{view.pid}/status").read_text())[0]
            print(f"view: ten minutes in {statistics.median(loads):.2f} s, at most {max(loads):.2f} s; "
                  f"{int(peak) >> 10} MiB at its peak")
        finally:
            view.terminate()
            driver.quit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=1440, help="of each instance")
    parser.add_argument("--profile", type=pathlib.Path, help="a cpu profile that this sigwalk recorded")
    parser.add_argument("--view-only", action="store_true", help="leave top out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        day = pathlib.Path(name) / "day"
        write_day(options.profile or record_minute(day.parent), day, options.windows)
        files = sorted(day.glob("*/*"))
        print(f"{len(files):,} windows of {files[0].stat().st_size >> 10} KiB", flush=True)
        measure_view(day, options.windows)
        if options.view_only:
            return
        pprof = run("go", "tool", "-n", "pprof").stdout.strip()
        each = statistics.median(seconds_of(pprof, "-top", file) for file in files[:15])
        ours = seconds_of(SIGWALK, "top", day)
        print(f"top: {ours:.1f} s, or {1000 * ours / len(files):.2f} ms a file; go tool pprof -top takes "
              f"{1000 * each:.1f} ms for one, which is {each * len(files) / ours:.1f} times as long")


if __name__ == "__main__":
    main()
