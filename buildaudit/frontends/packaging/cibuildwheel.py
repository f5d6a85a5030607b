"""cibuildwheel's settings for Linux: the environment of a wheel's build, and its repair."""

import posixpath
from collections.abc import Mapping

from buildaudit.flags.programs import base_name
from buildaudit.flags.words import split_word
from buildaudit.frontends.common.toml import TomlValue
from buildaudit.frontends.common.traced_string import from_pieces
from buildaudit.frontends.shell.script import read_script
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location

_REPAIR = "repair-wheel-command"


def assignments(pyproject: TomlValue, option: str) -> dict[str, str]:
    """`environment` or `config-settings`: a table, or a string of NAME=VALUE."""
    setting = _for_linux(pyproject, option)
    pairs = [word.text.partition("=")[::2] for word in split_word(Word(setting.text))]
    pairs += [(name, str(entry.value)) for name, entry in setting.entries().items()]
    return {
        name: from_pieces([Word(value, setting.get(name).place(name))]) for name, value in pairs
    }


def repair_commands(pyproject: TomlValue, target: str, env: Mapping[str, str]) -> list[Command]:
    """What is run on the finished wheel, if `auditwheel repair --strip` is among it."""
    overrides = pyproject.get("tool", "cibuildwheel", "overrides").elements()
    commands = []
    for setting in (_for_linux(pyproject, _REPAIR), *(table.get(_REPAIR) for table in overrides)):
        place = setting.place("--strip")
        script = Word(" && ".join(line.text for line in setting.elements()), place)
        steps = read_script([script], posixpath.dirname(place.path), place, target, env)
        if any(map(_strips, steps)):
            strip = strip_command(place, "`auditwheel repair --strip`", target)
            for step in steps:
                condition = step.unresolved_condition
                commands.append(
                    strip._replace(unresolved_condition=condition) if _strips(step) else step
                )
    return commands


def strip_command(place: Location, via: str, target: str, *options: str) -> Command:
    """The command that stands for a packaging tool's strip of every binary in the wheel."""
    words = tuple(Word(text, place, via=via) for text in ("strip", *options, "<wheel>/*"))
    return Command(words, posixpath.dirname(place.path), place, target, installs=True)


def _for_linux(pyproject: TomlValue, option: str) -> TomlValue:
    settings = pyproject.get("tool", "cibuildwheel")
    own = settings.get("linux", option)
    return settings.get(option) if own.value is None else own


def _strips(command: Command) -> bool:
    return {"auditwheel", "repair", "--strip"} <= {base_name(word.text) for word in command.words}
