"""The profile preset, run by the real CMake."""

import json
import sys
import zipfile

import pytest

from tests.generate.projects import (
    CMAKELISTS,
    build_preset,
    cmake_project,
    generate,
    is_profilable,
    is_stripped,
    refusal,
)
from tests.support import check, need, run, write_tree

pytestmark = pytest.mark.usefixtures("build_tools")

RELEASE = {
    "name": "release",
    "binaryDir": "${sourceDir}/build",
    "cacheVariables": {"CMAKE_BUILD_TYPE": "Release", "CMAKE_C_FLAGS": '-DGREETING=\\"preset\\"'},
}
FIGHTS_BACK = """\
set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE "env GLOBAL=1")
set_property(TARGET app PROPERTY RULE_LAUNCH_LINK "${CMAKE_SOURCE_DIR}/mark.sh")
cmake_language(DEFER CALL set_property TARGET app PROPERTY RULE_LAUNCH_COMPILE nice)
target_compile_options(app PRIVATE -fomit-frame-pointer -g0)
add_custom_command(TARGET app POST_BUILD
  COMMAND cd /usr && test -d bin && cd $<TARGET_FILE_DIR:app>
  COMMAND LANG=C strip $<TARGET_FILE:app>
  COMMAND /usr/bin/strip $<TARGET_FILE:app> VERBATIM)
set(CMAKE_STRIP /usr/bin/strip)
install(TARGETS app)
install(CODE "execute_process(COMMAND strip \\${CMAKE_INSTALL_PREFIX}/bin/app)")
"""


def presets_of(root):
    return json.loads((root / "CMakePresets.json").read_text("utf-8-sig"))


def ours(root, kind="configurePresets"):
    return presets_of(root)[kind][-1]


@pytest.mark.parametrize("cmake", ["cmake", "cmake-4"])
@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja", "Ninja Multi-Config"])
def test_generators_and_versions(tmp_path, cmake, generator):
    root = cmake_project(
        tmp_path / "it's $here", FIGHTS_BACK.replace("${CMAKE_SOURCE_DIR}", str(tmp_path))
    )
    mark = write_tree(tmp_path, {"mark.sh": '#!/bin/sh\ntouch "$0.ran"\nexec "$@"\n'}) / "mark.sh"
    mark.chmod(0o755)
    generate(root)
    build_preset(root, "profile", "-G", generator, cmake=cmake)
    assert is_profilable(root / "build-profile" / ("Release" * ("Multi" in generator)) / "app")
    assert (tmp_path / "mark.sh.ran").exists()
    options = ("--config", "Release", "--strip", "--prefix", tmp_path / "to")
    run(cmake, "--install", root / "build-profile", *options)
    assert is_profilable(tmp_path / "to/bin/app")


def test_clang_behind_ccache(tmp_path):
    need("clang", "ccache")
    more = (
        "target_compile_options(app PRIVATE -Werror)\n"
        "add_custom_command(TARGET app POST_BUILD COMMAND ${CMAKE_OBJCOPY} --strip-all app)\n"
    )
    root = cmake_project(tmp_path / "p", more)
    env = {"CC": "clang", "CMAKE_C_COMPILER_LAUNCHER": "ccache", "CCACHE_DIR": str(tmp_path / "c")}
    generate(root)
    build_preset(root, env=env)
    assert is_profilable(root / "build-profile/app")
    assert "clang" in run("readelf", "-p", ".comment", root / "build-profile/app")
    assert "cache_miss\t0" not in run("ccache", "--print-stats", env=env)


def test_a_command_that_starts_with_shell_syntax(tmp_path):
    more = "add_custom_command(TARGET app POST_BUILD COMMAND if true\\; then strip app\\; fi)\n"
    generate(cmake_project(tmp_path, more))
    build_preset(tmp_path)
    assert is_profilable(tmp_path / "build-profile/app")


@pytest.mark.parametrize(
    "setting",
    [
        "set(EXECUTABLE_OUTPUT_PATH ${CMAKE_SOURCE_DIR}/bin)",
        "set_property(TARGET app PROPERTY RUNTIME_OUTPUT_DIRECTORY ../bin)",
        "set_property(TARGET app PROPERTY\nRUNTIME_OUTPUT_DIRECTORY_RELEASE "
        "$<1:${CMAKE_SOURCE_DIR}/bin>)",
    ],
)
def test_a_binary_among_the_sources_is_not_overwritten(tmp_path, setting):
    generate(cmake_project(tmp_path, setting))
    build_preset(tmp_path)
    assert is_profilable(tmp_path / "build-profile/bin/app")
    assert not (tmp_path / "bin/app").exists()
    assert " build-profile/bin/app\n" in (tmp_path / "CONTRIBUTING.md").read_text()


def test_a_glob_of_the_whole_tree_never_finds_the_build(tmp_path):
    more = "file(GLOB_RECURSE all ${CMAKE_SOURCE_DIR}/*.c)\nadd_executable(globbed ${all})\n"
    root = cmake_project(tmp_path / "p", more)
    generate(root)
    build_preset(root)
    assert is_profilable(tmp_path / "build-profile-p/globbed")
    assert not generate(root)["changes"]


def test_a_copy_out_of_the_build_directory_is_pointed_out(tmp_path):
    copy = "${CMAKE_COMMAND} -E copy $<TARGET_FILE:app> ${CMAKE_SOURCE_DIR}/dist"
    root = cmake_project(tmp_path, f"add_custom_command(TARGET app POST_BUILD COMMAND {copy})")
    (note,) = generate(root)["notes"]
    assert note.startswith("CMakeLists.txt:5: this copies a binary")


def test_later_changes_to_release_arrive_by_themselves(tmp_path):
    generate(cmake_project(tmp_path, presets={"version": 3, "configurePresets": [RELEASE]}))
    build_preset(tmp_path)
    assert run(tmp_path / "build-profile/app") == "preset\n"
    presets = tmp_path / "CMakePresets.json"
    presets.write_text(presets.read_text().replace('"preset\\', '"later\\'))
    build_preset(tmp_path)
    assert run(tmp_path / "build-profile/app") == "later\n"
    assert not (tmp_path / "build").exists()


def test_the_release_presets_own_include_still_runs(tmp_path):
    variables = {"CMAKE_BUILD_TYPE": "Release", "CMAKE_PROJECT_INCLUDE": "${sourceDir}/own.cmake"}
    presets = {"version": 3, "configurePresets": [{**RELEASE, "cacheVariables": variables}]}
    write_tree(tmp_path, {"own.cmake": 'add_compile_definitions(GREETING="own")\n'})
    generate(cmake_project(tmp_path, presets=presets))
    build_preset(tmp_path)
    assert run(tmp_path / "build-profile/app") == "own\n"
    assert is_profilable(tmp_path / "build-profile/app")


@pytest.mark.parametrize(("version", "after"), [(1, 2), (2, 2), (3, 3), (6, 6)])
def test_the_schema_version_stays_where_it_can(tmp_path, version, after):
    need("ninja")
    debug = {"name": "debug", "generator": "Ninja", "binaryDir": "b"}
    generate(cmake_project(tmp_path, presets={"version": version, "configurePresets": [debug]}))
    assert presets_of(tmp_path)["version"] == after
    build_preset(tmp_path)
    assert is_profilable(tmp_path / "build-profile/app")


@pytest.mark.parametrize(
    ("indent", "newline", "mark"),
    [(2, "\n", b""), (4, "\r\n", b"\xef\xbb\xbf"), ("\t", "\n", b""), (None, "\n", b"")],
)
def test_the_rest_of_the_presets_file_stays_byte_for_byte(tmp_path, indent, newline, mark):
    def spelled(document):
        text = json.dumps(document, indent=indent, ensure_ascii=False).replace("\n", newline)
        return mark + text.encode()

    document = {"version": 3, "vendor": {"é": [1]}, "configurePresets": [RELEASE]}
    generate(cmake_project(tmp_path, presets=spelled(document)))
    document["configurePresets"].append(ours(tmp_path))
    document["buildPresets"] = [ours(tmp_path, "buildPresets")]
    assert (tmp_path / "CMakePresets.json").read_bytes() == spelled(document)


def typed(name, build_type, **more):
    variables = {"CMAKE_BUILD_TYPE": build_type}
    return {"name": name, "binaryDir": f"out/{name}", "cacheVariables": variables, **more}


WINDOWS = {"type": "equals", "lhs": "${hostSystemName}", "rhs": "Windows"}


@pytest.mark.parametrize(
    ("presets", "chosen"),
    [
        ([typed("dev", "Debug"), typed("fast", "Release")], "fast"),
        (
            [
                typed("symbols", "RelWithDebInfo"),
                typed("a", "Release"),
                typed("release", "Release"),
            ],
            "release",
        ),
        ([typed("release", "Release", condition=WINDOWS), typed("linux", "Release")], "linux"),
        ([typed("release", "Release", hidden=True), {"name": "x", "inherits": "release"}], "x"),
        ([typed("release-asan", "Release"), typed("default", "RelWithDebInfo")], "default"),
        ([typed("dev", "Debug")], None),
    ],
)
def test_which_preset_is_the_release(tmp_path, presets, chosen):
    generate(cmake_project(tmp_path, presets={"version": 3, "configurePresets": presets}))
    assert ours(tmp_path).get("inherits") == chosen
    assert '"profile"' in run("cmake", "--list-presets=build", cwd=tmp_path)


def test_a_named_release_preset_is_remembered(tmp_path):
    presets = {"version": 3, "configurePresets": [RELEASE, typed("small", "MinSizeRel")]}
    cmake_project(tmp_path, presets=presets)
    assert "did you mean `small`" in refusal(tmp_path, "--release", "smal")
    generate(tmp_path, "--release", "small")
    assert not generate(tmp_path)["changes"]
    assert ours(tmp_path)["inherits"] == "small"


def test_a_multi_config_release_preset_from_an_included_file(tmp_path):
    need("ninja")
    included = {
        "version": 4,
        "configurePresets": [{"name": "all", "generator": "Ninja Multi-Config", "binaryDir": "b"}],
        "buildPresets": [
            {"name": "debug", "configurePreset": "all", "configuration": "Debug"},
            {"name": "release", "configurePreset": "all", "configuration": "RelWithDebInfo"},
        ],
    }
    write_tree(tmp_path, {"more.json": json.dumps(included)})
    generate(cmake_project(tmp_path, presets={"version": 4, "include": ["more.json"]}))
    build_preset(tmp_path)
    assert is_profilable(tmp_path / "build-profile/RelWithDebInfo/app")
    assert " build-profile/RelWithDebInfo/app\n" in (tmp_path / "CONTRIBUTING.md").read_text()
    assert not check("--role", "profile", "build-profile", cwd=tmp_path)["findings"]


def test_a_hidden_release_preset_that_names_no_generator(tmp_path):
    presets = {"version": 2, "configurePresets": [typed("base", "Release", hidden=True)]}
    generate(cmake_project(tmp_path, presets=presets), "--release", "base")
    assert '"profile"' in run("cmake", "--list-presets=build", cwd=tmp_path)


def test_presets_that_a_user_made_from_ours_change_nothing(tmp_path):
    generate(cmake_project(tmp_path))
    document = presets_of(tmp_path)
    document["configurePresets"].append({**ours(tmp_path), "name": "mine", "binaryDir": "mine"})
    document["configurePresets"].append({"name": "fast", "inherits": "profile", "binaryDir": "f"})
    assert not generate(cmake_project(tmp_path, presets=document), "--force")["changes"]


@pytest.mark.parametrize(("default", "used"), [("RelWithDebInfo",) * 2, ("Debug", "Release")])
def test_the_projects_default_build_type(tmp_path, default, used):
    more = f"if(NOT CMAKE_BUILD_TYPE)\nset(CMAKE_BUILD_TYPE {default})\nendif()\n"
    generate(cmake_project(tmp_path, more))
    assert ours(tmp_path)["cacheVariables"]["CMAKE_BUILD_TYPE"] == used


@pytest.mark.parametrize("file", ["CMakePresets.json", "CMakeUserPresets.json"])
def test_a_taken_name(tmp_path, file):
    theirs = {"version": 3, "configurePresets": [typed("profile", "RelWithDebInfo")]}
    write_tree(cmake_project(tmp_path), {file: json.dumps(theirs)})
    assert "so this one is `profile-build`" in generate(tmp_path)["notes"][0]
    assert not generate(tmp_path)["changes"]
    build_preset(tmp_path, "profile-build")
    assert is_profilable(tmp_path / "build-profile-build/app")


@pytest.mark.parametrize(
    "text",
    [
        '{"version": 3,\n"configurePresets": [}',
        '{"version": 3} // comment',
        "",
        "[]",
        "{}",
        '{"version": "3"}',
        '{"version": 0}',
        '{"version": 3, "configurePresets": {}}',
        '{"version": 3, "configurePresets": [1]}',
        '{"version": 3, "buildPresets": [{"name": 1}]}',
        '{"version": 3, "configurePresets": [], "configurePresets": []}',
        "[" * 100_000,
    ],
    ids=lambda text: text[:60],
)
def test_a_presets_file_that_cannot_be_parsed(tmp_path, text):
    assert "CMakePresets.json" in refusal(cmake_project(tmp_path, presets=text))


def test_an_edited_preset_is_not_overwritten(tmp_path):
    generate(cmake_project(tmp_path))
    document = presets_of(tmp_path)
    document["configurePresets"][0]["cacheVariables"]["MINE"] = "ON"
    cmake_project(tmp_path, presets=document)
    assert "kept your edits" in generate(tmp_path)["notes"][0]
    document["configurePresets"].insert(0, RELEASE)
    assert "was edited" in refusal(cmake_project(tmp_path, presets=document))
    generate(tmp_path, "--force")
    assert "MINE" not in ours(tmp_path)["cacheVariables"]


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_split_layout(tmp_path, generator):
    need("buildaudit", "objcopy", "ninja")
    generate(cmake_project(tmp_path), "--layout", "split")
    assert not generate(tmp_path)["changes"]
    run("cmake", "--preset", "profile", "-G", generator, cwd=tmp_path)
    for _ in range(2):
        run("cmake", "--build", "--preset", "profile-split", cwd=tmp_path)
    assert is_profilable(tmp_path / "build-profile/app")
    assert is_stripped(tmp_path / "build-profile/ship/app")
    assert not check("--role", "profile", "build-profile/ship", cwd=tmp_path)["findings"]
    generate(tmp_path, "--layout", "separate")
    assert [preset["name"] for preset in presets_of(tmp_path)["buildPresets"]] == ["profile"]


def test_the_wheel_command_gives_a_wheel_that_can_be_profiled(tmp_path):
    need("cmake")
    pyproject = (
        '[build-system]\nrequires = ["scikit-build-core"]\n'
        'build-backend = "scikit_build_core.build"\n[project]\nname = "app"\nversion = "1"\n'
    )
    lists = CMAKELISTS + "install(TARGETS app DESTINATION app)\n"
    root = write_tree(
        cmake_project(tmp_path / "a b"), {"pyproject.toml": pyproject, "CMakeLists.txt": lists}
    )
    command = generate(root)["builds"][0]["wheel_command"]
    assert command in (root / "CONTRIBUTING.md").read_text()
    run("sh", "-c", f'"$0" -m {command} --no-build-isolation --no-index', sys.executable, cwd=root)
    (wheel,) = root.glob("build-profile-wheel/dist/*.whl")
    assert is_profilable(zipfile.ZipFile(wheel).extract("app/app", tmp_path))
    assert not check(".", cwd=root)["findings"]
