import pytest

from buildaudit.profilers.perf_script import PerfFrame, PerfScript

MAPPING = (
    " 7 1.5: PERF_RECORD_MMAP2 7/7: [0x55da33237000(0x1000) @ 0x1000 fe:00 53 17]: r-xp /a (b)/app"
)


def read(*lines):
    script = PerfScript()
    return list(script.samples([MAPPING, *lines])), script.mapped


@pytest.mark.parametrize("address", ["126c", "55da3323726c"], ids=["offset", "since-6.5"])
def test_a_frame_has_its_offset_in_the_file_however_perf_prints_it(address):
    (sample,), mapped = read(" 7  2.000000001:  stacks: ", f"\t    {address} leaf (/a (b)/app)", "")
    assert sample == ("stacks", 7, "2.000000001", (PerfFrame("/a (b)/app", 0x126C, "leaf"),))
    assert mapped == {"/a (b)/app": {7}}


def test_cpp_names_keep_their_parentheses():
    name = "std::function<void (int)>::operator() (int) const"
    (sample,), _ = read("7 2.0: stacks:", f"\t 1010 {name} (/a (b)/app)")
    assert sample.frames == (PerfFrame("/a (b)/app", 0x1010, name),)


@pytest.mark.parametrize("file", ["[unknown]", "//anon", "[stack]", "/a (b)/app"])
def test_an_address_in_data_is_in_no_file(file):
    (sample,), _ = read("7 2.0: stacks:", f"\t 4020 table ({file})")
    assert sample.frames == (PerfFrame("[unknown]", 0, ""),)


@pytest.mark.parametrize(
    ("printed", "place"),
    [
        ("/src/a b.c:12", ("/src/a b.c", 12)),
        ("a.c:12 (discriminator 3)", ("a.c", 12)),
        ("a.c:0", None),
        ("??:0", None),
        ("leaf+28", None),
        ("app[126c]", None),
    ],
)
def test_only_a_file_and_a_real_line_are_a_place(printed, place):
    (sample,), _ = read("7 2.0: stacks:", "\t 126c leaf (/a (b)/app)", f"  {printed}")
    assert sample.frames[0].place == place
