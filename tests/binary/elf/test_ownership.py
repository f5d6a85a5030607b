"""A runtime that is linked in must never decide a verdict."""

import pytest

from tests.binary import writers
from tests.binary.builds import (
    ARM_GCC,
    KEEP,
    OMIT,
    PROGRAM,
    SOURCES,
    artifact,
    built,
    host,
    read_data,
    sh,
)

SOUND = f"-O2 -g {KEEP}"
STATIC = [
    f"gcc -static {PROGRAM}",
    f"gcc -static-pie {PROGRAM}",
    f"gcc -static -fuse-ld=lld {PROGRAM}",
    f"gcc -static -fuse-ld=gold {PROGRAM}",
    f"gcc -static {PROGRAM} -u pow -u erf -u regcomp -u ctime -lm",
    f"{ARM_GCC} -static {PROGRAM}",
    "g++ -static-libgcc throws.cpp",
    "g++ -static-libstdc++ throws.cpp",
    "g++ -static-libstdc++ -shared -fPIC throws.cpp work.c",
    "g++ -static -fuse-ld=lld throws.cpp",
]


@pytest.mark.parametrize("command", STATIC)
def test_a_static_runtime_spoils_no_sound_build(tmp_path, command):
    facts = built(tmp_path, f"{command} {SOUND}")
    assert (facts.frame_pointers, facts.lines, facts.optimized) == ("kept", True, True)
    stripped = built(tmp_path, f"{command} {SOUND} -s")
    assert (stripped.has_code, stripped.symbols) == (True, False)
    assert stripped.frame_pointers == "kept" or artifact(tmp_path / "out").unknowns
    assert stripped.frame_pointers in ("kept", None)


@pytest.mark.parametrize("command", STATIC)
def test_a_static_runtime_hides_no_fault(tmp_path, command):
    facts = built(tmp_path, f"{command} -O2 {OMIT}")
    assert facts.frame_pointers == "absent"
    own = {"main", "twice", "work", "check", "main.c", "work.c", "work(int)"}
    assert own >= set(facts.without_frame_pointers) > set()
    stripped = built(tmp_path, f"{command} -O2 {OMIT} -s")
    assert stripped.frame_pointers == (None if ARM_GCC in command else "absent")


@pytest.mark.parametrize("nvcc", ["nvcc", "nvcc-12"])
def test_static_cudart_and_generated_stubs(tmp_path, nvcc):
    """The kernel's own file is compiled with no host flags, as it has no host code."""
    sh(tmp_path, f"{nvcc} -c -rdc=true kernel.cu")
    assert not host(tmp_path / "kernel.o").has_code
    assert all(image.loadable for image in artifact(tmp_path / "kernel.o").images)
    for flags, verdicts in (
        (f"-O2 -g -Xcompiler {KEEP}", ("kept", True, True)),
        ("-O2", ("absent", True, False)),
        ("", ("kept", False, False)),
    ):
        sh(tmp_path, f"{nvcc} -c -rdc=true {flags} launch.cu")
        facts = built(tmp_path, f"{nvcc} launch.o kernel.o")
        assert (facts.frame_pointers, facts.optimized, facts.lines) == verdicts
        assert {*facts.without_frame_pointers, *facts.unoptimized_sources} <= {
            "main",
            "launch(int)",
        }
        sh(tmp_path, "strip out")
        stripped = host(tmp_path / "out")
        # The link's own stubs are at -O0, and have no names now to be known by.
        assert stripped.optimized in ((True, None) if verdicts[1] else (False,))
        assert stripped.frame_pointers == verdicts[0]
    assert {image.loadable for image in artifact(tmp_path / "out").images} == {True, False}
    sh(tmp_path, f"{nvcc} -c -rdc=true -Xcompiler -fPIC kernel.cu", "gcc -shared kernel.o -o out")
    assert {image.loadable for image in artifact(tmp_path / "out").images} == {True}


@pytest.mark.parametrize("nvcc", ["nvcc-12.2", "nvcc-newest"])
def test_a_program_whose_kernels_launch_kernels(tmp_path, nvcc):
    """It links libcudadevrt too, and each new cudart is larger than the last."""
    source = """
    __global__ void child() {}
    __global__ void parent() { child<<<1, 1>>>(); }
    __attribute__((noinline)) int launch(int n) { parent<<<1, n>>>(); return cudaFree(0) + n; }
    int main(int argc, char **) { return launch(argc) == 99; }
    """
    (tmp_path / "nested.cu").write_text(source)
    facts = built(tmp_path, f"{nvcc} -O2 -g -rdc=true -Xcompiler {KEEP} nested.cu")
    assert (facts.lines, facts.frame_pointers) == (True, "kept")
    sh(tmp_path, "strip out")
    assert host(tmp_path / "out").frame_pointers == "kept"


def test_one_kernel_and_a_main_with_nvccs_defaults(tmp_path):
    main = "int main() { float *p; cudaMalloc(&p, 8); scale<<<1, 2>>>(p); }"
    (tmp_path / "one.cu").write_text(SOURCES["kernel.cu"] + main)
    assert built(tmp_path, "nvcc one.cu").optimized is False
    sh(tmp_path, "strip out")
    assert host(tmp_path / "out").optimized is False


def test_a_runtimes_dwarf_does_not_pass_for_the_users(tmp_path):
    runtime = "".join(
        f"int gomp_part{n}(int x) {{ return x * {n} + x / 7; }}\n" for n in range(200)
    )
    (tmp_path / "runtime.c").write_text(runtime)
    sh(tmp_path, "gcc -c -O2 -g runtime.c")
    facts = built(tmp_path, f"gcc -O2 {PROGRAM} runtime.o")
    assert (facts.lines, facts.line_coverage) == (False, 0)


@pytest.mark.parametrize(
    ("foreign", "verdict"),
    [
        ("_ZN3std2rt10lang_start17h7ddee22bd37cae7dE", "kept"),
        (
            "_ZN53_$LT$core..fmt..Error$u20$as$u20$core..fmt..Debug$GT$3fmt17h7ddee22bd37cae7dE",
            "kept",
        ),
        ("_RNvNtCsjrHSEGnQ3l9_3std2io5stdio6_print", "kept"),
        ("__libc_csu_init", "kept"),
        ("__udivti3", "kept"),
        ("_ZN4core6Engine3runEv", "mixed"),  # C++, in a namespace that Rust has too
        ("__pyx_pf_4mine_run", "mixed"),
        ("__solver_MOD_step", "mixed"),
    ],
)
def test_whose_a_name_is(tmp_path, foreign, verdict):
    data = writers.library([True, True, False], names=["first", "second", foreign])
    assert read_data(tmp_path, data).artifacts[0].host.frame_pointers == verdict


@pytest.mark.parametrize(
    ("command", "tools"),
    [
        ("gcc -fsanitize=address", ("AddressSanitizer",)),
        ("gcc -fsanitize=address,undefined", ("AddressSanitizer", "UndefinedBehaviorSanitizer")),
        ("gcc -fsanitize=thread -static-libtsan", ("ThreadSanitizer",)),
        ("clang -fsanitize=address", ("AddressSanitizer",)),
        ("clang -fsanitize=memory", ("MemorySanitizer",)),
        ("clang -fsanitize=undefined", ("UndefinedBehaviorSanitizer",)),
        ("gcc --coverage", ("gcov",)),
        ("clang -fmemory-profile", ("MemProfiler",)),
        ("clang --coverage", ("gcov",)),
        ("clang -fprofile-instr-generate", ("LLVM profile counters",)),
        ("gcc -pg", ("gprof",)),
        ("gcc -pg -static", ("gprof",)),
        ("gcc -static", ()),
    ],
)
def test_instrumentation(tmp_path, command, tools):
    facts = built(tmp_path, f"{command} {SOUND} {PROGRAM}")
    assert (facts.instrumentation, facts.frame_pointers, facts.lines) == (tools, "kept", True)
    sh(tmp_path, "strip out")
    assert host(tmp_path / "out").instrumentation == tools


def test_asking_whether_a_sanitizer_is_there_is_not_instrumentation(tmp_path):
    (tmp_path / "asks.c").write_text("""
        void __asan_init(void) __attribute__((weak));
        const char *__asan_default_options(void) { return __asan_init ? "ASAN_OPTIONS" : ""; }
    """)
    assert built(tmp_path, f"gcc {PROGRAM} asks.c").instrumentation == ()
    assert built(tmp_path, "gcc -c -fsanitize=address main.c").instrumentation == (
        "AddressSanitizer",
    )
