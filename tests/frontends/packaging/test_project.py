import pytest

from buildaudit.frontends.packaging.project import read_packaging
from buildaudit.model.build import Request
from tests.support import check, write_tree


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "[project]\nname = 'pure'\ndependencies = ['maturin']"),
        ("pyproject.toml", "not even TOML"),
        ("setup.py", "print 'Python 2'"),
    ],
)
def test_a_file_with_nothing_native_has_no_builds(tmp_path, name, text):
    write_tree(tmp_path, {name: text})
    assert read_packaging(str(tmp_path / name), Request()).builds == ()


def test_a_walk_reports_a_cmake_fault_once_and_honours_an_inline_ignore(tmp_path):
    files = {
        "pyproject.toml": "[build-system]\n# buildaudit: ignore[stripped]\n"
        "build-backend = 'scikit_build_core.build'",
        "CMakeLists.txt": "project(a C)\nadd_library(a MODULE a.c)\n"
        "target_link_options(a PRIVATE -s)\ninstall(TARGETS a DESTINATION .)",
        "a.c": "",
    }
    report = check(".", cwd=write_tree(tmp_path, files))
    strips = [(f["path"], f["line"]) for f in report["findings"] if f["rule"] == "stripped"]
    assert (strips, report["suppressed"]) == ([("CMakeLists.txt", 3)], 1)
