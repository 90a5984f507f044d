"""The importance sampler and ADVI against long NUTS runs, on the 186 curves."""

from dataclasses import replace

import numpy as np

import tailwright as tw
from benchmarks.common import show, the_186_curves
from tailwright.fitting.posterior import fit_case
from tailwright.inference.options import Options

BY = ["plate", "well"]
QUANTITIES = ["height", "lag", "max_slope"]
LEVELS = np.array([0.05, 0.5, 0.95])
TOLERANCE = 0.05


def distance(fit: tw.Fit, reference: tw.Fit) -> float:
    """The furthest that a 5%, 50% or 95% point lies from its level, in the reference's probability."""
    ours, theirs = fit.draws(), reference.draws()
    worst = 0.0
    for name in QUANTITIES:
        points, ordered = np.quantile(ours[name], LEVELS), np.sort(theirs[name])
        # A lag of zero is a point mass, which spans a range of levels.
        below, up_to = (np.searchsorted(ordered, points, side) / len(ordered) for side in ("left", "right"))
        worst = max(worst, np.maximum(below - LEVELS, LEVELS - up_to).max())
    return worst


def rerun(fit: tw.Fit, method: str, draws: int) -> tw.Fit:
    """The same case, with the priors that it had in its batch."""
    posterior = fit_case(fit.model, fit.case, Options(method, draws=draws), np.random.default_rng(3))
    return replace(fit, posterior=posterior)


def main() -> None:
    curves = the_186_curves()
    for noise in ("independent", "correlated"):
        model = tw.Gompertz("time_h", noise=noise)
        nuts = tw.fit_each(model, curves, BY, method="nuts", draws=12_000, seed=2)
        totals, exceptions = [], []
        for method in ("auto", "advi"):
            batch = tw.fit_each(model, curves, BY, method=method, seed=1)
            gaps = {key: distance(batch[key], nuts[key]) for key in batch if batch[key].reliable}
            agree = sum(gap <= TOLERANCE for gap in gaps.values())
            totals.append({"method": method, "reliable": len(gaps), "of those, agree with NUTS": agree})
            for key in (key for key, gap in gaps.items() if gap > TOLERANCE):
                # Far longer runs of both kinds say which of the two was wrong.
                longer, arbiter = rerun(nuts[key], "nuts", 60_000), rerun(nuts[key], "importance", 40_000)
                exceptions.append(
                    {
                        "method": method,
                        "well": " ".join(key),
                        "shape": batch[key].shape,
                        "from NUTS": gaps[key],
                        "NUTS passed": nuts[key].reliable,
                        "from longer NUTS": distance(batch[key], longer),
                        "from longer importance": distance(batch[key], arbiter),
                    }
                )
        show(f"{noise} errors (NUTS passed its checks on {nuts.status()['reliable'].sum()} of 186)", totals)
        show("Exceptions", exceptions)


if __name__ == "__main__":
    main()
