"""get_filename_component() and cmake_path(), which work on the text of a path."""

import posixpath
from collections.abc import Callable

from buildaudit.frontends.cmake.commands.keywords import by_keyword, value_after
from buildaudit.frontends.cmake.language import pathnames
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.common.traced_string import (
    from_pieces,
    mark_conditional,
    uncertainty,
    unknown_in,
)
from buildaudit.model.build import Word


def _stem(path: str, last_only: bool = False) -> str:
    name = posixpath.basename(path)
    dot = name.rfind(".") if last_only else name.find(".")
    return name if dot < 0 else name[:dot]


def _extension(path: str, last_only: bool = False) -> str:
    return posixpath.basename(path)[len(_stem(path, last_only)) :]


_COMPONENTS: dict[str, Callable[[str], str]] = {
    "DIRECTORY": lambda path: posixpath.dirname(path.rstrip("/") or path),
    "PATH": lambda path: posixpath.dirname(path.rstrip("/") or path),
    "PARENT_PATH": posixpath.dirname,
    "NAME": posixpath.basename,
    "FILENAME": posixpath.basename,
    "EXT": _extension,
    "EXTENSION": _extension,
    "LAST_EXT": lambda path: _extension(path, True),
    "NAME_WE": _stem,
    "STEM": _stem,
    "NAME_WLE": lambda path: _stem(path, True),
    "PROGRAM": lambda path: path.partition(" ")[0],
    "ROOT_NAME": lambda _: "",
    "ROOT_DIRECTORY": lambda path: "/" * path.startswith("/"),
    "ROOT_PATH": lambda path: "/" * path.startswith("/"),
    "RELATIVE_PART": lambda path: path.lstrip("/"),
}


def derived_path(result: str, *inputs: str) -> str:
    """`result` keeps its text, which may well name a file, and the uncertainty of `inputs`."""
    if unknown := unknown_in(*inputs):
        return from_pieces([Word(result or "{path}", unknown=unknown)])
    return mark_conditional(result, uncertainty(*inputs))


def _component(kind: str, path: str, last_only: bool = False) -> str:
    kind = {"EXTENSION": "LAST_EXT", "STEM": "NAME_WLE"}.get(kind, kind) if last_only else kind
    if kind not in _COMPONENTS:
        raise ValueError(kind)
    return _COMPONENTS[kind](path)


def _get_filename_component(cm: Interpreter, arguments: list[str]) -> None:
    name, path, kind = arguments[:3]
    if kind in ("ABSOLUTE", "REALPATH"):
        base = value_after(arguments, "BASE_DIR", cm.directory.source)
        result = pathnames.resolved(base, path)
    else:
        result = _component(kind, path)
    if arguments[-1] == "CACHE":
        cm.variables.declare(name, derived_path(result, path))
    else:
        cm.variables[name] = derived_path(result, path)


def _answer(action: str, path: str, operands: list[str]) -> bool:
    if action == "IS_PREFIX":
        return (operands[0] + "/").startswith(path.rstrip("/") + "/")
    if action in ("IS_ABSOLUTE", "IS_RELATIVE"):
        return posixpath.isabs(path) == (action == "IS_ABSOLUTE")
    return bool(_component(action.removeprefix("HAS_"), path))


def _edited(action: str, path: str, operands: list[str], base: str, last_only: bool) -> str:
    without_extension = path.removesuffix(_extension(path, last_only))
    operand = "".join(operands)
    edits: dict[str, Callable[[], str]] = {
        "SET": lambda: operand,
        "APPEND": lambda: posixpath.join(path, *operands),
        "APPEND_STRING": lambda: path + operand,
        "REMOVE_FILENAME": lambda: path.removesuffix(posixpath.basename(path)),
        "REPLACE_FILENAME": lambda: posixpath.join(posixpath.dirname(path), operand),
        "REMOVE_EXTENSION": lambda: without_extension,
        "REPLACE_EXTENSION": lambda: f"{without_extension}.{operand.removeprefix('.')}",
        "NORMAL_PATH": lambda: pathnames.resolved(path),
        "RELATIVE_PATH": lambda: posixpath.relpath(path, base) if posixpath.isabs(path) else "",
        "ABSOLUTE_PATH": lambda: posixpath.join(base, path),
    }
    if action not in edits:
        raise ValueError(action)
    return edits[action]()


def _cmake_path(cm: Interpreter, arguments: list[str]) -> None:
    action, name = arguments[:2]
    variables = cm.variables
    groups = by_keyword(arguments[2:], "OUTPUT_VARIABLE BASE_DIRECTORY")
    operands = [word for word in groups[""] if word not in ("NORMALIZE", "LAST_ONLY")]
    path, last_only = variables[name], "LAST_ONLY" in arguments
    if action == "GET":
        variables[operands[1]] = derived_path(_component(operands[0], path, last_only), path)
    elif action in ("CONVERT", "NATIVE_PATH"):
        variables[operands[-1]] = name if action == "CONVERT" else path
    elif action == "COMPARE":
        holds = (name == operands[1]) == (operands[0] == "EQUAL")
        variables[operands[2]] = mark_conditional(
            "ON" if holds else "OFF", uncertainty(name, operands[1])
        )
    elif action.startswith(("IS_", "HAS_")):
        holds = _answer(action, path, operands)
        variables[operands[-1]] = mark_conditional("ON" if holds else "OFF", uncertainty(path))
    else:
        base = groups.get("BASE_DIRECTORY", [cm.directory.source])[0]
        result = _edited(action, path, operands, base, last_only)
        result = pathnames.resolved(result) if "NORMALIZE" in arguments else result
        variables[groups.get("OUTPUT_VARIABLE", [name])[0]] = derived_path(result, path, *operands)


COMMANDS: dict[str, Handler] = {
    "get_filename_component": _get_filename_component,
    "cmake_path": _cmake_path,
}
