"""Real builds, each with the verdicts that its flags call for."""

import pytest

from buildaudit.binary.elf.functions import SAMPLE_ABOVE
from tests.binary import writers
from tests.binary.builds import (
    ARM_CLANG,
    ARM_GCC,
    KEEP,
    OMIT,
    PROGRAM,
    artifact,
    built,
    host,
    read_data,
    sh,
)

COMPILERS = ["gcc", "clang", ARM_GCC, ARM_CLANG]
LEAVES = "-momit-leaf-frame-pointer"


@pytest.mark.parametrize(
    ("command", "frame_pointers", "optimized"),
    [
        *(
            (f"{cc} {level}", "absent", True)
            for cc in COMPILERS[:2]
            for level in ("-O2", "-O3", "-Os")
        ),
        *((f"{cc} -O2", "kept", True) for cc in COMPILERS[2:]),
        *((f"{cc} -O2 {KEEP}", "kept", True) for cc in COMPILERS),
        *((f"{cc} -O2 {KEEP} {LEAVES}", "kept", True) for cc in COMPILERS),
        *((f"{cc} -O2 {KEEP} -mno-omit-leaf-frame-pointer", "kept", True) for cc in COMPILERS[2:]),
        *((f"{cc} -O2 {OMIT}", "absent", True) for cc in COMPILERS[2:]),
        *((f"{cc} -O0", "kept", False) for cc in COMPILERS),
        *((f"{cc} -O0 {OMIT}", "absent", False) for cc in COMPILERS),
        *((f"gcc {level} {KEEP}", "kept", True) for level in ("-O1", "-Og", "-O3", "-O2 -flto")),
        ("gcc -O2 -flto", "absent", True),
        (f"clang -O2 -flto -fuse-ld=lld {KEEP}", "kept", True),
        ("gcc -O0 -fcf-protection -fstack-protector-all", "kept", False),
        (f"gcc -O2 {KEEP} -mstackrealign -fuse-ld=gold", "kept", True),
        ("gcc -O2 -fno-plt", "absent", True),
        (f"{ARM_GCC} -O2 -mbranch-protection=standard", "kept", True),
    ],
)
def test_the_code_tells_with_or_without_symbols(tmp_path, command, frame_pointers, optimized):
    sh(tmp_path, f"{command} {PROGRAM} -o out", "llvm-strip out -o stripped")
    for name in ("out", "stripped"):
        facts = artifact(tmp_path / name)
        assert (facts.host.frame_pointers, facts.host.optimized) == (frame_pointers, optimized)
        assert (facts.host.symbols, facts.host.lines, facts.unknowns) == (name == "out", False, ())


@pytest.mark.parametrize("compiler", ["gcc", "clang", ARM_GCC, "clang --target=aarch64-linux-gnu"])
@pytest.mark.parametrize("flags", ["-g", "-gdwarf-4 -ffunction-sections", "-g -gz"])
def test_objects(tmp_path, compiler, flags):
    kept = built(tmp_path, f"{compiler} -c -O2 {KEEP} {flags} main.c")
    assert (kept.kind, kept.frame_pointers, kept.line_coverage) == ("object", "kept", 1)
    absent = built(tmp_path, f"{compiler} -c -O2 {OMIT} {flags} main.c")
    assert (absent.frame_pointers, absent.without_frame_pointers) == ("absent", ("main.c",))


@pytest.mark.parametrize(
    "command",
    [
        "gcc -g1",
        "gcc -g -flto",
        "gcc -g -gz",
        "clang -gline-tables-only",
        "clang -g -fdebug-types-section",
        "gcc -g -ffunction-sections -Wl,--gc-sections",
    ],
)
def test_any_line_tables_will_do(tmp_path, command):
    facts = built(tmp_path, f"{command} -O2 {PROGRAM}")
    assert (facts.lines, facts.line_coverage, facts.optimized) == (True, 1, True)


def test_names_and_lines_are_told_apart(tmp_path):
    for strip, symbols in (
        ("--strip-debug", True),
        ("--strip-unneeded", False),
        ("--discard-all", False),
    ):
        facts = built(tmp_path, f"gcc -O2 -g {PROGRAM}", f"strip {strip} out")
        assert (facts.symbols, facts.lines) == (symbols, False), strip
    assert built(tmp_path, f"gcc -O2 -g -Wl,-x {PROGRAM}").symbols is False


def test_one_object_with_other_flags_is_named(tmp_path):
    sound = f"gcc -O2 -g {KEEP} main.c leaf.c work.o"
    sh(tmp_path, "gcc -c -O2 -g work.c")
    mixed = built(tmp_path, sound)
    assert (mixed.frame_pointers, mixed.without_frame_pointers) == ("mixed", ("work.c",))
    by_symbols = built(tmp_path, sound, "objcopy -R .debug_* out")
    assert by_symbols.without_frame_pointers == ("work.c", "work")
    sh(tmp_path, "gcc -c -g work.c")
    slow = built(tmp_path, sound)
    assert (slow.optimized, slow.unoptimized_sources) == (False, ("work.c",))
    sh(tmp_path, "gcc -c -O2 main.c")
    partial = built(tmp_path, "gcc -O2 -g main.o work.c leaf.c")
    assert partial.lines is False
    assert 0 < partial.line_coverage < 1
    assert set(partial.without_lines) == {"main.c", "main", "twice"}


@pytest.mark.parametrize(
    ("command", "optimized"),
    [
        ("gcc -g -O3 -O0", False),
        ("gcc -g -O0 -O1", True),
        ("gcc -g -O2 -gno-record-gcc-switches", True),
        ("gcc -g -gno-record-gcc-switches", False),
        ("clang -g -grecord-command-line", False),
        ("clang -g -grecord-command-line -O2", True),
    ],
)
def test_recorded_optimisation(tmp_path, command, optimized):
    assert built(tmp_path, f"{command} {PROGRAM}").optimized is optimized


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-Og", "-O2"])
@pytest.mark.parametrize(
    "body",
    [
        'printf("hello %d", 3);',
        "int n = 0; use(&n); return n;",
        "int n = 1; if (use(&n)) return 3; return use(&n) + 1;",
        "int sum = 0; for (int i = 0; i < 99; i++) sum += use(0); return sum;",
        "volatile int n = 0; while (n < 9) n++; return use(0) + 1;",
    ],
)
def test_a_lone_main_with_no_arguments(tmp_path, compiler, level, body):
    source = f"int printf(const char *, ...), use(int *); int main(void) {{ {body} }}"
    (tmp_path / "lone.c").write_text(source)
    facts = built(tmp_path, f"{compiler} -c {level} {KEEP} lone.c")
    if level != "-O0":
        assert facts.optimized is not False
    else:
        assert facts.optimized in ((False, None) if "volatile" in body else (False,))


@pytest.mark.parametrize("compiler", ["gcc", "clang", ARM_GCC, "clang --target=aarch64-linux-gnu"])
def test_a_volatile_counter_is_not_unoptimised_code(tmp_path, compiler):
    (tmp_path / "spin.c").write_text("void spin(void) { for (volatile int n = 0; n < 99; n++); }")
    assert built(tmp_path, f"{compiler} -c -O2 {KEEP} spin.c").optimized is not False


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_nor_is_a_volatile_copy_of_an_argument(tmp_path, compiler):
    main = 'int main(int count) { volatile int n = count; printf("%d", n); }'
    (tmp_path / "copy.c").write_text(f"int printf(const char *, ...); {main}")
    assert built(tmp_path, f"{compiler} -O2 {KEEP} copy.c").optimized is True


def test_lto_is_judged_by_its_code_and_not_by_the_links_flags(tmp_path):
    sh(tmp_path, f"gcc -c -g -flto -O0 {PROGRAM}")
    assert built(tmp_path, "gcc -g -flto -O2 main.o work.o leaf.o").optimized is False
    sh(tmp_path, f"gcc -c -flto -O2 {PROGRAM}")
    assert built(tmp_path, f"gcc -flto -O2 {KEEP} main.o work.o leaf.o").frame_pointers == "absent"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_lto_object_is_unknown(tmp_path, compiler):
    sh(tmp_path, f"{compiler} -c -flto -O2 main.c")
    (unknown,) = artifact(tmp_path / "main.o").unknowns
    assert "made at link time" in unknown.reason


def test_recorded_command_lines_survive_stripping(tmp_path):
    facts = built(tmp_path, f"gcc -O3 -frecord-gcc-switches -s {PROGRAM}")
    assert [flags for flags in facts.recorded_flags if " -O3" in flags]


def test_functions_that_cannot_tell_give_no_verdict(tmp_path):
    (tmp_path / "vla.c").write_text("int use(char *); int vla(int n) { char b[n]; return use(b); }")
    sh(tmp_path, "gcc -O2 -shared -fPIC leaf.c vla.c -o out")
    facts = artifact(tmp_path / "out")
    assert facts.host.frame_pointers is None
    assert "frame pointers" in facts.unknowns[0].reason


def test_without_unwind_tables(tmp_path):
    bare = f"gcc -O2 {KEEP} -fno-asynchronous-unwind-tables {PROGRAM}"
    for flags in ("", "-s"):
        facts = built(tmp_path, f"{bare} {flags}")
        assert (facts.has_code, facts.frame_pointers, facts.lines) == (True, None, False)
        assert artifact(tmp_path / "out").unknowns
    assert built(tmp_path, f"{bare} -g -gno-record-gcc-switches").frame_pointers == "kept"


def test_without_a_section_table(tmp_path):
    facts = built(tmp_path, f"gcc -O2 {PROGRAM}", "llvm-objcopy --strip-sections out")
    assert (facts.symbols, facts.frame_pointers) == (False, "absent")
    assert facts.build_id


@pytest.mark.parametrize("compiler", ["gcc", ARM_GCC])
def test_a_library_of_data_has_no_code(tmp_path, compiler):
    (tmp_path / "data.c").write_text("const int table[1000] = {1};")
    for flags in ("", "-s"):
        assert not built(tmp_path, f"{compiler} -shared {flags} data.c").has_code
    assert built(tmp_path, f"{compiler} -O2 -shared -s leaf.c").has_code


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ("-pie -fPIE", "executable"),
        ("-no-pie", "executable"),
        ("-static-pie", "executable"),
        ("-shared -fPIC", "shared-library"),
    ],
)
def test_kinds(tmp_path, flags, kind):
    facts = built(tmp_path, f"gcc {flags} -Wl,--build-id=none {PROGRAM}")
    assert (facts.kind, facts.machine, facts.build_id) == (kind, "x86-64", None)
    assert sum(size for _, size in facts.sizes) == (tmp_path / "out").stat().st_size


@pytest.mark.parametrize(
    ("target", "machine"), [("i386", "x86"), ("armv7", "arm"), ("powerpc", "powerpc")]
)
def test_other_machines_get_what_can_be_said(tmp_path, target, machine):
    clang = f"clang --target={target}-linux-gnu -O2"
    link = f"{clang} -shared -fPIC -nostdlib -fuse-ld=lld {PROGRAM}"
    facts = built(tmp_path, f"{link} -g -grecord-command-line {KEEP}")
    assert (facts.machine, facts.symbols, facts.lines) == (machine, True, True)
    assert (facts.frame_pointers, facts.optimized) == ("kept", True)
    facts = built(tmp_path, f"{link} -s")
    assert (facts.symbols, facts.lines, facts.frame_pointers) == (False, False, None)
    assert built(tmp_path, f"{clang} -c -g main.c").lines is True
    assert built(tmp_path, f"{clang} -c main.c").lines is False


def test_a_rare_machine_is_named(tmp_path):
    (found,) = read_data(tmp_path, writers.library(machine=4)).artifacts
    assert found.host.machine == "68k"


def test_a_sample_says_so_and_the_full_walk_finds_what_it_misses(tmp_path):
    keeps = [True] * (SAMPLE_ABOVE * 2)
    keeps[11:19] = [False] * 8
    (sampled,) = read_data(tmp_path, writers.library(keeps)).artifacts
    assert sampled.host.frame_pointers == "kept"
    assert "sample" in sampled.sampling[0]
    assert artifact(tmp_path / "input") == sampled
    walked = artifact(tmp_path / "input", full=True)
    assert (walked.host.frame_pointers, walked.sampling) == ("mixed", ())
    assert walked.host.without_frame_pointers == ("unit.c",)


def test_layout_is_kept_only_on_request(tmp_path):
    assert built(tmp_path, f"gcc {PROGRAM}", "objcopy -O binary -j .text out text").layout == ()
    code = {section.name: section.code for section in host(tmp_path / "out", code=True).layout}
    assert (code[".text"], code[".rodata"]) == ((tmp_path / "text").read_bytes(), None)


@pytest.mark.parametrize(
    ("section", "cause"), [(".debug_info", "DWARF"), (".eh_frame", "unwind table")]
)
def test_damaged_tables_are_errors(tmp_path, section, cause):
    sections = [writers.text([True]), writers.eh_frame([True]), *writers.dwarf(16)]
    damaged = [s._replace(data=s.data[:-3]) if s.name == section else s for s in sections]
    (error,) = read_data(tmp_path, writers.elf(damaged)).errors
    assert cause in error.cause
