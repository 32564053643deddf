"""The wall time that a profiler takes from a JVM: at its start and exit, and in an attach."""
import pathlib
import statistics
import subprocess
import tempfile
import time

import harness
from cost import modes
from cost.rounds import above, alternate, cell, heading, row

STARTS_IN_A_ROUND = 7


def start_and_exit(jdk: harness.Jdk, rounds: int) -> None:
    def measure(mode: str) -> tuple[float, float]:
        with tempfile.TemporaryDirectory() as folder, modes.MODES[mode](pathlib.Path(folder), True) as setup:
            command = jdk.command("Empty", flags=setup.flags)
            started = time.perf_counter()
            # A timeout would have Python poll for the exit.
            done = harness.run("time", "-f", "%M", *command, timeout=None)
            return 1e3 * (time.perf_counter() - started), int(done.stderr.split()[-1]) / 1024

    runs = alternate(measure, ("out", "collapsed", modes.NEITHER), STARTS_IN_A_ROUND * rounds)
    heading(f"Added to start and exit, JDK {jdk}", "sigwalk", "async-profiler", "Ratio")
    for place, title in enumerate(("Wall time, ms", "Peak memory, MiB")):
        ours, peers = (above((run[place] for run in runs[mode]), (run[place] for run in runs[modes.NEITHER]))
                       for mode in ("out", "collapsed"))
        # One start varies by more than sigwalk adds, so a round's ratio is that of its medians.
        ratios = [statistics.median(ours[first::rounds]) / statistics.median(peers[first::rounds])
                  for first in range(rounds)]
        row(title, cell(ours), cell(peers), cell(ratios, 2))


def attach_pause(jdk: harness.Jdk, rounds: int) -> None:
    def longest_pause(mode: str) -> float:
        command = jdk.command("ManyClasses", 20000, flags=["-XX:+EnableDynamicAgentLoading"])
        pipe = subprocess.PIPE
        with (tempfile.TemporaryDirectory() as folder, modes.MODES[mode](pathlib.Path(folder), True) as setup,
              subprocess.Popen(command, text=True, stdin=pipe, stdout=pipe) as process):
            assert process.stdout
            process.stdout.readline()
            if setup.attacher:
                harness.run(*setup.attacher, process.pid, "-d", "1s")
            else:
                time.sleep(1)
            return float(harness.truth(process.communicate()[0])["longestPauseMillis"])

    pauses = alternate(longest_pause, ("attach", modes.NEITHER), rounds)
    heading(f"With 20,000 classes, JDK {jdk}", "During an attach", "Without one")
    row("Longest pause, ms", *map(cell, pauses.values()))
