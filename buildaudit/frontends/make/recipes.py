"""Expands a target's recipe into the commands, and the further runs of make, that it stands for."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from buildaudit.frontends.make.expression import Expression, MakeReference, as_written
from buildaudit.frontends.make.flag_variables import Expansions, main_variable
from buildaudit.frontends.make.invocation import MakeRun, is_make, with_arguments, with_make_flags
from buildaudit.frontends.make.makefile import Exports, Makefile
from buildaudit.frontends.make.plans import TargetPlan
from buildaudit.frontends.make.rules import RecipeLine
from buildaudit.frontends.make.simple_commands import PREFIX_MARKS, SimpleCommands
from buildaudit.frontends.make.templates import (
    CommandTemplate,
    DependsOnName,
    blanked,
    refuse_if_name_matters,
    refuse_if_shell_looks,
    variable_part,
)
from buildaudit.frontends.make.variables import VariableMap, automatic
from buildaudit.frontends.shell.runs import ProgramRun
from buildaudit.frontends.shell.script import as_command, may_matter, trace
from buildaudit.frontends.shell.text import Spans, Text, cut, placeholder, plain, words
from buildaudit.frontends.shell.tree import as_one_word
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location

_VARIABLE = r"\$[({]?[^@<^+?*|({]"  # any that is not automatic
_LINE_END = re.compile(r"(?<!\\)\n")

_ExpandedLine = tuple[RecipeLine, Text, Expansions]


class RecipeStep(NamedTuple):
    command: Command
    submake: MakeRun | None = None


class RecipeJob(NamedTuple):
    """A target whose recipe is to run."""

    target: str
    plan: TargetPlan
    location: Location  # stands in for the lines of a built-in rule
    final_target: str
    scope: VariableMap
    scope_owners: tuple[int, ...]  # identifies what `scope` comes from


class RecipeExpander:
    def __init__(self, makefile: Makefile, templates: dict[Command, CommandTemplate]) -> None:
        self._makefile = makefile
        self._exports = Exports(makefile)
        unread = (*makefile.invocation.unknown_flag_sources, *makefile.unknown_flag_sources)
        self._unread = tuple(dict.fromkeys(unread))
        self._simple = SimpleCommands(makefile.expander)
        self._shared_templates = templates
        self._templates: dict[tuple[object, ...], list[CommandTemplate] | None] = {}
        self._lists_prerequisites: set[int] = set()  # the recipes that use $^ or its kin

    def steps(self, job: RecipeJob) -> list[RecipeStep]:
        """What the recipe does for one target."""
        name = variable_part(job.plan.stem)
        if name:
            templates = self._templates_for(job, name)
            if templates is not None:
                return [RecipeStep(each.filled(name, job.final_target)) for each in templates]
        return self._expand(job)

    def _templates_for(self, job: RecipeJob, name: str) -> list[CommandTemplate] | None:
        plan = job.plan
        recipe = id(plan.recipe)
        count = None if recipe in self._lists_prerequisites else 1
        names = [blanked(each, name) for each in (job.target, *plan.prerequisites[:count])]
        place = None if plan.recipe[0].location else job.location
        key = (recipe, self._makefile.state, job.scope_owners, place, *names, *plan.order_only)
        if key not in self._templates:
            blank = plan._replace(prerequisites=names[1:], stem=blanked(plan.stem, name))
            self._templates[key] = self._template(
                job._replace(target=names[0], plan=blank, final_target="")
            )
            if count and recipe in self._lists_prerequisites:
                del self._templates[key]
                return self._templates_for(job, name)
        return self._templates[key]

    def _template(self, job: RecipeJob) -> list[CommandTemplate] | None:
        expander = self._makefile.expander
        expander.watch = refuse_if_name_matters
        try:
            steps = self._expand(job)
            if any(step.submake for step in steps):
                return None
            shared = self._shared_templates
            return [shared.setdefault(command, CommandTemplate(command)) for command, _ in steps]
        except DependsOnName:
            return None
        finally:
            expander.watch = None

    def _expand(self, job: RecipeJob) -> list[RecipeStep]:
        expander = self._makefile.expander
        steps = []
        with expander.within(job.scope, _automatic_variables(job.target, job.plan, job.location)):
            for line, run, seen in self._runs(job):
                expander.budget.spend(50 + 3 * len(run.words))
                if line.unresolved_condition:
                    run = run._replace(unresolved_condition=line.unresolved_condition)
                command = as_command(run, line.location or job.location, job.final_target)
                if self._unread and re.search(_VARIABLE, line.written):
                    command = command._replace(unknown_flag_sources=self._unread)
                if is_make(run.words[0].text):
                    steps.append(RecipeStep(command, self._submake(run)))
                else:
                    name, place = main_variable(run.words, [] if run.location else seen)
                    steps.append(
                        RecipeStep(command._replace(fix_location=place, fix_variable=name))
                    )
        return steps

    def _runs(self, job: RecipeJob) -> Iterator[tuple[RecipeLine, ProgramRun, Expansions]]:
        """Each program that the recipe starts, with its line and the variables on that."""
        external = self._makefile.expander.external
        lines = job.plan.recipe
        if len(lines) == 1 and self._makefile.expander.watch:
            self._makefile.expander.budget.start_line(lines[0].location or job.location)
            expression = self._with_program(lines[0].parsed())
            if simple := self._simple.words(expression, (self._makefile.state, job.scope_owners)):
                self._note_automatic_variables(job.plan, simple[1])
                yield lines[0], ProgramRun(simple[0], external.directory, self._exports), simple[1]
                return
        scripts = self._scripts(job.plan, job.location)
        one_shell = ".ONESHELL" in self._makefile.rules.explicit
        for group in [scripts] if one_shell and scripts else [[each] for each in scripts]:
            text = [piece for _, part, _ in group for piece in (Word("\n"), *part)][1:]
            if self._makefile.expander.watch and may_matter(plain(text)):
                refuse_if_shell_looks(plain(text))
            place = group[0][0].location or job.location
            for run in trace(text, external.directory, place, self._exports, external.tree):
                line, _, seen = (
                    max(group, key=partial(_shared_words, run)) if group[1:] else group[0]
                )
                yield line, run, seen

    def _scripts(self, plan: TargetPlan, location: Location) -> list[_ExpandedLine]:
        expander = self._makefile.expander
        scripts: list[_ExpandedLine] = []
        for line in plan.recipe:
            expander.budget.start_line(line.location or location)
            text, seen = expander.traced(self._with_program(line.parsed()))
            expander.budget.spend(10 + len(plain(text)) // 16)
            self._note_automatic_variables(plan, seen)
            scripts += [(line, _without_prefix(part), seen) for part in _lines(text)]
        return scripts

    def _note_automatic_variables(self, plan: TargetPlan, seen: Expansions) -> None:
        if any(name in ("^", "+", "?") for name, _, _ in seen):
            self._lists_prerequisites.add(id(plan.recipe))

    def _with_program(self, expression: Expression) -> Expression:
        """Where an include is absent, an undefined first word is a program that it would name."""
        unknown_flag_sources = self._makefile.unknown_flag_sources
        lookup = self._makefile.expander.lookup
        for index, node in enumerate(expression if unknown_flag_sources else ()):
            variable = lookup(node.name) if isinstance(node, MakeReference) else None
            if isinstance(node, MakeReference) and not variable:
                rest = expression[index + 1 :]
                if rest and isinstance(rest[0], Word) and rest[0].text[:1] == " ":
                    return (placeholder(unknown_flag_sources[0]), *rest)
            elif plain(as_written(variable.body if variable else (node,))).strip(PREFIX_MARKS):
                break
        return expression

    def _submake(self, run: ProgramRun) -> MakeRun:
        makefile = self._makefile
        parent = makefile.invocation
        self._makefile.expander.budget.spend(len(makefile.expander.globals))
        environment = {name: tuple(value) for name, value in run.environment.items()}
        environment["PWD"] = (Word(as_one_word(run.directory)),)
        cleared = makefile.expander.lookup("MAKEOVERRIDES")
        inherited = MakeRun(
            run.directory,
            settings=() if cleared and not cleared.body else makefile.settings,
            environment=tuple(sorted(environment.items())),
            options=frozenset(makefile.options),
            include_directories=parent.include_directories,
            level=parent.level + 1,
            unknown_flag_sources=self._unread,
        )
        flags = run.environment.get("MAKEFLAGS") or makefile.expander.value("MAKEFLAGS")
        inherited = with_make_flags(inherited, words(flags))
        return with_arguments(inherited, run.words[1:])


def _automatic_variables(target: str, plan: TargetPlan, location: Location) -> VariableMap:
    distinct = " ".join(dict.fromkeys(plan.prerequisites))
    values = {
        "@": target,
        "<": plan.prerequisites[0] if plan.prerequisites else "",
        "^": distinct,
        "?": distinct,
        "+": " ".join(plan.prerequisites),
        "|": " ".join(dict.fromkeys(plan.order_only)),
        "*": plan.stem,
    }
    return {name: automatic((Word(text, location),) * bool(text)) for name, text in values.items()}


def _shared_words(run: ProgramRun, line: _ExpandedLine) -> int:
    """Under .ONESHELL, a command belongs to the line that spells most of it."""
    spelt = set(re.split(r"[\s;&|()\"']+", plain(line[1])))
    return sum(word.text in spelt for word in run.words) + 100 * (run.words[0].text in spelt)


def _lines(text: Text) -> list[Text]:
    """A variable made with `define` can hold several recipe lines."""
    if "\n" not in plain(text):
        return [text]
    spans = Spans(text)
    ends = [match.start() for match in _LINE_END.finditer(spans.source)]
    starts = [0, *(end + 1 for end in ends)]
    return [spans.slice(*span) for span in zip(starts, [*ends, len(spans.source)], strict=True)]


def _without_prefix(text: Text) -> Text:
    for index, piece in enumerate(text):
        rest = piece.text.lstrip(PREFIX_MARKS)
        if rest:
            return [*cut([piece], len(piece.text) - len(rest)), *text[index + 1 :]]
    return ()
