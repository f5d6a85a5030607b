"""Build directories that the real Meson set up."""

import shlex

import pytest

from buildaudit.frontends.build_dir.build_directory import read_build_directory
from buildaudit.model.build import Request
from tests.frontends.build_dir.configured import blamed, without_sources
from tests.support import buildaudit, check, need, rules_in, run, write_tree

BUILD_FILE = "src/meson.build"
START = "project('demo', 'c',"
DEFAULTS = "default_options: ['buildtype=release', 'strip=true'])"
SHARED = "shared_library('small', 'a.c', link_args: '-s', version: '1.2.3')"
STRIP = "command: ['strip', '@INPUT@', '-o', '@OUTPUT@'])"
PROJECT = f"""{START}
{DEFAULTS}
# '-s' in a comment is not a second place for it
{SHARED}
app = executable('app', 'main.c', install: true)
executable('opt-in', 'main.c', c_args: '-O0', build_by_default: false)
custom_target('bare', input: app, output: 'app.bare', build_by_default: true,
{STRIP}
"""


def set_up(root, project, *options):
    need("ninja", "cc", "c++", "strip")
    sources = {"src/main.c": "int main(void) { return 0; }", "src/a.c": "int a;"}
    write_tree(root, {BUILD_FILE: project, **sources})
    run("meson", "setup", "build", "src", *options, cwd=root)
    return root


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return set_up(tmp_path_factory.mktemp("meson"), PROJECT, "-Dc_args=-pg")


def test_the_compiles_and_links_are_ninjas(root):
    [build] = read_build_directory(str(root / "build"), Request()).builds
    ours = [[word.text for word in c.words] for c in build.commands if not c.installs]
    theirs = run("ninja", "-t", "commands", cwd=root / "build").splitlines()
    assert ours == [shlex.split(line) for line in theirs]
    assert {command.target for command in build.commands} == {"small", "app", "bare"}


def test_each_way_to_strip_is_traced_to_its_line(root):
    assert blamed(root, "stripped") == [(BUILD_FILE, line) for line in (STRIP, DEFAULTS, SHARED)]


def test_an_option_is_traced_to_the_command_line(root):
    assert blamed(root, "instrumented") == [("build/meson-private/cmd_line.txt", "c_args = -pg")]


def test_a_missing_flag_belongs_to_the_project(root):
    assert blamed(root, "no-debug-info") == [(BUILD_FILE, START)]


def test_without_its_sources_the_generated_lines_are_named(root, tmp_path):
    strips = blamed(without_sources(root, tmp_path), "instrumented")
    assert strips == [("build/meson-private/cmd_line.txt", "c_args = -pg")]
    findings = check("build", cwd=tmp_path)["findings"]
    assert [f["path"] for f in findings if f["rule"] == "stripped"] == ["build/build.ninja"] * 3


def test_a_database_beside_it_says_where_the_rest_is(root):
    report = check("build/compile_commands.json", cwd=root)
    assert "stripped" not in rules_in(report)
    assert "name its directory" in report["unknown"][0]["reason"]


@pytest.mark.parametrize(
    ("option", "role"),
    [
        ("-Dbuildtype=debug", "debug"),
        ("-Dbuildtype=debugoptimized", "release"),
        ("-Doptimization=3", "release"),
    ],
)
def test_the_build_type_sets_the_role(tmp_path, option, role):
    set_up(tmp_path, "project('demo', 'c')\nexecutable('app', 'main.c')", option)
    assert check("build", cwd=tmp_path)["builds"][0]["role"] == role


def test_damaged_records_are_refused(root, tmp_path):
    write_tree(without_sources(root, tmp_path), {"build/meson-info/intro-targets.json": "[{"})
    result = buildaudit("check", "build", cwd=tmp_path)
    assert result.returncode == 2
    assert "intro-targets.json: not the JSON that Meson writes" in result.stderr


@pytest.mark.parametrize(
    ("rule", "options", "named"),
    [
        ("unoptimized", (), "`buildtype`"),
        ("unoptimized", ("-Dbuildtype=release", "-Dc_args=-O0"), "`c_args`"),
        ("no-frame-pointers", ("-Dbuildtype=release", "-Dc_args=-w"), "-Dc_args=-w -fno"),
        (
            "instrumented",
            ("-Dbuildtype=release", "-Db_sanitize=address", "-Db_lundef=false"),
            "`b_sanitize`",
        ),
    ],
)
def test_the_option_is_named_and_the_advised_command_mends_it(tmp_path, rule, options, named):
    set_up(tmp_path, "project('demo', 'c')\nexecutable('app', 'main.c')", *options)
    [finding] = check("build", "--select", rule, cwd=tmp_path)["findings"]
    assert named in finding["message"] + finding["help"]
    command = next(part for part in finding["help"].split("`") if part.startswith("meson"))
    run(*shlex.split(command), cwd=tmp_path)
    run("ninja", "-C", "build", cwd=tmp_path)
    assert check("build", "--select", rule, cwd=tmp_path)["findings"] == []
