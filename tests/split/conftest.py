import functools

import pytest

from tests.split.support import SOURCE, put
from tests.support import need, run


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles the test program, once for each set of flags. It prints `answer`."""

    @functools.cache
    def compile_once(*flags, compiler="gcc", answer=42):
        need("as", "ld", "objcopy", "addr2line", "readelf")  # what the compiler and `split` run
        directory = tmp_path_factory.mktemp("built")
        (directory / "app.c").write_text(SOURCE)
        base = ["-g", "-O1", "-Wl,--build-id", f"-DANSWER={answer}"]
        run(compiler, *base, *flags, "app.c", "-o", "app", cwd=directory)
        return directory / "app"

    return compile_once


@pytest.fixture(scope="session")
def program(build):
    return build()


@pytest.fixture(scope="session")
def other_program(build):
    return build(answer=43)


@pytest.fixture(scope="session")
def library(build):
    return build("-shared", "-fPIC")


@pytest.fixture
def app(program, tmp_path):
    return put(program, tmp_path / "app")
