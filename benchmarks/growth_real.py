"""How closely default fits follow the growing wells of nine dense public files.

Usage: python -m benchmarks.growth_real [MOST_WELLS_A_FILE]
"""

import sys

import numpy as np
import pandas as pd

import tailwright as tw
from benchmarks.common import shared_file, show
from benchmarks.plate_reading import EXPORTS

DENSE = (
    *("amiga_biolog_pm", "antibiotic", "bioscreen", "bmg_clariostar", "gen5_gcplyr"),
    *("gen5_qurve", "growthrates", "omnilog_opm", "tecan_curveball"),
)
BY = ["plate", "well"]


def read(name: str) -> pd.DataFrame:
    if name == "antibiotic":
        table = pd.read_table(shared_file("growth/antibiotic/antibiotic.txt"))
        return table.rename(columns={"time": "hours", "variable": "well", "value": "reading"}).assign(plate=1)
    return tw.read_plates(shared_file(f"growth/{name}"), **EXPORTS[name]).dropna(subset="reading")


def median_of_three(reading: np.ndarray) -> np.ndarray:
    return pd.Series(reading).rolling(3, center=True, min_periods=1).median().to_numpy()


def rise(reading: np.ndarray) -> float:
    smooth = median_of_three(reading)
    return (smooth - np.minimum.accumulate(smooth)).max()


def reference_slope(time: np.ndarray, reading: np.ndarray) -> float:
    """The steepest line through the fewest consecutive reads, at least three, that climb a fifth of the rise."""
    smooth, fifth, slopes = median_of_three(reading), rise(reading) / 5, []
    for first in range(len(time) - 2):
        if len(reached := np.flatnonzero(smooth[first + 2 :] - smooth[first] >= fifth)):
            stretch = slice(first, first + 3 + reached[0])
            slopes.append(np.polyfit(time[stretch], smooth[stretch], 1)[0])
    return max(slopes, default=np.nan)


def growing_wells(frame: pd.DataFrame, most: int | None) -> pd.DataFrame:
    """Evenly chosen among those that rise by a quarter of a strong well's rise."""
    frame = frame.sort_values("hours", kind="stable")
    rises = frame.groupby(BY)["reading"].apply(lambda own: rise(own.to_numpy()))
    growing = rises.index[rises > rises.quantile(0.95) / 4]
    chosen = growing[np.unique(np.linspace(0, len(growing) - 1, most or len(growing)).astype(int))]
    return frame[pd.MultiIndex.from_frame(frame[BY]).isin(chosen)]


def judge(batch: tw.Batch) -> pd.DataFrame:
    rows = []
    for fit, goodness in zip(batch.fits.values(), batch.goodness_of_fit, strict=True):
        row = {"reliable": fit.reliable, "follows": False, "slope ratio": np.nan}
        if fit.reliable:
            time, reading = fit.measured
            errors = np.abs(fit.predict(time)["estimate"] - reading)
            row["follows"] = np.mean(errors <= 0.03 * np.ptp(reading)) >= 0.9
            slope = fit.summary().set_index("quantity").at["max_slope", "estimate"]
            row["slope ratio"] = slope / reference_slope(time, reading)
        rows.append(row | {"flagged": goodness.startswith("misfit")})
    table = pd.DataFrame(rows)
    return table.assign(**{"slope near": table["slope ratio"].between(0.85, 1.25)})


def shares(name: str, wells: pd.DataFrame) -> dict:
    means = wells[["reliable", "follows", "slope near", "flagged"]].mean()
    return {"file": name, "wells": len(wells), **means, "median slope ratio": wells["slope ratio"].median()}


if __name__ == "__main__":
    most, model = int(sys.argv[1]) if sys.argv[1:] else None, tw.Gompertz("hours", "reading")
    judged = {name: judge(tw.fit_each(model, growing_wells(read(name), most), BY, seed=1)) for name in DENSE}
    judged["all"] = pd.concat(judged.values())
    show("Shares of the growing wells", [shares(*item) for item in judged.items()])
