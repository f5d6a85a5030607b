"""What the profile shows of the build, linked to the flag at fault in the working directory."""

import os
from collections.abc import Sequence

from buildaudit.diagnose.measures import KernelMeasures
from buildaudit.engine.rules import rule_named
from buildaudit.errors import BuildauditError
from buildaudit.model.diagnosis import ProgramFinding
from buildaudit.model.profile import SourceLine
from buildaudit.model.report import Finding, Severity
from buildaudit.profiles.names import is_library_kernel
from buildaudit.report.diagnosis_wording import short_kernel_name
from buildaudit.wording import counted, listed

# The rule of `check` that finds each cause in the build files.
_CHECKED_BY = {
    "no-lineinfo": "no-lineinfo",
    "device-debug": "device-debug",
    "jit-at-startup": "missing-arch",
}


def is_unoptimized(kernel: KernelMeasures) -> bool:
    code = kernel.kernel.code
    return code.debug if code and code.debug is not None else kernel.code.is_unoptimized()


def code_findings(kernels: Sequence[KernelMeasures]) -> list[ProgramFinding]:
    own = [each for each in kernels if not is_library_kernel(each.kernel.name)]
    facts = [(each, each.kernel.code) for each in own if each.kernel.code]
    findings = (
        _finding(
            "device-debug",
            "error",
            "ran as unoptimised debug code (`-G`), whose profile says nothing of the release build",
            [each for each in own if is_unoptimized(each)],
        ),
        _finding(
            "no-lineinfo",
            "warning",
            "ran with no source lines, so no line can be named",
            [each for each, code in facts if code and code.lineinfo is False],
        ),
        _finding(
            "device-printf",
            "note",
            "can call `printf`, which serialises its threads when it runs",
            [each for each, code in facts if code and code.printf],
        ),
    )
    return list(filter(None, findings))


def _finding(
    rule: str, severity: Severity, wording: str, kernels: Sequence[KernelMeasures]
) -> ProgramFinding | None:
    if not kernels:
        return None
    names = [f"`{short_kernel_name(each.kernel.name)}`" for each in kernels]
    subject = (
        names[0] if len(names) == 1 else f"{counted(len(names), 'kernel')} ({listed(names, 2)})"
    )
    # Missing lines cost no time, and a printf may never run.
    cost = sum(each.kernel.duration_ns for each in kernels) if rule == "device-debug" else 0
    launches = sum(each.kernel.launches for each in kernels)
    fixes = rule_named(rule).fix
    advice = fixes.get("artifact") or fixes["other"]
    place = kernels[0].code.first_line
    return ProgramFinding(rule, severity, place, launches, cost, f"{subject} {wording}", advice)


def link_to_check(findings: Sequence[ProgramFinding], arch: str) -> list[ProgramFinding]:
    """Move each finding of the build to the place that `check` gives for it, if it gives one."""
    rules = {_CHECKED_BY[each.rule] for each in findings if each.rule in _CHECKED_BY}
    checked = _check_working_directory(rules, arch) if rules else ()
    return [_linked(each, checked) for each in findings]


def _linked(finding: ProgramFinding, checked: Sequence[Finding]) -> ProgramFinding:
    matches = [each for each in checked if each.rule == _CHECKED_BY.get(finding.rule)]
    if not matches:
        return finding
    source_directory = os.path.dirname(finding.place.path) if finding.place else ""

    def rank(match: Finding) -> tuple[bool, int, bool]:
        """Build files before binaries; then the nearest to the kernel's source; then what ships."""
        directory = os.path.dirname(match.path)
        holds_source = (source_directory + "/").startswith(directory + "/")
        return match.line is not None, len(directory) * holds_source, match.scope == "own"

    match = max(matches, key=rank)
    return finding._replace(
        place=SourceLine(match.path, match.line),
        source=match.source.strip(),
        message=f"{finding.message}; `buildaudit check` finds the cause: {match.message}",
        help=match.help,
        build_finding=match,
    )


def _check_working_directory(rules: set[str], arch: str) -> tuple[Finding, ...]:
    from buildaudit.audit.run import audit
    from buildaudit.audit.settings import settle

    here = os.getcwd()
    # Walking a home directory or the root would take long, and find other projects.
    if here in (os.path.expanduser("~"), os.path.dirname(here)):
        return ()
    try:
        settings = settle([here], select=sorted(rules), arch=[arch] if arch else [])
        return audit([here], settings).report.findings
    except BuildauditError:
        return ()  # the diagnosis stands without the link, and `check` will say what is wrong
