import pytest

from buildaudit.errors import InputError
from buildaudit.frontends.common.toml import parse_toml

DOCUMENT = '''\
about = """
[tool]
strip = "not a key \\""" """
[ tool . "a.b" ]  # [not] = a table
list = [
  # "-G" in a comment
  ["]", '='], "-G",
]
x.'y z' = { inline = true }

[[tool.overrides]]
strip = 1
[[tool.overrides]]
strip = 2
[tool.overrides.if]
state = "wheel"'''


@pytest.mark.parametrize(
    ("key", "value", "line"),
    [
        (("tool", "a.b", "list", 1), "-G", 5),
        (("tool", "a.b", "x", "y z", "inline"), True, 9),
        (("tool", "overrides", 0, "strip"), 1, 12),
        (("tool", "overrides", 1, "strip"), 2, 14),
        (("tool", "overrides", 1, "if", "state"), "wheel", 16),
        (("tool", "a.b", "absent"), None, 4),
    ],
)
def test_a_value_knows_its_line(key, value, line):
    setting = parse_toml(DOCUMENT, "/p").get(*key)
    assert (setting.value, setting.place().line) == (value, line)


def test_a_word_in_a_long_value_has_its_own_line():
    assert parse_toml(DOCUMENT, "/p").get("tool", "a.b", "list").place("-G").line == 7


def test_broken_toml_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"^/p:2: not valid TOML"):
        parse_toml("a = 1\nb = = 2\n", "/p")
