"""Where an evaluation stands, and how it follows both sides of a condition it cannot decide."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from buildaudit.frontends.common import traced_string
from buildaudit.frontends.common.budget import LimitExceeded, StepBudget
from buildaudit.frontends.python.values import (
    Fork,
    Namespace,
    OneOf,
    ScriptError,
    UnknownValue,
    Value,
    is_sequence,
    merge,
    merge_lists,
)
from buildaudit.model.place import Location, Unknown

Container = list[Value] | dict[Any, Value]
_Snapshots = dict[int, tuple[Container, Container]]  # by id: a container, and a copy of it

MAX_STEPS = 400_000
MAX_DEPTH = 100


class _Side(NamedTuple):
    result: Value
    changes: _Snapshots
    raised: bool


class ScriptState:
    def __init__(self, path: str) -> None:
        self.budget = StepBudget(Location(path), MAX_STEPS, MAX_DEPTH)
        self.assumed: list[Unknown] = []  # the sides of forks that are being followed
        self.open_try_blocks = 0
        self._journals: list[_Snapshots] = []

    @property
    def location(self) -> Location:
        """The line of the project's own code that is being evaluated."""
        return self.budget.location

    def unknown(self, reason: str, could_supply_flags: bool = True) -> UnknownValue:
        return UnknownValue(Unknown(self.location, reason, could_supply_flags))

    def will_change(self, container: Container) -> None:
        """Call before every change in place, so that one side of a fork can be undone."""
        if self._journals and id(container) not in self._journals[-1]:
            self.budget.spend(len(container) // 16)
            self._journals[-1][id(container)] = (container, container.copy())

    def store(self, container: dict[Any, Value], key: object, value: Value) -> None:
        self.will_change(container)
        container[key] = value

    @contextmanager
    def unconditionally(self) -> Iterator[None]:
        """For what happens once, whichever side asks for it first: the running of a module."""
        saved = self._journals, self.assumed, self.open_try_blocks, self.budget.location
        self._journals, self.assumed, self.open_try_blocks = [], [], 0
        try:
            yield
        except LimitExceeded as error:  # while its line is still known
            raise self.budget.error(str(error)) from None
        finally:
            self._journals, self.assumed, self.open_try_blocks, self.budget.location = saved

    def truth(self, value: Value, describe: Callable[[], str]) -> bool | Fork:
        """`bool(value)`, or the fork that it depends on. `describe` gives the test as written."""
        verdict = _truth(value, self.assumed)
        if verdict is None:
            text = describe()
            verdict = Fork(
                Unknown(self.location, f"whether `{text}` is true is not known"),
                Unknown(self.location, f"whether `{text}` is false is not known"),
            )
            if isinstance(value, UnknownValue | OneOf):
                value.fork = verdict
        return _under(verdict, self.assumed)

    def follow_both(
        self,
        fork: Fork,
        if_true: Callable[[], Value],
        if_false: Callable[[], Value],
        combine: Callable[[Fork, Value, Value], Value] = merge,
    ) -> Value:
        """Evaluate each side from the same state, then merge their results and their effects."""
        decided = _under(fork, self.assumed)
        if isinstance(decided, bool):
            return if_true() if decided else if_false()
        first = self._try_side(fork.if_true, if_true)
        second = self._try_side(fork.if_false, if_false)
        if first.raised or second.raised:  # the build is assumed to succeed
            kept = second if first.raised else first
            for container, contents in kept.changes.values():
                self._replace(container, contents)
            if kept.raised:
                raise ScriptError
            return kept.result
        for key, (container, _) in {**first.changes, **second.changes}.items():
            one, other = (side.changes.get(key, (None, container))[1] for side in (first, second))
            self.budget.spend((len(one) + len(other)) // 8)
            self._replace(container, _merge_contents(fork, container, one, other))
        results = (side.result for side in (first, second) if is_sequence(side.result))
        self.budget.spend(sum(map(len, results)) // 8)
        return combine(fork, first.result, second.result)

    def for_each_alternative(self, action: Callable[..., Value], *values: Value) -> Value:
        """`action(*values)`, with each `OneOf` among them replaced by its alternatives in turn."""
        index = next((i for i, value in enumerate(values) if isinstance(value, OneOf)), None)
        if index is None:
            return action(*values)
        choice = values[index]

        def with_value(value: Value) -> Callable[[], Value]:
            replaced = (*values[:index], value, *values[index + 1 :])
            return lambda: self.for_each_alternative(action, *replaced)

        def combine(fork: Fork, first: Value, second: Value) -> Value:
            # An operation that fails on None shows that the script does not take that side.
            if choice.first is None and isinstance(first, UnknownValue):
                return second
            if choice.second is None and isinstance(second, UnknownValue):
                return first
            return merge(fork, first, second)

        sides = with_value(choice.first), with_value(choice.second)
        return self.follow_both(choice.chosen_by, *sides, combine)

    def _try_side(self, side: Unknown, action: Callable[[], Value]) -> _Side:
        self.budget.spend(10)
        self.budget.descend()
        self._journals.append({})
        self.assumed.append(side)
        try:
            result, raised = action(), False
        except ScriptError:
            result, raised = None, True
        finally:
            self.budget.depth -= 1
            self.assumed.pop()
            journal = self._journals.pop()
        changes = {key: (container, container.copy()) for key, (container, _) in journal.items()}
        for container, before in journal.values():
            _set_contents(container, before)
        return _Side(result, changes, raised)

    def _replace(self, container: Container, contents: Container) -> None:
        self.will_change(container)
        _set_contents(container, contents)


def _set_contents(container: Container, contents: Any) -> None:
    if isinstance(container, list):
        container[:] = contents
    else:
        container.clear()
        container.update(contents)


def _merge_contents(fork: Fork, container: Container, one: Any, other: Any) -> Container:
    if isinstance(container, list):
        return merge_lists(fork, one, other)
    merged = {**other, **one}
    for key in merged:
        # A variable that only one side sets is only used on that side. A dict's key may be absent.
        if (key in one and key in other) or not isinstance(container, Namespace):
            merged[key] = merge(fork, one.get(key), other.get(key))
    return merged


def _under(verdict: bool | Fork, assumed: list[Unknown]) -> bool | Fork:
    if isinstance(verdict, Fork) and (verdict.if_true in assumed or verdict.if_false in assumed):
        return verdict.if_true in assumed
    return verdict


def _truth(value: Value, assumed: list[Unknown]) -> bool | Fork | None:
    """None where it is not known, and no fork stands for it yet."""
    if isinstance(value, OneOf):
        return _truth_of_alternatives(value, assumed)
    if isinstance(value, UnknownValue):
        is_module = value.dotted_name.isidentifier()
        return is_module or (value.fork and _under(value.fork, assumed))
    if isinstance(value, str):
        if value and all(p.unknown or not p.text for p in traced_string.pieces_of(value)):
            return None
    elif is_sequence(value) and value and all(isinstance(item, UnknownValue) for item in value):
        return None
    return bool(value)


def _truth_of_alternatives(choice: OneOf, assumed: list[Unknown]) -> bool | Fork | None:
    fork = choice.chosen_by
    first = _truth(choice.first, [*assumed, fork.if_true])
    second = _truth(choice.second, [*assumed, fork.if_false])
    decided = _under(fork, assumed)
    if isinstance(decided, bool):
        return first if decided else second
    if isinstance(first, bool) and isinstance(second, bool):
        if first == second:
            return first
        return fork if first else fork.negated()
    return choice.fork and _under(choice.fork, assumed)
