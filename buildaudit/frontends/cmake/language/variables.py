"""Scopes, the cache and the environment, with a journal to undo what an undecided branch wrote."""

from collections.abc import Callable, Mapping, Sequence

from buildaudit.frontends.cmake.language.text import is_false, merge_branches
from buildaudit.frontends.cmake.limits import CHARACTERS_PER_STEP
from buildaudit.frontends.common.budget import StepBudget
from buildaudit.model.place import Unknown

Table = dict[str, str]
_Slot = tuple[int, str]  # a table's identity, and a name in it
Changes = dict[_Slot, tuple[Table, str | None]]


class Variables:
    def __init__(
        self,
        environment: Mapping[str, str],
        fallback: Callable[[str], str | None],
        budget: StepBudget,
    ):
        self.normal: Table = {}
        self.parents: list[Table] = []
        self.cache: Table = {}
        self.cache_types: dict[str, str] = {}  # lacks an entry that only -D has made so far
        self.environment: Table = dict(environment)
        self.read: set[str] = set()  # the names that the outcome may depend on
        self.journals: list[Changes] = []
        self._budget = budget
        self._fallback = fallback  # for what a package or an unread command may have set

    def get(self, name: str) -> str | None:
        self.read.add(name)
        value = self.normal.get(name)
        if value is None:
            value = self.cache.get(name)
        return self._fallback(name) if value is None else value

    def __getitem__(self, name: str) -> str:
        value = self.get(name)
        return "" if value is None else value

    def __setitem__(self, name: str, value: str | None) -> None:
        self.write(self.normal, name, value)

    def snapshot(self) -> Table:
        self._budget.steps += (len(self.cache) + len(self.normal)) >> 5
        return self.cache | self.normal

    def is_on(self, name: str) -> bool:
        return not is_false(self[name])

    def lookup(self, kind: str, name: str) -> str:
        if not kind:
            return self[name]
        self.read.add(name)
        return (self.environment if kind == "ENV" else self.cache).get(name, "")

    def write(self, table: Table, name: str, value: str | None) -> None:
        if self.journals:
            self.journals[-1].setdefault((id(table), name), (table, table.get(name)))
        if value is None:
            table.pop(name, None)
            return
        if len(value) > CHARACTERS_PER_STEP:
            growth = len(value) - len(table.get(name, ""))
            self._budget.steps += max(growth, 0) // CHARACTERS_PER_STEP
        table[name] = value

    def update(self, values: Mapping[str, str]) -> None:
        for name, value in values.items():
            self.write(self.normal, name, value)

    def set_in_parent(self, name: str, value: str | None) -> None:
        if self.parents:
            self.write(self.parents[-1], name, value)

    def declare(self, name: str, value: str, kind: str = "STRING") -> None:
        """Make a cache entry, unless there is one."""
        self.cache_types.setdefault(name, kind)
        if name not in self.cache:
            self.write(self.cache, name, value)

    def push(self) -> None:
        self._budget.steps += len(self.normal) >> 9
        self.parents.append(self.normal)
        self.normal = self.normal.copy()

    def pop(self) -> None:
        self.normal = self.parents.pop()

    def begin(self) -> None:
        self.journals.append({})

    def roll_back(self) -> Changes:
        """Undo every write since `begin`, and return the values that were written."""
        changes: Changes = {}
        for slot, (table, old) in self.journals.pop().items():
            changes[slot] = table, table.pop(slot[1], None)
            if old is not None:
                table[slot[1]] = old
        return changes

    def merge(self, outcomes: Sequence[Changes], unresolved: Unknown) -> None:
        """Apply one of `outcomes`, without knowing which."""
        tables = {slot: table for changes in outcomes for slot, (table, _) in changes.items()}
        for slot, table in tables.items():
            old = table.get(slot[1])
            values = [changes[slot][1] if slot in changes else old for changes in outcomes]
            self.write(table, slot[1], merge_branches(values, unresolved))
