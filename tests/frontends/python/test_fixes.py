"""`check --fix` on setup scripts. test_real_tools.py builds the results."""

import ast
import re

import pytest

from buildaudit.api import check
from buildaudit.config import Config
from buildaudit.fix.planning import fix_in_memory
from tests.frontends.python.scripts import HEAD
from tests.support import need, run, write_tree


def fixed(root, name, text, unsafe=False, files=None):
    """The text of that file once the fixes are applied."""
    write_tree(root, {name: text, **(files or {})})
    changes, _ = fix_in_memory([str(root)], Config(directory=str(root)), unsafe)
    return {change.path: change[2].decode() for change in changes}.get(str(root / name), text)


CALL = 'CUDAExtension("ops", ["a.cpp", "k.cu"]{})'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ', extra_compile_args={"nvcc": ["-lineinfo"], "cxx": []}'),
        (
            ", extra_compile_args={'nvcc': ['-O3']}",
            ", extra_compile_args={'nvcc': ['-O3', '-lineinfo']}",
        ),
        (
            ', extra_compile_args={"cxx": []}',
            ', extra_compile_args={"cxx": [], "nvcc": ["-lineinfo"]}',
        ),
        (
            ', extra_compile_args=["-O3"]',
            ', extra_compile_args={"cxx": ["-O3"], "nvcc": ["-O3"] + ["-lineinfo"]}',
        ),
        (
            ', extra_compile_args={"nvcc": ["-DÉ", "-G"]}',
            ', extra_compile_args={"nvcc": ["-DÉ", "-lineinfo"]}',
        ),
        (
            ', extra_compile_args={"nvcc": ["-Xptxas", "-O0"]}',
            ', extra_compile_args={"nvcc": ["-lineinfo"]}',
        ),
        (
            ', extra_compile_args={"nvcc": [\n    "-O3",  # fast\n]}',
            ', extra_compile_args={"nvcc": [\n    "-O3",  # fast\n    "-lineinfo",\n]}',
        ),
        (
            ', extra_compile_args={"nvcc": [("-O3")]}',
            ', extra_compile_args={"nvcc": [("-O3"), "-lineinfo"]}',
        ),
        (
            ', extra_compile_args={"nvcc": "-O3 -DA".split()}',
            ', extra_compile_args={"nvcc": [*"-O3 -DA".split(), "-lineinfo"]}',
        ),
    ],
)
def test_line_info_goes_to_nvcc_alone(tmp_path, before, after):
    assert fixed(tmp_path, "setup.py", HEAD + CALL.format(before)) == HEAD + CALL.format(after)


def test_a_list_in_another_file_is_edited_there(tmp_path):
    script = HEAD + "import flags\n" + CALL.format(", extra_compile_args={'nvcc': flags.NVCC}")
    edited = fixed(tmp_path, "flags.py", "NVCC = ['-O3']\r\n", files={"setup.py": script})
    assert edited == "NVCC = ['-O3', '-lineinfo']\r\n"


def test_nvcc_takes_the_flags_that_only_the_cxx_list_had(tmp_path):
    lists = "CXX = ['-g1', '-fno-omit-frame-pointer']\nflags = ['-O3']\n"
    call = CALL.format(", extra_compile_args={'cxx': CXX, 'nvcc': flags}")
    edited = fixed(tmp_path, "setup.py", HEAD + lists + call, unsafe=True)
    flags = ast.literal_eval(re.search("flags = (.*)", edited)[1])
    assert "-Xcompiler=-fno-omit-frame-pointer" in flags
    run(need("nvcc"), "--dryrun", "-c", "k.cu", *flags)


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("setup.py", CALL.format("")),
        ("setup.py", CALL.format(", extra_compile_args={'cxx': ['-O2']}")),
        ("setup.py", CALL.format(", extra_compile_args={\n}")),
        ("app.py", "torch.utils.cpp_extension.load('ops', ['a.cpp', 'k.cu'])"),
    ],
)
def test_several_flags_share_the_one_argument_that_is_added(tmp_path, name, script):
    edited = fixed(tmp_path, name, HEAD + script, unsafe=True)
    compile(edited, name, "exec")
    assert len(re.findall("nvcc|extra_cuda_cflags", edited)) == 1
    assert not check(write_tree(tmp_path, {name: edited})).findings


def test_strip_is_never_removed(tmp_path):
    script = HEAD + 'Extension("a", ["a.c"], extra_link_args=["-s"])'
    assert 'extra_link_args=["-s"]' in fixed(tmp_path, "setup.py", script, unsafe=True)
