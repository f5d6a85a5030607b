"""Walks the goals of one makefile under one set of settings, and keeps those that are builds."""

import posixpath
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from buildaudit.frontends.make.commands import (
    FOR_ANOTHER_SYSTEM,
    SeenCommands,
    builds_only_for_others,
    is_build_command,
    is_instrumented,
)
from buildaudit.frontends.make.goals import (
    USUAL_GOALS,
    is_automake_goal,
    purpose_of,
    trains_a_profile,
    typed_goals,
)
from buildaudit.frontends.make.invocation import MakeRun
from buildaudit.frontends.make.limits import (
    MAX_GOALS,
    STEPS_FOR_OTHER_GOALS,
    MakeError,
    MakeStopped,
    NotABuild,
)
from buildaudit.frontends.make.loader import LoadedMakefile, MakeLoader
from buildaudit.frontends.make.makefile import Makefile
from buildaudit.frontends.make.related import ParentBuilds
from buildaudit.frontends.make.walk import SubmakeTest, Walk
from buildaudit.model.place import Location, Skipped, Unknown
from buildaudit.roles import Purpose, configured_role, is_vendored_name, reason_to_skip
from buildaudit.wording import counted, listed

_EARLY_GOALS = 8  # among this many, a profiling goal is audited whatever it costs


class Goal(NamedTuple):
    name: str  # with its directory, if it is a sub-make's
    location: Location
    walk: Walk
    purpose: Purpose
    default: bool = False


class GoalSelection:
    """Every goal is walked, or is part of one that is, or is listed as skipped or unknown."""

    def __init__(
        self,
        loader: MakeLoader,
        invocation: MakeRun,
        above: ParentBuilds | None = None,
    ) -> None:
        self.invocation = invocation
        self.goals: list[Goal] = []
        self.walks: list[Walk] = []  # also of the goals that add nothing
        self.left_out: list[str] = []  # the top makefile's goals for tests or other platforms
        self.skipped: list[Skipped] = []
        self.notes: list[Unknown] = []
        self.covered: dict[str, set[str]] = {}  # by makefile, what release goals have been through
        self.top = loader.load(invocation)
        self._loader = loader
        self._budget = loader.workspace.budget
        self._steps_before = self._budget.steps  # for other settings
        self._allowed_steps = self._budget.steps + 4 * STEPS_FOR_OTHER_GOALS
        self._seen = SeenCommands()
        self._above = above
        self._default_is_instrumented = False
        for name in self.top.default_goals[:1]:
            new_walk = partial(Walk, loader, drops_debug_variants=True)
            walk = self._consider(name, _place_of(name, self.top), "build", new_walk, invocation)
            self._default_is_instrumented = any(map(is_instrumented, walk.commands[:50]))
            if walk.missing_object:  # then most of the other goals cannot be built either
                self._allowed_steps = self._budget.steps + STEPS_FOR_OTHER_GOALS // 4
        self._consider_other_goals(self.top, "")
        for loaded, prefix in self._makefiles_of_submakes():
            self._consider_other_goals(loaded, prefix)

    def makefiles(self) -> list[Makefile]:
        """All that the goals read, but for those that only debug builds do."""
        reached = [self.top, *(loaded for walk in self.walks for loaded in walk.makefiles)]
        return list({id(loaded): loaded.makefile for loaded in reached}.values())

    def _makefiles_of_submakes(self) -> Iterator[tuple[LoadedMakefile, str]]:
        """A makefile that this one runs is no root, so its other goals are looked at here."""
        top = self.invocation.directory
        done = {self.top.makefile.files[0]}
        for walk in self.walks:  # it grows meanwhile
            for loaded in walk.makefiles:
                path, directory = loaded.makefile.files[0], loaded.makefile.invocation.directory
                is_above = top.startswith(directory + "/")
                if path in done or is_above:
                    continue
                done.add(path)
                parts = posixpath.relpath(path if directory == top else directory, top).split("/")
                if any(map(is_vendored_name, parts)):
                    self.skipped.append(Skipped(Location(path), "other goals of vendored code"))
                else:
                    yield loaded, "/".join([*parts, ""])

    def _consider_other_goals(self, loaded: LoadedMakefile, prefix: str) -> None:
        rules, request = loaded.makefile.rules, self._loader.request
        base = loaded.makefile.invocation._replace(level=0) if prefix else self.invocation
        unread = []
        names = typed_goals(rules)
        if "all-am" in rules.explicit:
            names = [name for name in names if not is_automake_goal(name)]
            if not prefix:
                why = "Automake's own goals, apart from `all` and `install`"
                self.skipped.append(Skipped(Location(loaded.makefile.files[0]), why))
        for name in names:
            role = configured_role(prefix + name, request.roles)
            purpose = "build" if role == "release" else role or purpose_of(name, rules)
            if self._is_done(name, purpose, loaded):
                continue
            place = _place_of(name, loaded)
            # A debug build is read for stripping.
            reason = None if purpose == "debug" else reason_to_skip(name, purpose, request)
            if not role and trains_a_profile(name, rules):
                reason = f"`{name}` is for profile-guided optimisation"
            is_first_for_profiling = purpose == "profile" and len(self.goals) < _EARLY_GOALS
            is_main = not prefix and (is_first_for_profiling or name in USUAL_GOALS)
            is_over_limit = self._budget.steps > self._allowed_steps and not is_main
            if reason:
                self.left_out += [] if prefix or purpose == "chore" else [name]
                self.skipped.append(Skipped(place, reason))
            elif is_over_limit or len(self.goals) >= MAX_GOALS:
                unread.append(name)
            else:
                new_walk = partial(self._new_walk, purpose, bool(role))
                self._consider(
                    prefix + name, place, purpose, new_walk, base._replace(goals=(name,))
                )
        if unread:
            reason = f"{counted(len(unread), 'more goal')} not audited: {listed(unread)}"
            if prefix:
                self.skipped.append(Skipped(Location(loaded.makefile.files[0]), reason))
            else:
                self.notes.append(Unknown(_place_of(unread[0], loaded), reason, False))

    def _is_done(self, name: str, purpose: Purpose, loaded: LoadedMakefile) -> bool:
        """Whether it is the default goal, or a part of a build and not wanted on its own."""
        if loaded is self.top and name in loaded.default_goals:
            return True
        if name not in self.covered.get(loaded.makefile.files[0], ()):
            return False
        return not (loaded is self.top and self._is_asked_for(name, purpose))

    def _is_asked_for(self, name: str, purpose: Purpose) -> bool:
        """Whether a goal is a build even if another does all that it does."""
        is_phony = name in self.top.makefile.rules.phony
        return purpose == "profile" or (self._loader.request.every_build and is_phony)

    def _new_walk(self, purpose: Purpose, is_configured: bool, skips: SubmakeTest) -> Walk:
        """Only the links of a debug build are judged, so a few of its objects are enough."""
        may_sample = not self._loader.request.every_build
        is_debug_if_instrumented = not (is_configured or self._default_is_instrumented)
        return Walk(
            self._loader,
            skips,
            stops_at_foreign=True,
            drops_debug_variants=purpose != "debug",
            samples=may_sample and purpose == "debug",
            samples_if_instrumented=may_sample and is_debug_if_instrumented,
        )

    def _consider(
        self,
        name: str,
        place: Location,
        purpose: Purpose,
        new_walk: Callable[[SubmakeTest], Walk],
        invocation: MakeRun,
    ) -> Walk:
        is_default = not invocation.goals
        is_main = is_default or purpose == "profile" or name in USUAL_GOALS
        skips = partial(self._above.covers, exactly=is_main) if self._above else None
        goal = Goal(name, place, new_walk(skips), purpose, is_default)
        is_walked = self._walk(goal, invocation)
        # A build that was audited further up is followed only where this goal adds to it.
        if is_walked and is_main and goal.walk.has_skipped and _builds(goal.walk):
            goal = goal._replace(walk=new_walk(None))
            is_walked = self._walk(goal, invocation)
        if is_walked:
            self._record(goal)
        return goal.walk

    def _record(self, goal: Goal) -> None:
        walk = goal.walk
        is_first = not self.goals
        if goal.purpose != "debug":
            self.skipped += walk.skipped
        if not _builds(walk):
            self._note_unbuilt(goal)
        elif self._adds_a_build(goal):
            self.goals.append(goal)
            self.notes += walk.notes if goal.purpose != "debug" else []
            if walk.missing_object and is_first:
                self.notes.append(walk.missing_object)
            elif walk.missing_object:
                self.skipped.append(Skipped(*walk.missing_object[:2]))

    def _note_unbuilt(self, goal: Goal) -> None:
        """A goal that shows no compiler may still run one that we could not see."""
        walk = goal.walk
        if goal.purpose == "build":
            self._cover(goal)
        unknowns = [*walk.notes, *filter(None, [walk.missing_object])]
        if goal.default:
            self.notes += [*unknowns, *walk.unknown_flag_sources]
        elif unknowns:
            self.skipped.append(Skipped(goal.location, f"`{goal.name}`: {unknowns[0].reason}"))

    def _walk(self, goal: Goal, invocation: MakeRun) -> bool:
        """False if the goal is not to be audited."""
        is_main = goal.default or (goal.purpose == "profile" and "/" not in goal.name)
        try:
            goal.walk.run(invocation)
            if goal.default and builds_only_for_others(goal.walk.commands):
                raise NotABuild(goal.location, FOR_ANOTHER_SYSTEM)
        except MakeStopped as error:
            if is_main and not isinstance(error, NotABuild):
                self.notes.append(error.unknown)
            else:
                self.left_out.append(goal.name)
                self.skipped.append(
                    Skipped(goal.location, f"`{goal.name}`: {error.unknown.reason}")
                )
            return False
        except MakeError as error:
            if is_main or goal.name in USUAL_GOALS:
                raise
            reason = f"`{goal.name}` is not audited, since make would stop here: {error.cause}"
            self.notes.append(Unknown(Location(error.path, error.line), reason, False))
            return False
        if goal.purpose != "debug":
            self.walks.append(goal.walk)
        return True

    def _cover(self, goal: Goal) -> None:
        for path, targets in goal.walk.targets.items():
            self.covered.setdefault(path, set()).update(targets)
        if goal.default:
            self.covered[self.top.makefile.files[0]].add("")

    def _adds_a_build(self, goal: Goal) -> bool:
        if goal.purpose != "build" or goal.walk.samples:
            return True  # it says nothing of the release, so it covers no other goal
        self._cover(goal)
        if not self._seen.adds_anything(goal.walk.commands):
            return goal.name == "install" or self._is_asked_for(goal.name, goal.purpose)
        if not goal.walk.missing_object and all(other.purpose != "build" for other in self.goals):
            more = min(2 * (self._budget.steps - self._steps_before), STEPS_FOR_OTHER_GOALS)
            self._allowed_steps = self._budget.steps + STEPS_FOR_OTHER_GOALS + more
        return True


def _builds(walk: Walk) -> bool:
    return any(map(is_build_command, walk.commands))


def _place_of(goal: str, loaded: LoadedMakefile) -> Location:
    rules = loaded.makefile.rules
    rule = rules.recipe_of(goal) or next(iter(rules.explicit.get(goal, ())), None)
    return rule.location if rule else Location(loaded.makefile.files[0])
