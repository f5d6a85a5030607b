"""The entry point: compares two artifacts, or two build directories."""

import os
from collections.abc import Iterator

from buildaudit.binary.read import read_artifacts
from buildaudit.compare.gpu import compare_images
from buildaudit.compare.host import compare_hosts
from buildaudit.compare.pairing import Pairing, binaries_at, pair_up, why_no_binary
from buildaudit.compare.settings import compare_commands, compare_recorded
from buildaudit.errors import InputError, UsageError
from buildaudit.files import shown_path
from buildaudit.model.artifact import Artifact
from buildaudit.model.build import Request
from buildaudit.model.comparison import ArtifactPair, Aspect, Comparison
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import Reading, ReadOptions
from buildaudit.wording import counted


def compare(
    first: str, second: str, debug_dirs: tuple[str, ...] = (), progress: Progress = no_progress
) -> Comparison:
    first, second = os.path.abspath(first), os.path.abspath(second)
    options = ReadOptions(debug_dirs, code=True)
    a = _read(first, second, options, lambda done, total: progress(done, 2 * total))
    b = _read(second, first, options, lambda done, total: progress(total + done, 2 * total))
    errors = a.errors + b.errors
    pairing = pair_up(first, _whole(a), second, _whole(b))
    if not pairing.pairs and not errors:
        raise UsageError(
            f"nothing to compare: no binary in {shown_path(first)} "
            f"has the name of one in {shown_path(second)}"
        )
    commands = _commands(first, second)
    contents = [] if errors else [*_contents(first, second, pairing), *_skipped(a), *_skipped(b)]
    covered = bool(commands and commands.status != "unknown")
    comparison = Comparison(
        first,
        second,
        tuple(_pair(old, new, covered) for old, new in pairing.pairs),
        tuple(filter(None, (commands, *contents))),
        tuple(artifact.path for artifact in pairing.only_in_first),
        tuple(artifact.path for artifact in pairing.only_in_second),
        errors,
    )
    if not errors and all(aspect.status == "unknown" for aspect in comparison.all_aspects):
        reasons = "; ".join(dict.fromkeys(aspect.detail for aspect in comparison.all_aspects))
        raise UsageError(f"nothing to compare: {reasons or 'neither holds any code'}")
    return comparison


def _read(path: str, other: str, options: ReadOptions, progress: Progress) -> Reading:
    reading = read_artifacts(binaries_at(path, other), options, progress)
    if not reading.artifacts and not reading.errors:
        raise UsageError(f"nothing to compare: {why_no_binary([shown_path(path)], reading)}")
    return reading


def _whole(reading: Reading) -> list[Artifact]:
    """What is damaged in part would seem to lack code."""
    damaged = {error.path for error in reading.errors}
    return [artifact for artifact in reading.artifacts if artifact.path not in damaged]


def _pair(a: Artifact, b: Artifact, commands_compared: bool) -> ArtifactPair:
    gpu = compare_images(a.images, b.images)
    host = compare_hosts(a.host, b.host)
    flags = compare_recorded(a.host, b.host) if a.host and b.host else None
    if flags and flags.status == "unknown" and commands_compared:
        flags = None
    aspects = (*gpu.aspects, *filter(None, (host, flags)))
    if not aspects and (unknowns := a.unknowns + b.unknowns):
        aspects = (Aspect("host", "unknown", f"not compared: {unknowns[0].reason}"),)
    return ArtifactPair(a.path, b.path, aspects, gpu.differences, gpu.identical_kernels)


def _commands(first: str, second: str) -> Aspect | None:
    """A release build seldom records its flags in its binaries, but its directory has them."""
    if not os.path.isdir(first) or not os.path.isdir(second):
        return None
    from buildaudit.frontends.build_dir.build_directory import is_build_directory
    from buildaudit.frontends.projects import read_project

    if not all(map(is_build_directory, (first, second))):
        return None
    try:
        a, b = (read_project(path, Request()) for path in (first, second))
    except InputError as error:
        return Aspect("flags", "unknown", f"not compared: {shown_path(error.path)}: {error.cause}")
    return compare_commands(a, b)


def _skipped(reading: Reading) -> Iterator[Aspect]:
    for location, reason in reading.skipped:
        yield Aspect("contents", "unknown", f"{shown_path(location.path)} not compared: {reason}")


def _contents(first: str, second: str, pairing: Pairing) -> Iterator[Aspect]:
    """A directory may be built in part. An archive is what it holds."""
    if alone := len(pairing.only_in_first) + len(pairing.only_in_second):
        detail = f"{counted(alone, 'binary', 'binaries')} without a counterpart"
        a, b = pairing.pairs[0]
        archives = a.path.startswith(f"{first}!") and b.path.startswith(f"{second}!")
        yield Aspect("contents", "drift" if archives else "unknown", detail)
