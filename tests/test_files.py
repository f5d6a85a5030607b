import os

import pytest

from buildaudit.errors import InputError
from buildaudit.files import decode, encode, read_text, write_atomically

TEXT = "# café\nA = 1\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_as_people_save_it(tmp_path, encoding, line_end):
    (tmp_path / "f").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(str(tmp_path / "f")) == TEXT


def test_a_stray_byte_leaves_the_rest_as_it_is():
    data = b"# \xe9\n" + TEXT.encode()
    assert decode(data, "f").endswith(TEXT)
    assert encode(decode(data, "f")) == data


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32"])
def test_wide_text_is_named_not_misread(encoding):
    with pytest.raises(InputError, match="save it as UTF-8"):
        decode(TEXT.encode(encoding), "f")


def test_replacing_a_file_keeps_its_mode_and_its_link(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "real").chmod(0o750)
    (tmp_path / "link").symlink_to("real")
    write_atomically(str(tmp_path / "link"), b"new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o750
    assert sorted(os.listdir(tmp_path)) == ["link", "real"]
