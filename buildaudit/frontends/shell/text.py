"""Traced text as make and sh use it: split at white space, with placeholders for unknowns."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate, chain

from buildaudit.flags.words import join_pieces
from buildaudit.frontends.common import text as common
from buildaudit.frontends.common.text import Text as Text
from buildaudit.frontends.common.text import mark_conditional as mark_conditional
from buildaudit.frontends.common.text import plain as plain
from buildaudit.frontends.common.text import retext as retext
from buildaudit.frontends.shell.machine import describes_us
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

PLACEHOLDER = "{unknown}"  # one word, with no meaning to make or to sh
SPACE = Word(" ")


class _Joined(Word):
    """A word that is made of several pieces, and still has them."""

    pieces: Text = ()


def joined(pieces: list[Word]) -> Word:
    """One argument. `CFLAGS="$(CFLAGS)"` is read again by a sub-make, which needs the pieces."""
    if len(pieces) == 1:
        return pieces[0]
    word = _Joined._make(join_pieces(pieces))
    word.pieces = pieces
    return word


def pieces_of(word: Word) -> Text:
    return (isinstance(word, _Joined) and word.pieces) or (word,)


def placeholder(unknown: Unknown) -> Word:
    return Word(PLACEHOLDER, unknown.location, unknown=unknown)


def uncertainty(text: Text) -> Unknown | None:
    """Why `text` might read otherwise, if it might."""
    for piece in text:
        if piece.unknown or (piece.unresolved_condition and piece.text.strip()):
            return piece.unknown or piece.unresolved_condition
    return None


def certain_part(text: Text) -> str:
    """The text, with a space for all that may be something else."""
    parts = []
    for piece in text:
        is_hidden = piece.unresolved_condition or (piece.unknown and PLACEHOLDER not in piece.text)
        parts.append(" " if is_hidden else piece.text.replace(PLACEHOLDER, " "))
    return "".join(parts)


def is_filled(text: Text) -> bool | Unknown:
    """Whether `text` holds more than white space."""
    return bool(certain_part(text).strip()) or uncertainty(text) or False


def cut(text: Text, start: int, end: int = sys.maxsize) -> list[Word]:
    """The characters from `start` to `end`."""
    return (
        [piece for piece in common.slices(text, [(start, end)])[0] if piece.text]
        if start < end
        else []
    )


def trimmed(text: Text) -> Text:
    whole = plain(text)
    end = len(whole.rstrip())
    start = len(whole) - len(whole.lstrip())
    return text if start == 0 and end == len(whole) else cut(text, start, end)


def exposed(piece: Word) -> list[Word]:
    """An unknown piece, with the known text around its placeholders set apart from them."""
    if piece.text == PLACEHOLDER or PLACEHOLDER not in piece.text:
        return [piece]
    known, unknown = piece._replace(unknown=None), retext(piece, PLACEHOLDER)
    parts = [(unknown, retext(known, part)) for part in piece.text.split(PLACEHOLDER)]
    return [part for part in chain.from_iterable(parts) if part.text][1:]


class Spans:
    """Text as one string to search, in which an unknown piece is one ordinary character."""

    __slots__ = ("_pieces", "_starts", "source")

    def __init__(self, text: Text) -> None:
        self._pieces: list[Word] = []
        for piece in text:
            if piece.unknown:
                self._pieces += exposed(piece)
            elif piece.text:
                self._pieces.append(piece)
        spelt = ["_" if piece.unknown else piece.text for piece in self._pieces]
        self.source = "".join(spelt)
        self._starts = list(accumulate(map(len, spelt), initial=0))

    def slice(self, start: int, end: int | None = None) -> list[Word]:
        end = len(self.source) if end is None else min(end, len(self.source))
        if len(self._pieces) == 1 and not self._pieces[0].unknown:  # as most lines are
            return [retext(self._pieces[0], self.source[start:end])] if start < end else []
        result = []
        index = bisect_right(self._starts, start) - 1
        while start < end:
            piece = self._pieces[index]
            index += 1
            stop = min(end, self._starts[index])
            whole = piece.unknown or stop - start == len(piece.text)
            result.append(piece if whole else retext(piece, self.source[start:stop]))
            start = stop
        return result

    def origin(self, offset: int) -> Location | None:
        return self._pieces[bisect_right(self._starts, offset) - 1].origin

    def marker(self, start: int, end: int) -> Word:
        """A stretch of the text as one piece, which stands where it starts."""
        piece = self._pieces[bisect_right(self._starts, start) - 1]
        return Word(self.source[start:end], piece.origin, piece.condition, piece.via)

    def replaced(self, pattern: str, replacement: Text) -> list[Word]:
        """The text with `replacement` for each match of a regular expression."""
        result = []
        start = 0
        for match in re.finditer(pattern, self.source):
            result += self.slice(start, match.start())
            result += replacement
            start = match.end()
        return result + self.slice(start)


@lru_cache(maxsize=4096)  # the same flags are split for every source file
def _split(piece: Word) -> tuple[bool, list[Word], bool]:
    """The piece's words, and whether white space comes before and after them."""
    body = piece.text
    return body[0].isspace(), [retext(piece, part) for part in body.split()], body[-1].isspace()


def words(text: Text) -> list[Word]:
    """Split at white space alone: quotes mean nothing here."""
    result: list[Word] = []
    inside_word = False
    for piece in text:
        if piece.text == " ":
            inside_word = False
            continue
        if piece.unknown and piece.text != PLACEHOLDER and PLACEHOLDER in piece.text:
            leads, trails = piece.text[0].isspace(), piece.text[-1].isspace()
            parts = words(exposed(piece))
        elif piece.unknown:
            leads, parts, trails = False, [piece], False
        elif piece.text:
            leads, parts, trails = _split(piece)
        else:
            continue
        if inside_word and not leads:
            result[-1] = join_pieces([result[-1], parts[0]])
            result += parts[1:]
        else:
            result += parts
        inside_word = not trails
    return result


def spaced(pieces: Iterable[Word]) -> list[Word]:
    return list(chain.from_iterable((SPACE, piece) for piece in pieces))[1:]


def merge_branches(unresolved: Unknown, first: Text, second: Text) -> Text:
    """One text for two, where an undecidable condition chooses between them."""
    if "\n" in plain(first).strip() + plain(second).strip():  # lines cannot be mixed
        return mark_conditional(first or second, unresolved)
    ones = words(first)
    merged = common.merge_branches(ones, words(second), unresolved)
    if merged == ones:
        return first
    leads = any(plain(text)[:1].isspace() for text in (first, second))
    return [SPACE, *spaced(merged)] if leads else spaced(merged)


def are_equal(one: Text, other: Text) -> bool | Unknown:
    unknown = uncertainty(one) or uncertainty(other)
    if not unknown:
        return plain(one) == plain(other)
    known, uncertain = sorted((one, other), key=lambda text: bool(uncertainty(text)))
    if uncertainty(known):
        return unknown
    literal = plain(known)
    if not literal and is_filled(uncertain) is True:
        return False
    is_conditional = any(piece.unresolved_condition for piece in uncertain)
    if not is_conditional and PLACEHOLDER in plain(uncertain):
        head, *_, tail = plain(uncertain).split(PLACEHOLDER)
        if not (literal.startswith(head) and literal.endswith(tail)):
            return False
    ours = describes_us(literal)
    return unknown if ours is None else ours
