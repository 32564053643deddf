"""Options are checked before anything runs, and the manual says what the program does."""
import os
import re
import subprocess

from harness import ROOT, SIGWALK, Case, jdks, run
from hosts import OBEDIENT, names, preloaded, share

MISTAKES = {
    "intervall=1ms": "did you mean 'interval'?",
    "interval=fast": "bad value 'fast' for interval",
    "out=missing/cpu.pb.gz": "missing/cpu.pb.gz: No such file or directory",
    "out=cpu.txt": ".pb.gz, .pprof, .folded or .html",
}


class Options(Case):
    def assert_refused(self, done, sentence):
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stderr, rf"\Asigwalk: .*{re.escape(sentence)}.*\n\Z")
        self.assertEqual(names(self.tmp), [])

    def test_a_mistake_on_the_command_line_runs_nothing(self):
        for option, sentence in MISTAKES.items():
            self.assert_refused(run(SIGWALK, "record", f"--{option}", "--", "touch", "ran", cwd=self.tmp, check=False),
                                sentence)

    def test_a_mistake_in_the_environment_runs_nothing(self):
        for option, sentence in MISTAKES.items():
            self.assert_refused(run("touch", "ran", env=preloaded(option), cwd=self.tmp, check=False), sentence)

    def test_a_mistake_in_the_agent_string_runs_nothing(self):
        for option, sentence in MISTAKES.items():
            done = run(*jdks(17)[0].command("Obedient", agent=option), cwd=self.tmp, check=False,
                       stdin=subprocess.DEVNULL)
            self.assert_refused(done, sentence)
            self.assertNotIn("ready", done.stdout)

    def test_misuse_of_a_command_says_what_is_wrong(self):
        for words, sentence in {
            "recrod": "did you mean 'record'?",
            "record": "either -p PID or -- COMMAND",
            "record -p 1 -- true": "either -p PID or -- COMMAND",
            "record -o": "out needs a value",
            "record -p 12x": "expected one process id",
            "record -p 1 --dir x": "use 'sigwalk start -p'",
            "stop": "needs -p PID",
            "stop -p 1 --interval 1ms": "stop does not take --interval",
            "status -p 1 --jsno": "did you mean 'json'?",
            "dump -p 1 --last never": "expected a time",
        }.items():
            self.assert_refused(run(SIGWALK, *words.split(), cwd=self.tmp, check=False), sentence)

    def test_the_command_line_takes_the_usual_spellings(self):
        for words in ("-i1ms -o a.folded", "--interval=1ms --out=a.folded --", "-interval 1MS --OUT a.folded"):
            run(SIGWALK, "record", *words.split(), OBEDIENT, "first", 60, cwd=self.tmp)
            self.assertGreater(share(self.tmp / "a.folded", "burn_first"), 20)
            os.remove(self.tmp / "a.folded")

    def test_odd_characters_in_a_path_reach_the_file_name(self):
        folder = self.tmp / "100%, \\ \"sure\""
        folder.mkdir()
        run(SIGWALK, "record", "-o", "a,b=c %%.folded", "--", OBEDIENT, cwd=folder)
        run(OBEDIENT, env=preloaded("out=d\\,e.folded"), cwd=folder)
        self.assertEqual(names(folder), ["a,b=c %.folded", "d,e.folded"])

    def test_file_names_take_the_pid_the_time_and_the_event(self):
        pid = run(OBEDIENT, "pause", input="\n", env=preloaded("out=%p-%t-%e.pprof"), cwd=self.tmp).stdout.strip()
        run(OBEDIENT, env=preloaded("event=cpu+wall,out=x.pb.gz"), cwd=self.tmp)
        self.assertRegex(" ".join(names(self.tmp)), rf"^{pid}-20\d{{6}}T\d{{6}}Z-cpu.pprof x-cpu.pb.gz x-wall.pb.gz$")

    def test_the_default_file_is_left_out_when_profiles_go_elsewhere(self):
        run(OBEDIENT, env=preloaded("dir=windows"), cwd=self.tmp)
        pid = run(OBEDIENT, "pause", input="\n", env=preloaded(""), cwd=self.tmp).stdout.strip()
        self.assertEqual(names(self.tmp), [f"sigwalk-{pid}.pb.gz", "windows"])

    def test_the_manual_has_each_option_with_its_default_and_meaning(self):
        rows = re.findall(r"^ +(?:-\w, )?--(\S+) (\S*) +(.*?)(?: \((\S+)\))?$", run(SIGWALK, "help", "options").stdout,
                          re.M)
        manual = (ROOT / "docs/reference/options.md").read_text().replace("`", "").replace("\\|", "/")
        documented = re.findall(r"^\| ([a-z-]+)=?(\S*) \| (\S*) ?\| (.*?) \|$", manual, re.M)
        self.assertGreater(len(rows), 20)
        self.assertEqual(documented, [(name, value.replace("|", "/"), initial, meaning)
                                      for name, value, meaning, initial in rows])

    def test_each_command_has_help_with_examples(self):
        for command in re.findall(r"^  (\w+)  ", run(SIGWALK, "--help").stdout, re.M):
            self.assertRegex(run(SIGWALK, command, "--help").stdout, rf"(?s)Usage: sigwalk {command}.*Examples:\n")
