"""Files in every released format open whole."""

import json
from dataclasses import asdict
from pathlib import Path
from runpy import run_path

import h5netcdf
import numpy as np
import pandas as pd
import pytest

import tailwright as tw
from tailwright.fitting.residual_words import examine
from tailwright.models.saved import built_in_models

FOLDER = Path(__file__).parents[1] / "saved"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize(("version", "newer_models"), [(1, {"baranyi", "regression"}), (2, set())])
def test_every_model_has_a_file_in_every_format_that_it_has_had(version, newer_models):
    kinds = set()
    for path in [*FOLDER.glob("*.nc"), *FOLDER.glob("format_*/*.nc")]:
        with h5netcdf.File(path) as file:
            is_of_version = file.attrs["tailwright_format"] == version
        kinds |= {tw.load(path).model.kind} if is_of_version else set()
    assert kinds == set(built_in_models()) - newer_models


def test_a_store_keeps_the_lines_and_verdicts_that_its_draws_give():
    batch = tw.load(FOLDER / "format_2" / "flexible_store")
    for fit, verdict in zip(batch.fits.values(), batch.status()["goodness_of_fit"], strict=True):
        assert verdict == str(fit.posterior.goodness) == str(examine(fit))
        time, kept = fit.band()
        # The departure is drawn afresh, so the two agree only to within Monte Carlo error.
        assert (np.abs(kept - fit.curve_draws.band(len(time))[1]) < 0.15 * (kept[2] - kept[1])).all()
        assert fit.median_curve == pytest.approx(fit.curve_draws.median(), abs=0.3 * fit.noise)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_file_opens_whole(name, tmp_path):
    own, expected = run_path(FOLDER / "models.py"), EXPECTED[name]
    model = own["plain"]() if "pymc" in name else tw.Custom(own["line"]) if "custom" in name else None
    result = tw.load(FOLDER / name, model=model)
    estimates = np.nan_to_num(result.summary()[["estimate", "lower", "upper"]].to_numpy())
    assert estimates == pytest.approx(np.array(expected["estimates"]), abs=1e-8)
    fit = next(iter(result.fits.values())) if isinstance(result, tw.Batch) else result
    assert sum(values.sum() for values in fit.posterior.variables.values()) == pytest.approx(
        expected["sum_of_draws"]
    )
    # With serial correlation, DIC comes from a particle filter, whose path turns on rounding.
    assert fit.dic().value == pytest.approx(
        expected["dic"], abs=1 if name in ("river.nc", "regression.nc") else 0.02
    )
    assert fit.trace["posterior"].data_vars and np.isfinite(fit.residuals().values).any()
    assert "pymc" in name or np.isfinite(fit.predict()["estimate"]).all()
    assert "Reliable" in result.report(tmp_path / "report.html").read_text()


def test_a_file_that_claims_more_than_it_holds_is_refused(tmp_path):
    with h5netcdf.File(tmp_path / "huge.nc", "w") as file:
        file.attrs["tailwright_format"] = 1
        file.dimensions["index"] = 10**13
        file.create_variable("manifest", ("index",), "uint8", chunks=(1000,))
    with pytest.raises(tw.DataError, match="larger than the file"):
        tw.load(tmp_path / "huge.nc")


RELEASED = json.loads((FOLDER / "format_1" / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASED)
def test_format_1_gives_the_answers_that_it_gave_and_can_be_saved_again(name, tmp_path):
    model = tw.Custom(run_path(FOLDER / "models.py")["plots"], groups="plot") if "custom" in name else None
    answers_of, expected = run_path(FOLDER / "answers.py")["answers_of"], RELEASED[name]
    result = tw.load(FOLDER / "format_1" / name, model=model)
    answers = answers_of(result)
    for words in ("quantities", "notes", "model"):
        assert answers[words] == expected[words]
    for numbers, error in (("estimates", 1e-8), ("predictions", 1e-6), ("residuals", 0.01), ("dic", 0.02)):
        assert answers[numbers] == pytest.approx(expected[numbers], abs=error), numbers
    assert answers_of(tw.load(result.save(tmp_path / "again.nc"), model=model)) == answers
    page = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("Reliable for 2 of 3 curves" if name == "growth_store" else "passed its checks") in page


@pytest.mark.parametrize("path", sorted((FOLDER / "format_2").glob("*.nc")), ids=lambda path: path.name)
def test_format_2_holds_the_same_fits(path):
    new, old = tw.load(path), tw.load(FOLDER / path.name)
    pd.testing.assert_frame_equal(new.summary(), old.summary())
    fits = [next(iter(own.fits.values())) if isinstance(own, tw.Batch) else own for own in (new, old)]
    np.testing.assert_equal(*(asdict(fit.case) for fit in fits))
    np.testing.assert_equal(*(fit.variables for fit in fits))
