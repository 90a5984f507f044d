"""Censoring, heavy tails and serial correlation together, against a long run with explicit latent states.

Usage: python -m benchmarks.regression_agreement [DRAWS_A_CHAIN [FILE]]
"""

import sys

import numpy as np

import tailwright as tw
from benchmarks.common import shared_file, show
from benchmarks.peers import regression_pymc

# Each with whether its explicit states mix better when centred.
MODELS = {
    "viral_load": (
        tw.Regression("log10(rna) ~ factor(month) + (1 | patient)", time="day", within="patient"),
        False,
    ),
    "river_phosphorus": (tw.Regression("log(phosphorus) ~ log(discharge)", time="date"), True),
}


def compare(file: str, draws: int) -> None:
    model, centred = MODELS[file]
    fit = tw.fit(model, tw.read_table(shared_file(f"regression/{file}.csv")), seed=1)
    ours = fit.draws()
    theirs, _, divergences = regression_pymc.run(model, fit.case, ours, centred, draws, target_accept=0.95)
    rows = [
        {
            "quantity": name,
            "median": ours[name].median(),
            "explicit states": np.median(values),
            "difference in SDs": (ours[name].median() - np.median(values)) / values.std(),
            "ratio of widths": np.ptp(ours[name].quantile([0.025, 0.975]))
            / np.ptp(np.quantile(values, [0.025, 0.975])),
            "its ESS": regression_pymc.smallest_ess({name: values}),
        }
        for name, values in theirs.items()
    ]
    show(
        f"{file}: {'reliable' if fit.reliable else 'NOT RELIABLE'}; the long run had {divergences} divergences",
        rows,
    )


if __name__ == "__main__":
    for file in sys.argv[2:] or MODELS:
        compare(file, int(sys.argv[1]) if sys.argv[1:] else 10_000)
