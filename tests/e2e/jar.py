"""What the tests of sigwalk.jar share."""
import os
import pathlib
import re

from harness import BUILD, SIGWALK, run, weight
from test_events import EventCase

JAR = BUILD / "sigwalk.jar"
DEBIAN = pathlib.Path("/usr/share/java")


def debian_jars(names):
    return [DEBIAN / f"{name}.jar" for name in names.split()]


def path_of(*entries):
    return os.pathsep.join(map(str, entries))


def native_access(jdk):
    """Without it, these JDKs warn of any library that a class loads."""
    return ["--enable-native-access=ALL-UNNAMED"] * (jdk.major >= 24)


def agent_flags(jdk, options):
    return [f"-javaagent:{JAR}={options}", *native_access(jdk)]


class JarCase(EventCase):
    def setUp(self):
        super().setUp()
        self.out = self.tmp / "out.pb.gz"

    def in_span(self, span, *filters):
        """Empty if there is no such span."""
        if run(SIGWALK, "top", self.out, "--span", span, *filters, check=False).returncode:
            return {}
        return self.stacks(self.out, "--span", span, *filters)

    def assert_spans_hold(self, work):
        """`work` maps each span's name to the function that runs in it, and nowhere else."""
        everything, marked = self.stacks(self.out), self.in_span("")
        for name, function in work.items():
            function = f".{function}"
            own = self.in_span("^" + re.sub(r"([{}*.$])", r"[\1]", name) + "$")
            self.assertGreater(weight(own, function), 0.9 * weight(everything, function), name)
            self.assertEqual(weight(own, function), weight(marked, function), name)
        self.assertLess(weight(marked, "otherWork"), 0.01 * weight(everything, "otherWork"))
