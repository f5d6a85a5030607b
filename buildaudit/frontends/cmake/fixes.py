"""Edits that give one configuration of a CMake project a flag, and leave the others as they are."""

import posixpath
import re
from collections.abc import Iterator

from buildaudit.files import shown_path, shown_place
from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.editing import Statement, lines_of, set_in_preset, statement_at
from buildaudit.frontends.cmake.presets import Preset, read_presets
from buildaudit.model.build import Word
from buildaudit.model.fix import Edit, Fix, FixRequest
from buildaudit.roles import role_of_name

_THEN_SPLIT = "and ship through `buildaudit split`"
# How to keep a library's function from adding a flag or a step, by the function and the rule.
_OPT_OUTS = {
    ("pybind11_add_module", "stripped"): "pybind11 strips every build type but Debug and "
    "RelWithDebInfo: configure with `-DCMAKE_STRIP=/bin/true`, or give `pybind11_add_module` "
    f"`NO_EXTRAS` (which also turns off LTO), {_THEN_SPLIT}",
    ("pybind11_strip", "stripped"): f"configure with `-DCMAKE_STRIP=/bin/true`, {_THEN_SPLIT}",
    ("nanobind_add_module", "stripped"): f"give `nanobind_add_module` `NOSTRIP`, {_THEN_SPLIT} "
    "(it also replaces `-O3` with `-Os`, unless given `NOMINSIZE`)",
    ("CUDA_DEVICE_DEBUG", "device-debug"): "turn off `CUDA_DEVICE_DEBUG`, for which PyTorch adds "
    "`-G`, and add `-lineinfo` to `CMAKE_CUDA_FLAGS`",
}
_OPTION_COMMANDS = ("add_compile_options", "target_compile_options")
_FOR_ALL_CONFIGURATIONS = r"CMAKE_(?:C|CXX|CUDA|HIP|Fortran)_FLAGS|CUDA_NVCC_FLAGS"
_STANDARD_TYPES = {name.upper() for name in toolchain.STANDARD_BUILD_TYPES}


def suggest_fix(request: FixRequest) -> Iterator[Fix]:
    culprit = request.culprit
    if culprit is None:
        yield from _additions(request, request.flag)
    elif request.rule == "lost-flag":
        yield from _revivals(request, culprit)
    elif advice := _OPT_OUTS.get((culprit.via, request.rule)):
        yield Fix(advice)
    elif request.rule == "missing-arch":
        yield from _architecture_advice(culprit)
    elif request.flag:
        yield from _replacements(request, culprit)


def _additions(request: FixRequest, flag: str) -> Iterator[Fix]:
    """The project's own flags variable comes first; directory options cannot be overwritten."""
    command, build_type = request.command, request.build.build_type
    if not command.language:
        yield from _to_custom_command(request, flag)
        return
    preset = _preset_of(request)
    if request.rule == "unoptimized" and not build_type:
        yield _choose_build_type(preset)
        return
    if (
        request.rule == "unoptimized"
        and request.build.forced
        and role_of_name(build_type) == "debug"
    ):
        yield Fix(f"the project itself selects the build type {build_type}: have it select Release")
        return
    if command.fix_variable.startswith(("CUDA_NVCC", "HIP_HIPCC")):
        yield from _to_findcuda(request, flag)
        return
    in_project = [*_to_variable(request, flag), *_to_directory(request, flag)]
    in_preset = list(_to_preset(request, preset, flag)) if preset else []
    # An edit to the project would also change the release build that has this build type.
    is_own_configuration = not build_type or role_of_name(request.build.name) != role_of_name(
        build_type
    )
    yield from in_preset + in_project if is_own_configuration else in_project + in_preset


def _append(variable: str, flags: str) -> str:
    if variable.startswith(("CUDA_NVCC", "HIP_HIPCC")):
        return f"list(APPEND {variable} {flags})"
    return f'string(APPEND {variable} " {flags}")'


def _after(statement: Statement) -> str:
    return f"after line {statement.last_line} of {shown_path(statement.path)}"


def _to_variable(request: FixRequest, flag: str) -> Iterator[Fix]:
    command, build_type = request.command, request.build.build_type
    statement = statement_at(command.fix_anchor)
    if statement is None:
        return
    variable, cause = command.fix_variable, ""
    if request.rule == "unoptimized" and _is_never_set(request):
        flag = f"${{CMAKE_{command.language}_FLAGS_RELEASE}}"
        cause = f"{variable} is never set, so the build type {build_type} has no flags: "
    line = _append(variable, flag)
    description = f"{cause}add `{line}` {_after(statement)}"
    yield Fix(description, (statement.insert_after(line),))


def _is_never_set(request: FixRequest) -> bool:
    """CMake has flags only for its four own build types."""
    build_type = request.build.build_type.upper()
    if build_type in _STANDARD_TYPES:
        return False
    spellings = (request.command.fix_variable, f"}}_FLAGS_{build_type}")
    texts = ("\n".join(lines_of(path)) for path in sorted(request.project.files))
    return not any(name in text for text in texts for name in spellings)


def _only_here(request: FixRequest, flag: str) -> str:
    tests = [
        f"$<COMPILE_LANGUAGE:{request.command.language}>",
        f"$<CONFIG:{request.build.build_type}>",
    ]
    return f'"$<$<AND:{",".join(tests)}>:{flag}>"'


def _to_directory(request: FixRequest, flag: str) -> Iterator[Fix]:
    """For a project that resets the variable in several directories, or where it is not seen."""
    made = statement_at(request.command.location)
    option = _only_here(request, flag)
    if start := _project_command(request):
        line = f"add_compile_options({option})"
        yield Fix(f"add `{line}` {_after(start)}", (start.insert_after(line),))
    if made and made.first_argument:
        line = f"target_compile_options({made.first_argument} PRIVATE {option})"
        yield Fix(f"add `{line}` {_after(made)}", (made.insert_after(line),))


def _project_command(request: FixRequest) -> Statement | None:
    statement = statement_at(request.build.location)
    return statement if statement and statement.call.name == "project" else None


def _to_findcuda(request: FixRequest, flag: str) -> Iterator[Fix]:
    """FindCUDA reads its variables when a target is made, not at the end of the directory."""
    if statement := statement_at(request.command.fix_anchor):
        line = _append(request.command.fix_variable, flag)
        description = (
            f"add `{line}` before line {statement.first_line} of {shown_path(statement.path)}"
        )
        yield Fix(description, (statement.insert_before(line),))


def _to_custom_command(request: FixRequest, flag: str) -> Iterator[Fix]:
    place = request.command.location
    statement = statement_at(place)
    if statement is None or not place.line:
        return
    line = statement.lines[place.line - 1]
    program = re.search(r"\bCOMMAND\s+([^\s()#]+)", line)
    span = program and statement.find(program[1], place.line)
    edits = (span._replace(text=f"{span.text} {flag}"),) if span else ()
    yield Fix(f"add `{flag}` to the command at {shown_place(place)}", edits)


def _preset_of(request: FixRequest) -> Preset | None:
    if not request.build.location.path.endswith(".json"):
        return None
    presets = read_presets(posixpath.dirname(request.project.root), {})
    return next((each for each in presets if each.location == request.build.location), None)


def _choose_build_type(preset: Preset | None) -> Fix:
    cause = "with no build type, CMake adds no `-O`"
    if preset is None:
        return Fix(f"{cause}: configure with `-DCMAKE_BUILD_TYPE=Release`")
    edit = set_in_preset(preset.location, "CMAKE_BUILD_TYPE", "Release")
    description = f"{cause}: set `CMAKE_BUILD_TYPE` to `Release` in the preset `{preset.name}`"
    return Fix(description, (edit,) if edit else ())


def _to_preset(request: FixRequest, preset: Preset, flag: str) -> Iterator[Fix]:
    """A cache entry is of no use where the project overwrites the variable."""
    command = request.command
    general = f"CMAKE_{command.language}_FLAGS"
    for variable in dict.fromkeys((general, command.fix_variable)):
        old = preset.cache.get(variable)
        if old is None and variable != general:  # the entry would displace CMake's own flags
            identity = "NVIDIA" if request.family == "nvcc" else "GNU"
            defaults = toolchain.build_type_flags(command.language or "", identity)
            old = defaults.get(request.build.build_type.upper())
        elif old is None and command.language:
            old = preset.environment.get(toolchain.LANGUAGES[command.language][1])
        if _is_overwritten(request, variable) or posixpath.dirname(request.project.root) in (
            old or ""
        ):
            continue
        value = f"{old or ''} {flag}".strip()
        edit = set_in_preset(preset.location, variable, value)
        where = f"the preset `{preset.name}` ({shown_path(preset.location.path)})"
        yield Fix(f"set `{variable}` to `{value}` in {where}", (edit,) if edit else ())


def _is_overwritten(request: FixRequest, variable: str) -> bool:
    places = (request.command.fix_location, request.command.fix_anchor)
    return any(_overwrites(statement, variable) for statement in map(statement_at, places))


def _overwrites(statement: Statement | None, variable: str) -> bool:
    if statement is None or statement.call.name != "set" or statement.first_argument != variable:
        return False
    return f"{{{variable}}}" not in statement.call.source


def _revivals(request: FixRequest, lost: Word) -> Iterator[Fix]:
    """A flag that the user gave is revived by keeping what is given; any other, by adding it."""
    record = next((each for each in request.build.lost if each.word == lost), None)
    statement = statement_at(record.by) if record else None
    is_given = not lost.origin or not statement_at(lost.origin)
    if is_given and statement and _overwrites(statement, statement.first_argument):
        variable, line = statement.first_argument, statement.first_line
        name = statement.find(variable, line)
        quote = name and re.compile(r'\s+"').match(statement.lines[line - 1], name.end)
        at = quote.end() if quote else 0
        edits = (Edit(statement.path, line, at, at, f"${{{variable}}} "),) if quote else ()
        place = shown_place(statement.call.location)
        yield Fix(
            f"keep what {variable} is given: start its value with `${{{variable}}}` at {place}",
            edits,
        )
    yield from _additions(request, request.flag)


def _architecture_advice(culprit: Word) -> Iterator[Fix]:
    statement = statement_at(culprit.origin)
    if statement and (virtual := re.search(r"(\w+)-virtual", statement.call.source)):
        yield Fix(
            f"`{virtual[0]}` gives only PTX: list the GPU's number without `-virtual`, "
            f"as `{virtual[1]}` gives both PTX and machine code"
        )


def _replacements(request: FixRequest, culprit: Word) -> Iterator[Fix]:
    """Where a flag is written for every build type, Debug keeps it."""
    words, build_type = request.command.words, request.build.build_type
    before = words[words.index(culprit) - 1].text if culprit in words else "-X"
    is_handed_on = before.startswith("-X") and "=" not in before
    is_specific = re.search("BUILD_TYPE|CONFIG", culprit.condition)
    statement = statement_at(culprit.origin)
    if not statement or not culprit.origin or is_specific or not build_type:
        return
    old, new = f"{before} {culprit.text}" if is_handed_on else culprit.text, request.flag
    span = statement.find(old, culprit.origin.line or 0)
    if span is None or role_of_name(build_type) == "debug":
        return
    if _holds_options(statement) and "," not in old + new and not is_handed_on:
        choice = f"$<IF:$<CONFIG:Debug>,{old},{new}>"
        yield Fix(f"write `{choice}` in place of `{old}`", (span._replace(text=choice),))
    elif variable := _assigned_flags(statement):
        lines = (
            _append(f"{variable}_DEBUG", old),
            _append(f"{variable}_{build_type.upper()}", new),
        )
        description = f"take `{old}` out of {variable}, and add `{lines[0]}` and `{lines[1]}`"
        removal = span._replace(text="")
        anchor = statement_at(request.command.fix_anchor) if variable != "CUDA_NVCC_FLAGS" else None
        is_reset_later = anchor and (anchor.path, anchor.first_line) > (
            statement.path,
            statement.first_line,
        )
        places = [anchor, statement] if is_reset_later else [statement, anchor]
        for place in filter(None, places):
            yield Fix(f"{description} {_after(place)}", (removal, place.insert_after(*lines)))


def _assigned_variable(statement: Statement) -> str:
    words = statement.call.source.split()
    if statement.call.name in ("string", "list") and words[:1] == ["APPEND"]:
        return "".join(words[1:2])
    return statement.first_argument if statement.call.name == "set" else ""


def _assigned_flags(statement: Statement) -> str | None:
    variable = _assigned_variable(statement)
    return variable if re.fullmatch(_FOR_ALL_CONFIGURATIONS, variable) else None


def _holds_options(statement: Statement) -> bool:
    """Whether generator expressions work here: in options, or a list that is only used as such."""
    if statement.call.name in _OPTION_COMMANDS:
        return True
    variable = _assigned_variable(statement)
    reference = f"${{{variable}}}"
    uses = [line for line in statement.lines if reference in line.partition("#")[0]]
    return bool(variable and uses) and all("_compile_options" in line.lower() for line in uses)
