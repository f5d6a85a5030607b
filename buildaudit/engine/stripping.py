"""Follows a build's files from link to install, to find symbols that are lost for good."""

import fnmatch
import os

from buildaudit.engine.builds import PlannedBuild
from buildaudit.engine.results import CheckResult, CheckResults, Context, blame
from buildaudit.flags.programs import base_name
from buildaudit.flags.steps import FileChange, Opaque
from buildaudit.flags.tokenizer import Option
from buildaudit.model.build import Command
from buildaudit.model.place import Unknown
from buildaudit.roles import name_parts

_SCRIPT_THAT_MAY_SPLIT = {"split", "debug", "debuginfo", "dbg", "sym", "syms", "symbols", "dwarf"}


def stripped(build: PlannedBuild, context: Context) -> CheckResults:
    asked_for = not build.build.default and name_parts(build.build.name) & {"strip", "stripped"}
    if asked_for and build.role != "profile":
        return
    for step in build.compilations:
        fact = step.link.keeps_symbols if step.link else None
        if fact and fact.option and not fact.holds:
            yield (
                fact.unknown
                or step.command.unresolved_condition
                or _blame(fact.option, step.command)
            )
    changes = [step for step in build.steps if isinstance(step, FileChange)]
    if any(change.strips for change in changes):
        yield from _lost_after_linking(build, changes)


def _lost_after_linking(build: PlannedBuild, changes: list[FileChange]) -> CheckResults:
    origins: dict[str, str] = {}  # a copy's path, to that of the file it was first made from
    bare: set[str] = set()
    saved: set[str] = set()
    strips: list[tuple[FileChange, Option, str]] = []
    for change in changes:
        origin = origins.get(change.source, change.source)
        if change.saves_debug_info and change.source not in bare:
            saved.add(origin)
        if change.strips:
            strips.append((change, change.strips, origin))
        if change.strips or change.source in bare:
            bare.add(change.result)
        origins[change.result] = origin
    for change, option, origin in strips:
        command = change.command
        if not _is_saved(origin, saved):
            unresolved = (
                option.word.unresolved_condition
                or command.unresolved_condition
                or _may_be_saved(build, change, changes)
            )
            yield unresolved or _blame(option, command)


def _is_saved(path: str, saved: set[str]) -> bool:
    if path in saved:
        return True
    if saved and base_name(path) == "*":
        return True
    return any(
        fnmatch.fnmatchcase(path, other)
        or fnmatch.fnmatchcase(other, path)
        or path.startswith(other + os.sep)  # `buildaudit split` takes directories
        for other in saved
    )


def _may_be_saved(
    build: PlannedBuild, strip: FileChange, changes: list[FileChange]
) -> Unknown | None:
    for change in changes:
        if change.saves_debug_info:
            words = (*change.command.words, *strip.command.words)
            if unknown := next((word.unknown for word in words if word.unknown), None):
                return unknown
    for step in build.steps:
        if step is strip:
            break
        if isinstance(step, Opaque) and strip.source in step.files:
            names = [base_name(word.text) for word in step.command.words[:2]]
            for name in names:
                if name_parts(name) & _SCRIPT_THAT_MAY_SPLIT and name != base_name(strip.source):
                    reason = f"`{name}` may save the symbols that are then stripped"
                    return Unknown(step.command.location, reason)
    return None


def _blame(option: Option, command: Command) -> CheckResult:
    what = "line tables" if option.meaning == "strip-debug" else "symbols"
    when = " on installing" if command.installs else ""
    cause = blame(option, command, f"removes the {what}{when}, and no debug file keeps them")
    spares = ("host-symbols",) if option.meaning == "strip-debug" else ()
    return cause._replace(location=option.place or command.location, spares=spares)
