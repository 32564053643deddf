"""Native programs under the profiler: how many stacks break at 1 ms, and whether any run at 100 us hangs or fails."""
import argparse
import pathlib
import random
import subprocess
import sys
import tempfile

from harness import BUILD, SIGWALK, WORKLOADS, read_folded, run

MAX_BROKEN = 0.005
WATCHDOG_SECONDS = 60


def programs(seconds: float, folder: pathlib.Path) -> dict[str, list[object]]:
    native, words = BUILD / "native", folder / "words"
    # xz alone has work to finish, which takes three times as long as planned on a slow machine at 100 us.
    count = int(250_000 * min(seconds, 10))
    words.write_text(" ".join(map(str, random.Random(1).choices(range(50_000), k=count))))
    return {
        "native_churn": [native / "native_churn", seconds],
        "plugin_churn": [native / "plugin_churn", seconds, native / "libplugin-a.so", native / "libplugin-b.so"],
        "exception_storm": [native / "exception_storm", seconds],
        "rust_mix": [native / "rust_mix", seconds],
        "python3": [sys.executable, WORKLOADS / "native/python_mix.py", seconds],
        "xz": ["xz", "--keep", "--force", words],
    }


def profile(command: list[object], interval: str, out: pathlib.Path) -> tuple[int, int]:
    """Returns the samples that hold a stack, and how many of them are broken."""
    run(SIGWALK, "record", "--interval", interval, "-o", out, "--", *command, timeout=WATCHDOG_SECONDS)
    stacks = {stack: count for stack, count in read_folded(out).items() if stack[0] not in ("[unsampled]", "[lost]")}
    return sum(stacks.values()), sum(count for stack, count in stacks.items() if "[broken" in "".join(stack))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="of the run at 1 ms")
    parser.add_argument("--runs", type=int, default=20, help="of a second each, at 100 us")
    arguments = parser.parse_args()
    ok = True

    print(f"{'':16}{'samples':>9}{'broken':>9}   at 100 us:{'samples':>9}{'broken':>9}{'failed runs':>13}")
    with tempfile.TemporaryDirectory() as short, tempfile.TemporaryDirectory() as long:
        out, brief = pathlib.Path(short, "cpu.folded"), programs(1, pathlib.Path(short))
        for name, command in programs(arguments.seconds, pathlib.Path(long)).items():
            samples, broken = profile(command, "1ms", out)
            results = []
            for _ in range(arguments.runs):
                try:
                    results.append(profile(brief[name], "100us", out))
                except (AssertionError, subprocess.TimeoutExpired) as failure:
                    print(failure, file=sys.stderr)
            fast_samples, fast_broken = (sum(result[i] for result in results) for i in (0, 1))
            print(f"{name:16}{samples:9}{broken / max(samples, 1):9.2%}{'':13}{fast_samples:9}"
                  f"{fast_broken / max(fast_samples, 1):9.2%}{arguments.runs - len(results):13}", flush=True)
            ok &= samples > 0 and broken <= samples * MAX_BROKEN and len(results) == arguments.runs
    return 0 if ok else 1


if __name__ == "__main__":
    sys.exit(main())
