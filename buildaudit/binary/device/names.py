"""Kernel names: demangling, and removing the parts that differ from build to build."""

import functools
import math
import os
import re
import signal
from collections import Counter
from collections.abc import Callable

from buildaudit.binary.optional import is_installed, needs_package

MAX_DEMANGLING_SECONDS = 0.1  # of CPU time for one name; a real one takes a thousandth of it

# The demangler recurses on the C stack, and each back-reference can double its output.
_SAFE_SYMBOL_BYTES = 1 << 12
_SAFE_NAME_BYTES = 1 << 28
_BACK_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,3}_")

# nvcc makes internal names unique with a hash of the source's path, and at times a process id.
_STATIC = re.compile(r"__nv_static_(\d{1,4})_")
_PRIVATE_SCOPE = re.compile(r"(\d{2,3})(_GLOBAL__N_|_INTERNAL)_(?:[0-9a-f]{8}_(\d{1,3})_)?")
_PLAIN_SCOPES = {"_GLOBAL__N_": "12_GLOBAL__N_1", "_INTERNAL": "9_INTERNAL"}
_CLANG_UNIT_HASH = re.compile(r"(?:\.|__)(?:intern|static|anon)(?:\.|__)[0-9a-f]{8,16}$")

_MAYBE_GENERATED = re.compile(r"^_ZT|[CD][0-2]E")
_DEVICE_RUNTIME = re.compile(r"_cuda_device_runtime_|^_Z\d+cnprt")


def stable_symbol(symbol: str) -> str:
    """`symbol` without what depends on where and when it was compiled."""
    if static := _STATIC.match(symbol):
        symbol = symbol[static.end() + int(static[1]) + 1 :] or symbol
    kept = []
    at = 0
    while scope := _PRIVATE_SCOPE.search(symbol, at):
        # The name before this one may end in a digit, which is then not part of the length.
        shortest = scope.end() - scope.start(2) + int(scope[3] or 0)
        digits = scope[1][-2:] if int(scope[1][-2:]) >= shortest else scope[1]
        kept += [symbol[at : scope.start(2) - len(digits)], _PLAIN_SCOPES[scope[2]]]
        at = scope.start(2) + max(int(digits), len(scope[2]))
    return _CLANG_UNIT_HASH.sub("", "".join(kept) + symbol[at:])


@functools.lru_cache(maxsize=1 << 16)
def demangle(symbol: str) -> str:
    """As in `tile(float*)`; the symbol itself where it is not a C++ name."""
    plain = stable_symbol(symbol)
    if not plain.startswith("_Z") or not plain.isascii() or not is_installed("pydemumble"):
        return plain
    import pydemumble

    if _is_safe(plain) or not hasattr(os, "fork"):
        name = pydemumble.demangle(plain)
    else:
        name = _in_a_child(pydemumble.demangle, plain)
    return str(name or plain).replace("_INTERNAL::", "")


def demangling_note() -> str:
    """Why C++ names are shown mangled; empty if they are not."""
    return "" if is_installed("pydemumble") else f"demangling names {needs_package('pydemumble')}"


def _is_safe(symbol: str) -> bool:
    if len(symbol) > _SAFE_SYMBOL_BYTES:
        return False
    uses = Counter(_BACK_REFERENCE.findall(symbol)).values()
    return len(symbol) * math.prod(count + 1 for count in uses) <= _SAFE_NAME_BYTES


def _in_a_child(function: Callable[[str], str], text: str) -> str:
    """The result, or nothing if `function` crashes or takes too long."""
    source, sink = os.pipe()
    child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_VIRTUAL, MAX_DEMANGLING_SECONDS)
            with open(sink, "wb") as pipe:
                pipe.write(function(text).encode())
            os._exit(0)
        finally:
            os._exit(1)
    os.close(sink)
    with open(source, "rb") as answer:
        result = answer.read().decode(errors="replace")
    return "" if os.waitpid(child, 0)[1] else result


def is_runtime(symbol: str) -> bool:
    """Whether it comes from NVIDIA's device runtime, which a user cannot rebuild."""
    return bool(_DEVICE_RUNTIME.search(symbol))


def is_written_in_source(symbol: str) -> bool:
    """False for what a compiler may make up, and so leave without lines even under -lineinfo:
    its helpers, which have C names, and thunks, constructors and destructors.
    """
    return symbol.startswith("_Z") and not _MAYBE_GENERATED.search(symbol)
