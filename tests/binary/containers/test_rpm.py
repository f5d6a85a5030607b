"""RPM packages, as rpmbuild writes them."""

import struct

import pytest

from buildaudit.binary.containers import limits
from tests.binary import writers
from tests.binary.builds import KEEP, PROGRAM, names, read, read_data, sh
from tests.binary.containers.packages import indexed_rpm
from tests.support import check, need, rules_in, run, write_tree

SPEC = """\
Name: demo
Version: 1
Release: 1
Summary: demo
License: MIT
%description
demo
%install
mkdir -p %{buildroot}/usr/bin %{buildroot}/usr/share/demo
cp %{_topdir}/out %{buildroot}/usr/bin/app
ln %{buildroot}/usr/bin/app %{buildroot}/usr/bin/same
ln -s app %{buildroot}/usr/bin/link
echo text > %{buildroot}/usr/share/demo/odd
%files
/usr/bin/*
/usr/share/demo
"""


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    directory = write_tree(tmp_path_factory.mktemp("rpm"), {"demo.spec": SPEC})
    sh(directory, f"gcc -O2 -g {KEEP} {PROGRAM} -o out")
    return directory


def rpmbuild(top, target, *definitions, stage="-bb"):
    settings = (f"_topdir {top}", f"_rpmdir {target}", f"_srcrpmdir {target}", *definitions)
    defines = [word for each in ("__os_install_post %{nil}", *settings) for word in ("-D", each)]
    run("rpmbuild", stage, *defines, "-D", "_build_id_links none", "demo.spec", cwd=top)
    return next(target.rglob("*.rpm"))


@pytest.mark.parametrize(
    "payload", ["w9.gzdio", "w9.bzdio", "w2.xzdio", "w2.lzdio", "w3.zstdio", "w0.ufdio"]
)
def test_every_payload_whole_and_cut(top, tmp_path, payload):
    package = rpmbuild(top, tmp_path, f"_binary_payload {payload}")
    reading = read(package)
    (artifact,) = reading.artifacts
    assert (artifact.path, artifact.package) == (f"{package}!usr/bin/same", str(package))
    assert (artifact.host, reading.errors) == (read(top / "out").artifacts[0].host, ())
    data = package.read_bytes()
    for size in (3, 50, 200, len(data) // 2, len(data) - 600, len(data) - 5):
        assert read_data(tmp_path, data[:size], "cut.rpm").errors, size


def test_a_source_rpm_is_skipped(top, tmp_path):
    (skipped,) = read(rpmbuild(top, tmp_path, stage="-bs")).skipped
    assert "source RPM" in skipped.reason


def test_a_debuginfo_package_is_used(tmp_path):
    need("find-debuginfo", "eu-strip", "debugedit")
    spec = SPEC.replace("%install", "%debug_package\n%prep\n%setup -cT\n%install")
    sh(write_tree(tmp_path, {"demo.spec": spec}), f"gcc -O2 -g {KEEP} {PROGRAM} -o out")
    rpmbuild(tmp_path, tmp_path / "dist")
    (package,) = tmp_path.glob("dist/*/demo-1-1.*.rpm")
    assert "stripped" in rules_in(check(package))
    assert not rules_in(check(tmp_path / "dist"))


def test_a_payload_that_names_files_by_index(tmp_path):
    reading = read_data(tmp_path, indexed_rpm(writers.library()))
    assert (names(reading.artifacts, tmp_path), reading.errors) == (["input!usr/lib/b.so"], ())


def test_limits(tmp_path, monkeypatch):
    data = indexed_rpm(writers.library())
    huge = data[:104] + struct.pack(">I", 1 << 30) + data[108:]
    assert "past the limit" in read_data(tmp_path, huge).errors[0].cause
    for limit in ("MAX_MEMBERS", "MAX_UNPACKED_BYTES"):
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit, 2)
            assert "limit of 2" in read_data(tmp_path, data).errors[0].cause
