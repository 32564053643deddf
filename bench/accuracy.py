"""Prints how whole and how true the stacks of every Java workload are, on every JDK.

`table` samples at 1 ms, beside async-profiler if PEER names its library. `stress` runs every workload at 100 us on
every collector, with and without -Xcheck:jni, and fails on a crash, a hang, a JNI warning or a wrong stack.
"""
import argparse
import collections
import os
import pathlib
import re
import sys
import tempfile
from typing import Sequence

import harness
import score
import truth

Stacks = collections.Counter[tuple[str, ...]]
COMPLAINT = re.compile(r"(?:WARNING in native method|WARNING: JNI|handler modified|sigwalk:).*")


def profile(workload: truth.Workload, jdk: harness.Jdk, seconds: float, out: pathlib.Path, options: str,
            flags: Sequence[str] = ()) -> tuple[Stacks, str]:
    """Returns the workers' stacks and what the program printed."""
    agent = f"-agentpath:{harness.LIBRARY}=out={out},threads,{options}"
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
    stacks, _ = profile(workload, jdk, seconds, out, "interval=1ms")
    broken, wrong = broken_share(workload, out), wrong_stacks(workload, stacks).total()
    text = f"{broken:.2f}" + (f", {wrong} wrong" if wrong else "")
    callers = [share_with_intrinsic_caller(out)] if workload.name == "Intrinsics" else []
    if peer := os.environ.get("PEER"):
        agent = f"-agentpath:{peer}=start,event=cpu,interval=1ms,threads,collapsed,loglevel=error,file={out}"
        harness.run(*workload.command(jdk, seconds, [agent]), cwd=out.parent)
        text += f" ({broken_share(workload, out):.1f})"
        callers += [share_with_intrinsic_caller(out)] if callers else []
    if callers:
        text += f"; run* in {callers[0]:.0f}" + "".join(f" ({share:.0f})" for share in callers[1:])
    return text, broken <= workload.most_broken and not wrong


def table(workloads: list[truth.Workload], seconds: float, out: pathlib.Path) -> bool:
    print("Per cent of worker samples broken; async-profiler's in brackets.\n")
    print("| Workload |", " | ".join(f"JDK {jdk.major}" for jdk in harness.JDKS), "|")
    print("|---" * (len(harness.JDKS) + 1) + "|")
    all_met = True
    for workload in workloads:
        cells = [cell(workload, jdk, seconds, out) if jdk.major >= workload.since else ("", True)
                 for jdk in harness.JDKS]
        print(f"| {workload.name} |", " | ".join(text for text, _ in cells), "|", flush=True)
        all_met &= all(met for _, met in cells)
    return all_met


def stress(workloads: list[truth.Workload], seconds: float, out: pathlib.Path) -> bool:
    runs = samples = faults = 0
    for jdk in harness.JDKS:
        for turn, collector in enumerate(truth.collectors(jdk)):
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
    parser.add_argument("mode", choices=["table", "stress"])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--seconds", type=float)
    given = parser.parse_args()
    known = list(truth.WORKLOADS.values()) + [truth.VIRTUAL_UNDER_GC] * (given.mode == "stress")
    workloads = [workload for workload in known if not given.workloads or workload.name in given.workloads]
    if not workloads:
        parser.error(f"the workloads are {', '.join(workload.name for workload in known)}")
    with tempfile.TemporaryDirectory() as folder:
        out = pathlib.Path(folder, "profile.folded")
        if given.mode == "table":
            return int(not table(workloads, given.seconds or 3, out))
        return int(not stress(workloads, given.seconds or 1, out))


if __name__ == "__main__":
    sys.exit(main())
