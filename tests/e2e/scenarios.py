"""Runs the programs of tests/hosts with the library preloaded."""
import contextlib
import functools
import os
import pathlib
import resource
import subprocess
import tempfile
import unittest

import harness


def profile(folder, program, scenario, options, prefix=(), variables=None, **run_options):
    """Returns the finished process and its stacks, of the first event if there are several."""
    settings = {"LD_PRELOAD": harness.LIBRARY, "SIGWALK_OPTIONS": f"out={folder}/%e-%p.folded,{options}"}
    for old in pathlib.Path(folder).glob("*.folded"):
        old.unlink()
    done = harness.run(*prefix, "env", *(f"{name}={value}" for name, value in (settings | (variables or {})).items()),
                       harness.BUILD / "hosts" / program, scenario, **run_options)
    files = sorted(pathlib.Path(folder).glob("*.folded"))
    return done, harness.read_folded(files[0]) if files else {}


def requests(folder, request_us, sleep_us, cpu_ms, options=""):
    """Returns each step's share in per cent, the process's CPU time and the stacks. No sleep means one to a tick."""
    done, stacks = profile(folder, "spending", "requests", options,
                           variables={"REQUEST_US": request_us, "SLEEP_US": sleep_us, "BUSY_MS": cpu_ms})
    steps = [harness.weight(stacks, f"step_{number}") for number in range(1, 6)]
    return [100 * step / max(sum(steps), 1) for step in steps], harness.truth(done.stdout)["process"], stacks


@contextlib.contextmanager
def busy_cores(count=len(os.sched_getaffinity(0))):
    hogs = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def children_cpu_ms():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (usage.ru_utime + usage.ru_stime)


@functools.cache
def engines():
    """Those that this machine allows."""
    with tempfile.TemporaryDirectory() as folder:
        done, _ = profile(folder, "signals", "unblock", "engine=perf", check=False)
    return ["timer"] if "perf_event_open" in done.stderr else ["timer", "perf"]


def need_perf():
    if "perf" not in engines():
        raise unittest.SkipTest("needs perf events")


def need_kernel_frames():
    need_perf()
    if os.geteuid() != 0 and int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 1:
        raise unittest.SkipTest("needs leave to sample the kernel")
