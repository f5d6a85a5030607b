"""Dividing the inputs into jobs, and running them in parallel where that is faster."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from buildaudit import parallel
from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.containers.listing import list_members
from buildaudit.binary.formats import CONTAINERS
from buildaudit.binary.reader import Reader, join, open_source
from buildaudit.binary.source import Source, file_source
from buildaudit.errors import InputError
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import Reading, ReadOptions

_PARALLEL_WORK = 8 << 20  # workers pay off above this much work, besides the largest job
_WORK_PER_FILE = 100_000  # in bytes: what opening a file costs, however small it is
_BATCH_WORK = 2 << 20  # small jobs go to a worker together
_SPLIT_SHARE = 16  # an archive over 1/16 of all input gets a job for each member


class _ReadJob(NamedTuple):
    source: Source
    budget: SizeBudget

    @property
    def work(self) -> int:
        return self.source.size + _WORK_PER_FILE


def read_files(paths: Sequence[str], options: ReadOptions, progress: Progress) -> Reading:
    reader = Reader(options)
    jobs, errors = _plan([file_source(path) for path in dict.fromkeys(paths)])
    total = sum(job.work for job in jobs)
    spare = total - max((job.work for job in jobs), default=0)
    workers = min(parallel.usable_cores(), len(jobs)) if spare > _PARALLEL_WORK else 1
    if workers > 1:
        readings = _run_in_workers(reader, jobs, workers, progress)
    else:
        readings = _run_here(reader, jobs, progress)
    return join([*readings, Reading(errors=tuple(errors))])


def _plan(sources: list[Source]) -> tuple[list[_ReadJob], list[InputError]]:
    jobs: list[_ReadJob] = []
    errors: list[InputError] = []
    total = sum(source.size for source in sources)
    for source in sources:
        budget = SizeBudget(source.size)
        members = [source]
        if source.size * _SPLIT_SHARE > total:
            with contextlib.suppress(InputError, OSError):  # the job will meet it again, and say so
                data = open_source(source)
                if source.format in CONTAINERS:
                    members, damage = list_members(source, data, budget)
                    errors += damage
        jobs += [_ReadJob(member, budget) for member in members]
    return jobs, errors


def _run_here(reader: Reader, jobs: list[_ReadJob], progress: Progress) -> list[Reading]:
    total = sum(job.work for job in jobs)
    readings = []
    done = 0

    def within_job(part: int, whole: int) -> None:
        progress(done + job.work * part // max(whole, 1), total)

    for job in jobs:
        readings.append(reader.read(job.source, job.budget, within_job))
        done += job.work
        progress(done, total)
    return readings


def _run_in_workers(
    reader: Reader, jobs: list[_ReadJob], workers: int, progress: Progress
) -> list[Reading]:
    def read_batch(batch: list[int]) -> list[Reading]:
        return [reader.read(jobs[index].source, jobs[index].budget, no_progress) for index in batch]

    batches = list(_batches(jobs))
    total = sum(job.work for job in jobs)
    readings = [
        Reading(errors=(InputError(job.source.path, "not read: a worker process was killed"),))
        for job in jobs
    ]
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
