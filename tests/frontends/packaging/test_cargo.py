import pytest

from tests.frontends.packaging.audited import audited

MATURIN = '[build-system]\nbuild-backend = "maturin"\n[tool.maturin]\n'
CRATE = '[package]\nname = "fast"\n'
LIBRARY = CRATE + '[lib]\ncrate-type = ["cdylib"]\n'
STRIPS = "[profile.release]\nstrip = true\n"


def test_maturins_own_setting(tmp_path):
    files = {"pyproject.toml": MATURIN + "strip = true"}
    assert audited(tmp_path, files)[0] == ["strip = true"]
    assert audited(tmp_path, {"pyproject.toml": "tool.maturin.strip = true"})[0]
    assert audited(tmp_path, files, env={"MATURIN_STRIP": "false"})[0] == []


@pytest.mark.parametrize(
    ("value", "removes"),
    [
        ("true", "symbols"),
        ('"symbols"', "symbols"),
        ('"debuginfo"', "line tables"),
        ("false", ""),
        ('"none"', ""),
    ],
)
def test_each_value_of_a_profiles_strip(tmp_path, value, removes):
    _, report = audited(tmp_path, {"Cargo.toml": f"{LIBRARY}[profile.release]\nstrip = {value}"})
    assert [f"removes the {removes}" in f.message for f in report.findings] == [True] * bool(
        removes
    )


def test_maturin_follows_its_manifest_to_the_workspace_and_its_profile_to_its_parent(tmp_path):
    files = {
        "pyproject.toml": MATURIN + 'manifest-path = "py/Cargo.toml"\nprofile = "dist"',
        "py/Cargo.toml": LIBRARY + '[profile.dist]\nstrip = "debuginfo"',  # Cargo ignores this one
        "Cargo.toml": f'[workspace]\n{STRIPS}[profile.dist]\ninherits = "release"',
    }
    assert audited(tmp_path, files)[0] == ["strip = true"]


@pytest.mark.parametrize(("own", "lines"), [("strip = false", []), ("", ["strip = true"])])
def test_a_profiling_profile_makes_up_for_it_only_if_it_keeps_symbols(tmp_path, own, lines):
    profile = f'[profile.profiling]\ninherits = "release"\n{own}'
    found, report = audited(tmp_path, {"Cargo.toml": LIBRARY + STRIPS + profile})
    assert (found, report.exit_status) == (lines, len(lines))


def test_profiles_that_inherit_in_a_circle_end(tmp_path):
    profiles = '[profile.release]\ninherits = "a"\n[profile.a]\ninherits = "release" # strip'
    assert audited(tmp_path, {"Cargo.toml": LIBRARY + profiles})[0] == []


def test_only_a_crate_with_native_code_is_audited(tmp_path):
    assert audited(tmp_path, {"Cargo.toml": CRATE + STRIPS})[1].builds == ()
    with_c = CRATE + '[build-dependencies]\ncc = "1"\n' + STRIPS
    assert audited(tmp_path, {"Cargo.toml": with_c})[0] == ["strip = true"]
