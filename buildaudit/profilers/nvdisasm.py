"""Having nvdisasm list the instructions of a cubin's functions, each with its source line."""

import os
import re
import tempfile
from collections.abc import Iterable, Sequence

from buildaudit.model.profile import Instruction, SourceLine
from buildaudit.profilers import explain, paths, workload

_SECTION = re.compile(r"\s*\.section\s+\.text\.([^,]+),")
_SOURCE = re.compile(r'\s*//## File "(.*?)", line (\d{1,9})')
_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,8})\*/\s+([^;]*);")
_COMPILER_HELPER = re.compile(r"\$.*\$__cuda_.*:")
_LABEL = re.compile(r"(\.L\w+):")
_BRANCH_TARGET = re.compile(r"`\((\.L\w+)\)")


def disassemble(program: str, cubin: str, symbols: Sequence[int]) -> dict[str, list[Instruction]]:
    """The instructions of the functions that have these indexes in the symbol table, by name."""
    command = [program, "--print-code", "--print-line-info-inline", "--no-dataflow"]
    command += ["--cuda-function-index", ",".join(map(str, symbols)), os.path.abspath(cubin)]
    with workload.printed("nvdisasm", command, {}, tempfile.gettempdir()) as (outcome, lines):
        if outcome.status:
            raise explain.ProfilerError(f"nvdisasm says: {explain.gist(outcome.stderr)}")
        return read_listing(lines)


def read_listing(lines: Iterable[str]) -> dict[str, list[Instruction]]:
    """A branch names its target by offset, as in "BRA 0x1a0", where nvdisasm prints a label."""
    functions: dict[str, list[Instruction]] = {}
    instructions: list[Instruction] = []
    inlined: list[SourceLine] = []  # the lines named before the next instruction, innermost first
    labels: list[str] = []  # those of the next instruction
    targets: dict[str, str] = {}
    place = None
    for line in lines:
        if instruction := _INSTRUCTION.match(line):
            if inlined:
                own = (each for each in inlined if not paths.is_installed(each.path))
                place, inlined = next(own, inlined[0]), []
            offset, text = int(instruction[1], 16), " ".join(instruction[2].split())
            instructions.append(Instruction(place, offset=offset, text=text))
            while labels:
                targets[labels.pop()] = hex(offset)
        elif label := _LABEL.match(line):
            labels.append(label[1])
        elif source := _SOURCE.match(line):
            inlined.append(SourceLine(os.path.normpath(source[1]), int(source[2])))
        elif section := _SECTION.match(line):
            instructions, place = functions.setdefault(section[1], []), None
        elif _COMPILER_HELPER.match(line):  # such as division, which is on none of the user's lines
            place = None

    def with_offsets(instruction: Instruction) -> Instruction:
        text = _BRANCH_TARGET.sub(lambda label: targets.get(label[1], label[0]), instruction.text)
        return instruction._replace(text=text)

    return {name: list(map(with_offsets, listing)) for name, listing in functions.items()}
