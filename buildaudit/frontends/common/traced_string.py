"""Traced text as a `str`, for languages whose values are strings.

Most values stay plain `str`. One that holds a flag, or anything uncertain, is a `TracedString`.
"""

from collections.abc import Iterable, Sequence

from buildaudit.frontends.common import text
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.model.build import Word
from buildaudit.model.place import Unknown

MAX_VALUE_LENGTH = 4 << 20  # characters
MAX_PIECES = 200_000


class TracedString(str):
    __slots__ = ("pieces",)
    pieces: tuple[Word, ...]


class UnknownNonEmpty(Unknown):
    """Unknown, but neither empty nor false: the path or version of something that was found."""


def check_length(length: int) -> None:
    if length > MAX_VALUE_LENGTH:
        raise LimitExceeded(f"a value exceeds the limit of {MAX_VALUE_LENGTH:,} characters")


def from_pieces(pieces: text.Text) -> TracedString:
    value = TracedString(text.plain(pieces))
    value.pieces = tuple(pieces)
    return value


def pieces_of(value: str) -> tuple[Word, ...]:
    return value.pieces if isinstance(value, TracedString) else (Word(value),)


def placeholder(name: str, unknown: Unknown) -> TracedString:
    return from_pieces([Word(f"{{{name}}}", unknown=unknown)])


def join(values: Sequence[str], separator: str) -> str:
    if len(values) == 1:
        return values[0]
    check_length(sum(map(len, values)) + len(separator) * len(values))
    spelling = separator.join(values)
    if TracedString not in map(type, values):
        return spelling
    between = pieces_of(separator) if separator else ()
    pieces: list[Word] = []
    for index, value in enumerate(values):
        if index:
            pieces += between
        if isinstance(value, TracedString):
            pieces += value.pieces
        elif value:
            pieces.append(Word(value))
    if len(pieces) > MAX_PIECES:
        raise LimitExceeded(f"a value exceeds the limit of {MAX_PIECES:,} flags and separators")
    joined = TracedString(spelling)
    joined.pieces = tuple(pieces)
    return joined


def concat(*values: str) -> str:
    return join(values, "")


def cut(value: str, spans: Iterable[tuple[int, int]]) -> list[str]:
    """The parts of `value` at `spans`, which ascend and do not overlap."""
    if not isinstance(value, TracedString):
        return [value[start:end] for start, end in spans]
    parts = []
    for pieces in text.slices(value.pieces, spans):
        is_traced = any(p.origin or p.via or p.unknown or p.unresolved_condition for p in pieces)
        parts.append(from_pieces(pieces) if is_traced else text.plain(pieces))
    return parts


def part(value: str, start: int, end: int | None = None) -> str:
    return cut(value, [(start, len(value) if end is None else end)])[0]


def split(value: str, separator: str) -> list[str]:
    spans, start = [], 0
    for item in value.split(separator):
        spans.append((start, start + len(item)))
        start += len(item) + len(separator)
    return cut(value, spans)


def stripped(value: str) -> str:
    if not value.strip():
        return mark_conditional("", uncertainty(value))
    return part(value, len(value) - len(value.lstrip()), len(value.rstrip()))


def replaced(value: str, old: str, new: str) -> str:
    if not old or old not in value:
        return value
    check_length(len(value) + value.count(old) * (len(new) - len(old)))
    return join([item for between in split(value, old) for item in (new, between)][1:], "")


def unknown_in(*values: str) -> Unknown | None:
    """The first unknown that `values` hold a placeholder for."""
    for value in values:
        if isinstance(value, TracedString):
            for piece in value.pieces:
                if piece.unknown:
                    return piece.unknown
    return None


def uncertainty(*values: str) -> Unknown | None:
    """The first placeholder or undecided condition in `values`."""
    for value in values:
        if isinstance(value, TracedString):
            for piece in value.pieces:
                if piece.unknown or piece.unresolved_condition:
                    return piece.unknown or piece.unresolved_condition
    return None


def mark_conditional(value: str, unresolved: Unknown | None) -> str:
    if unresolved is None:
        return value
    return from_pieces(text.mark_conditional(pieces_of(value) or (Word(""),), unresolved))


def with_origin(value: str, place: Word) -> str:
    return from_pieces(text.with_origin(pieces_of(value), place))
