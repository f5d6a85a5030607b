"""Which of a file's functions the user compiled, and which came with the toolchain.

A static runtime can outnumber a program's own functions a hundred to one, and was built with
other flags, so every verdict is taken over the user's functions alone.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from buildaudit.binary.elf import runtime_names as names
from buildaudit.binary.elf.code import Code
from buildaudit.binary.elf.functions import Function, Functions
from buildaudit.binary.elf.linkage import Linkage

_CUDART = "the CUDA runtime"
_RUST = "the Rust library"
# Measured on CUDA 12.2 to 13.5, where the run grows from 1,350 functions to 1,570, and the layer
# from 230 to 290. Little is ever linked after it, so its limit leaves room for more.
_CUDART_RUN = 400
_CUDART_OS_LAYER = 400  # built without frame pointers on x86-64
_DEVICE_RUNTIME_FUNCTIONS = 33  # libcudadevrt's, which are linked just before cudart
_CUDART_INITIALIZER_BYTES = 24  # the layer's, which the linker moves to the front
_BEFORE_USERS_CODE = ("_start", "frame_dummy")
_FEWEST_MARKS = 8
_RUST_ENTRY = "2rt19lang_start_internal"
_LAUNCHED_KERNEL = re.compile(r"_ZL?(\d+)(?=__device_stub_)")


class Ownership(NamedTuple):
    own: list[Function]
    # Without symbols a runtime is known to be there, but not where: these may be its or the user's.
    doubtful: Sequence[Function] = ()
    runtimes: tuple[str, ...] = ()  # those that are among `doubtful`

    @property
    def has_rust_library(self) -> bool:
        return _RUST in self.runtimes


def classify_functions(
    functions: Functions, linkage: Linkage, code: Code, named: bool
) -> Ownership:
    """`named` is whether local functions have names."""
    items = functions.items
    if not named:
        main = code.main_address()
        items = [f._replace(name="main") if f.start == main else f for f in items]
    startup = {
        f.start for f in items if names.STARTUP.match(f.name) or (not f.name and code.is_startup(f))
    }
    if names.RUNTIME_LIBRARY.match(linkage.soname):
        return Ownership([f for f in items if f.start not in startup])
    foreign = _foreign(items) | startup
    if linkage.elf.segments:  # an object is all its author's
        linked = _linked_runtimes(items, functions.weight, linkage.is_static)
        foreign.update(items[index].start for index in linked)
    rest = [f for f in items if f.start not in foreign]
    runtimes = () if named else tuple(_static_runtimes(linkage))
    if runtimes == (_CUDART,):
        # GNU linkers put every file's constructors, cudart's too, before the entry point.
        rest = [f for f in rest if f.name or f.start >= linkage.elf.entry]
        return _without_cudart(rest, code, functions.weight, linkage.has_text(b"memset_3d_device"))
    if runtimes and linkage.has_sanitizer_runtime:  # it exports half of libc's names
        rest = [f if f.name == "main" else f._replace(name="") for f in rest]
    return _with_unnamed_doubtful(rest, runtimes) if runtimes else Ownership(rest)


def _foreign(items: Sequence[Function]) -> set[int]:
    # nvcc gives each kernel a host function that only calls the kernel's stub.
    launchers: set[str] = set()
    for function in items:
        if stub := _LAUNCHED_KERNEL.match(function.name):
            kernel = function.name[stub.end() :][: int(stub[1])].removeprefix("__device_stub_")
            launchers.update((kernel, kernel[1:]))
    launchers.discard("")
    if any(_RUST_ENTRY in function.name for function in items):
        launchers.add("main")  # rustc's own, which only calls the user's and has no lines
    return {
        function.start
        for function in items
        if function.name in launchers
        or names.FOREIGN.match(function.name)
        or (function.unit and names.RUNTIME_SOURCE.search(function.unit.name))
    }


def _linked_runtimes(items: Sequence[Function], weight: float, is_static: bool) -> set[int]:
    """The indexes of the functions that came from runtime libraries."""
    # The user's code follows the start-up code, so no run reaches across that, or across main.
    startup = [index for index, function in enumerate(items) if function.name in _BEFORE_USERS_CODE]
    walls = {*startup, *(index for index, function in enumerate(items) if function.name == "main")}
    marks: dict[names.Runtime, list[int]] = {}
    for index, function in enumerate(items):
        if mark := names.MARK.match(function.name):
            marks.setdefault(names.RUNTIMES[(mark.lastindex or 1) - 1], []).append(index)
    taken: set[int] = set()
    for runtime, indexes in marks.items():
        # A program may well define one or two of a runtime's functions itself.
        if len(indexes) * weight >= _FEWEST_MARKS:
            taken.update(_runs(items, indexes, runtime, weight, walls))
    front = min(startup, default=0)
    if taken:  # GNU linkers gather every file's cold and start-up functions in front
        taken.update(index for index in range(front) if not _is_users_cpp(items[index].name))
    if is_static:  # nothing is linked after libc
        after = range(max(walls, default=0) + 1, len(items))
        libc = next((index for index in after if names.LIBC.match(items[index].name)), len(items))
        taken.update(range(libc, len(items)))
    return _with_edges(items, taken) - walls


def _runs(
    items: Sequence[Function],
    marks: list[int],
    runtime: names.Runtime,
    weight: float,
    walls: set[int],
) -> Iterator[int]:
    """A linker keeps each library's functions together, so what lies between its marks is its."""
    yield from marks
    for first, last in pairwise(marks):
        between = range(first, last)
        plain = sum(not names.FOREIGN.match(items[index].name) for index in between)
        if plain <= runtime.most_apart / weight + _FEWEST_MARKS and walls.isdisjoint(between):
            yield from (i for i in between if runtime.is_whole or not _is_users_cpp(items[i].name))


def _with_edges(items: Sequence[Function], taken: set[int]) -> set[int]:
    for index in list(taken):
        for step in (-1, 1):
            beside = index + step
            while 0 <= beside < len(items) and beside not in taken and _is_edge(items[beside]):
                taken.add(beside)
                beside += step
    return taken


def _is_edge(function: Function) -> bool:
    if function.file.endswith(".o"):  # the linker's name for an object that names no source
        return True
    return bool(names.EDGE.match(function.name) or names.FOREIGN.match(function.name))


def _is_users_cpp(name: str) -> bool:
    """The runtimes' C++ functions are all static, or in namespaces of their own."""
    hidden = name.startswith(("_ZL", "_ZZ", "_ZT")) or "_GLOBAL__N_" in name or "__" in name[:12]
    return name.startswith("_Z") and not hidden


def _static_runtimes(linkage: Linkage) -> Iterator[str]:
    """The runtimes in a file that has no symbols to show them."""
    if linkage.is_static:
        yield "the C library"
    if linkage.has_text(b"N10__cxxabiv117__class_type_infoE"):
        yield "the C++ library"
    elif linkage.elf.section(".gcc_except_table") and _has_unwinder(linkage.imports):
        yield "the C++ unwinder"
    if linkage.has_text(b"cudaErrorMissingConfiguration") and linkage.has_text(b"libcuda.so"):
        yield _CUDART
    if linkage.has_text(b"/rustc/"):
        yield _RUST
    if linkage.has_coverage_runtime:
        yield "the coverage runtime"
    if linkage.has_sanitizer_runtime:
        yield "the sanitizer runtime"


def _has_unwinder(imports: frozenset[str]) -> bool:
    finds_tables = not imports.isdisjoint(("dl_iterate_phdr", "_dl_find_object"))
    return finds_tables and "_Unwind_Resume" not in imports


def _without_cudart(
    items: list[Function], code: Code, weight: float, has_device_runtime: bool
) -> Ownership:
    """cudart is one object: a long run of functions that keep frame pointers, then its OS layer."""
    omitting = [
        i for i, function in enumerate(items) if code.keeps_frame_pointer(function) is False
    ]
    ends = omitting if code.is_x86 else [*omitting, len(items)]
    start, end = max(pairwise([-1, *ends]), key=lambda run: run[1] - run[0], default=(0, 0))
    if (end - start) * weight < _CUDART_RUN:
        return _with_unnamed_doubtful(items, (_CUDART,))
    after = end + math.ceil(_CUDART_OS_LAYER / weight) if code.is_x86 else end
    before = start - math.ceil(_DEVICE_RUNTIME_FUNCTIONS / weight) if has_device_runtime else start
    own = [
        function
        for index, function in enumerate(items)
        if function.name
        or (not before < index < after and function.size > _CUDART_INITIALIZER_BYTES)
    ]
    return Ownership(own, [f for f in items[start + 1 : end] if not f.name], (_CUDART,))


def _with_unnamed_doubtful(items: list[Function], runtimes: tuple[str, ...]) -> Ownership:
    return Ownership([f for f in items if f.name], [f for f in items if not f.name], runtimes)
