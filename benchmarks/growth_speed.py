"""Two plates' 186 curves against nutpie and CmdStan loops on the same models, data and cores.

Usage: python -m benchmarks.growth_speed [PLATE PLATE]

A loop takes the curves one after another, so it is run on an evenly spaced sample of them, and its time is scaled up.
"""

import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tailwright as tw
from benchmarks.common import show, the_186_curves, timed
from tailwright.diagnostics.convergence import check_chains

BY = ["plate", "well"]
STRICT = tw.Gompertz("time_h", flexible=False, noise="independent")
FLEXIBLE = tw.Gompertz("time_h")


class Run(NamedTuple):
    curves: int
    seconds: float
    passed: int


def passes(runs: list[tuple[np.ndarray, np.ndarray]]) -> int:
    """The peers are checked as our NUTS is, but outside their timings."""
    return sum(all(check.passed for check in check_chains(points, {"diverging": d})) for points, d in runs)


def nutpie_loop(cases: list) -> Run:
    import nutpie

    graph = STRICT.build(cases[0])
    compiled, names = nutpie.compile_pymc_model(graph), [rv.name for rv in graph.free_RVs]
    options = {"chains": 4, "draws": 1000, "seed": 1, "progress_bar": False, "save_warmup": False}
    nutpie.sample(compiled, **options)  # its first call imports ArviZ
    seconds, traces = timed(lambda: [nutpie.sample(compiled.with_data(**c.inputs), **options) for c in cases])
    draws = [np.stack([trace.posterior[name] for name in names], axis=-1) for trace in traces]
    diverging = [trace.sample_stats["diverging"].values for trace in traces]
    return Run(len(cases), seconds, passes(list(zip(draws, diverging, strict=True))))


def stan_data(case) -> dict:
    data = {name.removeprefix("every_"): value for name, value in case.inputs.items()}
    data |= {"sigma_floor": data.pop("floor"), "reads": len(data["time"])}
    if "gaps" in data:
        data["gap"] = data["gaps"][data["gap_index"]]
    # A truncated Student-t stands for both of the height's priors.
    defaults = {"height_prior_nu": 1e6, "height_prior_mu": 0, "height_prior_lower": 0}
    return defaults | {name: np.asarray(value).tolist() for name, value in data.items()}


def cmdstan_loop(file: str, cases: list, batch: tw.Batch, keys: list) -> Run:
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    options = {"chains": 4, "parallel_chains": os.cpu_count(), "seed": 1, "show_progress": False}
    with tempfile.TemporaryDirectory() as folder:
        source = shutil.copy(Path(__file__).parent / "peers" / file, folder)
        program = cmdstanpy.CmdStanModel(stan_file=source, stanc_options={"O1": True})
        seconds, runs = timed(lambda: [program.sample(stan_data(case), **options).draws() for case in cases])
    # Stan's columns: seven of the sampler's own, of which the sixth marks divergences, then the height and the rest.
    levels = [
        (batch[key].variables["height"] < np.median(run[:, :, 7])).mean()
        for key, run in zip(keys, runs, strict=True)
    ]
    print(f"{file}: its median heights lie at our {min(levels):.2f} to {max(levels):.2f} quantiles.")
    return Run(len(cases), seconds, passes([(run[:, :, 7:].swapaxes(0, 1), run[:, :, 5]) for run in runs]))


def ours(model: tw.Gompertz, curves, repeats: int) -> tuple[Run, tw.Batch]:
    def fit(data, seed: int) -> tw.Batch:
        batch = tw.fit_each(model, data, BY, seed=seed)
        batch.summary()
        return batch

    fit(curves[curves["plate"] == curves["plate"].iloc[0]], 0)  # compiles, and starts the workers
    seconds, batches = zip(
        *(timed(lambda seed=seed: fit(curves, seed + 1)) for seed in range(repeats)), strict=True
    )
    passed = min(batch.status()["reliable"].sum() for batch in batches)
    return Run(len(batches[0]), np.median(seconds), passed), batches[0]


def main(*plates: str) -> None:
    curves = the_186_curves(*plates)
    keys, groups = zip(*curves.groupby(BY).indices.items(), strict=True)
    strict_cases, flexible_cases = (model.prepare(curves, groups) for model in (STRICT, FLEXIBLE))
    (strict, strict_batch), (flexible, flexible_batch) = ours(STRICT, curves, 5), ours(FLEXIBLE, curves, 1)
    results = {
        "strict: fit_each": strict,
        "strict: nutpie loop": nutpie_loop(strict_cases[::5]),
        "strict: CmdStan loop": cmdstan_loop("gompertz.stan", strict_cases[::10], strict_batch, keys[::10]),
        "flexible: fit_each": flexible,
        "flexible: CmdStan loop": cmdstan_loop(
            "flexible_gompertz.stan", flexible_cases[::40], flexible_batch, keys[::40]
        ),
    }
    rows = []
    for name, run in results.items():
        seconds = run.seconds * len(keys) / run.curves
        own = strict if name.startswith("strict") else flexible
        figures = {"seconds for all": seconds, "times ours": seconds / own.seconds}
        rows.append({"": name, "curves run": run.curves, "pass checks": run.passed} | figures)
    show(f"{len(keys)} curves on {os.cpu_count()} cores", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
