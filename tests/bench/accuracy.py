"""Prints how whole and how true the stacks of every Java workload are, on every JDK.

`table` samples at 1 ms, beside async-profiler if PEER names its library. `jdks` runs every workload on every kind of
HotSpot and every collector. `stress` runs the usual JDKs at 100 us, with and without -Xcheck:jni. Each fails on a
crash, a hang or a wrong stack; the first two also on too many broken ones, and the last on a JNI warning.
"""
import argparse
import collections
import concurrent.futures
import operator
import os
import pathlib
import re
import sys
import tempfile
from typing import Sequence

import harness
import inlining
import score
import truth

Stacks = collections.Counter[tuple[str, ...]]
MORE_JDKS = ("21.0.2", "22", "26", "27", "graal-17")
COMPLAINT = re.compile(r"(?:WARNING in native method|WARNING: JNI|handler modified|sigwalk:).*")


def profile(workload: truth.Workload, jdk: harness.Jdk, seconds: float, out: pathlib.Path, options: str,
            flags: Sequence[str] = ()) -> tuple[Stacks, str]:
    """Returns the workers' stacks and what the program printed."""
    agent = inlining.our_agent(out, options)
    done = harness.run(*workload.command(jdk, seconds, [agent, *flags]), cwd=out.parent)
    stacks = {stack: count for stack, count in harness.read_folded(out).items() if score.WORKER.match(stack[0])}
    return collections.Counter(stacks), done.stdout + done.stderr


def wrong_stacks(workload: truth.Workload, stacks: Stacks) -> Stacks:
    return collections.Counter({stack: count for stack, count in stacks.items() if workload.is_wrong(stack)})


def broken_share(workload: truth.Workload, folded: pathlib.Path) -> float:
    total, broken = score.score(workload.name, str(folded))
    return 100 * broken.total() / max(total, 1)


def share_with_intrinsic_caller(folded: pathlib.Path) -> float:
    stacks = {tuple(frame.replace("/", ".") for frame in stack): count
              for stack, count in harness.read_folded(folded).items() if score.WORKER.match(stack[0])}
    return float(100 * harness.weight(stacks, "Intrinsics.run") / sum(stacks.values()))


def cell(workload: truth.Workload, jdk: harness.Jdk, seconds: float, out: pathlib.Path) -> tuple[str, bool]:
    # A thread may get a larger stack than it asked for, and StackOverflowLoop then passes the default depth.
    stacks, _ = profile(workload, jdk, seconds, out, "interval=1ms,depth=4096")
    broken, wrong = broken_share(workload, out), wrong_stacks(workload, stacks).total()
    text = f"{broken:.2f}" + (f", {wrong} wrong" if wrong else "")
    callers = [share_with_intrinsic_caller(out)] if workload.name == "Intrinsics" else []
    if os.environ.get("PEER"):
        command = workload.command(jdk, seconds, [inlining.peer_agent(out)])
        has_failed = harness.run("timeout", "-s", "KILL", seconds + 15, *command, cwd=out.parent,
                                 check=False).returncode != 0
        text += " (crashed or hung)" if has_failed else f" ({broken_share(workload, out):.1f})"
        callers += [share_with_intrinsic_caller(out)] if callers else []
    if callers:
        text += f"; run* in {callers[0]:.0f}" + "".join(f" ({share:.0f})" for share in callers[1:])
    return text, broken <= truth.MOST_BROKEN and not wrong


def table(workloads: list[truth.Workload], jdks: list[harness.Jdk], seconds: float, out: pathlib.Path) -> bool:
    print("Per cent of worker samples broken; async-profiler's in brackets.\n")
    print("| Workload |", " | ".join(f"JDK {jdk}" for jdk in jdks), "|")
    print("|---" * (len(jdks) + 1) + "|")
    all_met = True
    for workload in workloads:
        cells = [cell(workload, jdk, seconds, out) if jdk.major >= workload.since else ("", True)
                 for jdk in jdks]
        print(f"| {workload.name} |", " | ".join(text for text, _ in cells), "|", flush=True)
        all_met &= all(met for _, met in cells)
    return all_met


def matrix_cell(workloads: list[truth.Workload], jdk: harness.Jdk, collector: list[str], seconds: float,
                folder: pathlib.Path) -> tuple[str, bool]:
    def measure(workload: truth.Workload) -> tuple[float, int]:
        out = folder / f"{workload.name}.folded"
        # Timers would give too few stacks to tell a half per cent.
        stacks, _ = profile(workload, jdk, seconds, out, "engine=perf,interval=250us", collector)
        marked = collections.Counter({stack: count for stack, count in stacks.items() if truth.is_marked(stack)})
        broken, wrong = 100 * marked.total() / stacks.total(), wrong_stacks(workload, stacks)
        if wrong or broken > truth.MOST_BROKEN:
            for stack, count in marked.most_common(2) + wrong.most_common(2):
                print(f"JDK {jdk} {collector[1:]} {workload.name}: {count} of {stacks.total()}:", *stack[1:3], "...",
                      *stack[-4:], file=sys.stderr)
        return broken, wrong.total()

    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        shares, wrongs = zip(*pool.map(measure, [workload for workload in workloads if jdk.major >= workload.since]))
    text = f"{max(shares):.2f}" + f", {sum(wrongs)} wrong" * any(wrongs)
    return text, max(shares) <= truth.MOST_BROKEN and not any(wrongs)


def matrix(workloads: list[truth.Workload], seconds: float, folder: pathlib.Path, only: list[str]) -> bool:
    print("Per cent of worker samples broken, in the workload that has most.\n")
    print("| JDK |", " | ".join(truth.COLLECTORS), "|\n" + "|---" * (len(truth.COLLECTORS) + 1) + "|")
    truth.agent_jar()
    all_met = True
    for jdk in sorted(harness.jdks() + harness.more_jdks(*MORE_JDKS), key=operator.attrgetter("major")):
        if (only and str(jdk) not in only) or all(jdk.major < each.since for each in workloads):
            continue
        assert jdk.classpath, "compiles the workloads before the threads need them"
        offered = truth.collectors(jdk)
        cells = [matrix_cell(workloads, jdk, offered[name], seconds, folder) if name in offered else ("", True)
                 for name in truth.COLLECTORS]
        print(f"| {jdk} |", " | ".join(text for text, _ in cells), "|", flush=True)
        all_met &= all(met for _, met in cells)
    return all_met


def stress(workloads: list[truth.Workload], seconds: float, out: pathlib.Path) -> bool:
    runs = samples = faults = 0
    for jdk in harness.JDKS:
        for turn, collector in enumerate(truth.collectors(jdk).values()):
            for index, workload in enumerate(w for w in workloads if jdk.major >= w.since):
                # Under -Xcheck:jni reads are guarded in the other way, so each workload gets both.
                flags = collector + ["-Xcheck:jni"] * ((turn + index) % 2)
                stacks, printed = profile(workload, jdk, seconds, out, "interval=100us", flags)
                wrong = wrong_stacks(workload, stacks)
                warned = set(COMPLAINT.findall(printed))
                if warned:
                    # JDK 8's own libraries draw some.
                    warned -= set(COMPLAINT.findall(harness.run(*workload.command(jdk, seconds, flags)).stdout))
                runs, samples, faults = runs + 1, samples + stacks.total(), faults + bool(wrong or warned)
                if wrong or warned:
                    print(f"JDK {jdk.major} {flags} {workload.name}: {warned} {wrong.most_common(1)}", flush=True)
    print(f"{runs} runs, {samples} worker samples, {faults} runs with a fault")
    return faults == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["table", "jdks", "stress"])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--only", nargs="+", default=[], metavar="JDK",
                        help="the rows of `jdks` to run, or the columns of `table`, where one may be openj9")
    given = parser.parse_args()
    known = list(truth.WORKLOADS.values()) + [truth.VIRTUAL_UNDER_GC] * (given.mode != "table")
    workloads = [workload for workload in known if not given.workloads or workload.name in given.workloads]
    if not workloads:
        parser.error(f"the workloads are {', '.join(workload.name for workload in known)}")
    with tempfile.TemporaryDirectory() as folder:
        out = pathlib.Path(folder, "profile.folded")
        if given.mode == "table":
            return int(not table(workloads, harness.jdks_named(given.only) or harness.JDKS, given.seconds or 3, out))
        if given.mode == "jdks":
            return int(not matrix(workloads, given.seconds or 1.5, out.parent, given.only))
        return int(not stress(workloads, given.seconds or 1, out))


if __name__ == "__main__":
    sys.exit(main())
