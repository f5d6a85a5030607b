"""The programs that the profilers are tried on, and how to ask `verify` about them."""

import json
from pathlib import Path

from tests.support import buildaudit, need, run

FIXTURES = Path(__file__).parent / "fixtures"
PROFILING = ("-g", "-fno-omit-frame-pointer")

# `spin` works for a tenth of a second of CPU time, however busy the machine is.
SPIN = """\
#include <time.h>
static volatile double sink;
__attribute__((noinline)) static double decay(double x) {
    for (int i = 0; i < 100000; ++i) x = x * 0.999 + 1;
    return x;
}
__attribute__((noinline)) static void step(void) { sink = decay(sink) + 1; }
__attribute__((noinline)) static void spin(void) {
    clock_t end = clock() + CLOCKS_PER_SEC / 10;
    while (clock() < end) step();
}
"""
HOT_LINE = 4
MAIN = "int main(void) { spin(); return 0; }\n"
KERNEL = """\
__global__ void scale(float *data, float factor) {
    data[threadIdx.x] *= factor;
}
"""


def compile_in(directory, name, source, *flags, compiler="gcc", suffix=".c"):
    path = directory / f"{name.partition('.')[0]}{suffix}"
    path.write_text(source)
    if "-fuse-ld=lld" in flags:
        need("ld.lld")
    run(compiler, "-O2", path, "-o", name, *flags, cwd=directory)
    return directory / name


def split(path, *options):
    need("objcopy")
    result = buildaudit("split", *options, path)
    assert result.returncode == 0, result.stderr
    return path


def verify(path, *arguments, status=None, cwd=None, env=None):
    """Each tool's check, by tool. It runs in the file's directory, unless `cwd` says otherwise."""
    result = buildaudit(
        "verify", path, "--format", "json", *arguments, cwd=cwd or Path(path).parent, env=env
    )
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return {check["tool"]: check for check in json.loads(result.stdout)["checks"]}


def one(tool, path, *arguments, expect, **options):
    """One tool's check, which must have the status `expect` and exit accordingly."""
    status = ("passed", "failed", "not-tested").index(expect)
    check = verify(path, "--with", tool, *arguments, status=status, **options)[tool]
    assert check["status"] == expect, check
    return check


def hottest(check):
    function = check["functions"][0]
    return function["name"], function["lines"][0]["path"], function["lines"][0]["line"]
