"""Coverage on true shapes that the growth model was not built from. All readings are simulated.

Usage: python -m benchmarks.growth_shapes [shapes | doubling | noise] [CURVES_A_CELL]
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

import tailwright as tw
from benchmarks.common import show

type Curve = Callable[[np.ndarray], np.ndarray]
RUN = 24.0
FINE = np.linspace(0, RUN, 4801)
CORRELATIONS = {12: 0.3, 30: 0.55, 130: 0.9}
QUANTITIES = ["max_slope", "lag", "height"]


def gompertz(time: np.ndarray, lag: float, rate: float) -> np.ndarray:
    return np.exp(-np.exp(np.minimum(1 + rate * (lag - time), 50)))


def baranyi(time: np.ndarray, lag: float, rate: float, fold: float, sharpness: float = 1.0) -> np.ndarray:
    """ln N less its start. A large `sharpness` ends the lag abruptly, as in Huang's curve."""
    bend = sharpness * rate
    adjusted = time + np.log(np.exp(-bend * time) + np.exp(-bend * lag) - np.exp(-bend * (time + lag))) / bend
    return rate * adjusted - np.log1p(np.expm1(rate * adjusted) / np.exp(fold))


def monod(time: np.ndarray, lag: float, rate: float, fold: float, saturation: float) -> np.ndarray:
    """ln N less its start, for growth that stops as the substrate runs out."""
    logs = fold * (1 - np.linspace(1, 0, 4001)[:-1] ** 3)
    left = np.expm1(logs - fold) / np.expm1(-fold)
    taken = np.cumsum(np.diff(logs, prepend=0) * (saturation + left) / (rate * left))
    return np.interp((np.logaddexp(0, 2 * (time - lag)) - np.logaddexp(0, -2 * lag)) / 2, taken, logs)


def knee(time: np.ndarray) -> np.ndarray:
    fast = 0.65 * np.exp(-np.logaddexp(0, -3 * 0.45 * (time - 9)) / 3)
    return fast + 0.35 * -np.expm1(-np.logaddexp(0, time - 9) / 6)


SHAPES: dict[str, Curve] = {
    "Gompertz": lambda t: gompertz(t, 5, 0.45),
    "logistic": lambda t: expit(0.65 * (t - 10)),
    "Baranyi": lambda t: baranyi(t, 5, 1.2, 10) / 10,
    "knee, then creep": knee,
    "overshoot": lambda t: gompertz(t, 4, 0.5) * (1.1 - 0.25 * expit(0.7 * (t - 15))),
    "two phases": lambda t: 0.6 * expit(1.1 * (t - 6)) + 0.4 * expit(0.9 * (t - 17)),
    "Monod": lambda t: np.exp(monod(t, 1, 0.45, 4, 0.25) - 4),
    "lysis": lambda t: 1.1 * expit(0.8 * (t - 8)) * (1 - 0.8 * expit(1.0 * (t - 17))),
}
LOG_SHAPES: dict[str, Curve] = {
    "Baranyi": lambda t: baranyi(t, 3, 0.6, 4.6),
    "Huang": lambda t: baranyi(t, 3, 0.6, 4.6, sharpness=4 / 0.6),
    "Monod": lambda t: monod(t, 3, 0.5, 4.6, 0.02),
    "Gompertz": lambda t: 4.6 * gompertz(t, 3, 0.3),
    "logistic": lambda t: 4.6 * expit(0.5 * (t - 9)),
}


def true_values(curve: np.ndarray) -> dict[str, float]:
    slopes = np.gradient(curve, FINE)
    steepest = slopes.argmax()
    lag = FINE[steepest] - (curve[steepest] - curve[0]) / (slopes[steepest] or np.inf)
    return {"max_slope": slopes[steepest], "lag": lag, "height": curve.max() - curve[0]}


def errors(reads: int, correlation: float, rng: np.random.Generator) -> np.ndarray:
    values = rng.normal(size=reads)
    for read in range(1, reads):
        values[read] = correlation * values[read - 1] + np.sqrt(1 - correlation**2) * values[read]
    return values


def simulate(shape: Curve, reads: int, curves: int, rng: np.random.Generator) -> pd.DataFrame:
    """Each curve has a height and a pace of its own. The noise is 1% of the height at first, and 3% at the top."""
    time, tables = np.linspace(0, RUN, reads), []
    for number in range(curves):
        height, pace = rng.uniform(0.7, 1.4), rng.uniform(0.9, 1.1)
        level = shape(pace * time)
        noisy = 0.1 + height * (level + (0.01 + 0.02 * level) * errors(reads, CORRELATIONS[reads], rng))
        noisy += (rng.random(reads) < 0.05) * rng.choice([-1, 1], reads) * rng.uniform(0.3, 1, reads)
        truth = true_values(height * shape(pace * FINE))
        tables.append(pd.DataFrame({"curve": number, "hours": time, "signal": noisy.round(3), **truth}))
    return pd.concat(tables, ignore_index=True)


def score(model: tw.Gompertz, data: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A bound covers if the truth is on its side. A quantity with no number at all is not `given`."""
    summary = tw.fit_each(model, data, "curve", seed=1).summary()
    rows = summary.merge(data.drop_duplicates("curve").melt("curve", names, "quantity", "truth"))
    given = rows[["lower", "upper"]].notna().any(axis=1)
    missed = (rows["truth"] < rows["lower"]) | (rows["truth"] > rows["upper"])
    rows = rows.assign(given=given, covers=(~missed).where(given).astype(float))
    rows = rows.assign(
        bias=rows["estimate"] / rows["truth"] - 1, width=(rows["upper"] - rows["lower"]) / rows["truth"]
    )
    return rows.groupby("quantity").agg(
        {"given": "mean", "covers": "mean", "bias": "median", "width": "median"}
    )


def shapes(curves: int = 100) -> None:
    rng, rows = np.random.default_rng(1), []
    for reads in CORRELATIONS:
        for name, shape in SHAPES.items():
            data = simulate(shape, reads, curves, rng)
            scores = score(tw.Gompertz(), data, QUANTITIES).loc[QUANTITIES]
            row = {"shape": name, "reads": reads, "given": scores["given"].min(), **scores["covers"]}
            row |= scores["bias"].add_suffix(" bias").to_dict()
            if name == "Gompertz":
                strict = score(tw.Gompertz(flexible=False), data, QUANTITIES)
                row["width ÷ strict"] = (scores["width"] / strict["width"]).max()
            rows.append(row)
    show(f"Coverage of 95% intervals and median bias, {curves} curves a row", rows)
    show("Mean coverage", [pd.DataFrame(rows)[QUANTITIES].mean()])


def doubling(curves: int = 40) -> None:
    rng, time, rows = np.random.default_rng(2), np.linspace(0, RUN, 96), []
    for name, shape in LOG_SHAPES.items():
        level, noise = 0.01 * np.exp(shape(time)), rng.normal(size=(2, curves, 96))
        readings = level * (1 + 0.01 * noise[0]) + 0.001 * noise[1]
        data = pd.DataFrame({"curve": np.repeat(range(curves), 96), "hours": np.tile(time, curves)})
        data = data.assign(
            signal=readings.ravel(), doubling_time=np.log(2) / true_values(shape(FINE))["max_slope"]
        )
        for curve in (tw.Gompertz, tw.Baranyi):
            scores = score(curve(log=True), data, ["doubling_time"]).iloc[0]
            rows.append({"truth": name, "fitted": curve.__name__, **scores})
    show(f"Doubling times from 96 reads, {curves} curves a row", rows)


def noise(curves: int = 100) -> None:
    rng, rows = np.random.default_rng(3), []
    for reads in CORRELATIONS:
        flat, rising = (simulate(shape, reads, curves, rng) for shape in (np.zeros_like, SHAPES["Gompertz"]))
        # A flat well is fitted alone, with no stronger one to show how small its wandering is.
        grew = [tw.fit(tw.Gompertz(), own, seed=1).grew for _, own in flat.groupby("curve")]
        found = tw.fit_each(tw.Gompertz(), rising, "curve", seed=1).status()["shape"]
        rows.append(
            {"reads": reads, "flat, but grew": np.mean(grew), "sigmoid, but not": (found != "sigmoid").mean()}
        )
    show(f"Shapes that noise made, {curves} curves a cell", rows)


if __name__ == "__main__":
    for study in sys.argv[1:2] or ("shapes", "doubling", "noise"):
        globals()[study](*map(int, sys.argv[2:]))
