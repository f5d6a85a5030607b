import pytest

from buildaudit.binary.device.images import is_device_file
from buildaudit.errors import InputError
from tests.binary.device.builds import images_in
from tests.binary.device.writers import ptx


@pytest.mark.parametrize(
    "rewrite",
    [
        bytes,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\t", b"    "),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"/* A licence,\n * .entry not_one() { */\n" + text,
        lambda text: text.replace(b"ret;", b"ret; // .entry nor_this() { vprintf"),
        lambda text: text.replace(b"2, 1\n", b'2, 1\n.pragma "nounroll";\n'),
        lambda text: text + b".extern .entry declared(.param .u64 p);\n",
    ],
)
@pytest.mark.parametrize("lines", [False, True])
def test_ptx_however_it_is_written(rewrite, lines):
    text = rewrite(ptx(lines, "sm_90a"))
    assert is_device_file(text)
    (image,) = images_in(text)
    assert (image.arch, image.lineinfo, image.debug) == ("sm_90a", lines, False)
    assert image.source == "/src/k.cu" * lines
    kernels = [(k.symbol, k.lineinfo, k.max_threads, k.printf) for k in image.kernels]
    assert kernels == [("_Z4tilePf", lines, 128, False), ("talk", lines, None, True)]


def test_one_kernel_without_lines_is_enough():
    (image,) = images_in(ptx(lines=True) + b".entry bare() { .local .b8 a[4]; ret; }")
    assert (image.lineinfo, [k.lineinfo for k in image.kernels]) == (False, [True, True, False])


def test_a_debug_target():
    assert images_in(ptx(target="sm_80, debug"))[0].debug is True


def test_ptx_without_functions_has_no_code():
    (image,) = images_in(b".version 8.0\n.target sm_80\n.global .b8 data[4];\n")
    assert (image.has_code, image.kernels) == (False, ())


@pytest.mark.parametrize("end", [b".target", b".param .u64", b"\tret"])
def test_cut_off_ptx_is_an_error(end):
    with pytest.raises(InputError, match="cut off"):
        images_in(ptx().partition(end)[0])


@pytest.mark.parametrize(
    "text", [b"", b"CCOB is a word\n", b"// .version 8.0 \n", b"x.version 8.0 ", b"/**/" * 1000]
)
def test_other_text_is_not_gpu_code(text):
    assert not is_device_file(text)


def test_the_source_is_the_kernels_and_not_a_header():
    text = ptx(lines=True).replace(b".loc\t1", b".loc\t2").replace(b".file 1", b".file 2")
    (image,) = images_in(text.replace(b".file 2", b'.file 1 "/cuda/vector_types.h"\n.file 2'))
    assert image.source == "/src/k.cu"
