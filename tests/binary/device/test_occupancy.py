"""Occupancy against the toolkit's own calculator, compiled and run."""

import itertools
import random

import pytest

from buildaudit.binary.device.occupancy import MULTIPROCESSORS, occupancy
from buildaudit.model.device import Kernel
from tests.binary.device.builds import compile_to
from tests.support import run

# Reads one launch from each line, and prints its blocks and then what each resource allows.
ORACLE = """
#include <cstdio>
#include <cuda_occupancy.h>
int main(int, char** argv) {
  FILE* cases = fopen(argv[1], "r");
  cudaOccDeviceProp gpu; cudaOccFuncAttributes kernel; cudaOccDeviceState state; cudaOccResult r;
  int sm, block;
  while (fscanf(cases, "%d %d %zu %d %d %d %zu %d %d", &sm, &gpu.maxThreadsPerMultiprocessor,
                &gpu.sharedMemPerMultiprocessor, &gpu.regsPerMultiprocessor, &gpu.regsPerBlock,
                &kernel.numRegs, &kernel.sharedSizeBytes, &kernel.numBlockBarriers, &block) == 9) {
    gpu.computeMajor = sm / 10; gpu.computeMinor = sm % 10; gpu.warpSize = 32; gpu.numSms = 1;
    gpu.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
    gpu.sharedMemPerBlock = 48 << 10;
    gpu.reservedSharedMemPerBlock = sm >= 80 ? 1024 : 0;
    gpu.sharedMemPerBlockOptin = gpu.sharedMemPerMultiprocessor - gpu.reservedSharedMemPerBlock;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&r, &gpu, &kernel, &state, block, 0)) return 1;
    printf("%d %d %d %d %d %d\\n", r.activeBlocksPerMultiprocessor, r.blockLimitWarps,
           r.blockLimitRegs, r.blockLimitSharedMem, r.blockLimitBlocks, r.blockLimitBarriers);
  }
}
"""
LIMITERS = ("warps", "registers", "shared memory", "blocks", "barriers")


def launches():
    edges = itertools.product((0, 32, 33, 255), (0, 1, 49152, 49153), (0, 1, 3), (1, 32, 96, 1024))
    dice = random.Random(0)
    drawn = (
        (
            dice.randint(1, 255),
            int(2 ** dice.uniform(4, 18)),
            dice.randint(0, 16),
            dice.randint(1, 1024),
        )
        for _ in range(600)
    )
    return itertools.product(MULTIPROCESSORS.items(), [*edges, *drawn])


def test_blocks_and_limiters_equal_the_toolkits(tmp_path):
    oracle = compile_to(tmp_path / "oracle", ORACLE, "nvcc-newest -cudart=none", ".cpp")
    cases = list(launches())
    rows = (
        (sm, unit.threads, unit.shared_kib << 10, unit.registers, unit.registers_per_block, *launch)
        for (sm, unit), launch in cases
    )
    (tmp_path / "cases").write_text("\n".join(" ".join(map(str, row)) for row in rows))
    answers = run(oracle, tmp_path / "cases").splitlines()
    seen = set()
    for ((sm, _), (registers, shared, barriers, block)), line in zip(cases, answers, strict=True):
        blocks, *limits = map(int, line.split())
        limiters = tuple(name for name, n in zip(LIMITERS, limits, strict=True) if n == blocks)
        kernel = Kernel("k", registers=registers, shared=shared, barriers=barriers)
        ours = occupancy(f"sm_{sm}", kernel, block)
        assert (ours.blocks, ours.limiters) == (blocks, limiters), (sm, kernel, block)
        seen.update(limiters)
    assert seen == set(LIMITERS)


@pytest.mark.parametrize("compiler", ["nvcc-newest", "nvcc-12"])
def test_threads_per_multiprocessor_equal_what_ptxas_allows(tmp_path, compiler):
    """The calculator is told a GPU's size, so that needs an oracle of its own."""
    known = {
        int(name[3:]) for name in run(compiler, "--list-gpu-code").split() if name[3:].isdigit()
    }
    assert known <= MULTIPROCESSORS.keys()
    for sm in known:
        most = MULTIPROCESSORS[sm].threads // 256
        source = ".version 8.0\n.target sm_50\n.address_size 64\n" + "".join(
            f".entry {name}() .maxntid 256 .minnctapersm {blocks} {{ ret; }}\n"
            for name, blocks in (("fits", most), ("too_many", most + 1))
        )
        (tmp_path / "k.ptx").write_text(source)
        command = f"{compiler} -cubin -arch=sm_{sm} k.ptx 2>&1"
        warnings = run("sh", "-c", command, cwd=tmp_path)
        assert "too_many" in warnings and "fits" not in warnings, (sm, warnings)


def test_small_blocks_fill_half_an_a100():
    fit = occupancy("sm_80", Kernel("k", registers=16, shared=0), 32)
    assert (fit.share, fit.limiters) == (0.5, ("blocks",))


def test_reserved_shared_memory_is_counted_once():
    linked = Kernel("k", registers=16, shared=46080 + 1024, shared_reserved=1024)
    assert occupancy("sm_90a", linked) == occupancy(
        "sm_90", Kernel("k", registers=16, shared=46080)
    )


def test_the_launch_bound_is_the_default_block_size():
    assert occupancy("sm_80", Kernel("k", registers=16, shared=0, max_threads=96)).block_size == 96


@pytest.mark.parametrize(("arch", "registers"), [("sm_999", 16), ("gfx90a", 16), ("sm_80", None)])
def test_unknown(arch, registers):
    assert occupancy(arch, Kernel("k", registers=registers, shared=0)) is None
