"""A kernel's machine code, traced from an instruction that waits to the one that it waits for."""

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from buildaudit.model.profile import Instruction, SourceLine

GLOBAL_LOADS = frozenset({"LDG", "LD", "LDGSTS", "TEX", "TLD", "TLD4", "SULD"})
GLOBAL_ATOMICS = frozenset({"ATOM", "ATOMG", "RED", "REDG"})
ATOMICS = GLOBAL_ATOMICS | {"ATOMS"}
LOCAL = frozenset({"LDL", "STL"})
STORES = frozenset({"STG", "ST", "STS", "STL", "SUST", "STSM", "UTMASTG"})
THROUGH_L1 = GLOBAL_LOADS | GLOBAL_ATOMICS | LOCAL | {"STG", "ST"}
SHARED = frozenset({"LDS", "STS", "ATOMS", "LDSM", "STSM"})
BRANCHES = frozenset({"BRA", "BRX", "JMP", "JMX", "EXIT", "RET", "BREAK"})
FP64 = frozenset({"DADD", "DMUL", "DFMA", "DSETP", "DMNMX"})
MEMORY_STALLS = frozenset({"long_scoreboard", "lg_throttle", "drain"})

# What has a latency that varies, and is not served by L1, is waited for as "short scoreboard".
_SHORT_LATENCY = SHARED | FP64 | {"MUFU", "F2F", "I2F", "F2I", "SHFL", "S2R", "LDC"}
_WRITE_NOTHING = STORES | BRANCHES | {"RED", "REDG", "LDGSTS", "BAR", "CALL", "NOP", "WARPSYNC"}
_INSTRUCTION = re.compile(r"\s*(?:@!?(\w+)\s+)?([A-Z]\w*)(\S*)\s*(.*)")
_REGISTER = re.compile(r"\bU?[RP]\d+")
_TARGET = re.compile(r"\b0x[0-9a-f]+\s*;?$")
_SELF_MOVE = re.compile(r"MOV (R\d+), \1\b")
_MOST_STEPS = 200  # of a search for the loads that an address comes from


class Operation(NamedTuple):
    opcode: str
    modifiers: str  # ".E.64"
    guard: str  # the predicate register that it runs under
    writes: tuple[str, ...]
    reads: tuple[str, ...]

    @property
    def is_fp64(self) -> bool:
        return self.opcode in FP64 or "F64" in self.modifiers or "64H" in self.modifiers


@functools.lru_cache(maxsize=1 << 14)
def parse(text: str) -> Operation:
    match = _INSTRUCTION.match(text)
    if not match:
        return Operation("", "", "", (), ())
    guard, opcode, modifiers, rest = match.groups("")
    operands = rest.split(",")
    # An atomic or a shuffle gives a predicate and then a register.
    results = 2 if opcode in ("ATOM", "ATOMG", "SHFL") else int(opcode not in _WRITE_NOTHING)
    writes = _REGISTER.findall(",".join(operands[:results]))
    if writes and writes[-1].startswith("R"):
        width = 4 if ".128" in modifiers else 2 if re.search(r"\.64|WIDE", modifiers) else 1
        writes += [f"R{int(writes[-1][1:9]) + extra}" for extra in range(1, width)]
    reads = _REGISTER.findall(",".join(operands[results:]))
    return Operation(opcode, modifiers, guard, tuple(writes), tuple(reads))


class Disassembly:
    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self.instructions = instructions
        self.operations = [parse(each.text) for each in instructions]
        self.has_text = any(operation.opcode for operation in self.operations)
        self.samples = sum(sum(each.stalls.values()) for each in instructions)

    def having(self, opcodes: Collection[str]) -> list[int]:
        return [index for index, each in enumerate(self.operations) if each.opcode in opcodes]

    @property
    def doubles(self) -> list[int]:
        return [index for index, each in enumerate(self.operations) if each.is_fp64]

    def excess(self, counter: str) -> list[tuple[int, float]]:
        """Each instruction, with how far `counter` is above its ideal."""
        return [
            (index, self.count(index, counter) - self.count(index, f"ideal_{counter}"))
            for index in range(len(self.instructions))
        ]

    def count(self, index: int, counter: str = "instructions") -> float:
        return self.instructions[index].counters.get(counter, 0)

    def heaviest_line(self, weights: Iterable[tuple[int, float]]) -> SourceLine | None:
        """The source line whose instructions, given by index, weigh the most together."""
        totals: dict[SourceLine, float] = defaultdict(float)
        for index, weight in weights:
            place = self.instructions[index].place
            if place and weight > 0:
                totals[place] += weight
        return max(totals, key=totals.__getitem__, default=None)

    def costliest_line(self, indexes: Sequence[int]) -> SourceLine | None:
        """The line of those instructions that causes the most samples, or else runs most often."""
        return self.heaviest_line(
            (index, self.caused.get(index, 0)) for index in indexes
        ) or self.heaviest_line((index, self.count(index)) for index in indexes)

    def line_after(self, indexes: Sequence[int]) -> SourceLine | None:
        """The line that most often runs next. A spill bears the line that set its value, which can
        be far from the loop that needs it."""
        skipped = set(indexes)
        weights = []
        pending = 0.0
        for index in range(len(self.operations)):
            if index in skipped:
                pending += self.count(index) or self.caused.get(index, 0)
            elif pending:
                weights.append((index, pending))
                pending = 0
        return self.heaviest_line(weights)

    def share_caused(self, indexes: Iterable[int]) -> float:
        return sum(self.caused.get(index, 0) for index in indexes) / (self.samples or 1)

    @property
    def first_line(self) -> SourceLine | None:
        return next((each.place for each in self.instructions if each.place), None)

    @functools.cached_property
    def caused(self) -> dict[int, float]:
        """The samples that each instruction causes: its own, and those of what waits for it."""
        caused: dict[int, float] = defaultdict(float)
        last: dict[str, int] = {}
        for index, instruction in enumerate(self.instructions):
            for reason, samples in instruction.stalls.items():
                caused[self._awaited(index, reason, last)] += samples
            opcode = self.operations[index].opcode
            if opcode in THROUGH_L1:
                last["long_scoreboard"] = last["drain"] = index
            elif opcode == "BAR":
                last["barrier"] = index
        return dict(caused)

    def _awaited(self, index: int, reason: str, last: dict[str, int]) -> int:
        if reason in ("long_scoreboard", "short_scoreboard"):
            slow = THROUGH_L1 if reason == "long_scoreboard" else _SHORT_LATENCY
            for producer in self._producers(index):
                if self.operations[producer].opcode in slow:
                    return producer
        return last.get(reason, index)

    def _producers(self, index: int) -> Iterator[int]:
        for register in self.operations[index].reads:
            yield from self.writers(index, register)

    def writers(self, index: int, register: str) -> Iterator[int]:
        """The last write before `index`, and one later in its loop that can also reach it."""
        writes = self._writes.get(register, [])
        before = bisect.bisect_left(writes, index)
        if before:
            yield writes[before - 1]
        loop = self.loop_around(index)
        if loop and (not before or writes[before - 1] < loop[0]):
            inside = bisect.bisect_right(writes, loop[1])
            if inside > before:
                yield writes[inside - 1]

    @functools.cached_property
    def _writes(self) -> dict[str, list[int]]:
        writes = defaultdict(list)
        for index, operation in enumerate(self.operations):
            for register in operation.writes:
                writes[register].append(index)
        return writes

    def loop_around(self, index: int) -> tuple[int, int] | None:
        """The first and last instruction of the innermost loop that holds `index`."""
        return self._innermost_loops.get(index)

    @functools.cached_property
    def _innermost_loops(self) -> dict[int, tuple[int, int]]:
        index_at = {each.offset: index for index, each in enumerate(self.instructions)}
        starts = {}
        for index in self.having({"BRA"}):
            target = _TARGET.search(self.instructions[index].text)
            start = index_at.get(int(target[0].rstrip(" ;"), 16), index) if target else index
            if start < index:
                starts[index] = start
        innermost = {}
        open_loops: list[tuple[int, int]] = []
        for index in reversed(range(len(self.instructions))):
            if index in starts:
                open_loops.append((starts[index], index))
            while open_loops and open_loops[-1][0] > index:
                open_loops.pop()
            if open_loops:
                innermost[index] = open_loops[-1]
        return innermost

    def chases_pointers(self, index: int) -> bool:
        """Whether this load's address comes from a chain of loads in which one line recurs. A
        gather, even through two tables, has no such line."""
        pending: list[tuple[int, tuple[SourceLine | None, ...]]] = [(index, ())]
        seen = set(pending)
        while pending and len(seen) < _MOST_STEPS:
            at, chain = pending.pop()
            if self.operations[at].opcode in GLOBAL_LOADS:
                chain += (self.instructions[at].place,)
                # With no lines, only its length tells a chain from such a gather.
                if chain.count(chain[-1]) == (3 if chain[-1] else 4):
                    return True
            steps = {(producer, chain) for producer in self._producers(at)} - seen
            seen |= steps
            pending += sorted(steps, key=lambda step: step[0])
        return False

    def is_unoptimized(self) -> bool:
        """Only code built with -G keeps many moves of a register to itself."""
        moves = sum(bool(_SELF_MOVE.match(each.text)) for each in self.instructions)
        return moves >= max(3, 0.02 * len(self.instructions))

    def has_no_effect(self) -> bool:
        """Whether nothing in it can write to memory."""
        harmless = ("LDC", "MOV", "IMAD", "S2R", "ULDC", "ISETP", "EXIT", "BRA", "NOP")
        return bool(self.having({"EXIT"})) and all(op.opcode in harmless for op in self.operations)
