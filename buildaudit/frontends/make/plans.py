"""Decides how a target is made: by which recipe, and from which prerequisites."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from buildaudit.frontends.make.implicit import ImplicitRules, Match
from buildaudit.frontends.make.makefile import Makefile
from buildaudit.frontends.make.rule_lines import expanded_again
from buildaudit.frontends.make.rules import ExplicitRule, Recipe
from buildaudit.frontends.shell.text import PLACEHOLDER
from buildaudit.frontends.shell.tree import resolve
from buildaudit.model.place import Location, Unknown

# A file of these kinds that is in the tree is taken as written, not as generated.
_SOURCES = (".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".hh", ".cu", ".cuh", ".inc", ".in")


class TargetPlan(NamedTuple):
    prerequisites: list[str]
    order_only: list[str]
    recipe: Recipe
    location: Location | None
    stem: str = ""
    group: tuple[str, ...] = ()
    conditions: dict[str, Unknown] | None = None  # of prerequisites under an undecided `if`


_NO_PLAN = TargetPlan([], [], [], None)


def _divided(names: list[str]) -> tuple[list[str], list[str]]:
    if "|" not in names:
        return names, []
    bar = names.index("|")
    return names[:bar], [name for name in names[bar:] if name != "|"]


def _completed(plan: TargetPlan, match: Match) -> TargetPlan:
    """A plan that had no recipe, with that of an implicit rule."""
    rule, directory, stem, names = match
    normal, order_only = _divided(names)
    siblings = rule.targets if rule.targets[1:] else ()
    return TargetPlan(
        normal + plan.prerequisites,
        order_only + plan.order_only,
        rule.recipe,
        plan.location,
        directory + stem,
        tuple([directory + each.filled(stem) for each in siblings]),
        plan.conditions,
    )


class Planner:
    def __init__(self, makefile: Makefile) -> None:
        self._makefile = makefile
        self._rules = makefile.rules
        self._directory = makefile.invocation.directory
        self._tree = makefile.expander.external.tree
        self._budget = makefile.expander.budget
        self._plans: dict[str, list[TargetPlan]] = {}
        self._assumed: dict[str, TargetPlan | None] = {}
        self._found: dict[str, str | None] = {}
        self._search_paths = self._rules.search_paths
        self._implicit = ImplicitRules(makefile, self.find)

    def plans(self, target: str) -> list[TargetPlan]:
        """One plan; several for a target with double-colon rules; none for a plain file."""
        plans = self._plans.get(target)
        if plans is None:
            plans = self._plans[target] = self._make_plans(target)
        return plans

    def plan_without_source(self, target: str) -> TargetPlan | None:
        """For an object whose source is absent or generated, if only one rule can be meant."""
        if target not in self._assumed:
            match = None if target in self._rules.phony else self._implicit.only_own_rule(target)
            plan = next(iter(self.plans(target)), _NO_PLAN)
            self._assumed[target] = _completed(plan, match) if match else None
        return self._assumed[target]

    def _make_plans(self, target: str) -> list[TargetPlan]:
        rules = self._rules.explicit.get(target)
        if rules and rules[0].double_colon:
            plans = [self._explicit_plan(target, [rule], rule) for rule in rules]
        elif rules:
            plans = [self._explicit_plan(target, rules, self._rules.recipe_of(target))]
        else:
            plans = [_NO_PLAN]
        if not plans[0].recipe and target not in self._rules.phony:
            plans[0] = self._with_implicit_rule(target, plans[0])
        if plans[0] is _NO_PLAN:
            return []
        return [self._located(plan) for plan in plans] if self._search_paths else plans

    def find(self, name: str) -> str | None:
        """Where an existing file is, here or along the search paths."""
        if not self._search_paths:
            return name if self._exists(name) else None
        if name not in self._found:
            self._found[name] = next(filter(self._exists, self._places(name)), None)
        return self._found[name]

    def _exists(self, name: str) -> bool:
        """A file of the system is taken to be there."""
        return (
            PLACEHOLDER not in name
            and self._tree.exists(resolve(self._directory, name)) is not False
        )

    def _places(self, name: str) -> Iterator[str]:
        yield name
        for pattern, directories in self._search_paths:
            if pattern.stem(name) is not None:
                self._budget.spend(len(directories))
                yield from (posixpath.join(each, name) for each in directories)

    def _located(self, plan: TargetPlan) -> TargetPlan:
        return plan._replace(
            prerequisites=[self._locate(name) for name in plan.prerequisites],
            order_only=[self._locate(name) for name in plan.order_only],
        )

    def _locate(self, name: str) -> str:
        if name in self._rules.phony or self._rules.recipe_of(name) or name.endswith(".o"):
            return name
        targets = (place.removeprefix("./") for place in self._places(name))
        return next(filter(self._rules.recipe_of, targets), None) or self.find(name) or name

    def _explicit_plan(
        self, target: str, rules: list[ExplicitRule], main: ExplicitRule | None
    ) -> TargetPlan:
        normal: list[str] = []
        order_only: list[str] = []
        conditions: dict[str, Unknown] = {}
        with_recipe = [rule for rule in reversed(rules) if rule.recipe]
        for rule in (*with_recipe, *(rule for rule in rules if not rule.recipe)):
            names = rule.prerequisites
            if rule.deferred:
                names = expanded_again(self._makefile, rule.deferred, target, rule.stem, normal)
            first, second = _divided(names)
            normal += first
            order_only += second
            if rule.unresolved_condition and not (main and main.unresolved_condition):
                conditions |= dict.fromkeys(names, rule.unresolved_condition)
        for rule in rules if conditions else ():
            for name in () if rule.unresolved_condition else rule.prerequisites:
                conditions.pop(name, None)
        if not (main and main.recipe):
            return TargetPlan(normal, order_only, [], rules[0].location, conditions=conditions)
        stems = (
            target.removesuffix(each) for each in self._rules.suffixes if target.endswith(each)
        )
        stem = main.stem or next(stems, "")
        return TargetPlan(
            normal, order_only, main.recipe, main.location, stem, main.group, conditions
        )

    def _with_implicit_rule(self, target: str, plan: TargetPlan) -> TargetPlan:
        if target.endswith(PLACEHOLDER) or (target.endswith(_SOURCES) and self.find(target)):
            return plan
        if match := self._implicit.search(target):
            return _completed(plan, match)
        fallback = self._rules.recipe_of(".DEFAULT")
        if fallback and target not in self._rules.explicit and not self.find(target):
            return plan._replace(recipe=fallback.recipe, location=fallback.location)
        return plan
