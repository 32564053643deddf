"""Reads objdump's listing of x86-64 code."""
import re

from arch.machine import Flow, Instruction, Machine, Stack

WORD = 8
PREFIXES = re.compile(r"^((bnd|notrack|rep[nez]*|lock|data16|rex\.?\w*|[cdefgs]s|addr32) +)+")
FLOWS = ((("ret", "ud2", "hlt", "int3"), Flow.END), (("jmp",), Flow.JUMP), (("j", "loop"), Flow.BRANCH),
         (("call",), Flow.CALL))


def target_of(operands: str, comment: str) -> int | str | None:
    through_got = re.fullmatch(r"\*.*\(%rip\)", operands) and re.search(r"<(\w+)@[\w.@]+>", comment)
    if outside := through_got or re.search(r"<(\w+)@plt>", operands):
        return outside[1]
    return None if operands.startswith("*") else int(operands.split()[0], 16)


class Listing(Machine):
    call_pushes = WORD
    red_zone = 128

    def parse(self, text: str) -> Instruction:
        code, _, comment = text.partition("#")
        operation, _, operands = (part.strip() for part in PREFIXES.sub("", code).partition(" "))
        flow = next((flow for names, flow in FLOWS if operation.startswith(names)), Flow.NEXT)
        return Instruction(operation, operands, flow,
                           None if flow in (Flow.NEXT, Flow.END) else target_of(operands, comment))

    def moved(self, stack: Stack, instruction: Instruction) -> Stack | None:
        depth, frame_pointer = stack.depth, stack.frame_pointer
        operation, operands = instruction.operation, instruction.operands
        source, _, destination = operands.rpartition(",")
        if operation.startswith("push"):
            return Stack(depth + WORD, frame_pointer)
        if operation.startswith("leave"):
            return None if frame_pointer is None else Stack(frame_pointer - WORD)
        if operation in ("pop", "popq", "popf") and operands != "%rsp":
            return Stack(depth - WORD, None if operands == "%rbp" else frame_pointer)
        if operation.startswith(("cmp", "test")):
            return stack
        if destination in ("%rbp", "%ebp"):
            return Stack(depth, depth if (operation, source) == ("mov", "%rsp") else None)
        if destination not in ("%rsp", "%esp") and operation != "enter":
            return stack

        number = re.match(r"\$?(-?0x[0-9a-f]+)", source)
        amount = (int(number[1], 16) + 2**63) % 2**64 - 2**63 if number else 0
        if source.startswith("$") and operation in ("add", "sub", "and"):
            return Stack(depth + (amount if operation == "sub" else -amount), frame_pointer)
        if operation == "lea" and source.endswith("(%rsp)"):
            return Stack(depth - amount, frame_pointer)
        if frame_pointer is not None and ((operation, source) == ("mov", "%rbp") or
                                          operation == "lea" and source.endswith("(%rbp)")):
            return Stack(frame_pointer - amount, frame_pointer)
        return None
