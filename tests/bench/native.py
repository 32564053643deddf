"""What native programs pay for an attach, a fork and the event malloc, and whether a merged build adds up."""
import argparse
import os
import pathlib
import resource
import statistics
import tempfile

import parts
from harness import ALONE, BUILD, LIBRARY, ROOT, SIGWALK, run, truth
from pprof_reader import Profile
from test_reports import top
from unsuspecting import Unsuspecting

ATTACHES = 1000
PLACES = "malloc", "dlopen", "epoll", "nanosleep", "short-epolls"
ROUNDS = 9
MIB = 1 << 20
FILES = 72_000
LEAKY = BUILD / "native/leaky"


def attach() -> None:
    """Each program checks itself, and times every round of its loop."""
    pauses: dict[str, list[float]] = {place: [] for place in PLACES}
    for number in range(ATTACHES):
        place = PLACES[number % len(PLACES)]
        with Unsuspecting(place) as host:
            run(SIGWALK, "start", "-p", host.pid)
            pauses[place].append(1000 * host.finish())
    print(f"{ATTACHES} attaches, with no crash, hang or changed output. The longest round of each loop, in ms:")
    for place, each in pauses.items():
        if max(each):
            print(f"  {place:14} median {statistics.median(each):5.1f}  longest {max(each):5.1f}")


def malloc() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours = {"LD_PRELOAD": str(LIBRARY)}
        settings = {"none": {}, "sigwalk, off": ours | {"SIGWALK_OPTIONS": "idle"},
                    "sigwalk": ours | {"SIGWALK_OPTIONS": "event=malloc"}}
        for name, options in ("peer", "nativemem=512k"), ("peer, no frees", "nativemem=512k,nofree"):
            settings[name] = {"LD_PRELOAD": os.environ["PEER"], "ASPROF_COMMAND": f"start,{options},file=peer.jfr"}
        times: dict[str, list[float]] = {name: [] for name in settings}
        for _ in range(ROUNDS):
            for name, variables in settings.items():
                times[name].append(truth(run(LEAKY, "loop", 0.5, env=variables, cwd=folder).stdout)["pair_ns"])
        for name, each in times.items():
            print(f"{name:16} {statistics.median(each):7.1f} ns for malloc and free "
                  f"({min(each):.1f} to {max(each):.1f})")

        out, found, stale = pathlib.Path(folder, "leak.pb.gz"), [], 0
        for _ in range(ROUNDS):
            run(SIGWALK, "record", "-e", "malloc", "-o", out, "--", LEAKY)
            in_use = {name: total for name, (_, total) in top(out, "--type", "inuse_space").items()}
            found.append(sum(size for name, size in in_use.items() if name.startswith("leak_")) / MIB)
            stale = max(stale, in_use.get("churn", 0))
        print(f"A leak of 256 MiB: {min(found):.0f} to {max(found):.0f} MiB; "
              f"of 2 GiB freed, at most {stale} bytes live")


def fork() -> None:
    """Each child lives for 50 ms, and only sleeps."""
    with tempfile.TemporaryDirectory() as folder:
        def cost(name: str) -> int:
            variables = {"LD_PRELOAD": str(LIBRARY), "SIGWALK_OPTIONS": f"dir={name}"} if name else {}
            return int(run(BUILD / "hosts/forking", "connections", 40, env=variables, cwd=folder).stdout)

        cost("full")
        [window] = pathlib.Path(folder, "full").iterdir()
        for pid in range(FILES):
            window.with_name(f"forking.cpu.{pid}.{window.name.split('.', 3)[3]}").write_bytes(window.read_bytes())
        os.sync()
        rounds = [[cost(name) for name in ("", "empty", "full")] for _ in range(ROUNDS)]
        for column, files in (1, 0), (2, FILES):
            added = [each[column] - each[0] for each in rounds]
            print(f"A forked child beside {files} files: {statistics.median(added):.0f} us of CPU time more "
                  f"({min(added)} to {max(added)}), of {statistics.median(each[0] for each in rounds):.0f} us alone")


def merge() -> None:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        out, before = pathlib.Path(folder, "build.pb.gz"), used()
        run(SIGWALK, "record", "--merge", "-o", out, "--", "make", "-sj2", f"BUILD={folder}/build", cwd=ROOT, env=ALONE,
            timeout=900)
        timed = used() - before
        rest = top(out).get("[rest of the process tree]", (0, 0))[1] / 1e9
        print(f"make: {Profile(out).cpu:.1f} s in the profile, {rest:.1f} s of it from no one process; "
              f"{timed:.1f} s by the kernel, with sigwalk's own")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (attach, fork, malloc, merge)}
    given = parts.parse(argparse.ArgumentParser(description=__doc__), PARTS, "bench-native",
                        ("attach", "fork", "merge"))
    for chosen in given.parts or PARTS:
        PARTS[chosen]()
