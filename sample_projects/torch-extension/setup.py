import os

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "9.0")

compile_args = {"cxx": ["-O3"], "nvcc": ["-O3", "--use_fast_math"]}
link_args = []
if os.getenv("WITH_SYMBOLS", "0") == "1":
    compile_args["nvcc"].append("-lineinfo")
else:
    link_args.append("-s")

setup(
    name="softplus",
    version="1.0",
    py_modules=["softplus"],
    ext_modules=[
        CUDAExtension(
            "softplus_cuda",
            ["csrc/module.cpp", "csrc/softplus.cu"],
            extra_compile_args=compile_args,
            extra_link_args=link_args,
        )
    ],
    cmdclass={"build_ext": BuildExtension},
)
