"""The calls that compile a kernel, and where each takes its options."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from buildaudit import jit


class JitFunction(NamedTuple):
    system: jit.JitSystem
    name: str  # a regular expression for the dotted name
    options: str = ""  # the keyword of its options; empty if the whole call is evaluated
    position: int | None = None  # where they are among positional arguments
    switches: Mapping[str, str] = {}  # boolean keywords, with the compiler's flag for each


_LINEINFO, _DEBUG = "-lineinfo", "--device-debug"
_FUNCTIONS = (
    JitFunction(jit.TORCH_LOAD, r"torch\.utils\.cpp_extension\.load(_inline)?"),
    JitFunction(jit.NVCC, r"subprocess\.(run|call|check_call|check_output|Popen)|os\.system"),
    JitFunction(jit.CUPY, r"cupy\.RawKernel", "options", 2),
    JitFunction(jit.CUPY, r"cupy\.(RawModule|ElementwiseKernel|ReductionKernel)", "options"),
    JitFunction(
        jit.CUPY, r"cupy\.cuda\.(compiler\.)?compile_(with_cache|using_nv\w+)", "options", 1
    ),
    JitFunction(jit.PYCUDA, r"pycuda\.compiler\.((Dynamic)?SourceModule|compile)", "options", 2),
    JitFunction(jit.NVRTC, r"(.*\.)?nvrtcCompileProgram", "options", 2),
    JitFunction(
        jit.CUDA_CORE,
        r"cuda\.core\.(experimental\.)?ProgramOptions",
        switches={"lineinfo": _LINEINFO, "debug": _DEBUG, "device_code_optimize": "--dopt=on"},
    ),
    JitFunction(jit.CUDA_CORE, r"cuda\.core\.(experimental\.)?Program", "options", 2),
    JitFunction(jit.NUMBA, r"numba\.cuda\.jit", switches={"lineinfo": _LINEINFO, "debug": _DEBUG}),
)


class JitCall(NamedTuple):
    function: JitFunction
    node: ast.expr  # a call, or a decorator without arguments


def find_calls(tree: ast.Module) -> Iterator[JitCall]:
    imported: dict[str, str] = {}
    candidates: list[ast.expr] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported.update({alias.asname: alias.name for alias in node.names if alias.asname})
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.update({a.asname or a.name: f"{node.module}.{a.name}" for a in node.names})
        elif isinstance(node, ast.Call):
            candidates.append(node)
        elif isinstance(node, ast.FunctionDef):
            candidates += (each for each in node.decorator_list if not isinstance(each, ast.Call))
    functions: dict[str, JitFunction | None] = {}
    for node in sorted(candidates, key=lambda node: node.lineno):
        name = _dotted_name(node.func if isinstance(node, ast.Call) else node, imported)
        if name not in functions:
            functions[name] = next((f for f in _FUNCTIONS if re.fullmatch(f.name, name)), None)
        function = functions[name]
        if function and _compiles(function, node):
            yield JitCall(function, node)


def _dotted_name(node: ast.expr, imported: Mapping[str, str]) -> str:
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    first = getattr(node, "id", "")
    return ".".join([imported.get(first, first), *reversed(names)])


def _compiles(function: JitFunction, node: ast.expr) -> bool:
    if not isinstance(node, ast.Call):
        return function.system is jit.NUMBA
    keywords = {keyword.arg: keyword.value for keyword in node.keywords}
    if function.system is jit.NUMBA:  # a device function gets the options of its kernel
        return not getattr(keywords.get("device"), "value", False)
    if function.system is jit.CUDA_CORE and function.options:  # else its options are audited
        return function.options not in keywords and len(node.args) < 3
    return "path" not in keywords  # CuPy's RawModule(path=...) loads what is already compiled
