"""Coverage of the river model's interval with all five problems at once, beside substitution and a paired t.

Usage: python -m benchmarks.river_coverage [DATES SETS [FIRST_SEED]]
"""

import sys

import pandas as pd

import tailwright as tw
from benchmarks.common import show, timed

TRUTH = 70.0


def study(dates: int, sets: int, first: int = 0) -> dict[str, float]:
    seeds = range(first, first + sets)
    frame = pd.concat(
        [tw.examples.river_samples(dates, reduction=TRUTH, seed=s).assign(set=s) for s in seeds]
    )
    seconds, batch = timed(lambda: tw.fit_each(tw.River(), frame, "set", seed=1))
    model = batch.summary().query("quantity == 'reduction'")
    paired = batch.sanity_checks().query("test == 'paired t'")
    status = batch.status()
    row = {
        "dates": dates,
        "sets": sets,
        "reliable": status["reliable"].mean(),
        "called a misfit": status["goodness_of_fit"].str.startswith("misfit").mean(),
        "at the first attempt": sum(fit.attempts[0].passed for fit in batch.fits.values()) / sets,
        "seconds a fit": seconds / sets,
    }
    for name, table in (("model", model), ("paired t", paired)):
        # A fit with no answer counts as a miss.
        row[f"{name}: coverage"] = ((table["lower"] <= TRUTH) & (table["upper"] >= TRUTH)).sum() / sets
        row[f"{name}: bias"] = table["estimate"].mean() - TRUTH
        row[f"{name}: width"] = (table["upper"] - table["lower"]).median()
    print(row, file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    designs = [tuple(map(int, sys.argv[1:]))] if sys.argv[1:] else [(30, 200), (300, 50)]
    show("95% intervals for a reduction of 70%", [study(*design) for design in designs])
