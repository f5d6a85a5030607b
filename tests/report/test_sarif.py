import gzip
import json
import os
import random
from urllib.parse import unquote_to_bytes

import jsonschema
import pytest

from buildaudit.model.report import Remark, Report
from buildaudit.report import sarif
from tests.report.samples import HOSTILE, finding, hostile_report, rule
from tests.support import SAMPLES, buildaudit, unavailable


@pytest.fixture(scope="module")
def validate():
    """Against the standard's own schema, which is not ours to ship."""
    path = os.environ.get("SARIF_SCHEMA", "")
    if not os.path.isfile(path):
        unavailable("SARIF_SCHEMA, the path of the SARIF 2.1.0 JSON schema")
    with open(path, encoding="utf-8") as file:
        schema = json.load(file)
    return jsonschema.validators.validator_for(schema)(schema).validate


def run_of(report):
    return json.loads(sarif.render(report))["runs"][0]


def notifications(run):
    found = run["invocations"][0]["toolExecutionNotifications"]
    return [(each["level"], each["message"]["text"]) for each in found]


def test_it_meets_the_schema(validate):
    member = finding(path="a.whl!b.so", line=None, columns=None, rule="unlisted")
    for report in (Report(), hostile_report(), Report(findings=(finding(), member))):
        validate(json.loads(sarif.render(report)))
    with pytest.raises(jsonschema.ValidationError):
        validate(json.loads(sarif.render(Report(findings=(finding(severity="fatal"),)))))


def test_a_real_audit_meets_the_schema_and_has_what_github_requires(validate):
    result = buildaudit("check", "--format", "sarif", ".", cwd=SAMPLES)
    log = json.loads(result.stdout)
    validate(log)
    [run] = log["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert result.returncode == run["invocations"][0]["exitCode"] == 1
    for each in rules:
        assert 0 < len(each["fullDescription"]["text"]) <= 1000
        assert each["shortDescription"]["text"] and each["help"]["text"]
    assert {"stripped", "device-debug"} <= {each["ruleId"] for each in run["results"]}
    for each in run["results"]:
        assert rules[each["ruleIndex"]]["id"] == each["ruleId"]
        assert (
            SAMPLES / each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        ).exists()
    fingerprints = {r["partialFingerprints"]["buildaudit/v1"] for r in run["results"]}
    assert len(fingerprints) == len(run["results"])


def test_a_result_marks_its_flag():
    [result] = run_of(Report(findings=(finding(path="a b/é#.mk"),)))["results"]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a%20b/%C3%A9%23.mk"
    assert place["region"] == {"startLine": 12, "endLine": 12, "startColumn": 12, "endColumn": 14}


def test_a_member_is_anchored_to_its_archive():
    member = finding(path="dist/a.whl!pkg/b.so", line=None, columns=None)
    [result] = run_of(Report(findings=(member,)))["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "dist/a.whl"
    assert result["message"]["text"].startswith("pkg/b.so: ")


def test_what_is_unknown_or_unread_is_not_lost():
    remark = Remark(path="a", line=None, reason="why")
    run = run_of(Report(unknown=(remark,), errors=(remark,)))
    assert notifications(run) == [("error", "cannot be read: why"), ("warning", "unknown: why")]
    assert run["invocations"][0]["executionSuccessful"] is False


def test_hostile_text_is_no_link_placeholder_or_escape():
    assert sarif.render(hostile_report()).isascii()
    [result] = run_of(hostile_report())["results"]
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert unquote_to_bytes(uri) == HOSTILE.encode(errors="surrogateescape")
    assert result["message"]["text"].split("\n")[0].endswith(r"\udcff\u202e{{0}}\[a\](1)")


def test_a_long_description_is_cut():
    [described] = run_of(Report(rules=(rule(why="word " * 500),)))["tool"]["driver"]["rules"]
    assert len(described["fullDescription"]["text"]) == 1000


def test_results_past_the_limit_are_left_out_and_said_to_be():
    run = run_of(Report(findings=(finding(),) * 25_000 + (finding(severity="note"),) * 2))
    assert [result["level"] for result in run["results"]] == ["error"] * 25_000
    assert notifications(run) == [
        ("warning", "2 of 25,002 findings are left out to fit GitHub's limits")
    ]


def test_the_file_is_shrunk_until_it_fits(monkeypatch):
    monkeypatch.setattr(sarif, "MAX_GZIPPED_BYTES", 50_000)
    noise = random.Random(0)
    findings = tuple(finding(message=noise.randbytes(500).hex()) for _ in range(400))
    text = sarif.render(Report(findings=findings))
    assert 10_000 < len(gzip.compress(text.encode())) < 50_000
    assert "of 400 findings are left out" in text
