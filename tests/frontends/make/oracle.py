"""Runs real make, whose recipes call a program that writes down its arguments."""

import os
import subprocess

from buildaudit.frontends.make.loader import MakeLoader
from buildaudit.frontends.make.makefile import MakeFiles
from buildaudit.frontends.make.project import first_invocation, read_project
from buildaudit.frontends.make.walk import Walk
from buildaudit.model.build import Request
from tests.support import need, write_tree

# It also makes the file after -o, so that make sees the tree change as it would.
RECORDER = """#!/bin/sh
printf '%s\\037' "$PWD" "$@" >> "$RECORD"
printf '\\036' >> "$RECORD"
while [ $# -gt 1 ]; do
    if [ "$1" = -o ]; then mkdir -p "$(dirname "$2")" && : > "$2"; fi
    shift
done
"""
# What the recorder and the cases run.
UTILITIES = "sh env mkdir dirname basename cat ls find grep sed awk cut tr sort head tail wc expr"
UTILITIES += " xargs uname touch rm cp mv ar"
COMPILERS = {"CC": "record", "CXX": "record"}


def recorded(argv, root, env=None):
    """Each call of `record`, as its directory and arguments; None if `argv` failed."""
    need(*UTILITIES.split())
    tools = write_tree(root.parent / f"{root.name}-tools", {"record": RECORDER, "log": ""})
    (tools / "record").chmod(0o755)
    own = {"PATH": f"{tools}:{os.environ['PATH']}", "RECORD": str(tools / "log"), "LC_ALL": "C"}
    result = subprocess.run(
        argv, cwd=root, env={**own, **(env or {})}, stdin=subprocess.DEVNULL, capture_output=True
    )
    calls = (tools / "log").read_text().split("\x1e")[:-1]
    return None if result.returncode else [call.split("\x1f")[:-1] for call in calls]


def as_recorded(commands):
    return [
        [command.directory, *(word.text for word in command.words[1:])]
        for command in commands
        if command.words[0].text == "record"
    ]


def real_calls(root, goals=(), defines=None, env=None, make="make"):
    settings = [f"{name}={value}" for name, value in (defines or {}).items()]
    argv = [need(make), *goals, *settings]
    return recorded(argv, root, {"PWD": str(root), **COMPILERS, **(env or {})})


def our_calls(root, goals=(), defines=None, env=None):
    path = str(root / "Makefile")
    request = Request(defines or {}, {**COMPILERS, **(env or {})})
    walk = Walk(MakeLoader(MakeFiles(path, str(root)), request))
    walk.run(first_invocation(path, request)._replace(goals=tuple(goals)))
    return as_recorded(walk.commands)


def tree_of(root, makefile, files=()):
    """`files` maps names to text, or lists the names of empty files."""
    files = files if isinstance(files, dict) else dict.fromkeys(files, "")
    return write_tree(root, {"Makefile": makefile, **files})


def project_of(root, makefile, files=(), **request):
    return read_project(str(tree_of(root, makefile, files) / "Makefile"), Request(**request))


def texts(command):
    return " ".join(word.text for word in command.words)


def word_of(command, text):
    return next(word for word in command.words if word.text == text)
