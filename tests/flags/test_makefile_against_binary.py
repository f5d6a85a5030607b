"""Command lines drawn from each tool's own list of options get one verdict: the makefile's is
that of the file built from it. An option that we have never heard of is tested this way too."""

import functools
import random
import re
import subprocess

import pytest

import buildaudit
from tests.support import need, run, write_tree

# Enough functions that the built file shows how they were compiled.
HOST = '#include <stdio.h>\nstatic int f0(int n) { return printf("%d", n) + 1; }\n'
HOST += "".join(
    f"__attribute__((noinline)) static int f{n + 1}(int n) {{ return f{n}(n) * f{n}(n + {n}); }}\n"
    for n in range(40)
)
HOST += "int main(int count, char **arguments) { return f40(count) + 1; }\n"
KERNEL = "__global__ void k(float *a, int n) { for (int i = 0; i < n; i++) a[i] += a[i / 2]; }\n"

HOST_RULES = {"no-debug-info", "no-frame-pointers", "instrumented"}
LINK_RULES = {"stripped", "no-build-id"}
GPU_RULES = {"device-debug", "no-lineinfo"}
# For each tool: the command that lists its options, a recipe, and the rules that it decides.
TOOLS = {
    "gcc": ("gcc --help=common --help=optimizers", "gcc -O2 {} -c a.c", HOST_RULES),
    "clang": ("clang --autocomplete=-", "clang -O2 {} -c a.c", HOST_RULES),
    "ld": ("ld --help", "gcc a.o -Wl,{}", LINK_RULES),
    "ld.lld": ("ld.lld --help", "gcc -fuse-ld=lld a.o -Wl,{}", LINK_RULES),
    "nvcc": ("nvcc --help", "nvcc -cubin {} k.cu", GPU_RULES),
    "ptxas": ("ptxas --help", "nvcc -ptx -lineinfo k.cu && ptxas -arch sm_80 {} k.ptx", GPU_RULES),
}
# Half of each line is drawn from the few options whose names suggest that they matter.
SUGGESTIVE = r"^-[gGOsSxX]\w?$|debug|dwarf|line|frame-p|strip|discard|build-id|profile|instrument"
WITH_VALUES = {
    "gcc": "-g0 -g1 -O0 -O1 -gdwarf-4 -fsanitize=address -fno-sanitize=all",
    "clang": "-fsanitize=address -fno-sanitize=address -fsanitize-coverage=trace-pc",
    "ld": "--build-id=none",
    "ld.lld": "--build-id=none",
    "nvcc": "-dopt=on -Xptxas=-O0 -Xptxas=-O2 -Ofc=max",
    "ptxas": "-O0 -O1 --opt-level=0 -Ofc=max",
}
# These write something other than a finished ELF file, or one that is not for this machine.
OTHER_OUTPUT = r"lto|emit|bitcode|optix|^-(S|E|M+|r|i|Ur|m16|m32|mx32|miamcu)$|relocatable|codeview"


@functools.cache
def options_of(tool):
    listing = run(*TOOLS[tool][0].split())
    heads = re.findall(r"(?m)^ {0,2}(-\S+(?:, -\S+)*)(?:$|\t| {2})", listing)
    names = [name for head in heads for name in head.split(", ")]
    names += re.findall(r"(?m)^--\S+ +\((-\S+)\)", listing)
    if tool == "gcc":  # it lists only one of each pair
        names += [f"-{name[1]}no-{name[2:]}" for name in names if re.match("-[fg][a-z]", name)]
    plain = {name for name in names if re.fullmatch(r"[\w+-]+", name)}
    return sorted(name for name in plain if not re.search(OTHER_OUTPUT, name))


def verdicts(path):
    """The rules that fail, and those that are unknown."""
    report = buildaudit.check(path, role="profile", isolated=True)
    unknown = {rule.name for rule in report.rules if rule.name in str(report.unknown)}
    return None if report.errors else ({finding.rule for finding in report.findings}, unknown)


def disagreement(root, tool, flags):
    """The rules on which the two differ; None if the tool refuses the line or builds nothing."""
    _, recipe, rules = TOOLS[tool]
    line = recipe.format(("," if "-Wl" in recipe else " ").join(flags))
    (root / "out").unlink(missing_ok=True)
    (root / "Makefile").write_text(f"out:\n\t{line} -o out\n")
    made = subprocess.run(["make"], cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
    built = not made.returncode and (root / "out").is_file() and verdicts(root / "out")
    if not built:
        return None
    failed, unknown = built
    predicted, _ = verdicts(root / "Makefile") or (set(), set())
    if rules is LINK_RULES and "no-debug-info" in failed:  # a.o has lines, so the link took them
        failed.add("stripped")
    return (failed ^ predicted) & (rules - unknown)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    need("make", "sh", "gcc", "g++", "as", "ld")
    path = write_tree(tmp_path_factory.mktemp("drawn"), {"a.c": HOST, "k.cu": KERNEL})
    run("gcc", "-O2", "-g", "-c", "a.c", cwd=path)
    return path


@pytest.mark.parametrize("tool", TOOLS)
def test_a_makefile_gets_the_verdict_of_what_it_builds(root, tool):
    need(tool, *(["nvcc"] if tool == "ptxas" else []))
    options = options_of(tool)
    suggestive = [name for name in options if re.search(SUGGESTIVE, name)]
    suggestive += WITH_VALUES[tool].split()
    draw = random.Random(15)
    compared = 0
    for _ in range(20):
        flags = draw.sample(options, 1) + draw.sample(suggestive, 2)
        draw.shuffle(flags)
        different = disagreement(root, tool, flags)
        assert not different, flags
        compared += different is not None
    assert compared >= 5
