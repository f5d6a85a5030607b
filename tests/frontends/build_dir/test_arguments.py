import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from buildaudit.flags.words import split_words
from buildaudit.frontends.build_dir.arguments import split_posix, split_windows
from buildaudit.model.build import Word

AWKWARD = "ab-= \t\"'\\$é"
ARGUMENTS = st.lists(st.text(AWKWARD, max_size=8), max_size=6)


@given(ARGUMENTS)
def test_posix_splitting_undoes_quoting(arguments):
    assert split_posix(shlex.join(arguments)) == arguments


@given(st.text(AWKWARD + "\n", max_size=24))
def test_the_quick_posix_path_agrees_with_the_general_one(text):
    assert split_posix(text) == [word.text for word in split_words([Word(text)])]


@given(ARGUMENTS)
def test_windows_splitting_undoes_quoting(arguments):
    assert split_windows(subprocess.list2cmdline(arguments)) == arguments


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        (r"C:\bin\gcc.exe -IC:\it's\here -G", [r"C:\bin\gcc.exe", r"-IC:\it's\here", "-G"]),
        (r'gcc "-IC:\a b\\" -G', ["gcc", "-IC:\\a b\\", "-G"]),
        ('gcc "never closed', ["gcc", "never closed"]),
    ],
)
def test_windows_backslashes_and_apostrophes_are_text(command, arguments):
    assert split_windows(command) == arguments
