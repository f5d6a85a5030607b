"""Which builds a project gives: build types, GPU switches, presets and goals."""

import json

import pytest

from buildaudit.errors import InputError, UsageError
from buildaudit.frontends.cmake import project as project_module
from buildaudit.frontends.cmake import sampling
from tests.frontends.cmake.reading import APP, names, place, read, texts, word_of
from tests.support import check

HOST = "cmake_minimum_required(VERSION 3.25)\nproject(p CXX)\n"
IF_UNSET = "if(NOT CMAKE_BUILD_TYPE)\nset(CMAKE_BUILD_TYPE {})\nendif()\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ["Release"]),
        (IF_UNSET.format("RelWithDebInfo"), ["RelWithDebInfo"]),
        (IF_UNSET.format("Debug"), ["Debug", "Release"]),
        ("set(CMAKE_BUILD_TYPE Debug)\nset(CMAKE_CXX_FLAGS_RELEASE -O2)", ["Debug"]),
        ("set(CMAKE_CXX_FLAGS_PROFILE -O3)\nset(CMAKE_CXX_FLAGS_SAVED -w)", ["Release", "Profile"]),
        ('set(l CXX)\nset(CMAKE_${l}_FLAGS_PROFILE -g CACHE STRING "")', ["Release", "Profile"]),
        (
            'string(TOLOWER "${CMAKE_BUILD_TYPE}" t)\nif(t STREQUAL "profile")\nendif()',
            ["Release", "profile"],
        ),
        ('if(DOCS_BUILD_TYPE STREQUAL "Profile")\nendif()', ["Release"]),
        ("add_compile_options($<$<CONFIG:MinSizeRel,Debug>:-w>)", ["Release", "MinSizeRel"]),
        ('if(CMAKE_BUILD_TYPE MATCHES "Rel|Coverage|ClangTidy")\nendif()', ["Release"]),
        (
            "if(CMAKE_BUILD_TYPE STREQUAL RelWithDebInfo)\nmessage(FATAL_ERROR no)\nendif()",
            ["Release"],
        ),
    ],
)
def test_build_types(tmp_path, text, expected):
    project = read(tmp_path, text + APP)
    assert names(project) == expected
    assert [build.default for build in project.builds] == [True] + [False] * (len(expected) - 1)


def test_asking_for_a_build_type(tmp_path):
    debug = {"CMAKE_BUILD_TYPE:STRING": "Debug"}
    assert names(read(tmp_path, APP, defines=debug)) == ["Debug"]
    assert names(read(tmp_path, "set(CMAKE_BUILD_TYPE Release)" + APP, defines=debug)) == [
        "Release"
    ]
    release, debugging = read(tmp_path, APP, every_build=True).builds
    assert texts(release.commands[0])[1:3] == ["-O3", "-DNDEBUG"]
    assert texts(debugging.commands[0])[1:3] == ["-g", "-c"]


@pytest.mark.parametrize(
    ("switch", "setting"),
    [
        ('option(WITH_CUDA "")\noption(WITH_CUDA_GRAPHS "")\nif(WITH_CUDA)', "WITH_CUDA=ON"),
        ('option(GO_FAST "")\nif(GO_FAST)', "GO_FAST=ON"),
        ('set(BACKEND cpu CACHE STRING "")\nif(${BACKEND} STREQUAL "cuda")', "BACKEND=cuda"),
        ("find_package(hip)\nif(hip_FOUND)\nelse()", "CMAKE_DISABLE_FIND_PACKAGE_hip=ON"),
    ],
)
def test_cuda_behind_a_switch_is_audited_too(tmp_path, switch, setting):
    text = f"{switch}\nenable_language(CUDA)\nadd_library(k k.cu)\nendif()" + APP
    assert names(read(tmp_path, text, head=HOST)) == ["Release", f"Release {setting}"]
    off = {setting.partition("=")[0]: "OFF"}
    assert names(read(tmp_path, text, head=HOST, defines=off)) == ["Release"]


def test_cuda_behind_an_environment_variable(tmp_path):
    text = "set(gpu $ENV{USE_CUDA})\nif(gpu)\nenable_language(CUDA)\nadd_library(k k.cu)\nendif()"
    assert names(read(tmp_path, text, head=HOST)) == ["Release", "Release USE_CUDA=1"]


def test_the_projects_own_switch_for_line_info(tmp_path):
    text = 'option(TRACING "")\noption(DEBUGGING "")\nif(TRACING)\nadd_definitions(-DTRACE)\n'
    text += "add_compile_options(-lineinfo)\nelse()\nadd_compile_options(-use_fast_math)\nendif()\n"
    text += "if(DEBUGGING)\nadd_compile_options(-g -G)\nendif()\nadd_library(k k.cu)"
    (switch,) = read(tmp_path, text).switches
    assert switch.setting == "-DTRACING=ON"
    assert place(switch.location) == ("CMakeLists.txt", 3)
    assert (switch.adds, switch.removes) == (("-DTRACE", "-lineinfo"), ("-use_fast_math",))


def test_directories_behind_untaken_branches_are_claimed(tmp_path):
    lists = [f"{name}/CMakeLists.txt" for name in ("off", "off/deep", "with-a", "apart")]
    text = "if(NO)\nadd_subdirectory(off)\nadd_subdirectory(with-${name})\nendif()"
    project = read(tmp_path, text, dict.fromkeys(lists, ""))
    assert project.referenced_files == {str(tmp_path / name) for name in lists[:3]}


def presets(*entries, **more):
    document = {"version": 4, "configurePresets": entries, **more}
    return {"CMakePresets.json": json.dumps(document, indent=1)}


def typed(name, build_type, **more):
    return {"name": name, "cacheVariables": {"CMAKE_BUILD_TYPE": build_type}, **more}


ON_WINDOWS = {"type": "equals", "lhs": "${hostSystemName}", "rhs": "Windows"}
PRESETS = presets(
    {"name": "profile", "inherits": "middle", "cacheVariables": {"CMAKE_CXX_FLAGS": "-g"}},
    {"name": "middle", "inherits": "release", "hidden": True},
    typed("release", "Release"),
    typed("develop", "Debug"),
    typed("elsewhere", "Release", condition=ON_WINDOWS),
    typed("studio", "Release", generator="Visual Studio 17 2022"),
)


def test_presets(tmp_path):
    project = read(tmp_path, APP, PRESETS)
    assert names(project) == ["Release", "profile", "release"]
    assert [each.reason.split("`")[1] for each in project.skipped] == [
        "develop",
        "elsewhere",
        "studio",
    ]
    profile = project.builds[1]
    assert (profile.inherits, profile.build_type) == ("release", "Release")
    assert place(profile.location) == ("CMakePresets.json", 5)
    assert place(word_of(profile, "-g").origin) == ("CMakePresets.json", 8)


@pytest.mark.parametrize("name", ["release-no-debug", "nodebug", "ship-fuzzy"])
def test_a_release_preset_is_audited_whatever_its_name_holds(tmp_path, name):
    assert names(read(tmp_path, APP, presets(typed(name, "Release")))) == ["Release", name]


def test_a_configured_role_beats_the_name(tmp_path):
    project = read(tmp_path, APP, PRESETS, roles={"dev*": "profile"})
    assert "develop" in names(project)


def test_asking_for_a_preset(tmp_path):
    assert names(read(tmp_path, APP, PRESETS, preset="develop")) == ["develop"]
    assert names(read(tmp_path, APP, PRESETS, preset="profile")) == ["profile", "release"]
    with pytest.raises(UsageError, match="did you mean `release`"):
        read(tmp_path, APP, PRESETS, preset="relese")


def test_multi_config_preset(tmp_path):
    builds = [
        {"name": c, "configurePreset": "all", "configuration": c}
        for c in ("Debug", "Release", "MinSizeRel")
    ]
    files = presets({"name": "all", "generator": "Ninja Multi-Config"}, buildPresets=builds)
    project = read(tmp_path, APP, files)
    assert names(project) == ["Release", "all", "all:MinSizeRel"]
    assert "-Os" in texts(project.builds[2].commands[0])


def test_presets_past_the_budget_are_named_but_profiling_ones_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(project_module, "OPTIONAL_WORK", 0)
    small = {"name": "small", "cacheVariables": {"CMAKE_EXE_LINKER_FLAGS": "-s"}}
    project = read(
        tmp_path, APP, presets(typed("a", "Release"), small, typed("profile", "Release"))
    )
    assert names(project) == ["Release", "profile", "small"]
    assert "`--preset a`" in project.skipped[0].reason


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"CMakePresets.json": '{\n"version": 3,\n}'}, r"json:\d: not valid JSON"),
        ({"CMakePresets.json": '{"version": 4, "include": ["CMakePresets.json"]}'}, "cycle"),
        (presets({"name": "a", "inherits": "b"}, {"name": "b", "inherits": "a"}), "from itself"),
        (presets({"name": "a", "inherits": "b"}), "`b`, which is not defined"),
        (presets({"name": "a", "environment": {"X": "$env{X}"}}), "X refers to itself"),
        (presets({"name": "a", "condition": {"type": "not"}}), "malformed"),
        (presets({"name": "a", "cacheVariables": []}), "malformed"),
    ],
)
def test_broken_presets(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, APP, files)


def test_presets_that_await_a_package_manager(tmp_path):
    files = presets({"name": "a", "inherits": "conan-release"}, include=["build/Conan.json"])
    assert names(read(tmp_path, APP, files)) == ["Release"]


@pytest.mark.parametrize("program", ["$<TARGET_FILE:app>", "./app", "app"])
def test_a_goal_that_runs_a_profiler_is_a_build(tmp_path, program):
    text = "add_library(k k.cu)\nadd_executable(other o.c)" + APP + "target_link_libraries(app k)\n"
    main, goal = read(
        tmp_path, f"{text}add_custom_target(measure COMMAND ncu -o r {program})"
    ).builds
    assert (goal.name, goal.inherits, goal.default) == ("measure", "Release", False)
    assert [command.target for command in goal.commands] == ["k", "app", "app", "measure"]
    assert word_of(main, "ncu") is None


def test_an_optional_debug_target_is_a_build_of_its_own(tmp_path):
    text = "add_executable(app_debug EXCLUDE_FROM_ALL k.cu)\n"
    main, goal = read(tmp_path, text + "target_compile_options(app_debug PRIVATE -G)" + APP).builds
    assert word_of(main, "-G") is None
    assert goal.name == "app_debug"


def reasons(project):
    return [each.reason for each in project.skipped]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("if(CMAKE_BUILD_TYPE STREQUAL Debug)\nendif()", "`Debug` is a debug build"),
        ("if(CMAKE_BUILD_TYPE STREQUAL MinSizeRel)\nmessage(FATAL_ERROR no)\nendif()", "refuses"),
        ("add_custom_target(strip-it strip app)", "`strip-it` runs only when it is asked for"),
        ("if(EXTRAS)\nadd_subdirectory(extras)\nendif()", "only under `if(EXTRAS)`"),
        ("set(CPACK_STRIP_FILES ON)", "cpack strips"),
        ('option(WITH_CUDA "")', "`WITH_CUDA=ON` may turn on GPU code"),
        ("add_library(simd k.ispc)", "`.ispc` sources of simd"),
    ],
)
def test_what_is_seen_and_not_audited_is_listed(tmp_path, text, reason):
    [listed] = reasons(read(tmp_path, text + APP, {"extras/CMakeLists.txt": ""}))
    assert reason in listed


@pytest.mark.parametrize(
    ("text", "defines", "forced"),
    [
        ("set(CMAKE_BUILD_TYPE Debug)", {"CMAKE_BUILD_TYPE": "Release"}, True),
        (IF_UNSET.format("Debug"), {}, True),
        (IF_UNSET.format("Release"), {"CMAKE_BUILD_TYPE": "Debug"}, False),
    ],
)
def test_a_debug_type_that_nobody_asked_for_is_forced(tmp_path, text, defines, forced):
    build = read(tmp_path, text + APP, defines=defines).builds[0]
    assert (build.build_type, build.forced) == ("Debug", forced)


def test_debug_is_evaluated_where_it_could_be_stripped(tmp_path):
    text = "if(NOT CMAKE_BUILD_TYPE STREQUAL Debug)\nadd_link_options(-s)\nendif()" + APP
    project = read(tmp_path, text, presets({"name": "all", "generator": "Ninja Multi-Config"}))
    stripped = [(build.name, bool(word_of(build, "-s"))) for build in project.builds]
    assert stripped == [("Release", True), ("Debug", False), ("all", True), ("Debug", True)]


def test_a_preset_unsets_variables_and_knows_the_directory_of_each_file(tmp_path):
    base = {"name": "base", "hidden": True, "toolchainFile": "${fileDir}/tools.cmake"}
    files = presets(
        {"name": "a", "inherits": "base", "environment": {"CXXFLAGS": None}},
        version=12,
        include=["sub/base.json"],
    )
    files["sub/base.json"] = json.dumps({"version": 12, "configurePresets": [base]})
    files["sub/tools.cmake"] = "if(NOT DEFINED ENV{CXXFLAGS})\nadd_link_options(-s)\nendif()"
    project = read(tmp_path, APP, files, preset="a", env={"CXXFLAGS": "-w"})
    assert place(word_of(project.builds[0], "-s").origin) == ("tools.cmake", 2)
    assert str(tmp_path / "sub/base.json") in project.files


def test_nvcc_reads_the_environment_of_a_build_preset(tmp_path):
    build = {"name": "a", "configurePreset": "a", "environment": {"NVCC_APPEND_FLAGS": "-G"}}
    files = presets({"name": "a"}, buildPresets=[build])
    [flag] = (
        read(tmp_path, "add_library(k k.cu)", files, preset="a").builds[0].commands[0].append_flags
    )
    assert (flag.text, place(flag.origin)[0]) == ("-G", "CMakePresets.json")


def test_a_large_project_runs_only_one_of_the_tests_that_are_made_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "FULL_EVALUATION_STEPS", 0)
    text = "function(make name)\nadd_executable(${name} ${ARGN})\nendfunction()\n"
    text += "make(a a.c)\nmake(b b.c)\nadd_subdirectory(tests)\nadd_subdirectory(examples)"
    files = {
        "tests/CMakeLists.txt": "make(t1 1.c)\nmake(t2 2.c)\nmake(gpu 3.cu)\nmake(flagged 4.c -G)",
        "examples/CMakeLists.txt": "make(e1 1.cu)\ntarget_compile_options(e1 PRIVATE -G)",
    }

    def targets(project):
        return list(dict.fromkeys(command.target for command in project.builds[0].commands))

    project = read(tmp_path, text, files)
    assert targets(project) == ["a", "b", "t1", "gpu", "flagged", "e1"]
    assert place(project.skipped[0].location) == ("CMakeLists.txt", 2)
    assert "t2" in targets(read(tmp_path, text, files, every_build=True))


def test_a_test_that_the_main_build_leaves_out_is_only_a_note(tmp_path):
    inner = "add_executable(probe t.c)\ntarget_link_options(probe PRIVATE -s)"
    for how, severity in (("EXCLUDE_FROM_ALL", "note"), ("", "error")):
        read(tmp_path, f"add_subdirectory(tests {how}){APP}", {"tests/CMakeLists.txt": inner})
        [finding] = check("--select", "stripped", cwd=tmp_path)["findings"]
        assert finding["severity"] == severity


@pytest.mark.parametrize(
    "setting", ["set(SLOW ON)", "add_compile_options(-G)", "set(CMAKE_CUDA_FLAGS -G)"]
)
def test_a_call_under_other_switches_or_flags_is_not_left_out(tmp_path, monkeypatch, setting):
    monkeypatch.setattr(sampling, "FULL_EVALUATION_STEPS", 0)
    text = "function(make name)\nadd_executable(${name} k.cu)\nif(SLOW)\n"
    text += "target_compile_options(${name} PRIVATE -G)\nendif()\nendfunction()\n"
    text += f"add_subdirectory(tests/a)\nblock()\n{setting}\nadd_subdirectory(tests/b)\nendblock()"
    files = {f"tests/{name}/CMakeLists.txt": f"make({name})" for name in "ab"}
    assert word_of(read(tmp_path, text, files).builds[0], "-G")
