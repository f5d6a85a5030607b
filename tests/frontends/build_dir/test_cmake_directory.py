"""Build directories that the real CMake configured."""

import json
import shlex
import shutil

import pytest

from buildaudit.frontends.build_dir.build_directory import is_build_directory, read_build_directory
from buildaudit.model.build import Request
from tests.frontends.build_dir.configured import blamed, configure, without_sources
from tests.support import SAMPLES, buildaudit, check, need, rules_in, run, write_tree

LISTS = "src/CMakeLists.txt"
START = "cmake_minimum_required(VERSION 3.18)\nproject(demo C)\n"
RELEASE = "-DCMAKE_BUILD_TYPE=Release"
C_FILES = {"src/main.c": "int main(void) { return 0; }", "src/a b.c": "int a;", "src/b.c": "int b;"}

LINK_STRIP = "target_link_options(app PRIVATE -s)"
POST_BUILD_STRIP = "COMMAND ${CMAKE_STRIP} $<TARGET_FILE:tool>)"
ONE_SLOW_FILE = "set_source_files_properties(slow.c PROPERTIES COMPILE_OPTIONS -O0)"
PROJECT = f"""{START}
add_executable(app main.c "a b.c" b.c slow.c)
target_compile_definitions(app PRIVATE "TEXT=\\"a #b\\"")
set_target_properties(app PROPERTIES C_COMPILER_LAUNCHER ccache)
{ONE_SLOW_FILE}
{LINK_STRIP}
add_subdirectory(sub)
add_executable(split main.c)
add_custom_command(TARGET split POST_BUILD
  COMMAND objcopy --only-keep-debug $<TARGET_FILE:split> split.debug
  COMMAND strip $<TARGET_FILE:split>)
add_executable(opt-in EXCLUDE_FROM_ALL main.c)
target_link_options(opt-in PRIVATE -Wl,--strip-all)
add_custom_target(shrink COMMAND strip $<TARGET_FILE:split>)
install(TARGETS app split DESTINATION bin)
"""
SUBDIRECTORY = (
    f"add_executable(tool ../main.c)\nadd_custom_command(TARGET tool POST_BUILD\n{POST_BUILD_STRIP}"
)
GENERATORS = ["Unix Makefiles", "Ninja", "Ninja Multi-Config"]


@pytest.fixture(
    scope="module",
    params=[(cmake, generator) for cmake in ("cmake", "cmake-4") for generator in GENERATORS],
    ids=" ".join,
)
def root(request, tmp_path_factory):
    need("ninja", "make")
    cmake, generator = request.param
    files = {LISTS: PROJECT, "src/sub/CMakeLists.txt": SUBDIRECTORY, "src/slow.c": "", **C_FILES}
    root = write_tree(tmp_path_factory.mktemp("cmake") / "à b", files)
    options = (RELEASE, "-DCMAKE_C_FLAGS=-pg", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    configure(root, *options, cmake=cmake, generator=generator)
    return root


def release_of(directory):
    project = read_build_directory(str(directory), Request())
    return next(build for build in project.builds if build.build_type == "Release")


def small(root, body, *options, **settings):
    write_tree(root, {LISTS: START + "add_executable(app main.c)\n" + body, **C_FILES})
    return configure(root, *options, **settings)


def test_each_source_gets_the_flags_of_cmakes_own_database(root):
    def flags(words):
        return [w for w in words if w.startswith("-") and not w.startswith(("-M", "-o"))]

    ours = {
        (command.target, word.text): flags([word.text for word in command.words])
        for command in release_of(root / "build").commands
        for word in command.words
        if word.text.endswith(".c")
    }
    theirs = {}
    for entry in json.loads((root / "build/compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        target = words[words.index("-o") + 1].partition(".dir")[0].rpartition("/")[2]
        if "-O3" in words and target != "opt-in":
            theirs[target, entry["file"]] = flags(words)
    assert ours == theirs
    assert len(ours) == 6


def test_strips_are_traced_to_the_lines_that_ask_for_them(root):
    assert blamed(root, "stripped") == [
        (LISTS, LINK_STRIP),
        ("src/sub/CMakeLists.txt", POST_BUILD_STRIP),
    ]
    assert blamed(root, "unoptimized") == [(LISTS, ONE_SLOW_FILE)]


def test_a_flag_from_the_command_line_is_traced_to_the_cache(root):
    assert blamed(root, "instrumented") == [("build/CMakeCache.txt", "CMAKE_C_FLAGS:STRING=-pg")]


def test_launchers_are_part_of_the_command(root):
    commands = release_of(root / "build").commands
    assert {c.words[0].text for c in commands if any("slow.c" in w.text for w in c.words)} >= {
        "ccache"
    }


def test_what_the_default_build_leaves_out_is_said(root):
    skipped = read_build_directory(str(root / "build"), Request()).skipped
    assert any("`opt-in`" in each.reason for each in skipped)


def test_without_its_sources_the_generated_lines_are_named(root, tmp_path):
    copy = without_sources(root, tmp_path)
    strips = blamed(copy, "stripped")
    assert {path.startswith("build/") for path, _ in strips} == {True}
    assert {"-s" in line.split() or "strip " in line for _, line in strips} == {True}
    assert blamed(copy, "instrumented") == [("build/CMakeCache.txt", "CMAKE_C_FLAGS:STRING=-pg")]
    assert len(blamed(copy, "no-debug-info")) == 1


def test_a_copy_is_traced_to_the_sources_that_came_with_it(root, tmp_path):
    shutil.copytree(root, tmp_path / "copy")
    assert blamed(tmp_path / "copy", "stripped") == blamed(root, "stripped")


def test_each_configuration_is_a_build_with_its_own_role(tmp_path):
    body = "target_link_options(app PRIVATE $<$<CONFIG:Debug>:-s>)"
    small(tmp_path, body, generator="Ninja Multi-Config", name="build-profile")
    report = check("build-profile", cwd=tmp_path)
    assert {build["name"]: build["role"] for build in report["builds"]} == {
        "Debug": "debug",
        "build-profile:Release": "profile",
        "build-profile:RelWithDebInfo": "profile",
    }
    [finding] = [each for each in report["findings"] if each["rule"] == "stripped"]
    assert (finding["severity"], finding["role"], finding["path"]) == ("warning", "debug", LISTS)


def test_a_flag_that_has_left_the_sources_stays_at_its_generated_line(tmp_path):
    small(tmp_path, LINK_STRIP, RELEASE)
    write_tree(tmp_path, {LISTS: START + "add_executable(app main.c)"})
    assert blamed(tmp_path, "stripped") == [("build/build.ninja", "LINK_FLAGS = -s")]


@pytest.mark.parametrize(
    ("body", "asked", "role"),
    [
        ("set(CMAKE_BUILD_TYPE Debug)", "Release", "release"),
        (
            'if(NOT CMAKE_BUILD_TYPE)\nset(CMAKE_BUILD_TYPE Debug CACHE STRING "" FORCE)\nendif()',
            "",
            "release",
        ),
        ("", "Debug", "debug"),
    ],
    ids=["forced", "default", "asked for"],
)
def test_debug_hides_nothing_unless_the_user_chose_it(tmp_path, body, asked, role):
    small(tmp_path, body, f"-DCMAKE_BUILD_TYPE={asked}")
    report = check("build", cwd=tmp_path)
    assert report["builds"][0]["role"] == role
    assert ("unoptimized" in rules_in(report)) == (role == "release")


def test_response_files_that_ninja_has_yet_to_write_are_read(tmp_path):
    small(tmp_path, "target_link_libraries(app -s)", RELEASE, "-DCMAKE_NINJA_FORCE_RESPONSE_FILE=1")
    report = check("build", cwd=tmp_path)
    assert rules_in(report) == {"stripped", "no-debug-info", "no-frame-pointers"}
    assert report["unknown"] == []


def test_a_build_among_its_sources_is_read_once(tmp_path):
    files = {LISTS: START + "add_subdirectory(sub)", "src/sub/CMakeLists.txt": SUBDIRECTORY}
    write_tree(tmp_path, files | C_FILES)
    options = (RELEASE, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    configure(tmp_path, *options, generator="Unix Makefiles", name="src")
    assert {build["system"] for build in check("src", cwd=tmp_path)["builds"]} == {"cmake"}
    assert blamed(tmp_path, "stripped", "src") == [("src/sub/CMakeLists.txt", POST_BUILD_STRIP)]


INSTALL = "install(TARGETS app DESTINATION bin)\n"
STRIP_INSTALLED = r'install(CODE "execute_process(COMMAND strip \${CMAKE_INSTALL_PREFIX}/bin/app)"'
STRIP_SCRIPT = """
file(WRITE ${CMAKE_BINARY_DIR}/shrink.cmake "execute_process(COMMAND strip \\${FILE})")
add_custom_command(TARGET app POST_BUILD
  COMMAND ${CMAKE_COMMAND} -DFILE=$<TARGET_FILE:app> -P shrink.cmake)
"""


@pytest.mark.parametrize(
    ("body", "stripped"),
    [
        (INSTALL, False),
        (f"{INSTALL}{STRIP_INSTALLED})", True),
        (f"{INSTALL}{STRIP_INSTALLED} COMPONENT small EXCLUDE_FROM_ALL)", False),
        (f'install(CODE "set(CMAKE_INSTALL_DO_STRIP ON)")\n{INSTALL}', True),
        (INSTALL + STRIP_SCRIPT, True),
    ],
    ids=["plain", "code", "opt-in", "do-strip", "script"],
)
def test_the_verdict_on_scripts_is_that_on_what_is_installed(tmp_path, body, stripped):
    build = small(tmp_path, body, RELEASE)
    assert ("stripped" in rules_in(check("build", cwd=tmp_path))) == stripped
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", tmp_path / "out")
    assert (".symtab" not in run("readelf", "-S", tmp_path / "out/bin/app")) == stripped


def test_a_compiler_with_a_name_of_its_own_is_known_by_what_cmake_found(tmp_path):
    wrapper = write_tree(tmp_path, {"sitecomp": '#!/bin/sh\nexec gcc "$@"\n'}) / "sitecomp"
    wrapper.chmod(0o755)
    small(tmp_path, LINK_STRIP, RELEASE, f"-DCMAKE_C_COMPILER={wrapper}")
    assert blamed(tmp_path, "stripped") == [(LISTS, LINK_STRIP)]


@pytest.mark.parametrize("generator", GENERATORS[:2])
def test_a_launcher_script_holds_back_what_it_could_add_and_no_more(tmp_path, generator):
    write_tree(tmp_path, {"src/wrap.sh": 'exec "$@" -g\n'})
    body = 'set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE "sh ${CMAKE_SOURCE_DIR}/wrap.sh")\n'
    small(tmp_path, body, RELEASE, "-DCMAKE_C_FLAGS=-pg", generator=generator)
    assert rules_in(check("build", cwd=tmp_path)) == {"instrumented"}


def test_the_directory_of_a_generated_profiling_build_passes(tmp_path):
    write_tree(tmp_path, {LISTS: f"{START}add_executable(app main.c b.c)\n{LINK_STRIP}", **C_FILES})
    assert buildaudit("generate", cwd=tmp_path / "src").returncode == 0
    need("make", "cc", "c++")
    run("cmake", "--preset", "profile", cwd=tmp_path / "src")
    report = check("build-profile", cwd=tmp_path / "src")
    assert [(build["role"], build["targets"]) for build in report["builds"]] == [("profile", 1)]
    assert report["findings"] == report["unknown"] == []


def test_a_compile_that_runs_beside_a_linter_is_read(tmp_path):
    options = (RELEASE, "-DCMAKE_C_FLAGS=-pg", "-DCMAKE_C_CLANG_TIDY=clang-tidy")
    small(tmp_path, "", *options, generator="Unix Makefiles")
    assert "instrumented" in rules_in(check("build", cwd=tmp_path))


def test_a_separate_build_is_said_not_to_be_read(tmp_path):
    body = "include(ExternalProject)\nExternalProject_Add(inner SOURCE_DIR ${CMAKE_SOURCE_DIR})"
    small(tmp_path, body, RELEASE)
    reasons = [unknown["reason"] for unknown in check("build", cwd=tmp_path)["unknown"]]
    assert "the separate build that `inner-build` runs is not read" in reasons


NATIVE_G = "target_compile_options(native PRIVATE -G)"
LEGACY_G = "list(APPEND CUDA_NVCC_FLAGS_RELEASE -G)"
CUDA_PROJECT = f"""cmake_minimum_required(VERSION 3.18)
project(demo CXX CUDA)
add_executable(native k.cu)
set_target_properties(native PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
{NATIVE_G}
string(APPEND CMAKE_CXX_FLAGS " -pg")
find_package(CUDA REQUIRED)
{LEGACY_G}
set(CUDA_NVCC_FLAGS_DEBUG -Xptxas -O0)
cuda_add_library(legacy old.cu)
"""


@pytest.mark.parametrize("generator", GENERATORS[:2])
def test_cuda_is_read_from_device_links_and_from_findcudas_scripts(tmp_path, generator):
    write_tree(tmp_path, {LISTS: CUDA_PROJECT, "src/k.cu": "", "src/old.cu": ""})
    options = (f"-DCMAKE_CUDA_COMPILER={need('nvcc')}", "-DCMAKE_CUDA_ARCHITECTURES=80")
    build = configure(tmp_path, RELEASE, *options, generator=generator)
    assert blamed(tmp_path, "device-debug") == [(LISTS, LEGACY_G), (LISTS, NATIVE_G)]
    assert blamed(tmp_path, "instrumented") == [(LISTS, 'string(APPEND CMAKE_CXX_FLAGS " -pg")')]
    assert any(w.text == "-dlink" for c in release_of(build).commands for w in c.words)


@pytest.mark.parametrize("sample", ["stripped-cmake", "stubborn-cmake"])
def test_a_build_directory_gets_the_findings_of_its_sources(tmp_path, sample):
    def findings(path):
        found = check(path, cwd=tmp_path)["findings"]
        return {
            (f["rule"], at["path"], at["line"], f["message"])
            for f in found
            for at in (f, *f["also"])
        }

    shutil.copytree(SAMPLES / sample, tmp_path / "src", ignore=lambda *_: ["CMakePresets.json"])
    configure(tmp_path, RELEASE, f"-DCMAKE_CUDA_COMPILER={need('nvcc')}")
    assert findings("build") == findings("src") != set()


def test_a_flag_from_the_cache_that_the_project_overwrites_is_lost(tmp_path):
    body = 'set(CMAKE_C_FLAGS "-w")\nset(CMAKE_C_FLAGS_RELWITHDEBINFO -O2)'
    small(
        tmp_path,
        body,
        "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
        "-DCMAKE_C_FLAGS=-fno-omit-frame-pointer",
    )
    entry = "CMAKE_C_FLAGS:STRING=-fno-omit-frame-pointer"
    assert blamed(tmp_path, "lost-flag") == [("build/CMakeCache.txt", entry)]


def test_a_flag_from_the_cache_is_mended_by_the_advised_command(tmp_path):
    small(tmp_path, "", RELEASE, "-DCMAKE_C_FLAGS=-w -fomit-frame-pointer")
    [finding] = check("build", "--select", "no-frame-pointers", cwd=tmp_path)["findings"]
    run(*shlex.split(finding["help"].split("`")[1]), cwd=tmp_path)
    assert "FLAGS = -w -fno-omit-frame-pointer" in (tmp_path / "build/build.ninja").read_text()


def test_a_missing_flag_is_given_a_fix_in_cmakes_terms(tmp_path):
    small(tmp_path, "", RELEASE)
    [finding] = check("build", "--select", "no-frame-pointers", cwd=tmp_path)["findings"]
    assert (finding["path"], finding["line"]) == (LISTS, 2)
    assert "string(APPEND CMAKE_C_FLAGS" in finding["help"]


def test_another_generators_directory_falls_back_on_its_database(tmp_path):
    entry = {"directory": "C:/b", "command": "nvcc -G -c k.cu", "file": "k.cu"}
    files = {
        "build/CMakeCache.txt": "CMAKE_GENERATOR:INTERNAL=NMake Makefiles\n",
        "build/compile_commands.json": json.dumps([entry]),
    }
    report = check("build", cwd=write_tree(tmp_path, files))
    assert "device-debug" in rules_in(report)
    assert "NMake Makefiles are not read" in report["unknown"][0]["reason"]


def test_an_unfinished_directory_does_not_pass(tmp_path):
    assert not is_build_directory(str(tmp_path))
    write_tree(tmp_path, {"CMakeCache.txt": "CMAKE_GENERATOR:INTERNAL=Ninja\n"})
    assert is_build_directory(str(tmp_path))
    result = buildaudit("check", tmp_path)
    assert result.returncode == 2
    assert "did not finish" in result.stdout
