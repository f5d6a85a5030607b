"""Real build systems, each built for release first, with their configure probes."""

import shutil
import sys
import tarfile
import zipfile

import pytest

from tests.build.support import KERNEL, PART, build, c_project, not_reached
from tests.frontends.cargo.test_real_cargo import cuda_crate
from tests.frontends.python.test_real_tools import torch_env  # noqa: F401
from tests.generate.projects import CMAKELISTS, is_profilable, is_stripped, sections
from tests.support import SAMPLES, buildaudit, check, need, rules_in, run, write_tree

CONFIGURE_SCRIPT = """\
echo 'int main(void) { return 0; }' >try.c
cc -s try.c -o try && ./try
cc -c try.c -o try.o && cc try.o -o try && strip try
echo 'nonsense' >try.c && cc -c try.c
cc -c main.c -o /dev/null
rm -f try try.o try.c
echo 'int main(void) { return 0; }' >has_main.c && cc has_main.c -o has_main
echo 'int main(void) { return 0; }' >x$$.c && cc x$$.c -o x && rm x x$$.c
"""
SYSTEMS = {
    "cmake": (
        {
            "CMakeLists.txt": CMAKELISTS
            + "include(CheckFunctionExists)\ncheck_function_exists(puts HAS_PUTS)\n"
        },
        "cmake --fresh -B b -DCMAKE_BUILD_TYPE=Release && cmake --build b",
        "b/app",
    ),
    "meson": (
        {
            "meson.build": "project('p', 'c')\nmeson.get_compiler('c').has_function('puts')\n"
            "executable('app', 'main.c', link_args: '-s')\n"
        },
        "rm -rf b && meson setup b --buildtype=release && meson compile -C b",
        "b/app",
    ),
    "autoreconf": (
        {
            "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
            "AC_CHECK_FUNCS([puts absent])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
            "Makefile.am": "bin_PROGRAMS = app\napp_SOURCES = main.c\n",
        },
        "[ -f configure ] || autoreconf -i; ./configure --prefix=$PWD/to && make install-strip",
        "to/bin/app",
    ),
    "scons": (
        {"SConstruct": "Program('app', 'main.c', CCFLAGS='-O2', LINKFLAGS='-s')\n"},
        "scons --clean && scons",
        "app",
    ),
    "sh": ({"configure": CONFIGURE_SCRIPT}, "sh configure; make", "app"),
}
SETUP = """\
from setuptools import Extension, setup
setup(name="pkg", version="1", ext_modules=[Extension("pkg", ["pkg.c"], extra_link_args=["-s"])])
"""
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-build-isolation", "--no-index", "--no-deps")


@pytest.mark.parametrize("tool", SYSTEMS)
def test_a_system_with_its_probes(tmp_path, tool):
    need(tool)
    if tool == "autoreconf":
        need("automake")
    files, script, program = SYSTEMS[tool]
    c_project(tmp_path, **files)
    observed = build(tmp_path, "sh", "-c", script, options=["--observe"], status=1)
    assert is_stripped(tmp_path / program)
    assert {"stripped", "no-frame-pointers"} <= rules_in(observed)
    assert not rules_in(observed) & {"unoptimized", "not-reached"}
    report = build(tmp_path, "sh", "-c", script, options=["--commands", "commands.json"])
    assert is_profilable(tmp_path / program)
    assert (report["findings"], report["unknown"]) == ([], [])
    assert {path.rpartition("/")[2] for path in report["outputs"]} == {"app"}
    assert program in report["outputs"]
    assert (tmp_path / "commands.json").read_text().count('"file"') == 1 + (tool == "sh")


def test_configuring_alone_is_nothing_to_audit(tmp_path):
    c_project(tmp_path, configure=CONFIGURE_SCRIPT)
    result = buildaudit("build", "--", "sh", "configure", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "only tested the compiler" in result.stderr


def test_cargo_with_a_build_script(tmp_path):
    need("cargo", "rustc", "ar")
    manifest = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'
    build_script = """fn main() {
        let out = std::env::var("OUT_DIR").unwrap();
        let script = "cc -O2 -fPIC -c part.c -o $0/part.o && ar rc $0/libpart.a $0/part.o";
        std::process::Command::new("sh").args(["-c", script, &out]).status().unwrap();
        println!("cargo:rustc-link-search=native={out}\\ncargo:rustc-link-lib=static=part");
    }"""
    main = 'extern "C" { fn part(x: i32) -> i32; }\nfn main() { print!("{}", unsafe { part(2) }) }'
    files = {"build.rs": build_script, "src/main.rs": main, "part.c": PART}
    write_tree(tmp_path, {"Cargo.toml": manifest + "[profile.release]\nstrip = true\n", **files})
    cargo = ("cargo", "build", "--release", "--offline")
    assert "stripped" in rules_in(build(tmp_path, *cargo, options=["--observe"], status=1))
    assert is_stripped(tmp_path / "target/release/app")
    report = build(tmp_path, *cargo)
    assert (report["findings"], report["outputs"]) == ([], ["target/release/app"])
    lines = run("readelf", "--debug-dump=decodedline", tmp_path / "target/release/app")
    assert "main.rs" in lines
    assert "part.c" in lines
    removed = "cargo build --release --offline --target-dir gone && rm -r gone"
    assert build(tmp_path, "sh", "-c", removed)["builds"][0]["targets"] == 2
    again = build(tmp_path, *cargo)
    assert "Compiling" not in again["log"]
    assert (again["findings"], again["outputs"]) == ([], report["outputs"])


@pytest.fixture
def package(tmp_path):
    return write_tree(tmp_path / "pkg-1", {"setup.py": SETUP, "pkg.c": PART})


def has_lines(directory):
    (library,) = directory.glob("pkg*.so")
    return ".debug_line" in sections(library)


def test_setuptools_compiles_again(package):
    run(*PIP, "wheel", *OFFLINE, "-w", "dist", ".", cwd=package)
    report = build(package, *PIP, "wheel", *OFFLINE, "-w", "dist", ".")
    (wheel,) = package.glob("dist/*.whl")
    assert f"dist/{wheel.name}" in report["outputs"]
    zipfile.ZipFile(wheel).extractall(package / "unpacked")
    assert has_lines(package / "unpacked")


@pytest.mark.parametrize(("installer", "option"), [("pip", ["--cache-dir", ".cache"]), ("uv", [])])
def test_the_wheel_cache_is_neither_used_nor_filled(tmp_path, package, installer, option):
    (tmp_path / "index").mkdir()
    with tarfile.open(tmp_path / "index/pkg-1.tar.gz", "w:gz") as archive:
        archive.add(package, "pkg-1")
    start = (*PIP, "install")
    if installer == "uv":
        start = (need("uv"), "pip", "install", "--python", sys.executable)
    install = (*start, *OFFLINE, "--find-links", "index", "pkg", "--target", "site")
    env = {f"{installer.upper()}_CACHE_DIR": str(tmp_path / ".cache"), "PIP_NO_CACHE_DIR": ""}

    run(*install, cwd=tmp_path, env=env)
    assert list((tmp_path / ".cache").rglob("pkg*.whl"))
    shutil.rmtree(tmp_path / "site")
    observed = build(tmp_path, *install, options=["--observe"], env=env, status=1)
    assert "came as a wheel" in not_reached(observed)[0]
    shutil.rmtree(tmp_path / "site")
    report = build(tmp_path, *install, *option, env=env)
    assert has_lines(tmp_path / "site")
    assert [path.partition(".")[0] for path in report["outputs"]] == ["site/pkg"]
    shutil.rmtree(tmp_path / "site")
    run(*install, cwd=tmp_path, env=env)
    assert not has_lines(tmp_path / "site")


def assert_same_gpu_code_with_lines(root, pattern, *command, env=None):
    """Of the one file that `pattern` finds, built for release and then for profiling."""
    run(*command, cwd=root, env=env)
    (built,) = root.glob(pattern)
    release = shutil.copy(built, root.parent / f"release{built.suffix}")
    assert not build(root, *command, env=env)["findings"]
    assert "no-lineinfo" in rules_in(check(release))
    assert not check("--role", "profile", built)["findings"]
    comparison = buildaudit("compare", release, built)
    assert comparison.returncode == 0
    assert "identical: 1 kernel" in comparison.stdout


def test_the_torch_extension_has_the_same_gpu_code_with_lines(tmp_path, torch_env):  # noqa: F811
    root = shutil.copytree(SAMPLES / "torch-extension", tmp_path / "extension")
    command = ("torch-python", "setup.py", "build_ext", "--inplace")
    assert_same_gpu_code_with_lines(root, "*.so", *command, env=torch_env)


def test_torchs_load_compiles_again_with_lines(tmp_path, torch_env):  # noqa: F811
    script = """from torch.utils.cpp_extension import load
load("k", ["k.cu"], extra_cuda_cflags=["-O2"], is_python_module=False, build_directory=".")
"""
    root = write_tree(tmp_path / "program", {"run.py": script, "k.cu": KERNEL})
    assert_same_gpu_code_with_lines(root, "k.so", "torch-python", "run.py", env=torch_env)


def test_a_meson_project_has_the_same_gpu_code_with_lines(tmp_path):
    need("meson", "ninja", "nvcc")
    files = {"meson.build": "project('p', 'cuda')\nexecutable('app', 'k.cu')\n", "k.cu": KERNEL}
    root = write_tree(tmp_path / "project", files)
    run("meson", "setup", "--buildtype=release", "b", cwd=root)
    assert_same_gpu_code_with_lines(root, "b/app", "meson", "compile", "-C", "b")


def test_a_crate_has_the_same_gpu_code_with_lines(tmp_path):
    cuda_crate(root := tmp_path / "crate", "strip = true")
    command = ("cargo", "build", "--release", "--offline")
    assert_same_gpu_code_with_lines(root, "target/release/build/app-*/out/k.o", *command)
