"""Makes directories of windows as several processes leave them, with known contents."""
import gzip
import time

from pprof_file import ALLOC, CPU, SECOND, WALL, PprofFile, field
from windows import MINUTE, NOON

TYPES = {"cpu": CPU, "wall": WALL, "alloc": ALLOC}


class Window(PprofFile):
    """Of one minute after noon."""

    def __init__(self, folder, pid, minute, event="cpu", host="a", service="shop", **labels):
        start = NOON + round(minute * MINUTE)
        comments = [f"service: {service}", f"host: {host}", f"pid: {pid}", f"command: java {service}{pid}",
                    *(f"label {key}: {value}" for key, value in labels.items())]
        super().__init__(TYPES[event], start, MINUTE, comments)
        self.path = folder / time.strftime(f"{service}.{event}.{pid}.%Y%m%dT%H%M%S.000000Z.pb.gz",
                                           time.gmtime(start // SECOND))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # As in sigwalk's own files, the time is among the first bytes.
        self.path.write_bytes(gzip.compress(b"".join(
            self.parts + [field(6, text) for text in self.strings] + [field(1001, 1)] * self.has_times), 1))


def deploy(folder):
    """Version 1 runs for four minutes on hosts a and b, then version 2 for two on a. It parses three times as long,
    and leaks."""
    for host, pid, version, minutes in ("a", 1, 1, range(4)), ("b", 2, 1, range(4)), ("a", 3, 2, range(4, 6)):
        for minute in minutes:
            with Window(folder / host, pid, minute, host=host, version=version) as window:
                window.ticks("main;app.Shop.parse", range(0, 60000, 200 if version == 2 else 600), thread="worker-1")
                window.ticks("main;app.Shop.price", range(5, 60000, 300), thread="worker-2")
                if host == "b":
                    window.ticks("main;app.Shop.retry", range(7, 60000, 600), thread="timer")
            with Window(folder / host, pid, minute, "alloc", host, version=version) as window:
                window.add(["main", "app.Shop.cache"], 1, 5000, 1, 1000)
                window.add(["main", "app.Shop.leak"], 1, 300, 1, 300 * (minute - 3) * (version == 2))
    return folder
