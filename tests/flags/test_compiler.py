import pytest

from buildaudit.errors import InputError
from buildaudit.flags.steps import Opaque
from tests.flags.commands import GAP, step, steps, words


@pytest.mark.parametrize(
    "line",
    [
        "ccache gcc -c a.c",
        "sccache /usr/bin/x86_64-linux-gnu-g++-12 -c a.c",
        "env LC_ALL=C nice -n 5 clang++-17 -c a.c",
        "mpicc -c a.c",
        "/bin/sh ./libtool --tag=CC --mode=compile cc -c a.c",
        "cmake -E env A=1 c++ -c a.c",
    ],
)
def test_launchers_are_seen_through(line):
    assert step(line).host.debug_info.holds is False


@pytest.mark.parametrize(
    "line",
    [
        "gcc -E a.c",
        "gcc -MM a.c",
        "gcc --version",
        "nvcc -M a.cu",
        "nvcc -dlink a.o -o b.o",
        "gcc -c start.S",
        "gcc -x c-header -c all.h",
        "echo gcc -s a.c",
        "ld -r a.o -o b.o",
    ],
)
def test_some_commands_build_nothing_to_judge(line):
    assert not steps(line)


@pytest.mark.parametrize(
    ("line", "language", "parts"),
    [
        ("nvcc -c a.cpp", "CXX", "host"),
        ("nvcc -c a.cpp -x cu", "CUDA", "host device"),
        ("nvcc -cubin a.cu", "CUDA", "device"),
        ("nvcc a.o -o a", None, "link"),
        ("nvcc a.cu b.c -o a", "CUDA", "host device link"),
        ("hipcc -c a.cpp", "HIP", "host device"),
        ("clang++ -x cuda -c a.cpp", "CUDA", "host device"),
        ("gcc -include a.cu -MF b.cu -c a.c", "C", "host"),
        ("ld.gold a.o", None, "link"),
    ],
)
def test_what_a_command_builds(line, language, parts):
    built = step(line)
    assert built.language == language
    assert [part for part in ("host", "device", "link") if getattr(built, part)] == parts.split()


@pytest.mark.parametrize(
    ("flags", "optimized"),
    [
        ("", False),
        ("?", None),
        ("-O2 ?", True),
        ("? -O0", False),
        ("-O0 ?", None),
        ("?-O2", None),
        ("-O2 ?-O0", None),
        ("-O2 ?-O3", True),
        ("?-O0 -O2", True),
    ],
)
def test_unknown_text_makes_an_answer_unknown_only_if_it_could_change_it(flags, optimized):
    fact = step(f"gcc {flags} -c a.c").host.optimized
    assert (fact.holds, fact.unknown) == (optimized, GAP if optimized is None else None)


def test_unknown_text_does_not_excuse_a_flag_that_is_there():
    built = step("nvcc -G ? -Xlinker -s ? a.cu")
    assert (built.device.optimized.holds, built.link.keeps_symbols.holds) == (False, False)


def test_a_wrapper_script_may_add_flags():
    assert step("./wrap.sh gcc -O2 -c a.c").host.debug_info.holds is None


@pytest.mark.parametrize(
    ("line", "words_of_reason"),
    [
        ("cl.exe /O2 /c a.cpp", "MSVC"),
        ("emcc -s WASM=1 a.c -o a.js", "emcc"),
        ("x86_64-w64-mingw32-gcc -s a.c", "not audited"),
        ("? -c a.c -o a.o", "compiler is not known"),
    ],
)
def test_other_compilers_are_said_not_to_be_audited(line, words_of_reason):
    opaque = step(line)
    assert isinstance(opaque, Opaque)
    assert words_of_reason in opaque.unknown.reason


def test_the_environment_goes_before_and_after_the_arguments_of_nvcc_alone():
    fields = {"prepend_flags": words("-O3 -G"), "append_flags": words("-O0")}
    built = step("nvcc -O2 -c a.cu", **fields)
    assert (built.device.optimized.holds, built.host.optimized.holds) == (False, False)
    assert step("gcc -O2 -c a.c", **fields).host.optimized.holds


def test_a_flag_in_a_nested_options_file_keeps_its_own_line(tmp_path):
    (tmp_path / "outer").write_text("-O3 --options-file inner\n")
    (tmp_path / "inner").write_text("-lineinfo\n-G\n")
    option = step("nvcc -optf=outer -c a.cu", tmp_path).device.optimized.option
    assert option.place == (str(tmp_path / "inner"), 2)


def test_an_absent_response_file_is_unknown_unless_it_holds_only_paths(tmp_path):
    assert step("gcc @flags.rsp -c a.c", tmp_path).host.debug_info.holds is None
    assert step("gcc @includes_C.rsp -c a.c", tmp_path).host.debug_info.holds is False


def test_a_response_file_that_includes_itself_is_refused(tmp_path):
    (tmp_path / "loop").write_text("-O2\n@loop\n")
    with pytest.raises(InputError, match="loop:2: response file loop includes itself"):
        step("gcc @loop -c a.c", tmp_path)


def test_a_sanitizer_can_be_turned_off_again():
    assert step("gcc -fsanitize=address -fno-sanitize=leak -c a.c").host.instrumentation
    assert not step("gcc -fsanitize=address -fno-sanitize=all -c a.c").host.instrumentation


@pytest.mark.parametrize(
    ("line", "optimized", "lineinfo"),
    [
        ("hipcc -c a.hip", True, False),
        ("hipcc -O0 -g -c a.hip", False, True),
        ("clang++ -O2 -Xarch_device -gline-tables-only -c a.cu", True, True),
        ("clang++ -O2 -Xarch_host -g -c a.cu", True, False),
        ("clang++ -O2 -g --cuda-noopt-device-debug -c a.cu", False, True),
    ],
)
def test_device_code_of_the_clang_family(line, optimized, lineinfo):
    device = step(line).device
    assert (device.optimized.holds, device.lineinfo.holds) == (optimized, lineinfo)
