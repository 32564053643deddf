"""diff --fail-above, and --json."""
import json
import random

from harness import SIGWALK, Case, run
from pprof_file import MS, SECOND, PprofFile

BEFORE = {"parse": 10000, "render": 60000, "rest": 29500, "tiny": 500}


class Gate(Case):
    def profile(self, name, costs):
        file = PprofFile()
        for function, samples in costs.items():
            file.cpu(["main", function], samples)
        return file.save(self.tmp / name)

    def culprits(self, before, after, *options, above="20%"):
        command = SIGWALK, "diff", self.profile("old.pb", before), self.profile("new.pb", after), "--fail-above", above
        text, data = (run(*command, *options, *form, check=False) for form in ((), ["--json", "-n", 1]))
        names = [row["name"] for row in json.loads(data.stdout)["culprits"]]
        self.assertEqual((text.returncode, data.returncode), (3, 3) if names else (0, 0))
        self.assertIn("Failed" if names else "Passed", text.stdout)
        for name in names:
            self.assertIn(name, text.stdout.split("Failed")[1])
        return names

    def test_growth_must_be_large_real_and_of_something_that_matters(self):
        self.assertEqual(self.culprits(BEFORE, BEFORE | {"parse": 15000}), ["parse"])
        self.assertEqual(self.culprits(BEFORE, BEFORE | {"parse": 15000}, above=" 45 %"), ["parse"])
        self.assertEqual(self.culprits(BEFORE, BEFORE | {"parse": 15000}, "--normalize", "total", above="45%"), [])
        self.assertEqual(self.culprits(BEFORE, BEFORE | {"parse": 15000}, "--normalize", "none", above="45%"),
                         ["parse"])
        self.assertEqual(self.culprits(BEFORE, BEFORE | {"parse": 12000}, "--normalize", "none"), [])
        self.assertEqual(self.culprits(BEFORE, BEFORE | {"parse": 5000}), [])
        self.assertEqual(self.culprits(BEFORE, {name: 3 * cost for name, cost in BEFORE.items()}), [])
        self.assertEqual(self.culprits({"parse": 10, "rest": 90}, {"parse": 20, "rest": 90}), [])
        self.assertEqual(self.culprits(BEFORE, BEFORE | {"tiny": 950}), [])
        self.assertEqual(self.culprits(BEFORE, BEFORE | {"tiny": 950}, "--min-share", "0.5%"), ["tiny"])
        self.assertEqual(self.culprits(BEFORE, BEFORE | {"novel": 2000, "[unsampled]": 2000}), ["novel"])
        self.assertEqual(self.culprits({"A$$Lambda$1/0x0000000800c01200.run": 900, "f": 900},
                                       {"A$$Lambda$7/0x0000000800c07700.run": 900, "f": 900}), [])

    def test_the_function_that_has_most_of_the_time_is_judged_by_the_others(self):
        before = {"main part": 36000} | {f"step {letter}": 500 + ord(letter) % 9 for letter in "abcdefgh"}
        for speed in 1, 1.3, 0.5:
            for change, culprits in (2, ["main part"]), (1, []), (0.3, []):
                after = {name: round(cost * speed) for name, cost in (before | {"main part": 36000 * change}).items()}
                self.assertEqual(self.culprits(before, after), culprits, (speed, change))
        self.assertEqual(self.culprits({"f": 900, "g": 100}, {"f": 1800, "g": 100}), ["f"])
        self.assertIn("The whole changed by +90.0%", run(SIGWALK, "diff", self.tmp / "old.pb", self.tmp / "new.pb",
                                                         "--fail-above", "200%").stdout)

    def test_names_that_are_numbered_anew_are_no_change(self):
        for name in ("App.lambda$work${}", "App${}.run", "App$$EnhancerBySpringCGLIB$$a{}f.get", "AKt.main$lambda-{}",
                     "Order$HibernateProxy$xY{}z.id", "A$ByteBuddy$b{}.f$accessor$q{}", "work()::$_{}::operator()",
                     "f()::{{lambda(int)#{}}}::operator()", "app::run::{{closure#{}}}"):
            old, new = ({name.format(number, number): 900, "f": 900} for number in (1, 27))
            self.assertEqual(self.culprits(old, new), [], name)
        for other, culprits in ("runtime.main", []), ("App.main", ["app.Work.func2"]):
            profiles = [{f"app.Work.func{number}": 900, other: 900} for number in (1, 2)]
            self.assertEqual(self.culprits(*profiles), culprits)
        self.assertEqual(self.culprits({"App.step1": 900, "f": 900}, {"App.step2": 900, "f": 900}), ["App.step2"])

    def test_sampling_noise_alone_does_not_trip_it(self):
        chance, names = random.Random(1), [f"f{number}" for number in range(40)]
        for _ in range(20):
            draws = [chance.choices(names, k=1000) for _ in range(2)]
            self.assertEqual(self.culprits(*({name: draw.count(name) for name in names} for draw in draws)), [])

    def test_a_stack_that_counts_for_many_samples_is_one_draw(self):
        for count, status in (1, 3), (40, 0):
            paths = [PprofFile(time=SECOND).add(["f"], ms, ms * MS, at=range(ms // count)).add(
                ["g"], 8000, 8000 * MS, at=range(8000 // count)).save(self.tmp / f"{ms}.pb") for ms in (800, 1200)]
            self.assertEqual(run(SIGWALK, "diff", *paths, "--fail-above", "20%", check=False).returncode, status)

    def test_one_long_wait_is_noise(self):
        paths = [PprofFile((("contentions", "count"), ("delay", "nanoseconds"))).add(["a"], 1, ms * MS)
                 .add(["b"], 3, 30 * MS).save(self.tmp / f"{ms}.pb") for ms in (10, 30)]
        run(SIGWALK, "diff", *paths, "--fail-above", "20%")

    def test_what_cannot_be_judged_is_an_error(self):
        full, empty = self.profile("full.pb", BEFORE), self.profile("empty.pb", {})
        for arguments, status, text in (([full, full, "--fail-above", "0.2"], 2, "such as 20%"),
                                        ([full, full, "--fail-above", "nan%"], 2, "such as 20%"),
                                        ([full, full, "--fail-above=-5%"], 2, "such as 20%"),
                                        ([full, full, "--min-share", "5%"], 2, "without --fail-above"),
                                        ([full, empty, "--fail-above", "5%"], 1, "empty.pb has no samples"),
                                        ([full, self.tmp / "none", "--fail-above", "5%"], 1, "No such file")):
            done = run(SIGWALK, "diff", *arguments, check=False)
            self.assertEqual((done.returncode, done.stdout), (status, ""))
            self.assertIn(text, done.stderr)

    def test_json_holds_every_row_and_any_name(self):
        name = 'a"b\\c\n</script>\U0001f600'
        path = self.profile("caf\udce9.pb", {f"f{number}": 1 for number in range(50)} | {name: 50})
        data = json.loads(run(SIGWALK, "top", "--json", path).stdout)
        self.assertEqual((data["type"], data["unit"], data["samples"], data["total"], len(data["functions"])),
                         ("cpu", "nanoseconds", 100, 100 * MS, 52))
        self.assertEqual(data["functions"][0], {"name": name, "self": 50 * MS, "total": 50 * MS})
        data = json.loads(run(SIGWALK, "top", "--json", path, "--focus", "f1$", "-n", 1).stdout)
        self.assertEqual((data["total"], data["whole"], len(data["functions"])), (MS, 100 * MS, 1))
        data = json.loads(run(SIGWALK, "diff", "--json", path, self.profile("new.pb", {name: 200})).stdout)
        self.assertEqual((data["scale"], data["culprits"], data["old"]["path"][-4:]), (2, [], "\ufffd.pb"))
        self.assertEqual(data["functions"][0]["self"],
                         {"old": 100 * MS, "new": 200 * MS, "change": 100 * MS, "growth": 1, "beyond_noise": True})
