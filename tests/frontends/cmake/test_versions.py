"""What depends on the version of CMake, on policies and on the compiler, beside real cmake."""

import pytest

from buildaudit.frontends.cmake import toolchain
from tests.frontends.cmake.oracle import both_generate
from tests.frontends.cmake.reading import APP, read, texts, word_of
from tests.support import need, run, write_tree

SOURCES = {"a.c": "int main(void) { return 0; }", "b.c": "int b;"}
RELEASE = {"CMAKE_BUILD_TYPE": "Release"}
BY_POLICY = """
add_library(options INTERFACE)
target_link_options(options INTERFACE -s)
add_library(private STATIC b.c)
target_link_libraries(private PRIVATE options)
add_executable(user a.c)
target_link_libraries(user private)
target_compile_options(user PRIVATE -O2)
target_compile_options(user BEFORE PRIVATE -O0)
string(REGEX REPLACE "^a" "" rest "aab")
target_compile_definitions(user PRIVATE REST=${rest})
foreach(turn 1)
endforeach()
if(DEFINED turn)
  target_compile_definitions(user PRIVATE TURN)
endif()
set(CMAKE_C_LINK_FLAGS -Wl,-S)
set(CMAKE_C_LINK_FLAGS_RELEASE -Wl,-x)
set(CMAKE_SHARED_LINKER_FLAGS -Wl,-O1)
add_library(shared SHARED b.c)
if(CMAKE_MINIMUM_REQUIRED_VERSION VERSION_LESS 3.20)
  add_executable(guessed a)
endif()
"""
CMAKE_4 = """
set(CACHE{CMAKE_EXE_LINKER_FLAGS} TYPE STRING FORCE VALUE "LINKER:-z,now LINKER:-S")
set(CACHE{GONE} VALUE -g)
unset(CACHE{GONE})
string(REGEX QUOTE quoted "a.b")
add_executable(app a.c)
target_link_libraries(app PRIVATE LINKER:-s ${GONE})
if(CMAKE_VERSION VERSION_GREATER_EQUAL 4.4 AND NOT "axb" MATCHES "${quoted}")
  target_compile_options(app PRIVATE -g1)
endif()
"""


def source_tree(tmp_path, version, text, languages="C"):
    start = f"cmake_minimum_required(VERSION {version})\nproject(p {languages})\n"
    return write_tree(tmp_path / "source", {"CMakeLists.txt": start + text, **SOURCES})


@pytest.mark.parametrize(
    ("version", "text"),
    [
        ("3.14", BY_POLICY),
        ("3.14...3.31", BY_POLICY.replace("a)", "a.c)")),
        ("4.4", BY_POLICY + CMAKE_4),
    ],
    ids=["old", "range", "new"],
)
def test_policies_and_new_commands(tmp_path, version, text):
    ours, real = both_generate(source_tree(tmp_path, version, text), "cmake-4", RELEASE)
    assert ours == real


def test_a_compiler_with_arguments(tmp_path):
    text = "add_executable(app a.c)"
    environment = {"CC": f"{need('gcc')} -g -fno-omit-frame-pointer"}
    ours, real = both_generate(
        source_tree(tmp_path, "3.20", text), defines=RELEASE, env=environment
    )
    assert ours == real
    assert all("-g" in flags for flags in ours.values())


def test_fortran(tmp_path):
    need("gfortran")
    source = source_tree(tmp_path, "3.25", "add_executable(app a.f90)", "Fortran")
    write_tree(source, {"a.f90": "program a\nend program\n"})
    run(
        "cmake-4",
        "-GNinja",
        "-S",
        source,
        "-B",
        tmp_path / "b",
        "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
    )
    build = read(
        tmp_path,
        "add_executable(app a.f90)",
        head="project(p Fortran)\n",
        defines={"CMAKE_BUILD_TYPE": "RelWithDebInfo"},
    ).builds[0]
    flags = " ".join(texts(build.commands[0])[1:-2])
    assert f"  FLAGS = {flags}\n" in (tmp_path / "b/build.ninja").read_text()


@pytest.mark.parametrize(
    ("compiler", "language"),
    [("nvc++", "CXX"), ("nvfortran", "Fortran"), ("flang-new", "Fortran"), ("ftn", "Fortran")],
)
def test_default_flags_are_those_in_cmakes_own_modules(tmp_path, compiler, language):
    identity = toolchain.compiler_id(f"/opt/bin/{compiler}")
    script = (
        f"set(CMAKE_{language}_COMPILER_VERSION 25.1)\nset(CMAKE_{language}_COMPILER_FORCED 1)\n"
    )
    script += (
        f"set(CMAKE_{language}_COMPILER_ID {identity})\ninclude(Compiler/{identity}-{language})\n"
    )
    for name in toolchain.STANDARD_BUILD_TYPES:
        script += f'message(STATUS "${{CMAKE_{language}_FLAGS_{name.upper()}_INIT}}")\n'
    printed = run("cmake-4", "-P", write_tree(tmp_path, {"flags.cmake": script}) / "flags.cmake")
    real = [line.split()[1:] for line in printed.splitlines()]
    assert [
        flags.split() for flags in toolchain.build_type_flags(language, identity).values()
    ] == real


def test_a_newer_cmake_than_is_known_is_said(tmp_path):
    project = read(tmp_path, APP, head="cmake_minimum_required(VERSION 9.1)\nproject(p)\n")
    assert "needs CMake 9.1" in project.unknowns[0].reason


def test_torch_enables_cuda_and_hands_on_findcudas_flags(tmp_path):
    text = "set(CUDA_NVCC_FLAGS -lineinfo)\nfind_package(Torch)\n"
    text += "if(CUDA_FOUND)\nadd_library(k k.cu)\nendif()"
    environment = {"TORCH_CUDA_ARCH_LIST": "8.0 9.0+PTX"}
    [build] = read(tmp_path, text, head="project(p CXX)\n", env=environment).builds
    assert word_of(build, "-lineinfo").origin.line == 2
    assert [text.partition("code=")[2] for text in texts(build.commands[0]) if "code=" in text] == [
        "sm_80",
        "sm_90",
        "compute_90",
    ]
