"""Records a busy JVM again and again, and fails unless its descriptors, threads and memory stay flat."""
import pathlib
import subprocess
import sys
import tempfile
import time

from harness import SIGWALK, jdks, run
from hosts import footprint

# The first cycles load the library and fill its tables and the allocator's arenas.
WARM_UP = 50
MEMORY_SLACK_KIB = 1024


def cycle(pid: int, out: pathlib.Path) -> None:
    # No kernel frames: the first one, whenever it comes, makes the process keep 4 MiB of the kernel's symbols.
    run(SIGWALK, "record", "-p", pid, "--engine", "timer", "-i", "1ms", "-d", "20ms", "-o", out)
    run(SIGWALK, "start", "-p", pid, "--engine", "timer", "-i", "1ms", "-e", "cpu+wall")
    run(SIGWALK, "stop", "-p", pid, "-o", out)


def main(cycles: int) -> int:
    command = jdks(25)[0].command("Obedient", "burn 1000000000", flags=["-Xmx32m", "-Xms32m", "-XX:+AlwaysPreTouch"])
    rows = []
    with subprocess.Popen(command) as jvm, tempfile.TemporaryDirectory() as folder:
        try:
            print("cycles  descriptors  threads  resident KiB")
            for done in range(1, WARM_UP + cycles + 1):
                cycle(jvm.pid, pathlib.Path(folder, "cycle.pb.gz"))
                if done % WARM_UP == 0:
                    time.sleep(0.5)  # for the last client's thread to end
                    rows.append(footprint(jvm.pid))
                    print("{:6}  {:11}  {:7}  {:12}".format(done - WARM_UP, *rows[-1]), flush=True)
        finally:
            jvm.terminate()
    first, last = rows[0], rows[-1]
    return int(last.descriptors > first.descriptors or last.threads > first.threads
               or last.resident_kib > first.resident_kib + MEMORY_SLACK_KIB)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
