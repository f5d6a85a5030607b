"""The roofline plot, as inline SVG. Both axes are logarithmic."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from buildaudit.model.diagnosis import KernelDiagnosis, RooflinePoint
from buildaudit.report.diagnosis_wording import flops, roofline_text, short_kernel_name
from buildaudit.report.html_markup import Markup, legend, tag

_WIDTH, _HEIGHT = 900, 420
_LEFT, _RIGHT, _TOP, _BOTTOM = 96, 864, 14, 374
_COLORS = {"FP32": "c0", "FP64": "c1", "FP16": "c2", "tensor": "c3"}


class _Axis(NamedTuple):
    low: int  # powers of ten
    high: int
    start: int  # pixels
    end: int

    def at(self, value: float) -> str:
        share = (math.log10(value) - self.low) / (self.high - self.low)
        return f"{self.start + share * (self.end - self.start):.1f}"

    def ticks(self) -> Iterator[float]:
        step = 1 + (self.high - self.low) // 12
        return (10.0**power for power in range(self.low, self.high + 1, step))


def _axis(values: Sequence[float], start: int, end: int) -> _Axis:
    low = math.floor(math.log10(min(values) / 1.5))
    return _Axis(low, math.ceil(math.log10(max(values) * 1.5)), start, end)


def roofline_plot(kernels: Sequence[KernelDiagnosis]) -> Markup:
    """Each point bears its kernel's number, and links to it."""
    numbered = enumerate((kernel.roofline for kernel in kernels), 1)
    points = {number: point for number, point in numbered if point and point.flops}
    if not points:
        return Markup()
    # Peaks vary a little with each launch's clock, so the highest stands for each precision.
    roofs = {p.precision: p for p in sorted(points.values(), key=lambda point: point.peak_flops)}
    ridges = [roof.peak_flops / roof.peak_bandwidth for roof in roofs.values()]
    x = _axis([*ridges, *(p.intensity for p in points.values())], _LEFT, _RIGHT)
    heights = [value for p in points.values() for value in (p.flops, p.peak_flops)]
    slopes = [roof.peak_bandwidth * 10.0**x.low for roof in roofs.values()]
    y = _axis(heights + slopes, _BOTTOM, _TOP)
    marks = (
        _point(number, kernels[number - 1].name, point, x, y)
        for number, point in reversed(points.items())
    )
    plot = tag(
        "svg.roofline",
        *_grid(x, y),
        *(_roof(roof, x, y) for roof in roofs.values()),
        *marks,
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        role="img",
        aria_label="Each kernel's operations a second, against its operations for each DRAM byte",
    )
    keys = [(_COLORS[name], f"{name}: {flops(roof.peak_flops)}") for name, roof in roofs.items()]
    bandwidth = max(roof.peak_bandwidth for roof in roofs.values())
    note = (
        f"The slope is DRAM's {bandwidth / 1e9:,.0f} GB/s. A kernel near its roof is at a limit of "
        "the hardware. Kernels with no floating-point work are not shown."
    )
    return tag("div", legend(keys), tag("div.panel", plot), tag("p.quiet.caption", note))


def _grid(x: _Axis, y: _Axis) -> Iterator[Markup]:
    for tick in x.ticks():
        at = x.at(tick)
        yield tag("line.grid", x1=at, x2=at, y1=str(_TOP), y2=str(_BOTTOM))
        yield tag("text.middle", f"{tick:g}", x=at, y=str(_BOTTOM + 18))
    for tick in y.ticks():
        at = y.at(tick)
        yield tag("line.grid", x1=str(_LEFT), x2=str(_RIGHT), y1=at, y2=at)
        yield tag("text.end", flops(tick), x=str(_LEFT - 8), y=at, dy="4")
    middle = str((_LEFT + _RIGHT) // 2)
    yield tag("text.middle", "FLOP for each byte of DRAM traffic", x=middle, y=str(_HEIGHT - 8))


def _roof(roof: RooflinePoint, x: _Axis, y: _Axis) -> Markup:
    corners = (
        (10.0**x.low, roof.peak_bandwidth * 10.0**x.low),
        (roof.peak_flops / roof.peak_bandwidth, roof.peak_flops),
        (10.0**x.high, roof.peak_flops),
    )
    points = " ".join(f"{x.at(intensity)},{y.at(height)}" for intensity, height in corners)
    return tag(f"polyline.roof.{_COLORS[roof.precision]}", points=points)


def _point(number: int, name: str, point: RooflinePoint, x: _Axis, y: _Axis) -> Markup:
    left, top = x.at(point.intensity), y.at(point.flops)
    return tag(
        "a",
        tag("title", f"{short_kernel_name(name)}: {roofline_text(point)}"),
        tag(f"circle.{_COLORS[point.precision]}", cx=left, cy=top, r="10"),
        tag("text.middle.label", str(number), x=left, y=top, dy="4"),
        href=f"#kernel-{number}",
    )
