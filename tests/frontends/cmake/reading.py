"""Reads a small project, and picks out what the tests ask about."""

import os

from buildaudit.frontends.cmake.project import read_project
from buildaudit.model.build import Request
from tests.support import write_tree

HEAD = "cmake_minimum_required(VERSION 3.25)\nproject(p C CXX CUDA)\n"  # so a test starts at line 3
APP = "\nadd_executable(app main.cpp)\n"


def read(directory, text, files=None, head=HEAD, **request):
    write_tree(directory, {"CMakeLists.txt": head + text, ".git/HEAD": "", **(files or {})})
    return read_project(str(directory / "CMakeLists.txt"), Request(**request))


def texts(command):
    return [word.text for word in command.words]


def word_of(build, text):
    """The first word that is `text`, in any command."""
    return next((w for command in build.commands for w in command.words if w.text == text), None)


def place(location):
    return os.path.basename(location.path), location.line


def gaps(build):
    """All that holds back a finding about a missing flag."""
    on_words = [word.unknown for command in build.commands for word in command.words]
    return [
        gap for gap in (*on_words, *build.unknown_flag_sources) if gap and gap.could_supply_flags
    ]


def names(project):
    return [" ".join((build.name, *build.settings)) for build in project.builds]
