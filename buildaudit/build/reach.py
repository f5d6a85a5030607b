"""Finds the code in a build that the interception did not reach, so that it is never passed."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence

from buildaudit import tools
from buildaudit.audit.path_filter import PathFilter
from buildaudit.binary.read import has_artifact_format, read_artifacts
from buildaudit.build.jobs import BuildJob, is_older
from buildaudit.build.session import COMPILER_BACK_ENDS, SEALED_BUILD_SYSTEMS
from buildaudit.errors import ToolError
from buildaudit.files import shown_path
from buildaudit.generate.commands import BAZEL_FLAGS
from buildaudit.model.artifact import Artifact
from buildaudit.model.place import Location, Skipped
from buildaudit.model.reading import ReadOptions
from buildaudit.wording import listed

_MAX_FILES_SEARCHED = 20_000
_BAZEL_ADVICE = (
    f"for a profiling build, give Bazel `{BAZEL_FLAGS}`, and with rules_cuda "
    "`--@rules_cuda//cuda:copts=-lineinfo`; to audit it, write a compile database with "
    "bazel-compile-commands-extractor and run `buildaudit check compile_commands.json`"
)
_BUCK_ADVICE = "to audit it, build a `[compilation-database]` subtarget and `buildaudit check` that"


def sealed_builds(jobs: Sequence[BuildJob]) -> list[Skipped]:
    """Bazel and its like, which run compilers in a server and cache what they make."""
    found = {}
    for job in jobs:
        if job.program.startswith(SEALED_BUILD_SYSTEMS):
            advice = _BAZEL_ADVICE if job.program.startswith("bazel") else _BUCK_ADVICE
            reason = f"`{job.program}` runs its compilers out of reach; {advice}"
            found[job.program] = Skipped(Location(job.recorded.directory), reason)
    return list(found.values())


def missed_compilers(jobs: Sequence[BuildJob]) -> Iterator[Skipped]:
    missed = {job.recorded.parent: job for job in jobs if job.program in COMPILER_BACK_ENDS}
    for name, job in missed.items():
        if job.sources and "-E" not in job.recorded.arguments:
            yield Skipped(
                Location(job.sources[0]),
                f"`{name}` compiled this, and is not a compiler's usual name, so it was not "
                "intercepted; call it as gcc, g++ or nvcc",
            )


def files_not_compiled(jobs: Sequence[BuildJob], old_files: Sequence[str]) -> list[str]:
    """The project's compiled files that the build used or found up to date, and did not make."""
    made = {os.path.realpath(path) for job in jobs for path in job.outputs}
    tops = {os.getcwd(), *(job.recorded.directory for job in jobs)} - {os.sep}
    inside = tuple(top + os.sep for top in tops)
    used = [path for job in jobs for path in job.inputs]
    return [
        path
        for path in dict.fromkeys((*used, *old_files))
        if os.path.isfile(path) and os.path.realpath(path) not in made
        if path.startswith(inside) or _is_users_object(path)
    ]


def _is_users_object(path: str) -> bool:
    return path.endswith(".o") and "crt" not in os.path.basename(path)


def earlier_results(start_ns: int) -> list[str]:
    """For a build that compiled nothing: what an earlier one left in the working directory."""
    paths = itertools.islice(_project_files(), _MAX_FILES_SEARCHED)
    compiled = (p for p in paths if p.endswith((".o", ".a", ".so")) or os.access(p, os.X_OK))
    return [path for path in compiled if is_older(path, start_ns) and has_artifact_format(path)]


def _project_files() -> Iterator[str]:
    for directory, subdirectories, names in os.walk(os.getcwd()):
        if "pyvenv.cfg" in names:
            subdirectories.clear()
        subdirectories[:] = sorted(n for n in subdirectories if n[0] != "." and n != "CMakeFiles")
        yield from (os.path.join(directory, name) for name in sorted(names))


def prebuilt_among(paths: Sequence[str]) -> set[str]:
    """Those that no build here is meant to make: checked in, vendored, or in an environment."""
    path_filter = PathFilter([os.getcwd()])
    libraries = [path for path in paths if not path.endswith(".o")]
    prebuilt = {path for path in libraries if path_filter.is_vendored(path) or _is_installed(path)}
    with contextlib.suppress(ToolError):
        if paths:
            tracked = tools.run(("git", "-c", "core.fsmonitor=false", "ls-files", "-z")).stdout
            prebuilt |= set(paths).intersection(map(os.path.abspath, tracked.split("\0")))
    return prebuilt


def _is_installed(path: str) -> bool:
    while (parent := os.path.dirname(path)) != path:
        if any(os.path.exists(f"{parent}/{mark}") for mark in ("pyvenv.cfg", "conda-meta")):
            return not (os.getcwd() + os.sep).startswith(parent + os.sep)
        path = parent
    return False


def not_profilable(paths: Sequence[str]) -> list[str]:
    """Those with code that lacks lines or frame pointers, and those that cannot be read."""
    reading = read_artifacts(paths, ReadOptions())
    failing = [artifact.path for artifact in reading.artifacts if _lacks_something(artifact)]
    failing += [error.path for error in reading.errors]
    holders = {path.partition("!")[0] for path in failing}.union(failing)
    return [path for path in paths if path in holders]


def _lacks_something(artifact: Artifact) -> bool:
    host = artifact.host
    if host and host.has_code and (host.lines is False or host.frame_pointers == "absent"):
        return True
    return any(image.lineinfo is False or image.debug for image in artifact.images)


def stripped_outputs(outputs: Sequence[str], results: Sequence[str]) -> Iterator[Skipped]:
    """The commands kept the symbols, but a tool that was not intercepted can still remove them."""
    names = {os.path.basename(path) for path in results}
    stripped = [
        artifact.path
        for artifact in read_artifacts(outputs, ReadOptions()).artifacts
        if artifact.path in outputs or os.path.basename(artifact.path.split("!")[-1]) in names
        if (host := artifact.host) and host.has_code and host.kind != "object"
        # Lines for only a part come from prebuilt libraries, which are listed as such.
        if host.symbols is False or (host.lines is False and not host.line_coverage)
    ]
    yield from summarized(
        stripped,
        "has no symbols or no line tables, although the commands that were seen keep them; "
        "another tool, or a linker script, removes them",
    )


def summarized(paths: Sequence[str], reason: str) -> list[Skipped]:
    """One entry for all of `paths`, at the first."""
    if not paths:
        return []
    first, *others = map(shown_path, paths)
    likewise = f" (likewise {listed(others)})" if others else ""
    return [Skipped(Location(paths[0]), f"{first} {reason}{likewise}")]
