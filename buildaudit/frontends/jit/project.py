"""The JIT kernels of a tree's Python files, as one project for each system that compiles them."""

import posixpath
from collections.abc import Sequence

from buildaudit.errors import InputError
from buildaudit.frontends.jit.scan import scan_file
from buildaudit.model.build import Project, Request
from buildaudit.model.place import Location, Skipped


def read_jit(directory: str, paths: Sequence[str], request: Request) -> list[Project]:
    """`paths` are the .py files under `directory`. Only those that name a JIT system are parsed."""
    scans, projects = [], []
    for path in paths:
        try:
            if posixpath.basename(path) != "setup.py":
                scans.append(scan_file(path))
        except InputError as error:
            skipped = Skipped(Location(path), f"not searched for JIT kernels: {error.cause}")
            projects.append(Project(path, "jit", (), skipped=(skipped,)))
    if any(scan.compiles() for scan in scans):
        from buildaudit.frontends.jit.systems import JitProjects

        projects += JitProjects(directory, scans, request).projects()
    return projects
