"""The static reader against real sh, and what it does where sh cannot be followed."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buildaudit.errors import InputError
from buildaudit.frontends.shell.script import capture, read_script
from buildaudit.frontends.shell.text import placeholder, plain
from buildaudit.frontends.shell.tree import Tree
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown
from tests.frontends.make.oracle import UTILITIES, as_recorded, recorded, texts
from tests.support import need, write_tree

PLACE = Location("/project/Makefile", 1)
GAP = Unknown(PLACE, "not known")
FILES = dict.fromkeys(["a.c", "b.c", ".h.c", "s/c.cu", "s/t/d.c"], "") | {"flags": "-O2\n-g\n"}


def read(*pieces, directory="/project", env=None):
    words = [Word(piece, PLACE) if isinstance(piece, str) else piece for piece in pieces]
    return read_script(words, str(directory), PLACE, "app", env or {})


def assert_runs_the_same(script, root):
    assert as_recorded(read(script, directory=root)) == recorded(["sh", "-c", script + "\n:"], root)


@pytest.mark.parametrize(
    "script",
    [
        r"""record a\ b "c  d" 'e"f' "" -DX=\"y\" "\$\a" g\
h # no""",
        "record 1 && record 2; true || record 3; false && record 4 || record 5; ! true || record 6",
        "(cd s; record in); record out; { cd s/t && record deep; }; cd ..; record up",
        "record a >/dev/null 2>&1 </dev/null b; echo | record c",
        'x="a  b"; record $x "$x" p${x}q ${no:-d e} ${x:+set} "$no" $no',
        "f=s/a.b.c; record ${f%.*} ${f%%.*} ${f#*/} ${f##*.}",
        "for f in *.c s/*/ no*; do [ $f = b.c ] && continue; record $f; done",
        "for f in 1 2 3;do\\\n record $f; test $f -lt 2 || break; done",
        "if [ -z '' -a -d s ]; then record 1; elif true; then record 2; else record 3; fi",
        "case `uname` in Darwin|*BSD) record 1;; (Lin*) record 2;; *) record 3;; esac",
        "A=1 sh -ec 'record $A $1' _ one; export B=2; env C=3 sh -c 'record $A $B $C'",
        'f() { record "$@" $2; return; record no; }; f a b; eval "record c"',
        'record $(echo a; echo b) "$(cat flags)" `basename s/c.cu .cu` $(dirname s/c.cu)',
        "cat >/dev/null <<EOF\nrecord no\nEOF\nrecord yes; (exit 1) || record failed",
    ],
)
def test_runs_what_sh_runs(tmp_path, script):
    root = write_tree(tmp_path / "p", FILES)
    assert read(script, directory=root)
    assert_runs_the_same(script, root)


ARGUMENTS = st.lists(
    st.lists(
        st.sampled_from(["a", "-g", "$x", '"$x"', "'$x y'", r"\ ", '""', "${y:-d}", "`echo $x`"]),
        min_size=1,
        max_size=3,
    ).map("".join),
    max_size=3,
).map(" ".join)
SIMPLE = ARGUMENTS.map("record {}".format) | st.sampled_from(
    ["true", "false", "x='1 2'", "x=", "y=$x", '[ -n "$x" ]']
)


def compound_of(inner):
    shapes = [
        "{} && {}",
        "{} || {}",
        "{}; {}",
        "( {} ); {}",
        "{{ {}; }} && {}",
        "if {}; then {}; else record else; fi",
        "for x in p q; do {}; done; {}",
    ]
    return st.builds(str.format, st.sampled_from(shapes), inner, inner)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.recursive(SIMPLE, compound_of, max_leaves=6))
def test_generated_scripts(tmp_path_factory, script):
    root = write_tree(tmp_path_factory.mktemp("shell") / "p", FILES)
    ours = read(script.replace("record", "cc"), directory=root)  # which, like `record`, succeeds
    calls = [[command.directory, *(word.text for word in command.words[1:])] for command in ours]
    assert calls == recorded(["sh", "-c", script + "\n:"], root)


@pytest.mark.parametrize(
    "script",
    [
        "echo 'release 12.8, V12' | sed -e 's/.*release //' -e 's/\\,.*//' | cut -d. -f1-",
        "echo a.b | sed -nE 's/(.)[.](.)/\\2&\\1/p'",
        "printf '%s\\n' b a b | sort -u | tail -n 1 | tr '[:lower:]' '[:upper:]'",
        "echo gcc version 12 | awk '/gcc/ { print $NF }'; echo a:b | awk -F: '{print $1}'",
        "echo Linux | grep -ci linux; echo a | grep -q b || echo no; echo v12 | grep -Eo '[0-9]+'",
        "find . -name '*.c' ! -name 'b*' | sort; find s -mindepth 1 -type d",
        "find . -type f \\( -name '*.cu' -o -name flags \\) | sort",
        "ls s; ls -d *.c | wc -l; pwd; expr 4 '>=' 3; expr 2 + 3",
        "[ -f none ] && echo yes || echo no; test -e a.c; echo $?",
    ],
)
def test_prints_what_sh_prints(tmp_path, script):
    root = str(write_tree(tmp_path, FILES))
    output, _ = capture([Word(script)], root, PLACE, {}, Tree(root))
    need(*UTILITIES.split())
    real = subprocess.run(["env", "LC_ALL=C", "sh", "-c", script], cwd=root, capture_output=True)
    assert plain(output) == real.stdout.decode()


def test_words_keep_their_places():
    flags, hosts = Location("/project/flags.mk", 7), Location("/project/flags.mk", 9)
    pieces = [Word("-G ", flags, "ifdef A"), '-Xcompiler "-O2 ', Word("-g", hosts), '" a.cu']
    (command,) = read("cd s && nvcc ", *pieces)
    assert command.directory == "/project/s"
    assert command.words[1] == Word("-G", flags, "ifdef A")
    assert texts(command) == "nvcc -G -Xcompiler -O2 -Xcompiler -g a.cu"
    assert (command.words[3].origin, command.words[5].origin) == (PLACE, hosts)


def test_nvcc_flags_come_from_the_environment():
    script = "nvcc a.cu; NVCC_APPEND_FLAGS='-G -g' nvcc b.cu; unset NVCC_PREPEND_FLAGS; nvcc c.cu"
    commands = read(script, env={"NVCC_PREPEND_FLAGS": "-O3"})
    flags = [(plain(each.prepend_flags), plain(each.append_flags)) for each in commands]
    assert flags == [("-O3", ""), ("-O3", "-G-g"), ("", "")]


@pytest.mark.parametrize(
    ("argument", "could_supply_flags"),
    [
        ("`./flags.sh`", True),
        ("-O$(./level)", True),
        ("`python3-config --cflags`", True),
        ("-I`./where`", False),
        ("-o `./name`", False),
        ("`./root`/a.c", False),
        ("`pkg-config --cflags gtk`", False),
        ("$(git describe | tr - .)", False),
    ],
)
def test_unknown_output_may_or_may_not_hold_flags(argument, could_supply_flags):
    (command,) = read(f"cc {argument}")
    assert command.words[-1].unknown.could_supply_flags is could_supply_flags


def test_an_unknown_piece_is_never_parsed():
    (command,) = read("cc 'a' ", Word("$<X:a; b>", PLACE, unknown=GAP), " a.c")
    assert [word.text for word in command.words] == ["cc", "a", "$<X:a; b>", "a.c"]


def test_what_follows_an_undecidable_test_is_in_doubt():
    commands = read("./gen && cc a.c; if ./probe; then strip a; exit; fi; ./try || ld a; ar x")
    doubted = [command.words[0].text for command in commands if command.unresolved_condition]
    assert doubted == ["strip", "ld"]
    assert texts(commands[-1]) == "ar x"


def test_a_wrapper_script_is_not_sh_dash_c():
    assert [texts(each) for each in read("bash wrap.sh gcc -c a.c")] == ["bash wrap.sh gcc -c a.c"]


def test_find_and_xargs_start_programs():
    commands = read("find . -name '*.so' -exec strip -s {} +; ls | xargs -n 1 objcopy -S")
    assert [texts(each) for each in commands] == ["strip -s {unknown}", "objcopy -S {unknown}"]


@pytest.mark.parametrize("script", ['cc "a', "if cc; then", "(" * 500, "cc $(" * 500, "a ) b"])
def test_text_that_cannot_be_parsed_is_one_unknown_command(script):
    (command,) = read(script)
    assert "cannot be read" in command.words[0].unknown.reason


def test_an_unknown_program_stays_a_command():
    assert read(placeholder(GAP), " -c a.c")[0].words[0].unknown == GAP


@pytest.mark.parametrize(
    "script",
    [
        "f() { f; }; f",
        "x='eval $x'; eval $x",
        "x=ab; " + "x=$x$x; " * 40,
        "for a in 0 1 2 3 4 5 6 7 8 9; do " * 9 + "x=1; " + "done; " * 9,
    ],
)
def test_runaway_scripts_are_refused(script):
    with pytest.raises(InputError) as refusal:
        read(script)
    assert (refusal.value.path, refusal.value.line) == PLACE
