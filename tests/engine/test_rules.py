"""Every rule's own examples, and the reference that is made from the rules."""

import pytest

from buildaudit.engine.rules import all_rules
from tests.support import REPOSITORY, buildaudit, check, need, rules_in, run, write_tree

SOURCES = {
    "main.c": 'int puts(const char *);\nint main(void) { return puts("a") < 0; }\n',
    "kernel.cu": "__global__ void k() {}\nint main() {}\n",
    "trace.cu": """#include <cstdio>
__global__ void trace(int *p) {
#ifndef NDEBUG
  printf("%d\\n", *p);
#endif
  *p += 1;
}
""",
    "wide.cu": """__global__ void wide(volatile float *p) {
  float kept[64];
#pragma unroll
  for (int i = 0; i < 64; i++) kept[i] = p[i];
#pragma unroll
  for (int i = 0; i < 64; i++) p[i] = kept[63 - i] * kept[i];
}
""",
}
EXAMPLES = [
    pytest.param(rule, example, id=f"{rule.name}-{example.verdict}-{number}")
    for rule in all_rules().values()
    for number, example in enumerate(rule.examples)
]


@pytest.mark.parametrize(("rule", "example"), EXAMPLES)
def test_example(tmp_path, rule, example):
    write_tree(tmp_path, {**SOURCES, example.file: example.text})
    if example.built:
        need("nvcc" if "nvcc" in example.text else "cc")
        run("make", cwd=tmp_path)
        (tmp_path / example.file).unlink()
    report = check(*example.arguments, cwd=tmp_path)
    assert (rule.name in rules_in(report)) == (example.verdict == "bad")
    assert not report["unknown"]


@pytest.mark.parametrize("rule", all_rules().values(), ids=lambda rule: rule.name)
def test_a_rule_is_complete(rule):
    if rule.name == "not-reached":  # only `build` gives it, and the examples are for `check`
        assert rule.fix["other"]
        return
    assert {example.verdict for example in rule.examples} == {"bad", "good"}
    if rule.in_builds:
        assert rule.fix.keys() >= {"cmake", "make", "other"}
    if rule.in_artifacts:
        assert "artifact" in rule.fix


def test_the_reference_is_up_to_date():
    made = buildaudit("explain", "--format", "markdown").stdout
    assert (REPOSITORY / "docs/rules.md").read_text() == made
