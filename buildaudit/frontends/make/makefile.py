"""What one run of make knows once it has read its makefiles, and what runs share."""

from functools import lru_cache

from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.budget import StepBudget
from buildaudit.frontends.make.branches import Arm
from buildaudit.frontends.make.dialects import reject_foreign
from buildaudit.frontends.make.expander import Expander
from buildaudit.frontends.make.external import Probes
from buildaudit.frontends.make.invocation import MakeArgument, MakeRun
from buildaudit.frontends.make.limits import (
    MAX_DEPTH,
    MAX_LINE_STEPS,
    MAX_MAKEFILE_BYTES,
    MAX_STEPS,
)
from buildaudit.frontends.make.rules import Rules
from buildaudit.frontends.make.statements import MakeSource
from buildaudit.frontends.shell.tree import Tree
from buildaudit.model.build import LostFlag
from buildaudit.model.place import Location, Unknown


@lru_cache(maxsize=64)  # the roots of a tree tend to include the same few files
def _script(path: str, content: str) -> MakeSource:
    reject_foreign(path, content)
    return MakeSource.of_file(path, content)


class MakeFiles:
    """One project's files, each parsed once however many runs of make read it."""

    def __init__(self, root: str, directory: str) -> None:
        self.directory = directory
        self.tree = Tree(directory)
        self.budget = StepBudget(Location(root), MAX_STEPS, MAX_DEPTH, MAX_LINE_STEPS)
        self.probes: Probes = {}
        self.scripts: dict[str, MakeSource] = {}

    def script(self, path: str) -> MakeSource:
        if path not in self.scripts:
            self.scripts[path] = _script(path, filesystem.read_text(path, MAX_MAKEFILE_BYTES))
        return self.scripts[path]


class Makefile:
    def __init__(self, invocation: MakeRun, expander: Expander, rules: Rules) -> None:
        self.invocation = invocation
        self.expander = expander
        self.rules = rules
        self.options = set(invocation.options)
        self.settings: tuple[MakeArgument, ...] = ()  # as sub-makes get them: each `+=` carried out
        self.files: list[str] = []
        self.exports: dict[str, bool] = {}
        self.exports_all = False
        self.notes: list[Unknown] = []
        self.unknown_flag_sources: list[Unknown] = []
        self.dropped: list[LostFlag] = []
        self.skipped: list[tuple[Arm, str]] = []  # each line that a conditional left out
        self.state = 0  # a digest of what recipes have given to $(eval), which later ones see
