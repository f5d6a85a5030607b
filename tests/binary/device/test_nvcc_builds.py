"""What real nvcc builds hold, whatever their fatbin headers claim."""

import re
from collections import Counter

import pytest

from buildaudit.binary.device import images as device
from buildaudit.binary.device.names import demangle, is_runtime
from tests.binary.device.builds import (
    COMPILERS,
    KERNELS,
    TILE,
    compile_to,
    counted_images,
    images_of,
)
from tests.support import need, run

# Flags, then (line info, unoptimised) of the cubin and of the PTX.
MODES = [
    ("", (False, False), (False, False)),
    ("-lineinfo", (True, False), (True, False)),
    ("-G -dopt on", (True, False), (True, False)),
    ("-G", (True, True), (True, True)),
    ("-G -lineinfo", (True, True), (True, True)),
    ("-Xptxas -lineinfo", (False, False), (False, False)),
    ("-Xptxas -g", (False, True), (False, True)),
    ("-Xptxas -O0", (False, True), (False, True)),
    ("-Xptxas -O1", (False, False), (False, False)),
    ("-lineinfo -Xptxas -suppress-debug-info", (False, False), (True, False)),
    ("-G -Xptxas -suppress-debug-info", (False, True), (True, True)),
    ("-Xfatbin -g", (False, False), (False, False)),
    ("-Xfatbin --ident=x", (False, False), (False, False)),
    ("-Xfatbin -compress-all", (False, False), (False, False)),
    ("-lineinfo -Xfatbin -compress-all", (True, False), (True, False)),
]
ONLY_13 = [
    ("-Ofc=max", (False, True), (False, False)),
    ("--compress-mode=none", (False, False), (False, False)),
    ("-lineinfo --compress-mode=speed", (True, False), (True, False)),
    ("-Xptxas -O0 --compress-mode=size", (False, True), (False, True)),
]
# The device link drops a kernel that nothing launches.
CALLER = """
extern __device__ float twice(float);
__global__ void apply(float* p) { *p = twice(*p); }
void first() { apply<<<1, 1>>>(0); }
"""
CALLEE = (
    TILE
    + """
__device__ float twice(float x) { return 2 * x; }
void second() { tile<<<1, 1>>>(0); }
"""
)


def verdicts(images):
    return {image.kind: (image.lineinfo, image.debug) for image in images}


@pytest.mark.parametrize(
    ("compiler", "flags", "cubin", "ptx"),
    [(compiler, *mode) for compiler in COMPILERS for mode in MODES]
    + [("nvcc", *mode) for mode in ONLY_13],
)
def test_each_build_mode_read_whole_and_skimmed(tmp_path, monkeypatch, compiler, flags, cubin, ptx):
    path = compile_to(tmp_path / "k.fatbin", TILE, f"{compiler} -fatbin -arch=sm_80 {flags}")
    assert verdicts(counted_images(path)) == {"cubin": cubin, "ptx": ptx}
    monkeypatch.setattr(device, "KERNEL_BUDGET_BYTES", 0)
    assert verdicts(counted_images(path)) == {"cubin": cubin, "ptx": ptx}


@pytest.mark.parametrize(
    ("compiler", "arch"),
    [("nvcc-12", "sm_52"), ("nvcc-12", "sm_90a"), ("nvcc", "sm_90a"), ("nvcc", "sm_100f")],
)
def test_bare_cubins_give_their_target_and_mode(tmp_path, compiler, arch):
    for flags, expected in [("-lineinfo", (True, False)), ("-Xptxas -O0", (False, True))]:
        path = compile_to(tmp_path / "k.cubin", TILE, f"{compiler} -cubin -arch={arch} {flags}")
        (image,) = images_of(path)
        assert (image.arch, image.lineinfo, image.debug) == (arch, *expected)


def test_a_debug_cubin_packed_by_hand_is_still_found(tmp_path):
    cubin = compile_to(tmp_path / "k.cubin", TILE, "nvcc -cubin -arch=sm_80 -G")
    run("nvcc", "-fatbin", "-arch=sm_80", cubin, "-o", tmp_path / "k.fatbin")
    assert verdicts(counted_images(tmp_path / "k.fatbin")) == {"cubin": (True, True)}


@pytest.mark.parametrize(("flags", "expected"), [("", False), ("-lineinfo", True)])
def test_bare_ptx(tmp_path, flags, expected):
    (image,) = images_of(compile_to(tmp_path / "k.ptx", KERNELS, f"nvcc -ptx -arch=sm_90a {flags}"))
    assert (image.kind, image.arch, image.lineinfo) == ("ptx", "sm_90a", expected)
    printing = [demangle(kernel.symbol) for kernel in image.kernels if kernel.printf]
    assert (len(image.kernels), printing) == (4, ["(anonymous namespace)::talk(int*)"])


def link(tmp_path, compiler, common, caller, callee, linking):
    objects = [
        compile_to(tmp_path / name, source, f"{compiler} -dc -Xcompiler -fPIC {common} {flags}")
        for name, source, flags in (("a.o", CALLER, caller), ("b.o", CALLEE, callee))
    ]
    library = tmp_path / "lib.so"
    run(compiler, "-shared", *f"{common} {linking}".split(), *objects, "-o", library)
    return library


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    ("compiling", "linking", "expected"),
    [
        ("-lineinfo", "", (True, False)),
        ("-G", "", (True, True)),
        ("", "-lineinfo", (False, False)),
        ("", "-G", (False, False)),
    ],
)
def test_rdc_objects_decide_and_count_once(tmp_path, compiler, compiling, linking, expected):
    library = link(tmp_path, compiler, "-arch=sm_80", compiling, compiling, linking)
    (image,) = counted_images(library)
    assert (image.lineinfo, image.debug, len(image.kernels)) == (*expected, 2)
    assert any(not copy.loadable for copy in images_of(library))
    assert verdicts(counted_images(tmp_path / "a.o"))["cubin"] == expected


def test_a_link_of_unlike_objects_is_judged_function_by_function(tmp_path):
    (image,) = counted_images(link(tmp_path, "nvcc", "-arch=sm_80", "-G", "", ""))
    by_name = {demangle(k.symbol): (k.lineinfo, k.debug) for k in image.kernels}
    assert by_name == {"apply(float*)": (True, True), "tile(float*)": (False, False)}
    assert (image.lineinfo, image.debug) == (False, True)
    assert image.functions_without_lines == ("_Z5twicef",)


@pytest.mark.parametrize(
    ("caller", "linking", "expected"),
    [("", "", False), ("", "-lineinfo", False), ("-lineinfo", "", True)],
)
def test_lto(tmp_path, caller, linking, expected):
    library = link(tmp_path, "nvcc-12", "-dlto -arch=sm_80", caller, caller, linking)
    assert verdicts(counted_images(library))["cubin"] == (expected, False)
    assert verdicts(counted_images(tmp_path / "a.o"))["lto"] == (expected, False)


def test_nvidias_runtime_and_generated_functions_need_no_lines(tmp_path):
    source = """
    struct Shape { __device__ virtual ~Shape(); };
    __device__ Shape::~Shape() {}
    __device__ char scratch[1 << 20];
    __global__ void child(Shape** p, double* x) { *p = new Shape; *x /= scratch[x - (double*)p]; }
    __global__ void parent(Shape** p) { child<<<1, 1>>>(p, 0); cudaMemsetAsync(p, 0, 8); }
    int main() { parent<<<1, 1>>>(0); }
    """
    program = compile_to(tmp_path / "app", source, "nvcc -arch=sm_80 -rdc=true -lineinfo")
    (image,) = counted_images(program)
    assert image.lineinfo is True
    assert {is_runtime(k.symbol) for k in image.kernels if not k.lineinfo} == {True}


@pytest.fixture(scope="module", params=COMPILERS)
def library(request, tmp_path_factory):
    archs = "-gencode=arch=compute_80,code=[sm_80,compute_80] -gencode=arch=compute_90a,code=sm_90a"
    command = f"{request.param} -shared -Xcompiler -fPIC -cudart=none -lineinfo {archs}"
    return request.param, compile_to(tmp_path_factory.mktemp("lib") / "lib.so", KERNELS, command)


def test_counts_and_resources_equal_cuobjdumps(library):
    _, path = library
    expected, listed = Counter(), Counter()
    for block in run(need("cuobjdump"), "-res-usage", path).split("Fatbin ")[1:]:
        arch = re.search(r"arch = (\w+)", block)[1]
        listed["cubin" if block.startswith("elf") else "ptx", arch] += 1
        usage = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)", block)
        expected.update((arch, symbol, *map(int, numbers)) for symbol, *numbers in usage)
    images = images_of(path)
    assert Counter((image.kind, image.arch) for image in images) == listed
    assert len(expected) == 8
    assert expected == Counter(
        (image.arch, k.symbol, k.registers, k.stack, k.shared)
        for image in images
        if image.kind == "cubin"
        for k in image.kernels
    )


def test_printf_spills_and_bounds_kernel_by_kernel(library):
    compiler, path = library
    cubins = [image for image in counted_images(path) if image.kind == "cubin"]
    assert len(cubins) == 2
    for image in cubins:
        kernels = {demangle(k.symbol).rpartition("(")[0].split("::")[-1]: k for k in image.kernels}
        tile, talk, table, crowded = (kernels[n] for n in ("tile", "talk", "table", "crowded"))
        assert [k.printf for k in (tile, talk, table)] == [False, True, False]
        assert [k.max_threads for k in (tile, table, crowded)] == [None, 128, 1024]
        assert (tile.shared - tile.shared_reserved, tile.barriers, table.barriers) == (2048, 1, 0)
        assert (tile.spills, talk.spills) == (0, 0)
        if compiler == "nvcc":
            sass = run(
                need("cuobjdump", "nvdisasm"),
                "-sass",
                "-arch",
                image.arch,
                "-fun",
                crowded.symbol,
                path,
            )
            assert crowded.spills == len(re.findall(r"\b(?:STL|LDL)\b", sass)) > 0
            assert table.spills == 0  # a local array is not a spill
        else:
            assert (crowded.spills, table.spills) == (None, None)


def test_printf_is_found_through_calls_that_are_not_inlined(tmp_path):
    (image,) = images_of(compile_to(tmp_path / "k.cubin", KERNELS, "nvcc -cubin -rdc=true -G"))
    assert ["talk" in kernel.symbol for kernel in image.kernels if kernel.printf] == [True]


def test_line_info_accounts_for_the_growth_and_survives_strip(tmp_path):
    plain = compile_to(tmp_path / "a.cubin", KERNELS, "nvcc -cubin -arch=sm_100")
    lines = compile_to(tmp_path / "a2.cubin", KERNELS, "nvcc -cubin -arch=sm_100 -lineinfo")
    growth = lines.stat().st_size - plain.stat().st_size
    assert images_of(plain)[0].lineinfo_size == 0
    assert 0.9 * growth < images_of(lines)[0].lineinfo_size <= growth


def test_host_stripping_leaves_device_lines(library, tmp_path):
    _, path = library
    run("strip", path, "-o", tmp_path / "stripped.so")
    assert images_of(tmp_path / "stripped.so") == images_of(path)
    assert all(image.lineinfo_size for image in counted_images(path))
