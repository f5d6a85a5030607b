"""What a setup.py builds, and what is said where that cannot be followed."""

import pytest
from pybind11.setup_helpers import Pybind11Extension

from tests.frontends.python.scripts import BUILD, HEAD, audit, lines_of, nvcc_flags, read

CMAKE = """cmake_minimum_required(VERSION 3.22)
project(ops CUDA)
find_package(Python)
add_library(ops MODULE k.cu)
if(SLOW)
  target_compile_options(ops PRIVATE -G)
endif()
"""
DRIVER = """
from setuptools.command.build_ext import build_ext
class Driver(build_ext):
    def build_extension(self, ext):
        kind = "Debug" if self.debug else "RelWithDebInfo"
        arguments = [f"-DCMAKE_BUILD_TYPE={kind}", "-DSLOW=" + os.getenv("SLOW", "OFF")]
        subprocess.check_call(["cmake", os.path.abspath("."), *arguments], cwd=self.build_temp)
        subprocess.check_call(["cmake", "--build", "."], cwd=self.build_temp)
setup(ext_modules=[Extension("ops", sources=[])], cmdclass={"build_ext": Driver})
"""


def own_rules(report):
    return {finding.rule for finding in report.findings if finding.scope == "own"}


def test_device_debug_and_strip_are_found_at_their_lines(tmp_path):
    script = """setup(ext_modules=[CUDAExtension("ops", ["k.cu"],
        extra_compile_args={"nvcc": ["-G"]},
        extra_link_args=["-s"])])"""
    report = audit(tmp_path, script)
    assert lines_of(report, "device-debug") == ['extra_compile_args={"nvcc": ["-G"]},']
    assert lines_of(report, "stripped") == ['extra_link_args=["-s"])])']


def test_a_sound_extension_passes(tmp_path):
    flags = "flags = ['-O3', '-g', '-lineinfo', '-Xcompiler', '-fno-omit-frame-pointer']"
    report = audit(tmp_path, flags + BUILD)
    assert report.builds and not report.findings and not report.unknown


def test_flags_under_the_same_undecided_condition_as_the_source_are_certain(tmp_path):
    script = """sources, args = ["a.cpp"], {"cxx": []}
if probe.has_toolkit():
    sources.append("k.cu")
    args["nvcc"] = ["-G"]
setup(ext_modules=[CUDAExtension("ops", sources, extra_compile_args=args)])"""
    assert lines_of(audit(tmp_path, script), "device-debug") == ['args["nvcc"] = ["-G"]']


@pytest.mark.parametrize(
    ("test", "setting"),
    [
        ("os.getenv('SYMBOLS', '0') == '1'", "SYMBOLS=1"),
        ("os.getenv('SYMBOLS', 'FALSE') == 'TRUE'", "SYMBOLS=TRUE"),
        ("os.environ.get('MODE') == 'profile'", "MODE=profile"),
        ("not int(os.getenv('FAST', '1'))", "FAST=0"),
        ("'--lines' in sys.argv", "--lines"),
    ],
)
def test_the_help_names_the_scripts_own_switch(tmp_path, test, setting):
    report = audit(tmp_path, f"flags = ['-lineinfo'] if {test} else []" + BUILD)
    [finding] = [finding for finding in report.findings if finding.rule == "no-lineinfo"]
    assert f"`{setting}`" in finding.help


def test_a_switch_that_turns_optimisation_off_is_no_remedy(tmp_path):
    script = "flags = ['-O0', '-g'] if os.getenv('DEBUG') else ['-O3']" + BUILD
    assert not any("DEBUG" in finding.help for finding in audit(tmp_path, script).findings)
    assert lines_of(audit(tmp_path, script, env={"DEBUG": "1"}), "unoptimized")


@pytest.mark.parametrize("test", ["os.getenv('WITH_CUDA') == '1'", "'--cuda_ext' in sys.argv"])
def test_gpu_code_that_is_off_by_default_is_audited_too(tmp_path, test):
    report = audit(tmp_path, f"flags = ['-G']\nif {test}:\n    {BUILD.strip()}")
    assert lines_of(report, "device-debug") == ["flags = ['-G']"]


def test_a_switch_for_gpu_code_in_another_module_is_found(tmp_path):
    files = {"native.py": HEAD + "def extensions():\n    return [CUDAExtension('a', ['k.cu'])]"}
    script = "import native\nsetup(ext_modules=native.extensions() if os.getenv('OPS') else [])"
    assert [build.settings for build in read(tmp_path, script, files).builds] == [("OPS=1",)]


def test_every_switch_that_adds_an_extension_is_turned_on(tmp_path):
    script = """modules = []
if os.getenv("BUILD_OPS"):
    modules.append(CppExtension("host", ["host.cpp"]))
    for name in ("CONTRIB", "CUDA"):
        if os.getenv(name):
            modules.append(CUDAExtension(name, ["k.cu"]))
setup(ext_modules=modules, cmdclass={"build_ext": BuildExtension})
"""
    [build] = read(tmp_path, script).builds
    assert build.settings == ("BUILD_OPS=1", "CUDA=1", "CONTRIB=1")
    assert {command.target for command in build.commands} == {"host", "CONTRIB", "CUDA"}


def test_a_module_that_the_script_loads_for_itself_does_not_ship(tmp_path):
    probe = "torch.utils.cpp_extension.load('version', ['version.cu'])\n"
    report = audit(tmp_path, probe + "flags = ['-O3', '-lineinfo']" + BUILD)
    assert not lines_of(report, "no-lineinfo") + lines_of(report, "unoptimized")


def test_a_call_into_another_accelerator_fails(tmp_path):
    script = (
        "try:\n    torch.mps.synchronize()\n    flags = []\nexcept Exception:\n    flags = ['-G']"
    )
    assert nvcc_flags(tmp_path, script) == ["-G"]


def test_an_undecided_condition_in_a_loop_adds_each_flag_once(tmp_path):
    script = "flags = []\nfor n in range(40):\n    if probe.has(n):\n        flags.append(f'-D{n}')"
    assert nvcc_flags(tmp_path, script) == [f"-D{n}?" for n in range(40)]


def test_the_pyproject_beside_a_script_is_not_said_to_compile_nothing(tmp_path):
    files = {"pyproject.toml": '[build-system]\nrequires = ["torch"]\n'}
    assert not audit(tmp_path, "flags = []" + BUILD, files).skipped


def test_an_extension_for_another_platform_is_listed_as_skipped(tmp_path):
    script = "flags = []\nif torch.version.hip:\n    CUDAExtension('amd', ['k.hip'])" + BUILD
    assert [each.location.line for each in read(tmp_path, script).skipped] == [6]


@pytest.mark.parametrize(
    "script",
    [
        "setup(ext_modules=probe.extensions())",
        "setup(ext_modules=[Extension('ops', probe.find(['*.cpp', '*.cu']))])",
        "def never_called():\n    return CUDAExtension('ops', ['k.cu'])",
        "subprocess.check_call(['make', '-C', 'native'])\nsetup()",
        "setup(ext_modules=[Extension('ops', ['k.cu'])], cmdclass=probe.commands())",
    ],
)
def test_native_code_that_cannot_be_followed_is_unknown(tmp_path, script):
    report = audit(tmp_path, script)
    assert report.unknown and not lines_of(report, "no-lineinfo")
    assert not any("no native" in error.reason for error in report.errors)


@pytest.mark.parametrize(
    ("script", "how"),
    [
        ("setup(ext_modules=[CUDAExtension('a', ['k.cu'], extra_cuda_cflags=F)])", "ignores the"),
        ("setup(ext_modules=[CUDAExtension('a', ['k.cu'])], extra_compile_args=F)", "`setup` ig"),
        ("CUDAExtension('a', ['k.cu'], extra_compile_args={'cuda': F})", "not `cuda`"),
        ("CUDAExtension('a', ['a.cc', 'k.cu'], extra_compile_args={'cxx': F})", "only C++"),
        ("F = ['-O3']\nCUDAExtension('a', ['k.cu'], extra_compile_args=F)", "line 5 overwrites"),
        ("F.append('-O3')\nCUDAExtension('a', ['k.cu'])", "`F` is never used"),
    ],
)
def test_a_flag_that_never_reaches_nvcc_is_lost(tmp_path, script, how):
    report = audit(tmp_path, f"F = ['-lineinfo']\n{script}")
    [lost] = [finding for finding in report.findings if finding.rule == "lost-flag"]
    assert (lost.line, how in lost.message) == (4, True)


@pytest.mark.parametrize(
    "script",
    [
        "flags = ['-lineinfo']\nif not os.getenv('DEV'):\n    flags = ['-O3']",
        "flags = ['gcc', '-g', 'probe.c']\nsubprocess.call(flags)\nflags = ['-O3']",
    ],
)
def test_a_flag_that_is_replaced_on_purpose_is_not_lost(tmp_path, script):
    assert not lines_of(audit(tmp_path, script + BUILD), "lost-flag")


def test_the_environment_reaches_the_compilers_as_it_does_in_torch(tmp_path):
    script = "CUDAExtension('a', ['a.cpp', 'k.cu'], extra_compile_args={'nvcc': ['-O3', '-g']})"
    assert "no-lineinfo" not in own_rules(
        audit(tmp_path, script, env={"NVCC_APPEND_FLAGS": "-lineinfo"})
    )
    assert "unoptimized" in own_rules(audit(tmp_path, script, env={"CFLAGS": "-g"}))
    assert "lost-flag" in own_rules(
        audit(tmp_path, script, env={"CXXFLAGS": "-fno-omit-frame-pointer"})
    )


def test_a_build_ext_of_the_scripts_own_is_followed(tmp_path):
    script = """from distutils.command.build_ext import build_ext
class WithNvcc(build_ext):
    def build_extensions(self):
        compiler, original, host = self.compiler, self.compiler._compile, self.compiler.compiler_so
        def compile_one(obj, src, ext, cc_args, extra, pp_opts):
            if ext == ".cu":
                compiler.set_executable("compiler_so", os.path.join(CUDA_HOME, "bin", "nvcc"))
            original(obj, src, ext, cc_args, extra["nvcc" if ext == ".cu" else "gcc"], pp_opts)
            compiler.compiler_so = host
        compiler._compile = compile_one
        for extension in self.extensions:
            extension.extra_link_args.append("-s")
        build_ext.build_extensions(self)
args = {"gcc": [], "nvcc": ["-G"]}
setup(ext_modules=[Extension("a", ["k.cu", "a.c"], extra_compile_args=args)],
      cmdclass={"build_ext": WithNvcc})"""
    report = audit(tmp_path, script)
    assert lines_of(report, "device-debug") == ['args = {"gcc": [], "nvcc": ["-G"]}']
    assert lines_of(report, "stripped") == ['extension.extra_link_args.append("-s")']


@pytest.mark.parametrize(
    "call", ["os.system('nvcc -G -c k.cu -o k.o')", "subprocess.run(['nvcc', '-G', '-c', 'k.cu'])"]
)
def test_nvcc_that_the_script_runs_itself_is_audited(tmp_path, call):
    assert lines_of(audit(tmp_path, call), "device-debug") == [call]


def test_cmake_is_configured_with_the_scripts_options(tmp_path):
    files = {"CMakeLists.txt": CMAKE, "k.cu": ""}
    assert own_rules(audit(tmp_path, DRIVER, files)) == {"no-lineinfo", "no-frame-pointers"}
    assert "device-debug" in own_rules(audit(tmp_path, DRIVER, files, env={"SLOW": "ON"}))


def test_the_help_names_a_switch_that_the_script_hands_to_cmake(tmp_path):
    files = {"CMakeLists.txt": CMAKE.replace("-G", "-lineinfo"), "k.cu": ""}
    report = audit(tmp_path, DRIVER.replace('getenv("SLOW"', 'getenv("LINEINFO"'), files)
    [finding] = [finding for finding in report.findings if finding.rule == "no-lineinfo"]
    assert "`LINEINFO=ON`" in finding.help


def test_a_script_that_only_calls_another_module_is_followed(tmp_path):
    files = {
        "setup.py": "import tools\ntools.main()",
        "tools.py": "import setuptools as s\ndef main():\n"
        "    s.setup(**{'ext_' + 'modules': [s.Extension('a', ['a.c'], extra_link_args=['-s'])]})",
    }
    assert lines_of(audit(tmp_path, "", files), "stripped")


def test_poetrys_build_script_is_read(tmp_path):
    extension = "Extension('a', ['a.c'], extra_link_args=['-s'])"
    script = (
        f"from setuptools import Extension\ndef build(k):\n    k['ext_modules'] = [{extension}]"
    )
    assert lines_of(audit(tmp_path, "", {"build.py": script}), "stripped")


def test_cythonize_leaves_a_torch_extensions_flags_alone(tmp_path):
    script = """from Cython.Build import cythonize
setup(ext_modules=cythonize([CUDAExtension("a", ["k.cu"], extra_compile_args={"nvcc": ["-G"]})]))"""
    assert lines_of(audit(tmp_path, script), "device-debug")


def test_scikit_builds_setup_configures_cmake(tmp_path):
    script = "import skbuild\nskbuild.setup(cmake_args=['-DSLOW:BOOL=ON'])"
    assert "device-debug" in own_rules(
        audit(tmp_path, script, {"CMakeLists.txt": CMAKE, "k.cu": ""})
    )


@pytest.mark.parametrize(
    ("rest", "scope"), [("", "extra"), ("install(TARGETS ops DESTINATION .)", "own")]
)
def test_a_cmake_file_that_pip_never_uses_is_not_the_packages_build(tmp_path, rest, scope):
    files = {"CMakeLists.txt": f"{CMAKE}target_link_options(ops PRIVATE -s)\n{rest}", "k.cu": ""}
    report = audit(tmp_path, "flags = []" + BUILD, files)
    assert [finding.scope for finding in report.findings if finding.rule == "stripped"] == [scope]


def test_cython_takes_flags_from_comments(tmp_path):
    directive = "# distutils: extra_link_args = -lm -s"
    script = "from Cython.Build import cythonize\nsetup(ext_modules=cythonize('src/*.pyx'))"
    assert lines_of(audit(tmp_path, script, {"src/a.pyx": directive}), "stripped") == [directive]


def test_cffi_modules_are_followed(tmp_path):
    call = "ffi.set_source('a', 'int x;', extra_link_args=['-s'])"
    files = {"make_a.py": f"import cffi\nffi = cffi.FFI()\n{call}"}
    report = audit(tmp_path, "setup(cffi_modules=['make_a.py:ffi'])", files)
    assert lines_of(report, "stripped") == [call]


@pytest.mark.parametrize(
    ("extra", "env"),
    [([], {}), (["-O3"], {}), (["-g"], {}), ([], {"CFLAGS": "-g"}), ([], {"CPPFLAGS": "-g1"})],
)
def test_g0_wins_when_it_does_in_pybind11(tmp_path, monkeypatch, extra, env):
    for name in ("CFLAGS", "CPPFLAGS"):
        monkeypatch.setenv(name, env.get(name, ""))
    flags = Pybind11Extension("fast", [], extra_compile_args=list(extra)).extra_compile_args
    wins = [flag for flag in flags if flag.startswith("-g")][-1:] == ["-g0"]
    call = f"E('fast', ['fast.cpp'], extra_compile_args={extra})"
    script = f"from pybind11.setup_helpers import Pybind11Extension as E\n{call}"
    assert lines_of(audit(tmp_path, script, env=env), "no-debug-info") == [call] * wins
