"""scikit-build-core's settings, held to its own reader of them."""

import sys
import zipfile

import pytest
from scikit_build_core.settings.skbuild_read_settings import SettingsReader

from tests.frontends.packaging.audited import audited
from tests.support import need, run

BACKEND = 'build-backend = "scikit_build_core.build"'
START = f"""[build-system]
requires = ["scikit-build-core>=0.4"]
{BACKEND}
[project]
name = "demo"
version = "1.0"
[tool.scikit-build]
"""
OVERRIDE = "[[tool.scikit-build.overrides]]\n"
LIBRARY = """cmake_minimum_required(VERSION 3.18)
project(${SKBUILD_PROJECT_NAME} C)
add_library(core MODULE core.c)
install(TARGETS core DESTINATION demo)
"""


def files(settings="", cmake=LIBRARY):
    return {"pyproject.toml": START + settings, "CMakeLists.txt": cmake, "core.c": "int core;"}


@pytest.mark.parametrize(
    ("settings", "env"),
    [
        ("", {}),
        ("install.strip = false", {}),
        ('cmake.build-type = "RelWithDebInfo"', {}),
        ('cmake.build-type = "MinSizeRel"', {}),
        ('cmake.build-type = "RelWithDebInfo"\ninstall.strip = true', {}),
        ('cmake.args = ["-DCMAKE_BUILD_TYPE=RelWithDebInfo"]', {}),
        ('minimum-version = "0.4"', {}),
        ('minimum-version = "0.10"', {}),
        ('minimum-version = "build-system.requires"', {}),
        ("", {"SKBUILD_INSTALL_STRIP": "0"}),
        ("", {"SKBUILD_CMAKE_BUILD_TYPE": "RelWithDebInfo"}),
        ("", {"CMAKE_BUILD_TYPE": "RelWithDebInfo"}),
        (OVERRIDE + 'if.state = "editable"\ninstall.strip = false', {}),
        (OVERRIDE + 'if.platform-system = "^linux"\ninstall.strip = false', {}),
        (OVERRIDE + "if.env.SYMBOLS = true\ninstall.strip = false", {}),
        (OVERRIDE + "if.env.SYMBOLS = true\ninstall.strip = false", {"SYMBOLS": "on"}),
        (OVERRIDE + 'if.env.MODE = "^p"\ncmake.build-type = "Fast"', {"MODE": "prof"}),
        (OVERRIDE + 'if.any = {failed = true, state = "wheel"}\ninstall.strip = false', {}),
        (OVERRIDE + 'if.not.platform-system = "win32"\ninstall.strip = false', {}),
        (OVERRIDE + 'if = {state = "sdist", python-version = ">=3"}\ninstall.strip = false', {}),
    ],
)
def test_it_strips_when_scikit_build_core_says_it_will(tmp_path, monkeypatch, settings, env):
    lines, report = audited(tmp_path, files(settings), env=env)
    monkeypatch.chdir(tmp_path)
    theirs = SettingsReader.from_file("pyproject.toml", {}, state="wheel", env=env)
    assert bool(lines) == theirs.settings.install.strip
    assert report.builds and not report.unknown


@pytest.mark.parametrize(
    ("pin", "strips"),
    [
        ("==0.9.10", True),
        (">=0.8,<0.10", True),
        ("~=0.9.2", True),
        ("==0.10.5", True),
        ("==0.10.6", False),
        ("==0.10.*", False),
        ("~=0.9", False),
        (">=0.9", False),
        ("==0.4.8", False),
    ],
)
def test_versions_from_0_5_to_0_10_5_strip_every_build_type(tmp_path, pin, strips):
    project = files('cmake.build-type = "RelWithDebInfo"')
    project["pyproject.toml"] = project["pyproject.toml"].replace(">=0.4", pin)
    assert audited(tmp_path, project)[0] == [BACKEND] * strips


def test_the_line_is_the_setting_or_else_the_choice_of_backend(tmp_path):
    assert audited(tmp_path, files())[0] == [BACKEND]
    assert audited(tmp_path, files("install.strip = true"))[0] == ["install.strip = true"]


def test_a_backend_of_the_projects_own_is_taken_to_wrap_it(tmp_path):
    own = 'build-backend = "wrapper"'
    pyproject = START.replace(BACKEND, f'{own}\nbackend-path = ["."]') + "build.verbose = true"
    assert audited(tmp_path, files() | {"pyproject.toml": pyproject})[0] == [own]


def test_an_override_for_some_machines_is_unknown(tmp_path):
    settings = OVERRIDE + 'if.platform-machine = "aarch64"\ninstall.strip = false'
    lines, report = audited(tmp_path, files(settings))
    assert lines == []
    assert "depends on an override" in report.unknown[0].reason


@pytest.mark.parametrize(
    "setting",
    [
        'cmake.define.CMAKE_C_FLAGS = "-pg"',
        'cmake.define.CMAKE_C_FLAGS = {env = "UNSET", default = "-pg"}',
        'cmake.args = ["-DCMAKE_C_FLAGS=-pg"]',
        'env.CFLAGS = "-pg"',
    ],
)
def test_flags_in_its_settings_reach_cmake_and_keep_their_line(tmp_path, setting):
    assert audited(tmp_path, files(setting), "instrumented")[0] == [setting]


@pytest.mark.parametrize(
    "setting",
    ['config-settings = {"install.strip" = "false"}', 'environment = "SKBUILD_INSTALL_STRIP=0"'],
)
def test_cibuildwheel_can_opt_out(tmp_path, setting):
    lines, report = audited(tmp_path, files(f"[tool.cibuildwheel]\n{setting}"))
    assert report.builds and not lines


SPLITS = """add_custom_command(TARGET core POST_BUILD
  COMMAND objcopy --only-keep-debug $<TARGET_FILE:core> core.debug)"""


@pytest.mark.parametrize(
    "project",
    [
        files("wheel.cmake = false"),
        files(cmake="project(demo C)\nadd_library(headers INTERFACE)"),
        files(cmake=LIBRARY + SPLITS),
        files(cmake=LIBRARY.rpartition("install")[0]),
        files('cmake.define.CMAKE_STRIP = "/bin/true"'),
        files(cmake=LIBRARY + 'set(CMAKE_STRIP "")'),
    ],
    ids=["no CMake", "nothing linked", "symbols kept", "not installed", "no-op", "no strip"],
)
def test_a_wheel_that_loses_nothing_passes(tmp_path, project):
    assert audited(tmp_path, project)[0] == []


@pytest.mark.parametrize("setting", ["", "install.strip = false"])
def test_the_verdict_is_that_on_the_real_wheel(tmp_path, setting):
    need("cmake", "ninja", "cc", "strip", "readelf")
    lines, _ = audited(tmp_path, files(setting))
    build = "from scikit_build_core.build import build_wheel; build_wheel('dist')"
    run(sys.executable, "-c", build, cwd=tmp_path)
    [wheel] = (tmp_path / "dist").iterdir()
    library = zipfile.ZipFile(wheel).extract("demo/libcore.so", tmp_path / "out")
    assert (".symtab" not in run("readelf", "-S", library)) == bool(lines) == (not setting)
