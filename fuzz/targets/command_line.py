"""Command lines: splitting, the option tables, and what the rules make of them."""

from buildaudit.audit.run import audit_projects
from buildaudit.config import Config
from buildaudit.flags.words import split_words
from buildaudit.model.build import Build, Command, Project, Word
from buildaudit.model.place import Location, Unknown

PLACE = Location("/nonexistent/Makefile", 1)
GAP = Unknown(PLACE, "not known")


def seeds():
    return [
        b"ccache g++ -O2 -g -DA=1 -UA -march=native -c a.cpp -o a.o\ng++ a.o -Wl,-z,now,-s -o a",
        b"nvcc -O3 -G -dopt on -Xcompiler '-g -O1',-pg -Xptxas=-O0 -arch=sm_90a a.cu -Xlinker -S",
        b"nvcc -gencode arch=compute_80,code=[sm_80,compute_80] -optf x -lineinfo -dc a.cu",
        b"hipcc --offload-arch=gfx90a -Xarch_device -O0 -fsanitize=address -c a.cpp @flags",
        b"objcopy --only-keep-debug a a.debug\nstrip -sx a\ninstall -sm755 a b\ncp -t d a\nncu a",
        b"rustc -O -C debuginfo=1 -Cstrip=symbols -C link-arg=-s --crate-type bin --emit=link a.rs",
        b"nvc++ -fast -acc=gpu -gpu=cc80,lineinfo -gopt a.cpp\nftn -s real64 -O 2 -G 2 a.f90\n"
        b"icpx -g -xHost a.cpp\nptxas -arch sm_80 -O0 a.ptx\nnvcc_wrapper -O -Wl,-sx a.cpp",
        b"clang --config c -specs=s -Xarch_sm_80 -O0 --offload-arch=sm_80 --no-offload-arch=all "
        b"-Xclang -O0 -g -gtoggle -ffile-prefix-map=a=b -fno-sanitize=all -Wl,-z,now a.cu",
        b"ld -o a a.o --build-id=none\n|-O2|-s|\ncl /O2 a.c\ncmake --install . --strip",
    ]


def _command(line):
    """`|` switches between plain text, unknown text and conditional text."""
    kinds = ({}, {"unknown": GAP}, {"unresolved_condition": GAP})
    pieces = [Word(text, PLACE, **kinds[n % 3]) for n, text in enumerate(line.split("|"))]
    return Command(tuple(split_words(pieces)), "/nonexistent", PLACE, "app")


def run(data):
    # No "/" or "..", so that a response file is never a real one.
    text = data.decode("latin-1").replace("/", "_").replace("..", "_")
    lines = map(_command, text.split("\n"))
    commands = tuple(each for each in lines if each.words)  # the Make reader gives no empty one
    builds = (Build("all", PLACE, commands, default=True), Build("profile", PLACE, commands[1:]))
    project = Project(PLACE.path, "make", builds)
    config = Config("/", arch=("sm_90", "gfx90a"))
    audit_projects([project], config, ())
