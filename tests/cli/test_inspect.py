import json
import re

import pytest

from tests.binary.device.builds import KERNELS, compile_to
from tests.binary.device.writers import Function, cubin, entry, fatbin
from tests.binary.writers import tarred
from tests.support import buildaudit, run, write_tree


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    archs = "-gencode=arch=compute_100,code=sm_100 -gencode=arch=compute_80,code=[sm_80,compute_80]"
    command = f"nvcc -O2 -g -lineinfo -Xcompiler -fno-omit-frame-pointer {archs}"
    source = KERNELS + "int main() { launch(); }"
    return compile_to(tmp_path_factory.mktemp("app") / "app", source, command)


def inspected(*arguments, cwd=None):
    result = buildaudit("inspect", "--format", "json", *arguments, cwd=cwd)
    assert result.returncode == 0, result.stderr
    document = json.loads(result.stdout)
    assert document["schema"] == 1
    return document["artifacts"]


def table(*arguments):
    lines = buildaudit("inspect", *arguments).stdout.splitlines()
    start = next(n for n, line in enumerate(lines) if line.endswith(" kernel"))
    return [re.split(r"  +", line.strip()) for line in lines[start + 1 : -1]]


def test_json_holds_the_host_and_the_images(app):
    (artifact,) = inspected("app", cwd=app.parent)
    host = artifact["host"]
    assert (artifact["path"], host["symbols"], host["lines"]) == ("app", True, True)
    assert host["frame_pointers"] == "kept"
    assert f"Build ID: {host['build_id']}" in run("readelf", "-n", app)
    assert not any("kernels" in image for image in artifact["images"])
    assert sorted(
        (i["kind"], i["arch"], i["lineinfo"], i["debug"])
        for i in artifact["images"]
        if i["has_code"]
    ) == [
        ("cubin", "sm_100", True, False),
        ("cubin", "sm_80", True, False),
        ("ptx", "sm_80", True, False),
    ]


def test_json_kernels(app):
    (artifact,) = inspected(app, "--filter", "tile", "--arch", "sm_80", "--block-size", "32")
    (kernel,) = (k for i in artifact["images"] if i["kind"] == "cubin" for k in i["kernels"])
    expected = {"symbol": "_Z4tilePf", "name": "tile(float*)", "lineinfo": True, "stack": 0}
    expected |= {"shared": 2048, "occupancy": 0.5, "limiters": ["blocks"], "blocks_per_sm": 32}
    assert {key: kernel[key] for key in expected} == expected


def test_the_summary(app):
    text = buildaudit("inspect", app).stdout
    assert re.search(r"frame pointers +kept", text)
    assert re.search(
        r"GPU line info +[\d.]+ kB, [\d.]+% of the file; stripping .* leaves it in", text
    )
    rows = re.findall(r"(sm_\d+) +(cubin|PTX) +\d +4 +yes +yes", text)
    assert rows == [("sm_80", "cubin"), ("sm_80", "PTX"), ("sm_100", "cubin")]
    assert "tile" not in text


def test_each_kernel_is_listed_once_for_each_architecture(app):
    rows = table(app, "--kernels")
    assert [row[0] for row in rows] == ["sm_80", "sm_100"] * 4
    names = ["(anonymous namespace)::talk(int*)", "crowded(float*)", "table(int*)", "tile(float*)"]
    assert [row[-1] for row in rows[::2]] == names


@pytest.mark.parametrize(
    ("key", "first"),
    [("spills", "crowded(float*)"), ("shared", "tile(float*)"), ("stack", "table(int*)")],
)
def test_sorting_puts_the_worst_first(app, key, first):
    assert table(app, "--sort", key, "--arch", "80")[0][-1] == first


@pytest.mark.parametrize(
    ("pattern", "count"),
    [("tile(float*)", 2), ("^t.*le", 4), ("_Z4tile", 2), ("(anon", 2), ("(?i)TILE", 2)],
)
def test_a_filter_is_text_or_an_expression(app, pattern, count):
    assert len(table(app, "--filter", pattern)) == count


def test_a_block_past_the_launch_bound_is_marked(app):
    (row,) = table(app, "--filter", "table", "--arch", "sm_80", "--block-size", "256")
    assert row[-2].endswith("(cannot launch: bound is 128)")


def test_a_debug_file_is_found_in_the_debug_directory(app, tmp_path):
    run("cp", app, tmp_path / "app")
    assert buildaudit("split", "app", "--debug-dir", "debug", cwd=tmp_path).returncode == 0
    assert inspected("app", cwd=tmp_path)[0]["host"]["lines"] is False
    assert inspected("app", "--debug-dir", "debug", cwd=tmp_path)[0]["host"]["lines"] is True


def test_a_bare_cubin_has_no_host_and_the_unread_is_null(tmp_path):
    write_tree(tmp_path, {"d/a.cubin": cubin(), "d/b.fatbin": fatbin(entry(b"new", kind=64))})
    known, unknown = inspected(tmp_path / "d", "--kernels")
    assert (known["host"], len(known["images"][0]["kernels"])) == (None, 1)
    assert [unknown["images"][0][key] for key in ("kind", "lineinfo", "kernels")] == [None] * 3


def test_a_kernels_name_cannot_steer_the_terminal(tmp_path):
    write_tree(tmp_path, {"k": cubin([Function("a\x1b[2Jb")])})
    assert table(tmp_path / "k", "--kernels")[0][-1] == "a\\x1b[2Jb"


def test_a_damaged_file_exits_2_and_hides_no_other(tmp_path):
    write_tree(tmp_path, {"good": cubin(), "bad": fatbin(entry(cubin()))[:-1]})
    result = buildaudit("inspect", "bad", "good", "absent", cwd=tmp_path)
    assert (result.returncode, "good: GPU code" in result.stdout) == (2, True)
    assert sorted(line.split(":")[1] for line in result.stderr.splitlines()) == [" absent", " bad"]
    assert "none" not in result.stdout


@pytest.mark.parametrize(
    "arguments", [["."], ["k", "--block-size", "1025"], ["k", "--arch", "hopper"]]
)
def test_bad_usage_exits_2(tmp_path, arguments):
    write_tree(tmp_path, {"k": cubin(), "empty/notes": "words"})
    directory = tmp_path / "empty" if arguments == ["."] else tmp_path
    assert buildaudit("inspect", *arguments, cwd=directory).returncode == 2


def test_what_is_not_read_is_named(tmp_path):
    (tmp_path / "more.7z").write_bytes(b"7z\xbc\xaf\x27\x1c" + bytes(32))
    alone = buildaudit("inspect", ".", cwd=tmp_path)
    assert (alone.returncode, "7z archive" in alone.stderr) == (2, True)
    (tmp_path / "k.cubin").write_bytes(b"0123456789" * 4 + cubin())  # as CuPy caches it
    assert "more.7z: skipped" in buildaudit("inspect", ".", cwd=tmp_path).stdout
    assert "more.7z not compared" in buildaudit("compare", ".", ".", cwd=tmp_path).stdout


def test_an_image_directory_is_read_as_its_layers_add_up(tmp_path):
    run("umoci", "init", "--layout", "oci", cwd=tmp_path)
    run("umoci", "new", "--image", "oci:1", cwd=tmp_path)
    (tmp_path / "layer").write_bytes(tarred({"k.cubin": cubin()}))
    run("umoci", "raw", "add-layer", "--image", "oci:1", "layer", cwd=tmp_path)
    (tmp_path / "layer").unlink()
    for given in ("oci", "."):
        assert buildaudit("inspect", given, cwd=tmp_path).stdout.startswith("oci!k.cubin: ")
