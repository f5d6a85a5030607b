"""Words the fix for a finding: the rule's own, made exact where a flag has to be added."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from buildaudit.engine.builds import project_directory
from buildaudit.engine.results import Violation, language_name
from buildaudit.engine.source_text import SourceText
from buildaudit.files import shown_place
from buildaudit.flags.kinds import profiling_flags
from buildaudit.flags.steps import Compilation
from buildaudit.frontends.registry import reader_of
from buildaudit.model.build import Project
from buildaudit.model.place import Location
from buildaudit.wording import listed

_MAKE_VARIABLE = re.compile(r"(?:(?:override|export)\s+)*([\w.-]+)\s*[:+?]*=")
_FIND_CUDA_CALL = re.compile(r"\s*cuda_(add_|compile|wrap_srcs)", re.IGNORECASE)
_GENERATE = "run `buildaudit generate` for a profiling build beside the release one"


def advise(violations: Sequence[Violation], place: Location, text: SourceText) -> str:
    """The help for one finding, whose first violation is the one that it is shown as."""
    lead = violations[0]
    rule, project = lead.rule, lead.project
    if project is None:
        return lead.cause.help or rule.fix.get("artifact") or rule.fix["other"]
    if lead.role == "release" and "release" in rule.fix:
        return rule.fix["release" if _can_generate(project) else "other"]
    if not lead.cause.lacking or not rule.add:
        if _is_cmake(place):
            return rule.fix["cmake"]
        return rule.fix["make" if project.system == "make" else "other"]
    additions: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for violation in violations:
        step, home = violation.cause.lacking, violation.cause.location
        if step and home.path == place.path:
            what, where = _addition(rule.add, step, home, place, text)
            additions[where][f"`{what}`"] = None
    parts = [f"{listed(list(what))} {where}" for where, what in additions.items()]
    choices = [f"add {listed(parts, 3)}"]
    if rule.met_by_profile and lead.role == "release" and _can_generate(project):
        choices.append(_GENERATE)
    # A switch for line info adds nvcc's flag, which does nothing for HIP or clang.
    switches_apply = rule.applies_to != "device" or lead.cause.lacking.family == "nvcc"
    switches = _own_switches(rule.flag_meaning, project) if switches_apply else []
    return "; or ".join([*switches, *choices])


def _can_generate(project: Project) -> bool:
    drives_cmake = os.path.join(project_directory(project), "CMakeLists.txt") in project.files
    return reader_of(project).can_generate or drives_cmake or project.system == "cmake"


def _is_cmake(place: Location) -> bool:
    return place.path.endswith(("CMakeLists.txt", ".cmake", "Presets.json", "CMakeCache.txt"))


def _addition(
    flags: Mapping[str, str], step: Compilation, home: Location, place: Location, text: SourceText
) -> tuple[str, str]:
    """What to add, and where."""
    flag = flags.get(step.family or "linker") or flags["gcc"]
    line = "this line" if home == place else f"line {home.line}"
    name, command = os.path.basename(home.path), step.command
    if name == "CMakeCache.txt":
        return flag, f"to the cache entry CMAKE_{step.language}_FLAGS, and configure again"
    if name == "meson.build":
        language = (step.language or "C").lower().replace("cxx", "cpp")
        return f"add_project_arguments('{flag}', language: '{language}')", "after `project()`"
    if name.endswith((".json", ".ninja", ".toml", ".py", "flags.make")) or not home.line:
        return flag, f"to the project's {language_name(step.language)} flags"
    if _is_cmake(home) and _FIND_CUDA_CALL.match(text.line(command.location)) and step.device:
        return f"list(APPEND CUDA_NVCC_FLAGS {flag})", "before the CUDA targets"
    if _is_cmake(home) and command.language:  # else a custom command
        after = "after this command" if home == place else f"after the command on {line}"
        return f'string(APPEND CMAKE_{step.language}_FLAGS " {flag}")', after
    if variable := _MAKE_VARIABLE.match(text.line(home).lstrip(" ")):
        return flag, f"to {variable[1]} on {line}"
    return flag, f"to the command on {line}"


def _own_switches(meaning: str, project: Project) -> list[str]:
    """The project's options that supply the flag: the one with the fewest other effects first."""
    offers = []
    for switch in project.switches:
        supplying = [flag for flag in switch.adds if meaning in profiling_flags(flag)]
        if not supplying or "-G" in switch.adds or "-O0" in switch.adds:
            continue
        adds = [f"`{flag}`" for flag in switch.adds if flag not in supplying]
        removes = [f"`{flag}`" for flag in switch.removes]
        effects = [
            f"{verb} {listed(flags, 6)}"
            for verb, flags in (("adds", adds), ("removes", removes))
            if flags
        ]
        besides = f"which also {' and '.join(effects)}" if effects else "which changes nothing else"
        offer = f"build with `{switch.setting}` ({shown_place(switch.location)}), {besides}"
        offers.append((len(adds) + len(removes), offer))
    return [offer for _, offer in sorted(offers)[:2]]
