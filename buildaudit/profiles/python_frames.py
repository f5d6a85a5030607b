"""The user's own lines among the Python frames of a PyTorch trace.

The trace names a frame by the line of its `def`. Where the source is at hand, the line of the call
is found in it, by the name of what was called.
"""

import ast
import os
import re
import sys
from collections import defaultdict

from buildaudit.errors import InputError
from buildaudit.files import read_bytes
from buildaudit.model.profile import SourceLine
from buildaudit.profilers.paths import is_framework, is_installed

_MAX_SOURCE_BYTES = 1 << 22
_FRAME = re.compile(r"(.+)\((\d{1,9})\): (\S+)")
_BUILT_IN = re.compile(r"<built-in (?:method|function) (\w+)")
# PyTorch cuts the entry of sys.path from each path, so an installed package is known by its name.
_PACKAGES = sys.stdlib_module_names | {
    *("torch", "torchvision", "torchaudio", "torchrec", "triton", "numpy", "cupy", "numba"),
    *("transformers", "accelerate", "deepspeed", "lightning", "pytorch_lightning", "apex"),
    *("timm", "tqdm", "einops", "typing_extensions", "IPython", "ipykernel"),
}


class PythonFrames:
    def __init__(self, trace_path: str) -> None:
        self._directories = ("", os.path.dirname(trace_path))
        self._sites: dict[str, SourceLine | None] = {}
        self._calls: dict[str, dict[tuple[int | None, str], list[int]]] = {}

    def own_site(self, frame: str) -> SourceLine | None:
        """The place of a frame such as "train.py(12): step", unless it is a library's."""
        if frame.startswith("<"):
            return None
        if frame not in self._sites:
            self._sites[frame] = self._parse(frame)
        return self._sites[frame]

    def _parse(self, frame: str) -> SourceLine | None:
        match = _FRAME.fullmatch(frame)
        if not match or is_installed(match[1]) or is_framework(match[1]):
            return None
        is_package = match[1].partition("/")[0].removesuffix(".py") in _PACKAGES
        if is_package and not self._find(match[1]):
            return None
        return SourceLine(match[1], int(match[2]), match[3])

    def call_site(self, caller: SourceLine, callee: str) -> SourceLine:
        """The line of `caller` that calls the frame `callee`, or its `def` if that is in doubt."""
        built_in = _BUILT_IN.match(callee)
        name = built_in[1] if built_in else callee.rpartition(": ")[2]
        if caller.path not in self._calls:
            self._calls[caller.path] = _calls_by_function(self._find(caller.path))
        start = None if caller.function == "<module>" else caller.line
        lines = set(self._calls[caller.path].get((start, name), ()))
        return caller._replace(line=lines.pop()) if len(lines) == 1 else caller

    def _find(self, path: str) -> str | None:
        places = (os.path.join(directory, path) for directory in self._directories)
        return next(filter(os.path.isfile, places), None)


def _calls_by_function(path: str | None) -> dict[tuple[int | None, str], list[int]]:
    """The lines of the calls in a file, by their function's first line and the name called."""
    try:
        tree = ast.parse(read_bytes(path, _MAX_SOURCE_BYTES) if path else b"")
    except (InputError, SyntaxError, ValueError, RecursionError):
        return {}
    calls = defaultdict(list)
    pending: list[tuple[ast.AST, int | None]] = [(tree, None)]
    while pending:
        node, start = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            start = min(each.lineno for each in (node, *node.decorator_list))
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            calls[start, str(name)].append(node.func.end_lineno or node.lineno)
        pending += ((child, start) for child in ast.iter_child_nodes(node))
    return calls
