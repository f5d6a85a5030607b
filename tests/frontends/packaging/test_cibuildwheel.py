import pytest

from tests.frontends.packaging.audited import audited

REPAIR = "auditwheel repair -w {dest_dir} {wheel}"
STRIP = f'"{REPAIR} --strip"'
KEY = "repair-wheel-command ="


@pytest.mark.parametrize(
    ("settings", "lines"),
    [
        (f"{KEY} {STRIP}", [f"{KEY} {STRIP}"]),
        (f'{KEY} "{REPAIR}"', []),
        (f'{KEY} [\n"echo",\n{STRIP},\n]', [f"{STRIP},"]),
        (f'{KEY} "echo auditwheel repair --strip"', []),
        (f'{KEY} {STRIP}\nlinux.{KEY} "{REPAIR}"', []),
        (f"macos.{KEY} {STRIP}", []),
        (f"[[tool.cibuildwheel.overrides]]\n{KEY} {STRIP}", [f"{KEY} {STRIP}"]),
        (f'{KEY} ["buildaudit split {{wheel}}", {STRIP}]', []),
    ],
)
def test_a_repair_that_strips_is_found_at_its_line(tmp_path, settings, lines):
    assert audited(tmp_path, {"pyproject.toml": f"[tool.cibuildwheel]\n{settings}"})[0] == lines
