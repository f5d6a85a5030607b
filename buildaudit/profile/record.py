"""Running a command under the recorder, and making what it wrote a complete recording."""

import contextlib
import glob
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from buildaudit import __version__, files, tools
from buildaudit.errors import BuildauditError, InputError, UsageError
from buildaudit.model.recording import (
    CUBINS,
    EVENTS_SUFFIX,
    FORMAT_VERSION,
    MANIFEST,
    RecordRequest,
)
from buildaudit.profilers import driver, explain, workload
from buildaudit.profiles import recording, recording_notes, recording_symbols
from buildaudit.profiles.recording_format import Chunk, ProcessFile
from buildaudit.profiles.recording_kernels import CodeTools, cubin_path
from buildaudit.record import environment, library, toolchain

DEFAULT_DIRECTORY = "buildaudit-profile"


class RecordedRun(NamedTuple):
    directory: str | None  # None if nothing was recorded
    outcome: tools.AttachedOutcome
    why_empty: str = ""


def record(request: RecordRequest, output: str | None) -> RecordedRun:
    """All that can fail without the command is tried before it is started."""
    workload.check_runnable(request.command)
    if rival := os.environ.get(environment.INJECTION_VARIABLE):
        attached = f"another profiler is attached ({environment.INJECTION_VARIABLE}={rival})"
        outcome = tools.run_attached(request.command, {})
        return RecordedRun(None, outcome, f"{attached}, so this one stepped aside")
    kit = toolchain.choose_cupti(request.command, driver.require_gpu())
    with tempfile.TemporaryDirectory(prefix="buildaudit-") as scratch:
        recorder = library.recorder_library(kit, scratch)
        directory, is_new = _create_directory(output)
        try:
            _write_manifest(directory, request)
            variables = environment.recorder_variables(request, recorder, directory)
            outcome = tools.run_attached(request.command, variables | jit_variables(request))
        except (BuildauditError, OSError):  # the command did not start
            _remove_recording(directory, is_new)
            raise
    processes = recording.open_processes(directory)
    if not any(file.has(Chunk.CALLS) or file.has(Chunk.KERNELS) for file in processes):
        _remove_recording(directory, is_new)
        return RecordedRun(None, outcome, _why_empty(processes, request))
    _add_symbols(directory, processes, request)
    return RecordedRun(directory, outcome)


def _why_empty(processes: Sequence[ProcessFile], request: RecordRequest) -> str:
    if not processes:
        return "; ".join(explain.NO_CUDA_USE)
    if notes := recording_notes.describe(processes):
        return "; ".join(notes)
    if request.delay or request.duration:
        return "the GPU was given no work in the time that --delay and --duration chose"
    return "the command started CUDA and gave the GPU no work; `buildaudit doctor FILE` may say why"


def jit_variables(request: RecordRequest) -> dict[str, str]:
    return environment.jit_variables(os.environ) if request.jit_lines else {}


def _create_directory(output: str | None) -> tuple[str, bool]:
    """The directory, and whether it is new. An earlier recording is never replaced."""
    numbered = (f"{DEFAULT_DIRECTORY}-{number}" for number in itertools.count(2))
    for directory in [output] if output else itertools.chain([DEFAULT_DIRECTORY], numbered):
        try:
            os.makedirs(directory)
            return directory, True
        except FileExistsError:
            if output and os.path.isdir(directory) and not os.listdir(directory):
                return directory, False
        except OSError as error:
            raise InputError.from_os_error(directory, error) from None
    raise UsageError(f"{output} exists and is not an empty directory; remove it, or name another")


def _write_manifest(directory: str, request: RecordRequest) -> None:
    manifest = {
        "format": FORMAT_VERSION,
        "buildaudit": __version__,
        "command": request.command,
        "delay": request.delay,
        "duration": request.duration,
        "period": request.period,
        "serialize": request.serialize,
    }
    os.mkdir(os.path.join(directory, CUBINS))
    files.write_atomically(os.path.join(directory, ".gitignore"), b"*\n")
    files.write_atomically(
        os.path.join(directory, MANIFEST), json.dumps(manifest, indent=2).encode()
    )


def _remove_recording(directory: str, is_new: bool) -> None:
    """Removes only our own files, since the command may have written beside them."""
    with contextlib.suppress(OSError):
        shutil.rmtree(os.path.join(directory, CUBINS))
        for path in glob.glob(os.path.join(glob.escape(directory), f"*{EVENTS_SUFFIX}")):
            os.unlink(path)
        for name in (".gitignore", MANIFEST):
            os.unlink(os.path.join(directory, name))
        if is_new:
            os.rmdir(directory)


def _add_symbols(directory: str, processes: Sequence[ProcessFile], request: RecordRequest) -> None:
    """Then deletes the cubins that hold none of the user's launched kernels: most of the bytes."""
    code_tools = CodeTools.find(toolchain.python_packages(request.command))
    symbols = recording_symbols.resolve(directory, processes, code_tools, request.debug_dirs)
    kept = {cubin_path(directory, kernel.cubin) for kernel in symbols.kernels}
    for entry in os.scandir(os.path.join(directory, CUBINS)):
        if entry.path not in kept:
            os.unlink(entry.path)
    with contextlib.suppress(InputError):  # on a full disk; the reader then looks them up again
        recording_symbols.save(directory, symbols)
