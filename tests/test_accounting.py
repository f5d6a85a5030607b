"""All that a walk sees is audited, unknown or skipped; and a run loses nothing and never hangs."""

import json
import os
import subprocess
import sys

import pytest

from tests.engine.projects import app, cmake, goal
from tests.support import buildaudit, check, need, run, write_tree

COMMAND = f"{sys.executable} -m buildaudit"


def shell(script, cwd):
    need("bash")
    return subprocess.run(["bash", "-c", script], cwd=cwd, capture_output=True, text=True)


def test_every_build_file_is_audited_or_listed(tmp_path):
    files = cmake("C", "add_executable(a main.c)", "if(WITH_X)", "add_subdirectory(x)", "endif()")
    unaudited = {
        "x/CMakeLists.txt": "add_library(x x.c)",
        "paper/Makefile": goal("paper.pdf:", "pdflatex paper"),
        "twin/Makefile": app(),
        "bazel/BUILD.bazel": "",
        "meson/meson.build": "",
        "old/Makefile": app(),
    }
    others = {"twin/GNUmakefile": app(), "third_party/z/Makefile": app(), "meson/a/meson.build": ""}
    write_tree(tmp_path, {**files, **unaudited, **others, "buildaudit.toml": 'exclude = ["old/*"]'})
    report = check(cwd=tmp_path)
    assert {each["path"] for each in report["builds"]} == {"CMakeLists.txt", "twin/GNUmakefile"}
    assert {each["path"] for each in report["skipped"]} == {*unaudited, "third_party"}
    summary = buildaudit("check", cwd=tmp_path).stdout
    assert f"{len(report['skipped'])} skipped" in summary
    assert "Bazel" not in summary
    assert "skipped: bazel/BUILD.bazel: Bazel" in buildaudit("check", "-v", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    "files", [{"meson.build": ""}, {"Makefile": goal("all:", "$(shell ./which) a.c -o a")}, {}]
)
def test_auditing_nothing_is_trouble_except_for_a_hook(tmp_path, files):
    write_tree(tmp_path, files)
    result = buildaudit("check", "--format", "json", cwd=tmp_path)
    has_builds = bool(json.loads(result.stdout)["builds"])
    assert result.returncode == (0 if has_builds else 2)
    assert buildaudit("check", "--allow-empty", cwd=tmp_path).returncode == 0


@pytest.fixture
def with_stripped_binary(tmp_path):
    write_tree(tmp_path, {"Makefile": app(), "main.c": "int main() {}"})
    run("git", "init", cwd=tmp_path)
    run("git", "add", ".", cwd=tmp_path)
    run("gcc", "-s", "main.c", "-o", "tool", cwd=tmp_path)
    return tmp_path


def test_a_hook_is_not_blocked_by_an_untracked_binary(with_stripped_binary):
    assert buildaudit("check", cwd=with_stripped_binary).returncode == 1
    assert buildaudit("check", "--tracked-only", cwd=with_stripped_binary).returncode == 0
    run("git", "add", "tool", cwd=with_stripped_binary)
    assert buildaudit("check", "--tracked-only", cwd=with_stripped_binary).returncode == 1


def test_a_git_that_refuses_the_checkout_is_reported(with_stripped_binary):
    env = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    result = buildaudit("check", cwd=with_stripped_binary, env=env | {"GIT_CONFIG_NOSYSTEM": "1"})
    assert "git could not say what it ignores" in result.stdout


def test_a_very_deep_tree(tmp_path):
    script = f"""mkdir -p $(printf 'd/%.0s' {{1..1200}}) && cd $_ && cp {tmp_path}/M Makefile
        cd {tmp_path} && {COMMAND} check; status=$?; rm -rf d; exit $status"""
    write_tree(tmp_path, {"M": app(flags="-O2 -s")})
    result = shell(script, tmp_path)
    assert (result.returncode, result.stderr) == (1, "")


@pytest.mark.parametrize("target", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "log"])
@pytest.mark.parametrize("redirection", [">", ">>"])
def test_a_report_to_a_redirected_stream_joins_the_log(tmp_path, target, redirection):
    write_tree(tmp_path, {"Makefile": app()})
    shell(
        f"{{ echo before; {COMMAND} check -o {target}; echo after; }} {redirection} log", tmp_path
    )
    first, *report, last = (tmp_path / "log").read_text().splitlines()
    assert (first, last) == ("before", "after")
    assert "no findings" in report[-1]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("absent 2>/dev/full", 2), (">/dev/full", 2), ("-o report >&-", 0), ("absent 2>&-", 2)],
)
def test_full_and_closed_streams(tmp_path, arguments, status):
    write_tree(tmp_path, {"Makefile": app()})
    result = shell(f"{COMMAND} check {arguments}", tmp_path)
    assert result.returncode == status
    assert "bug" not in result.stderr


@pytest.mark.parametrize("command", ["split", "verify", "doctor", "generate"])
def test_a_command_that_needs_linux_says_so(command):
    program = "import sys, buildaudit.cli.main as cli; sys.platform = 'darwin'; cli.main()"
    result = shell(f'{sys.executable} -c "{program}" {command} --any file', None)
    assert (result.returncode, result.stderr) == (2, f"error: `buildaudit {command}` needs Linux\n")
