"""Running other programs. No other module starts one."""

import contextlib
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

from buildaudit.errors import ToolError

_CHUNK_BYTES = 1 << 20
_POLL_SECONDS = 0.1

_running: set[int] = set()  # the processes that run() is waiting for


class Outcome(NamedTuple):
    status: int  # negative for a signal
    stdout: str
    stderr: str
    timed_out: bool = False


def run(
    argv: Sequence[str],
    *,
    timeout: float | None = None,
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    output: IO[bytes] | None = None,
    keep: int | None = None,
    grace: float = 0,
) -> Outcome:
    """Run `argv` without a shell, `env` added to ours. Its children do not outlive a timeout.

    Standard output goes to `output`, if given. Of what is captured, only the last `keep` bytes
    are kept. With `grace`, a timeout is first a Ctrl-C and that many seconds to act on it, which
    lets a profiler finish its file, and no child is left behind however the program ends.
    """
    if sys.platform == "win32":
        return _run_on_windows(argv, timeout, cwd, env, stdin, output)
    try:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**os.environ, **env} if env else None,
            stdin=subprocess.PIPE,
            stdout=output or subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise ToolError(f"cannot run {argv[0]}: {error.strerror}") from None
    timed_out = True
    with process, selectors.DefaultSelector() as selector:
        pipes = _Pipes(process, selector, os.fsencode(stdin), keep)
        try:
            _running.add(process.pid)
            timed_out = not pipes.wait(timeout)
            if timed_out and grace:
                _signal_session(process.pid, signal.SIGINT)
                if not pipes.wait(grace):  # a profiler waits for a program that ignores Ctrl-C
                    _signal_children(process.pid, signal.SIGKILL)
                    pipes.wait(grace)
        finally:
            _running.discard(process.pid)
            if timed_out or grace:
                _signal_session(process.pid, signal.SIGKILL)
    out, err = (os.fsdecode(bytes(data)) for data in pipes.captured)
    return Outcome(process.returncode, out, err, timed_out)


class AttachedOutcome(NamedTuple):
    status: int  # negative for a signal
    stop_signal: int  # the signal that asked us to stop meanwhile, or 0


def run_attached(argv: Sequence[str], env: Mapping[str, str]) -> AttachedOutcome:
    """Run the user's own command, `env` added to ours, and wait for it whatever happens.

    It has our terminal, standard input and open files, such as make's job server. All its output
    goes to standard error. A signal that is sent to us is passed on to it and its descendants.
    """
    stopping = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    awaited = {number for number in stopping if signal.getsignal(number) != signal.SIG_IGN}
    awaited.add(signal.SIGCHLD)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, the status is lost
    try:
        try:
            pid = os.posix_spawnp(
                argv[0],
                list(argv),
                {**os.environ, **env},
                file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)],
                setsigmask=mask,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these
            )
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "not a program's name"
            raise ToolError(f"cannot run {argv[0]}: {cause}") from None
        stop_signal = 0
        while True:
            received = signal.sigwaitinfo(awaited)
            if received.si_signo != signal.SIGCHLD:
                stop_signal = received.si_signo
                if received.si_pid:  # else from the terminal, which has signalled them all
                    _signal_descendants(pid, stop_signal)
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                return AttachedOutcome(os.waitstatus_to_exitcode(status), stop_signal)
    finally:
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _signal_descendants(root: int, number: int) -> None:
    """As a terminal does: a shell would not pass the signal on to what it is waiting for."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            parent = int(file.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    family = [root]
    for pid in family:
        family += children.get(pid, ())
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _run_on_windows(
    argv: Sequence[str],
    timeout: float | None,
    cwd: str | None,
    env: Mapping[str, str] | None,
    stdin: str,
    output: IO[bytes] | None,
) -> Outcome:
    """It has no sessions, and cannot poll a pipe. Only git and the Nsight importers run there."""
    try:
        done = subprocess.run(
            argv,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            input=stdin.encode(),
            stdout=output or subprocess.PIPE,
            stderr=subprocess.PIPE,
            timeout=timeout,
        )
    except OSError as error:
        raise ToolError(f"cannot run {argv[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        return Outcome(1, "", "", timed_out=True)
    out, err = ((data or b"").decode(errors="replace") for data in (done.stdout, done.stderr))
    return Outcome(done.returncode, out, err)


def end_all() -> None:
    """End what other threads are running: only the main thread sees a Ctrl-C."""
    for leader in list(_running):
        _signal_session(leader, signal.SIGKILL)


class _Pipes:
    """Popen.communicate(), except that it bounds memory and ends when the process does.

    communicate() would wait for every child that inherited a pipe, which a daemon never closes.
    """

    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        selector: selectors.BaseSelector,
        stdin: bytes,
        keep: int | None,
    ) -> None:
        self.captured = (bytearray(), bytearray())
        self._process, self._selector, self._keep = process, selector, keep
        self._unwritten = memoryview(stdin)
        pipes = (process.stdin, process.stdout, process.stderr)
        for pipe, sink in zip(pipes, (None, *self.captured), strict=True):
            if pipe:
                os.set_blocking(pipe.fileno(), False)
                event = selectors.EVENT_WRITE if sink is None else selectors.EVENT_READ
                selector.register(pipe, event, (pipe, sink))

    def wait(self, seconds: float | None) -> bool:
        """Move data until the process ends, or return False after `seconds`."""
        start = time.monotonic()
        while self._selector.get_map():
            ended = self._process.poll() is not None
            self._move(0 if ended else _POLL_SECONDS)  # one read takes all that a pipe can hold
            if ended:
                return True
            if seconds is not None and time.monotonic() - start > seconds:
                return False
        try:
            self._process.wait(None if seconds is None else start + seconds - time.monotonic())
        except subprocess.TimeoutExpired:
            return False
        return True

    def _move(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            pipe, sink = key.data
            if not (self._write(key.fd) if sink is None else self._read(key.fd, sink)):
                self._selector.unregister(pipe)
                pipe.close()

    def _write(self, descriptor: int) -> bool:
        try:
            self._unwritten = self._unwritten[os.write(descriptor, self._unwritten) :]
        except BrokenPipeError:
            return False
        return bool(self._unwritten)

    def _read(self, descriptor: int, sink: bytearray) -> bool:
        chunk = os.read(descriptor, _CHUNK_BYTES)
        sink += chunk
        if self._keep:
            del sink[: -self._keep]
        return bool(chunk)


def _signal_session(leader: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
    _signal_children(leader, number, skip_group=leader)


def _signal_children(leader: int, number: int, skip_group: int | None = None) -> None:
    """Signal the other processes in the session that `leader` was started in."""
    names = os.listdir("/proc") if os.path.isdir("/proc") else []
    for pid in map(int, filter(str.isdigit, names)):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if pid != leader and os.getsid(pid) == leader and os.getpgid(pid) != skip_group:
                os.kill(pid, number)
