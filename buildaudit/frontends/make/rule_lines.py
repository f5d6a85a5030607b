"""Reads a rule line: explicit, pattern, static pattern, or a target-specific variable."""

import re
from functools import cache, partial

from buildaudit.frontends.make.assignments import Assigner
from buildaudit.frontends.make.defaults import POSIX_VARIABLES
from buildaudit.frontends.make.expression import parse
from buildaudit.frontends.make.limits import make_error
from buildaudit.frontends.make.makefile import Makefile
from buildaudit.frontends.make.rules import ExplicitRule, Pattern, PatternRule, Recipe, RecipeLine
from buildaudit.frontends.make.statements import MakeAssignment, MakeSource, RuleLine, parse_recipe
from buildaudit.frontends.make.variables import Variable, VariableMap, automatic, layered, merged
from buildaudit.frontends.shell.text import PLACEHOLDER, SPACE, Spans, Text, plain, uncertainty
from buildaudit.frontends.shell.tree import has_wildcard
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown


def file_names(makefile: Makefile, text: str) -> list[str]:
    """The names in a list of targets or prerequisites, as make knows them."""
    if "\\" in text:
        escaped = re.findall(r"(?:\\[ :]|\S)+", text)
        names = [re.sub(r"\\([ :])", r"\1", name) for name in escaped]
    else:
        names = text.split()
    makefile.expander.budget.spend(len(names) // 4)
    if "./" in text:
        names = [re.sub(r"^(?:\./+)+(?=.)", "", name) for name in names]
    if has_wildcard(text):
        external = makefile.expander.external
        names = [
            match
            for name in names
            for match in (has_wildcard(name) and external.tree.glob(external.directory, name))
            or [name]
        ]
    return names


def prerequisite_names(makefile: Makefile, text: str) -> list[str]:
    names = file_names(makefile, text.replace("|", " | "))
    return [name for name in names if name != ".WAIT"] if ".WAIT" in text else names


class RuleReader:
    def __init__(self, makefile: Makefile, assigner: Assigner) -> None:
        self._makefile = makefile
        self._assigner = assigner

    def read(
        self, line: RuleLine, location: Location, guard: str, unresolved: Unknown | None
    ) -> Recipe | None:
        """Returns the recipe that the following lines add to, if the line is a rule."""
        expander = self._makefile.expander
        targets = expander.expand(line.targets)
        if line.assignment:
            self._assign_to_all(plain(targets), line.assignment, location, guard, unresolved)
            return None
        if line.prerequisites is None:
            return self._read_expanded(targets, line, location, guard, unresolved)
        prerequisites = Spans(expander.expand(line.prerequisites))
        recipe_text = line.recipe
        end = prerequisites.source.find(";") if recipe_text is None else -1
        if end >= 0:
            recipe_text = prerequisites.slice(end + 1)
        recipe: Recipe = []
        if recipe_text is not None:
            parsed = cache(partial(parse_recipe, recipe_text))
            recipe.append(RecipeLine(plain(recipe_text), parsed, location, unresolved))
        rule = ExplicitRule(
            [], recipe, location, double_colon=line.double_colon, unresolved_condition=unresolved
        )
        self._record(plain(targets), plain(prerequisites.slice(0, end if end >= 0 else None)), rule)
        return recipe

    def _read_expanded(
        self, text: Text, line: RuleLine, location: Location, guard: str, unresolved: Unknown | None
    ) -> Recipe | None:
        """A line with no colon must expand to nothing, or to a rule."""
        if not plain(text).strip():
            return None
        if ":" in plain(text):
            spans = Spans(Spans(text).replaced("\n", [SPACE]))
            recipe = spans.source.find(";") % (len(spans.source) + 1)  # only it is expanded again
            flat = Spans(spans.slice(0, recipe)).replaced(r"\$", [Word("$$")]) + spans.slice(recipe)
            again = MakeSource(flat, location).statement(0, guard)
            if isinstance(again, RuleLine) and (
                again.assignment or again.prerequisites is not None
            ):
                again = again._replace(recipe=again.recipe or line.recipe)
                return self.read(again, location, guard, unresolved)
        if unresolved or uncertainty(text):
            return None
        cause = "this is not a rule, an assignment or a directive"
        if plain(text).startswith((" ", "\t")):
            cause += "; a recipe line follows a rule and starts with a tab"
        raise make_error(location, cause)

    def _assign_to_all(
        self,
        targets: str,
        assignment: MakeAssignment,
        location: Location,
        guard: str,
        unresolved: Unknown | None,
    ) -> None:
        """Targets that had the same variables share the new table too. None is ever changed."""
        rules, expander = self._makefile.rules, self._makefile.expander
        results: dict[tuple[int, bool], tuple[VariableMap, VariableMap]] = {}
        for target in file_names(self._makefile, targets):
            before = rules.variables_of(target)
            is_pattern = "%" in target
            key = (id(before), is_pattern)
            if key not in results:
                table = dict(before)
                with expander.within(layered(expander.globals, {}, table), expander.locals):
                    name = plain(expander.expand(assignment.name)).strip()
                    self._assigner.assign(name, assignment, location, guard, table=table)
                is_fallback = is_pattern and assignment.operator == "?=" and name not in before
                if unresolved:
                    table = merged(unresolved, table, before)
                elif is_fallback and name in table:
                    table[name] = table[name]._replace(fallback=len(table[name].body))
                results[key] = before, table  # holding `before` keeps its id unique
            rules.set_variables(target, results[key][1])

    def _record(self, left: str, right: str, rule: ExplicitRule) -> None:
        makefile, rules = self._makefile, self._makefile.rules
        grouped = left.rstrip().endswith("&")
        targets = file_names(makefile, left.rstrip().removesuffix("&"))
        deferred = ".SECONDEXPANSION" in rules.explicit and "$" in right
        static = re.match(r"([^:$%]*%[^:$]*):", right) if ":" in right else None
        right = right[static.end() :] if static else right
        names = [] if deferred else prerequisite_names(makefile, right)
        rule = rule._replace(deferred=right if deferred else "", group=tuple(targets) * grouped)
        makefile.expander.budget.spend(len(targets) * (2 + len(names) // 16))
        if static:
            self._record_static(targets, "".join(file_names(makefile, static[1])), names, rule)
        elif targets and Pattern.parse(targets[0]).suffix is not None:
            patterns = tuple(map(Pattern.parse, targets)), tuple(map(Pattern.parse, names))
            rules.add_pattern(PatternRule(*patterns, rule.recipe, rule.double_colon, rule.deferred))
            return
        else:
            rule = rule._replace(prerequisites=names)
            for target in targets:
                rules.add(target, rule)
            if ".POSIX" in targets:
                self._use_posix_defaults()
            if targets[:1] != [".PHONY"]:
                rules.prerequisites.update(names)
        self._offer_default_goal(targets)

    def _use_posix_defaults(self) -> None:
        variables = self._makefile.expander.globals
        for name, value in POSIX_VARIABLES.items():
            if name not in variables or variables[name].origin == "default":
                variables[name] = Variable((Word(value),), False, "default")

    def _record_static(
        self, targets: list[str], shape: str, names: list[str], rule: ExplicitRule
    ) -> None:
        pattern, prerequisites = Pattern.parse(shape), [Pattern.parse(name) for name in names]
        for target in targets:
            stem = PLACEHOLDER if target == PLACEHOLDER else pattern.stem(target)
            filled = [each.filled(stem) for each in prerequisites] if stem is not None else []
            self._makefile.rules.add(target, rule._replace(prerequisites=filled, stem=stem))
            self._makefile.rules.prerequisites.update(filled)

    def _offer_default_goal(self, targets: list[str]) -> None:
        variables = self._makefile.expander.globals
        current = variables.get(".DEFAULT_GOAL")
        if current is None or not current.body:
            for target in targets:
                if not target.startswith(".") or "/" in target:
                    variables[".DEFAULT_GOAL"] = Variable((Word(target.replace(" ", "\\ ")),))
                    break


def expanded_again(
    makefile: Makefile, text: str, target: str, stem: str | None, earlier: list[str]
) -> list[str]:
    """`earlier` are the prerequisites that the target's other rules have given so far."""
    expander = makefile.expander
    values = {"@": target, "*": stem or "", "<": "".join(earlier[:1]), "^": " ".join(earlier)}
    local = {name: automatic([Word(value)]) for name, value in values.items()}
    scope = layered(expander.globals, {}, makefile.rules.target_variables.get(target, {}))
    if stem is not None:
        text = " ".join(Pattern.parse(word).filled("$*") for word in text.split())
    with expander.within(scope, local):
        return prerequisite_names(makefile, plain(expander.expand(parse([Word(text)]))))
