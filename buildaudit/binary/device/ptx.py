"""PTX: the text that the driver compiles at start-up where no cubin fits the GPU."""

import math
import re
from collections.abc import Iterator
from sys import intern
from typing import NamedTuple

from buildaudit.binary.device.calls import reaching
from buildaudit.binary.device.names import is_runtime
from buildaudit.binary.device.toolkits import disables_optimization
from buildaudit.errors import InputError
from buildaudit.model.device import Image, Kernel

MAX_FUNCTIONS = 1 << 20

_COMMENT = rb"//[^\r\n]*(?![^\r\n])|/\*[^*]*\*+(?:[^/*][^*]*\*+)*/"
_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|%s)*\.version\s+\d+\.\d+\s" % _COMMENT)
_STRING_OR_COMMENT = re.compile(rb'("[^"\r\n]*")|//[^\r\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_TARGET = re.compile(rb"\.target\s+(?:sm|compute)_(\d{2,3}[af]?)((?:\s*,\s*\w+){0,8})")
_TARGET_WITHIN_BYTES = 1 << 16

# Each starts with a literal, which lets `re` skip to it: a library's PTX runs to 100 MB.
_KEYWORDS = (re.compile(rb"\.entry(?=\s)"), re.compile(rb"\.func(?=[\s(])"))
_NAME = re.compile(
    rb"\s*(?:\.attribute\s*\((?:[^()]|\([^()]*\))*\)\s*)?(?:\([^()]*\)\s*)?([\w$%]+)"
)
_BODY_OR_END = re.compile(rb'\{|(?<!");')  # `.pragma "...";` may come before a body
_LOCATION = re.compile(rb"\.loc\s+(\d+)[^\r\n]*")
_FILE = re.compile(rb'\.file\s+(\d+)\s+"([^"\r\n]*)"')
_HEADER = re.compile(rb"\.(?:h|hh|hpp|cuh|inl)$")
_DEBUG_SECTION = re.compile(rb"\.section\s+\.debug_")
_PRINTF = re.compile(rb"vprintf")
_CALL = re.compile(rb"call(?:\.uni)?\s+(?:\([^()]*\)\s*,\s*)?([\w$%]+)")
_THREADS = re.compile(rb"\.(?:max|req)ntid\s+(\d{1,9}(?:\s*,\s*\d{1,9}){0,2})")


class PtxFunction(NamedTuple):
    symbol: str
    is_kernel: bool
    header: memoryview  # from its name to its body
    body: memoryview  # and whatever is declared before the next function


def is_ptx(head: bytes | memoryview) -> bool:
    return bool(_START.match(head[:_TARGET_WITHIN_BYTES]))


def without_comments(text: memoryview) -> memoryview:
    return memoryview(_STRING_OR_COMMENT.sub(lambda match: match[1] or b" ", text))


def functions(text: memoryview, path: str) -> Iterator[PtxFunction]:
    """Those that `text` defines. Its comments must be empty, as a fatbin's are."""
    keywords = []
    for pattern in _KEYWORDS:
        for match in pattern.finditer(text):
            keywords.append((match.start(), match.end(), pattern is _KEYWORDS[0]))
            if len(keywords) > MAX_FUNCTIONS:
                raise InputError(path, f"more functions than the limit of {MAX_FUNCTIONS:,}")
    keywords.sort()
    ends = [start for start, _, _ in keywords[1:]] + [len(text)]
    for (_, start, is_kernel), end in zip(keywords, ends, strict=False):
        name = _NAME.match(text, start, end)
        opening = name and _BODY_OR_END.search(text, name.end(), end)
        if name and opening and opening[0] == b"{":
            header, body = text[name.end() : opening.start()], text[opening.start() : end]
            yield PtxFunction(intern(name[1].decode()), is_kernel, header, body)
        elif not opening and end == len(text):
            raise InputError(path, "cut off or damaged: its last PTX function has no body")


def read_ptx(text: memoryview, options: str, path: str) -> Image:
    target = _TARGET.search(text[:_TARGET_WITHIN_BYTES])
    if not target:
        raise InputError(path, "cut off or damaged: the PTX names no target")
    defined = list(functions(text, path))
    if defined and _is_unclosed(bytes(defined[-1].body)):
        raise InputError(path, "cut off or damaged: its last PTX function does not end")
    source = _FILE.search(text)
    with_lines = {f.symbol for f in defined if source and _LOCATION.search(f.body)}
    debug = b"debug" in target[2] or disables_optimization(options)
    printing = reaching(["vprintf"] if _PRINTF.search(text) else [], _calls(defined))
    own = [f for f in defined if not is_runtime(f.symbol)]
    lacking = any(f.is_kernel and f.symbol not in with_lines for f in own)
    return Image(
        "ptx",
        f"sm_{target[1].decode()}",
        has_code=bool(own),
        lineinfo=not lacking and bool(with_lines),
        debug=debug,
        lineinfo_size=_line_bytes(text) if source else 0,
        source=_main_source(text, own) if source else "",
        kernels=tuple(
            Kernel(
                f.symbol,
                lineinfo=f.symbol in with_lines,
                max_threads=_max_threads(f.header),
                printf=f.symbol in printing,
                debug=debug,
            )
            for f in defined
            if f.is_kernel
        ),
    )


def _main_source(text: memoryview, defined: list[PtxFunction]) -> str:
    """The file where a kernel starts. `.file 1` is often one of the toolkit's headers."""
    files = dict(_FILE.findall(text))
    kernels_first = sorted(defined, key=lambda function: not function.is_kernel)
    starts = filter(None, (_LOCATION.search(function.body) for function in kernels_first))
    names = [*(files[start[1]] for start in starts if start[1] in files), *files.values()]
    name: bytes = min(names, key=lambda name: bool(_HEADER.search(name)))
    return name.decode(errors="surrogateescape")


def _is_unclosed(body: bytes) -> bool:
    return body.count(b"{") > body.count(b"}")


def _calls(defined: list[PtxFunction]) -> Iterator[tuple[str, str]]:
    for function in defined:
        for callee in _CALL.findall(function.body):
            yield function.symbol, callee.decode()


def _max_threads(header: memoryview) -> int | None:
    bound = _THREADS.search(header)
    return math.prod(map(int, bound[1].split(b","))) if bound else None


def _line_bytes(text: memoryview) -> int:
    sections = _DEBUG_SECTION.search(text)
    end = sections.start() if sections else len(text)
    return len(text) - end + sum(m.end() - m.start() for m in _LOCATION.finditer(text, 0, end))
