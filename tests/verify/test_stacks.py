"""Whether stacks reach the thread's entry, from real recordings."""

import os
import shutil

import pytest

from tests.support import run
from tests.verify.programs import MAIN, PROFILING, SPIN, compile_in, one

pytestmark = pytest.mark.usefixtures("perf")

# Code that uses the frame-pointer register for a value, as optimised code without one may.
CLOBBER = """
#ifdef __x86_64__
#define CLOBBER __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp")
#else
#define CLOBBER __asm__ volatile("mov x29, xzr" ::: "x29")
#endif
"""
EACH = CLOBBER + 'void each(void (*f)(void)) { CLOBBER; f(); __asm__ volatile(""); }'
LEAF = """
static volatile int sink;
static void leaf(void) { for (int i = 0; i < 200000000; ++i) sink = i; }
static void spin(void) { leaf(); }
"""
THREADS = """
#include <pthread.h>
#include <thread>
static void *worker(void *) { spin(); return nullptr; }
int main() {
    pthread_t thread;
    pthread_create(&thread, nullptr, worker, nullptr);
    pthread_join(thread, nullptr);
    std::thread([] { spin(); sink = 0; }).join();
    spin();
    return 0;
}
"""
SORT = """
#include <stdlib.h>
static int compare(const void *a, const void *b) { spin(); return a < b; }
int main(void) { int pair[2] = {0, 0}; qsort(pair, 2, sizeof(int), compare); return 0; }
"""
# Its caller's frame is made to look as if it returned into anonymous memory.
WANDER = """
#include <sys/mman.h>
__attribute__((noinline)) static void wander(void) {
    void *volatile *frame = __builtin_frame_address(0), *saved = frame[1];
    frame[1] = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    spin();
    frame[1] = saved;
}
int main(void) { wander(); return 0; }
"""
COUNT_IN_RBP = """
#ifdef CFI
#define UNWIND(...) __VA_ARGS__
#else
#define UNWIND(...)
#endif
    .globl count
    .type count, @function
count:
    UNWIND(.cfi_startproc)
    push %rbp
    UNWIND(.cfi_def_cfa_offset 16; .cfi_offset %rbp, -16)
    mov %rdi, %rbp
1:  dec %rbp
    jnz 1b
    pop %rbp
    ret
    UNWIND(.cfi_endproc)
    .size count, . - count
    .section .note.GNU-stack, "", @progbits
"""
OMIT = "-fomit-frame-pointer"


def record(app, expect, **options):
    return one("perf", app, "--", app, expect=expect, **options)


def whole_share(check):
    return check["figures"]["complete_stacks"] / check["figures"]["stacks"]


@pytest.mark.parametrize("callback", [SPIN, LEAF], ids=["framed", "frameless-leaf"])
def test_the_library_that_cuts_stacks_short_is_named(tmp_path, callback):
    compile_in(tmp_path, "libeach.so", EACH, "-shared", "-fPIC", OMIT)
    main = "void each(void (*)(void)); int main(void) { each(spin); return 0; }"
    flags = (*PROFILING, "-L.", "-leach", "-Wl,-rpath,$ORIGIN")
    check = record(compile_in(tmp_path, "app", callback + main, *flags), "failed")
    assert whole_share(check) < 0.1
    assert check["detail"].endswith("frame pointers are missing in libeach.so")
    assert check["help"].startswith("build libeach.so with -fno-omit-frame-pointer")


def test_a_stack_that_wanders_into_data_is_blamed_on_the_last_code_in_it(tmp_path):
    check = record(compile_in(tmp_path, "app", SPIN + WANDER, *PROFILING), "failed")
    assert "100% to a line" in check["detail"]
    assert "stacks end in wander, where app does not keep" in check["detail"]


@pytest.mark.parametrize("cfi", ["", "-DCFI"])
def test_assembly_that_overwrites_the_frame_pointer_is_named(tmp_path, cfi):
    if os.uname().machine != "x86_64":
        pytest.skip("the assembly is for x86-64")
    (tmp_path / "count.S").write_text(COUNT_IN_RBP)
    main = "void count(long); int main(void) { count(600000000); return 0; }"
    app = compile_in(tmp_path, "app", main, "count.S", *PROFILING, *cfi.split())
    check = record(app, "failed")
    assert "stacks end in count, where app does not keep" in check["detail"]
    assert check["help"].startswith("in assembly")


def test_a_stack_deeper_than_the_kernel_follows_is_no_fault_of_the_build(tmp_path):
    source = """
    __attribute__((noinline)) static void dive(int depth) {
        if (depth) dive(depth - 1); else spin();
        sink = 0;
    }
    int main(void) { dive(200); return 0; }"""
    check = record(compile_in(tmp_path, "app", SPIN + source, *PROFILING), "passed")
    assert whole_share(check) > 0.9 or "kernel.perf_event_max_stack cuts" in check["detail"]


def test_a_program_without_frame_pointers_fails(tmp_path):
    check = record(compile_in(tmp_path, "app", SPIN + MAIN, "-g", OMIT), "failed")
    assert "100% to a line" in check["detail"]
    assert check["detail"].endswith("frame pointers are missing in app")


def test_stacks_that_reach_the_entry_and_leave_out_callers_fail(tmp_path):
    source = SPIN + "void work(void) { spin(); spin(); sink = 0; }"
    register = "rbp" if os.uname().machine == "x86_64" else "x29"
    flags = ("-g", OMIT, f"-ffixed-{register}", "-shared", "-fPIC")
    library = compile_in(tmp_path, "libwork.so", source, *flags)
    main = "void work(void); int main(void) { work(); return 0; }"
    app = compile_in(tmp_path, "app", main, *PROFILING, "-L.", "-lwork", "-Wl,-rpath,$ORIGIN")
    check = one("perf", library, "--", app, expect="failed")
    assert "leave out callers, as frame pointers are missing in libwork.so" in check["detail"]


def test_what_the_c_library_cuts_is_reported_and_is_no_failure(tmp_path):
    check = record(compile_in(tmp_path, "app", SPIN + SORT, *PROFILING), "passed")
    # Some distributions build theirs with frame pointers.
    assert ("libc.so.6 cuts" in check["detail"]) == (whole_share(check) < 0.5)


@pytest.fixture(scope="module")
def nameless_libc(tmp_path_factory):
    """The environment for a C library whose symbols perf cannot find, as on most machines."""
    directory = tmp_path_factory.mktemp("libc")
    libc = shutil.copy(run("gcc", "-print-file-name=libc.so.6").strip(), directory)
    with open(libc, "r+b") as file:
        data = file.read()
        build_id = run("readelf", "-n", libc).partition("Build ID: ")[2].split()[0]
        file.seek(data.index(bytes.fromhex(build_id)))
        file.write(b"\0\1\2\3")
    return ("env", f"LD_LIBRARY_PATH={directory}")


def test_every_kind_of_thread_reaches_its_entry_with_no_symbols_for_libc(tmp_path, nameless_libc):
    app = compile_in(
        tmp_path, "app", SPIN + THREADS, *PROFILING, "-pthread", compiler="g++", suffix=".cpp"
    )
    assert whole_share(one("perf", app, "--", *nameless_libc, app, expect="passed")) > 0.9


def test_a_nameless_frame_in_libc_is_not_taken_for_the_entry(tmp_path, nameless_libc):
    app = compile_in(tmp_path, "app", SPIN + SORT, *PROFILING)
    nameless = one("perf", app, "--", *nameless_libc, app, expect="passed")
    assert round(whole_share(nameless)) == round(whole_share(record(app, "passed")))
