"""Profiling flags that someone set, in a build that lacks them all the same."""

from collections import defaultdict
from typing import cast

from buildaudit.engine.builds import PlannedBuild
from buildaudit.engine.results import CheckResult, CheckResults, Context, language_name
from buildaudit.engine.rules import all_rules
from buildaudit.flags.kinds import profiling_flags
from buildaudit.flags.steps import Compilation
from buildaudit.flags.tables import Meaning
from buildaudit.model.build import LostFlag, Word
from buildaudit.model.rule import Rule


def lost_flag(build: PlannedBuild, context: Context) -> CheckResults:
    for rule in all_rules().values():
        unread = build.build.unknown_flag_sources
        if not rule.flag_meaning or any(each.concerns(rule.name) for each in unread):
            continue
        meaning = cast(Meaning, rule.flag_meaning)
        lacking = [step for step in build.compilations if _lacks(step, rule)]
        if lacking:
            results = _dropped(build, meaning, lacking) or _misdirected(build, meaning, lacking)
            yield from (result._replace(beside=rule.name) for result in results)


def _lacks(step: Compilation, rule: Rule) -> bool:
    """A step's fact has the name of the kind of flag that sets it."""
    part = getattr(step, rule.applies_to)
    if part is None or step.command.unresolved_condition:
        return False
    return getattr(part, rule.flag_meaning.replace("-", "_")).holds is False


def _dropped(
    build: PlannedBuild, meaning: Meaning, lacking: list[Compilation]
) -> list[CheckResult]:
    """The flags that the build file's reader saw overwritten or de-duplicated away."""
    return [
        _lost(lost, flag, step)
        for lost in build.build.lost
        if (lost.word.origin or lost.given) and not lost.word.unresolved_condition
        if (flag := profiling_flags(lost.word.text).get(meaning))
        for step in lacking
        if lost.language in (None, step.language)
    ]


def _lost(lost: LostFlag, flag: str, step: Compilation) -> CheckResult:
    """One that the user gave has no line, so it is shown where it is dropped."""
    result = _result(lost.word, flag, lost.how, step)
    if not lost.given:
        return result
    message = f"`{flag}` is given by {lost.given}, but {lost.how}"
    return result._replace(location=lost.by or result.location, message=message)


def _misdirected(
    build: PlannedBuild, meaning: Meaning, lacking: list[Compilation]
) -> list[CheckResult]:
    """The flags that reach ptxas, another language or the link, instead of this compiler."""
    holders: defaultdict[str, dict[str | None, Word]] = defaultdict(dict)
    in_cxx: set[Word | None] = set()
    for step in build.compilations:
        word = _written(step, meaning)
        if word:
            holders[step.command.target].setdefault(step.language, word)
        if step.language == "CXX":
            in_cxx.add(word)
    # One flag for all of the C++ was meant for the whole project, its CUDA libraries too.
    shared = in_cxx.pop() if len(in_cxx) == 1 else None
    for_all: dict[str | None, Word] = {"CXX": shared} if shared else {}
    results = []
    for step in lacking:
        by_language = holders.get(step.command.target) or (for_all if step.device else {})
        for option in step.options.ptxas:
            if option.meaning == meaning:
                how = "ptxas alone gets it, and the PTX that it reads has no lines"
                results.append(_result(option.word, option.spelling, how, step))
        if by_language and step.language not in by_language:
            language = next(filter(None, by_language), None)
            word = by_language[language]
            how = _reaches_only(language, step)
            results.append(
                _result(word, profiling_flags(word.text).get(meaning, word.text), how, step)
            )
    return results


def _written(step: Compilation, meaning: Meaning) -> Word | None:
    """The flag of this kind that the project itself surely gives `step`."""
    options = step.options.device if meaning == "lineinfo" else step.options.host
    words = (option.word for option in options if option.meaning == meaning)
    return next(
        (word for word in words if word.origin and not word.via and not word.unresolved_condition),
        None,
    )


def _reaches_only(language: str | None, step: Compilation) -> str:
    missed = "`.cu`" if step.language == "CUDA" else language_name(step.language)
    code = "host code" if step.device else "code"
    if language is None:
        return f"it reaches only the link, not the compiler of {missed} files"
    reached = language_name(language)
    return f"it reaches only {reached} files, so the {code} in {missed} files misses it"


def _result(word: Word, flag: str, how: str, step: Compilation) -> CheckResult:
    command = step.command
    message = f"`{flag}` is set here, but {how}"
    place = word.origin or command.location
    return CheckResult(
        place, message, (command.target,), flag, word.condition, command=command, culprit=word
    )
