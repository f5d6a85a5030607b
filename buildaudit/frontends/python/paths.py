"""`os.path`, `pathlib` and `glob` for an evaluated script."""

import collections
import fnmatch
import posixpath
import re
from collections.abc import Callable, Iterator
from functools import partial

from buildaudit.frontends.common import filesystem, platform, traced_string
from buildaudit.frontends.python.operators import join_paths
from buildaudit.frontends.python.state import ScriptState
from buildaudit.frontends.python.values import (
    Namespace,
    NativeFunction,
    Value,
    as_text,
    unknown_within,
)

# Tools, directories and packages of other accelerators, which the assumed CUDA machine lacks.
OTHER_ACCELERATORS = re.compile(
    r"(?i)(?<![a-z])(rocm\w*|hip(cc|config)?|amdsmi|npu|ascend|cann|musa|mcc|mlu|xpu|hpu|xla|mps"
    r"|maca|supa|sdaa|oneccl|dipu|icpx|habana\w*|hl-smi|neuron\w*|intel_extension\w*|oneapi)(?![a-z])"
)
_MAX_WALKED_NAMES = 1500
_CUDA_FILES = re.compile(rf"{platform.CUDA_ROOT}(/(bin(/nvcc)?|include(/cuda\w*\.h)?|lib64))?")


class ScriptPaths:
    def __init__(self, state: ScriptState, directory: str) -> None:
        self._state = state
        self.top = directory
        self._process = Namespace(cwd=self.top)

    def on_disk(self, path: Value) -> str:
        """Raises TypeError for a path that is not known."""
        absolute = self.absolute(path)
        if unknown_within(absolute):
            raise TypeError("not known")
        return posixpath.normpath(absolute)

    def cwd(self) -> str:
        return as_text(self._process["cwd"])

    def absolute(self, path: Value, strict: bool = False) -> str:
        whole = join_paths(self.cwd(), path)
        return whole if traced_string.uncertainty(whole) else posixpath.normpath(whole)

    def functions(self) -> dict[str, NativeFunction]:
        """By dotted name."""
        in_os_path: dict[str, NativeFunction] = {
            "join": join_paths,
            "abspath": self.absolute,
            "realpath": self.absolute,
            "normpath": as_text,
            "expanduser": as_text,
            "relpath": self._relative,
            "dirname": lambda path: _split(path)[0],
            "basename": lambda path: _split(path)[1],
            "split": _split,
            "splitext": _split_suffix,
            "isabs": lambda path: posixpath.isabs(path),
            "exists": partial(self._test, filesystem.exists),
            "isfile": partial(self._test, filesystem.is_file),
            "isdir": partial(self._test, filesystem.is_dir),
        }
        return {f"os.path.{name}": function for name, function in in_os_path.items()} | {
            "os.getcwd": self.cwd,
            "os.chdir": lambda path: self._state.store(self._process, "cwd", self.absolute(path)),
            "os.fspath": as_text,
            "os.listdir": self._list,
            "os.walk": lambda top, **options: list(self._walk(as_text(top))),
            "glob.glob": self._glob,
            "glob.iglob": self._glob,
            "pathlib.Path": lambda *parts: join_paths(*parts) or ".",
            "pathlib.PurePath": join_paths,
            "pathlib.Path.cwd": self.cwd,
        }

    def attribute(self, path: str, name: str) -> Value:
        """Of a `pathlib.Path`."""
        directory, base = _split(traced_string.part(path, 0, len(path.rstrip("/")) or 1))
        stem, suffix = _split_suffix(base)
        attributes: dict[str, Value] = {
            "parent": directory or ".",
            "name": base,
            "stem": stem,
            "suffix": suffix,
            "resolve": partial(self.absolute, path),
            "absolute": partial(self.absolute, path),
            "expanduser": lambda: path,
            "as_posix": lambda: path,
            "joinpath": partial(join_paths, path),
            "relative_to": partial(self._relative, path),
            "with_name": partial(join_paths, directory),
            "with_suffix": lambda new: join_paths(directory, traced_string.concat(stem, new)),
            "exists": partial(self._test, filesystem.exists, path),
            "is_file": partial(self._test, filesystem.is_file, path),
            "is_dir": partial(self._test, filesystem.is_dir, path),
            "iterdir": lambda: self._glob(join_paths(path, "*")),
            "glob": lambda pattern: self._glob(join_paths(path, pattern)),
            "rglob": lambda pattern: self._glob(join_paths(path, "**", pattern)),
        }
        if name in attributes:
            return attributes[name]
        if name == "parents" and not unknown_within(path):
            return [path[:end] or "/" for end in reversed(range(len(path))) if path[end] == "/"]
        if name == "parts" and not unknown_within(path):
            return tuple(path.split("/"))
        raise AttributeError(name)

    def _relative(self, path: Value, start: Value = ".") -> str:
        if traced_string.uncertainty(as_text(path), self.absolute(start)):
            return as_text(path)
        return posixpath.relpath(self.absolute(path), self.absolute(start))

    def _test(self, test: Callable[[str], bool], path: Value) -> Value:
        absolute = self.absolute(path)
        if _CUDA_FILES.fullmatch(absolute):
            return True
        if self._is_in_checkout(path):
            return test(self.on_disk(path))
        if OTHER_ACCELERATORS.search(absolute):
            return False
        return self._state.unknown(f"whether {as_text(path)} exists is not known", False)

    def _is_in_checkout(self, path: Value) -> bool:
        """False outside the project, and in a submodule that has not been fetched."""
        absolute = self.absolute(path)
        if unknown_within(absolute):
            return False
        # A script in a subdirectory, such as python/setup.py, reaches up for its sources.
        shared = posixpath.commonpath([absolute, self.top])
        if shared == "/" or self.top.count("/") - shared.count("/") > 3:
            return False
        existing = self.on_disk(absolute)
        while not filesystem.exists(existing) and existing != posixpath.dirname(existing):
            existing = posixpath.dirname(existing)
        return not filesystem.is_dir(existing) or bool(filesystem.list_dir(existing))

    def _list(self, directory: Value = ".") -> list[Value]:
        if not self._is_in_checkout(directory):
            return [self._state.unknown(f"the files in {as_text(directory)} are not known", False)]
        names = filesystem.list_dir(self.on_disk(directory))
        self._state.budget.spend(1 + len(names) // 8)
        return list(names)

    def _subdirectories(self, directory: str, names: list[Value]) -> list[str]:
        paths = {n: self.on_disk(join_paths(directory, n)) for n in names if isinstance(n, str)}
        return [
            name
            for name, path in paths.items()
            if name[0] != "." and filesystem.is_dir(path) and not filesystem.is_link(path)
        ]

    def _walk(self, top: str) -> Iterator[tuple[str, list[str], list[Value]]]:
        """Breadth first. Past the limit, an unknown name stands for the rest of a large tree."""
        pending, listed = collections.deque([top]), 0
        while pending:
            directory = pending.popleft()
            if listed > _MAX_WALKED_NAMES:
                yield directory, [], [self._state.unknown("a tree is too large to list", False)]
                return
            names = self._list(directory or ".")
            listed += len(names)
            inner = self._subdirectories(directory, names)
            yield directory, inner, [name for name in names if name not in inner]
            pending += (join_paths(directory, name) for name in inner)

    def _glob(self, pattern: Value, **options: Value) -> list[str]:
        """Where the directory cannot be listed, the pattern stands for its matches."""
        text = as_text(pattern)
        parts = text.split("/")
        first = next((i for i, part in enumerate(parts) if re.search(r"[*?[]", part)), len(parts))
        start = "/".join(parts[:first])
        if unknown_within(text) or not self._is_in_checkout(start or "."):
            return [text]
        found = [start] if filesystem.exists(self.on_disk(start)) else []
        is_complete = True
        for part in parts[first:]:
            if part == "**":
                levels = [level for top in found[:_MAX_WALKED_NAMES] for level in self._walk(top)]
                is_complete &= not any(unknown_within(names) for _, _, names in levels)
                found = [directory for directory, _, _ in levels]
            else:
                found = [
                    join_paths(directory, name)
                    for directory in found
                    for name in self._list(directory or ".")
                    if isinstance(name, str) and name[0] != "." and fnmatch.fnmatchcase(name, part)
                ]
        return found if is_complete or found else [text]


def _split(path: Value) -> tuple[str, str]:
    text = as_text(path)
    if text == "{unknown}":
        raise TypeError("not known")
    slash = text.rfind("/")
    directory = traced_string.part(text, 0, max(slash, 1)) if slash >= 0 else ""
    return directory, traced_string.part(text, slash + 1)


def _split_suffix(path: Value) -> tuple[str, str]:
    text = as_text(path)
    stem, suffix = posixpath.splitext(text)
    return traced_string.part(text, 0, len(stem)), suffix
