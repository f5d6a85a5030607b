"""Reads a shell command line: the programs that it would run, or the text that it would print."""

import re
from collections.abc import Mapping, Sequence

from buildaudit.flags.tables import FLAG_VARIABLES
from buildaudit.flags.words import split_words
from buildaudit.frontends.shell.machine import compiler_name
from buildaudit.frontends.shell.runs import (
    SPECIAL_WORDS,
    Environment,
    ExitStatus,
    ProgramRun,
    narrowed,
)
from buildaudit.frontends.shell.text import Text, plain, retext, words
from buildaudit.frontends.shell.tree import Tree, restored
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location

_NEEDS_PARSING = re.compile(r"""[;&|<>()$`"'\\*?\[#\n]""")
_SEPARATOR = re.compile(r"[;&|\n]")
# Programs that neither make nor change a binary.
_IRRELEVANT = frozenset(
    {"echo", "printf", "true", "false", ":", "test", "[", "[[", "mkdir", "rm", "rmdir", "touch"}
    | {"chmod", "chown", "cat", "sed", "awk", "grep", "egrep", "tr", "cut", "sort", "uniq", "wc"}
    | {"head", "tail", "tee", "ls", "find", "pwd", "date", "sleep", "cmp", "diff", "which", "type"}
    | {"command", "hash", "expr", "basename", "dirname", "uname", "tput", "fmt"}
)


def read_script(
    pieces: Sequence[Word], directory: str, location: Location, target: str, env: Mapping[str, str]
) -> list[Command]:
    """The commands that the sh text in `pieces` would run, but for echo, mkdir and the like.

    Text that cannot be parsed gives one command of one unknown word.
    """
    environment = {name: [Word(value)] for name, value in env.items()}
    runs = trace(pieces, directory, location, environment, Tree(directory))
    return [as_command(run, location, target) for run in runs]


def trace(
    text: Text, directory: str, location: Location, environment: Environment, tree: Tree
) -> list[ProgramRun]:
    """As `read_script`, with each program's environment."""
    source = plain(text)
    if not may_matter(source):
        return []
    first = source.split(None, 1)[0]
    name = first.rpartition("/")[2]
    may_be_script = name.startswith(("python", "perl")) or (
        name != first and not compiler_name(name)
    )
    if "=" in first or name in SPECIAL_WORDS or may_be_script or _NEEDS_PARSING.search(source):
        from buildaudit.frontends.shell.interpreter import Shell

        shell = Shell(directory, location, environment, tree, building=True)
        shell.run_text(text)
        return [run for run in shell.runs if _matters(run.words[0].text)]
    return [ProgramRun(narrowed(words(text)), directory, environment)]


def may_matter(source: str) -> bool:
    """False for a lone echo, mkdir or the like, or a pipeline of them."""
    return any(map(_opens_with_program, _SEPARATOR.split(source.replace("\\\n", " "))))


def _opens_with_program(source: str) -> bool:
    return any(first.endswith("find") or _matters(first) for first in source.split(None, 1)[:1])


def capture(
    text: Text, directory: str, location: Location, environment: Environment, tree: Tree
) -> tuple[Text, ExitStatus]:
    """What the script would print before anything is built, and how it would end."""
    from buildaudit.frontends.shell.interpreter import Shell

    shell = Shell(directory, location, environment, tree, building=False)
    status = shell.run_text(text)
    return shell.output, status


def as_command(run: ProgramRun, location: Location, target: str) -> Command:
    program = run.words[0]
    # If only the choice of compiler is undecided, one of them still runs.
    undecided_program = None if compiler_name(program.text) else program.unresolved_condition
    return Command(
        tuple(map(_as_typed, run.words)),
        run.directory,
        run.location or location,
        target,
        prepend_flags=tuple(split_words(run.environment.get("NVCC_PREPEND_FLAGS", ()))),
        append_flags=tuple(split_words(run.environment.get("NVCC_APPEND_FLAGS", ()))),
        unresolved_condition=run.unresolved_condition or undecided_program,
        environment=tuple(
            (name, tuple(split_words(run.environment[name])))
            for name in FLAG_VARIABLES
            if name in run.environment
        ),
    )


def _as_typed(word: Word) -> Word:
    return word if word.text.isascii() else retext(word, restored(word.text))


def _matters(program: str) -> bool:
    return program.rpartition("/")[2] not in _IRRELEVANT
