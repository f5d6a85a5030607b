"""What ships, what is beside it, and one finding for one cause."""

from collections import Counter

import pytest

from tests.engine.projects import SOUND, SOUND_NVCC, app, cmake, goal

STRIPS = goal("demo:", f"gcc {SOUND} -s demo.c -o demo")
BARE_KERNEL = goal("k:", "nvcc -O2 -g -Xcompiler -fno-omit-frame-pointer k.cu -o k")


def extension(flags):
    return (
        "from setuptools import setup\nfrom torch.utils.cpp_extension import CUDAExtension\n"
        f'setup(ext_modules=[CUDAExtension("k", ["k.cu"], extra_compile_args={{"nvcc": {flags}}})])'
    )


def verdicts(report):
    return [(each.rule, each.severity, each.scope, each.path) for each in report.findings]


@pytest.mark.parametrize(
    "directory", ["examples/a", "src/stub", "tests", "docs/tutorial_1", "tools/x", "MicroBench"]
)
def test_a_build_that_the_main_one_leaves_out_is_a_note(audit, directory):
    path = f"{directory}/Makefile"
    assert verdicts(audit({"Makefile": app(), path: STRIPS})) == [
        ("stripped", "note", "extra", path)
    ]
    assert verdicts(audit(strict=True)) == [("stripped", "error", "extra", path)]
    assert verdicts(audit(paths=directory)) == [("stripped", "error", "own", path)]
    assert verdicts(audit(paths=[".", directory])) == [("stripped", "error", "own", path)]


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": app("$(MAKE) -C examples")},
        {"Makefile": goal("html:", "doxygen")},
        {},
    ],
    ids=["reached", "no main build", "nothing else"],
)
def test_an_example_can_be_what_ships(audit, files):
    report = audit({**files, "examples/Makefile": STRIPS})
    assert verdicts(report) == [("stripped", "error", "own", "examples/Makefile")]


def test_a_second_library_ships_too(audit):
    report = audit({"Makefile": app(), "bindings/Makefile": STRIPS})
    assert verdicts(report) == [("stripped", "error", "own", "bindings/Makefile")]


def test_a_main_build_that_is_not_read_still_is_the_main_build(audit):
    report = audit({"meson.build": "", "examples/Makefile": STRIPS})
    assert verdicts(report) == [("stripped", "note", "extra", "examples/Makefile")]
    assert set(report.overview.answers.values()) == {"unknown"}


def test_a_crate_does_not_stand_for_the_unread_build_beside_it(audit):
    crate = {"Cargo.toml": '[package]\nname = "bindings"\nversion = "1.0.0"', "src/main.rs": ""}
    assert audit(crate).overview.answers["host-symbols"] == "yes"
    assert audit({"meson.build": ""}).overview.answers["host-symbols"] == "unknown"


def test_a_header_only_library_is_a_main_build(audit):
    files = cmake("C", "option(DEMOS demos OFF)\nif(DEMOS)\nadd_subdirectory(demos)\nendif()")
    report = audit({**files, "demos/CMakeLists.txt": "", "examples/Makefile": STRIPS})
    assert verdicts(report) == [("stripped", "note", "extra", "examples/Makefile")]


def test_a_tree_whose_build_is_not_read_still_holds_sources_and_test_data(audit):
    report = audit({"Makefile.am": "", "configure.ac": "", "a/Makefile": app(), "b.zip": b"PK\3\4"})
    assert (report.errors, [each.path for each in report.unknown]) == ((), ["b.zip"])


def test_a_goal_that_must_be_asked_for_is_extra_by_its_name(audit):
    report = audit(app() + goal("examples:", f"gcc {SOUND} -s main.c -o demo"))
    assert verdicts(report) == [("stripped", "note", "extra", "Makefile")]


def test_the_config_brings_back_the_strict_reading(audit):
    files = {"Makefile": app(), "examples/Makefile": STRIPS, "buildaudit.toml": "strict = true"}
    assert audit(files).exit_status == 1


def test_vendored_code_fails_for_device_debug_alone(audit):
    library = goal("lib:", f"nvcc {SOUND_NVCC} -G -Xlinker -s ../../kernel.cu -o lib")
    path = "third_party/lib/Makefile"
    assert verdicts(audit({"Makefile": app("$(MAKE) -C third_party/lib"), path: library})) == [
        ("device-debug", "error", "vendored", path),
        ("stripped", "note", "vendored", path),
    ]


def test_vendored_kernels_without_lines_are_not_passed_in_silence(audit):
    report = audit({"Makefile": app("$(MAKE) -C vendor"), "vendor/Makefile": BARE_KERNEL})
    assert verdicts(report) == [("no-lineinfo", "note", "vendored", "vendor/Makefile")]
    assert report.overview.answers["gpu-lines"] == "no"


def test_ext_is_vendored_unless_it_holds_code_of_its_own(audit):
    assert not audit({"Makefile": app(), "ext/lib/Makefile": STRIPS}).findings
    assert audit({"ext/module.c": ""}).exit_status == 1


def test_an_example_that_builds_the_library_says_nothing_new_of_it(audit):
    files = cmake("C", "add_subdirectory(lib)")
    files["lib/CMakeLists.txt"] = "add_library(engine ../main.c)"
    files["examples/CMakeLists.txt"] = cmake("C", "add_subdirectory(.. top)")["CMakeLists.txt"]
    assert {each.scope for each in audit(files).findings} == {"own"}


def test_a_flag_that_sibling_projects_all_lack_is_one_finding(audit):
    (finding,) = audit({f"step{n}/Makefile": BARE_KERNEL for n in range(4)}).findings
    assert [finding.path, *(each.path for each in finding.also)] == [
        f"step{n}/Makefile" for n in range(4)
    ]


def test_a_line_that_was_copied_is_one_finding_and_another_line_is_another(audit):
    files = {f"step{n}/Makefile": STRIPS for n in range(4)}
    files["other/Makefile"] = app(flags=f"{SOUND} -s")
    assert [len(each.also) for each in audit(files).findings] == [0, 3]


def test_an_ignore_in_one_sibling_hides_nothing_in_the_others(audit):
    files = {f"step{n}/Makefile": STRIPS for n in range(4)}
    files["step0/Makefile"] = STRIPS.replace("demo\n", "demo # buildaudit: ignore[stripped]\n")
    report = audit(files)
    assert ([(f.path, len(f.also)) for f in report.findings], report.suppressed) == (
        [("step1/Makefile", 2)],
        1,
    )


def test_many_warnings_are_merged_across_build_systems_and_for_host_code_first(audit):
    files = {f"{name}/Makefile": goal("k:", "nvcc k.cu -o k") for name in "ab"}
    for name in "cd":
        files[f"{name}/CMakeLists.txt"] = cmake("CUDA", "add_library(k k.cu)")["CMakeLists.txt"]
    host = {"no-debug-info": 1, "no-frame-pointers": 1, "unoptimized": 1}
    assert Counter(each.rule for each in audit(files).findings) == {**host, "no-lineinfo": 4}
    more = {f"{name}/setup.py": extension("[]") for name in "ef"}
    assert Counter(each.rule for each in audit(more).findings) == {**host, "no-lineinfo": 1}


def test_a_gpu_profiler_still_needs_gpu_lines(audit):
    (finding,) = audit(BARE_KERNEL + goal("look: k", "ncu ./k")).findings
    assert (finding.rule, finding.severity) == ("no-lineinfo", "error")


def test_flags_that_a_wheel_and_torchs_load_share_are_one_cause(audit):
    files = {
        "flags.py": 'NVCC = ["-G"]',
        "setup.py": "from flags import NVCC\n" + extension("NVCC"),
        "lazy.py": "from torch.utils.cpp_extension import load\nfrom flags import NVCC\n"
        'load("k", ["k.cu"], extra_cuda_cflags=NVCC)',
    }
    (finding,) = (each for each in audit(files).findings if each.rule == "device-debug")
    assert (finding.path, len(finding.other_builds)) == ("flags.py", 1)
