"""Whatever stops a split, each binary is whole or soundly split, and a rerun finishes the job."""

import errno
import fcntl
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import pytest

from buildaudit.model.split import SplitOptions
from buildaudit.split.run import split as split_in_process
from tests.binary import writers
from tests.split.support import (
    ARCHIVE,
    MANIFEST,
    WHEEL,
    assert_right_record,
    assert_sound,
    in_tree,
    put,
    snapshot,
    split,
    temporaries,
    unpack,
    with_shared_dwarf,
    with_split_dwarf,
    wrapped_objcopy,
    write_wheel,
)
from tests.support import REPOSITORY

COMMAND = [sys.executable, "-m", "buildaudit", "split"]
STATUSES = {"kill": {-signal.SIGKILL}, "interrupt": {0, 130}, "fail": {0, 2}, "full": {0, 2}}


@pytest.fixture(scope="module")
def drive():
    argv = [sys.executable, "-m", "tests.split.fault_driver"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {**os.environ, "BUILDAUDIT_TRACEBACK": "1"}
    with subprocess.Popen(argv, cwd=REPOSITORY, env=env, **pipes) as driver:

        def run(directory, arguments, fault=None, step=None):
            request = {"cwd": str(directory), "arguments": arguments, "fault": fault, "step": step}
            print(json.dumps(request), file=driver.stdin, flush=True)
            return json.loads(driver.stdout.readline())

        yield run


def set_up(layout, directory, program, earlier_program):
    """Returns the arguments, and each file to ship with its debug file."""
    directory.mkdir()
    if layout == "wheel":
        write_wheel(directory / WHEEL, {"demo/app": program})
        return [WHEEL], {WHEEL: ARCHIVE}
    arguments, pairs = {
        "beside": (["app"], {"app": "app.debug"}),
        "tree": (
            ["app", "--debug-dir", "t"],
            {"app": os.path.relpath(in_tree(directory / "t", program), directory)},
        ),
        "rebuilt": (["app"], {"app": "app.debug"}),
        "rebuilt, output": (["app", "--output-dir", "o"], {"o/app": "o/app.debug"}),
    }[layout]
    if layout.startswith("rebuilt"):
        put(earlier_program, directory / "app")
        split(*arguments, cwd=directory)
    os.setxattr(put(program, directory / "app"), "user.origin", b"ci")
    return arguments, pairs


def without_manifest(files):
    return {name: state for name, state in files.items() if not name.endswith(MANIFEST)}


@pytest.mark.parametrize(
    ("layout", "fault"),
    [
        *itertools.product(["beside", "wheel"], STATUSES),
        *itertools.product(["tree", "rebuilt", "rebuilt, output"], ["kill", "fail"]),
    ],
)
def test_a_fault_at_each_step(drive, program, other_program, tmp_path, layout, fault):
    start = tmp_path / "start"
    arguments, pairs = set_up(layout, start, program, other_program)
    ((shipped, debug_file),) = pairs.items()
    finished = shutil.copytree(start, tmp_path / "finished")
    steps = drive(finished, arguments)["steps"]
    if layout == "wheel":
        site = unpack(tmp_path / "site", finished / WHEEL, finished / ARCHIVE)
        assert_sound(site / "demo/app", site / "demo/app.debug", program)
    else:
        assert_sound(finished / shipped, finished / debug_file, program)
    before, after = snapshot(start), snapshot(finished)
    statuses = set()
    for step, event in enumerate(steps):
        directory = shutil.copytree(start, tmp_path / str(step))
        faulty = drive(directory, arguments, fault, step)
        statuses.add(status := faulty["status"])
        assert status in STATUSES[fault], (event, faulty["steps"][-1])
        now = snapshot(directory)
        pair = now.get(shipped), now.get(debug_file)
        is_split = pair == (after[shipped], after[debug_file])
        if layout == "rebuilt, output":
            assert now["app"] == before["app"], event
            assert is_split or not pair[0] or pair == (before[shipped], before[debug_file]), event
        else:
            assert is_split or now[shipped] == before[shipped], event
        assert is_split or status != 0, event
        if fault in ("interrupt", "full"):
            assert not temporaries(directory), event

        assert drive(directory, arguments)["status"] == 0, event
        assert without_manifest(snapshot(directory)) == without_manifest(after), event
        assert not temporaries(directory), event
        (manifest,) = directory.rglob(MANIFEST)
        entry = json.loads(manifest.read_text())["files"][0]
        assert entry["size_after"] == len(after[shipped][0]), event
        assert entry["debug_size"] == len(after[debug_file][0]), event
    assert statuses - {0}


def set_up_store(layout, directory, build):
    dist = directory / "dist"
    dist.mkdir(parents=True)
    if layout == "dwz":
        with_shared_dwarf(build, dist, "common")
        (dist / "two").unlink()
    elif layout == "dwp, sources, names":
        with_split_dwarf(build(), dist)
        put(build().parent / "app.c", directory / "src/app.c")
        return ["--sources", "--source-root", f"{dist}=src", "--mini-debuginfo"]
    elif layout == "tar":
        (dist / "x.tgz").write_bytes(writers.tarred({"app": build().read_bytes()}, "w:gz"))
    else:
        write_wheel(dist / WHEEL, {"demo/app": build()})
        split("dist", cwd=directory)
    return []


@pytest.mark.parametrize(
    ("layout", "fault"),
    [("dwz", "kill"), ("dwp, sources, names", "kill"), ("tar", "kill"), ("split before", "fail")],
)
def test_a_fault_at_each_step_of_filling_a_store(drive, build, tmp_path, layout, fault):
    """Each input is as it was, or else the store is complete."""
    start = tmp_path / "start"
    arguments = ["dist", "--store", "store", "-j1", *set_up_store(layout, start, build)]
    finished = shutil.copytree(start, tmp_path / "finished")
    steps = drive(finished, arguments)["steps"]
    before, after = without_manifest(snapshot(start)), snapshot(finished)
    stored = {name: state for name, state in without_manifest(after).items() if "store/" in name}
    assert len([name for name in after if name.startswith("dist/")]) == 1
    for step, event in enumerate(steps):
        if event[0] in ("os.chmod", "os.utime", "fcntl.flock", "os.rmdir"):  # to save time
            continue
        directory = shutil.copytree(start, tmp_path / str(step))
        assert drive(directory, arguments, fault, step)["status"] in STATUSES[fault], event
        now = snapshot(directory)
        assert before.items() <= now.items() or stored.items() <= now.items(), event
        assert all(now.get(name) in (before[name], after.get(name)) for name in before), event
        assert drive(directory, arguments)["status"] == 0, event
        assert without_manifest(snapshot(directory)) == without_manifest(after), event
        assert [path.parent.name for path in directory.rglob(MANIFEST)] == ["store"], event


def test_the_debug_file_is_durable_before_the_binary_is_replaced(drive, app, tmp_path):
    steps = drive(tmp_path, ["app"])["steps"]

    def step(event, position, path):
        return next(n for n, s in enumerate(steps) if s[0] == event and s[position] == str(path))

    debug_named = step("os.link", 2, tmp_path / "app.debug")
    replaced = step("os.rename", 2, app)
    staged_binary = steps[step("os.link", 2, steps[replaced][1])][1]
    assert step("os.fsync", 1, steps[debug_named][1]) < debug_named
    assert ["os.fsync", str(tmp_path)] in steps[debug_named:replaced]
    assert step("os.fsync", 1, staged_binary) < replaced
    assert ["os.fsync", str(tmp_path)] in steps[replaced:]


def test_a_file_system_without_hard_links_or_locks(app, program, tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(os, "link", unsupported)
    monkeypatch.setattr(fcntl, "flock", unsupported)
    write_wheel(tmp_path / WHEEL, {"demo/app": program})
    assert split_in_process([str(tmp_path)], SplitOptions()).exit_status == 0
    assert_right_record(tmp_path / WHEEL)
    assert_sound(app, tmp_path / "app.debug", program)
    assert not temporaries(tmp_path)


@pytest.mark.parametrize("options", [(), ("--debug-dir", "tree")])
def test_several_splits_at_once(program, other_program, tmp_path, options):
    """They overlap in their files and differ in their options, so their outputs differ too."""
    originals = {f"app{n}": (program, other_program)[n % 2] for n in range(12)}
    for name, original in originals.items():
        put(original, tmp_path / name)
    write_wheel(tmp_path / WHEEL, {"demo/app": program})
    names = [WHEEL, *originals]
    runs = [names[:9], [*names[:9], "--compress"], names[9:]]
    processes = [
        subprocess.Popen([*COMMAND, *run, *options, "--format=json"], cwd=tmp_path, stdout=-1)
        for run in runs
    ]
    results = [entry for p in processes for entry in json.loads(p.communicate()[0])["files"]]
    assert [process.returncode for process in processes] == [0, 0, 0], results
    done = [result["path"] for result in results if result["status"] == "split"]
    assert sorted(done) == sorted([*names, f"{WHEEL}!demo/app"])
    assert not temporaries(tmp_path)
    for name, original in originals.items():
        debug = in_tree(tmp_path / "tree", original) if options else tmp_path / f"{name}.debug"
        assert_sound(tmp_path / name, debug, original)
    assert_right_record(tmp_path / WHEEL)
    with zipfile.ZipFile(tmp_path / ARCHIVE) as archive:
        assert archive.namelist() == ["demo/app.debug"]
    entries = json.loads(next(tmp_path.rglob(MANIFEST)).read_text())["files"]
    assert len(entries) == len(done) and all(entry["size_before"] for entry in entries)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_long_objcopy_and_clears_up(app, program, tmp_path, number):
    mark = tmp_path / "pid"
    stall = f"os.symlink(str(os.getpid()), {str(mark)!r}); import time; time.sleep(600)"
    argv = [*COMMAND, "--objcopy", wrapped_objcopy(tmp_path / "slow", stall), app]
    with subprocess.Popen(
        argv, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        while not mark.is_symlink() and process.poll() is None:
            time.sleep(0.01)
        assert temporaries(tmp_path)
        process.send_signal(number)
    assert process.returncode == 130
    assert not os.path.exists(f"/proc/{os.readlink(mark)}")
    assert app.read_bytes() == program.read_bytes() and not temporaries(tmp_path)
