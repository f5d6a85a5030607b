"""What a profile of the audited code would have, and the one command to run next."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from buildaudit.engine.advice import remedy_command, under_build
from buildaudit.engine.outcomes import BuildOutcome, Violation
from buildaudit.files import absolute_path, shown_path
from buildaudit.model.artifact import Artifact
from buildaudit.model.build import Project
from buildaudit.model.report import Answer, Overview
from buildaudit.model.rule import ASPECTS, Rule


class OverviewBuilder:
    """Ignored and accepted findings count too: the profile lacks those things all the same."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._provides = {rule.name: rule.provides for rule in rules}
        self._parts: set[str] = set()
        self._lacking: dict[str, Violation] = {}
        self._unknown: dict[str, Project | None] = {}
        self._profiling_builds: dict[str, None] = {}
        self._distorted_by: dict[str, None] = {}
        self._must_mend = False  # `--fix` mends a fault that no profiling build makes up for

    def add_build(self, build: BuildOutcome, met: Mapping[str, str]) -> None:
        self._parts |= build.parts
        if build.name in met.values():
            self._profiling_builds[build.name] = None

    def add_artifact(self, artifact: Artifact) -> None:
        if artifact.host and artifact.host.has_code and artifact.host.kind != "debug-file":
            self._parts |= {"host", "link"}
        if artifact.images:
            self._parts.add("device")

    def add_unknown(self, rules: Iterable[str], project: Project | None = None) -> None:
        for rule in rules:
            for aspect in self._provides[rule]:
                self._unknown.setdefault(aspect, project)

    def add_violation(self, violation: Violation) -> None:
        rule, is_linked_in = violation.rule, violation.project is not None
        # Vendored code that the build compiles is in the profile, whoever should mend it.
        if violation.scope == "extra" or (violation.scope == "vendored" and not is_linked_in):
            return
        for aspect in set(rule.provides).difference(violation.fault.spares):
            self._lacking.setdefault(aspect, violation)
        if rule.distorts and violation.severity == "error":
            self._distorted_by[rule.name] = None
        if not rule.met_by_profile and violation.fix_safety == "safe":
            self._must_mend = True

    def finish(self, named: Sequence[str], main_build_is_unread: bool) -> Overview:
        answers: dict[str, Answer] = {}
        for aspect, part in ASPECTS.items():
            if not any(aspect in provided for provided in self._provides.values()):
                continue
            if aspect in self._lacking:
                answers[aspect] = "no"
            elif main_build_is_unread or aspect in self._unknown:
                answers[aspect] = "unknown"
            elif part in self._parts or (part == "link" and "host" in self._parts):
                answers[aspect] = "yes"
        command = self._next_command(named, "unknown" in answers.values()) if answers else ""
        # What a release build lacks may be another project's, and no fault of these builds.
        is_of_profiling_builds = all(each.role == "profile" for each in self._lacking.values())
        return Overview(
            answers=answers,
            builds=tuple(self._profiling_builds) if is_of_profiling_builds else (),
            distorted_by=tuple(self._distorted_by),
            next_command=command,
        )

    def _next_command(self, named: Sequence[str], is_unknown: bool) -> str:
        paths = [] if list(named) == [absolute_path(".")] else map(shown_path, named)
        fix = shlex.join(["buildaudit", "check", "--fix", *paths])
        if self._must_mend:
            return fix
        if self._lacking:
            violations = [self._lacking[aspect] for aspect in ASPECTS if aspect in self._lacking]
            lead = next((each for each in violations if each.project), violations[0])
            other = fix if lead.fix_safety == "safe" else f"buildaudit explain {lead.rule.name}"
            return remedy_command(lead.project, named) or other
        if self._distorted_by:
            return f"buildaudit explain {next(iter(self._distorted_by))}"
        if is_unknown:
            project = next(filter(None, self._unknown.values()), None)
            return under_build(project, "--observe") or "buildaudit profile -- PROGRAM"
        return (
            "buildaudit profile -- PROGRAM" if "device" in self._parts else "perf record -g PROGRAM"
        )
