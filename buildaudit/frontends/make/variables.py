"""Variables, and how two versions of one are combined."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, cast, get_args

from buildaudit.frontends.make.expression import Alternatives, Expression
from buildaudit.frontends.shell.text import SPACE, Text, merge_branches
from buildaudit.model.place import Location, Unknown

# An assignment has no effect on a variable whose origin comes later in this list.
Origin = Literal[
    "default",
    "environment",
    "file",
    "environment override",
    "command line",
    "override",
    "automatic",
]
RANK: dict[Origin, int] = {origin: rank for rank, origin in enumerate(get_args(Origin))}


class Variable(NamedTuple):
    body: Expression  # nothing but words, unless `recursive`
    recursive: bool = False
    origin: Origin = "file"
    defined_at: Location | None = None  # where a user would add to it
    guarded: bool = False  # `defined_at` is inside a conditional
    unresolved_condition: Unknown | None = None  # it may not be defined at all
    # These are for target-specific variables.
    appends: bool = False
    private: bool = False
    exported: bool = False
    fallback: int | None = None  # how much of `body` is from a pattern's `?=`


VariableMap = dict[str, Variable]


def automatic(text: Text) -> Variable:
    return Variable(tuple(text), False, "automatic")


def concatenated(first: Expression, second: Expression) -> Expression:
    return (*first, SPACE, *second) if first and second else first or second


def merged(unresolved: Unknown, first: VariableMap, second: VariableMap) -> VariableMap:
    """The variables after a conditional of which either arm may have been taken."""
    result = {**second, **first}
    for name in result:
        one, other = first.get(name), second.get(name)
        if one is not other:
            result[name] = merged_variable(unresolved, one, other)
    return result


def merged_variable(unresolved: Unknown, one: Variable | None, other: Variable | None) -> Variable:
    model = one or other
    assert model
    first, second = one.body if one else (), other.body if other else ()
    # What both arms only appended to stays outside the choice, or n conditionals would cost 2**n.
    shared = min(len(first), len(second))
    if first[:shared] != second[:shared] or (shared and _rest_is_glued(first, second, shared)):
        shared = 0
    recursive = any(variable and variable.recursive for variable in (one, other))
    if recursive:
        rest: Expression = (Alternatives(unresolved, first[shared:], second[shared:]),)
    else:
        rest = tuple(
            merge_branches(unresolved, cast(Text, first[shared:]), cast(Text, second[shared:]))
        )
    may_be_undefined: Unknown | None = unresolved
    if one and other:
        may_be_undefined = one.unresolved_condition or other.unresolved_condition
    body = first[:shared] + rest if first != second else first
    return model._replace(body=body, recursive=recursive, unresolved_condition=may_be_undefined)


def _rest_is_glued(first: Expression, second: Expression, shared: int) -> bool:
    return (first[shared:] or second[shared:])[:1] not in ((), (SPACE,))


def without_fallbacks(table: VariableMap, earlier: Sequence[VariableMap]) -> VariableMap:
    """Make weighs a pattern's `?=` only when it comes to a target, so later lines count too."""
    settled = dict(table)
    for name, variable in table.items():
        if variable.fallback is not None and any(name in each for each in earlier):
            start = variable.fallback + 1 if variable.fallback else 0  # past the joining space
            settled[name] = variable._replace(body=variable.body[start:], appends=True)
    return settled


def layered(global_variables: VariableMap, inherited: VariableMap, own: VariableMap) -> VariableMap:
    """The target-specific variables in effect, once `own` are laid over `inherited`."""
    scope = dict(inherited)
    for name, variable in own.items():
        below = scope.get(name) or global_variables.get(name)
        is_overridden = below and below.origin in ("command line", "environment override")
        if is_overridden and variable.origin == "file":
            continue
        if below and variable.unresolved_condition and not variable.appends:
            variable = merged_variable(variable.unresolved_condition, variable, below)
        elif below and variable.appends:
            variable = variable._replace(
                body=concatenated(below.body, variable.body),
                recursive=True,
                defined_at=below.defined_at or variable.defined_at,
                exported=variable.exported or below.exported,
            )
        scope[name] = variable
    return scope
