"""Where the results of a build are, once it has ended."""

import contextlib
import glob
import os
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence

from buildaudit.binary.read import has_artifact_format
from buildaudit.build.jobs import BuildJob, is_newer
from buildaudit.errors import InputError
from buildaudit.files import read_text
from buildaudit.generate.commands import project_files

_WHEEL_PATTERNS = ("*.whl", "dist/*.whl", "target/wheels/*.whl")
_INSTALLED_PATTERNS = ("*.dist-info", "lib*/python*/*-packages/*.dist-info")


def results_of(jobs: Sequence[BuildJob]) -> list[str]:
    """Programs and shared libraries, and whatever else no later command reads."""
    read = {path for job in jobs for path in job.inputs}
    results = [
        path
        for job in jobs
        if job.links or read.isdisjoint(job.outputs)
        for path in job.outputs
        if not path.endswith((".rmeta", ".gch", ".pch", ".d", ".i", ".ii"))
    ]
    # Beside a library, an unused object is only a by-product.
    return list(dict.fromkeys([path for path in results if not path.endswith(".o")] or results))


def is_library(path: str) -> bool:
    return bool(re.search(r"\.(a|so(\.\d+)*)$", path))


def compiled_files_here() -> list[str]:
    return [
        path
        for path in project_files(os.getcwd())
        if path.endswith(".o") or is_library(path) or os.access(path, os.X_OK)
        if not os.path.islink(path) and has_artifact_format(path)
    ]


def find_outputs(
    results: Sequence[str], files_here: Sequence[str], argv: Sequence[str], start_ns: int
) -> list[str]:
    """The results that are still there, their copies, and the packages that hold some."""
    names = {os.path.basename(path) for path in results}
    outputs = [_public_name(path) for path in results if os.path.isfile(path)]
    outputs += packaged_files(argv, start_ns, names.__contains__)
    new = [path for path in files_here if is_newer(path, start_ns)]
    copies = [path for path in new if os.path.basename(path) in names and "/deps/" not in path]
    renamed = [path for path in new if results and not path.endswith(".o")]
    return list(dict.fromkeys((*outputs, *copies))) or renamed


def packaged_files(
    argv: Sequence[str], start_ns: int, is_wanted: Callable[[str], object]
) -> list[str]:
    """The newly installed files with a wanted name, and the new wheels that hold one."""
    found = []
    for directory in _places_to_look(argv):
        for wheel in _new_files(directory, _WHEEL_PATTERNS, start_ns):
            with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(wheel) as file:
                if any(is_wanted(os.path.basename(name)) for name in file.namelist()):
                    found.append(wheel)
        for package in _new_files(directory, _INSTALLED_PATTERNS, start_ns):
            found += [path for path in _installed(package) if is_wanted(os.path.basename(path))]
    return list(dict.fromkeys(found))


def _public_name(path: str) -> str:
    """Cargo links in deps/, and gives the file a second name above that."""
    directory = os.path.dirname(path)
    if os.path.basename(directory) != "deps" or os.stat(path).st_nlink == 1:
        return path
    above = os.scandir(os.path.dirname(directory))
    return next((entry.path for entry in above if entry.inode() == os.stat(path).st_ino), path)


def _places_to_look(argv: Sequence[str]) -> list[str]:
    """The directories that the command names, and the Python environments that it may use."""
    named = [text.rpartition("=")[2] for text in argv]
    programs = [shutil.which(argv[0]) or "", *(text for text in named if "/bin/" in text)]
    prefixes = [os.path.dirname(os.path.dirname(path)) for path in programs]
    prefixes += [os.environ.get(name, "") for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    places = (".", ".venv", os.path.expanduser("~/.local"), *named, *prefixes)
    return list(dict.fromkeys(map(os.path.abspath, filter(os.path.isdir, places))))


def _new_files(directory: str, patterns: Sequence[str], start_ns: int) -> Iterator[str]:
    for pattern in patterns:
        for path in sorted(glob.glob(os.path.join(glob.escape(directory), pattern))):
            if is_newer(path, start_ns):
                yield os.path.realpath(path)  # lib64 is often a link to lib


def _installed(metadata: str) -> list[str]:
    """The files that a package's RECORD lists, each before its hash and size."""
    try:
        lines = read_text(os.path.join(metadata, "RECORD")).splitlines()
    except InputError:
        return []
    site = os.path.dirname(metadata)
    return [os.path.normpath(os.path.join(site, line.rsplit(",", 2)[0])) for line in lines]
