"""The pieces that every tool's check is made of."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from buildaudit.files import shown_path
from buildaudit.model.verify import Check, Ending, FileLine, FunctionSamples, LineSamples, Problem
from buildaudit.profilers.explain import ProfilerError
from buildaudit.wording import counted, listed, shortened

TOLERATED_SHARE = 0.1  # of samples that may be lost: sound programs hold assembly and stubs too
HOTTEST_LINES = 3
GENERATE = "`buildaudit generate` adds such a build"

_Item = TypeVar("_Item")


class NotTested(ProfilerError):
    """The file or the command gives a profiler nothing to test."""


def verdict(tool: str, seen: str, problems: Sequence[Problem]) -> Check:
    """Passed, unless there are `problems`."""
    return Check(
        tool,
        "failed" if problems else "passed",
        "; ".join(dict.fromkeys([seen, *(problem.cause for problem in problems)])),
        "; ".join(dict.fromkeys(problem.remedy for problem in problems)),
    )


def with_ending(check: Check, ending: Ending | None) -> Check:
    if not ending or not ending.summary:
        return check._replace(ending=ending)
    if check.status != "not-tested":
        return check._replace(ending=ending, detail=f"{check.detail}; {ending.summary}")
    return check._replace(ending=ending, detail=f"{ending.summary}; {check.detail}")


def spread(items: Sequence[_Item], most: int) -> list[_Item]:
    """All of `items`, or `most` of them at even steps."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def tally(
    name: str, samples: Mapping[FileLine | None, int], texts: Mapping[FileLine, str] | None = None
) -> FunctionSamples:
    """A function from its samples at each place; those under None have no line."""
    placed = Counter({place: count for place, count in samples.items() if place})
    lines = tuple(
        LineSamples(short_path(path), line, count, (texts or {}).get((path, line), ""))
        for (path, line), count in placed.most_common(HOTTEST_LINES)
        if count
    )
    return FunctionSamples(name, sum(samples.values()), placed.total(), bool(placed), lines)


def no_device_lines(functions: Sequence[FunctionSamples]) -> list[Problem]:
    lacking = list(dict.fromkeys(function.name for function in functions if not function.has_lines))
    if not lacking:
        return []
    verb = "has" if len(lacking) == 1 else "have"
    return [
        Problem(
            f"{named(lacking)} {verb} no line info",
            f"compile the GPU code with -lineinfo, which does not change it ({GENERATE})",
        )
    ]


def named(names: Sequence[str]) -> str:
    """The first few, each cut to a readable length, as C++ names can fill a page."""
    return listed([shortened(name, 80) for name in names], 3)


def percent(part: float, whole: float) -> str:
    """Says 0% and 100% only when they are exact."""
    share = round(100 * part / whole) if whole else 0
    return f"{min(max(share, int(part > 0)), 100 - (part < whole))}%"


def short_path(path: str) -> str:
    """Relative if it is under the working directory; a profiler names files everywhere."""
    shown = shown_path(path)
    return os.path.normpath(path if shown.startswith(os.pardir) else shown)


def missing_sources(missing: Iterable[str], total: int, remedy: str) -> str:
    """Whether the `total` source files are where the line tables say, as a clause."""
    names = sorted(map(short_path, missing))
    if not names:
        return "the sources are where the line tables point"
    verb = "is" if len(names) == 1 else "are"
    return (
        f"{len(names):,} of {counted(total, 'source file')} {verb} not where the line tables "
        f"point ({listed(names, 3)}): {remedy}"
    )
