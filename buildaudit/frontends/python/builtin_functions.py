"""Python's built-in functions, as far as build scripts need them."""

from collections.abc import Callable
from functools import partial

from buildaudit.frontends.python.operators import unique
from buildaudit.frontends.python.paths import OTHER_ACCELERATORS
from buildaudit.frontends.python.statements import StatementEvaluator
from buildaudit.frontends.python.values import (
    Fork,
    NativeFunction,
    OneOf,
    ScriptClass,
    ScriptModule,
    ScriptObject,
    UnknownValue,
    Value,
    as_items,
    as_text,
    check_count,
    unknown_within,
)


def _known(function: Callable[..., Value]) -> NativeFunction:
    """`function`, for arguments that are fully known."""

    def checked(*args: Value) -> Value:
        if unknown_within(*args):
            raise TypeError("not known")
        return function(*args)

    return checked


def _list(items: Value = (), **options: Value) -> list[Value]:
    return as_items(items)


def _tuple(items: Value = ()) -> tuple[Value, ...]:
    return tuple(as_items(items))


def _set(items: Value = ()) -> list[Value]:
    return unique(as_items(items))


def _str(value: Value = "", *encoding: Value) -> str:
    return as_text(value)


def _range(*bounds: int) -> list[int]:
    check_count(len(range(*bounds)))
    return list(range(*bounds))


def _sorted(items: Value, **options: Value) -> list[Value]:
    try:
        return sorted(as_items(items))
    except TypeError:
        return as_items(items)


def _sum(items: Value, start: Value = 0) -> Value:
    if isinstance(start, list):
        return start + [item for part in as_items(items) for item in as_items(part)]
    return sum(items, start)


def _type_of(value: Value) -> Value:
    plain = (function for function, cls in _TYPES.items() if isinstance(value, cls))
    return next(plain, None) or value.cls


_PURE: dict[str, Value] = {
    "list": _list,
    "iter": _list,
    "tuple": _tuple,
    "set": _set,
    "frozenset": _set,
    "dict": dict,
    "str": _str,
    "bytes": _str,
    "int": _known(int),
    "float": _known(float),
    "len": _known(len),
    "min": _known(min),
    "max": _known(max),
    "sum": _sum,
    "range": _range,
    "sorted": _sorted,
    "reversed": lambda items: as_items(items)[::-1],
    "enumerate": lambda items, start=0: list(enumerate(as_items(items), start)),
    "zip": lambda *lists, strict=False: list(zip(*map(as_items, lists), strict=False)),
    "next": lambda items, *default: (as_items(items) or default)[0],
    "print": lambda *args, **options: None,
    "vars": lambda owner: owner.attributes,
    "type": _type_of,
    "object": None,
}
_TYPES: dict[Value, type] = {_list: list, _tuple: tuple, dict: dict, _str: str, _PURE["int"]: int}


def builtin_functions(evaluator: StatementEvaluator) -> dict[str, Value]:
    def as_bool(value: Value = False) -> Value:
        verdict = evaluator.state.truth(value, lambda: "this value")
        return OneOf(verdict, True, False) if isinstance(verdict, Fork) else verdict

    def any_is(wanted: bool, items: Value) -> Value:
        verdicts = [as_bool(item) for item in as_items(items)]
        if any(verdict is wanted for verdict in verdicts):
            return wanted
        return next((v for v in verdicts if isinstance(v, OneOf)), not wanted)

    def mapped(function: Value, items: Value) -> list[Value]:
        return [evaluator.call(function, [item], {}) for item in as_items(items)]

    def filtered(function: Value, items: Value) -> list[Value]:
        kept: list[Value] = []
        for item in as_items(items):
            result = item if function is None else evaluator.call(function, [item], {})
            verdict = evaluator.state.truth(result, lambda: "this filter")
            kept += evaluator.choose(verdict, partial(list, [item]), list)
        return kept

    def has_attribute(owner: Value, name: str) -> Value:
        if isinstance(owner, ScriptObject | ScriptClass):
            return any(True for _ in evaluator.members(owner, name))
        if isinstance(owner, UnknownValue) and owner.dotted_name and OTHER_ACCELERATORS.match(name):
            return False
        value = evaluator.attribute(owner, name)
        return value if isinstance(value, UnknownValue) else True

    def get_attribute(owner: Value, name: str, *default: Value) -> Value:
        if default and has_attribute(owner, name) is False:
            return default[0]
        return evaluator.attribute(owner, as_text(name))

    def bound_early(function: Value, *first: Value, **early: Value) -> NativeFunction:
        return lambda *args, **late: evaluator.call(function, [*first, *args], early | late)

    return _PURE | {
        "bool": as_bool,
        "any": partial(any_is, True),
        "all": partial(any_is, False),
        "map": mapped,
        "filter": filtered,
        "hasattr": has_attribute,
        "getattr": get_attribute,
        "setattr": lambda owner, name, value: evaluator.set_attribute(name, value, owner),
        "isinstance": _is_instance,
        "functools.partial": bound_early,
        "dataclasses.field": lambda default=None, default_factory=None, **options: (
            evaluator.call(default_factory, [], {}) if default_factory else default
        ),
    }


def _is_instance(value: Value, types: Value) -> bool:
    if isinstance(value, UnknownValue | ScriptModule):
        raise TypeError("not known")
    options = types if isinstance(types, tuple) else (types,)
    if isinstance(value, ScriptObject):
        if unknown_within(options):
            raise TypeError("not known")
        return any(option in value.cls.lineage for option in options)
    return any(isinstance(value, _TYPES.get(option, ())) for option in options)
