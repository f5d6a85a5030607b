"""What a profile would have, and the advice that comes with it."""

import pytest

from tests.engine.projects import SOUND, SOUND_NVCC, app, goal


def kernel(flags, name="app"):
    return goal(f"{name}:", f"nvcc {flags} kernel.cu -o {name}")


@pytest.mark.parametrize(
    ("makefile", "answers", "command"),
    [
        (kernel(SOUND_NVCC), "yes yes yes yes", "buildaudit profile -- PROGRAM"),
        (kernel("-O2"), "no yes no no", "buildaudit generate"),
        (kernel(f"{SOUND_NVCC} -Xlinker -s"), "yes no no yes", "buildaudit generate"),
        (kernel(f"{SOUND_NVCC} -Xlinker --strip-debug"), "yes yes no yes", "buildaudit generate"),
        (kernel(f"{SOUND_NVCC} -G"), "yes yes yes yes", "buildaudit check --fix"),
        (
            kernel("-O2 -g $(shell ./flags)"),
            "unknown yes yes unknown",
            "buildaudit build --observe -- make",
        ),
        (
            kernel("-O2") + kernel(SOUND_NVCC, "profile"),
            "yes yes yes yes",
            "buildaudit profile -- PROGRAM",
        ),
        (app(), "yes yes yes", "perf record -g PROGRAM"),
    ],
)
def test_the_answers_and_the_next_command(audit, makefile, answers, command):
    overview = audit(makefile).overview
    assert (" ".join(overview.answers.values()), overview.next_command) == (answers, command)


def test_an_ignored_finding_is_lacking_all_the_same(audit):
    report = audit("# buildaudit: ignore[stripped]\nX = -s\n" + app(flags=f"{SOUND} $(X)"))
    assert (report.findings, report.overview.answers["host-symbols"]) == ((), "no")


def test_only_the_selected_rules_are_answered(audit):
    assert audit(kernel("-O2"), select=["no-lineinfo"]).overview.answers == {"gpu-lines": "no"}


def test_generate_is_advised_for_the_directory_that_was_named(audit):
    report = audit({"a b/Makefile": app(flags=f"{SOUND} -s")}, paths="a b")
    assert report.overview.next_command == "buildaudit generate 'a b'"
    assert "`buildaudit generate 'a b'`" in report.findings[0].help


@pytest.mark.parametrize(
    ("flags", "is_offered"), [("-g", False), ("-g -O0", False), ("-g -O2", True), ("-g -O3", True)]
)
def test_a_switch_is_offered_only_if_it_keeps_the_optimisation(audit, flags, is_offered):
    head = f"ifdef SYMBOLS\nX = {flags}\nelse\nX = -O2\nendif\n"
    (finding,) = audit(head + app(flags="$(X)"), select=["no-debug-info"]).findings
    assert ("SYMBOLS=1" in finding.help) == is_offered


def test_the_next_command_runs_where_it_is_typed_and_reaches_the_code(audit):
    script = (
        "from setuptools import setup\nfrom torch.utils.cpp_extension import CUDAExtension\n"
        'setup(ext_modules=[CUDAExtension("k", ["k.cu"])])'
    )
    assert audit({"my lib/setup.py": script}).overview.next_command == (
        "cd 'my lib' && buildaudit build -- pip install --no-build-isolation ."
    )
    report = audit({"jit/k.py": 'import cupy\ncupy.RawKernel("", "k")'}, paths="jit")
    assert report.overview.next_command == "buildaudit check --fix jit"
    assert "buildaudit build" not in report.findings[0].help


def test_a_profiling_build_is_named_only_if_the_answers_are_its_own(audit):
    assert audit(kernel("-O2") + kernel(SOUND_NVCC, "profile")).overview.builds == ("profile",)
    assert audit({"other/Makefile": kernel("-O2")}).overview.builds == ()
