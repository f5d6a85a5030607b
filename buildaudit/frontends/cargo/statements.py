"""Cuts Rust source into statements, each with the conditions around it. It is not fully parsed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|r(#{1,8})".*?(?:"\1|\Z)|'(?:[^'\\]|\\.)'|"(?:[^"\\]|\\.)*"?""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"#\[(cfg\([^]]*)\]")
_MAX_NESTING = 100


class RustGuard(NamedTuple):
    start: int  # where its text begins
    text: str  # an `if` or `match` arm's header, or an attribute's `cfg(...)`
    is_negated: bool = False


class RustStatement(NamedTuple):
    start: int
    text: str  # without comments
    code: str  # the same, with the insides of strings blanked too
    guards: tuple[RustGuard, ...]


def statements(source: str) -> Iterator[RustStatement]:
    """The header of a block, such as `for flag in flags`, counts as a statement."""
    text = _NOT_CODE.sub(lambda m: m[0] if m[0][0] == '"' else _blank(m[0]), source)
    code = _NOT_CODE.sub(lambda m: f'"{_blank(m[0][1:-1])}"'[: len(m[0])], text)
    blocks: list[tuple[RustGuard, ...]] = []
    closed: tuple[RustGuard, ...] = ()  # the guards of the block that has just ended
    start = depth = 0
    for mark in re.finditer(r"[][(){};]", code):
        depth = max(depth + (mark[0] in "([") - (mark[0] in ")]"), 0)
        if depth or mark[0] not in "{};":
            continue
        piece = text[start : mark.start()]
        own = [RustGuard(start, found[1]) for found in _ATTRIBUTE.finditer(piece)]
        outer = tuple(guard for block in blocks[:_MAX_NESTING] for guard in block)
        if piece.strip():
            yield RustStatement(start, piece, code[start : mark.start()], (*outer, *own))
        if mark[0] == "{":
            blocks.append((*own, *_block_guards(start, piece, closed))[-_MAX_NESTING:])
        closed = blocks.pop() if mark[0] == "}" and blocks else ()
        start = mark.end()


def _block_guards(start: int, header: str, before: tuple[RustGuard, ...]) -> list[RustGuard]:
    guards = []
    if header.lstrip().startswith("else") and before:
        guards = [*before[:-1], before[-1]._replace(is_negated=True)]
    if test := re.search(r"\bif\b(.*)|\A(.*)=>\s*\Z", header, re.DOTALL):
        guards.append(RustGuard(start + test.start(), " ".join((test[1] or test[2] or "").split())))
    return guards


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)
