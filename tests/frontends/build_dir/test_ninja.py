"""The Ninja reader, held to Ninja itself."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from buildaudit.errors import InputError
from buildaudit.frontends.build_dir.ninja import NinjaFile
from buildaudit.frontends.shell.text import plain
from tests.support import need, run, write_tree

EVERYTHING = {
    "build.ninja": """\
# a comment that ends in a dollar $
opt = -O1
flags = $opt -g$
    3 $$HOME
opt = -O2
include rules.ninja
pool one
  depth = 1

build a$ b.o | a.d: cc ./a$:1.c | header || order
  # an indented comment
  flags = $flags ${opt}x
  opt = -O3
build order: phony header
build header: cc h.in
build app: cc a$ b.o sub/../s.o |@ unused
build unused: phony
build left-out: cc x.c
subninja sub.ninja
default app
""",
    "rules.ninja": "rule cc\n  depfile = dep$opt\n  command = cc $flags $opt $depfile $in $out\n",
    "sub.ninja": "opt = -Os\nbuild s.o: cc s.c\n",
}


def ours(directory):
    manifest = NinjaFile(str(directory / "build.ninja"))
    return [plain(manifest.evaluate(edge, "command")) for edge in manifest.default_edges()]


@pytest.fixture(scope="module")
def ninja():
    return need("ninja")


def ninjas(directory):
    return run("ninja", "-t", "commands", cwd=directory).split("\n")[:-1]


def test_scopes_escapes_and_order_are_ninjas(tmp_path):
    write_tree(tmp_path, EVERYTHING)
    assert [line.replace("'a:1.c'", "a:1.c") for line in ninjas(tmp_path)] == ours(tmp_path)
    assert len(ours(tmp_path)) == 4


VALUES = st.lists(
    st.sampled_from(["x", " ", "$a", "${b}", "$c ", "$$", "$ ", "$:", "$\n  ", "#", "=", "|"]),
    max_size=5,
).map("".join)
BINDINGS = st.lists(st.tuples(st.sampled_from("abc"), VALUES), max_size=3)


@pytest.mark.usefixtures("ninja")
@settings(max_examples=60)
@given(BINDINGS, VALUES, BINDINGS, BINDINGS)
@example([("a", "1")], "$a$\n  x", [], [])
def test_any_bindings_expand_as_ninjas_do(tmp_path_factory, before, command, own, after):
    def written(bindings, indent=""):
        return "".join(f"{indent}{name} = {value}\n" for name, value in bindings)

    text = f"{written(before)}rule r\n  command = run {command}.\nbuild out: r\n"
    text += written(own, "  ") + written(after)
    directory = write_tree(tmp_path_factory.mktemp("ninja"), {"build.ninja": text})
    assert ours(directory) == ninjas(directory)


def test_a_flag_keeps_the_line_of_its_binding(tmp_path):
    write_tree(tmp_path, {"build.ninja": "rule r\n command = cc $F\nbuild a: r\n\n F = -G\n"})
    manifest = NinjaFile(str(tmp_path / "build.ninja"))
    pieces = manifest.evaluate(manifest.edges[0], "command")
    assert [(piece.text, piece.origin.line) for piece in pieces] == [("cc ", 2), ("-G", 5)]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("\ninclude build.ninja\n", 2, "includes itself"),
        ("include gone.ninja\n", 1, "missing"),
        ("build a: nothing\n", 1, "not defined"),
        ("build a\n", 1, "needs outputs"),
        ("a = $(b)\n", 1, "`$$`"),
        ("what is this\n", 1, "not a Ninja statement"),
        ("  a = 1\n", 1, "indented"),
        ("rule r\n command = $depfile\n depfile = $command\nbuild a: r\n", 2, "refers to itself"),
        pytest.param("a = xx\n" + "a = $a$a\n" * 60, 24, "expands to more", id="doubling"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, text, line, cause):
    with pytest.raises(InputError) as refusal:
        ours(write_tree(tmp_path, {"build.ninja": text}))
    assert refusal.value.line == line
    assert cause in refusal.value.cause


def test_includes_that_multiply_are_refused(tmp_path):
    files = {f"{n}.ninja": f"include {n + 1}.ninja\n" * 4 for n in range(20)}
    write_tree(tmp_path, {**files, "20.ninja": "", "build.ninja": "include 0.ninja\n"})
    with pytest.raises(InputError, match="past the limits"):
        ours(tmp_path)
