"""JIT kernels in a project's Python: which are found, with what options, and the advice."""

import pytest

from buildaudit import jit
from buildaudit.api import check
from tests.frontends.python.scripts import lines_of
from tests.frontends.python.test_fixes import fixed
from tests.support import write_tree

CUPY = "import cupy as cp\n"
NUMBA = "from numba import cuda\n"
KERNEL = "\ndef kernel(x): pass\n"
NVRTC = "from cuda.bindings import (\n    nvrtc,\n)\n"
CORE = "from cuda.core import Program, ProgramOptions\n"
LOAD = "from torch.utils import cpp_extension\n"
TRITON = "import os, triton\n@triton.jit" + KERNEL
WARP = "import warp as wp\n@wp.kernel" + KERNEL


def audit(root, script, files=None, **options):
    return check(write_tree(root, {"app.py": script, **(files or {})}), **options)


def device_rules(report):
    return [f.rule for f in report.findings if f.rule in ("no-lineinfo", "device-debug")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (CUPY + 'cp.RawKernel(s, "k")', 'cp.RawKernel(s, "k", options=("-lineinfo",))'),
        (CUPY + 'cp.RawKernel(s, "k", ("-w",))', 'cp.RawKernel(s, "k", ("-w", "-lineinfo",))'),
        (CUPY + "O = ()\ncp.RawModule(code=s, options=O)", 'options=(*O, "-lineinfo"))'),
        (NUMBA + "@cuda.jit" + KERNEL, "@cuda.jit(lineinfo=True)"),
        ("import numba.cuda as nc\n@nc.jit" + KERNEL, "@nc.jit(lineinfo=True)"),
        (NUMBA + "@cuda.jit(lineinfo=False)" + KERNEL, "@cuda.jit(lineinfo=True)"),
        (NUMBA + "@cuda.jit('void(f4)')" + KERNEL, "@cuda.jit('void(f4)', lineinfo=True)"),
        (NUMBA + "@cuda.jit(debug=True, opt=False)" + KERNEL, "(lineinfo=True, opt=True)"),
        (CORE + "Program(s, 'c++', ProgramOptions(arch=a))", "(arch=a, lineinfo=True)"),
        (NVRTC + "nvrtc.nvrtcCompileProgram(p, 0, [])", '(p, 1, [b"-lineinfo"])'),
        (
            NVRTC + 'o = [b"-w"]\nnvrtc.nvrtcCompileProgram(p, len(o), o)',
            'len(o) + 1, [*o, b"-lineinfo"]',
        ),
        (NVRTC + 'o = [b"-G"]\nnvrtc.nvrtcCompileProgram(p, 1, o)', 'o = [b"-lineinfo"]'),
        ("from pycuda.compiler import SourceModule as M\nM(s)", 'M(s, options=["-lineinfo"])'),
        (LOAD + 'cpp_extension.load("a", ["k.cu"])', 'extra_cuda_cflags=["-lineinfo"])'),
        (LOAD + 'cpp_extension.load_inline("a", "", "k")', 'extra_cuda_cflags=["-lineinfo"])'),
        ('import subprocess\nsubprocess.run(["nvcc", "-cubin", "k.cu"])', '"k.cu", "-lineinfo"]'),
    ],
)
def test_a_kernel_without_lines_is_found_and_fixed_in_its_systems_own_way(tmp_path, before, after):
    assert len(device_rules(audit(tmp_path, before))) == 1
    edited = fixed(tmp_path, "app.py", before)
    assert after in edited
    report = audit(tmp_path, edited)
    assert report.builds and not device_rules(report)


@pytest.mark.parametrize(
    ("script", "switch", "setting"),
    [
        ("import flashinfer\n", "FLASHINFER_JIT_LINEINFO=1", None),
        ("from deep_gemm import gemm\n", "DG_JIT_WITH_LINEINFO=1", None),
        ("import cutlass.cute as cute\n@cute.kernel" + KERNEL, "CUTE_DSL_LINEINFO=1", None),
        (WARP, "warp.config.lineinfo = True", "import warp\nwarp.config.lineinfo = True"),
    ],
)
def test_one_switch_serves_all_files_and_the_project_may_set_it(tmp_path, script, switch, setting):
    files = {"second.py": script}
    [finding] = audit(tmp_path, script, files).findings
    assert (finding.rule, f"`{switch}`" in finding.help) == ("no-lineinfo", True)
    setting = setting or f"import os\nos.environ.setdefault('{switch[:-2]}', '1')"
    assert audit(tmp_path, script, files | {"tests/conftest.py": setting}).findings
    assert not audit(tmp_path, script, files | {"settings.py": setting}).findings


@pytest.mark.parametrize(
    "script",
    [
        TRITON,
        NUMBA + "@cuda.jit(lineinfo=True)" + KERNEL + "@cuda.jit(device=True)" + KERNEL,
        CUPY + "cp.RawModule(path='k.cubin')\ncp.RawKernel(s, 'k', ('--generate-line-info',))",
    ],
)
def test_code_that_has_lines_gets_no_finding(tmp_path, script):
    report = audit(tmp_path, script)
    assert report.builds and not report.findings and not report.unknown


@pytest.mark.parametrize(
    "script",
    [
        "import cupy\ncupy.zeros(3)",
        "import numba\n@numba.jit" + KERNEL,
        "# import flashinfer\nprint('@triton.jit')",
        "import sys\n" + CUPY + "if sys.platform == 'win32':\n    cp.RawKernel(s, 'k')",
        "print 'Python 2, and no kernel'",
    ],
)
def test_code_that_compiles_no_kernel_is_no_build(tmp_path, script):
    report = audit(tmp_path, script)
    assert not report.builds and not report.unknown


@pytest.mark.parametrize(
    ("script", "env", "rules"),
    [
        (TRITON, {"TRITON_DISABLE_LINE_INFO": "1"}, ["no-lineinfo"]),
        (TRITON + "os.environ['DISABLE_PTXAS_OPT'] = '1'", {}, ["device-debug"]),
        (TRITON + "os.environ['DISABLE_PTXAS_OPT'] = '0'", {}, []),
        (TRITON + "if x:\n    os.environ['DISABLE_PTXAS_OPT'] = '1'", {}, []),
        ("import flashinfer", {"FLASHINFER_JIT_VERBOSE": "1"}, ["device-debug"]),
        (
            "import flashinfer",
            {"FLASHINFER_JIT_VERBOSE": "1", "FLASHINFER_JIT_DEBUG": "0"},
            ["no-lineinfo"],
        ),
        (CUPY + "cp.RawKernel(s, 'k')", {"CUPY_CUDA_COMPILE_WITH_DEBUG": "1"}, ["device-debug"]),
        (CUPY + "cp.RawKernel(s, 'k')", {"NVCC_APPEND_FLAGS": "-lineinfo"}, ["no-lineinfo"]),
        (LOAD + "cpp_extension.load('a', 'k.cu')", {"NVCC_APPEND_FLAGS": "-lineinfo"}, []),
        (WARP + "wp.config.mode = 'debug'", {}, ["device-debug"]),
    ],
)
def test_the_variables_that_change_a_systems_kernels(tmp_path, script, env, rules):
    assert device_rules(audit(tmp_path, script, env=env)) == rules


def test_options_are_followed_to_a_caller_in_another_file(tmp_path):
    wrapper = (
        LOAD + "def plugin(name, **more):\n    return cpp_extension.load(name, ['k.cu'], **more)"
    )
    caller = "import app\nif train():\n    app.plugin('a', extra_cuda_cflags=['-G'])"
    report = audit(tmp_path, wrapper, {"model.py": caller})
    assert lines_of(report, "device-debug") == ["app.plugin('a', extra_cuda_cflags=['-G'])"]


def test_only_the_statements_that_the_options_need_are_evaluated(tmp_path):
    endless = "for i in range(9999):\n    for j in range(9999):\n        pass\n"
    script = CUPY + endless + "def f():\n    cp.RawKernel(s, 'k', tuple(LATER))\nLATER = ['-G']"
    assert lines_of(audit(tmp_path, script), "device-debug") == ["LATER = ['-G']"]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (CUPY + "def f(options):\n    cp.RawKernel(s, 'k', options)", "`options` is not known"),
        (LOAD + "cpp_extension.load('a', find_sources())", "the sources are not all known"),
        (CUPY + "cp.RawKernel(s, 'k'", "not valid Python"),
    ],
)
def test_what_cannot_be_read_is_unknown(tmp_path, script, reason):
    report = audit(tmp_path, script)
    assert not device_rules(report) and reason in report.unknown[0].reason


def test_a_setup_script_is_found_under_any_name(tmp_path):
    extension = "Extension('a', ['a.c'], extra_link_args=['-s'])"
    script = f"from setuptools import *\nsetup(ext_modules=[{extension}])"
    assert lines_of(audit(tmp_path, script), "stripped")


def test_harmful_settings_names_each_variable_that_is_on():
    env = {"NUMBA_CUDA_DEBUGINFO": "1", "TRITON_DISABLE_LINE_INFO": "0"}
    assert [(system.name, each.name) for system, each in jit.harmful_settings(env)] == [
        ("Numba", "NUMBA_CUDA_DEBUGINFO")
    ]


def test_a_stray_carriage_return_ends_a_line_as_it_does_for_python(tmp_path):
    (tmp_path / "k.py").write_bytes(b"import cupy\nx = 1\ry = 2\ncupy.RawKernel('', 'k')")
    (finding,) = check(tmp_path, isolated=True).findings
    assert (finding.rule, finding.line) == ("no-lineinfo", 4)
