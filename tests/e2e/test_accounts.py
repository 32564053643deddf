"""Where a request's time went, and whom it waited for, against workloads that plant the causes."""
import collections
import json
import os
import pathlib
import shutil
import sys

import tomcat
from harness import BUILD, LIBRARY, SIGWALK, WORKLOADS, jdks, run, truth, weight
from hosts import preloaded
from test_events import TWO_CARRIERS, EventCase
from test_pauses import pauses

HOLDERS = BUILD / "native/holders"
PLANTED = "--span", "^(running|runnable|paused|lock|waiting)$"


def spans(*arguments):
    return json.loads(run(SIGWALK, "spans", "--json", *arguments).stdout)


def summary(*arguments):
    return json.loads(run(SIGWALK, "top", "--json", *arguments).stdout)


def misjudged(found):
    """Each span is named after its cause."""
    return [span for span in found if max(span["account"], key=span["account"].get) != span["name"]]


def in_order(stacks, *texts):
    """The weight of the stacks in which the texts are parts of frames, from the root on."""
    def follows(stack):
        frames = iter(stack)
        return all(any(text in frame for frame in frames) for text in texts)

    return sum(count for stack, count in stacks.items() if follows(stack))


class Accounts(EventCase):
    def test_the_largest_part_is_the_planted_cause(self):
        for jdk in jdks(17, 21, 25):
            threads, beside = ("platform", "pool") if jdk.major == 17 else ("virtual", "idle")
            with self.subTest(jdk=jdk.major):
                run(*jdk.command("Planted", 4, threads, beside, agent=f"event=cpu+wall,dir={self.tmp}/{jdk},every=1s"))
                found = spans(self.tmp / str(jdk), *PLANTED)["spans"]
                self.assertEqual(set(collections.Counter(span["name"] for span in found).values()), {4})
                self.assertLessEqual(len(misjudged(found)), 1, misjudged(found))
                for span in found:
                    self.assertEqual(sum(span["account"].values()), span["duration_ns"])

    def test_throttling_is_named_and_equals_the_cgroups_count(self):
        is_version_1 = pathlib.Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
        group = pathlib.Path("/sys/fs/cgroup", "cpu" * is_version_1, f"sigwalk-test-{os.getpid()}")
        try:
            group.mkdir()
            self.addCleanup(group.rmdir)
            (group / ("cpu.cfs_quota_us" if is_version_1 else "cpu.max")).write_text("30000")
        except OSError as error:
            self.skipTest(f"no cgroup with a quota can be made: {error}")
        out = self.tmp / "wall.pb.gz"
        spin = "import time\nend = time.time() + 3\nwhile time.time() < end: pass\ntime.sleep(0.3)"
        run(sys.executable, "-c", spin, env=preloaded(f"event=wall,out={out}"),
            preexec_fn=lambda: (group / "cgroup.procs").write_text("0"))
        counts = {key: int(value) for key, value in map(str.split, (group / "cpu.stat").read_text().splitlines())}
        throttled = counts["throttled_time"] if is_version_1 else counts["throttled_usec"] * 1000
        self.assertAlmostEqual(pauses(out)["throttled_ns"], throttled, delta=0.1 * throttled)
        causes = summary(out)["causes"]
        self.assertAlmostEqual(causes["running"], 0.9e9, delta=0.3e9, msg=causes)
        self.assertAlmostEqual(causes["throttled"], 2.1e9, delta=0.4e9, msg=causes)
        self.assertGreater(weight(self.stacks(out, "--blame"), "Py", "[throttled by the cgroup]"), 150)


class Blame(EventCase):
    def scenes(self):
        return [(jdk, threads, lock) for jdk in jdks(8, 17, 21, 25) for lock in ("monitor", "lock")
                for threads in ("platform", "virtual")[:1 + (jdk.major >= 21)]]

    def assert_shares(self, out, shares, waiter, sleeper, worker):
        stacks = self.stacks(out, "--blame")
        waited = in_order(stacks, waiter, "[")
        for holder, function, share in ("0", sleeper, shares["refresh"]), ("1", worker, 100 - shares["refresh"]):
            # By chance alone, 300 samples are off by two points.
            self.assertAlmostEqual(100 * in_order(stacks, waiter, f"[held by worker-{holder}]", function) / waited,
                                   share, delta=10, msg=function)
        self.assertEqual(weight(self.stacks(out), "[held by"), 0)
        self.assertEqual(stacks.total(), self.stacks(out).total())

    def test_two_holders_get_their_shares(self):
        for jdk, threads, lock in self.scenes():
            if jdk.major in (17, 25) and (jdk.major == 17 or threads == "virtual"):
                with self.subTest(jdk=jdk.major, threads=threads, lock=lock):
                    out, shares = self.profile(jdk, "event=wall", "Holders", "shares", threads, lock, 3)
                    self.assert_shares(out, shares, "Holders.reserve", "Holders.refresh", "Holders.index")

    def test_two_holders_of_a_mutex_get_their_shares(self):
        out = self.tmp / "wall.pb.gz"
        done = run(SIGWALK, "record", "-e", "wall", "-o", out, "--", HOLDERS, "shares", 3)
        self.assert_shares(out, truth(done.stdout), "reserve", "refresh", "reindex")
        self.assertIn('"[held by worker-*]"', run(SIGWALK, "diff", "--blame", "--json", out, out).stdout)

    def test_chains_are_followed_and_other_waits_are_named(self):
        for jdk, threads, lock in self.scenes():
            with self.subTest(jdk=jdk.major, threads=threads, lock=lock):
                out, _ = self.profile(jdk, "event=wall", "Holders", "chain", threads, lock, 1,
                                      flags=["-Djdk.virtualThreadScheduler.parallelism=4"])
                stacks = self.stacks(out, "--blame", "--threads")
                self.assertGreater(in_order(stacks, "[first]", "reserve", "[held by second]", "reserve",
                                            "[held by third]", "Holders.query"), 0.7 * weight(stacks, "[first]"))
                for thread, awaited in ("permit", "Semaphore"), ("future", "CompletableFuture"):
                    self.assertGreater(weight(stacks, f"[{thread}]", f"[waiting for java.util.concurrent.{awaited}]"),
                                       0.7 * weight(stacks, f"[{thread}]"))
                self.assertNotIn("deadlocks", summary(out))

    def assert_deadlock(self, out, lock):
        cycle = f"left waits for {lock} held by right; right waits for {lock} held by left"
        self.assertEqual(summary(out)["deadlocks"], [cycle])
        self.assertIn(f"Deadlock: {cycle}\n", run(SIGWALK, "top", out).stdout)

    def test_a_cycle_is_a_deadlock(self):
        names = {"monitor": "Holders$Stock", "lock": "java.util.concurrent.locks.ReentrantLock"}
        for jdk, threads, lock in self.scenes():
            with self.subTest(jdk=jdk.major, threads=threads, lock=lock):
                out, _ = self.profile(jdk, "event=wall", "Holders", "cycle", threads, lock, 1, flags=TWO_CARRIERS)
                self.assert_deadlock(out, names[lock])
        run(HOLDERS, "cycle", 1, env=preloaded(f"event=wall,dir={self.tmp}/native,every=300ms"))
        self.assert_deadlock(self.tmp / "native", "pthread_mutex_t")
        stacks = self.stacks(self.tmp / "native", "--blame", "--label", "waits_for=lock")
        self.assertGreater(min(weight(stacks, "pthread_rwlock_rdlock"), weight(stacks, "[held by holders]")), 50)

    def test_other_collectors_and_headers(self):
        for jdk in jdks(17, 25):
            for flag in "UseZGC", "UseParallelGC", "UseCompactObjectHeaders" if jdk.major >= 25 else "UseG1GC":
                for threads, lock in ("platform", "lock"), ("virtual" if jdk.major >= 25 else "platform", "monitor"):
                    with self.subTest(jdk=jdk.major, flag=flag, lock=lock):
                        out, _ = self.profile(jdk, "event=wall", "Holders", "cycle", threads, lock, 0.8,
                                              flags=[f"-XX:+{flag}"])
                        self.assertRegex(summary(out)["deadlocks"][0], r"^left waits for \S+(Stock|Lock) held by right")

    def test_a_starved_pool_in_tomcat_leads_to_the_slow_query(self):
        jdk, out, inside = jdks(17)[0], self.tmp / "wall.pb.gz", self.tmp / "base/webapps/ROOT/WEB-INF"
        (inside / "lib").mkdir(parents=True)
        for jar in BUILD / "sigwalk.jar", *(f"/usr/share/java/{name}.jar" for name in ("HikariCP", "h2", "slf4j-api")):
            shutil.copy(jar, inside / "lib")
        run(jdk.home / "bin/javac", "-d", inside / "classes",
            "-cp", f"{inside}/lib/*:{tomcat.HOME}/lib/servlet-api.jar", WORKLOADS / "servlets/Orders.java")
        with tomcat.serve(jdk, self.tmp / "base", [f"-agentpath:{LIBRARY}=event=wall,out={out}"]) as server:
            run("wrk", "-t1", "-c1", "-d1s", "--timeout", "30s", server.url.replace("index.html", "order"))
            with tomcat.load(server.url.replace("index.html", "report"), connections=4):
                run("wrk", "-t1", "-c2", "-d3s", "--timeout", "30s", server.url.replace("index.html", "order"))
        slow = "--span", "/order", "--slower-than", "200ms"
        self.assertEqual(spans(out, *slow)["names"][0]["main_cause"], "waiting")
        stacks = self.stacks(out, "--blame", *slow)
        self.assertGreater(in_order(stacks, "Orders.doGet", "getConnection", "[held by http-", "Orders.slowQuery"),
                           0.6 * stacks.total())
