"""How often marginal DIC picks the family that made the data, and how long it takes."""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import tailwright as tw
from benchmarks.common import shared_file, show, timed

FORMULA = "y ~ x + (1 | group)"
TRUTHS = {"johnson_t": (2.5, 3.0), "beta": (15.0,)}  # the precision, and any shape


def simulate(family: str, count: int) -> pd.DataFrame:
    """Data sets of 400 rows in 20 groups."""
    rng = np.random.default_rng(0)
    group, x = np.arange(400 * count) // 20, rng.normal(size=400 * count)
    eta = -0.3 + 0.5 * x + rng.normal(0, 0.5, 20 * count)[group]
    y = tw.families.FAMILIES[family].draw(rng, len(x), eta, *TRUTHS[family], q=0.5)
    return pd.DataFrame({"set": group // 20, "group": group % 20, "x": x, "y": np.clip(y, 1e-12, expit(27))})


def main(count: int = 300) -> None:
    rows = []
    for truth in TRUTHS:
        data = simulate(truth, count if truth == "johnson_t" else count // 3)
        batches = {name: tw.fit_each(tw.Proportion(FORMULA, name), data, "set", seed=1) for name in TRUTHS}
        pairs = [{name: batch[key] for name, batch in batches.items()} for key in batches[truth]]
        tables = [tw.compare(pair) for pair in pairs if all(fit.reliable for fit in pair.values())]
        rows.append(
            {
                "truth": truth,
                "data sets": len(pairs),
                "both reliable": len(tables),
                "picks the truth": np.mean([table.index[0] == truth for table in tables]),
                "and says so clearly": np.mean(
                    [t.index[0] == truth and "cannot" not in t.verdict for t in tables]
                ),
                "clearly wrong": np.mean([t.index[0] != truth and "cannot" not in t.verdict for t in tables]),
            }
        )
        show("Marginal DIC, beta against Johnson-t, on simulated data", rows)


def speed() -> None:
    data = tw.read_table(shared_file("proportions/alcohol_use.csv")).query("Percentage > 0")
    model, rows = tw.Proportion("Percentage ~ factor(Grade) + Gender + MedDays + (1 | County)", "beta"), []
    for seed in range(4):
        fitting, fit = timed(lambda seed=seed: tw.fit(model, data, seed=seed))
        scoring, dic = timed(fit.dic)
        rows.append(
            {"run": seed + 1, "fit, s": fitting, "DIC, s": scoring, "numerical error": dic.numerical_error}
        )
    show("Marginal DIC on the alcohol model, in one process", rows)


if __name__ == "__main__":
    speed() if sys.argv[1:] == ["speed"] else main(*map(int, sys.argv[1:]))
