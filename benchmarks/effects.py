"""The headline's false alarms when slopes differ between groups, and what effects cost beside the fit.

Usage: python -m benchmarks.effects [alarms [SETS] | speed [ROWS...]]
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import tailwright as tw
from benchmarks.common import show


def plots(seed: int) -> pd.DataFrame:
    """Fifteen simulated plots, each seen 8 times. Their slopes have mean 0 and SD 0.15 on the logit scale."""
    rng, plot, t = np.random.default_rng(seed), np.repeat(np.arange(15), 8), np.tile(np.arange(8), 15)
    logits = rng.normal(-1, 0.5, 15)[plot] + rng.normal(0, 0.15, 15)[plot] * t + rng.normal(0, 0.3, 120)
    return pd.DataFrame({"plot": plot, "t": t, "cover": expit(logits)})


def alarms(sets: str = "200") -> None:
    rows = []
    for seed in range(int(sets)):
        fit = tw.fit(tw.Proportion("cover ~ t + (1 + t | plot)"), plots(seed), seed=seed, progress=False)
        rows.append({"reliable": fit.reliable})
        for groups in ("new", "fitted") if fit.reliable else ():
            [effect] = fit.effects(groups=groups).itertuples()
            rows[-1][groups] = not effect.lower <= 0 <= effect.upper
        print(seed, rows[-1], file=sys.stderr, flush=True)
    show(f"Of {sets} data sets: reliable, and intervals that exclude 0", [pd.DataFrame(rows).mean()])


def cpu_seconds(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def speed(*sizes: str) -> None:
    """Each model is fitted once beforehand, so that no fit's time includes compiling."""
    rows = []
    for model in (
        tw.Proportion("cover ~ grass * altitude"),
        tw.Regression("cover ~ grass * altitude", "normal"),
    ):
        tw.fit(model, tw.examples.plant_cover(20, 10), seed=1, progress=False)
        for size in map(int, sizes or (400, 100_000)):
            data = tw.examples.plant_cover(20, size // 20)
            seconds, fit = cpu_seconds(lambda: tw.fit(model, data, seed=1, progress=False))  # noqa: B023
            row = {"model": model.title, "rows": size, "fit": seconds}
            row["effects"] = cpu_seconds(fit.effects)[0]
            row["contrasts"] = cpu_seconds(lambda: fit.contrasts("grass", by="altitude"))[0]  # noqa: B023
            rows.append(row)
    show("CPU seconds", rows)


if __name__ == "__main__":
    for study in (alarms, speed):
        if sys.argv[1:2] in ([], [study.__name__]):
            study(*sys.argv[2:])
