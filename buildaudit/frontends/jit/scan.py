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

# A file is parsed if it has one of these names, and then the pattern beside it.
_WORTH_PARSING = {
    b"cpp_extension": rb"\bload(_inline)?\b",
    b"cupy": rb"Raw(Kernel|Module)|(Elementwise|Reduction)Kernel|compile_(with|using)",
    b"nvrtc": rb"nvrtcCompileProgram\(",
    b"cuda.core": rb"\bProgram(Options)?\(",
    b"pycuda": rb"SourceModule|compile\(",
    b"numba": rb"cuda\.jit|numba\.cuda import",
    b"nvcc": rb"""["' ]--?(cubin|ptx|fatbin|shared)\b""",
}
# These take no options in the code that matter here, so the first sign of their use is enough.
_USES = {
    b"triton": (jit.TRITON, rb"@(triton|gluon)\.jit\b"),
    b"tilelang": (jit.TILELANG, rb"@(tilelang\.jit|T\.prim_func)\b"),
    b"warp": (jit.WARP, rb"@(wp|warp)\.kernel\b"),
    b"cutlass": (jit.CUTE_DSL, rb"@cute\.kernel\b"),
    b"flashinfer": (jit.FLASHINFER, rb"(import|from) flashinfer\b"),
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
    rf"""(?:os\.)?environ(?:\[|\.setdefault\()\s*["']({"|".join(_VARIABLES)})["']\s*(?:\]\s*=|,)"""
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


def scan_file(path: str) -> FileScan:
    data = filesystem.read_bytes(path, MAX_FILE_BYTES)
    uses = []
    for name, (system, pattern) in _USES.items():
        is_its_package = path.replace("\\", "/").endswith(f"/{name.decode()}/__init__.py")
        if is_its_package and system.lineinfo_variable and system is not jit.CUTE_DSL:
            uses.append((system, Location(path, 1)))
        elif name in data:
            uses += [(system, place) for _, place, _ in _statements(pattern, data, path, most=1)]
    patterns = [_SETS_VARIABLE] * (b"environ" in data) + [_SETS_WARP_OPTION] * (b"warp" in data)
    settings = [
        JitSetting(match[1].decode(), _value(match[2]), place, is_indented)
        for pattern in patterns
        for match, place, is_indented in _statements(pattern, data, path)
    ]
    return FileScan(
        path,
        uses,
        settings,
        any(name in data and re.search(pattern, data) for name, pattern in _WORTH_PARSING.items()),
        b"Extension(" in data and _is_setup_script(data),
    )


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
        if not before.strip():
            yield match, Location(path, data.count(b"\n", 0, match.start()) + 1), bool(before)
            most -= 1
            if not most:
                return
