"""What a search of a Python file's text tells about its JIT kernels, without parsing it."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from buildaudit import jit
from buildaudit.frontends.common import filesystem
from buildaudit.model.place import Location

MAX_FILE_BYTES = 1 << 22
_MAX_INDENT = 200

# A file is parsed if it imports one of these, and has the pattern beside it.
_WORTH_PARSING = {
    b"cpp_extension": rb"\bload(_inline)?\b",
    b"cupy": rb"Raw(Kernel|Module)|(Elementwise|Reduction)Kernel|compile_(with|using)",
    b"nvrtc": rb"nvrtcCompileProgram\(",
    b"cuda.core": rb"\bProgram(Options)?\(",
    b"pycuda": rb"SourceModule|compile\(",
    b"numba": rb"cuda\.jit|cuda as |numba\.cuda import",
}
_NVCC_OUTPUT = rb"""["' ]--?(cubin|ptx|fatbin|shared)\b"""
_BUILD_LIBRARIES = (b"setuptools", b"distutils", b"cpp_extension", b"Cython")
# These have no options in their calls, so the first sign of their use is enough.
_USES = {
    b"triton": (jit.TRITON, rb"@(triton\.|gluon\.)?jit\b"),
    b"tilelang": (jit.TILELANG, rb"@(tilelang\.jit|T\.prim_func)\b"),
    b"warp": (jit.WARP, rb"@(wp|warp)\.kernel\b"),
    b"cute": (jit.CUTE_DSL, rb"@cute\.kernel\b"),
    b"flashinfer": (jit.FLASHINFER, rb"(?:import|from) flashinfer\b"),
    b"deep_gemm": (jit.DEEP_GEMM, rb"(import|from) deep_gemm\b"),
    b"deep_ep": (jit.DEEP_EP, rb"(import|from) deep_ep\b"),
}
_VARIABLES = [
    name
    for system in jit.JIT_SYSTEMS
    for name in (system.lineinfo_variable, *(each.name for each in system.harmful_variables))
    if name
]
_SETS_VARIABLE = (
    rf"""environ(?:\[|\.setdefault\()\s*["']({"|".join(_VARIABLES)})["']\s*(?:\]\s*=|,)"""
    r"""(?!=)\s*(?:["'](\w*)["'])?"""
).encode()
_SETS_WARP_OPTION = (
    rb"""(?:wp|warp)\.(?:config\.|set_module_options\([^)]*?["'])(lineinfo|mode)["']?\s*[=:](?!=)"""
    rb"""\s*["']?(True|False|debug|release)?"""
)


class JitSetting(NamedTuple):
    """An environment variable, or an option of Warp's, that the project's own code sets."""

    name: str
    value: str | None  # None if it is computed
    location: Location | None  # None if the user gave it
    is_conditional: bool = False


class FileScan(NamedTuple):
    path: str
    uses: list[tuple[jit.JitSystem, Location]]
    settings: list[JitSetting]
    is_worth_parsing: bool
    is_setup_script: bool

    def compiles(self) -> bool:
        return bool(self.uses) or self.is_worth_parsing or self.is_setup_script


def scan_file(path: str) -> FileScan:
    """Most files name no JIT system among their imports, and are not searched any further."""
    data = filesystem.read_bytes(path, MAX_FILE_BYTES)
    imports = b"\n".join(_import_lines(data))
    uses = []
    for name, (system, pattern) in _USES.items():
        if b"import" in pattern and path.endswith(f"/{name.decode()}/__init__.py"):
            uses.append((system, Location(path, 1)))  # the project is that system
        elif name in imports:
            uses += [(system, place) for _, place, _ in _statements(pattern, data, path, most=1)]
    patterns = [_SETS_WARP_OPTION] if b"warp" in imports else []
    if b"environ" in data:
        patterns.append(_SETS_VARIABLE)
    settings = [
        JitSetting(match[1].decode(), _value(match[2]), place, is_indented)
        for pattern in patterns
        for match, place, is_indented in _statements(pattern, data, path)
    ]
    compiles = any(name in imports and re.search(p, data) for name, p in _WORTH_PARSING.items())
    runs_nvcc = (b"subprocess" in imports or b" os" in imports) and b"nvcc" in data
    return FileScan(
        path,
        uses,
        settings,
        compiles or bool(runs_nvcc and re.search(_NVCC_OUTPUT, data)),
        any(name in imports for name in _BUILD_LIBRARIES) and _is_setup_script(data),
    )


def _import_lines(data: bytes) -> Iterator[bytes]:
    """Each line that has the word `import`, with the lines in its parentheses."""
    end = 0
    while (found := data.find(b"import ", end)) >= 0:
        start = max(data.rfind(b"\n", end, found), end)
        closing = b")" if data[found + 7 : found + 8] == b"(" else b"\n"
        end = data.find(closing, found)
        end = len(data) if end < 0 else end
        yield data[start:end]


def _is_setup_script(data: bytes) -> bool:
    """Under another name than setup.py, or as Poetry's build.py."""
    return b"ext_modules" in data and bool(
        re.search(rb"(?m)^def build\(|^[ \t]{0,8}(\w+\.)?setup\(", data)
    )


def _value(literal: bytes | None) -> str | None:
    return None if literal is None else literal.decode()


def _statements(
    pattern: bytes, data: bytes, path: str, most: int = 20
) -> Iterator[tuple[re.Match[bytes], Location, bool]]:
    """The matches that begin a line of code, and whether each is indented."""
    for match in re.finditer(pattern, data):
        lead = data[max(match.start() - _MAX_INDENT, 0) : match.start()]
        before = lead.rpartition(b"\n")[2].removeprefix(codecs.BOM_UTF8)
        if before.strip() in (b"", b"os."):
            place = Location(path, data.count(b"\n", 0, match.start()) + 1)
            yield match, place, before[:1].isspace()
            most -= 1
            if not most:
                return
