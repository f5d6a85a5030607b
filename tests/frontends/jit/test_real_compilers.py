"""NVRTC and Triton compile what was audited, and their cubins get the same verdict."""

import pytest

from tests.support import buildaudit, check, need, rules_in, run, write_tree

NVRTC = """from cuda.bindings import nvrtc
source = b'extern "C" __global__ void scale(float *x) { x[threadIdx.x] *= 2; }'
_, program = nvrtc.nvrtcCreateProgram(source, b"scale.cu", 0, [], [])
options = [b"-arch=sm_90"%s]
nvrtc.nvrtcCompileProgram(program, len(options), options)
cubin = b" " * nvrtc.nvrtcGetCUBINSize(program)[1]
nvrtc.nvrtcGetCUBIN(program, cubin)
open("scale.cubin", "wb").write(cubin)
"""
TRITON = """import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def scale(x):
    tl.store(x, tl.load(x) * 2)
triton.compile(triton.compiler.ASTSource(scale, {"x": "*fp32"}), target=GPUTarget("cuda", 90, 32))
"""
SELECT = "--select=no-lineinfo,device-debug"


@pytest.mark.parametrize(("more", "rule"), [("", "no-lineinfo"), (', b"-G"', "device-debug")])
def test_nvrtc_gives_optimised_code_with_lines_once_fixed(tmp_path, more, rule):
    need("torch-python")
    write_tree(tmp_path, {"app.py": NVRTC % more})

    def verdicts():
        run("torch-python", "app.py", cwd=tmp_path)
        return [rules_in(check(path, SELECT, cwd=tmp_path)) for path in ("app.py", "scale.cubin")]

    assert verdicts() == [{rule}] * 2
    buildaudit("check", "app.py", "--fix", cwd=tmp_path)
    assert verdicts() == [set()] * 2


@pytest.mark.parametrize(
    ("variable", "rules"),
    [
        ("UNRELATED", set()),
        ("TRITON_DISABLE_LINE_INFO", {"no-lineinfo"}),
        ("DISABLE_PTXAS_OPT", {"device-debug"}),
    ],
)
def test_tritons_cache_agrees_with_the_source(tmp_path, variable, rules):
    need("torch-python")
    write_tree(tmp_path, {"app.py": TRITON})
    run(
        "torch-python",
        "app.py",
        cwd=tmp_path,
        env={variable: "1", "TRITON_CACHE_DIR": str(tmp_path / "cache")},
    )
    assert rules_in(check("app.py", SELECT, f"--env={variable}=1", cwd=tmp_path)) == rules
    assert rules_in(check("cache", SELECT, cwd=tmp_path)) == rules
