"""`compare`, of two profiles."""

import csv
import json

import pytest

from tests.support import buildaudit

DURATION = "gpu__time_duration.sum"


def compared(*arguments):
    result = buildaudit("compare", "--format", "json", *arguments)
    return result.returncode, json.loads(result.stdout) if result.stdout else result.stderr


@pytest.fixture
def edited(recording, tmp_path):
    """fixed.csv, with a function applied to the cells of one column."""

    def edit(column, change):
        header, units, *rows = csv.reader(recording("fixed.csv").read_text().splitlines())
        for row in rows:
            row[header.index(column)] = change(row[header.index(column)])
        with open(tmp_path / "edited.csv", "w", newline="") as file:
            csv.writer(file).writerows([header, units, *rows])
        return tmp_path / "edited.csv"

    return edit


def test_a_fix_passes_and_shows_how_the_limiter_moved_and_its_reverse_fails(recording):
    before, after = recording("planted.csv"), recording("fixed.csv")
    status, document = compared(before, after)
    store = next(each for each in document["kernels"] if each["name"].startswith("store_by_column"))
    assert (status, document["slower"], document["added"]) == (0, False, [])
    assert (store["limiter_before"], store["limiter_after"]) == (
        "uncoalesced-access",
        "memory-bandwidth",
    )
    result = buildaudit("compare", after, before)
    assert result.returncode == 1 and result.stdout.startswith(
        "Slower in B by more than 5%: 39 of 39"
    )


@pytest.mark.parametrize(
    ("factor", "options", "status"),
    [
        (1.04, (), 0),
        (1.06, (), 1),
        (1.06, ("--threshold", "10%"), 0),
        (1.04, ("--threshold", "2"), 1),
    ],
)
def test_the_threshold_gates_on_absolute_duration(recording, edited, factor, options, status):
    slower = edited(DURATION, lambda cell: float(cell) * factor)
    assert compared(recording("fixed.csv"), slower, *options)[0] == status


@pytest.mark.parametrize(
    ("column", "change", "said"),
    [
        ("device__attribute_display_name", lambda _: "NVIDIA A100", "HBM3 against NVIDIA A100"),
        (
            "smsp__cycles_elapsed.avg.per_second",
            lambda cell: float(cell) * 0.85,
            "SM clocks differ",
        ),
        (
            "dram__cycles_elapsed.avg.per_second",
            lambda cell: float(cell) / 2,
            "memory clocks differ",
        ),
        ("Kernel Name", lambda cell: "other_" + cell, "no kernel in common"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_the_difference(
    recording, edited, column, change, said
):
    status, error = compared(recording("fixed.csv"), edited(column, change))
    assert status == 2 and said in error


def test_a_report_and_a_timeline_are_not_compared(recording):
    status, error = compared(recording("fixed.csv"), recording("ping-pong.sqlite"))
    assert status == 2 and "Nsight Compute against Nsight Systems" in error


def test_timelines_are_compared_by_the_launch_and_show_the_findings_that_went(recording):
    traces = recording("sync-in-loop.planted.json"), recording("sync-in-loop.fixed.json")
    status, document = compared(*traces)
    assert (status, document["findings_before"], document["findings_after"]) == (
        0,
        ["sync-in-loop"],
        [],
    )
    assert document["unchecked"] == ["the clocks"]


def test_other_clock_settings_are_refused_and_a_renamed_kernel_is_matched(recording, tmp_path):
    after = recording("fixed.ncu-rep")
    locked = tmp_path / "locked.ncu-rep"
    locked.write_bytes(after.read_bytes().replace(b"--clock-control none", b"--clock-control base"))
    status, error = compared(after, locked)
    assert status == 2 and "the clock control differs (none against base)" in error
    renamed = tmp_path / "renamed.csv"
    renamed.write_text(recording("fixed.csv").read_text().replace("daxpy(", "saxpy("))
    status, document = compared(recording("fixed.csv"), renamed)
    assert (status, len(document["kernels"]), document["added"]) == (0, 39, [])
