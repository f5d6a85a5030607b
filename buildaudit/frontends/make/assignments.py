"""Carries out assignments, and notes the profiling flags that they throw away."""

from collections.abc import Iterator
from typing import cast

from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.make.expander import Expander
from buildaudit.frontends.make.expression import Expression, parse
from buildaudit.frontends.make.flag_variables import language_of
from buildaudit.frontends.make.statements import MakeAssignment
from buildaudit.frontends.make.variables import (
    RANK,
    Origin,
    Variable,
    VariableMap,
    concatenated,
    merged_variable,
)
from buildaudit.frontends.shell.text import Text, plain, words
from buildaudit.model.build import LostFlag, Word
from buildaudit.model.place import Location


def given_by(name: str, variable: Variable) -> str:
    """How the user gave a variable its value; empty if the makefile did."""
    if variable.origin == "command line":
        return f"{name} on the command line"
    return f"{name} in the environment" if variable.origin.startswith("environment") else ""


def profiling_flags(body: Expression, also_given: bool = False) -> Iterator[Word]:
    """The profiling flags that `body` spells out in a file or, with `also_given`, anywhere."""
    for node in body:
        if isinstance(node, Word) and (node.origin or also_given) and is_profiling_flag(node.text):
            parts = words([node])
            for word, following in zip(parts, [*parts[1:], Word("")], strict=True):
                takes_a_name = word.text == "-g" and following.text.isalnum()  # install -g root
                if is_profiling_flag(word.text) and not takes_a_name:
                    yield word


class Assigner:
    def __init__(self, expander: Expander) -> None:
        self._expander = expander
        self._sizes: dict[str, int] = {}
        self.dropped: list[LostFlag] = []  # some may reach a command all the same, through a copy

    def assign(
        self,
        name: str,
        assignment: MakeAssignment,
        location: Location | None,
        guard: str = "",
        origin: Origin = "file",
        table: VariableMap | None = None,
    ) -> None:
        """Assign in a target's own `table`, or else globally."""
        expander = self._expander
        operator, value = assignment.operator, assignment.value or ()
        origin = "override" if "override" in assignment.modifiers else origin
        if operator == ":::=":  # expanded now, yet what is appended later is not
            value, operator = tuple(expander.expand(value)), "="
        elif operator.endswith(":="):
            value = tuple(expander.expand(value))
        elif operator == "!=":
            value = parse(expander.shell(expander.expand(value)))
        new = Variable(value, not operator.endswith(":="), origin, location, bool(guard))
        if table is None:
            old = visible = expander.globals.get(name)
        else:
            old = table.get(name)
            visible = old or expander.globals.get(name)
            new = new._replace(
                appends=operator == "+=",
                private="private" in assignment.modifiers,
                exported="export" in assignment.modifiers,
            )
        if operator == "?=" and visible:
            if not visible.unresolved_condition:
                return
            new = merged_variable(visible.unresolved_condition, visible, new)._replace(
                unresolved_condition=None
            )
        elif old and RANK[old.origin] > RANK[origin]:
            if table is None:
                self._drop(
                    value, f"`{name}` is overridden, so this line has no effect", old.defined_at
                )
            return
        elif operator == "+=" and old:
            new = self._appended(old, new)
        elif old and table is None:
            self._note_overwriting(name, old, new, guard)
        table = expander.globals if table is None else table
        if operator == "undefine":
            table.pop(name, None)
        else:
            table[name] = new
            self._account_for(name, new)

    def _account_for(self, name: str, new: Variable) -> None:
        """Only an expanded value can be larger than the makefile's own text."""
        if not new.recursive:
            self._expander.budget.spend(len(new.body) // 32)
            size = 2 * len(new.body) + len(plain(cast(Text, new.body))) // 32
            self._expander.budget.hold(size - self._sizes.get(name, 0))
            self._sizes[name] = size

    def _appended(self, old: Variable, new: Variable) -> Variable:
        addition = new.body if old.recursive else tuple(self._expander.expand(new.body))
        self._expander.budget.spend(len(old.body) // 256)
        if not addition and not old.unresolved_condition and old.origin != new.origin:
            return old  # make leaves even its origin
        keeps_place = (
            old.origin == new.origin and old.defined_at and (new.guarded or not old.guarded)
        )
        return (old if keeps_place else new)._replace(
            body=concatenated(old.body, addition),
            recursive=old.recursive,
            appends=old.appends,
            fallback=old.fallback,
            unresolved_condition=None,
        )

    def _note_overwriting(self, name: str, old: Variable, new: Variable, guard: str) -> None:
        if not new.defined_at:
            return
        how = f"line {new.defined_at.line} overwrites `{name}`"
        for word in profiling_flags(old.body, also_given=True):
            # Replacing a flag under a condition of its own is a choice between two builds.
            is_choice = word.origin and not word.condition.startswith(guard)
            if is_choice or word.text in (w.text for w in profiling_flags(new.body, True)):
                continue
            if word.origin:
                self.dropped.append(LostFlag(word, how, new.defined_at))
            else:
                given = given_by(name, old) or f"{name} in the environment"
                self.dropped.append(LostFlag(word, how, new.defined_at, language_of(name), given))

    def _drop(self, body: Expression, how: str, by: Location | None) -> None:
        self.dropped += [LostFlag(word, how, by) for word in profiling_flags(body)]
