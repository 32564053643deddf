"""Clojure's names and Kotlin's lines are the programmer's."""
import re

from harness import LIBRARY, MORE_JDKS, jdks, pprof, run, weight
from jar import DEBIAN, JarCase, path_of
from scope import beyond_debian

CLOJURE = """(ns my-shop.core)
(defn in-stock? [n] (reduce + (map inc (range n))))
(in-stock? 10000000)
"""
KOTLIN = """var sink = 0L
inline fun mix() {
    for (i in 1..300_000_000) sink = sink * 31 + i
}
fun main() {
    mix()
}
"""


class Languages(JarCase):
    def test_clojures_names_are_shown_as_written_and_found_either_way(self):
        (self.tmp / "shop.clj").write_text(CLOJURE)
        run(jdks(17)[0].home / "bin/java", f"-agentpath:{LIBRARY}=interval=1ms,out={self.out}", "-cp",
            path_of(*DEBIAN.glob("clojure-1.[0-9][0-9].jar")), "clojure.main", self.tmp / "shop.clj")
        everything = self.stacks(self.out)
        self.assertEqual(weight(everything, "QMARK_.invoke"), 0)
        self.assertGreater(weight(everything, "my-shop.core/in-stock?"), 0)
        for pattern in "core/in-stock[?]", "in_stock_QMARK_":
            self.assertEqual(weight(self.stacks(self.out, "--focus", pattern), "my-shop.core/in-stock?"),
                             weight(everything, "my-shop.core/in-stock?"))

    @beyond_debian()
    def test_kotlins_inlined_code_has_the_line_of_its_call(self):
        jars = sorted(MORE_JDKS.glob("roots/gradle/share/*/lib/*.jar"))
        if not jars:
            self.skipTest("Gradle, which has Kotlin's compiler, not found: see scripts/install-jdks")
        library, = (jar for jar in jars if jar.name.startswith("kotlin-stdlib"))
        (self.tmp / "Shop.kt").write_text(KOTLIN)
        run(jdks(17)[0].home / "bin/java", "-XX:TieredStopAtLevel=1", "-cp",
            path_of(*(jar for jar in jars if re.match("kotlin|annotations|trove", jar.name))),
            "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", "-no-stdlib", "-no-reflect", "-cp", library,
            "-d", self.tmp, self.tmp / "Shop.kt")
        for jdk in jdks(17, 25):
            run(jdk.home / "bin/java", f"-agentpath:{LIBRARY}=event=wall,out={self.out}", "-cp",
                path_of(self.tmp, library), "ShopKt")
            self.assertEqual(re.findall(r"ShopKt.main Shop.kt:(\d+)", pprof("-top", "-lines", self.out))[0], "6")
