"""An objcopy that exits 0 after doing harm is caught before anything is replaced."""

import os

import pytest
from elftools.elf.elffile import ELFFile

from tests.split.support import (
    assert_sound,
    left_alone,
    put,
    script,
    split,
    temporaries,
    wrapped_objcopy,
)
from tests.support import need


def section_bytes(path, name):
    with open(path, "rb") as file:
        return ELFFile(file).get_section_by_name(name).data()


def flip(path, name):
    """A statement that changes the last byte of a section, wherever it now is."""
    contents = section_bytes(path, name)
    return f"data[data.index({contents!r}) + {len(contents) - 1}] ^= 1"


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        ("data[24] ^= 1", "the ELF header differs"),
        ("data[64 + 4] ^= 1", "the table of segments differs"),
        ("data[64 + 3 * 56 + 8] += 8", "is misaligned"),
        (".text", "the segment at"),
        (".note.gnu.build-id", "the segment at"),
        (".comment", ".comment differs"),
        ("data = data.replace(b'.comment', b'.cOmment')", ".comment is missing"),
        ("data = data.replace(b'app.debug', b'zpp.debug')", "its debug link is wrong"),
        ("data = open(sys.argv[-2], 'rb').read()", "DWARF is left in it"),
        ("del data[-100:]", "is unreadable"),
    ],
)
def test_a_harmed_binary_is_not_shipped(app, tmp_path, harm, reason):
    statement = flip(app, harm) if harm.startswith(".") else harm
    tool = wrapped_objcopy(tmp_path / "tool", f"if not is_debug: {statement}")
    assert reason in left_alone("app", "--objcopy", tool, cwd=tmp_path)


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (".debug_line", ".debug_line differs"),
        (".note.gnu.build-id", "the build-id differs"),
        ("data = data.replace(b'.debug_info', b'.debug_inf0')", ".debug_info is missing"),
        ("data = b'hiddeN'.join(data.rsplit(b'hidden', 1))", "symbols are missing"),
        ("data = data.replace(b'.text', b'.txet')", "the code is at other addresses"),
        ("data[6] = 9", "addresses resolve to other functions or lines"),
        ("data = b''", "is unreadable"),
    ],
)
def test_a_harmed_debug_file_is_not_kept(app, tmp_path, harm, reason):
    statement = flip(app, harm) if harm.startswith(".") else harm
    tool = wrapped_objcopy(tmp_path / "tool", f"if is_debug: {statement}")
    assert reason in left_alone("app", "--objcopy", tool, cwd=tmp_path)


def test_a_tool_is_shown_only_a_copy(app, tmp_path):
    ruin = "if is_debug: f = open(sys.argv[-2], 'r+b'); f.seek(0x1100); f.write(b'ruin'); f.close()"
    tool = wrapped_objcopy(tmp_path / "tool", ruin)
    assert "changed while" in left_alone("app", "--objcopy", tool, cwd=tmp_path)


def test_the_next_tool_is_tried(app, program, tmp_path):
    wrapped_objcopy(tmp_path / "bin/objcopy", "del data[-100:]")
    (tmp_path / "bin/llvm-objcopy-99").symlink_to(need("llvm-objcopy"))
    result = split("app", cwd=tmp_path, env={"PATH": str(tmp_path / "bin")})["app"]
    assert result["tool"] == "llvm-objcopy-99"
    assert_sound(app, tmp_path / "app.debug", program)


def test_a_failing_tool_is_quoted(app, tmp_path):
    tool = script(tmp_path / "tool", "#!/bin/sh\necho 'tool: x: out of cheese' >&2; exit 1\n")
    assert left_alone("app", "--objcopy", tool, cwd=tmp_path, status=2).endswith("out of cheese")


def test_says_what_to_install(build, app, tmp_path):
    reason = left_alone("app", cwd=tmp_path, status=2, env={"PATH": str(tmp_path / "none")})
    assert "install binutils or llvm" in reason
    if os.uname().machine == "x86_64":
        put(build(compiler="aarch64-linux-gnu-gcc"), tmp_path / "arm")
        reason = left_alone("arm", "--objcopy", "objcopy", cwd=tmp_path, status=2)
        assert "install binutils-aarch64-linux-gnu or llvm" in reason


@pytest.mark.parametrize(
    "change",
    [
        "open(app, 'ab').write(b'more')",
        "os.rename(app, app + '2'); open(app, 'wb').write(b'a new build')",
        "os.chmod(app, 0o700)",
    ],
)
def test_a_file_that_changes_meanwhile_keeps_the_change(app, tmp_path, change):
    seen = tmp_path / "seen"
    keep = f"open({str(seen)!r}, 'wb').write(open(app, 'rb').read())"
    after = f"if is_debug: app = {str(app)!r}; {change}; {keep}"
    tool = wrapped_objcopy(tmp_path / "tool", after)
    result = split("app", "--objcopy", tool, cwd=tmp_path, status=1)["app"]
    assert "changed while" in result["reason"]
    assert app.read_bytes() == seen.read_bytes()
    assert not (tmp_path / "app.debug").exists() and not temporaries(tmp_path)
