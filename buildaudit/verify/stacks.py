"""Whether frame-pointer stacks reach their thread's entry, and whose code cuts them short."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile
from buildaudit.errors import InputError
from buildaudit.profilers.paths import is_installed
from buildaudit.profilers.perf_script import UNKNOWN, PerfFrame
from buildaudit.verify.target import InputFile

Stack = tuple[PerfFrame, ...]

_DEEPEST_STACK = 127  # the kernel follows no more frames, unless it is told to
_ENTRY = re.compile(
    r"(?:main|_start|__libc_start(?:_call)?_main(?:_impl)?|start_thread|(?:__GI_)?_*clone3?"
    r"|__start_context|_dl_start(?:_user)?|execute_native_thread_routine|gomp_thread_start"
    r"|runtime\.(?:goexit|main|mstart)(?:\.abi0)?)(?:@.*)?"
)
_C_LIBRARY = re.compile(r"(?:libc|libpthread|ld-musl)[.-]")
_THREAD_LIBRARY = re.compile(r"(?:libstdc\+\+|libgomp)[.-]")
_AFTER_ENTRY = ("__libc_start_main", "pthread_create")


class TruncatingModule(NamedTuple):
    name: str
    rebuildable: bool  # by the user, as far as one can tell


class StackStats(NamedTuple):
    total: int
    cut: Counter[TruncatingModule]
    own_functions: Counter[str]  # those of the target in which stacks end
    skipping: float  # the share of whole stacks that leave out callers in the target

    @property
    def complete(self) -> int:
        return self.total - self.cut.total()


def measure(
    stacks: Mapping[Stack, int], unwound: Mapping[Stack, int], target: InputFile
) -> StackStats:
    """`unwound` holds the true innermost frames of other samples of the same run."""
    total = 0
    cut: Counter[TruncatingModule] = Counter()
    own_functions: Counter[str] = Counter()
    callers = _true_callers(unwound)
    for stack, count in stacks.items():
        frames = tuple(takewhile(lambda frame: frame.file != UNKNOWN, stack))
        total += count if frames else 0
        if frames and not _reaches_entry(frames):
            module = _truncating_module(frames, callers, target)
            cut[module] += count
            if module.name == target.name and frames[-1].function:
                own_functions[frames[-1].function] += count
    return StackStats(total, cut, own_functions, _skipping(stacks, unwound, target))


def _reaches_entry(frames: Stack) -> bool:
    if any(_ENTRY.fullmatch(frame.function) for frame in frames):
        return True
    # Most machines have no symbols for the system's libraries, where threads start.
    last = frames[-1]
    if len(frames) > 1 and _THREAD_LIBRARY.match(os.path.basename(last.file)):
        return not last.function and frames[-2].file != last.file
    return any(frame.offset in gap for frame in frames for gap in _entry_offsets(frame.file))


@cache
def _entry_offsets(path: str) -> list[range]:
    """Where the C library's nameless entry functions are.

    The ones that call main() and a thread's function are static, and each lies just before the
    exported function of its source file.
    """
    if not _C_LIBRARY.match(os.path.basename(path)):
        return []
    try:
        elf = ElfFile.open(path)
        exports = [s for s in elf.symbols(c.SHT_DYNSYM) if s.type == c.STT_FUNC and s.section]
    except InputError:
        return []
    exports.sort(key=lambda symbol: symbol.value)
    starts = {symbol.value for symbol in exports if symbol.name in _AFTER_ENTRY}
    gaps = [(a.value + a.size, b.value) for a, b in pairwise(exports) if b.value in starts]
    text = next((s for s in elf.segments if s.type == c.PT_LOAD and s.flags & c.PF_X), None)
    shift = text.offset - text.address if text else 0
    return [range(start + shift, end + shift) for start, end in gaps]


def _truncating_module(
    frames: Stack, callers: Mapping[tuple[str, str], PerfFrame], target: InputFile
) -> TruncatingModule:
    """The outermost frame had no frame pointer to follow, unless it is a leaf that needs none."""
    if len(frames) >= _DEEPEST_STACK:
        return TruncatingModule("kernel.perf_event_max_stack", False)
    last = frames[-1]
    if len(frames) == 1 and target.is_at(last.file) and target.host.frame_pointers != "absent":
        caller = callers.get((last.file, last.function))
        if caller and not target.is_at(caller.file):
            last = caller
        elif not caller and target.host.frame_pointers == "kept":
            return TruncatingModule("a caller that perf cannot name", False)
    if not target.is_at(last.file):
        return TruncatingModule(os.path.basename(last.file), not is_installed(last.file))
    if target.is_users_code(last.offset):
        return TruncatingModule(target.name, True)
    return TruncatingModule(f"a runtime linked into {target.name}", False)


def _true_callers(unwound: Mapping[Stack, int]) -> dict[tuple[str, str], PerfFrame]:
    """For each sampled function, its commonest caller from another file, else from its own.

    One that perf could not unwind at all, such as assembly with no CFI, stands for its own caller.
    """
    callers = {(stack[0].file, stack[0].function): stack[0] for stack in unwound if stack}
    calls = [stack for stack in unwound if len(stack) > 1 and stack[1].file != UNKNOWN]
    for stack in sorted(calls, key=lambda s: (s[0].file != s[1].file, unwound[s])):
        callers[stack[0].file, stack[0].function] = stack[1]
    return callers


def _skipping(stacks: Iterable[Stack], unwound: Mapping[Stack, int], target: InputFile) -> float:
    """Code with no frame pointer that leaves the register alone does not cut a stack.

    It drops out of it instead. A leaf's own caller may do so in any build, and is not counted.
    """
    if target.host.frame_pointers == "kept":
        return 0
    seen = {(frame.file, frame.function) for stack in stacks for frame in stack[1:]}
    skipped = sum(
        count
        for stack, count in unwound.items()
        if any(
            target.is_at(callee.file)
            and target.is_users_code(callee.offset)
            and caller.function
            and (caller.file, caller.function) not in seen
            for callee, caller in pairwise(stack[1:])
        )
    )
    return skipped / sum(unwound.values()) if skipped > 1 else 0
