"""CMake's lists, booleans and flag strings, on top of traced strings."""

import re
from collections.abc import Sequence

from buildaudit.flags.words import join_pieces, split_words
from buildaudit.frontends.common import traced_string
from buildaudit.frontends.common.traced_string import (
    TracedString,
    concat,
    cut,
    from_pieces,
    mark_conditional,
    part,
    pieces_of,
    placeholder,
    replaced,
    uncertainty,
    unknown_in,
    with_origin,
)
from buildaudit.model.build import Word
from buildaudit.model.place import Unknown

FLAG = re.compile(r"(?<![\w./])-")
# Text that could decide a rule: -g, -G, -O, -s and their like, or a program that strips.
VERDICT_FLAG = (
    r"(?<![\w./])-(?:-?(?:[gG]\b|g\d|ggdb|gline|O[\dsgzf]?\b|Ofast|[sS]\b|pg\b|lineinfo|dopt|debug)"
    r"|-?(?:device-debug|generate-line|coverage|build-id)|f(?:no-)?(?:omit-frame|sanitize))"
    r"|(?i:(?<![a-z])strip(?![a-z]*_(?:trailing|white))|objcopy)"
)
_TOKEN = re.compile(r"[^\s;,]+")
_WORD = re.compile(r"[; ]*[^; ]+")  # with the separators before it
_MOST_WORD_PAIRS = 250_000  # beyond this, two lists are too long to align
_FALSE = frozenset(("", "0", "OFF", "NO", "FALSE", "N", "IGNORE"))
_TRUE = frozenset(("1", "ON", "YES", "TRUE", "Y"))
# An unknown inside one of these is a name or a path, so it cannot bring a flag of its own.
_CLOSED_FLAG = (
    r"-(?:[DUILlm]|W(?!l,)|Wl,-(?:rpath|soname|-version)|std|isystem|-?gen[ce]"
    r"|-(?:offload|cuda-gpu)-arch)"
)


def join(values: Sequence[str], separator: str = ";") -> str:
    return values[0] if len(values) == 1 else traced_string.join(values, separator)


def appended(old: str | None, values: Sequence[str]) -> str:
    return join([old, *values] if old else values)


def split_list(value: str, keep_empty: bool = False) -> list[str]:
    if ";" not in value:
        return [value] if value else []
    if "[" in value or "]" in value or "\\;" in value:
        items = [replaced(item, "\\;", ";") for item in cut(value, _element_spans(value))]
    elif isinstance(value, TracedString):
        items = traced_string.split(value, ";")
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
    if TracedString not in map(type, inputs):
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
    """One value for several, of which an undecidable condition picks one. None is "unset".

    The words that all of them have stay certain, and the others become conditional.
    """
    distinct = list(dict.fromkeys(values))
    if len(distinct) == 1:
        return distinct[0]
    texts = [value or "" for value in distinct]
    shared = _shared_length(texts)
    if not shared and not any(FLAG.search(text) or ";" in text for text in texts):
        return mark_conditional(next(filter(None, texts), ""), unresolved)
    rests = [part(text, shared) for text in texts]
    merged = ""
    for rest in filter(None, rests):
        merged = _merge_words(merged, rest, unresolved) if merged else rest
    if not all(rests):
        merged = mark_conditional(merged, unresolved)
    return _separated([part(texts[0], 0, shared), merged])


def _merge_words(one: str, other: str, unresolved: Unknown) -> str:
    """Each word that both have is kept once, so a list that a loop filters does not double."""
    import difflib

    ones, others = (cut(text, [m.span() for m in _WORD.finditer(text)]) for text in (one, other))
    if len(ones) * len(others) > _MOST_WORD_PAIRS:
        return mark_conditional(_separated([one, other]), unresolved)
    keys, other_keys = ([word.strip("; ") for word in words] for words in (ones, others))
    matcher = difflib.SequenceMatcher(None, keys, other_keys, autojunk=False)
    parts = []
    for tag, start, end, other_start, other_end in matcher.get_opcodes():
        own, theirs = ones[start:end], others[other_start:other_end]
        if tag == "equal":
            parts += [b if uncertainty(b) else a for a, b in zip(own, theirs, strict=True)]
        else:
            parts += [mark_conditional(word, unresolved) for word in own + theirs]
    return _separated(parts)


def _separated(parts: Sequence[str]) -> str:
    """The parts in a row, with a semicolon wherever two words would run together."""
    kept: list[str] = []
    for text in filter(None, parts):
        if kept and text[0] not in "; " and kept[-1][-1] not in "; ":
            kept.append(";")
        kept.append(text)
    return concat(*kept)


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
    if not isinstance(value, TracedString):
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
