"""How often the strict curve's 95% intervals hold the simulated truth, and how wide they are."""

import sys
from itertools import product

import pandas as pd

import tailwright as tw
from benchmarks.common import show

CORRELATIONS = {7: 0.55, 30: 0.55, 130: 0.9}


def score(data: pd.DataFrame, noise: str) -> pd.DataFrame:
    """For each headline quantity: the share given a number, and those intervals' coverage and width."""
    summary = tw.fit_each(tw.Gompertz(flexible=False, noise=noise), data, "curve", seed=1).summary()
    truth = data.drop_duplicates("curve").melt("curve", ["true_height", "true_lag", "true_max_slope"])
    rows = summary.merge(truth.assign(quantity=truth["variable"].str.removeprefix("true_")))
    given = rows.dropna().assign(
        covers=lambda r: r["value"].between(r["lower"], r["upper"]),
        width=lambda r: (r["upper"] - r["lower"]) / r["value"],
    )
    scores = given.groupby("quantity").agg(covers=("covers", "mean"), width=("width", "median"))
    return scores.assign(given=given.groupby("quantity").size() / data["curve"].nunique())


def main(curves: int = 400) -> None:
    rows = []
    for seed, (reads, correlated, outliers) in enumerate(product(CORRELATIONS, (False, True), (0, 0.05))):
        correlation = CORRELATIONS[reads] * correlated
        data = tw.examples.growth_curves(curves, reads, correlation=correlation, outliers=outliers, seed=seed)
        default, independent = score(data, "correlated"), score(data, "independent")
        rows.append(
            {
                "reads": reads,
                "correlation": correlation,
                "wild": outliers,
                "given": default["given"].min(),
                **default["covers"],
                "independent, lowest": independent["covers"].min(),
                "height width": default["width"]["height"],
                "independent width": independent["width"]["height"],
                "width ratio, highest": (default["width"] / independent["width"]).max(),
            }
        )
    show(f"Coverage of 95% intervals, {curves} simulated curves a row (widths as shares of the truth)", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
