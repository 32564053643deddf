"""Profiles random mixes of workloads, JDKs, collectors and options at 100 us, while starting, stopping and attaching.

A round fails if the JVM crashes, hangs or prints the wrong output, or if a CPU profile's total is not the CPU time
that it covers. A failed round's files are kept. `--seed N --rounds 1` repeats the round with that seed.
"""
import argparse
import dataclasses
import functools
import itertools
import os
import pathlib
import random
import shutil
import subprocess
import sys
import tempfile
import time

import harness
import hosts
import scenarios
import truth

INTERVAL_MS = 0.1
WATCHDOG_SECONDS = 90
# What a total may lack or exceed: the launcher before the agent loads, the exit after it has written, ticks that lag.
SLACK_MS = 200
COLLECTORS = ["Serial", "Parallel", "G1", "Z", "Shenandoah"]
MODES: list[list[str]] = [[], [], [], ["-Xint"], ["-XX:TieredStopAtLevel=1"], ["-XX:-TieredCompilation"]]
WORKLOADS = {
    8: ["ClassChurn", "CompileLoop", "CpuSplit", "DeepRecursion", "DeoptStorm", "ExceptionStorm", "Intrinsics",
        "Megamorphic", "StackOverflowLoop", "ThreadChurn", "TinyCalls", "WallSplit"],
    21: ["VirtualDeepYield", "VirtualParked"],
}


@functools.cache
def collector_flags(jdk: harness.Jdk) -> list[str]:
    flags = [f"-XX:+Use{name}GC" for name in COLLECTORS]
    return [flag for flag in flags if harness.run(jdk.home / "bin/java", flag, "-version", check=False).returncode == 0]


def cpu_ms(pid: int) -> float:
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return 1000 * (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def check_total(path: pathlib.Path, least_ms: float, most_ms: float) -> None:
    total = INTERVAL_MS * harness.weight(harness.read_folded(path))
    if not 0.97 * least_ms - SLACK_MS <= total <= 1.03 * most_ms + SLACK_MS:
        raise AssertionError(f"{path.name} holds {total:.0f} ms, not {least_ms:.0f} to {most_ms:.0f}")


@dataclasses.dataclass
class Round:
    chance: random.Random
    folder: pathlib.Path
    samples: int = 0

    def choose_options(self, jdk: harness.Jdk) -> list[str]:
        others = ["wall", "lock"] + ["alloc"] * (jdk.major >= 11)
        events = ["cpu"] + [event for event in others if self.chance.random() < 0.25]
        engine = self.chance.choice(scenarios.engines() + ["auto"])
        return ["interval=100us", "wall-interval=1ms", f"event={'+'.join(events)}", f"engine={engine}"]

    def record(self, pid: int, flags: list[str]) -> None:
        """One recording of random length, by either pair of commands."""
        out, seconds = self.folder / "part-%e.folded", self.chance.choice([0.01, 0.1, 0.5, 2])
        before, least = cpu_ms(pid), 0.0
        if self.chance.random() < 0.3:
            harness.run(harness.SIGWALK, "record", "-p", pid, *flags, "-d", f"{seconds * 1000:.0f}ms", "-o", out,
                        timeout=WATCHDOG_SECONDS)
        else:
            harness.run(harness.SIGWALK, "start", "-p", pid, *flags, timeout=WATCHDOG_SECONDS)
            started = cpu_ms(pid)
            time.sleep(seconds)
            least = cpu_ms(pid) - started
            harness.run(harness.SIGWALK, "stop", "-p", pid, "-o", out, timeout=WATCHDOG_SECONDS)
        check_total(self.folder / "part-cpu.folded", least, cpu_ms(pid) - before)
        self.samples = hosts.status(pid)["samples"]

    def meddle(self, jvm: "subprocess.Popen[bytes]", options: list[str]) -> None:
        """Goes on into the JVM's exit, after which a command may fail."""
        deadline = time.monotonic() + WATCHDOG_SECONDS
        while not self.has_ended(jvm):
            if time.monotonic() > deadline:
                raise AssertionError("the JVM hangs")
            try:
                self.record(jvm.pid, [f"--{option}" for option in options])
            except AssertionError:
                if not self.has_ended(jvm) and "ok" not in self.output():
                    raise

    @staticmethod
    def has_ended(jvm: "subprocess.Popen[bytes]") -> bool:
        """Leaves it unreaped, so that its CPU time can still be read."""
        return os.waitid(os.P_PID, jvm.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def output(self) -> list[str]:
        return (self.folder / "stdout").read_text().splitlines()

    def run(self) -> None:
        jdk = self.chance.choice(harness.JDKS)
        workload = self.chance.choice([name for since, names in WORKLOADS.items() if since <= jdk.major
                                       for name in names])
        flags = ["-Xmx512m", self.chance.choice(collector_flags(jdk)), *self.chance.choice(MODES)]
        options = self.choose_options(jdk)
        launched = ",".join(["out=whole-%e.folded", *options])
        agent = self.chance.choice([launched, launched, "idle", None])
        print(f"JDK {jdk.major} {workload} {' '.join(flags[1:])} {agent or 'attach'}", end=": ", flush=True)
        sources = [truth.javac_input()] * (workload == "CompileLoop")
        command = jdk.command(workload, self.chance.choice([1, 4, 8]), *sources, agent=agent, flags=flags)
        with (self.folder / "stdout").open("w") as stdout, (self.folder / "stderr").open("w") as stderr, \
                subprocess.Popen(command, cwd=self.folder, stdout=stdout, stderr=stderr) as jvm:
            try:
                self.meddle(jvm, options)
                used_ms = cpu_ms(jvm.pid)
            finally:
                jvm.kill()
        if jvm.returncode != 0 or "ok" not in self.output():
            raise AssertionError(f"the JVM ended with {jvm.returncode} after {self.output()[:12]}")
        if agent == launched:
            check_total(self.folder / "whole-cpu.folded", 0.9 * used_ms, used_ms)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    parser.add_argument("--samples", type=int, default=10**7, help="stop once this many stacks have been taken")
    parser.add_argument("--rounds", type=int, help="or after this many rounds")
    arguments = parser.parse_args()
    samples = failures = 0
    for seed in itertools.islice(itertools.count(arguments.seed), arguments.rounds):
        print(f"seed {seed}", end=" ")
        trial = Round(random.Random(seed), pathlib.Path(tempfile.mkdtemp(prefix=f"sigwalk-torture-{seed}-")))
        try:
            trial.run()
            shutil.rmtree(trial.folder)
            print(f"ok, {samples + trial.samples} samples so far", flush=True)
        except (AssertionError, OSError, subprocess.TimeoutExpired) as failure:
            failures += 1
            print(f"FAILED, see {trial.folder}\n{failure}", flush=True)
        samples += trial.samples
        if samples >= arguments.samples:
            break
    print(f"{samples} samples, {failures} failed rounds")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
