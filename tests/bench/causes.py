"""How true the accounts of spans, the blame and the pauses are. Each part prints a table."""
import argparse
import os
import pathlib
import re
import shutil
import tempfile

import harness
from harness import SIGWALK, jdks, read_folded, run
from hosts import NOBODY
from test_accounts import HOLDERS, PLANTED, in_order, misjudged, spans
from test_pauses import pauses


def as_plain_user(command: list[str]) -> None:
    """With copies of what it needs, since the build may be out of that user's reach."""
    if not pathlib.Path("build").exists():
        shutil.copytree(harness.BUILD / "classes", "build/classes")
        for path in harness.LIBRARY, harness.BUILD / "sigwalk.jar":
            shutil.copy(path, "build")
    run(*(word.replace(str(harness.BUILD), os.path.abspath("build")) for word in command),
        **NOBODY if os.getuid() == 0 else {})


def accounts(given: argparse.Namespace) -> None:
    print("| Requests | Beside | Spans | Largest part is the cause | Parts ÷ duration, worst |\n|---|---|---|---|---|")
    for major, threads, beside in (17, "platform", "pool"), (25, "platform", "pool"), (25, "virtual", "idle"):
        out = f"{major}{threads}.pb.gz"
        as_plain_user(jdks(major)[0].command("Planted", given.requests, threads, beside, agent=f"event=wall,out={out}"))
        found = spans(out, *PLANTED)["spans"]
        right = (len(found) - len(misjudged(found))) / (5 * given.requests)
        worst = min(sum(span["account"].values()) / span["duration_ns"] for span in found)
        print(f"| JDK {major}, {threads} | {beside} | {len(found)} | {right:.0%} | {worst:.2f} |", flush=True)


def blame(given: argparse.Namespace) -> None:
    def row(name: str, command: list[str], frames: tuple[str, str, str]) -> None:
        true = harness.truth(run(SIGWALK, "record", "-e", "wall", "-o", "wall.pb.gz", "--", *command).stdout)["refresh"]
        run(SIGWALK, "convert", "wall.pb.gz", "--blame", "-o", "wall.folded")
        stacks = read_folded("wall.folded")
        first, second = (100 * in_order(stacks, frames[0], "[held by", frame) / in_order(stacks, frames[0])
                         for frame in frames[1:])
        print(f"| {name} | {true:.1f}, {100 - true:.1f} | {first:.1f}, {second:.1f} |", flush=True)

    print("| Lock | True shares, % | Blamed |\n|---|---|---|")
    for major, threads in (17, "platform"), (25, "virtual"):
        for lock in "monitor", "lock":
            row(f"JDK {major}, {threads}, {lock}",
                jdks(major)[0].command("Holders", "shares", threads, lock, given.seconds),
                ("Holders.reserve", "Holders.refresh", "Holders.index"))
    row("C++", [str(HOLDERS), "shares", str(given.seconds)], ("reserve", "refresh", "reindex"))


def safepoints(given: argparse.Namespace) -> None:
    print("| JDK | Collector | Pauses, ours and the log's | Total ÷ the log's |\n|---|---|---|---|")
    for jdk in jdks(17, 25):
        for collector in "G1GC", "ParallelGC", "ZGC":
            run(*jdk.command("CompileLoop", given.seconds / 3, harness.WORKLOADS, agent="out=cpu.pb.gz",
                             flags=["-Xmx256m", f"-XX:+Use{collector}", "-Xlog:safepoint:file=log::filecount=0"]))
            logged = [int(total) for total in re.findall(r"Total: (\d+) ns", pathlib.Path("log").read_text())]
            ours = pauses("cpu.pb.gz")
            print(f"| {jdk} | {collector} | {ours['count']}, {len(logged)} | {ours['total_ns'] / sum(logged):.3f} |",
                  flush=True)


PARTS = {part.__name__: part for part in (accounts, blame, safepoints)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--requests", type=int, default=20, help="of each cause")
    parser.add_argument("--seconds", type=float, default=12, help="of contention")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.chmod(".", 0o777)
        for name in given.parts or PARTS:
            PARTS[name](given)


if __name__ == "__main__":
    main()
