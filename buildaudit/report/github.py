"""The report as GitHub Actions workflow commands, which show as annotations on a change."""

from buildaudit.model.report import SEVERITIES, Finding, Remark, Report
from buildaudit.report.places import file_and_member, place_of
from buildaudit.wording import counted, printable

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_TEXT | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report) -> str:
    """Worst first, and each with its place in its text: GitHub annotates only ten a level."""
    lines = [_remark("error", "cannot be read", remark) for remark in report.errors]
    lines += map(_finding, report.findings)
    lines += (_remark("notice", "unknown", remark) for remark in report.unknown)
    return "\n".join([*lines, *map(printable, report.notices), _totals(report)]) + "\n"


def _finding(finding: Finding) -> str:
    text = [finding.message, *finding.notes, *f"help: {finding.help}".split("\n")]
    columns = {}
    if finding.line is not None and finding.columns:
        columns = {"col": finding.columns[0], "endColumn": finding.columns[1]}
    return _annotation(_LEVELS[finding.severity], finding.rule, finding, columns, text)


def _remark(level: str, title: str, remark: Remark) -> str:
    return _annotation(level, title, remark, {}, [remark.reason])


def _annotation(
    level: str, title: str, item: Finding | Remark, columns: dict[str, int], text: list[str]
) -> str:
    lines = {} if item.line is None else {"line": item.line, "endLine": item.line}
    properties = {"file": file_and_member(item)[0], **lines, **columns}
    properties["title"] = f"buildaudit ({title})"
    settings = ",".join(
        f"{name}={printable(str(value).translate(_IN_PROPERTY))}"
        for name, value in properties.items()
    )
    message = "\n".join(map(printable, [f"{place_of(item)}: {text[0]}", *text[1:]]))
    return f"::{level} {settings}::{message.translate(_IN_TEXT)}"


def _totals(report: Report) -> str:
    severities = [finding.severity for finding in report.findings]
    totals = [counted(severities.count(severity), severity) for severity in SEVERITIES]
    totals.append(counted(len(report.unknown), "unknown"))
    if report.skipped:
        totals.append(f"{len(report.skipped):,} skipped")
    if report.errors:
        totals.append(counted(len(report.errors), "unreadable input"))
    audited = f"{counted(len(report.builds), 'build')} and "
    audited += counted(len(report.artifacts), "artifact")
    return f"buildaudit audited {audited}: {', '.join(totals)}"
