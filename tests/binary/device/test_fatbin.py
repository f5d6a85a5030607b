import pytest
from hypothesis import given
from hypothesis import strategies as st

from buildaudit.binary.device import images as device
from buildaudit.binary.device import payload
from buildaudit.errors import InputError
from tests.binary.device.builds import images_in
from tests.binary.device.writers import (
    LOAD_LOCAL,
    SCHEDULED,
    UNSCHEDULED,
    Function,
    Section,
    cubin,
    entry,
    fatbin,
    ptx,
)

CODECS = st.sampled_from(["none", "lz4", "zstd"])
FUNCTIONS = st.lists(
    st.builds(
        Function,
        name=st.from_regex(r"_Z[a-z]{1,12}", fullmatch=True),
        is_kernel=st.just(True),
        lines=st.booleans(),
        code=st.sampled_from([SCHEDULED * 8, UNSCHEDULED * 8]),
        registers=st.integers(1, 255),
        stack=st.integers(0, 1 << 19),
        shared=st.integers(0, 1 << 17),
        spills=st.integers(0, 50),
        prints=st.booleans(),
    ),
    max_size=4,
)
CUBINS = st.tuples(FUNCTIONS, st.sampled_from([75, 80, 120]), st.sampled_from([7, 8]), CODECS)


@pytest.fixture
def no_budget(monkeypatch):
    monkeypatch.setattr(device, "KERNEL_BUDGET_BYTES", 0)


@given(st.lists(st.lists(CUBINS, max_size=3), min_size=1, max_size=3), st.integers(0, 9))
def test_what_is_written_is_read(units, padding):
    data = b"".join(
        fatbin(*(entry(cubin(fs, sm, abi), sm=sm, codec=codec) for fs, sm, abi, codec in unit))
        + bytes(padding)
        for unit in units
    )
    images = images_in(data)
    written = [each for unit in units for each in unit]
    assert sum(image.size for image in images) == len(data) - (16 + padding) * len(units)
    for image, (functions, sm, _, _) in zip(images, written, strict=True):
        assert (image.arch, image.has_code) == (f"sm_{sm}", bool(functions))
        assert image.lineinfo == (bool(functions) and all(f.lines for f in functions))
        assert image.debug == any(f.code.startswith(UNSCHEDULED) for f in functions)
        assert [
            (k.symbol, k.lineinfo, k.registers, k.stack, k.shared, k.spills, k.printf)
            for k in image.kernels
        ] == [
            (f.name, f.lines, f.registers, f.stack, f.shared, f.spills, f.prints) for f in functions
        ]


@given(
    name_length=st.integers(0, 400),
    piece=st.integers(100, 300),
    lines=st.booleans(),
    unoptimized=st.booleans(),
    abi=st.sampled_from([7, 8]),
    codec=CODECS,
)
def test_skimming_gives_the_same_verdicts(name_length, piece, lines, unoptimized, abi, codec):
    code = (UNSCHEDULED if unoptimized else SCHEDULED) * 8
    function = Function("k" * (name_length + 1), lines=lines, code=code)
    image = cubin([function], abi=abi, options="-O 0" * unoptimized)
    data = fatbin(*(entry(each, codec=codec) for each in (image, cubin([]), image)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(device, "KERNEL_BUDGET_BYTES", 0)
        patch.setattr(payload, "_PIECE_BYTES", piece)
        first, empty, last = images_in(data)
    assert (empty.has_code, empty.kernels) == (False, ())
    for each in (first, last):
        assert (each.has_code, each.lineinfo, each.debug) == (True, lines, unoptimized)
    plain = not lines and not unoptimized
    assert (first.skimmed, last.skimmed) == (plain and abi == 8, plain)


@pytest.mark.usefixtures("no_budget")
def test_past_the_budget_kernels_are_read_only_on_request():
    data = fatbin(entry(cubin(), codec="zstd"))
    skimmed = images_in(data)
    assert skimmed[0].kernels is None
    assert device.sampling_note(skimmed).startswith("1 cubin judged by the start alone")
    for option in ("full", "kernels"):
        whole = images_in(data, **{option: True})
        assert (len(whole[0].kernels), device.sampling_note(whole)) == (1, "")


@pytest.mark.usefixtures("no_budget")
def test_a_cubin_laid_out_in_another_way_is_read_whole():
    unusual = cubin([Function(lines=True)]).replace(b"\0.shstrtab\0", b"\0.sections\0", 1)
    (image,) = images_in(fatbin(entry(unusual, codec="zstd")))
    assert (image.lineinfo, image.skimmed) == (True, False)


def test_workers_keep_the_order_and_report_the_first_damage(monkeypatch):
    monkeypatch.setattr(device, "_BATCH_BYTES", 1)
    units = [fatbin(entry(cubin(sm=sm), sm=sm, codec="zstd")) for sm in range(70, 90)]
    assert [image.arch for image in images_in(b"".join(units))] == [
        f"sm_{n}" for n in range(70, 90)
    ]
    for index in (7, 15):
        units[index] = fatbin(entry(cubin()[:-9], sm=index))
    with pytest.raises(InputError, match="sm_7 images: cut off"):
        images_in(b"".join(units))


def test_a_large_image_is_unpacked_outside_memory(monkeypatch):
    data = fatbin(entry(cubin(), codec="zstd"))
    expected = images_in(data)
    monkeypatch.setattr(payload, "_IN_MEMORY_BYTES", 0)
    assert images_in(data) == expected


@pytest.mark.parametrize(("flags", "arch"), [(0x100000, "sm_100a"), (0x200000, "sm_100f")])
def test_the_header_gives_the_targets_suffix(flags, arch):
    assert images_in(fatbin(entry(cubin(sm=100), sm=100, flags=flags)))[0].arch == arch


def test_the_debug_flag_and_an_empty_line_table_prove_nothing():
    empty_table = cubin(extra=[Section(".debug_line", data=bytes(26))])
    (image,) = images_in(fatbin(entry(empty_table, flags=0x2)))
    assert (image.lineinfo, image.debug) == (False, False)


def test_an_old_toolkits_spills_are_unknown_only_where_there_could_be_some():
    functions = [
        Function("no_frame", code=LOAD_LOCAL * 8),
        Function("no_load", stack=8),
        Function("either", stack=8, code=LOAD_LOCAL * 8),
    ]
    (image,) = images_in(cubin(functions, abi=7, toolkit=124))
    assert [kernel.spills for kernel in image.kernels] == [0, 0, None]


def test_kepler_code_is_optimised_if_its_unit_is():
    kepler = entry(cubin(sm=35, abi=7), sm=35)
    (alone,) = images_in(fatbin(kepler))
    assert (alone.debug, bool(alone.problem)) == (None, True)
    assert [image.debug for image in images_in(fatbin(kepler, entry(cubin())))] == [False, False]


@pytest.mark.parametrize(
    ("undecodable", "problem"),
    [
        (entry(b"something new", kind=64), "kind of fatbin entry (64)"),
        (entry(b"scrambled", kind=1, codec="lz4", key=7), "obfuscated"),
        (entry(b"scrambled", kind=8, key=7), "LTO-IR cannot be decoded"),
    ],
)
def test_what_cannot_be_decoded_is_unknown_and_hides_nothing(undecodable, problem):
    unknown, known = images_in(fatbin(undecodable, entry(ptx(lines=True), kind=1)))
    assert (unknown.has_code, unknown.lineinfo, unknown.debug, unknown.kernels) == (None,) * 4
    assert problem in unknown.problem
    assert known.lineinfo is True


@given(st.data(), CODECS)
def test_a_cut_off_fatbin_is_an_error(data, codec):
    whole = fatbin(entry(cubin(), codec=codec), entry(ptx(), kind=1, codec=codec))
    with pytest.raises(InputError, match="cut off"):
        images_in(whole[: data.draw(st.integers(1, len(whole) - 1))])


@given(st.integers(20, len(cubin()) - 1))
def test_a_cut_off_cubin_is_an_error(length):
    with pytest.raises(InputError, match="cut off"):
        images_in(cubin()[:length])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (fatbin(entry(cubin())) + b"trailing rubbish", "does not start with a fatbin header"),
        (fatbin(entry(cubin())[:-8]), "sizes do not fit"),
        (fatbin(bytes(64)), "sizes do not fit"),
        (fatbin(entry(b"not an ELF file at all")), "one of its sm_80 images: not an ELF file"),
        (fatbin(entry(cubin(), flags=0x8000, size=999)), "is not valid zstd data"),
        (fatbin(entry(cubin(), flags=0x2000, size=999)), "is not valid LZ4 data"),
        (fatbin(entry(cubin(), codec="zstd", size=99)), "does not hold the 99 bytes"),
        (fatbin(entry(cubin(), codec="lz4", size=1 << 28)), "cannot hold"),
        (fatbin(entry(cubin(), codec="zstd", size=1 << 40)), "past the limit"),
        (fatbin(*[entry(b"x", codec="zstd", size=1 << 29)] * 3), "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_an_error_that_names_the_file(data, cause):
    with pytest.raises(InputError, match=f"^/input: .*{cause}"):
        images_in(data)


def test_too_many_images_are_refused(monkeypatch):
    monkeypatch.setattr(payload, "MAX_IMAGES", 3)
    with pytest.raises(InputError, match="more GPU images than the limit of 3"):
        images_in(fatbin(entry(cubin())) * 4)


@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
def test_cubins_come_out_as_they_went_in(codec):
    written = cubin()
    data = fatbin(entry(ptx(), kind=1), entry(written, codec=codec))
    ((image, content),) = device.cubins(memoryview(data), "/input")
    assert (content[: len(written)], image.kernels[0].code_size) == (written, 128)


@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
def test_the_codec_is_named(codec):
    (image,) = images_in(fatbin(entry(cubin(), codec=codec)))
    assert (image.compression or "none") == codec
