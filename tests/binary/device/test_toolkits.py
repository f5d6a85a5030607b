"""The GPU verdicts, against every minor version of CUDA and every architecture of each."""

import re

import pytest

from buildaudit.binary.device import images as device
from buildaudit.binary.device import sass, toolkits
from buildaudit.binary.device.cubin import Cubin
from tests.binary.device import writers
from tests.binary.device.builds import TILE, compile_to, counted_images, images_in, images_of
from tests.support import run

PTXAS_ONLY = ["11.7", "11.8", "12.3", "12.5"]  # neither PyPI nor conda-forge has their nvcc
WITH_NVCC = "12.0 12.1 12.2 12.4 12.6 12.8 12.9 13.0 13.1 13.2 13.3 13.4 13.5".split()  # noqa: SIM905
PTX = """.version 7.0
.target sm_50
.address_size 64
.visible .func (.reg .f32 r) twice(.reg .f32 x) { add.f32 r, x, x; ret; }
.visible .entry empty() { ret; }
.visible .entry scale(.param .u64 p) {
  .reg .b64 a; .reg .f32 f;
  ld.param.u64 a, [p]; ld.f32 f, [a]; call (f), twice, (f); st.f32 [a], f; ret;
}
"""


def architectures(version):
    listed = re.findall(r"'sm_(\d+)'", run(f"ptxas-{version}", "--help"))
    return sorted(sm for sm in set(map(int, listed)) if sm >= 50)


def assemble(directory, version, sm, *options):
    (directory / "k.ptx").write_text(PTX)
    run(f"ptxas-{version}", f"-arch=sm_{sm}", *options, "k.ptx", "-o", "k.cubin", cwd=directory)
    return directory / "k.cubin"


def test_the_tested_range_is_that_of_these_tests():
    numbers = sorted(int(version.replace(".", "")) for version in PTXAS_ONLY + WITH_NVCC)
    assert range(numbers[0], numbers[-1] + 1) == toolkits.TESTED_TOOLKITS
    seen = {sm for version in ("11.7", "12.9", "13.5") for sm in architectures(version)}
    assert seen == toolkits.TESTED_ARCHITECTURES


@pytest.mark.parametrize("version", PTXAS_ONLY + WITH_NVCC)
def test_every_architecture_by_record_and_by_code(tmp_path, version):
    """The code alone must tell too, since a link of unlike objects has records of both kinds."""
    for sm in architectures(version):
        for options, expected in ((["-O3"], False), (["-O0"], True), (["-c", "-g"], True)):
            path = assemble(tmp_path, version, sm, *options)
            assert images_of(path)[0].debug is expected, (sm, options)
            cubin = Cubin(memoryview(path.read_bytes()), "k")
            by_code = {sass.is_unscheduled(sm, cubin.elf.raw(f.section)) for f in cubin.functions}
            assert by_code == {expected}, (sm, options)


@pytest.mark.parametrize("version", [*WITH_NVCC, "newest"])
def test_each_nvcc_read_whole_and_skimmed(tmp_path, monkeypatch, version):
    """A release that is newer than the tested ones may be unknown, but never wrong."""
    for flags, lines, debug in (
        ("", False, False),
        ("-G -dopt on", True, False),
        ("-G", True, True),
        ("-Xptxas -O0", False, True),
    ):
        command = f"nvcc-{version} -fatbin -gencode=arch=compute_90,code=sm_90 {flags}"
        path = compile_to(tmp_path / "k.fatbin", TILE, command)
        for budget in (1 << 30, 0):
            monkeypatch.setattr(device, "KERNEL_BUDGET_BYTES", budget)
            (image,) = counted_images(path)
            is_untested = version == "newest" and not debug and "never tested" in image.problem
            assert (image.lineinfo, image.debug) == (lines, None if is_untested else debug), flags


@pytest.mark.parametrize("version", ["12.8", "13.5"])
def test_fastest_compilation_is_unoptimised(tmp_path, version):
    path = compile_to(tmp_path / "k.cubin", TILE, f"nvcc-{version} -cubin -arch=sm_100 -Ofc=max")
    assert images_of(path)[0].debug is True


def test_a_link_of_unlike_objects_from_a_new_toolkit(tmp_path):
    other = TILE.replace("tile", "other")
    objects = [
        compile_to(tmp_path / name, source, f"nvcc-13.5 -dc -arch=sm_90 {flags}")
        for name, source, flags in (("a.o", TILE, "-G"), ("b.o", other, ""))
    ]
    run("nvcc-13.5", "-dlink", "-cubin", "-arch=sm_90", *objects, "-o", tmp_path / "k.cubin")
    (image,) = images_of(tmp_path / "k.cubin")
    assert {k.symbol: k.debug for k in image.kernels} == {"_Z4tilePf": True, "_Z5otherPf": False}


@pytest.mark.parametrize("budget", [1 << 30, 0])
@pytest.mark.parametrize(
    ("made_by", "named"),
    [
        ({"toolkit": 140}, "CUDA 14.0"),
        ({"toolkit": 110, "abi": 7}, "CUDA 11.0"),
        ({"sm": 130}, "sm_130"),
    ],
)
def test_what_was_never_tested_is_unknown(monkeypatch, budget, made_by, named):
    monkeypatch.setattr(device, "KERNEL_BUDGET_BYTES", budget)
    entry = writers.entry(writers.cubin(**made_by), sm=made_by.get("sm", 80))
    (image,) = images_in(writers.fatbin(entry))
    assert (image.debug, image.lineinfo) == (None, False)
    assert image.problem.endswith(named)


def test_a_recorded_debug_build_is_found_whatever_the_toolkit():
    assert images_in(writers.cubin(toolkit=150, sm=130, options="-g"))[0].debug is True


def test_newer_formats_are_unknown():
    newer = bytearray(writers.fatbin(writers.entry(writers.cubin())))
    newer[4] = 2
    for data in (bytes(newer), writers.cubin(abi=9)):
        (image,) = images_in(data)
        assert (image.debug, image.lineinfo) == (None, None)
        assert "newer than buildaudit" in image.problem
