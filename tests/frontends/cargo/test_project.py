"""Cargo's manifests, config and build scripts. test_real_cargo.py compares them with cargo."""

import pytest

from buildaudit.api import check
from tests.frontends.python.scripts import lines_of
from tests.support import write_tree

PACKAGE = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
STRIPS = "[profile.release]\nstrip = true\n"
PROFILING = '[profile.profiling]\ninherits = "release"\ndebug = true\n'
FRAME_POINTERS = 'rustflags = ["-C", "force-frame-pointers=yes"]'


def audit(root, manifest="", files=None, **options):
    return check(write_tree(root, {"Cargo.toml": PACKAGE + manifest, **(files or {})}), **options)


@pytest.mark.parametrize(
    ("source", "library", "is_stripped"),
    [
        ("main.rs", "", True),
        ("lib.rs", '[lib]\ncrate-type = ["cdylib"]\n', True),
        ("lib.rs", "", False),
    ],
)
def test_strip_acts_on_what_is_linked(tmp_path, source, library, is_stripped):
    report = audit(tmp_path, library + STRIPS, {f"src/{source}": ""})
    assert lines_of(report, "stripped") == ["strip = true"] * is_stripped


@pytest.mark.parametrize(("own", "lines"), [("strip = false", []), ("", ["strip = true"])])
def test_a_profiling_profile_makes_up_for_strip_only_if_it_keeps_symbols(tmp_path, own, lines):
    report = audit(tmp_path, STRIPS + PROFILING + own)
    assert (lines_of(report, "stripped"), report.exit_status) == (lines, len(lines))


def test_a_workspace_has_the_roots_profiles_and_one_finding(tmp_path):
    files = {
        "Cargo.toml": f'[workspace]\nmembers = ["crates/*"]\n{STRIPS}',
        "crates/a/Cargo.toml": PACKAGE + "[profile.release]\nstrip = false\ndebug = true",
        "crates/b/Cargo.toml": PACKAGE.replace("app", "b"),
    }
    report = check(write_tree(tmp_path, files))
    [stripped] = [finding for finding in report.findings if finding.rule == "stripped"]
    assert (stripped.source, stripped.targets) == ("strip = true", ("app", "b"))
    assert lines_of(report, "lost-flag") == ["debug = true"]


def test_the_targets_rustflags_hide_the_general_ones(tmp_path):
    config = f"[build]\n{FRAME_POINTERS}\n[target.'cfg(unix)']\nrustflags = '-C target-cpu=native'"
    report = audit(tmp_path, files={".cargo/config.toml": config})
    assert lines_of(report, "lost-flag") == [FRAME_POINTERS]


def test_the_advice_is_cargos_own(tmp_path):
    help = {finding.rule: finding.help for finding in audit(tmp_path).findings}
    assert 'debug = "line-tables-only"' in help["no-debug-info"]
    assert "force-frame-pointers=yes" in help["no-frame-pointers"]
    assert not any("-fno-omit" in text or "-g1" in text for text in help.values())


@pytest.mark.parametrize("setting", ['strip = "all"', "debug = 3", "opt-level = [3]"])
def test_a_value_that_cargo_rejects_is_an_error_at_its_line(tmp_path, setting):
    [error] = audit(tmp_path, f"[profile.release]\n{setting}\n").errors
    assert (error.line, "Cargo rejects" in error.reason) == (6, True)


def test_profiles_that_inherit_in_a_circle_end(tmp_path):
    profiles = '[profile.a]\ninherits = "b"\n[profile.b]\ninherits = "a"\nstrip = true'
    assert lines_of(audit(tmp_path, profiles), "stripped") == ["strip = true"]


CC = 'let mut b = cc::Build::new();\nb.cuda(true).file("k.cu");\n{}\nb.compile("k");'


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (CC.format(""), "no-lineinfo"),
        (CC.format('b.flag("-lineinfo");'), None),
        (CC.format('// b.flag("-lineinfo");\n/* b.flag("-G"); */'), "no-lineinfo"),
        (CC.format("b.debug(true);"), "device-debug"),
        (CC.format('for flag in ["-O3", "-G"] { b.flag(flag); }'), "device-debug"),
        (
            CC.format('if cfg!(debug_assertions) { b.flag("-G"); } else { b.flag("-lineinfo"); }'),
            None,
        ),
        (CC.format('if env::var("PROFILE").unwrap() == "debug" { b.flag("-G"); }'), "no-lineinfo"),
        (CC.format('if env::var("LINES").is_ok() { b.flag("-lineinfo"); }'), "no-lineinfo"),
        (CC.format('#[cfg(target_os = "windows")]\nb.flag("-G");'), "no-lineinfo"),
        (CC.format('if probe() { b.flag("-lineinfo"); }'), "unknown"),
        (CC.format("b.flags(extra_flags());"), "unknown"),
        (CC.format("configure(&mut b);"), "unknown"),
        (CC.format('cc::Build::new().flag("-G").file("a.c").compile("a");'), "no-lineinfo"),
        (
            'let mut a = vec!["-ptx"];\na.push("-G");\nCommand::new("nvcc").args(&a).status();',
            "device-debug",
        ),
        ('KernelBuilder::new().arg("-O3").build_ptx()?;', "no-lineinfo"),
        ('helper::compile("k.cu");', "unknown"),
    ],
)
def test_the_flags_that_a_build_script_gives_nvcc(tmp_path, body, verdict):
    report = audit(tmp_path, files={"build.rs": f"fn main() {{\n{body}\n}}\n"})
    found = [f.rule for f in report.findings if f.rule in ("no-lineinfo", "device-debug")]
    assert found + ["unknown"] * bool(report.unknown) == ([verdict] if verdict else [])


def test_a_host_flag_of_the_c_builder_is_advised_in_nvccs_form(tmp_path):
    body = CC.format('cc::Build::new().flag("-fno-omit-frame-pointer").file("a.c").compile("a");')
    report = audit(tmp_path, files={"build.rs": f"fn main() {{ {body} }}"})
    [finding] = [finding for finding in report.findings if finding.rule == "lost-flag"]
    assert '.flag("-Xcompiler=-fno-omit-frame-pointer")' in finding.help


def test_debug_in_a_profile_is_device_debug_under_the_cc_crate(tmp_path):
    report = audit(tmp_path, PROFILING, {"build.rs": f"fn main() {{ {CC.format('')} }}"})
    [finding] = [finding for finding in report.findings if finding.rule == "device-debug"]
    assert (finding.source, ".debug(cfg!" in finding.help) == ("debug = true", True)
