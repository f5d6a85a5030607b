"""The compiled files in a build that none of its recorded commands made."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence

from buildaudit import tools
from buildaudit.audit.path_filter import PathFilter
from buildaudit.binary.read import read_artifacts
from buildaudit.build.jobs import FinishedBuild, is_older
from buildaudit.build.outputs import is_library, packaged_files
from buildaudit.build.reach import summarized
from buildaudit.errors import ToolError
from buildaudit.model.artifact import Artifact
from buildaudit.model.place import Skipped
from buildaudit.model.reading import ReadOptions

_CARGO_OUTPUT = re.compile(r"(.*/)(deps|build/[^/]+)/[^/]+-[0-9a-f]{16}(\.\w+)?")


def find_foreign_files(build: FinishedBuild) -> tuple[list[Skipped], list[Skipped]]:
    """Those that the build should have compiled, and those that are prebuilt."""
    made = {os.path.realpath(path) for path in build.made}
    if not build.compiles and (cached := packaged_files(build.argv, build.start_ns, is_library)):
        reason = "came as a wheel, ready built: from an index, a cache or an earlier `build/`"
        return summarized(cached, reason), []
    paths = [path for path in _candidates(build) if os.path.realpath(path) not in made]
    prebuilt = _prebuilt_among(paths, build)
    own = [path for path in paths if path not in prebuilt]
    old = [path for path in own if is_older(path, build.start_ns)]
    new = [path for path in own if not is_older(path, build.start_ns)]
    if build.compiles:
        new = _not_profilable(new)
        old = _not_profilable(old) if build.role == "profile" else old
    not_reached = [
        *summarized(old, "is left from an earlier build, and was not compiled again"),
        *summarized(new, "was copied, or made by a compiler that could not be intercepted"),
    ]
    reason = "is prebuilt, so the commands that made it were not audited"
    return not_reached, summarized(sorted(prebuilt), reason)


def _candidates(build: FinishedBuild) -> list[str]:
    """What was linked or found up to date, and what appeared with no command to account for it."""
    tops = {os.getcwd(), *(job.recorded.directory for job in build.jobs)} - {os.sep}
    inside = tuple(top + os.sep for top in tops)
    linked = (path for job in build.jobs for path in job.inputs)
    seen = (
        path
        for path in build.old_files
        if not _is_of_another_cargo_build(path, build) and not path.endswith((".lo", ".la"))
    )
    used = [
        path
        for path in dict.fromkeys((*linked, *seen))
        if os.path.isfile(path) and (path.startswith(inside) or _is_users_object(path))
    ]
    return list(dict.fromkeys((*used, *_unaccounted_files(build, has_other_evidence=bool(used)))))


def _is_users_object(path: str) -> bool:
    return path.endswith(".o") and "crt" not in os.path.basename(path)


def _is_of_another_cargo_build(path: str, build: FinishedBuild) -> bool:
    """Cargo looks at every file of a package, also at those in other target directories."""
    found = _CARGO_OUTPUT.fullmatch(path)
    if not found or not build.compiles:
        return False
    return not any(made.startswith(found[1]) for made in build.made)


def _unaccounted_files(build: FinishedBuild, has_other_evidence: bool) -> Iterator[str]:
    """New files in the working directory, and if the build did nothing at all, old ones too."""
    if build.compiles and build.role != "profile":
        return  # a renamed copy of a release file cannot be told from one that was missed
    names = {os.path.basename(path) for path in build.made}
    takes_old = not (build.compiles or build.probes or has_other_evidence)
    for path in build.files_here:
        is_copied_in = build.compiles and is_library(path)  # builds copy the libraries they need
        if is_copied_in or os.path.basename(path) in names:
            continue
        if takes_old or not is_older(path, build.start_ns):
            yield path


def _prebuilt_among(paths: Sequence[str], build: FinishedBuild) -> set[str]:
    """Those that no build here is meant to make: checked in, vendored, or installed."""
    path_filter = PathFilter([os.getcwd()])
    prebuilt = {
        path
        for path in paths
        if not path.endswith(".o") and (path_filter.is_vendored(path) or _is_installed(path, build))
    }
    with contextlib.suppress(ToolError):
        if paths:
            tracked = tools.run(("git", "-c", "core.fsmonitor=false", "ls-files", "-z")).stdout
            prebuilt |= set(paths).intersection(map(os.path.abspath, tracked.split("\0")))
    return prebuilt


def _is_installed(path: str, build: FinishedBuild) -> bool:
    """Whether it is in an environment, or in a prefix such as an unpacked libtorch."""
    here = os.getcwd() + os.sep
    child, parent = path, os.path.dirname(path)
    while not here.startswith(parent.rstrip(os.sep) + os.sep):
        if any(os.path.exists(f"{parent}/{mark}") for mark in ("pyvenv.cfg", "conda-meta")):
            return True
        is_prefix = os.path.basename(child) in ("lib", "lib64", "bin")
        if is_prefix and os.path.isdir(f"{parent}/include") and build.compiles:
            return not any(made.startswith(parent + os.sep) for made in build.made)
        child, parent = parent, os.path.dirname(parent)
    return False


def _not_profilable(paths: Sequence[str]) -> list[str]:
    """Those with code that lacks what a profile needs, and those that cannot be read."""
    reading = read_artifacts(paths, ReadOptions())
    failing = [artifact.path for artifact in reading.artifacts if _lacks_something(artifact)]
    failing += [error.path for error in reading.errors]
    holders = {path.partition("!")[0] for path in failing}.union(failing)
    return [path for path in paths if path in holders]


def _lacks_something(artifact: Artifact) -> bool:
    host = artifact.host
    if host and host.has_code:
        has_no_lines = host.lines is False and not host.line_coverage
        if has_no_lines or host.frame_pointers == "absent":
            return True
    return any(image.lineinfo is False or image.debug for image in artifact.images)
