"""The importance sampler and ADVI against long NUTS runs, on the 558 curves."""

from dataclasses import replace

import numpy as np

import tailwright as tw
from benchmarks.common import distance, show, the_558_curves
from tailwright.fitting.posterior import fit_case
from tailwright.inference.options import Options

BY = ["plate", "well"]
RUNS = [("auto", 1), ("auto", 2), ("auto", 3), ("advi", 1)]
NEAR, FAR = 0.05, 0.1


def longer_nuts(fit: tw.Fit) -> tw.Fit:
    """The same case, with the priors that it had in its batch. Chains cross between modes only now and then."""
    posterior = fit_case(fit.model, fit.case, Options("nuts", draws=200_000), np.random.default_rng(3))
    return replace(fit, posterior=posterior)


def main() -> None:
    curves = the_558_curves()
    for noise in ("correlated", "independent"):
        model = tw.Gompertz("time_h", flexible=False, noise=noise)
        nuts = tw.fit_each(model, curves, BY, method="nuts", draws=12_000, seed=4)
        totals, exceptions, longer = [], [], {}
        for method, seed in RUNS:
            batch = tw.fit_each(model, curves, BY, method=method, seed=seed)
            gaps = {key: distance(batch[key], nuts[key]) for key in batch if batch[key].reliable}
            for key in [key for key, gap in gaps.items() if gap > FAR]:
                if key not in longer:
                    longer[key] = longer_nuts(nuts[key])
                first, gaps[key] = gaps[key], distance(batch[key], longer[key])
                exceptions.append(
                    {
                        "method": method,
                        "seed": seed,
                        "well": " ".join(key),
                        "from NUTS": first,
                        "NUTS passed": nuts[key].reliable,
                        "from longer NUTS": gaps[key],
                        "that passed": longer[key].reliable,
                    }
                )
            sizes = np.array(list(gaps.values()))
            counts = {"reliable": len(sizes), f"within {NEAR}": (sizes <= NEAR).sum(), "largest": sizes.max()}
            totals.append({"method": method, "seed": seed, **counts})
        show(f"{noise} errors (NUTS passed its checks on {nuts.status()['reliable'].sum()} of 558)", totals)
        show(f"Further than {FAR} from the first NUTS run", exceptions)


if __name__ == "__main__":
    main()
