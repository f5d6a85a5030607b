"""The extensions of a setup.py that use pybind11's helpers, which add `-g0`. It is never run."""

import ast
import os
import re
import warnings
from collections import Counter
from collections.abc import Mapping

from buildaudit.errors import InputError
from buildaudit.flags.words import split_word
from buildaudit.frontends.common.toml import read_toml
from buildaudit.frontends.packaging import cibuildwheel
from buildaudit.model.build import Build, Command, Project, Request, Word
from buildaudit.model.place import Location, Unknown

_HELPERS = ("Pybind11Extension", "intree_extensions")
_DEBUG_FLAG = re.compile(r"(?:^|\s)-g(?:[0-3]|gdb\d?|dwarf\S*|line-tables-only)?(?:$|\s)")
_MAX_LIST_DEPTH = 20


def read_setup_script(path: str, text: str, request: Request) -> Project:
    pyproject = read_toml(os.path.join(os.path.dirname(path), "pyproject.toml"))
    env = {**cibuildwheel.assignments(pyproject, "environment"), **request.env}
    script = _SetupScript(path, text)
    commands = [command for call in script.extensions() for command in script.commands(call, env)]
    build = Build("wheel", Location(path), tuple(commands), default=True)
    return Project(path, "packaging", (build,) if commands else ())


class _SetupScript:
    def __init__(self, path: str, text: str) -> None:
        self._path = path
        self._nodes = list(ast.walk(_parse(text, path)))
        self._constants = _constants(self._nodes)

    def extensions(self) -> list[ast.Call]:
        aliases = (n.asname for n in self._nodes if isinstance(n, ast.alias) and n.name in _HELPERS)
        names = {*_HELPERS, *filter(None, aliases)}
        return [n for n in self._nodes if isinstance(n, ast.Call) and _name(n.func) in names]

    def commands(self, call: ast.Call, env: Mapping[str, str]) -> list[Command]:
        """As setuptools runs them: Python's own flags, the environment's, then the extension's."""
        place = Location(self._path, call.lineno)
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        name = call.args[0] if call.args else keywords.get("name")
        target = str(name.value) if isinstance(name, ast.Constant) else "extension"

        def from_env(*names: str) -> list[Word]:
            return [
                w for name in names for w in split_word(Word(env.get(name, ""), place, via=name))
            ]

        unknown = Unknown(place, "setuptools adds the flags that Python was built with")
        given = from_env("CFLAGS", "CPPFLAGS")
        compile_words = [Word("c++"), Word("<Python's flags>", unknown=unknown), *given]
        compile_words += [Word("-c"), Word("<sources>.cpp")]
        if not any(word.text.startswith("-g") for word in given):
            compile_words.append(Word("-g0", place, via="Pybind11Extension"))
        compile_words += self._arguments(keywords.get("extra_compile_args"))
        compile_words += self._other_debug_flags(
            {word.origin for word in compile_words[1:] if not word.via}
        )
        link_words = [Word("c++"), Word("-shared"), *from_env("LDFLAGS"), Word("<objects>.o")]
        link_words += [Word("-o"), Word(f"{target}.so")]
        link_words += self._arguments(keywords.get("extra_link_args"))
        directory = os.path.dirname(self._path)
        return [Command(tuple(w), directory, place, target) for w in (compile_words, link_words)]

    def _arguments(self, node: ast.expr | None, depth: int = 0) -> list[Word]:
        if node is None:
            return []
        place = Location(self._path, node.lineno)
        if isinstance(node, ast.Constant):
            return [Word(node.value, place)] if isinstance(node.value, str) else []
        parts = self._parts(node) if depth < _MAX_LIST_DEPTH else None
        if parts is not None:
            return [word for part in parts for word in self._arguments(part, depth + 1)]
        # Whatever it holds, a `-g` that undoes the `-g0` would be spelt somewhere in the file.
        unknown = Unknown(place, "these flags are only known when setup.py runs", False)
        return [Word("<computed flags>", place, unknown=unknown)]

    def _parts(self, node: ast.expr) -> list[ast.expr] | None:
        match node:
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return items
            case ast.Starred(value=value):
                return [value]
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return [left, right]
            case ast.Name(id=name) if name in self._constants:
                return [self._constants[name]]
        return None

    def _other_debug_flags(self, used: set[Location | None]) -> list[Word]:
        """A `-g` elsewhere in the script may reach the compiler, or take the `-g0` away."""
        for node in self._nodes:
            if isinstance(node, ast.Constant) and _DEBUG_FLAG.search(str(node.value)):
                place = Location(self._path, node.lineno)
                if place not in used:
                    unknown = Unknown(place, "whether setup.py passes this flag on is not known")
                    return [Word("<computed flags>", place, unknown=unknown)]
        return []


def _parse(text: str, path: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except SyntaxError as error:
        raise InputError(path, f"not valid Python: {error.msg}", error.lineno) from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(path, "too deeply nested to parse, or not text") from None


def _constants(nodes: list[ast.AST]) -> dict[str, ast.expr]:
    """The names that are assigned once, to a list of strings that is never changed."""
    changes = Counter(
        n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    )
    changes.update(_name(n.value) for n in nodes if isinstance(n, ast.Attribute | ast.Subscript))
    return {
        _name(node.targets[0]): node.value
        for node in nodes
        if isinstance(node, ast.Assign)
        and isinstance(node.value, ast.List | ast.Tuple)
        and all(isinstance(item, ast.Constant) for item in node.value.elts)
        and changes[_name(node.targets[0])] == 1
    }


def _name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")
