"""Directories that Meson and Autotools configured, and the sources that flags are traced to."""

from buildaudit.frontends.build_dir.autotools_directory import read_autotools_directory
from buildaudit.frontends.build_dir.meson_directory import read_meson_directory
from buildaudit.model.build import Request
from fuzz.folders import folder_of

_FILES = {
    "meson-info/meson-info.json": b'{"directories": {"build": "b", "source": "b"}}',
    "meson-info/intro-buildoptions.json": b'[{"name": "strip", "value": true},'
    b'{"name": "buildtype", "value": "debug"}, {"name": "optimization", "value": "0"},'
    b'{"name": "c_args", "value": ["-pg"]}]',
    "meson-info/intro-buildsystem_files.json": b'["b/meson.build"]',
    "meson-info/intro-targets.json": b'[{"name": "app", "filename": ["app"], "installed": true,'
    b'"type": "executable"}]',
    "meson-private/cmd_line.txt": b"[options]\nc_args = -pg\n",
    "meson.build": b"project('p', 'c', default_options: ['strip=true'])\nx = '-s' # '''\n",
    "build.ninja": b"rule c\n command = cc -O0 -s -pg $in -o $out\nbuild app: c a.c\n"
    b"rule x\n command = meson --internal exe -- strip app\nbuild all: x app\ndefault all\n",
    "Makefile": b"srcdir = .\nAM_CFLAGS = -s\nall: all-am\nall-am:\n\tcc $(AM_CFLAGS) a.c\n",
    "Makefile.am": b"AM_CFLAGS = -s\n",
}


def seeds():
    return [b"\f".join(_FILES.values())]


def run(data):
    with folder_of(_FILES, data) as folder:
        read_autotools_directory(folder, Request())
        read_meson_directory(folder, Request())
