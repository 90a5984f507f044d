"""What gross outliers cost each family, in simulation."""

import sys

import pandas as pd

import tailwright as tw
from benchmarks.common import show

FORMULA, EFFECT = "cover ~ grass + (1 | plot)", -0.8


def study(outliers: float, count: int) -> pd.DataFrame:
    sets = [tw.examples.plant_cover(effect=EFFECT, outliers=outliers, seed=seed) for seed in range(count)]
    return pd.concat([frame.assign(set=number) for number, frame in enumerate(sets)], ignore_index=True)


def main(count: int = 200) -> None:
    rows = []
    for family in ("johnson_t", "beta"):
        for outliers in (0, 0.05):
            batch = tw.fit_each(tw.Proportion(FORMULA, family), study(outliers, count), "set", seed=1)
            grass = batch.summary().query("quantity == 'grass'").dropna()
            if not outliers:
                # Beta's coefficient is on the mean, not the median: its fair target is what it finds in clean data.
                target = grass["estimate"].mean() if family == "beta" else EFFECT
            rows.append(
                {
                    "family": family,
                    "outliers": outliers,
                    "reliable": len(grass),
                    "target": target,
                    "mean estimate": grass["estimate"].mean(),
                    "coverage": ((grass["lower"] < target) & (target < grass["upper"])).mean(),
                    "width": (grass["upper"] - grass["lower"]).median(),
                    "RMS error": ((grass["estimate"] - target) ** 2).mean() ** 0.5,
                }
            )
    show(f"95% intervals for a coefficient of {EFFECT}, {count} simulated data sets a row", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
