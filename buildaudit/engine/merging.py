"""Shows a cause that repeats across a package's members, or sibling projects, as one finding."""

import dataclasses
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from buildaudit.engine.grouping import FindingGroup
from buildaudit.engine.scopes import Scopes
from buildaudit.flags.kinds import without_carrier
from buildaudit.model.report import Finding, Position
from buildaudit.wording import counted, listed

_FEWEST_SIBLINGS = 3  # two places are still read at a glance
_MOST_SHOWN_APART = 8  # past this many errors and warnings, looser likenesses count

# A key for the findings that share a cause, and how many of them make it worth merging.
_Likeness = Callable[[FindingGroup], tuple[Hashable, int]]


def merge_findings(groups: Sequence[FindingGroup], scopes: Scopes) -> list[Finding]:
    """`groups` are in the order of the report, which is kept."""

    def closely(group: FindingGroup) -> tuple[Hashable, int]:
        finding, (lead, *_) = group
        path = lead.fault.location.path
        if lead.project is None:
            package = path.partition("!")[0] if not os.path.lexists(path) else path
            return (package, finding.flag, finding.help), 2
        if finding.scope != "own" and finding.severity == "note":
            return (scopes.top_of(path), without_carrier(finding.flag)), 2
        # The same line, copied from one project to the next, is one mistake.
        cause = "" if lead.fault.is_missing_flag else (finding.flag, finding.source.split())
        return (scopes.top_of(path), lead.project.system, str(cause)), _FEWEST_SIBLINGS

    def loosely(group: FindingGroup) -> tuple[Hashable, int]:
        finding, (lead, *_) = group
        top = scopes.top_of(lead.fault.location.path)
        is_checked_in = lead.project is None and scopes.has_main_build(top)
        is_mild = lead.project is not None and finding.severity != "error"
        if lead.fault.is_missing_flag or is_mild or is_checked_in:
            return (top, lead.project is None, without_carrier(finding.flag)), 2
        return closely(group)

    def loosely_for_host_code(group: FindingGroup) -> tuple[Hashable, int]:
        is_of_kernels = group.violations[0].rule.applies_to == "device"
        return closely(group) if is_of_kernels else loosely(group)

    for likeness in (closely, loosely_for_host_code, loosely):
        merged = _merge(groups, likeness)
        if sum(finding.severity != "note" for finding in merged) <= _MOST_SHOWN_APART:
            break
    return [_with_places_noted(finding) for finding in merged]


def _merge(groups: Sequence[FindingGroup], likeness: _Likeness) -> list[Finding]:
    alike: defaultdict[Hashable, list[Finding]] = defaultdict(list)
    places = []
    for group in groups:
        finding = group.finding
        key, fewest = likeness(group)
        same = alike[
            finding.rule, finding.severity, finding.scope, group.violations[0].jit_system, key
        ]
        same.append(finding)
        places.append((finding, same, fewest))
    return [
        finding if len(same) < fewest else _joined(same)
        for finding, same, fewest in places
        if len(same) < fewest or finding is same[0]
    ]


def _joined(findings: list[Finding]) -> Finding:
    """Shown at the outermost place, which is the likeliest to be shared."""
    lead = min(findings, key=lambda finding: finding.path.count("/"))
    places = [
        place
        for finding in findings
        for place in (Position(path=finding.path, line=finding.line), *finding.also)
    ]
    own_place = Position(path=lead.path, line=lead.line)
    return dataclasses.replace(
        lead,
        targets=tuple(dict.fromkeys(t for finding in (lead, *findings) for t in finding.targets)),
        also=tuple(place for place in dict.fromkeys(places) if place != own_place),
    )


def _with_places_noted(finding: Finding) -> Finding:
    if not finding.also:
        return finding
    if finding.line is None:
        noun = "more member" if "!" in finding.path else "more file"
        names = [posixpath.basename(place.path.rpartition("!")[2]) for place in finding.also]
    else:
        noun = "more place"
        names = [
            f"{place.path}:{place.line}" if place.line else place.path for place in finding.also
        ]
    note = f"the same in {counted(len(names), noun)}: {listed(names)}"
    return dataclasses.replace(finding, notes=(*finding.notes, note))
