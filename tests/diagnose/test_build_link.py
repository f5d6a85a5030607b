"""What a profile shows of the build leads to the finding that `check` gives."""

import pytest

from benchmarks.diagnosis_score import SAMPLE
from tests.diagnose.conftest import diagnosis_of
from tests.support import check, write_tree

MAKEFILE = "# The program.\nFLAGS = {}\napp: app.cu\n\tnvcc $(FLAGS) -o $@ $<\n"
CASES = [
    ("debug.ncu-rep", "-G -arch=sm_90", "device-debug", "device-debug"),
    ("bare.ncu-rep", "-O3 -arch=sm_90", "no-lineinfo", "no-lineinfo"),
    ("jit-at-startup.sqlite", "-O3 -lineinfo -arch=sm_80", "jit-at-startup", "missing-arch"),
]


@pytest.mark.parametrize(("name", "flags", "rule", "checked_rule"), CASES)
def test_a_finding_points_at_the_flag(recording, tmp_path, name, flags, rule, checked_rule):
    write_tree(tmp_path, {"Makefile": MAKEFILE.format(flags), "app.cu": ""})
    [finding] = diagnosis_of(recording(name), cwd=tmp_path)["findings"]
    [checked] = check("--arch", "sm_90", "--select", checked_rule, cwd=tmp_path)["findings"]
    assert (finding["rule"], finding["check"]["rule"]) == (rule, checked_rule)
    assert (
        (finding["path"], finding["line"]) == (checked["path"], checked["line"]) == ("Makefile", 2)
    )
    assert finding["help"] == checked["help"]


def test_of_several_projects_the_one_that_holds_the_kernel_is_blamed(recording, tmp_path):
    projects = {f"{name}/Makefile": MAKEFILE.format("-G") for name in ("a", "planted-causes", "z")}
    write_tree(tmp_path, projects | {path.replace("Makefile", "app.cu"): "" for path in projects})
    [finding] = diagnosis_of(recording("debug.ncu-rep"), cwd=tmp_path)["findings"]
    assert finding["check"] is None and "several projects" in finding["message"]
    write_tree(tmp_path, {"planted-causes/kernels/bank_conflicts.cu": ""})
    document = diagnosis_of(recording("debug.ncu-rep"), cwd=tmp_path)
    assert document["findings"][0]["path"] == "planted-causes/Makefile"
    assert document["kernels"][0]["limiter"] is None  # debug code says nothing of the real one


def test_without_a_project_the_finding_stands_alone(recording, tmp_path):
    document = diagnosis_of(recording("bare.ncu-rep"), cwd=tmp_path)
    [finding], [kernel] = document["findings"], document["kernels"]
    assert (finding["rule"], finding["path"]) == ("no-lineinfo", None)
    assert "-lineinfo" in finding["help"]
    assert (kernel["limiter"], kernel["line"]) == ("bank-conflicts", None)


def test_a_printf_that_ran_is_found_at_its_line(diagnosed):
    [finding] = diagnosed("printf.ncu-rep", SAMPLE)["findings"]
    assert (finding["rule"], finding["severity"]) == ("device-printf", "warning")
    assert "printf(" in finding["source"]
