"""What the tests of continuous profiling share: hosts that stay up, and ways to watch them."""
import bisect
import contextlib
import dataclasses
import http.client
import os
import pathlib
import re
import signal
import subprocess
import sys
import threading
import time

from harness import LIBRARY, SIGWALK, TIMEOUT, Case, jdks, run
from pprof_reader import Profile

# A native host that runs each line it is sent, answers with `result`, and burns CPU in between.
PUPPET = """
import os, select, sys
busy = True
while True:
    while busy and not select.select([0], [], [], 0)[0]:
        sum(range(20000))
    result, line = None, sys.stdin.readline()
    if not line:
        break
    exec(line)
    print(result, flush=True)
"""


def wait_for(condition):
    """Returns the first true value that `condition` gives."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def cpu_seconds(pid):
    """By the kernel's CPU clock for the process."""
    return time.clock_gettime(~pid << 3 | 2)


class CpuLog:
    """Reads a process's CPU clock all the time, to tell later how much a stretch of wall time held."""

    def __init__(self, pid):
        self.pid, self.times, self.cpu = pid, [time.time()], [cpu_seconds(pid)]
        self.stopped = threading.Event()
        self.thread = threading.Thread(target=self._watch, daemon=True)
        self.thread.start()

    def _watch(self):
        while not self.stopped.wait(0.005):
            self.cpu.append(cpu_seconds(self.pid))
            self.times.append(time.time())

    def stop(self):
        self.stopped.set()
        self.thread.join()

    def bounds(self, start, end):
        """The least and the most that the readings allow."""
        first, last = (min(bisect.bisect(self.times, moment), len(self.times) - 1) for moment in (start, end))
        return self.cpu[last - 1] - self.cpu[first], self.cpu[last] - self.cpu[max(first - 1, 0)]


def windows(folder, event="cpu"):
    return sorted(folder.glob(f"*.{event}.*.pb.gz"))


def merged(folder):
    """All that sigwalk can read in a directory, journals included."""
    out = folder.with_name(folder.name + ".pb.gz")
    run(SIGWALK, "convert", folder, "-o", out)
    return Profile(out)


@dataclasses.dataclass
class Loss:
    cpu: float
    wall: float


def kill_after(seconds, folder, every):
    """Kills a JVM that has been profiling for so long, checks that every file opens, and tells what is missing."""
    command = jdks(17)[0].command("CpuSplit", 1000, agent=f"dir={folder},every={every}")
    with subprocess.Popen(command) as process:
        try:
            wait_for(lambda: folder.exists() and any(folder.glob("[!.]*")))
            time.sleep(seconds)
        finally:
            os.kill(process.pid, signal.SIGKILL)
        now, usage = time.time(), os.wait4(process.pid, 0)[2]
    for path in folder.glob("[!.]*"):
        run(SIGWALK, "top", path) if path.suffix == ".journal" else Profile(path)
    run(SIGWALK, "top", folder)
    found = merged(folder)
    return Loss(usage.ru_utime + usage.ru_stime - found.cpu, now - found.end)


class Host:
    """A running process with sigwalk in it."""

    def __init__(self, process, log):
        self.process, self.pid, self.log = process, process.pid, log

    def do(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(TIMEOUT)

    def messages(self):
        """What sigwalk has logged, but for the port that it picked."""
        return [line for line in self.log.read_text().splitlines() if "listening on" not in line]

    @property
    def port(self):
        return int(wait_for(lambda: re.search(r"listening on http://127.0.0.1:(\d+)/", self.log.read_text()))[1])

    def get(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        try:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def serving_threads(self):
        count = 0
        for path in pathlib.Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(OSError):
                count += (path / "comm").read_text() == "sigwalk-http\n"
        return count

    def metric(self, name):
        return float(re.search(rf"^sigwalk_{name} (\S+)$", self.get("/metrics").body.decode(), re.M)[1])


def environment(**extra):
    """Without this machine's proxies, or settings meant for another sigwalk."""
    return {name: value for name, value in os.environ.items()
            if not re.match(r"(?i).*_proxy$|SIGWALK_|OTEL_", name)} | extra


class HostCase(Case):
    def setUp(self):
        super().setUp()
        self.dir = self.tmp / "profiles"
        self.hosts = 0

    def launch(self, command, **variables):
        self.hosts += 1
        log = self.tmp / f"host-{self.hosts}.log"
        # Through a pipe, as a test may limit the size of the files that the host writes.
        reader, writer = os.pipe()
        self.start(["cat"], stdin=reader, stdout=self.enterContext(log.open("w")))
        process = self.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=writer, cwd=self.tmp,
                             env=environment(**variables))
        os.close(reader)
        os.close(writer)
        return Host(process, log)

    def puppet(self, options, **variables):
        host = self.launch([sys.executable, "-Sc", PUPPET], LD_PRELOAD=str(LIBRARY), SIGWALK_OPTIONS=options,
                           **variables)
        self.assertEqual(host.do("result = 'up'"), "up", host.messages())
        return host

    def refusal(self, options, **variables):
        """What a JVM says of options that it cannot start with."""
        done = run(*jdks(17)[0].command("CpuSplit", 0, agent=options), check=False, env=environment(**variables))
        self.assertNotEqual(done.returncode, 0)
        return done.stderr

    def assert_no_gaps(self, profiles):
        for earlier, later in zip(profiles, profiles[1:]):
            self.assertAlmostEqual(earlier.end, later.start, delta=0.0005)
