"""Profiling flags that a script sets, and that reach none of its compilers."""

import ast
from collections.abc import Iterator, Sequence

from buildaudit.flags.kinds import profiling_flags
from buildaudit.flags.words import split_words
from buildaudit.frontends.common import traced_string
from buildaudit.frontends.python.commands import is_link, is_nvcc, words_of
from buildaudit.frontends.python.interpreter import PythonInterpreter
from buildaudit.frontends.python.syntax import parse_source, read_source
from buildaudit.frontends.python.values import Value, leaves
from buildaudit.model.build import Command, Language, LostFlag, Word

# Variables that users expect a build to take flags from, with the language of each.
_FLAG_VARIABLES: dict[str, Language | None] = {
    "CFLAGS": None,
    "CXXFLAGS": "CXX",
    "CUDAFLAGS": "CUDA",
    "NVCCFLAGS": "CUDA",
    "NVCC_FLAGS": "CUDA",
}


def lost_flags(script: PythonInterpreter, commands: Sequence[Command]) -> tuple[LostFlag, ...]:
    if not commands:
        return ()
    lost = [*_from_environment(script), *_never_used(script)]
    for flags, how, place in script.dropped:
        lost += [LostFlag(word, how, place) for word in _profiling_words(flags)]
    started = [each.arguments for each in script.library.processes if not each.extension]
    used = _profiling_words(started)
    for command in commands:
        for word in () if is_link(command) else (*command.words, *command.append_flags):
            if "lineinfo" in profiling_flags(word.text) and not is_nvcc(command):
                lost.append(LostFlag(word, "it reaches only C++ files, and is a flag of nvcc's"))
            else:
                used.append(word)
    spelled = {(word.origin, word.via, word.text) for word in used}
    unused = (
        each for each in lost if (each.word.origin, each.word.via, each.word.text) not in spelled
    )
    return tuple(dict.fromkeys(unused))


def _profiling_words(value: Value) -> list[Word]:
    words = words_of([leaf for leaf in leaves(value) if isinstance(leaf, str)])
    return [word for word in words if word.origin and profiling_flags(word.text)]


def _from_environment(script: PythonInterpreter) -> Iterator[LostFlag]:
    for name, language in _FLAG_VARIABLES.items():
        value = dict.get(script.library.environment, name)
        how = f"this build does not take its flags from {name}"
        for word in split_words(traced_string.pieces_of(value)) if isinstance(value, str) else ():
            if profiling_flags(word.text):
                given = "" if word.origin else f"{name} in the environment"
                yield LostFlag(word, how, None, language, given)


def _never_used(script: PythonInterpreter) -> Iterator[LostFlag]:
    """The lists of a setup.py that are at most added to. Another module's may be imported."""
    path, variables = script.main.path, script.main.attributes
    lists = {name: v for name, v in variables.items() if isinstance(v, list | dict)}
    holders = {name: words for name, value in lists.items() if (words := _profiling_words(value))}
    if not holders or not path.endswith("/setup.py"):
        return
    nodes = list(ast.walk(parse_source(read_source(path), path)))
    attributes = (node for node in nodes if isinstance(node, ast.Attribute))
    added_to = {node.value for node in attributes if node.attr in ("append", "extend")}
    names = (node for node in nodes if isinstance(node, ast.Name) and node not in added_to)
    for name in holders.keys() - {node.id for node in names if isinstance(node.ctx, ast.Load)}:
        yield from (LostFlag(word, f"`{name}` is never used") for word in holders[name])
