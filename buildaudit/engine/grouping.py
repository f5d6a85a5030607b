"""Turns many violations into one finding per cause."""

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from buildaudit.engine.advice import advise
from buildaudit.engine.results import Violation
from buildaudit.engine.source_text import SourceText, find_flag
from buildaudit.files import shown_path, shown_place
from buildaudit.flags.kinds import without_carrier
from buildaudit.model.report import SEVERITIES, Finding
from buildaudit.wording import counted, listed

# A flag that is missing from more of one project's files than this is missing from the project.
_MOST_FILES_APART = 5
_MOST_SOURCE_CHARACTERS = 2000


def group_findings(violations: Iterable[Violation], text: SourceText) -> list[Finding]:
    violations = list(violations)
    files_lacking: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for violation in violations:
        if violation.cause.lacking and violation.project:
            files_lacking[violation.rule.name, violation.project.root].add(
                violation.cause.location.path
            )
    groups: defaultdict[Hashable, list[Violation]] = defaultdict(list)
    for violation in violations:
        cause, rule = violation.cause, violation.rule.name
        if violation.group_key:
            groups[rule, violation.group_key, cause.flag].append(violation)
        elif cause.lacking and violation.project:
            root = violation.project.root
            widespread = len(files_lacking[rule, root]) > _MOST_FILES_APART
            groups[rule, root if widespread else cause.location.path].append(violation)
        else:
            groups[rule, cause.location, without_carrier(cause.flag) or cause.message].append(
                violation
            )
    return [_finding(group, text) for group in groups.values()]


def _finding(group: list[Violation], text: SourceText) -> Finding:
    # Show the worst case, in the first build that has it, at the place that reaches the most.
    worst = min(group, key=lambda c: (SEVERITIES.index(c.severity), c.role != "profile"))
    peers = [c for c in group if (c.severity, c.build) == (worst.severity, worst.build)]
    alike = [violation for violation in group if violation.role == worst.role]
    reach = Counter(violation.cause.location for violation in peers)
    lead = min(peers, key=lambda c: (c.cause.location.path.count(os.sep), -reach[c.cause.location]))
    cause, place = lead.cause, lead.cause.location
    source = text.line(place)
    if len(source) > _MOST_SOURCE_CHARACTERS:
        source = ""
    details = list(dict.fromkeys(detail for c in group for detail in c.cause.details))
    return Finding(
        rule=lead.rule.name,
        severity=lead.severity,
        path=shown_path(place.path),
        line=place.line,
        build=lead.build,
        role=lead.role,
        message=cause.message + (f" ({'; '.join(details[:4])})" if details else ""),
        help=advise([lead, *peers], place, text),
        loses=lead.rule.loses,
        flag=cause.flag,
        condition=cause.condition,
        targets=tuple(dict.fromkeys(t for c in (*peers, *alike) for t in c.cause.targets if t)),
        source=source,
        columns=find_flag(source, cause.flag) or find_flag(source, cause.via.partition(" ")[0]),
        notes=(*cause.notes, *details[4:], *_elsewhere(lead, alike)),
    )


def _elsewhere(lead: Violation, group: list[Violation]) -> list[str]:
    path = lead.cause.location.path
    others = {c.cause.location.path: c.cause.location for c in reversed(group)}
    places = sorted(shown_place(place) for other, place in others.items() if other != path)
    if not places:
        return []
    if lead.project:
        return [f"the same in {counted(len(places), 'more file')}: {listed(places, 3)}"]
    names = [os.path.basename(place.rpartition("!")[2]) for place in places]
    return [f"the same in {counted(len(places), 'more object')}: {listed(names)}"]
