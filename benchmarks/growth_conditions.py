"""How often the intervals of conditions, doses and shelf lives hold the simulated truth.

`means`, `widths`, `doses` and `bounds` simulate each well's estimate with a known error, so that they are quick.
`plates` and `challenges` simulate readings and fit them. Each takes the number of experiments a row.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import tailwright as tw
from benchmarks.common import show
from tailwright.analyses.conditions.doses import dose_response, find_doses
from tailwright.analyses.conditions.means import condition_means
from tailwright.analyses.contrasts.design import read_design
from tailwright.analyses.contrasts.effects import estimate_effect
from tailwright.analyses.contrasts.measures import Measure, Measurement
from tailwright.models.growth.terms import Term

TWOFOLD, TENFOLD = np.r_[0, 2.0 ** np.arange(-3, 4)], np.r_[0, 10.0 ** np.arange(-2, 3)]
RESPONSES = {
    "Hill, slope 1": lambda x: 1 / (1 + x),
    "Hill, slope 4": lambda x: 1 / (1 + x**4),
    "straight down to zero": lambda x: np.maximum(1 - x / 2, 0),
    "a step": lambda x: 1.0 * (x < 1),
}


def design_of(doses, wells):
    keys = pd.DataFrame({"dose": np.repeat(doses, wells), "well": range(len(doses) * wells)})
    return read_design(keys, None, "dose", unit="well")


def measure_of(design, values, errors, end=np.inf):
    """From arrays of (dose, well). An interval that passes `end` is open, as a time to a threshold's is."""
    wells = [
        Measurement.within(value, min(value - 1.96 * error, end), upper if upper < end else np.inf)
        for value, error in zip(values.ravel(), np.broadcast_to(errors, values.shape).ravel(), strict=True)
        for upper in [value + 1.96 * error]
    ]
    return Measure(design, Term.of("max_slope"), wells)


def holds(numbers, truth):
    return bool(numbers[1] <= truth <= numbers[2])


def means(repeats: int = 200) -> None:
    rows, rng = [], np.random.default_rng(1)
    for name, count, wells, spreads in (
        ("2 conditions of 3", 2, 3, lambda: np.ones(2)),
        ("12 of 2, alike", 12, 2, lambda: np.ones(12)),
        ("12 of 4, spreads vary twofold", 12, 4, lambda: rng.lognormal(0, 0.7, 12)),
        ("12 of 4, the first 5 times as variable", 12, 4, lambda: np.r_[5, np.ones(11)]),
        ("12 of 4, no variation between wells", 12, 4, lambda: np.zeros(12)),
    ):
        design, held = design_of(np.arange(count), wells), []
        for seed in range(repeats):
            errors = 0.5 * rng.lognormal(0, 0.3, (count, wells))
            values = 100 + rng.normal(0, np.hypot(spreads()[:, None], errors))
            found = condition_means(measure_of(design, values, errors), seed).values()
            held.append([holds(mean.numbers(0.95), 100) for mean in found])
        rows.append({"": name, "coverage": np.mean(held), "of the first": np.mean(held, axis=0)[0]})
    show(f"A condition's mean, {repeats} experiments a row", rows)


def widths(repeats: int = 200) -> None:
    """Two doses with no true difference, beside two that are 20 times as noisy."""
    rows, rng = [], np.random.default_rng(2)
    for wells in (3, 4, 8):
        for spread in (0, 1, 3):
            design, alarms, ours, theirs = design_of(np.arange(4), wells), [], [], []
            for seed in range(repeats):
                errors = np.array([1, 1, 20, 20])[:, None] * rng.lognormal(0, 0.2, (4, wells))
                values = 500 + rng.normal(0, np.hypot(spread * errors.mean(axis=1, keepdims=True), errors))
                numbers = estimate_effect(
                    measure_of(design, values, errors), ("1",), seed
                ).overall.difference.numbers(0.95)
                alarms.append(not holds(numbers, 0))
                ours.append(numbers[2] - numbers[1])
                theirs.append(np.ptp(stats.ttest_ind(values[1], values[0]).confidence_interval()))
            row = {"wells": wells, "spread / error": spread, "false alarms": np.mean(alarms)}
            rows.append(row | {"median width / t": np.median(np.divide(ours, theirs))})
    show(f"A contrast of two doses against the pooled t interval, {repeats} experiments a row", rows)


def doses(repeats: int = 200) -> None:
    rows, rng = [], np.random.default_rng(3)
    for name, response in RESPONSES.items():
        row = {"": name}
        for label, series, spread in (
            ("twofold, 2%", TWOFOLD, 0.02),
            ("twofold, 10%", TWOFOLD, 0.1),
            ("tenfold, 5%", TENFOLD, 0.05),
        ):
            design, held = design_of(series, 3), []
            [own] = find_doses(design, None).series
            for seed in range(repeats):
                half = np.exp(rng.uniform(np.log(0.3), np.log(3)))
                values = response(series[:, None] / half) * rng.normal(1, spread, (len(series), 3))
                found = condition_means(
                    measure_of(design, values + rng.normal(0, 0.01, values.shape), 0.01), seed
                )
                held.append(holds(dose_response(own, found, True, rng).half_effect(0.95), half))
            row[label] = np.mean(held)
        rows.append(row)
    show(f"Coverage of the half-effect dose with 3 wells a dose, {repeats} experiments a cell", rows)


def bounds(repeats: int = 200) -> None:
    """Shelf lives in a run of 28 days, against a control's 12."""
    rows, rng = [], np.random.default_rng(4)
    for batches in (3, 6):
        for truth in (22, 26, 28, 34):
            design, found = design_of(np.arange(2), batches), []
            for seed in range(repeats):
                values = rng.normal([[12], [truth]], np.hypot([[1], [2]], 0.5), (2, batches))
                measure = measure_of(design, values, 0.5, end=28)
                mean = condition_means(measure, seed)["1",].numbers(0.95)
                gain = estimate_effect(measure, ("1",), seed).overall.difference.numbers(0.95)
                found.append(
                    {
                        "a bound": np.isinf(mean[2]),
                        "mean": holds(mean, truth),
                        "gain": holds(gain, truth - 12),
                    }
                )
            rows.append({"batches": batches, "true shelf life": truth, **pd.DataFrame(found).mean()})
    show(f"Coverage where runs end before some batches spoil, {repeats} experiments a row", rows)


def plates(repeats: int = 200) -> None:
    found = []
    for seed in range(repeats):
        curves = tw.subtract_controls(tw.examples.dose_plate(strains=1, wells=3, seed=seed))
        batch = tw.fit_each(tw.Gompertz(), curves, "well", seed=seed, workers=1)
        result = tw.conditions(batch, "dose", "max_slope", data=curves)
        truth = curves.groupby(curves["dose"].map("{:g}".format))["true_max_slope"].first()
        rates = result.summary().set_index("dose").join(truth[truth > 0], how="inner")
        half = result.doses().query("measure == 'half_effect_dose'")[["estimate", "lower", "upper"]].iloc[0]
        held = rates["true_max_slope"].between(rates["lower"], rates["upper"]).mean()
        found.append(
            {
                "a condition's slope": held,
                "half-effect dose": holds(list(half), curves["true_half_dose"].iloc[0]),
            }
        )
    show(f"Coverage from fitted plates, {repeats} experiments", [pd.DataFrame(found).mean()])


def challenges(repeats: int = 200) -> None:
    """The control is counted twice, so that one comparison has no true difference."""
    found = []
    for seed in range(repeats):
        counts, again = (tw.examples.challenge_test(seed=2 * seed + copy) for copy in (0, 1))
        counts = pd.concat(
            [counts, again.query("preservative == 'control'").assign(preservative="copy")], ignore_index=True
        )
        batch = tw.fit_each(tw.Baranyi("day", "cfu"), counts, "preservative", seed=seed, workers=1)
        table = tw.conditions(batch, "preservative", "time_to_threshold", threshold=1e7).summary()
        truth = counts.groupby("preservative")["true_shelf_life"].first()
        expected = table["preservative"].map(truth) - truth["control"] * (table["quantity"] == "time_gained")
        held = expected.between(table["lower"], table["upper"])
        is_gain, is_copy = table["quantity"] == "time_gained", table["preservative"] == "copy"
        early = counts.query("day <= 3 and preservative != 'copy'")["cfu"].str.startswith("<").mean()
        row = {"shelf life": held[~is_gain].mean(), "gain": held[is_gain & ~is_copy].mean()}
        found.append(
            row | {"false alarms": 1 - held[is_gain & is_copy].mean(), "first counts below the limit": early}
        )
    show(f"Coverage from fitted challenge tests, {repeats} experiments", [pd.DataFrame(found).mean()])


if __name__ == "__main__":
    studies = {study.__name__: study for study in (means, widths, doses, bounds, plates, challenges)}
    for name in sys.argv[1:2] or studies:
        studies[name](*map(int, sys.argv[2:]))
