"""Splitting all that the user names: the library's entry point."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from buildaudit.config import Config
from buildaudit.errors import UsageError
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.split import SourceRoot, SplitOptions, SplitReport, SplitResult
from buildaudit.split import leftovers, placing, refusal, workspace
from buildaudit.split.binary import split_binary
from buildaudit.split.exclusions import Exclusions
from buildaudit.split.inputs import InputOutput, SplitInputs, SplitJob
from buildaudit.split.manifest import Manifest
from buildaudit.split.session import Session


def split(
    paths: Sequence[str],
    options: SplitOptions,
    progress: Progress = no_progress,
    config: Config | None = None,
) -> SplitReport:
    """What goes wrong with one file is in its result, and does not stop the others."""
    options = _resolved(options, paths)
    plan = SplitInputs(paths, options, Exclusions(options.exclude, config))
    session = Session(options, plan, progress)
    manifests = {path: Manifest(path) for path in sorted({job.manifest for job in plan.jobs})}
    done: dict[SplitJob, list[SplitResult]] = {}
    failures = []

    def work(job: SplitJob) -> None:
        done[job] = _split_one(job, manifests[job.manifest], session)

    try:
        session.each(work, plan.jobs)
    finally:  # after Ctrl-C too, what was done is recorded
        if not options.dry_run:
            with ThreadPoolExecutor(1) as uninterrupted:  # only the main thread is ever interrupted
                failures = uninterrupted.submit(_finish, plan, done, manifests, options).result()
    results = {
        *plan.early_results,
        *failures,
        *(result for rows in done.values() for result in rows),
    }
    if not any(result.is_split for result in results):  # then such files are the user's own
        theirs = {r for r in results if r.reason.startswith(refusal.SPLIT_ELSEWHERE)}
        results = results - theirs | {result._replace(status="refused") for result in theirs}
    if session.stored_files or options.store:
        removed = {result.path: result for result in leftovers.remove(plan, results, session)}
        results = {result for result in results if result.path not in removed} | {*removed.values()}
    return SplitReport(
        tuple(sorted(results, key=lambda result: (result.path, result.status))),
        options,
        tuple(path for path in manifests if os.path.exists(path) and not options.dry_run),
    )


def _resolved(options: SplitOptions, paths: Sequence[str]) -> SplitOptions:
    """The options with absolute paths and their defaults, once they are known to go together."""
    if options.store and options.debug_dir:
        raise UsageError("--store is a --debug-dir already; give one of them")
    if options.sources and not (options.store or options.debug_dir):
        raise UsageError("--sources needs a --store to keep them in")
    if options.source_roots and not options.sources:
        raise UsageError("--source-root is for --sources")
    if options.mini_debuginfo and options.keep_symbols:
        raise UsageError("--keep-symbols keeps all that --mini-debuginfo would; give one of them")
    store = options.store and os.path.realpath(options.store)
    roots = [SourceRoot(built, os.path.realpath(here)) for built, here in options.source_roots]
    if options.sources and not roots:
        homes = [_repository_of(os.getcwd()) or os.getcwd(), *map(_repository_of, paths)]
        roots = [SourceRoot(home, home) for home in dict.fromkeys(homes) if home]
    return options._replace(
        store=store,
        debug_dir=store or (options.debug_dir and os.path.realpath(options.debug_dir)),
        output_dir=options.output_dir and os.path.realpath(options.output_dir),
        manifest=options.manifest and os.path.abspath(options.manifest),
        source_roots=tuple(roots),
    )


def _repository_of(path: str) -> str | None:
    from pathlib import Path  # slow to import, and only --sources needs it

    real = Path(os.path.realpath(path))
    return next(
        (str(home) for home in (real, *real.parents) if os.path.exists(home / ".git")), None
    )


def _split_one(job: SplitJob, manifest: Manifest, session: Session) -> list[SplitResult]:
    session.raise_if_cancelled()
    try:
        if job.kind != "binary":
            from buildaudit.split.package import split_package  # zipfile is slow to import

            return split_package(job, manifest, session)
        return split_binary(job, manifest, session)
    except refusal.EXPECTED as error:
        if isinstance(error, refusal.IsDebugFile) and not (job.named or session.options.store):
            return []
        blamed = error if job.named else refusal.unless_bundled(error, job.relative)
        return [refusal.result_of_error(name.source, blamed, job.named) for name in job.names]
    finally:
        session.report_progress(job, 1)


def _finish(
    plan: SplitInputs,
    done: dict[SplitJob, list[SplitResult]],
    manifests: dict[str, Manifest],
    options: SplitOptions,
) -> list[SplitResult]:
    """Record the run and clear up after earlier ones. Returns what failed in doing so."""
    failures: list[SplitResult] = []

    @contextlib.contextmanager
    def reporting(path: str) -> Iterator[None]:
        try:
            yield
        except refusal.EXPECTED as error:
            failures.append(refusal.result_of_error(path, error, named=True))

    shipped = {job: [result for result in rows if result.is_split] for job, rows in done.items()}
    outputs = {r.path: r.output for rows in shipped.values() for r in rows if r.output}
    for link in plan.symlinks:
        with reporting(link.output):
            _copy_symlink(link, outputs)
    for path, manifest in manifests.items():
        rows = [row for job in shipped if job.manifest == path for row in shipped[job]]
        if rows and os.path.exists(path):  # else all was split by other means, and stays as it is
            with reporting(path):
                manifest.record(r for row in rows for r in (row, *row.members) if r.is_split)
    renamed = [r.output for rows in shipped.values() for r in rows if r.status == "split"]
    for directory in {os.path.dirname(output) for output in renamed if output}:
        with reporting(directory):
            workspace.sync(directory)
    for directory in _places_of_workspaces(plan, options):
        workspace.sweep(directory)
    return failures


def _places_of_workspaces(plan: SplitInputs, options: SplitOptions) -> set[str]:
    places = {os.path.dirname(name.output) for job in plan.jobs for name in job.names}
    places |= {os.path.dirname(os.path.realpath(m)) for m in {job.manifest for job in plan.jobs}}
    if options.debug_dir:
        places.add(os.path.join(options.debug_dir, ".build-id"))
    return places if options.output_dir else places | plan.directories


def _copy_symlink(link: InputOutput, outputs: dict[str, str]) -> None:
    """libx.so must lead to libx.so.1 in the output directory too."""
    if link.source not in outputs:
        return
    target = outputs[link.source]
    if os.path.realpath(link.output) == os.path.realpath(target):
        return
    if os.path.lexists(link.output):
        raise placing.in_the_way(link.output, "a symlink")
    directory = os.path.dirname(link.output)
    workspace.make_directories(directory)
    with contextlib.suppress(FileExistsError):  # from a split that runs beside this one
        os.symlink(os.path.relpath(target, os.path.realpath(directory)), link.output)
