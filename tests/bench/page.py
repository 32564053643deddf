#!/usr/bin/env python3
"""Measures the page of an hour's samples on two cores, in Chromium and Firefox.

usage: make bench-page        (PROFILE names a profile or directory to use instead of a fresh recording)

The recording is 720,000 samples of javac, taken in less than an hour at a shorter interval. Its stacks are deep and few
repeat, which is harder than a server.
"""
import os
import pathlib
import re
import statistics
import subprocess
import tempfile
import time

import browser
from harness import SIGWALK, WORKLOADS, jdks, run

RUNS = 5
SAMPLES, INTERVAL_US = 720_000, 250

# Both end once the browser has painted all of it.
WHEN_DRAWN = """
const done = arguments[0];
requestAnimationFrame(() => setTimeout(() => done(performance.now())));
"""
SELECT = """
const [first, last, done] = arguments, heat = document.getElementById("heat");
const key = (key, shiftKey) => heat.dispatchEvent(new KeyboardEvent("keydown", {key, shiftKey, bubbles: true}));
const painted = then => requestAnimationFrame(() => setTimeout(then));
heat.focus();
key("Home");
for (let column = 0; column < last; column++)
    key("ArrowRight", column >= first);
painted(() => {
    const start = performance.now();
    const finish = () => document.getElementById("table").ariaBusy === "true" ? setTimeout(finish)
        : painted(() => done([graph, performance.now() - start]));
    let graph;
    key("Enter");
    painted(() => (graph = performance.now() - start, finish()));
});
"""


def record(folder: pathlib.Path) -> pathlib.Path:
    """Two processes, so that two cores are busy."""
    seconds = SAMPLES * INTERVAL_US / 1e6 / 2
    options = f"dir={folder / 'windows'},every=5s,engine=perf,interval={INTERVAL_US}us"
    for process in [subprocess.Popen(jdks()[-1].command("CompileLoop", seconds, WORKLOADS, agent=options),
                                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(2)]:
        process.wait()
    return folder / "windows"


def summary(values: list[float]) -> str:
    return f"{statistics.median(values):.0f} ms ({min(values):.0f} to {max(values):.0f})"


def measure(page: pathlib.Path) -> None:
    for kind in browser.chromium, browser.firefox:
        driver, loads = browser.start(kind), []
        selections: dict[int, list[list[float]]] = {1: [], 10: [], 80: []}
        try:
            for _ in range(RUNS):
                browser.load(driver, page.as_uri())
                loads.append(driver.execute_async_script(WHEN_DRAWN))
                for columns, times in selections.items():
                    times.append(driver.execute_async_script(SELECT, 5, 5 + columns))
            notice = re.findall("To keep.*", driver.find_element("id", "header").text)
        finally:
            driver.quit()
        print(f"{kind.__name__}: drawn in {summary(loads)}")
        for columns, times in selections.items():
            print(f"  {columns:2} columns: graph in {summary([graph for graph, _ in times])}, "
                  f"table too in {summary([whole for _, whole in times])}", flush=True)
    print(*notice)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        page = pathlib.Path(name, "page.html")
        source = os.environ.get("PROFILE") or record(page.parent)
        print(run(SIGWALK, "top", source, "-n", 1).stdout.splitlines()[1])
        start = time.monotonic()
        run(SIGWALK, "convert", source, "-o", page)
        print(f"a page of {page.stat().st_size / 1e6:.1f} MB, made in {time.monotonic() - start:.1f} s", flush=True)
        measure(page)


if __name__ == "__main__":
    main()
