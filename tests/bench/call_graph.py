"""Which of a workload's methods can call which, by its bytecodes. A stack that has lost its middle joins two that
cannot."""
import dataclasses
import functools
import os
import pathlib
import re
from typing import Sequence

import harness

METHOD = re.compile(r"^  (?! )([^\n(]*?)([\w$.]+)\(.*?;\n(.*?)(?=^  \S|^})", re.M | re.S)
JAVA_FRAME = re.compile(r"(java|jdk|sun)\.")


@dataclasses.dataclass
class CallGraph:
    callees: dict[str, set[str]] = dataclasses.field(default_factory=dict)  # by frame, the bare names
    # Bare names that a lambda, a handle, reflection or the JDK may call.
    reached_indirectly: set[str] = dataclasses.field(default_factory=set)

    def add(self, listing: str) -> None:
        owner = re.findall(r"this_class: .*// (\S+)", listing)[0]
        self.reached_indirectly.update(re.findall(r"(?:REF_\w+ [\w$/]+\.|// String )([\w$]+)", listing))
        for modifiers, name, code in METHOD.findall(listing):
            if "public" in modifiers:
                self.reached_indirectly.add(name)
            if "native" not in modifiers and name != owner:
                self.callees.setdefault(f"{owner}.{name}", set()).update(
                    re.findall(r"// (?:Interface)?Method (?:[\w$/]+\.)?([\w$]+):", code))

    def can_call(self, caller: str, callee: str) -> bool:
        name = callee.rpartition(".")[2]
        return (callee not in self.callees or name in self.reached_indirectly or name in self.callees.get(caller, ())
                or not (caller in self.callees or JAVA_FRAME.match(caller)))

    def allows(self, stack: Sequence[str]) -> bool:
        return all(map(self.can_call, stack, stack[1:]))


@functools.cache
def of(workload: str) -> CallGraph:
    jdk, graph = harness.JDKS[-1], CallGraph()
    files = [path for folder in jdk.classpath.split(os.pathsep) for name in (workload, "Worker")
             for pattern in (f"{name}.class", f"{name}$*.class") for path in pathlib.Path(folder).glob(pattern)]
    for listing in harness.run(jdk.home / "bin/javap", "-v", "-p", *files).stdout.split("Classfile ")[1:]:
        graph.add(listing)
    return graph
