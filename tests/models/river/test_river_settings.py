"""Rivers with covariates: answers for each period, changes between them, and trends."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tailwright as tw
from tailwright.fitting.api import prepare_one
from tailwright.models.parts.periods import in_time_order
from tailwright.models.river.larger import enlarged

DATES = pd.date_range("2020-01-06", periods=160, freq="7D")
YEARS = (DATES - DATES[0]).days.to_numpy() / 365.2425
LATER = np.arange(160) >= 80


def samples(log_ratio, seed=0):
    rng = np.random.default_rng(seed)
    level = np.log(20) + rng.normal(0, 0.3, len(DATES))
    sides = {"inflow": rng.lognormal(level, 0.1), "outflow": rng.lognormal(level + log_ratio, 0.2)}
    return pd.DataFrame({"date": DATES, **sides, "period": np.where(LATER, "after", "before")})


def fitted(frame, **options):
    return tw.fit(tw.River(errors="normal", **options), frame, seed=1)


def near(fit, quantity, truth):
    draws = fit.draws()[quantity]
    return abs(draws.median() - truth) < 3.5 * draws.std()


@pytest.fixture(scope="module")
def upgrade():
    frame = samples(np.log(np.where(LATER, 0.2, 0.5)))
    return frame, fitted(frame, removal="period", discharge_limit=7, target=70)


@pytest.mark.slow
def test_each_period_has_its_answers_and_the_change_its_probability(upgrade):
    frame, fit = upgrade
    shares = 100 * (frame["outflow"] > 7).groupby(frame["period"]).mean()
    for period, reduction in (("before", 50), ("after", 80)):
        assert near(fit, f"reduction[period={period}]", reduction)
        assert near(fit, f"outflow_level[period={period}]", 20 - reduction / 5)
        assert fit.draws()[f"exceedance[period={period}]"].median() == pytest.approx(shares[period], abs=8)
    assert near(fit, "outflow_change[period=after]", -60) and near(fit, "effect[period[after]]", np.log(0.4))
    chances = fit.probabilities().set_index("setting")
    assert list(chances.index) == ["overall", "period=before", "period=after"]
    assert list(chances["p_target"][1:]) == [0, 1] and chances.loc["period=after", "p_outflow_lower"] == 1
    assert (
        chances.loc["period=after", "p_next_exceeds"]
        < 0.2
        < 0.6
        < chances.loc["period=before", "p_next_exceeds"]
    )
    assert fit.answer.index("period is before") < fit.answer.index("period is after")
    assert "probability of a fall > 0.999" in fit.answer and "above 7 is" in fit.answer
    assert [text.get_text() for text in fit.plot().axes[1].get_legend().texts] == list(chances.index[1:])
    with pytest.raises(tw.DataError, match="Did you mean 'period=after'"):
        fit.probability(at="period=afer")


@pytest.mark.slow
def test_the_settings_are_saved(upgrade, tmp_path):
    assert repr(tw.load(upgrade[1].save(tmp_path / "fit.nc"))) == repr(upgrade[1])


@pytest.mark.slow
def test_a_date_is_a_trend_in_per_cent_a_year():
    frame = samples(np.log(0.5) + np.log(0.8) * YEARS)
    fit = fitted(frame.assign(date=DATES.strftime("%d/%m/%Y")), removal="date")
    assert near(fit, "outflow_trend[date]", -20) and fit.units["outflow_trend[date]"] == "% a year"
    assert near(fit, "reduction[date=2020-01-06]", 50) and "% a year" in fit.answer
    outflows = fit.predict(["2040-01-01", "2041-01-01"]).query("side == 'outflow'")["estimate"]
    assert outflows.iloc[1] / outflows.iloc[0] == pytest.approx(0.8, abs=0.05)


@pytest.mark.slow
def test_an_increase_reads_the_same_in_the_sentence_and_the_tables():
    fit = fitted(samples(np.log(4)))
    size = fit.answer.split("rises by ")[1].split("%")[0]
    [row] = [line for line in repr(fit).splitlines() if line.split()[:1] == ["reduction"]]
    [paired] = [line for line in repr(fit).splitlines() if "paired t" in line]
    assert f"a rise of {size} " in row and "a rise of" in paired and near(fit, "reduction", -300)


@pytest.mark.slow
def test_a_period_of_non_detects_gives_bounds():
    frame = samples(np.log(0.5))[60:100]
    frame["outflow"] = frame["outflow"].astype(str).mask(frame["period"] == "after", "<2")
    fit = fitted(frame, removal="period")
    assert (
        fit.bounds["reduction[period=after]"] == "lower"
        and fit.bounds["outflow_change[period=after]"] == "upper"
    )
    assert "reduction[period=before]" not in fit.undetermined and fit.answer.count("falls by at least") == 2
    assert fit.plot().axes


@pytest.mark.parametrize(
    ("labels", "first"),
    [
        (np.where(LATER, "new plant", "old plant"), "old plant"),
        (np.where(np.arange(160) % 2, "post", "pre"), "pre"),
        (np.where(np.arange(160) % 2, "dry", "wet"), "dry"),
        (pd.Categorical(np.where(LATER, "after", "before"), ["after", "before"]), "after"),
        (LATER.astype(int), "0"),
    ],
)
def test_the_reference_is_the_earlier_period_unless_the_user_orders_them(labels, first):
    _, case, _ = prepare_one(tw.River(removal="period"), samples(0).assign(period=labels))
    assert case.covariates.comparisons[0].settings[0].name == f"period={first}"


@given(st.permutations(["Before works", "during", "after works"]))
def test_time_order(labels):
    assert in_time_order(labels) == ["Before works", "during", "after works"]
    others = [label.replace("Before", "Predator") for label in labels]
    assert in_time_order(others) == others


@pytest.mark.slow
def test_the_uci_plant_with_its_outflows_cut_from_a_date_on(shared_data):
    plant = tw.read_table(shared_data / "water/uci_wwtp/water-treatment.data", header=False)
    date = pd.to_datetime(plant["column 1"].str[2:], format="%d/%m/%y")
    after, (inflow, outflow) = (
        date >= "1991-01-01",
        (pd.to_numeric(plant[f"column {n}"], "coerce") for n in (5, 25)),
    )
    frame = pd.DataFrame({"date": date, "inflow": inflow, "outflow": outflow * np.where(after, 0.4, 1)})
    fit = fitted(
        frame.assign(period=np.where(after, "after", "before")), removal="period", discharge_limit=12
    )
    shares = 100 * (frame["outflow"].dropna() > 12).groupby(after).mean()
    found = fit.summary().set_index("quantity")
    for period, share in zip(("before", "after"), shares, strict=True):
        assert found.loc[f"exceedance[period={period}]", "estimate"] == pytest.approx(share, abs=12)
    assert near(fit, "outflow_change[period=after]", -60)


@pytest.mark.slow
def test_a_run_four_times_as_long_about_halves_the_interval():
    plan = fitted(samples(np.log(0.5))[:80]).more_samples(4, simulations=3, workers=1).set_index("times")
    assert 0.35 < plan.loc[4, "width"] / plan.loc[1, "width"] < 0.65 and plan.loc[4, "p_clear"] == 1


def test_a_longer_run_adds_samples_only_to_the_period_that_is_not_over():
    model, case, _ = prepare_one(tw.River(removal="period"), samples(0))
    for more, before in (("dates", 80), ("frequency", 200)):
        larger = enlarged(model, case, 2.5, more)
        assert len(np.unique(larger.time)) == 400 and (np.diff(larger.time) >= 0).all()
        assert (larger.design[larger.channel == 1] < 0).sum() == before
