"""The hook, installed and run by the real pre-commit."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from pre_commit.clientlib import load_manifest

from tests.support import REPOSITORY, run, write_tree

HOOK_FILES = (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE")
MAKEFILE = "NVCCFLAGS = -O3 {}\napp: k.cu\n\tnvcc $(NVCCFLAGS) -o $@ $<\n"
IDENTITY = {
    f"GIT_{who}_{field}": value
    for who in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


def commit(repository, env):
    run("git", "add", "-A", cwd=repository, env=env)
    return subprocess.run(
        ["git", "commit", "-m", "Change"],
        cwd=repository,
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def hook_repository(path, env):
    for name in ("buildaudit", "rules"):
        shutil.copytree(REPOSITORY / name, path / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in HOOK_FILES:
        shutil.copy(REPOSITORY / name, path)
    run("git", "init", cwd=path, env=env)
    assert commit(path, env).returncode == 0
    return run("git", "rev-parse", "HEAD", cwd=path, env=env).strip()


def test_a_commit_that_adds_device_debug_is_stopped_and_its_fix_goes_through(tmp_path):
    env = {**IDENTITY, "PRE_COMMIT_HOME": str(tmp_path / "home"), "GIT_CONFIG_GLOBAL": os.devnull}
    revision = hook_repository(tmp_path / "hook", env)
    config = f"repos: [{{repo: '{tmp_path}/hook', rev: '{revision}', hooks: [id: buildaudit]}}]"
    files = {".pre-commit-config.yaml": config, "Makefile": MAKEFILE.format(""), "k.cu": ""}
    project = write_tree(tmp_path / "project", files)
    run("git", "init", cwd=project, env=env)
    assert commit(project, env).returncode == 0
    run(sys.executable, "-m", "pre_commit", "install", cwd=project, env=env)

    write_tree(project, {"Makefile": MAKEFILE.format("-G")})
    stopped = commit(project, env)
    assert stopped.returncode == 1
    assert "device-debug" in stopped.stdout and "Makefile:1" in stopped.stdout

    write_tree(project, {"Makefile": MAKEFILE.format("-lineinfo")})
    assert re.search(r"buildaudit\.+Passed", commit(project, env).stdout)
    assert run("git", "rev-list", "--count", "HEAD", cwd=project, env=env) == "2\n"
    assert list(tmp_path.glob("home/*/py_env*/bin/buildaudit")), "the hook has its own install"


@pytest.mark.parametrize(
    ("path", "triggers"),
    [
        *(
            (path, True)
            for path in (
                *("CMakeLists.txt", "a/CMakePresets.json", "cmake/Flags.cmake", "GNUmakefile"),
                *("src/makefile", "Makefile.linux", "Make.inc", "mk/common.mk", "setup.py"),
                *("pyproject.toml", "buildaudit.toml", "buildaudit-baseline.json"),
                *("pkg/kernels.py", "build.rs", ".cargo/config.toml", "tools/post.sh", "flags.rsp"),
            )
        ),
        *((path, False) for path in ("kernel.cu", "README.md", "docs/logo.PNG")),
    ],
)
def test_every_file_that_check_may_read_starts_the_hook(path, triggers):
    [hook] = load_manifest(str(REPOSITORY / ".pre-commit-hooks.yaml"))
    assert bool(re.search(hook["files"], path)) == triggers
