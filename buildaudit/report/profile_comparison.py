"""Two profiles side by side, for the terminal."""

from buildaudit.model.diagnosis import Diagnosis, KernelChange, ProfileComparison
from buildaudit.report.diagnosis_wording import duration, short_kernel_name, speedup
from buildaudit.wording import counted, listed, printable, table

_MOST_UNCHANGED = 10  # rows for kernels within the threshold


def render(comparison: ProfileComparison) -> str:
    changes, threshold = comparison.changes, comparison.threshold
    unchanged = [each for each in changes if abs(each.change) <= threshold]
    hidden = {each.before.name for each in unchanged[_MOST_UNCHANGED:]}
    rows = [_row(each, threshold) for each in changes if each.before.name not in hidden]
    lines = [
        _verdict(comparison),
        "",
        table(("A", "B", "change", "limiter", "kernel"), rows, right=(0, 1)),
        "Times are for one launch." + (f" {len(hidden):,} more are unchanged." if hidden else ""),
    ]
    for title, kernels in (("Only in A", comparison.removed), ("Only in B", comparison.added)):
        if kernels:
            names = [short_kernel_name(kernel.name) for kernel in kernels]
            lines.append(printable(f"{title}: {listed(names)}."))
    before, after = comparison.before, comparison.after
    if before.time and after.time:
        lines.append(
            f"Wall time: {duration(before.time.wall_ns)} -> {duration(after.time.wall_ns)}."
        )
    if before.findings or after.findings:
        lines.append(f"Findings: {_rules(before)} -> {_rules(after)}.")
    if comparison.unchecked:
        lines.append(f"Not recorded, so not checked: {listed(comparison.unchecked)}.")
    return "\n".join(lines)


def _verdict(comparison: ProfileComparison) -> str:
    matched = counted(len(comparison.changes), "kernel")
    limit = f"by more than {comparison.threshold * 100:g}%"
    if comparison.slower:
        return f"Slower in B {limit}: {len(comparison.slower):,} of {matched}."
    faster = sum(each.change < -comparison.threshold for each in comparison.changes)
    return f"No kernel is slower in B {limit}. Faster: {faster:,} of {matched}."


def _row(change: KernelChange, threshold: float) -> tuple[str, ...]:
    verdict = f"{change.change:+.1%}"
    if change.change > threshold:
        verdict += " SLOWER"
    elif change.change < -threshold:
        verdict = f"{speedup(change.before_ns / change.after_ns)} faster"
    limiters = dict.fromkeys(kernel.limiter or "unknown" for kernel in change)
    names = dict.fromkeys(short_kernel_name(kernel.name) for kernel in change)
    times = duration(change.before_ns), duration(change.after_ns)
    return *times, verdict, " -> ".join(limiters), " -> ".join(names)


def _rules(diagnosis: Diagnosis) -> str:
    return listed(list(dict.fromkeys(finding.rule for finding in diagnosis.findings))) or "none"
