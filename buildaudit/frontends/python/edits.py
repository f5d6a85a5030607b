"""Edits to Python source that keep every other character as it is."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from buildaudit.frontends.python.syntax import parse_source, read_source
from buildaudit.model.fix import Edit

_Container = ast.List | ast.Tuple | ast.Dict | ast.Call
_Item = ast.expr | ast.keyword


class PythonSource:
    def __init__(self, path: str) -> None:
        text = read_source(path)
        self.path = path
        self.nodes = _nodes_of(parse_source(text, path))
        self._lines = text.split("\n")
        self._quote = "'" if text.count("'-") > text.count('"-') else '"'

    def quoted(self, text: str) -> str:
        return f"{self._quote}{text}{self._quote}"

    def calls_at(self, line: int | None) -> Iterator[ast.Call]:
        """The outermost first."""
        return (node for node in self.nodes if isinstance(node, ast.Call) and node.lineno == line)

    def list_holding(self, text: str, line: int | None) -> tuple[ast.List | ast.Tuple, int] | None:
        """The list that has the string `text` as an item on that line, and the item's index."""
        for node in self.nodes:
            if isinstance(node, ast.List | ast.Tuple):
                for index, item in enumerate(node.elts):
                    if item.lineno == line and getattr(item, "value", None) == text:
                        return node, index
        return None

    def text_of(self, node: _Item) -> str:
        """Of a node on one line."""
        line, start = self._start(node)
        return self._lines[line - 1][start : self._end(node)[1]]

    def before(self, node: _Item, text: str) -> Edit:
        line, column = self._start(node)
        return Edit(self.path, line, column, column, text)

    def after(self, node: _Item, text: str) -> Edit:
        line, column = self._end(node)
        return Edit(self.path, line, column, column, text)

    def replace(self, node: _Item, text: str) -> Edit:
        """A node on one line."""
        line, start = self._start(node)
        return Edit(self.path, line, start, self._end(node)[1], text)

    def remove(self, item: ast.expr) -> Edit:
        """An item on one line, with the comma after it."""
        edit = self.replace(item, "")
        rest = self._lines[edit.line - 1][edit.end :]
        if rest.lstrip().startswith(","):
            return edit._replace(end=edit.end + len(rest) - len(rest.lstrip()[1:].lstrip()))
        return edit

    def append(self, container: _Container, text: str) -> Edit:
        """A last item or argument, on a line of its own if the one before it has one."""
        items = _items(container)
        if not items:
            line, end = self._end(container)
            comma = "," if isinstance(container, ast.Tuple) else ""
            return Edit(self.path, line, end - 1, end - 1, text + comma)
        first, last = max(items, key=lambda item: self._end(item[1]))
        line, column = self._start(first)
        indent = self._lines[line - 1][:column]
        separator = f"\n{indent}" if not indent.strip() else " "
        line, column = self._end(last)
        rest = self._lines[line - 1][column:]
        if rest.lstrip().startswith(")") and self._end(container) != (
            line,
            column + rest.index(")") + 1,
        ):
            column += rest.index(")") + 1  # the item is in parentheses of its own
        elif separator != " " and rest.startswith(",") and rest[1:].lstrip()[:1] in ("", "#"):
            column += len(rest)  # after its comment
            return Edit(self.path, line, column, column, f"{separator}{text},")
        return Edit(self.path, line, column, column, f",{separator}{text}")

    def add_entry(self, container: ast.Call | ast.Dict, text: str) -> Edit:
        """A keyword or a key, which must not be repeated.

        The edit rewrites a character beside it, so that a second one overlaps it, and waits.
        """
        edit = self.append(container, text)
        row = self._lines[edit.line - 1]
        if edit.start:
            return edit._replace(start=edit.start - 1, text=row[edit.start - 1] + edit.text)
        return edit._replace(end=1, text=edit.text + row[0])

    def extend(self, node: ast.expr, text: str, brackets: str = "[]") -> tuple[Edit, ...]:
        """Add an item to what an expression gives, be it a list, a tuple or None."""
        if isinstance(node, ast.List | ast.Tuple):
            return (self.append(node, text),)
        opening, closing = brackets[0], brackets[1]
        if isinstance(node, ast.Constant) and node.value is None:
            return (self.replace(node, f"{opening}{text},{closing}"),)
        if isinstance(node, ast.IfExp | ast.BoolOp):
            return self.before(node, f"{opening}*("), self.after(node, f"), {text}{closing}")
        return self.before(node, f"{opening}*"), self.after(node, f", {text}{closing}")

    def _start(self, node: _Item) -> tuple[int, int]:
        return self._position(node.lineno, node.col_offset)

    def _end(self, node: _Item) -> tuple[int, int]:
        return self._position(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def _position(self, line: int, offset: int) -> tuple[int, int]:
        """The parser counts bytes."""
        return line, len(self._lines[line - 1].encode()[:offset].decode())


@lru_cache(maxsize=4)  # each command that lacks a flag asks for an edit of the same file
def _nodes_of(tree: ast.Module) -> list[ast.AST]:
    kinds = ast.List | ast.Tuple | ast.Call | ast.Assign
    return [node for node in ast.walk(tree) if isinstance(node, kinds)]


def argument(call: ast.Call, keyword: str, position: int | None = None) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((each.value for each in call.keywords if each.arg == keyword), None)


def has_unpacking(call: ast.Call) -> bool:
    """Whether `*args` or `**keywords` could hold an argument that the call does not spell."""
    starred = any(isinstance(each, ast.Starred) for each in call.args)
    return starred or any(each.arg is None for each in call.keywords)


def _items(container: _Container) -> list[tuple[_Item, _Item]]:
    """The first and the last node of each."""
    if isinstance(container, ast.Dict):
        pairs = zip(container.keys, container.values, strict=True)
        return [(key or value, value) for key, value in pairs]
    if isinstance(container, ast.Call):
        arguments: list[_Item] = [*container.args, *container.keywords]
        return [(item, item) for item in arguments]
    return [(item, item) for item in container.elts]
