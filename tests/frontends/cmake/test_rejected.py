"""Files that cmake rejects are refused, and those that it takes are read."""

import json
import subprocess

import pytest

from buildaudit.errors import InputError
from buildaudit.frontends.cmake.presets import read_presets
from tests.frontends.cmake.reading import read, word_of
from tests.support import need, write_tree

START = "cmake_minimum_required(VERSION 3.25)\nproject(p NONE)\nadd_library(app INTERFACE)\n"


def cmake_accepts(*arguments):
    return subprocess.run([need("cmake-4"), *arguments], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("target_link_options(app INTERFACE\u00a0-s)", "expected PRIVATE"),
        ("target_compile_options(${PROJECT_NAME} -G)", "expected PRIVATE"),
        ("target_link_option(app INTERFACE -s)", "did you mean `target_link_options`"),
        ("if(A B)\nendif()", "malformed"),
        ("set(a 1) set(b 2)", "a line of its own"),
        ("set(a ${b)", "never closed"),
    ],
)
def test_a_list_file(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"CMakeLists.txt:4: .*{cause}"):
        read(tmp_path, text, head=START)
    need("make")
    assert not cmake_accepts("-S", tmp_path, "-B", tmp_path / "binary")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("if(UNIX)\ntarget_link_options(app -s)\nendif()", "make no sense"),
        ("target_link_options(ap INTERFACE -s)", "`ap` was not found"),
        ("add_link_options(\u2013s)", "a dash"),
        ("find_package(X)\ntarget_link_option(app INTERFACE -s)", None),
    ],
)
def test_a_mistake_that_an_assumption_could_explain_is_unknown(tmp_path, text, reason):
    reasons = [unknown.reason for unknown in read(tmp_path, text, head=START).unknowns]
    assert reason in reasons[0] if reason else not reasons


def preset(version=3, **fields):
    return {"version": version, "configurePresets": [{"name": "a", **fields}]}


@pytest.mark.parametrize(
    "document",
    [
        preset(),
        preset(3.0),
        preset(13, cacheVariables={"A": {"type": "BOOL", "value": True}, "B": None}),
        preset(10, cacheVariables={"A": "${dollar}{x}"}, **{"$comment": ["why"]}),
        preset(binaryDir="$vendor{ide.out}"),
        preset(cacheVariable={}),
        preset(cacheVariables={"A": 1}),
        preset(environment={"A": True}),
        preset(binaryDir="${sourcedir}/b"),
        preset(generator=3),
        preset(6, trace={"mode": "on"}),
        {"configurePresets": []},
        {"version": "3"},
        {**preset(), "buildPresets": [{"name": "a", "configurePreset": "b"}]},
        {"version": 3, "configurePreset": []},
        {"version": 3, "include": []},
        {**preset(), "buildPresets": [{"name": "a", "configurePreset": "a", "target": "x"}]},
    ],
    ids=json.dumps,
)
def test_presets_are_refused_exactly_when_cmake_refuses_them(tmp_path, document):
    write_tree(tmp_path, {"CMakePresets.json": json.dumps(document), "CMakeLists.txt": START})
    if cmake_accepts("-S", tmp_path, "--list-presets"):
        assert [each.name for each in read_presets(str(tmp_path), {})] == ["a"]
    else:
        with pytest.raises(InputError, match=r"CMakePresets\.json:1: "):
            read_presets(str(tmp_path), {})


def test_a_newer_version_is_unknown_and_read_as_far_as_it_can_be(tmp_path):
    document = preset(99, novelty=1, cacheVariables={"CMAKE_EXE_LINKER_FLAGS": "-s"})
    document["configurePresets"].append({"name": "b", "binaryDir": "${novelty}"})
    project = read(tmp_path, "add_executable(app a.c)", {"CMakePresets.json": json.dumps(document)})
    assert "version 99" in project.unknowns[0].reason
    assert word_of(project.builds[1], "-s")
    assert "newer cmake" in project.skipped[0].reason
