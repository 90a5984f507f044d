"""Coverage of a trend's interval with all five problems at once, beside least squares with half the limit.

Usage: python -m benchmarks.regression_coverage [SETS [FIRST_SEED [WORKERS]]]
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

import tailwright as tw
from benchmarks.common import show, timed

TRUTH, QUANTITY = -0.1, "analyte[lead]:date"
MODEL = tw.Regression("log(result) ~ date + (1 | well)", time="date", within="well", responses="analyte")


def least_squares(frame: pd.DataFrame) -> dict[str, float]:
    """Lead's trend, with an intercept for each well and each non-detect at half its limit."""
    lead = frame.query("analyte == 'lead'").dropna()
    y = np.log(lead["result"].str.lstrip("<").astype(float) / (1 + lead["result"].str.startswith("<")))
    years = (lead["date"] - lead["date"].min()).dt.days / 365.2425
    x, y = (own - own.groupby(lead["well"]).transform("mean") for own in (years, y))
    slope, freedom = x @ y / (x @ x), len(lead) - lead["well"].nunique() - 1
    margin = special.stdtrit(freedom, 0.975) * np.sqrt(((y - slope * x) ** 2).sum() / freedom / (x @ x))
    return {"estimate": slope, "lower": slope - margin, "upper": slope + margin}


def main(sets: int = 200, first: int = 0, workers: int | None = None) -> None:
    frames = {seed: tw.examples.well_samples(trend=TRUTH, seed=seed) for seed in range(first, first + sets)}
    stacked = pd.concat([frame.assign(set=seed) for seed, frame in frames.items()], ignore_index=True)
    seconds, batch = timed(lambda: tw.fit_each(MODEL, stacked, "set", seed=1, workers=workers))
    tables = {
        "Tailwright": batch.summary().query("quantity == @QUANTITY"),
        "least squares, half the limit": pd.DataFrame(map(least_squares, frames.values())),
    }
    rows = [
        {
            "": name,
            # A fit with no answer counts as a miss.
            "coverage": ((table["lower"] <= TRUTH) & (table["upper"] >= TRUTH)).sum() / sets,
            "bias": table["estimate"].mean() - TRUTH,
            "RMS error": np.sqrt(((table["estimate"] - TRUTH) ** 2).mean()),
            "width": (table["upper"] - table["lower"]).median(),
        }
        for name, table in tables.items()
    ]
    show(f"95% intervals for a trend of {TRUTH} a year, in {sets} simulated studies", rows)
    fits = batch.fits.values()
    counts = {
        "reliable": sum(fit.reliable for fit in fits),
        "at the first attempt": sum(fit.attempts[0].passed for fit in fits),
        "seconds a fit": seconds / sets,
    }
    show("The fits", [counts])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
