"""Finds the ways to mend a fault in a project: edits, and the project's own switches."""

import re

from buildaudit.engine.results import CheckResult, language_name
from buildaudit.engine.source_text import SourceText, find_flag
from buildaudit.files import shown_place
from buildaudit.flags.kinds import profiling_flags, without_carrier
from buildaudit.flags.steps import Compilation
from buildaudit.frontends import registry
from buildaudit.model.build import Build, Project, Switch
from buildaudit.model.fix import Edit, Fix, FixRequest
from buildaudit.model.rule import Rule
from buildaudit.wording import listed

_MOST_SWITCHES = 2
_OPTIMISES = re.compile(r"-O(?!0)\w*")
_NOT_NVCCS_OWN = re.compile(r"-(?:f|g\w)")  # of the host compiler's flags, nvcc takes only -g
_SLOWS = {"-G", "--device-debug", "-O0", "-Og"}


class Remedies:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._text = SourceText()
        self._fixes: dict[tuple[object, ...], tuple[Fix, ...]] = {}

    def fixes(
        self, rule: Rule, result: CheckResult, build: Build, step: Compilation | None
    ) -> tuple[Fix, ...]:
        """The reader's, since it knows how its files are edited; failing those, a general one."""
        if result.command is None:
            return ()
        language, family = (step.language, step.family) if step else (None, None)
        key = (rule.name, result.location, result.flag, id(build), language, family)
        if key not in self._fixes:
            flag = _wanted_flag(rule, result, family)
            request = FixRequest(
                self._project,
                build,
                result.command,
                rule.name,
                language,
                family,
                flag,
                result.culprit,
            )
            suggest = registry.reader_of(self._project).suggest_fix
            is_about_a_flag = result.culprit or (result.lacking and flag)
            suggested = (
                tuple(registry.load(suggest)(request)) if suggest and is_about_a_flag else ()
            )
            fixes = suggested or self._general_fix(result, request)
            if not registry.reader_of(self._project).is_source_tree:  # its files are generated
                fixes = tuple(Fix(fix.description) for fix in fixes)
            self._fixes[key] = fixes
        return self._fixes[key]

    def switches(self, rule: Rule, result: CheckResult) -> tuple[str, ...]:
        """Advice to use the project's options, the one with the fewest other effects first."""
        # A switch for line info adds nvcc's flag, which does nothing for HIP or clang.
        if rule.applies_to == "device" and result.lacking and result.lacking.family != "nvcc":
            return ()
        offers = []
        for switch in filter(_keeps_optimisation, self._project.switches):
            supplied = [flag for flag in switch.adds if rule.flag_meaning in profiling_flags(flag)]
            dropped = [flag for flag in switch.removes if _is_same_flag(flag, result.flag)]
            if supplied if result.lacking else dropped and rule.met_by_profile:
                adds = [flag for flag in switch.adds if flag not in supplied]
                removes = [flag for flag in switch.removes if flag not in dropped]
                offers.append((len(adds) + len(removes), _offer(switch, adds, removes)))
        return tuple(offer for _, offer in sorted(offers)[:_MOST_SWITCHES])

    def _general_fix(self, result: CheckResult, request: FixRequest) -> tuple[Fix, ...]:
        if not request.flag or result.beside:
            return ()
        if result.lacking:
            language = language_name(request.language)
            return (Fix(f"add `{request.flag}` to the project's {language} flags"),)
        old, new = without_carrier(result.flag), without_carrier(request.flag)
        if not new.startswith("-g") and new == request.flag and old != result.flag:
            old = result.flag  # `-Xptxas -O0` goes whole: the new flag is for the driver
        line = self._text.line(result.location)
        columns = find_flag(line, old)
        if not columns or not result.location.line or line[columns[0] - 1 : columns[1] - 1] != old:
            return ()
        edit = Edit(result.location.path, result.location.line, columns[0] - 1, columns[1] - 1, new)
        return (Fix(f"use `{new}` in place of `{old}`", (edit,)),)


def _wanted_flag(rule: Rule, result: CheckResult, family: str | None) -> str:
    if result.beside:  # a lost flag is wanted back
        needs_carrier = family == "nvcc" and _NOT_NVCCS_OWN.match(result.flag)
        return f"-Xcompiler={result.flag}" if needs_carrier else result.flag
    flags = (rule.replace_with if result.culprit else None) or rule.add or {}
    return flags.get(family or "linker") or flags.get("gcc", "")


def _is_same_flag(first: str, second: str) -> bool:
    return without_carrier(first) == without_carrier(second)


def _keeps_optimisation(switch: Switch) -> bool:
    """One that takes it away is for debugging, and would have other code profiled."""
    adds, removes = ([*map(without_carrier, flags)] for flags in (switch.adds, switch.removes))
    loses = any(map(_OPTIMISES.fullmatch, removes)) and not any(map(_OPTIMISES.fullmatch, adds))
    return not loses and _SLOWS.isdisjoint(adds)


def _offer(switch: Switch, adds: list[str], removes: list[str]) -> str:
    effects = [
        f"{verb} {listed([f'`{flag}`' for flag in flags], 6)}"
        for verb, flags in (("adds", adds), ("removes", removes))
        if flags
    ]
    besides = f"which also {' and '.join(effects)}" if effects else "which changes nothing else"
    return f"build with `{switch.setting}` ({shown_place(switch.location)}), {besides}"
