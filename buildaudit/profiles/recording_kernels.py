"""From a recording's cubins to what its kernels are made of: facts, instructions and lines."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from buildaudit.binary.device.images import read_images
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.mapping import map_file
from buildaudit.errors import InputError
from buildaudit.model.device import Kernel
from buildaudit.model.profile import Instruction, SourceLine
from buildaudit.model.reading import ReadOptions
from buildaudit.model.recording import CUBINS
from buildaudit.profilers import cupti, locate, nvdisasm
from buildaudit.profilers.explain import ProfilerError
from buildaudit.profilers.paths import is_installed
from buildaudit.profiles.recording_format import Chunk, NativeFrame, ProcessFile, RecordedStack
from buildaudit.wording import counted

MAX_DISASSEMBLED_KERNELS = 64  # the most sampled; the others get lines for their samples alone

_BELOW_THE_CALLER = re.compile(r"/lib(?:buildaudit|cupti|cuda|cudart)[.-][^/]*$")
# Installed code that loads kernels which the user wrote.
_JIT_LOADER = re.compile(
    r"/(?:cupy\w*|numba\w*|warp|pycuda|cuda/(?:core|bindings))/|/libffi|_ctypes"
)

# By cubin and function: the count for each offset and stall reason.
RecordedSamples = Mapping[tuple[int, str], Counter[tuple[int, str]]]


class KernelCode(NamedTuple):
    cubin: int
    facts: Kernel
    instructions: Sequence[Instruction] = ()  # without their samples


class CodeTools(NamedTuple):
    nvdisasm: str | None
    cupti_libraries: Sequence[str]

    @classmethod
    def find(cls, packages: Sequence[str] = ()) -> "CodeTools":
        """`packages` are the site-packages directories of the recorded program."""
        return cls(locate.find_nvdisasm(packages), locate.find_cupti(packages))


def cubin_path(directory: str, cubin: int) -> str:
    return os.path.join(directory, CUBINS, f"{cubin:016x}.cubin")


def read_samples(files: Sequence[ProcessFile]) -> RecordedSamples:
    samples: dict[tuple[int, str], Counter[tuple[int, str]]] = defaultdict(Counter)
    for file in files:
        for cubin, function, offset, reason, count in file.records(Chunk.SAMPLES):
            samples[cubin, file.strings[function]][offset, file.strings[reason]] += count
    return samples


def most_sampled(samples: RecordedSamples) -> dict[str, int]:
    """Each function's cubin, the most sampled first. An autotuner gives many cubins one name."""
    chosen: dict[str, int] = {}
    for cubin, symbol in sorted(samples, key=lambda key: -samples[key].total()):
        chosen.setdefault(symbol, cubin)
    return chosen


def resolve_kernels(
    directory: str, files: Sequence[ProcessFile], launched: Collection[str], tools: CodeTools
) -> tuple[list[KernelCode], list[str]]:
    """The code of the `launched` kernels that are the user's or have lines, and notes."""
    samples = read_samples(files)
    sampled = most_sampled(samples)
    kernels: dict[str, KernelCode] = {}
    notes = []
    unsaved = set()
    for cubin, is_library in _loaded_cubins(files).items():
        try:
            facts = list(_facts(cubin_path(directory, cubin), is_library))
        except InputError:
            unsaved.add(cubin)
            continue
        for kernel in facts:
            if kernel.symbol in launched and sampled.get(kernel.symbol, cubin) == cubin:
                kernels[kernel.symbol] = KernelCode(cubin, kernel)
    if lost := [symbol for symbol, cubin in sampled.items() if cubin in unsaved]:
        notes.append(f"the cubins of {counted(len(lost), 'sampled kernel')} are missing or damaged")
    hottest = [symbol for symbol in sampled if symbol in kernels]
    notes += _disassemble(directory, kernels, hottest[:MAX_DISASSEMBLED_KERNELS], tools.nvdisasm)
    remaining = [s for s in hottest if kernels[s].facts.lineinfo and not kernels[s].instructions]
    notes += _ask_cupti(directory, kernels, remaining, samples, tools.cupti_libraries)
    return list(kernels.values()), notes


def _loaded_cubins(files: Sequence[ProcessFile]) -> dict[int, bool]:
    """Each cubin, and whether it belongs to an installed library."""
    return {
        cubin: _is_loaded_by_library(file.stacks.get(stack, ()))
        for file in files
        for cubin, stack in file.records(Chunk.CUBINS)
    }


def _is_loaded_by_library(stack: RecordedStack) -> bool:
    files = (frame.file for frame in stack if isinstance(frame, NativeFrame))
    loader = next((file for file in files if not _BELOW_THE_CALLER.search(file)), "")
    return is_installed(loader) and not _JIT_LOADER.search(loader)


def _facts(path: str, is_library: bool) -> Iterator[Kernel]:
    """A library's kernels are left out unless they have lines, as no finding could be acted on."""
    data = map_file(path)
    if is_library and not ElfFile(data, path).section(".debug_line"):
        return
    for image in read_images(data, path, ReadOptions(full=True, kernels=True)):
        for kernel in image.kernels or ():
            if kernel.lineinfo or not (is_library or kernel.symbol.startswith("cupy_")):
                yield kernel


def _by_cubin(kernels: Mapping[str, KernelCode], symbols: Sequence[str]) -> dict[int, list[str]]:
    groups = defaultdict(list)
    for symbol in symbols:
        groups[kernels[symbol].cubin].append(symbol)
    return groups


def _disassemble(
    directory: str, kernels: dict[str, KernelCode], symbols: Sequence[str], program: str | None
) -> list[str]:
    consequence = "stalls are shown where they wait, and not traced to the line that causes them"
    if not program:
        return [f"nvdisasm was not found, so {consequence}"] if symbols else []
    failures = set()
    for cubin, wanted in _by_cubin(kernels, symbols).items():
        path = cubin_path(directory, cubin)
        try:
            table = enumerate(ElfFile.open(path).symbols())
            indexes = [index for index, symbol in table if symbol.name in wanted]
            listing = nvdisasm.disassemble(program, path, indexes)
        except (InputError, ProfilerError) as error:
            failures.add(f"{error}; for some kernels {consequence}")
            continue
        for symbol in wanted:
            kernels[symbol] = kernels[symbol]._replace(instructions=listing.get(symbol, ()))
    return sorted(failures)[:1]


def _ask_cupti(
    directory: str,
    kernels: dict[str, KernelCode],
    symbols: Sequence[str],
    samples: RecordedSamples,
    libraries: Sequence[str],
) -> list[str]:
    """Gives the sampled instructions their lines."""
    groups = _by_cubin(kernels, symbols)
    queries = [
        cupti.CubinQuery(
            cubin_path(directory, cubin),
            {symbol: sorted({offset for offset, _ in samples[cubin, symbol]}) for symbol in wanted},
        )
        for cubin, wanted in groups.items()
    ]
    answers = cupti.ask_each(libraries, queries).answers if libraries and queries else []
    for query, answer in zip(queries, answers, strict=False):
        for symbol, places in answer.items() if isinstance(answer, dict) else ():
            instructions = [
                Instruction(SourceLine(os.path.normpath(place[0]), place[1]), offset=offset)
                for offset, place in zip(query.offsets[symbol], places, strict=True)
                if place
            ]
            kernels[symbol] = kernels[symbol]._replace(instructions=instructions)
    unread = [symbol for symbol in symbols if not kernels[symbol].instructions]
    if not unread:
        return []
    return [f"neither nvdisasm nor CUPTI could give the lines of {counted(len(unread), 'kernel')}"]
