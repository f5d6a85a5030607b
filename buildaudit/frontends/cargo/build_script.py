"""Finds the C and CUDA that a build.rs compiles, and the flags that it passes."""

import bisect
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from buildaudit.frontends.cargo.statements import RustGuard, RustStatement, statements
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

MAX_FILE_BYTES = 1 << 20
_MAX_FLAGS = 500

_CONSTRUCTOR = re.compile(
    r"(?P<cc>\b(?:cc::)?Build::(?:new|default)\(\))"
    r"|(?P<forge>\b(?:KernelBuilder|bindgen_cuda::Builder)::(?:new|default)\(\))"
    r"|(?P<command>\bCommand::new\([^;]{0,80}?(?i:nvcc)[^()]{0,40}(?:\([^()]*\))?\))"
)
_BINDING = re.compile(r"\b(?:let|const|static|for)\s+(?:mut\s+|&)?(\w+)|\A\s*(\w+)\s*=(?!=)")
_RECEIVER = re.compile(r"(?<![\w.])(\w+)\s*\.\s*\w")
_LOAN = re.compile(r"[(,]\s*&mut (\w+)\s*[,)]")
_METHOD = re.compile(r"\.\s*(\w+)\(")
_FLAG_METHODS = {"flag", "flags", "flag_if_supported", "arg", "args", "push", "extend"}
_RUNS = {"compile", "try_compile", "compile_intermediates", "build_ptx", "build_lib"}
_RUNS |= {"status", "output", "spawn"}
_ARGUMENT_TOKEN = re.compile(r'"((?:[^"\\]|\\.)*)"|(?<![\w.:])([A-Za-z_]\w*)(?![\w!:])')


class ScriptFlag(NamedTuple):
    word: Word
    guards: tuple[RustGuard, ...]  # those that the compiler is not under too


class ScriptCompiler:
    """A builder of the cc, cudaforge or bindgen_cuda crate, or nvcc run as a `Command`."""

    def __init__(
        self,
        kind: Literal["cc", "forge", "command"],
        place: Location,
        guards: tuple[RustGuard, ...],
    ) -> None:
        self.kind = kind
        self.location = place
        self.guards = guards
        self.is_cuda = kind != "cc"
        self.is_run = False
        self.only_ptx = False
        self.flags: list[ScriptFlag] = []
        self.settings: list[tuple[str, ScriptFlag]] = []  # cc's `debug` and `opt_level`
        self.insertion: tuple[int, int] | None = None  # a line and column for one more call


class BuildScript:
    def __init__(self, path: str) -> None:
        self.path = path
        self.source = filesystem.read_text(path, MAX_FILE_BYTES)
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", self.source))]
        self._builders: dict[str, ScriptCompiler] = {}  # by variable
        self._lists: dict[str, list[ScriptFlag]] = {}
        self._all: list[ScriptCompiler] = []
        self.names_cuda_source: Location | None = None
        for statement in statements(self.source):
            self._read(statement)
        self.compilers = [compiler for compiler in self._all if compiler.is_run]

    def location_at(self, offset: int) -> Location:
        return Location(self.path, bisect.bisect_right(self._line_starts, offset))

    def _read(self, statement: RustStatement) -> None:
        text = statement.text
        if "rerun-if" not in text and (named := re.search(r'\.cu"|\bCudaBuilder::', text)):
            self.names_cuda_source = self.names_cuda_source or self.location_at(
                statement.start + named.start()
            )
        binding = _BINDING.search(statement.code)
        variable = (binding[1] or binding[2]) if binding else ""
        self._note_loans(statement)
        compiler = self._compiler_in(statement)
        if compiler and "get_compiler" not in text:  # which only probes it
            if variable:
                self._builders[variable] = compiler
            for name, start, end in _method_calls(statement.code):
                self._apply(compiler, name, statement, start, end)
        elif binding:
            self._builders.pop(variable, None)
            self._lists[variable] = self._flags_in(statement, binding.end(), len(text), False)
        elif (receiver := _RECEIVER.search(statement.code)) and receiver[1] in self._lists:
            for name, start, end in _method_calls(statement.code):
                if name.startswith(("push", "extend")):
                    self._lists[receiver[1]] += self._flags_in(statement, start, end, True)
                    del self._lists[receiver[1]][_MAX_FLAGS:]

    def _note_loans(self, statement: RustStatement) -> None:
        """A function that borrows a builder may give it any flag."""
        for loan in _LOAN.finditer(statement.code):
            if compiler := self._builders.get(loan[1]):
                place = self.location_at(statement.start + loan.start())
                unknown = Unknown(place, f"what this call does to `{loan[1]}` is not followed")
                compiler.flags.append(ScriptFlag(Word("{unknown}", place, unknown=unknown), ()))

    def _compiler_in(self, statement: RustStatement) -> ScriptCompiler | None:
        made = _CONSTRUCTOR.search(statement.text)
        receivers = (found[1] for found in _RECEIVER.finditer(statement.code))
        known = next((self._builders[name] for name in receivers if name in self._builders), None)
        # A builder that a helper function returned shows itself by this call.
        made = made or (None if known else re.search(r"(?P<cc>)\.cuda\(true\)", statement.code))
        if not made:
            return known
        kind: Literal["cc", "forge", "command"] = "cc"
        if made.lastgroup != "cc":
            kind = "forge" if made.lastgroup == "forge" else "command"
        compiler = ScriptCompiler(
            kind, self.location_at(statement.start + made.start()), statement.guards
        )
        if kind == "forge":
            compiler.insertion = self._position(statement.start + made.end())
        if not made["cc"] and kind == "cc" and (receiver := _RECEIVER.search(statement.code)):
            self._builders[receiver[1]] = compiler
        self._all.append(compiler)
        return compiler

    def _apply(
        self, compiler: ScriptCompiler, method: str, statement: RustStatement, start: int, end: int
    ) -> None:
        argument = statement.text[start:end].strip()
        guards = tuple(guard for guard in statement.guards if guard not in compiler.guards)
        if method in _FLAG_METHODS:
            for word, own in self._flags_in(statement, start, end, True):
                compiler.flags.append(
                    ScriptFlag(word, tuple(g for g in own if g not in compiler.guards))
                )
            del compiler.flags[_MAX_FLAGS:]
            if compiler.kind == "command" and not compiler.insertion and not guards:
                compiler.insertion = self._position(
                    statement.start + statement.code.rindex(".", 0, start)
                )
        elif method in ("debug", "opt_level", "opt_level_str"):
            word = Word(
                argument.strip('"') if method != "debug" else argument,
                self.location_at(statement.start + start),
            )
            compiler.settings.append((method.removesuffix("_str"), ScriptFlag(word, guards)))
        elif method == "cuda" and argument != "false":
            compiler.is_cuda, compiler.guards = True, statement.guards
            compiler.insertion = self._position(statement.start + end + 1)
        elif method in _RUNS:
            texts = {flag.word.text for flag in compiler.flags}
            compiler.is_run = texts.isdisjoint(
                ("--version", "-V", "--list-gpu-code", "--list-gpu-arch")
            )
            compiler.only_ptx = method == "build_ptx"

    def _flags_in(
        self, statement: RustStatement, start: int, end: int, is_argument: bool
    ) -> list[ScriptFlag]:
        """The strings in this span, and the flags that its variables hold."""
        flags: list[ScriptFlag] = []
        for token in _ARGUMENT_TOKEN.finditer(statement.text, start, end):
            place = self.location_at(statement.start + token.start())
            if token[1] is not None:
                unknown = (
                    Unknown(place, "a part of this flag is computed", False)
                    if "{" in token[1]
                    else None
                )
                if is_argument or token[1].startswith("-"):
                    flags.append(
                        ScriptFlag(Word(token[1], place, unknown=unknown), statement.guards)
                    )
            elif self._lists.get(token[2]):
                inherited = self._lists[token[2]][: _MAX_FLAGS - len(flags)]
                flags += [
                    flag._replace(guards=(*flag.guards, *statement.guards)[-20:])
                    for flag in inherited
                ]
            elif is_argument and not flags:
                could_supply = bool(re.search(r"(?i)flags?\b|\bargs?\b|opt|extra", token[2]))
                unknown = Unknown(place, f"the value of `{token[2]}` is not known", could_supply)
                flags.append(
                    ScriptFlag(Word("{unknown}", place, unknown=unknown), statement.guards)
                )
        return flags

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect.bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1]


def _method_calls(code: str) -> Iterator[tuple[str, int, int]]:
    """The name of each call of a chain, and the span of its arguments."""
    position = 0
    while call := _METHOD.search(code, position):
        depth, position = 1, len(code)
        for bracket in re.compile(r"[()]").finditer(code, call.end()):
            depth += 1 if bracket[0] == "(" else -1
            if not depth:
                position = bracket.start()
                break
        yield call[1], call.end(), position
