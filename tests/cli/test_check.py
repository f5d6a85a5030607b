"""The command line's contract: output, exit statuses and errors."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.engine.projects import SOUND, SOUND_NVCC, app, goal
from tests.support import buildaudit, check, run, write_tree

FORMATS = ["text", "json", "sarif", "github", "html"]
DEVICE_DEBUG = f"ifndef FAST\nFLAGS = {SOUND_NVCC} -G\nendif\n" + goal("app:", "nvcc $(FLAGS) k.cu")


@pytest.fixture
def faulty(tmp_path):
    return write_tree(tmp_path, {"Makefile": DEVICE_DEBUG})


def test_the_text_shows_the_line_the_flag_and_the_fix(faulty):
    lines = buildaudit("check", cwd=faulty).stdout.splitlines()
    assert lines[:11] == [
        "A profile would have: GPU lines yes, host symbols yes, host lines yes, stacks yes; "
        "but it would measure other code (device-debug)",
        "Next: buildaudit check --fix",
        "",
        "error[device-debug]: `-G` turns off the optimisation of GPU code",
        " --> Makefile:2:61",
        "  |",
        "2 | FLAGS = -O2 -g -lineinfo -Xcompiler -fno-omit-frame-pointer -G",
        "  |                                                             ^^",
        "  = build: app (release), reaching app",
        "  = under: ifndef FAST",
        "  = the profile loses: its meaning, since it measures other, much slower GPU code",
    ]
    assert lines[11].startswith("  = help: ") and "`-lineinfo`" in lines[11]
    assert lines[-1] == "Audited 1 build of Makefile (app): 1 error."


@pytest.mark.parametrize("output_format", FORMATS)
def test_the_format_never_changes_the_exit_status(faulty, output_format):
    result = buildaudit("check", "--format", output_format, "-o", "report", cwd=faulty)
    assert (result.returncode, result.stdout) == (1, "")
    assert "device-debug" in (faulty / "report").read_text()


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("", 0),
        ("--fail-on warning", 1),
        ("--fail-on note --exit-zero", 0),
        ("--role profile", 1),
        ("--role profile --ignore no-frame-pointers,stripped", 0),
        ("--role profile -D X:STRING=-fno-omit-frame-pointer", 0),
        ("--role profile --env X=-fno-omit-frame-pointer", 0),
        ("--exit-zero missing", 2),
        ("--select nonsense", 2),
        ("-D nonsense", 2),
        ("--preset nonsense", 2),
        ("--debug-dir missing", 2),
    ],
)
def test_exit_statuses(tmp_path, options, status):
    write_tree(tmp_path, {"Makefile": app(flags="-O2 -g $(X)"), "main.c": ""})
    assert buildaudit("check", *options.split(), cwd=tmp_path).returncode == status


def test_the_callers_environment_changes_nothing(faulty):
    env = {"FAST": "1", "NVCC_APPEND_FLAGS": "-dopt on", "MAKEFLAGS": "FAST=1"}
    assert buildaudit("check", cwd=faulty, env=env).returncode == 1


def test_check_needs_no_tools_and_writes_nothing(faulty):
    before = sorted(faulty.rglob("*"))
    assert buildaudit("check", cwd=faulty, env={"PATH": "/nonexistent"}).returncode == 1
    assert sorted(faulty.rglob("*")) == before


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing", None, "no such file or directory"),
        ("cut", "elf", "cut"),
        ("compile_commands.json", b'[{"file": ', "JSON"),
        ("notes.txt", b"hello\n", "not a build file"),
        ("empty/README", b"", "nothing to audit"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(tmp_path, name, content, cause):
    if content == "elf":
        with open(sys.executable, "rb") as program:
            content = program.read(3000)
    if content is not None:
        write_tree(tmp_path, {name: content})
    named = name.partition("/")[0]
    result = buildaudit("check", named, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"error: {named}")
    assert cause in line


def test_one_bad_input_does_not_hide_the_others(faulty):
    result = buildaudit("check", "--format", "json", ".", "missing", cwd=faulty)
    report = json.loads(result.stdout)
    assert (result.returncode, len(report["findings"]), len(report["errors"])) == (2, 1, 1)


def test_adopting_a_baseline(faulty):
    assert (
        buildaudit(
            "check", "--baseline", "old.json", "--write-baseline", ".", cwd=faulty
        ).returncode
        == 0
    )
    assert (
        check("--baseline", "../old.json", "..", cwd=write_tree(faulty / "sub", {"x": ""}))[
            "suppressed"
        ]
        == 1
    )


@pytest.mark.parametrize(
    ("options", "env", "coloured"),
    [
        ([], {}, False),
        ([], {"FORCE_COLOR": "1"}, True),
        ([], {"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
        (["--color", "always"], {"NO_COLOR": "1"}, True),
    ],
)
def test_colour(faulty, options, env, coloured):
    env = {"FORCE_COLOR": "", "NO_COLOR": "", **env}
    assert ("\x1b[" in buildaudit("check", *options, cwd=faulty, env=env).stdout) == coloured


@pytest.mark.parametrize("command", ["check", "flags"])
def test_escapes_in_paths_and_lines_stay_text(tmp_path, command):
    makefile = goal("app:", f"gcc {SOUND} -s -DX=\x1b[2J main.c")
    write_tree(tmp_path, {os.fsdecode(b"a\x1b]0;\n\xff/Makefile"): makefile})
    printed = buildaudit(command, cwd=tmp_path, env={"FORCE_COLOR": ""}).stdout
    assert r"a\x1b]0;\n\udcff/Makefile" in printed
    assert "\x1b" not in printed


def start(*arguments, cwd, **streams):
    argv = [sys.executable, "-m", "buildaudit", *arguments]
    return subprocess.Popen(argv, cwd=cwd, stderr=subprocess.PIPE, **streams)


def test_a_closed_pipe_ends_quietly(faulty):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("check", cwd=faulty, stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


def test_ctrl_c_ends_quietly(faulty):
    # git is the one program that check waits for, so a stand-in can hold it in mid-run.
    write_tree(faulty, {".git/HEAD": "", ".bin/git": "#!/bin/sh\n: > started\nexec sleep 60\n"})
    (faulty / ".bin/git").chmod(0o755)
    env = {**os.environ, "PATH": f"{faulty / '.bin'}:{os.environ['PATH']}"}
    process = start(
        "check",
        cwd=faulty,
        env=env,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (faulty / "started").exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1].strip(), process.returncode) == (b"", 130)


def test_flags_gives_each_flag_its_line_and_guard(faulty):
    (build,) = json.loads(buildaudit("flags", "--format", "json", cwd=faulty).stdout)["builds"]
    flag = build["commands"][0]["flags"][-1]
    assert (flag["flag"], flag["line"], flag["condition"]) == ("-G", 2, "ifndef FAST")
    assert "Makefile:2, under ifndef FAST" in buildaudit("flags", cwd=faulty).stdout


def test_explain():
    assert "no-lineinfo" in buildaudit("explain").stdout
    assert "nvcc -O3 -G kernel.cu" in buildaudit("explain", "device-debug").stdout
    wrong = buildaudit("explain", "no-line-info")
    assert (wrong.returncode, "did you mean `no-lineinfo`?" in wrong.stderr) == (2, True)


@pytest.mark.parametrize(
    ("typed", "offered"), [("ch", "check"), ("explain device-d", "device-debug")]
)
def test_shell_completion(typed, offered):
    words = ["buildaudit", *typed.split()]
    env = {"COMP_WORDS": " ".join(words), "COMP_CWORD": str(len(words) - 1)}
    result = buildaudit(env={**env, "_BUILDAUDIT_COMPLETE": "bash_complete"})
    assert result.stdout == f"plain,{offered}\n"


def test_the_version_is_printed_without_loading_the_readers():
    script = (
        "import sys, buildaudit.cli.main; print(*(m for m in sys.modules if 'buildaudit' in m))"
    )
    assert len(run(sys.executable, "-c", script).split()) <= 4
    assert buildaudit("--version").stdout.startswith("buildaudit 0.")


def test_many_findings_of_one_rule_get_a_line_each(tmp_path):
    flags = [f"{SOUND} -DN={number} -Wl,--build-id=none" for number in range(13)]
    write_tree(tmp_path, {f"p{n}/Makefile": app(flags=each) for n, each in enumerate(flags)})
    write_tree(tmp_path, {"buildaudit.toml": '[severity]\nno-build-id = "error"'})
    printed = buildaudit("check", cwd=tmp_path).stdout
    assert printed.count("= help:") == 10
    assert all(f"--> p{number}/Makefile:2" in printed for number in range(13))
