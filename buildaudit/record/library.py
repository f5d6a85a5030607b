"""Compiling the recorder on first use, and keeping it in the user's cache."""

import glob
import hashlib
import os
import platform
import tempfile
from collections.abc import Sequence

from buildaudit import files, tools
from buildaudit.profilers.explain import ProfilerError, gist
from buildaudit.record.toolchain import CuptiKit, find_compiler

SOURCE_DIRECTORY = os.path.join(os.path.dirname(__file__), "c")

_NAME = "libbuildaudit-recorder.so"
_FLAGS = ("-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread")
_MAX_COMPILE_SECONDS = 300


def recorder_library(kit: CuptiKit, fallback: str) -> str:
    """The recorder for this CUPTI. It is built in `fallback` if the cache cannot be written."""
    cached = os.path.join(files.cache_directory("recorder"), _cache_key(kit), _NAME)
    if os.path.isfile(cached):
        return cached
    try:
        os.makedirs(os.path.dirname(cached), exist_ok=True)
        return compile_recorder(kit, cached)
    except OSError:
        return compile_recorder(kit, os.path.join(fallback, _NAME))


def compile_recorder(kit: CuptiKit, output: str, extra_flags: Sequence[str] = ()) -> str:
    """`output` appears whole or not at all, so two runs may build it at once."""
    soname = f"libcupti.so.{kit.cuda}"
    with tempfile.TemporaryDirectory(dir=os.path.dirname(output)) as scratch:
        # CUPTI's headers include this one, and use nothing from it. The real one needs headers
        # of the compiler's, which do not come with PyTorch.
        files.write_atomically(os.path.join(scratch, "builtin_types.h"), b"")
        built = os.path.join(scratch, _NAME)
        command = [
            find_compiler(),
            *_FLAGS,
            *extra_flags,
            f'-DCUPTI_SONAME="{soname}"',
            *(word for directory in (scratch, *kit.includes) for word in ("-isystem", directory)),
            *(path for path in _sources() if path.endswith(".c")),
            kit.library,
            "-ldl",
            # An RPATH, unlike a RUNPATH, comes before any other CUPTI in LD_LIBRARY_PATH.
            *(
                "-Xlinker",
                "--disable-new-dtags",
                "-Xlinker",
                f"-rpath={os.path.dirname(kit.library)}",
            ),
            *("-Xlinker", "-z", "-Xlinker", "nodelete"),  # its thread and exit handler stay
            *("-o", built),
        ]
        outcome = tools.run(command, timeout=_MAX_COMPILE_SECONDS)
        if outcome.status:
            raise ProfilerError(
                f"the recorder does not compile against {kit.library}: {gist(outcome.stderr)}",
                "install the C library's headers (`libc6-dev` or `glibc-devel`), "
                "or set CUDA_HOME to another toolkit",
            )
        os.replace(built, output)
    return output


def _sources() -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(SOURCE_DIRECTORY), "*.[ch]")))


def _cache_key(kit: CuptiKit) -> str:
    """Machines and containers may share a home directory, so their platform counts too."""
    library = os.stat(kit.library)
    system = (platform.machine(), platform.libc_ver())
    digest = hashlib.sha256(
        ascii((kit, library.st_size, library.st_mtime, system, _FLAGS)).encode()
    )
    for path in _sources():
        digest.update(files.read_bytes(path))
    return digest.hexdigest()[:24]
