"""A diagnosis as one HTML page that needs no other file, no network and no script."""

import itertools
from collections.abc import Iterator, Sequence
from importlib.resources import files

from buildaudit import __version__
from buildaudit.model.diagnosis import Diagnosis, KernelDiagnosis, ProgramFinding, SampledLine
from buildaudit.model.profile import SourceLine
from buildaudit.report.diagnosis_roofline import roofline_plot
from buildaudit.report.diagnosis_text import answer, gain_text, kernel_time, time_text
from buildaudit.report.diagnosis_wording import (
    duration,
    occupancy_text,
    percent,
    place_text,
    roofline_text,
    short_kernel_name,
    speedup,
)
from buildaudit.report.html_markup import (
    Markup,
    bar,
    joined,
    legend,
    number_heading,
    path_name,
    prose,
    table,
    tag,
)
from buildaudit.wording import counted, listed

_MOST_KERNELS = 100
_OPEN_KERNELS = 5  # the others start folded
_MOST_LINES = 40  # of one kernel's source
_TIME_COLORS = {"kernels": "c0", "copies": "c2", "start-up": "c7", "idle": "c1"}
_STALL_COLORS = {
    "long_scoreboard": "c0",
    "lg_throttle": "c5",
    "short_scoreboard": "c3",
    "mio_throttle": "c4",
    "barrier": "c1",
    "selected": "good",
    "not_selected": "c2",
    "wait": "c6",
}


def render(diagnosis: Diagnosis) -> str:
    kernels = diagnosis.kernels[:_MOST_KERNELS]
    total = sum(kernel.duration_ns for kernel in diagnosis.kernels) or 1
    details = (_kernel(number, kernel, total) for number, kernel in enumerate(kernels, 1))
    unknown = [
        tag("li", tag("span.path", each.path), tag("span", prose(each.reason)))
        for each in diagnosis.unknown
    ]
    sections = [
        ("time", "Where the time goes", _time(diagnosis, kernels, total)),
        ("findings", "Findings", joined(map(_finding, diagnosis.findings))),
        ("roofline", "Roofline", roofline_plot(kernels)),
        ("kernels", "Kernels", joined(details)),
        ("unknown", "Not known", tag("div.panel", tag("ul.remarks", *unknown)) if unknown else ""),
    ]
    sections = [section for section in sections if section[2]]
    body = tag(
        "body",
        _header(diagnosis),
        tag("nav", *(tag("a", title, href=f"#{name}") for name, title, _ in sections)),
        tag("main", *(tag("section", tag("h2", t), c, id=name) for name, t, c in sections)),
        tag("footer", f"buildaudit {__version__}"),
    )
    return f"<!doctype html>\n{tag('html', _head(diagnosis), body, lang='en')}\n"


def _head(diagnosis: Diagnosis) -> Markup:
    assets = files("buildaudit.report") / "html_assets"
    styles = ((assets / name).read_text(encoding="utf-8") for name in ("page.css", "diagnosis.css"))
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"buildaudit: {listed(diagnosis.paths)}"),
        tag("style", Markup("".join(styles))),
    )


def _header(diagnosis: Diagnosis) -> Markup:
    gpus = listed([gpu.name or gpu.arch for gpu in diagnosis.gpus if gpu.name or gpu.arch])
    origin = f"{listed(diagnosis.paths)}, from {listed(diagnosis.tools)}"
    title = tag("h1.answer", prose(answer(diagnosis)))
    about = tag("p", f"{origin} on {gpus}" if gpus else origin)
    return tag("header", tag("div", tag("p.brand", "buildaudit diagnose"), title, about))


def _time(diagnosis: Diagnosis, kernels: Sequence[KernelDiagnosis], total: int) -> Markup:
    split = Markup()
    if diagnosis.time and diagnosis.time.wall_ns:
        parts = [
            (_TIME_COLORS[name], f"{name}: {duration(nanoseconds)}", nanoseconds)
            for name, nanoseconds in diagnosis.time.parts.items()
            if nanoseconds
        ]
        split = tag(
            "div.total",
            tag("p.caption", time_text(diagnosis.time)),
            bar(parts, diagnosis.time.wall_ns),
            legend(part[:2] for part in parts),
        )
    longest = max((kernel.duration_ns for kernel in kernels), default=0) or 1
    rows = [
        tag(
            "tr",
            tag("td.number.quiet", str(number)),
            tag("th", tag("a.path", short_kernel_name(kernel.name), href=f"#kernel-{number}")),
            tag("td", _limiter(kernel)),
            tag("td.number", speedup(kernel.max_speedup) if kernel.max_speedup else ""),
            tag("td.number", f"{kernel.launches:,}"),
            tag("td.number", duration(kernel.duration_ns)),
            tag(
                "td.share",
                bar([("c0", percent(kernel.duration_ns / total), kernel.duration_ns)], longest),
            ),
        )
        for number, kernel in enumerate(kernels, 1)
    ]
    numbers = map(number_heading, ("Gain at most", "Launches", "Time"))
    header = [number_heading("#"), "Kernel", "Limiter", *numbers, ""]
    left_out = len(diagnosis.kernels) - len(kernels)
    more = tag("p.quiet.caption", f"{counted(left_out, 'shorter kernel')} not shown.")
    return joined([split, table("times", header, rows) if rows else "", more if left_out else ""])


def _limiter(kernel: KernelDiagnosis) -> Markup:
    if not kernel.limiter:
        return tag("span.chip.unknown", "cannot tell")
    return tag("span.chip.good" if kernel.at_limit else "span.level.warning", kernel.limiter)


def _place(place: SourceLine | None, source: str) -> Markup:
    if not place:
        return Markup()
    code = tag("pre", tag("span.line", str(place.line)), source) if source else ""
    return joined([tag("p.place", tag("span.path", place_text(place))), code])


def _facts(*facts: tuple[str, str]) -> Markup:
    rows = (joined([tag("dt", name), tag("dd", prose(text))]) for name, text in facts if text)
    return tag("dl", *rows)


def _finding(finding: ProgramFinding) -> Markup:
    heading = tag(
        "summary",
        tag(f"span.level.{finding.severity}", finding.severity),
        tag("span.code", finding.rule),
        tag("span.count", duration(finding.cost_ns) if finding.cost_ns else ""),
    )
    message = tag("h3", prose(finding.message))
    content = (message, _place(finding.place, finding.source), _facts(("Fix", finding.help)))
    return tag("details.panel", heading, tag("article", *content), open="")


def _kernel(number: int, kernel: KernelDiagnosis, total: int) -> Markup:
    heading = tag(
        "summary",
        tag("span.quiet", str(number)),
        tag("span.path", short_kernel_name(kernel.name), title=kernel.name),
        _limiter(kernel),
        tag("span.count", duration(kernel.duration_ns)),
    )
    facts = _facts(
        ("Time", kernel_time(kernel, total)),
        ("Evidence", "; ".join(kernel.evidence)),
        ("Fix", kernel.help),
        ("Gain", gain_text(kernel)),
        ("Also", listed(kernel.others)),
        ("Roofline", roofline_text(kernel.roofline) if kernel.roofline else ""),
        ("Occupancy", occupancy_text(kernel.occupancy) if kernel.occupancy else ""),
    )
    content = tag(
        "article",
        tag("h3", prose(kernel.summary[:1].upper() + kernel.summary[1:])),
        _place(kernel.place, kernel.source),
        facts,
        _stalls(kernel),
        *_source(kernel),
        id=f"kernel-{number}",  # inside the fold, so that a link to it opens the fold
    )
    return tag(
        "details.panel", heading, content, **({"open": ""} if number <= _OPEN_KERNELS else {})
    )


def _stalls(kernel: KernelDiagnosis) -> Markup:
    parts = [
        (_STALL_COLORS.get(reason, "c7"), f"{reason} {percent(share)}", round(1000 * share))
        for reason, share in kernel.stalls
        if share >= 0.01
    ]
    if not parts:
        return Markup()
    keys = legend(part[:2] for part in parts)
    return tag(
        "div.total.stalls", tag("h4", "What its warps spend their time on"), bar(parts, 1000), keys
    )


def _source(kernel: KernelDiagnosis) -> Iterator[Markup]:
    total = sum(line.samples for line in kernel.lines)
    cause = kernel.place and kernel.place[:2]
    ranked = sorted(kernel.lines, key=lambda line: (line.place[:2] != cause, -line.samples))
    lines = sorted(ranked[:_MOST_LINES])
    hottest = max((line.samples for line in lines), default=0)
    for path, group in itertools.groupby(lines, key=lambda line: line.place.path):
        rows = [_source_row(line, total, hottest, line.place[:2] == cause) for line in group]
        yield tag("h4", "Samples in ", path_name(path))
        yield table(
            "source", [number_heading("Line"), number_heading("Samples"), "Stall", ""], rows
        )


def _source_row(line: SampledLine, total: float, hottest: float, is_cause: bool) -> Markup:
    return tag(
        "tr.cause" if is_cause else "tr",
        tag("td.number.quiet", str(line.place.line)),
        tag("td.number", percent(line.samples / total) if line.samples else ""),
        tag("td.quiet", line.stall if line.samples >= total / 100 else ""),
        tag("td.text", line.text),
        style=f"--heat:{line.samples / hottest:.3f}",
    )
