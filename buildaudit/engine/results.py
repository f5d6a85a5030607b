"""What a check reports: one place where one thing is wrong, before such reports are folded."""

from collections.abc import Iterator
from typing import NamedTuple

from buildaudit.engine.builds import PlannedBuild
from buildaudit.flags.steps import Compilation
from buildaudit.flags.tokenizer import Option
from buildaudit.model.build import Command, Project, Role
from buildaudit.model.place import Location, Unknown
from buildaudit.model.report import Severity
from buildaudit.model.rule import Rule


class CheckResult(NamedTuple):
    location: Location
    message: str
    targets: tuple[str, ...] = ()
    flag: str = ""
    condition: str = ""
    notes: tuple[str, ...] = ()
    details: tuple[str, ...] = ()  # ends the message, together with those of the causes it joins
    via: str = ""  # who adds the flag, where its line does not spell it
    command: Command | None = None
    lacking: Compilation | None = None  # set if the fault is a flag that this step lacks
    severity: Severity | None = None  # only where the case, not the role, decides it
    help: str = ""  # only where an artifact needs other advice than its rule gives
    beside: str = ""  # a rule without whose finding this one is not reported


CheckResults = Iterator[CheckResult | Unknown]


class Violation(NamedTuple):
    """A cause, with the rule that it breaks and the build that it was seen in."""

    rule: Rule
    cause: CheckResult
    severity: Severity
    build: str
    role: Role
    project: Project | None = None  # None for an artifact
    group_key: str = ""  # violations with the same value here make one finding


class Context(NamedTuple):
    """What a check may need beyond the build or artifact in hand."""

    arch: tuple[str, ...] = ()
    builds: tuple[PlannedBuild, ...] = ()  # all of the same project's


def language_name(language: str | None) -> str:
    return "C++" if language == "CXX" else language or "link"


def blame(
    option: Option, command: Command, effect: str, notes: tuple[str, ...] = ()
) -> CheckResult:
    """A cause at the flag `option`. `effect` is the rest of a sentence that the flag begins."""
    word = option.word
    subject = f"`{option.spelling}`" + (f", from {word.via}," if word.via else "")
    return CheckResult(
        word.origin or command.fix_location or command.location,
        f"{subject} {effect}",
        (command.target,),
        option.spelling,
        word.condition,
        notes,
        via=word.via,
        command=command,
    )
