#!/usr/bin/env python3
"""Follows the machine code that a signal handler can reach, and fails on whatever is not safe there.

That is: a call out of the library that is not allowed, thread-local storage that can allocate, an indirect call
that is not accounted for, recursion, a frame of unknown size, and too much stack. The rules are in a TOML file.
"""
import argparse
import fnmatch
import importlib
import itertools
import pathlib
import platform
import re
import subprocess
import sys
import tomllib
from typing import Any, NamedTuple

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "platform"))
from arch.machine import Flow, Instruction, Machine, Stack  # noqa: E402

HOST_CODE = "the host's own code"
# By the number in an ELF header.
PROCESSORS = {62: "x86_64", 183: "aarch64"}


class Use(NamedTuple):
    """The most stack that a call takes, and the chain of calls that takes it."""
    size: int
    chain: tuple[str, ...]


def tool(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Code:
    """A library's instructions."""

    def __init__(self, path: str) -> None:
        self.path = path
        with open(path, "rb") as file:
            processor = PROCESSORS[int.from_bytes(file.read(20)[18:], "little")]
        self.machine: Machine = importlib.import_module(f"arch.{processor}.listing").Listing()
        self._tool_prefix = "" if processor == platform.machine() else f"{processor}-linux-gnu-"
        self.names: dict[int, str] = {}
        self.instructions: dict[int, Instruction] = {}
        self.following: dict[int, int] = {}
        self._unparsed: dict[int, str] = {}
        listing = tool(self._tool_prefix + "objdump", "-dw", "--no-show-raw-insn", path)
        parts = re.split(r"^([0-9a-f]+) <(.+)>:$", listing, flags=re.M)
        for start, name, body in zip(parts[1::3], parts[2::3], parts[3::3]):
            self.names[int(start, 16)] = name
            self._unparsed[int(start, 16)] = body

    def named(self, pattern: str) -> list[int]:
        """The functions of that name, and the copies that the compiler made of them."""
        return [start for start, name in self.names.items()
                if ".cold" not in name and fnmatch.fnmatchcase(name.split(".")[0], pattern)]

    def at(self, address: int) -> Instruction:
        if address not in self.instructions:
            self._parse(max(start for start in self.names if start <= address))
        return self.instructions[address]

    def _parse(self, function: int) -> None:
        lines = {int(address, 16): text
                 for address, text in re.findall(r"^ *([0-9a-f]+):\t(.*)$", self._unparsed[function], re.M)}
        self.instructions |= {address: self.machine.parse(text) for address, text in lines.items()}
        self.following |= itertools.pairwise(lines)

    def source_of(self, address: int) -> tuple[str, str]:
        """The function and line that an instruction was written in, whatever it was inlined into."""
        function, line = tool(self._tool_prefix + "addr2line", "-fse", self.path, hex(address)).splitlines()
        return function.split(".")[0], line.split()[0]


class Checker:
    def __init__(self, code: Code, rules: dict[str, Any]) -> None:
        self.code = code
        self.allowed: dict[str, int] = rules["allowed"]
        self.indirect: dict[str, list[str]] = rules["indirect"]
        self.tolerated: dict[str, list[str]] = rules.get("tolerated", {})
        self.stack_switchers: list[str] = rules.get("switches-stacks", [])
        self.problems: list[str] = []
        self.uses: dict[int, Use] = {}
        self.callers: list[int] = []

    def complain(self, address: int, problem: str) -> Use:
        function, line = self.code.source_of(address)
        chain = " > ".join(self.code.names[caller] for caller in self.callers)
        self.problems.append(f"{line}: {function} {problem}\n    reached by {chain}")
        return Use(0, ())

    def call(self, site: int, function: int) -> Use:
        if function in self.callers:
            return self.complain(site, f"calls {self.code.names[function]} recursively, so its stack has no bound")
        if function not in self.uses:
            self.callers.append(function)
            deepest = self.follow(function)
            self.callers.pop()
            self.uses[function] = Use(deepest.size + self.code.machine.call_pushes,
                                      (self.code.names[function], *deepest.chain))
        return self.uses[function]

    def call_targets(self, site: int, patterns: list[str]) -> Use:
        deepest = Use(0, ())
        for pattern in patterns:
            functions = self.code.named(pattern)
            if not functions and pattern != HOST_CODE:
                self.complain(site, f"is said to call {pattern}, which is not in the library")
            deepest = max([deepest, *(self.call(site, function) for function in functions)])
        return deepest

    def call_out(self, site: int, name: str) -> Use:
        if name == "__tls_get_addr":
            return self.complain(site, "uses thread-local storage that can allocate (see platform/os/thread_word.h)")
        if self.code.names[self.callers[-1]].split(".")[0] in self.tolerated.get(name, []):
            return Use(0, ())
        if name not in self.allowed:
            return self.complain(site, f"calls {name}, which is not known to be signal-safe")
        callback = self.call_targets(site, self.indirect.get(name, []))
        return Use(self.allowed[name] + callback.size, (name, *callback.chain))

    def leave(self, site: int, target: int | str | None) -> Use:
        """A call, or a jump that acts as one."""
        if isinstance(target, str):
            own = self.code.named(target)
            return self.call(site, own[0]) if own else self.call_out(site, target)
        if target is None:
            function = self.code.source_of(site)[0]
            if function not in self.indirect:
                return self.complain(site, "makes an indirect call that the rules do not account for")
            return self.call_targets(site, self.indirect[function])
        if target not in self.code.names:
            return self.complain(site, f"calls {target:#x}, which is not the start of a function")
        return self.call(site, target)

    def stays_within(self, function: int, target: int) -> bool:
        """False for a tail call. A function's cold part shares its frame."""
        name = self.code.names.get(target)
        return name is None or target == function or ".cold" in name

    def follow(self, function: int) -> Use:
        """Takes every path through a function, and returns the deepest."""
        deepest = Use(0, ())
        depths: dict[int, int] = {}
        paths = [(function, Stack())]
        while paths:
            address, before = paths.pop()
            if address in depths:
                if depths[address] != before.depth:
                    self.complain(address, "grows its stack in a loop")
                continue
            depths[address] = before.depth
            instruction = self.code.at(address)
            operation, operands, flow, target = instruction
            stack = self.code.machine.moved(before, instruction)
            if stack is None and self.code.names.get(function) in self.stack_switchers:
                stack = before
            if stack is None:
                self.complain(address, f"moves its stack by an unknown amount: {operation} {operands}")
                continue
            deepest = max(deepest, Use(stack.depth, ()))
            is_jump = flow in (Flow.JUMP, Flow.BRANCH)
            if is_jump and isinstance(target, int) and self.stays_within(function, target):
                paths.append((target, stack))
            elif is_jump or flow == Flow.CALL:
                callee = self.leave(address, target)
                unpushed = self.code.machine.call_pushes if is_jump else 0
                deepest = max(deepest, Use(stack.depth + callee.size - unpushed, callee.chain))
            if address in self.code.following and flow not in (Flow.JUMP, Flow.END):
                paths.append((self.code.following[address], stack))
        return deepest


def check(library: str, rules: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Returns the problems, and a line about each root."""
    code = Code(library)
    checker = Checker(code, rules)
    summary = []
    if "BIND_NOW" not in tool("readelf", "-d", library):
        checker.problems.append("the library binds lazily, so a first call would enter the loader (link with -z now)")
    if re.search(r"_TPOFF|_TPREL", tool("readelf", "-rW", library)):
        checker.problems.append("the library has initial-exec thread-local storage, which musl refuses to dlopen")
    for pattern in rules["roots"]:
        if not code.named(pattern):
            checker.problems.append(f"the root {pattern} is not in the library")
        for root in code.named(pattern):
            use = checker.call(root, root)
            size = use.size + code.machine.red_zone
            summary.append(f"{size} bytes of stack: {' > '.join(use.chain)}")
            if size > rules["stack-limit"]:
                checker.problems.append(f"over the limit of {rules['stack-limit']}: {summary[-1]}")
    return list(dict.fromkeys(checker.problems)), [*summary, f"{len(checker.uses)} functions checked"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("--rules", type=pathlib.Path, default=pathlib.Path(__file__).with_name("signal-safety.toml"))
    parser.add_argument("--verbose", action="store_true", help="show each root's deepest chain of calls")
    arguments = parser.parse_args()

    problems, summary = check(arguments.library, tomllib.loads(arguments.rules.read_text()))
    for problem in problems:
        print(problem, file=sys.stderr)
    if problems:
        print(f"{arguments.library} is not signal-safe by the rules in {arguments.rules}", file=sys.stderr)
    elif arguments.verbose:
        print("\n".join(summary))
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
