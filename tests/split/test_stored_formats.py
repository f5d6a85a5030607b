"""What earlier releases of `split` wrote still opens.

fixtures/format-1.tar.gz holds tiny.c and libraries built from it, with and without -g, as the first
release split them: in place, in a wheel, and into a build-id tree. Never make it again.
"""

import json
from pathlib import Path

import pytest

from tests.split.support import ARCHIVE, MANIFEST, WHEEL, put, snapshot, split
from tests.support import buildaudit, check, rules_in, run


@pytest.fixture
def stored(tmp_path):
    run("tar", "-xf", Path(__file__).parent / "fixtures/format-1.tar.gz", "-C", tmp_path)
    return tmp_path


def entries(manifest):
    return json.loads(manifest.read_text())["files"]


def test_check_finds_every_debug_file(stored):
    inputs = ["dist", "intree.so", "--debug-dir", "symbols"]
    assert not rules_in(check(*inputs, cwd=stored)) & {"stripped", "bad-debug-file"}
    shown = buildaudit("inspect", "dist/lines.so", "dist/names.so", "--format=json", cwd=stored)
    hosts = [artifact["host"] for artifact in json.loads(shown.stdout)["artifacts"]]
    assert [(host["symbols"], host["lines"]) for host in hosts] == [(True, True), (True, False)]


def test_a_second_split_changes_nothing(stored):
    before = snapshot(stored)
    results = split("dist", cwd=stored) | split("intree.so", "--debug-dir", "symbols", cwd=stored)
    assert [result["status"] for result in results.values()] == ["already-split"] * 6
    assert snapshot(stored) == before


def test_a_manifest_keeps_its_entries_when_more_are_added(stored, program):
    before = entries(stored / "symbols" / MANIFEST)
    split(put(program, stored / "new"), "--debug-dir", "symbols", cwd=stored)
    after = entries(stored / "symbols" / MANIFEST)
    assert (after[:1], after[1]["file"]) == (before, "../new")


def test_a_manifest_still_tells_which_debug_files_may_be_replaced(stored, library):
    put(library, stored / "dist/names.so")
    results = split("dist", cwd=stored)
    assert "earlier build" in results["dist/names.so"]["notes"][0]
    assert results[f"dist/{WHEEL}"]["debug_file"] == f"dist/{ARCHIVE}"
