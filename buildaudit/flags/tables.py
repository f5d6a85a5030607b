"""The options of each tool: how they are spelt, whether they take a value, and what they mean."""

from typing import Literal

Meaning = Literal[
    "input",  # not an option: a file
    "unknown-text",  # unknown text that could hold any flag
    "unlisted",  # an option that the table does not know
    "ignored",
    "output",
    "language",
    "options-file",
    "no-output",  # preprocesses, or prints something
    "no-link",
    "device-only",
    "device-link",
    "partial-link",
    "optimize",
    "debug-info",
    "no-debug-info",
    "frame-pointers",
    "no-frame-pointers",
    "instrument",
    "no-instrument",
    "define",
    "undefine",
    "target",
    "code",  # any other option that changes the machine code
    "lineinfo",
    "no-lineinfo",
    "device-debug",
    "device-optimize",
    "fast-compile",
    "arch",
    "gpu-code",
    "gencode",
    "offload-arch",
    "strip-all",
    "strip-debug",
    "build-id",
    "to-host",
    "to-device",
    "to-ptxas",
    "to-linker",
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
        at_files: bool = True,
        clusters: bool = False,
    ) -> None:
        self.switches = switches  # no value
        self.valued = valued  # the value is the next word, or follows "="
        self.prefixes = prefixes  # the value is the rest of the word; the first match wins
        self.at_files = at_files  # "@file" is a response file
        self.clusters = clusters  # "-sv" is "-s -v"


def _rows(*rows: tuple[Meaning, str]) -> dict[str, Meaning]:
    return {spelling: meaning for meaning, spellings in rows for spelling in spellings.split()}


# gcc, clang and hipcc share one table: no spelling that matters here means two things.
GCC = OptionTable(
    switches=_rows(
        ("no-link", "-c -S --compile --assemble"),
        ("no-output", "-E -M -MM --preprocess -fsyntax-only --version --help -### --analyze"),
        ("no-output", "-dumpversion -dumpfullversion -dumpmachine -dumpspecs"),
        ("device-only", "--cuda-device-only --offload-device-only --genco"),
        ("partial-link", "-r"),
        ("optimize", "--optimize"),
        ("debug-info", "-g -g1 -g2 -g3 -ggdb -ggdb1 -ggdb2 -ggdb3 --debug -gfull -glldb -gmlt"),
        ("debug-info", "-gline-tables-only -gline-directives-only -gdwarf"),
        ("debug-info", "-gdwarf-2 -gdwarf-3 -gdwarf-4 -gdwarf-5"),
        ("no-debug-info", "-g0 -ggdb0"),
        ("frame-pointers", "-fno-omit-frame-pointer"),
        ("no-frame-pointers", "-fomit-frame-pointer"),
        ("instrument", "-p -pg --coverage -coverage -fprofile-arcs -finstrument-functions"),
        ("device-debug", "--cuda-noopt-device-debug"),
        ("device-optimize", "--no-cuda-noopt-device-debug"),
        ("strip-all", "-s"),
        ("ignored", "-mno-omit-leaf-frame-pointer -momit-leaf-frame-pointer -ftest-coverage"),
        ("ignored", "-fasynchronous-unwind-tables -funwind-tables -fcoverage-mapping"),
        ("ignored", "-fcolor-diagnostics -fno-color-diagnostics -fstandalone-debug"),
    ),
    valued=_rows(
        ("output", "-o --output"),
        ("language", "-x --language"),
        ("define", "-D --define-macro"),
        ("undefine", "-U --undefine-macro"),
        ("optimize", "--optimize"),
        ("target", "-target --target"),
        ("code", "--param -mllvm --std"),
        ("offload-arch", "--offload-arch --cuda-gpu-arch --amdgpu-target"),
        ("to-host", "-Xarch_host"),
        ("to-device", "-Xarch_device"),
        ("to-ptxas", "-Xcuda-ptxas"),
        ("to-linker", "-Xlinker --for-linker"),
        ("ignored", "-I -L -l -B -F -T -u -e -z -MF -MT -MQ -MJ -include -imacros -isystem"),
        ("ignored", "-iquote -idirafter -iprefix -iwithprefix -isysroot --sysroot -include-pch"),
        ("ignored", "-Xassembler -Xpreprocessor -Xclang -Xcuda-fatbinary -Xoffload-linker"),
        ("ignored", "-arch -framework -install_name -rpath -aux-info -dumpdir -dumpbase -J"),
    ),
    prefixes=_rows(
        ("optimize", "-O"),
        ("define", "-D"),
        ("undefine", "-U"),
        ("to-linker", "-Wl,"),
        ("no-output", "-print- --print-"),
        ("instrument", "-fsanitize= -fprofile-generate -fprofile-instr-generate"),
        ("instrument", "-fcs-profile-generate"),
        ("no-instrument", "-fno-sanitize="),
        ("ignored", "-fdiagnostics- -fno-diagnostics- -fmessage-length -fmax-errors -ferror-limit"),
        ("ignored", "-fdebug- -ffile-prefix-map -fmacro-prefix-map -frecord- -fvar-tracking"),
        ("ignored", "-fsanitize- -fno-sanitize- -fuse-ld -frandom-seed -fopt-info -ftime-"),
        ("ignored", "-fdeps- -fmodule-mapper -fstack-usage -ftemplate-backtrace -object"),
        ("ignored", "-I -L -l -W"),
        ("code", "-f -m -std="),
        ("output", "-o"),
        ("language", "-x"),
    ),
)

# What nvcc does not know, it forwards to the host compiler (or refuses, which builds nothing).
NVCC = OptionTable(
    switches=_rows(
        ("no-link", "-c --compile -dc --device-c -dw --device-w -lib --lib -cuda --cuda"),
        ("no-output", "-E --preprocess -M --generate-dependencies -MM -V --version -h --help"),
        ("no-output", "-dryrun --dryrun -arch-ls --list-gpu-arch -code-ls --list-gpu-code"),
        ("device-only", "-ptx --ptx -cubin --cubin -fatbin --fatbin -optix-ir --optix-ir"),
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
    valued=_rows(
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
        ("to-host", "-Xcompiler --compiler-options"),
        ("to-ptxas", "-Xptxas --ptxas-options"),
        ("to-linker", "-Xlinker --linker-options"),
        ("code", "-maxrregcount --maxrregcount -ftz --ftz -fmad --fmad -std --std"),
        ("code", "-prec-div --prec-div -prec-sqrt --prec-sqrt -rdc --relocatable-device-code"),
        ("code", "-default-stream --default-stream"),
        ("ignored", "-I --include-path -L --library-path -l --library -isystem --system-include"),
        ("ignored", "-include --pre-include -ccbin --compiler-bindir -odir --output-directory"),
        ("ignored", "-MF --dependency-output -MT --dependency-target-name -t --threads -m"),
        ("ignored", "-Xfatbin --fatbin-options -Xnvlink --nvlink-options -Xcudafe -Xcicc"),
        ("ignored", "-Xarchive --archive-options -cudart --cudart -Werror --Werror --machine"),
        ("ignored", "-diag-suppress --diag-suppress -keep-dir --keep-dir -e --entries"),
        ("ignored", "-compress-mode --compress-mode -split-compile --split-compile"),
    ),
    prefixes=_rows(("optimize", "-O"), ("define", "-D"), ("undefine", "-U"), ("ignored", "-I -L")),
    at_files=False,
)

PTXAS = OptionTable(
    switches=_rows(
        ("device-debug", "-g --device-debug"),
        ("lineinfo", "-lineinfo --generate-line-info"),
        ("no-lineinfo", "-suppress-debug-info --suppress-debug-info"),
    ),
    valued=_rows(
        ("optimize", "-O --opt-level"),
        ("fast-compile", "-Ofc --Ofast-compile"),
        ("code", "-maxrregcount --maxrregcount -dlcm --def-load-cache -dscm --def-store-cache"),
        ("code", "-fmad --fmad -allow-expensive-optimizations --allow-expensive-optimizations"),
    ),
    prefixes=_rows(("optimize", "-O")),
    at_files=False,
)

# GNU ld, gold, lld and mold.
LINKER = OptionTable(
    switches=_rows(
        ("strip-all", "-s --strip-all -strip-all"),
        ("strip-debug", "-S --strip-debug -strip-debug"),
        ("build-id", "--build-id -build-id --no-build-id"),
        ("partial-link", "-r -i --relocatable"),
        ("no-output", "--version --help"),
    ),
    valued=_rows(
        ("output", "-o --output"),
        ("ignored", "-rpath --rpath -rpath-link -soname --soname -h -Map -T --script -z -u -e"),
        ("ignored", "-L -l -m -R --version-script --dynamic-linker --defsym --wrap -plugin-opt"),
    ),
    prefixes=_rows(("build-id", "--build-id= -build-id=")),
)

_SECTIONS = _rows(
    ("remove-section", "-R --remove-section"),
    ("selective", "-N --strip-symbol --strip-symbols"),
    ("ignored", "-K --keep-symbol --keep-symbols --keep-section -I --input-target -F --target"),
)

STRIP = OptionTable(
    switches=_rows(
        ("strip-all", "-s --strip-all --strip-all-gnu --strip-unneeded --strip-sections"),
        ("strip-all", "-x --discard-all"),
        ("strip-debug", "-g -S -d --strip-debug"),
        ("keep-debug", "--only-keep-debug"),
        ("selective", "--strip-dwo -X --discard-locals"),
        ("no-output", "-V --version --help --info"),
    ),
    valued=_SECTIONS | _rows(("output", "-o"), ("debug-output", "-f"), ("ignored", "-O")),
    prefixes=_rows(("output", "-o"), ("remove-section", "-R")),
    clusters=True,
)

OBJCOPY = OptionTable(
    switches=_rows(
        ("strip-all", "-S --strip-all --strip-all-gnu --strip-unneeded --strip-sections"),
        ("strip-all", "-x --discard-all"),
        ("strip-debug", "-g --strip-debug"),
        ("keep-debug", "--only-keep-debug"),
        ("no-output", "-V --version --help --info"),
    ),
    valued=_SECTIONS
    | _rows(
        ("raw-output", "-O --output-target"),
        ("ignored", "--add-gnu-debuglink --add-section --rename-section --set-section-flags -B"),
        ("ignored", "-j --only-section -G --keep-global-symbol --keep-global-symbols -L -W"),
        ("ignored", "--redefine-sym --redefine-syms --prefix-symbols --localize-symbols"),
    ),
    prefixes=_rows(("raw-output", "-O"), ("remove-section", "-R")),
    clusters=True,
)

INSTALL = OptionTable(
    switches=_rows(("strip-all", "-s --strip"), ("no-output", "-d --directory")),
    valued=_rows(
        ("directory", "-t --target-directory"),
        ("ignored", "-m --mode -o --owner -g --group -S --suffix"),
        ("selective", "--strip-program"),
    ),
    prefixes=_rows(("ignored", "-m -o -g")),
    at_files=False,
    clusters=True,
)

COPY = OptionTable({}, _rows(("directory", "-t --target-directory")), {}, at_files=False)
