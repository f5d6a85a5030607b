"""What a rule's predicate reports, before its results are grouped into findings."""

from collections.abc import Iterator
from typing import NamedTuple

from buildaudit.engine.builds import PlannedBuild
from buildaudit.flags.steps import Compilation
from buildaudit.flags.tokenizer import Option
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location, Unknown
from buildaudit.model.report import Severity


class CheckResult(NamedTuple):
    """One place where a rule is broken."""

    location: Location
    message: str
    targets: tuple[str, ...] = ()
    flag: str = ""
    condition: str = ""
    notes: tuple[str, ...] = ()
    details: tuple[str, ...] = ()  # ends the message, with those of the results that it joins
    via: str = ""  # who adds the flag, where its line does not spell it
    command: Command | None = None
    lacking: Compilation | None = None  # set if the fault is a flag that this step lacks
    culprit: Word | None = None  # else the flag at fault
    severity: Severity | None = None  # only where the case, not the role, decides it
    help: str = ""  # only where an artifact needs other advice than its rule gives
    beside: str = ""  # a rule without whose finding this one is not reported
    spares: tuple[str, ...] = ()  # of what its rule provides, what is there all the same


CheckResults = Iterator[CheckResult | Unknown]


class Context(NamedTuple):
    """What a predicate may need beyond the build or artifact in hand."""

    arch: tuple[str, ...] = ()
    builds: tuple[PlannedBuild, ...] = ()  # all of the same project's
    rule: str = ""  # the rule that it is run for


def language_name(language: str | None) -> str:
    return "C++" if language == "CXX" else language or "link"


def blame(
    option: Option, command: Command, effect: str, notes: tuple[str, ...] = ()
) -> CheckResult:
    """A result at the flag `option`. `effect` is the rest of a sentence that the flag begins."""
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
        culprit=word,
    )
