"""The rules that a makefile gives, as they are written."""

from collections.abc import Callable
from typing import NamedTuple

from buildaudit.frontends.make.expression import Expression
from buildaudit.frontends.make.patterns import Pattern
from buildaudit.frontends.make.variables import VariableMap
from buildaudit.model.place import Location, Unknown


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
        pattern = Pattern.parse(target)
        if pattern.suffix is None:
            return self.target_variables.setdefault(target, {})
        return self.pattern_variables.setdefault(pattern, {})

    def recipe_of(self, target: str) -> ExplicitRule | None:
        """The rule whose recipe is used: the last, but of an undecided pair the first."""
        chosen = None
        for rule in self.explicit.get(target, ()):
            undecided = chosen and chosen.unresolved_condition
            if rule.recipe and not (undecided and undecided == rule.unresolved_condition):
                chosen = rule
        return chosen
