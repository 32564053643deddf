"""The check of the folders' order catches what is planted for it."""
import sys

from harness import ROOT, Case, run

ORDER = ["platform/base", "platform/arch", "platform/os", "control/options", "walker", "consumer"]


class Layers(Case):
    def check(self, path, line):
        (self.tmp / path).parent.mkdir(parents=True, exist_ok=True)
        (self.tmp / path).write_text(f"/* two\nlines */\n{line}\n")
        done = run(sys.executable, ROOT / "scripts/check-layers.py", *ORDER, cwd=self.tmp, check=False)
        (self.tmp / path).unlink()
        self.assertEqual(done.returncode, int(bool(done.stderr)))
        return done.stderr

    def test_each_planted_fault_is_named(self):
        for path, line, message in (("control/options/a.h", '#include "consumer/consumer.h"', "comes later"),
                                    ("platform/arch/x86_64/a.c", '#include "platform/arch/x86_64/steps/a.h"',
                                     "comes later"),
                                    ("control/options/a.h", "#include <jni.h>", "no folder before walker/"),
                                    ("walker/deep/a.c", "x = context->uc_mcontext.gregs[REG_RIP];", "platform/arch/"),
                                    ("consumer/a.c", 'open("/proc/self/maps", 0);', "platform/os/"),
                                    ("platform/base/a.c", "#ifdef __GLIBC__", "platform/os/")):
            self.assertRegex(self.check(path, line), f"^{path}:3: .*{message}")

    def test_what_keeps_the_order_passes(self):
        for path, line in (("consumer/a.c", '#include "control/options/options.h"'), ("walker/a.c",
                                                                                      "#include <jvmti.h>"),
                           ("platform/arch/x86_64/steps/a.c", '#include "walker/trace.h"'), ("platform/os/a.c",
                                                                                             '"/proc/self"'),
                           ("platform/base/a.c", '/* "/proc" and REG_RIP */')):
            self.assertEqual(self.check(path, line), "")
