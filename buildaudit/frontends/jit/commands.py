"""Each JIT kernel as the nvcc command that would compile it alike."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from buildaudit import jit
from buildaudit.frontends.jit.scan import JitSetting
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
                reason = f"whether `{setting.name}` is set is not known"
                unresolved = Unknown(setting.location, reason)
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
