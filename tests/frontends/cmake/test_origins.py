"""Each flag names the line that spells it, however it travels to the command."""

import pytest

from tests.frontends.cmake.reading import APP, HEAD, place, read, texts, word_of


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("add_link_options(\n  -Wall\n  -s)", 5),
        ('set(CMAKE_CXX_FLAGS "-Wall \\\n  -Wextra \\\n  -s")', 5),
        ("set(F [[\n-Wall\n-s]])\nstring(APPEND CMAKE_EXE_LINKER_FLAGS ${F})", 5),
        ('set(F -Wall)\nlist(APPEND F -s)\nlist(JOIN F " " CMAKE_CXX_FLAGS)', 4),
        ('set(F "-s -O1")\nstring(REGEX REPLACE "-O[0-9]" "" CMAKE_CXX_FLAGS "${F}")', 3),
        ('set(F "-x -O1")\nstring(REPLACE -x -s CMAKE_CXX_FLAGS "${F}")', 4),
        ('set(F "-O1 -s")\nseparate_arguments(F UNIX_COMMAND "${F}")\nadd_link_options(${F})', 3),
        ("set(F -s)\nadd_link_options($<$<CONFIG:Release>:${F}>)", 3),
        ("macro(m)\nlink_libraries(${ARGN})\nendmacro()\nm(m\n-s)", 7),
        (
            'function(f)\ncmake_parse_arguments(A "" "" L ${ARGN})\nadd_link_options(${A_L})\n'
            "endfunction()\nf(L -s)",
            7,
        ),
        ('set(CMAKE_CXX_LINK_EXECUTABLE "${CMAKE_CXX_LINK_EXECUTABLE} -s")', 3),
    ],
)
def test_line_of_a_flag(tmp_path, text, line):
    link = read(tmp_path, text + APP).builds[0].commands[-1]
    assert [place(word.origin) for word in link.words if word.text == "-s"] == [
        ("CMakeLists.txt", line)
    ]


def test_flag_read_from_a_file(tmp_path):
    text = "file(STRINGS flags.txt F)\nadd_compile_options(${F})" + APP
    build = read(tmp_path, text, {"flags.txt": "-Wall\n-pg\n"}).builds[0]
    assert place(word_of(build, "-pg").origin) == ("flags.txt", 2)


def test_flag_from_a_configured_file_is_blamed_on_its_template(tmp_path):
    text = (
        "set(N 1)\nconfigure_file(f.in f.cmake @ONLY)\ninclude(${CMAKE_BINARY_DIR}/f.cmake)" + APP
    )
    build = read(tmp_path, text, {"f.in": "\nadd_compile_options(-O@N@)"}).builds[0]
    assert place(word_of(build, "-O1").origin) == ("f.in", 2)
    assert not (tmp_path / "build").exists()


def test_defaults_have_no_origin_and_guards_are_kept(tmp_path):
    text = (
        "if(WIN32)\nelse()\nif(NOT  X)\nadd_link_options($<$<CONFIG:Release>:-s>)\nendif()\nendif()"
    )
    build = read(tmp_path, text + APP).builds[0]
    assert word_of(build, "-O3").origin is None
    assert word_of(build, "-s").condition == "else() of if(WIN32), if(NOT X), $<CONFIG:Release>"


def homes(project):
    return {c.target: place(c.fix_location) for c in project.builds[0].commands if c.language}


def test_missing_flags_belong_with_the_flags_that_reach_the_target(tmp_path):
    text = 'string(APPEND CMAKE_CXX_FLAGS " -Wall")\nif(UNIX)\nstring(APPEND CMAKE_CXX_FLAGS " -w")'
    text += "\nendif()\nadd_subdirectory(adds)\nadd_subdirectory(resets)\nadd_library(k k.cu)"
    files = {
        "adds/CMakeLists.txt": 'set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -W")\nadd_library(a a.cc)',
        "resets/CMakeLists.txt": "set(CMAKE_CXX_FLAGS -W)\nadd_library(r r.cc)",
    }
    assert homes(read(tmp_path, text, files)) == {
        "a": ("CMakeLists.txt", 3),
        "r": ("CMakeLists.txt", 1),
        "k": ("CMakeLists.txt", 2),
    }


@pytest.mark.parametrize(
    ("text", "how"),
    [
        (
            'set(CMAKE_CXX_FLAGS "-g")\nset(CMAKE_CXX_FLAGS "-O2")',
            "line 4 overwrites CMAKE_CXX_FLAGS",
        ),
        ("set(MY_FLAGS -g)\nset(MY_FLAGS -w)\nadd_compile_options(${MY_FLAGS})", "overwrites MY_"),
        ('set(CMAKE_CXX_FLAGS -g CACHE STRING "")', "without FORCE"),
        ("function(f)\nset(CMAKE_CXX_FLAGS -g)\nendfunction()\nf()", "without PARENT_SCOPE"),
        ("add_compile_options(-g -g0 -g)", "repeat"),
        (APP + "add_compile_options(-g)\nreturn()", "made after it"),
        (
            APP + "target_compile_options(app PRIVATE -g)\n"
            "set_target_properties(app PROPERTIES COMPILE_OPTIONS -w)\nreturn()",
            "overwrites COMPILE_OPTIONS",
        ),
    ],
)
def test_lost_flags(tmp_path, text, how):
    (lost,) = read(tmp_path, text + APP).builds[0].lost
    assert lost.word.text == "-g"
    assert how in lost.how


@pytest.mark.parametrize(
    "text",
    [
        'set(CMAKE_CXX_FLAGS "-g")\nset(CMAKE_CXX_FLAGS "-O2 ${CMAKE_CXX_FLAGS}")',
        "set(CMAKE_CXX_FLAGS_DEBUG -g3)\nset(CMAKE_CXX_FLAGS_DEBUG -O0)",
        'set(SAVED "${CMAKE_CXX_FLAGS}")\nset(CMAKE_CXX_FLAGS -g)\nset(CMAKE_CXX_FLAGS "${SAVED}")',
        "set(CMAKE_REQUIRED_FLAGS -g)\nset(CMAKE_REQUIRED_FLAGS -w)",
        "add_compile_options(-g -g)",
    ],
)
def test_flags_that_are_not_lost(tmp_path, text):
    assert read(tmp_path, text + APP).builds[0].lost == ()


CLEAN = HEAD + '# café\nset(CMAKE_CXX_FLAGS "-Wall \\\n -s")\nif(UNIX)' + APP + "endif()\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("latin-1"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.rstrip().replace("\n", "\t \n").replace("\\\t ", "\\").encode(),
        CLEAN.replace("set(", "SET (").replace("if(", "IF\t(").replace("add_ex", "Add_Ex").encode(),
    ],
    ids=["bom", "latin-1", "crlf", "white space", "upper case"],
)
def test_files_as_people_save_them(tmp_path, saved):
    directory = tmp_path / "mon été [1]"
    clean = read(directory, CLEAN, head="")
    assert place(word_of(clean.builds[0], "-s").origin) == ("CMakeLists.txt", 5)
    assert read(directory, "", {"CMakeLists.txt": saved}) == clean


@pytest.mark.parametrize("name", ["mon été", "copy [2]", "a(b)"])
def test_globs_in_awkward_directories_and_through_symlink_loops(tmp_path, name):
    directory = tmp_path / name
    (directory / "src").mkdir(parents=True)
    (directory / "src/loop").symlink_to("..")
    (directory / "src/self").symlink_to("self")
    text = "file(GLOB_RECURSE S *.cu)\nadd_executable(app ${S})"
    compile_command = read(directory, text, {"src/k.cu": ""}).builds[0].commands[0]
    assert texts(compile_command)[-2:] == ["-c", str(directory / "src/k.cu")]


@pytest.mark.parametrize(
    ("text", "request_", "given", "how"),
    [
        (
            "set(CMAKE_CXX_FLAGS -w)",
            {"defines": {"CMAKE_CXX_FLAGS": "-g"}},
            "-DCMAKE_CXX_FLAGS",
            "overwrites",
        ),
        (
            "set(CMAKE_CXX_FLAGS -w)",
            {"env": {"CXXFLAGS": "-g"}},
            "CXXFLAGS in the environment",
            "overwrites",
        ),
        (
            'string(REPLACE -g "" CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS}")',
            {"env": {"CXXFLAGS": "-g"}},
            "CXXFLAGS in the environment",
            "takes it out",
        ),
        (
            "",
            {"env": {"CXXFLAGS": "-g"}, "defines": {"CMAKE_CXX_FLAGS": "-w"}},
            "CXXFLAGS in the environment",
            "only where",
        ),
        ("", {"defines": {"CUDA_NVCC_FLAGS": "-lineinfo"}}, "-DCUDA_NVCC_FLAGS", "only FindCUDA"),
    ],
)
def test_a_flag_that_the_user_gave_and_the_project_dropped(tmp_path, text, request_, given, how):
    [lost] = read(tmp_path, text + APP, **request_).builds[0].lost
    assert lost.given == given
    assert how in lost.how


def test_a_given_flag_that_arrives_is_not_lost(tmp_path):
    text = 'set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -w")' + APP
    assert read(tmp_path, text, env={"CXXFLAGS": "-g"}).builds[0].lost == ()
