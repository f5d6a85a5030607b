"""Text that remembers where each piece of it was written, and which pieces are not certain."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, chain

from buildaudit.flags.words import join_pieces
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

Text = Sequence[Word]  # shared freely, so never changed in place

PLACEHOLDER = "{unknown}"  # one word, with no meaning to make or to sh
SPACE = Word(" ")
MAX_TEXT_LENGTH = 1 << 24  # characters in one value
MAX_TEXT_PIECES = 1 << 20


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


def plain(text: Text) -> str:
    return text[0].text if len(text) == 1 else "".join([piece.text for piece in text])


def retext(piece: Word, text: str) -> Word:
    """Other text from the same place."""
    return tuple.__new__(Word, (text, *piece[1:]))  # twice as fast as Word(), and called most


def placeholder(gap: Unknown) -> Word:
    return Word(PLACEHOLDER, gap.location, unknown=gap)


def place_of(piece: Word) -> Location:
    return piece.origin or Location("<command line>")


def too_large(text: Text) -> bool:
    return len(text) > MAX_TEXT_PIECES or sum([len(p.text) for p in text]) > MAX_TEXT_LENGTH


def uncertainty(text: Text) -> Unknown | None:
    """Why `text` might read otherwise, if it might."""
    for piece in text:
        if piece.unknown or (piece.unresolved_condition and piece.text.strip()):
            return piece.unknown or piece.unresolved_condition
    return None


def certain_part(text: Text) -> str:
    """The text, with a space for all that may be something else."""
    return "".join(
        [
            piece.text.replace(PLACEHOLDER, " ")
            if not piece.unresolved_condition and (not piece.unknown or PLACEHOLDER in piece.text)
            else " "
            for piece in text
        ]
    )


def is_filled(text: Text) -> bool | Unknown:
    """Whether `text` holds more than white space."""
    return bool(certain_part(text).strip()) or uncertainty(text) or False


def mark_conditional(text: Text, unresolved: Unknown | None) -> Text:
    if unresolved is None:
        return text
    return [
        piece if piece.unresolved_condition else piece._replace(unresolved_condition=unresolved)
        for piece in text
    ]


def cut(text: Text, start: int, end: int | None = None) -> list[Word]:
    """The characters from `start` to `end`."""
    result = []
    offset = 0
    for piece in text:
        part = piece.text[max(start - offset, 0) : None if end is None else max(end - offset, 0)]
        offset += len(piece.text)
        if part:
            result.append(piece if part == piece.text else retext(piece, part))
    return result


def trimmed(text: Text) -> Text:
    whole = plain(text)
    end = len(whole.rstrip())
    start = len(whole) - len(whole.lstrip())
    return text if start == 0 and end == len(whole) else cut(text, start, end)


def exposed(piece: Word) -> list[Word]:
    """An unknown piece, with the known text around its placeholders set apart from them."""
    if piece.text == PLACEHOLDER or PLACEHOLDER not in piece.text:
        return [piece]
    known, gap = piece._replace(unknown=None), retext(piece, PLACEHOLDER)
    parts = [(gap, retext(known, part)) for part in piece.text.split(PLACEHOLDER)]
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
            leads, parts, trails = (
                piece.text[0].isspace(),
                words(exposed(piece)),
                piece.text[-1].isspace(),
            )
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


def either(unresolved: Unknown, first: Text, second: Text) -> Text:
    """One text that stands for two, where it cannot be told which of them holds.

    What both have is certain. Flags of either are kept, in doubt. Where the two name
    different programs or files, the first is taken: both together would make no command.
    """
    if "\n" in plain(first).strip() + plain(second).strip():  # lines cannot be mixed
        return mark_conditional(first or second, unresolved)
    ones, others = words(first), words(second)
    head = _shared_length(ones, others)
    tail = _shared_length(ones[head:][::-1], others[head:][::-1])
    if head == len(ones) == len(others):
        return first
    one, other = ones[head : len(ones) - tail], others[head : len(others) - tail]
    shared = {word.text for word in one} & {
        word.text for word in other if not word.unresolved_condition
    }
    if one and other and not (other[0].text.startswith("-") or other[0].unknown):
        other = []
    middle = [
        word
        if word.unresolved_condition or word.text in shared
        else word._replace(unresolved_condition=unresolved)
        for word in one + other
    ]
    merged = spaced(ones[:head] + middle + ones[len(ones) - tail :])
    leads = any(plain(text)[:1].isspace() for text in (first, second))
    return [SPACE, *merged] if leads else merged


def _shared_length(ones: Text, others: Text) -> int:
    for index, (one, other) in enumerate(zip(ones, others, strict=False)):
        if one.text != other.text or (other.unresolved_condition and not one.unresolved_condition):
            return index
    return min(len(ones), len(others))
