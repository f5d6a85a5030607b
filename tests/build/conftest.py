import pytest

from tests.generate.projects import need_build_tools
from tests.support import need


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, shared_cache):
    """So that the library is compiled once, and the user's caches stay as they are."""
    need_build_tools()
    need("gcc", "ar", "env")
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_cache))
    for name in ("PIP_CACHE_DIR", "UV_CACHE_DIR", "CARGO_TARGET_DIR", "MAKEFLAGS"):
        monkeypatch.delenv(name, raising=False)
