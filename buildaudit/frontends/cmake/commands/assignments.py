"""Commands that set variables: set, option, math, and the argument parsers."""

from buildaudit.flags.words import split_words
from buildaudit.frontends.cmake.commands.keywords import value_after
from buildaudit.frontends.cmake.diagnostics import Overwrite
from buildaudit.frontends.cmake.language.arithmetic import calculate
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.syntax import CMakeCall
from buildaudit.frontends.cmake.language.text import computed, is_true, join, split_list
from buildaudit.frontends.common.traced_string import (
    TracedString,
    from_pieces,
    pieces_of,
    replaced,
    uncertainty,
    unknown_in,
)
from buildaudit.model.place import Unknown

_SAVED_COPY = ("SAVE", "OLD", "ORIG", "BACKUP", "BAK", "PREV", "TMP", "TEMP", "COPY", "STASH")


def _set(cm: Interpreter, arguments: list[str]) -> None:
    if arguments[0].endswith(("_ARCHITECTURES", "_ARCH_LIST")):  # `75` is no flag, yet makes one
        arguments = [arguments[0], *cm.located_arguments()[1:]]
    name, *values = arguments
    variables = cm.variables
    force = values[-1:] == ["FORCE"]
    if name.startswith("ENV{") and name.endswith("}"):
        variables.write(variables.environment, name[4:-1], values[0] if values else None)
    elif name.startswith("CACHE{") and name.endswith("}"):
        split = values.index("VALUE")
        kind = value_after(values[:split], "TYPE", "STRING")
        _set_cache(cm, name[6:-1], join(values[split + 1 :]), kind, "FORCE" in values[:split])
    elif values[-1:] == ["PARENT_SCOPE"]:
        cm.record_edit(name)
        cm.record_reset(name)
        variables.set_in_parent(name, join(values[:-1]) if values[:-1] else None)
    elif len(values) >= 3 + force and values[-3 - force] == "CACHE":
        _set_cache(cm, name, join(values[: -3 - force]), values[-2 - force], force)
    else:
        value = join(values) if values else _nothing(cm)
        _watch_overwrite(cm, name, value or "")
        variables[name] = value


def _nothing(cm: Interpreter) -> str | None:
    """Unset, unless the arguments that expanded to nothing might not have."""
    rest = join([cm.expand(argument) for argument in cm.call.arguments[1:]], "")
    return rest if not rest and uncertainty(rest) else None


def _set_cache(cm: Interpreter, name: str, value: str, kind: str, force: bool) -> None:
    variables = cm.variables
    force = force or kind == "INTERNAL"
    cm.record_edit(name)
    cm.record_reset(name)
    if kind != "INTERNAL":
        cm.diagnostics.options.setdefault(name, cm.call.location)
    if not force and name in variables.cache_types:
        if isinstance(value, TracedString) and name.startswith(("CMAKE_", "CUDA_NVCC_FLAGS")):
            how = f"{name} is already in the cache, so set(... CACHE ...) without FORCE is ignored"
            cm.diagnostics.overwrites.append(Overwrite(value, name, how, cm.call.location))
        return
    if force:
        _watch_overwrite(cm, name, value)
        variables.write(variables.cache, name, value)
    variables.declare(name, value, kind)
    if not cm.scope.is_new("CMP0126"):
        variables[name] = None


def _watch_overwrite(cm: Interpreter, name: str, new: str) -> None:
    old = cm.variables.normal.get(name, cm.variables.cache.get(name))
    cm.record_edit(name, overwrites=f"{{{name}}}" not in cm.call.source)
    if not isinstance(old, TracedString) or old in new or cm.unresolved_condition:
        return
    upper = name.upper()
    if "FLAGS" not in upper and "OPT" not in upper:
        return
    source = cm.call.source.upper().partition("${")[2]
    if not any(word in source for word in _SAVED_COPY):
        builtin = name.startswith(("CMAKE_", "CUDA_NVCC_FLAGS")) and "REQUIRED" not in name
        overwrite = Overwrite(old, name, "", cm.call.location, None if builtin else new)
        cm.diagnostics.overwrites.append(overwrite)


def _unset(cm: Interpreter, arguments: list[str]) -> None:
    if arguments[1:] == ["CACHE"] or arguments[0].startswith("CACHE{"):
        name = arguments[0].removeprefix("CACHE{").removesuffix("}")
        cm.variables.write(cm.variables.cache, name, None)
        cm.variables.cache_types.pop(name, None)
    else:
        _set(cm, arguments)


def _option(cm: Interpreter, arguments: list[str]) -> None:
    name = arguments[0]
    if name in cm.variables.normal and cm.scope.is_new("CMP0077"):
        return
    cm.diagnostics.options.setdefault(name, cm.call.location)
    if name not in cm.variables.cache_types:
        default = arguments[2] if arguments[2:] else "OFF"
        cm.variables.declare(name, computed("ON" if is_true(default) else "OFF", default), "BOOL")
        if not cm.scope.is_new("CMP0077"):
            cm.variables[name] = None


def _dependent_option(cm: Interpreter, arguments: list[str]) -> None:
    name, help_text, default, depends, forced = arguments[:5]
    call = cm.call
    truths = [cm.decide(CMakeCall("if", text, call.location, "")) for text in split_list(depends)]
    cm.call = call
    if False in truths:
        cm.variables[name] = forced
        return
    _option(cm, [name, help_text, default])
    for truth in truths:
        if isinstance(truth, Unknown) and cm.variables.is_on(name) != is_true(forced):
            cm.variables[name] = cm.unknown(name, truth.reason)


def _math(cm: Interpreter, arguments: list[str]) -> None:
    _, name, expression = arguments[:3]
    number = 0 if unknown_in(expression) else calculate(expression)
    in_hex = value_after(arguments, "OUTPUT_FORMAT") == "HEXADECIMAL"
    cm.variables[name] = computed(hex(number % (1 << 64)) if in_hex else str(number), expression)


def _separate_arguments(cm: Interpreter, arguments: list[str]) -> None:
    name = arguments[0]
    if len(arguments) == 1:
        if (value := cm.variables.get(name)) is not None:
            cm.variables[name] = replaced(value, " ", ";")
        return
    text = join([word for word in arguments[2:] if word not in ("PROGRAM", "SEPARATE_ARGS")])
    words = [from_pieces([word]) for word in split_words(pieces_of(text))]
    cm.variables[name] = join([replaced(word, ";", "\\;") for word in words])


def _parse_arguments(cm: Interpreter, arguments: list[str]) -> None:
    variables = cm.variables
    if arguments[0] == "PARSE_ARGV":
        prefix, *kinds = arguments[2:6]
        indices = range(int(arguments[1]), int(variables["ARGC"]))
        words = [variables[f"ARGV{index}"] for index in indices]
        in_list = [replaced(word, ";", "\\;") for word in words]
    else:
        prefix, *kinds = arguments[:4]
        words = in_list = [word for value in arguments[4:] for word in split_list(value)]
    options, singles, multiples = (split_list(kind) for kind in kinds)
    found: dict[str, list[str]] = {name: [] for name in (*singles, *multiples)}
    given, unparsed, empty = set(), [], set()
    keyword = ""
    for index, word in enumerate(words):
        if word in options or word in found:
            given.add(word)
            keyword = "" if word in options else word
            following = words[index + 1 : index + 2]
            if keyword and (not following or following[0] in options or following[0] in found):
                empty.add(word)
        elif keyword in singles:
            found[keyword], keyword = [word] if word or cm.scope.is_new("CMP0174") else [], ""
        elif keyword:
            found[keyword].append(in_list[index])
        else:
            unparsed.append(in_list[index])
    for name in options:
        variables[f"{prefix}_{name}"] = "TRUE" if name in given else "FALSE"
    found |= {"UNPARSED_ARGUMENTS": unparsed, "KEYWORDS_MISSING_VALUES": sorted(empty)}
    for name, values in found.items():
        variables[f"{prefix}_{name}"] = join(values) if values else None


COMMANDS: dict[str, Handler] = {
    "set": _set,
    "unset": _unset,
    "option": _option,
    "cmake_dependent_option": _dependent_option,
    "math": _math,
    "separate_arguments": _separate_arguments,
    "cmake_parse_arguments": _parse_arguments,
}
