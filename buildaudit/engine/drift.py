"""Compares a profiling build's flags with its release build's, by target and language."""

from collections import defaultdict
from typing import NamedTuple

from buildaudit.engine.builds import PlannedBuild
from buildaudit.engine.results import CheckResult, CheckResults, Context, language_name
from buildaudit.flags.code import CodeSettings, code_settings
from buildaudit.flags.steps import Compilation
from buildaudit.flags.tokenizer import Option
from buildaudit.model.place import Unknown
from buildaudit.roles import name_parts


class _Difference(NamedTuple):
    release: Option | None
    profile: Option | None

    def __str__(self) -> str:
        release, profile = (f"`{o.spelling}`" if o else "" for o in (self.release, self.profile))
        if release and profile:
            return f"{profile} in place of {release}"
        return f"no {release}" if release else f"extra {profile}"


def flag_drift(build: PlannedBuild, context: Context) -> CheckResults:
    comparisons = [list(_compare(build, release)) for release in _releases(build, context)]
    yield from min(comparisons, key=len, default=())


def _releases(profile: PlannedBuild, context: Context) -> list[PlannedBuild]:
    """The builds that may be the one that ships. Matching any of them is enough."""
    candidates = [
        other
        for other in context.builds
        if other.role == "release" and other.build.settings == profile.build.settings
    ]
    for other in candidates:
        ships = other.build.default or other.build.build_type.lower() != "relwithdebinfo"
        if other.build.name == profile.build.inherits and ships:
            return [other]
    named = [
        other
        for other in candidates
        if other.build.default
        or other.build.build_type.lower() == "release"
        or "release" in name_parts(other.build.name)
    ]
    return [other for other in named or candidates if other.compilations]


def _compare(profile: PlannedBuild, release: PlannedBuild) -> CheckResults:
    by_source: defaultdict[str, list[Compilation]] = defaultdict(list)
    by_language: defaultdict[str, list[Compilation]] = defaultdict(list)
    for step in release.compilations:
        if step.language and step.language != "ASM":
            by_language[step.language].append(step)
            for source in step.sources:
                by_source[source].append(step)
    settings: dict[int, CodeSettings] = {}

    def differences(step: Compilation, other: Compilation, same_program: bool) -> list[_Difference]:
        for each in (step, other):
            if id(each) not in settings:
                settings[id(each)] = code_settings(each)
        names = (profile.build.name, profile.build.build_type)
        return _differences(settings[id(other)], settings[id(step)], same_program, names)

    for step in profile.compilations:
        twins = (
            [o for o in by_source.get(step.sources[0], ()) if step.language == o.language]
            if step.sources
            else []
        )
        twins = [o for o in twins if o.command.target == step.command.target] or twins
        # A program that only the profiling build has is held to the nearest one in release.
        others = twins or by_language.get(step.language or "", [])
        if others:
            compared = ((differences(step, other, bool(twins)), other) for other in others)
            found, other = min(compared, key=lambda pair: len(pair[0]))
            if found:
                yield _undecidable(found, step, other) or _cause(found, step, profile, release)


def _differences(
    release: CodeSettings, profile: CodeSettings, same_program: bool, names: tuple[str, str]
) -> list[_Difference]:
    found = []
    for key in release | profile:
        was, release_option = release.get(key, (None, None))
        now, profile_option = profile.get(key, (None, None))
        if was == now:
            continue
        if key.startswith("define ") and key != "define NDEBUG":
            labels_the_build = was and now and ("/" in now or now.strip("\"'\\") in names)
            if labels_the_build or not same_program:
                continue
        found.append(_Difference(release_option, profile_option))
    return found


def _undecidable(found: list[_Difference], step: Compilation, other: Compilation) -> Unknown | None:
    """Unknown text hides drift or fakes it only if the two builds do not share it."""
    unknown_text = [
        {option.word.unknown for option in each.options.host if option.meaning == "unknown-text"}
        for each in (step, other)
    ]
    words = [option.word for difference in found for option in difference if option]
    unknowns = [
        *(unknown_text[0] ^ unknown_text[1]),
        *(word.unknown or word.unresolved_condition for word in words),
    ]
    return min(filter(None, (*unknowns, step.command.unresolved_condition)), default=None, key=repr)


def _cause(
    found: list[_Difference], step: Compilation, profile: PlannedBuild, release: PlannedBuild
) -> CheckResult:
    written = next((d.profile for d in found if d.profile and d.profile.place), None)
    return CheckResult(
        written.place if written and written.place else profile.build.location,
        f"`{profile.build.name}` differs from `{release.build.name}` in more than profiling flags",
        (step.command.target,),
        written.spelling if written else "",
        command=step.command,
        details=(f"{language_name(step.language)}: {', '.join(map(str, found))}",),
    )
