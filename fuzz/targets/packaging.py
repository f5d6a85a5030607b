"""pyproject.toml, and the Cargo.toml that maturin builds."""

import pathlib
import tempfile

from buildaudit.audit.run import audit
from buildaudit.config import Config


def seeds():
    return [
        b'[build-system]\nrequires = ["scikit-build-core~=0.9.1"]\n'
        b'build-backend = "scikit_build_core.build"\n'
        b'[tool.scikit-build]\ncmake.args = [\n"-D", "A=-s"]\nenv.B = {env = "C", default = "-g"}\n'
        b'[[tool.scikit-build.overrides]]\nif.any = {state = "^w", env.A = true, abi-flags = "t"}\n'
        b'inherit.cmake.define = "append"\ncmake.define.X = ["a"]\ninstall.strip = false\n',
        b'build-system.build-backend = "maturin"\n[tool.cibuildwheel]\nenvironment = "A=1"\n'
        b"linux.repair-wheel-command = '''\nauditwheel repair --strip'''\n\f"
        b'package.name = "a"\n[lib]\ncrate-type = ["cdylib"]\n[profile.release]\nstrip = true',
        b"[tool.setuptools]\n"
        b'ext-modules = [{name = "a", sources = ["a.c"], extra-compile-args = ["-w"]}]',
    ]


def run(data):
    audit_files(("pyproject.toml", "Cargo.toml"), data)


def audit_files(names, data):
    """Form feeds part the files in `data`. The audit also works out the suggested edits."""
    with tempfile.TemporaryDirectory() as folder:
        root = pathlib.Path(folder, "project")
        (root / ".cargo").mkdir(parents=True)
        (root / "k.cu").touch()
        if b"cmake" in data or b"scikit" in data:
            (root / "CMakeLists.txt").write_text("project(a C)\nadd_library(a MODULE a.c)\n")
        for name, content in zip(names, data.replace(b"..", b"_").split(b"\f"), strict=False):
            (root / name).write_bytes(content)
        audit([str(root)], Config(directory=str(root)))
