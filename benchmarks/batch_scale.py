"""Batches as they grow, on one and two workers and from a store; and a user's model against a nutpie loop.

Usage: python -m benchmarks.batch_scale [workers | size | custom]
"""

import sys
import tempfile
import time

import numpy as np

import tailwright as tw
from benchmarks.common import peak_memory, show, timed


def curves(count: int, **options) -> dict:
    data = tw.examples.growth_curves(count, correlation=0.5, outliers=0.02)

    def work():
        batch = tw.fit_each(tw.Gompertz(), data, "curve", seed=1, **options)
        batch.summary()
        return sum(fit.reliable for fit in batch.fits.values())

    (seconds, reliable), memory = peak_memory(lambda: timed(work))
    return {
        "curves": count,
        "seconds": seconds,
        "ms a curve": 1000 * seconds / count,
        "reliable": reliable,
        "GB": memory,
    }


def workers() -> None:
    curves(600)  # imports, compiles and starts the worker
    with tempfile.TemporaryDirectory() as folder:
        runs = {
            "one worker": {"workers": 1},
            "two workers": {"workers": 2},
            "two workers, with a store": {"workers": 2, "store": folder},
            "the same again": {"workers": 2, "store": folder},
        }
        show(
            "Simulated curves of 30 reads",
            [{"": name, **curves(2000, **options)} for name, options in runs.items()],
        )


def size() -> None:
    curves(600)
    show("Two workers, no store", [curves(count, workers=2) for count in (2000, 20_000)])


def dose_response(data) -> None:
    import pymc as pm

    low, high = pm.Normal("low", 0, 20), pm.Normal("high", 100, 20)
    ec50, hill = pm.LogNormal("ec50", 0, 2), pm.LogNormal("hill", 0, 0.5)
    mean = low + (high - low) / (1 + (data["dose"] / ec50) ** hill)
    pm.Normal("response", mean, pm.HalfNormal("sigma", 10), observed=data["response"])


def custom() -> None:
    import nutpie
    import pymc as pm

    from tailwright.diagnostics.convergence import check_chains

    data, model = tw.examples.dose_responses(500), tw.Custom(dose_response)
    runs = [timed(lambda: tw.fit_each(model, data, "compound", seed=1)) for _ in range(2)]
    sets = [
        {name: own[name].to_numpy() for name in ("dose", "response")}
        for _, own in data.groupby("compound", sort=False)
    ]
    with pm.Model() as plain:
        dose_response({name: pm.Data(f"{name}s", values) for name, values in sets[0].items()})
    compiled, seconds, passed, medians = nutpie.compile_pymc_model(plain), 0.0, 0, []
    for own in sets:
        start = time.perf_counter()
        swapped = compiled.with_data(doses=own["dose"], responses=own["response"])
        trace = nutpie.sample(swapped, chains=4, tune=400, draws=1000, seed=1, progress_bar=False)
        seconds += time.perf_counter() - start
        points = np.stack([trace.posterior[rv.name] for rv in plain.free_RVs], axis=2)
        passed += all(
            check.passed
            for check in check_chains(points, {"diverging": trace.sample_stats["diverging"].to_numpy()})
        )
        medians.append(float(trace.posterior["ec50"].median()))
    rows = [
        {
            "": name,
            "seconds": own,
            "reliable": batch.status()["reliable"].sum(),
            "times nutpie": seconds / own,
        }
        for name, (own, batch) in zip(
            ("first call, with compiling and starting a worker", "second call"), runs, strict=True
        )
    ]
    show(
        "500 dose-response curves",
        [*rows, {"": "nutpie loop, after compiling", "seconds": seconds, "reliable": passed}],
    )
    ranks = [
        (fit.variables["ec50"] < median).mean()
        for fit, median in zip(runs[1][1].fits.values(), medians, strict=True)
    ]
    print(f"nutpie's median EC50s lie at our {min(ranks):.3f} to {max(ranks):.3f} quantiles.")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("workers", "size", "custom"):
        {"workers": workers, "size": size, "custom": custom}[part]()
