"""Parses a Python file."""

import ast
import functools
import warnings

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem

MAX_FILE_BYTES = 1 << 22


def read_source(path: str) -> str:
    """Each byte that is not UTF-8 becomes `?`, since the parser takes no others."""
    text = filesystem.read_text(path, MAX_FILE_BYTES).encode(errors="replace").decode()
    return text.replace("\r\n", "\n").replace("\r", "\n")  # to Python, a stray one ends a line too


def parse_source(text: str, path: str) -> ast.Module:
    try:
        return _parse(text)
    except SyntaxError as error:
        raise InputError(path, f"not valid Python: {error.msg}", error.lineno) from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(path, "too deeply nested to parse, or not text") from None


@functools.lru_cache(maxsize=32)  # a script is evaluated again for each of its switches
def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def last_name(node: ast.expr) -> str:
    """`c` for `c`, `a.b.c` and `a.c(1)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")
