"""The width that `more_samples` predicts for four times the samples, beside that of simulated studies of that size.

Usage: python -m benchmarks.more_samples [PILOTS [DESIGN...]]
"""

import sys

import numpy as np

import tailwright as tw
from benchmarks.common import show

TIMES = 4


def river(times: int, seed: int) -> tw.Fit:
    samples = tw.examples.river_samples(60 * times, censored=0, outliers=0, replicates=1, seed=seed)
    return tw.fit(tw.River(errors="normal"), samples, seed=seed, progress=False)


def plots(times: int, seed: int) -> tw.Fit:
    data = tw.examples.plant_cover(15 * times, 6, seed=seed)
    return tw.fit(tw.Proportion("cover ~ grass + (1 | plot)"), data, seed=seed, progress=False)


def width(fit: tw.Fit) -> float:
    first = (fit.summary() if isinstance(fit.model, tw.River) else fit.effects()).iloc[0]
    return first["upper"] - first["lower"]


def study(design, pilots: int) -> dict:
    real = np.mean([width(design(TIMES, 1000 + seed)) for seed in range(2 * pilots)])
    plans = [design(1, seed).more_samples(TIMES, workers=1, progress=False) for seed in range(pilots)]
    present, predicted = np.array([plan.groupby("times")["width"].first() for plan in plans]).T
    return {
        "design": design.__name__,
        "pilots": pilots,
        "present width": present.mean(),
        "predicted": predicted.mean(),
        "of larger studies": real,
        "median ratio": np.median(predicted) / real,
        "lowest": predicted.min() / real,
        "highest": predicted.max() / real,
    }


def main(pilots: str = "5", *names: str) -> None:
    designs = [design for design in (river, plots) if design.__name__ in names or not names]
    show(f"Widths of 95% intervals at {TIMES} times the size", [study(own, int(pilots)) for own in designs])


if __name__ == "__main__":
    main(*sys.argv[1:])
