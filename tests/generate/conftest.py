import pytest

from tests.generate.projects import need_build_tools


@pytest.fixture
def build_tools():
    need_build_tools()
