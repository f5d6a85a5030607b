"""The options of each tool: how they are spelt, whether they take a value, and what they mean."""

from typing import Literal

# The variables of the environment that a tool takes flags from, besides NVCC_*PEND_FLAGS.
FLAG_VARIABLES: tuple[str, ...] = ("PTXAS_FLAGS", "HIPCC_COMPILE_FLAGS_APPEND")
FLAG_VARIABLES += ("HIPCC_LINK_FLAGS_APPEND", "CCC_OVERRIDE_OPTIONS")
RAW_FORMATS = ("binary", "ihex", "srec", "verilog")  # images that never have symbols

Meaning = Literal[
    "input",  # not an option: a file
    "unknown-text",  # unknown text that could hold any flag
    "unlisted",  # an option that the table does not know
    "ignored",
    "two-words",  # its value completes its name: `-z now` is looked up as `-z=now`
    "output",
    "language",
    "options-file",
    "config-file",  # clang's: its options come before all others
    "specs-file",  # gcc's: it can add or remove any option
    "msvc-mode",
    "no-output",  # preprocesses, or prints something
    "no-link",
    "device-only",
    "host-only",
    "host-and-device",
    "offload",  # directives or library calls in host code are compiled for the GPU
    "device-link",
    "partial-link",
    "optimize",
    "debug-info",
    "no-debug-info",
    "toggle-debug-info",
    "no-toggle-debug-info",
    "prefix-map",
    "frame-pointers",
    "no-frame-pointers",
    "instrument",
    "no-instrument",
    "define",
    "undefine",
    "target",
    "host-compiler",
    "crate-type",
    "emit",
    "code",  # any other option that changes the machine code
    "lineinfo",
    "maybe-lineinfo",  # what it does to GPU code is not documented
    "no-lineinfo",
    "device-debug",
    "device-optimize",
    "fast-compile",
    "arch",
    "gpu-code",
    "gencode",
    "offload-arch",
    "no-offload-arch",
    "include-ptx",
    "no-include-ptx",
    "strip-all",
    "strip-debug",
    "strip-locals",
    "no-strip",
    "keep-locals",
    "build-id",
    "to-host",
    "to-device",
    "to-ptxas",
    "to-linker",
    "to-link-driver",
    "to-preprocessor",
    "to-frontend",
    # The tools that work on built files:
    "keep-debug",
    "debug-output",
    "remove-section",
    "selective",
    "raw-output",
    "directory",
]


class OptionTable:
    """Hashed by identity, so that what a word means in a table can be cached."""

    def __init__(
        self,
        switches: dict[str, Meaning],
        valued: dict[str, Meaning],
        prefixes: dict[str, Meaning],
        rewrites: dict[str, str] | None = None,
        at_files: bool = True,
        clusters: bool = False,
    ) -> None:
        self.switches = switches  # no value
        self.valued = valued  # the value is the next word, or follows "="
        self.rewrites = rewrites or {}  # from a pattern to the options that its match stands for
        self.prefixes = prefixes  # the value is the rest of the word; the first match wins
        self.at_files = at_files  # "@file" is a response file
        self.clusters = clusters  # "-sv" is "-s -v"

    def extended(
        self,
        switches: dict[str, Meaning] | None = None,
        valued: dict[str, Meaning] | None = None,
        prefixes: dict[str, Meaning] | None = None,
        rewrites: dict[str, str] | None = None,
    ) -> "OptionTable":
        """The table of a tool that imitates this one. Its own rows take precedence."""
        valued, prefixes = valued or {}, prefixes or {}
        inherited = {name: meaning for name, meaning in self.switches.items() if name not in valued}
        return OptionTable(
            inherited | (switches or {}),
            self.valued | valued,
            prefixes | self.prefixes | prefixes,
            (rewrites or {}) | self.rewrites,
            self.at_files,
        )


def rows(*groups: tuple[Meaning, str]) -> dict[str, Meaning]:
    return {spelling: meaning for meaning, spellings in groups for spelling in spellings.split()}


# What gcc and clang have in common, and what only one has and the other would refuse.
_GCC_AND_CLANG = OptionTable(
    switches=rows(
        ("no-link", "-c -S --compile --assemble"),
        ("no-output", "-E -M -MM --preprocess -fsyntax-only --version --help -### --analyze"),
        ("no-output", "-dumpversion -dumpfullversion -dumpmachine -dumpspecs --dependencies"),
        ("no-output", "--user-dependencies --precompile -emit-ast"),
        ("device-only", "--cuda-device-only --offload-device-only --genco"),
        ("host-only", "--cuda-host-only --offload-host-only"),
        ("host-and-device", "--cuda-compile-host-device --offload-host-device"),
        ("partial-link", "-r"),
        ("optimize", "--optimize"),
        ("debug-info", "-g -g1 -g2 -g3 -ggdb -ggdb1 -ggdb2 -ggdb3 --debug -gfull -glldb -gmlt"),
        ("debug-info", "-gline-tables-only -gdwarf -gmodules -gsce -gdbx"),
        ("debug-info", "-gdwarf-2 -gdwarf-3 -gdwarf-4 -gdwarf-5 -gused"),
        ("no-debug-info", "-g0 -ggdb0"),
        ("lineinfo", "-gline-directives-only"),
        ("toggle-debug-info", "-gtoggle"),
        ("no-toggle-debug-info", "-gno-toggle"),
        ("frame-pointers", "-fno-omit-frame-pointer"),
        ("no-frame-pointers", "-fomit-frame-pointer"),
        ("instrument", "-p -pg --profile -fprofile --coverage -coverage -fprofile-arcs"),
        ("instrument", "-fcondition-coverage"),
        ("no-instrument", "-fno-profile -fno-profile-arcs -fno-condition-coverage"),
        ("device-debug", "--cuda-noopt-device-debug"),
        ("device-optimize", "--no-cuda-noopt-device-debug"),
        ("strip-all", "-s"),
        ("msvc-mode", "--driver-mode=cl"),
        ("ignored", "-mno-omit-leaf-frame-pointer -momit-leaf-frame-pointer -ftest-coverage"),
        ("ignored", "-fcolor-diagnostics -fno-color-diagnostics -fstandalone-debug"),
        ("ignored", "-fcoverage-mapping"),
    ),
    valued=rows(
        ("output", "-o --output"),
        ("language", "-x --language"),
        ("define", "-D --define-macro"),
        ("undefine", "-U --undefine-macro"),
        ("optimize", "--optimize"),
        ("target", "-target --target -march -mcpu"),
        ("code", "--param -mllvm --std"),
        ("config-file", "--config"),
        ("specs-file", "-specs --specs"),
        ("prefix-map", "-fdebug-prefix-map -ffile-prefix-map"),
        ("offload-arch", "--offload-arch --cuda-gpu-arch --amdgpu-target"),
        ("no-offload-arch", "--no-offload-arch --no-cuda-gpu-arch"),
        ("include-ptx", "--cuda-include-ptx"),
        ("no-include-ptx", "--no-cuda-include-ptx"),
        ("to-host", "-Xarch_host"),
        ("to-device", "-Xarch_device"),
        ("to-ptxas", "-Xcuda-ptxas"),
        ("to-linker", "-Xlinker --for-linker"),
        ("to-preprocessor", "-Xpreprocessor"),
        ("to-frontend", "-Xclang -Xflang"),
        ("ignored", "-I -L -l -B -F -T -u -e -z -MF -MT -MQ -MJ -include -imacros -isystem"),
        ("ignored", "-iquote -idirafter -iprefix -iwithprefix -isysroot --sysroot -include-pch"),
        ("ignored", "-Xassembler -Xcuda-fatbinary -Xoffload-linker -Xopenmp-target -module-dir"),
        ("ignored", "-arch -framework -install_name -rpath -aux-info -dumpdir -dumpbase -J"),
    ),
    rewrites={
        "-Xarch_(?:sm_|gfx|nvptx|amdgcn).*": "-Xarch_device",
        "-Xarch_.*": "-Xarch_host",
        "--offload-new-driver": "--no-cuda-include-ptx=all",
    },
    prefixes=rows(
        ("optimize", "-O"),
        ("define", "-D"),
        ("undefine", "-U"),
        ("to-linker", "-Wl,"),
        ("to-preprocessor", "-Wp,"),
        ("no-output", "-print- --print- --help="),
        ("instrument", "-fsanitize= -fsanitize-coverage= -finstrument-function-entry-bare"),
        ("ignored", "-finstrument-functions-exclude"),
        ("instrument", "-fprofile-generate -fprofile-instr-generate -fcs-profile-generate"),
        ("instrument", "-finstrument-functions -fmemory-profile"),
        ("no-instrument", "-fno-sanitize= -fno-sanitize-coverage= -fno-instrument-functions"),
        ("no-instrument", "-fno-profile-generate -fno-profile-instr-generate -fno-memory-profile"),
        ("ignored", "-fdiagnostics- -fno-diagnostics- -fmessage-length -fmax-errors -ferror-limit"),
        ("ignored", "-fdebug- -fmacro-prefix-map -frecord- -fvar-tracking"),
        ("ignored", "-fsanitize- -fno-sanitize- -fuse-ld -frandom-seed -fopt-info -ftime-"),
        ("ignored", "-fdeps- -fmodule-mapper -fstack-usage -ftemplate-backtrace -object"),
        ("ignored", "-I -L -l -W"),
        ("code", "-f -m -std="),
        ("output", "-o"),
        ("language", "-x"),
    ),
)

GCC = _GCC_AND_CLANG.extended(
    rewrites={
        "--debug=(.*)": r"-g\1",
        "-gno-(?:dwarf|gdb|stabs.?)": "-g",  # gcc ignores the "no-"
        "--((?:no-)?(?:omit-frame-pointer|profile-.*|instrument-.*|sanitize.*|lto))": r"-f\1",
    }
)

CLANG = _GCC_AND_CLANG.extended(
    rows(("debug-info", "-gdwarf32 -gdwarf64 -ginline-line-tables -gno-inline-line-tables")),
    rewrites={"--debug=.*": "-g"},
)

# What -Xclang reaches.
CLANG_FRONTEND = OptionTable(
    switches=rows(
        ("frame-pointers", "-mframe-pointer=all -mframe-pointer=non-leaf -mdisable-fp-elim"),
        ("no-frame-pointers", "-mframe-pointer=none -mframe-pointer=reserved"),
    ),
    valued={},
    prefixes=rows(("optimize", "-O"), ("debug-info", "-debug-info-kind="), ("ignored", "-")),
)

# What nvcc does not know, it forwards to the host compiler (or refuses, which builds nothing).
NVCC = OptionTable(
    switches=rows(
        ("no-link", "-c --compile -dc --device-c -dw --device-w -lib --lib -cuda --cuda"),
        ("no-output", "-E --preprocess -M --generate-dependencies -MM -V --version -h --help"),
        ("no-output", "-dryrun --dryrun -arch-ls --list-gpu-arch -code-ls --list-gpu-code"),
        ("device-only", "-ptx --ptx -cubin --cubin -fatbin --fatbin -optix-ir --optix-ir"),
        ("device-only", "-ltoir --ltoir"),
        ("no-output", "-fdevice-syntax-only --fdevice-syntax-only -clean --clean-targets"),
        ("no-output", "--generate-nonsystem-dependencies"),
        ("partial-link", "-r --relocatable-link"),
        ("device-link", "-dlink --device-link"),
        ("debug-info", "-g --debug"),
        ("instrument", "-pg --profile"),
        ("lineinfo", "-lineinfo --generate-line-info"),
        ("device-debug", "-G --device-debug"),
        ("code", "-use_fast_math --use_fast_math -dlto --dlink-time-opt -restrict --restrict"),
        ("code", "-extra-device-vectorization --extra-device-vectorization"),
        ("ignored", "-forward-unknown-to-host-compiler -forward-unknown-to-host-linker"),
        ("ignored", "-forward-unknown-opts -m64"),
    ),
    valued=rows(
        ("output", "-o --output-file"),
        ("language", "-x --x"),
        ("options-file", "-optf --options-file"),
        ("optimize", "-O --optimize"),
        ("define", "-D --define-macro"),
        ("undefine", "-U --undefine-macro"),
        ("device-optimize", "-dopt --dopt"),
        ("fast-compile", "-Ofc --Ofast-compile"),
        ("arch", "-arch --gpu-architecture"),
        ("gpu-code", "-code --gpu-code"),
        ("gencode", "-gencode --generate-code"),
        ("host-compiler", "-ccbin --compiler-bindir"),
        ("to-host", "-Xcompiler --compiler-options"),
        ("to-ptxas", "-Xptxas --ptxas-options"),
        ("to-linker", "-Xlinker --linker-options"),
        ("code", "-maxrregcount --maxrregcount -ftz --ftz -fmad --fmad -std --std"),
        ("code", "-prec-div --prec-div -prec-sqrt --prec-sqrt -rdc --relocatable-device-code"),
        ("code", "-default-stream --default-stream"),
        ("ignored", "-I --include-path -L --library-path -l --library -isystem --system-include"),
        ("ignored", "-include --pre-include -odir --output-directory"),
        ("ignored", "-MF --dependency-output -MT --dependency-target-name -t --threads -m"),
        ("ignored", "-Xfatbin --fatbin-options -Xnvlink --nvlink-options -Xcudafe -Xcicc"),
        ("ignored", "-Xarchive --archive-options -cudart --cudart -Werror --Werror --machine"),
        ("ignored", "-diag-suppress --diag-suppress -keep-dir --keep-dir -e --entries"),
        ("ignored", "-compress-mode --compress-mode -split-compile --split-compile"),
    ),
    prefixes=rows(("optimize", "-O"), ("define", "-D"), ("undefine", "-U"), ("ignored", "-I -L")),
    at_files=False,
)

# Kokkos's nvcc_wrapper takes gcc's command line, and compiles C++ files as CUDA.
NVCC_WRAPPER = NVCC.extended(rows(("optimize", "-O"), ("host-only", "--host-only")))

PTXAS = OptionTable(
    switches=rows(
        ("no-output", "-h --help -V --version"),
        ("device-debug", "-g --device-debug"),
        ("lineinfo", "-lineinfo --generate-line-info"),
        ("no-lineinfo", "-suppress-debug-info --suppress-debug-info"),
    ),
    valued=rows(
        ("output", "-o --output-file"),
        ("options-file", "-optf --options-file"),
        ("gpu-code", "-arch --gpu-name"),
        ("optimize", "-O --opt-level"),
        ("fast-compile", "-Ofc --Ofast-compile"),
        ("code", "-maxrregcount --maxrregcount -dlcm --def-load-cache -dscm --def-store-cache"),
        ("code", "-fmad --fmad -allow-expensive-optimizations --allow-expensive-optimizations"),
    ),
    prefixes=rows(("optimize", "-O")),
    at_files=False,
)

# GNU ld, gold, lld and mold.
LINKER = OptionTable(
    switches=rows(
        ("strip-all", "-s --strip-all -z=nosectionheader"),
        ("strip-debug", "-S --strip-debug"),
        ("strip-locals", "-x --discard-all"),
        ("keep-locals", "-X --discard-locals --discard-none"),
        ("build-id", "--build-id --no-build-id"),
        ("partial-link", "-r -i -Ur --relocatable"),
        ("no-output", "--version --help --target-help"),
    ),
    valued=rows(
        ("output", "-o --output"),
        ("raw-output", "--oformat"),
        ("strip-all", "--retain-symbols-file"),
        ("two-words", "-z"),
        ("ignored", "-rpath --rpath -rpath-link -soname --soname -h -Map -T --script -u -e"),
        ("ignored", "-O -y -Y -a -A -b -c -f -F -G -I -P"),
        ("ignored", "-L -l -m -R --version-script --dynamic-linker --defsym --wrap -plugin-opt"),
    ),
    rewrites={
        "-z=.*": "",
        # A long option may have one dash, and may be cut short. Short ones may share a dash.
        "-((?:strip|discard|retain|(?:no-)?build|oformat).*)": r"--\1",
        "--strip-al?": "--strip-all",
        "--strip-de(?:bu?)?": "--strip-debug",
        "--discard-al?": "--discard-all",
        "-([sSxX])([sSxX]+)": r"-\1 -\2",
    },
    prefixes=rows(("build-id", "--build-id=")),
)
