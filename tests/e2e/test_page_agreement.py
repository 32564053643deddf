"""The page works out its own numbers. They must be the command's, for random profiles, filters and diffs."""
import gzip
import random
import re
import urllib.parse

from harness import SIGWALK, read_folded, run
from page_case import PageCase, in_firefox_too
from pprof_file import ALLOC, CPU, MS, SECOND, PprofFile
from pprof_reader import fields
from test_reports import top

START_MS = 1735732800000
NAMES = ["main", "byte[]", "sha1", "sha256", "shad", "Outer$Inner.run", "operator()", "operator++", "a{b", "f(int",
         "[lost]", "int[][]", "naïve", "A$$Lambda/0x00007f120c001a00.run", "x.y", "x-y", "SHA", "a\\d", "two words"]
PIECES = [*"ash12.*+?|()^$[]{}-", "\\d", "\\D", "\\w", "\\s", "\\b", "\\<", "\\.", "\\[", "[[:digit:]]", "[^a-m]",
          "[\\d]", "[]a]", "{2}", "{,1}", "(?:", "sha", "ï", "byte", "[[:upper:]]", "[a-]", "\\$"]
THREADS, SPANS = ["web-1", "web-2", "gc", "io.socket-1"], ["request", "lookup", "render"]
SHOW = """
const [fragment, done] = arguments;
addEventListener("hashchange", () => setTimeout(() => done({
    matched: document.getElementById("matched").textContent,
    rows: [...document.querySelectorAll("#rows tr")].map(row => [row.title, row.className,
        ...[...row.querySelectorAll("td:not(:first-child) span")].map(cell => cell.textContent)]),
})), {once: true});
location.hash = fragment;
"""


def random_profile(chance, types):
    made = PprofFile(types, START_MS * 10**6, chance.randint(5, 10) * SECOND)
    spans = [0]
    for _ in range(12):
        spans.append(made.span(chance.choice(SPANS), 0, chance.randint(1, 200), chance.choice(spans)))
    names = chance.sample(NAMES, 14)
    for _ in range(60):
        stack = [made.location(*chance.choices(names, k=chance.randint(1, 2)), line=chance.randint(0, 2))
                 for _ in range(chance.randint(1, 5))]
        at = sorted(chance.sample(range(5000), chance.choice([0, 1, 2, 9])))
        count = (len(at) or 1) * chance.choice([1, 1, 2, 50])
        values = [count, count * chance.randint(1, 3) * 1000]
        # Levels have no times, so they take a sample of their own.
        made.add(stack, *values, *[0, 0][:len(types) - 2], at=at, spans=chance.choices(spans, k=len(at)),
                 thread=chance.choice(THREADS), route=chance.choice("ab"))
        if len(types) > 2:
            made.add(stack, 0, 0, chance.randint(0, 9), chance.randint(0, 9000), thread=chance.choice(THREADS))
    return made


def random_filters(chance, types, has_times):
    """The same choice as a view and as options."""
    thread, route, name = chance.choice(THREADS), chance.choice("ab"), chance.choice(SPANS)
    slower, start = f"{chance.randint(0, 150)}ms", chance.randrange(4000)
    end = start + chance.randint(500, 3000)
    kind = chance.choice([name for name, unit in types if unit == "count"])
    choices = [({"thread": thread}, ["--thread", f"^{thread}$"]) if chance.random() < 0.7
               else ({"thread": "web-*"}, ["--thread", "^web-"]),
               ({"label": f"route={route}"}, ["--label", f"route={route}"])]
    if has_times:
        choices += [({"span": name}, ["--span", name]), ({"slower": slower}, ["--slower-than", slower]),
                    ({"range": f"{START_MS + start}-{START_MS + end}"}, ["--from", f"+{start}ms", "--to", f"+{end}ms"])]
    chosen = [({"type": kind}, ["--type", kind])] + [choice for choice in choices if chance.random() < 0.4]
    return {key: value for view, _ in chosen for key, value in view.items()}, [o for _, os in chosen for o in os]


def number(text):
    return float(text.replace(",", "").rstrip("%"))


@in_firefox_too
class Agreement(PageCase):
    shown = 0

    def show(self, view):
        self.shown += 1
        return self.driver.execute_async_script(SHOW, urllib.parse.urlencode(view | {"n": self.shown}))

    def assert_rows_agree(self, shown, printed, context):
        """Both map a name to its self value and share, and its total and share."""
        self.assertEqual(shown.keys(), printed.keys(), context)
        for name, figures in printed.items():
            for ours, theirs, delta in zip(shown[name], figures, (1.01, 0.056, 1.01, 0.056)):
                self.assertAlmostEqual(number(ours), theirs, delta=delta, msg=(name, context))

    def test_tables_agree_with_top(self):
        compared = 0
        for seed in range(8):
            chance, types = random.Random(seed), (CPU, ALLOC)[seed % 2]
            source, = self.open(random_profile(chance, types))
            for _ in range(15):
                view, options = random_filters(chance, types, True)
                text = run(SIGWALK, "top", source, "--exact", "-n", 0, *options, check=False).stdout
                printed = {row[4]: [float(figure) for figure in row[:4]]
                           for row in re.findall(r"^ *(\d+) +(\S+)% +(\d+) +(\S+)%  (.*)$", text, re.M)}
                shown = {row[0]: row[2:] for row in self.show(view | {"callers": chance.choice(["", "1"])})["rows"]}
                self.assert_rows_agree(shown, printed, (seed, view))
                compared += len(printed)
        self.assertGreater(compared, 700)

    def assert_diff_agrees(self, view, arguments):
        text = run(SIGWALK, "diff", "--exact", "-n", 0, *arguments, check=False).stdout
        pattern = r"^ *(\S+)% +(\d+) +(\d+) +(\S+)% +(\d+) +(\d+)  (.*?)(?: \((?:new|gone)\))?$"
        printed = {row[6]: [int(row[2]) - int(row[1]), float(row[0]), int(row[5]) - int(row[4]), float(row[3])]
                   for row in re.findall(pattern, text, re.M)}
        rows = self.show(view)["rows"]
        self.assert_rows_agree({row[0]: row[2:] for row in rows if row[0] in printed or (row[2], row[4]) != ("0", "0")},
                               printed, (view, arguments))
        noise = next((index for index, row in enumerate(rows) if "first-noise" in row[1]), len(rows))
        self.assertEqual({row[0] for row in rows[:noise]},
                         {row[6] for row in re.findall(pattern, text.split("Within sampling noise")[0], re.M)},
                         (view, arguments))
        return noise

    def test_diffs_agree_with_diff(self):
        outstanding = 0
        for seed in range(12):
            chance, types = random.Random(seed), (CPU, ALLOC)[seed % 2]
            given = ["--normalize", ("total", "total", "duration", "total", "none")[seed % 5],
                     *["--focus", "sha|main"] * (seed % 3 == 0)]
            files = self.open(random_profile(chance, types), random_profile(chance, types), options=given)
            for _ in range(8):
                view, options = random_filters(chance, types, False)
                outstanding += self.assert_diff_agrees(view, [*files, *given, *options])
        self.assertGreater(outstanding, 300)

    def test_two_ranges_agree_with_a_diff_of_their_cuts(self):
        chance = random.Random(1)
        made = PprofFile(CPU, START_MS * 10**6, 5 * SECOND)
        for _ in range(80):
            made.ticks(chance.choices(NAMES[:6], k=3), sorted(chance.sample(range(chance.randint(50, 5000)), 40)))
        source, = self.open(made)
        view, cuts = {"type": "samples"}, [self.tmp / "first.pb.gz", self.tmp / "second.pb.gz"]
        for key, cut, start, end in zip(("range", "versus"), cuts, (0, 2000), (700, 5000)):
            view[key] = f"{START_MS + start}-{START_MS + end}"
            run(SIGWALK, "convert", source, "--from", f"+{start}ms", "--to", f"+{end}ms", "-o", cut)
        self.assertGreater(self.assert_diff_agrees(view, [*cuts, "--type", "samples"]), 0)

    def test_a_search_matches_what_focus_keeps(self):
        chance, source = random.Random(1), self.tmp / "in.folded"
        source.write_text("".join(f"{name} 1\n" for name in NAMES))
        self.open(source)
        patterns = [*NAMES, "sha[[:digit:]]", "sha\\d", "sha{1,1000}", "sha{1,1001}", "(s[h]){,500}a", "(s[h]){,501}a",
                    "(s{1,30}){1,31}ha", "(s{1,30}){1,32}ha", "s" + "+" * 1001, "s" + "+" * 1002,
                    *("(" * depth + "sha" + ")" * depth for depth in (50, 51)),
                    *("".join(chance.choices(PIECES, k=chance.randint(1, 5))) for _ in range(400))]
        matching = 0
        for pattern in patterns:
            text = run(SIGWALK, "convert", source, f"--focus={pattern}", "-o", "-", check=False)
            if text.returncode == 2:
                continue
            kept = {line.rsplit(" ", 1)[0] for line in text.stdout.splitlines()}
            self.assertEqual({row[0] for row in self.show({"search": pattern, "case": 1})["rows"]}, kept, pattern)
            self.assertLessEqual({pattern} & set(NAMES), kept)
            matching += bool(kept)
        self.assertGreater(matching, 80)
        self.assertEqual(set(top(source, "--focus", "sha\\d")), {"sha1", "sha256"})

    def test_times_are_spelled_as_for_slower_than(self):
        made = PprofFile(CPU, START_MS * 10**6, SECOND)
        for power in range(2, 96):
            made.ticks(f"f{power}", [1], made.span("request", 0, 2**(power / 2) / MS))
        source, = self.open(made)
        units = "d day days h hr hour hours m min mins minute minutes s sec secs second seconds".split()
        units += "ms msec us usec µs μs ns".split()
        chance, valid = random.Random(1), 0
        pieces = [number + space + unit for number in ("1", "30", ".5", "2.", ".") for space in ("", " ")
                  for unit in ("H", "m ", "s", "Ms", "", "x")]
        for text in ("1m30s", "1h 2 min", "0", "0.0", "100", "1m30", "1..5s", "-1s", "1e3ms",
                     *(f"1.5{unit}" for unit in units),
                     *("".join(chance.choices(pieces, k=2)).strip() for _ in range(40))):
            done = run(SIGWALK, "convert", source, f"--slower-than={text}", "-o", "-", check=False)
            rows = self.show({"slower": text})["rows"]
            self.assertEqual(self.find("#slower").get_attribute("aria-invalid") == "true", done.returncode == 2, text)
            if done.returncode != 2:
                valid += 1
                self.assertEqual({row[0] for row in rows}, set(done.stdout.split()[::2]), text)
        self.assertGreater(valid, 35)

    def test_downloads_agree_with_convert(self):
        def described(path):
            """Its period, and the mapping of each function."""
            message = fields(gzip.decompress(path.read_bytes()))
            mappings, functions = ({item[1][0]: message[6][sum(item[name])] for item in map(fields, message[kind])}
                                   for kind, name in ((3, 5), (5, 2)))
            return message[12], [message[6][index] for index, in fields(message[11][0]).values()], {
                (functions[fields(location[4][0])[1][0]], mappings[location[2][0]])
                for location in map(fields, message[4])}

        kinds = ["[java interpreted]", "[java compiled]", "[java native]", "[jvm stub]", "[native code]",
                 "[kernel.kallsyms]", "[marker]", "[unknown code]"]
        # Sample weights: the period; shorter ones merged in; and a period that is not true.
        for types, weights in (CPU, [10]), (CPU, [2, 9, 10, 10, 13]), (CPU, [1, 3]), (ALLOC, [7]):
            chance, made = random.Random(1), PprofFile(types, START_MS * 10**6, SECOND, period=10 * MS)
            for number in range(300):
                count = chance.choice([1, 1, 3])
                name = f"{chance.choice(NAMES)};\n\x9b{number}"
                made.add([made.location(name, mapping=chance.choice(kinds))], count,
                         count * (chance.choice(weights) * MS + number * (len(weights) > 1)), *[0, 0][:len(types) - 2],
                         at=chance.sample(range(1000), count))
            options = ["--type", types[1][0]]
            source, = self.open(made, options=options)
            for ending in "folded", "pb.gz":
                run(SIGWALK, "convert", source, *options, "-o", self.tmp / f"converted.{ending}")
            self.assertEqual(read_folded(self.download("folded")), read_folded(self.tmp / "converted.folded"), weights)
            saved = self.download("pb.gz")
            self.assertEqual((top(saved), described(saved)),
                             (top(source, *options), described(self.tmp / "converted.pb.gz")))

    def test_focus_and_callers_agree_with_the_stacks(self):
        for seed in range(4):
            chance = random.Random(seed)
            source, = self.open(random_profile(chance, CPU))
            folded = run(SIGWALK, "convert", source, "--type", "samples", "-o", "-").stdout
            stacks = [(line.rsplit(" ", 1)[0].split(";"), int(line.rsplit(" ", 1)[1])) for line in folded.splitlines()]
            for focus, callers in [(name, callers) for name in chance.sample(NAMES, 5) for callers in ("", "1")]:
                ordered = [(stack[::-1] if callers else stack, weight) for stack, weight in stacks if focus in stack]
                parts = [(stack[stack.index(focus):], weight) for stack, weight in ordered]
                view = {"type": "samples", "focus": focus, "callers": callers}
                self.assertEqual({row[0]: number(row[4]) for row in self.show(view)["rows"]},
                                 {name: sum(weight for part, weight in parts if name in part)
                                  for part, _ in parts for name in part}, view)
                found = sum(weight for part, weight in parts if "main" in part) / sum(weight for _, weight in stacks)
                matched = self.show(view | {"search": "^main$"})["matched"]
                self.assertAlmostEqual(0 if matched == "No match" else number(matched.split()[0]), 100 * found,
                                       delta=0.051)
