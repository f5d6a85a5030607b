"""Cargo.toml, Cargo's config and build.rs."""

from fuzz.targets.packaging import audit_files


def seeds():
    return [
        b'[package]\nname = "a"\n[workspace]\nmembers = ["*"]\n[features]\ndefault = ["x"]\n'
        b'[profile.release]\nstrip = true\n[profile.profiling]\ninherits = "release"\ndebug = 1\n'
        b'\f[build]\nrustflags = ["-C", "debuginfo=2"]\n[target."cfg(not(windows))"]\n'
        b'rustflags = "-g"\n'
        b'[env]\nCXXFLAGS = {value = "-g", force = true}\n'
        b'\ffn main() { let mut b = cc::Build::new(); b.cuda(true).opt_level(2); let f = ["-G"];\n'
        b'if cfg!(feature = "x") { b.flags(&f); } else if y { b.debug(z); } b.compile("k"); }',
        b'package.name = "a"\nlib.crate-type = ["cdylib"]\f\f'
        b'fn main() { #[cfg(unix)] Command::new("nvcc").arg(r#"-ptx"#).args(a).status(); // \'"\'\n'
        b'match x { 1 => { KernelBuilder::new().arg(format!("-D{}", 1)).build_ptx(); } } }',
    ]


def run(data):
    audit_files(("Cargo.toml", ".cargo/config.toml", "build.rs"), data)
