"""Each JIT kernel as the nvcc command that would compile it alike."""

import ast
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from buildaudit import jit
from buildaudit.frontends.jit.calls import JitCall, find_calls
from buildaudit.frontends.jit.scan import JitSetting
from buildaudit.frontends.jit.slicing import ModuleSlicer
from buildaudit.frontends.python.commands import is_nvcc, lost_flags, words_of
from buildaudit.frontends.python.edits import argument
from buildaudit.frontends.python.evaluation import finished_run
from buildaudit.frontends.python.expressions import UNKNOWN_KEYWORDS
from buildaudit.frontends.python.values import Fork, ScriptScope, UnknownValue
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location, Unknown


def kernel_command(system: jit.JitSystem, place: Location, flags: Sequence[Word]) -> Command:
    words = (Word("nvcc"), Word("-cubin"), Word("<kernel>.cu"), *flags)
    return Command(words, posixpath.dirname(place.path), place, f"{system.name} kernels")


def flags_from_settings(system: jit.JitSystem, settings: Sequence[JitSetting]) -> Iterator[Word]:
    """What the system passes by default, and for the variables and options that are set."""
    if not system.advice:
        yield Word("-lineinfo", via=system.name)
    values = {setting.name: setting.value or "" for setting in settings}
    for setting in {setting.name: setting for setting in settings}.values():
        if flag := _flag_for(system, setting, values):
            unresolved = None
            if setting.location and (setting.is_conditional or setting.value is None):
                unresolved = Unknown(
                    setting.location, f"whether `{setting.name}` is set is not known"
                )
            via = f"`{setting.name}={setting.value}`"
            yield Word(flag, setting.location, via=via, unresolved_condition=unresolved)


def _flag_for(system: jit.JitSystem, setting: JitSetting, values: Mapping[str, str]) -> str:
    if setting.value is not None and not jit.is_on(setting.value):
        return ""
    if setting.name == ("lineinfo" if system is jit.WARP else system.lineinfo_variable):
        return "-lineinfo"
    if system is jit.WARP and setting.name == "mode":
        return "" if setting.value == "release" else "--device-debug"
    harmful = (each for each in system.harmful_variables if each.unless_set not in values)
    return next((each.flag for each in harmful if each.name == setting.name), "")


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
        self.lost = lost_flags(self.script, built) if built else []

    def _read_call(self, call: JitCall) -> None:
        function, node = call
        place = Location(self.script.main.path, node.lineno)
        if not isinstance(node, ast.Call):
            self.commands.append((function.system, kernel_command(function.system, place, ())))
        elif function.options or function.switches:
            options = (
                argument(node, function.options, function.position) if function.options else None
            )
            keywords = [k for k in node.keywords if k.arg in (*function.switches, None)]
            for scope in self._slicer.scopes_at(node, [*filter(None, [options]), *keywords]):
                flags = self._flags(call, options, keywords, scope)
                self.commands.append(
                    (function.system, kernel_command(function.system, place, flags))
                )
        else:
            for scope in self._slicer.scopes_at(node, [node]):
                self.script.evaluate(node, scope)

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
