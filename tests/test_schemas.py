"""Every command's real JSON output meets its schema, and the schema names every key of it."""

import json
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator, ValidationError

from buildaudit.cli.main import COMMANDS
from tests.support import REPOSITORY, buildaudit, need, run, write_tree

PROGRAM = """
__attribute__((noinline)) long spin(void) {
  volatile long sum = 0;
  for (long i = 0; i < 100000000; i++) sum += i;
  return sum;
}
int main(void) { return spin() == 0; }
"""
FILES = {
    "source/Makefile": "CFLAGS = -O2 -s\napp: main.c\n\t$(CC) $(CFLAGS) $(shell ./more) -o $@ $<\n",
    "source/main.c": PROGRAM,
    "k.cu": "__global__ void scale(float* x) { x[0] = VALUE; }",
    "cut.so": b"\x7fELF\x02\x01\x01" + bytes(20),
}
# For each command: its arguments, and the lists that must not be empty for the run to show much.
RUNS = {
    "check": ("source bare a.o cut.so", "findings unknown errors builds artifacts"),
    "flags": ("source", "builds"),
    "inspect": ("--kernels app bare a.o a.cubin cut.so", "artifacts errors"),
    "compare": ("a.o b.o", "pairs"),
    "generate": ("source --diff --layout split", "changes builds"),
    "split": ("app bare --output-dir shipped --debug-dir debug", "files manifests"),
    "verify": ("app -- ./app", "checks"),
    "build": ("--observe -- gcc -O2 -s source/main.c -o built", "findings builds outputs"),
    "diagnose": (str(REPOSITORY / "tests/profile/fixtures/format-1"), "kernels findings"),
    "doctor": ("", "checks"),
    "explain": ("", "rules"),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    need("gdb")
    root = write_tree(tmp_path_factory.mktemp("schemas"), FILES)
    run("gcc", "-O2", "-g", "-fno-omit-frame-pointer", "source/main.c", "-o", "app", cwd=root)
    run("strip", "app", "-o", "bare", cwd=root)
    nvcc = ("nvcc", "-arch=sm_90", "k.cu", "-o")
    run(*nvcc, "a.o", "-c", "-DVALUE=1", cwd=root)
    run(*nvcc, "b.o", "-c", "-DVALUE=x[1]*x[2]", "-lineinfo", cwd=root)
    run(*nvcc, "a.cubin", "-cubin", "-DVALUE=1", cwd=root)
    return root


def schema_of(command):
    command = {"build": "check"}.get(command, command)
    return json.loads((files("buildaudit") / "schemas" / f"{command}.json").read_text())


def closed(schema):
    """As published, a schema allows keys that a later version adds. Here it allows none."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return inner | {"additionalProperties": False} if "required" in schema else inner


# `profile` needs a GPU, and prints what `diagnose` does. `export` writes other tools' formats.
@pytest.mark.parametrize("command", sorted(set(COMMANDS) - {"profile", "export"}))
def test_real_output_meets_the_schema(inputs, command):
    arguments, filled = RUNS[command]
    result = buildaudit(command, "--format", "json", *arguments.split(), cwd=inputs)
    document = json.loads(result.stdout)
    assert all(document[key] for key in filled.split()), result.stdout
    Draft202012Validator.check_schema(schema_of(command))
    Draft202012Validator(closed(schema_of(command))).validate(document)

    published = Draft202012Validator(schema_of(command))
    published.validate(document | {"added_later": True})
    with pytest.raises(ValidationError):
        published.validate(document | {filled.split()[0]: [{}]})
