"""A real service, with every kind of reader at once."""
import concurrent.futures
import re

import tomcat
from always_on import CpuLog, HostCase, cpu_seconds, wait_for, windows
from harness import SIGWALK, jdks, pprof, read_folded, run, weight
from pprof_reader import Profile

SECONDS = 3
# Each of some thirty threads may be a sample out at either end of a profile. That is more than 5% only
# where a loaded machine leaves Tomcat little CPU time.
EDGE_SECONDS = 0.25


class TomcatTest(HostCase):
    def test_two_scrapes_and_a_recording_while_rotating_each_get_their_windows_cpu_time(self):
        scraped, recorded = [self.tmp / "a.pb.gz", self.tmp / "b.pb.gz"], self.tmp / "recorded.pb.gz"
        with tomcat.serve(jdks(17)[0], self.tmp / "base") as server, tomcat.load(server.url) as load:
            cpu = CpuLog(server.pid)
            self.addCleanup(cpu.stop)
            run(SIGWALK, "start", "-p", server.pid, "--dir", self.dir, "--every", f"{SECONDS}s", "--listen", 0,
                "--interval", "4ms")
            url = wait_for(lambda: re.search(r"listening on (\S+)", server.log.read_text()))[1] + "debug/pprof/profile"
            attached = cpu_seconds(server.pid)
            wait_for(lambda: cpu_seconds(server.pid) > attached + 1)
            with concurrent.futures.ThreadPoolExecutor(3) as pool:
                readers = [pool.submit(pprof, "-seconds", SECONDS, "-proto", "-output", out, url) for out in scraped]
                readers.append(pool.submit(run, SIGWALK, "record", "-p", server.pid, "-d", f"{SECONDS}s",
                                           "-o", recorded))
                for reader in readers:
                    reader.result()
            rotated = wait_for(lambda: windows(self.dir)[1:] and windows(self.dir))
            cpu.stop()

        self.assertGreater(load.requests, 100)
        self.assertEqual(load.failures, 0)
        self.assert_no_gaps([Profile(path) for path in windows(self.dir)])
        for path in [*scraped, recorded, *rotated]:
            with self.subTest(path.name):
                profile = Profile(path)
                least, most = cpu.bounds(profile.start, profile.end)
                self.assertGreater(profile.duration, SECONDS / 2)
                self.assertGreater(profile.cpu, least - max(0.05 * least, EDGE_SECONDS))
                self.assertLess(profile.cpu, most + max(0.05 * most, EDGE_SECONDS))
        run(SIGWALK, "convert", *scraped, recorded, "-o", self.tmp / "all.folded")
        stacks = read_folded(self.tmp / "all.folded")
        self.assertGreater(weight(stacks, "CoyoteAdapter.service"), 0.05 * weight(stacks))
        self.assertLess(weight(stacks, "[unsampled]") + weight(stacks, "[lost]"), 0.25 * weight(stacks))
