"""The rules that a makefile gives, as they are written."""

from collections.abc import Callable
from typing import NamedTuple

from buildaudit.frontends.make.expression import Expression
from buildaudit.frontends.make.variables import VariableMap
from buildaudit.model.place import Location, Unknown

_LONGEST_PATH = 4096  # undoing escapes is quadratic, and no real name is longer


class Pattern(NamedTuple):  # with at most one `%`
    prefix: str
    suffix: str | None  # None where there is no `%`

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        index = text.find("%")
        while index > 0 and text[index - 1] == "\\" and len(text) < _LONGEST_PATH:
            head = text[:index].rstrip("\\")
            backslashes = index - len(head)
            head += "\\" * (backslashes // 2)
            text, index = head + text[index:], len(head)
            if backslashes % 2 == 0:
                break
            index = text.find("%", index + 1)
        return cls(text, None) if index < 0 else cls(text[:index], text[index + 1 :])

    def stem(self, word: str) -> str | None:
        """What `%` stands for if `word` matches, else None."""
        prefix, suffix = self
        if suffix is None:
            return "" if word == prefix else None
        end = len(word) - len(suffix)
        if word.endswith(suffix) and word.startswith(prefix) and end >= len(prefix):
            return word[len(prefix) : end]
        return None

    def filled(self, stem: str) -> str:
        return self.prefix if self.suffix is None else self.prefix + stem + self.suffix


_NO_VARIABLES: VariableMap = {}
ANYTHING = Pattern("", "")


class RecipeLine(NamedTuple):
    written: str
    parsed: Callable[[], Expression]  # most recipes never run, so this waits until one does
    location: Location | None  # None in a built-in rule
    unresolved_condition: Unknown | None = None


Recipe = list[RecipeLine]  # filled in as the lines after the rule are read


class ExplicitRule(NamedTuple):
    """What one rule line says about one target."""

    prerequisites: list[str]  # any after a "|" are order-only
    recipe: Recipe
    location: Location
    stem: str | None = None  # of a static pattern rule
    deferred: str = ""  # prerequisites that wait for the second expansion
    double_colon: bool = False
    group: tuple[str, ...] = ()  # all that one run of the recipe makes
    unresolved_condition: Unknown | None = None


class PatternRule(NamedTuple):
    targets: tuple[Pattern, ...]
    prerequisites: tuple[Pattern, ...]
    recipe: Recipe
    terminal: bool = False
    deferred: str = ""


class Rules:
    def __init__(self, suffixes: list[str]) -> None:
        self.explicit: dict[str, list[ExplicitRule]] = {}
        self.patterns: dict[tuple[object, ...], PatternRule] = {}
        self.prerequisites: set[str] = set()  # every name that is one
        self.phony: set[str] = set()
        self.suffixes = suffixes
        self.search_paths: list[tuple[Pattern, list[str]]] = []
        self.target_variables: dict[str, VariableMap] = {}
        self.pattern_variables: dict[Pattern, VariableMap] = {}

    def add(self, target: str, rule: ExplicitRule) -> None:
        if target == ".PHONY":
            self.phony.update(rule.prerequisites)
        elif target == ".SUFFIXES":
            known = [*self.suffixes, *rule.prerequisites] if rule.prerequisites else []
            self.suffixes = list(dict.fromkeys(known))
        else:
            self.explicit.setdefault(target, []).append(rule)

    def add_pattern(self, rule: PatternRule) -> None:
        """A rule replaces an earlier one of the same shape; with no recipe, it cancels it."""
        shape = (rule.targets, rule.prerequisites, rule.deferred)
        self.patterns.pop(shape, None)
        self.patterns[shape] = rule

    def variables_of(self, target: str) -> VariableMap:
        if "%" in target and (pattern := Pattern.parse(target)).suffix is not None:
            return self.pattern_variables.get(pattern, _NO_VARIABLES)
        return self.target_variables.get(target, _NO_VARIABLES)

    def set_variables(self, target: str, table: VariableMap) -> None:
        if "%" in target and (pattern := Pattern.parse(target)).suffix is not None:
            self.pattern_variables[pattern] = table
        else:
            self.target_variables[target] = table

    def recipe_of(self, target: str) -> ExplicitRule | None:
        """The rule whose recipe is used: the last, but of an undecided pair the first."""
        chosen = None
        for rule in self.explicit.get(target, ()):
            undecided = chosen and chosen.unresolved_condition
            if rule.recipe and not (undecided and undecided == rule.unresolved_condition):
                chosen = rule
        return chosen
