"""Traced text: a list of pieces, each of which knows where it was written and how certain it is."""

from collections.abc import Iterable, Sequence

from buildaudit.model.build import Word
from buildaudit.model.place import Unknown

Text = Sequence[Word]  # shared freely, so never changed in place


def plain(text: Text) -> str:
    return text[0].text if len(text) == 1 else "".join([piece.text for piece in text])


def retext(piece: Word, text: str) -> Word:
    """A piece with other text, from the same place."""
    return tuple.__new__(Word, (text, *piece[1:]))  # twice as fast as Word(), and called most


def slices(text: Text, spans: Iterable[tuple[int, int]]) -> list[list[Word]]:
    """The pieces in each span of characters, in one pass. The spans ascend and do not overlap."""
    result = []
    index = offset = 0
    for start, end in spans:
        found = []
        while index < len(text) and offset < end:
            piece = text[index]
            stop = offset + len(piece.text)
            if offset >= start and stop <= end:
                found.append(piece)
            elif stop > start:
                found.append(retext(piece, piece.text[max(start - offset, 0) : end - offset]))
            if stop > end:
                break
            index, offset = index + 1, stop
        result.append(found)
    return result


def mark_conditional(text: Text, unresolved: Unknown | None) -> Text:
    """`text`, marked as present only if a condition that cannot be decided holds."""
    if unresolved is None:
        return text
    return [
        piece if piece.unresolved_condition else piece._replace(unresolved_condition=unresolved)
        for piece in text
    ]


def with_origin(text: Text, place: Word) -> Text:
    """`text`, with what its pieces do not know about themselves taken from `place`."""
    result = []
    for spelling, origin, condition, via, unknown, unresolved in text:
        if origin:
            condition = condition or place.condition
        else:
            origin, condition, via = place.origin, place.condition, via or place.via
        unresolved = unresolved or place.unresolved_condition
        result.append(Word(spelling, origin, condition, via, unknown, unresolved))
    return result


def merge_branches(first: Text, second: Text, unresolved: Unknown) -> Text:
    """One list of words for two, where an undecidable condition chooses between them.

    Words that both have are certain, and the flags of either are kept as conditional. Where the
    two name different programs or files, the first is taken: both together make no command.
    """
    head = _shared_length(first, second)
    tail = _shared_length(first[head:][::-1], second[head:][::-1])
    ones, others = first[head : len(first) - tail], second[head : len(second) - tail]
    shared = {word.text for word in ones}
    shared &= {word.text for word in others if not word.unresolved_condition}
    if ones and others and not (others[0].text.startswith("-") or others[0].unknown):
        others = ()
    merged = list(first[:head])
    for word in (*ones, *others):
        merged += [word] if word.text in shared else mark_conditional([word], unresolved)
    return [*merged, *first[len(first) - tail :]]


def _shared_length(ones: Text, others: Text) -> int:
    for index, (one, other) in enumerate(zip(ones, others, strict=False)):
        if one.text != other.text or (other.unresolved_condition and not one.unresolved_condition):
            return index
    return min(len(ones), len(others))
