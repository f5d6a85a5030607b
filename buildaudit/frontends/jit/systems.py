"""Gathers the kernels of many files into one project for each JIT system."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from buildaudit import jit, roles
from buildaudit.errors import InputError
from buildaudit.frontends.jit.commands import flags_from_settings, kernel_command
from buildaudit.frontends.jit.scan import FileScan, JitSetting
from buildaudit.model.build import Build, Command, LostFlag, Project, Request
from buildaudit.model.place import Location, Skipped, Unknown

if TYPE_CHECKING:  # the evaluator is imported only for a tree that has options to evaluate
    from buildaudit.frontends.jit.slicing import Slicers

_OTHER_VENDORS = re.compile(r"/(amd|rocm|hip|xpu|npu|musa|mps|metal)/")


class JitProjects:
    def __init__(self, directory: str, scans: list[FileScan], request: Request) -> None:
        self._directory = directory
        self._request = request
        packages = {posixpath.dirname(s.path) for s in scans if s.path.endswith("__init__.py")}
        # The project's own code first, so that it is where a finding is shown.
        self._scans = sorted(filter(FileScan.compiles, scans), key=partial(self._rank, packages))
        self._paths = [scan.path for scan in scans]
        self._shared_settings = [JitSetting(name, text, None) for name, text in request.env.items()]
        for scan in scans:
            if scan.settings and not self._is_extra(scan.path):
                self._shared_settings += scan.settings
        self._commands: defaultdict[jit.JitSystem, list[Command]] = defaultdict(list)
        self._files: defaultdict[jit.JitSystem, set[str]] = defaultdict(set)
        self._lost: list[LostFlag] = []  # both are of calls of torch's
        self._unknowns: list[Unknown] = []

    def projects(self) -> Iterator[Project]:
        for scan in self._scans:
            try:
                if scan.is_worth_parsing and _OTHER_VENDORS.search(scan.path, len(self._directory)):
                    skipped = Skipped(
                        Location(scan.path), "its kernels are for another vendor's GPUs"
                    )
                    yield Project(scan.path, "jit", (), skipped=(skipped,))
                elif scan.is_setup_script:
                    from buildaudit.frontends.python.project import read_setup_script

                    yield read_setup_script(scan.path, self._request)
                else:
                    self._read(scan)
            except InputError as error:  # one of many files, and perhaps for a newer Python
                place = Location(error.path, error.line)
                unknown = Unknown(place, f"what this file compiles is not known: {error.cause}")
                yield Project(scan.path, "jit", (), (unknown,))
        for system, commands in self._commands.items():
            first = commands[0].location
            if system.lineinfo_variable or system is jit.WARP:  # one switch serves all kernels
                commands = [command._replace(fix_location=first) for command in commands]
            lost, unknowns = (self._lost, self._unknowns) if system is jit.TORCH_LOAD else ([], [])
            build = Build(system.name, first, tuple(commands), default=True, lost=tuple(lost))
            files = frozenset(self._files[system])
            project = Project(first.path, "jit", (build,), tuple(unknowns), files=files)
            runs_compilers = system in (jit.TORCH_LOAD, jit.NVCC)  # the others are libraries
            yield project if runs_compilers else project._replace(build_command="")

    def _read(self, scan: FileScan) -> None:
        # Where one switch serves all kernels, one use stands for the rest.
        uses = [use for use in scan.uses if scan.settings or use[0] not in self._commands]
        found = [(system, kernel_command(system, place, ())) for system, place in uses]
        files = {scan.path}
        if scan.is_worth_parsing:
            from buildaudit.frontends.jit.kernels import KernelReader

            reader = KernelReader(self._slicers.of(scan.path))
            found += reader.commands
            files.update(path for path, module in reader.script.modules.items() if module.was_run)
            self._lost += reader.lost
            self._unknowns += reader.script.library.unknowns
        for system, command in dict.fromkeys(found):
            added = flags_from_settings(system, [*self._shared_settings, *scan.settings])
            words = (*command.words, *added)
            self._commands[system].append(command._replace(words=words))
            self._files[system] |= files | {word.origin.path for word in words if word.origin}

    @cached_property
    def _slicers(self) -> "Slicers":
        from buildaudit.frontends.jit.slicing import Slicers

        return Slicers(self._paths, self._request.env)

    def _rank(self, packages: set[str], scan: FileScan) -> tuple[bool, bool, int]:
        is_loose = posixpath.dirname(scan.path) not in packages
        return self._is_extra(scan.path), is_loose, scan.path.count("/")

    def _is_extra(self, path: str) -> bool:
        return any(map(roles.is_extra_name, posixpath.relpath(path, self._directory).split("/")))
