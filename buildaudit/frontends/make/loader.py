"""Keeps the makefiles that have been read, so that goals and sub-makes can share them."""

from buildaudit.frontends.make.cmake_steps import CMakeBuilds
from buildaudit.frontends.make.invocation import MakeRun
from buildaudit.frontends.make.makefile import Makefile, MakeFiles
from buildaudit.frontends.make.plans import Planner
from buildaudit.frontends.make.reader import read_makefile
from buildaudit.frontends.make.recipes import RecipeExpander, RecipeStep
from buildaudit.frontends.make.rule_lines import file_names
from buildaudit.frontends.make.templates import CommandTemplate
from buildaudit.frontends.shell.text import plain
from buildaudit.model.build import Command, Request


class LoadedMakefile:
    """A makefile that has been read, and what has been worked out from it since."""

    def __init__(self, makefile: Makefile, templates: dict[Command, CommandTemplate]) -> None:
        self.makefile = makefile
        self.planner = Planner(makefile)
        self.recipes = RecipeExpander(makefile, templates)
        self.steps: dict[tuple[object, ...], list[RecipeStep]] = {}
        self.default_goals = file_names(makefile, plain(makefile.expander.value(".DEFAULT_GOAL")))
        self._variables = dict(makefile.expander.globals)

    def reset(self) -> None:
        """Undo what the recipes of an earlier run did with $(eval)."""
        if self.makefile.state:
            self.makefile.expander.globals, self.makefile.state = dict(self._variables), 0


class MakeLoader:
    """Reads a makefile again only for a run of make that could see it differently."""

    def __init__(self, workspace: MakeFiles, request: Request) -> None:
        self.workspace = workspace
        self.request = request
        self.loaded: dict[MakeRun, LoadedMakefile] = {}
        self._templates: dict[Command, CommandTemplate] = {}
        self.configured: CMakeBuilds = {}

    def load(self, invocation: MakeRun) -> LoadedMakefile:
        any_goal = invocation._replace(goals=("*",))
        loaded = self.loaded.get(any_goal) or self.loaded.get(invocation)
        if loaded is None:
            loaded = LoadedMakefile(read_makefile(self.workspace, invocation), self._templates)
            sources = [self.workspace.scripts[path].source for path in loaded.makefile.files]
            looks_at_goals = any("MAKECMDGOALS" in source for source in sources)
            self.loaded[invocation if looks_at_goals else any_goal] = loaded
        loaded.reset()
        return loaded
