"""The recordings of sample_projects/planted-causes, unpacked. docs/diagnosis-accuracy.md says how
they were made."""

import functools
import json
import lzma
from pathlib import Path

import pytest

from benchmarks.diagnosis_score import SAMPLE
from tests.support import buildaudit, need

RECORDINGS = Path(__file__).parent / "recordings"


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recordings")

    @functools.cache
    def unpack(name):
        if name.endswith(".ncu-rep"):
            need("ncu")
        path = directory / name
        path.write_bytes(lzma.decompress((RECORDINGS / f"{name}.xz").read_bytes()))
        return path

    return unpack


def diagnosis_of(*paths, cwd=SAMPLE):
    result = buildaudit("diagnose", "--format", "json", *paths, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="session")
def diagnosed(recording):
    """The JSON diagnosis of a recording, made in the sample's directory."""
    return functools.cache(lambda name, cwd=SAMPLE: diagnosis_of(recording(name), cwd=cwd))


def by_function(document):
    return {kernel["name"].partition("(")[0]: kernel for kernel in document["kernels"]}
