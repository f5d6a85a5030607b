import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from buildaudit import tools
from buildaudit.errors import ToolError
from tests.support import need


def python(code, **options):
    return tools.run([sys.executable, "-c", code], **options)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until_gone(pid):
    for _ in range(600):
        if not is_running(pid):
            return True
        tools.run(["sleep", "0.05"])
    return False


def test_input_and_output_larger_than_a_pipe_pass_whole():
    text = "0123456789" * 300_000
    assert tools.run(["cat"], stdin=text) == (0, text, "", False)


def test_a_program_may_ignore_its_input():
    assert tools.run(["sh", "-c", "echo no >&2; exit 3"], stdin="x" * 1_000_000)[:3] == (
        3,
        "",
        "no\n",
    )


def test_a_missing_program_is_a_tool_error():
    with pytest.raises(ToolError, match="cannot run no-such-program"):
        tools.run(["no-such-program"])


def test_only_the_end_of_a_flood_is_kept():
    outcome = python("print('x' * 20_000_000, 'end')", keep=100)
    assert outcome.stdout == "x" * 95 + " end\n"


def test_output_can_go_to_a_file(tmp_path):
    with open(tmp_path / "out", "wb") as file:
        assert tools.run(["echo", "hello"], output=file).stdout == ""
    assert (tmp_path / "out").read_text() == "hello\n"


@pytest.mark.parametrize("script", ["exec yes", "exec sleep 1000 >&- 2>&-"])
def test_a_time_limit_holds_whatever_the_program_does_with_its_output(script):
    need(script.split()[1])
    assert tools.run(["sh", "-c", script], timeout=0.3, keep=10).timed_out


def test_a_child_that_holds_the_pipes_neither_hangs_us_nor_survives():
    code = (
        "import os, subprocess\n"
        "print(subprocess.Popen(['sleep', '1000'], preexec_fn=os.setpgrp).pid)"
    )
    outcome = python(code, grace=1)
    assert not outcome.timed_out
    assert wait_until_gone(int(outcome.stdout))


def test_with_grace_the_leader_outlives_a_child_that_ignores_ctrl_c():
    outcome = tools.run(["sh", "-c", "trap '' INT; sleep 1000; echo saved"], timeout=1, grace=1)
    assert (outcome.timed_out, outcome.status, outcome.stdout) == (True, 0, "saved\n")


def test_the_environment_is_added_to_ours():
    outcome = tools.run(["sh", "-c", 'echo "$PATH $EXTRA"'], env={"EXTRA": "1"})
    assert outcome.stdout == os.environ["PATH"] + " 1\n"


def test_end_all_ends_what_another_thread_runs():
    with ThreadPoolExecutor(1) as pool:
        sleeper = pool.submit(tools.run, ["sleep", "1000"])
        while not wait([sleeper], timeout=0.05).done:
            tools.end_all()
    assert sleeper.result().status == -signal.SIGKILL
