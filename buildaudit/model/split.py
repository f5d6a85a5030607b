"""What `split` is asked to do, and what came of it. Paths are absolute."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

MANIFEST_NAME = "buildaudit-split.json"
STORE_SOURCES = "sources"  # the directory of a store that --sources fills

SplitStatus = Literal[
    "split",
    "already-split",
    "skipped",  # excluded, other people's, or not a kind of file that is split
    "refused",  # left as it was, because splitting it would do harm or no good
    "failed",  # left as it was, because something could not be read, written or run
]


class SourceRoot(NamedTuple):
    built: str  # a directory as the line tables name it
    here: str  # where its files are now


class SplitOptions(NamedTuple):
    debug_dir: str | None = None
    output_dir: str | None = None
    manifest: str | None = None
    objcopy: str | None = None
    keep_symbols: bool = False
    compress: bool = False
    dry_run: bool = False
    jobs: int | None = None
    store: str | None = None  # a `debug_dir`, with nothing but what ships left beside the inputs
    exclude: tuple[str, ...] = ()
    mini_debuginfo: bool = False
    sources: bool = False
    source_roots: tuple[SourceRoot, ...] = ()


class SplitResult(NamedTuple):
    path: str  # the input; a member is "archive!member"
    status: SplitStatus
    reason: str = ""  # why it was skipped, was refused or failed
    output: str | None = None  # the file to ship
    debug_file: str | None = None
    build_id: str | None = None
    size_before: int | None = None
    size_after: int | None = None
    debug_size: int | None = None
    debug_crc: int | None = None
    tool: str | None = None  # what stripped it
    notes: tuple[str, ...] = ()
    members: tuple["SplitResult", ...] = ()  # an archive's binaries
    stored: tuple[str, ...] = ()  # its files in the build-id tree or store, the debug file first

    @property
    def is_split(self) -> bool:
        return self.status in ("split", "already-split")


class SplitReport(NamedTuple):
    results: tuple[SplitResult, ...]
    options: SplitOptions
    manifests: tuple[str, ...] = ()

    def with_members(self) -> Iterator[SplitResult]:
        for result in self.results:
            yield result
            yield from result.members

    @property
    def exit_status(self) -> int:
        """0 all is split, 1 something was refused, 2 something failed or there was nothing."""
        statuses = {result.status for result in self.with_members()}
        if "failed" in statuses or statuses <= {"skipped"}:
            return 2
        return int("refused" in statuses)
