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


def test_maturin_follows_its_manifest_to_the_workspace_and_its_profile_to_its_parent(tmp_path):
    files = {
        "pyproject.toml": MATURIN + 'manifest-path = "py/Cargo.toml"\nprofile = "dist"',
        "py/Cargo.toml": LIBRARY + '[profile.dist]\nstrip = "debuginfo"',  # Cargo ignores this one
        "Cargo.toml": f'[workspace]\n{STRIPS}[profile.dist]\ninherits = "release"',
    }
    assert audited(tmp_path, files)[0] == ["strip = true"]
