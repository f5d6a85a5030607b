"""CONTRIBUTING's recipes, followed in a copy of the package."""

import json
import shutil

import pytest

from tests.support import REPOSITORY, buildaudit, write_tree

PREDICATE = """
from buildaudit.engine.results import blame

def fast_math(build, context):
    for step in build.compilations:
        for option in step.options.driver:
            if option.spelling == "-ffast-math":
                yield blame(option, step.command, "changes results")
"""
READER = """
import os
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Build, Command, Project, Word
from buildaudit.model.place import Location

def read(path, request):
    place = Location(path, 1)
    words = tuple(Word(text, place) for text in filesystem.read_text(path).split())
    command = Command(words, os.path.dirname(path), place, "app")
    return Project(path, "oneline", (Build("all", place, (command,), default=True),))
"""
COMMAND = """
import click

@click.command("hello")
def command():
    click.echo("hello")
    return 1
"""


@pytest.fixture
def checkout(tmp_path):
    """`python -m buildaudit` runs the copy, since it is in the working directory."""
    for name in ("buildaudit", "rules"):
        shutil.copytree(REPOSITORY / name, tmp_path / name)
    return tmp_path


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def findings(checkout, *arguments):
    result = buildaudit("check", "--format", "json", "project", *arguments, cwd=checkout)
    return [(each["rule"], each["line"]) for each in json.loads(result.stdout)["findings"]]


@pytest.mark.parametrize("original", ["no-lineinfo", "stripped", "instrumented"])
def test_a_rule(checkout, original):
    makefile = "all profile:\n\tnvcc -O2 -Xcompiler -Wall -ffast-math k.cu -o $@\n"
    write_tree(checkout, {"buildaudit/engine/maths.py": PREDICATE, "project/Makefile": makefile})
    rule = shutil.copy(checkout / f"rules/{original}.toml", checkout / "rules/fast-math.toml")
    replace(rule, 'in-builds = "', 'in-builds = "maths.fast_math" # "')
    assert findings(checkout, "--select", "fast-math") == [("fast-math", 2)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("in-builds", "in-build", "did you mean `in-builds`?"),
        ("flag_checks.no_lineinfo", "flag_checks.nothing", "has no attribute 'nothing'"),
        ('applies-to = "device"', "", "unknown applies-to"),
        ('"warning"', '"warn"', "did you mean `warning`?"),
    ],
)
def test_a_mistake_in_a_rule_file_is_named(checkout, old, new, cause):
    replace(checkout / "rules/no-lineinfo.toml", old, new)
    result = buildaudit("explain", cwd=checkout)
    assert result.returncode == 2
    assert "no-lineinfo.toml: not a valid rule" in result.stderr
    assert cause in result.stderr


def test_a_reader(checkout):
    files = {"buildaudit/frontends/oneline/project.py": READER, "project/ONELINE": "cc -s a.c"}
    write_tree(checkout, files)
    entry = 'BuildReader("oneline", "oneline.project:read", file_names=("ONELINE",)),'
    replace(checkout / "buildaudit/frontends/registry.py", "READERS = (", f"READERS = ({entry}")
    assert findings(checkout, "--select", "stripped") == [("stripped", 1)]


def test_a_command(checkout):
    write_tree(checkout, {"buildaudit/cli/hello.py": COMMAND})
    replace(checkout / "buildaudit/cli/main.py", "COMMANDS = (", 'COMMANDS = ("hello",')
    result = buildaudit("hello", cwd=checkout)
    assert (result.returncode, result.stdout) == (1, "hello\n")
