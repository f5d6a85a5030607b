"""From a recorded stack to its call site: the innermost frame that is the user's own."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from buildaudit.binary.device.names import demangle
from buildaudit.binary.read import read_artifacts
from buildaudit.errors import InputError
from buildaudit.model.profile import SourceLine
from buildaudit.model.reading import ReadOptions
from buildaudit.profilers import addr2line
from buildaudit.profilers.explain import ProfilerError
from buildaudit.profilers.ncu_import import function_name
from buildaudit.profilers.paths import is_framework, is_installed
from buildaudit.profiles.recording_format import NativeFrame, PythonFrame, RecordedStack

ResolvedFrames = Mapping[NativeFrame, Sequence[SourceLine]]  # with the calls inlined at each

_CUDA_RUNTIME = re.compile(r"_*cuda(?:[A-Z]|rt)|libcudart_static|_start$")  # linked statically
_NVCC_TEMPORARY = re.compile(r"/tmpxft_[^/]*$|\.cudafe1\.")


def resolve_frames(
    stacks: Iterable[RecordedStack], debug_dirs: tuple[str, ...]
) -> tuple[ResolvedFrames, list[str]]:
    """The source lines of the frames in the user's own binaries, and notes on those that failed."""
    by_file: dict[tuple[str, str], set[int]] = defaultdict(set)
    for frame in {frame for stack in stacks for frame in stack}:
        if isinstance(frame, NativeFrame) and frame.file and not is_installed(frame.file):
            by_file[frame.file, frame.build_id].add(frame.address)
    resolved: dict[NativeFrame, list[SourceLine]] = {}
    notes = []
    for (file, build_id), addresses in sorted(by_file.items()):
        try:
            found = addr2line.look_up(_with_symbols(file, build_id, debug_dirs), sorted(addresses))
        except (InputError, ProfilerError) as error:
            cause = error.cause if isinstance(error, InputError) else error
            notes.append(f"calls from {file} have no source line: {cause}")
        else:
            resolved |= {NativeFrame(file, build_id, at): lines for at, lines in found.items()}
    return resolved, notes


def _with_symbols(file: str, build_id: str, debug_dirs: tuple[str, ...]) -> str:
    """The file's debug file, if it has a sound one, or else the file itself."""
    reading = read_artifacts([file], ReadOptions(debug_dirs))
    if reading.errors:
        raise reading.errors[0]
    host = reading.artifacts[0].host if reading.artifacts else None
    if not host or (host.build_id or "") != build_id:
        raise InputError(file, "the file has changed since it was recorded")
    return host.debug_file.path if host.debug_file and not host.debug_file.problem else file


def plain_name(symbol: str) -> str:
    """As in `tile` for `void ns::tile<32>(float*)`: all that addr2line may say of inlined code."""
    return function_name(demangle(symbol))


def call_site(
    stack: RecordedStack, resolved: ResolvedFrames, kernels: Collection[str]
) -> SourceLine | None:
    """`kernels` holds their plain names, as each has a host function that only launches it."""
    native = list(_native_frames(stack, resolved, kernels))
    python = [
        SourceLine(frame.file, frame.line, frame.function)
        for frame in stack
        if isinstance(frame, PythonFrame) and not is_framework(frame.file)
    ]
    candidates = (
        *(place for place in native if place.line),
        *(place for place in python if not is_installed(place.path)),
        *python,  # the program itself was installed with pip
        *native,  # a build with no line tables: at least its file, and perhaps the function
    )
    return next(iter(candidates), None)


def _native_frames(
    stack: RecordedStack, resolved: ResolvedFrames, kernels: Collection[str]
) -> Iterator[SourceLine]:
    for frame in stack:
        if not isinstance(frame, NativeFrame):
            break
        for path, line, symbol in resolved.get(frame, ()):
            name = plain_name(symbol)
            is_glue = "__device_stub_" in symbol or (not path and _CUDA_RUNTIME.match(name))
            if is_glue or name in kernels or is_installed(path):
                continue
            if path and not _NVCC_TEMPORARY.search(path):
                yield SourceLine(path, line, demangle(symbol))
            else:
                yield SourceLine(frame.file, None, demangle(symbol))
