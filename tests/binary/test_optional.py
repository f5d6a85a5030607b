"""Without an optional library, the answer is unknown or plainer, and says why."""

import pytest

from tests.binary.builds import sh
from tests.binary.device.writers import cubin, entry, fatbin
from tests.binary.test_pe_macho import LINK, SOURCE, WINDOWS
from tests.support import buildaudit, write_tree


@pytest.fixture
def without(tmp_path):
    def run_without(package, *arguments):
        write_tree(tmp_path, {f"hidden/{package}.py": "raise ModuleNotFoundError"})
        result = buildaudit(*arguments, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "hidden")})
        assert f"package {package}, which is not installed" in result.stdout + result.stderr
        return result

    return run_without


def test_lz4(tmp_path, without):
    packed = entry(cubin(), codec="lz4")
    write_tree(tmp_path, {"k": fatbin(packed, entry(cubin(sm=90, options="-g"), sm=90))})
    result = without("cramjam", "check", "--verbose", "k")
    assert (result.returncode, "error[device-debug]" in result.stdout) == (1, True)


def test_lief(tmp_path, without):
    sh(write_tree(tmp_path, {"lib.c": SOURCE}), WINDOWS, LINK)
    assert without("lief", "inspect", "lib.dll").returncode == 0


def test_pydemumble(tmp_path, without):
    write_tree(tmp_path, {"k": cubin()})
    assert "_Z4tilePf" in without("pydemumble", "inspect", "--kernels", "k").stdout
