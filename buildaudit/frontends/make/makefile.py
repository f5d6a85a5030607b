"""What one run of make knows once it has read its makefiles, and what runs share."""

from collections.abc import Iterator, Mapping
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
    MakeStopped,
)
from buildaudit.frontends.make.rules import Rules
from buildaudit.frontends.make.statements import MakeSource
from buildaudit.frontends.shell.text import Text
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
        self.skipped: list[tuple[Arm, list[str]]] = []  # the lines that conditionals left out
        self.undecided: list[Arm] = []  # those that were read, and may not be taken
        self.arms: dict[str, Arm] = {}  # all that were read, by the guard of their words
        self.state = 0  # a digest of what recipes have given to $(eval), which later ones see


class Exports(Mapping[str, Text]):
    """The environment of recipes and of $(shell). A value is expanded only when it is asked for."""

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
        if self._makefile.expander.is_expanding(name):  # it runs $(shell) itself
            return dict(self._makefile.invocation.environment).get(name, ())
        try:
            return self._makefile.expander.value(name)
        except MakeStopped:
            return ()

    def __iter__(self) -> Iterator[str]:
        expander = self._makefile.expander
        names = {**expander.globals, **expander.scope}
        return (name for name in names if name in self and name.isidentifier())

    def __len__(self) -> int:
        return sum(1 for _ in self)
