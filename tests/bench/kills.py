"""Kills a profiled JVM with SIGKILL at random moments: every file left must open, and little may be missing."""
import argparse
import pathlib
import random
import statistics
import sys
import tempfile

from always_on import kill_after

MAX_MISSING_SECONDS = 0.2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    losses = []

    print(f"seed {arguments.seed}", flush=True)
    for _ in range(arguments.kills):
        with tempfile.TemporaryDirectory() as folder:
            every = chance.choice(["20ms", "1500ms", "2500ms", "60s", "60s"])
            losses.append(kill_after(chance.uniform(0, 3), pathlib.Path(folder, "profiles"), every))
    missing = {"wall": [loss.wall for loss in losses], "CPU": [loss.cpu for loss in losses]}
    print(f"{len(losses)} kills; every file opened")
    for kind, seconds in missing.items():
        print(f"{kind} time missing: median {statistics.median(seconds):.3f} s, worst {max(seconds):.3f} s")
    return int(max(missing["wall"]) > MAX_MISSING_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
