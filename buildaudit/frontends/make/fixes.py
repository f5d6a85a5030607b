"""Edits that give a makefile's command a flag, and leave its other builds as they are."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from buildaudit.flags.programs import base_name, find_program
from buildaudit.frontends.make.debug_guards import guarded, is_debug_condition, text_of
from buildaudit.frontends.make.flag_variables import BUILT_IN_NAMES, direct_words, language_of
from buildaudit.frontends.make.statements import find_unquoted
from buildaudit.model.build import Build, Command, Project, Word
from buildaudit.model.fix import Edit, Fix, FixRequest
from buildaudit.model.place import Location
from buildaudit.roles import role_of_name

_ASSIGNMENT = re.compile(
    r"\s*(?:[^\s:=#][^:=#]*: *)??(?:(?:override|export|private)\s+)*([\w.-]+)\s*(:{0,3}=|[+?]=)"
)
_BEFORE_ARGUMENTS = re.compile(r"(?<=\s)(?:-[co]|-dc|-ptx|-cubin|\$\(OUTPUT_OPTION\))(?=[\s$]|$)")
_TAKEN_BY_ALL = ("-O2", "-g")
_NEXT_COMMAND = re.compile(r"[;&|]")


class _Use(NamedTuple):
    command: Command
    profiles: bool  # a profiling build runs it


# Every fix of a project asks which commands a line reaches.
_last_project: list[tuple[Project, dict[Location | None, list[_Use]]]] = []


class _LogicalLine(NamedTuple):
    """A line of a makefile with those that continue it."""

    path: str
    first: int
    parts: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.parts)

    def edit(self, start: int, end: int, text: str) -> Edit:
        """`start` and `end` are offsets in `self.text`, on one physical line."""
        before = self.text[:start].split("\n")
        column = len(before[-1])
        return Edit(self.path, self.first + len(before) - 1, column, column + end - start, text)


def suggest_fix(request: FixRequest) -> Iterator[Fix]:
    if request.command.language:  # a recipe ran CMake, and this is one of its commands
        from buildaudit.frontends.cmake import fixes

        yield from fixes.suggest_fix(request)
        return
    if base_name(find_program(request.command).word.text) == "nvcc_wrapper":
        request = request._replace(flag=request.flag.removeprefix("-Xcompiler="))
    if request.rule == "lost-flag":
        yield from _keep_given_flags(request)
    elif request.culprit:
        yield from _replace(request)
        return
    if request.flag:
        yield from _add(request)


def _add(request: FixRequest) -> Iterator[Fix]:
    """A variable is the natural place, where it reaches no compiler or build that it must not."""
    command = request.command
    for_one_goal = _is_profiling(request.build) and command in request.build.commands

    def flag_for(place: Location) -> str:
        return request.flag if for_one_goal else guarded(request.flag, "", request, place)

    release_arm = _line_in_release_arm(command)
    for place in filter(None, (release_arm, command.fix_location)):
        if _stays_within_bounds(request, place, for_one_goal):
            text = request.flag if place == release_arm else flag_for(place)
            yield from _append(place, text, request)
    flag = flag_for(command.location)
    is_shared = any(not use.profiles for use in _recipe_uses(request.project, command.location))
    if for_one_goal and is_shared:
        yield from _set_for_goal(request)
        goal = request.build.name.rpartition("/")[2]
        flag = f"$(if $(filter {goal},$(MAKECMDGOALS)),{flag})"
    yield from _insert_in_recipe(request, flag)


def _is_profiling(build: Build) -> bool:
    runs_profiler = any(find_program(each).program == "profiler" for each in build.commands[-20:])
    return not build.default and (runs_profiler or role_of_name(build.name) == "profile")


def _uses(project: Project, line: Location) -> list[_Use]:
    """The commands that `line` has a part in: one for each recipe line and flags variable."""
    if not _last_project or _last_project[0][0] is not project:
        found = {}
        for build in project.builds:
            profiles = _is_profiling(build)
            for each in build.commands:
                found[each.location, each.fix_location, each.words[0].text, profiles] = each
        by_line: dict[Location | None, list[_Use]] = {}
        for (*_, profiles), each in found.items():
            for place in {each.location, each.fix_location, *(word.origin for word in each.words)}:
                by_line.setdefault(place, []).append(_Use(each, profiles))
        _last_project[:] = [(project, by_line)]
    return _last_project[0][1].get(line, [])


def _recipe_uses(project: Project, line: Location) -> list[_Use]:
    return [use for use in _uses(project, line) if use.command.location == line]


def _line_in_release_arm(command: Command) -> Location | None:
    """A line that gives the command a flag, and that debug builds do not read."""
    for word in reversed(direct_words(command.words[1:])):
        is_code_flag = word.text.startswith(("-O", "-DNDEBUG", "-f", "-m", "-use", "--use"))
        if word.origin and is_code_flag and is_debug_condition(word.condition):
            return word.origin
    return None


def _stays_within_bounds(request: FixRequest, place: Location, for_one_goal: bool) -> bool:
    """Whether all that gets flags from this line takes the new flag, and should have it."""
    line = _logical_line(place)
    lines = {Location(place.path, line.first + index) for index in range(len(line.parts))}
    for command, profiles in (use for each in lines for use in _uses(request.project, each)):
        words = [word for word in command.words[1:] if word.origin in lines]
        if words or command.fix_location == place:
            is_another_goals = for_one_goal and not profiles
            if is_another_goals or not _takes_flag(command, words, request):
                return False
    assignment = _ASSIGNMENT.match(line.text)
    return not assignment or not _may_reach_other_compiler(assignment[1], request)


def _may_reach_other_compiler(name: str, request: FixRequest) -> bool:
    """Goals that were skipped, such as tests, show only in the text."""
    if request.flag in _TAKEN_BY_ALL or language_of(name) == request.language:
        return False
    path = request.command.location.path
    ours = _logical_line(request.command.location).text.replace("@", " ").split()[:1]
    for number, text in enumerate(text_of(path).split("\n"), 1):
        uses_it = text.startswith("\t") and (f"$({name})" in text or f"${{{name}}}" in text)
        program = text.replace("@", " ").split()[:1]
        is_compiler = re.search(r"(?i)cc|cxx|\+\+|clang", "".join(program))
        is_other_compiler = uses_it and is_compiler and program != ours
        if is_other_compiler and not _recipe_uses(request.project, Location(path, number)):
            return True
    return False


def _takes_flag(command: Command, neighbours: list[Word], request: FixRequest) -> bool:
    """Whether `command` accepts the new flag where it now has `neighbours`."""
    if request.flag in _TAKEN_BY_ALL:
        return True
    is_handed_on = not set(neighbours) <= set(direct_words(command.words))
    program = "gcc" if is_handed_on else find_program(command).program
    wanted = find_program(request.command).program
    return program == wanted or {program, wanted} <= {"gcc", "clang", "hipcc"}


def _append(place: Location, text: str, request: FixRequest) -> Iterator[Fix]:
    line = _logical_line(place)
    match = _ASSIGNMENT.match(line.text)
    if not match or (line.text.startswith("\t") and _runs_make(line)):
        return
    value = line.text[: find_unquoted(line.text, "#")]
    end = max(len(value.rstrip(" \t\n\\")), match.end())
    where = _line_name(line, request)
    yield Fix(f"add `{text}` to {match[1]} on {where}", (line.edit(end, end, f" {text}"),))


def _set_for_goal(request: FixRequest) -> Iterator[Fix]:
    build, command = request.build, request.command
    name = command.fix_variable or BUILT_IN_NAMES.get(request.language)
    rule = _logical_line(build.location)
    runs_here = command.directory == posixpath.dirname(request.project.root)
    is_used = name and (command.fix_variable or not _is_recipe(_logical_line(command.location)))
    if is_used and runs_here and re.match(rf"{re.escape(build.name)}\s*:", rule.text):
        text = f"{build.name}: {name} += {request.flag}"
        yield Fix(
            f"add `{text}` above {_line_name(rule, request)}", (rule.edit(0, 0, text + "\n"),)
        )


def _insert_in_recipe(request: FixRequest, flag: str) -> Iterator[Fix]:
    line = _logical_line(request.command.location)
    where = _line_name(line, request)
    if not _is_recipe(line):  # make's built-in rule compiles it
        if name := BUILT_IN_NAMES.get(request.language):
            text = f"{name} += {flag}"
            yield Fix(f"add `{text}` above {where}", (line.edit(0, 0, text + "\n"),))
        return
    offsets = [match.start() for match in _BEFORE_ARGUMENTS.finditer(line.text)]
    description = f"add `{flag}` to the command on {where}"
    # Where a line has several commands, only trying each tells which one it is.
    for offset in offsets[:4]:
        yield Fix(description, (line.edit(offset, offset, f"{flag} "),))
    if offsets:
        return
    end = len(line.text.rstrip())
    is_one_command = not _NEXT_COMMAND.search(line.text.partition(";")[2] or line.text)
    can_append = is_one_command and "#" not in line.text
    yield Fix(description, (line.edit(end, end, f" {flag}"),) if can_append else ())


def _replace(request: FixRequest) -> Iterator[Fix]:
    """The general edit serves, unless debug builds get the flag from the same line."""
    culprit = request.culprit
    if not culprit or not culprit.origin or culprit.via or request.rule == "stripped":
        return
    text = guarded(request.flag, culprit.text, request, culprit.origin)
    line = _logical_line(culprit.origin)
    found = re.search(rf"(?<![^\s=]){re.escape(culprit.text)}(?!\S)", line.text)
    if found and text != request.flag and not is_debug_condition(culprit.condition):
        description = f"replace `{culprit.text}` with `{text}` on {_line_name(line, request)}"
        yield Fix(description, (line.edit(*found.span(), text),))


def _keep_given_flags(request: FixRequest) -> Iterator[Fix]:
    for lost in request.build.lost:
        if lost.word == request.culprit and lost.given and lost.by:
            line = _logical_line(lost.by)
            if (match := _ASSIGNMENT.match(line.text)) and match[2] != "+=":
                description = f"assign {match[1]} with `+=` on {_line_name(line, request)}"
                yield Fix(description, (line.edit(*match.span(2), "+="),))
                return


def _logical_line(place: Location) -> _LogicalLine:
    lines = text_of(place.path).split("\n")
    first = last = min(place.line or 1, len(lines))
    while first > 1 and lines[first - 2].endswith("\\"):
        first -= 1
    while 0 < last < len(lines) and lines[last - 1].endswith("\\"):
        last += 1
    return _LogicalLine(place.path, first, lines[first - 1 : last])


def _is_recipe(line: _LogicalLine) -> bool:
    """Whether it holds a command: in a recipe, after a rule's semicolon, or in a script."""
    colon, semicolon = (find_unquoted(line.text, mark) for mark in ":;")
    return line.text[:1].isspace() or semicolon < len(line.text) or colon == len(line.text)


def _runs_make(line: _LogicalLine) -> bool:
    """A line that starts with a tab may also be an assignment, indented in a conditional."""
    return bool(re.search(r"\$[({]MAKE[)}]|\bmake\b", line.text))


def _line_name(line: _LogicalLine, request: FixRequest) -> str:
    command = request.command
    shown_at = request.culprit.origin if request.culprit else None
    shown_at = shown_at or command.fix_location or command.location
    is_elsewhere = line.path != shown_at.path
    return f"line {line.first}" + (f" of {posixpath.basename(line.path)}" if is_elsewhere else "")
