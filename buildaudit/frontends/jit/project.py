"""The JIT kernels of a tree's Python files, as one project for each system that compiles them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from buildaudit import jit, roles
from buildaudit.errors import InputError
from buildaudit.frontends.jit.scan import FileScan, JitSetting, scan_file
from buildaudit.model.build import Build, Command, LostFlag, Project, Request, Word
from buildaudit.model.place import Location, Skipped, Unknown

# What unknown options can still change, in a project that never spells a line-info flag.
_OTHER_RULES = ("device-debug", "stripped", "unoptimized", "no-debug-info", "no-frame-pointers")


def read_jit(directory: str, paths: Sequence[str], request: Request) -> list[Project]:
    """`paths` are the .py files under `directory`. Only those that name a JIT system are parsed."""
    scans, projects = [], []
    for path in paths:
        try:
            if os.path.basename(path) != "setup.py":
                scans.append(scan_file(path))
        except InputError as error:
            skipped = Skipped(Location(path), f"not searched for JIT kernels: {error.cause}")
            projects.append(Project(path, "jit", (), skipped=(skipped,)))
    if any(scan.uses or scan.is_worth_parsing or scan.is_setup_script for scan in scans):
        projects += _JitProjects(directory, scans, request).projects()
    return projects


class _JitProjects:
    def __init__(self, directory: str, scans: list[FileScan], request: Request) -> None:
        self._directory = directory
        self._request = request
        # The project's own code first, so that it is where a finding is shown.
        self._scans = sorted(scans, key=lambda s: (self._is_extra(s.path), s.path.count(os.sep)))
        self._mentions_line_info = any(scan.mentions_line_info for scan in scans)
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
            lost = tuple(self._lost) if system is jit.TORCH_LOAD else ()
            build = Build(system.name, first, tuple(commands), default=True, lost=lost)
            yield Project(first.path, "jit", (build,), files=frozenset(self._files[system]))

    def _read(self, scan: FileScan) -> None:
        from buildaudit.frontends.jit import kernels

        found = [(system, kernels.kernel_command(system, place, ())) for system, place in scan.uses]
        files = {scan.path}
        if scan.is_worth_parsing:
            reader = kernels.KernelReader(scan.path, self._request.env, self._mentions_line_info)
            found += reader.commands
            files.update(path for path, module in reader.script.modules.items() if module.was_run)
            self._lost += reader.lost
        for system, command in dict.fromkeys(found):
            added = list(
                kernels.flags_from_settings(system, [*self._shared_settings, *scan.settings])
            )
            words = (*map(self._narrowed, command.words), *added)
            self._commands[system].append(command._replace(words=words))
            self._files[system] |= files | {word.origin.path for word in added if word.origin}

    def _narrowed(self, word: Word) -> Word:
        if not word.unknown or self._mentions_line_info:
            return word
        return word._replace(unknown=word.unknown._replace(rules=_OTHER_RULES))

    def _is_extra(self, path: str) -> bool:
        return any(map(roles.is_extra_name, os.path.relpath(path, self._directory).split(os.sep)))
