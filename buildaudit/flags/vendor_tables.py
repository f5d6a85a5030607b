"""The options of the compilers that are neither gcc, clang nor nvcc."""

from buildaudit.flags.tables import CLANG, GCC, OptionTable, rows

# icx, icpx and ifx, and the classic icc, icpc and ifort.
INTEL = CLANG.extended(
    switches=rows(("debug-info", "-debug"), ("frame-pointers", "-fp"), ("code", "-ipo -ip")),
    valued=rows(("ignored", "-module -diag-disable -Xs"), ("code", "-fp-model")),
    prefixes=rows(("instrument", "-prof-gen"), ("code", "-ax -qopenmp -qopt-zmm")),
    rewrites={"-fast": "-O3 -ipo", "-x([A-Z].*|host)": r"-march=\1", "-debug=(?!none).*": "-g"},
)

# nvc, nvc++ and nvfortran, and their older PGI names.
NVHPC = GCC.extended(
    switches=rows(
        ("frame-pointers", "-Mframe"),
        ("no-frame-pointers", "-Mnoframe"),
        ("debug-info", "-gopt"),
        ("offload", "-acc -cuda -stdpar -Mcuda"),
        ("lineinfo", "-gpu=lineinfo"),
        ("no-lineinfo", "-gpu=nolineinfo"),
        ("device-debug", "-gpu=debug"),
        ("device-optimize", "-gpu=nodebug"),
        ("no-output", "-V -dryrun -help"),
    ),
    valued=rows(("ignored", "-module"), ("target", "-tp")),
    prefixes=rows(
        ("gpu-code", "-gpu=cc"),
        ("maybe-lineinfo", "-Minfo"),
        ("ignored", "-MD -MMD -MP -Minform"),
        ("code", "-gpu= -M"),
    ),
    rewrites={
        "-fast(?:sse)?": "-O2 -Mnoframe -Mvect",
        "-gpu=([^,]*),(.*)": r"-gpu=\1 -gpu=\2",
        "-gpu=sm_(.*)": r"-gpu=cc\1",
        "(?:-ta=(?:tesla|nvidia)|-Mcuda)[:=](.*)": r"-cuda -gpu=\1",
        "-ta=(?:tesla|nvidia)|-(?:acc|mp|stdpar|target)=.*gpu.*|-cuda=.*": "-cuda",
        "-acc=(?!.*(?:host|multicore)).*": "-acc",
    },
)

# Cray's Fortran compiler, and the `ftn` wrapper, which may also run gfortran, ifx or nvfortran.
CRAY = GCC.extended(
    switches=rows(("debug-info", "-G0 -G1 -G2 -Gfast"), ("frame-pointers", "-Mframe")),
    valued=rows(("two-words", "-s -G -O"), ("code", "-h -d -N -K"), ("ignored", "-p")),
    rewrites={
        "-s=(?:real|integer|default|float|byte|word).*": "",  # a size of types, and no strip
        "-s=(.*)": r"-Wl,-s \1",
        "-G=(.*)": r"-G\1",
        "-O=([0-3]).*": r"-O\1",
        "-O=([a-z]\\w*[0-9](?:,.*)?)": r"-h=\1",  # -O ipa3, -O vector2
        "-O=(.*)": r"-O1 \1",
        "-O((?!fast)[a-z]{2}.*)": r"-h=\1",
    },
)

RUSTC = OptionTable(
    switches=rows(
        ("optimize", "-O"),
        ("debug-info", "-g"),
        ("no-debug-info", "-Cdebuginfo=0 -Cdebuginfo=none"),
        ("no-frame-pointers", "-Cforce-frame-pointers=no"),
        ("strip-all", "-Cstrip=symbols"),
        ("strip-debug", "-Cstrip=debuginfo"),
        ("no-strip", "-Cstrip=none"),
        ("no-instrument", "-Cinstrument-coverage=no"),
        ("no-output", "-V -vV -Vv --version -h --help"),
    ),
    valued=rows(
        ("two-words", "-C --codegen -Z"),
        ("output", "-o"),
        ("crate-type", "--crate-type"),
        ("emit", "--emit"),
        ("target", "--target"),
        ("define", "--cfg"),
        ("no-output", "--print --explain"),
        ("to-link-driver", "-Clink-arg -Clink-args"),
        ("ignored", "--crate-name --edition --out-dir --extern -L -l --cap-lints --check-cfg"),
        ("ignored", "-A -W -D -F --allow --warn --deny --forbid --force-warn --error-format"),
        ("ignored", "--json --color --sysroot --diagnostic-width --remap-path-prefix"),
    ),
    rewrites={
        "(?:-C|--codegen)=(.*)": r"-C\1",
        "-Z=(.*)": r"-Z\1",
        "(-C[a-z-]*)_(.*)": r"\1-\2",
        "(-Cforce-frame-pointers|-Cinstrument-coverage)=(?:n|off|false)": r"\1=no",
    },
    prefixes=rows(
        ("optimize", "-Copt-level="),
        ("debug-info", "-Cdebuginfo="),
        ("frame-pointers", "-Cforce-frame-pointers"),
        ("instrument", "-Cinstrument-coverage -Cprofile-generate -Zsanitizer="),
        # Where the debug info goes, and names that differ between any two builds.
        ("ignored", "-Csplit-debuginfo -Cmetadata -Cextra-filename -Cincremental -Clinker"),
        ("ignored", "-Cembed-bitcode -Cdwarf-version"),
        ("code", "-C -Z"),
    ),
)
