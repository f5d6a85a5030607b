"""A diagnosis, and a comparison of two profiles, as JSON."""

from buildaudit.model.diagnosis import (
    Diagnosis,
    KernelChange,
    KernelDiagnosis,
    ProfileComparison,
    ProgramFinding,
)
from buildaudit.model.profile import SourceLine

_Object = dict[str, object]


def document(diagnosis: Diagnosis) -> _Object:
    time = diagnosis.time
    return {
        "schema": 1,
        "kernels": list(map(_kernel, diagnosis.kernels)),
        "findings": list(map(_finding, diagnosis.findings)),
        "unknown": [
            {"path": each.path, "line": each.line, "reason": each.reason}
            for each in diagnosis.unknown
        ],
        "first_kernel": diagnosis.first_kernel,
        "time": time and {"wall_ns": time.wall_ns, "parts_ns": dict(time.parts)},
        "gpus": [gpu._asdict() for gpu in diagnosis.gpus],
        "processes": time and time.processes,
        "dropped_samples": diagnosis.dropped_samples,
        "dropped_events": diagnosis.dropped_events,
    }


def _place(place: SourceLine | None) -> _Object:
    return {"path": place and place.path, "line": place and place.line}


def _rounded(value: float) -> float:
    """Four digits are as many as a counter holds, whichever unit it was printed in."""
    return float(f"{value:.4g}")


def _kernel(kernel: KernelDiagnosis) -> _Object:
    roofline, occupancy = kernel.roofline, kernel.occupancy
    return {
        "name": kernel.name,
        "launches": kernel.launches,
        "duration_ns": kernel.duration_ns,
        "limiter": kernel.limiter,
        **_place(kernel.place),
        "max_speedup": kernel.max_speedup,
        "evidence": list(kernel.evidence),
        "help": kernel.help,
        "source": kernel.source or None,
        "at_limit": kernel.at_limit,
        "ceiling": kernel.ceiling or None,
        "other_limiters": list(kernel.others),
        "launch": kernel.shape and kernel.shape._asdict(),
        "occupancy": occupancy
        and {
            "theoretical": _rounded(occupancy.theoretical),
            "achieved": occupancy.achieved and _rounded(occupancy.achieved),
            "limited_by": list(occupancy.limited_by),
        },
        "roofline": roofline
        and {
            "precision": roofline.precision,
            "flop_per_byte": _rounded(roofline.intensity),
            "flop_per_second": _rounded(roofline.flops),
            "peak_flop_per_second": _rounded(roofline.peak_flops),
            "bytes_per_second": _rounded(roofline.bandwidth),
            "peak_bytes_per_second": _rounded(roofline.peak_bandwidth),
        },
        "stalls": {reason: round(share, 3) for reason, share in kernel.stalls if share >= 0.005},
        "lines": [
            {**_place(line.place), "samples": round(line.samples), "stall": line.stall}
            for line in kernel.lines
            if line.samples
        ],
    }


def _finding(finding: ProgramFinding) -> _Object:
    checked = finding.build_finding
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        **_place(finding.place),
        "count": finding.count,
        "cost_ns": finding.cost_ns,
        "message": finding.message,
        "help": finding.help,
        "function": (finding.place and finding.place.function) or None,
        "source": finding.source or None,
        "check": checked and {"rule": checked.rule, "build": checked.build, "flag": checked.flag},
    }


def comparison_document(comparison: ProfileComparison) -> _Object:
    slower = comparison.slower
    return {
        "schema": 1,
        "kind": "profiles",
        "threshold": comparison.threshold,
        "slower": bool(slower),
        "kernels": [_change(each) | {"slower": each in slower} for each in comparison.changes],
        "removed": [kernel.name for kernel in comparison.removed],
        "added": [kernel.name for kernel in comparison.added],
        "findings_before": [finding.rule for finding in comparison.before.findings],
        "findings_after": [finding.rule for finding in comparison.after.findings],
        "unchecked": list(comparison.unchecked),
    }


def _change(change: KernelChange) -> _Object:
    return {
        "name": change.before.name,
        "name_after": change.after.name,
        "before_ns": round(change.before_ns),
        "after_ns": round(change.after_ns),
        "change": round(change.change, 4),
        "launches_before": change.before.launches,
        "launches_after": change.after.launches,
        "limiter_before": change.before.limiter,
        "limiter_after": change.after.limiter,
    }
