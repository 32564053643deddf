"""Hosts that do as a test tells them, and ways to wait for them."""
import collections
import contextlib
import json
import os
import pathlib
import re
import subprocess
import time
import unittest

from harness import BUILD, LIBRARY, SIGWALK, TIMEOUT, read_folded, run, weight

OBEDIENT = BUILD / "hosts/obedient"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
needs_root = unittest.skipUnless(os.getuid() == 0, "needs root")


def preloaded(options):
    return os.environ | {"LD_PRELOAD": str(LIBRARY), "SIGWALK_OPTIONS": options}


def wait_for(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("waited in vain")
        time.sleep(0.01)
    return value


def status(pid):
    return json.loads(run(SIGWALK, "status", "-p", pid, "--json").stdout)


def cpu_ms(pid):
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return 1000 * (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def tell(host, order=""):
    """Gives a host a line, and returns its answer."""
    host.stdin.write(order + "\n")
    host.stdin.flush()
    return host.stdout.readline().strip()


def share(path, function):
    """The weight of a function in a folded file."""
    return weight(read_folded(path), function)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


Footprint = collections.namedtuple("Footprint", "descriptors threads resident_kib")


def footprint(pid):
    resident = re.search(r"RssAnon:\s+(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1]
    tasks = list(pathlib.Path(f"/proc/{pid}/task").iterdir())
    descriptors = len(os.listdir(f"/proc/{pid}/fd"))
    for task in tasks:
        with contextlib.suppress(OSError):
            # It keeps the table of sigwalk's own threads.
            if (task / "comm").read_text() == "sigwalk\n":
                descriptors += len(os.listdir(task / "fd"))
    return Footprint(descriptors, len(tasks), int(resident))


def hide_libraries():
    """Shell commands for a private mount namespace, after which the libraries that we need are empty files."""
    paths = re.findall(r"=> (\S*/lib(?:urcu|unwind|lzma)\S*)", run("/sbin/ldconfig", "-p").stdout)
    return "; ".join(f"mount --bind /dev/null {path}" for path in sorted(set(map(os.path.realpath, paths))))
