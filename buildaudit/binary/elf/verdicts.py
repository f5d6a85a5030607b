"""Line tables, frame pointers and optimisation, each judged over the user's functions."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from buildaudit.binary.device.names import demangle
from buildaudit.binary.elf.code import Code
from buildaudit.binary.elf.frames import FrameKind
from buildaudit.binary.elf.functions import Function
from buildaudit.binary.elf.ownership import Ownership
from buildaudit.binary.elf.runtime_names import UNOPTIMIZED_RUST
from buildaudit.model.artifact import FramePointers
from buildaudit.wording import listed

LINES_COVER = 0.75  # of the code, by size
KEPT_SHARE = 0.99  # hand-written assembly accounts for the rest
ABSENT_SHARE = 0.35
UNOPTIMIZED_SHARE = 0.05  # of the functions, where only the code tells
MAX_NAMED = 100
_RUNTIME_FUNCTIONS = 8_000  # more than the static runtimes hold between them
_ENOUGH_FUNCTIONS = 8  # that some would show it, if they were unoptimised
_OBJECT_RUN = 6  # so many in a row are an object built with other flags, however small their share
_SWITCH = re.compile(r" (-O\w*|-f(?:no-)?omit-frame-pointer)(?= |$)")

_Value = TypeVar("_Value")


class Verdict(Generic[_Value]):
    """`why` says why `value` is None, or else `offenders` says what is at fault."""

    def __init__(
        self,
        value: _Value | None,
        share: float | None = None,
        offenders: Sequence[Function] = (),
        why: str = "",
    ) -> None:
        self.value, self.share, self.why = value, share, why
        self.offenders = names_of(offenders)


class _Switches(NamedTuple):
    optimized: bool | None = None
    frame_pointer: bool | None = None


def judge_lines(ownership: Ownership) -> Verdict[bool]:
    functions = ownership.own or ownership.doubtful
    without = [f for f in functions if not (f.unit and f.unit.has_lines)]
    share = 1 - sum(f.size for f in without) / sum(f.size for f in functions)
    return Verdict(share >= LINES_COVER, share, without if 0 < share < LINES_COVER else ())


def judge_frame_pointers(ownership: Ownership, code: Code, weight: float) -> Verdict[FramePointers]:
    kept, without = _partition(ownership.own, code.keeps_frame_pointer)
    if ownership.runtimes and without:  # nvcc builds its link stubs at -O0, whatever the flags
        kept = [f for f in kept if f.name or code.is_optimized(f) is not False]
    if ownership.doubtful and not without:
        also_kept, perhaps_without = _partition(ownership.doubtful, code.keeps_frame_pointer)
        if 0 < len(perhaps_without) * weight <= _RUNTIME_FUNCTIONS:
            return Verdict(None, why=_mixed_with_runtimes(ownership))
        kept, without = kept + also_kept, perhaps_without
    if not kept and not without:  # no function tells, but the compiler's record may
        kept, without = _partition(ownership.own, lambda f: _switches(f).frame_pointer)
    if not kept and not without:
        return Verdict(None, why=_why_no_frames(ownership.own, code))
    share = len(kept) / (len(kept) + len(without))
    if share >= KEPT_SHARE and _longest_run(without, kept) < _OBJECT_RUN:
        return Verdict("kept", share)
    return Verdict("absent" if share <= ABSENT_SHARE else "mixed", share, without)


def judge_optimization(
    ownership: Ownership, code: Code, functions: Sequence[Function]
) -> Verdict[bool]:
    """`functions` are all of the file's, the runtimes' too."""
    if any(UNOPTIMIZED_RUST.match(f.name) for f in functions):  # rustc records no flags
        return Verdict(False)
    # Beside a runtime that has no names, a nameless function may be one of nvcc's stubs too.
    own = [f for f in ownership.own if f.name or not ownership.runtimes]
    vague = [*ownership.doubtful, *(f for f in ownership.own if not f.name and ownership.runtimes)]
    recorded = [f for f in own if _switches(f).optimized is False]
    unrecorded = [f for f in own if _switches(f).optimized is None]
    optimized, seen = _partition(unrecorded, code.is_optimized)
    # One function in several proves nothing: a volatile argument looks the same.
    is_few = len(seen) < max(UNOPTIMIZED_SHARE * len(unrecorded), min(2, len(unrecorded) / 3))
    if is_few and _longest_run(seen, optimized) < _OBJECT_RUN:
        seen = []
    if recorded or seen:
        return Verdict(False, offenders=recorded + seen)
    _, hidden = _partition(vague, code.is_optimized)
    if len(hidden) >= max(_ENOUGH_FUNCTIONS, UNOPTIMIZED_SHARE * len(vague)):
        return Verdict(False)  # the runtimes are optimised, and the stubs are not so many
    if len(hidden) > 1:
        return Verdict(None, why=_mixed_with_runtimes(ownership))
    if len(unrecorded) < len(own) or optimized:
        return Verdict(True)
    if not code.is_readable:
        return Verdict(None, why="its flags are not recorded, and its machine code is not read")
    if len(unrecorded) + len(vague) >= _ENOUGH_FUNCTIONS:
        return Verdict(True)
    return Verdict(None, why="its flags are not recorded, and its few functions do not tell")


def _partition(
    functions: Sequence[Function], question: Callable[[Function], bool | None]
) -> tuple[list[Function], list[Function]]:
    """Those for which the answer is yes, and those for which it is no."""
    answers = [(function, question(function)) for function in functions]
    return [f for f, answer in answers if answer], [f for f, answer in answers if answer is False]


def _longest_run(faulty: Sequence[Function], sound: Sequence[Function]) -> int:
    """The most faulty functions in a row, by address."""
    starts = sorted(function.start for function in sound)
    return max(Counter(bisect(starts, function.start) for function in faulty).values(), default=0)


def _why_no_frames(functions: Sequence[Function], code: Code) -> str:
    if not code.is_readable:
        return "they are read from x86-64 and AArch64 code only"
    if all(function.frame is FrameKind.UNKNOWN for function in functions):
        return "it has no unwind tables"
    return "none of its functions needs one: they call no others"


def _mixed_with_runtimes(ownership: Ownership) -> str:
    return f"without symbols its own code cannot be told from {listed(ownership.runtimes)} in it"


def _switches(function: Function) -> _Switches:
    return _read_producer(function.unit.producer) if function.unit else _Switches()


@lru_cache(maxsize=256)
def _read_producer(producer: str) -> _Switches:
    """LTO's own unit, GNU GIMPLE, has the link's flags and not those that made the code."""
    is_compiler = producer.startswith(("GNU C", "GNU Fortran")) or "clang version" in producer
    if not is_compiler or " -" not in producer:
        return _Switches()
    switches = _SWITCH.findall(producer)
    level = next((s for s in reversed(switches) if s.startswith("-O")), "-O0")
    pointer = next((s for s in reversed(switches) if s.startswith("-f")), None)
    if pointer:
        return _Switches(level != "-O0", pointer.startswith("-fno-"))
    return _Switches(level != "-O0")


def names_of(functions: Sequence[Function]) -> tuple[str, ...]:
    """Their source files, the worst first, and then the largest of those with no known source."""
    sources = Counter(function.source for function in functions)
    others = sorted((f for f in functions if f.name and not f.source), key=lambda f: -f.size)
    names = [source for source, _ in sources.most_common(MAX_NAMED + 1) if source][:MAX_NAMED]
    names += [demangle(function.name) for function in others[: MAX_NAMED - len(names)]]
    return tuple(dict.fromkeys(names))
