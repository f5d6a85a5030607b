"""cargo builds what was audited, and the binary gets the same verdict, before and after a fix."""

import glob

import pytest

from tests.frontends.cargo.test_project import FRAME_POINTERS, PACKAGE
from tests.support import buildaudit, check, need, rules_in, run, unavailable, write_tree

MAIN = """#[inline(never)]
fn show(n: usize) { println!("{}", n); println!("{}", n + 1); }
fn main() { show(std::env::args().count()); println!("done"); }
"""
CONFIG = ".cargo/config.toml"


def rustc_options(root, env=None):
    """What cargo passes to rustc for the program."""
    need("cargo")
    script = 'cargo build --release --offline -v 2>&1 | grep "crate-name app"'
    return run("sh", "-c", script, cwd=root, env=env).replace("-C ", "-C")


def faults_in(options):
    return {
        *["stripped"] * ("-Cstrip=symbols" in options),
        *["unoptimized"] * ("-Copt-level" not in options),
        *["no-debug-info"] * ("-Cdebuginfo" not in options),
        *["no-frame-pointers"] * ("-Cforce-frame-pointers" not in options),
    }


@pytest.mark.parametrize(
    ("manifest", "config", "env"),
    [
        ("strip = true\ndebug = 1", f"[build]\n{FRAME_POINTERS}", {}),
        ('strip = "debuginfo"\nopt-level = 0', "", {}),
        ("strip = true", "[profile.release]\nstrip = false\ndebug = 2", {}),
        (
            "[profile.release.package.app]\ndebug = true",
            f"[target.'cfg(windows)']\n{FRAME_POINTERS}",
            {},
        ),
        (
            "debug = true",
            f"[target.'cfg(all(unix))']\n{FRAME_POINTERS}",
            {"CARGO_PROFILE_RELEASE_DEBUG": "false"},
        ),
        ("", f"[build]\n{FRAME_POINTERS}", {"RUSTFLAGS": "-Cdebuginfo=1"}),
    ],
)
def test_the_settings_are_those_that_cargo_passes_to_rustc(tmp_path, manifest, config, env):
    files = {"Cargo.toml": f"{PACKAGE}[profile.release]\n{manifest}", CONFIG: config}
    write_tree(tmp_path, files | {"src/main.rs": "fn main() {}"})
    variables = [f"--env={name}={value}" for name, value in env.items()]
    ours = rules_in(check("Cargo.toml", *variables, cwd=tmp_path)) - {"lost-flag"}
    assert ours == faults_in(rustc_options(tmp_path, env))


@pytest.mark.parametrize("config", ["", '[build]\nrustflags = "-C codegen-units=1"\n'])
def test_a_fixed_crate_is_built_with_lines_and_frame_pointers(tmp_path, config):
    write_tree(tmp_path, {"Cargo.toml": PACKAGE, CONFIG: config, "src/main.rs": MAIN})
    buildaudit("check", "--fix", "--unsafe-fixes", cwd=tmp_path)
    assert rules_in(check(cwd=tmp_path)) == faults_in(rustc_options(tmp_path)) == set()


def cuda_crate(root, profile):
    """A library whose kernel the cc crate compiles."""
    need("cargo", "nvcc", "ar")
    crate = next(iter(glob.glob("/usr/share/cargo/registry/cc-1*")), None)
    if not crate:
        unavailable("the cc crate (librust-cc-dev)")
    sources = '[source.crates-io]\nreplace-with = "debian"\n[source.debian]\n'
    files = {
        "Cargo.toml": f'{PACKAGE}[build-dependencies]\ncc = "1"\n[profile.release]\n{profile}\n',
        CONFIG: sources + 'directory = "/usr/share/cargo/registry"\n',
        "build.rs": "fn main() {\n"
        'cc::Build::new().cuda(true).cudart("none").file("k.cu").compile("k");\n}',
        "k.cu": "__global__ void scale(float *x) { x[threadIdx.x] *= 2; }\n",
        "src/lib.rs": "",
    }
    write_tree(root, files)


def test_the_cc_crate_passes_device_debug_until_the_fix_is_made(tmp_path):
    cuda_crate(tmp_path, "debug = true")
    select = "--select=device-debug,no-lineinfo"

    def verdicts():
        run("cargo", "build", "--release", "--offline", cwd=tmp_path)
        newest = max(
            tmp_path.glob("target/release/build/app-*/out/k.o"), key=lambda p: p.stat().st_mtime
        )
        return [rules_in(check(path, select, cwd=tmp_path)) for path in ("Cargo.toml", newest)]

    assert verdicts() == [{"device-debug"}] * 2
    buildaudit("check", "Cargo.toml", "--fix", select, cwd=tmp_path)
    assert verdicts() == [set()] * 2
