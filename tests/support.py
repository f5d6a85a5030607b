"""What every test directory shares: finding real tools, and running them and buildaudit."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
SAMPLES = REPOSITORY / "sample_projects"
ALSO_RUNS = {
    **dict.fromkeys(("cc", "gcc", "c++", "g++", "clang", "clang++"), ("as", "ld")),
    "cargo": ("rustc", "cc"),
    "cmake": ("make", "cc", "c++"),
    "cuobjdump": ("nvdisasm",),
    "meson": ("ninja", "cc"),
    "nvcc": ("gcc", "g++"),
}


def unavailable(what):
    """Skip for want of `what`. In CI, where all is installed, fail."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


def leave_out_if_quick():
    if os.environ.get("BUILDAUDIT_QUICK_TESTS"):
        pytest.skip("not in the quick subset")


def need(*tools):
    """The path of the first of `tools`, once they and the tools that they run are installed."""
    leave_out_if_quick()
    for tool in tools:
        for each in (tool, *ALSO_RUNS.get(re.sub(r"-[\d.]+$", "", tool), ())):
            if not shutil.which(each):
                unavailable(each)
    return shutil.which(tools[0])


def _capture(argv, cwd, env):
    leave_out_if_quick()
    return subprocess.run(
        [str(word) for word in argv],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )


def run(*argv, cwd=None, env=None):
    """Run a real tool, require success, and return what it printed."""
    if os.sep not in str(argv[0]):
        need(argv[0])
    result = _capture(argv, cwd, env)
    assert result.returncode == 0, (
        f"{argv} exited {result.returncode}:\n{result.stdout}{result.stderr}"
    )
    return result.stdout


def buildaudit(*arguments, cwd=None, env=None):
    """Run the command line as a user does. A traceback fails the test."""
    env = {"BUILDAUDIT_TRACEBACK": "1", **(env or {})}
    result = _capture([sys.executable, "-m", "buildaudit", *arguments], cwd, env)
    assert "Traceback (most recent call last)" not in result.stderr, result.stderr
    return result


def check(*arguments, cwd=None):
    """The JSON report of `buildaudit check`, which must have been able to read its input."""
    result = buildaudit("check", "--format", "json", *arguments, cwd=cwd)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def rules_in(report):
    return {finding["rule"] for finding in report["findings"]}


def write_tree(root, files):
    """Write `files`, a mapping of relative path to text or bytes, under `root`."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(root)
