"""Files as people save them, and files that are damaged or are something else."""

import csv
import gzip
import io
import json
import re
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from buildaudit.diagnose.run import diagnose
from buildaudit.errors import InputError
from buildaudit.profiles import json_stream, ncu, ncu_source
from buildaudit.profiles.numbers import unit_scale
from tests.diagnose.conftest import by_function, diagnosis_of
from tests.support import buildaudit, run


def verdicts(path):
    return {
        kernel.name: (kernel.limiter, kernel.duration_ns, kernel.max_speedup, kernel.evidence)
        for kernel in diagnose([str(path)], link=False).kernels
    }


def resaved(text, number=str, **dialect):
    header, units, *launches = csv.reader(io.StringIO(text))
    output = io.StringIO()
    rows = [
        [
            number(cell) if "__" in name and cell[:1].isdigit() else cell
            for name, cell in zip(header, row, strict=True)
        ]
        for row in launches
    ]
    csv.writer(output, **dialect).writerows([header, units, *rows])
    return output.getvalue()


def grouped(cell):
    return f"{float(cell):,.2f}"


def german(cell):
    return grouped(cell).translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: resaved(text, grouped).encode(),
        lambda text: resaved(text, german).encode(),
        lambda text: resaved(text, german, delimiter=";").encode("utf-8-sig"),
        lambda text: resaved(text, lambda cell: german(cell).replace(".", "\u202f")).encode(),
        lambda text: resaved(text, delimiter="\t").encode(),
        lambda text: resaved(
            text, lambda cell: german(cell) if "." in cell[-3:] and len(cell) < 6 else cell
        ).encode(),
        lambda text: f'==PROF== Connected\nsum "3\n{text}==PROF== Disconnected\n\n'.encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: re.sub(r'(?m)^"?(\d+)"?,', r"\1.0,", text).encode(),
    ],
)
def test_csv_saved_another_way_gives_the_same_result(recording, tmp_path, save):
    original = recording("fixed.csv")
    (tmp_path / "saved").write_bytes(save(original.read_text()))
    assert verdicts(tmp_path / "saved") == verdicts(original)


@pytest.mark.parametrize(
    "options",
    [("raw", "--print-units", "auto"), ("raw", "--print-metric-instances", "values"), ("details",)],
)
def test_each_page_and_unit_of_ncu_gives_the_same_result(recording, diagnosed, tmp_path, options):
    page = tmp_path / "page.csv"
    page.write_text(run("ncu", "-i", recording("detailed.ncu-rep"), "--csv", "--page", *options))
    expected = by_function(diagnosed("detailed.ncu-rep"))
    for name, kernel in by_function(diagnosis_of(page)).items():
        assert kernel["name"] == expected[name]["name"]
        assert kernel["duration_ns"] == pytest.approx(expected[name]["duration_ns"], rel=0.005)
        if options[0] == "raw" or name in ("one_field", "transpose_tile"):
            assert kernel["limiter"] == expected[name]["limiter"]
            assert kernel["max_speedup"] == pytest.approx(expected[name]["max_speedup"], rel=0.03)
        else:  # the details page leaves out the counters of these
            assert kernel["limiter"] is None


@pytest.mark.parametrize(
    ("unit", "scale"),
    [
        ("usecond", 1e3),
        ("ms", 1e6),
        ("second", 1e9),
        ("cycle/nsecond", 1e9),
        ("Ghz", 1e9),
        ("Gbyte/second", 1e9),
        ("Kbyte/block", 1e3),
        ("Kbyte/cycle", 1e3),
        ("sectors", 1),
    ],
)
def test_units_of_old_and_new_versions(unit, scale):
    assert unit_scale(unit) == pytest.approx(scale)


def test_a_gzipped_trace_gives_the_same_result(recording, tmp_path):
    trace = recording("ping-pong.planted.json")
    (tmp_path / "trace").write_bytes(gzip.compress(trace.read_bytes()))
    plain, packed = diagnose([str(trace)]), diagnose([str(tmp_path / "trace")])
    assert packed.findings and (packed.findings, packed.kernels) == (plain.findings, plain.kernels)


VALUES = st.recursive(
    st.integers() | st.floats(allow_nan=False) | st.text('}{,"[] a', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a}"), inner, max_size=3),
)


@given(values=st.lists(VALUES, max_size=8), chunk=st.integers(1, 40))
def test_streaming_reads_what_json_reads(values, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK_CHARACTERS", chunk)
        stream = json_stream.JsonStream(io.StringIO(json.dumps(values)))
        assert [value for batch in stream.batches() for value in batch] == values


@pytest.mark.parametrize(
    "name", ["fixed.csv", "ping-pong.planted.json", "ping-pong.sqlite", "fixed.ncu-rep"]
)
@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_a_truncated_file_is_refused(recording, tmp_path, name, share):
    data = recording(name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(len(data) * share)])
    with pytest.raises(InputError, match=r"truncated|ends after"):
        diagnose([str(tmp_path / name)])


def empty_database(path):
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE people (name)")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x7fELF" + bytes(99), "not a profile"),
        (b"name,age\nAda,36\n", "not a profile"),
        (b"[7] app@host\n    Section: Occupancy\n", "--page raw --csv"),
        (b'{"name": "package"}', "no `traceEvents`"),
        (b'{"traceEvents": []}', "no GPU work"),
        (b'{"traceEvents": [{"ph": "X", "cat": "kernel", "ts": 1}]}', "malformed"),
        (gzip.compress(b'{"traceEvents": []}')[:-6], "truncated or damaged gzip"),
        ('"ID","Kernel Name"'.encode("utf-16"), "UTF-16"),
        (empty_database, "not an export of Nsight Systems"),
    ],
)
def test_a_foreign_file_is_exit_2_with_its_name_and_the_cause(tmp_path, content, cause):
    path = tmp_path / "input"
    content(path) if callable(content) else path.write_bytes(content)
    result = buildaudit("diagnose", "input", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: input: ") and cause in result.stderr


def test_an_nsys_report_is_read_through_nsys(tmp_path):
    options = ("-t", "nvtx", "-s", "none", "--cpuctxsw=none")
    run("nsys", "profile", *options, "-o", "host", "true", cwd=tmp_path)
    report = tmp_path / "host.nsys-rep"
    with pytest.raises(InputError, match="no GPU work"):
        diagnose([str(report)])
    report.write_bytes(report.read_bytes()[:2000])
    with pytest.raises(InputError, match="truncated"):
        diagnose([str(report)])
    assert [path.name for path in tmp_path.iterdir()] == [report.name]


def test_counters_and_a_timeline_of_one_program_combine(recording):
    document = diagnosis_of(recording("empty-kernel.sqlite"), recording("empty.ncu-rep"))
    step = document["kernels"][0]
    assert (step["launches"], step["limiter"]) == (1001, "compute")
    assert [finding["rule"] for finding in document["findings"]] == ["empty-kernel"]


def test_a_report_without_durations_cannot_tell_and_one_without_metrics_is_refused(
    recording, tmp_path
):
    def saved_with(prefix):
        rows = list(csv.reader(recording("fixed.csv").read_text().splitlines()))
        rows[0] = [f"other_{n}" if "_" in n and not n.startswith(prefix) else n for n in rows[0]]
        with open(tmp_path / "some.csv", "w", newline="") as file:
            csv.writer(file).writerows(rows)
        return str(tmp_path / "some.csv")

    document = diagnosis_of(saved_with("launch__"))
    assert {kernel["limiter"] for kernel in document["kernels"]} == {None}
    assert "SpeedOfLight" in document["unknown"][0]["reason"]
    with pytest.raises(InputError, match="no known metric"):
        diagnose([saved_with("none")])


def test_a_large_report_gives_the_same_result_from_part_of_its_source_page(recording, monkeypatch):
    path = str(recording("empty.ncu-rep"))
    whole = ncu.read_report(path)
    monkeypatch.setattr(ncu, "_SMALL_REPORT_BYTES", 0)
    assert ncu.read_report(path) == whole and all(each.instructions for each in whole.kernels)


def test_a_kernel_with_no_lines_still_has_its_machine_code(recording):
    [kernel] = ncu.read_report(str(recording("bare.ncu-rep"))).kernels
    executed = sum(each.counters.get("instructions", 0) for each in kernel.instructions)
    assert (kernel.code.lineinfo, executed) == (False, kernel.counters["instructions"])
    assert not any(each.place for each in kernel.instructions)


def test_a_launch_is_found_behind_a_function_that_was_not_inlined():
    def launch(kernel):
        return ['"File Path","a.cu"', '"Function Name","helper"', f'"Function Name","{kernel}"']

    launches = ncu_source.split_launches([*launch("a"), *launch("b"), *launch("b")], {"a", "b"})
    assert launches == {"a": [launch("a")], "b": [launch("b")] * 2}


def test_a_database_with_a_damaged_size_is_refused(recording):
    with pytest.raises(InputError, match="damaged"):
        diagnose([str(recording("damaged-size.sqlite"))])


def test_a_details_page_without_rules_does_not_show_accesses_as_ideal(recording):
    page = run("ncu", "-i", recording("bare.ncu-rep"), "--csv")  # recorded with no rules applied
    [kernel] = ncu.read_csv("page", page).kernels
    assert "lanes" in kernel.counters and "shared_wavefronts" not in kernel.counters
