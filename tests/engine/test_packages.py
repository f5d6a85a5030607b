"""The gate on wheels: one finding for a cause, bundled libraries, and baselines across tags."""

import zipfile

import pytest

from buildaudit.engine.baseline import _Key, _without_tags
from tests.support import REPOSITORY, buildaudit, run, write_tree

OLD = "dist/demo-1.0-cp311-cp311-manylinux_2_17_x86_64.whl"
NEW = "dist/demo-1.1-cp313-cp313t-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl"


@pytest.fixture(scope="module")
def stripped_library(tmp_path_factory):
    root = write_tree(tmp_path_factory.mktemp("library"), {"f.c": "int f(int n) { return n + 1; }"})
    run("gcc", "-O2", "-shared", "-fPIC", "-s", "f.c", "-o", "f.so", cwd=root)
    return (root / "f.so").read_bytes()


@pytest.fixture
def wheel(tmp_path, stripped_library):
    def write(path, *members):
        (tmp_path / "dist").mkdir(exist_ok=True)
        with zipfile.ZipFile(tmp_path / path, "w") as archive:
            for member in members:
                archive.writestr(member, stripped_library)

    return write


def test_one_finding_lists_the_members_and_bundled_libraries_are_a_note(audit, wheel):
    own = ["demo/a.so", "demo/b.so", "demo/tests/c.so"]
    wheel(OLD, *own, "demo.libs/libz-0a1b2c3d.so.1", "demo/.libs/libm.so")
    error, note = audit(paths="dist", select=["stripped"]).findings
    assert [error.path, *(each.path for each in error.also)] == [f"{OLD}!{name}" for name in own]
    assert (error.severity, note.severity, note.scope, len(note.also)) == (
        "error",
        "note",
        "vendored",
        1,
    )


def test_a_baseline_of_format_1_survives_new_tags_and_catches_a_new_member(audit, wheel):
    stored = REPOSITORY / "tests/engine/baseline-1-wheel.json"
    wheel(OLD, "demo/a.cpython-311-x86_64-linux-gnu.so", "demo/b.abi3.so")
    wheel(NEW, "demo/a.cpython-313t-aarch64-linux-gnu.so", "demo/b.abi3.so", "demo/new.so")
    report = audit({"b.json": stored.read_text()}, paths="dist", baseline="b.json")
    assert [(each.path, each.also) for each in report.findings] == [(f"{NEW}!demo/new.so", ())]


def test_a_written_baseline_accepts_every_member(tmp_path, wheel):
    wheel(OLD, "demo/a.so", "demo/b.so")
    buildaudit("check", "dist", "--write-baseline", "b.json", cwd=tmp_path)
    assert buildaudit("check", "dist", "--baseline", "b.json", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("tool_1.2-1_amd64.deb!usr/bin/t", "tool_1.3-2_arm64.deb!usr/bin/t", True),
        ("tool-*-1.el8.x86_64.rpm!usr/bin/t", "tool-*-2.el9.x86_64.rpm!usr/bin/t", True),
        ("tool-*-1.el8.x86_64.rpm!usr/bin/t", "tool-libs-*-1.el8.x86_64.rpm!usr/bin/t", False),
        (
            "p-*-py311h1_0.conda!lib/python3.11/e.so",
            "p-*-py312h2_1.conda!lib/python3.12/e.so",
            True,
        ),
        ("a-*-cp311-cp311-win_amd64.whl!a/e.cp311-win_amd64.pyd", "a-*-x-y-z.whl!a/e.pyd", True),
        ("a-*-py3-none-any.whl!e.so", "b-*-py3-none-any.whl!e.so", False),
        ("my-lib-*-py311h1_0.conda!e.so", "my-app-*-py311h1_0.conda!e.so", False),
    ],
)
def test_which_paths_a_baseline_takes_for_the_same(first, second, same):
    keys = {_without_tags(_Key("stripped", path, "release", "")) for path in (first, second)}
    assert (len(keys) == 1) == same
