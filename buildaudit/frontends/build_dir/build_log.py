"""Reads the commands that a verbose build printed, from a terminal, a CI job or `pip -v`."""

import posixpath
import re
from collections.abc import Iterator

from buildaudit.errors import InputError
from buildaudit.flags.compiler import source_language
from buildaudit.flags.programs import COMPILERS, find_program, program_named
from buildaudit.frontends.build_dir.layout import target_of
from buildaudit.frontends.build_dir.origins import placed, unseen_link
from buildaudit.frontends.build_dir.steps import ShellStep, StepReader
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Build, Command, Project, Request, Word
from buildaudit.model.place import Location, Unknown
from buildaudit.wording import counted

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# What stands before a command: a time stamp, a step counter, Docker's step, libtool, `set -x`.
_PREFIX = re.compile(
    r"""(?:\s+ | \[?\d{4}-\d\d-\d\d[T ][\d:.,]+Z?\]? | \[?\d\d:\d\d:\d\d[\d.]*\]?
    | \[[\d/%. ]+\] | \#\d+\ [\d.]+\ | libtool:\ (?:compile|link|install): | [+$]+[ ]
    | (?:DEBUG|INFO):?\ | running:\ )*""",
    re.VERBOSE,
)
_DIRECTORY = re.compile(
    r"(?:g?make|ninja)(?:\[\d+\])?: (Entering|Leaving) directory [`'\u2018](.*)['\u2019]"
)
_CARGO = re.compile(r"Running `(.*)`")
_QUIET_COMPILE = re.compile(r"(?:Building|Compiling) \w+ object |(?:CC|CXX|NVCC)\s+\S+\.l?o$")
_PROBE = re.compile(
    r"conftest|CMake(?:Scratch|Tmp)|CompilerId|cmTC_|meson-private|flag_check|--mode="
)
_KEPT = {*COMPILERS, "linker", "strip", "objcopy", "install", "copy", "splitter", "profiler"}
_MOST_LEADING_WORDS = 16  # launchers, variables and `cd DIR &&` come before the program
_VERBOSE = "rebuild from clean with `make V=1 VERBOSE=1`, `ninja -v` or `pip install -v`"


def read_build_log(path: str, request: Request) -> Project:
    steps, quiet = _steps(filesystem.read_text(path), path)
    reader = StepReader(posixpath.dirname(path), "", request.env)
    commands = placed(filter(_is_build_command, reader.commands(steps)), lambda command: command)
    if not any(find_program(command).program in (*COMPILERS, "linker") for command in commands):
        raise InputError(path, f"this log shows no compiler command; {_VERBOSE}")
    unknowns = unseen_link(commands, Location(path), "this log")
    hidden = len(quiet) - sum(step.compiles for step in steps)  # CMake prints both kinds of line
    if hidden > 0:
        reason = f"the log does not show the command of {counted(hidden, 'compile')}; {_VERBOSE}"
        unknowns += (Unknown(quiet[0], reason, could_supply_flags=False),)
    build = Build(posixpath.basename(path), Location(path), commands, default=True)
    return Project(path, "build-log", (build,), unknowns, files=frozenset([path]))


def _steps(text: str, path: str) -> tuple[list[ShellStep], list[Location]]:
    """The lines that run a tool, and the places of those that only announce a compile."""
    steps, quiet = [], []
    directories = [posixpath.dirname(path)]
    for number, line in _logical_lines(text):
        place = Location(path, number)
        if change := _DIRECTORY.match(line):
            if change[1] == "Entering":
                directories.append(posixpath.join(directories[-1], change[2]))
            elif len(directories) > 1:
                directories.pop()
        elif _QUIET_COMPILE.match(line):
            quiet.append(place)
        elif _names_a_tool(line) and not _PROBE.search(line):
            output = re.search(r" -o (\S+)", line)
            compiles = bool(re.search(r" -d?c(?!\S)", line))
            target = target_of(output[1]) if output else ""
            if not target:
                target = posixpath.basename(
                    output[1] if output and not compiles else directories[-1]
                )
            steps.append(ShellStep([Word(line, place)], place, target, compiles, directories[-1]))
    return steps, quiet


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line without its decoration, and joined to those that a backslash continues it on."""
    parts: list[str] = []
    for number, line in enumerate([*_COLOUR.sub("", text).split("\n"), ""], 1):
        line = line.rstrip().rpartition("\r")[2]  # a progress line is overwritten in place
        prefix = _PREFIX.match(line)
        parts.append(line[prefix.end() if prefix else 0 :].removesuffix("\\"))
        if not line.endswith("\\"):
            whole = " ".join(parts)
            cargo = _CARGO.fullmatch(whole)
            yield number - len(parts) + 1, cargo[1] if cargo else whole
            parts = []


def _names_a_tool(line: str) -> bool:
    words = line.split(None, _MOST_LEADING_WORDS)[:_MOST_LEADING_WORDS]
    return any(program_named(word.strip("\"'(")) in _KEPT for word in words if word[0] != "-")


def _is_build_command(command: Command) -> bool:
    """Not so for prose that names a tool: `gcc version 12`, or `strip is not installed`."""
    launched = find_program(command)
    if launched.program not in _KEPT:
        return False
    texts = [word.text for word in launched.arguments]
    if launched.program in (*COMPILERS, "linker"):
        has_option = any(text.startswith("-") for text in texts)
        has_input = any(source_language(t) or t.endswith((".o", ".a", ".rsp")) for t in texts)
        first = command.words[0].text
        is_message = (
            first.endswith(":") or first.startswith("-") or (launched.wrapper and "/" not in first)
        )
        return has_option and (has_input or "-o" in texts) and not is_message
    return len(texts) <= 2 or any("/" in text or text.startswith("-") for text in texts)
