"""What configuring leaves behind: directories, targets and custom commands."""

from typing import NamedTuple

from buildaudit.frontends.cmake.language import pathnames
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

Properties = dict[str, str]


class Anchor(NamedTuple):
    """A command, outside any function, after which a line could be added."""

    step: int  # how far the evaluation had come
    location: Location


class FlagEdit(NamedTuple):
    """A line that writes one of CMake's flag variables: a good place for a missing flag."""

    location: Location
    directory: "Directory"
    guarded: bool
    overwrites: bool  # it, or an earlier line here, discards what the directories above set
    anchor: Anchor


class Directory:
    def __init__(self, source: str, binary: str, parent: "Directory | None") -> None:
        self.source = source
        self.binary = binary
        self.parent = parent
        self.is_excluded: bool = parent.is_excluded if parent else False  # EXCLUDE_FROM_ALL
        self.children: list[Directory] = []
        self.targets: list[CMakeTarget] = []
        self.variables: dict[str, str] = {}  # as they stand at its end
        self.source_properties: dict[str, Properties] = {}
        self.flag_edits: dict[str, FlagEdit] = dict(parent.flag_edits) if parent else {}
        self.resets: dict[str, Anchor] = dict(parent.resets) if parent else {}  # by variable
        inherited = parent.properties if parent else {}
        self.properties: Properties = {k: v for k, v in inherited.items() if k in _INHERITED}

    def lineage(self) -> list["Directory"]:
        """This directory, its parent, and so on up to the top."""
        return [self, *(self.parent.lineage() if self.parent else ())]

    def source_path(self, path: str) -> str:
        return pathnames.resolved(self.source, path)

    def binary_path(self, path: str) -> str:
        return pathnames.resolved(self.binary, path)


# Two that cmake keeps to itself: the other flags of add_definitions(), and link_libraries().
DEFINE_FLAGS = "_DEFINE_FLAGS"
DIRECTORY_LIBRARIES = "_LINK_LIBRARIES"
_INHERITED = {"COMPILE_OPTIONS", "COMPILE_DEFINITIONS", "LINK_OPTIONS", "INCLUDE_DIRECTORIES"}
_INHERITED |= {DEFINE_FLAGS, DIRECTORY_LIBRARIES}


class CustomCommand(NamedTuple):
    lines: list[list[str]]  # each COMMAND's arguments
    place: Word  # where it was added, and under which conditions
    directory: Directory
    working_directory: str = ""
    depends: tuple[str, ...] = ()
    verbatim: bool = False
    expand_lists: bool = False


class CMakeTarget:
    def __init__(self, name: str, kind: str, directory: Directory, location: Location) -> None:
        self.name = name
        self.kind = kind  # its TYPE property: EXECUTABLE, SHARED_LIBRARY, UTILITY, ...
        self.directory = directory
        self.location = location
        self.imported = False
        self.new_policies: frozenset[str] = frozenset()  # as they stood when it was made
        self.unresolved_condition: Unknown | None = None
        self.properties: Properties = {}
        self.before_link: list[CustomCommand] = []
        self.after_link: list[CustomCommand] = []  # for a custom target, its own commands too
        self.dependencies: list[str] = []

    @property
    def is_compiled(self) -> bool:
        return not self.imported and self.kind not in ("UTILITY", "INTERFACE_LIBRARY")


class ConfiguredFile(NamedTuple):
    """The input of configure_file(), filled in only if the output is ever read."""

    path: str
    variables: dict[str, str] | None  # None for a plain copy
    only_at: bool


class NvccRule(NamedTuple):
    """How FindCUDA or FindHIP compiles some sources: from the variables as they stood."""

    target: str
    language: str
    sources: list[str]
    mode: str  # "-c", "-dc", "-ptx", ...
    options: list[str]  # after OPTIONS
    shared: bool
    variables: dict[str, str]
    directory: Directory
    place: Word


class InstalledTargets(NamedTuple):
    names: list[str]
    destinations: dict[str, str]  # by RUNTIME, LIBRARY or ARCHIVE; "" for all
    place: Word
    configurations: list[str]


class InstallCode(NamedTuple):
    code: str  # the text of install(CODE), or the path of install(SCRIPT)
    is_path: bool
    place: Word
    directory: Directory


class BuildGraph:
    def __init__(self, top: Directory) -> None:
        self.directories = {top.source: top}
        self.targets: dict[str, CMakeTarget] = {}
        self.aliases: dict[str, str] = {}
        self.global_properties: Properties = {}
        self.cache_properties: dict[str, Properties] = {}
        self.project_location: Location | None = None
        self.languages: dict[str, Location] = {}  # with where each was first enabled
        self.rules: dict[str, CustomCommand] = {}  # by output
        self.nvcc_rules: list[NvccRule] = []
        self.installs: list[InstalledTargets | InstallCode] = []
