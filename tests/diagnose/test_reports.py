"""The text, the JSON, the page in a real browser, and `explain`."""

import json

import pytest
from jsonschema import Draft202012Validator
from selenium.webdriver.common.by import By

from benchmarks.diagnosis_score import SAMPLE
from buildaudit.diagnose import catalog
from buildaudit.diagnose.run import diagnose
from buildaudit.model.diagnosis import Diagnosis, KernelDiagnosis, ProgramFinding, SampledLine
from buildaudit.model.profile import SourceLine
from buildaudit.profiles.metrics import METRICS
from buildaudit.report import diagnosis_html, diagnosis_text
from tests.report.samples import HOSTILE
from tests.report.test_html import browser, rows, show, text_of  # noqa: F401
from tests.support import REPOSITORY, buildaudit
from tests.test_schemas import closed, schema_of

# ruff: noqa: F811


@pytest.fixture(scope="module")
def diagnosis(recording):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(SAMPLE)
        return diagnose([str(recording(name)) for name in ("limiters.ncu-rep", "ping-pong.sqlite")])


def test_the_text_is_the_answer_and_then_about_eight_lines_a_kernel(diagnosis):
    opening, finding, *kernels, closing = diagnosis_text.render(diagnosis, False, 10).split("\n\n")
    assert opening.startswith("Start with ping-pong at ping_pong()")
    assert finding.startswith("warning[ping-pong]")
    assert {len(block.split("\n")) for block in kernels[:-1]} == {8}
    assert closing.startswith("5 more kernels")


def test_minor_kernels_get_a_row_each_and_notes_come_last():
    main = KernelDiagnosis("main", 1, 9000, evidence=("samples",), help="collect")
    minor = [main._replace(name=f"minor{number}", duration_ns=50) for number in range(7)]
    note = ProgramFinding("cold-start", "note", None, 1, 10**6, "", "")
    diagnosis = Diagnosis(("rec",), kernels=(main, *minor), first_kernel="main", findings=(note,))
    text = diagnosis_text.render(diagnosis, False, 10)
    _, block, table, last = text.split("\n\n")
    assert block.startswith("main") and last.startswith("note[cold-start]")
    assert (len(table.split("\n")), text.count("collect")) == (8, 1)


def test_missing_lines_do_not_come_before_leaving_a_kernel_alone():
    kernel = KernelDiagnosis("k", 1, 9000, "memory-bandwidth", at_limit=True)
    finding = ProgramFinding("no-lineinfo", "warning", None, 1, 0, "", "")
    diagnosis = Diagnosis(("report",), kernels=(kernel,), findings=(finding,))
    assert diagnosis_text.answer(diagnosis).endswith("leave them alone.")


def test_the_json_meets_its_schemas(diagnosed, recording):
    for name in ("limiters.ncu-rep", "basic.ncu-rep", "ping-pong.sqlite", "planted.csv"):
        Draft202012Validator(closed(schema_of("diagnose"))).validate(diagnosed(name))
    pair = recording("planted.csv"), recording("fixed.csv")
    comparison = json.loads(buildaudit("compare", "--format", "json", *pair).stdout)
    Draft202012Validator(closed(schema_of("compare-profiles"))).validate(comparison)


def test_the_page_shows_the_time_split_and_the_kernels(browser, show, diagnosis):
    show(diagnosis_html.render(diagnosis))
    parts = browser.find_elements(By.CSS_SELECTOR, "#time .total .bar span")
    widths = [part.rect["width"] for part in parts]
    shares = [time / diagnosis.time.wall_ns for time in diagnosis.time.parts.values()]
    assert [width / sum(widths) for width in widths] == pytest.approx(shares, abs=0.01)
    assert [row[2] for row in rows(browser, "time")][:3] == ["cannot tell", "small-grid", "atomics"]
    assert browser.execute_script("return document.body.scrollWidth <= window.innerWidth")


def test_a_point_lies_at_its_roof_only_if_its_kernel_does_and_links_to_it(browser, show, diagnosis):
    show(diagnosis_html.render(diagnosis))
    numbers = {k.name.partition("(")[0]: n for n, k in enumerate(diagnosis.kernels, 1)}

    def point(name):
        return browser.find_element(By.CSS_SELECTOR, f'svg a[href="#kernel-{numbers[name]}"]')

    def is_on_a_roof(name):
        return browser.execute_script(
            "const {cx, cy} = arguments[0].querySelector('circle');"
            "const at = new DOMPoint(cx.baseVal.value, cy.baseVal.value);"
            "const roofs = [...document.querySelectorAll('.roof')];"
            "roofs.forEach((roof) => { roof.style.strokeWidth = 8; });"
            "return roofs.some((roof) => roof.isPointInStroke(at));",
            point(name),
        )

    assert is_on_a_roof("table_used_once") and is_on_a_roof("shift_points")
    assert not is_on_a_roof("scale_with_eight_blocks")
    details = browser.find_element(By.ID, f"kernel-{numbers['shift_points']}")
    assert not details.is_displayed()
    point("shift_points").click()
    assert details.is_displayed() and "leave it alone" in details.text


def test_source_is_shaded_by_its_samples_and_the_cause_is_marked(browser, show, diagnosis):
    show(diagnosis_html.render(diagnosis))
    number, kernel = next(e for e in enumerate(diagnosis.kernels, 1) if e[1].limiter == "atomics")
    lines = browser.find_elements(By.CSS_SELECTOR, f"#kernel-{number} .source tbody tr")
    shades = [line.value_of_css_property("background-color") for line in lines]
    opacities = [float(shade.rstrip(")").split(",")[3]) for shade in shades]
    hottest = max(line.samples for line in kernel.lines)
    assert opacities == pytest.approx(
        [0.45 * line.samples / hottest for line in kernel.lines], abs=0.01
    )
    assert "atomicAdd(total, x)" in text_of(browser, f"#kernel-{number} .cause")
    assert "long_scoreboard" in text_of(browser, f"#kernel-{number} .stalls")


def test_names_and_source_stay_text(browser, show, diagnosis):
    text = HOSTILE
    place = SourceLine(text, 1, text)
    line = SampledLine(place, text, 5, text)
    kernel = diagnosis.kernels[1]._replace(
        name=text, place=place, source=text, help=text, lines=(line,), stalls=((text, 1.0),)
    )
    finding = ProgramFinding("ping-pong", "warning", place, 1, 1, text, text, text)
    hostile = diagnosis._replace(paths=(text,), kernels=(kernel,), findings=(finding,))
    show(diagnosis_html.render(hostile))
    assert not browser.find_elements(By.CSS_SELECTOR, "script, img, iframe, b, [onerror], [onload]")
    assert "\x1b" not in diagnosis_text.render(hostile, False, 10)


def test_each_entry_names_a_predicate_and_counters_that_exist():
    for entry in (*catalog.limiters().values(), *catalog.habits().values()):
        assert callable(catalog.predicate_of(entry)) and entry.fix
        assert set(entry.needs) <= {*METRICS, "stalls"}


def test_explain_has_a_page_for_each_and_the_reference_is_up_to_date():
    reference = buildaudit("explain", "--diagnoses", "--format", "markdown").stdout
    assert reference == (REPOSITORY / "docs" / "limiters.md").read_text()
    assert "cudaDeviceSynchronize" in buildaudit("explain", "sync-in-loop").stdout
    both = buildaudit("explain", "register-spills").stdout
    assert "Release build" in both and "A limiter of a kernel" in both
    assert "did you mean `bank-conflicts`" in buildaudit("explain", "bank-conflict").stderr
