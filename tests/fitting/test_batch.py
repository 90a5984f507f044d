import json
import os
import time
from functools import partial

import h5netcdf
import numpy as np
import pandas as pd
import pytest

import tailwright as tw
from tailwright.fitting import api, file_format, running
from tailwright.fitting.posterior import intervals
from tailwright.fitting.workers import run_jobs

MODEL = tw.Gompertz()


@pytest.fixture(scope="module")
def data():
    frame = tw.examples.growth_curves(24, 15, seed=3).astype({"signal": object})
    frame["plate"] = np.where(frame["curve"] <= 12, "007", "=1+1")
    frame["well"] = "B" + ((frame["curve"] - 1) % 12 + 1).astype(str)
    frame.loc[frame["curve"] == 2, "signal"] = ">3"
    frame.loc[(frame["curve"] == 3) & (frame["hours"] == 0), "signal"] = "jam"
    frame.loc[(frame["curve"] == 4) & (frame["hours"] == 96), "signal"] = np.nan
    return frame


@pytest.fixture(scope="module")
def batch(data):
    return tw.fit_each(MODEL, data, ["plate", "well"], seed=1, workers=1)


def test_tables_have_the_documented_columns_in_the_users_order(batch):
    assert list(batch.summary()) == ["plate", "well", "quantity", "estimate", "lower", "upper"]
    assert list(batch.status()) == ["plate", "well", "method", "reliable", "shape", "goodness_of_fit", "note"]
    assert batch.status()["well"][:12].tolist() == [f"B{i}" for i in range(1, 13)]
    assert list(batch.predict([10, 20])) == ["plate", "well", "hours", "estimate", "lower", "upper"]
    mine = batch.summary().query("plate == '007' and well == 'B5'").drop(columns=["plate", "well"])
    pd.testing.assert_frame_equal(mine.reset_index(drop=True), batch["007", "B5"].summary())


def test_bad_curves_get_status_rows_and_the_rest_are_fitted(batch):
    status = batch.status().set_index(["plate", "well"])
    assert status["reliable"].sum() == 22
    assert "saturated" in status.loc[("007", "B2"), "note"]
    assert "jam" in status.loc[("007", "B3"), "note"]
    assert "row 59" in status.loc[("007", "B4"), "note"]
    assert not batch.reliable
    assert "22 of 24" in repr(batch)
    with pytest.raises(tw.DataError, match="saturated"):
        batch["007", "B2"]
    with pytest.raises(KeyError, match="plate and well"):
        batch["B2"]


def test_a_crash_in_one_fit_does_not_stop_the_batch(data, monkeypatch):
    fit_case, calls = running.fit_case, iter(range(99))
    monkeypatch.setattr(
        running, "fit_case", lambda *arguments: fit_case(*arguments) if next(calls) else 1 / 0
    )
    status = tw.fit_each(MODEL, data[data["curve"] > 21], "curve", seed=1).status()
    assert status["reliable"].tolist() == [False, True, True]
    assert "ZeroDivisionError" in status["note"][0]


@pytest.mark.slow
def test_row_order_and_workers_do_not_change_the_numbers(data, batch):
    def ordered(result):
        return result.summary().sort_values(["plate", "well", "quantity"], ignore_index=True)

    # Waiting in this process makes sure that the worker gets its share.
    assert len({pid for _, pid in run_jobs(partial(slow_here, os.getpid()), range(200), 2)}) == 2
    shuffled = tw.fit_each(MODEL, data.sample(frac=1, random_state=0), ["plate", "well"], seed=1, workers=2)
    pd.testing.assert_frame_equal(ordered(shuffled), ordered(batch), check_exact=True)
    jobs = [(key, fit.case) for key, fit in batch.fits.items()][:2] * 100
    work = partial(fit_slowly_here, os.getpid())
    for index, (pid, estimates) in run_jobs(work, jobs, 2):
        if pid != os.getpid():
            np.testing.assert_array_equal(estimates, batch[jobs[index][0]].posterior.estimates)
            return
    pytest.fail("the worker did no job")


def slow_here(parent, job):
    time.sleep(0.2 * (os.getpid() == parent))
    return os.getpid()


def fit_slowly_here(parent, job):
    return slow_here(parent, job), running.fit_item(MODEL, api.Options(), 1, job).estimates


def die_in_worker(parent, job):
    if os.getpid() != parent and job:
        os._exit(1)
    time.sleep(0.05)
    return job**2


def test_a_dead_workers_jobs_are_done_again():
    assert dict(run_jobs(partial(die_in_worker, os.getpid()), range(60), 2)) == {i: i**2 for i in range(60)}


def test_rows_with_no_key_are_named(data):
    with pytest.raises(tw.DataError, match="'well' is empty in row 3"):
        tw.fit_each(MODEL, data.assign(well=data["well"].mask(data.index == 3)), ["plate", "well"])


@pytest.mark.parametrize(
    "keys", [pd.array([5, 2], "Int64"), pd.array([True, False]), pd.to_datetime(["2020", "2021"])]
)
def test_keys_keep_their_type(keys, tmp_path):
    frame = tw.examples.growth_curves(2, 10).assign(key=keys.repeat(10)).set_index("key", drop=False)
    batch = tw.load(tw.fit_each(MODEL, frame, "key", seed=1).save(tmp_path / "batch.nc"))
    assert len(batch.status().merge(pd.DataFrame({"key": keys}))) == 2
    assert batch[keys[0]].reliable


def test_the_progress_bar_counts_fits(data, capsys):
    tw.fit_each(MODEL, data[data["curve"] > 21], "curve", progress=True)
    assert "/3" in capsys.readouterr().err


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_intervals_match_numpy(level):
    draws = np.random.default_rng(0).normal(size=(3, 2000))
    expected = np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2], axis=1).T
    np.testing.assert_allclose(intervals(draws, level), expected)


def test_a_saved_batch_opens_whole(batch, tmp_path):
    loaded = tw.load(batch.save(tmp_path / "batch.nc"))
    for table in (
        lambda b: b.summary(notes=True),
        lambda b: b.summary(0.5),
        tw.Batch.status,
        tw.Batch.predict,
    ):
        pd.testing.assert_frame_equal(table(loaded), table(batch), check_exact=True)
    assert (repr(loaded), loaded.model, loaded.seed) == (repr(batch), batch.model, 1)
    assert loaded["007", "B1"].trace.identical(batch["007", "B1"].trace)
    assert loaded["007", "B1"].attempts == batch["007", "B1"].attempts
    loaded.save(tmp_path / "batch.nc")  # over the file that it came from


@pytest.mark.slow
def test_a_saved_advi_fit_predicts_as_before(curve, tmp_path):
    model = tw.Gompertz(noise="independent", priors={"height": tw.Prior("Gamma", alpha=2, beta=1)})
    fit = tw.fit(model, curve(100), method="advi", fallback="importance", seed=1)
    loaded = tw.load(fit.save(tmp_path / "fit.nc"))
    assert (loaded.model, loaded.attempts) == (model, fit.attempts)
    pd.testing.assert_frame_equal(
        loaded.predict_observation([5, 50], seed=2), fit.predict_observation([5, 50], seed=2)
    )


def test_a_failed_save_leaves_the_old_file(batch, tmp_path, monkeypatch):
    path = batch["007", "B1"].save(tmp_path / "fit.nc")
    before = path.read_bytes()
    monkeypatch.setattr(file_format, "_pack", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        batch.save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_files_that_cannot_be_opened_say_why(batch, tmp_path):
    path = batch["007", "B1"].save(tmp_path / "fit.nc")
    good = path.read_bytes()
    middle = len(good) // 2
    for content in (good[:middle], good[:middle] + bytes(8) + good[middle + 8 :], b"plate,well\n"):
        path.write_bytes(content)
        with pytest.raises(tw.DataError, match="damaged"):
            tw.load(path)
    path.write_bytes(good)
    with h5netcdf.File(path, "a") as file:
        assert json.loads(file["manifest"][:].tobytes())["model"]["kind"] == "gompertz"
        file.attrs["tailwright_format"] = 99
    with pytest.raises(tw.DataError, match="format 99"):
        tw.load(path)
