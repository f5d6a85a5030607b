"""How built files are to be read, and what came of reading them."""

from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.model.artifact import Artifact
from buildaudit.model.place import Skipped


class ReadOptions(NamedTuple):
    debug_dirs: tuple[str, ...] = ()
    full: bool = False  # walk everything: no sampling
    kernels: bool = False  # fill in every image's kernels
    code: bool = False  # keep what two builds' code can be compared by
    debuginfod: bool = False  # ask the servers in DEBUGINFOD_URLS for missing debug files


class Reading(NamedTuple):
    """What could be read, and beside it what could not."""

    artifacts: tuple[Artifact, ...] = ()
    errors: tuple[InputError, ...] = ()
    skipped: tuple[Skipped, ...] = ()  # seen, and of a kind that is not read
