"""Running independent jobs on every core."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

_Result = TypeVar("_Result")

MAX_WORKERS = 16

_jobs: Sequence[Callable[[], Any]] = ()  # in a worker: what it inherited from its parent


def usable_cores() -> int:
    # Jobs hold mapped files, so workers must be forked, and only Linux forks safely.
    if sys.platform != "linux":
        return 1
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.current_process().daemon:  # it may have no children
        return 1
    return min(len(os.sched_getaffinity(0)), MAX_WORKERS)


def run_all(
    jobs: Sequence[Callable[[], _Result]], workers: int
) -> Generator[tuple[int, _Result | None], None, None]:
    """Each job's index and result as it ends; None if a worker died, say for want of memory."""
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, context, _start_worker, (jobs,)) as pool:
        try:
            with _forking():
                futures = {pool.submit(_run, index): index for index in range(len(jobs))}
            for future in as_completed(futures):
                died = isinstance(future.exception(), BrokenExecutor)
                yield futures[future], None if died else future.result()
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


@contextlib.contextmanager
def run_in_background(job: Callable[[], _Result]) -> Iterator[Callable[[], _Result]]:
    """Start `job` on another core, and give a function that waits for its result.

    If the worker fails, that function does the job itself, so that any error is raised as usual.
    """
    import multiprocessing

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work() -> None:
        receiver.close()  # or, were the parent killed, the result would wait for a reader forever
        with contextlib.suppress(Exception):
            sender.send(job())

    def result() -> _Result:
        try:
            received: _Result = receiver.recv()
        except (EOFError, OSError):
            return job()
        return received

    worker = context.Process(target=work, daemon=True)
    with receiver:
        try:
            with sender, _forking():
                worker.start()
            yield result
        finally:
            if worker.pid:
                worker.kill()
                worker.join()


@contextlib.contextmanager
def _forking() -> Iterator[None]:
    """Workers that are forked in here keep the mask, so Ctrl-C reaches only the parent."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start_worker(jobs: Sequence[Callable[[], Any]]) -> None:
    import threading

    global _jobs
    _jobs = jobs
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(index: int) -> Any:
    return _jobs[index]()
