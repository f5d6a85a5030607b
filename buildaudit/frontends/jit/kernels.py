"""Evaluates the options of the calls that compile kernels."""

import ast
from functools import partial

from buildaudit import jit
from buildaudit.frontends.jit.calls import JitCall, find_calls
from buildaudit.frontends.jit.commands import kernel_command
from buildaudit.frontends.jit.slicing import ModuleSlicer
from buildaudit.frontends.python.commands import is_nvcc, words_of
from buildaudit.frontends.python.edits import argument
from buildaudit.frontends.python.evaluation import finished_run
from buildaudit.frontends.python.expressions import UNKNOWN_KEYWORDS
from buildaudit.frontends.python.lost_flags import lost_flags
from buildaudit.frontends.python.values import Fork, ScriptScope, UnknownValue
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location

_UNRELATED_KEYWORDS = ("extra_include_paths", "build_directory", "verbose", "functions")


class KernelReader:
    """The kernels of one file that are compiled by a call with options."""

    def __init__(self, slicer: ModuleSlicer) -> None:
        self.commands: list[tuple[jit.JitSystem, Command]] = []
        self.script = slicer.script
        self._slicer = slicer
        for call in find_calls(slicer.tree):
            self.script.guarded(partial(self._read_call, call))
        built = finished_run(self.script).commands
        for command in built:
            is_torch = any(word.via == "torch" for word in command.words)
            if is_torch or is_nvcc(command):
                self.commands.append((jit.TORCH_LOAD if is_torch else jit.NVCC, command))
        self.lost = lost_flags(self.script, built)

    def _read_call(self, call: JitCall) -> None:
        (system, _, keyword, position, switches), node = call
        place = Location(self.script.main.path, node.lineno)
        if not isinstance(node, ast.Call):
            self.commands.append((system, kernel_command(system, place, ())))
        elif keyword or switches:
            options = argument(node, keyword, position) if keyword else None
            keywords = [each for each in node.keywords if each.arg in (*switches, None)]
            for scope in self._slicer.scopes_at(node, [*filter(None, [options]), *keywords]):
                flags = self._flags(call, options, keywords, scope)
                self.commands.append((system, kernel_command(system, place, flags)))
        else:  # the evaluator's own model of it starts the compiler
            keywords = [each for each in node.keywords if each.arg not in _UNRELATED_KEYWORDS]
            trimmed = ast.copy_location(ast.Call(node.func, node.args, keywords), node)
            # Most calls of `subprocess` do not run nvcc, so their callers are not looked for.
            for scope in self._slicer.scopes_at(
                node, [trimmed], with_callers=system is not jit.NVCC
            ):
                self.script.evaluate(trimmed, scope)

    def _flags(
        self,
        call: JitCall,
        options: ast.expr | None,
        keywords: list[ast.keyword],
        scope: ScriptScope,
    ) -> list[Word]:
        script, function = self.script, call.function
        script.move_to(call.node, scope)
        given = script.keywords(keywords, scope)
        value = script.evaluate(options, scope) if options else given.get(function.options)
        flags = words_of([value])
        if isinstance(rest := given.get(UNKNOWN_KEYWORDS), UnknownValue) and not options:
            flags += words_of([rest])
        lines = {keyword.arg: keyword.lineno for keyword in keywords}
        for name, flag in function.switches.items():
            verdict = script.state.truth(given.get(name), partial(str, name))
            if verdict:
                place = Location(script.main.path, lines.get(name, call.node.lineno))
                unresolved = verdict.if_true if isinstance(verdict, Fork) else None
                flags.append(
                    Word(flag, place, via=f"`{name}=True`", unresolved_condition=unresolved)
                )
        return flags
