"""The pool of workers: who does the jobs, and how the workers end."""

import os
import signal
import subprocess
import sys
import time

import pytest

import tailwright as tw
from tailwright.fitting import workers


def run_script(script, *arguments, **options):
    """The output's pipes stay open, and so this waits, for as long as any worker lives."""
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)


def test_quick_refits_and_small_batches_start_no_workers(monkeypatch):
    monkeypatch.setattr(workers, "executor", None)
    assert list(workers.run_refits(abs, 3, 2)) == list(enumerate(range(3)))
    assert list(workers.run_jobs(abs, [-1] * 15, 2)) == list(enumerate([1] * 15))


def test_refits_are_shared_with_a_worker_that_gets_them_once_and_imports_no_pymc(tmp_path, monkeypatch):
    caller, worked = os.getpid(), tmp_path / "worked"

    class Refit:
        calls = 0

        def __call__(self, number):
            self.calls += os.getpid() != caller
            if self.calls > 3:
                worked.touch()
            while os.getpid() == caller and number > 1 and not worked.exists():
                time.sleep(0.01)
            return number, os.getpid(), self.calls, "pymc" in sys.modules

    monkeypatch.setattr(workers, "MIN_SECONDS_TO_SHARE", 0)
    monkeypatch.setattr(workers, "MAX_CHUNK", 1)
    done = sorted(workers.run_refits(Refit(), 30, 2))
    assert [(index, result[0]) for index, result in done] == list(enumerate(range(30)))
    calls, has_pymc = zip(*(result[2:] for _, result in done if result[1] != caller), strict=True)
    # A copy sent with each chunk would count from the start again.
    assert len(set(calls)) == len(calls) >= 3 and not any(has_pymc)


def test_the_refits_of_a_worker_that_dies_are_done_by_the_caller(tmp_path, monkeypatch):
    caller, died = os.getpid(), tmp_path / "died"

    def refit(number):
        if os.getpid() != caller and number:
            died.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        while number > 1 and not died.exists():
            time.sleep(0.01)
        return number

    monkeypatch.setattr(workers, "MIN_SECONDS_TO_SHARE", 0)
    assert sorted(workers.run_refits(refit, 9, 2)) == list(enumerate(range(9)))


@pytest.mark.slow
@pytest.mark.parametrize("call", ["run_refits(work, 3000, 2)", "run_jobs(work, range(3000), 2)"])
def test_workers_end_with_their_parent(call):
    script = f"""
import os, time
from tailwright.fitting import workers
def work(number, parent=os.getpid()):
    if os.getpid() != parent:
        os.kill(parent, 9)
        time.sleep(600)
    time.sleep(0.1)
list(workers.{call})
"""
    assert run_script(script).returncode == -9


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["number > 3", "os.getpid() != caller and number"])
def test_ctrl_c_during_the_refits_of_sources(tmp_path, moment):
    # The whole group is signalled, as by a terminal: while the workers are starting, and once they are at work.
    script = f"""
import os, signal, sys, time
from functools import partial
from tailwright import __main__
from tailwright.analyses.sources import two_models
signal.signal(signal.SIGINT, signal.default_int_handler)
def refit_or_interrupt(refit, number, caller=os.getpid()):
    time.sleep(0.1)
    if {moment} and not os.path.exists("signalled"):
        open("signalled", "w").close()
        os.killpg(0, signal.SIGINT)
    return refit(number)
run_refits = two_models.run_refits
two_models.run_refits = lambda refit, *others: run_refits(partial(refit_or_interrupt, refit), *others)
sys.exit(__main__.run())
"""
    tw.examples.recall_survey().to_csv(tmp_path / "survey.csv", index=False)
    options = "--outcome fluency --source source --given born --learner linear --workers 2 --out out"
    run = run_script(script, "sources", "survey.csv", *options.split(), cwd=tmp_path, start_new_session=True)
    assert (run.returncode, run.stderr) == (130, "tailwright: interrupted\n")
