"""Finding the files to split under the user's paths, and choosing their output paths."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from buildaudit.binary import formats
from buildaudit.binary.debug_files import DEBUG_ARCHIVE_SUFFIX
from buildaudit.binary.elf.constants import ELF_MAGIC
from buildaudit.binary.mapping import map_file
from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.model.split import MANIFEST_NAME, SplitOptions, SplitResult
from buildaudit.split.exclusions import Exclusions
from buildaudit.split.refusal import EXCLUDED, OtherPackage, result_of_error

JobKind = Literal["binary", "wheel", "tar"]

_PACKAGE_KINDS = {"deb": "a Debian package", "rpm": "an RPM", "zip": "a zip file"}
_LIBTOOL_DIRECTORY = ".libs"


class InputOutput(NamedTuple):
    source: str
    output: str  # `source` itself, unless there is an output directory


class SplitJob(NamedTuple):
    names: tuple[InputOutput, ...]  # several where the inputs are hard links to one file
    size: int
    kind: JobKind
    named: bool  # by the user, and not found in a directory
    manifest: str
    relative: str  # its path from the directory that the user named


class SplitInputs:
    """The files to split, told by their first bytes."""

    def __init__(self, paths: Sequence[str], options: SplitOptions, exclusions: Exclusions) -> None:
        self.exclusions = exclusions
        self.early_results: list[SplitResult] = []  # skipped, refused or failed when found
        self.symlinks: list[InputOutput] = []  # to be made again in the output directory
        self.directories: set[str] = set()  # where an earlier run may have left temporaries
        self._options = options
        self._found: dict[str, tuple[SplitJob, os.stat_result]] = {}
        for path in paths:
            self._add_argument(path)
        self.jobs = self._grouped(self._without_clashes())

    def _add_argument(self, path: str) -> None:
        real = os.path.realpath(path)
        if os.path.isdir(real):
            for entry in self._walk(real):
                self._add(entry.path, os.path.relpath(entry.path, real), real, named=False)
            return
        directory, name = os.path.split(real)
        self.directories.add(directory)
        self._add(real, name, directory, named=True)
        if self._options.output_dir and os.path.islink(path):
            output = os.path.join(self._options.output_dir, os.path.basename(path))
            self.symlinks.append(InputOutput(real, output))

    def _walk(self, root: str) -> Iterator[os.DirEntry[str]]:
        pending = [root]
        while pending:
            directory = pending.pop()
            self.directories.add(directory)
            try:
                entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
            except OSError as error:
                self._fail(directory, error)
                continue
            if reason := self._why_not_walked(directory, {entry.name for entry in entries}, root):
                self.early_results.append(SplitResult(directory, "skipped", reason))
                continue
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry
                elif self._is_walked(entry):
                    pending.append(entry.path)

    def _why_not_walked(self, directory: str, names: set[str], root: str) -> str:
        if "oci-layout" in names or formats.is_image_directory(directory):
            return str(OtherPackage("a container image"))  # its layers are known by their hashes
        if directory == root:
            return ""
        if self.exclusions.excludes(directory, root, named=False):
            return EXCLUDED
        if names & {"pyvenv.cfg", "conda-meta"}:
            return "is a Python environment, whose files belong to its packages"
        return ""

    def _is_walked(self, directory: os.DirEntry[str]) -> bool:
        """Hidden directories are skipped: a changed file would corrupt a cache or git's store."""
        if directory.path in (self._options.output_dir, self._options.debug_dir):
            return False
        return not directory.name.startswith(".") or directory.name == _LIBTOOL_DIRECTORY

    def _add(self, path: str, relative: str, root: str, named: bool) -> None:
        options = self._options
        output = os.path.join(options.output_dir, relative) if options.output_dir else path
        try:
            status = os.lstat(path)
            head = _head(path) if stat.S_ISREG(status.st_mode) else b""
            kind = _kind_of(path, head) if stat.S_ISREG(status.st_mode) else None
        except (OSError, InputError) as error:
            if not self.exclusions.excludes(path, root, named):
                self._fail(path, error)
            return
        other = None if kind else _result_for_other_file(path, head, named)
        if (kind or other) and self.exclusions.excludes(path, root, named):
            self.early_results.append(SplitResult(path, "skipped", EXCLUDED))
        elif kind:
            home = options.debug_dir or options.output_dir or root
            record = options.manifest or os.path.join(home, MANIFEST_NAME)
            names = (InputOutput(path, output),)
            job = SplitJob(names, status.st_size, kind, named, record, relative)
            first = self._found.get(path, (job,))[0]
            self._found[path] = first._replace(named=named or first.named), status
        elif stat.S_ISLNK(status.st_mode) and output != path:
            self.symlinks.append(InputOutput(os.path.realpath(path), output))
        elif other:
            self.early_results.append(other)

    def _fail(self, path: str, error: Exception) -> None:
        self.early_results.append(result_of_error(path, error, named=True))

    def _without_clashes(self) -> Iterator[tuple[SplitJob, os.stat_result]]:
        sources = defaultdict(list)
        for job, _ in self._found.values():
            sources[os.path.realpath(job.names[0].output)].append(job.names[0].source)
        for job, status in self._found.values():
            source, output = job.names[0]
            real = os.path.realpath(output)
            rivals = [*sources[real], real] if real in self._found else sources[real]
            if rival := next((other for other in rivals if other != source), None):
                reason = (
                    f"and {shown_path(rival)} would both be {shown_path(output)}; "
                    "name a directory that holds them both"
                )
                self.early_results.append(SplitResult(source, "refused", reason))
            else:
                yield job, status

    def _grouped(self, found: Iterator[tuple[SplitJob, os.stat_result]]) -> list[SplitJob]:
        """One job for each file, with all its hard links. The largest come first."""
        jobs: dict[object, SplitJob] = {}
        for job, status in sorted(found, key=lambda pair: pair[0].names):
            is_linked = (
                status.st_nlink > 1 and job.kind == "binary" and not self._options.output_dir
            )
            key = (status.st_dev, status.st_ino) if is_linked else job.names
            first = jobs.get(key)
            jobs[key] = first._replace(names=first.names + job.names) if first else job
        return sorted(jobs.values(), key=lambda job: -job.size)


def _head(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(formats.HEAD_BYTES)


def _kind_of(path: str, head: bytes) -> JobKind | None:
    if path.endswith(".whl") and not head.startswith(formats.LFS_POINTER):
        return "wheel"
    found = formats.format_of(head)
    if found == "compressed":
        found = formats.format_inside(map_file(path), path)
    if found == "tar":
        return "tar"
    return "binary" if head.startswith(ELF_MAGIC) else None


def _result_for_other_file(path: str, head: bytes, named: bool) -> SplitResult | None:
    found, name = formats.format_of(head), os.path.basename(path)
    if found == "ar":
        reason = (
            "is a static archive, which needs its symbols to be linked; "
            "split what it is linked into"
        )
        return SplitResult(path, "refused" if named else "skipped", reason)
    if name.endswith(DEBUG_ARCHIVE_SUFFIX) or name == MANIFEST_NAME:
        return SplitResult(path, "skipped", "was written by an earlier split") if named else None
    if head.startswith(formats.LFS_POINTER) and (reason := formats.why_not_read(head, name)):
        return SplitResult(path, "failed" if named else "skipped", reason.removeprefix("it "))
    kind = _PACKAGE_KINDS.get(found or "") or formats.unread_package_kind(head, name)
    if kind:
        error = OtherPackage("a conda package" if name.endswith(".conda") else kind)
        return SplitResult(path, "skipped", str(error))
    if found in ("pe", "mach-o", "universal"):
        reason = "is for Windows or macOS; keep its PDB, or the dSYM that dsymutil makes"
        return SplitResult(path, "failed" if named else "skipped", reason)
    if found == "compressed" and formats.format_inside(map_file(path), path):
        reason = "is compressed; split it before it is compressed"
        return SplitResult(path, "failed" if named else "skipped", reason)
    is_damaged_tar = name.endswith(formats.TAR_SUFFIXES) and not (found or os.path.islink(path))
    if named or is_damaged_tar:
        return SplitResult(path, "failed", "not an ELF file or a wheel or tar file")
    return None
