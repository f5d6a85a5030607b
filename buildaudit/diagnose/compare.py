"""Two profiles of one program, kernel by kernel, by absolute duration."""

import difflib
from collections.abc import Iterator, Sequence

from buildaudit.diagnose.merge import match_names
from buildaudit.diagnose.run import diagnose
from buildaudit.errors import UsageError
from buildaudit.model.diagnosis import Diagnosis, KernelChange, ProfileComparison
from buildaudit.profilers.ncu_import import function_name
from buildaudit.profiles import ncu
from buildaudit.wording import listed

_CLOCK_TOLERANCE = 0.05
_UNLOCKED_CLOCK_TOLERANCE = 0.25  # an unlocked clock falls as a kernel draws more power
_CLOCK_ERROR_NS = 4000  # a clock is measured as cycles over a time that is off by this much
_SERIALISED = ("kernels", "serialised")
_LEAST_LIKENESS = 0.6  # of two names, for one to be taken as the other renamed


def compare_profiles(first: str, second: str, threshold: float) -> ProfileComparison:
    before, after = diagnose([first], link=False), diagnose([second], link=False)
    old = {kernel.name: kernel for kernel in before.kernels if kernel.duration_ns > 0}
    new = {kernel.name: kernel for kernel in after.kernels if kernel.duration_ns > 0}
    pairs = _with_renamed(match_names(old, new), list(old), list(new))
    changes = [KernelChange(old[name], new[other]) for name, other in sorted(pairs.items())]
    if differences := list(_differences(before, after, changes)):
        raise UsageError(
            f"durations in {first} and {second} cannot be compared: {'; '.join(differences)}"
        )
    if not changes:
        raise UsageError(f"{first} and {second} have no kernel in common that both timed")
    changes.sort(key=lambda each: -abs(each.after_ns - each.before_ns) * each.after.launches)
    paired = set(pairs.values())
    return ProfileComparison(
        before,
        after,
        tuple(changes),
        removed=tuple(kernel for name, kernel in old.items() if name not in pairs),
        added=tuple(kernel for name, kernel in new.items() if name not in paired),
        threshold=threshold,
        unchecked=tuple(_unchecked(before, after, changes)),
    )


def _with_renamed(pairs: dict[str, str], old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """The last kernel left on each side is the same one if it is the only one, or named alike."""
    left, right = set(old) - pairs.keys(), set(new) - set(pairs.values())
    if len(left) != 1 or len(right) != 1:
        return pairs
    name, other = left.pop(), right.pop()
    likeness = difflib.SequenceMatcher(None, function_name(name), function_name(other)).ratio()
    return {**pairs, name: other} if not pairs or likeness >= _LEAST_LIKENESS else pairs


def _differences(
    before: Diagnosis, after: Diagnosis, changes: Sequence[KernelChange]
) -> Iterator[str]:
    for field in ("name", "arch", "multiprocessors"):
        old, new = (
            sorted({str(getattr(gpu, field)) for gpu in side.gpus if getattr(gpu, field)})
            for side in (before, after)
        )
        if old and new and old != new:
            unit = " multiprocessors" if field == "multiprocessors" else ""
            yield f"the GPUs differ ({listed(old)} against {listed(new)}{unit})"
            break
    if bool(before.time) != bool(after.time):
        yield (
            f"the tools differ ({before.tools[0]} against {after.tools[0]}), and {ncu.TOOL} sets "
            "the clocks, flushes the caches and runs each kernel alone"
        )
    if before.time or after.time:  # the durations are then the timelines'
        if (_SERIALISED in before.settings) != (_SERIALISED in after.settings):
            yield "only one was recorded with its kernels serialised"
        if _ran_at_own_clocks(before, after):
            yield from _clock_differences(changes, _UNLOCKED_CLOCK_TOLERANCE)
        return
    old_settings, new_settings = dict(before.settings), dict(after.settings)
    for name, value in old_settings.items():
        if new_settings.get(name, value) != value:
            yield f"the {name} differs ({value} against {new_settings[name]})"
    controls = {old_settings.get("clock control"), new_settings.get("clock control")}
    if controls == {"none"}:
        yield from _clock_differences(changes, _UNLOCKED_CLOCK_TOLERANCE)
    elif None in controls:  # a CSV does not say how it was collected
        yield from _clock_differences(changes, _CLOCK_TOLERANCE)


def _ran_at_own_clocks(*sides: Diagnosis) -> bool:
    """Only then do their counters show the clocks that their timelines ran at."""
    return all(("clock control", "none") in side.settings for side in sides)


def _clock_differences(changes: Sequence[KernelChange], tolerance: float) -> Iterator[str]:
    """By the longest kernel, whose clocks are measured best."""
    known = [each for each in changes if each.before.clocks and each.after.clocks]
    if not known:
        return
    longest = max(known, key=lambda each: min(each.before_ns, each.after_ns))
    tolerance += _CLOCK_ERROR_NS / min(longest.before_ns, longest.after_ns)
    clocks = zip(longest.before.clocks or (), longest.after.clocks or (), strict=True)
    for name, (old, new) in zip(("SM", "memory"), clocks, strict=True):
        if old and new and max(old, new) > (1 + tolerance) * min(old, new):
            yield f"the {name} clocks differ ({old / 1e6:,.0f} against {new / 1e6:,.0f} MHz)"


def _unchecked(
    before: Diagnosis, after: Diagnosis, changes: Sequence[KernelChange]
) -> Iterator[str]:
    if not (before.gpus and after.gpus):
        yield "the GPU"
    counters_apply = not before.time or _ran_at_own_clocks(before, after)
    if not (counters_apply and any(old.clocks and new.clocks for old, new in changes)):
        yield "the clocks"
