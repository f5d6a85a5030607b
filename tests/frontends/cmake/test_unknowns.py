"""What cannot be known is said so, and holds back no more than it must."""

import pytest

from buildaudit.frontends.cmake.project import read_project
from buildaudit.model.build import Request
from tests.frontends.cmake.reading import APP, gaps, read, texts, word_of

ASK = "execute_process(COMMAND ./detect.sh OUTPUT_VARIABLE OUT)\n"


@pytest.mark.parametrize(
    "text",
    [
        ASK + 'set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} ${OUT}")' + APP,
        ASK + 'string(STRIP "${OUT}" F)\nstring(REGEX REPLACE "\\n" ";" F "${F}")\n'
        "foreach(flag ${F})\nadd_compile_options(${flag})\nendforeach()" + APP,
        "include(third_party/shared/CompilerFlags.cmake)" + APP,
        "include(CompanyDefaults)" + APP,
        "setup_compiler_flags()" + APP,
        "work_out(MY_EXTRAS)\nadd_compile_options(${MY_EXTRAS})" + APP,
        APP + "apply_house_style(app)",
        APP + "add_subdirectory(absent)\ntarget_link_libraries(app project_options)",
        APP + "target_compile_options(app PRIVATE $<NO_SUCH_EXPRESSION:-g>)",
    ],
)
def test_gaps_that_could_supply_a_flag(tmp_path, text):
    assert gaps(read(tmp_path, text).builds[0])


@pytest.mark.parametrize(
    "text",
    [
        ASK
        + 'add_compile_options(-DVERSION=${OUT} "-I${OUT}")\nadd_compile_definitions(${OUT})'
        + APP,
        "execute_process(COMMAND git describe OUTPUT_VARIABLE V)\nproject(q VERSION ${V})" + APP,
        "find_package(Foo)\nadd_compile_options(${FOO_CFLAGS})"
        + APP
        + "target_link_libraries(app ${Foo_LIBRARIES} Foo::foo gflags)",
        "include(CheckCXXCompilerFlag)\ninclude(GNUInstallDirs)\ninclude(no.cmake OPTIONAL)" + APP,
        "add_subdirectory(third_party/absent)\ninclude(Catch)" + APP + "catch_discover_tests(app)",
        "print_banner(hello)" + APP + "set_project_warnings(app)",
    ],
)
def test_gaps_that_could_not(tmp_path, text):
    build = read(tmp_path, text).builds[0]
    assert len(build.commands) == 2
    assert not gaps(build)


def test_gap_in_a_subdirectory_stays_there(tmp_path):
    files = {"sub/CMakeLists.txt": "include(flags.cmake)\nadd_library(inner a.c)"}
    build = read(tmp_path, "add_subdirectory(sub)" + APP, files).builds[0]
    assert {c.target for c in build.commands if any(w.unknown for w in c.words)} == {"inner"}
    assert not build.unknown_flag_sources


def test_a_fragment_of_a_larger_project(tmp_path):
    read(tmp_path, "add_subdirectory(part)", {"part/CMakeLists.txt": "add_library(k k.cu)"})
    build = read_project(str(tmp_path / "part/CMakeLists.txt"), Request()).builds[0]
    assert build.commands[0].language == "CUDA"
    assert "no project()" in gaps(build)[0].reason


def test_what_is_not_audited_is_said(tmp_path):
    project = read(tmp_path, "add_subdirectory(absent)\nmake_tool(t t.cu)\nmake_tool(u u.cu)" + APP)
    assert [unknown.location.line for unknown in project.unknowns] == [3, 4]
    assert not any(unknown.could_supply_flags for unknown in project.unknowns)


@pytest.mark.parametrize(
    "text",
    [
        'if(OUT STREQUAL x)\nstring(APPEND CMAKE_CXX_FLAGS " -pg")\nendif()',
        "if(OUT)\nset(F -p)\nelse()\nset(F -pg)\nendif()\nadd_compile_options(${F})",
        "if(OUT)\nset(ON_IT ON)\nendif()\nif(ON_IT)\nadd_compile_options(-pg)\nendif()",
        "function(f)\nif(OUT)\nreturn()\nendif()\nset(F -pg PARENT_SCOPE)\nendfunction()\n"
        "f()\nadd_compile_options(${F})",
        "if(OUT)\nlist(APPEND L p)\nendif()\n"
        "foreach(i ${L})\nadd_compile_options(-pg)\nendforeach()",
        "while(OUT)\nadd_compile_options(-pg)\nendwhile()",
        "add_compile_options($<$<BOOL:${OUT}>:-pg>)",
        "if(EXISTS /etc/passwd)\nadd_compile_options(-pg)\nendif()",
    ],
)
def test_undecidable_conditions_put_only_their_own_flags_in_doubt(tmp_path, text):
    text = f"set(CMAKE_CXX_FLAGS -Wall)\n{ASK}{text}\nadd_compile_options(-w){APP}"
    build = read(tmp_path, text).builds[0]
    assert word_of(build, "-pg").unresolved_condition
    assert not any(word_of(build, flag).unresolved_condition for flag in ("-Wall", "-w", "-O3"))
    assert not build.commands[0].unresolved_condition


@pytest.mark.parametrize(
    "condition",
    [
        "OUT OR UNIX",
        "NOT (OUT AND WIN32)",
        "HAS_G AND NOT HAS_MSVC_FLAG",
        "Foo_FOUND AND FOO_LIBRARIES AND TARGET Foo::foo",
        "TOOL AND EXISTS ${TOOL}",
        "NOT FOO_LIBRARY MATCHES NOTFOUND",
        'ARCH STREQUAL "x86_64"',
        "CMAKE_CUDA_COMPILER AND CMAKE_CXX_COMPILER_ID STREQUAL GNU",
    ],
)
def test_conditions_that_the_assumptions_decide(tmp_path, condition):
    text = ASK + "find_package(Foo)\nfind_program(TOOL tool)\ncheck_cxx_compiler_flag(-g HAS_G)\n"
    text += "check_cxx_compiler_flag(/Zi HAS_MSVC_FLAG)\n"
    text += (
        "execute_process(COMMAND uname -m OUTPUT_VARIABLE ARCH OUTPUT_STRIP_TRAILING_WHITESPACE)\n"
    )
    text += f"if({condition})\nadd_compile_options(-pg)\nendif()"
    assert word_of(read(tmp_path, text + APP).builds[0], "-pg").unresolved_condition is None


def test_the_arm_that_stops_cmake_is_not_the_one_taken(tmp_path):
    text = ASK + 'if(OUT)\nadd_compile_options(-pg)\nelse()\nmessage(FATAL_ERROR "no")\nendif()'
    project = read(tmp_path, text + APP)
    assert word_of(project.builds[0], "-pg").unresolved_condition is None
    assert not project.unknowns


def test_a_target_that_may_not_exist_is_sure_of_its_own_flags(tmp_path):
    text = ASK + f"if(OUT){APP}target_compile_options(app PRIVATE -pg)\nendif()"
    build = read(tmp_path, text).builds[0]
    assert build.commands[0].unresolved_condition
    assert word_of(build, "-pg").unresolved_condition is None


def test_a_package_does_not_take_over_the_projects_own_variables(tmp_path):
    text = "find_package(CUDA)\nif(NOT CUDA_FLAGS)\nadd_compile_options(-pg)\nendif()"
    assert word_of(read(tmp_path, text + APP).builds[0], "-pg")


def test_recursion_on_an_unknown_ends(tmp_path):
    text = ASK + "function(f x)\nif(x)\nf(${x})\nf(${x})\nendif()\nendfunction()\nf(${OUT})"
    assert len(read(tmp_path, text + APP).builds[0].commands) == 2


def test_only_the_given_environment_counts(tmp_path, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-pg")
    assert "-pg" not in texts(read(tmp_path, APP).builds[0].commands[0])
    assert "-pg" in texts(read(tmp_path, APP, env={"CXXFLAGS": "-pg"}).builds[0].commands[0])


def test_an_absent_directory_named_cmake_sets_none_of_cmakes_variables(tmp_path):
    project = read(tmp_path, "add_subdirectory(glad/cmake)\nproject(inner CXX)" + APP)
    assert ["add_subdirectory" in each.reason for each in project.unknowns] == [True]


@pytest.mark.parametrize(
    "edit",
    [
        "list(REMOVE_ITEM flags -w)",
        "list(PREPEND flags -Wall)",
        "list(TRANSFORM flags REPLACE -w -Wall)",
        "foreach(turn RANGE 30)\nif(u EQUAL turn)\n"
        "list(REMOVE_ITEM flags -D${turn})\nendif()\nendforeach()",
    ],
)
def test_an_undecided_edit_of_a_list_leaves_its_other_items_certain(tmp_path, edit):
    defines = " ".join(f"-D{number}" for number in range(30))
    text = f"execute_process(COMMAND x OUTPUT_VARIABLE u)\nset(flags -w {defines} -G)\n"
    text += f"if(u)\n{edit}\nendif()\nadd_compile_options(${{flags}})" + APP
    build = read(tmp_path, text).builds[0]
    assert word_of(build, "-G").unresolved_condition is None
    assert texts(build.commands[0]).count("-G") == 1
    assert any(word.unresolved_condition for word in build.commands[0].words)


def test_an_unknown_function_that_is_named_for_stripping_holds_back_only_that(tmp_path):
    [unknown] = gaps(read(tmp_path, f"{APP}strip_symbols(app)").builds[0])
    assert unknown.rules == ("stripped",)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("add_custom_command(TARGET app POST_BUILD COMMAND sh x.sh $<TARGET_FILE:app>)", "`x.sh`"),
        ("package_target(app)", "`package_target()`"),
        ("add_executable(app other.c)", "made twice"),
    ],
)
def test_what_could_hide_a_strip_is_listed(tmp_path, text, reason):
    [unknown] = read(tmp_path, APP + text).unknowns
    assert reason in unknown.reason
