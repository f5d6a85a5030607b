"""From the rules' violations to the findings that are shown."""

from buildaudit.config import Config
from buildaudit.engine.baseline import not_in_baseline, with_fingerprints
from buildaudit.engine.builds import Plan, is_source_tree
from buildaudit.engine.grouping import group_findings
from buildaudit.engine.ignores import InlineIgnores
from buildaudit.engine.results import Violation
from buildaudit.engine.runner import RuleRunner
from buildaudit.engine.source_text import SourceText
from buildaudit.model.report import SEVERITIES, Finding
from buildaudit.model.rule import Rule


def settle_findings(
    runner: RuleRunner, plans: list[Plan], rules: list[Rule], config: Config
) -> tuple[list[Finding], int]:
    """The findings to show, in order, and how many are suppressed."""
    text = SourceText()
    sources = [project for project, _ in plans if is_source_tree(project)]
    ignores = InlineIgnores({path for p in sources for path in (p.root, *p.files)}, text)
    every = group_findings(runner.violations, text)
    findings = [finding for finding in every if not ignores.hides(finding)]
    suppressed = len(every) - len(findings) + len(runner.ignored)
    findings += group_findings(_unused_ignores(ignores, rules, config), text)
    findings.sort(key=lambda f: (SEVERITIES.index(f.severity), f.path, f.line or 0, f.rule, f.flag))
    findings = with_fingerprints(findings)
    shown = not_in_baseline(config.baseline, findings) if config.baseline else findings
    return shown, suppressed + len(findings) - len(shown)


def _unused_ignores(ignores: InlineIgnores, rules: list[Rule], config: Config) -> list[Violation]:
    by_name = {rule.name: rule for rule in rules}
    rule = next((rule for rule in rules if rule.in_ignores), None)
    if not rule:
        return []
    severity = config.severity.get((rule.name, "release"), rule.severity["release"])
    return [
        Violation(rule, cause, severity, "", "release")
        for cause in ignores.unused(by_name)
        if not config.ignores(rule.name, cause.location.path)
    ]
