"""A recording that also holds Nsight Compute's counters, as `profile --counters` leaves it."""

import shutil

import pytest

from buildaudit.diagnose.compare import compare_profiles
from buildaudit.diagnose.run import diagnose
from buildaudit.model.recording import COUNTERS
from buildaudit.profilers import locate
from tests.profile.recordings import FORMAT_1, STIR
from tests.support import buildaudit


@pytest.fixture
def measured(recording, tmp_path):
    directory = shutil.copytree(FORMAT_1, tmp_path / "measured")
    shutil.copy(recording("fixed.ncu-rep"), directory / COUNTERS)
    return directory


def test_the_clocks_are_checked_if_both_were_measured_as_they_ran(measured):
    assert compare_profiles(str(measured), str(measured), 0.05).unchecked == ()
    report = measured / COUNTERS
    report.write_bytes(report.read_bytes().replace(b"-control none", b"-control base"))
    assert compare_profiles(str(measured), str(measured), 0.05).unchecked == ("the clocks",)


def test_without_ncu_the_rest_is_diagnosed_and_the_counters_are_unknown(measured, monkeypatch):
    monkeypatch.setattr(locate, "find_ncu", lambda: None)
    diagnosis = diagnose([str(measured)], link=False)
    assert diagnosis.kernels[0].name == STIR
    assert any(COUNTERS in remark.reason for remark in diagnosis.unknown)


def test_an_export_does_not_add_the_second_runs_samples(measured, tmp_path):
    for name, path in (("with", measured), ("without", FORMAT_1)):
        buildaudit("export", path, "--format", "pprof", "-o", tmp_path / name)
    assert (tmp_path / "with").read_bytes() == (tmp_path / "without").read_bytes()
