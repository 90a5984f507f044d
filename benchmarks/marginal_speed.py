"""Marginal DIC of a censored Student-t model with group intercepts and slopes, against the time of its warm fit.

Usage: python -m benchmarks.marginal_speed   (fails if any DIC takes over three times its fit)
"""

import sys
import time
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import tailwright as tw
from benchmarks.common import show, timed

GROUPS, ROWS, LIMIT, MOST_RATIO = 12, 24, 0.3, 3


def simulate() -> pd.DataFrame:
    """A sixth of the values are below the limit."""
    rng = np.random.default_rng(0)
    group, x = np.repeat(np.arange(GROUPS), ROWS), np.tile(np.linspace(-1, 1, ROWS), GROUPS)
    intercepts, slopes = rng.normal(1, 0.8, GROUPS), rng.normal(0.5, 0.4, GROUPS)
    y = intercepts[group] + slopes[group] * x + 0.4 * rng.standard_t(3, len(x))
    return pd.DataFrame({"group": group, "x": x, "y": np.maximum(y, LIMIT)})


def censored_lines(correlated: bool, centred: bool) -> tw.Custom:
    def define(data: Any) -> None:
        pm.modelcontext(None).add_coord("term", ["intercept", "slope"])
        means, dims = pm.Normal("means", 0, 3, dims="term"), ("group", "term")
        if correlated:
            factor, _, _ = pm.LKJCholeskyCov("covariance", n=2, eta=2, sd_dist=pm.HalfNormal.dist(1))
            if centred:
                effects = pm.MvNormal("effects", means, chol=factor, dims=dims)
            else:
                effects = means + pm.Normal("scores", dims=dims) @ factor.T
        else:
            sds = pm.HalfNormal("sds", 1, dims="term")
            if centred:
                effects = pm.Normal("effects", means, sds, dims=dims)
            else:
                effects = means + sds * pm.Normal("scores", dims=dims)
        line = effects[data["group"], 0] + effects[data["group"], 1] * data["x"]
        errors = pm.StudentT.dist(nu=pm.Gamma("nu", 2, 0.1), mu=line, sigma=pm.HalfNormal("sigma", 1))
        pm.Censored("y", errors, lower=LIMIT, upper=None, observed=data["y"])

    return tw.Custom(define, groups="group")


def with_cpu(work: Callable[[], Any]) -> tuple[float, float, Any]:
    start = time.process_time()
    seconds, result = timed(work)
    return seconds, time.process_time() - start, result


def study(correlated: bool, centred: bool) -> dict[str, Any]:
    model, data = censored_lines(correlated, centred), simulate()
    tw.fit(model, data, seed=1)  # compiles
    fitting, fitting_cpu, fit = with_cpu(lambda: tw.fit(model, data, seed=1))
    scoring, scoring_cpu, dic = with_cpu(fit.dic)
    return {
        "correlated": correlated,
        "centred": centred,
        "fit, s": fitting,
        "DIC, s": scoring,
        "ratio": scoring / fitting,
        "fit, CPU s": fitting_cpu,
        "DIC, CPU s": scoring_cpu,
        "CPU ratio": scoring_cpu / fitting_cpu,
        "DIC": dic.value,
        "numerical error": dic.numerical_error,
    }


if __name__ == "__main__":
    rows = []
    for form in product((False, True), repeat=2):
        rows.append(study(*form))
        show("Marginal DIC against a warm fit: censored Student-t errors, 12 groups, 288 rows", rows)
    sys.exit(any(row["ratio"] > MOST_RATIO for row in rows))
