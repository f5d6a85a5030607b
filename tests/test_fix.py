"""`check --fix` and `--diff`. Each reader's own edits are tested with that reader."""

import json
import os

import pytest

from buildaudit import changes
from buildaudit.errors import InputError
from buildaudit.model.generation import Change
from tests.engine.projects import SOUND_NVCC, app, goal
from tests.support import buildaudit, check, rules_in, run, write_tree

KERNEL = goal("app:", "nvcc -O2 -g -Xcompiler -fno-omit-frame-pointer $(FLAGS) k.cu -o app")


def fixed(root, makefile, *options):
    write_tree(root, {"Makefile": makefile})
    result = buildaudit("check", "--fix", *options, cwd=root)
    return result, (root / "Makefile").read_bytes()


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("head", [b"", b"\xef\xbb\xbf", b"# J\xf6rg\n", "# é\n".encode()])
def test_every_other_byte_stays_and_the_patch_does_the_same(tmp_path, head, line_end):
    before = (head + b"FLAGS = -DNAME=\xc3\xa9 -G\n" + KERNEL.encode()).replace(b"\n", line_end)
    before = before.removesuffix(line_end)
    write_tree(tmp_path, {"Makefile": before})
    assert buildaudit("check", "--diff", "-o", "fix.patch", cwd=tmp_path).returncode == 1
    assert (tmp_path / "Makefile").read_bytes() == before
    run("git", "apply", "fix.patch", cwd=tmp_path)
    patched = (tmp_path / "Makefile").read_bytes()

    result, after = fixed(tmp_path, before)
    assert after == patched == before.replace(b"-G", b"-lineinfo")
    assert result.returncode == 0
    assert "ships in the binary" in result.stdout and "buildaudit generate" in result.stdout
    again = buildaudit("check", "--fix", "--diff", cwd=tmp_path)
    assert (again.returncode, again.stdout) == (0, "")


def test_host_code_changes_only_on_request(tmp_path):
    makefile = "FLAGS = -O0\n" + app(flags="$(FLAGS)")
    assert fixed(tmp_path, makefile)[1] == makefile.encode()
    fixed(tmp_path, makefile, "--unsafe-fixes")
    assert not check(cwd=tmp_path)["findings"]  # frame pointers too, which only -O2 came to need


def test_stripping_is_never_removed(tmp_path):
    makefile = app(flags="-O2 -g -fno-omit-frame-pointer -s")
    for role in ("release", "profile"):
        result, after = fixed(tmp_path, makefile, "--unsafe-fixes", "--role", role)
        assert (result.returncode, after) == (1, makefile.encode())


def test_a_debug_goal_never_loses_its_flag(tmp_path):
    shared = f"FLAGS = {SOUND_NVCC} -G\n"
    goals = goal("app:", "nvcc $(FLAGS) k.cu -o app") + goal("debug:", "nvcc $(FLAGS) k.cu -o d")
    fixed(tmp_path, shared + goals)
    assert "-G" in run("make", "-n", "debug", cwd=tmp_path).split()


@pytest.mark.parametrize("directory", ["examples", "third_party"])
def test_code_that_is_not_the_projects_own_is_left_alone(tmp_path, directory):
    theirs = "FLAGS = -G\n" + KERNEL
    write_tree(tmp_path, {f"{directory}/Makefile": theirs})
    fixed(tmp_path, app("$(MAKE) -C third_party" if directory == "third_party" else "true"))
    assert (tmp_path / directory / "Makefile").read_text() == theirs


def test_an_ignored_finding_is_left_alone(tmp_path):
    makefile = "# buildaudit: ignore[device-debug]\nFLAGS = -G\n" + KERNEL
    assert fixed(tmp_path, makefile)[1] == makefile.encode()


def test_a_merged_finding_is_fixed_in_every_place(tmp_path):
    write_tree(tmp_path, {f"step{n}/Makefile": "FLAGS = -G\n" + KERNEL for n in range(3)})
    assert buildaudit("check", "--fix", cwd=tmp_path).returncode == 0
    assert not rules_in(check(cwd=tmp_path))


def test_sarif_holds_the_edit(tmp_path):
    write_tree(tmp_path, {"Makefile": "FLAGS = -G\n" + KERNEL})
    log = json.loads(buildaudit("check", "--format", "sarif", cwd=tmp_path).stdout)
    (result,) = log["runs"][0]["results"]
    (change,) = result["fixes"][0]["artifactChanges"]
    region = {"startLine": 1, "startColumn": 9, "endLine": 1, "endColumn": 11}
    assert change["artifactLocation"]["uri"] == "Makefile"
    assert change["replacements"] == [
        {"deletedRegion": region, "insertedContent": {"text": "-lineinfo"}}
    ]


@pytest.mark.parametrize("last", [Change("b/c/d", None, b""), Change("b", b"stale", b"")])
def test_all_files_are_written_or_none(tmp_path, last):
    write_tree(tmp_path, {"a": "old", "b": "a file"})
    planned = [Change("a", b"old", b"new"), Change("new/deep/file", None, b"text"), last]
    with pytest.raises(InputError):
        changes.write_all([each._replace(path=str(tmp_path / each.path)) for each in planned])
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]
    assert (tmp_path / "a").read_text() == "old"


def test_the_release_build_stays_as_it_is_where_a_profiling_build_can_be_mended(tmp_path):
    makefile = "FLAGS = -O3\n" + KERNEL + "profile: app\n"
    assert fixed(tmp_path, makefile)[0].returncode == 0
    assert "-lineinfo" in run("make", "-n", "profile", cwd=tmp_path)
    assert "-lineinfo" not in run("make", "-n", cwd=tmp_path)
