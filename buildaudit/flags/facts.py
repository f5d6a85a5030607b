"""Last flag wins, with room for flags that may or may not be there."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from buildaudit.flags.tokenizer import Option
from buildaudit.model.place import Unknown


class Fact(NamedTuple):
    """Whether a command does the thing that a profiler wants."""

    holds: bool | None  # None: it depends on `unknown`
    option: Option | None = None  # the flag that decides it; None for the tool's default
    unknown: Unknown | None = None
    overrides: Option | None = None  # an earlier flag that said the opposite


YES = Fact(True)
NO = Fact(False)


def decide(
    options: Iterable[Option],
    vote: Callable[[Option], bool | None],
    default: Fact,
    *,
    unknown_may_help: bool = True,
) -> Fact:
    """The last option that `vote` has a view on decides.

    A flag under an undecidable condition makes the answer unknown if it would change it. So does
    unknown text that could supply a missing flag. That text is not suspected of the opposite.
    """
    fact = default
    for option in options:
        if option.meaning == "unknown-text":
            if unknown_may_help and fact.holds is False:
                fact = Fact(None, unknown=option.word.unknown)
            continue
        view = vote(option)
        if view is None:
            continue
        if not option.word.unresolved_condition:
            earlier = fact.option if fact.holds is (not view) else fact.overrides
            fact = Fact(view, option, overrides=earlier)
        elif view != fact.holds:
            fact = Fact(None, option, option.word.unresolved_condition)
    return fact


def all_of(first: Fact, second: Fact) -> Fact:
    """Holds if both do; else the one that most surely does not."""
    return min(first, second, key=lambda fact: (False, None, True).index(fact.holds))


def any_of(first: Fact, second: Fact) -> Fact:
    return max(first, second, key=lambda fact: (False, None, True).index(fact.holds))


def votes(**views: bool) -> Callable[[Option], bool | None]:
    """A `vote` by meaning alone: `votes(debug_info=True, no_debug_info=False)`."""
    by_meaning = {name.replace("_", "-"): view for name, view in views.items()}
    return lambda option: by_meaning.get(option.meaning)


def optimizes(option: Option) -> bool | None:
    """A `vote` for any level but 0. A bare -O is level 1."""
    if option.meaning != "optimize":
        return None
    return not option.value or bool(option.value.strip("0"))
