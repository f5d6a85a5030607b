import pytest

from buildaudit.roles import role_of_name


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("debug", "debug rundebug build-asan coverage app_dbg"),
        ("release", "nodebug ndebug libdebug debugger release-no-debug reldebug RelWithDebInfo"),
        ("profile", "profile profile_gpt2cu ncu profile-debug"),
    ],
)
def test_what_a_name_says(role, names):
    assert {name: role_of_name(name) for name in names.split()} == dict.fromkeys(
        names.split(), role
    )
