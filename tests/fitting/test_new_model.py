"""A model from outside the package gets everything from the contract alone."""

import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from decay import Decay, DecayFit
from mypy import api as mypy
from scipy import stats

import tailwright as tw
from tailwright.fitting import running
from tailwright.fitting.residual_source import ResidualSource

HALF_LIVES, NOISE = {"a": 1.0, "b": 2.0, "c": 4.0}, 0.03
ROOT = Path(tw.__file__).parents[1]


@pytest.fixture(scope="module")
def data():
    frame = pd.DataFrame({"soil": np.repeat(list(HALF_LIVES), 30), "days": np.tile(np.arange(30) / 4, 3)})
    noise = np.random.default_rng(0).normal(0, NOISE, len(frame))
    frame["share"] = 0.5 ** (frame["days"] / frame["soil"].map(HALF_LIVES)) + noise
    frame.loc[35, "share"] = np.nan
    return frame


@pytest.fixture(scope="module")
def fit(data):
    return tw.fit(Decay(), data[data["soil"] == "b"], seed=1)


def test_it_fits_and_predicts(fit):
    assert type(fit) is DecayFit and fit.reliable
    assert fit.half_life() == pytest.approx(2, rel=0.1)
    assert fit.predict({"days": [2]})["estimate"].item() == pytest.approx(0.5, abs=0.03)


def test_its_residuals_and_dic_are_those_of_its_normal_errors(fit, data):
    days, y = data.loc[data["soil"] == "b", ["days", "share"]].to_numpy().T[..., None]
    draws = fit.draws()
    errors = stats.norm(0.5 ** (days / draws["half_life"].to_numpy()), draws["sigma"].to_numpy())
    np.testing.assert_allclose(fit.residuals("conditional").values, errors.cdf(y).mean(axis=1), atol=0.02)
    assert 35 not in fit.residuals().to_frame().index
    dic = fit.dic()
    assert dic.effective_parameters == pytest.approx(2, abs=0.4)
    mean_deviance = -2 * np.nansum(errors.logpdf(y), axis=0).mean()
    assert dic.value == pytest.approx(mean_deviance + dic.effective_parameters)


def test_it_has_a_report(fit, tmp_path):
    page = fit.report(tmp_path / "fit.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.*?)</h2>", page) == ["Figures", "Checks", "Residuals", "Estimates", "Methods"]
    assert "half_life" in page and "rate ~ LogNormal" in page


def test_it_has_batches_and_stores(data, tmp_path, monkeypatch):
    data, store = pd.concat([data, data[:2].assign(soil="d")], ignore_index=True), tmp_path / "store"
    batch = tw.fit_each(Decay(), data, "soil", seed=1, store=store)
    assert {soil: batch[soil].half_life() for soil in HALF_LIVES} == pytest.approx(HALF_LIVES, rel=0.15)
    assert "needs three complete rows" in batch.report(tmp_path / "batch.html").read_text(encoding="utf-8")

    monkeypatch.setattr(running, "fit_case", lambda *_: pytest.fail("A stored fit was made again."))
    rerun = tw.fit_each(Decay(), data, "soil", seed=1, store=store)
    for again in (rerun, tw.load(store, model=Decay())):
        pd.testing.assert_frame_equal(again.summary(), batch.summary())
        pd.testing.assert_frame_equal(again["b"].predict(), batch["b"].predict())
        np.testing.assert_array_equal(again["b"].residuals().values, batch["b"].residuals().values)
    with pytest.raises(tw.DataError, match="your own class Decay"):
        tw.load(store)


@dataclass(frozen=True, repr=False)
class Shared(Decay):
    """The calling process waits for a worker, or a small batch would be over before that had started."""

    caller: int = 0
    sign: Path = Path()

    def interpret(self, case, draws, quantities):
        if os.getpid() != self.caller:
            self.sign.touch()
        for _ in range(3000):
            if self.sign.exists():
                return tw.Findings(notes=[f"Process {os.getpid()}."])
            time.sleep(0.1)
        pytest.fail("No worker took a job.")


def test_workers_give_the_same_numbers_even_after_a_fit_was_loaded(fit, data, tmp_path):
    tw.load(fit.save(tmp_path / "fit.nc"), model=Decay())
    many = pd.concat([data.assign(copy=number) for number in range(6)], ignore_index=True)
    shared = tw.fit_each(
        Shared(caller=os.getpid(), sign=tmp_path / "sign"), many, ["soil", "copy"], seed=1, workers=2
    )
    assert shared.reliable and shared.status()["note"].str.extract(r"(\d+)")[0].nunique() == 2
    alone = tw.fit_each(Decay(), many, ["soil", "copy"], seed=1, workers=1)
    pd.testing.assert_frame_equal(shared.summary(), alone.summary())


@pytest.mark.parametrize("hook", [*sorted(tw.Model.__abstractmethods__), *tw.Model.__annotations__])
def test_a_model_that_lacks_a_hook_cannot_be_made(hook):
    members = {name: own for name, own in vars(Decay).items() if not name.startswith("_") and name != hook}
    with pytest.raises(TypeError, match=hook):
        type("Lacking", (tw.Model,), members)()


def test_nor_can_its_residuals_or_its_marginal_likelihood(fit):
    with pytest.raises(TypeError, match=r"has_variables.*kinds"):
        type("Lacking", (ResidualSource,), {})(fit)
    with pytest.raises(TypeError, match="by_group"):
        type("Lacking", (tw.Likelihood,), {"factors": {"soil": 3}})(fit).evaluate(None, None, None)


def test_a_type_checker_knows_which_fit_and_batch_come_back(monkeypatch):
    program = """
from typing import assert_type
import pandas as pd
import tailwright as tw
from decay import Decay, DecayFit
from tailwright.models.custom.fit import CustomFit

assert_type(tw.fit(Decay(), pd.DataFrame()), DecayFit)
assert_type(tw.fit_each(Decay(), pd.DataFrame(), "soil"), tw.Batch[DecayFit])
assert_type(tw.fit_each(Decay(), pd.DataFrame(), "soil")["a"], DecayFit)
assert_type(tw.fit(tw.Custom(print), pd.DataFrame()), CustomFit)
"""
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("MYPYPATH", str(Path(__file__).parent))
    # Installed packages are left unread, which saves a minute.
    options = ["--config-file=", "--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    printed, _, status = mypy.run([*options, f"--cache-dir={os.devnull}", "-c", program])
    assert status == 0, printed
