"""Tells what a project ships from its examples, tests and tools, and from other people's code."""

import os
from collections.abc import Callable, Iterable, Sequence

from buildaudit.engine.outcomes import BuildOutcome, Fault, ProjectOutcome
from buildaudit.frontends.registry import reader_of
from buildaudit.model.build import Project
from buildaudit.model.report import Scope
from buildaudit.roles import is_bundled_library, is_extra_name


class Scopes:
    """`named` are the paths that the user gave. Only what is below one can be outside `own`."""

    def __init__(
        self,
        named: Sequence[str],
        outcomes: Sequence[ProjectOutcome],
        unread_build_files: Iterable[str],
        is_vendored: Callable[[str], bool],
    ) -> None:
        self._named = sorted(named, key=len, reverse=True)
        self._is_vendored = is_vendored
        self._secondary = {
            other.location.path for outcome in outcomes for other in outcome.project.secondary
        }.difference(named)
        sources = [
            o.project for o in outcomes if o.may_do_work and reader_of(o.project).is_source_tree
        ]
        main = [project for project in sources if not self._is_beside_main_build(project.root)]
        self._main_files = {path for project in main for path in (project.root, *project.files)}
        self._with_main_build = {
            self.top_of(path)
            for path in (*(project.root for project in main), *unread_build_files)
            if not self._is_beside_main_build(path)
        }

    def top_of(self, path: str) -> str:
        """The innermost named path that holds `path`."""
        holding = (top for top in self._named if (path + "/").startswith(top.rstrip("/") + "/"))
        return next(holding, path)

    def of_fault(self, project: Project, build: BuildOutcome, fault: Fault) -> Scope:
        if project.system == "recorded":  # it ran wherever pip or a JIT put it
            return "own"
        place = fault.command_path or fault.location.path
        if self._is_vendored(fault.location.path) and self._is_vendored(place):
            return "vendored"
        return "extra" if self.is_extra(project, build, place) else "own"

    def of_file(self, path: str) -> Scope:
        """For a built file, or a member of one."""
        file = path if os.path.lexists(path) else path.partition("!")[0]
        if is_bundled_library(path.removeprefix(self.top_of(file)) if file == path else path):
            return "vendored"
        is_extra = self.top_of(file) in self._with_main_build and self._is_beside_main_build(file)
        return "extra" if is_extra else "own"

    def is_extra(self, project: Project, build: BuildOutcome, command_path: str = "") -> bool:
        """Whether the main build leaves out this build, or its command in `command_path`."""
        if self.top_of(project.root) not in self._with_main_build:
            return False
        reader = reader_of(project)
        if reader.file_suffix:  # each of its files stands alone
            return self._is_beside_main_build(command_path or project.root)
        if self._is_beside_main_build(project.root):
            return True
        if build.is_default or build.role == "profile" or not reader.is_source_tree:
            return False
        is_extra_goal = build.is_goal and is_extra_name(build.name)
        return is_extra_goal or self._is_beside_main_build(command_path)

    def is_in_main_build(self, path: str) -> bool:
        return path in self._main_files

    def is_vendored(self, path: str) -> bool:
        return self._is_vendored(path)

    def _is_beside_main_build(self, path: str) -> bool:
        directories = path.removeprefix(self.top_of(path)).split("/")[:-1]
        return path in self._secondary or any(map(is_extra_name, directories))

    def has_main_build(self, top: str) -> bool:
        return top in self._with_main_build
