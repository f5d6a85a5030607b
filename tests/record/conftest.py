import pytest

from buildaudit.errors import ToolError
from buildaudit.record import toolchain
from tests.support import need, unavailable


@pytest.fixture(scope="session")
def kit():
    need("gcc")
    try:
        return toolchain.choose_cupti([], None)
    except ToolError:
        unavailable("CUPTI with its headers")
