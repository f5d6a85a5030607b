"""A container image is judged as its layers add up."""

import contextlib
import json
import sqlite3
import tarfile
import tempfile

import pytest

from buildaudit.binary.containers import limits
from tests.binary import writers
from tests.binary.builds import names, read, read_data
from tests.binary.containers.packages import docker_archive, layer, oci_files, rpm_header
from tests.support import check, run, write_tree

OLD, NEW = writers.library(), writers.library(extra=[writers.Section(".rodata", bytes(99))])
LAYERS = [
    {
        **dict.fromkeys(["bin/deleted", "bin/replaced", "bin/now-text", "bin/now-link"], OLD),
        **dict.fromkeys(["gone/deep/a", "opaque/old", "now-file/a", "bin/linked", "bin/back"], OLD),
        "bin/survivor": (tarfile.LNKTYPE, "bin/linked"),
    },
    {},
    {
        "opaque/+new": NEW,  # before the whiteout in the layer, and not hidden by it
        "opaque/.wh..wh..opq": b"",
        **dict.fromkeys([".wh.gone", "bin/.wh.deleted", "bin/.wh.linked", "bin/.wh.back"], b""),
        "./bin/replaced": NEW,
        "bin/now-text": b"text",
        "bin/now-link": (tarfile.SYMTYPE, "replaced"),
        "now-file": b"text",
    },
    {"bin": None, "bin/back": NEW},
]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The image in the OCI layout, and the binaries that umoci unpacks from it."""
    directory = tmp_path_factory.mktemp("image")
    run("umoci", "init", "--layout", "oci", cwd=directory)
    run("umoci", "new", "--image", "oci:1", cwd=directory)
    for members in LAYERS:
        (directory / "layer").write_bytes(layer(members))
        run("umoci", "raw", "add-layer", "--image", "oci:1", "layer", cwd=directory)
    run("umoci", "raw", "unpack", "--rootless", "--image", "oci:1", "root", cwd=directory)
    root = directory / "root"
    files = (path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
    binaries = {str(p.relative_to(root)): p.stat().st_size for p in files if p.stat().st_size > 4}
    assert sorted(binaries) == ["bin/back", "bin/replaced", "bin/survivor", "opaque/+new"]
    return directory / "oci", binaries


@pytest.mark.parametrize(
    "target",
    [
        "oci:image",
        "oci-archive:image",
        "docker-archive:image",
        "--dest-compress-format=zstd oci-archive:image",
    ],
)
def test_the_files_are_those_that_umoci_unpacks(made, tmp_path, target):
    run("skopeo", "--insecure-policy", "copy", f"oci:{made[0]}:1", *target.split(), cwd=tmp_path)
    reading = read(tmp_path / "image")
    found = {a.path.removeprefix(f"{tmp_path}/image!"): a.size for a in reading.artifacts}
    assert (found, reading.errors) == (made[1], ())
    assert {artifact.package for artifact in reading.artifacts} == {str(tmp_path / "image")}


def test_the_walk_takes_an_image_directory_as_one_input(made):
    report = check("oci", cwd=made[0].parent)
    assert {finding["path"].partition("!")[0] for finding in report["findings"]} == {"oci"}
    assert "blobs" not in json.dumps(report)


def test_an_unpacked_docker_archive(made, tmp_path):
    source = f"oci:{made[0]}:1"
    run("skopeo", "--insecure-policy", "copy", source, "docker-archive:image.tar", cwd=tmp_path)
    run("tar", "--one-top-level", "-xf", "image.tar", cwd=tmp_path)
    found = {a.path.partition("!")[2]: a.size for a in read(tmp_path / "image").artifacts}
    assert found == made[1]
    assert "deleted" not in json.dumps(check("image", cwd=tmp_path))


def test_a_layer_without_an_end_mark(tmp_path):
    """`umoci insert` writes such layers."""
    run("umoci", "init", "--layout", "oci", cwd=write_tree(tmp_path, {"app": NEW}))
    run("umoci", "new", "--image", "oci:1", cwd=tmp_path)
    run("umoci", "insert", "--rootless", "--image", "oci:1", "app", "/bin/app", cwd=tmp_path)
    reading = read(tmp_path / "oci")
    assert (names(reading.artifacts, tmp_path), reading.errors) == (["oci!bin/app"], ())


def test_each_platform_is_a_directory(tmp_path):
    files = oci_files({"amd64": [{"a": OLD}], "arm64": [{"a": OLD}, {"b": NEW}]})
    reading = read_data(tmp_path, writers.tarred(files, "w:gz"))
    assert sorted(names(reading.artifacts, tmp_path)) == [
        "input!amd64/a",
        "input!arm64/a",
        "input!arm64/b",
    ]


def test_a_tar_file_with_some_other_manifest_is_no_image(tmp_path):
    reading = read_data(tmp_path, writers.tarred({"manifest.json": b'{"name": "x"}', "a": OLD}))
    assert names(reading.artifacts, tmp_path) == ["input!a"]


def test_damage_is_an_error(tmp_path):
    files = oci_files({"amd64": [{"a": OLD}, {"b": NEW}]})
    top = next(name for name, data in files.items() if data == layer({"b": NEW}))
    for change, cause in (
        ({top: files[top][:700]}, "digest"),
        ({top: bytes(len(files[top]))}, "digest"),
        ({top: None}, "layer is missing"),
        ({"index.json": b"[1]"}, "not valid"),
        ({"index.json": b'{"manifests": [{"digest": "sha256:../../x"}]}'}, "not valid"),
        ({"index.json": b'{"manifests": [{"digest": "sha256:00"}]}'}, "manifest is missing"),
    ):
        damaged = {name: data for name, data in {**files, **change}.items() if data}
        reading = read_data(tmp_path, writers.tarred(damaged))
        assert cause in reading.errors[0].cause and not reading.artifacts


def test_the_limits_count_every_layer(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEMBERS", 12)
    image = docker_archive(*[dict.fromkeys("abcde", OLD)] * 2)
    assert "limit of 12" in read_data(tmp_path, image).errors[0].cause


def dpkg(maintainer, more_files=""):
    status = (
        f"Package: other\nMaintainer: <a@debian.org>\n\nPackage: ls\nMaintainer: {maintainer}\n"
    )
    return {
        "var/lib/dpkg/status": status.encode(),
        "var/lib/dpkg/info/ls:amd64.list": f"/bin\n/bin/ls\n{more_files}".encode(),
    }


def distroless(maintainer):
    return {
        "var/lib/dpkg/status.d/ls": f"Package: ls\nMaintainer: {maintainer}\n".encode(),
        "var/lib/dpkg/status.d/ls.md5sums": b"0123  usr/bin/ls\n",
    }


def apk(field):
    text = f"P:other\nm:<a@alpinelinux.org>\n\nP:ls\n{field}\nF:usr/bin\nR:ls\n"
    return {"lib/apk/db/installed": text.encode()}


def rpm(tags):
    header = rpm_header({1000: ["ls"], 1116: (4, [0]), 1117: ["ls"], 1118: ["/usr/bin/"], **tags})
    with tempfile.NamedTemporaryFile() as file:
        with contextlib.closing(sqlite3.connect(file.name)) as database, database:
            database.execute("CREATE TABLE Packages (hnum INTEGER PRIMARY KEY, blob BLOB)")
            database.execute("INSERT INTO Packages VALUES (1, ?)", [header])
        return {"usr/lib/sysimage/rpm/rpmdb.sqlite": file.read()}


@pytest.mark.parametrize(
    ("database", "reason"),
    [
        (dpkg("A <a@lists.debian.org>"), "the distribution's packages"),
        (distroless("A <a@debian.org>"), "the distribution's packages"),
        (apk("m:A <a@alpinelinux.org>"), "the distribution's packages"),
        (rpm({1011: ["Red Hat, Inc."]}), "the distribution's packages"),
        (dpkg("A <a@example.org>", "/usr/share/doc/ls/changelog.Debian.gz"), "package ls looks"),
        (apk("c:0123"), "package ls looks"),
        (rpm({268: ["signature"]}), "package ls looks"),
    ],
)
def test_the_distributions_files_are_skipped_unless_asked_for(tmp_path, database, reason):
    layers = {"usr/bin/ls": OLD, **database}, {"usr/bin/app": NEW}
    image = write_tree(tmp_path, {"i": docker_archive(*layers)}) / "i"
    reading = read(image)
    assert names(reading.artifacts, tmp_path) == ["i!usr/bin/app"]
    assert [reason in skipped.reason for skipped in reading.skipped] == [True]
    assert len(read(image, full=True).artifacts) == 2


@pytest.mark.parametrize(
    "database",
    [dpkg("A <a@example.org>"), distroless("A"), apk("c:"), rpm({1011: ["Example, Inc."]})],
)
def test_an_installed_package_of_ones_own_is_audited(tmp_path, database):
    reading = read_data(tmp_path, docker_archive({"usr/bin/ls": OLD, **database}))
    assert (names(reading.artifacts, tmp_path), reading.skipped) == (["input!usr/bin/ls"], ())


def test_a_file_that_a_later_layer_puts_over_the_distributions_is_audited(tmp_path):
    base = {"bin/ls": OLD, **dpkg("A <a@debian.org>")}
    reading = read_data(tmp_path, docker_archive(base, {"bin/ls": NEW}))
    assert [artifact.size for artifact in reading.artifacts] == [len(NEW)]
