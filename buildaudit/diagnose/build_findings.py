"""What the profile shows of the build, linked to the flag at fault in the working directory."""

import dataclasses
import os
from collections.abc import Sequence

from buildaudit.diagnose.measures import KernelMeasures
from buildaudit.diagnose.sources import SourceFiles
from buildaudit.engine.rules import rule_named
from buildaudit.errors import BuildauditError
from buildaudit.model.diagnosis import ProgramFinding
from buildaudit.model.profile import SourceLine
from buildaudit.model.report import Report, Severity
from buildaudit.profiles.names import is_library_kernel
from buildaudit.report.diagnosis_wording import short_kernel_name
from buildaudit.wording import listed

# The rule of `check` that finds each cause in the build files.
_CHECKED_BY = {
    "no-lineinfo": "no-lineinfo",
    "device-debug": "device-debug",
    "jit-at-startup": "missing-arch",
}


def is_unoptimized(kernel: KernelMeasures) -> bool:
    code = kernel.kernel.code
    return code.debug if code and code.debug is not None else kernel.code.is_unoptimized()


def code_findings(kernels: Sequence[KernelMeasures], sources: SourceFiles) -> list[ProgramFinding]:
    own = [each for each in kernels if not is_library_kernel(each.kernel.name)]
    debug = list(filter(is_unoptimized, own))
    bare = [each for each in own if each.kernel.code and each.kernel.code.lineinfo is False]
    findings = []
    if debug:
        wording = "ran as unoptimised debug code (`-G`), unlike the code that you ship"
        findings.append(_finding("device-debug", "error", wording, debug, costly=debug))
    if bare:
        wording = "ran with no source lines, so no line can be named"
        findings.append(_finding("no-lineinfo", "warning", wording, bare, costly=[]))
    return findings + list(filter(None, (_printf_finding(each, sources) for each in own)))


def _printf_finding(kernel: KernelMeasures, sources: SourceFiles) -> ProgramFinding | None:
    """A report does not name what a kernel calls, but the call's source line does."""
    code = kernel.code
    places = (code.instructions[index].place for index in code.having({"CALL"}))
    lines = [place for place in places if "printf" in sources.text(place)]
    if not lines and not (kernel.kernel.code and kernel.kernel.code.printf):
        return None
    calls = (index for index in code.having({"CALL"}) if code.instructions[index].place in lines)
    # Samples fall on the instruction after a call, too.
    ran = any(
        code.count(index) or any(each.stalls for each in code.instructions[index : index + 2])
        for index in calls
    )
    wording = f"{'calls' if ran else 'can call'} `printf`, for which its threads queue"
    severity: Severity = "warning" if ran else "note"
    finding = _finding("device-printf", severity, wording, [kernel], costly=[kernel] * ran)
    return finding._replace(place=lines[0]) if lines else finding


def _finding(
    rule: str,
    severity: Severity,
    wording: str,
    kernels: Sequence[KernelMeasures],
    costly: Sequence[KernelMeasures],
) -> ProgramFinding:
    """Its cost is the time of the `costly` kernels."""
    names = [f"`{short_kernel_name(each.kernel.name)}`" for each in kernels]
    subject = f"{len(names):,} kernels ({listed(names, 2)})" if len(names) > 1 else names[0]
    cost = sum(each.kernel.duration_ns for each in costly)
    launches = sum(each.kernel.launches for each in kernels)
    fixes = rule_named(rule).fix
    advice = fixes.get("artifact") or fixes["other"]
    place = kernels[0].code.first_line
    return ProgramFinding(rule, severity, place, launches, cost, f"{subject} {wording}", advice)


def link_to_check(findings: Sequence[ProgramFinding], arch: str) -> list[ProgramFinding]:
    """Move each finding of the build to the place that `check` gives for it, if it gives one."""
    rules = {_CHECKED_BY[each.rule] for each in findings if each.rule in _CHECKED_BY}
    report = _check_working_directory(rules, arch) if rules else Report()
    return [_linked(each, report) for each in findings]


def _linked(finding: ProgramFinding, report: Report) -> ProgramFinding:
    matches = [each for each in report.findings if each.rule == _CHECKED_BY.get(finding.rule)]
    # `check` gives one finding for sibling projects with the same fault.
    matches += [
        dataclasses.replace(each, path=other.path, line=other.line)
        for each in matches
        for other in each.also
    ]
    matches = [each for each in matches if each.line is not None] or matches  # else a binary
    roots = {_project_directory(build.path) for build in report.builds}

    def project_of(path: str) -> str:
        return max((root for root in roots if path.startswith(root)), key=len, default="")

    if finding.place and os.path.isfile(finding.place.path):
        home = project_of(finding.place.path)
        matches = [each for each in matches if project_of(each.path) == home]
    if not matches:
        return finding
    if len({project_of(each.path) for each in matches}) > 1:
        hint = (
            "`buildaudit check` finds that in several projects here, so run this in the right one"
        )
        return finding._replace(message=f"{finding.message}; {hint}")
    match = max(matches, key=lambda each: each.scope == "own")
    return finding._replace(
        place=SourceLine(match.path, match.line),
        source=match.source.strip(),
        message=f"{finding.message}; `buildaudit check` finds the cause: {match.message}",
        help=match.help,
        build_finding=match,
    )


def _project_directory(root: str) -> str:
    """With a final slash; empty for the working directory. A root may be a build file."""
    directory = root if os.path.isdir(root) else os.path.dirname(root)
    return "" if directory in ("", ".") else directory + "/"


def _check_working_directory(rules: set[str], arch: str) -> Report:
    from buildaudit.audit.run import audit
    from buildaudit.audit.settings import settle

    here = os.getcwd()
    if os.path.dirname(here) == here:
        return Report()  # walking the whole file system would take long
    try:
        return audit([here], settle([here], select=sorted(rules), arch=filter(None, [arch]))).report
    except BuildauditError:
        return Report()  # the diagnosis stands without the link, and `check` will say what is wrong
