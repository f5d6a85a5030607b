"""Post-build, install and hidden strips. Real builds show that the models are right."""

import sys

import pytest

from tests.frontends.cmake.reading import APP, place, read, texts, word_of
from tests.support import check, need, rules_in, run, unavailable, write_tree

HOST = "cmake_minimum_required(VERSION 3.25)\nproject(p C)\nadd_executable(app main.c)\n"
AFTER = "add_custom_command(TARGET app POST_BUILD {})"
SPLIT = "COMMAND ${CMAKE_OBJCOPY} --only-keep-debug app app.debug COMMAND strip app"


@pytest.mark.parametrize(
    ("text", "stripped"),
    [
        (AFTER.format("COMMAND $<$<CONFIG:Release>:${CMAKE_STRIP}> ARGS $<TARGET_FILE:app>"), True),
        (AFTER.format("COMMAND $<IF:$<CONFIG:Debug>,strip,true> $<TARGET_FILE:app>"), False),
        (AFTER.format('COMMAND sh -c "cd .. && strip $<TARGET_FILE:app>" VERBATIM'), True),
        (AFTER.format("COMMAND ${CMAKE_COMMAND} -D F=$<TARGET_FILE:app> -P ${script}"), True),
        ("add_custom_target(small ALL strip app DEPENDS app)", True),
        ("add_custom_target(strip-it COMMAND strip app DEPENDS app)", False),
        ('install(CODE "execute_process(COMMAND strip \\${CMAKE_INSTALL_PREFIX}/bin/app)")', True),
        ("install(SCRIPT after.cmake)", True),
        ("file(WRITE ${CMAKE_BINARY_DIR}/r -s)\ntarget_link_options(app PRIVATE @r)", True),
        ("install(SCRIPT every.cmake)", True),
        (AFTER.format("COMMAND sh ${CMAKE_SOURCE_DIR}/shrink.sh.in $<TARGET_FILE:app>"), True),
        ("configure_file(shrink.sh.in s.sh)\n" + AFTER.format("COMMAND sh s.sh app"), True),
        ('string(APPEND CMAKE_C_LINK_EXECUTABLE ";strip <TARGET>")', True),
        ('install(CODE "set(CMAKE_INSTALL_DO_STRIP ON)")\ninstall(TARGETS app)', True),
    ],
)
def test_verdict_equals_what_is_installed(tmp_path, text, stripped):
    need("readelf", "make", "cc", "c++", "strip", "objcopy")
    files = {
        "CMakeLists.txt": f"{HOST}install(TARGETS app)\nfile(GLOB script run.cmake)\n{text}\n",
        "run.cmake": "if(EXISTS ${F})\nexecute_process(COMMAND strip ${F})\nendif()",
        "shrink.sh.in": 'strip "$1"\n',
        "every.cmake": "file(GLOB all ${CMAKE_INSTALL_PREFIX}/bin/*)\n"
        "execute_process(COMMAND strip ${all})",
        "main.c": "int main(void) { return 0; }",
        "after.cmake": "execute_process(COMMAND strip ${CMAKE_INSTALL_PREFIX}/bin/app)",
    }
    source, binary = write_tree(tmp_path / "source", files), tmp_path / "binary"
    options = [f"-DCMAKE_INSTALL_PREFIX={tmp_path}", "-DCMAKE_C_COMPILER_FORCED=ON"]
    run("cmake", "-S", source, "-B", binary, "-DCMAKE_BUILD_TYPE=Release", *options)
    run("cmake", "--build", binary, "--target", "install")
    assert (".symtab" not in run("readelf", "-S", tmp_path / "bin/app")) == stripped
    assert ("stripped" in rules_in(check(source, "-D", "CMAKE_BUILD_TYPE=Release"))) == stripped


def test_splitting_is_no_fault(tmp_path):
    text = HOST + "target_compile_options(app PRIVATE -g)\n" + AFTER.format(SPLIT)
    assert "stripped" not in rules_in(check(write_tree(tmp_path, {"CMakeLists.txt": text})))


def test_a_versioned_library_stripped_through_its_symlink(tmp_path):
    text = HOST.replace("executable(app", "library(app SHARED")
    text += "set_target_properties(app PROPERTIES VERSION 1.2)\n" + AFTER.format(
        "COMMAND strip libapp.so"
    )
    assert "stripped" in rules_in(check(write_tree(tmp_path, {"CMakeLists.txt": text})))


def test_post_build_names_the_linked_file_at_its_own_line(tmp_path):
    text = APP + "set_target_properties(app PROPERTIES OUTPUT_NAME tool)\n"
    text += AFTER.format("\nCOMMAND echo done\nCOMMAND ${CMAKE_STRIP} $<TARGET_FILE:app>")
    _, link, strip = read(tmp_path, text).builds[0].commands
    assert texts(strip) == ["/usr/bin/strip", texts(link)[-1]]
    assert place(strip.words[0].origin) == ("CMakeLists.txt", 8)


def test_nvcc_in_a_custom_command(tmp_path):
    text = "set(F -G -O3)\nadd_custom_command(OUTPUT k.o COMMAND nvcc ${F} -c k.cu -o k.o)\n"
    text += "add_custom_command(OUTPUT unused.o COMMAND nvcc -c unused.cu)\n"
    build = read(tmp_path, text + "add_executable(app main.c k.o)").builds[0]
    assert [texts(command)[0] for command in build.commands].count("nvcc") == 1
    assert place(word_of(build, "-G").origin) == ("CMakeLists.txt", 3)


def test_launchers_lead_their_commands(tmp_path):
    text = "set(CMAKE_CXX_COMPILER_LAUNCHER ccache)" + APP + AFTER.format("COMMAND strip app")
    for rule in ("COMPILE", "LINK", "CUSTOM"):
        text += f'\nset_property(GLOBAL PROPERTY RULE_LAUNCH_{rule} "/opt/run {rule}")'
    text += "\nset_property(TARGET app PROPERTY RULE_LAUNCH_LINK own)"
    assert [texts(command)[:3] for command in read(tmp_path, text).builds[0].commands] == [
        ["/opt/run", "COMPILE", "ccache"],
        ["own", "/usr/bin/c++", "-O3"],
        ["/opt/run", "CUSTOM", "strip"],
    ]


@pytest.mark.parametrize("package", ["pybind11", "nanobind"])
@pytest.mark.parametrize("build_type", ["Release", "RelWithDebInfo"])
def test_binding_libraries_strip_as_the_real_ones_do(tmp_path, package, build_type):
    need("ninja", "c++", "strip")
    try:
        module = __import__(package)
    except ImportError:
        unavailable(package)
    text = (
        f"find_package(Python COMPONENTS Interpreter Development.Module)\nfind_package({package})"
    )
    text += f"\n{package}_add_module(usual m.cpp)\n{package}_add_module(plain OPT m.cpp)\n"
    text = text.replace("OPT", "NO_EXTRAS" if package == "pybind11" else "NOSTRIP")
    source, defines = tmp_path / "source", {"CMAKE_BUILD_TYPE": build_type}
    head = "cmake_minimum_required(VERSION 3.25)\nproject(p CXX)\n"
    build = read(source, text, {"m.cpp": ""}, head, defines=defines).builds[0]
    folder = module.get_cmake_dir() if package == "pybind11" else module.cmake_dir()
    options = [f"-D{package}_DIR={folder}", f"-DPython_EXECUTABLE={sys.executable}"]
    options.append("-DCMAKE_STRIP=/usr/bin/strip")  # where we assume it, wherever PATH has it
    run(
        "cmake",
        "-GNinja",
        "-S",
        source,
        "-B",
        tmp_path,
        f"-DCMAKE_BUILD_TYPE={build_type}",
        *options,
    )
    for target in ("usual", "plain"):
        real = run("ninja", "-C", tmp_path, "-t", "commands", target)
        ours = [w for command in build.commands if command.target == target for w in command.words]
        found = [word for word in ours if word.text in ("/usr/bin/strip", "-Wl,-s")]
        assert [word.text for word in found] == [
            w for w in real.split() if w in ("/usr/bin/strip", "-Wl,-s")
        ]
        assert bool(found) == (target == "usual" and build_type == "Release")
        assert all((w.via, w.origin.line) == (f"{package}_add_module", 5) for w in found)


def test_pybind11_without_its_submodule_and_with_no_strip_tool(tmp_path):
    text = "add_subdirectory(pybind11)\npybind11_add_module(m m.cpp)"
    project = read(tmp_path, text)
    assert word_of(project.builds[0], "/usr/bin/strip").origin.line == 4
    assert not project.unknowns
    assert len(read(tmp_path, text, defines={"CMAKE_STRIP": ""}).builds[0].commands) == 2
