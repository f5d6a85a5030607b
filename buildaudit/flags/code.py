"""The settings of a compilation that shape its machine code, in a form that can be compared."""

import re

from buildaudit.flags.arch import built_for, describe
from buildaudit.flags.kinds import without_carrier
from buildaudit.flags.steps import Compilation
from buildaudit.flags.tokenizer import Option

_LONG_NAMES = {"dlink-time-opt": "dlto", "relocatable-device-code": "rdc"}
_LEVELS = {"": "1", "4": "3"}
_NEGATION = re.compile(r"^([fm])no-")

CodeSettings = dict[str, tuple[str, Option]]  # by what is set: its value, and the flag


def code_settings(step: Compilation) -> CodeSettings:
    """Later flags replace earlier ones, and equal spellings get equal values."""
    settings: CodeSettings = {}
    _collect(settings, step.options.host, "")
    if step.device:
        device = step.options.device
        _collect(settings, [option for option in device if option.meaning == "code"], "")
        _collect(settings, step.options.ptxas, "ptxas ")
        for code, option in built_for(device).items():
            settings[f"arch {describe(code)}"] = ("", option._replace(spelling=describe(code)))
    if settings.get("optimize", ("",))[0] == "0":
        del settings["optimize"]
    if settings.get("ptxas optimize", ("",))[0] == "3":
        del settings["ptxas optimize"]
    return settings


def _collect(settings: CodeSettings, options: list[Option], scope: str) -> None:
    for option in options:
        if option.meaning == "optimize":
            settings[f"{scope}optimize"] = (_LEVELS.get(option.value, option.value), option)
        elif option.meaning == "define":
            name, equals, value = option.value.partition("=")
            settings[f"define {name}"] = (value if equals else "1", option)
        elif option.meaning == "undefine":
            settings.pop(f"define {option.value}", None)
        elif option.meaning in ("code", "target") and "unwind-tables" not in option.value:
            name, value = _name_and_value(option)
            settings[scope + name] = (value, option)


def _name_and_value(option: Option) -> tuple[str, str]:
    flag = without_carrier(option.spelling)
    if flag.startswith("-gpu="):  # a list, of which this option is one item
        return f"gpu {option.value}", ""
    flag = flag.replace("-C ", "-C", 1)
    name, _, value = flag.lstrip("-").replace(" ", "=", 1).partition("=")
    if name in ("param", "mllvm"):  # each names a setting of its own
        inner, _, value = value.partition("=")
        return f"{name} {inner}", value
    positive = _NEGATION.sub(r"\1", name)
    return _LONG_NAMES.get(positive, positive), value if positive == name else "no"
