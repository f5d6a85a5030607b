"""The report for a person at a terminal."""

import unicodedata
from collections import Counter
from collections.abc import Iterator

from buildaudit.model.report import SEVERITIES, Finding, Overview, Remark, Report
from buildaudit.report.paint import Painter, painter
from buildaudit.wording import counted, listed, printable, shortened

_SOURCE_WIDTH = 110
# How many findings of one rule are shown in full. The rest get a line each.
_IN_FULL = 2
_IN_FULL_OF_BAD_FLAGS = 10
_ASPECT_TITLES = {
    "gpu-lines": "GPU lines",
    "host-symbols": "host symbols",
    "host-lines": "host lines",
    "stacks": "stacks",
}
_ANSWER_STYLES = {"yes": "help", "no": "error", "unknown": "unknown"}
_MOST_OUTPUTS = 20


def render(report: Report, color: bool = False, verbose: bool = False, notes: bool = False) -> str:
    """Notes are only counted without `notes`; unknowns and what was skipped, without `verbose`."""
    paint = painter(color)
    verbose |= not (report.builds or report.artifacts)  # they are then all that there is to say
    notes |= verbose or report.fail_on == "note"
    blocks = ["\n".join(_overview(report.overview, paint))]
    blocks += _findings([f for f in report.findings if notes or f.severity != "note"], paint)
    if verbose:
        for label, remarks in (("unknown", report.unknown), ("skipped", report.skipped)):
            blocks.append("\n".join(f"{paint('unknown', label)}: {_remark(r)}" for r in remarks))
        blocks.append("\n".join(paint("dim", printable(f"note: {a}")) for a in report.assumptions))
    blocks.append("\n".join(_outputs(report.outputs)))
    closing = [*map(printable, report.notices), paint("bold", _summary(report))]
    blocks.append("\n".join(closing if verbose else [*closing, *_not_shown(report, notes, paint)]))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _overview(overview: Overview, paint: Painter) -> Iterator[str]:
    if not overview.answers:
        return
    answers = ", ".join(
        f"{_ASPECT_TITLES[aspect]} {paint(_ANSWER_STYLES[answer], answer)}"
        for aspect, answer in overview.answers.items()
    )
    if overview.distorted_by:
        answers += f"; but it would measure other code ({', '.join(overview.distorted_by)})"
    builds = listed([f"`{name}`" for name in overview.builds], 2)
    subject = f"A profile of the build {builds}" if builds else "A profile"
    yield f"{paint('bold', printable(subject) + ' would have')}: {answers}"
    yield f"{paint('bold', 'Next')}: {printable(overview.next_command)}"


def _findings(findings: list[Finding], paint: Painter) -> Iterator[str]:
    kinds: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        kinds.setdefault((finding.severity, finding.rule), []).append(finding)
    for same in kinds.values():
        most = _IN_FULL_OF_BAD_FLAGS if same[0].columns else _IN_FULL
        in_full = len(same) if len(same) <= most + 1 else most
        yield from ("\n".join(_finding(each, each is same[0], paint)) for each in same[:in_full])
        yield "\n".join(_in_brief(same[in_full:], paint))


def _outputs(paths: tuple[str, ...]) -> Iterator[str]:
    if paths:
        yield "Built:"
    yield from (f"  {printable(path)}" for path in paths[:_MOST_OUTPUTS])
    if len(paths) > _MOST_OUTPUTS:
        yield f"  ... and {len(paths) - _MOST_OUTPUTS:,} more, which `--format json` lists"


def _not_shown(report: Report, notes_are_shown: bool, paint: Painter) -> Iterator[str]:
    """One line that says what the counts are of, and how to see the rest."""
    notes = [
        each.rule if each.scope == "own" else f"{each.rule} in {each.scope} code"
        for each in report.findings
        if each.severity == "note" and not notes_are_shown
    ]
    parts = [
        f"{label} ({listed(list(dict.fromkeys(names)), 3)})"
        for label, names in (
            ("notes", notes),
            ("unknowns", [_place(each) for each in report.unknown]),
            ("what was skipped", [_place(each) for each in report.skipped]),
        )
        if names
    ]
    if parts:
        yield paint("dim", printable(f"`--verbose` lists {listed(parts)}."))


def _place(item: Finding | Remark) -> str:
    return printable(item.path if item.line is None else f"{item.path}:{item.line}")


def _remark(remark: Remark) -> str:
    return f"{_place(remark)}: {printable(remark.reason)}"


def _finding(finding: Finding, is_first: bool, paint: Painter) -> Iterator[str]:
    label = paint(finding.severity, f"{finding.severity}[{finding.rule}]")
    yield label + paint("bold", f": {printable(finding.message)}")
    number = str(finding.line or "")
    margin = " " * max(len(number), 1)
    column = f":{finding.columns[0]}" if finding.columns else ""
    yield f"{margin}{paint('frame', '-->')} {_place(finding)}{column}"
    if finding.source.strip():
        before, flag, after = _excerpt(finding)
        bar = paint("frame", f"{margin} |")
        yield bar
        yield f"{paint('frame', f'{number} |')} {before}{flag}{after}".rstrip()
        carets = paint(finding.severity, "^" * _width(flag))
        yield f"{bar} {' ' * _width(before)}{carets}" if flag else bar
    for key, value in _facts(finding, is_first):
        style = "help" if key == "help" else "bold"
        yield f"{margin} {paint('frame', '=')} {paint(style, key)}: {printable(value)}"


def _in_brief(findings: list[Finding], paint: Painter) -> Iterator[str]:
    if findings:
        first = findings[0]
        label = paint(first.severity, f"{first.severity}[{first.rule}]")
        yield label + paint("bold", f": in {len(findings):,} more places")
    for finding in findings:
        yield f" {paint('frame', '-->')} {_place(finding)}: {printable(finding.message)}"


def _facts(finding: Finding, is_first: bool) -> Iterator[tuple[str, str]]:
    if finding.line is not None and finding.build:
        reach = f", reaching {listed(finding.targets)}" if finding.targets else ""
        others = f"; also {listed(finding.other_builds)}" if finding.other_builds else ""
        yield "build", f"{finding.build} ({finding.role}){reach}{others}"
    if finding.scope != "own":
        yield "scope", finding.scope
    if finding.condition:
        yield "under", finding.condition
    for note in finding.notes:
        yield "note", note
    if finding.loses and is_first:
        yield "the profile loses", finding.loses
    yield "help", finding.help


def _excerpt(finding: Finding) -> tuple[str, str, str]:
    """The line before, at and after the flag, cut to fit with the flag in view."""
    line = finding.source
    start, end = (c - 1 for c in finding.columns) if finding.columns else (0, 0)
    before, flag, after = (
        printable(part.replace("\t", "    "))
        for part in (line[:start], line[start:end], line[end:])
    )
    room = max(_SOURCE_WIDTH - len(flag), 20)
    if len(before) + len(after) > room:
        keep = max(room - len(after), room * 2 // 3)
        before = before if len(before) <= keep else "..." + before[3 - keep :]
        after = shortened(after, max(room - len(before), 6))
    return before, flag, after


def _width(text: str) -> int:
    """In terminal cells: wide characters take two, and combining ones none."""
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )


def _summary(report: Report) -> str:
    subjects = []
    if report.builds:
        names = list(dict.fromkeys(build.name for build in report.builds))
        roots = list(dict.fromkeys(build.path for build in report.builds))
        where = roots[0] if len(roots) == 1 else counted(len(roots), "build file")
        where = "this directory" if where == "." else where
        subjects.append(f"{counted(len(report.builds), 'build')} of {where} ({listed(names, 3)})")
    if report.artifacts:
        images = sum(len(artifact.images) for artifact in report.artifacts)
        with_images = f" with {counted(images, 'GPU image')}" if images else ""
        subjects.append(counted(len(report.artifacts), "built file") + with_images)
    by_severity = Counter(finding.severity for finding in report.findings)
    results = [counted(by_severity[level], level) for level in SEVERITIES if by_severity[level]]
    if not results and subjects:
        all_debug = not report.artifacts and all(build.role == "debug" for build in report.builds)
        results.append("a debug build only has to keep its symbols" if all_debug else "no findings")
    if report.unknown:
        results.append(f"{len(report.unknown):,} unknown")
    if report.skipped:
        results.append(f"{len(report.skipped):,} skipped")
    if report.suppressed:
        results.append(f"{report.suppressed:,} suppressed")
    if report.errors and subjects:
        results.append(f"{counted(len(report.errors), 'input')} not read")
    audited = f"Audited {' and '.join(subjects) or 'nothing'}"
    return printable(f"{audited}: {', '.join(results)}." if results else f"{audited}.")
