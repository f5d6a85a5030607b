"""Splits text into arguments by the shell's quoting rules, keeping where each was written."""

import re
from collections.abc import Iterable, Sequence

from buildaudit.model.build import Word

_QUOTING = re.compile(r"""["'\\]""")
_TOKEN = re.compile(r"""\s+|\\.?|["']|[^\s"'\\]+""", re.DOTALL)
_ESCAPED_IN_DOUBLE_QUOTES = '"\\$`'


def join_pieces(pieces: Sequence[Word]) -> Word:
    """One word from adjacent pieces. It stands where its first written piece does."""
    if len(pieces) == 1:
        return pieces[0]
    first = next((p for p in pieces if p.origin and p.text.strip()), pieces[0])
    unknowns = [piece.unknown for piece in pieces if piece.unknown]
    return first._replace(
        text="".join(piece.text for piece in pieces),
        unknown=max(unknowns, key=lambda unknown: unknown.could_supply_flags, default=None),
        unresolved_condition=next(
            (piece.unresolved_condition for piece in pieces if piece.unresolved_condition), None
        ),
    )


def split_words(pieces: Iterable[Word]) -> list[Word]:
    """Split the text that `pieces` make up together. An unknown piece is never split.

    Only quotes, backslashes and white space count: `;`, `|` and `$` are ordinary characters.
    """
    words: list[Word] = []
    current: list[Word] = []
    quote = ""
    for piece in pieces:
        if piece.unknown:
            current.append(piece)
            continue
        rest = piece[1:]
        for token in _TOKEN.findall(piece.text):
            head = token[0]
            if head in "\"'" and quote in ("", head):
                quote = "" if quote else head
                token = ""
            elif head == "\\":
                token, quote = _unescape(token, quote)
                if not token:
                    continue
            elif not quote and head.isspace():
                if current:
                    words.append(join_pieces(current))
                    current = []
                continue
            current.append(Word(token, *rest))
    if current:
        words.append(join_pieces(current))
    return words


def split_word(word: Word) -> list[Word]:
    """Split one piece of text, such as the value of NVCC_APPEND_FLAGS."""
    if word.unknown or _QUOTING.search(word.text):
        return split_words([word])
    rest = word[1:]
    return [Word(text, *rest) for text in word.text.split()]


def _unescape(token: str, quote: str) -> tuple[str, str]:
    """The text that a backslash and its next character stand for, and the quote open after it."""
    escaped = token[1:]
    if quote == "'":
        return ("\\", "") if escaped == "'" else (token, quote)
    if escaped == "\n":
        return "", quote
    if quote and escaped not in _ESCAPED_IN_DOUBLE_QUOTES:
        return token, quote
    return escaped or "\\", quote
