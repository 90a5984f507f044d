"""The posterior means and SDs that fits are held to: posteriordb's, or those of a long plain `pm.sample`.

python -m tests.zoo.references [NAME...]    remakes references.json, for the models named or else for all
"""

import json
import sys
from pathlib import Path

import numpy as np
import pymc as pm
from arviz_stats.base import array_stats

from . import ZOO, posteriordb

FILE = Path(__file__).with_name("references.json")
POSTERIORDB_DRAWS = 10_000  # nearly independent
MOST_ELEMENTS = 6  # of any one variable, to keep the file small
COLUMNS = ("mean", "sd", "mcse_mean", "mcse_sd")


def summarise(draws):
    """The values of `COLUMNS`, from an array of (chain, draw)."""
    draws = np.asarray(draws, float)
    if draws.min() == draws.max():
        return [draws.mean(), 0.0, 0.0, 0.0]
    errors = [array_stats.mcse(draws, chain_axis=0, draw_axis=1, method=method) for method in ("mean", "sd")]
    return [draws.mean(), draws.std(), *map(float, errors)]


def logp_at_start(model):
    """It changes when the model or its simulated data do, which shows that a reference is out of date."""
    logp = model.compile_logp(mode="FAST_COMPILE")
    return float(logp(model.initial_point(random_seed=0)))


def reference_for(example):
    """For each variable, the values of `COLUMNS` for its first elements."""
    if example.posteriordb is None:
        stored = json.loads(FILE.read_text())[example.name]
        is_current = np.isclose(logp_at_start(example.plain_model()), stored["logp_at_start"], rtol=1e-5)
        assert is_current, f"The model has changed. Run: python -m tests.zoo.references {example.name}"
        return stored["variables"]
    variables = {}
    for label, moments in posteriordb.read("reference")[example.posteriordb].items():
        # The file gives no errors. That of the SD allows for a kurtosis of up to 9.
        error = moments["sd"] / np.sqrt(POSTERIORDB_DRAWS)
        row = [moments["mean"], moments["sd"], error, np.sqrt(2) * error]
        variables.setdefault(label.partition("[")[0], []).append(row)
    return variables


def sample_plainly(example):
    model = example.plain_model()
    is_nuts = example.has_gradient and len(model.continuous_value_vars) > 0
    trace = pm.sample(
        example.reference_draws,
        chains=4,
        cores=1,
        model=model,
        random_seed=1,
        quiet=True,
        nuts_sampler=example.nuts_sampler,
        **({"target_accept": 0.95} if is_nuts else {}),
    )
    variables, rhats = {}, []
    for rv in model.free_RVs:
        draws = trace.posterior[rv.name].to_numpy()
        elements = np.moveaxis(draws.reshape(*draws.shape[:2], -1), 2, 0)[:MOST_ELEMENTS]
        variables[rv.name] = [[float(f"{value:.5g}") for value in summarise(own)] for own in elements]
        rhats += [array_stats.rhat(own, chain_axis=0, draw_axis=1) for own in elements if own.std() > 1e-12]
    assert max(rhats) < 1.01, f"The reference for {example.name} has not converged."
    diverging = trace.sample_stats.get("diverging", np.zeros(1))
    return {
        "logp_at_start": logp_at_start(model),
        "divergences": int(diverging.sum()),
        "variables": variables,
    }


def remake(name):
    with ZOO[name].precision():
        reference = sample_plainly(ZOO[name])
    stored = json.loads(FILE.read_text()) | {name: reference}
    lines = [f'"{key}": {json.dumps(stored[key])}' for key in ZOO if key in stored]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for name in sys.argv[1:] or [name for name in ZOO if ZOO[name].posteriordb is None]:
        print(name, flush=True)
        remake(name)
