"""What reading a CMake build directory and a Meson one have in common."""

import posixpath

from buildaudit.frontends.build_dir.database import read_compile_database
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Project, Request, System
from buildaudit.model.place import Location, Skipped, Unknown


def source_directory(directory: str, recorded: str, recorded_source: str) -> str | None:
    """The sources of the build in `directory`, which may have moved along with them."""
    if not posixpath.isabs(recorded) or not posixpath.isabs(recorded_source):
        return None
    alongside = posixpath.normpath(
        posixpath.join(directory, posixpath.relpath(recorded_source, recorded))
    )
    moved = not _same(directory, recorded)
    if _is_project(alongside) and (moved or _same(alongside, recorded_source)):
        return alongside
    return recorded_source if _is_project(recorded_source) else None


def unread(marker: str, system: System, reason: str, request: Request) -> Project:
    """A build directory whose generated files are not read: its compile database, if it has one."""
    directory = posixpath.dirname(marker)
    database = posixpath.join(directory, "compile_commands.json")
    project = Project(directory, system, ())
    if filesystem.is_file(database):
        project = read_compile_database(database, request)._replace(root=directory)
        reason += ", so its link and post-build commands are not visible"
    unknown = Unknown(Location(marker), reason, could_supply_flags=False)
    return project._replace(unknowns=(unknown,), files=project.files | {marker})


def skipped_targets(marker: str, targets: list[str]) -> tuple[Skipped, ...]:
    place = Location(marker)
    return tuple(Skipped(place, f"the default build leaves out `{name}`") for name in targets)


def _is_project(directory: str) -> bool:
    names = ("CMakeLists.txt", "meson.build")
    return any(filesystem.is_file(posixpath.join(directory, name)) for name in names)


def _same(one: str, other: str) -> bool:
    return filesystem.exists(one) and filesystem.real_path(one) == filesystem.real_path(other)
