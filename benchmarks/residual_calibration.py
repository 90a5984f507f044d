"""How often the residual tests reject right models and wrong ones, in simulation.

python -m benchmarks.residual_calibration [data sets] [workers]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import tailwright as tw
from benchmarks.common import show
from tailwright.diagnostics.residuals.calibration import calibrated
from tailwright.fitting.bootstrap import refit
from tailwright.fitting.workers import run_jobs

FORMULA, GROUPS = "y ~ x + (1 | group)", 20


def simulate(family: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Drawn with NumPy alone, so that the truth owes nothing to the code under test."""
    group, x = np.arange(rows) % GROUPS, rng.normal(size=rows)
    eta = -0.3 + 0.5 * x + rng.normal(0, 0.5, GROUPS)[group]
    if family == "beta":
        y = rng.beta(20 * expit(eta), 20 * expit(-eta))
    else:
        y = expit(np.clip(eta + 0.4 * rng.standard_t(3, rows), -30, 30))
    return pd.DataFrame({"y": y, "x": x, "group": group})


def record(study: str, residuals: tw.Residuals) -> dict:
    p_values = {outcome.test: outcome.p_value for outcome in residuals.outcomes}
    return {"study": study, "rejected": not residuals.passed, **p_values}


def beta_data(number: int) -> list[dict]:
    rng = np.random.default_rng([1, number])
    fit = tw.fit(tw.Proportion(FORMULA, "beta"), simulate("beta", 200, rng), seed=number, progress=False)
    if not fit.reliable:
        return []
    again = refit(fit, rng)
    rows = [record("right beta, group totals", fit.residuals().aggregate("group"))]
    for kind in ("loo", "conditional", "marginal"):
        rows.append(record(f"right beta, {kind}", fit.residuals(kind)))
        if again.reliable:
            rows[-1]["refitted"] = record("", again.residuals(kind))["uniformity"]
    return rows


def johnson_t_data(number: int) -> list[dict]:
    data, rows = simulate("johnson_t", 400, np.random.default_rng([2, number])), []
    for study, family in (("right Johnson-t, loo", "johnson_t"), ("beta on Johnson-t data, loo", "beta")):
        fit = tw.fit(tw.Proportion(FORMULA, family), data, seed=number, progress=False)
        rows += [record(study, fit.residuals())] if fit.reliable else []
    return rows


def growth_data(reads: int, number: int) -> list[dict]:
    data, rows = tw.examples.growth_curves(reads=reads, correlation=0.7, seed=number), []
    for study, noise in (("Gompertz", "correlated"), ("Gompertz that ignores correlation", "independent")):
        fit = tw.fit(tw.Gompertz(flexible=False, noise=noise), data, seed=number, progress=False)
        rows += [record(f"{study}, {reads} reads", fit.residuals())] if fit.reliable else []
    return rows


def report(results: pd.DataFrame) -> None:
    rows = []
    for study, sets in results.groupby("study", sort=False):
        rate = sets["rejected"].mean()
        row = {
            "study": study,
            "sets": len(sets),
            "overall": rate,
            "se": np.sqrt(rate * (1 - rate) / len(sets)),
        }
        tests = sets.drop(columns=["study", "rejected", "refitted"], errors="ignore")
        row |= (tests <= 0.05).mean().to_dict()
        if "refitted" in sets and sets["refitted"].notna().any():
            # The warp-speed method: one refit of each data set, pooled, stands in for each set's own bootstrap.
            null = sets["refitted"].dropna().to_numpy()[:, None]
            row["bootstrapped uniformity"] = np.mean(calibrated(sets["uniformity"].to_numpy(), null) <= 0.05)
        rows.append(row)
    show("Shares rejected at 5%, of the reliable fits: by the overall verdict, and by each test alone", rows)


def main(count: int = 300, workers: int | None = None) -> None:
    for study in (beta_data, johnson_t_data, partial(growth_data, 30), partial(growth_data, 100)):
        finished = dict(run_jobs(study, range(count), workers))
        report(pd.DataFrame([row for number in range(count) for row in finished[number]]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
