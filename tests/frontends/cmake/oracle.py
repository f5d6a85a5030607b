"""Asks the real cmake and the evaluator the same question, and puts both answers in one form."""

import json
import os
import re
import shlex

from buildaudit.frontends.cmake.evaluate import evaluate
from buildaudit.frontends.cmake.project import configure
from buildaudit.frontends.cmake.sources import Sources
from buildaudit.model.build import Request
from tests.support import need, run

CMAKES = ("cmake", "cmake-4")
# Paths, dependency files and libraries, which the evaluator leaves out on purpose.
_WITH_VALUE = {"-isystem", "-MT", "-MF", "-o", "-include", "-rdynamic-list"}
_LEFT_OUT = (
    r"-(?:I|isystem|l[^i]|L/|L\"|MD$|c$|shared$|rdynamic$|Winvalid-pch)|-Wl,-(?:soname|rpath|-dep)"
)


def flags_in(words, linking):
    """Definitions and the language standard move between versions of cmake; the rest is ordered."""
    kept = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if word.startswith("-") and not {before, word} & _WITH_VALUE
        if not re.match(_LEFT_OUT, word) and not (linking and word in ("-fPIC", "-fPIE"))
    ]
    movable = {word for word in kept if word.startswith(("-D", "-std="))}
    return sorted(movable) + [word for word in kept if word not in movable]


def generated_commands(binary):
    """From a Ninja build directory: flags by (target, source) for compiles, by output for links."""
    found = {}
    for entry in json.loads(run("ninja", "-C", binary, "-t", "compdb")):
        if match := re.search(r"CMakeFiles/([^/]+)\.dir/.*\.o$", entry["output"]):
            words = shlex.split(entry["command"])
            if "-c" in words and "cmake_pch" not in entry["output"]:
                source = os.path.normpath(os.path.join(binary, entry["file"]))
                found[match[1], source] = flags_in(words, linking=False)
        elif re.match(r"(?::|cd .*) && ", entry["command"]) and entry["file"].endswith(".o"):
            for step in entry["command"].split(" && "):
                if " -o " in step and ".o " in step:
                    words = shlex.split(step)
                    output = os.path.join(binary, words[words.index("-o") + 1])
                    found[os.path.normpath(output)] = flags_in(words, linking=True)
    return found


def evaluated_commands(build):
    found = {}
    for command in build.commands:
        words = [word.text for word in command.words]
        if command.language:
            for source in words[words.index("-c") + 1 :] if "-c" in words else ():
                found[command.target, source] = flags_in(words, linking=False)
        elif command.family:
            found[words[-1]] = flags_in(words, linking=True)
    return found


def both_generate(source, cmake="cmake", defines=None, env=None, preset=None):
    """What the evaluator and cmake each make of one command line."""
    need("ninja", "cc", "c++")
    defines, binary = defines or {}, f"{source}-{cmake}"
    options = [f"-D{name}={value}" for name, value in defines.items()]
    options += ["--preset", preset] if preset else []
    run(cmake, "-GNinja", "-S", source, "-B", binary, *options, env=env)
    request = Request({**defines, "CMAKE_GENERATOR": "Ninja"}, env or {}, preset)
    project = configure(f"{source}/CMakeLists.txt", request, binary)
    assert not project.unknowns
    return evaluated_commands(project.builds[0]), generated_commands(binary)


def both_run(directory, cases, names, cmake="cmake"):
    """Run each case in a function of one script. Gives the variables `names` after each."""
    shown = "".join(f"{name}=$<${{{name}}}>${{defined_{name}}} " for name in names)
    report = "".join(f"if(DEFINED {name})\nset(defined_{name} !)\nendif()\n" for name in names)
    lines = ["cmake_minimum_required(VERSION 3.25)", "set(nl [[\n\n]])"]
    for index, code in enumerate(cases):
        lines += [f"function(case{index})", code, report]
        lines += [f'set(result{index} "{shown}" PARENT_SCOPE)', "endfunction()", f"case{index}()"]
    lines += [f'file(APPEND out.txt "${{result{index}}}<end>")' for index in range(len(cases))]
    script, output = directory / "CMakeLists.txt", directory / "out.txt"
    script.write_text("\n".join(lines) + "\n")
    output.write_text("")
    run(cmake, "-P", script, cwd=directory)
    real = output.read_text().split("<end>")[:-1]
    output.unlink()
    cm = evaluate(Sources(str(script)), str(directory / "build"), {}, {})
    return [str(cm.variables[f"result{index}"]) for index in range(len(cases))], real
