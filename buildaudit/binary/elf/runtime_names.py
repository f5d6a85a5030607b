"""Symbol name patterns that identify compiler-generated code and runtime libraries."""

import re
from typing import NamedTuple

STARTUP = re.compile(
    r"(?:_start(?:_c)?|_init|_fini|frame_dummy|(?:de)?register_tm_clones|__do_global_[cd]tors_aux"
    r"|call_weak_fn|call_gmon_start|_dl_relocate_static_pie|__wrap_main|__do_init|__do_fini)$"
)

_RUST_CRATES = (
    "std|core|alloc|__rustc|gimli|addr2line|miniz_oxide|adler2?|rustc_demangle|panic_unwind"
    "|std_detect|compiler_builtins"
)

# Never evidence of the user's flags. Templates of the standard library are among them, since
# an instance that the user compiled cannot be told from one that came prebuilt.
_FOREIGN = (
    # libc_nonshared.a and libgcc.a, which are in dynamically linked files too
    r"(?:__)?(?:atexit|at_quick_exit|pthread_atfork|[fl]?stat(?:at)?(?:64)?|mknod(?:at)?)$",
    r"__(?:libc_csu_|stack_chk_fail|gmon_start__|x86\.get_pc|x86_(?:indirect|return)|aarch64_)",
    r"__[a-z_]+(?:[sdthxb][ifc]){1,2}[234]?$|__sfp_|__cpu_indicator_init|__clear_cache",
    r"(?:init_have_lse_atomics|get_available_features|get_(?:amd|intel)_cpu|set_cpu_feature)\b",
    # made by the compiler or the linker
    r"_GLOBAL__|__cxx_global_|__clang_call_terminate|OUTLINED_FUNCTION_|__llvm_|_sub_[ID]_\d",
    r"(?:[a-z]+san|memprof)\.module_",
    r"__.*(?:_veneer|Thunk_.*)$|_Z\d+__static_initialization_and_destruction",
    # the C++ library
    r"_Z(?:GTt|T[hv][n\d_]+)?Z?N?[KVRO]*(?:S[tabsiod]|\d+__(?:gnu_|cxxabiv1))|_Z(?:n[wa]|d[la])",
    r"_Z\d+_txnal_",
    # CUDA's static runtime, and the stubs that nvcc writes
    r"libcudart_static_|(?:__)?cuda[A-Z]|__cudart\d|_ZNK?6cudart|cuos[A-Z]|__sti__|__nv_",
    r"_ZL?\d+(?:__sti__|__cuda[A-Z]|_*__nv_|__internal_|cuda(?:Launch|Malloc|Func|Occupancy))|_ZN4dim3C|__hip_",
    r"(?:_Z.*)?__device_stub_",
    r"_Z16mem(?:set|cpy)_3d_deviceI",  # the launchers of libcudadevrt's kernels
    # Rust's standard library, in both of Rust's manglings; the older ends in a hash
    rf"_ZN(?=.*17h[0-9a-f]{{16}}E)\d+(?:_\$LT\$)?(?:{_RUST_CRATES})(?:\d|\.\.)",
    rf"_R.*?_\d+_?(?:{_RUST_CRATES}|object|memchr|hashbrown)(?![a-z_])|__rust_|__rdl_|rust_",
)


class Runtime(NamedTuple):
    """A library that is linked in whole runs of functions, not all with recognisable names."""

    marks: str  # names that show where a run is
    most_apart: int  # how many functions may lie between two marks of one run
    is_whole: bool = False  # it is always linked whole, so nothing of the user's lies inside it


RUNTIMES = (
    Runtime(  # libc, libm, libstdc++ and the unwinder, which the compiler links last, together
        r"_IO_|_+dl_|_nl_|__libc_(?!csu)|__gconv|__pthread_|__nptl_|__ieee754_|__wcs|__mpn_"
        r"|__(?:mem|str)[a-z]+_(?:sse|avx|evex|erms|generic)|__stdio_|__syscall_"
        r"|__math_|__kernel_|__(?:a?(?:sin|cos|tan)h?|atan2|exp|log|pow|sqrt|fmod)\d*[fl]?(?:_|$)"
        r"|_Unwind_|__cxa_(?!pure_virtual|atexit|finalize)|__gxx_personality|__gcc_personality"
        r"|_ZNK?10__cxxabiv1|_ZNK?St\d+(?:locale|ios_base|basic_file|random_device)"
        r"|_ZNK?St(?:7__cxx11)?\d+(?:moneypunct|time_get|num_get|basic_filebuf|basic_streambuf)"
        r"|_ZSt\d+__throw_(?!bad_variant|bad_optional|bad_any)|_ZGTtN|d_print_comp|uw_update_context"
        r"|(?:__de|__)register_frame",
        160,
    ),
    Runtime(
        r"__(?:[a-z]+san|memprof|sanitizer|interceptor)_(?!default_)"
        r"|_Z.*\d__(?:[a-z]+san|memprof|sanitizer|interception)",
        200,
        True,
    ),
    Runtime(r"_*gcov_|llvm_gcda_|llvm_gcov_|lprof[A-Z]|__llvm_profile_", 24),
    Runtime(r"_gfortrani?_", 80),
    Runtime(r"GOMP_|gomp_|__kmpc?_", 80),
)

# At the edge of a run, these belong to it.
_EDGE = (
    r"_[_A-Z]|_[a-z]|d_[a-z]|uw_|(?:call_fini|handle_(?:amd|intel|zhaoxin)|intel_check_word"
    r"|get_(?:common|extended)_\w+|update_active|init_cacheinfo|execute_(?:cfa_program|stack_op)"
    r"|read_[su]leb128|(?:read|base_of|size_of)_encoded_value\w*|parse_lsda_header"
    r"|init_dwarf_reg_size_table|mangle_path|merge_summary|dump_one_gcov)\b"
)
_EDGE_IN_CPP = (
    r"_Z(?:L\d+(?:get_adjusted_ptr|read_encoded|get_ttype|check_exception|parse_lsda|base_of_enc"
    r"|__gxx_|read_.leb|empty_exception)|N12_GLOBAL__N_1(?:4pool|\d+(?:generic|system)_error))"
)

# A library that is itself a runtime is judged whole.
RUNTIME_LIBRARY = re.compile(
    r"(?:ld-|lib(?:c|m|gcc_s|stdc\+\+|c\+\+(?:abi)?|unwind|cudart|[a-z]+san|gfortran|g?omp|iomp5|std)[-.]"
    r"|libclang_rt)"
)
# Where the sources of runtimes are, in the DWARF of those that were built with it.
RUNTIME_SOURCE = re.compile(
    r"(?:^|/)(?:sysdeps|libgcc|libstdc\+\+-v3|libsanitizer|libiberty|compiler-rt|libgfortran)/"
    r"|^library/\w+/src/lib\.rs/@/"
)

# Functions of Rust's library that do next to nothing, and so are inlined at every level but 0:
# `?`, the `into_iter` of an iterator, and the exit status of `()`. The last two lines are v0's.
UNOPTIMIZED_RUST = re.compile(
    r"_ZN\d+_\$LT\$(?:core.*try_trait\.\.Try\$GT\$6branch|I\$u20\$as\$u20\$core.*IntoIterator\$GT\$9into_iter"
    r"|\$LP\$\$RP\$\$u20\$as\$u20\$std\.\.process\.\.Termination)"
    r"|_R.*9try_trait3Try6branch"
    r"|_R.*7processuNt\w+11Termination6report"
)

LIBC = re.compile(r"__libc_(?!csu)|_IO_|_nl_|__gconv")
FOREIGN = re.compile("|".join(_FOREIGN))
MARK = re.compile("|".join(f"({runtime.marks})" for runtime in RUNTIMES))  # a group for each
EDGE = re.compile(f"(?!_Z)(?:{_EDGE})|{_EDGE_IN_CPP}")
