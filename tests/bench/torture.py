"""Profiles random mixes of hosts, events and outputs at 100 us, while attaching, starting, stopping and scraping.

A round fails if the host crashes, hangs or prints the wrong output, or if a CPU profile's total is not the CPU time
that it covers. A failed round's files are kept. `--seed N --rounds 1` repeats the round with that seed.
"""
import argparse
import contextlib
import dataclasses
import functools
import http.client
import itertools
import json
import os
import pathlib
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time

import harness
import hosts
import native_soak
import scenarios
import truth
import unsuspecting
from always_on import environment
from collector import Collector
from hosts import cpu_ms
from pprof_reader import Profile
from pyroscope import STALL, Pyroscope

WATCHDOG_SECONDS = 150
# What a total may lack or exceed: the launcher before the agent loads, the exit after it has written, ticks that lag.
SLACK_MS = 200
COLLECTORS = ["Serial", "Parallel", "G1", "Z", "Shenandoah"]
MODES: list[list[str]] = [[], [], [], ["-Xint"], ["-XX:TieredStopAtLevel=1"], ["-XX:-TieredCompilation"]]
OPENJ9_COLLECTORS = ["gencon", "balanced", "optthruput", "optavgpause"]
OPENJ9_MODES: list[list[str]] = [[], [], [], ["-Xint"], ["-Xjit:count=10"], ["-Xss96k"]]
WORKLOADS = {
    8: ["ClassChurn", "CompileLoop", "CpuSplit", "DeepRecursion", "DeoptStorm", "ExceptionStorm", "Intrinsics",
        "Megamorphic", "StackOverflowLoop", "ThreadChurn", "TinyCalls", "WallSplit"],
    21: ["VirtualDeepYield", "VirtualParked"],
}
EVENTS = ["wall", "lock", "malloc", "page-faults"] + ["context-switches"] * (os.geteuid() == 0)
FASTEST = ["interval=100us", "wall-interval=1ms", "alloc-interval=16k", "malloc-interval=16k"]


@functools.cache
def collector_flags(jdk: harness.Jdk) -> list[str]:
    flags = [f"-Xgcpolicy:{name}" for name in OPENJ9_COLLECTORS] if jdk.variant == harness.OPENJ9 else \
        [f"-XX:+Use{name}GC" for name in COLLECTORS]
    return [flag for flag in flags if harness.run(jdk.home / "bin/java", flag, "-version", check=False).returncode == 0]


def check_total(paths: list[pathlib.Path], least_ms: float, most_ms: float) -> None:
    total = json.loads(harness.run(harness.SIGWALK, "top", "--json", "-n", 1, *paths).stdout)["total"] / 1e6
    if not 0.97 * least_ms - SLACK_MS <= total <= 1.03 * most_ms + SLACK_MS:
        raise AssertionError(f"{paths[0].name} holds {total:.0f} ms, not {least_ms:.0f} to {most_ms:.0f}")


@dataclasses.dataclass
class Host:
    title: str
    command: list[str]
    events: list[str]
    is_java: bool = False
    last_word: str = ""  # what it prints if all went well
    ends_after: float = 0  # seconds, if it must be told to


def java_host(chance: random.Random, seconds: int, is_openj9: bool) -> Host:
    jdk = harness.openj9() if is_openj9 else chance.choice(harness.JDKS + harness.more_jdks("22", "26", "27"))
    workload = chance.choice([name for since, names in WORKLOADS.items() if since <= jdk.major for name in names])
    flags = ["-Xmx512m", chance.choice(collector_flags(jdk)), *chance.choice(OPENJ9_MODES if is_openj9 else MODES)]
    sources = [truth.javac_input()] * (workload == "CompileLoop")
    return Host(f"JDK {jdk} {workload} {' '.join(flags[1:])}", jdk.command(workload, seconds, *sources, flags=flags),
                EVENTS + ["alloc"] * (jdk.major >= 11), is_java=True, last_word="ok")


def native_host(chance: random.Random, seconds: int, folder: pathlib.Path) -> Host:
    if chance.random() < 0.4:
        place = chance.choice(["malloc", "dlopen", "forks", "registers"])
        return Host(place, [str(unsuspecting.PROGRAM), place, str(unsuspecting.PLUGIN)], EVENTS, last_word="fine",
                    ends_after=seconds)
    name, command = chance.choice(list(native_soak.programs(seconds, folder).items()))
    return Host(name, list(map(str, command)), EVENTS)


@dataclasses.dataclass
class Round:
    chance: random.Random
    folder: pathlib.Path
    is_openj9: bool = False
    samples: int = 0
    longest_recording: float = 0  # seconds

    def choose_options(self, host: Host, engine: str) -> list[str]:
        events = ["cpu"] + [event for event in host.events if self.chance.random() < 0.2]
        return [*FASTEST, f"event={'+'.join(events)}", f"engine={engine}"]

    def choose_outputs(self, servers: contextlib.ExitStack) -> list[str]:
        """A server that stalls is a sink that is stuck."""
        outputs = ["dir=windows", "listen=0,allow=wall+lock+malloc"]
        if self.chance.random() < 0.5:
            script = self.chance.choice([[], [500, 429], [STALL] * 1000])
            outputs.append(f"push={servers.enter_context(Pyroscope(script)).up().url}")
        if self.chance.random() < 0.3:
            outputs.append(f"otlp={servers.enter_context(Collector()).url}")
        chosen = [output for output in outputs if self.chance.random() < 0.6]
        return chosen + [f"every={self.chance.choice(['20ms', '300ms'])}"] * bool(chosen)

    def scrape(self, address: str) -> None:
        connection = http.client.HTTPConnection(address, timeout=WATCHDOG_SECONDS)
        with contextlib.closing(connection):
            route = self.chance.choice(["profile", "wall", "mutex", "malloc"])
            connection.request("GET", f"/debug/pprof/{route}?seconds=0.1")
            response = connection.getresponse()
            assert response.status == 200, response.read()
            Profile(response.read())

    def record(self, pid: int, flags: list[str]) -> None:
        """One recording of random length, by either pair of commands."""
        out, seconds = self.folder / "part-%e.pb.gz", self.chance.choice([0.01, 0.1, 0.5, self.longest_recording])
        before, least = cpu_ms(pid), 0.0
        if self.chance.random() < 0.3:
            harness.run(harness.SIGWALK, "record", "-p", pid, *flags, "-d", f"{seconds * 1000:.0f}ms", "--lines=off",
                        "-o", out, timeout=WATCHDOG_SECONDS)
        else:
            # The host's own recording may yet start, and would then be the newest.
            number = harness.run(harness.SIGWALK, "start", "-p", pid, *flags, timeout=WATCHDOG_SECONDS).stdout.strip()
            started = cpu_ms(pid)
            time.sleep(seconds)
            least = cpu_ms(pid) - started
            harness.run(harness.SIGWALK, "stop", "-p", pid, "--id", number, "--lines=off", "-o", out,
                        timeout=WATCHDOG_SECONDS)
        check_total([self.folder / "part-cpu.pb.gz"], least, cpu_ms(pid) - before)
        self.samples = hosts.status(pid)["samples"]
        for address in re.findall(r"listening on http://(.*)/", (self.folder / "stderr").read_text()):
            self.scrape(address)

    def meddle(self, process: "subprocess.Popen[bytes]", host: Host, options: list[str]) -> None:
        """Goes on into the host's exit, during which a command may fail."""
        started = time.monotonic()
        while not self.ends_within(process, 0):
            if time.monotonic() > started + WATCHDOG_SECONDS:
                raise AssertionError("the host hangs")
            if host.ends_after and time.monotonic() > started + host.ends_after:
                os.kill(process.pid, signal.SIGTERM)
            try:
                self.record(process.pid, [f"--{option}" for option in options])
            except (AssertionError, OSError, http.client.HTTPException):
                # A native host's last word stays in its buffer until the exit.
                if not self.has_finished(host) and not self.ends_within(process, 5 * (not host.is_java)):
                    raise

    @staticmethod
    def ends_within(process: "subprocess.Popen[bytes]", seconds: float) -> bool:
        """Leaves it unreaped, so that its CPU time can still be read."""
        deadline = time.monotonic() + seconds
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.01)
        return True

    def has_finished(self, host: Host) -> bool:
        return host.last_word in (self.folder / "stdout").read_text().split()

    def run(self, servers: contextlib.ExitStack) -> None:
        engine = self.chance.choice(scenarios.engines() + ["auto"])
        # Timers fire no faster than the kernel ticks, so most of the time goes to perf.
        seconds = self.chance.choice([4, 30, 50] if engine == "perf" else [1, 1, 4])
        self.longest_recording = max(2, seconds / 5)
        host = java_host(self.chance, seconds, self.is_openj9) if self.is_openj9 or self.chance.random() < 0.6 else \
            native_host(self.chance, seconds, self.folder)
        options, way = self.choose_options(host, engine), self.chance.choice(["launch", "launch", "idle", "attach"])
        if self.is_openj9 and way != "launch":
            options = [option.replace("+alloc", "") for option in options]
        outputs = ["out=whole-%e.pb.gz", *self.choose_outputs(servers)] if way == "launch" else []
        agent = ",".join(outputs + options) if outputs else "idle"
        print(f"{host.title}, {way} {','.join(outputs[1:] + options[len(FASTEST):])}", end=": ", flush=True)
        command, env = host.command, environment()
        if way != "attach" and host.is_java and self.chance.random() < 0.7:
            command = [command[0], f"-agentpath:{harness.LIBRARY}={agent}", *command[1:]]
        elif way != "attach":
            env |= {"LD_PRELOAD": str(harness.LIBRARY), "SIGWALK_OPTIONS": agent}
        with (self.folder / "stdout").open("w") as stdout, (self.folder / "stderr").open("w") as stderr, \
                subprocess.Popen(command, cwd=self.folder, stdout=stdout, stderr=stderr, env=env) as process:
            try:
                self.meddle(process, host, options)
                used_ms = cpu_ms(process.pid)
            finally:
                process.kill()
        if process.returncode != 0 or (host.last_word and not self.has_finished(host)):
            raise AssertionError(f"the host ended with {process.returncode}")
        # Its sinks go on working after the last sample.
        least_ms = (0.9 if len(outputs) == 1 else 0.6) * used_ms
        if outputs:
            check_total([self.folder / "whole-cpu.pb.gz"], least_ms, used_ms)
        if "dir=windows" in outputs:
            whole = Profile(self.folder / "whole-cpu.pb.gz").cpu * 1000
            check_total(sorted((self.folder / "windows").glob(f"*.cpu.{process.pid}.*")), whole, whole)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    parser.add_argument("--samples", type=int, default=3 * 10**7, help="stop once this many stacks have been taken")
    parser.add_argument("--rounds", type=int, help="or after this many rounds")
    parser.add_argument("--openj9", action="store_true", help="every host is the JVM that OPENJ9_HOME names")
    arguments = parser.parse_args()
    samples = failures = 0
    for seed in itertools.islice(itertools.count(arguments.seed), arguments.rounds):
        print(f"seed {seed}", end=" ")
        trial = Round(random.Random(seed), pathlib.Path(tempfile.mkdtemp(prefix=f"sigwalk-torture-{seed}-")),
                      arguments.openj9)
        try:
            with contextlib.ExitStack() as servers:
                trial.run(servers)
            shutil.rmtree(trial.folder, ignore_errors=True)
            print(f"ok, {samples + trial.samples} samples so far", flush=True)
        except (AssertionError, OSError, http.client.HTTPException, subprocess.TimeoutExpired) as failure:
            failures += 1
            print(f"FAILED, see {trial.folder}\n{failure!r}", flush=True)
        samples += trial.samples
        if samples >= arguments.samples:
            break
    print(f"{samples} samples, {failures} failed rounds")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
