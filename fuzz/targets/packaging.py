"""pyproject.toml, Cargo.toml and setup.py."""

import pathlib
import tempfile

from buildaudit.frontends.packaging.project import read_packaging
from buildaudit.model.build import Request

_NAMES = ("pyproject.toml", "Cargo.toml", "setup.py")


def seeds():
    return [
        b'[build-system]\nrequires = ["scikit>=0.9"]\nbuild-backend = "scikit_build_core.build"\n'
        b'[tool.scikit-build]\ncmake.args = [\n"-D", "A=-s"]\nenv.B = {env = "C", default = "-g"}\n'
        b'[[tool.scikit-build.overrides]]\nif.any = {state = "^w", env.A = true, abi-flags = "t"}\n'
        b'inherit.cmake.define = "append"\ncmake.define.X = ["a"]\ninstall.strip = false\n',
        b'build-system.build-backend = "maturin"\n[tool.cibuildwheel]\nenvironment = "A=1"\n'
        b"linux.repair-wheel-command = '''\nauditwheel repair --strip'''\n\f"
        b'[lib]\ncrate-type = ["cdylib"]\n[profile.release]\ninherits = "a"\n'
        b"[profile.a]\nstrip = true",
        b"\f\fA = ['-g']\nPybind11Extension('a', [], "
        b"extra_compile_args=[*A] + b(), extra_link_args=A)",
    ]


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        root = pathlib.Path(folder)
        (root / ".git").mkdir()  # where the search for a Cargo workspace ends
        (root / "CMakeLists.txt").write_text("project(a C)\nadd_library(a MODULE a.c)\n")
        contents = data.replace(b"/", b"_").replace(b"..", b"_").split(b"\f")
        files = dict(zip(_NAMES, contents, strict=False))
        for name, content in files.items():
            (root / name).write_bytes(content)
        for name in files:
            read_packaging(str(root / name), Request())
