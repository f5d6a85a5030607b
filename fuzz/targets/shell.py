"""Shell text: parsing, expansion, control flow, and the programs that are modelled."""

from buildaudit.frontends.shell.script import capture, read_script
from buildaudit.frontends.shell.text import placeholder
from buildaudit.frontends.shell.tree import Tree
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

PLACE = Location("/nonexistent/Makefile", 1)
GAP = Unknown(PLACE, "not known")


def seeds():
    return [
        b'cd a && A=1 env -u B cc -DX=\\"a\\" \'b c\' "$A${B:-x}" `uname -m` 2>&1 >log || exit 1',
        b"for d in a b; do (pushd $d; x=${d%a}; sh -ec 'strip $1' _ $x) | tee l; break; done",
        b"if [ -f a -o 1 -lt 2 ]; then f() { ld $@; }; f a; elif ! [[ a == b* ]]; then :; fi",
        b"case $(nvcc -V | grep -o 'V[0-9]*' | sed -n 's,V\\(.*\\),\\1,p') in 1*|x) a;; esac",
        b"echo a.b | cut -d. -f2 | tr a-z A-Z | awk -F: '{print $1}' | head -n1 | sort -u | wc -l",
        b"expr 1 + 2; basename ~a~b.c~ .c; test -n ~x~ && which a",
        b"export A=$((1+2)); cat <<EOF\nx\nEOF\nprintf '%s\\n' a | xargs strip; eval ~a~",
        b"f() { for a; do shift; done; until [ $# = 0 ]; do shift 2; done; }; f a; . e; ./s.sh $X",
        b"find . \\( -name '*.c' -o -type d \\) -exec cp {} d \\; ; while read x; do ls *; done",
    ]


def run(data):
    # `~` switches between plain, unknown and conditional text. No path leads to a real file.
    text = data.decode("latin-1").replace("..", "_").replace("/", ",")
    pieces = [
        (Word(part, PLACE), placeholder(GAP), Word(part, PLACE, unresolved_condition=GAP))[
            index % 3
        ]
        for index, part in enumerate(text.split("~"))
    ]
    read_script(pieces, "/nonexistent", PLACE, "app", {"A": "-g"})
    capture(pieces, "/nonexistent", PLACE, {}, Tree("/nonexistent"))
