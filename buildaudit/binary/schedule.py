"""Dividing the inputs into jobs, and running them in parallel where that is faster."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from buildaudit import parallel
from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.containers.listing import CONTAINERS, list_members, open_source
from buildaudit.binary.debug_files import DebugKey
from buildaudit.binary.reader import PartialReading, Reader, join
from buildaudit.binary.source import Address, SkippedInput, Source, file_source
from buildaudit.errors import InputError
from buildaudit.model.artifact import Artifact
from buildaudit.model.place import Location, Skipped
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import Reading, ReadOptions

_PARALLEL_WORK = 8 << 20  # workers pay off above this much work, besides the largest job
_WORK_PER_FILE = 100_000  # in bytes: what opening a file costs, however small it is
_BATCH_WORK = 2 << 20  # small jobs go to a worker together
_SPLIT_SHARE = 16  # an archive over 1/16 of all input gets a job for each member


class _ReadJob(NamedTuple):
    source: Source
    run: Callable[[Progress], PartialReading]

    @property
    def work(self) -> int:
        return self.source.size + _WORK_PER_FILE


def read_files(paths: Sequence[str], options: ReadOptions, progress: Progress) -> Reading:
    reader = Reader(options)
    inputs = reader.finder.archives.inputs = {path: file_source(path) for path in paths}
    jobs, damage = _plan(reader, list(inputs.values()))
    parts = _run(jobs, progress)
    reading = join([*parts, *(PartialReading(errors=tuple(errors)) for errors in damage.values())])
    if reading.lacking:
        reading = _with_distant_debug_files(reading, reader, options)

    accounted = {path for path, errors in damage.items() if errors}
    for job, part in zip(jobs, parts, strict=True):
        if any(part):
            accounted.add(job.source.address[0])
    skipped = [(e.path, e.cause) for e in reading.errors if isinstance(e, SkippedInput)]
    skipped += [(path, "it holds no binaries") for path in inputs if path not in accounted]
    return Reading(
        reading.artifacts,
        tuple(error for error in reading.errors if not isinstance(error, SkippedInput)),
        tuple(Skipped(Location(path), reason) for path, reason in dict.fromkeys(skipped)),
    )


def _plan(
    reader: Reader, sources: list[Source]
) -> tuple[list[_ReadJob], dict[str, list[InputError]]]:
    """The jobs, and by input the damage that was met in dividing it."""
    jobs: list[_ReadJob] = []
    damage = {}
    total = sum(source.size for source in sources)
    for source in sources:
        budget = SizeBudget(source.size)
        members = [source]
        if source.size * _SPLIT_SHARE > total:
            with contextlib.suppress(InputError, OSError):  # the job will meet it again, and say so
                data = open_source(source)
                if source.format in CONTAINERS:
                    members, damage[source.path] = list_members(source, data, budget)
        jobs += [_ReadJob(member, partial(reader.read, member, budget)) for member in members]
    return jobs, damage


def _with_distant_debug_files(
    reading: PartialReading, reader: Reader, options: ReadOptions
) -> PartialReading:
    """Search for the debug files that are lacking, and read again each binary that gains one."""
    from buildaudit.binary.debug_search import DebugSearch

    inputs = reader.finder.archives.inputs
    artifacts: dict[str, Artifact] = {}
    errors = {str(error): error for error in reading.errors}
    lacking = reading.lacking
    searched: set[DebugKey] = set()
    with DebugSearch(list(inputs), reading.debug_files, options) as search:
        # A debug file may need another in turn, as after dwz.
        while keys := {key for key, _ in lacking} - searched:
            searched |= keys
            located = search.locate(keys)
            reader.finder.located.update(located)
            by_input: defaultdict[str, list[Address]] = defaultdict(list)
            for address in dict.fromkeys(address for key, address in lacking if key in located):
                by_input[address[0]].append(address)
            jobs = [
                _ReadJob(inputs[path], partial(reader.read_again, addresses))
                for path, addresses in by_input.items()
            ]
            again = join(_run(jobs, no_progress))
            artifacts |= {artifact.path: artifact for artifact in again.artifacts}
            errors |= {str(error): error for error in (*again.errors, *search.errors)}
            lacking = again.lacking
    return PartialReading(
        tuple(artifacts.get(artifact.path, artifact) for artifact in reading.artifacts),
        tuple(errors.values()),
    )


def _run(jobs: list[_ReadJob], progress: Progress) -> list[PartialReading]:
    spare = sum(job.work for job in jobs) - max((job.work for job in jobs), default=0)
    workers = min(parallel.usable_cores(), len(jobs)) if spare > _PARALLEL_WORK else 1
    return _run_in_workers(jobs, workers, progress) if workers > 1 else _run_here(jobs, progress)


def _run_here(jobs: list[_ReadJob], progress: Progress) -> list[PartialReading]:
    total = sum(job.work for job in jobs)
    readings = []
    done = 0

    def within_job(part: int, whole: int) -> None:
        progress(done + job.work * part // max(whole, 1), total)

    for job in jobs:
        readings.append(job.run(within_job))
        done += job.work
        progress(done, total)
    return readings


def _run_in_workers(jobs: list[_ReadJob], workers: int, progress: Progress) -> list[PartialReading]:
    def read_batch(batch: list[int]) -> list[PartialReading]:
        return [jobs[index].run(no_progress) for index in batch]

    batches = list(_batches(jobs))
    total = sum(job.work for job in jobs)
    killed = "not read: a worker process was killed"
    readings = [PartialReading(errors=(InputError(job.source.path, killed),)) for job in jobs]
    done = 0
    ended = parallel.run_all([partial(read_batch, batch) for batch in batches], workers)
    with contextlib.closing(ended):
        for number, results in ended:
            for index, reading in zip(batches[number], results or (), strict=False):
                readings[index] = reading
                done += jobs[index].work
            progress(done, total)
    return readings


def _batches(jobs: list[_ReadJob]) -> Iterator[list[int]]:
    """Indexes of jobs, the largest first, so that no core starts a long one last."""
    batch: list[int] = []
    work = 0
    for index in sorted(range(len(jobs)), key=lambda index: -jobs[index].work):
        batch.append(index)
        work += jobs[index].work
        if work >= _BATCH_WORK:
            yield batch
            batch, work = [], 0
    if batch:
        yield batch
