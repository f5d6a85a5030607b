"""CMakeLists.txt and CMakePresets.json, which a form feed separates; and their fixes."""

import pathlib
import tempfile
from unittest import mock

from buildaudit.frontends.cmake import sources
from buildaudit.frontends.cmake.fixes import suggest_fix
from buildaudit.frontends.cmake.project import read_project
from buildaudit.model.build import Request
from buildaudit.model.fix import FixRequest

_LANGUAGE = rb"""set(a -g "x;y" [=[z]=] PARENT_SCOPE) # note
option(WITH_CUDA "" OFF)
macro(m x)
foreach(i RANGE 1 3)
math(EXPR n "${i} * (2 << 1)")
list(APPEND ${x} -O${n})
endforeach()
endmacro()
function(f)
cmake_parse_arguments(PARSE_ARGV 0 A "B" "C" "D")
return(PROPAGATE A_C)
endfunction()
m(l)
f(C 1 D 2)
execute_process(COMMAND x OUTPUT_VARIABLE u)
if(u MATCHES "^(a|b)+" AND NOT DEFINED ENV{X})
string(REGEX REPLACE "O([0-9])" "\\1" l "${l}")
elseif(l VERSION_LESS 1.2)
list(TRANSFORM l PREPEND -D AT 0)
endif()
file(GLOB_RECURSE s *.txt)
cmake_path(GET s STEM t)
cmake_language(DEFER CALL f)
"""
_TARGETS = rb"""project(p VERSION 1.2 LANGUAGES C CXX CUDA)
set(CMAKE_CXX_FLAGS "-g")
set(CMAKE_CXX_FLAGS_PROFILE "-O2 -s" CACHE STRING "" FORCE)
add_library(k SHARED k.cu)
add_executable(a a.cpp $<TARGET_OBJECTS:k>)
target_link_libraries(a PRIVATE k optimized -s)
target_compile_options(k PUBLIC "$<$<AND:$<CONFIG:Release>,$<BOOL:1>>:SHELL:-Xptxas -O0>")
set_property(TARGET a APPEND PROPERTY LINK_OPTIONS LINKER:-S $<TARGET_PROPERTY:k,NAME>)
add_custom_command(TARGET a POST_BUILD COMMAND strip $<TARGET_FILE:a> VERBATIM)
add_custom_target(profile ncu a)
install(TARGETS a RUNTIME DESTINATION b)
install(CODE "execute_process(COMMAND strip a)")
find_package(CUDA)
cuda_add_library(c c.cu OPTIONS RELEASE -G)
pybind11_add_module(m m.cpp)
"""
_PRESETS = rb"""{"version": 6, "include": [], "configurePresets": [
{"name": "b", "hidden": true, "environment": {"A": "$penv{B}"}, "generator": "Ninja Multi-Config",
 "condition": {"type": "matches", "string": "${hostSystemName}", "regex": "L.*"}},
{"name": "profile", "inherits": ["b"], "cacheVariables": {"C": {"value": "-g $env{A}"}}}],
"buildPresets": [{"name": "b", "configurePreset": "profile", "configuration": "Release"}]}"""


def seeds():
    return [_LANGUAGE, _TARGETS, b"add_executable(a a.c)\f" + _PRESETS]


# Instrumented code would take longer than a fuzzer waits to reach the real limit on steps.
@mock.patch.object(sources, "MAX_STEPS", 5000)
def run(data):
    with tempfile.TemporaryDirectory() as folder:
        root = pathlib.Path(folder)
        (root / ".git").mkdir()  # nothing above it counts as the project's
        names = ("CMakeLists.txt", "CMakePresets.json")
        for name, content in zip(names, data.split(b"\f"), strict=False):
            (root / name).write_bytes(content)
        project = read_project(str(root / names[0]), Request())
        for build in project.builds:
            for command in build.commands[:2]:
                for culprit in (None, *(word for word in command.words[:8] if word.origin)):
                    about = (command.language, command.family, "-g1", culprit)
                    list(suggest_fix(FixRequest(project, build, command, "no-debug-info", *about)))
