"""Prints how whole and how true stacks are on AArch64, from a release's tarball and in the system emulator.

It fails if a workload has over 0.5% broken or 0.05% wrong. Seconds are the emulated machine's, and take far longer.
"""
import argparse
import collections
import concurrent.futures
import os
import pathlib
import shlex
import sys
import tempfile
from typing import NamedTuple, Sequence

import arm
import harness
import inlining
import release
import score
import truth

MOST_WRONG = 0.05  # per cent
# Timers would give too few stacks to tell a half per cent.
OPTIONS = "threads,engine=perf,interval=500us"


class Outcome(NamedTuple):
    name: str
    samples: int
    broken: float
    wrong: float
    remark: str

    def is_met(self) -> bool:
        return self.samples > 0 and self.broken <= truth.MOST_BROKEN and self.wrong <= MOST_WRONG


def judge_workload(workload: truth.Workload, out: pathlib.Path) -> Outcome:
    stacks = {stack: count for stack, count in harness.read_folded(out).items() if score.WORKER.match(stack[0])}
    marked = collections.Counter({stack: count for stack, count in stacks.items() if truth.is_marked(stack)})
    wrong = collections.Counter({stack: count for stack, count in stacks.items() if workload.is_wrong(stack)})
    total = sum(stacks.values()) if harness.weight(stacks, workload.sign) else 0
    examples = [f"{count}: {';'.join(stack[1:3])}...{';'.join(stack[-4:])}"
                for stack, count in marked.most_common(2) + wrong.most_common(2)]
    return Outcome(workload.name, total, 100 * marked.total() / max(total, 1), 100 * wrong.total() / max(total, 1),
                   " ".join(examples))


def judge_oracle(seed: int, out: pathlib.Path) -> Outcome:
    shares = inlining.judge(seed, out)
    others = ", ".join(f"{shares[name]:.1f}% {name}" for name in ("wrong_caller", "misattributed", "uncertain"))
    return Outcome(f"oracle {seed}", int(shares["samples"]), shares["broken"], shares["wrong"], others)


def measure(machine: arm.Machine, tree: pathlib.Path, major: int, workloads: Sequence[truth.Workload],
            seeds: Sequence[int], seconds: float, out: pathlib.Path, flags: Sequence[str] = ()) -> list[Outcome]:
    """`tree` is the release, unpacked."""
    jdk = arm.jdk(major)
    native = release.compile_c(release.ARM_CC, harness.ROOT / "tests/walker/pingpong.c", out / "native/libpingpong.so",
                               "-shared", "-mbranch-protection=standard", *release.jni_includes())

    def agent(name: object) -> list[str]:
        return [f"-agentpath:{tree}/lib/libsigwalk.so=out={name}.folded,{OPTIONS}", *flags]

    workloads = [each for each in workloads if major >= each.since]
    commands = [each.command(jdk, seconds, agent(each.name)) for each in workloads]
    commands = [[f"-Djava.library.path={native.parent}" if "java.library.path" in word else word for word in command]
                for command in commands]
    commands += [[f"{jdk.home}/bin/java", *agent(seed), "-cp", str(inlining.classes_of(seed)), "Oracle", str(seconds)]
                 for seed in seeds]
    files = [tree / "lib", native, truth.agent_jar(), truth.javac_input(), *arm.jdk_files(jdk),
             *map(inlining.classes_of, seeds)]
    machine.run("set -e\n" + "\n".join(map(shlex.join, commands)), files, out, timeout=7200)
    return [judge_workload(each, out / f"{each.name}.folded") for each in workloads] + \
        [judge_oracle(seed, out / f"{seed}.folded") for seed in seeds]


def prepare(machine: arm.Machine, majors: Sequence[int], seeds: Sequence[int]) -> None:
    """Fetches and compiles what machines that run side by side would otherwise race for."""
    machine.kernel()
    arm.system()
    truth.agent_jar()
    for major in majors:
        arm.jdk_files(arm.jdk(major))
    for seed in seeds:
        inlining.classes_of(seed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3])
    parser.add_argument("--jdks", type=int, nargs="+", choices=arm.SUITES, default=[17, 25])
    parser.add_argument("--page-kib", type=int, choices=arm.KERNELS, default=4)
    parser.add_argument("--sign-pointers", action="store_true", help="use a processor that can")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for the JVM, such as --flags=-XX:+UseZGC")
    parser.add_argument("--keep", type=pathlib.Path, metavar="FOLDER", help="where to leave the profiles")
    given = parser.parse_args()
    known = [*truth.WORKLOADS.values(), truth.VIRTUAL_UNDER_GC]
    workloads = [each for each in known if not given.workloads or each.name in given.workloads]
    machine = arm.Machine(given.page_kib, given.sign_pointers)
    prepare(machine, given.jdks, given.seeds)

    print("| JDK | Workload | Samples | Broken, % | Wrong, % | |\n" + "|---" * 6 + "|")
    all_met = True
    with tempfile.TemporaryDirectory() as name, concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        tree = release.unpack("aarch64", pathlib.Path(name))
        runs = {major: pool.submit(measure, machine, tree, major, workloads, given.seeds, given.seconds,
                                   pathlib.Path(given.keep or name, str(major)).resolve(), given.flags)
                for major in given.jdks}
        for major, run in runs.items():
            for each in run.result():
                print(f"| {major} | {each.name} | {each.samples} | {each.broken:.2f} | {each.wrong:.2f} | "
                      f"{each.remark} |", flush=True)
                all_met &= each.is_met()
    return int(not all_met)


if __name__ == "__main__":
    sys.exit(main())
