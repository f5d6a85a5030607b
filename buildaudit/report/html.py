"""The report as one HTML page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

from buildaudit import __version__
from buildaudit.model.report import SEVERITIES, Finding, Remark, Report
from buildaudit.report.html_charts import coverage, sizes
from buildaudit.report.html_kernels import kernels
from buildaudit.report.html_libraries import libraries
from buildaudit.report.html_markup import Markup, joined, number_heading, prose, table, tag
from buildaudit.report.places import place_of
from buildaudit.wording import counted, listed

_OPEN_UP_TO = 3  # a longer list of findings starts folded, so that the page stays a summary
_REMARKS_SHOWN = 8
_SOURCE_CONTEXT = 80  # characters on each side of a flag in a long line


def render(report: Report) -> str:
    sections = [
        ("unreadable", "Could not be read", _remarks(report.errors)),
        ("libraries", "Libraries", libraries(report) if report.artifacts else ""),
        ("findings", "Findings", _findings(report)),
        ("unknown", "Not known", _remarks(report.unknown)),
        ("skipped", "Skipped", _remarks(report.skipped)),
        ("coverage", "GPU line info", coverage(report.artifacts)),
        ("bytes", "Where the bytes go", sizes(report.artifacts)),
        ("kernels", "Kernels", kernels(report.artifacts)),
        ("builds", "Builds", _builds(report)),
        ("assumptions", "Assumptions", _assumptions(report)),
    ]
    sections = [section for section in sections if section[2]]
    script = _asset("kernels.js")
    links = (tag("a", title, href=f"#{name}") for name, title, _ in sections)
    body = tag(
        "body",
        _header(report),
        tag("nav", *links),
        tag("main", *(tag("section", tag("h2", t), c, id=name) for name, t, c in sections)),
        tag("footer", f"buildaudit {__version__}"),
        tag("script", script),
    )
    return f"<!doctype html>\n{tag('html', _head(report, script), body, lang='en')}\n"


def _asset(name: str) -> Markup:
    return Markup((files("buildaudit.report") / "html_assets" / name).read_text(encoding="utf-8"))


def _head(report: Report, script: str) -> Markup:
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"buildaudit: {_verdict(report)[1]}"),
        tag("style", _asset("page.css")),
    )


def _verdict(report: Report) -> tuple[str, str]:
    if report.errors:
        return "bad", f"Incomplete: {counted(len(report.errors), 'input')} could not be read"
    if report.exit_status:
        return "bad", "Failed"
    if report.unknown:
        return "unknown", f"Nothing failed; {counted(len(report.unknown), 'thing')} not known"
    return ("partial", "Passed, with findings") if report.findings else ("good", "Passed")


def _header(report: Report) -> Markup:
    state, verdict = _verdict(report)
    images = sum(len(artifact.images) for artifact in report.artifacts)
    audited = (
        (len(report.builds), "build"),
        (len(report.artifacts), "file"),
        (images, "GPU image"),
    )
    subjects = listed([counted(number, noun) for number, noun in audited if number]) or "nothing"
    summary = f"Audited {subjects}. A finding of level {report.fail_on} or worse fails."
    if report.suppressed:
        summary += f" Hidden by an ignore or the baseline: {counted(report.suppressed, 'finding')}."
    severities = [finding.severity for finding in report.findings]
    totals: list[tuple[str, int]] = [(name, severities.count(name)) for name in SEVERITIES]
    tiles = (
        tag(
            f"li.{name if total else 'zero'}",
            tag("strong", f"{total:,}"),
            name if total == 1 else f"{name}s",
        )
        for name, total in [*totals, ("unknown", len(report.unknown))]
    )
    title = tag("div", tag("p.brand", "buildaudit"), tag(f"h1.{state}", verdict), tag("p", summary))
    return tag("header", title, tag("ul.tiles", *tiles))


def _findings(report: Report) -> Markup:
    if not report.findings:
        return tag("p.quiet", "None in what could be read.")
    summaries = {rule.name: rule.summary for rule in report.rules}
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in report.findings:
        groups.setdefault((finding.severity, finding.rule), []).append(finding)
    folds = []
    for (severity, rule), found in groups.items():
        heading = tag(
            "summary",
            tag(f"span.level.{severity}", severity),
            tag("span.code", rule),
            tag("span.quiet", prose(summaries.get(rule, ""))),
            tag("span.count", f"{len(found):,}"),
        )
        unfolded = severity == "error" and len(found) <= _OPEN_UP_TO
        attributes = {"open": ""} if unfolded or len(report.findings) <= _OPEN_UP_TO else {}
        folds.append(tag("details.panel", heading, *map(_finding, found), **attributes))
    return joined(folds)


def _finding(finding: Finding) -> Markup:
    help_lines = [joined([prose(line), Markup("\n")]) for line in finding.help.split("\n")]
    facts = [
        ("Scope", finding.scope if finding.scope != "own" else ""),
        ("Only under", finding.condition and tag("code", finding.condition)),
        ("Reaches", listed(finding.targets, most=12)),
        ("A profile loses", prose(finding.loses)),
        *(("Note", prose(note)) for note in finding.notes),
        ("Fix", finding.help and joined(help_lines)),
    ]
    build = finding.role if finding.line is None else f"{finding.build} ({finding.role})"
    return tag(
        "article",
        tag("p.place", tag("span.path", place_of(finding)), tag("span.quiet", build)),
        tag("h3", prose(finding.message)),
        _source(finding),
        tag("dl", *(joined([tag("dt", name), tag("dd", text)]) for name, text in facts if text)),
    )


def _source(finding: Finding) -> Markup:
    if not finding.source:
        return Markup()
    line = finding.source.replace("\t", " ")
    start, end = (column - 1 for column in finding.columns or (1, 1))
    before, after = line[:start], line[end:]
    if len(before) > _SOURCE_CONTEXT:
        before = "…" + before[-_SOURCE_CONTEXT:]
    if len(after) > _SOURCE_CONTEXT:
        after = after[:_SOURCE_CONTEXT] + "…"
    flag = tag("mark", line[start:end]) if finding.columns else ""
    return tag("pre", tag("span.line", str(finding.line or "")), before, flag, after)


def _remarks(remarks: Sequence[Remark]) -> Markup:
    items = [
        tag("li", tag("span.path", place_of(r)), tag("span", prose(r.reason))) for r in remarks
    ]
    if not items:
        return Markup()
    shown, rest = items[:_REMARKS_SHOWN], items[_REMARKS_SHOWN:]
    more = tag("details", tag("summary", f"{len(rest):,} more"), tag("ul.remarks", *rest))
    return tag("div.panel", tag("ul.remarks", *shown), more if rest else "")


def _builds(report: Report) -> Markup:
    rows = [
        tag(
            "tr",
            tag("th", tag("span.path", build.path), scope="row"),
            *(tag("td", text) for text in (build.system, build.name, build.role)),
            tag("td.number", f"{build.targets:,}"),
        )
        for build in report.builds
    ]
    header = ["Project", "System", "Build", "Role", number_heading("Targets")]
    return table("builds", header, rows) if rows else Markup()


def _assumptions(report: Report) -> Markup:
    items = [tag("li", prose(assumption)) for assumption in (*report.notices, *report.assumptions)]
    return tag("ul.quiet", *items) if items else Markup()
