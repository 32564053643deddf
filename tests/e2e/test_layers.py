"""The check of the folders' order catches what is planted for it."""
import sys

from harness import ROOT, Case, run

ORDER = ["base", "arch", "os", "options", "walker", "consumer"]


class Layers(Case):
    def check(self, path, line):
        (self.tmp / path).parent.mkdir(parents=True, exist_ok=True)
        (self.tmp / path).write_text(f"/* two\nlines */\n{line}\n")
        done = run(sys.executable, ROOT / "scripts/check-layers.py", *ORDER, cwd=self.tmp, check=False)
        (self.tmp / path).unlink()
        self.assertEqual(done.returncode, int(bool(done.stderr)))
        return done.stderr

    def test_each_planted_fault_is_named(self):
        for path, line, message in (("options/a.h", '#include "consumer/consumer.h"', "comes later"),
                                    ("arch/x86_64/a.c", '#include "arch/x86_64/steps/a.h"', "comes later"),
                                    ("options/a.h", "#include <jni.h>", "no folder before walker/"),
                                    ("walker/deep/a.c", "x = context->uc_mcontext.gregs[REG_RIP];", "arch/"),
                                    ("consumer/a.c", 'open("/proc/self/maps", 0);', "os/"),
                                    ("base/a.c", "#ifdef __GLIBC__", "os/")):
            self.assertRegex(self.check(path, line), f"^{path}:3: .*{message}")

    def test_what_keeps_the_order_passes(self):
        for path, line in (("consumer/a.c", '#include "options/options.h"'), ("walker/a.c", "#include <jvmti.h>"),
                           ("arch/x86_64/steps/a.c", '#include "walker/trace.h"'), ("os/a.c", '"/proc/self"'),
                           ("base/a.c", '/* "/proc" and REG_RIP */')):
            self.assertEqual(self.check(path, line), "")
