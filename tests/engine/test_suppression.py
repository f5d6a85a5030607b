"""Config files, inline ignores and baselines."""

import json

import pytest

from buildaudit import BuildauditError
from buildaudit.engine.baseline import write_baseline
from tests.engine.projects import SOUND, app, cmake, goal, summary
from tests.support import REPOSITORY, run, write_tree

STRIPPED = app(flags=f"{SOUND} -s")
NO_POINTERS = app(flags="-O2 -g")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ('ignore = ["no-frame-pointers"]', None),
        ('select = ["stripped"]', None),
        ('[severity]\nno-frame-pointers = "note"', "note"),
        ('[severity]\nno-frame-pointers = { profile = "note" }', "warning"),
        ('[roles.builds]\n"a*" = "profile"', "error"),
        ('[roles.paths]\n"sub/**" = "profile"', "error"),
        ('[roles.paths]\nother = "profile"', "warning"),
        ('[per-path-ignores]\n"**/Makefile" = ["no-frame-pointers"]', None),
        ('[per-path-ignores]\n"/Makefile" = ["no-frame-pointers"]', "warning"),
        ('[defines]\nEXTRA = "-fno-omit-frame-pointer"', None),
        ('[env]\nEXTRA = "-fno-omit-frame-pointer"', None),
        ('exclude = ["sub"]', None),
    ],
)
def test_config(audit, config, expected):
    makefile = goal("app:", "gcc -O2 -g $(EXTRA) ../main.c -o app")
    files = {"sub/Makefile": makefile, "sound/Makefile": app(), "buildaudit.toml": config}
    assert [finding.severity for finding in audit(files).findings] == [expected] * bool(expected)


def test_which_config_applies(audit):
    shared = {"Makefile": STRIPPED, "pyproject.toml": '[tool.buildaudit]\nignore = ["stripped"]'}
    assert not audit(shared).findings
    assert audit(isolated=True).findings
    assert audit(select=["stripped"]).findings
    assert audit({"buildaudit.toml": ""}).findings


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("ignroe = []", "unknown key `ignroe` in the config; did you mean `ignore`"),
        ('ignore = ["striped"]', "unknown rule `striped` in ignore; did you mean `stripped`"),
        ('ignore = "stripped"', "ignore must be a list of strings"),
        ('[severity]\nstripped = "warn"', "did you mean `warning`"),
        ('[roles.builds]\nx = "profiling"', "did you mean `profile`"),
        ("[defines]\nGPU = true", "defines.GPU must be a string"),
        ('arch = ["hopper"]', "`hopper` is not a GPU architecture"),
        ("ignore = [", "not valid TOML"),
    ],
)
def test_a_wrong_config_is_named(audit, config, message):
    with pytest.raises(BuildauditError, match=f"buildaudit.toml: .*{message}"):
        audit({"Makefile": STRIPPED, "buildaudit.toml": config})


@pytest.mark.parametrize(
    "files",
    [
        "L = -s # buildaudit: ignore[stripped] too large\n" + app(flags=f"{SOUND} $(L)"),
        "# buildaudit: ignore[stripped]\n# why\nL = -lm \\\n  -s\n" + app(flags=f"{SOUND} $(L)"),
        app("@# buildaudit: ignore[stripped]", "strip app"),
        cmake(
            "C",
            "# buildaudit: ignore[stripped]",
            "add_link_options(",
            "  -s)",
            "add_executable(a main.c)",
        ),
    ],
)
def test_inline_ignores(audit, files):
    report = audit(files, select=["stripped", "unused-ignore"])
    assert (report.findings, report.suppressed) == ((), 1)


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        ("ignore[stripped]", "no `stripped` finding here"),
        ("ignore[striped]", "did you mean `stripped`"),
        ("ignore", "names no rule"),
    ],
)
def test_an_ignore_that_hides_nothing_is_reported(audit, comment, message):
    report = audit(f"# buildaudit: {comment}\nA = 1\n{STRIPPED}")
    assert summary(report) == [("stripped", "error", 4), ("unused-ignore", "warning", 1)]
    assert message in report.findings[1].message


def test_an_ignore_for_a_rule_that_did_not_run_is_left_alone(audit):
    assert not audit(f"# buildaudit: ignore[stripped]\n{app()}", ignore=["stripped"]).findings


def test_a_baseline_survives_moved_lines_and_catches_a_second_fault(audit):
    write_baseline("accepted.json", audit(STRIPPED).findings)
    second = goal("tool: main.c", f"gcc {SOUND} -s main.c -o tool")
    report = audit(f"all: tool app\n{second}{STRIPPED}", baseline="accepted.json")
    assert (summary(report), report.suppressed) == ([("stripped", "error", 3)], 1)


def test_a_baseline_survives_a_new_version_of_a_binary(audit, tmp_path):
    def release(version):
        write_tree(tmp_path, {"lib.c": f"int f(void) {{ return {version}; }}", "dist/.keep": ""})
        run("gcc", "-shared", "-s", "lib.c", "-o", f"dist/libf.so.1.{version}", cwd=tmp_path)

    release(1)
    write_baseline("accepted.json", audit(paths="dist").findings)
    (tmp_path / "dist/libf.so.1.1").unlink()
    release(2)
    report = audit(paths="dist", baseline="accepted.json")
    assert not report.findings
    assert report.suppressed


def test_a_baseline_of_format_1_still_opens(audit):
    stored = (REPOSITORY / "tests/engine/baseline-1.json").read_text()
    files = {"Makefile": STRIPPED, "b.json": stored, "buildaudit.toml": 'baseline = "b.json"'}
    report = audit(files)
    assert (report.findings, report.suppressed) == ((), 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a baseline"),
        (json.dumps({"schema": 2, "tool": "buildaudit"}), "format 2"),
    ],
)
def test_what_is_not_our_baseline_is_neither_used_nor_replaced(audit, tmp_path, content, message):
    with pytest.raises(BuildauditError, match=message):
        audit({"Makefile": NO_POINTERS, "b.json": content}, baseline="b.json")
    with pytest.raises(BuildauditError, match=message):
        write_baseline("b.json", [])
    assert (tmp_path / "b.json").read_text() == content


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_config_opens_however_format_1_let_it_be_saved(audit, encoding, line_end):
    text = f'# café{line_end}ignore = ["stripped"]{line_end}'
    assert not audit({"Makefile": STRIPPED, "buildaudit.toml": text.encode(encoding)}).findings
