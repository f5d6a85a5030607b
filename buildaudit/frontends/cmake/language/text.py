"""CMake's one data type, the string, made to remember where its flags were written.

Most values are plain `str`. One that holds a flag, or anything uncertain, is a `Traced`.
"""

import re
from collections.abc import Iterable, Sequence

from buildaudit.flags.words import join_pieces, split_words
from buildaudit.frontends.cmake.limits import MAX_PIECES, CMakeLimitError, check_length
from buildaudit.model.build import Word
from buildaudit.model.place import Unknown

FLAG = re.compile(r"(?<![\w./])-")
_TOKEN = re.compile(r"[^\s;,]+")
_FALSE = frozenset(("", "0", "OFF", "NO", "FALSE", "N", "IGNORE"))
_TRUE = frozenset(("1", "ON", "YES", "TRUE", "Y"))
# An unknown inside one of these is a name or a path, so it cannot bring a flag of its own.
_CLOSED_FLAG = (
    r"-(?:[DUILlm]|W(?!l,)|Wl,-(?:rpath|soname|-version)|std|isystem|-?gen[ce]"
    r"|-(?:offload|cuda-gpu)-arch)"
)


class Traced(str):
    __slots__ = ("pieces",)
    pieces: tuple[Word, ...]


class UnknownNonEmpty(Unknown):
    """Unknown, but neither empty nor false: the path or version of something that was found."""


def from_pieces(pieces: Sequence[Word]) -> Traced:
    text = Traced("".join([piece.text for piece in pieces]))
    text.pieces = tuple(pieces)
    return text


def pieces_of(value: str) -> tuple[Word, ...]:
    return value.pieces if isinstance(value, Traced) else (Word(value),)


def placeholder(name: str, unknown: Unknown) -> Traced:
    return from_pieces([Word(f"{{{name}}}", unknown=unknown)])  # no <>: they end a $<...>


def join(values: Sequence[str], separator: str = ";") -> str:
    if len(values) == 1:
        return values[0]
    check_length(sum(map(len, values)) + len(separator) * len(values))
    plain = separator.join(values)
    if Traced not in map(type, values):
        return plain
    between = pieces_of(separator) if separator else ()
    pieces: list[Word] = []
    for index, value in enumerate(values):
        if index:
            pieces += between
        if isinstance(value, Traced):
            pieces += value.pieces
        elif value:
            pieces.append(Word(value))
    if len(pieces) > MAX_PIECES:
        raise CMakeLimitError(f"a value exceeds the limit of {MAX_PIECES:,} flags and separators")
    text = Traced(plain)
    text.pieces = tuple(pieces)
    return text


def concat(*values: str) -> str:
    return join(values, "")


def appended(old: str | None, values: Sequence[str]) -> str:
    return join([old, *values] if old else values)


def cut(value: str, spans: Iterable[tuple[int, int]]) -> list[str]:
    """The parts of `value` at `spans`, which ascend and do not overlap."""
    if not isinstance(value, Traced):
        return [value[start:end] for start, end in spans]
    parts: list[str] = []
    pieces, index, offset = value.pieces, 0, 0
    for start, end in spans:
        found = []
        while index < len(pieces) and offset < end:
            piece = pieces[index]
            stop = offset + len(piece.text)
            if offset >= start and stop <= end:
                found.append(piece)
            elif stop > start:
                found.append(Word(value[max(start, offset) : min(end, stop)], *piece[1:]))
            if stop > end:
                break
            index, offset = index + 1, stop
        marked = any(p.origin or p.via or p.unknown or p.unresolved_condition for p in found)
        parts.append(from_pieces(found) if marked else value[start:end])
    return parts


def part(value: str, start: int, end: int | None = None) -> str:
    return cut(value, [(start, len(value) if end is None else end)])[0]


def stripped(value: str) -> str:
    if not value.strip():
        return mark_conditional("", uncertainty(value))
    return part(value, len(value) - len(value.lstrip()), len(value.rstrip()))


def split_list(value: str, keep_empty: bool = False) -> list[str]:
    if ";" not in value:
        return [value] if value else []
    if "[" in value or "]" in value or "\\;" in value:
        items = [_unescape_semicolons(item) for item in cut(value, _element_spans(value))]
    elif isinstance(value, Traced):
        spans, start = [], 0
        for item in value.split(";"):
            spans.append((start, start + len(item)))
            start += len(item) + 1
        items = cut(value, spans)
    else:
        items = value.split(";")
    return items if keep_empty else [item for item in items if item]


def _element_spans(value: str) -> list[tuple[int, int]]:
    spans, start, depth = [], 0, 0
    for match in re.finditer(r"\\;|[][;]", value):
        depth += (match[0] == "[") - (match[0] == "]")
        if match[0] == ";" and not depth:
            spans.append((start, match.start()))
            start = match.end()
    return [*spans, (start, len(value))]


def _unescape_semicolons(value: str) -> str:
    return replaced(value, "\\;", ";")


def replaced(value: str, old: str, new: str) -> str:
    if not old or old not in value:
        return value
    check_length(len(value) + value.count(old) * (len(new) - len(old)))
    spans, start = [], 0
    for between in value.split(old):
        spans.append((start, start + len(between)))
        start += len(between) + len(old)
    kept = cut(value, spans)
    return join([item for between in kept for item in (new, between)][1:], "")


def unknown_in(*values: str) -> Unknown | None:
    for value in values:
        if isinstance(value, Traced):
            for piece in value.pieces:
                if piece.unknown:
                    return piece.unknown
    return None


def uncertainty(*values: str) -> Unknown | None:
    """Why one of `values` may really be something else, if one may."""
    for value in values:
        if isinstance(value, Traced):
            for piece in value.pieces:
                if piece.unknown or piece.unresolved_condition:
                    return piece.unknown or piece.unresolved_condition
    return None


def mark_conditional(value: str, unresolved: Unknown | None) -> str:
    if unresolved is None:
        return value
    pieces = pieces_of(value) or (Word(""),)
    return from_pieces(
        [
            p if p.unresolved_condition else p._replace(unresolved_condition=unresolved)
            for p in pieces
        ]
    )


def with_origin(value: str, place: Word) -> str:
    """`value`, with what its pieces do not know about themselves taken from `place`."""
    _, origin, condition, via, _, unresolved = place
    return from_pieces(
        [
            Word(
                p.text,
                p.origin,
                p.condition or condition,
                p.via,
                p.unknown,
                p.unresolved_condition or unresolved,
            )
            if p.origin
            else Word(
                p.text,
                origin,
                condition,
                p.via or via,
                p.unknown,
                p.unresolved_condition or unresolved,
            )
            for p in pieces_of(value)
        ]
    )


def computed(result: str, *inputs: str) -> str:
    """A result that is no better known than the inputs it was worked out from."""
    unknown = unknown_in(*inputs)
    return (
        placeholder("unknown", unknown)
        if unknown
        else mark_conditional(result, uncertainty(*inputs))
    )


def rewritten(result: str, inputs: Sequence[str], place: Word) -> str:
    """The result of editing `inputs`. Each word that survived keeps its history."""
    if Traced not in map(type, inputs):
        return result
    before: dict[str, str] = {}
    for value in inputs:
        for token in cut(value, [match.span() for match in _TOKEN.finditer(value)]):
            before.setdefault(token, token)
    unknown, unresolved = unknown_in(*inputs), uncertainty(*inputs)
    parts, end = [], 0
    for match in _TOKEN.finditer(result):
        token = match[0]
        if token in before:
            token = before[token]
        elif unknown:
            token = from_pieces([Word(token, unknown=unknown)])
        else:
            token = mark_conditional(
                with_origin(token, place) if FLAG.search(token) else token, unresolved
            )
        parts += [result[end : match.start()], token]
        end = match.end()
    return concat(*parts, result[end:]) if parts else mark_conditional(result, unresolved)


def merge_branches(values: Sequence[str | None], unresolved: Unknown) -> str | None:
    """One value for several, of which an undecidable condition picks one. None is "unset"."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) == 1:
        return distinct[0]
    texts = [value or "" for value in distinct]
    shared = _shared_length(texts)
    if not shared and not any(FLAG.search(text) or ";" in text for text in texts):
        return mark_conditional(next(filter(None, texts), ""), unresolved)
    parts = [part(texts[0], 0, shared)]
    for rest in filter(None, [part(text, shared) for text in texts]):
        separator = "" if rest[0] in "; " or not any(parts) else ";"
        parts += [separator, mark_conditional(rest, unresolved)]
    return concat(*parts)


def _shared_length(texts: Sequence[str]) -> int:
    """The length of the whole words that all of `texts` start with."""
    first, last = min(texts), max(texts)
    length = len(first)
    if not last.startswith(first):
        length = next(i for i, pair in enumerate(zip(first, last)) if pair[0] != pair[1])  # noqa: B905
    while length and any(text[length : length + 1] not in "; " for text in texts):
        length -= 1
    return length


def is_false(value: str) -> bool:
    return value.upper() in _FALSE or value == "NOTFOUND" or value.endswith("-NOTFOUND")


def is_true(value: str | None) -> bool:
    return value is not None and value.upper() in _TRUE


def as_word(value: str, spelled: str = "") -> Word:
    """`value` as a single argument, or the argument `spelled` that cmake makes of it."""
    if not isinstance(value, Traced):
        return Word(spelled or value)
    word = join_pieces(list(value.pieces) or [Word("")])
    return _settled(Word(spelled, *word[1:]) if spelled else word)


def shell_words(value: str) -> list[Word]:
    """`value` as the shell would split it, as for CMAKE_C_FLAGS."""
    if (
        ";" in value
    ):  # only `merge_branches` puts one here: in a real build it would end the command
        value = replaced(value, ";", " ")
    return [_settled(word) for word in split_words(pieces_of(value))]


def _settled(word: Word) -> Word:
    if word.unknown and word.unknown.could_supply_flags and re.match(_CLOSED_FLAG, word.text):
        return word._replace(unknown=word.unknown._replace(could_supply_flags=False))
    return word
