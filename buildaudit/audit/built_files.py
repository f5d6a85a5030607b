"""Reads the built files that were found, gives each its role, and has it judged."""

import os
import posixpath
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import NamedTuple

from buildaudit import parallel
from buildaudit.audit.discover import EXCLUDED, FoundArtifact
from buildaudit.binary.read import has_artifact_format, read_artifacts
from buildaudit.config import Config
from buildaudit.engine.outcomes import ProjectOutcome
from buildaudit.engine.runner import RuleRunner
from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.model.artifact import Artifact
from buildaudit.model.build import Role
from buildaudit.model.place import Location, Skipped, Unknown
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import Reading, ReadOptions
from buildaudit.roles import role_of_artifact
from buildaudit.wording import counted, listed

_SIDE_JOB_FILES = 4  # fewer are not worth a worker process
_SIDE_JOB_BYTES = 32 << 20  # more are read on every core, with a progress bar
_FOREIGN = "a Windows or macOS file among the sources; name it to audit it"


class BuiltFiles(NamedTuple):
    artifacts: list[Artifact]
    errors: list[InputError]
    notes: list[str]
    skipped: list[Skipped]


def start_reading(
    found: list[FoundArtifact], options: ReadOptions, progress: Progress
) -> AbstractContextManager[Callable[[], Reading]]:
    """Give a function that returns the reading. A few small files are read in the background."""
    paths = [each.path for each in found if not each.is_foreign]

    def read(progress: Progress) -> Reading:
        return read_artifacts(paths, options, progress) if paths else Reading()

    is_side_job = len(paths) >= _SIDE_JOB_FILES and all(each.among_sources for each in found)
    if is_side_job and parallel.usable_cores() > 1 and _total_size(paths) <= _SIDE_JOB_BYTES:
        return parallel.run_in_background(partial(read, no_progress))
    return nullcontext(partial(read, progress))


def _total_size(paths: list[str]) -> int:
    return sum(os.path.getsize(path) for path in paths if os.path.isfile(path))


def judge_built_files(
    runner: RuleRunner,
    found: list[FoundArtifact],
    reading: Reading,
    projects: list[ProjectOutcome],
    config: Config,
) -> BuiltFiles:
    result = BuiltFiles([], [], [], list(reading.skipped))
    files = {each.path: each for each in found}
    result.skipped.extend(
        Skipped(Location(each.path), _FOREIGN) for each in found if each.is_foreign
    )
    for error in reading.errors:
        file = _file_holding(error.path, files)
        if _is_data_archive(file):
            runner.note(
                [Unknown(Location(file.path), "this archive could not be read whole", False)]
            )
        elif not _is_excluded_member(error.path, file, config):
            result.errors.append(error)
    debug = []
    for artifact in reading.artifacts:
        file, host = _file_holding(artifact.path, files), artifact.host
        if _is_excluded_member(artifact.path, file, config):
            result.skipped.append(Skipped(Location(artifact.path), EXCLUDED))
            continue
        role = _role(artifact, file, projects, config)
        if role == "debug":
            debug.append(artifact.path)
        holder = artifact.library or (file.root if file.path == artifact.path else file.path)
        runner.judge_artifact(artifact, role, holder if not host or host.kind == "object" else "")
        result.artifacts.append(artifact)
        result.notes.extend(f"{shown_path(artifact.path)}: {text}" for text in artifact.sampling)
    if debug:
        names = listed(list(map(shown_path, debug)), 2)
        what = "in the debug role, which only has to keep its symbols (see --role)"
        result.notes.append(f"{counted(len(debug), 'built file')} {what}: {names}")
    return result


def _file_holding(path: str, files: dict[str, FoundArtifact]) -> FoundArtifact:
    outer = path
    while outer and outer not in files:
        outer = outer.rpartition("!")[0]
    return files.get(outer) or FoundArtifact(path, path)  # a thin archive's member is a file


def _is_data_archive(file: FoundArtifact) -> bool:
    """A source tree's zip and tar files are test data and old sources, often odd on purpose."""
    suffixes = (".zip", ".jar", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst")
    return file.among_sources and (
        file.path.lower().endswith(suffixes) or not has_artifact_format(file.path)
    )


def _is_excluded_member(path: str, file: FoundArtifact, config: Config) -> bool:
    """The walk has left out excluded files, and one that the user named is always read."""
    return path != file.path and config.excludes(path) and not config.excludes(file.path)


def _role(
    artifact: Artifact, file: FoundArtifact, projects: list[ProjectOutcome], config: Config
) -> Role:
    if role := config.role_of(posixpath.basename(artifact.path.rpartition("!")[2]), artifact.path):
        return role
    for project, builds in projects:
        if len(builds) == 1 and file.path.startswith(project.root + "/"):
            return builds[0].role  # that of the build directory's one configuration
    top = posixpath.dirname(file.path) if file.root == file.path else file.root
    below = posixpath.relpath(posixpath.dirname(file.path), posixpath.dirname(top))
    return role_of_artifact(below.split("/"))
