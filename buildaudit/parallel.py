"""Running independent jobs on every core.

concurrent.futures is not used: its pool hangs when a limit keeps one of its threads from starting.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_Result = TypeVar("_Result")

MAX_WORKERS = 16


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
    """Each job's index and result as it ends; None if no worker could finish it."""
    from multiprocessing.connection import Connection, wait

    waiting = list(reversed(range(len(jobs))))
    with _started(jobs, workers) as idle:
        busy: dict[Connection, int] = {}
        while busy or (waiting and idle):
            while waiting and idle:
                worker = idle.pop()
                busy[worker] = waiting.pop()
                with contextlib.suppress(OSError):  # its death shows when its answer is read
                    worker.send(busy[worker])
            ready = wait(list(busy))
            for worker in [each for each in busy if each in ready]:
                index = busy.pop(worker)
                try:
                    result, error = worker.recv()
                except (EOFError, OSError):  # it died, say for want of memory
                    yield index, None
                    continue
                if error:
                    raise error
                idle.append(worker)
                yield index, result
    yield from ((index, None) for index in reversed(waiting))


@contextlib.contextmanager
def run_in_background(job: Callable[[], _Result]) -> Iterator[Callable[[], _Result]]:
    """Start `job` on another core, and give a function that waits for its result.

    If the worker fails, that function does the job itself, so that any error is raised as usual.
    """

    def result() -> _Result:
        for worker in workers:
            with contextlib.suppress(EOFError, OSError):
                received: _Result
                received, error = worker.recv()
                if not error:
                    return received
        return job()

    with _started([job], 1, daemon=True) as workers:
        for worker in workers:
            with contextlib.suppress(OSError):
                worker.send(0)
        yield result


@contextlib.contextmanager
def _started(
    jobs: Sequence[Callable[[], Any]], count: int, daemon: bool = False
) -> Iterator[list["Connection"]]:
    """A connection to each of up to `count` workers: as many as the system's limits allow."""
    import multiprocessing

    context = multiprocessing.get_context("fork")
    connections = []
    with contextlib.ExitStack() as cleanup:
        with _interrupts_blocked(), contextlib.suppress(OSError):
            for _ in range(count):
                ours, theirs = context.Pipe()
                cleanup.enter_context(ours)
                with theirs:
                    process = context.Process(
                        target=_serve, args=(jobs, theirs, ours), daemon=daemon
                    )
                    process.start()
                cleanup.callback(process.join)
                cleanup.callback(process.kill)
                connections.append(ours)
        yield connections


@contextlib.contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Workers that are forked in here keep the mask, so Ctrl-C reaches only the parent."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _serve(jobs: Sequence[Callable[[], Any]], parent: "Connection", unused: "Connection") -> None:
    import threading

    unused.close()
    # Without this thread, an orphan ends when its job does.
    with contextlib.suppress(RuntimeError):
        threading.Thread(target=_end_with_parent, daemon=True).start()
    with contextlib.suppress(Exception):  # the parent sees the end of the pipe
        while True:
            job = jobs[parent.recv()]
            try:
                answer: tuple[Any, Exception | None] = (job(), None)
            except Exception as error:
                answer = (None, error)
            parent.send(answer)


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
