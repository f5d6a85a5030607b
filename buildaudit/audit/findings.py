"""From the rules' violations to the findings that no ignore comment or baseline hides."""

from collections.abc import Sequence

from buildaudit.config import Config
from buildaudit.engine.baseline import not_in_baseline, with_fingerprints
from buildaudit.engine.builds import is_source_tree
from buildaudit.engine.grouping import FindingGroup, group_findings
from buildaudit.engine.ignores import InlineIgnores
from buildaudit.engine.outcomes import ProjectOutcome, Violation
from buildaudit.engine.runner import RuleRunner
from buildaudit.engine.source_text import SourceText
from buildaudit.model.report import SEVERITIES
from buildaudit.model.rule import Rule


def unsuppressed_findings(
    runner: RuleRunner,
    outcomes: Sequence[ProjectOutcome],
    rules: list[Rule],
    config: Config,
    named: Sequence[str],
) -> tuple[list[FindingGroup], int]:
    """The findings, worst first, and how many more are suppressed."""
    text = SourceText()
    sources = [project for project, _ in outcomes if is_source_tree(project)]
    ignores = InlineIgnores({path for p in sources for path in (p.root, *p.files)}, text)
    every = group_findings(runner.violations, text, named)
    groups = [group for group in every if not ignores.hides(group.finding)]
    suppressed = len(every) - len(groups) + len(runner.ignored)
    groups += group_findings(_unused_ignores(ignores, rules, config), text, named)
    groups.sort(key=_order)
    findings = with_fingerprints([group.finding for group in groups])
    shown = set(not_in_baseline(config.baseline, findings) if config.baseline else findings)
    kept = [
        group._replace(finding=finding)
        for group, finding in zip(groups, findings, strict=True)
        if finding in shown
    ]
    return kept, suppressed + len(groups) - len(kept)


def _order(group: FindingGroup) -> tuple[int, str, int, str, str]:
    finding = group.finding
    severity = SEVERITIES.index(finding.severity)
    return severity, finding.path, finding.line or 0, finding.rule, finding.flag


def _unused_ignores(ignores: InlineIgnores, rules: list[Rule], config: Config) -> list[Violation]:
    rule = next((rule for rule in rules if rule.in_ignores), None)
    if not rule:
        return []
    severity = config.severity.get((rule.name, "release"), rule.severity["release"])
    return [
        Violation(rule, fault, severity, "own", "", "release")
        for fault in ignores.unused(rule.name, {each.name for each in rules})
        if not config.ignores(rule.name, fault.location.path)
    ]
