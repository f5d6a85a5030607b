"""What reading a script gives. Kept apart so that a plain command needs no interpreter loaded."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from buildaudit.frontends.shell.text import PLACEHOLDER, Text, placeholder
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

Environment = Mapping[str, Text]

SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
DECLARATIONS = ("export", "local", "readonly", "declare")
# Programs that only start another, each with those of its options that take a value.
WRAPPERS = {
    **dict.fromkeys(("exec", "command", "nohup"), ()),
    **dict.fromkeys(("env", "sudo"), ("-u",)),
    "time": ("-f", "-o"),
    "nice": ("-n",),
    "xargs": ("-n", "-P", "-I", "-L", "-d"),
}
# A command that starts with any other word is simply a program and its arguments.
SPECIAL_WORDS = frozenset(
    {*SHELLS, *DECLARATIONS, *WRAPPERS, "find", "if", "for", "while", "until", "case", "{", "!"}
    | {"cd", "pushd", "popd", "eval", "set", "unset", "read", "exit", "return", "break", "continue"}
    | {"trap", "umask", "ulimit", "shift", "wait"}
)

_TAKES_A_NAME = {"-o", "-I", "-L", "-D", "-l", "-MF", "-MT", "-isystem", "-include", "-arch"}
_TAKES_A_NAME |= {"-gencode", "-ccbin"}
_OPENS_A_FLAG = r"-(?:$|O|g(?!encode)|f|X|Wl,$|-compiler-options)"


class ProgramRun(NamedTuple):
    words: Sequence[Word]
    directory: str
    environment: Environment
    unresolved_condition: Unknown | None = None
    location: Location | None = None  # its line, if a script file spells it


class ExitStatus(NamedTuple):
    """How a command ends. Under an unresolved condition, `succeeded` is the usual case."""

    succeeded: bool | None
    unresolved_condition: Unknown | None = None

    def code(self) -> Word:
        if self.unresolved_condition:
            return placeholder(self.unresolved_condition._replace(could_supply_flags=False))
        return Word("0" if self.succeeded else "1")


SUCCESS = ExitStatus(True)
FAILURE = ExitStatus(False)


def narrowed(command: list[Word]) -> list[Word]:
    """Mark the unknowns that, by where they stand, are paths, names or values and not flags."""
    for index, word in enumerate(command):
        if word.unknown and word.unknown.could_supply_flags and PLACEHOLDER in word.text:
            before, _, after = word.text.partition(PLACEHOLDER)
            before = before.rpartition(" ")[2]
            is_flag = (
                re.match(_OPENS_A_FLAG, before) if before else not after.startswith(("/", "."))
            )
            if not is_flag or (index and command[index - 1].text in _TAKES_A_NAME):
                flagless = word.unknown._replace(could_supply_flags=False)
                command[index] = word._replace(unknown=flagless)
    return command
