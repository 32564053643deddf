"""Programs that know nothing of sigwalk, and say at their end whether anything odd happened."""
import subprocess

from harness import BUILD, TIMEOUT, WORKLOADS

SOURCE = WORKLOADS / "native/unsuspecting.c"
PROGRAM = BUILD / "native/unsuspecting"
PLUGIN = BUILD / "native/libplugin-a.so"
BUSY = "malloc", "dlopen", "registers", "writes", "forks", "alternate-stack"
ASLEEP = "epoll", "short-epolls", "nanosleep", "poll", "recv", "sigsuspend"


class Unsuspecting(subprocess.Popen):
    def __init__(self, place, command=(PROGRAM,), plugin=PLUGIN, **options):
        super().__init__([*map(str, command), place, plugin], stdout=subprocess.PIPE, text=True, **options)
        assert self.stdout.readline() == "ready\n"

    def __exit__(self, *details):
        self.kill()
        super().__exit__(*details)

    def finish(self):
        """Returns the most seconds that one round of its loop took."""
        self.terminate()
        printed = self.communicate(timeout=TIMEOUT)[0]
        assert (self.returncode, printed[:5]) == (0, "fine "), (self.args, self.returncode, printed)
        return float(printed[5:])
