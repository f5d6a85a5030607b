import pytest

from buildaudit.errors import InputError
from buildaudit.flags.interpret import interpret
from buildaudit.flags.steps import Opaque
from buildaudit.model.build import Command
from tests.flags.commands import GAP, PLACE, step, steps, words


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
        "gcc -Wl,-r -s a.o -o b.o",
        "rustc -vV",
        "rustc --emit=dep-info,metadata a.rs",
        "rustc --crate-name build_script_build build.rs",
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
        ("clang++ --cuda-host-only -c a.cu", "CUDA", "host"),
        ("clang++ --cuda-host-only --cuda-compile-host-device -c a.cu", "CUDA", "host device"),
        ("nvcc -cubin a.ptx", "CUDA", "device"),
        ("ptxas -arch sm_80 a.ptx", "CUDA", "device"),
        ("bin/nvcc_wrapper -O -c a.cpp", "CUDA", "host device"),
        ("nvcc_wrapper --host-only -c a.cpp", "CUDA", "host"),
        ("nvc++ -acc=multicore -c a.cpp", "CXX", "host"),
        ("nvc++ -stdpar=gpu -c a.cpp", "CXX", "host device"),
        ("nvfortran -c a.cuf", "Fortran", "host device"),
        ("flang-new-19 -c a.FPP", "Fortran", "host"),
        ("icpx -xHost -c a.cpp", "CXX", "host"),
        ("gcc -x c table.inc -o a", "C", "host link"),
        ("rustc --crate-type lib a.rs", "Rust", "host"),
        ("rustc --crate-type=rlib,cdylib a.rs", "Rust", "host link"),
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
        ("clang --driver-mode=cl /O2 -c a.c", "MSVC"),
        ("clang --target=wasm32-wasi -c a.c", "not audited"),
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


@pytest.mark.parametrize(
    ("flags", "is_instrumented"),
    [
        ("-fsanitize=address -fno-sanitize=leak", True),
        ("-fsanitize=address -fno-sanitize=all", False),
        ("-fsanitize=address,leak -fno-sanitize=leak -fno-sanitize=address", False),
        ("-fno-profile-arcs -fprofile-arcs", True),
        ("-fprofile-generate=data -fno-profile-generate", False),
        ("-finstrument-functions-exclude-file-list=a", False),
        ("-fsanitize=cfi", False),
    ],
)
def test_instrumentation_can_be_turned_off_again(flags, is_instrumented):
    assert bool(step(f"gcc {flags} -c a.c").host.instrumentation) is is_instrumented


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


@pytest.mark.parametrize(
    ("line", "optimized", "debug_info", "frame_pointers"),
    [
        ("icpx", True, False, False),
        ("icpx -g", False, True, True),
        ("ifx -g -fast", True, True, False),
        ("nvc++ -gopt", True, True, False),
        ("nvc++ -g", False, True, True),
        ("nvfortran -Mframe -fast", True, False, False),
        ("nvfortran -fast -Mframe", True, False, True),
        ("crayftn -G 2 -s real64", True, True, None),
        ("ftn", None, False, None),
        ("ftn -O 2 -g -fno-omit-frame-pointer", True, True, True),
        ("craycc -O2", True, False, False),
        ("nvcc_wrapper -O2 -g1 -fno-omit-frame-pointer", True, True, True),
        ("nvcc -O2 -ccbin aarch64-linux-gnu-g++", True, False, True),
        ("gcc -O2 -fprofile-use=data/apple", True, False, False),
        ("gcc -O2 -mcpu=neoverse-v2", True, False, True),
    ],
)
def test_each_compiler_has_its_own_defaults(line, optimized, debug_info, frame_pointers):
    host = step(f"{line} -c a.cpp").host
    assert [fact.holds for fact in host[:3]] == [optimized, debug_info, frame_pointers]


def test_a_size_of_types_is_no_strip_for_cray_fortran():
    assert step("ftn -s real64 a.f90 -o a").link.keeps_symbols.holds
    built = step("ftn -s -o a a.f90")
    assert (built.link.keeps_symbols.holds, built.output) == (False, "/project/a")


@pytest.mark.parametrize(
    ("flags", "optimized", "lineinfo"),
    [
        ("-fast", True, False),
        ("-gpu=cc80,lineinfo", True, True),
        ("-gpu=debug,cc90", False, True),
        ("-O2 -g", None, None),
        ("-O2 -g -gpu=nodebug,lineinfo", True, True),
        ("-O0", False, False),
    ],
)
def test_gpu_code_of_the_nvidia_hpc_compilers(flags, optimized, lineinfo):
    device = step(f"nvc++ -acc {flags} -c a.cpp").device
    assert (device.optimized.holds, device.lineinfo.holds) == (optimized, lineinfo)


@pytest.mark.parametrize(
    "line",
    [
        "clang -fopenmp -fopenmp-targets=nvptx64",
        "clang -fopenmp --offload-arch=sm_90",
        "gcc -fopenmp -foffload=nvptx-none",
        "icpx -fsycl",
    ],
)
def test_offloaded_code_is_unknown_and_not_passed(line):
    device = step(f"{line} -O2 -g -c a.cpp").device
    assert (device.optimized.holds, device.lineinfo.holds) == (None, None)
    assert step("gcc -fopenmp -foffload=disable -c a.cpp").device is None


def test_ptxas_takes_flags_from_a_file_and_from_the_environment(tmp_path):
    (tmp_path / "level").write_text("-O0\n")
    assert step("nvcc -Xptxas -optf=level -c a.cu", tmp_path).device.optimized.holds is False
    environment = (("PTXAS_FLAGS", words("-O0")),)
    assert step("nvcc -Xptxas -O3 -c a.cu", environment=environment).device.optimized.holds is False


def test_a_config_file_comes_before_the_command_line(tmp_path):
    (tmp_path / "a.cfg").write_text("# -s\n-g -O2\n")
    built = step("clang -O0 --config ./a.cfg a.c", tmp_path)
    assert built.host.debug_info.option.place == (str(tmp_path / "a.cfg"), 2)
    assert (built.host.optimized.holds, built.link.keeps_symbols.holds) == (False, True)


@pytest.mark.parametrize(
    ("name", "is_unknown"),
    [("strips", True), ("absent", True), ("paths", False), ("/usr/lib/redhat-hardened-cc1", False)],
)
def test_a_spec_file_is_unknown_if_it_could_matter(tmp_path, name, is_unknown):
    (tmp_path / "strips").write_text("*link:\n+ %{!r:-s}\n")
    (tmp_path / "paths").write_text("*link:\n+ -static -L/opt\n")
    assert bool(step(f"gcc -specs={name} a.c", tmp_path).options.unknowns()) is is_unknown


@pytest.mark.parametrize(("text", "optimized"), [("-Wl,{x}", False), ("-O{x}", None)])
def test_unknown_text_reaches_only_as_far_as_its_flag(text, optimized):
    program, flag, source = words(f"gcc {text} a.c")
    command = Command((program, flag._replace(unknown=GAP), source), "/project", PLACE, "app")
    (built,) = interpret(command)
    assert (built.host.optimized.holds, built.host.debug_info.holds) == (optimized, False)
    for_linker = GAP._replace(rules=("stripped", "no-build-id"))
    assert built.options.unknowns() == ([] if optimized is None else [for_linker])


def test_installing_a_compiler_is_not_running_it():
    assert step("yum install -y gcc gcc-c++ make").unknown is None


@pytest.mark.parametrize(
    ("flag", "is_sound"),
    [
        ("-fdebug-prefix-map=/project/=.", False),
        ("-ffile-prefix-map=/pro=/x", False),
        ("-ffile-prefix-map=/project=.", True),
        ("-ffile-prefix-map=/project/=./", True),
        ("-ffile-prefix-map=/project/=", True),
        ("-ffile-prefix-map=/project/=. -ffile-prefix-map=/project=.", True),
    ],
)
def test_a_prefix_map_must_not_swallow_a_slash(flag, is_sound):
    assert step(f"gcc -g {flag} -c /project/src/a.c").host.source_paths.holds is is_sound


@pytest.mark.parametrize(
    ("line", "stripped"),
    [
        ("cmake -E chdir bin strip a", ["/project/bin/a"]),
        ("upx -9 a", ["/project/a"]),
        ("upx -t a", []),
    ],
)
def test_other_ways_to_strip(line, stripped):
    assert [change.result for change in steps(line) if change.strips] == stripped
