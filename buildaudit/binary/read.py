"""The entry points: telling whether a file is an artifact, and reading artifacts."""

import os
import stat
from collections.abc import Sequence

from buildaudit.binary.formats import HEAD_BYTES, Format, format_inside, format_of
from buildaudit.errors import InputError
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import Reading, ReadOptions


def looks_like_artifact(path: str) -> bool:
    """A wheel counts by its name too, so that an empty or overwritten one is not skipped."""
    return has_artifact_format(path) or (path.endswith(".whl") and os.path.isfile(path))


def has_artifact_format(path: str) -> bool:
    """Whether `path` starts like a binary, or like an archive that could hold one."""
    return _format_at(path) not in (None, "pdb")


def is_for_windows_or_macos(path: str) -> bool:
    return _format_at(path) in ("pe", "mach-o", "universal")


def _format_at(path: str) -> Format | None:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(path, "rb", buffering=0) as file:
            kind = format_of(file.read(HEAD_BYTES))
        if kind == "compressed":
            from buildaudit.binary.mapping import map_file

            return format_inside(map_file(path), path)
    except (OSError, ValueError, InputError):
        return None
    return kind


def read_artifacts(
    paths: Sequence[str], options: ReadOptions, progress: Progress = no_progress
) -> Reading:
    """Read the files and all that they hold, in order. What is damaged goes in `errors`."""
    from buildaudit.binary.schedule import read_files  # a source tree's check never needs it

    return read_files([os.path.abspath(path) for path in paths], options, progress)
