"""The report as SARIF 2.1.0, within the limits of GitHub code scanning."""

import gzip
import json
import re
from collections.abc import Sequence
from urllib.parse import quote

from buildaudit import __version__
from buildaudit.files import shown_path
from buildaudit.model.report import Finding, Position, ProposedFix, Remark, Report, RuleText
from buildaudit.report.places import file_and_member
from buildaudit.wording import listed, printable

MAX_RESULTS = 25_000
MAX_GZIPPED_BYTES = 10_000_000
MAX_DESCRIPTION = 1_000
MAX_MESSAGE = 4_000
MAX_RELATED_LOCATIONS = 100

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LINK = re.compile(r"\]\(")

Json = dict[str, object]


def render(report: Report) -> str:
    """What does not fit is left out, the mildest first, and a notification says so."""
    most = MAX_RESULTS
    while True:
        text = json.dumps(_log(report, most), indent=2) + "\n"
        if (
            len(text) < MAX_GZIPPED_BYTES
            or len(gzip.compress(text.encode(), 1)) < MAX_GZIPPED_BYTES
        ):
            return text
        most //= 2


def _log(report: Report, most: int) -> Json:
    rules = {rule.name: index for index, rule in enumerate(report.rules)}
    driver = {
        "name": "buildaudit",
        "semanticVersion": __version__,
        "rules": [_rule(rule) for rule in report.rules],
    }
    invocation = {
        "executionSuccessful": not report.errors,
        "exitCode": report.exit_status,
        "toolExecutionNotifications": _notifications(report, most),
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, rules, report.fixes) for finding in report.findings[:most]],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: RuleText) -> Json:
    return {
        "id": rule.name,
        "shortDescription": _text([rule.summary], MAX_DESCRIPTION),
        "fullDescription": _text([" ".join(rule.why.split())], MAX_DESCRIPTION),
        "help": _text(f"{rule.why}\n\n{rule.fix}".split("\n")),
        "defaultConfiguration": {"level": rule.severity},
        "properties": {"tags": ["performance", "profiling"], "precision": "high"},
    }


def _result(finding: Finding, rules: dict[str, int], fixes: Sequence[ProposedFix]) -> Json:
    member = file_and_member(finding)[1]
    lines = [f"{member}: {finding.message}" if member else finding.message]
    if finding.targets:
        lines.append(f"reaches: {listed(finding.targets)}")
    lines += [*f"help: {finding.help}".split("\n"), *finding.notes]
    result: Json = {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _text(lines),
        "locations": [_location(finding, finding.columns)],
        "properties": {
            "build": printable(finding.build),
            "role": finding.role,
            "scope": finding.scope,
        },
    }
    if finding.rule in rules:
        result["ruleIndex"] = rules[finding.rule]
    if finding.fingerprint:  # GitHub's upload action fills in its own key
        result["partialFingerprints"] = {"buildaudit/v1": finding.fingerprint}
    if finding.also:
        places = finding.also[:MAX_RELATED_LOCATIONS]
        result["relatedLocations"] = [_location(place) for place in places]
    paths = {finding.path, *(place.path for place in finding.also)}
    own = [
        proposal
        for proposal in fixes
        if proposal.rule == finding.rule and proposal.place.path in paths
        if not finding.flag or proposal.place in (_position(finding), *finding.also)
    ]
    if own:
        result["fixes"] = [_fix(own)]
    return result


def _position(finding: Finding) -> Position:
    return Position(path=finding.path, line=finding.line)


def _fix(proposals: list[ProposedFix]) -> Json:
    """SARIF takes several fixes as alternatives, so those that are all needed make one."""
    replacements: dict[str, list[Json]] = {}
    edits = (edit for proposal in proposals for edit in proposal.fix.edits)
    for edit in dict.fromkeys(edits):
        region = {
            "startLine": edit.line,
            "startColumn": edit.start + 1,
            "endLine": edit.line,
            "endColumn": edit.end + 1,
        }
        replacement: Json = {"deletedRegion": region, "insertedContent": {"text": edit.text}}
        replacements.setdefault(shown_path(edit.path), []).append(replacement)
    return {
        "description": _text(list(dict.fromkeys(each.fix.description for each in proposals))),
        "artifactChanges": [
            {"artifactLocation": _artifact(path), "replacements": own}
            for path, own in replacements.items()
        ],
        "properties": {"safe": all(each.is_safe for each in proposals)},
    }


def _artifact(path: str) -> Json:
    return {"uri": _uri(path), "uriBaseId": "%SRCROOT%"}


def _notifications(report: Report, most: int) -> list[Json]:
    remarks = [("error", "cannot be read", remark) for remark in report.errors]
    remarks += [("warning", "unknown", remark) for remark in report.unknown]
    remarks += [("note", "skipped", remark) for remark in report.skipped]
    notifications: list[Json] = [
        {
            "level": level,
            "message": _text([f"{label}: {remark.reason}"]),
            "locations": [_location(remark)],
        }
        for level, label, remark in remarks[:most]
    ]
    remarks_on_run = (*report.notices, *report.assumptions)[:most]
    notifications += ({"level": "note", "message": _text([text])} for text in remarks_on_run)
    for total, what in ((len(report.findings), "findings"), (len(remarks), "notifications")):
        if total > most:
            notice = f"{total - most:,} of {total:,} {what} are left out to fit GitHub's limits"
            notifications.append({"level": "warning", "message": _text([notice])})
    return notifications


def _location(item: Finding | Remark | Position, columns: tuple[int, int] | None = None) -> Json:
    file, member = file_and_member(item)
    line = item.line or 1  # GitHub requires a line, even in a binary
    region = {"startLine": line, "endLine": line}
    if columns:
        region |= {"startColumn": columns[0], "endColumn": columns[1]}
    location: Json = {"physicalLocation": {"artifactLocation": _artifact(file), "region": region}}
    if member:
        location["logicalLocations"] = [{"name": printable(member), "kind": "module"}]
    return location


def _uri(path: str) -> str:
    try:
        return quote(path, errors="surrogateescape")  # the bytes that name the file
    except UnicodeEncodeError:
        return quote(path, errors="backslashreplace")


def _text(lines: list[str], most: int = MAX_MESSAGE) -> Json:
    """A message in which nothing is a `{0}` placeholder or a `[text](target)` link."""
    text = "\n".join(map(printable, lines))
    if _LINK.search(text):
        text = text.replace("[", r"\[").replace("]", r"\]")
    text = text.replace("{", "{{").replace("}", "}}")
    return {"text": text if len(text) <= most else text[: most - 1].rstrip("{}") + "…"}
