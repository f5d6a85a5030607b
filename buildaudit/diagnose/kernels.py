"""One kernel's diagnosis: of the limiters whose predicates hold, the costliest is named."""

import math
from collections import Counter, defaultdict

from buildaudit.diagnose import catalog
from buildaudit.diagnose.measures import UNIT_NAMES, KernelMeasures, Suspect, facts
from buildaudit.diagnose.roofline import roofline_point
from buildaudit.diagnose.sampled import suspect_without_counters
from buildaudit.diagnose.sources import SourceFiles
from buildaudit.model.diagnosis import KernelDiagnosis, SampledLine
from buildaudit.model.profile import SourceLine
from buildaudit.profiles.names import is_library_kernel
from buildaudit.report.diagnosis_wording import percent
from buildaudit.wording import counted, listed

_SHORTEST_KERNEL_NS = 1000  # what an empty kernel takes
_MISSING = {
    "sm": "throughput",
    "sectors": "memory access patterns",
    "local_sectors": "local memory traffic",
    "atomic_unit": "atomics",
    "fp64": "the pipes' use",
    "lanes": "active threads",
    "stalls": "stall reasons",
}


def diagnose_kernel(kernel: KernelMeasures, sources: SourceFiles, command: str) -> KernelDiagnosis:
    """`command` collects its counters."""
    profile = kernel.kernel
    diagnosis = KernelDiagnosis(
        profile.name,
        profile.launches,
        profile.duration_ns,
        shape=profile.shape,
        clocks=(kernel["clock"], kernel["dram_clock"]) if kernel["clock"] else None,
        roofline=roofline_point(kernel),
        occupancy=kernel.occupancy,
        stalls=tuple(item for item in kernel.stalls.items() if item[1] > 0),
        lines=_sampled_lines(kernel, sources),
    )
    suspects = _suspects(kernel)
    if not suspects:
        place = kernel.code.heaviest_line(kernel.code.caused.items())
        return diagnosis._replace(
            summary=f"cannot tell: {_why_unknown(kernel)}",
            place=sources.shown(place),
            source=sources.text(place),
            evidence=_plain_facts(kernel),
            help=f"cannot tell; collect the counters with {command}",
        )
    name, suspect = suspects[0]
    limiter = catalog.limiters()[name]
    advice = limiter.fix[suspect.fix or next(iter(limiter.fix))]
    if suspect.at_limit:
        advice = f"leave it alone: it is at the hardware's limit, and {advice}"
    elif is_library_kernel(profile.name):
        advice += (
            ". It is a library's kernel, so change the shapes or layout that it is called with"
        )
    speedup, ceiling = _bound(kernel, suspect)
    return diagnosis._replace(
        limiter=name,
        at_limit=suspect.at_limit,
        summary=limiter.summary,
        place=sources.shown(suspect.place),
        source=sources.text(suspect.place),
        max_speedup=speedup,
        ceiling=ceiling,
        bound_is_for_same_work=suspect.same_work,
        evidence=suspect.evidence,
        help=advice,
        others=tuple(other for other, each in suspects[1:] if each.cost > 0),
    )


def _suspects(kernel: KernelMeasures) -> list[tuple[str, Suspect]]:
    if "sm" not in kernel.counters:
        return list(filter(None, [suspect_without_counters(kernel)]))
    found = [
        (name, suspect)
        for name, limiter in catalog.limiters().items()
        if all(need in kernel.counters for need in limiter.needs)
        and (suspect := catalog.predicate_of(limiter)(kernel))
    ]
    return sorted(found, key=lambda item: -item[1].cost)


def _bound(kernel: KernelMeasures, suspect: Suspect) -> tuple[float | None, str]:
    """The most that removing the cause can gain, and the ceiling that stops it there."""
    if not suspect.loads or not kernel["duration"]:
        return None, ""
    loads = {**suspect.loads, "launch": _SHORTEST_KERNEL_NS / kernel["duration"]}
    unit = max(loads, key=loads.__getitem__)
    speedup = max(1 / loads[unit], 1)
    digits = 2 - math.floor(math.log10(speedup))  # three significant ones
    return round(speedup, digits), UNIT_NAMES[unit]


def _why_unknown(kernel: KernelMeasures) -> str:
    if not kernel.kernel.counters:
        if kernel.code.samples:
            return "stall reasons alone do not name a cause"
        return "the profile has no counters for it"
    missing = [noun for counter, noun in _MISSING.items() if counter not in kernel.counters]
    if missing:
        return f"the report lacks {listed(missing, len(missing))}"
    return "no unit is near its peak, and no known cause stands out"


def _plain_facts(kernel: KernelMeasures) -> tuple[str, ...]:
    throughputs = (("SM", "sm"), ("memory", "memory"), ("DRAM", "dram"))
    measured = ", ".join(
        f"{title} {percent(kernel[name])}" for title, name in throughputs if name in kernel.counters
    )
    return facts(
        f"throughput against its peak: {measured}" if measured else "",
        kernel.stall_text(),
        counted(round(kernel.code.samples), "sample") if kernel.code.samples else "",
    )


def _sampled_lines(kernel: KernelMeasures, sources: SourceFiles) -> tuple[SampledLine, ...]:
    stalls: dict[SourceLine, Counter[str]] = defaultdict(Counter)
    for instruction in kernel.code.instructions:
        if instruction.place and instruction.place.line:
            stalls[instruction.place._replace(function="")].update(instruction.stalls)
    if not any(stalls.values()):
        return ()
    return tuple(
        SampledLine(
            sources.shown(place) or place,
            sources.text(place),
            reasons.total(),
            reasons.most_common(1)[0][0] if reasons else "",
        )
        for place, reasons in sorted(stalls.items())
    )
