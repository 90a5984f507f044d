"""Each regression against maximum likelihood or mgcv, in their standard errors.

Usage: python -m benchmarks.regression_oracles [NAME]...
"""

import json
import sys
from pathlib import Path

import numpy as np

import tailwright as tw
from benchmarks.common import shared_file, show

ORACLES = json.loads((Path(__file__).parents[1] / "tests/oracles/regression.json").read_text())
HERDS = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
# Where our spelling differs from the oracle's own.
CHANGES = {
    "herds": {"formula": HERDS},
    "herds_bb": {"formula": HERDS},
    "salamanders": {"formula": "count ~ factor(spp, ref='GP') + factor(mined, ref='yes') + (1 | site)"},
    "owls": {"zeros": "~ 1"},
    "ovary": {"time": "Time", "within": "Mare"},
    "helmet": {"formula": "accel ~ s(times)", "family": "normal", "sigma": "~ s(times)"},
}


def compare(name: str) -> dict:
    oracle = ORACLES[name]
    model = tw.Regression(
        **{option: oracle.get(option) for option in ("formula", "family")} | CHANGES.get(name, {})
    )
    fit = tw.fit(model, tw.read_table(shared_file(f"regression/{oracle['file']}")), seed=1)
    if name == "helmet":
        ours, theirs, se = fit.predict({"times": oracle["times"]}), np.array(oracle["mean"]), oracle["se"]
    else:
        theirs, se = np.array(list(oracle["coef"].values())), list(oracle["se"].values())
        ours = fit.summary()[: len(theirs)]
    row = {
        "model": name,
        "reliable": fit.reliable,
        "attempts": len(fit.attempts),
        "largest difference, in SEs": np.abs((ours["estimate"] - theirs) / se).max(),
        "inside our intervals": ((ours["lower"] < theirs) & (theirs < ours["upper"])).all(),
    }
    print(*row.values(), file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    show("Coefficients, or the helmet's curve", list(map(compare, sys.argv[1:] or ORACLES)))
