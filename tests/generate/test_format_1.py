"""A project that an earlier release generated in still checks, builds and regenerates."""

import shutil
from pathlib import Path

import pytest

from tests.generate.projects import build_preset, copy_in, generate, is_profilable
from tests.support import check, run

pytestmark = pytest.mark.usefixtures("build_tools")


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "project")


def assert_both_builds_work(root):
    report = check(".", cwd=root)
    assert (report["findings"], report["unknown"]) == ([], [])
    build_preset(root)
    run("make", "profile", cwd=root)
    assert is_profilable(root / "build-profile/app")
    assert is_profilable(copy_in(root, "build-profile-make") / "app")
    assert not check("--role", "profile", "build-profile", cwd=root)["findings"]


def test_the_files_work_as_they_are(project):
    assert_both_builds_work(project)


def test_regenerating_keeps_the_names_and_the_layout(project):
    result = generate(project)
    assert result["notes"] == []
    assert [(b["directory"], b["split_command"].split()[-1]) for b in result["builds"]] == [
        ("build-profile", "profile-split"),
        ("build-profile-make", "profile-split"),
    ]
    assert not generate(project)["changes"]
    assert_both_builds_work(project)
