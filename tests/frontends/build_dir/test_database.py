import codecs
import json

import pytest

from buildaudit.errors import InputError
from buildaudit.frontends.build_dir.database import read_compile_database
from buildaudit.frontends.build_dir.groups import MAX_EXACT_GROUPS
from buildaudit.model.build import Request
from tests.support import buildaudit, check, need, rules_in, run, write_tree

NAME = "compile_commands.json"
SOUND = "-O2 -g -fno-omit-frame-pointer"


def write(folder, *entries):
    """An entry is a whole object, a `command`, or a list of `arguments`; its source comes last."""

    def complete(entry):
        if isinstance(entry, dict):
            return entry
        key, last = (
            ("command", entry.split()[-1]) if isinstance(entry, str) else ("arguments", entry[-1])
        )
        return {"directory": str(folder), key: entry, "file": last}

    write_tree(folder, {NAME: json.dumps([complete(entry) for entry in entries], indent=2)})
    return folder / NAME


def commands(path, **request):
    [build] = read_compile_database(str(path), Request(**request)).builds
    return build.commands


def texts(command):
    return " ".join(word.text for word in command.words)


def blamed(path, rule, *options):
    """The text of each line that `rule` names."""
    report = check(path.name, *options, cwd=path.parent)
    lines = path.read_text().split("\n")
    return [lines[f["line"] - 1].strip() for f in report["findings"] if f["rule"] == rule]


def test_a_flag_in_a_command_is_on_the_commands_line(tmp_path):
    path = write(tmp_path, f"gcc {SOUND} -c a.c", "nvcc -O3 -G -c k.cu")
    assert blamed(path, "device-debug") == ['"command": "nvcc -O3 -G -c k.cu",']


def test_a_flag_among_arguments_has_its_own_line(tmp_path):
    entry = {
        "note": {"arguments": ["decoy", ":", "]"]},
        "file": "arguments",
        "arguments": ["nvcc", '-DA="[:"', "-G", "-c", "k.cu"],
        "directory": "/x",
    }
    assert blamed(write(tmp_path, entry), "device-debug") == ['"-G",']


def test_one_cause_in_5000_entries_is_one_finding(tmp_path):
    entries = (f"nvcc -O3 -G -DN={n % 700} -o k{n}.o -c d{n % 9}/k{n}.cu" for n in range(5000))
    write(tmp_path, *entries)
    found = [finding["rule"] for finding in check(NAME, cwd=tmp_path)["findings"]]
    assert sorted(found) == ["device-debug", "no-debug-info", "no-frame-pointers"]


def test_a_flag_that_is_cancelled_is_not_blamed_for_one_that_is_not(tmp_path):
    path = write(
        tmp_path,
        "gcc -O0 -O2 -c fine.c",
        "nvcc -O2 -G -dopt on -c fine.cu",
        "gcc -O0 -c slow.c",
        "nvcc -O2 -G -c slow.cu",
    )
    assert blamed(path, "unoptimized") == ['"command": "gcc -O0 -c slow.c",']
    assert blamed(path, "device-debug") == ['"command": "nvcc -O2 -G -c slow.cu",']


def test_entries_that_are_alike_become_one_command(tmp_path):
    alike = (
        f"cc -O2 -MF {name}.d -frandom-seed={name} -o CMakeFiles/app.dir/{name}.o -c {name}"
        for name in ("a.c", "lib/b.c")
    )
    found = commands(write(tmp_path, *alike, "cc -O1 -o CMakeFiles/app.dir/c.o -c c.c"))
    assert [(command.target, texts(command)) for command in found] == [
        ("app", "cc -O2 -c a.c lib/b.c"),
        ("app", "cc -O1 -o CMakeFiles/app.dir/c.o -c c.c"),
    ]


def test_a_files_name_in_its_flags_keeps_it_apart(tmp_path):
    entries = [f"cc -O2 -o {name}.o -c src/{name}.c" for name in ("one", "two")]
    entries += [f"cc -f{name} -c src/{name}.c" for name in ("omit-frame-pointer", "lto")]
    assert [texts(command) for command in commands(write(tmp_path, *entries))] == [
        "cc -O2 -c src/one.c src/two.c",
        *entries[2:],
    ]


def test_a_define_for_each_file_does_not_make_each_a_command(tmp_path):
    entries = [f"cc -DNAME=f{n} -O2 -c d{n}/f{n}.c" for n in range(3 * MAX_EXACT_GROUPS)]
    path = write(tmp_path, *entries, "cc -DNAME=last -O0 -c last.c")
    assert len(commands(path)) == MAX_EXACT_GROUPS + 2
    assert len(commands(path, every_build=True)) == len(entries) + 1
    assert blamed(path, "unoptimized") == ['"command": "cc -DNAME=last -O0 -c last.c",']


def test_a_compiler_that_is_not_audited_is_named_once(tmp_path):
    others = (f"{name} -O{n} -c {n}.c" for name in ("xlc", "cl.exe", "mycc") for n in range(3))
    write(tmp_path, f"gcc {SOUND} -c a.c", *others)
    assert [each["line"] for each in check(NAME, cwd=tmp_path)["unknown"]] == [None, 7, 22, 37]


def test_what_a_database_cannot_show_is_unknown(tmp_path):
    write(tmp_path, f"gcc {SOUND} -s -c a.c")
    report = check(NAME, cwd=tmp_path)
    assert report["findings"] == []
    assert "stripped is not visible" in report["unknown"][0]["reason"]


def test_an_entry_that_links_is_judged_as_a_link(tmp_path):
    assert len(blamed(write(tmp_path, f"gcc {SOUND} -s -o app a.c"), "stripped")) == 1


@pytest.mark.parametrize(
    "entry",
    [
        "cd sub && nvcc -G -c k.cu",
        "NVCC_APPEND_FLAGS=-G nvcc -c k.cu",
        "/usr/bin/ccache nvcc -G -c k.cu",
        {"directory": "/", "file": "k.cu", "arguments": ["/bin/sh", "-c", "nvcc -G -c k.cu"]},
    ],
)
def test_shell_text_and_launchers_are_seen_through(tmp_path, entry):
    assert len(blamed(write(tmp_path, entry), "device-debug")) == 1


def test_the_given_environment_reaches_nvcc(tmp_path):
    path = write(tmp_path, "nvcc -O2 -c k.cu")
    assert len(blamed(path, "device-debug", "--env", "NVCC_APPEND_FLAGS=-G")) == 1


def test_response_files_are_found_when_the_database_is_from_elsewhere(tmp_path):
    write_tree(tmp_path, {"sub/flags.rsp": "-O2\n-G\n"})
    write(tmp_path, {"directory": "/ci/build/sub", "command": "nvcc -optf flags.rsp -c k.cu"})
    first = check(NAME, cwd=tmp_path)["findings"][0]
    assert (first["rule"], first["path"], first["line"]) == ("device-debug", "sub/flags.rsp", 2)


def test_windows_commands_are_split_as_windows_does(tmp_path):
    nvcc = r'"C:\Program Files\CUDA\bin\nvcc.exe" -IC:\it' + r"'s\ -G -Xcompiler=-Ob2 -c C:\p\k.cu"
    write(
        tmp_path,
        {"directory": "C:/p/build", "command": nvcc, "file": r"C:\p\k.cu"},
        {"directory": "C:/p/build", "command": r"C:\VC\cl.exe /O2 /c C:\p\a.c", "file": "a.c"},
    )
    report = check(NAME, cwd=tmp_path)
    assert rules_in(report) == {"device-debug"}
    assert any("MSVC" in unknown["reason"] for unknown in report["unknown"])


def test_each_configuration_is_a_build(tmp_path):
    write(
        tmp_path / "build",
        r"nvcc -DCMAKE_INTDIR=\"Debug\" -G -c k.cu",
        r"nvcc -DCMAKE_INTDIR=\"Release\" -O3 -c k.cu",
    )
    report = check(f"build/{NAME}", cwd=tmp_path)
    assert {b["name"]: b["role"] for b in report["builds"]} == {
        "Debug": "debug",
        "build:Release": "release",
    }
    assert "device-debug" not in rules_in(report)


@pytest.mark.parametrize(
    ("folder", "cache", "role"),
    [
        ("build-profile", "", "profile"),
        ("cmake-build-debug", "", "debug"),
        ("build", "CMAKE_BUILD_TYPE:STRING=Debug\n", "debug"),
        ("debug-tools", "", "release"),
        ("profiler", "", "release"),
    ],
)
def test_a_build_directorys_name_sets_the_role_and_a_projects_does_not(
    tmp_path, folder, cache, role
):
    write(tmp_path / folder, "gcc -O2 -c a.c")
    if cache:
        write_tree(tmp_path / folder, {"CMakeCache.txt": cache})
    assert check(f"{folder}/{NAME}", cwd=tmp_path)["builds"][0]["role"] == role


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
    ],
)
def test_the_way_it_was_saved_changes_nothing(tmp_path, save):
    path = write(tmp_path, ["gcc", "-O0", "-c", "é.c"])
    clean = commands(path)
    path.write_bytes(save(path.read_text().replace(r"\u00e9", "é")))
    assert commands(path) == clean


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "it is empty"),
        ('\n{"command": "cc"}', 2, "does not start with `[`"),
        ('[\n{"command": "cc -c', 2, "the file is cut off"),
        ('[\n{"command": "cc"}\n', 2, "the file is cut off"),
        ('[\n{"command": "cc"},\n]', 3, "a comma before the closing `]`"),
        ('[\n{"command": "cc"}\n{"command": "cc"}]', 3, "expecting `,` or `]`"),
        ('[\n{"command": "C:\\qt"}]', 2, "invalid \\escape"),
        ('[{"command": "cc"}]\n[]', 2, "more text after"),
        ('[\n\n"cc"]', 3, "must be an object"),
        ('[\n{"file": "a.c"}]', 2, "neither `command` nor `arguments`"),
        ('[{"arguments": ["cc", 1]}]', 1, "a list of strings"),
        ('[{"command": ["cc"]}]', 1, "`command` must be a string"),
        pytest.param("[" * 100_000, 1, "too deep", id="deep"),
    ],
)
def test_a_broken_database_is_refused_with_its_line(tmp_path, text, line, cause):
    write_tree(tmp_path, {NAME: text})
    with pytest.raises(InputError) as refusal:
        commands(tmp_path / NAME)
    assert refusal.value.line == line
    assert cause in refusal.value.cause


@pytest.mark.parametrize("text", ["[{", "[]"])
def test_a_broken_or_empty_database_is_one_line_and_exit_2(tmp_path, text):
    result = buildaudit("check", NAME, cwd=write_tree(tmp_path, {NAME: text}))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_what_bear_records(tmp_path):
    need("gcc", "clang")
    write_tree(tmp_path, {"a b.c": "int a;", "b.c": "int b;", "c.c": "int c;"})
    script = f"gcc {SOUND} -DM='\"x y\"' -c 'a b.c' b.c && clang {SOUND} -pg -c c.c"
    run("bear", "--", "sh", "-c", script, cwd=tmp_path)
    assert blamed(tmp_path / NAME, "instrumented") == ['"-pg",']
    assert texts(commands(tmp_path / NAME)[0]).endswith('-DM="x y" -c a b.c b.c')


def test_an_open_quote_does_not_hide_an_entry(tmp_path):
    entries = [
        {"directory": "/", "file": "a.c", "command": "cc -O2 -c a.c"},
        {"directory": "/", "file": "b.cu", "command": 'nvcc -DNAME="b -G -c b.cu'},
    ]
    path = tmp_path / "compile_commands.json"
    path.write_text(json.dumps(entries, indent=1))
    with pytest.raises(InputError, match="never closed"):
        read_compile_database(str(path), Request())
