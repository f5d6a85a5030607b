"""Pieces of text that a diagnosis and its reports share."""

import re

from buildaudit.model.diagnosis import KernelOccupancy, RooflinePoint
from buildaudit.model.profile import SourceLine
from buildaudit.wording import listed, shortened

_LONGEST_NAME = 72
# The return type, namespaces, and Numba's tag of compiler options.
_NOISE = re.compile(r"^void |(?:\b\w{1,64}|\(anonymous namespace\)|<unnamed>)::|\[v\d+,[^]]*\]")


def duration(nanoseconds: float) -> str:
    return _scaled(nanoseconds, ("ns", "us", "ms", "s"))


def flops(per_second: float) -> str:
    return _scaled(per_second / 1e6, ("MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"))


def _scaled(value: float, units: tuple[str, ...]) -> str:
    for unit in units[:-1]:
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= 1000
    return f"{value:,.0f} {units[-1]}" if value >= 100 else f"{value:.3g} {units[-1]}"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= abs(share) < 0.0095 else f"{share:.0%}"


def speedup(factor: float) -> str:
    return f"{factor:,.0f}x" if factor >= 100 else f"{factor:.3g}x"


def short_kernel_name(name: str) -> str:
    """A long name without its parameters and namespaces, cut in its template arguments."""
    if len(name) <= _LONGEST_NAME:
        return name
    plain = _NOISE.sub("", name[:2000])
    head, parenthesis, _ = plain.partition("(")
    return shortened(head if parenthesis and "<" not in head else plain, _LONGEST_NAME)


def place_text(place: SourceLine) -> str:
    if place.line is not None:
        return f"{place.path}:{place.line}"
    return (
        f"{shortened(place.function, _LONGEST_NAME)} in {place.path}"
        if place.function
        else place.path
    )


def occupancy_text(occupancy: KernelOccupancy) -> str:
    text = f"{percent(occupancy.theoretical)} possible"
    if occupancy.achieved is not None:
        text = f"{percent(occupancy.achieved)} of {text}"
    is_limited = occupancy.limited_by and occupancy.theoretical < 1
    return f"{text}, limited by {listed(occupancy.limited_by)}" if is_limited else text


def roofline_text(point: RooflinePoint) -> str:
    if not point.flops:
        used = percent(point.bandwidth / point.peak_bandwidth)
        return f"no floating-point work; {point.bandwidth / 1e9:,.0f} GB/s, {used} of DRAM's peak"
    side = "compute" if point.roof == point.peak_flops else "memory"
    intensity = f"{point.intensity:,.0f}" if point.intensity >= 100 else f"{point.intensity:.3g}"
    return (
        f"{flops(point.flops)} {point.precision} at {intensity} FLOP/byte, "
        f"{percent(point.flops / point.roof)} of the {side} roof"
    )
