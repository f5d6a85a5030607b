"""Finds the binaries of a build, and which of them answers to which in another."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from buildaudit.binary.formats import is_image_directory
from buildaudit.binary.read import looks_like_artifact
from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.model.artifact import Artifact
from buildaudit.model.reading import Reading

# Where build systems keep their objects, and the programs with which they probe the compiler.
_NOT_RESULTS = frozenset({"CMakeFiles", "meson-private", "vcpkg_installed"})
_OBJECT_SUFFIXES = (".o", ".obj", ".dwo", ".dwp")


class Pairing(NamedTuple):
    pairs: list[tuple[Artifact, Artifact]]
    only_in_first: list[Artifact]
    only_in_second: list[Artifact]


def binaries_at(path: str, other: str = "") -> list[str]:
    """`path` itself, or the final binaries under it, leaving out those under `other`."""
    if not os.path.isdir(path) or is_image_directory(path):
        return [path]
    found = sorted(filter(looks_like_artifact, _files(path, other)))
    return [file for file in found if not file.endswith(_OBJECT_SUFFIXES)] or found


def why_no_binary(given: Sequence[str], reading: Reading) -> str:
    reasons = [f"{shown_path(each.location.path)}: {each.reason}" for each in reading.skipped[:1]]
    return "; ".join([f"no binary in {', '.join(given)}", *reasons])


def _files(root: str, other: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError.from_os_error(error.filename, error)

    for directory, names, files in os.walk(root, onerror=refuse):
        names[:] = [n for n in names if _holds_results(n) and os.path.join(directory, n) != other]
        if is_image_directory(directory):
            names.clear()
            yield directory
            continue
        paths = (os.path.join(directory, name) for name in files)
        yield from (path for path in paths if not _is_alias(path, root))


def _holds_results(name: str) -> bool:
    return name == ".libs" or not (name.startswith(".") or name in _NOT_RESULTS)  # .libs: libtool's


def _is_alias(path: str, root: str) -> bool:
    """Whether it is a link such as libx.so, whose target is found anyway."""
    return os.path.islink(path) and os.path.realpath(path).startswith(
        os.path.realpath(root) + os.sep
    )


def pair_up(
    first_root: str, first: Sequence[Artifact], second_root: str, second: Sequence[Artifact]
) -> Pairing:
    """By the path below the root; then by a name that is unique; then one with the only other."""
    a, b = _programs(first), _programs(second)
    if len(a) == len(b) == 1:
        return Pairing([(a[0], b[0])], [], [])
    pairs = []
    keys: list[Callable[[Artifact, str], str]] = [_relative_path, _file_name]
    for key in keys:
        old = _numbered([key(artifact, first_root) for artifact in a])
        new = dict(zip(_numbered([key(artifact, second_root) for artifact in b]), b, strict=True))
        matched = [(artifact, new.pop(name, None)) for artifact, name in zip(a, old, strict=True)]
        pairs += [(artifact, other) for artifact, other in matched if other]
        a, b = [artifact for artifact, other in matched if not other], list(new.values())
    return Pairing(pairs, a, b)


def _programs(artifacts: Sequence[Artifact]) -> list[Artifact]:
    return [each for each in artifacts if not each.host or each.host.kind != "debug-file"]


def _relative_path(artifact: Artifact, root: str) -> str:
    return artifact.path.removeprefix(root)


def _file_name(artifact: Artifact, root: str) -> str:
    return os.path.basename(artifact.path.rpartition("!")[2])


def _numbered(names: list[str]) -> list[tuple[str, int, int]]:
    """Namesakes, such as a static library's members, pair in order if both have as many."""
    totals = Counter(names)
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        numbered.append((name, seen[name], totals[name]))
        seen[name] += 1
    return numbered
