"""Debug files are found by build-id: in any input, in a debug directory, and on a server."""

import http.server
import threading

import pytest

from tests.binary import writers
from tests.binary.builds import KEEP, PROGRAM, read, sh
from tests.binary.containers.packages import docker_archive
from tests.support import buildaudit, check, rules_in, run, write_tree

BUILD_ID = "abcdef12"
IN_TREE = "usr/lib/debug/.build-id/ab/cdef12.debug"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    directory = tmp_path_factory.mktemp("built")
    sh(
        directory,
        f"gcc -O2 -g {KEEP} -Wl,--build-id=0x{BUILD_ID} {PROGRAM} -o whole",
        "objcopy --only-keep-debug whole debug",
        "objcopy --strip-all whole stripped",
    )
    return {name: (directory / name).read_bytes() for name in ("whole", "debug", "stripped")}


def deb(members):
    return writers.ar({"debian-binary": b"2.0\n", "data.tar.xz": writers.tarred(members, "w:xz")})


def debug_files(reading):
    """Of each binary that is not itself a debug file."""
    assert not reading.errors
    hosts = (artifact.host for artifact in reading.artifacts if artifact.host.has_code)
    return [host.debug_file and host.debug_file.path for host in hosts]


PACKS = {"": lambda members: next(iter(members.values())), ".deb": deb, ".zip": writers.zipped}


@pytest.mark.parametrize("binary", PACKS)
@pytest.mark.parametrize("debug", PACKS)
@pytest.mark.parametrize("as_input", [True, False])
def test_in_another_input_or_a_debug_directory(built, tmp_path, binary, debug, as_input):
    files = {
        f"app{binary}": PACKS[binary]({"bin/app": built["stripped"]}),
        f"other/symbols{debug}": PACKS[debug]({"any/name": built["debug"]}),
    }
    app, symbols = (write_tree(tmp_path, files) / name for name in files)
    assert debug_files(read(app)) == [None]
    reading = read(app, symbols) if as_input else read(app, debug_dirs=(str(symbols.parent),))
    assert debug_files(reading)[0].startswith(str(symbols))
    assert (reading.artifacts[0].host.lines, reading.skipped) == (True, ())


def test_packages_that_dpkg_made(built, tmp_path):
    control = "Package: {}\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: demo\n"
    (tmp_path / "dist").mkdir()
    for name, files in {
        "demo": {"usr/bin/app": "stripped"},
        "demo-dbgsym": {IN_TREE: "debug"},
    }.items():
        tree = {path: built[kind] for path, kind in files.items()}
        write_tree(tmp_path / name, {**tree, "DEBIAN/control": control.format(name)})
        run("dpkg-deb", "--build", name, "dist", cwd=tmp_path)
    assert rules_in(check("dist/demo_1_all.deb", cwd=tmp_path)) == {"stripped"}
    assert not rules_in(check("dist", cwd=tmp_path))
    for staged in (["demo", "demo-dbgsym"], ["."]):
        assert not rules_in(check(*staged, cwd=tmp_path))


def test_in_a_later_layer_unless_a_still_later_one_deletes_it(built, tmp_path):
    layers = [{"bin/app": built["stripped"]}, {"opt/app.dbg": built["debug"]}]
    files = {"kept": docker_archive(*layers), "lost": docker_archive(*layers, {".wh.opt": b""})}
    write_tree(tmp_path, files)
    assert debug_files(read(tmp_path / "kept")) == [f"{tmp_path}/kept!opt/app.dbg"]
    assert debug_files(read(tmp_path / "lost")) == [None]


def test_beside_a_wheel_that_was_renamed(built, tmp_path):
    files = {
        "x-manylinux.whl": writers.zipped({"x/m.so": built["stripped"]}),
        "x-linux.debug.zip": writers.zipped({"x/m.so.debug": built["debug"]}),
    }
    wheel = write_tree(tmp_path, files) / "x-manylinux.whl"
    assert debug_files(read(wheel)) == [f"{tmp_path}/x-linux.debug.zip!x/m.so.debug"]


def test_an_unstripped_copy_counts_only_in_a_debug_directory(built, tmp_path):
    write_tree(tmp_path, {"app": built["stripped"], "build/app": built["whole"]})
    assert debug_files(read(tmp_path / "app", tmp_path / "build/app")) == [None, None]
    assert debug_files(read(tmp_path / "app", debug_dirs=(str(tmp_path),))) != [None]


def test_a_dwz_file_that_only_the_debug_file_names(tmp_path):
    sh(
        tmp_path,
        f"gcc -O2 -g3 {KEEP} {PROGRAM} -o one",
        f"gcc -O1 -g3 {PROGRAM} -o two",
        "dwz -m common -M /usr/lib/debug/.dwz/demo.debug one two",
        "objcopy --only-keep-debug one debug",
        "strip one",
    )
    for name in ("debug", "common"):
        write_tree(tmp_path, {f"{name}.deb": deb({"x": (tmp_path / name).read_bytes()})})
    assert rules_in(check("one", "debug.deb", cwd=tmp_path)) == {"bad-debug-file"}
    assert not rules_in(check("one", "debug.deb", "common.deb", cwd=tmp_path))


@pytest.fixture
def server(built):
    """Stands in for the faults of a network; the real debuginfod is in tests/release."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Authorization"]))
            behaviour = self.path.split("/")[1]
            self.send_response({"absent": 404, "broken": 500}.get(behaviour, 200))
            self.send_header("Content-Length", len(built["debug"]))
            self.end_headers()
            self.wfile.write(built["debug"][: 100 if behaviour == "cut" else None])

        def log_message(self, *_):
            pass

    asked = []
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{listening.server_port}", asked
        listening.shutdown()


@pytest.fixture
def ask(built, tmp_path):
    write_tree(tmp_path, {"app": built["stripped"], "debug": built["debug"]})

    def run_check(urls, *arguments, **env):
        env |= {"DEBUGINFOD_URLS": urls, "no_proxy": "*"}
        return buildaudit("check", "app", *arguments, cwd=tmp_path, env=env)

    return run_check


def test_a_server_is_asked_only_on_request_and_only_last(server, ask):
    host, asked = server
    assert ask(f"http://{host}/sound").returncode == 1
    assert ask(f"http://{host}/sound", "debug", "--debuginfod").returncode == 0
    assert not asked
    assert ask(f"http://{host}/absent {host}/broken {host}/sound/", "--debuginfod").returncode == 0
    assert asked[-1] == (f"/sound/buildid/{BUILD_ID}/debuginfo", None)
    assert ask(f"http://{host}/absent", "--debuginfod").returncode == 1


@pytest.mark.parametrize(
    ("behaviour", "env", "message"),
    [
        ("broken", {}, "status 500"),
        ("cut", {}, "cut off"),
        ("sound", {"DEBUGINFOD_MAXSIZE": "9"}, "limit of 9"),
    ],
)
def test_a_server_that_fails_is_an_error(server, ask, behaviour, env, message):
    result = ask(f"http://me:secret@{server[0]}/{behaviour}", "--debuginfod", **env)
    assert result.returncode == 2 and message in result.stderr
    assert "secret" not in result.stdout + result.stderr
    assert server[1][0][1] == "Basic bWU6c2VjcmV0"


def test_a_directory_as_a_server_and_no_server_at_all(built, ask, tmp_path):
    url = (tmp_path / "served").as_uri()
    assert ask(url, "--debuginfod").returncode == 1
    write_tree(tmp_path, {f"served/buildid/{BUILD_ID}/debuginfo": built["debug"]})
    assert ask(url, "--debuginfod").returncode == 0
    result = ask("", "--debuginfod")
    assert result.returncode == 2 and "DEBUGINFOD_URLS" in result.stderr
