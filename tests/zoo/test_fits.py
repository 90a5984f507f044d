"""Each model fitted with the defaults, compared with its reference, and then put to every use."""

import numpy as np
import pytest

import tailwright as tw

from .references import reference_for, summarise

pytestmark = pytest.mark.filterwarnings("ignore")

# In standard errors. The zoo makes about 700 comparisons, and the errors are themselves estimates.
MOST_ERROR = 4.5
QUICK = ("booleans_as_an_index", "binomial_trials", "single_precision", "sparse_design", "dims_regression")


@pytest.fixture(scope="module")
def fit(example):
    return tw.fit(*example.arguments(), seed=1, progress=False)


def with_errors(fit, draws):
    mean, sd, error_of_mean, error_of_sd = summarise(draws)
    sizes = [check.value for check in fit.final_attempt.checks if check.name == "effective sample size"]
    # Resampled draws look independent, but also carry the error of the weighted points that they come from.
    inflation = np.sqrt(1 + draws.size / sizes[0]) if sizes else 1
    return np.array([mean, sd]), inflation * np.array([error_of_mean, error_of_sd])


@pytest.mark.quick(*QUICK)
def test_the_fit_is_reliable_and_agrees_with_the_reference(example, fit, record_property):
    assert fit.reliable, fit.final_attempt.faults
    errors = {}
    for name, rows in reference_for(example).items():
        draws = fit.posterior.variables[name]
        for index, row in enumerate(rows):
            moments, own_errors = with_errors(fit, draws.reshape(*draws.shape[:2], -1)[..., index])
            # A value that never varies, such as the first of a correlation matrix, has only its rounding error.
            error = np.hypot(own_errors, row[2:]) + 1e-9
            errors[f"{name}[{index}]"] = np.abs((moments - row[:2]) / error).max()
    record_property("worst_error", f"{fit.method} {max(errors.values()):.2f}")
    assert {name: error for name, error in errors.items() if not error <= MOST_ERROR} == {}


def residuals(fit, folder):
    values = np.asarray(fit.residuals().values)
    assert 0 <= np.nanmin(values) <= np.nanmax(values) <= 1


def criterion(name):
    def use(fit, folder):
        assert np.isfinite(getattr(fit, name)().value)

    return use


def prediction(name):
    def use(fit, folder):
        table = getattr(fit, name)()
        assert len(table) > 0
        assert ((table["lower"] <= table["estimate"]) & (table["estimate"] <= table["upper"])).all()

    return use


def report(fit, folder):
    page = fit.report(folder / "report.html").read_text()
    assert fit.posterior.quantities[0] in page


USES = {
    "residuals": residuals,
    "dic": criterion("dic"),
    "waic": criterion("waic"),
    "loo": criterion("loo"),
    "predict": prediction("predict"),
    "predict_observation": prediction("predict_observation"),
    "report": report,
}


@pytest.mark.quick(*QUICK)
def test_each_use_gives_a_result_or_a_clear_refusal(example, fit, tmp_path):
    refusals = {}
    for name, use in USES.items():
        try:
            use(fit, tmp_path)
        except tw.DataError as error:
            refusals[name] = str(error)
        except TypeError as error:
            is_documented = name.startswith("predict") and example.table is None and "tw.Custom" in str(error)
            if not is_documented:
                raise
    assert set(refusals) == set(example.refuses), refusals
