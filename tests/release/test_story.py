"""The release path of docs/release.md, from sources to a debugger, with the real tools."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support import buildaudit, check, need, run, unavailable, write_tree

PROJECT = {
    "README.md": "A demo.\n",
    "setup.py": """\
from setuptools import Extension, setup

setup(
    name="demo",
    version="1.0",
    long_description="A demo.",
    long_description_content_type="text/markdown",
    ext_modules=[Extension("demo", ["src/demo.c"], libraries=["helper"])],
)
""",
    "src/demo.c": """\
#include <Python.h>
long helper(long);
__attribute__((noinline)) static long hidden(long n) {
    return helper(n) * 2; /* as it was released */
}
static PyObject *answer(PyObject *self, PyObject *n) {
    return PyLong_FromLong(hidden(PyLong_AsLong(n)) + 2);
}
static PyMethodDef methods[] = {{"answer", answer, METH_O, 0}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "demo", 0, -1, methods};
PyMODINIT_FUNC PyInit_demo(void) { return PyModule_Create(&module); }
""",
}
# Older debuginfod releases listen on every interface, so it gets a network with only loopback.
OWN_NETWORK = ["unshare", "--user", "--map-root-user", "--net"]
SERVE_AND_RUN = """
ip link set lo up
debuginfod -p 8002 -d :memory: -F -Z .tar.gz symbols 2>server.log &
trap "kill $!" EXIT
export DEBUGINFOD_URLS=http://127.0.0.1:8002 no_proxy='*'
for attempt in $(seq 300); do
  export DEBUGINFOD_CACHE_PATH=$PWD/probe/$attempt  # a miss is cached too
  debuginfod-find source "$BUILD_ID" "$SOURCE" >/dev/null 2>&1 && break
  sleep 0.1
done
DEBUGINFOD_CACHE_PATH=$PWD/cache "$@"
"""
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A directory with only `dist` and `symbols` left, and what `split` said of the module."""
    need("gcc", "objcopy", "patchelf")
    for module in ("auditwheel", "setuptools"):
        if not importlib.util.find_spec(module):
            unavailable(module)
    top = tmp_path_factory.mktemp("release")
    project = write_tree(top / "project", PROJECT)
    system = write_tree(top / "system", {"helper.c": "long helper(long n) { return n + 1; }"})
    run("gcc", "-shared", "-fPIC", "-s", "helper.c", "-o", "libhelper.so", cwd=system)
    env = {
        "CFLAGS": "-O2 -g -fno-omit-frame-pointer",
        "LDFLAGS": f"-L{system}",
        "LD_LIBRARY_PATH": str(system),
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],  # a new patchelf
    }
    run(
        *PIP,
        "wheel",
        "--no-build-isolation",
        "--no-index",
        "-w",
        "built",
        ".",
        cwd=project,
        env=env,
    )
    (built,) = project.glob("built/*.whl")
    run(sys.executable, "-m", "auditwheel", "repair", built, "-w", "dist", cwd=project, env=env)
    done = buildaudit("split", "dist", "--store=symbols", "--sources", "--format=json", cwd=project)
    assert done.returncode == 0, done.stdout + done.stderr
    for name in ("dist", "symbols"):
        shutil.move(project / name, top)
    shutil.rmtree(project)
    shutil.rmtree(system)
    (module,) = (entry for entry in json.loads(done.stdout)["files"] if entry["build_id"])
    return top, module


def served(release, *command):
    """What `command` prints while debuginfod serves the store."""
    need("unshare", "ip", "debuginfod", "debuginfod-find")
    if subprocess.run([*OWN_NETWORK, "true"]).returncode:
        unavailable("the right to make a network namespace")
    top, module = release
    env = {"BUILD_ID": module["build_id"], "SOURCE": f"{top}/project/src/demo.c"}
    return run(*OWN_NETWORK, "bash", "-c", SERVE_AND_RUN, "bash", *command, cwd=top, env=env)


def test_dist_passes_the_gate_and_twine(release):
    top = release[0]
    assert "PASSED" in run("twine", "--no-color", "check", "--strict", *top.glob("dist/*"))
    report = check("dist", "--debug-dir", "symbols", cwd=top)
    assert {(f["scope"], f["severity"]) for f in report["findings"]} == {("vendored", "note")}
    assert buildaudit("check", "dist", cwd=top).returncode == 1


def test_gdb_shows_the_installed_modules_source_from_debuginfod(release):
    top = release[0]
    run(*PIP, "install", "--no-index", "--target", top / "site", *top.glob("dist/*"))
    program = "import sys; sys.path.insert(0, 'site'); import demo; print(demo.answer(19))"
    steps = ["set breakpoint pending on", "break hidden", "run", "continue"]
    shown = served(
        release,
        *(need("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled on"),
        *(word for step in steps for word in ("-ex", step)),
        *("--args", sys.executable, "-S", "-c", program),
    )
    assert "at src/demo.c:4" in shown and "/* as it was released */" in shown
    assert "\n42\n" in shown


def test_check_finds_the_debug_file_on_the_server(release):
    gate = [
        sys.executable,
        "-m",
        "buildaudit",
        "check",
        "dist",
        "--debuginfod",
        "--fail-on=warning",
    ]
    assert "host lines yes" in served(release, *gate)


def test_sentry_cli_accepts_the_debug_file(release):
    top, module = release
    offline = {"SENTRY_DISABLE_UPDATE_CHECK": "true"}
    debug_file = module["debug_file"]
    said = json.loads(
        run("sentry-cli", "debug-files", "check", "--json", debug_file, cwd=top, env=offline)
    )
    assert said["is_usable"] and "debug" in said["features"]
    (variant,) = said["variants"]
    assert variant["code_id"] == module["build_id"]
    search = ["debug-files", "find", "--no-well-known", "--no-cwd", "--path", "symbols"]
    assert debug_file in run("sentry-cli", *search, variant["debug_id"], cwd=top, env=offline)
