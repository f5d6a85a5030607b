"""Expands a target's recipe into the commands, and the further runs of make, that it stands for."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from buildaudit.frontends.make.expression import Expression, MakeReference, as_written
from buildaudit.frontends.make.invocation import MakeRun, is_make, with_arguments
from buildaudit.frontends.make.limits import NotAudited
from buildaudit.frontends.make.makefile import Makefile
from buildaudit.frontends.make.plans import TargetPlan
from buildaudit.frontends.make.rules import RecipeLine
from buildaudit.frontends.make.templates import (
    CommandTemplate,
    DependsOnName,
    blanked,
    refuse_if_name_matters,
    refuse_if_shell_looks,
    variable_part,
)
from buildaudit.frontends.make.variables import Variable, VariableMap, automatic
from buildaudit.frontends.shell.runs import ProgramRun
from buildaudit.frontends.shell.script import as_command, may_matter, trace
from buildaudit.frontends.shell.text import Spans, Text, cut, placeholder, plain
from buildaudit.frontends.shell.tree import as_one_word
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location

_LINE_END = re.compile(r"(?<!\\)\n")
_PREFIX_MARKS = "@-+ \t"
Expansions = list[tuple[str, Variable, Text]]  # the variables that a recipe line expanded

_CODE_FLAG = re.compile(
    r"-(?:O|g(?!encode)|G|f(?!PI[CE]|pi[ce])|m|W(?!l,)|std|lineinfo|X[cp]|-?use_fast|-std)"
)
_FLAGS_NAME = re.compile(
    r"(?i)(?:^|_)(?:C|CC|CXX|F|NVCC|NVCU|NV|CU|CUDA|HIP|HIPCC)_?(?:FLAGS|OPTS)$"
)
_CARRIERS = ("-Xcompiler", "--compiler-options")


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
    scope_owners: tuple[str, ...]  # what `scope` comes from


class _Exports(Mapping[str, Text]):
    """A recipe's environment. A value is expanded only if something asks for it."""

    def __init__(self, makefile: Makefile) -> None:
        self._makefile = makefile

    def __contains__(self, name: object) -> bool:
        makefile = self._makefile
        variable = makefile.expander.lookup(str(name))
        if variable is None or variable.origin == "automatic":
            return False
        by_default = makefile.exports_all and variable.origin != "default"
        return variable.exported or makefile.exports.get(str(name), by_default)

    def __getitem__(self, name: str) -> Text:
        if name not in self:
            raise KeyError(name)
        try:
            return self._makefile.expander.value(name)
        except NotAudited:
            return ()

    def __iter__(self) -> Iterator[str]:
        expander = self._makefile.expander
        names = {**expander.globals, **expander.scope}
        return (name for name in names if name in self and name.isidentifier())

    def __len__(self) -> int:
        return sum(1 for _ in self)


class RecipeExpander:
    def __init__(self, makefile: Makefile, templates: dict[Command, CommandTemplate]) -> None:
        self._makefile = makefile
        self._exports = _Exports(makefile)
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
        directory, tree = expander.external.directory, expander.external.tree
        steps = []
        with expander.within(job.scope, _automatic_variables(job.target, job.plan, job.location)):
            for line, script, seen in self._scripts(job.plan, job.location):
                if any(name in ("^", "+", "?") for name, _, _ in seen):
                    self._lists_prerequisites.add(id(job.plan.recipe))
                if expander.watch and may_matter(plain(script)):
                    refuse_if_shell_looks(plain(script))
                place = line.location or job.location
                for run in trace(script, directory, place, self._exports, tree):
                    expander.budget.spend(50 + 3 * len(run.words))
                    if line.unresolved_condition:
                        run = run._replace(unresolved_condition=line.unresolved_condition)
                    command = as_command(run, place, job.final_target)
                    if is_make(run.words[0].text):
                        steps.append(RecipeStep(command, self._submake(run)))
                    else:
                        fix_at = fix_location(run.words, seen)
                        steps.append(RecipeStep(command._replace(fix_location=fix_at)))
        return steps

    def _scripts(
        self, plan: TargetPlan, location: Location
    ) -> list[tuple[RecipeLine, Text, Expansions]]:
        """The text that each shell is given."""
        expander = self._makefile.expander
        scripts: list[tuple[RecipeLine, Text, Expansions]] = []
        for line in plan.recipe:
            expander.budget.start_line(line.location or location)
            seen: Expansions = []
            expander.seen = seen
            try:
                text = expander.expand(self._with_program(line.parsed()))
            finally:
                expander.seen = None
            expander.budget.spend(10 + len(plain(text)) // 16)
            scripts += [(line, _without_prefix(part), seen) for part in _lines(text)]
        if ".ONESHELL" in self._makefile.rules.explicit and scripts:
            whole = [piece for _, text, _ in scripts for piece in (*text, Word("\n"))]
            return [(scripts[0][0], whole, [each for _, _, seen in scripts for each in seen])]
        return scripts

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
            elif plain(as_written(variable.body if variable else (node,))).strip(_PREFIX_MARKS):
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
        )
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
        rest = piece.text.lstrip(_PREFIX_MARKS)
        if rest:
            return [*cut([piece], len(piece.text) - len(rest)), *text[index + 1 :]]
    return ()


def fix_location(command: Text, seen: Expansions) -> Location | None:
    """The main assignment of the variable that gives `command` most of its code flags."""
    direct = {
        word.text
        for before, word in zip((Word(""), *command), command, strict=False)
        if before.text not in _CARRIERS
    }
    best: tuple[int, bool, int] = (0, False, 0)
    defined_at = None
    for name, variable, value in seen:
        flags = plain(value).split()
        if not variable.defined_at or (
            flags and (flags[0] not in direct or not _is_flags(value, flags))
        ):
            continue
        own = [flag for flag in flags if flag in direct and _CODE_FLAG.match(flag)]
        weight = len(own) + 8 * any(flag.startswith("-O") for flag in own)
        conventional = bool(_FLAGS_NAME.search(name))
        rank = (weight, conventional, len(flags))
        if (weight or conventional) and rank > best:
            best, defined_at = rank, variable.defined_at
    return defined_at


def _is_flags(value: Text, flags: list[str]) -> bool:
    """Whether a variable holds flags alone, and not a whole command."""
    return flags[0].startswith("-") or any(piece.unknown for piece in value[:1])
