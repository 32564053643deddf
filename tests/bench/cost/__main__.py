"""Measures what profiling costs, beside async-profiler, whose library PEER names.

A cell is the median of the rounds, then their range. For each program and JDK, a round of `total` is one run of each
chosen mode, one of each of the peer's modes that they are compared with, and one with no profiler.
"""
import argparse

import harness
import parts
from cost import delays, modes, programs, total

JAVA_WORKLOADS = {"javac": "CompileLoop", "recursion": "DeepRecursion"}
DELAYS = {"start": delays.start_and_exit, "pause": delays.attach_pause}


def chosen_programs(given: argparse.Namespace) -> list[programs.Program]:
    found: list[programs.Program] = []
    for name in given.workloads:
        if name == "native":
            found.append(programs.Python("CPython", None, given.seconds))
        elif name == "tomcat":
            found += [programs.Tomcat("Tomcat", jdk, given.seconds, given.warm_up)
                      for jdk in harness.jdks_named(given.jdks)]
        else:
            found += [programs.Java(JAVA_WORKLOADS[name], jdk, given.seconds)
                      for jdk in harness.jdks_named(given.jdks)]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--modes", nargs="+", choices=modes.OURS, default=list(modes.OURS),
                        help="record is `record --`, and attach is `record -p`")
    parser.add_argument("--workloads", nargs="+", choices=[*JAVA_WORKLOADS, "tomcat", "native"],
                        default=["javac", "tomcat", "native"], help="what is profiled")
    parser.add_argument("--jdks", nargs="+", default=[17, 25], help="major versions, or openj9")
    parser.add_argument("--rounds", type=int, default=3, help="of every run")
    parser.add_argument("--seconds", type=float, default=40, help="of work in a run")
    parser.add_argument("--warm-up", type=float, default=10, help="seconds of load before Tomcat counts as warm")
    given = parts.parse(parser, ["total", *DELAYS], "bench", ("pause",))
    for part in given.parts or ["total", *DELAYS]:
        if part == "total":
            for program in chosen_programs(given):
                total.compare(program, given.modes, given.rounds)
        else:
            for jdk in harness.jdks_named(given.jdks):
                DELAYS[part](jdk, given.rounds)


main()
