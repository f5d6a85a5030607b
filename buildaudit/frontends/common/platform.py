"""The machine that every reader assumes, so that a verdict does not depend on the real one."""

SYSTEM = "Linux"
KERNEL_VERSION = "6.1.0"
PROCESSOR = "x86_64"
TARGET_TRIPLE = "x86_64-linux-gnu"
GCC_VERSION = "12.2.0"
CLANG_VERSION = "18.1.0"
CUDA_VERSION = "13.0.88"
CUDA_ROOT = "/usr/local/cuda"
CUDA_ARCHITECTURES = ("75", "80", "86", "87", "88", "89", "90", "100", "103", "110", "120", "121")
DEFAULT_CUDA_ARCHITECTURE = CUDA_ARCHITECTURES[0]
MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order that make tries them

# What `uname` prints for each of its options, in the order of its output.
UNAME = {
    "s": SYSTEM,
    "n": "localhost",
    "r": KERNEL_VERSION,
    "v": "#1 SMP",
    "m": PROCESSOR,
    "p": PROCESSOR,
    "i": PROCESSOR,
    "o": "GNU/Linux",
}
