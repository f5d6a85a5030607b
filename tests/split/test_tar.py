"""A tar file is split as a wheel is, and other packages are listed with what to do."""

import os
import tarfile

import pytest

from tests.binary import writers
from tests.split.support import (
    assert_resolves,
    assert_sound,
    in_tree,
    left_alone,
    put,
    snapshot,
    split,
    unpack,
)
from tests.support import buildaudit, check, need, rules_in, run, write_tree

LONG = "a-long-directory-name/" * 5 + "end"


@pytest.fixture
def tree(program, library, tmp_path):
    root = write_tree(tmp_path / "tree", {"README": "text", "lib/empty": ""})
    put(program, root / "bin/app").chmod(0o4751)
    put(library, root / LONG / "libé.so.1")
    (root / "libexec").mkdir()
    os.link(root / "bin/app", root / "libexec/helper")
    (root / "lib/libx.so").symlink_to(f"../{LONG}/libé.so.1")
    return root


def metadata(path):
    """GNU tar's own listing, less the sizes."""
    lines = run("tar", "--full-time", "-tvf", path).splitlines()
    return [[*words[:2], *words[3:]] for words in map(str.split, lines)]


@pytest.mark.parametrize(
    ("name", "tool", "layout"),
    [
        ("x.tar", "tar", "gnu"),
        ("x.tar.gz", "gzip", "posix"),
        ("x.tar.bz2", "bzip2", "ustar"),
        ("x.tar.xz", "xz", "gnu"),
        ("x.tar.zst", "zstd", "posix"),
    ],
)
def test_the_archive_keeps_all_but_its_symbols(
    tree, program, library, tmp_path, name, tool, layout
):
    need(tool)
    if layout == "ustar":  # which cannot hold so long a link
        (tree / "lib/libx.so").unlink()
    options = [f"--format={layout}", "--owner=ann:1234", "--sort=name"]
    run("tar", *options, "-C", tree, "-caf", name, ".", cwd=tmp_path)
    before, start = metadata(tmp_path / name), (tmp_path / name).read_bytes()[:3]
    assert [r["status"] for r in split(name, cwd=tmp_path).values()] == ["split"] * 3
    assert (metadata(tmp_path / name), (tmp_path / name).read_bytes()[:3]) == (before, start)
    site = unpack(tmp_path / "site", tmp_path / f"{name}.debug.zip")
    run("tar", "-C", site, "-xf", tmp_path / name)
    assert run(site / "bin/app") == "42\n" and (site / "README").read_text() == "text"
    assert_sound(site / LONG / "libé.so.1", site / LONG / "libé.so.1.debug", library)
    assert_resolves(site / "libexec/helper", program)
    assert not rules_in(check(name, cwd=tmp_path)) & {"stripped", "bad-debug-file"}
    finished = snapshot(tmp_path)
    assert {r["status"] for r in split(name, cwd=tmp_path).values()} == {"already-split"}
    assert snapshot(tmp_path) == finished


def test_into_a_store(program, tmp_path):
    write_tree(tmp_path, {"dist/x.tgz": writers.tarred({"app": program.read_bytes()}, "w:gz")})
    split("dist", "--store", "symbols", cwd=tmp_path)
    assert os.listdir(tmp_path / "dist") == ["x.tgz"]
    run("tar", "-xf", "dist/x.tgz", cwd=tmp_path)
    assert_sound(tmp_path / "app", in_tree(tmp_path / "symbols", program), program)


@pytest.mark.parametrize(
    ("member", "kind"),
    [
        ("info/index.json", "a conda package"),
        ("demo-1.0/PKG-INFO", "a source distribution"),
        ("oci-layout", "a container image"),
        (".PKGINFO", "an Arch or Alpine package"),
    ],
)
def test_a_package_that_is_a_tar_file_is_left_alone(app, program, tmp_path, member, kind):
    data = writers.tarred({"bin/app": program.read_bytes(), member: b"{}"}, "w:gz")
    (tmp_path / "x.tar.gz").write_bytes(data)
    result = split("app", "x.tar.gz", cwd=tmp_path)["x.tar.gz"]
    assert result["status"] == "skipped" and kind in result["reason"]
    assert (tmp_path / "x.tar.gz").read_bytes() == data


def test_other_packages_are_listed_with_what_to_do(app, program, tmp_path):
    layer = writers.tarred({"app": program.read_bytes()})
    packages = {
        "x.deb": writers.ar({"debian-binary": b"2.0\n", "data.tar": layer}),
        "x.rpm": b"\xed\xab\xee\xdb" + bytes(200),
        "x.conda": writers.zipped({"pkg-x.tar": layer}),
        "x.7z": b"7z\xbc\xaf\x27\x1c",
        "image/oci-layout": "{}",
        "image/blobs/sha256/ab": layer,
        "wheels.tar": writers.tarred({"x.whl": writers.zipped({"app": program.read_bytes()})}),
    }
    before = snapshot(write_tree(tmp_path, packages))
    result = buildaudit("split", ".", cwd=tmp_path)
    assert result.returncode == 0
    for name, advice in {
        "x.deb": "dh_strip",
        "x.rpm": "rpmbuild",
        "x.conda": "recipe",
        "x.7z": "before they are packed",
        "image": "stage",
        "x.whl": "before it is packed",
    }.items():
        assert any(
            f"skipped: {name}: " in line and advice in line for line in result.stdout.split("\n")
        )
    assert all(snapshot(tmp_path)[name] == before[name] for name in packages)


def test_what_rewriting_would_spoil_is_refused(program, tmp_path):
    members = {"app": program.read_bytes()}
    write_tree(tmp_path, {"summed.tar": writers.tarred({**members, "SHA256SUMS": b"..."})})
    assert "SHA256SUMS" in left_alone("summed.tar", cwd=tmp_path)
    write_tree(tmp_path, {"signed.tar": writers.tarred(members), "signed.tar.asc": "x"})
    assert "is signed by" in left_alone("signed.tar", cwd=tmp_path)
    with tarfile.open(tmp_path / "twice.tar", "w") as archive:
        archive.add(program, "app")
        archive.add(program, "./app")
    assert "none of it" in left_alone("twice.tar", cwd=tmp_path)
    write_tree(tmp_path, {"cut.tgz": writers.tarred(members, "w:gz")[:-4]})
    assert "cut off" in left_alone("cut.tgz", cwd=tmp_path, status=2)
