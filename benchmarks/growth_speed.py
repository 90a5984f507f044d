"""The 186 curves against nutpie and CmdStan loops on the same model, data and cores."""

import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import tailwright as tw
from benchmarks.common import CONTROLS, in_new_process, show, the_186_curves, timed, two_plates
from tailwright.diagnostics.convergence import check_chains

BY = ["plate", "well"]


def passes(runs: list[tuple[np.ndarray, np.ndarray]]) -> int:
    """The peers are checked as our NUTS is, but outside their timings."""
    return sum(all(check.passed for check in check_chains(points, {"diverging": d})) for points, d in runs)


def nutpie_loop(model: tw.Gompertz, cases: list) -> tuple[float, int]:
    import nutpie

    graph = model.build(cases[0])
    compiled, names = nutpie.compile_pymc_model(graph), [rv.name for rv in graph.free_RVs]
    options = {"chains": 4, "draws": 1000, "seed": 1, "progress_bar": False, "save_warmup": False}
    seconds, traces = timed(lambda: [nutpie.sample(compiled.with_data(**c.inputs), **options) for c in cases])
    draws = [np.stack([trace.posterior[name] for name in names], axis=-1) for trace in traces]
    return seconds, passes(
        [(d, t.sample_stats["diverging"].values) for d, t in zip(draws, traces, strict=True)]
    )


def cmdstan_loop(cases: list, folder: Path) -> tuple[float, int]:
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    source = shutil.copy(Path(__file__).parent / "peers" / "gompertz.stan", folder)
    program = cmdstanpy.CmdStanModel(stan_file=source, stanc_options={"O1": True})

    def sample(case) -> np.ndarray:
        data = {name: value.tolist() for name, value in case.inputs.items()}
        data |= {"sigma_floor": data.pop("floor"), "reads": len(data["time"])}
        return program.sample(
            data, chains=4, parallel_chains=os.cpu_count(), seed=1, show_progress=False
        ).draws()

    seconds, runs = timed(lambda: [sample(case) for case in cases])
    # Stan's columns: seven of the sampler's own, of which the sixth marks divergences, then the parameters.
    return seconds, passes([(run[:, :, 7:].swapaxes(0, 1), run[:, :, 5]) for run in runs])


def ours(model: tw.Gompertz, curves) -> tuple[float, int]:
    def fit(seed: int) -> tw.Batch:
        batch = tw.fit_each(model, curves, BY, seed=seed)
        batch.summary()
        return batch

    fit(0)
    runs = [timed(lambda seed=seed: fit(seed)) for seed in range(1, 6)]
    return np.median([seconds for seconds, _ in runs]), min(
        batch.status()["reliable"].sum() for _, batch in runs
    )


def command(folder: Path) -> tuple[float, int]:
    two_plates().to_csv(folder / "plates.csv", index=False)
    arguments = [
        sys.executable,
        "-m",
        "tailwright",
        "growth",
        folder / "plates.csv",
        "--controls",
        CONTROLS,
        "--strict",
    ]

    # A new folder each time, or the command would resume from its store. The first run fills the caches.
    outs = [folder / f"out{run}" for run in range(4)]
    seconds = np.median([in_new_process(*arguments, "--out", out)[0] for out in outs][1:])
    return seconds, tw.read_table(outs[-1] / "status.csv")["reliable"].astype(str).eq("True").sum()


def main() -> None:
    curves = the_186_curves()
    independent = tw.Gompertz("time_h", flexible=False, noise="independent")
    cases = independent.prepare(curves, list(curves.groupby(BY).indices.values()))
    with tempfile.TemporaryDirectory() as folder:
        results = {
            "fit_each, independent errors": ours(independent, curves),
            "fit_each, correlated errors": ours(tw.Gompertz("time_h", flexible=False), curves),
            "fit_each, the default flexible curve": ours(tw.Gompertz("time_h"), curves),
            "whole command, default errors": command(Path(folder)),
            "nutpie loop": nutpie_loop(independent, cases),
            "CmdStan loop": cmdstan_loop(cases, Path(folder)),
        }
    rows = [
        {
            "": name,
            "seconds": seconds,
            "pass checks": passed,
            "times nutpie": results["nutpie loop"][0] / seconds,
            "times CmdStan": results["CmdStan loop"][0] / seconds,
        }
        for name, (seconds, passed) in results.items()
    ]
    show(f"186 curves on {os.cpu_count()} cores", rows)


if __name__ == "__main__":
    main()
