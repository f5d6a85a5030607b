"""The recorder's C code for stacks and for its file, run through programs/harness.c."""

import errno
import os
import sys
from pathlib import Path

import pytest

from buildaudit.model.profile import SourceLine
from buildaudit.profiles import recording, recording_sites
from buildaudit.profiles.recording_format import Chunk, PythonFrame, StopReason
from buildaudit.record.library import SOURCE_DIRECTORY
from tests.support import buildaudit, need, run, write_tree

PROGRAMS = Path(__file__).parent / "programs"
# ctypes drops the GIL around a call, as PyTorch does.
PRELUDE = "import ctypes, os, sys; h = ctypes.CDLL(sys.argv[1]); h.harness_open(int(sys.argv[2]))\n"
NESTED = """\
import threading
def größe(number):
    h.harness_call(b"cudaMemcpy", number)
def steps():
    yield
    größe(1)
class Model:
    def __add__(self, other):
        list(steps())
Model() + 1
thread = threading.Thread(target=größe, args=[2]); thread.start(); thread.join()
h.harness_close()
"""
NATIVE = """\
#include <algorithm>
#include <vector>
extern "C" int harness_open(long), harness_call(const char *, unsigned), harness_close();
static inline void copy_back(unsigned number) { harness_call("cudaMemcpy", number); }
int main() {
    harness_open(1 << 20);
    copy_back(1);
    std::vector<unsigned> numbers{2};
    std::vector<const char *> names{"cudaFree"};
    std::equal(names.begin(), names.end(), numbers.begin(), harness_call);
    harness_close();
}
"""


@pytest.fixture(scope="module")
def harness(tmp_path_factory, kit):
    directory = tmp_path_factory.mktemp("harness")
    (directory / "builtin_types.h").touch()
    includes = [f"-isystem{path}" for path in (directory, SOURCE_DIRECTORY, *kit.includes)]
    sources = [f"{SOURCE_DIRECTORY}/{name}.c" for name in ("output", "stacks", "python")]
    output = directory / "libbuildaudit-harness.so"
    link = (kit.library, f"-Wl,-rpath,{os.path.dirname(kit.library)}", "-o", output)
    run("gcc", "-O2", "-shared", "-fPIC", *includes, PROGRAMS / "harness.c", *sources, *link)
    return output


def record(harness, directory, script, python=sys.executable, limit=1 << 24, prefix=()):
    path = write_tree(directory, {"übung.py": PRELUDE + script}) / "übung.py"
    run(*prefix, python, path, harness, limit, env={"BUILDAUDIT_RECORDING": str(directory)})
    (file,) = recording.open_processes(str(directory))
    return file


def stacks(file):
    return [file.stacks[call[-1]] for call in file.records(Chunk.CALLS)]


@pytest.mark.parametrize("minor", range(9, 15))
def test_python_frames_have_the_line_of_the_call(harness, tmp_path, minor):
    file = record(harness, tmp_path, NESTED, need(f"python-3.{minor}"))
    main, thread = ([f for f in stack if isinstance(f, PythonFrame)] for stack in stacks(file))
    path = str(tmp_path / "übung.py")
    expected = [("größe", 4), ("steps", 7), ("__add__", 10), ("<module>", 11)]
    assert main == [(path, function, line) for function, line in expected]
    assert [frame.function for frame in thread[:2]] == ["größe", "run"]
    assert recording_sites.call_site(stacks(file)[0], {}, ()) == SourceLine(path, 4, "größe")


@pytest.mark.parametrize("layout", ["whole", "split", "tree", "stripped", "rebuilt"])
def test_a_native_site_is_the_users_line_through_any_debug_file(harness, tmp_path, layout):
    need("addr2line", "objcopy")
    write_tree(tmp_path, {"app.cpp": NATIVE})
    build = ("g++", "-g", "app.cpp", harness, "-o", "app")
    run(*build, "-O2", cwd=tmp_path)
    if layout in ("split", "tree"):
        options = ("--debug-dir", "symbols") if layout == "tree" else ()
        assert buildaudit("split", *options, "app", cwd=tmp_path).returncode == 0
    if layout == "stripped":
        run("strip", tmp_path / "app")
    run(tmp_path / "app", env={"BUILDAUDIT_RECORDING": str(tmp_path)})
    if layout == "rebuilt":
        run(*build, "-O0", cwd=tmp_path)
    found = stacks(*recording.open_processes(str(tmp_path)))
    debug_dirs = (str(tmp_path / "symbols"),) if layout == "tree" else ()
    frames, notes = recording_sites.resolve_frames(found, debug_dirs)
    sites = [recording_sites.call_site(stack, frames, ()) for stack in found]
    if layout == "rebuilt":
        assert (sites, "has changed since" in notes[0]) == ([None, None], True)
    elif layout == "stripped":
        assert sites == [SourceLine(str(tmp_path / "app"))] * 2
    else:  # the second call comes from inside a header of the standard library
        assert [site[:2] for site in sites] == [(str(tmp_path / "app.cpp"), n) for n in (4, 10)]


MANY = "for n in range(%d): h.harness_call(b'cudaFree', n); n %% 100 or h.harness_flush()\n"


def test_repeated_stacks_and_names_are_written_once(harness, tmp_path):
    file = record(harness, tmp_path, MANY % 3000 + "h.harness_close()")
    assert [call[3] for call in file.records(Chunk.CALLS)] == list(range(3000))
    assert len(file.stacks) <= 3  # Python specialises the call as it warms up
    assert file.stop_reason == StopReason.EXIT


@pytest.mark.parametrize("how", ["option", "ulimit"])
def test_the_file_stays_within_its_limit_and_the_program_lives(harness, tmp_path, how):
    prefix = (need("prlimit"), "--fsize=20000") if how == "ulimit" else ()
    limit = 20000 if how == "option" else 1 << 24
    default_signal = "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
    file = record(harness, tmp_path, default_signal + MANY % 2000, limit=limit, prefix=prefix)
    assert (file.stop_reason, os.path.getsize(file.path) <= 20000) == (StopReason.SIZE, True)
    assert len(stacks(file)) > 400


def test_a_full_disk_keeps_what_was_written_and_is_named(harness, tmp_path):
    need("unshare", "mount", "cp")
    (tmp_path / "small").mkdir()
    script = (
        'mount -t tmpfs -o size=32k none small && BUILDAUDIT_RECORDING=small "$@" && cp small/* .'
    )
    prefix = ("env", "-C", tmp_path, "unshare", "-rm", "sh", "-c", script, "sh")
    file = record(harness, tmp_path, MANY % 2000 + "h.harness_close()", prefix=prefix)
    assert (file.stop_reason, file.error) == (StopReason.WRITE, errno.ENOSPC)
    assert len(stacks(file)) > 800


def test_a_file_that_takes_over_the_descriptor_is_not_written_to(harness, tmp_path):
    reopen = "os.closerange(3, 64); mine = [open(sys.argv[0] + '.out', 'w') for _ in range(8)]\n"
    file = record(harness, tmp_path, MANY % 1 + reopen + MANY % 200 + "h.harness_close()")
    assert (tmp_path / "übung.py.out").read_bytes() == b""
    assert (file.stop_reason, len(stacks(file))) == (StopReason.NONE, 1)
