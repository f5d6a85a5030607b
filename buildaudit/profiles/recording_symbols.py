"""A recording's symbols: all that needs the recorded machine's files and tools, looked up once.

With them saved beside the events, the recording can be read on any machine.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from buildaudit import files
from buildaudit.errors import InputError
from buildaudit.model.device import Kernel
from buildaudit.model.profile import Instruction, SourceLine
from buildaudit.model.recording import FORMAT_VERSION, SYMBOLS
from buildaudit.profiles import recording_sites
from buildaudit.profiles.recording_format import Chunk, NativeFrame, ProcessFile
from buildaudit.profiles.recording_kernels import CodeTools, KernelCode, resolve_kernels

MAX_SOURCE_BYTES = 16 << 20

_KERNEL_FACTS = {
    "lineinfo": bool,
    "debug": bool,
    "printf": bool,
    "spills": int,
    "registers": int,
    "stack": int,
    "shared": int,
    "code_size": int,
}


class RecordingSymbols(NamedTuple):
    frames: recording_sites.ResolvedFrames
    kernels: Sequence[KernelCode]
    sources: Mapping[str, Mapping[int, str]]  # only the lines that a site or an instruction is on
    notes: Sequence[str]


def launched_kernels(processes: Sequence[ProcessFile]) -> set[str]:
    return {
        file.strings[name]
        for file in processes
        for name in {record[5] for record in file.records(Chunk.KERNELS)}
    }


def resolve(
    directory: str,
    processes: Sequence[ProcessFile],
    tools: CodeTools,
    debug_dirs: tuple[str, ...] = (),
) -> RecordingSymbols:
    stacks = {stack for file in processes for stack in file.stacks.values()}
    launched = launched_kernels(processes)
    frames, frame_notes = recording_sites.resolve_frames(stacks, debug_dirs)
    kernels, kernel_notes = resolve_kernels(directory, processes, launched, tools)
    names = set(map(recording_sites.plain_name, launched))
    places = {recording_sites.call_site(stack, frames, names) for stack in stacks}
    places |= {instruction.place for kernel in kernels for instruction in kernel.instructions}
    return RecordingSymbols(frames, kernels, dict(_sources(places)), frame_notes + kernel_notes)


def _sources(places: set[SourceLine | None]) -> Iterator[tuple[str, dict[int, str]]]:
    wanted: dict[str, set[int]] = {}
    for place in places:
        if place and place.line:
            wanted.setdefault(place.path, set()).add(place.line)
    for path, numbers in sorted(wanted.items()):
        try:
            lines = files.read_text(path, MAX_SOURCE_BYTES).split("\n")
        except InputError:  # JIT code may have no file
            continue
        yield (
            path,
            {number: lines[number - 1] for number in sorted(numbers) if number <= len(lines)},
        )


def save(directory: str, symbols: RecordingSymbols) -> None:
    document = {
        "format": FORMAT_VERSION,
        "frames": [
            {**frame._asdict(), "lines": [list(place) for place in places]}
            for frame, places in symbols.frames.items()
        ],
        "kernels": [
            {
                "symbol": kernel.facts.symbol,
                "cubin": f"{kernel.cubin:016x}",
                **{fact: getattr(kernel.facts, fact) for fact in _KERNEL_FACTS},
                "instructions": list(map(_instruction_row, kernel.instructions)),
            }
            for kernel in symbols.kernels
        ],
        "sources": symbols.sources,
        "notes": symbols.notes,
    }
    files.write_atomically(os.path.join(directory, SYMBOLS), json.dumps(document).encode())


def _instruction_row(instruction: Instruction) -> list[object]:
    path, line, _ = instruction.place or SourceLine("")
    return [instruction.offset, instruction.text, path, line]


def load(path: str) -> RecordingSymbols:
    return parse(files.read_text(path), path)


def parse(text: str, path: str) -> RecordingSymbols:
    document = versioned_json(text, path)
    try:
        return RecordingSymbols(
            dict(map(_frame, document["frames"])),
            list(map(_kernel, document["kernels"])),
            {
                source: {int(number): str(line) for number, line in lines.items()}
                for source, lines in document["sources"].items()
            },
            list(map(str, document["notes"])),
        )
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(path, f"damaged ({error!r}); delete it to have it made again") from None


def versioned_json(text: str, path: str) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(path, f"not valid JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise InputError(path, "not a file of a buildaudit recording")
    if document["format"] != FORMAT_VERSION:
        raise InputError(path, f"has format {document['format']}; a newer buildaudit may read it")
    return document


def _place(path: Any, line: Any, function: Any = "") -> SourceLine:
    return SourceLine(str(path), None if line is None else int(line), str(function))


def _frame(entry: Mapping[str, Any]) -> tuple[NativeFrame, list[SourceLine]]:
    frame = NativeFrame(str(entry["file"]), str(entry["build_id"]), int(entry["address"]))
    return frame, [_place(*row) for row in entry["lines"]]


def _kernel(entry: Mapping[str, Any]) -> KernelCode:
    facts = {
        name: kind(entry[name])
        for name, kind in _KERNEL_FACTS.items()
        if entry.get(name) is not None
    }
    instructions = [
        Instruction(_place(path, line) if path else None, offset=int(offset), text=str(text))
        for offset, text, path, line in entry["instructions"]
    ]
    return KernelCode(int(entry["cubin"], 16), Kernel(str(entry["symbol"]), **facts), instructions)
