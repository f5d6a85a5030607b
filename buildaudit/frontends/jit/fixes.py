"""Each JIT system's own way to line info, as an edit where the call that compiles can take one."""

import ast
from collections.abc import Iterator

from buildaudit import jit
from buildaudit.frontends.jit.calls import JitCall, find_calls
from buildaudit.frontends.python import fixes as extension_fixes
from buildaudit.frontends.python.edits import PythonSource, argument, has_unpacking
from buildaudit.frontends.python.syntax import parse_source, read_source
from buildaudit.model.build import Word
from buildaudit.model.fix import Edit, Fix, FixRequest


def suggest_fix(request: FixRequest) -> Iterator[Fix]:
    system = next((each for each in jit.JIT_SYSTEMS if each.name == request.build.name), None)
    culprit = request.culprit
    if system in (None, jit.TORCH_LOAD, jit.NVCC) or (culprit and not culprit.via):
        yield from extension_fixes.suggest_fix(request)
    elif system and culprit:
        yield _without_setting(system, culprit, request)
    elif system and request.rule == "no-lineinfo":
        yield Fix(system.advice, _line_info_edits(system, request))


def _without_setting(system: jit.JitSystem, culprit: Word, request: FixRequest) -> Fix:
    if culprit.via != "`debug=True`":
        advice = f"; for line info, {system.advice}" if system.advice else ""
        return Fix(f"do not set {culprit.via} in a run that you profile{advice}")
    source, call = _find_call(system, request)
    keywords = {each.arg: each for each in getattr(call and call.node, "keywords", ())}
    edits = []
    debug = keywords.get("debug")
    if debug and isinstance(debug.value, ast.Constant):
        if "lineinfo" in keywords:
            edits.append(source.replace(debug.value, "False"))
        else:
            edits.append(source.replace(debug, "lineinfo=True"))
        for name in keywords.keys() & {"opt", "lineinfo"}:
            if getattr(keywords[name].value, "value", None) is False:
                edits.append(source.replace(keywords[name].value, "True"))
    return Fix("pass `lineinfo=True` in place of `debug=True`", tuple(edits))


def _line_info_edits(system: jit.JitSystem, request: FixRequest) -> tuple[Edit, ...]:
    if system.lineinfo_variable or system is jit.WARP:
        return ()
    source, call = _find_call(system, request)
    if not call:
        return ()
    function, node = call
    if not isinstance(node, ast.Call):
        return (source.after(node, "(lineinfo=True)"),)
    if function.switches:
        value = argument(node, "lineinfo")
        if value is None and not has_unpacking(node):
            return (source.append(node, "lineinfo=True"),)
        return (source.replace(value, "True"),) if isinstance(value, ast.Constant) else ()
    if system is jit.NVRTC:
        return _nvrtc_edits(source, node)
    if system is jit.CUDA_CORE:
        return ()
    flag, brackets = source.quoted("-lineinfo"), "()" if system is jit.CUPY else "[]"
    return extension_fixes.add_to_argument(
        source, node, "options", function.position, flag, brackets
    )


def _nvrtc_edits(source: PythonSource, call: ast.Call) -> tuple[Edit, ...]:
    """The count of options is an argument too."""
    if len(call.args) != 3 or call.args[1].lineno != call.args[1].end_lineno:
        return ()
    _, count, options = call.args
    number = getattr(count, "value", None)
    more = str(number + 1) if isinstance(number, int) else f"{source.text_of(count)} + 1"
    return source.replace(count, more), *source.extend(options, "b" + source.quoted("-lineinfo"))


def _find_call(system: jit.JitSystem, request: FixRequest) -> tuple[PythonSource, JitCall | None]:
    path, line = request.command.location
    calls = find_calls(parse_source(read_source(path), path))
    found = (call for call in calls if call.node.lineno == line and call.function.system is system)
    return PythonSource(path), next(found, None)
