"""UCI BOD against latent-state PyMC models and CmdStan, and time and memory as the samples grow.

Usage: python -m benchmarks.river_speed [peers | scaling]
"""

import logging
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import tailwright as tw
from benchmarks.common import in_new_process, shared_file, show, timed
from tailwright.diagnostics.rhat_ess import mixing

NAMES = ("alpha", "inflow_mean", "level_sd", "removal_sd", "level_tau", "removal_tau", "sigma", "nu")
# One run of NUTS and its checks. Whether a fit needs more is a matter of the checks, which are shown.
SCALING = """
import numpy as np, tailwright as tw
from tailwright.diagnostics.convergence import judge
from tailwright.fitting.api import prepare_one
from tailwright.fitting.posterior import compile_model
from tailwright.inference.density import Density
from tailwright.inference.nuts import nuts
from tailwright.inference.options import Options
model, case, _ = prepare_one(tw.River(), tw.examples.river_samples({dates}, missing=0, replicates=1))
run = next(nuts(Density(compile_model(model, case), case.inputs, True), np.random.default_rng(1), Options()))
print(run.measures["seconds"], *(check.value for check in judge(run)))
"""


def summarise(seconds: float, draws: dict) -> dict[str, float]:
    points = np.concatenate([np.reshape(draws[name], (4, len(draws[name][0]), -1)) for name in NAMES], axis=2)
    rhat, size, _ = mixing(points)
    reduction = -100 * np.expm1(np.median(draws["alpha"]))
    row = {"sampling, s": seconds, "ESS": size.min(), "R-hat": rhat.max(), "reduction": reduction}
    print(*row.values(), file=sys.stderr, flush=True)
    return row


def latent_states(case, centred: bool) -> dict[str, float]:
    import nutpie
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    day = np.round(case.time - case.time[0]).astype(int)
    out, priors = (
        case.channel,
        {name: prior.to_json() for name, prior in case.priors.items()},
    )
    with pm.Model() as model:
        p = {
            name: getattr(pm, prior.pop("family"))(name, **prior, shape=(2,) * (name in ("sigma", "nu")))
            for name, prior in priors.items()
        }

        def path(name):
            phi, sd = pt.exp(-1 / p[f"{name}_tau"]), p[f"{name}_sd"]
            fresh = sd * pt.sqrt(1 - phi**2)
            if centred:
                return pm.AR(name, [phi], fresh, init_dist=pm.Normal.dist(0, sd), shape=int(day[-1]) + 1)[day]
            shocks = pm.Normal(name, shape=int(day[-1]) + 1)
            later = pytensor.scan(
                lambda shock, last, phi: phi * last + shock,
                fresh * shocks[1:],
                sd * shocks[0],
                phi,
                return_updates=False,
            )
            return pt.concatenate([sd * shocks[:1], later])[day]

        mean = (
            pm.Normal("inflow_mean", case.inputs["centre"][0], 3)
            + path("level")
            + out * (p["alpha"] + path("removal"))
        )
        pm.StudentT(
            "y", 2 + p["nu"][out], mu=mean, sigma=0.005 + p["sigma"][out], observed=case.inputs["value"]
        )
    compiled = nutpie.compile_pymc_model(model, var_names=list(NAMES))
    seconds, trace = timed(lambda: nutpie.sample(compiled, chains=4, draws=1000, seed=1, progress_bar=False))
    return summarise(seconds, {name: trace.posterior[name].to_numpy() for name in NAMES})


def cmdstan(case) -> dict[str, float]:
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    data = {name: case.inputs[name] for name in ("value", "steps")} | {
        "N": len(case.inputs["value"]),
        "side": case.inputs["channel"] + 1,
        "centre": case.inputs["centre"][0],
        "log_memory": case.priors["level_tau"].to_json()["mu"],
    }
    with tempfile.TemporaryDirectory() as folder:
        source = shutil.copy(Path(__file__).parent / "peers" / "river.stan", folder)
        program = cmdstanpy.CmdStanModel(stan_file=source, stanc_options={"O1": True})
        seconds, fit = timed(
            lambda: program.sample(data, chains=4, parallel_chains=2, seed=1, show_progress=False)
        )
        return summarise(seconds, {name: fit.stan_variable(name).reshape(4, 1000, -1) for name in NAMES})


def peers() -> None:
    plant = tw.read_table(shared_file("water/uci_wwtp/water-treatment.data"), header=False)
    fits = [tw.fit(tw.River("column 1", "column 5", "column 25"), plant, seed=seed) for seed in (1, 2, 3)]
    ours = [summarise(sum(a.seconds for a in fit.attempts), fit.posterior.variables) for fit in fits]
    rows = {
        "Tailwright": sorted(ours, key=lambda row: row["ESS"] / row["sampling, s"])[1],
        "PyMC, centred": latent_states(fits[0].case, True),
        "PyMC, non-centred": latent_states(fits[0].case, False),
        "CmdStan, states integrated out": cmdstan(fits[0].case),
    }
    rates = {name: row["ESS"] / row["sampling, s"] for name, row in rows.items()}
    table = [
        {"": n, **rows[n], "ESS / s": r, "Tailwright's is, times": rates["Tailwright"] / r}
        for n, r in rates.items()
    ]
    show("UCI BOD, 1,008 results", table)


def scaling() -> None:
    rows = []
    for results in (200, 2000, 20_000):
        seconds, memory, printed = in_new_process(sys.executable, "-c", SCALING.format(dates=results // 2))
        names = ("sampling, s", "R-hat", "bulk ESS", "tail ESS", "divergences")
        rows.append(
            {
                "results": results,
                "seconds": seconds,
                "GB": memory,
                **dict(zip(names, map(float, printed.split()), strict=True)),
            }
        )
    show("Simulated samples, 30% censored and 5% wild, without replicates", rows)


if __name__ == "__main__":
    # Scaling is first, since a new process's peak memory starts from its parent's.
    for part in sys.argv[1:] or ("scaling", "peers"):
        {"peers": peers, "scaling": scaling}[part]()
