"""Words the help of a finding."""

import shlex
from collections.abc import Sequence

from buildaudit.engine.builds import project_directory
from buildaudit.engine.outcomes import Violation
from buildaudit.files import absolute_path, shown_path
from buildaudit.frontends.registry import ANY_BUILD_COMMAND, reader_of
from buildaudit.model.build import Project

_MOST_EDITS = 3
_GENERATE = "buildaudit generate"


def advise(lead: Violation, peers: Sequence[Violation], named: Sequence[str]) -> str:
    """For a finding that is shown as `lead`. `named` are the paths that the user gave."""
    rule, project = lead.rule, lead.project
    if project is None:
        return lead.fault.help or rule.fix.get("artifact") or rule.fix["other"]
    command = remedy_command(project, named)
    beside = f"run `{command}` for a profiling build beside the release one"
    profiling_build = [beside] if command else []
    edits = _edits(lead, peers)
    if lead.role == "release" and "release" in rule.fix:  # what it asks for is no mistake there
        if command.startswith(_GENERATE):
            usual = [rule.fix["release"].replace(f"`{_GENERATE}`", f"`{command}`")]
        else:
            usual = [*profiling_build, rule.fix["other"]]
        is_opt_out = not any(fix.edits for fix in lead.fault.fixes)
        return "; or ".join([*lead.fault.switches, *usual, *(edits if is_opt_out else ())])
    choices = [*lead.fault.switches, *(edits or [rule.fix.get(project.system, rule.fix["other"])])]
    if rule.met_by_profile and lead.role == "release":
        choices += profiling_build
    return "; or ".join(choices)


def remedy_command(project: Project | None, named: Sequence[str]) -> str:
    """The command that gives a project, or a built file, a profiling build; "" if none does."""
    if project is None or not reader_of(project).can_generate:
        return under_build(project)
    directory = project_directory(project)
    holding = [top for top in named if (directory + "/").startswith(top + "/")]
    top = max(holding, key=len, default=directory)
    return _GENERATE if top == absolute_path(".") else f"{_GENERATE} {shlex.quote(shown_path(top))}"


def under_build(project: Project | None, options: str = "") -> str:
    """The project's build under `buildaudit build`, typed in the working directory."""
    prefix = f"buildaudit build {options}".strip() + " -- "
    if project is None:
        return prefix + ANY_BUILD_COMMAND
    if project.build_command == "":
        return ""
    reader = reader_of(project)
    command = project.build_command or reader.build_command
    directory = project_directory(project)
    if command == ANY_BUILD_COMMAND or reader.file_suffix or directory == absolute_path("."):
        return prefix + command
    return f"cd {shlex.quote(shown_path(directory))} && {prefix}{command}"


def _edits(lead: Violation, peers: Sequence[Violation]) -> list[str]:
    """One instruction that covers every language whose flags are in the finding's file."""
    faults = (each.fault for each in (lead, *peers))
    here = (fault for fault in faults if fault.location.path == lead.fault.location.path)
    steps = list(dict.fromkeys(fault.fixes[0].description for fault in here if fault.fixes))
    if len(steps) > _MOST_EDITS:
        steps[_MOST_EDITS:] = [f"do the same in {len(steps) - _MOST_EDITS} more places"]
    return [", and ".join(steps)] if steps else []
