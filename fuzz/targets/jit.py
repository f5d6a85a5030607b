"""Python files that compile kernels while they run."""

from fuzz.targets.packaging import audit_files


def seeds():
    return [
        b"import cupy as cp, os, flashinfer\nO = ('-G',)\n"
        b"os.environ['FLASHINFER_JIT_DEBUG'] = '1'\n"
        b"def f(o=None, **k):\n  for s in x:\n    cp.RawKernel(s, 'k', o or O, **k)\n"
        b"\fimport app\napp.f(('-w',))",
        b"from numba import cuda\nimport warp as wp\nwp.config.mode = 'debug'\n"
        b"@wp.kernel\n@cuda.jit\n"
        b"def a(): pass\n@cuda.jit(debug=True, opt=False)\ndef b(): pass\n"
        b"import nvrtc\nnvrtc.nvrtcCompileProgram(p, 1, [b'-w'])",
        b"import sys\nfrom torch.utils.cpp_extension import load\nclass A:\n"
        b"  def __init__(self, n):\n"
        b"    if sys.platform != 'win32':\n"
        b"      load(n, ['k.cu'], extra_cuda_cflags=['-O3'])\nA('a')",
    ]


def run(data):
    audit_files(("app.py", "caller.py"), data)
