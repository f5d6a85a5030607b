"""Walks the goals of one makefile under one set of settings, and keeps those that are builds."""

import os
from collections.abc import Callable
from typing import NamedTuple

from buildaudit.frontends.make.commands import (
    SeenCommands,
    builds_only_for_others,
    is_build_command,
)
from buildaudit.frontends.make.goals import USUAL_GOALS, is_port, purpose_of, typed_goals
from buildaudit.frontends.make.invocation import MakeRun
from buildaudit.frontends.make.limits import (
    MAX_GOALS,
    MAX_STEPS,
    STEPS_FOR_OTHER_GOALS,
    MakeError,
    NotAudited,
)
from buildaudit.frontends.make.loader import LoadedMakefile, MakeLoader
from buildaudit.frontends.make.walk import ForeignGoal, Walk
from buildaudit.model.place import Location, Skipped, Unknown
from buildaudit.roles import Purpose, configured_role, reason_to_skip
from buildaudit.wording import counted, listed

_FOREIGN = "this builds for another operating system, so it is not audited"


class Goal(NamedTuple):
    name: str
    location: Location
    walk: Walk
    purpose: Purpose
    default: bool = False


class GoalSelection:
    def __init__(
        self,
        loader: MakeLoader,
        invocation: MakeRun,
        skips: Callable[[MakeRun], bool] | None = None,
    ) -> None:
        self.invocation = invocation
        self.goals: list[Goal] = []
        self.walks: list[Walk] = []  # also of the goals that add nothing
        self.left_out: list[str] = []  # for tests, for debugging or for other platforms
        self.skipped: list[Skipped] = []
        self.notes: list[Unknown] = []
        self.covered: set[str] = set()  # targets that a release goal has been through
        self.top = loader.load(invocation)
        self._loader = loader
        self._budget = loader.workspace.budget
        self._steps_before = self._budget.steps  # for other settings
        self._allowed_steps = self._budget.steps + 4 * STEPS_FOR_OTHER_GOALS
        self._seen = SeenCommands()
        self._skips = skips
        self._lacks_sources = False  # then the lesser goals cannot be built either
        if is_port(invocation.directory, loader.workspace.tree):
            raise NotAudited(Location(self.top.makefile.files[0]), _FOREIGN)
        for name in self.top.default_goals[:1]:
            self._consider(self._goal(name, "build", self.top, default=True), invocation)
        self._consider_other_goals()
        self._consider_goals_of_submakes()

    def _consider_other_goals(self) -> None:
        rules = self.top.makefile.rules
        unread = []
        for name in typed_goals(rules):
            purpose = self._purpose(name, self.top)
            is_idle = name in self.covered or (self._lacks_sources and name not in USUAL_GOALS)
            if name in self.top.default_goals or (
                is_idle and not self._is_asked_for(name, purpose)
            ):
                continue
            if reason := reason_to_skip(name, purpose, self._loader.request):
                self.left_out += [] if purpose == "chore" else [name]
                self.skipped.append(Skipped(_place_of(name, self.top), reason))
            elif len(self.goals) >= MAX_GOALS or self._budget.steps > self._allowed_steps:
                unread.append(name)
            else:
                goal = self._goal(name, purpose, self.top)
                self._consider(goal, self.invocation._replace(goals=(name,)))
        if unread:
            reason = f"{counted(len(unread), 'more goal')} not audited: {listed(unread)}"
            self.notes.append(Unknown(_place_of(unread[0], self.top), reason, False))

    def _consider_goals_of_submakes(self) -> None:
        """A makefile that this one runs is no root, yet may have a profiling goal of its own."""
        top = self.invocation.directory
        reached = [each for goal in self.goals for each in goal.walk.makefiles]
        below = {each.makefile.invocation.directory: each for each in reversed(reached)}
        taken = {goal.name for goal in self.goals}
        for directory, loaded in sorted(below.items(), key=lambda item: item[0]):
            rules = loaded.makefile.rules
            for name in typed_goals(rules) if directory.startswith(top + "/") else ():
                has_room = name not in taken and len(self.goals) < MAX_GOALS
                if has_room and self._purpose(name, loaded) == "profile":
                    path = f"{os.path.relpath(directory, top)}/{name}"
                    goal = self._goal(name, "profile", loaded)._replace(name=path)
                    self._consider(
                        goal, loaded.makefile.invocation._replace(goals=(name,), level=0)
                    )

    def _purpose(self, name: str, loaded: LoadedMakefile) -> Purpose:
        role = configured_role(name, self._loader.request.roles)
        return "build" if role == "release" else role or purpose_of(name, loaded.makefile.rules)

    def _is_asked_for(self, name: str, purpose: Purpose) -> bool:
        """Whether a goal is a build even if another does all that it does."""
        is_phony = name in self.top.makefile.rules.phony
        return purpose == "profile" or (self._loader.request.every_build and is_phony)

    def _goal(
        self, name: str, purpose: Purpose, loaded: LoadedMakefile, default: bool = False
    ) -> Goal:
        walk = Walk(self._loader, self._skips, not default, purpose != "debug")
        return Goal(name, _place_of(name, loaded), walk, purpose, default)

    def _consider(self, goal: Goal, invocation: MakeRun) -> None:
        if not self._walk(goal, invocation):
            return
        walk = goal.walk
        is_first = not self.goals
        is_build = self._is_build(goal)
        if is_build:
            self.goals.append(goal)
        if is_first:
            self._lacks_sources = bool(walk.missing_object)
        if is_build or goal.default:
            self.notes += walk.notes
            self.notes += [walk.missing_object] if is_first and walk.missing_object else []
            self.notes += [] if is_build else walk.unknown_flag_sources

    def _walk(self, goal: Goal, invocation: MakeRun) -> bool:
        """False if the goal is not to be audited."""
        try:
            goal.walk.run(invocation)
            if goal.default and builds_only_for_others(goal.walk.commands):
                raise NotAudited(goal.location, _FOREIGN)
        except (ForeignGoal, NotAudited) as error:
            if isinstance(error, NotAudited) and (goal.default or goal.purpose == "profile"):
                self.notes.append(error.unknown)
            else:
                self.left_out.append(goal.name)
                reason = error.unknown.reason if isinstance(error, NotAudited) else _FOREIGN
                self.skipped.append(Skipped(goal.location, f"`{goal.name}`: {reason}"))
            return False
        except MakeError as error:
            if goal.default or goal.purpose == "profile" or goal.name in USUAL_GOALS:
                raise
            reason = f"`{goal.name}` is not audited, since make would stop here: {error.cause}"
            self.notes.append(Unknown(Location(error.path, error.line), reason, False))
            return False
        self.walks.append(goal.walk)
        return True

    def _is_build(self, goal: Goal) -> bool:
        commands = goal.walk.commands
        if goal.purpose != "build":  # it says nothing of the release, so it covers no other goal
            return any(map(is_build_command, commands))
        self.covered |= goal.walk.top_targets | ({""} if goal.default else set())
        if self._seen.adds_anything(commands):
            if not any(other.purpose == "build" for other in self.goals):
                more = min(2 * (self._budget.steps - self._steps_before), MAX_STEPS // 4)
                self._allowed_steps = self._budget.steps + STEPS_FOR_OTHER_GOALS + more
            return True
        is_expected = goal.name == "install" or self._is_asked_for(goal.name, goal.purpose)
        return is_expected and any(map(is_build_command, commands))


def _place_of(goal: str, loaded: LoadedMakefile) -> Location:
    rules = loaded.makefile.rules
    rule = rules.recipe_of(goal) or next(iter(rules.explicit.get(goal, ())), None)
    return rule.location if rule else Location(loaded.makefile.files[0])
