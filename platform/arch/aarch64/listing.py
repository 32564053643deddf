"""Reads objdump's listing of AArch64 code."""
import re

from arch.machine import Flow, Instruction, Machine, Stack

FLOWS = ((r"ret\w*|brk|udf|hlt", Flow.END), (r"b|br|bra[ab]z?", Flow.JUMP), (r"b\.\w+|[ct]bn?z", Flow.BRANCH),
         (r"bl|blr\w*", Flow.CALL))
NUMBER = r"#(-?\w+)(?:, lsl #(\d+))?"
# Their first operand is only read.
READERS = re.compile(r"st(?!l?x)|cm[pn]|ccm|tst|[ct]bn?z|b$|b\.|bl?r|prfm")


def number(text: str) -> int | None:
    found = re.fullmatch(NUMBER, text)
    return ((int(found[1], 0) << int(found[2] or 0)) + 2**63) % 2**64 - 2**63 if found else None


def depth_of(stack: Stack, name: str) -> int | None:
    known = {"sp": stack.depth, "x29": stack.frame_pointer}
    return known.get(name, stack.place[1] if stack.place and stack.place[0] == name else None)


def result_depth(stack: Stack, operation: str, sources: str) -> int | None:
    """Of what an instruction computes, if that is a place on the stack."""
    first, _, second = sources.partition(", ")
    base = depth_of(stack, first)
    amount = stack.constant[1] if stack.constant and stack.constant[0] == second else number(second)
    if base is None or operation == "mov":
        return base
    if amount is None or operation not in ("add", "sub", "and"):
        return None
    return base + (amount if operation == "sub" else -amount)


def updated(held: tuple[str, int] | None, name: str, value: int | None) -> tuple[str, int] | None:
    """A prologue makes such values in x9 to x13."""
    if value is not None and name in ("x9", "x10", "x11", "x12", "x13"):
        return name, value
    return None if held and held[0] == name else held


class Listing(Machine):
    call_pushes = 0
    red_zone = 0

    def parse(self, text: str) -> Instruction:
        operation, _, operands = (part.strip() for part in text.partition("//")[0].partition("\t"))
        flow = next((flow for names, flow in FLOWS if re.fullmatch(names, operation)), Flow.NEXT)
        label = re.search(r"([0-9a-f]+) <(?:(\w+)@plt>)?", operands)
        return Instruction(operation, operands, flow, (label[2] or int(label[1], 16)) if label else None)

    def moved(self, stack: Stack, instruction: Instruction) -> Stack | None:
        operation, operands = instruction.operation, instruction.operands
        if indexing := re.search(r"\[sp, (.+)\]!|\[sp\], (.+)", operands):
            step = number(indexing[1] or indexing[2])
            return None if step is None else stack._replace(depth=stack.depth - step)
        if READERS.match(operation):
            return stack

        destination, _, sources = operands.partition(", ")
        depth = result_depth(stack, operation, sources)
        if destination in ("sp", "wsp"):
            return None if depth is None else stack._replace(depth=depth)
        name = "x" + destination[1:]
        if name == "x29":
            return stack._replace(frame_pointer=depth)
        constant = number(sources) if operation == "mov" else None
        return stack._replace(constant=updated(stack.constant, name, constant), place=updated(stack.place, name, depth))
