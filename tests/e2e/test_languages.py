"""Clojure's and Scala's names and Kotlin's lines are the programmer's."""
import re

from harness import LIBRARY, MORE_JDKS, jdks, pprof, run, weight
from jar import DEBIAN, JarCase, agent_flags, path_of
from scope import beyond_debian

CLOJURE = """(ns my-shop.core)
(defn in-stock? [n] (reduce + (map inc (range n))))
(in-stock? 10000000)
"""
SCALA = """object Cart {
  var sink = 0L
  def ++=(count: Int): Unit = { var i = 0; while (i < count) { sink = sink * 31 + i; i += 1 } }
  def main(arguments: Array[String]): Unit = this ++= 300000000
}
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
    def assert_shown_as(self, name, written_pattern, mangled_pattern):
        everything = self.stacks(self.out)
        self.assertEqual([frame for stack in everything for frame in stack if re.search(mangled_pattern, frame)], [])
        self.assertGreater(weight(everything, name), 0)
        for pattern in written_pattern, mangled_pattern:
            self.assertEqual(weight(self.stacks(self.out, "--focus", pattern), name), weight(everything, name))

    def test_clojures_names_are_shown_as_written_and_found_either_way(self):
        (self.tmp / "shop.clj").write_text(CLOJURE)
        run(jdks(17)[0].home / "bin/java", f"-agentpath:{LIBRARY}=interval=1ms,out={self.out}", "-cp",
            path_of(*DEBIAN.glob("clojure-1.[0-9][0-9].jar")), "clojure.main", self.tmp / "shop.clj")
        self.assert_shown_as("my-shop.core/in-stock?", "core/in-stock[?]", "in_stock_QMARK_")

    def test_scalas_names_are_too(self):
        (self.tmp / "Cart.scala").write_text(SCALA)
        java, path = jdks(17)[0].home / "bin/java", path_of(self.tmp, *DEBIAN.glob("scala-*[a-z].jar"))
        run(java, "-XX:TieredStopAtLevel=1", "-cp", path, "scala.tools.nsc.Main", "-usejavacp", "-d", self.tmp,
            self.tmp / "Cart.scala")
        run(java, f"-agentpath:{LIBRARY}=out={self.out}", "-cp", path, "Cart")
        self.assert_shown_as("Cart.++=", "Cart[.][+][+]=", "plus.eq")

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
        for jdk in jdks():
            for flags in [f"-agentpath:{LIBRARY}=out={self.out}"], agent_flags(jdk, f"out={self.out}"):
                with self.subTest(jdk=str(jdk), flags=flags):
                    run(jdk.home / "bin/java", *flags, "-cp", path_of(self.tmp, library), "ShopKt")
                    lines = re.findall(r"ShopKt.main Shop.kt:(\d+)", pprof("-top", "-lines", self.out))
                    self.assertEqual(lines[0], "6")
