"""Roles, severities, and what a profiling build excuses."""

import json

import pytest

from buildaudit.roles import role_of_artifact
from tests.engine.projects import SOUND, SOUND_NVCC, app, cmake, goal, summary
from tests.support import buildaudit


def roles(report):
    return {build.name: build.role for build in report.builds}


@pytest.mark.parametrize(
    ("name", "flags", "role"),
    [
        ("profile", "", "profile"),
        ("profile_gpt2", "", "profile"),
        ("profiler", "", "release"),
        ("perf", "", "release"),
        ("debug", "", "debug"),
        ("app-dbg", "", "debug"),
        ("relwithdebinfo", "", "release"),
        ("no-debug", "", "release"),
        ("safe", "-fsanitize=address", "debug"),
        ("profile", "-pg", "debug"),
        ("train", "-fprofile-generate", "debug"),
    ],
)
def test_the_role_of_a_goal(audit, name, flags, role):
    audit(app() + goal(f"{name}:", f"gcc {SOUND} {flags} main.c -o other"))
    builds = json.loads(buildaudit("flags", "--format", "json").stdout)["builds"]
    assert {build["name"]: build["role"] for build in builds} == {"app": "release", name: role}


def test_a_preset_for_profile_guided_optimisation_is_a_release_build(audit):
    files = cmake("C", "add_executable(a main.c)")
    files["CMakePresets.json"] = """{"version": 3, "configurePresets": [
      {"name": "profile-use", "cacheVariables": {"CMAKE_C_FLAGS": "-fprofile-use"}}]}"""
    assert roles(audit(files))["profile-use"] == "release"


def test_the_config_can_make_a_debug_goal_count(audit):
    files = {"Makefile": app() + goal("debug:", f"gcc {SOUND} -s main.c -o other")}
    assert "error" not in {finding.severity for finding in audit(files).findings}
    report = audit({"buildaudit.toml": '[roles.builds]\ndebug = "release"'})
    assert summary(report) == [("stripped", "error", 4)]


@pytest.mark.parametrize("prerequisite", ["app", ""])
@pytest.mark.parametrize(
    ("profiler", "host_severity"),
    [("ncu --set full", "warning"), ("nsys profile", "warning"), ("sudo perf record -g", "error")],
)
def test_running_a_profiler_makes_a_profiling_build(audit, profiler, host_severity, prerequisite):
    makefile = app(flags="-O2 -g") + goal(f"look: {prerequisite}", f"{profiler} ./app")
    (finding,) = audit(makefile).findings
    assert (finding.rule, finding.severity) == ("no-frame-pointers", host_severity)
    assert (finding.build, finding.role) == ("look", "profile")


def test_counting_events_needs_no_symbols(audit):
    assert roles(audit(app() + goal("bench: app", "perf stat ./app")))["bench"] == "release"


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("dist", "release"),
        ("build/profile/bin", "profile"),
        ("cmake-build-debug", "debug"),
        ("debugger", "release"),
        ("test_debug_things", "release"),
    ],
)
def test_the_role_of_a_built_file(path, role):
    assert role_of_artifact(path.split("/")) == role


def test_severity_follows_the_role(audit):
    assert summary(audit(app(flags="-O2 -g"))) == [("no-frame-pointers", "warning", 2)]
    assert summary(audit(role="profile")) == [("no-frame-pointers", "error", 2)]
    assert summary(audit(role="debug")) == []


def test_a_profiling_build_excuses_what_it_supplies_and_no_more(audit):
    profile = goal("profile:", "gcc -O2 -g main.c -o app-profile")
    report = audit(app(flags="-O2 -s") + profile)
    assert summary(report) == [("no-frame-pointers", "error", 4)]


def test_a_profiling_build_never_excuses_device_debug(audit):
    release = goal("app:", "nvcc -O2 -G kernel.cu -o app")
    report = audit(release + goal("profile:", f"nvcc {SOUND_NVCC} kernel.cu -o app-profile"))
    assert summary(report) == [("device-debug", "error", 2)]


def test_a_profiling_build_without_gpu_code_does_not_excuse_the_kernels(audit):
    release = goal("app:", "nvcc -O2 kernel.cu -o app")
    report = audit(release + goal("profile:", f"gcc {SOUND} main.c -o tool"))
    assert summary(report) == [("no-lineinfo", "warning", 2)]


def test_a_profiling_build_with_unknown_flags_excuses_nothing(audit):
    profile = goal("profile:", "gcc -O2 $(shell ./flags) main.c -o app-profile")
    report = audit(app(flags="-O2 -g") + profile)
    assert summary(report) == [("no-frame-pointers", "warning", 2)]
    assert "not judged: " in report.unknown[0].reason


def test_unknown_text_is_listed_and_never_fails(audit):
    report = audit(app(flags="$(shell ./flags)"), role="profile", fail_on="note")
    assert (report.findings, report.exit_status) == ((), 0)
    assert [(remark.path, remark.line) for remark in report.unknown] == [("Makefile", 2)]


def test_one_flag_is_one_finding_whatever_it_reaches(audit):
    targets = [f"add_executable(t{n} kernel.cu)" for n in range(20)]
    report = audit(cmake("CUDA", "add_compile_options(-G)", *targets), select=["device-debug"])
    (finding,) = report.findings
    assert (finding.line, len(finding.targets)) == (3, 20)
    assert finding.source[finding.columns[0] - 1 : finding.columns[1] - 1] == "-G"


@pytest.mark.parametrize(("directories", "findings"), [(2, 2), (9, 1)])
def test_a_flag_that_is_missing_everywhere_is_one_finding(audit, directories, findings):
    names = [f"d{n}" for n in range(directories)]
    files = {f"{name}/Makefile": goal("x:", "gcc -O2 -g ../main.c -o x") for name in names}
    files["Makefile"] = goal("all:", *(f"$(MAKE) -C {name}" for name in names))
    assert len(audit(files).findings) == findings


@pytest.mark.parametrize(
    ("flags", "severity"),
    [
        ("-arch=sm_90", None),
        ("-arch=sm_80", "warning"),
        ("", "warning"),
        ("-gencode arch=compute_80,code=sm_80", "error"),
        ("-arch=sm_100", "error"),
        ("-arch=all-major", None),
    ],
)
def test_a_required_architecture(audit, flags, severity):
    report = audit(goal("app:", f"nvcc {SOUND_NVCC} {flags} kernel.cu"), arch=["sm_90"])
    assert summary(report) == ([("missing-arch", severity, 2)] if severity else [])


def test_a_native_architecture_is_unknown(audit):
    report = audit(goal("app:", f"nvcc {SOUND_NVCC} -arch=native kernel.cu"), arch=["sm_90"])
    assert not report.findings
    assert "missing-arch" in report.unknown[0].reason


def test_a_flag_is_one_cause_however_it_is_forwarded(audit):
    recipe = goal("app:", "gcc -O2 -g $(F) -c main.c", "nvcc -O2 -g -Xcompiler $(F) -c util.cpp")
    assert summary(audit(f"F = -fomit-frame-pointer\n{recipe}")) == [
        ("no-frame-pointers", "warning", 1)
    ]


def test_cmake_with_no_build_type_is_release_unless_the_user_says_none(audit):
    files = cmake("C", "add_compile_options(-g -fno-omit-frame-pointer)", "add_library(a main.c)")
    report = audit(files)
    assert not report.findings
    assert any("built as Release" in text for text in report.assumptions)
    assert summary(audit(defines={"CMAKE_BUILD_TYPE": ""})) == [("unoptimized", "warning", 2)]
