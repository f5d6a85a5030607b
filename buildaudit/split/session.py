"""What the threads of one run share: the options, the tools, progress and cancellation."""

import contextlib
import errno
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple, TypeVar

from buildaudit import parallel, tools
from buildaudit.binary.elf.file import ElfFile
from buildaudit.errors import InputError
from buildaudit.model.progress import Progress
from buildaudit.model.split import SplitOptions
from buildaudit.split import attributes, objcopy, workspace
from buildaudit.split.attributes import FileAttributes
from buildaudit.split.inputs import SplitInputs, SplitJob
from buildaudit.split.objcopy import Objcopy
from buildaudit.split.workspace import Workspace

MAX_DEFAULT_JOBS = 16  # each may be an objcopy that holds a whole binary in memory
ALWAYS_SAMPLED_FILES = 4

_Input = TypeVar("_Input")
_Output = TypeVar("_Output")


class StoredFile(NamedTuple):
    attributes: FileAttributes  # when it was found to be in the tree
    is_shared: bool  # binaries outside this run may use it too


class Session:
    def __init__(self, options: SplitOptions, inputs: SplitInputs, progress: Progress) -> None:
        self.options = options
        self.exclusions = inputs.exclusions
        self.stored_files: dict[str, StoredFile] = {}  # those that the tree has a copy of
        self._inputs = inputs
        # Twice the cores, since much of a job is waiting for the disk to sync.
        self.jobs = options.jobs or min(2 * parallel.usable_cores(), MAX_DEFAULT_JOBS)
        self.slots = threading.Semaphore(self.jobs)  # archives' members count against it too
        self.stopping = threading.Event()
        self._named_tool = objcopy.named(options.objcopy) if options.objcopy else None
        self._progress = progress
        self._total_bytes = sum(job.size for job in inputs.jobs)
        self._done_bytes = 0
        self._done: dict[SplitJob, int] = {}
        self._progress_lock = threading.Lock()
        self._samples = threading.Semaphore(ALWAYS_SAMPLED_FILES)

    def tools_for(self, elf: ElfFile) -> Iterable[Objcopy]:
        return [self._named_tool] if self._named_tool else objcopy.installed_for(elf)

    @cached_property
    def inputs_by_build_id(self) -> dict[str | None, list[str]]:
        index = defaultdict(list)
        for path in (job.names[0].source for job in self._inputs.jobs if job.kind == "binary"):
            with contextlib.suppress(InputError):
                elf = ElfFile.open(path)
                index[elf.build_id or elf.supplementary_id].append(path)
        return index

    def mark_stored(self, path: str, is_shared: bool = False) -> None:
        if workspace.PREFIX not in path:  # else it was unpacked from an archive
            self.stored_files[path] = StoredFile(attributes.read(path), is_shared)

    def take_sample(self) -> bool:
        """Whether to ask addr2line about a file whose tables are known to be unchanged."""
        return self._samples.acquire(blocking=False)

    def raise_if_cancelled(self) -> None:
        if self.stopping.is_set():
            raise CancelledError

    def workspace_for(self, target: str) -> contextlib.AbstractContextManager[Workspace]:
        if self.options.dry_run:
            _require_writable(target)
            return workspace.temporary()
        return workspace.beside(target, self.raise_if_cancelled)

    def report_progress(self, job: SplitJob, share: float) -> None:
        """Report that this much of `job` is done."""
        with self._progress_lock:
            done = max(round(job.size * share), self._done.get(job, 0))
            self._done_bytes += done - self._done.get(job, 0)
            self._done[job] = done
            self._progress(self._done_bytes, self._total_bytes)

    def each(self, work: Callable[[_Input], _Output], items: Sequence[_Input]) -> list[_Output]:
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                return list(pool.map(work, items))
            except KeyboardInterrupt:  # leaving the pool waits for the threads to clear up
                self.stopping.set()
                tools.end_all()
                raise


def _require_writable(target: str) -> None:
    directory = os.path.dirname(target)
    while not os.path.exists(directory):
        directory = os.path.dirname(directory)
    if not os.access(directory, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), directory)
