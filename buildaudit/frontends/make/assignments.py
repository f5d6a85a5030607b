"""Carries out assignments, and notes the profiling flags that they throw away."""

from collections.abc import Iterator

from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.make.expander import Expander
from buildaudit.frontends.make.expression import Expression, parse
from buildaudit.frontends.make.statements import MakeAssignment
from buildaudit.frontends.make.variables import (
    RANK,
    Origin,
    Variable,
    VariableMap,
    concatenated,
    merged_variable,
)
from buildaudit.frontends.shell.text import words
from buildaudit.model.build import LostFlag, Word
from buildaudit.model.place import Location


def profiling_flags(body: Expression) -> Iterator[Word]:
    """The profiling flags that `body` spells out."""
    for node in body:
        if isinstance(node, Word) and node.origin and is_profiling_flag(node.text):
            parts = words([node])
            for word, following in zip(parts, [*parts[1:], Word("")], strict=True):
                takes_a_name = word.text == "-g" and following.text.isalnum()  # install -g root
                if is_profiling_flag(word.text) and not takes_a_name:
                    yield word


class Assigner:
    def __init__(self, expander: Expander) -> None:
        self._expander = expander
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
        if operator.endswith(":="):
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
        # Replacing a flag under a condition of its own is a choice between two builds.
        flags = [word for word in profiling_flags(old.body) if word.condition.startswith(guard)]
        if flags and new.defined_at:
            kept = {word.text for word in profiling_flags(new.body)}
            how = f"line {new.defined_at.line} overwrites `{name}`"
            self._drop(tuple(word for word in flags if word.text not in kept), how, new.defined_at)

    def _drop(self, body: Expression, how: str, by: Location | None) -> None:
        self.dropped += [LostFlag(word, how, by) for word in profiling_flags(body)]
