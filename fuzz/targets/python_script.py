"""setup.py, a module that it imports, and the edits that are suggested for them."""

from fuzz.targets.packaging import audit_files

_HEAD = b"import os, sys, glob, subprocess, helper\nfrom setuptools import *\n"
_TORCH = _HEAD + b"from torch.utils.cpp_extension import *\n"


def seeds():
    return [
        _TORCH + b"f = {'cxx': ['-g'], 'nvcc': '-O3 -G'.split()}\n"
        b"if os.getenv('D', '0') == '1' or x():\n  f['nvcc'] += ['-lineinfo', f'-D{y}']\n"
        b"e = [CUDAExtension('a', glob.glob('*.cu') + ['a.cpp'], extra_compile_args=f)]\n"
        b"setup(ext_modules=e, cmdclass={'build_ext': BuildExtension.with_options(a=1)})",
        _HEAD + b"from setuptools.command.build_ext import build_ext\nclass B(build_ext):\n"
        b"  def run(s):\n    try:\n      subprocess.run(['cmake', '.', '-DA=%s' % 1], cwd=s.x)\n"
        b"    except E:\n      os.system('nvcc -c k.cu')\n    super().run()\n"
        b"setup(ext_modules=[Extension('a', helper.S)], cmdclass=dict(build_ext=B))"
        b"\fS = [s[1:] for s in ('xa.c',) if s]",
        _TORCH + b"def g(a, *b, c=1, **d):\n  for i, j in enumerate(b):\n    if u(j): return [i]\n"
        b"  while c < 3: c += 1\n  return list(map(lambda x: '-{}'.format(x), d))\n"
        b"p, *q = g(1, 2, z=3), sorted(set([1]))\nmatch p:\n  case 1 | 2: del q[0]\n"
        b"CppExtension('a', ['k.cu'], extra_compile_args=p, extra_link_args=['-s'] * len(q))",
        _HEAD + b"from Cython.Build import cythonize\nfrom pathlib import Path\nimport copy\n"
        b"from pybind11.setup_helpers import Pybind11Extension as P\nr = Path(__file__).parent\n"
        b"setup(ext_modules=cythonize([copy.copy(P('a', [str(s) for s in r.rglob('*.cu')]))]))",
    ]


def run(data):
    audit_files(("setup.py", "helper.py"), data)
