"""Exit statuses, output, signals and bad input."""

import json
import os
import signal
import subprocess
import sys

import jsonschema
import pytest

from buildaudit.build.records import parse_record
from buildaudit.errors import InputError
from tests.build.support import build, c_project
from tests.generate.projects import is_profilable
from tests.support import REPOSITORY, buildaudit

BUILD = (sys.executable, "-m", "buildaudit", "build", "--")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--", "sh", "-c", "make; exit 7"], "sh exited with status 7"),
        (["--", "sh", "-c", "kill -SEGV $$"], "signal 11"),
        (["--", "no-such-program"], "cannot run no-such-program: it was not found"),
        (["--", "./main.c"], "it is not executable"),
        (["--", "true"], "nothing to audit"),
        (["--", "cc", "-MM", "main.c", "-o", "main.d"], "nothing to audit"),
        (["--commands", "absent/commands.json", "--", "false"], "absent/commands.json"),
        (["--select", "striped", "--", "false"], "did you mean `stripped`"),
        ([], "COMMAND"),
    ],
)
def test_trouble_exits_2(tmp_path, arguments, message):
    result = buildaudit("build", *arguments, cwd=c_project(tmp_path))
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("options", [[], ["--observe", "--exit-zero"]])
def test_the_report_has_the_schema_of_check(tmp_path, options):
    report = build(c_project(tmp_path), "make", options=options)
    del report["log"]
    jsonschema.validate(
        report, json.loads((REPOSITORY / "buildaudit/schemas/check.json").read_text())
    )


def test_input_reaches_the_command_and_its_output_goes_to_standard_error(tmp_path):
    command = (*BUILD, "GREETING=hi", "sh", "-c", "cat; echo $GREETING >&2; make -s")
    result = subprocess.run(command, cwd=c_project(tmp_path), input=b"\xff\n", capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"\xff\nhi\n")
    assert b"\n  app\n" in result.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_every_process_and_leaves_nothing(tmp_path, shared_cache, number):
    child = (
        "import signal, sys\n"
        f"signal.signal({int(number)}, lambda *_: sys.exit('caught'))\n"
        "print('ready', flush=True)\nsignal.pause()"
    )
    process = subprocess.Popen(
        (*BUILD, "sh", "-c", '"$0" -c "$1"; echo went on', sys.executable, child),
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    assert process.stderr.readline() == b"ready\n"
    process.send_signal(number)
    assert process.communicate(timeout=60)[1] == b"caught\n"
    assert process.returncode == 128 + number
    assert not list(shared_cache.rglob("session-*"))


def test_makes_job_server_reaches_the_command(tmp_path):
    c_project(tmp_path, outer=f"all:\n\t+{' '.join(BUILD)} $(MAKE) -s\n")
    result = subprocess.run(["make", "-sj2", "-f", "outer"], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("cache", ["/dev/null/cache", "with space:and colon"])
def test_a_cache_directory_that_cannot_be_preloaded_from(tmp_path, cache):
    build(c_project(tmp_path), "make", env={"XDG_CACHE_HOME": os.path.join(tmp_path, cache)})
    assert is_profilable(tmp_path / "app")


def test_a_damaged_copy_of_the_library_is_replaced(tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    build(c_project(tmp_path), "make", env=env)
    (library,) = tmp_path.glob("cache/buildaudit/build/intercept-*.so")
    library.write_bytes(library.read_bytes()[:1000])
    assert not build(tmp_path, "make", "-B", env=env)["findings"]


@pytest.mark.parametrize("data", [b"", b"d/\0acc\0a-c", b"d/\0z\0"])
def test_an_unfinished_record_is_an_error(data):
    with pytest.raises(InputError, match="record"):
        parse_record(data, "record")
