import json

from tests.generate.projects import MAIN
from tests.support import buildaudit, write_tree

KERNEL = """\
__global__ void scale(float* a) { a[threadIdx.x] = sinf(a[0]); }
int main() { scale<<<1, 1>>>(nullptr); }
"""
MAKEFILE = """\
CFLAGS = -O2
app: main.o libpart.a
\t$(CC) -s -o $@ $^
libpart.a: part.o
\tar rcs $@ $^
"""
PART = "int part(int x) { return 3 * x; }\n"


def c_project(root, **files):
    return write_tree(root, {"main.c": MAIN, "part.c": PART, "Makefile": MAKEFILE, **files})


def build(root, *command, options=(), env=None, status=0):
    """The JSON report of `buildaudit build`, and under "log" what the command printed."""
    result = buildaudit("build", "--format", "json", *options, "--", *command, cwd=root, env=env)
    assert result.returncode == status, result.stdout + result.stderr
    return {**json.loads(result.stdout), "log": result.stderr}


def not_reached(report):
    return [f["message"] for f in report["findings"] if f["rule"] == "not-reached"]
