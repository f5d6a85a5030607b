"""Broken and runaway files are refused with their file and line."""

import random
import re
import tracemalloc
from pathlib import Path

import pytest

from buildaudit.errors import InputError
from buildaudit.frontends.cmake import evaluate
from tests.frontends.cmake.reading import APP, place, read, texts

pytestmark = pytest.mark.slow

REFUSALS = {
    "open call": ("set(a\n", 3, "never closed"),
    "open quote": ('\nset(a "b)\n', 4, "quote"),
    "open bracket": ("set(a [=[ ]])\n", 3, "bracket"),
    "open block": ("if(a)\nforeach(b)\nendforeach()", 3, "no endif"),
    "stray end": ("\nendforeach()", 4, "no foreach"),
    "no command": ("\n<<<<<<< HEAD\n", 4, "expected a CMake command"),
    "include cycle": ("include(CMakeLists.txt)", 3, "CMakeLists.txt reaches itself"),
    "directory cycle": ("add_subdirectory(.)", 3, "to itself"),
    "directory cycle with an output": ("add_subdirectory(. b)", 3, "reaches itself"),
    "function": ("function(f)\nf()\nendfunction()\nf()", 4, r"f\(\) reaches itself"),
    "macro": (
        "macro(m)\nif(1)\nif(1)\nm()\nendif()\nendif()\nendmacro()\nm()",
        None,
        "deep|itself",
    ),
    "eval": (
        'set(c "cmake_language(EVAL CODE \\${c})")\ncmake_language(EVAL CODE ${c})',
        4,
        "itself",
    ),
    "defer": ("function(f)\ncmake_language(DEFER CALL f)\nendfunction()\nf()", 4, "deferred"),
    "while": ("while(1)\nendwhile()", 3, "100,000 turns"),
    "range": ("foreach(i RANGE 99999999999)\nendforeach()", 3, "100,000 turns"),
    "doubling": ("set(a x)\nforeach(i RANGE 99)\nset(a ${a}${a})\nendforeach()", 5, "characters"),
    "doubling flags": ("set(a -g)\nwhile(1)\nlist(APPEND a ${a})\nendwhile()", None, "limit"),
    "repeat": ("string(REPEAT x 99999999999 a)", 3, "characters"),
    "nested loops": (
        "foreach(i RANGE 9999)\nforeach(j RANGE 9999)\nendforeach()\nendforeach()",
        4,
        "steps",
    ),
    "nested blocks": ("if(1)\n" * 200, 103, "nest"),
    "nested references": ("set(a " + "${" * 200 + "}" * 200 + ")", 3, "nest"),
    "nested expressions": ("add_compile_options(" + "$<1:" * 200 + ")" + APP, 4, "nest"),
    "backtracking": (f'string(REGEX MATCH "(a+)+b" m {"a" * 60})', 3, "regular expression"),
    "property": (
        APP + "target_compile_options(app PRIVATE $<TARGET_PROPERTY:COMPILE_OPTIONS>)",
        4,
        "refers to itself",
    ),
    "output": (
        APP + "set_property(TARGET app PROPERTY OUTPUT_NAME $<TARGET_FILE:app>)",
        4,
        "itself",
    ),
}


@pytest.mark.parametrize(("text", "line", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_refusal(tmp_path, text, line, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(tmp_path, text)
    name, found = place(refusal.value)
    assert name == "CMakeLists.txt"
    assert found == line or (line is None and found > 2)


def test_directory_that_links_to_its_parent(tmp_path):
    (tmp_path / "again").symlink_to(".")
    with pytest.raises(InputError, match="to itself"):
        read(tmp_path, "add_subdirectory(again)")


def test_long_chains_and_cycles_of_libraries(tmp_path):
    text = "foreach(i RANGE 1500)\nmath(EXPR next ${i}+1)\nadd_library(l${i} a.c)\n"
    text += "target_link_libraries(l${i} PUBLIC l${next})\nendforeach()\nadd_library(l1501 a.c)\n"
    text += "target_link_libraries(l1501 PUBLIC l1500)\ntarget_compile_options(l1501 PUBLIC -pg)"
    assert all("-pg" in texts(command) for command in read(tmp_path, text).builds[0].commands)


def test_no_mix_of_commands_and_keywords_crashes(tmp_path):
    """Byte mutation seldom spells a keyword, so this draws whole ones from the evaluator's code."""
    code = "".join(
        path.read_text() for path in sorted(Path(evaluate.__file__).parent.rglob("*.py"))
    )
    keywords = sorted(set(re.findall(r"\b[A-Z][A-Z_]+\b", code)))
    values = [
        "app",
        "a",
        "${a}",
        '"${a}"',
        "${u}",
        '""',
        "0",
        "-1",
        "9",
        "-g",
        ".",
        '"a;b"',
        "k.cu",
    ]
    choose = random.Random(0)

    def words(most):
        pools = choose.choices([keywords, values], k=choose.randint(0, most))
        return [choose.choice(pool) for pool in pools]

    lines = ["execute_process(COMMAND x OUTPUT_VARIABLE u)", APP]
    for name in sorted(evaluate.HANDLERS.keys() - {"block", "add_subdirectory", "subdirs"}):
        for _ in range(400 if name in ("string", "list", "file", "cmake_path") else 12):
            lines.append(f"{name}({' '.join(words(6))})")
    for _ in range(600):
        expression = f"$<{choose.choice(keywords)}:{','.join(words(3))}>".replace('"', "")
        lines += [f'target_compile_options(app PRIVATE "{expression}")']
        lines += [
            f"if({' '.join(words(4))})\nendif()",
            f"foreach({' '.join(words(4))})\nendforeach()",
        ]
    choose.shuffle(lines)
    text = "\n".join(["if(UNIX)", *lines, "endif()"])  # a guarded mistake is not refused
    assert read(tmp_path, text).builds[0].commands


def test_objects_with_text_stuck_to_them(tmp_path):
    text = "add_library(k OBJECT k.c)\nadd_executable(app a.c $<TARGET_OBJECTS:k>x)"
    assert len(read(tmp_path, text).builds[0].commands) == 3


@pytest.mark.parametrize(
    "store",
    [
        'set(copy${i} "${text}${i}")',
        "string(REPEAT b 4000000 copy${i})",
        'set_property(GLOBAL PROPERTY P${i} "${text}${i}")',
    ],
)
def test_large_values_are_refused_before_they_fill_the_memory(tmp_path, store):
    text = f"string(REPEAT a 4000000 text)\nforeach(i RANGE 1000)\n{store}\nendforeach()"
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="exceeds the limit"):
            read(tmp_path, text)
        assert tracemalloc.get_traced_memory()[1] < 350 << 20
    finally:
        tracemalloc.stop()


def test_subdirectories_too_deep_to_follow_are_refused(tmp_path):
    files = {"d/" * depth + "CMakeLists.txt": "add_subdirectory(d)" for depth in range(1, 200)}
    with pytest.raises(InputError, match=r"nest too deeply|limit of 120 levels"):
        read(tmp_path, "add_subdirectory(d)", files)
