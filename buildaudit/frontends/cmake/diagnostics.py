"""What an evaluation records for the report. None of it changes a command."""

from typing import NamedTuple

from buildaudit.frontends.cmake.graph import Directory
from buildaudit.frontends.cmake.language.syntax import CMakeCall
from buildaudit.model.place import Location, Unknown


class Overwrite(NamedTuple):
    """Flags that may have been dropped. They are lost if no command turns out to hold them."""

    value: str
    name: str  # of the variable or property that held them
    how: str
    by: Location
    successor: str | None = None  # if given, they count only if this does reach a command


class Diagnostics:
    def __init__(self) -> None:
        self.files: set[str] = set()
        self.modelled_files: set[str] = set()  # not run, because their effect is built in
        self.sampled_out: list[Location] = []  # calls that were not run, as they repeat others
        self.options: dict[str, Location] = {}
        self.flag_variables: dict[str, Location] = {}  # those of CMake's that the project writes
        self.replacements: dict[str, Location] = {}  # the latest string(REPLACE), by variable
        self.untaken: dict[CMakeCall, Directory] = {}  # branches of if() that did not run
        self.overwrites: list[Overwrite] = []
        self.unknowns: dict[str, Unknown] = {}
        self.unknown_flag_sources: list[Unknown] = []
        self.fatal_errors: dict[Location, str] = {}
        self.probes = 0
