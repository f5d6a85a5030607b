"""Which files are left out: by --exclude, by the config, and as other people's."""

import zipfile

import pytest

from tests.binary import writers
from tests.split.support import WHEEL, put, split, write_wheel
from tests.support import write_tree


def statuses(results):
    return {path.removeprefix("dist/"): result["status"] for path, result in results.items()}


@pytest.fixture
def dist(program, library, tmp_path):
    put(program, tmp_path / "dist/app")
    put(library, tmp_path / "dist/plugins/a.so")
    write_wheel(tmp_path / "dist" / WHEEL, {"demo/app": program, "plugins/a.so": library})
    return tmp_path / "dist"


@pytest.mark.parametrize("pattern", ["a.so", "*.so", "plugins/*", "plugins/"])
def test_exclude(dist, library, tmp_path, pattern):
    results = statuses(split("dist", "--exclude", pattern, cwd=tmp_path))
    assert [path for path in results if results[path] == "split"] == [
        "app",
        WHEEL,
        f"{WHEEL}!demo/app",
    ]
    assert results[f"{WHEEL}!plugins/a.so"] == "skipped"
    with zipfile.ZipFile(dist / WHEEL) as wheel:
        assert wheel.read("plugins/a.so") == library.read_bytes()
    assert (dist / "plugins/a.so").read_bytes() == library.read_bytes()


def test_exclude_holds_for_named_files_and_the_config_does_not(dist, tmp_path):
    write_tree(
        tmp_path,
        {"pyproject.toml": '[tool.buildaudit]\nexclude = ["a.so"]\nignore = ["no-build-id"]'},
    )

    def outcome(*arguments):
        return statuses(split(*arguments, "--dry-run", cwd=tmp_path))["plugins/a.so"]

    assert outcome("dist") == "skipped"
    assert outcome("dist", "--isolated") == "split"
    assert outcome("dist/plugins/a.so") == "split"
    assert outcome("dist/app", "dist/plugins/a.so", "--exclude", "dist/plugins/*") == "skipped"


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("demo.libs/x.so", 0),
        ("third_party/tool", 0),
        ("lib/libssl.so.3", 0),
        ("bin/tool", 1),
        ("demo/_core.so", 1),
        ("demo/libdemo.cpython-312-x86_64-linux-gnu.so", 1),
    ],
)
def test_a_stripped_file_fails_the_run_only_if_it_is_ours(build, program, tmp_path, name, status):
    put(program, tmp_path / "dist/app")
    put(build("-s"), tmp_path / "dist" / name)
    write_wheel(tmp_path / "dist" / WHEEL, {"demo/app": program, name: build("-s")})
    results = statuses(split("dist", cwd=tmp_path, status=status))
    assert {results[name], results[f"{WHEEL}!{name}"]} == {"refused" if status else "skipped"}
    assert split(f"dist/{name}", cwd=tmp_path, status=1)


def test_a_program_that_was_split_elsewhere_does_not_fail_ours(program, other_program, tmp_path):
    split(put(other_program, tmp_path / "dist/tool"), "--debug-dir", "theirs", cwd=tmp_path)
    assert statuses(split("dist", cwd=tmp_path, status=1)) == {"tool": "refused"}
    put(program, tmp_path / "dist/app")
    assert statuses(split("dist", cwd=tmp_path)) == {"app": "split", "tool": "skipped"}


def test_a_bundled_library_that_cannot_be_stored_is_skipped(build, program, tmp_path):
    members = {"demo/app": program, "demo.libs/libblas.so": build("-Wl,--build-id=none")}
    write_wheel(tmp_path / WHEEL, members)
    result = split(WHEEL, "--store", "symbols", cwd=tmp_path)[f"{WHEEL}!demo.libs/libblas.so"]
    assert result["status"] == "skipped" and "no build-id" in result["reason"]


def test_our_own_library_whose_debug_file_is_gone_is_still_refused(library, tmp_path):
    split(put(library, tmp_path / "libx.so"), cwd=tmp_path)
    (tmp_path / "libx.so.debug").unlink()
    assert "no sound copy" in split(".", cwd=tmp_path, status=1)["libx.so"]["reason"]


@pytest.mark.parametrize(
    ("name", "contents", "status"),
    [
        ("x.tar.gz", b"", "failed"),
        ("x.tar", bytes(4096), "failed"),
        ("x.tbz", b"BZh91AY&SY", "failed"),
        ("x.whl", b"version https://git-lfs.github.com/spec/v1\n", "skipped"),
        ("libx.so", b"version https://git-lfs.github.com/spec/v1\n", "skipped"),
    ],
    ids=["empty", "zeros", "cut", "LFS wheel", "LFS library"],
)
def test_a_file_that_is_not_what_its_name_says_is_listed(program, tmp_path, name, contents, status):
    put(program, write_tree(tmp_path, {f"dist/{name}": contents}) / "dist/app")
    results = split("dist", cwd=tmp_path, status=2 if status == "failed" else 0)
    assert statuses(results) == {"app": "split", name: status}


def test_a_tar_file_within_one_is_listed(program, tmp_path):
    inner = writers.tarred({"app": program.read_bytes()}, "w:gz")
    outer = writers.tarred({"repositories": b"", "app": program.read_bytes(), "in.tgz": inner})
    results = split("x.tar", cwd=write_tree(tmp_path, {"x.tar": outer}))
    assert statuses(results) == {"x.tar": "split", "x.tar!app": "split", "x.tar!in.tgz": "skipped"}
