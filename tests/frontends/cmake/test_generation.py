"""Compile and link commands, held to those that the real cmake generates."""

import json
import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buildaudit.frontends.cmake.project import configure
from buildaudit.model.build import Request
from tests.frontends.cmake.oracle import CMAKES, both_generate
from tests.support import need, run, write_tree

SOURCES = dict.fromkeys(("a.c", "b.cpp", "c.cpp", "k.cu", "sub/s.cpp", "sub/t.c"), "")
# Skipping the test compiles makes a configure several times quicker.
QUICK = {f"CMAKE_{name}_COMPILER_FORCED": "ON" for name in ("C", "CXX")}

HOST = {
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.25)
set(CMAKE_C_FLAGS_MINSIZEREL "-Wbefore-project")
project(host C CXX)
list(APPEND CMAKE_MODULE_PATH ${CMAKE_SOURCE_DIR}/modules)
include(Flags)
include(Flags)
set(CMAKE_CXX_FLAGS "-Wignored" CACHE STRING "")
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
string(APPEND CMAKE_EXE_LINKER_FLAGS_RELEASE " -s")
set(CMAKE_SHARED_LINKER_FLAGS "-Wl,--as-needed")
add_executable(early a.c)
add_compile_options(-Wdirectory "$<$<CONFIG:Release,MinSizeRel>:-Wfast;-Wfaster>")
add_link_options(LINKER:--build-id=none "LINKER:SHELL:-z defs")
add_definitions(-DEVERYWHERE -Wdefinition -DGONE)
remove_definitions(-DGONE)
add_library(options INTERFACE)
add_library(my::options ALIAS options)
target_compile_options(options INTERFACE -g $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>
  $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-Wexecutable>)
target_compile_features(options INTERFACE cxx_std_20)
target_link_options(options INTERFACE $<$<LINK_LANGUAGE:CXX>:-static-libstdc++>)
add_subdirectory(sub)
add_executable(app a.c b.cpp c.cpp $<TARGET_OBJECTS:objects>)
target_link_libraries(app PRIVATE archive shared debug -Wl,-dbg optimized -Wl,-opt)
target_compile_options(app PRIVATE -Wtwice -Wtwice "SHELL:-Xa 1" "SHELL:-Xa 2" -Xb 1 -Xb 2)
target_compile_options(app BEFORE PRIVATE -Wfirst)
target_compile_definitions(app PRIVATE -DWITH_D "TEXT=\\"a b\\"" $<UPPER_CASE:$<CONFIG>>_BUILD)
set_target_properties(app PROPERTIES COMPILE_FLAGS "-Wold -Wstyle" LINK_FLAGS_RELEASE -Wl,-O1
  OUTPUT_NAME tool RUNTIME_OUTPUT_DIRECTORY bin POSITION_INDEPENDENT_CODE ON)
set_source_files_properties(c.cpp PROPERTIES COMPILE_FLAGS -O0 COMPILE_DEFINITIONS ONLY_C)
set_source_files_properties(b.cpp ABSTRACT COMPILE_FLAGS -Wold-form)
set_property(SOURCE c.cpp APPEND PROPERTY COMPILE_OPTIONS $<IF:$<BOOL:>,-Wno,-Wyes>)
add_executable(only_c a.c)
target_link_libraries(only_c archive)
function(late)
  get_property(targets DIRECTORY sub PROPERTY BUILDSYSTEM_TARGETS)
  set_property(TARGET ${targets} APPEND PROPERTY COMPILE_OPTIONS -Wdeferred-${ARGV0})
endfunction()
cmake_language(DEFER CALL late ${when})
set(when last)
""",
    "modules/Flags.cmake": 'include_guard()\nset(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -Wmodule")\n',
    "sub/CMakeLists.txt": """
set(CMAKE_CXX_FLAGS "-Wsub")
set(CMAKE_C_FLAGS "${CMAKE_C_FLAGS} -Wfrom-sub" PARENT_SCOPE)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_library(archive STATIC s.cpp)
target_link_libraries(archive PRIVATE my::options -Wl,--gc-sections)
target_compile_definitions(archive PUBLIC FROM_ARCHIVE)
add_library(shared SHARED t.c)
target_link_libraries(shared PUBLIC options)
set_target_properties(shared PROPERTIES VERSION 1.2 SOVERSION 1 INTERPROCEDURAL_OPTIMIZATION OFF)
add_library(objects OBJECT s.cpp)
add_library(plug-in MODULE s.cpp)
target_sources(plug-in PRIVATE t.c)
add_compile_definitions(LATE_BUT_GLOBAL)
""",
}


@pytest.mark.parametrize(
    ("cmake", "build_type"), [("cmake", "Release"), ("cmake-4", "MinSizeRel"), ("cmake", "Debug")]
)
def test_host_project(tmp_path, cmake, build_type):
    source = write_tree(tmp_path / "source", SOURCES | HOST)
    env = {"CXXFLAGS": "-Wextra", "LDFLAGS": "-Wl,-z,now"}
    ours, real = both_generate(source, cmake, {"CMAKE_BUILD_TYPE": build_type}, env)
    assert len(real) == 15
    assert ours == real


@pytest.mark.parametrize("cmake", CMAKES)
def test_cuda_project(tmp_path, cmake):
    need("nvcc", "g++")
    text = """
cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 80 90-real 100-virtual)
project(gpu CXX CUDA)
set(CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS} -lineinfo")
set(CMAKE_CXX_FLAGS -s)
set(CMAKE_CUDA_STANDARD 17)
add_library(kernels SHARED k.cu b.cpp)
target_compile_options(kernels PUBLIC
  $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-Xcompiler -g -Xcompiler -Wall>
  "$<$<COMPILE_LANGUAGE:CUDA>:SHELL:-Xptxas -v>")
add_executable(only_cuda k.cu c.cpp)
set_source_files_properties(c.cpp PROPERTIES LANGUAGE CUDA)
set_target_properties(only_cuda PROPERTIES CUDA_ARCHITECTURES OFF CUDA_VISIBILITY_PRESET hidden)
""".replace("-Xcompiler -g -Xcompiler -Wall", "-Xcompiler;-g;-Xcompiler;-Wall")
    source = write_tree(tmp_path / "source", SOURCES | {"CMakeLists.txt": text})
    ours, real = both_generate(source, cmake, {"CMAKE_BUILD_TYPE": "MinSizeRel"})
    assert len(real) == 6
    assert ours == real


def test_preset_with_a_toolchain_file(tmp_path):
    presets = {
        "version": 4,
        "include": ["more/base.json"],
        "configurePresets": [
            {
                "name": "fast",
                "inherits": ["base", "other"],
                "cacheVariables": {"DROPPED": None, "ON_OFF": True},
                "environment": {"CFLAGS": "$env{SHARED} -W${presetName}"},
            }
        ],
    }
    base = {"name": "base", "hidden": True, "toolchainFile": "${sourceDir}/tools.cmake"}
    base |= {"environment": {"SHARED": "-Wshared$penv{OUTER}"}}
    base |= {"cacheVariables": {"CMAKE_BUILD_TYPE": {"type": "STRING", "value": "Release"}}}
    other = {"name": "other", "cacheVariables": {"CMAKE_BUILD_TYPE": "Debug", "DROPPED": "1"}}
    files = {
        "CMakePresets.json": json.dumps(presets),
        "more/base.json": json.dumps({"version": 4, "configurePresets": [base, other]}),
        "tools.cmake": "set(CMAKE_C_FLAGS_INIT -Winit)\nset(CMAKE_C_FLAGS_RELEASE_INIT -Wrelease)",
        "first.cmake": "add_compile_options(-Wincluded)",
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.25)\nproject(p C)\n"
        "add_executable(app a.c)\ntarget_compile_definitions(app PRIVATE V=${ON_OFF}${DROPPED})",
    }
    source = write_tree(tmp_path / "source", SOURCES | files)
    defines = {**QUICK, "CMAKE_PROJECT_INCLUDE": f"{source}/first.cmake"}
    ours, real = both_generate(source, "cmake", defines, {"OUTER": "-outer"}, "fast")
    assert "-Wshared-outer" in real["app", f"{source}/a.c"]
    assert ours == real


def test_findcuda_gives_nvcc_the_same_flags(tmp_path):
    need("nvcc", "make", "cc", "g++")
    text = """
cmake_minimum_required(VERSION 3.10)
project(legacy CXX)
find_package(CUDA REQUIRED)
set(CMAKE_CXX_FLAGS "-Wall -fno-omit-frame-pointer")
set(CUDA_NVCC_FLAGS "-arch=sm_80 -lineinfo" --use_fast_math)
list(APPEND CUDA_NVCC_FLAGS_RELEASE -DIN_RELEASE)
add_definitions(-DOF_DIRECTORY)
add_compile_options(-Wnever-reaches-nvcc)
cuda_add_library(kernels SHARED k.cu OPTIONS -DOWN RELEASE -DFAST DEBUG -G)
list(APPEND CUDA_NVCC_FLAGS -G)
"""
    source = write_tree(tmp_path / "source", SOURCES | {"CMakeLists.txt": text})
    binary, defines = tmp_path / "binary", {"CMAKE_BUILD_TYPE": "Release"}
    run("cmake", "-S", source, "-B", binary, "-DCMAKE_BUILD_TYPE=Release")
    log = run("cmake", "--build", binary, env={"VERBOSE": "1"})
    real = shlex.split(re.search(r"^\S*nvcc \S*k\.cu -c .*", log, re.MULTILINE)[0])
    project = configure(f"{source}/CMakeLists.txt", Request(defines), str(binary))
    ours = [word.text for word in project.builds[0].commands[0].words]

    def flags(words):
        parts = re.findall(r'(?:^|[ ,"])(-[^ ,"]+)', " ".join(words))
        implied = ("-I", "-o", "-m64", "-ccbin", "-DNVCC", "-Xcompiler")
        return sorted(part for part in parts if not part.startswith(implied))

    assert "-lineinfo" in real
    assert flags(ours) == flags(real)


flags = st.sampled_from(["-g", "-O1", "-Wa1", "-Wb2", "-fomit-frame-pointer", "SHELL:-Wa1 -Wc3"])
tests = st.recursive(
    st.sampled_from(
        [
            "$<CONFIG:release>",
            "$<CONFIG:Debug,Profile>",
            "$<BOOL:OFF>",
            "$<BOOL:${CMAKE_DL_LIBS}>",
            "$<CXX_COMPILER_ID:Clang,GNU>",
            "$<PLATFORM_ID:Windows>",
            "$<VERSION_LESS:1.9,1.10>",
            "$<IN_LIST:b,a;b>",
            "$<TARGET_EXISTS:t1>",
            "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>",
        ]
    ),
    lambda inner: (
        st.builds("$<NOT:{}>".format, inner)
        | st.builds("$<{}:{},{}>".format, st.sampled_from(["AND", "OR"]), inner, inner)
    ),
    max_leaves=3,
)
options = st.recursive(
    flags,
    lambda inner: (
        st.builds("$<{}:{};{}>".format, tests, inner, inner)
        | st.builds("$<IF:{},{},{}>".format, tests, inner, inner)
        | st.builds("$<BUILD_INTERFACE:{}>".format, inner)
    ),
    max_leaves=3,
)
scopes = st.sampled_from(["PRIVATE", "PUBLIC", "INTERFACE"])


@st.composite
def projects(draw):
    lines = ["cmake_minimum_required(VERSION 3.25)", "project(generated C CXX)"]
    for index in range(24):
        name, kind = f"t{index}", draw(st.sampled_from(["STATIC", "SHARED", "SHARED", "INTERFACE"]))
        if draw(st.integers(0, 11)) == 11:
            lines.append(f'add_compile_options("{draw(options)}")')
        source = "" if kind == "INTERFACE" else draw(st.sampled_from(["a.c", "b.cpp"]))
        lines.append(f"add_library({name} {kind} {source})")
        for command in draw(
            st.lists(st.sampled_from(["compile", "link", "libraries"]), max_size=4)
        ):
            scope = "INTERFACE" if kind == "INTERFACE" else draw(scopes)
            if command != "libraries":
                lines.append(f'target_{command}_options({name} {scope} "{draw(options)}")')
            elif index:
                library = f"t{draw(st.integers(0, index - 1))}"
                lines.append(f"target_link_libraries({name} {scope} {library})")
    return "\n".join(lines)


@settings(max_examples=8)
@given(text=projects())
def test_generated_targets(tmp_path_factory, text):
    source = write_tree(tmp_path_factory.mktemp("g") / "source", SOURCES | {"CMakeLists.txt": text})
    ours, real = both_generate(source, "cmake", {**QUICK, "CMAKE_BUILD_TYPE": "Release"})
    assert ours == real
