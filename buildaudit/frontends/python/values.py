"""The values of an evaluated script.

None, numbers, strings, lists, tuples and dicts stand for themselves. Paths, versions and bytes are
strings too, and sets and iterators are lists. Strings know the line that spells them.
"""

import ast
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from buildaudit.frontends.common import traced_string
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.model.place import Location, Unknown

Value = Any

MAX_ITEMS = 20_000


class Fork(NamedTuple):
    """A condition that cannot be decided. Each side has its own mark for what depends on it."""

    if_true: Unknown
    if_false: Unknown

    def negated(self) -> "Fork":
        return Fork(self.if_false, self.if_true)


class UnknownValue:
    """What only running the script would tell, or a name in a library that has no model."""

    def __init__(self, unknown: Unknown, dotted_name: str = "") -> None:
        self.unknown = unknown
        self.dotted_name = dotted_name
        self.fork: Fork | None = None  # kept, so that two tests of one value agree


class OneOf:
    """`first` if the condition of `chosen_by` holds, else `second`."""

    def __init__(self, chosen_by: Fork, first: Value, second: Value) -> None:
        self.chosen_by = chosen_by
        self.first = first
        self.second = second
        self.size: int = getattr(first, "size", 1) + getattr(second, "size", 1)
        self.fork: Fork | None = None  # as for UnknownValue
        self.original = self  # of a copy that is marked as conditional


class Namespace(dict[str, Value]):
    """The variables of a module or a call, or the attributes of an object."""


class ScriptModule:
    """A file of the project's, or a model of a library. It is run when first needed."""

    def __init__(self, path: str, name: str, is_model: bool = False) -> None:
        self.path = path
        self.is_model = is_model
        self.attributes = Namespace(__name__=name)
        self.star_imports: list[Value] = []
        self.was_run = False
        self.failure: Unknown | None = None  # why it could not be run to its end


class PendingImport(NamedTuple):
    """`from module import name`. Most imported names are never needed, nor their modules."""

    module: Value
    name: str


class ScriptScope:
    def __init__(self, module: ScriptModule, parent: "ScriptScope | None", name: str = "") -> None:
        self.module = module
        self.parent = parent
        self.name = name  # of the outermost class or function around it
        self.variables = Namespace() if parent else module.attributes
        self.outer_names: set[str] = set()  # declared global or nonlocal
        self.yielded: list[Value] = []
        self.method_of: tuple[ScriptClass, Value] | None = None  # what `super()` needs


class ScriptFunction:
    def __init__(
        self, node: ast.FunctionDef | ast.Lambda, scope: ScriptScope, defaults: dict[str, Value]
    ) -> None:
        self.node = node
        self.scope = scope
        self.defaults = defaults
        self.decorators: set[str] = set()
        self.owner: ScriptClass | None = None


class ScriptClass:
    def __init__(self, name: str, bases: list[Value], attributes: Namespace) -> None:
        self.name = name
        self.attributes = attributes
        self.fields: list[str] = []  # annotated names, which a dataclass takes as arguments
        known = [base for base in bases if isinstance(base, ScriptClass)]
        inherited = [ancestor for base in known for ancestor in base.lineage]
        # The last occurrence of each, so that a shared base comes after all that derive from it.
        self.lineage: list[ScriptClass] = [self, *reversed(dict.fromkeys(reversed(inherited)))]


class ScriptObject:
    def __init__(self, cls: ScriptClass, location: Location, assumed: tuple[Unknown, ...]) -> None:
        self.cls = cls
        self.attributes = Namespace()
        self.location = location  # the call in the project's own code that made it
        self.assumed = assumed  # the undecided conditions under which it was made


class BoundMethod(NamedTuple):
    function: ScriptFunction
    receiver: Value


class SuperProxy(NamedTuple):
    after: ScriptClass
    receiver: Value


NativeFunction = Callable[..., Value]


class ScriptError(Exception):
    """An exception in the evaluated script, on its way to a `try` statement."""


def check_count(count: int) -> None:
    if count > MAX_ITEMS:
        raise LimitExceeded(f"a list exceeds the limit of {MAX_ITEMS:,} items")


def is_sequence(value: Value) -> bool:
    return isinstance(value, list) or type(value) is tuple


def as_text(value: Value) -> str:
    """`str(value)`, with a placeholder for what is not known."""
    if isinstance(value, str):
        return value
    if isinstance(value, UnknownValue):
        return traced_string.placeholder("unknown", value.unknown)
    if isinstance(value, OneOf):
        return traced_string.placeholder("unknown", as_unknown(value).unknown)
    if value is None or isinstance(value, int | float):
        return str(value)
    raise TypeError("not text")


def as_items(value: Value) -> list[Value]:
    """`list(value)`. An unknown value stands for any number of items."""
    if isinstance(value, OneOf):
        first, second = ([] if v is None else as_items(v) for v in (value.first, value.second))
        return merge_lists(value.chosen_by, first, second)
    if isinstance(value, UnknownValue):
        return [value]
    if isinstance(value, str) and (unknown := traced_string.unknown_in(value)):
        return [UnknownValue(unknown)]
    if is_sequence(value) or isinstance(value, dict | str):
        return list(value)
    raise TypeError("not iterable")


def flattened(items: Value) -> list[Value]:
    """The items of nested lists in order, without None. Alternatives become conditional items."""
    check_nesting(items)
    flat: list[Value] = []
    for item in items if is_sequence(items) else [items]:
        if isinstance(item, OneOf):
            flat += merge_lists(item.chosen_by, flattened(item.first), flattened(item.second))
        elif is_sequence(item):
            flat += flattened(item)
        elif item is not None:
            flat.append(item)
    return flat


def leaves(value: Value) -> Iterator[Value]:
    """The plain values inside lists, dicts and alternatives, as far as the limit on items."""
    parts = itertools.islice(_parts(value), MAX_ITEMS)
    return (part for part in parts if not isinstance(part, OneOf | dict) and not is_sequence(part))


def check_nesting(value: Value) -> int:
    """How many items it has at all levels. A list that holds itself has too many."""
    count = sum(1 for _ in itertools.islice(_parts(value), MAX_ITEMS + 2)) - 1
    check_count(count)
    return count


def _parts(value: Value) -> Iterator[Value]:
    pending = [iter([value])]
    while pending:
        for part in pending[-1]:
            yield part
            if isinstance(part, OneOf):
                pending.append(iter([part.first, part.second]))
                break
            if isinstance(part, dict) or is_sequence(part):
                pending.append(iter(list(part.values()) if isinstance(part, dict) else part))
                break
        else:
            pending.pop()


def unknown_within(*values: Value) -> Unknown | None:
    """Why one of `values` is not fully known. A cause that could hide flags comes first."""
    found = []
    for value in values:
        for item in value if is_sequence(value) else (value,):
            if isinstance(item, OneOf):
                item = as_unknown(item)
            if isinstance(item, UnknownValue):
                found.append(item.unknown)
            elif unknown := traced_string.unknown_in(item):
                found.append(unknown)
    return max(found, key=lambda unknown: unknown.could_supply_flags, default=None)


def holds_flags(value: Value) -> bool:
    """Whether `value` could have an option that decides a verdict."""
    for leaf in leaves(value):
        if isinstance(leaf, UnknownValue) and leaf.unknown.could_supply_flags:
            return True
        if isinstance(leaf, str) and any(map(is_deciding_option, leaf.split())):
            return True
    return False


def is_deciding_option(text: str) -> bool:
    stems = ("-g", "-G", "-O", "-X", "-line", "--generate-line", "--device-debug", "--compiler-o")
    return (text.startswith(stems) and not text.startswith("-gencode")) or (
        text == "-s" or "frame-pointer" in text
    )


def as_unknown(choice: OneOf) -> UnknownValue:
    return UnknownValue(choice.chosen_by.if_true._replace(could_supply_flags=holds_flags(choice)))


def merge(fork: Fork, first: Value, second: Value) -> Value:
    """One value for the two that the sides of an undecided condition give."""
    if is_same(first, second):
        return first
    if isinstance(first, list) and isinstance(second, list):
        return merge_lists(fork, first, second)
    if type(first) is tuple and type(second) is tuple and len(first) == len(second):
        return tuple(map(_one_of, [fork] * len(first), first, second))
    if type(first) is dict and type(second) is dict:
        return {key: _one_of(fork, first.get(key), second.get(key)) for key in {**first, **second}}
    if isinstance(first, str) and isinstance(second, str):
        for longer, shorter, side in ((first, second, fork[0]), (second, first, fork[1])):
            if shorter and longer.startswith(f"{shorter} "):  # flags += " -g"
                added = traced_string.part(longer, len(shorter))
                return traced_string.concat(shorter, traced_string.mark_conditional(added, side))
    return _one_of(fork, first, second)


def _one_of(fork: Fork, first: Value, second: Value) -> Value:
    if is_same(first, second):
        return first
    if isinstance(first, list) and isinstance(second, list):
        return merge_lists(fork, first, second)
    choice = OneOf(fork, first, second)
    return choice if choice.size <= 8 else as_unknown(choice)


def is_same(first: Value, second: Value) -> bool:
    if first is second:
        return True
    if isinstance(first, str) and isinstance(second, str):
        uncertainty = traced_string.uncertainty
        return first == second and uncertainty(first) == uncertainty(second)
    return type(first) is type(second) and isinstance(first, int | float) and first == second


def merge_lists(fork: Fork, first: list[Value], second: list[Value]) -> list[Value]:
    """The items of both. A string that only one has is marked as depending on that side."""

    def key(item: Value, side: Unknown) -> object:
        if not isinstance(item, str):
            return id(item.original if isinstance(item, OneOf) else item)
        uncertainty = traced_string.uncertainty(item)
        return str(item), None if uncertainty == side else uncertainty

    untouched = set(map(id, first)) & set(map(id, second))  # as when a loop meets the fork again
    in_first = {key(item, fork.if_true) for item in first}
    in_second = {key(item, fork.if_false) for item in second}
    merged = []
    for item in first:
        if id(item) in untouched:
            merged.append(item)
        elif key(item, fork.if_true) in in_second:
            merged.append(_certain(item, fork.if_true))
        else:
            merged.append(conditional(item, fork.if_true))
    for item in second:
        if id(item) not in untouched and key(item, fork.if_false) not in in_first:
            merged.append(conditional(item, fork.if_false))
    check_count(len(merged))
    return merged


def conditional(item: Value, side: Unknown) -> Value:
    if isinstance(item, OneOf):
        copy = OneOf(item.chosen_by, conditional(item.first, side), conditional(item.second, side))
        copy.original = item.original
        return copy
    return traced_string.mark_conditional(item, side) if isinstance(item, str) else item


def _certain(item: Value, side: Unknown) -> Value:
    if traced_string.uncertainty(item) != side:
        return item
    pieces = traced_string.pieces_of(item)
    return traced_string.from_pieces([p._replace(unresolved_condition=None) for p in pieces])
