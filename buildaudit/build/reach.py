"""Finds the tools in a build that the interception did not reach, so that it is never passed."""

import os
from collections.abc import Iterator, Sequence

from buildaudit.binary.read import read_artifacts
from buildaudit.build.jobs import BuildJob
from buildaudit.build.session import COMPILER_BACK_ENDS, SEALED_BUILD_SYSTEMS
from buildaudit.files import shown_path
from buildaudit.generate.commands import BAZEL_FLAGS
from buildaudit.model.place import Location, Skipped
from buildaudit.model.reading import ReadOptions
from buildaudit.wording import listed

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
        if job.sources:
            yield Skipped(
                Location(job.sources[0]),
                f"`{name}` compiled this, and is not a compiler's usual name, so it was not "
                "intercepted; call it as gcc, g++ or nvcc",
            )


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
