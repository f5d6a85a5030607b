"""A job that runs beside the main work gives what it would have given in its place."""

import multiprocessing
import os
import threading
import time

import pytest

from buildaudit import check, parallel
from tests.support import run, write_tree


def test_the_job_runs_in_another_process_that_starts_no_more():
    with parallel.run_in_background(lambda: (os.getpid(), parallel.usable_cores())) as result:
        process, cores = result()
    assert (process != os.getpid(), cores) == (True, 1)


def test_a_job_whose_worker_dies_is_done_again():
    parent = os.getpid()
    with parallel.run_in_background(
        lambda: "done" if os.getpid() == parent else os._exit(9)
    ) as result:
        assert result() == "done"


def test_a_jobs_error_is_raised_where_its_result_is_asked_for(capfd):
    with parallel.run_in_background(lambda: 1 / 0) as result, pytest.raises(ZeroDivisionError):
        result()
    assert capfd.readouterr().err == ""


def test_an_interrupt_leaves_no_worker():
    with pytest.raises(KeyboardInterrupt), parallel.run_in_background(lambda: time.sleep(600)):
        raise KeyboardInterrupt
    assert not multiprocessing.active_children()


def test_checked_in_binaries_get_the_same_report_on_any_number_of_cores(tmp_path, monkeypatch):
    files = {"Makefile": "app: ; cc a.c\n", "a.c": "int main() {}", "cut.so": b"\x7fELF\2\1\1"}
    write_tree(tmp_path, files)
    for name in "wxyz":
        run("gcc", "-s", "a.c", "-o", name, cwd=tmp_path)
    reports = []
    for cores in (1, 2):
        monkeypatch.setattr(parallel, "usable_cores", lambda cores=cores: cores)
        reports.append(check(tmp_path))
    assert reports[0] == reports[1]
    assert (len(reports[1].artifacts), len(reports[1].errors)) == (4, 1)


def test_every_job_gives_its_result_or_none_if_its_worker_died():
    jobs = [lambda: "a", lambda: os._exit(9), lambda: "c", lambda: "d"]
    assert dict(parallel.run_all(jobs, 2)) == {0: "a", 1: None, 2: "c", 3: "d"}


def test_jobs_end_where_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert dict(parallel.run_all([lambda: 1, lambda: 2], 2)) == {0: 1, 1: 2}


def test_jobs_are_handed_back_where_no_process_can_start(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert dict(parallel.run_all([lambda: 1, lambda: 2], 2)) == {0: None, 1: None}
    with parallel.run_in_background(lambda: 3) as result:
        assert result() == 3
