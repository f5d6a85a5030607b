"""Make's text functions. Each word keeps its place, and what is not known stays so."""

import re
from collections.abc import Callable
from itertools import zip_longest

from buildaudit.flags.words import join_pieces
from buildaudit.frontends.common.budget import StepBudget
from buildaudit.frontends.make.limits import make_error
from buildaudit.frontends.make.rules import Pattern
from buildaudit.frontends.shell.machine import describes_us
from buildaudit.frontends.shell.text import (
    PLACEHOLDER,
    Spans,
    Text,
    certain_part,
    mark_conditional,
    placeholder,
    plain,
    retext,
    spaced,
    uncertainty,
    words,
)
from buildaudit.model.build import Word
from buildaudit.model.place import Unknown


def flagless(unknown: Unknown) -> Text:
    """A placeholder for a name, a number or a test's answer, which cannot hold flags."""
    return [placeholder(unknown._replace(could_supply_flags=False))]


def each_word(text: Text, change: Callable[[str], str | None]) -> list[Word]:
    """Change each word of `text`. None drops it."""
    changed = ((word, change(word.text)) for word in words(text))
    return spaced(retext(word, new) for word, new in changed if new is not None)


def _subst(budget: StepBudget, old: Text, new: Text, text: Text) -> Text:
    if not plain(old):
        return [*text, *new]
    count = plain(text).count(plain(old))
    budget.reserve(count * len(plain(new)), count * (len(new) + 8))
    if unknown := uncertainty(old):
        return mark_conditional(text, unknown)
    return Spans(text).replaced(re.escape(plain(old)), new) if count else text


def patsubst(budget: StepBudget, pattern: Text, replacement: Text, text: Text) -> Text:
    old, new = Pattern.parse(plain(pattern)), Pattern.parse(plain(replacement))
    items = words(text)
    budget.reserve(len(items) * len(plain(replacement)))
    # A flag that the replacement spells is written there; a renamed file is not.
    model = join_pieces(replacement) if replacement else Word("")
    spells = new.suffix is None or new.prefix.startswith("-")
    result = []
    for word in items:
        stem = old.stem(word.text)
        if word.text == PLACEHOLDER and old.suffix and old.suffix.startswith("."):
            word, stem = flagless(word.unknown)[0] if word.unknown else word, PLACEHOLDER
        if stem is None:
            result.append(word)
            continue
        spelt = new.filled(stem if old.suffix is not None else "%")
        if spelt or new.suffix is not None or old.suffix is None:
            place = model if spells and model.origin else word
            unknown = (word.unknown or model.unknown) if PLACEHOLDER in spelt else None
            unresolved = word.unresolved_condition or model.unresolved_condition
            result.append(
                Word(spelt, place.origin, place.condition, place.via, unknown, unresolved)
            )
    if old.suffix is None:  # then make keeps the white space as it is
        spaces = [Word(space) for space in re.split(r"\S+", plain(text))]
        if len(spaces) == len(result) + 1:
            return [w for pair in zip_longest(spaces, result) for w in pair if w and w.text]
    return spaced(result)


def _findstring(budget: StepBudget, needle: Text, text: Text) -> Text:
    unknown = uncertainty(needle)
    if not unknown and plain(needle) in certain_part(text):
        return needle
    ours = describes_us(plain(needle), in_part=True) if uncertainty(text) else None
    if not unknown and ours is not None:
        return needle if ours else ()
    unknown = (unknown if plain(text) else None) or _could_hold(text, plain(needle))
    return mark_conditional(needle, unknown) if unknown else ()


def _could_hold(text: Text, needle: str) -> Unknown | None:
    """Why `needle` might be in `text`, where it is not there for certain."""
    for word in words(text):
        if word.unknown and (word.unknown.could_supply_flags or not _is_a_flag(needle)):
            return word.unknown
        # A conditional flag is there or not; a conditional name may stand for another.
        if word.unresolved_condition and (needle in word.text or not word.text.startswith("-")):
            return word.unresolved_condition
    return None


def _is_a_flag(text: str) -> bool:
    return text.startswith(("-O", "-g", "-G", "-f", "-s", "-march"))


def _matching(patterns: Text, budget: StepBudget, count: int) -> Callable[[str], bool]:
    parsed = [Pattern.parse(text) for text in plain(patterns).split()]
    literal = {pattern.prefix for pattern in parsed if pattern.suffix is None}
    wild = [pattern for pattern in parsed if pattern.suffix is not None]
    budget.spend(count * len(wild) // 4)
    return lambda word: word in literal or any(each.stem(word) is not None for each in wild)


def _our_platform(ones: list[Word], others: list[Word]) -> Text | None:
    """What is left where one probed word is filtered by names of platforms, or they by it."""
    for uncertain, known in ((ones, others), (others, ones)):
        if len(uncertain) == 1 and known and not uncertainty(known):
            platforms = {describes_us(word.text): word for word in known}
            if None not in platforms:
                return [platforms[True]] if True in platforms else ()
    return None


def _filter(budget: StepBudget, patterns: Text, text: Text) -> Text:
    items = words(text)
    if uncertainty(items) or uncertainty(patterns):
        ours = _our_platform(items, words(patterns))
        if ours is not None:
            return ours
    matches = _matching(patterns, budget, len(items))
    kept = [word for word in items if matches(word.text)]
    if unknown := uncertainty(patterns):
        certain = _matching([Word(certain_part(patterns))], budget, len(items))
        return spaced(
            w if certain(w.text) else mark_conditional([w], unknown)[0] for w in kept or items
        )
    unknown = _could_hold(text, "".join(plain(patterns).split()[:1]))
    if unknown and unknown.could_supply_flags and plain(patterns).lstrip().startswith("-"):
        return spaced([*kept, placeholder(unknown)])
    return flagless(unknown) if unknown and not kept else spaced(kept)


def _filter_out(budget: StepBudget, patterns: Text, text: Text) -> Text:
    items = words(text)
    matches = _matching(patterns, budget, len(items))
    certain = _matching([Word(certain_part(patterns))], budget, len(items))
    unknown = uncertainty(patterns)
    return spaced(
        mark_conditional([word], unknown)[0] if unknown and matches(word.text) else word
        for word in items
        if not certain(word.text)
    )


def _sort(budget: StepBudget, text: Text) -> Text:
    distinct = {word.text: word for word in reversed(words(text))}
    return spaced(distinct[name] for name in sorted(distinct))


def _number(budget: StepBudget, text: Text, least: int) -> int:
    digits = plain(text).strip()
    if not re.fullmatch("[0-9]{1,18}", digits) or int(digits) < least:
        raise make_error(budget.location, f"`{digits[:40]}` is not the number of a word")
    return int(digits)


def _wordlist(budget: StepBudget, first: Text, last: Text, text: Text) -> Text:
    if unknown := uncertainty([*first, *last]):
        return flagless(unknown)
    items = words(text)
    end = _number(budget, last, 0)
    unknown = next((word.unknown for word in items[:end] if word.unknown), None)
    chosen = items[_number(budget, first, 1) - 1 : end]
    return flagless(unknown) if unknown and not chosen else spaced(chosen)


def _words(budget: StepBudget, text: Text) -> Text:
    unknown = uncertainty(text)
    return flagless(unknown) if unknown else [Word(str(len(plain(text).split())))]


def _affixed(budget: StepBudget, prefix: Text, text: Text, suffix: Text) -> Text:
    items = words(text)
    budget.reserve(len(items) * len(plain([*prefix, *suffix])))
    affixed = (mark_conditional([*prefix, w, *suffix], w.unresolved_condition) for w in items)
    return spaced(map(join_pieces, affixed))


def _join(budget: StepBudget, heads: Text, tails: Text) -> Text:
    pairs = zip_longest(words(heads), words(tails))
    return spaced(join_pieces([word for word in pair if word]) for pair in pairs)


def _suffix(name: str) -> str | None:
    dot = name.rfind(".")
    return name[dot:] if dot > name.rfind("/") else None


def _wordwise(change: Callable[[str], str | None]) -> Callable[[StepBudget, Text], Text]:
    return lambda budget, text: each_word(text, change)


TEXT_FUNCTIONS: dict[str, Callable[..., Text]] = {
    "subst": _subst,
    "patsubst": patsubst,
    "findstring": _findstring,
    "filter": _filter,
    "filter-out": _filter_out,
    "sort": _sort,
    "words": _words,
    "wordlist": _wordlist,
    "join": _join,
    "word": lambda budget, number, text: _wordlist(budget, number, number, text),
    "strip": lambda budget, text: spaced(words(text)),
    "firstword": lambda budget, text: words(text)[:1],
    "lastword": lambda budget, text: words(text)[-1:],
    "addprefix": lambda budget, prefix, text: _affixed(budget, prefix, text, ()),
    "addsuffix": lambda budget, suffix, text: _affixed(budget, (), text, suffix),
    "dir": _wordwise(lambda name: name[: name.rfind("/") + 1] or "./"),
    "notdir": _wordwise(lambda name: name.rpartition("/")[2]),
    "suffix": _wordwise(_suffix),
    "basename": _wordwise(lambda name: name.removesuffix(_suffix(name) or "")),
}
