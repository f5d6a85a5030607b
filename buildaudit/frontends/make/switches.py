"""Finds the variables that would turn on GPU code, or add profiling flags."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.flags.programs import COMPILERS, find_program
from buildaudit.frontends.make.branches import Arm
from buildaudit.frontends.make.expression import as_written
from buildaudit.frontends.make.invocation import MakeArgument, MakeRun
from buildaudit.frontends.make.makefile import Makefile
from buildaudit.frontends.shell.text import plain
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location

HARMFUL_FLAGS = frozenset(("-s", "-Wl,-s", "-Wl,--strip-all", "-G", "-g0", "-fomit-frame-pointer"))

_OPPOSITE = {"0": "1", "": "1", "n": "y", "no": "yes", "off": "on", "false": "true"}
_OPPOSITE |= {off.upper(): on.upper() for off, on in _OPPOSITE.items()}
_OPPOSITE |= {"No": "Yes", "Off": "On", "False": "True"}
_TURNED_OFF = {on: off for off, on in _OPPOSITE.items() if off}
_GPU_NAME = r"(?i)cuda|gpu|(?<![a-z])hip|rocm|nvcc|cublas|nvidia"
_GPU_TEXT = r"(?i:nvcc|hipcc)|\.cu\b"
_NOT_A_SWITCH = r"(?i)^(?:no|without|disable|skip)|_(?:no|off)$|home|path|dir|root|flags|arch|vers"
_REFERENCE = r"\$[({](\w+)[)}]"


class VariableOverride(NamedTuple):
    """NAME=VALUE that a user could give to make."""

    name: str
    value: str
    location: Location

    def __str__(self) -> str:
        return f"{self.name}={self.value}"

    def applied_to(self, run: MakeRun) -> MakeRun:
        setting = MakeArgument(self.name, "=", (Word(self.value),))
        return run._replace(settings=(*run.settings, setting))


def gpu_overrides(makefiles: Iterable[Makefile]) -> list[VariableOverride]:
    """Settings that look as if they turn GPU code on, the likeliest first."""
    switches = []
    for makefile in makefiles:
        for arm, lines in [*_skipped_text(makefile), *((arm, "") for arm in makefile.undecided)]:
            switch = _override_for(arm, makefile)
            if switch and (re.search(_GPU_NAME, str(switch)) or re.search(_GPU_TEXT, lines)):
                switches.append(switch)
        for name, variable in makefile.expander.globals.items():
            if variable.origin == "file" and variable.defined_at and re.search(_GPU_NAME, name):
                value = plain(as_written(variable.body)).strip()
                if value and value in _OPPOSITE:
                    switches.append(VariableOverride(name, _OPPOSITE[value], variable.defined_at))
    switches = [switch for switch in switches if not re.search(_NOT_A_SWITCH, switch.name)]
    switches.sort(key=lambda switch: (not re.search(_GPU_NAME, str(switch)), len(switch.name)))
    first: dict[str, VariableOverride] = {}
    return [switch for switch in switches if first.setdefault(str(switch), switch) is switch]


def profiling_overrides(makefile: Makefile) -> list[VariableOverride]:
    """Settings that guard a profiling flag, but for those that plainly make a debug build."""
    switches = [
        _override_for(arm, makefile)
        for arm, lines in _skipped_text(makefile)
        if is_profiling_flag(lines) and not re.search(r"-O0|-G\b|-fsanitize|coverage", lines)
    ]
    return [*filter(None, switches), *_inline_overrides(makefile)]


def opt_outs(makefile: Makefile, guards: Iterable[str]) -> list[VariableOverride]:
    """Settings under which the arms with these guards are not taken."""
    arms = filter(None, map(makefile.arms.get, guards))
    switches = (_override_for(arm._replace(is_else=not arm.is_else), makefile) for arm in arms)
    return list(filter(None, switches))


def flags_of(commands: Iterable[Command]) -> dict[str, None]:
    """The distinct flags that compilers get, in order."""
    flags: dict[str, None] = {}
    for command in commands:
        launched = find_program(command)
        if launched.program in COMPILERS:
            for word in launched.arguments:
                flags |= dict.fromkeys(text for text in word.text.split() if text.startswith("-"))
    return {flag: None for flag in flags if flag not in ("-Xcompiler", "--compiler-options")}


def _skipped_text(makefile: Makefile) -> list[tuple[Arm, str]]:
    arms: dict[int, tuple[Arm, list[str]]] = {}
    for arm, lines in makefile.skipped:
        arms.setdefault(id(arm), (arm, []))[1].extend(lines)
    return [(arm, re.sub("#.*", "", "\n".join(lines))) for arm, lines in arms.values()]


def _inline_overrides(makefile: Makefile) -> Iterator[VariableOverride]:
    """From `$(if $(PROFILE),-lineinfo)`."""
    for variable in makefile.expander.globals.values():
        if variable.recursive and variable.defined_at:
            text = plain(as_written(variable.body))
            for match in re.finditer(rf"\$\(if {_REFERENCE},([^,()]*)", text):
                if is_profiling_flag(match[2]) and _is_settable(match[1], makefile):
                    yield VariableOverride(match[1], "1", variable.defined_at)


def _override_for(arm: Arm, makefile: Makefile) -> VariableOverride | None:
    """The setting under which `arm` would be read."""
    conditional = arm.conditional
    sides = [plain(as_written(operand)).strip().strip("\"'") for operand in conditional.operands]
    wants_equal = conditional.keyword.startswith("ifn") == arm.is_else
    if len(sides) == 1:
        name, value = sides[0], "1" if wants_equal else None
    elif len(sides) == 2:
        subject, literal = sorted(sides, key=lambda side: "$" not in side)
        reference = re.search(_REFERENCE, subject)
        if not reference or "$" in literal or "shell" in subject or "wildcard" in subject:
            return None
        name = reference[1]
        member = re.match(r"\$\((?:filter|findstring) +([\w.-]+)", subject)
        if member and not literal:
            value = None if wants_equal else member[1]
        else:
            value = literal if wants_equal else _OPPOSITE.get(literal) or _TURNED_OFF.get(literal)
    else:
        return None
    if not value or not re.fullmatch(r"[\w.+-]+", value) or not _is_settable(name, makefile):
        return None
    return VariableOverride(name, value, arm.location)


def _is_settable(name: str, makefile: Makefile) -> bool:
    """Whether it is the user's to choose: not worked out by the makefile, nor chosen already."""
    if not name.isidentifier() or name in ("OS", "OSTYPE", "MAKECMDGOALS", "MSYSTEM", "CI"):
        return False
    variable = makefile.expander.globals.get(name)
    if variable is None or variable.unresolved_condition:  # then it may well be undefined
        return True
    body = as_written(variable.body)
    value = plain(body).strip()
    is_probed = "$" in value or value in ("Linux", "x86_64") or any(w.unknown for w in body)
    return variable.origin == "file" and not is_probed
