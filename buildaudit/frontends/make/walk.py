"""Follows a goal through its prerequisites and its sub-makes, as from a clean tree."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from buildaudit.frontends.make.cmake_steps import CMakeSteps
from buildaudit.frontends.make.commands import FOR_ANOTHER_SYSTEM, is_foreign, is_instrumented
from buildaudit.frontends.make.goals import INTERMEDIATE, OBJECTS, without_debug_variants
from buildaudit.frontends.make.invocation import MakeRun
from buildaudit.frontends.make.limits import (
    MAX_ASSUMED_SOURCES,
    MAX_MAKE_DEPTH,
    MakeStopped,
    NotABuild,
)
from buildaudit.frontends.make.loader import LoadedMakefile, MakeLoader
from buildaudit.frontends.make.plans import TargetPlan
from buildaudit.frontends.make.recipes import RecipeJob, RecipeStep
from buildaudit.frontends.make.rule_lines import file_names
from buildaudit.frontends.make.variables import VariableMap, layered, without_fallbacks
from buildaudit.frontends.shell.text import PLACEHOLDER, plain
from buildaudit.frontends.shell.tree import resolve
from buildaudit.model.build import Command
from buildaudit.model.place import Location, Skipped, Unknown

SubmakeTest = Callable[[MakeRun], bool] | None

_SAMPLES = 3
_CLEANS = re.compile(r"clean|clobber|mrproper")


class _TargetContext(NamedTuple):
    """What a target takes over from the one that needs it."""

    location: Location
    final_target: str = ""
    installs: bool = False
    unresolved_condition: Unknown | None = None
    scope: VariableMap | None = None
    scope_owners: tuple[int, ...] = ()  # the ids of the tables that `scope` comes from


class Walk:
    """All that one `make GOAL` does."""

    def __init__(
        self,
        loader: MakeLoader,
        skips: SubmakeTest = None,
        stops_at_foreign: bool = False,
        drops_debug_variants: bool = False,
        samples: bool = False,
        samples_if_instrumented: bool = False,
    ) -> None:
        """With `samples`, only a few objects of each kind are compiled: enough to see the flags."""
        self.samples = samples
        self.has_skipped = False
        self._samples_if_instrumented = samples_if_instrumented
        self._skips = skips  # sub-makes not to follow
        self._stops_at_foreign = stops_at_foreign
        self.drops_debug_variants = drops_debug_variants
        self.commands: list[Command] = []
        self.makefiles: list[LoadedMakefile] = []  # the top one first
        self._makefile_ids: set[int] = set()
        self.notes: list[Unknown] = []
        self.unknown_flag_sources: list[Unknown] = []  # of the CMake projects that it builds
        self.missing_object: Unknown | None = None  # the first
        self.assumed_sources = 0  # absent, though it is plain which rule would compile them
        self.targets: dict[str, set[str]] = {}  # all that were considered, by makefile
        self.skipped: list[Skipped] = []
        self.own_variables: dict[int, VariableMap] = {}  # of the targets that have any
        self.made: set[str] = set()
        self.loader = loader
        self._running: list[MakeRun] = []
        self._too_deep = False  # then two such sub-makes in a recipe would cost 2**depth
        self._cmake = CMakeSteps(loader.workspace.tree, loader.request, loader.configured)

    def run(self, invocation: MakeRun, context: _TargetContext | None = None) -> None:
        loaded = self.loader.load(invocation)
        self.loader.workspace.tree.made = self.made
        if id(loaded) not in self._makefile_ids:
            self._makefile_ids.add(id(loaded))
            self.makefiles.append(loaded)
        if "B" in loaded.makefile.options:
            self.made.clear()
        context = context or _TargetContext(Location(loaded.makefile.files[0]))
        process = _Process(self, loaded)
        self._running.append(invocation._replace(level=0))
        try:
            goals = file_names(loaded.makefile, " ".join(invocation.goals))
            for goal in goals or loaded.default_goals:
                process.update(goal, context)
        finally:
            self._running.pop()
            self.notes += [*loaded.makefile.unknown_flag_sources, *loaded.makefile.notes]
        self.targets.setdefault(loaded.makefile.files[0], set()).update(process.visited)

    def take(self, step: RecipeStep, context: _TargetContext) -> None:
        command, submake = step
        if context.installs or context.unresolved_condition:
            command = command._replace(
                installs=context.installs,
                unresolved_condition=command.unresolved_condition or context.unresolved_condition,
            )
        if built := self._cmake.follow(command, submake):
            self.commands += built.commands
            self.unknown_flag_sources += built.unknown_flag_sources
            self.notes += built.notes
        elif submake is None:
            if self._stops_at_foreign and is_foreign(command):
                raise NotABuild(command.location, FOR_ANOTHER_SYSTEM)
            self.samples |= self._samples_if_instrumented and is_instrumented(command)
            self.commands.append(command)
        elif self._skips and self._skips(submake):
            self.has_skipped = True
        elif submake.options.isdisjoint("nqtv"):
            inner = _TargetContext(command.location, context.final_target)
            self._follow(submake, inner._replace(unresolved_condition=command.unresolved_condition))

    def _follow(self, submake: MakeRun, context: _TargetContext) -> None:
        workspace = self.loader.workspace
        self._too_deep |= submake.level > MAX_MAKE_DEPTH
        is_again = self._too_deep and any(r.directory == submake.directory for r in self._running)
        if is_again or submake.level > MAX_MAKE_DEPTH or submake._replace(level=0) in self._running:
            if context.unresolved_condition:
                return
            reason = "make in `{}` starts itself again here, which is not followed"
        elif not submake.find_makefiles(workspace.tree):
            if any(_CLEANS.search(goal) for goal in submake.goals):
                return
            reason = "make is run in `{}`, whose makefile was not found"
        else:
            try:
                self.run(submake, context)
            except NotABuild as error:
                if error.unknown.reason == FOR_ANOTHER_SYSTEM:  # then so is the whole goal
                    raise
                self.skipped.append(Skipped(*error.unknown[:2]))
            except MakeStopped as error:
                self.notes.append(error.unknown)
            return
        place = workspace.tree.shown(submake.directory)
        self.notes.append(Unknown(context.location, reason.format(place), False))


class _Process:
    """One make process, which considers each target once."""

    def __init__(self, walk: Walk, loaded: LoadedMakefile) -> None:
        self.visited: set[str] = set()
        self._compiled: Counter[tuple[str, str]] = Counter()  # by source suffix and program
        self._walk = walk
        self._loaded = loaded
        self._makefile = loaded.makefile
        self._budget = loaded.makefile.expander.budget
        self._directory = loaded.makefile.invocation.directory
        self._top = posixpath.join(walk.loader.workspace.directory, "")

    def update(self, target: str, context: _TargetContext) -> None:
        if target in self.visited:
            return
        self.visited.add(target)
        self._budget.start_line(context.location)
        self._budget.spend(4)
        plans = self._loaded.planner.plans(target)
        if plans and self._walk.samples and self._has_enough_like(target, plans[0]):
            return
        if plans:
            self._carry_out(target, plans, context)
        if not plans or not plans[0].recipe:
            self._without_recipe(target, context)

    def _has_enough_like(self, target: str, plan: TargetPlan) -> bool:
        if not (plan.recipe and plan.prerequisites and target.endswith(OBJECTS)):
            return False
        program = "".join(plan.recipe[-1].written.split(None, 1)[:1])
        kind = (plan.prerequisites[0].rpartition(".")[2], program)
        self._compiled[kind] += 1
        return self._compiled[kind] > _SAMPLES

    def _carry_out(self, target: str, plans: list[TargetPlan], context: _TargetContext) -> None:
        path = resolve(self._directory, target)
        is_file = target not in self._makefile.rules.phony
        if _CLEANS.search(target) and not target.endswith(INTERMEDIATE):
            self._walk.made.clear()
        context = self._context_for(target, path, plans[0], context)
        own, inherited = self._scopes(target, context)
        self._budget.descend()
        try:
            for name in self._extra_prerequisites(target):
                self.update(name, context)
            for plan in plans:
                for name in self._needed(plan):
                    if unresolved := plan.conditions and plan.conditions.get(name):
                        self.update(name, inherited._replace(unresolved_condition=unresolved))
                    elif name not in self.visited:
                        self.update(name, inherited)
                self.visited.update(plan.group)
                if plan.recipe and not (is_file and path in self._walk.made):
                    self._run_recipe(target, path, plan, own)
        finally:
            self._budget.depth -= 1

    def _extra_prerequisites(self, target: str) -> list[str]:
        expander = self._makefile.expander
        own = self._makefile.rules.target_variables.get(target, expander.globals)
        variable = own.get(".EXTRA_PREREQS") or expander.globals.get(".EXTRA_PREREQS")
        return plain(expander.expand(variable.body)).split() if variable else []

    def _needed(self, plan: TargetPlan) -> list[str]:
        names = plan.prerequisites + plan.order_only
        if self._walk.drops_debug_variants and not plan.recipe:
            return without_debug_variants(names, self._makefile.rules)
        return names

    def _without_recipe(self, target: str, context: _TargetContext) -> None:
        if target.endswith(")") and "(" in target:  # a member of an archive
            self.update(target[target.index("(") + 1 : -1], context)
        elif target.endswith(".o") and self._is_missing(target):
            may_assume = self._walk.assumed_sources < MAX_ASSUMED_SOURCES
            if plan := may_assume and self._loaded.planner.plan_without_source(target):
                self._walk.assumed_sources += 1
                self._carry_out(target, [plan], context)
            elif not self._walk.missing_object:
                shown = self._walk.loader.workspace.tree.shown(target)
                reason = f"no rule or source makes `{shown}`, so how it is compiled is not known"
                self._walk.missing_object = Unknown(context.location, reason, False)

    def _is_missing(self, target: str) -> bool:
        made = resolve(self._directory, target) in self._walk.made
        return not made and not self._loaded.planner.find(target)

    def _context_for(
        self, target: str, path: str, plan: TargetPlan, parent: _TargetContext
    ) -> _TargetContext:
        is_final = not target.endswith(INTERMEDIATE) and (plan.recipe or not parent.final_target)
        final_target = parent.final_target
        if is_final or not final_target:
            final_target = self._label(path)
        name = target.rpartition("/")[2].lower()
        installs = ("install" in name and "." not in name[-4:] and "installer" not in name) or (
            parent.installs and not path.startswith(self._top) and target.startswith("/")
        )
        location = plan.location or parent.location
        return parent._replace(location=location, final_target=final_target, installs=installs)

    def _label(self, path: str) -> str:
        """Baselines store it, so it must not depend on where the project is checked out."""
        name = path.removeprefix(self._top)
        if name == path and not self._walk.loader.workspace.tree.is_system(path):
            shares_a_directory = path.split("/")[:2] == self._top.split("/")[:2]
            name = posixpath.relpath(path, self._top) if shares_a_directory else path
        return name.replace(PLACEHOLDER, "*")

    def _scopes(
        self, target: str, context: _TargetContext
    ) -> tuple[_TargetContext, _TargetContext]:
        """The context of the target's own recipe, and the one that its prerequisites get."""
        rules = self._makefile.rules
        if not rules.pattern_variables and target not in rules.target_variables:
            return context, context
        matching = [each for each in rules.pattern_variables if each.stem(target)]
        matching.sort(key=lambda pattern: len(pattern.filled("")))
        tables: list[VariableMap] = []
        for pattern in matching:
            earlier = (self._makefile.expander.globals, *tables)
            tables.append(without_fallbacks(rules.pattern_variables[pattern], earlier))
        owners = [id(rules.pattern_variables[pattern]) for pattern in matching]
        if target in rules.target_variables:
            tables.append(rules.target_variables[target])
            owners.append(id(tables[-1]))
        if not tables:
            return context, context
        self._walk.own_variables.update((id(table), table) for table in tables)
        own = inherited = context.scope or {}
        for table in tables:
            self._budget.spend(len(own) + len(table))
            public = {name: variable for name, variable in table.items() if not variable.private}
            own = layered(self._makefile.expander.globals, own, table)
            inherited = layered(self._makefile.expander.globals, inherited, public)
        context = context._replace(scope_owners=(*context.scope_owners, *owners))
        below = context._replace(scope=inherited, scope_owners=(*context.scope_owners, 0))
        return context._replace(scope=own), below

    def _run_recipe(
        self, target: str, path: str, plan: TargetPlan, context: _TargetContext
    ) -> None:
        state = self._makefile.state
        key = (target, id(plan), state, context.final_target, context.scope_owners)
        steps = self._loaded.steps.get(key)
        if steps is None:
            scope = context.scope or {}, context.scope_owners
            job = RecipeJob(target, plan, context.location, context.final_target, *scope)
            steps = self._loaded.recipes.steps(job)
            # Commands share most of their words, so each counts as half a piece.
            self._budget.hold(sum([len(step.command.words) for step in steps]) // 2)
            if state == self._makefile.state:
                self._loaded.steps[key] = steps
        self._budget.spend(20 + 10 * len(steps))
        for step in steps:
            self._walk.take(step, context)
            if not step.submake and _names(step.command, target):
                self._walk.made.add(path)


def _names(command: Command, target: str) -> bool:
    """Whether the command seems to make the file: many a goal that is not one lacks .PHONY."""
    if target.endswith((*INTERMEDIATE, ".a")):
        return True
    texts = [word.text for word in command.words]
    return target in texts and texts[texts.index(target) - 1] == "-o"
