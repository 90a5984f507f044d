"""Redress against a general optimiser's solutions, and its time as the data grow."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes

import tailwright as tw
from benchmarks.common import show, timed

ORACLE = Path(__file__).parents[1] / "tests" / "oracles" / "redress.json"
NAMES = [f"x{j + 1}" for j in range(10)]
ANALYSES = {
    "least squares": (partial(tw.redress, bound=0.3), (500, 20_000, 1_000_000)),
    "exact ridge": (partial(tw.redress, bound=0.3, model="ridge", exact=True), (500, 20_000)),
    "Spearman": (partial(tw.redress, bound=0.3, correlation="spearman"), (500, 20_000)),
    "kernel ridge": (partial(tw.redress, bound=0.3, model="kernel_ridge"), (500, 20_000)),
    "reliability correction": (
        partial(tw.correct_dilution, reliability={"x1": 0.8}),
        (500, 20_000, 1_000_000),
    ),
}


def agreement() -> None:
    x, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    frame, formula = ((x - x.mean()) / x.std(ddof=0)).assign(y=y), f"y ~ {' + '.join(x.columns)}"
    rows = []
    for case in json.loads(ORACLE.read_text())["cases"]:
        if case["case"] in ("ols", "ridge") and case["rho"] < 1:
            options = {"model": case["case"], "alpha": case["alpha"] or None, "exact": True}
            weights = tw.redress(formula, frame, case["rho"], **options).summary()["estimate"][1:-1]
            gap = np.abs(weights - case["coef_slsqp"]).max() / np.abs(case["coef_slsqp"]).max()
            rows.append({"model": case["case"], "alpha": case["alpha"], "bound": case["rho"], "gap": gap})
    show("The largest difference from SLSQP's weights, as a share of the largest weight", rows)


def speed() -> None:
    rows = []
    for name, (analyse, sizes) in ANALYSES.items():
        for size in sizes:
            frame = tw.examples.noisy_predictors(size, slopes=np.linspace(0.5, -0.5, 10))
            seconds, _ = timed(partial(analyse, f"y ~ {' + '.join(NAMES)}", frame, seed=1))
            rows.append({"analysis": name, "rows": size, "seconds": seconds})
    show("Ten predictors, with intervals and any cross-validation", rows)


if __name__ == "__main__":
    agreement()
    speed()
