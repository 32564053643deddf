"""What scripts/check-signal-safety.py needs to know of a processor. Each has a listing.py that says it."""
import abc
import enum
from typing import NamedTuple


class Flow(enum.Enum):
    NEXT = enum.auto()
    CALL = enum.auto()
    BRANCH = enum.auto()
    JUMP = enum.auto()
    END = enum.auto()


class Instruction(NamedTuple):
    operation: str
    operands: str
    flow: Flow
    # Where a call, branch or jump goes: an address, an imported name, or None if it is through a pointer.
    target: int | str | None


class Stack(NamedTuple):
    """Bytes below the stack pointer at entry: of itself, and of the frame pointer while there is one."""
    depth: int = 0
    frame_pointer: int | None = None
    # A register on its way to the stack pointer, and the constant or the depth that it holds.
    constant: tuple[str, int] | None = None
    place: tuple[str, int] | None = None


class Machine(abc.ABC):
    call_pushes: int
    red_zone: int

    @abc.abstractmethod
    def parse(self, text: str) -> Instruction:
        """Reads an instruction as objdump prints it."""

    @abc.abstractmethod
    def moved(self, stack: Stack, instruction: Instruction) -> Stack | None:
        """The stack after an instruction, or None if there is no telling."""
