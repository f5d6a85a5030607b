"""Edits that give an extension's compiler a flag, or take one away."""

import ast
import re
from collections.abc import Iterator

from buildaudit.files import shown_place
from buildaudit.frontends.python.commands import is_nvcc, own_flags
from buildaudit.frontends.python.edits import PythonSource, argument, has_unpacking
from buildaudit.frontends.python.syntax import last_name
from buildaudit.model.build import Command, Word
from buildaudit.model.fix import Edit, Fix, FixRequest
from buildaudit.model.place import Location

_TAKES_NEXT_WORD = re.compile(r"-X\w+|--[\w-]+-options|-gencode|-arch|-ccbin|-include|-[DILUot]")
_LOAD_POSITIONS = {"extra_cflags": 2, "extra_cuda_cflags": 3}
_LANGUAGES: dict[str | None, str] = {"CUDA": "nvcc", "CXX": "C++"}
_LOAD_FUNCTIONS = ("load", "load_inline")


def suggest_fix(request: FixRequest) -> Iterator[Fix]:
    culprit = request.culprit
    if request.rule == "stripped" or not request.command.location.path.endswith(".py"):
        return
    if culprit and not culprit.via and request.rule != "lost-flag":
        yield from replacement(request, culprit)
    elif flag := request.flag or (culprit.text if culprit and request.rule == "lost-flag" else ""):
        why = ""
        if culprit and culprit.via and request.rule != "lost-flag":
            why = f", where it overrides the `{culprit.text}` of {culprit.via}"
        for fix in additions(request, flag):
            yield fix._replace(description=fix.description + why)


def replacement(request: FixRequest, culprit: Word) -> Iterator[Fix]:
    """For a flag that is an item of a list. `-Xptxas` goes together with the flag after it."""
    if not culprit.origin or not culprit.origin.path.endswith(".py"):
        return
    source = PythonSource(culprit.origin.path)
    found = source.list_holding(culprit.text, culprit.origin.line)
    if not found:
        return
    flags, index = found
    items = [flags.elts[index]]
    if index and _TAKES_NEXT_WORD.fullmatch(str(getattr(flags.elts[index - 1], "value", ""))):
        items.insert(0, flags.elts[index - 1])
    elif _TAKES_NEXT_WORD.fullmatch(culprit.text):
        items += flags.elts[index + 1 : index + 2]
    shown = " ".join(str(getattr(item, "value", "")) for item in items)
    edits = [source.remove(item) for item in items]
    if not request.flag:
        yield Fix(f"remove `{shown}` from this list", tuple(edits))
        return
    edits[-1] = source.replace(items[-1], source.quoted(request.flag))
    yield Fix(f"use `{request.flag}` in place of `{shown}`, in all but debug builds", tuple(edits))


def additions(request: FixRequest, flag: str) -> Iterator[Fix]:
    """Best is a list that only this compiler gets. Failing that, the extension's call is edited."""
    command = request.command
    anchors = sorted(own_flags(command, request.build.commands), key=lambda w: bool(w.condition))
    for word in anchors[:3]:
        if word.origin and word.origin.path.endswith(".py"):
            source = PythonSource(word.origin.path)
            found = source.list_holding(word.text, word.origin.line)
            last = str(getattr(found[0].elts[-1], "value", "")) if found else ""
            if found and not _TAKES_NEXT_WORD.fullmatch(last):
                where = _where(Location(source.path, found[0].lineno), command)
                edit = source.append(found[0], _items(source, flag))
                yield Fix(
                    f"add `{flag}` to the {_LANGUAGES.get(request.language, 'C')} flags {where}",
                    (edit,),
                )
    yield _at_call(request, flag)


def _at_call(request: FixRequest, flag: str) -> Fix:
    command, is_cuda = request.command, request.language == "CUDA"
    source = PythonSource(command.location.path)
    calls = list(source.calls_at(command.location.line))
    named = [call for call in calls if re.search(r"(?i)extension|load|__init__", last_name(call))]
    call = next(iter(named or calls[-1:]), None)
    where, item = _where(command.location, command), _items(source, flag)
    if not any(word.via for word in command.words) or not call:  # the script runs it by itself
        return Fix(f"add `{flag}` to the command {where}")
    if last_name(call) == "cythonize":
        return Fix(f"start each .pyx file with `# distutils: extra_compile_args = {flag}`")
    if last_name(call) in _LOAD_FUNCTIONS or request.project.system == "jit":
        keyword = "extra_cuda_cflags" if is_cuda else "extra_cflags"
        position = _LOAD_POSITIONS[keyword] if last_name(call) == "load" else None
        edits = add_to_argument(source, call, keyword, position, item)
        return Fix(f"add `{flag}` to `{keyword}` {where}", edits)
    value = argument(call, "extra_compile_args")
    same_target = (c for c in request.build.commands if c.target == command.target)
    has_cuda = any(is_nvcc(other) for other in same_target)
    if not has_cuda and not isinstance(_definition(source, value), ast.Dict):
        edits = add_to_argument(source, call, "extra_compile_args", None, item)
        return Fix(f"add `{flag}` to `extra_compile_args` {where}", edits)
    key = "nvcc" if is_cuda else "cxx"
    edits = _add_under_key(source, call, value, key, item)
    return Fix(f'add `{flag}` to `extra_compile_args={{"{key}": [...]}}` {where}', edits)


def add_to_argument(
    source: PythonSource,
    call: ast.Call,
    keyword: str,
    position: int | None,
    item: str,
    brackets: str = "[]",
) -> tuple[Edit, ...]:
    if value := argument(call, keyword, position):
        return source.extend(value, item, brackets)
    literal = f"[{item}]" if brackets == "[]" else f"({item},)"
    return () if has_unpacking(call) else (source.add_entry(call, f"{keyword}={literal}"),)


def _add_under_key(
    source: PythonSource, call: ast.Call, value: ast.expr | None, key: str, item: str
) -> tuple[Edit, ...]:
    """torch takes a dict with a list for each compiler. A plain list goes to both."""
    entry, other = f"{source.quoted(key)}: ", source.quoted("cxx" if key == "nvcc" else "nvcc")
    if value is None:
        keyword = f"extra_compile_args={{{entry}[{item}], {other}: []}}"
        return () if has_unpacking(call) else (source.add_entry(call, keyword),)
    item_of_dict = f"{ast.unparse(value)}[{key!r}]"
    for node in reversed(source.nodes):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == item_of_dict:
            return source.extend(node.value, item)
    definition = _definition(source, value)
    if isinstance(definition, ast.Dict):
        for name, flags in zip(definition.keys, definition.values, strict=True):
            if getattr(name, "value", None) == key:
                return source.extend(flags, item)
        return (source.add_entry(definition, f"{entry}[{item}]"),)
    if isinstance(definition, ast.List) and value.lineno == value.end_lineno:
        shared = source.text_of(value)
        return (source.replace(value, f"{{{other}: {shared}, {entry}{shared} + [{item}]}}"),)
    return ()


def _definition(source: PythonSource, value: ast.expr | None) -> ast.expr | None:
    """For a variable, what it was last set to above its use. Any other expression is its own."""
    if not isinstance(value, ast.Name):
        return value
    assignments = [
        node
        for node in source.nodes
        if isinstance(node, ast.Assign) and node.lineno < value.lineno
        if getattr(node.targets[0], "id", None) == value.id
    ]
    return max(assignments, key=lambda node: node.lineno).value if assignments else None


def _items(source: PythonSource, flag: str) -> str:
    return ", ".join(map(source.quoted, flag.split()))


def _where(place: Location, command: Command) -> str:
    if place.path == (command.fix_location or command.location).path:
        return f"on line {place.line}"
    return f"at {shown_place(place)}"
