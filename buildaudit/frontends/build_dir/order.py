"""The order in which a build tool runs its rules."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol, TypeVar


class HasNeeds(Protocol):
    @property
    def needs(self) -> list[str]: ...


_Producer = TypeVar("_Producer", bound=HasNeeds)


def needed_first(goals: Iterable[str], producers: Mapping[str, _Producer]) -> Iterator[_Producer]:
    """Each rule that `goals` call for, once, after those that it needs."""
    seen: set[int] = set()
    stack: list[tuple[_Producer | None, Iterator[str]]] = [(None, iter(goals))]
    while stack:
        rule, needs = stack[-1]
        for name in needs:
            producer = producers.get(name)
            if producer is not None and id(producer) not in seen:
                seen.add(id(producer))
                stack.append((producer, iter(producer.needs)))
                break
        else:
            stack.pop()
            if rule is not None:
                yield rule
