"""Coverage of the intervals of redress and of the corrections for dilution, in simulation.

Usage: python -m benchmarks.redress_coverage [redress|dilution] [DATA SETS] [FIRST ROW] [LAST ROW]
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import pearsonr, spearmanr

import tailwright as tw
from benchmarks.common import show

BOUND, SLOPES, ERROR, NOISE, CORRELATION = 0.3, (1.0, -0.5), 0.5, 0.7, 0.3
REPEATS = {"repeats": {name: [f"{name}_1", f"{name}_2"] for name in ("x1", "x2")}}
KNOWN = {"error_variance": dict.fromkeys(("x1", "x2"), ERROR**2)}
RATIO = {"variance_ratio": dict.fromkeys(("x1", "x2"), (NOISE / ERROR) ** 2)}

# A name, the simulator's settings and the analysis's.
type Scenario = tuple[str, dict[str, Any], dict[str, Any]]
REDRESS: list[Scenario] = [
    ("even noise", {"rows": 30}, {}),
    ("even noise", {"rows": 200}, {}),
    ("uneven noise", {"rows": 30, "uneven": 0.5}, {}),
    ("uneven noise", {"rows": 200, "uneven": 0.5}, {}),
    ("very uneven noise", {"rows": 200, "uneven": 1}, {}),
    ("bound 0, weak signal", {"rows": 200, "noise": 2}, {"bound": 0}),
    ("10 predictors, uneven", {"rows": 60, "slopes": SLOPES + (0,) * 8, "uneven": 0.5}, {}),
    ("ridge, uneven", {"rows": 100, "uneven": 0.5}, {"model": "ridge", "alpha": 20}),
    ("Spearman, uneven", {"rows": 100, "uneven": 0.5}, {"correlation": "spearman"}),
]
DILUTION: list[Scenario] = [
    ("known variance", {"rows": 30}, KNOWN),
    ("known variance", {"rows": 200}, KNOWN),
    ("known variance, uneven", {"rows": 30, "uneven": 0.5}, KNOWN),
    ("known variance, uneven", {"rows": 200, "uneven": 0.5}, KNOWN),
    ("known variance, very uneven", {"rows": 200, "uneven": 1}, KNOWN),
    ("known reliability of 0.5", {"rows": 200, "error": 1}, {"reliability": {"x1": 0.5, "x2": 0.5}}),
    ("two repeats", {"rows": 30, "repeats": 2, "error": 0.7}, REPEATS),
    ("two repeats, uneven", {"rows": 200, "repeats": 2, "error": 1, "uneven": 0.5}, REPEATS),
    ("Deming", {"rows": 30}, RATIO),
    ("Deming, uneven", {"rows": 200, "uneven": 0.5}, RATIO),
    ("total least squares", {"rows": 100, "noise": ERROR}, {"method": "tls"}),
]


def simulate(seed: int, **settings: Any) -> pd.DataFrame:
    defaults = {"slopes": SLOPES, "error": ERROR, "noise": NOISE, "correlation": CORRELATION}
    return tw.examples.noisy_predictors(**defaults | settings, seed=seed)


def population(data: dict[str, Any], options: dict[str, Any], names: list[str]) -> dict[str, float]:
    """The redress of a million rows, found with SciPy alone."""
    frame = simulate(10**6, **data | {"rows": 10**6})
    x, y = (frame[names] - frame[names].mean()).to_numpy(), frame["y"].to_numpy()
    covariance = np.cov(x.T)
    penalty = options.get("alpha", 0) / data["rows"] * np.diag(covariance.diagonal())
    slopes = np.linalg.solve(covariance + penalty, x.T @ y / len(y))
    measure, fitted = spearmanr if "correlation" in options else pearsonr, x @ slopes
    factor = brentq(lambda f: measure(y, y - f * fitted)[0] - options["bound"], 1, 20, xtol=1e-4)
    return {"x1": factor * slopes[0], "x2": factor * slopes[1], "redress factor": factor}


def study(analyse: Callable[..., Any], scenario: Scenario, count: int) -> dict[str, Any]:
    name, data, options = scenario
    names = [f"x{j + 1}" for j in range(len(data.get("slopes", SLOPES)))]
    if analyse is tw.redress:
        options = {"bound": BOUND} | options
        truth = population(data, options, names)
    else:
        truth = dict(zip(names, SLOPES, strict=True))
    results = []
    for seed in range(count):
        try:
            result = analyse(f"y ~ {' + '.join(names)}", simulate(seed, **data), seed=seed, **options)
        except tw.DataError:
            continue
        results.append(result.summary(unchecked=True).assign(reliable=result.reliable))
    table = pd.concat(results).set_index("quantity")
    covered = {
        key: ((table.loc[key, "lower"] <= value) & (value <= table.loc[key, "upper"])).sum() / count
        for key, value in truth.items()
    }
    first = table.loc["x1"]
    return {
        "scenario": name,
        "rows": data["rows"],
        **covered,
        "reliable": first["reliable"].sum() / count,
        "x1 truth": truth["x1"],
        "median estimate": first["estimate"].median(),
        "median width": (first["upper"] - first["lower"]).median(),
    }


def main(which: str = "", count: str = "200", first: str = "0", last: str = "99") -> None:
    for name, analyse, scenarios in (
        ("redress", tw.redress, REDRESS),
        ("dilution", tw.correct_dilution, DILUTION),
    ):
        if which in ("", name):
            rows = [study(analyse, scenario, int(count)) for scenario in scenarios[int(first) : int(last)]]
            show(f"{name}: coverage of 95% intervals in {count} data sets a row; a refusal is a miss", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
