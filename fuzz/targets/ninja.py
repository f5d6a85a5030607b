"""Ninja files, as far as the commands that they would run."""

import pathlib
import tempfile

from buildaudit.frontends.build_dir.ninja import NinjaFile
from buildaudit.frontends.build_dir.ninja_build import read_ninja_file
from buildaudit.frontends.build_dir.ninja_steps import default_steps
from buildaudit.frontends.build_dir.steps import StepReader
from buildaudit.model.build import Request

_RULES = b"""
rule C_COMPILER__a.2bb_Release
  command = ${LAUNCHER}cc @$out.rsp -MF $DEP -o $out -c $in
  rspfile = $out.rsp
  rspfile_content = $FLAGS
rule link
  command = cc $in -o $out && $POST
"""


def seeds():
    return [
        b"x = -O$\n  2 $$\ninclude rules\nbuild a$ b.o | d: C_COMPILER__a.2bb_Release a.c || h\n"
        b"  FLAGS = $x -g\nbuild h: phony\nbuild app: link a$ b.o |@ h\n"
        b" POST = strip app\ndefault app\n",
        _RULES + b"pool p\n depth = 1\nsubninja rules\nbuild a$:b: link c\n# note\n",
    ]


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "rules").write_bytes(_RULES)
        path = pathlib.Path(folder, "build.ninja")
        path.write_bytes(data.replace(b"/", b"_"))  # so that an include stays in the folder
        StepReader(folder, "old", {}).commands(default_steps(NinjaFile(str(path)))[0])
        read_ninja_file(str(path), Request())
