"""Small real programs, and reading what the compilers make of them."""

import os
import re

from buildaudit.binary.read import read_artifacts
from buildaudit.model.reading import ReadOptions
from tests.support import need, run, unavailable, write_tree

KEEP, OMIT = "-fno-omit-frame-pointer", "-fomit-frame-pointer"
ARM_GCC = "aarch64-linux-gnu-gcc"
ARM_CLANG = "clang --target=aarch64-linux-gnu -fuse-ld=lld"

SOURCES = {
    "main.c": """
        int puts(const char *); int work(int); int leaf(int);
        __attribute__((noinline)) static int report(int n) { return puts(n ? "y" : "n") + n; }
        __attribute__((noinline)) int twice(int n) { return report(n) + report(n + 2); }
        int main(int argc, char **argv) { return twice(argc) + work(argc) + leaf(argc) == 99; }
    """,
    "work.c": """
        int printf(const char *, ...);
        __attribute__((noinline)) static int step(int n) { return printf("%d\\n", n) * n; }
        __attribute__((noinline)) int work(int n) { return step(n) + step(n * 3); }
    """,
    "leaf.c": """
        __attribute__((noinline)) int leaf(int n) {
            volatile int cells[200];
            for (int i = 0; i < 200; i++) cells[i] = n * i;
            return cells[n];
        }
    """,
    "throws.cpp": """
        #include <stdexcept>
        extern "C" __attribute__((noinline)) int check(int n) {
            if (n > 5) throw std::runtime_error("many");
            return n;
        }
        int main(int argc, char **) { try { return check(argc) - 1; } catch (...) { return 1; } }
    """,
    "kernel.cu": "__global__ void scale(float *p) { p[threadIdx.x] *= 2; }",
    "launch.cu": """
        __global__ void scale(float *p);
        __attribute__((noinline)) int launch(int n) {
            float *p; cudaMalloc(&p, n); scale<<<1, n>>>(p); return cudaFree(p) + n;
        }
        int main(int argc, char **) { return launch(argc) == 99; }
    """,
}
PROGRAM = "main.c work.c leaf.c"


def clang_tool(name, clang="clang"):
    """A program that `clang` runs, which need not be on the PATH."""
    path = run(clang, f"-print-prog-name={name}").strip()
    return path if os.path.isfile(path) else need(name)


def need_tools_behind(command):
    """Skip unless the programs and libraries that `command` will use are installed."""
    program = command.split()[0]
    if program.startswith("nvcc"):
        need("gcc", "g++")
    if program.startswith("clang"):
        need("ld")
    if "aarch64" in command:
        need(ARM_GCC)
    if "-fuse-ld=lld" in command:
        need("ld.lld")
    if "-fuse-ld=gold" in command:
        need("ld.gold")
    if "-x hip" in command:
        need("llvm-objcopy")
        clang_tool("lld", program)
        clang_tool("clang-offload-bundler", program)
    if program == "clang" and re.search("-fsanitize|--coverage|-f(memory-)?profile", command):
        runtime = run("clang", "--rtlib=compiler-rt", "-print-libgcc-file-name").strip()
        if not os.path.exists(runtime):
            unavailable("clang's runtime libraries")


def sh(directory, *commands):
    """Run commands, whose words hold no spaces, beside the sources."""
    write_tree(directory, {n: text for n, text in SOURCES.items() if not (directory / n).exists()})
    for command in commands:
        need_tools_behind(command)
        run(*command.split(), cwd=directory)


def read(*paths, **options):
    return read_artifacts([str(path) for path in paths], ReadOptions(**options))


def artifact(path, **options):
    reading = read(path, **options)
    assert not reading.errors
    (only,) = reading.artifacts
    return only


def host(path, **options):
    return artifact(path, **options).host


def built(directory, command, *then):
    """The host facts of what `command` writes to `out`, after any further commands."""
    sh(directory, f"{command} -o out", *then)
    return host(directory / "out")


def read_data(directory, data, name="input", **options):
    return read(write_tree(directory, {name: data}) / name, **options)


def names(found, directory):
    """The paths of artifacts or errors, from `directory`."""
    return [each.path.removeprefix(f"{directory}/") for each in found]
