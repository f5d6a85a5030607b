"""The state of one cmake run, and the operations on it that many commands share."""

import re
from collections.abc import Mapping, Sequence

from buildaudit.frontends.cmake.diagnostics import Diagnostics
from buildaudit.frontends.cmake.graph import (
    Anchor,
    BuildGraph,
    CMakeTarget,
    ConfiguredFile,
    Directory,
    FlagEdit,
    Properties,
)
from buildaudit.frontends.cmake.language import pathnames
from buildaudit.frontends.cmake.language.arguments import Argument, expand
from buildaudit.frontends.cmake.language.scope import Scope
from buildaudit.frontends.cmake.language.syntax import CMakeCall
from buildaudit.frontends.cmake.language.text import appended, join, merge_branches, split_list
from buildaudit.frontends.cmake.language.variables import Variables
from buildaudit.frontends.cmake.limits import CHARACTERS_PER_STEP, MAX_CALL_DEPTH
from buildaudit.frontends.cmake.sampling import CallSampler
from buildaudit.frontends.cmake.sources import Sources
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.budget import StepBudget
from buildaudit.frontends.common.traced_string import (
    TracedString,
    UnknownNonEmpty,
    from_pieces,
    mark_conditional,
    placeholder,
    uncertainty,
    unknown_in,
    with_origin,
)
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

_PACKAGE_RESULT = (
    r"(?:\w+_)?(?:(FOUND)|LIBRAR(?:Y|IES)\w*|LIBS?|INCLUDES?(?:_DIRS?|_PATH)?|VERSION\w*|DEFINITIONS"
    r"|(?:C|CXX|LD|LINK_|COMPILE_)?FLAGS(?:_OTHER)?|EXECUTABLE|COMPILER|USE_FILE|SITE(?:ARCH|LIB)"
    r"|(?:CMAKE|BIN|INSTALL|LIBRARY|ROOT)_(?:DIRS?|PREFIX|PATH)|SOABI)"
)
_TRACED_PROPERTIES = ("OPTIONS", "FLAGS", "DEFINITIONS", "ARCHITECTURES", "LAUNCH", "LIBRARIES")


class Presumptions:
    """What is taken to exist on the machine, since nothing is run or written."""

    def __init__(self) -> None:
        self.written: dict[str, str | ConfiguredFile | None] = {}  # None if the text is unknown
        self.is_built = False  # in a script that the build runs, its outputs exist
        self.found: set[str] = set()  # paths that find_program() and the like would give
        self.packages: dict[str, Location] = {}  # by upper-case name
        self.finding: set[str] = set()  # packages whose Find module is running
        self.maybe_set: dict[str, str] = {}  # variables that an unknown command may have set


class State:
    def __init__(self, sources: Sources, binary: str, environment: Mapping[str, str]) -> None:
        self.sources = sources
        self.call = CMakeCall("", "", Location(sources.cmakelists, 1), "")
        self.budget = StepBudget(self.call.location, sources.most_steps, MAX_CALL_DEPTH)
        self.variables = Variables(environment, self._presumed_value, self.budget)
        self.top = self.directory = Directory(sources.top, binary, None)
        self.scope = Scope(self.variables)
        self.graph = BuildGraph(self.top)
        self.diagnostics = Diagnostics()
        self.presumed = Presumptions()
        self.sampler: CallSampler | None = None
        self.unresolved_condition: Unknown | None = None  # why `call` may not run at all
        self.call_site: Location | None = None  # of the outermost function or macro that runs
        self.via = ""  # the library function that is being modelled

    def expand(self, argument: Argument) -> str:
        value = expand(argument.parts, self.variables.lookup, self.scope.macro_arguments)
        self.budget.steps += len(value) // CHARACTERS_PER_STEP
        if isinstance(value, TracedString):
            self.budget.steps += len(value.pieces) >> 3
        return value

    def arguments(self, call: CMakeCall) -> list[str]:
        values: list[str] = []
        for argument in call.arguments:
            if argument.constant is not None:
                values += argument.constant
                continue
            value = self.expand(argument)
            if argument.quoted or (value and ";" not in value):
                values.append(value)
            else:
                values += split_list(value)
        self.budget.steps += len(values) >> 5
        return values

    def located_arguments(self) -> list[str]:
        """The current command's arguments, each knowing its line even if it is no flag."""
        values: list[str] = []
        path = self.call.location.path
        guard, via, unresolved = self.call.guard, self.via, self.unresolved_condition
        for argument in self.call.arguments:
            value = self.expand(argument)
            place = Word(str(value), Location(path, argument.line), guard, via, None, unresolved)
            value = (
                with_origin(value, place)
                if isinstance(value, TracedString)
                else from_pieces([place])
            )
            values += [value] if argument.quoted else split_list(value)
        return values

    def place(self) -> Word:
        return Word(
            "", self.call.location, self.call.guard, self.via, None, self.unresolved_condition
        )

    def unknown(self, name: str, reason: str, could_supply_flags: bool = False) -> str:
        return placeholder(name, Unknown(self.call.location, reason, could_supply_flags))

    def note(self, reason: str, topic: str = "") -> None:
        """Report an unknown that cannot change a finding, once for each `topic`."""
        self.diagnostics.unknowns.setdefault(
            topic or reason, Unknown(self.call.location, reason, False)
        )

    def add_unknown_flags(self, reason: str) -> None:
        """Record an unknown that could add flags to every target in this directory and below."""
        if self.directory is self.top:
            self.diagnostics.unknown_flag_sources.append(Unknown(self.call.location, reason))
        else:
            unknown = self.unknown("flags", reason, could_supply_flags=True)
            self.append_property(self.directory.properties, "COMPILE_OPTIONS", [unknown])
            for target in self.directory.targets:
                self.append_property(target.properties, "COMPILE_OPTIONS", [unknown])

    def target(self, name: str) -> CMakeTarget | None:
        return self.graph.targets.get(self.graph.aliases.get(name, name))

    def _traced(self, name: str, value: str) -> str:
        if any(kind in name for kind in _TRACED_PROPERTIES):
            return with_origin(value, self.place())
        return mark_conditional(value, self.unresolved_condition)

    def set_property(self, properties: Properties, name: str, value: str) -> None:
        value = self._traced(name, value)
        if self.unresolved_condition and name in properties:
            value = merge_branches([value, properties[name]], self.unresolved_condition) or ""
        properties[name] = value

    def append_property(
        self, properties: Properties, name: str, values: Sequence[str], before: bool = False
    ) -> None:
        if values:
            old, new = properties.get(name), self._traced(name, join(values))
            properties[name] = join([new, old]) if before and old else appended(old, [new])

    def record_edit(self, name: str, overwrites: bool = False) -> None:
        """Remember where a flag is best added to `name`: outermost, unguarded, not overwritten."""
        if name == "CMAKE_BUILD_TYPE":
            self.variables.read.add(name)  # so this evaluation serves for no other build type
        if "_FLAGS" not in name or not name.startswith(("CMAKE_", "CUDA_NVCC", "HIP_HIPCC")):
            return
        if overwrites:
            self.record_reset(name)
        self.diagnostics.flag_variables.setdefault(name, self.call.location)
        if "CMAKE_CURRENT_FUNCTION" in self.variables.normal:  # a line added there would be lost
            return
        edit = FlagEdit(
            self.call.location, self.directory, bool(self.call.guard), overwrites, self._anchor()
        )
        best = self.directory.flag_edits.get(name, edit)
        if overwrites or (best.directory is edit.directory and best.guarded >= edit.guarded):
            self.directory.flag_edits[name] = edit._replace(
                overwrites=overwrites or best.overwrites
            )

    def record_change(self, name: str) -> None:
        """Remember a search and replace, which may take flags out of `name`."""
        if "_FLAGS" in name:
            self.diagnostics.replacements[name] = self.call.location

    def record_reset(self, name: str) -> None:
        """Remember that what is appended to `name` before this point does not last."""
        if "_FLAGS" in name:
            self.directory.resets[name] = self._anchor()

    def _anchor(self) -> Anchor:
        return Anchor(self.budget.steps, self.call_site or self.call.location)

    def record_match(self, match: re.Match[str] | None, subject: str) -> None:
        """Set CMAKE_MATCH_<n>, as every regular expression does."""
        variables = self.variables
        count = variables.normal.get("CMAKE_MATCH_COUNT")
        if count is not None:
            for index in range(10):
                if variables.normal.get(f"CMAKE_MATCH_{index}"):
                    variables[f"CMAKE_MATCH_{index}"] = ""
            variables["CMAKE_MATCH_COUNT"] = "0"
        if unknown := unknown_in(subject):
            for index in range(10):
                variables[f"CMAKE_MATCH_{index}"] = placeholder("match", unknown)
            variables["CMAKE_MATCH_COUNT"] = placeholder("count", unknown)
        elif match:
            groups = [(i, text) for i, text in enumerate([match[0], *match.groups()][:10]) if text]
            for index, text in groups:
                variables[f"CMAKE_MATCH_{index}"] = mark_conditional(text, uncertainty(subject))
            variables["CMAKE_MATCH_COUNT"] = str(groups[-1][0] if groups else 0)

    def is_project_file(self, path: str) -> bool:
        """A build directory is left out: the audit is of a fresh configure."""
        generated = pathnames.is_under(path, self.top.binary) and self.top.binary != self.top.source
        return self.sources.holds(path) and not generated

    def exists(self, path: str) -> bool | Unknown:
        if unknown := unknown_in(path):
            return isinstance(unknown, UnknownNonEmpty) or unknown
        if not path:
            return False
        full = self.directory.source_path(path)
        if full in self.presumed.written or full == self.top.binary or self.presumed.is_built:
            return True
        if self.is_project_file(full):
            return filesystem.exists(full)
        if any(pathnames.is_under(full, found) for found in self.presumed.found):
            return True
        if pathnames.is_under(full, self.top.binary):
            return False
        return Unknown(self.call.location, f"whether {full} exists depends on the machine")

    def _presumed_value(self, name: str) -> str | None:
        """A variable that nothing we read has set, but that a package or unread command would."""
        if name in self.presumed.maybe_set:
            return self.presumed.maybe_set[name]
        if name == "CMAKE_CURRENT_LIST_LINE":
            return str(self.call.location.line)
        if not self.presumed.packages or name.startswith(("CMAKE_", "PROJECT_")):
            return None
        prefix, rest = "", name.upper()
        while "_" in rest:
            head, _, rest = rest.partition("_")
            prefix += head
            if prefix in ("CUDA", "HIP") and rest.endswith(("FLAGS", "COMPILER")):
                return None  # names that projects use for variables of their own
            if prefix in self.presumed.packages and (match := re.fullmatch(_PACKAGE_RESULT, rest)):
                reason = f"`{name}` depends on the package that is installed"
                unknown = UnknownNonEmpty(self.presumed.packages[prefix], reason, False)
                return "TRUE" if match[1] else placeholder(name, unknown)
            prefix += "_"
        return None
