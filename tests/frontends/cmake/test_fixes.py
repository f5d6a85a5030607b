"""Each fix is applied, and real cmake then shows that it arrived and that Debug is as it was."""

import json

import pytest

from tests.frontends.cmake.oracle import generated_commands
from tests.support import buildaudit, check, need, rules_in, run, write_tree

START = "cmake_minimum_required(VERSION 3.21)\nproject(p\n  C) # the project\n"
APP = "add_executable(app main.c)\n"
SOURCES = {"main.c": "int main(void) { return 0; }\n", "k.cu": "__global__ void k() {}\n"}
FRAMES = "-fno-omit-frame-pointer"


def generated(source, *options):
    """The flags of each compile, by target."""
    need("ninja", "cc", "c++")
    binary = source.parent / "binary"
    (binary / "CMakeCache.txt").unlink(missing_ok=True)
    run("cmake", "-GNinja", "-S", source, "-B", binary, "-DCMAKE_C_COMPILER_FORCED=ON", *options)
    commands = generated_commands(str(binary))
    return {key[0]: flags for key, flags in commands.items() if isinstance(key, tuple)}


def fix(source, rules, *options):
    assert rules_in(check("--select", rules, *options, cwd=source))
    buildaudit("check", "--fix", "--unsafe-fixes", "--select", rules, *options, cwd=source)
    assert check("--select", rules, *options, cwd=source)["findings"] == []


def project(tmp_path, text, **files):
    return write_tree(tmp_path / "source", {"CMakeLists.txt": text, **SOURCES, **files})


@pytest.mark.parametrize(
    "text",
    [
        APP,
        f'set(CMAKE_C_FLAGS -Wall)\nset(CMAKE_C_FLAGS_RELEASE\n  "-O2")\n{APP}',
        f'{APP}set(CMAKE_C_FLAGS_RELEASE "${{CMAKE_C_FLAGS_RELEASE}} -w" CACHE STRING "" FORCE)',
        f"function(f)\nset(CMAKE_C_FLAGS_RELEASE -O2 PARENT_SCOPE)\nendfunction()\nf()\n{APP}",
        f"# not -fomit-frame-pointer\nadd_compile_options(-Wall -fomit-frame-pointer)\n{APP}",
        f"set(TUNING -fomit-frame-pointer)\n{APP}target_compile_options(app PRIVATE ${{TUNING}})",
        f'string(APPEND CMAKE_C_FLAGS " -fomit-frame-pointer")\n{APP}',
        f"set(CMAKE_C_FLAGS {FRAMES})\nset(CMAKE_C_FLAGS -Wall)\n{APP}",
    ],
    ids=["plain", "reset", "cache", "function", "option", "list", "variable", "lost"],
)
def test_release_gets_the_flag_and_debug_stays(tmp_path, text):
    source = project(tmp_path, START + text)
    debug, release = (generated(source, f"-DCMAKE_BUILD_TYPE={t}") for t in ("Debug", "Release"))
    [finding] = check("--select", "no-frame-pointers", cwd=source)["findings"]
    fix(source, "no-frame-pointers")
    assert sorted(generated(source, "-DCMAKE_BUILD_TYPE=Debug")["app"]) == sorted(debug["app"])
    kept = [flag for flag in release["app"] if flag != "-fomit-frame-pointer"]
    assert sorted(generated(source, "-DCMAKE_BUILD_TYPE=Release")["app"]) == sorted([*kept, FRAMES])
    advised = next(part for part in finding["help"].split("`")[1::2] if FRAMES in part)
    assert advised in (source / "CMakeLists.txt").read_text()


def test_a_subdirectory_that_resets_the_flags_gets_them_too(tmp_path):
    inner = "set(CMAKE_C_FLAGS_RELEASE -O1)\nadd_executable(tool ../main.c)\n"
    source = project(
        tmp_path, f"{START}{APP}add_subdirectory(sub)", **{"sub/CMakeLists.txt": inner}
    )
    fix(source, "no-debug-info")
    assert all("-g1" in flags for flags in generated(source, "-DCMAKE_BUILD_TYPE=Release").values())
    run("cmake", "--build", tmp_path / "binary")
    assert ".debug_line" in run("readelf", "-S", tmp_path / "binary/sub/tool")


def test_a_build_type_with_no_flags_gets_those_of_release(tmp_path):
    source = project(tmp_path, f'{START}if(CMAKE_BUILD_TYPE STREQUAL "Fast")\nendif()\n{APP}')
    [finding] = check("--select", "unoptimized", cwd=source)["findings"]
    assert "CMAKE_C_FLAGS_FAST is never set" in finding["help"]
    fix(source, "unoptimized")
    assert generated(source, "-DCMAKE_BUILD_TYPE=Fast") == {"app": ["-DNDEBUG", "-O3"]}
    assert generated(source, "-DCMAKE_BUILD_TYPE=Debug") == {"app": ["-g"]}


@pytest.mark.parametrize(
    "own",
    [
        {},
        {"cacheVariables": {}},
        {"cacheVariables": {"CMAKE_C_FLAGS": "-Wall -w"}},
        {"cacheVariables": {"CMAKE_C_FLAGS": {"type": "STRING", "value": "-Wall -w"}}},
    ],
)
def test_a_profiling_preset_is_mended_in_the_preset(tmp_path, own):
    cache = {"CMAKE_BUILD_TYPE": "Release", "CMAKE_C_FLAGS": "-Wall"}
    presets = [
        {"name": "ship", "cacheVariables": cache},
        {"name": "profile", "inherits": "ship", **own},
    ]
    document = json.dumps({"version": 3, "configurePresets": presets}, indent=2)
    source = project(tmp_path, START + APP, **{"CMakePresets.json": document})
    write_tree(
        source, {"buildaudit.toml": '[roles.builds]\nship = "debug"\n'}
    )  # so it is left alone
    before = generated(source, "--preset", "profile")["app"]
    fix(source, "no-frame-pointers", "--preset", "profile")
    assert sorted(generated(source, "--preset", "profile")["app"]) == sorted([*before, FRAMES])
    assert FRAMES not in generated(source, "--preset", "ship")["app"]


def test_a_given_flag_is_revived_by_keeping_what_is_given(tmp_path):
    source = project(tmp_path, f'{START}set(CMAKE_C_FLAGS "-Wall")\n{APP}')
    given = f"-DCMAKE_C_FLAGS={FRAMES}"
    fix(source, "lost-flag", given)
    assert FRAMES in generated(source, "-DCMAKE_BUILD_TYPE=Release", given)["app"]
    assert generated(source, "-DCMAKE_BUILD_TYPE=Debug") == {"app": ["-Wall", "-g"]}


@pytest.mark.parametrize("flag", ["-G", "-Xptxas -O0"])
def test_cuda_that_is_enabled_late_keeps_cmakes_own_flags_and_debug_keeps_g(tmp_path, flag):
    text = f'set(CMAKE_CUDA_FLAGS "{flag}")\nenable_language(CUDA)\nadd_library(k k.cu)\n'
    source = project(tmp_path, START + text)
    fix(source, "device-debug")
    options = (f"-DCMAKE_CUDA_COMPILER={need('nvcc', 'g++')}", "-DCMAKE_CUDA_COMPILER_FORCED=ON")
    release, debug = (
        set(generated(source, f"-DCMAKE_BUILD_TYPE={name}", *options)["k"])
        for name in ("Release", "Debug")
    )
    assert release - debug == {"-O3", "-DNDEBUG", "-lineinfo"}
    assert debug - release == {"-g", *flag.split()}


def test_findcuda_gets_the_flag_before_its_target_is_made(tmp_path):
    source = project(tmp_path, f"{START}find_package(CUDA)\ncuda_add_library(k k.cu)\n")
    fix(source, "no-lineinfo")
    lines = (source / "CMakeLists.txt").read_text().splitlines()
    assert lines[-2:] == [
        "list(APPEND CUDA_NVCC_FLAGS_RELEASE -lineinfo)",
        "cuda_add_library(k k.cu)",
    ]


@pytest.mark.parametrize(
    ("function", "switch"),
    [("pybind11_add_module", "NO_EXTRAS"), ("nanobind_add_module", "NOSTRIP")],
)
def test_a_librarys_own_switch_is_named_and_works(tmp_path, function, switch):
    start = START.replace("C)", "CXX)")
    [finding] = check("--select", "stripped", project(tmp_path, f"{start}{function}(m m.cpp)"))[
        "findings"
    ]
    assert switch in finding["help"]
    source = project(tmp_path, f"{start}{function}(m {switch} m.cpp)")
    assert check("--select", "stripped", source)["findings"] == []


def test_an_architecture_is_reported_where_it_is_listed(tmp_path):
    text = (
        "set(CMAKE_CUDA_ARCHITECTURES 70\n  80-virtual)\nenable_language(CUDA)\nadd_library(k k.cu)"
    )
    report = check("--arch", "sm_80", "--select", "missing-arch", project(tmp_path, START + text))
    [finding] = report["findings"]
    assert finding["line"] == 5
    assert "without `-virtual`" in finding["help"]
