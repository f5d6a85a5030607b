"""A diagnosis for the terminal: the answer, the warnings, about eight lines a kernel, the notes."""

from collections.abc import Iterator, Sequence

from buildaudit.model.diagnosis import Diagnosis, KernelDiagnosis, ProgramFinding, TimeSplit
from buildaudit.model.profile import SourceLine
from buildaudit.profilers.ncu_import import function_name
from buildaudit.report.diagnosis_wording import (
    duration,
    occupancy_text,
    percent,
    place_text,
    roofline_text,
    short_kernel_name,
    speedup,
)
from buildaudit.report.paint import Painter, painter
from buildaudit.wording import counted, printable, shortened, table

_LONGEST_SOURCE = 100
_MINOR_SHARE = 0.05  # of kernel time; below it a kernel whose gain is not known gets one row


def render(diagnosis: Diagnosis, color: bool, top: int) -> str:
    paint = painter(color)
    total = sum(kernel.duration_ns for kernel in diagnosis.kernels) or 1
    shown = diagnosis.kernels[:top]
    detailed = [kernel for kernel in shown if _deserves_block(kernel, total)]
    notes = [finding for finding in diagnosis.findings if finding.severity == "note"]
    opening = [paint("bold", printable(answer(diagnosis)))]
    if diagnosis.time:
        opening.append(time_text(diagnosis.time))
    blocks = [
        opening,
        *(_finding(finding, paint) for finding in diagnosis.findings if finding not in notes),
        *(_kernel(kernel, total, paint) for kernel in detailed),
        _kernel_table([kernel for kernel in shown if kernel not in detailed], total),
        (*_left_out(diagnosis.kernels[top:], total), *_how_to_tell(shown, detailed)),
        *(_finding(finding, paint) for finding in notes),
        _unknowns(diagnosis, paint),
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def _deserves_block(kernel: KernelDiagnosis, total: int) -> bool:
    has_details = bool(kernel.limiter or kernel.evidence or kernel.place)
    return bool(kernel.max_speedup) or (has_details and kernel.duration_ns >= _MINOR_SHARE * total)


def answer(diagnosis: Diagnosis) -> str:
    """What to do first, in one sentence."""
    first = next((k for k in diagnosis.kernels if k.name == diagnosis.first_kernel), None)
    worst = next((each for each in diagnosis.findings if each.severity != "note"), None)
    then = f" Then look at {_quoted(first)}." if first else ""
    if worst and worst.cost_ns > (first.gain_ns if first else 0):
        where = f" at {place_text(worst.place)}" if worst.place else ""
        return f"Start with {worst.rule}{where}, which costs {duration(worst.cost_ns)}.{then}"
    time = diagnosis.time
    if time and time.parts["copies"] > time.wall_ns / 2:
        return f"Start with the copies: move less, or overlap them with kernels.{then}"
    if not first:
        if diagnosis.kernels:
            return "Every kernel is at the hardware's limit: leave them alone."
        return "No kernel ran."
    name = short_kernel_name(first.name)
    where = f" at {place_text(first.place)}" if first.place else ""
    if not first.limiter:
        return f"Start with {name}{where}; this profile cannot tell what limits it."
    # The advice is then to do less work, whose gain the bound does not cover.
    has_bound = first.max_speedup and not first.bound_is_for_same_work
    gain = f", up to {speedup(first.max_speedup or 1)} faster" if has_bound else ""
    return f"Start with {name}: {first.limiter}{where}{gain}."


def _quoted(kernel: KernelDiagnosis) -> str:
    return f"`{short_kernel_name(function_name(kernel.name))}`"


def time_text(time: TimeSplit) -> str:
    parts = sorted(time.parts.items(), key=lambda part: -part[1])
    shares = (
        f"{percent(ns / time.wall_ns)} {name}" for name, ns in parts if ns > time.wall_ns / 2000
    )
    several = f"{counted(time.processes, 'process', 'processes')} on {counted(time.gpus, 'GPU')}"
    scope = f" (the mean of {several})" if max(time.gpus, time.processes) > 1 else ""
    return f"{duration(time.wall_ns)} of wall time{scope}: {', '.join(shares)}."


def _place(place: SourceLine | None, source: str, paint: Painter) -> Iterator[str]:
    if place:
        text = printable(shortened(source.replace("\t", " "), _LONGEST_SOURCE))
        yield f"  {paint('frame', '-->')} {printable(place_text(place))}  {text}".rstrip()


def _labelled(label: str, text: str, paint: Painter, style: str = "dim") -> Iterator[str]:
    if text:
        yield f"  {paint(style, label + ':')} {printable(text)}"


def _finding(finding: ProgramFinding, paint: Painter) -> Iterator[str]:
    level = paint(finding.severity, f"{finding.severity}[{finding.rule}]")
    yield f"{level}: {printable(finding.message)}"
    yield from _place(finding.place, finding.source, paint)
    yield from _labelled("cost", duration(finding.cost_ns) if finding.cost_ns else "", paint)
    yield from _labelled("help", finding.help, paint, "help")


def _kernel(kernel: KernelDiagnosis, total: int, paint: Painter) -> Iterator[str]:
    name = paint("bold", printable(short_kernel_name(kernel.name)))
    yield f"{name}  {kernel_time(kernel, total)}"
    if kernel.limiter:
        style = "note" if kernel.at_limit else "warning"
        yield f"  {paint(style, kernel.limiter)}: {kernel.summary}"
    else:
        yield f"  {paint('unknown', kernel.summary)}"
    yield from _place(kernel.place, kernel.source, paint)
    yield from _labelled("evidence", "; ".join(kernel.evidence), paint)
    yield from _labelled("help", kernel.help, paint, "help")
    yield from _labelled("gain", gain_text(kernel), paint)
    yield from _labelled(
        "roofline", roofline_text(kernel.roofline) if kernel.roofline else "", paint
    )
    occupancy = occupancy_text(kernel.occupancy) if kernel.occupancy else ""
    yield from _labelled("occupancy", occupancy, paint)


def kernel_time(kernel: KernelDiagnosis, total: int) -> str:
    launches = counted(kernel.launches, "launch", "launches")
    share = percent(kernel.duration_ns / total)
    return f"{duration(kernel.duration_ns)} in {launches}, {share} of kernel time"


def gain_text(kernel: KernelDiagnosis) -> str:
    if not kernel.max_speedup:
        return ""
    same_work = " for the same work" if kernel.bound_is_for_same_work else ""
    return f"at most {speedup(kernel.max_speedup)}{same_work}; the ceiling is {kernel.ceiling}"


def _kernel_table(kernels: Sequence[KernelDiagnosis], total: int) -> Iterator[str]:
    if not kernels:
        return
    rows = [
        (
            duration(kernel.duration_ns),
            percent(kernel.duration_ns / total),
            f"{kernel.launches:,}",
            short_kernel_name(kernel.name) + (f": {kernel.limiter}" if kernel.limiter else ""),
        )
        for kernel in kernels
    ]
    yield table(("time", "share", "launches", "kernel"), rows, right=(0, 1, 2))


def _how_to_tell(
    shown: Sequence[KernelDiagnosis], detailed: Sequence[KernelDiagnosis]
) -> Iterator[str]:
    """Said once, of the longest kernel with no limiter, unless its own block says it."""
    kernel = next((each for each in shown if not each.limiter), None)
    if kernel and kernel not in detailed:
        yield printable(f"What limits {_quoted(kernel)}: {kernel.help}")


def _left_out(rest: Sequence[KernelDiagnosis], total: int) -> Iterator[str]:
    if rest:
        share = percent(sum(kernel.duration_ns for kernel in rest) / total)
        yield f"{counted(len(rest), 'more kernel')}, {share} of kernel time; `--top N` shows more."


def _unknowns(diagnosis: Diagnosis, paint: Painter) -> Iterator[str]:
    for remark in diagnosis.unknown:
        yield f"{paint('unknown', 'unknown')}: {printable(f'{remark.path}: {remark.reason}')}"
