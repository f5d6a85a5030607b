"""Setup scripts, read and audited as a user would."""

from buildaudit.api import check
from buildaudit.frontends.packaging.project import read_packaging
from buildaudit.model.build import Request
from tests.support import write_tree

HEAD = """import os, sys, subprocess, probe, torch
from setuptools import Extension, setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension, CUDA_HOME
"""
BUILD = """
setup(ext_modules=[CUDAExtension("ops", ["k.cu"], extra_compile_args={"nvcc": flags})])
"""


def read(root, script, files=None, **env):
    write_tree(root, {"setup.py": HEAD + script, **(files or {})})
    return read_packaging(str(root / "setup.py"), Request(env=env))


def nvcc_flags(root, script, files=None, **env):
    """What the script's own `flags` give nvcc. One that may be absent ends in `?`."""
    [command, _] = read(root, script + BUILD, files, **env).builds[0].commands
    own = command.words[2:-5]
    return [word.text + "?" * bool(word.unresolved_condition) for word in own]


def audit(root, script, files=None, **options):
    write_tree(root, {"setup.py": HEAD + script, **(files or {})})
    return check(root, **options)


def lines_of(report, rule):
    return [finding.source.strip() for finding in report.findings if finding.rule == rule]
