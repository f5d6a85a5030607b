"""Gathers the kernels of many files into one project for each JIT system."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from buildaudit import jit, roles
from buildaudit.errors import InputError
from buildaudit.frontends.jit import kernels
from buildaudit.frontends.jit.scan import FileScan, JitSetting
from buildaudit.frontends.jit.slicing import Slicers
from buildaudit.frontends.python.project import read_setup_script
from buildaudit.model.build import Build, Command, LostFlag, Project, Request
from buildaudit.model.place import Location, Unknown


class JitProjects:
    def __init__(self, directory: str, scans: list[FileScan], request: Request) -> None:
        self._directory = directory
        self._request = request
        packages = {posixpath.dirname(s.path) for s in scans if s.path.endswith("__init__.py")}
        # The project's own code first, so that it is where a finding is shown.
        self._scans = sorted(scans, key=partial(self._rank, packages))
        self._slicers = Slicers([scan.path for scan in self._scans], request.env)
        self._shared_settings = [JitSetting(name, text, None) for name, text in request.env.items()]
        for scan in scans:
            self._shared_settings += [] if self._is_extra(scan.path) else scan.settings
        self._commands: defaultdict[jit.JitSystem, list[Command]] = defaultdict(list)
        self._files: defaultdict[jit.JitSystem, set[str]] = defaultdict(set)
        self._lost: list[LostFlag] = []

    def projects(self) -> Iterator[Project]:
        for scan in self._scans:
            try:
                if scan.is_setup_script:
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
            lost = tuple(self._lost) if system is jit.TORCH_LOAD else ()
            build = Build(system.name, first, tuple(commands), default=True, lost=lost)
            yield Project(first.path, "jit", (build,), files=frozenset(self._files[system]))

    def _read(self, scan: FileScan) -> None:
        found = [(system, kernels.kernel_command(system, place, ())) for system, place in scan.uses]
        files = {scan.path}
        if scan.is_worth_parsing:
            reader = kernels.KernelReader(self._slicers.of(scan.path))
            found += reader.commands
            files.update(path for path, module in reader.script.modules.items() if module.was_run)
            files.update(w.origin.path for _, command in found for w in command.words if w.origin)
            self._lost += reader.lost
        for system, command in dict.fromkeys(found):
            added = list(
                kernels.flags_from_settings(system, [*self._shared_settings, *scan.settings])
            )
            words = (*command.words, *added)
            self._commands[system].append(command._replace(words=words))
            self._files[system] |= files | {word.origin.path for word in added if word.origin}

    def _rank(self, packages: set[str], scan: FileScan) -> tuple[bool, bool, int]:
        is_loose = posixpath.dirname(scan.path) not in packages
        return self._is_extra(scan.path), is_loose, scan.path.count("/")

    def _is_extra(self, path: str) -> bool:
        return any(map(roles.is_extra_name, posixpath.relpath(path, self._directory).split("/")))
