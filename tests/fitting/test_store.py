"""Whatever stops a batch, a rerun ends with the numbers of an undisturbed one."""

import gc
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import tailwright as tw
from tailwright.cli import main
from tailwright.fitting import file_format, running, store

pytestmark = pytest.mark.slow

MODEL = tw.Gompertz(flexible=False)
SCRIPT = """
import resource, signal, sys, tailwright as tw
from tailwright.fitting import store
signal.signal(signal.SIGINT, signal.default_int_handler)
store.CHUNK_SECONDS = {seconds}
data = tw.examples.growth_curves({curves}, 15, seed=3)
{before}
tw.fit_each(tw.Gompertz(flexible=False), data, "curve", seed=1, store=sys.argv[1], **{options})
"""


@pytest.fixture(scope="module")
def data():
    return tw.examples.growth_curves(120, 15, seed=3)


@pytest.fixture(scope="module")
def undisturbed(data):
    return tw.fit_each(MODEL, data, "curve", seed=1, workers=1)


@pytest.fixture
def fitted(monkeypatch):
    """The cases that this process fits."""
    cases, fit_case = [], running.fit_case
    monkeypatch.setattr(running, "fit_case", lambda *parts: cases.append(parts[1]) or fit_case(*parts))
    return cases


def rerun(data, folder, **options):
    return tw.fit_each(MODEL, data, "curve", **({"seed": 1, "workers": 1, "store": folder} | options))


def assert_same(batch, other, keys=None):
    for key in other if keys is None else keys:
        np.testing.assert_array_equal(batch[key].estimates(), other[key].estimates())
        assert batch[key].attempts == other[key].attempts
        for name, values in other[key].posterior.variables.items():
            np.testing.assert_array_equal(batch[key].posterior.variables[name], values)


def chunks(folder):
    return sorted(folder.glob("chunks/*.nc"))


def start(folder, curves=120, seconds=0.05, before="", **options):
    script = SCRIPT.format(curves=curves, seconds=seconds, before=before, options=options)
    return subprocess.Popen(
        [sys.executable, "-c", script, folder], stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_rerun_fits_only_what_is_missing_or_changed(data, undisturbed, tmp_path, fitted):
    few = data[data["curve"] <= 30]
    first = rerun(few, tmp_path)
    assert len(fitted) == 30
    assert_same(rerun(few, tmp_path, seed=None), first)
    shuffled = rerun(few.sample(frac=1, random_state=0), tmp_path)
    assert_same(shuffled, first)
    assert_same(tw.load(tmp_path), first)
    assert len(fitted) == 30
    assert shuffled[4].residuals().to_frame().sort_index().equals(first[4].residuals().to_frame())

    changed = few.assign(signal=few["signal"] + 0.01 * (few.index == 3))
    assert_same(rerun(changed, tmp_path), first, range(2, 31))
    assert len(fitted) == 31
    assert_same(rerun(changed, tmp_path), rerun(changed, None))
    fitted.clear()
    for options in ({"seed": 2}, {"draws": 1000}):
        rerun(few[:30], tmp_path, **options)
    tw.fit_each(
        tw.Gompertz(flexible=False, priors={"nu": tw.Prior("LogNormal", mu=2, sigma=1)}),
        few[:30],
        "curve",
        seed=1,
        store=tmp_path,
    )
    assert len(fitted) == 6


def test_a_quick_fit_is_written_while_a_slow_one_runs(data, tmp_path, monkeypatch):
    fit_case, started, stored = running.fit_case, [], []

    def slow_after_the_first(*parts):
        if started:
            wait_for(lambda: chunks(tmp_path), seconds=20)
            stored.append(tw.load(tmp_path).fits)
        started.append(True)
        return fit_case(*parts)

    rerun(data[:15], None)  # so that the first fit is quick
    monkeypatch.setattr(running, "fit_case", slow_after_the_first)
    batch = rerun(data[:30], tmp_path)
    assert [len(fits) for fits in stored] == [1]
    assert_same(tw.load(tmp_path), batch)


def test_an_interrupted_write_is_made_again(data, tmp_path, monkeypatch):
    write = file_format.write

    def interrupted(*parts):
        monkeypatch.setattr(file_format, "write", write)
        raise KeyboardInterrupt

    monkeypatch.setattr(store, "CHUNK_BYTES", 0)
    monkeypatch.setattr(file_format, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        rerun(data[:30], tmp_path)
    assert len(tw.load(tmp_path).fits) == 1


def test_a_stored_batch_opens_without_its_draws(data, tmp_path, monkeypatch):
    spoilt = data[:150].astype({"signal": object})
    spoilt.loc[0, "signal"] = "jam"
    batch, reads, read = rerun(spoilt, tmp_path / "store"), [], file_format.read
    store._read_draws.cache_clear()
    monkeypatch.setattr(
        file_format, "read", lambda path, with_draws=True: reads.append(with_draws) or read(path, with_draws)
    )
    loaded = tw.load(tmp_path / "store")
    assert loaded.summary(notes=True).equals(batch.summary(notes=True)) and repr(loaded) == repr(batch)
    assert not any(reads)
    assert loaded.status().equals(batch.status()) and loaded[2].trace.identical(batch[2].trace)
    assert_same(tw.load(loaded.save(tmp_path / "all.nc")), batch, range(2, 11))


def test_a_large_batch_keeps_its_draws_on_disk(data, undisturbed, monkeypatch):
    monkeypatch.setattr(running, "MOST_BYTES_IN_MEMORY", 10**6)
    batch = rerun(data, None)
    assert_same(batch, undisturbed)
    fit = batch[120]
    folder = fit.posterior.variables.pools.path.parents[1]
    del batch
    gc.collect()
    assert folder.is_dir()
    del fit
    gc.collect()
    assert not folder.exists()


def test_sigkill(data, undisturbed, tmp_path, fitted):
    process = start(tmp_path, workers=2)
    wait_for(lambda: chunks(tmp_path))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    partial = tw.load(tmp_path)
    assert 0 < len(partial.fits) < 120 and "Run the batch again" in partial.status()["note"].iloc[-1]
    assert_same(partial, undisturbed, partial.fits)
    assert_same(rerun(data, tmp_path), undisturbed)
    assert len(fitted) == 120 - len(partial.fits)


def test_ctrl_c_in_the_middle_of_nuts(tmp_path):
    # The third run of chains interrupts itself once it is under way.
    before = """
import os, itertools
from tailwright.inference import nuts
runs, run_chains = itertools.count(), nuts.run_chains
def interrupted(*parts, **options):
    if next(runs) == 2:
        options |= {"draws": 300_000, "report": lambda done: 0 < done and os.kill(os.getpid(), signal.SIGINT)}
    return run_chains(*parts, **options)
nuts.run_chains = interrupted
"""
    process = start(tmp_path, curves=4, seconds=600, before=before, method="nuts")
    assert "KeyboardInterrupt" in process.communicate(timeout=180)[1]
    data = tw.examples.growth_curves(4, 15, seed=3)
    whole, partial = rerun(data, None, method="nuts"), tw.load(tmp_path)
    assert len(partial.fits) < 3
    assert_same(partial, whole, partial.fits)
    assert_same(rerun(data, tmp_path, method="nuts"), whole)


def test_a_full_disk(data, undisturbed, tmp_path):
    # After the first chunk, the system refuses to let any file grow past 10 kB.
    before = """
write = store.Store._write
def filling(self, name, content):
    path = write(self, name, content)
    if name != store.INDEX:
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
    return path
store.Store._write = filling
"""
    assert (
        "What was stored before is safe"
        in start(tmp_path, before=before, workers=1).communicate(timeout=180)[1]
    )
    assert len(list((tmp_path / "chunks").iterdir())) == 1
    assert_same(rerun(data, tmp_path), undisturbed)


def test_truncated_and_altered_chunks(data, undisturbed, tmp_path, monkeypatch, fitted):
    monkeypatch.setattr(store, "CHUNK_BYTES", 3_000_000)
    rerun(data, tmp_path)
    cut, altered, *_ = sorted(chunks(tmp_path), key=lambda path: -path.stat().st_size)
    cut.write_bytes(cut.read_bytes()[:-1000])
    content = bytearray(altered.read_bytes())
    content[len(content) // 2] ^= 1
    altered.write_bytes(content)
    fitted.clear()
    assert_same(rerun(data, tmp_path), undisturbed)
    assert 0 < len(fitted) < 60
    for name in ("0", "z"):  # the altered chunk is met before its replacement, and then after it
        altered = altered.rename(altered.with_name(name * 20 + altered.name[-12:]))
        assert_same(tw.load(tmp_path), undisturbed)


def test_two_runs_on_one_store(data, undisturbed, tmp_path):
    processes = [start(tmp_path, workers=1) for _ in range(2)]
    assert [process.communicate(timeout=180)[1] for process in processes] == ["", ""]
    assert_same(tw.load(tmp_path), undisturbed)


def test_someone_elses_folder_is_left_alone(data, tmp_path):
    (tmp_path / "thesis.docx").write_text("mine")
    for call in (lambda: rerun(data, tmp_path), lambda: tw.load(tmp_path)):
        with pytest.raises(tw.DataError, match=r"thesis\.docx"):
            call()
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.docx"]


def test_a_newer_store_is_not_written_to(data, tmp_path):
    (tmp_path / store.INDEX).write_text(json.dumps({"tailwright_format": 99}))
    with pytest.raises(tw.DataError, match="format 99"):
        rerun(data, tmp_path)


def test_the_command_resumes(data, tmp_path, fitted, capsys):
    data[:75].to_csv(tmp_path / "curves.csv", index=False)
    command = ["growth", str(tmp_path / "curves.csv"), "--out", str(tmp_path / "out")]
    assert main(command) == 0
    first = (tmp_path / "out/summary.csv").read_bytes()
    assert main(command) == 0
    assert len(fitted) == 5 and (tmp_path / "out/summary.csv").read_bytes() == first


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two worker processes on loopback, each in a folder of its own."""
    from distributed import Client

    file, processes = tmp_path_factory.mktemp("dask") / "scheduler.json", []
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    for role in (["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2):
        folder = tmp_path_factory.mktemp("node")
        processes.append(
            subprocess.Popen(
                [sys.executable, "-m", "dask", *role, *local], cwd=folder, stderr=subprocess.DEVNULL
            )
        )
    try:
        with Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_numbers(data, undisturbed, cluster, fitted, tmp_path):
    client, _ = cluster
    assert_same(rerun(data.sample(frac=1, random_state=0), None, workers=None, client=client), undisturbed)
    assert_same(rerun(data, None, workers=2), undisturbed)
    fitted.clear()
    data[:75].to_csv(tmp_path / "curves.csv", index=False)
    assert (
        main(
            [
                "growth",
                str(tmp_path / "curves.csv"),
                "--scheduler",
                client.scheduler.address,
                "--out",
                str(tmp_path / "out"),
            ]
        )
        == 0
    )
    assert not fitted and pd.read_csv(tmp_path / "out/status.csv")["reliable"].all()


def test_a_cluster_fits_a_function_that_only_the_caller_has(cluster):
    def level(data):
        import pymc as pm

        pm.Normal("y", pm.Normal("mean", 0, 10), 1, observed=data["y"])

    frame = pd.DataFrame({"set": np.arange(40) % 10, "y": np.arange(40.0)})
    here, there = (
        tw.fit_each(tw.Custom(level), frame, "set", seed=1, client=client) for client in (None, cluster[0])
    )
    assert_same(there, here)


def test_a_dask_worker_is_killed(data, undisturbed, cluster, tmp_path, monkeypatch):
    client, workers = cluster
    monkeypatch.setattr(store, "CHUNK_SECONDS", 0)
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(rerun, data, tmp_path, workers=None, client=client)
        wait_for(lambda: chunks(tmp_path))
        workers[0].kill()
        assert not batch.done()
        assert_same(batch.result(timeout=180), undisturbed)
    assert_same(rerun(data, tmp_path), undisturbed)
