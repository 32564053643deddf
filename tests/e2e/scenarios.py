"""Runs the programs of tests/hosts with the library preloaded."""
import functools
import os
import pathlib
import resource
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
