import pytest
from pybind11.setup_helpers import Pybind11Extension

from buildaudit.errors import InputError
from buildaudit.frontends.packaging.project import read_packaging
from buildaudit.model.build import Request
from tests.frontends.packaging.audited import audited
from tests.support import write_tree

IMPORT = "import os\nfrom pybind11.setup_helpers import Pybind11Extension\n"
CALL = 'module = Pybind11Extension("fast", ["fast.cpp"]{})'


def without_lines(root, script, **options):
    return audited(root, {"setup.py": IMPORT + script}, "no-debug-info", **options)


@pytest.mark.parametrize(
    ("extra", "env"),
    [([], {}), (["-O3"], {}), (["-g"], {}), ([], {"CFLAGS": "-g"}), ([], {"CPPFLAGS": "-g1"})],
)
def test_g0_wins_when_it_does_in_pybind11(tmp_path, monkeypatch, extra, env):
    for name in ("CFLAGS", "CPPFLAGS"):
        monkeypatch.setenv(name, env.get(name, ""))
    flags = Pybind11Extension("fast", [], extra_compile_args=list(extra)).extra_compile_args
    wins = [flag for flag in flags if flag.startswith("-g")][-1:] == ["-g0"]
    call = CALL.format(f", extra_compile_args={extra}")
    assert without_lines(tmp_path, call, env=env)[0] == [call] * wins


def test_it_is_found_under_another_name_and_never_run(tmp_path):
    script = (
        "from pybind11.setup_helpers import Pybind11Extension as E\nopen('ran', 'w')\nE('a', [])"
    )
    lines, report = without_lines(tmp_path, script)
    assert lines == ["E('a', [])"]
    assert [finding.rule for finding in report.findings] == ["no-debug-info"]
    assert not list(tmp_path.glob("ran"))


@pytest.mark.parametrize(
    "script",
    [
        "flags = []\nif os.getenv('D'):\n    flags.append('-g')\n"
        + CALL.format(", extra_compile_args=flags"),
        "os.environ['CFLAGS'] = '-O2 -g'\n" + CALL.format(""),
        CALL.format("") + "\nmodule.extra_compile_args.remove('-g0')",
    ],
)
def test_a_debug_flag_that_may_arrive_makes_it_unknown(tmp_path, script):
    lines, report = without_lines(tmp_path, script)
    assert lines == []
    assert any("not judged: no-debug-info" in remark.reason for remark in report.unknown)


def test_flags_are_followed_through_constants(tmp_path):
    script = "SMALL = [\n'-s']\n" + CALL.format(", extra_link_args=['-lm', *SMALL] + other()")
    assert audited(tmp_path, {"setup.py": IMPORT + script})[0] == ["'-s']"]


@pytest.mark.parametrize(
    "script", ["print 'two'", "(" * 500, "x = " + "-" * 100_000 + "1"], ids=len
)
def test_a_script_that_cannot_be_parsed_is_refused(tmp_path, script):
    write_tree(tmp_path, {"setup.py": IMPORT + script})
    with pytest.raises(InputError):
        read_packaging(str(tmp_path / "setup.py"), Request())
