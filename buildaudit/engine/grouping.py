"""Groups violations into one finding for each place that has to change.

Ignores and baselines know findings at this grain. `merging` then shows a repeated cause once.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from buildaudit.engine.advice import advise
from buildaudit.engine.outcomes import Violation
from buildaudit.engine.source_text import SourceText, find_flag
from buildaudit.files import shown_path
from buildaudit.flags.kinds import without_carrier
from buildaudit.model.report import SCOPES, SEVERITIES, Finding, Position

# A flag that is missing from more of one project's files than this is missing from the project.
_MOST_FILES_APART = 5
_MOST_SOURCE_CHARACTERS = 2000


class FindingGroup(NamedTuple):
    finding: Finding
    violations: list[Violation]  # the first is the one that the finding shows


def group_findings(
    violations: Iterable[Violation], text: SourceText, named: Sequence[str]
) -> list[FindingGroup]:
    violations = list(violations)
    files_lacking: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for each in violations:
        if each.fault.is_missing_flag and each.project and each.scope != "vendored":
            files_lacking[each.rule.name, each.project.root].add(each.fault.location.path)
    groups: defaultdict[Hashable, list[Violation]] = defaultdict(list)
    for each in violations:
        fault, rule = each.fault, each.rule.name
        key: Hashable
        if each.group_key:
            key = rule, each.group_key, fault.flag
        elif fault.is_missing_flag and each.project:
            root = each.project.root
            is_widespread = len(files_lacking[rule, root]) > _MOST_FILES_APART
            key = rule, root if is_widespread else fault.location.path, each.scope == "vendored"
        else:
            key = rule, fault.location, without_carrier(fault.flag) or fault.message
        groups[key, each.jit_system].append(each)
    return [_group(same, text, named) for same in groups.values()]


def _group(group: list[Violation], text: SourceText, named: Sequence[str]) -> FindingGroup:
    # Show the worst case, in the first build that has it, at the place that reaches the most.
    worst = min(group, key=_mildness)
    peers = [
        each for each in group if (_mildness(each), each.build) == (_mildness(worst), worst.build)
    ]
    alike = [each for each in group if (each.role, each.scope) == (worst.role, worst.scope)]
    reach: Counter[object] = Counter()
    for each in peers:
        reach[each.fault.location] += len(each.fault.targets)
    lead = min(peers, key=lambda v: (v.fault.location.path.count("/"), -reach[v.fault.location]))
    fault, place = lead.fault, lead.fault.location
    source = text.line(place)
    if len(source) > _MOST_SOURCE_CHARACTERS:
        source = ""
    details = list(dict.fromkeys(detail for each in group for detail in each.fault.details))
    one_in_each_file = {each.fault.location.path: each.fault.location for each in reversed(alike)}
    others = sorted(other for path, other in one_in_each_file.items() if path != place.path)
    finding = Finding(
        rule=lead.rule.name,
        severity=lead.severity,
        path=shown_path(place.path),
        line=place.line,
        build=lead.build,
        role=lead.role,
        scope=lead.scope,
        message=fault.message + (f" ({'; '.join(details[:4])})" if details else ""),
        help=advise(lead, peers, named),
        loses=lead.rule.loses,
        flag=fault.flag,
        condition=fault.condition,
        targets=tuple(dict.fromkeys(t for v in (*peers, *alike) for t in v.fault.targets if t)),
        source=source,
        columns=find_flag(source, fault.flag) or find_flag(source, fault.via.partition(" ")[0]),
        notes=(*fault.notes, *details[4:]),
        other_builds=tuple(
            dict.fromkeys(v.build for v in group if v.project and v.build != lead.build)
        ),
        also=tuple(Position(path=shown_path(other.path), line=other.line) for other in others),
    )
    return FindingGroup(finding, [lead, *(each for each in group if each is not lead)])


def _mildness(violation: Violation) -> tuple[int, int, bool]:
    severity, scope = SEVERITIES.index(violation.severity), SCOPES.index(violation.scope)
    return severity, scope, violation.role != "profile"
