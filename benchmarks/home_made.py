"""Each home-made piece against the library's, in CPU seconds with imports, in a job that users wait for.

Usage: python -m benchmarks.home_made [PIECE]...   (part of a name will do)

Each job runs in a process that has imported PyMC and nothing slower. Compiled code is read from disk, so the first
run after a change to the source is slow and does not count. Where the piece's own time can be told apart from the
job's, both ratios are given.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pymc as pm
import pytensor
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import graph_inputs, graph_replace
from pytensor.scalar.math import BetaInc
from scipy import special
from threadpoolctl import threadpool_limits

import tailwright as tw
from benchmarks.common import show
from benchmarks.marginal_speed import censored_lines, simulate
from tailwright.inference.internals.numpy_ops import FUNCTIONS

INTERNALS, RESIDUALS = "tailwright.inference.internals", "tailwright.diagnostics.residuals"
PROPORTIONS = "cover ~ grass + altitude + (1 | plot)"

# Each job prepares what it needs, and returns the work to be timed.


def one_curve() -> Callable[[], Any]:
    return lambda: tw.fit(tw.Gompertz(), tw.examples.growth_curves(), seed=1)


def twelve_curves() -> Callable[[], Any]:
    return lambda: tw.fit_each(tw.Gompertz(), tw.examples.growth_curves(12), "curve", seed=1, workers=1)


def nuts_on_400_proportions(rows: int = 400) -> Callable[[], Any]:
    return lambda: tw.fit(tw.Proportion(PROPORTIONS), tw.examples.plant_cover(20, rows // 20), seed=1)


def nuts_on_2000_proportions() -> Callable[[], Any]:
    return nuts_on_400_proportions(2000)


def censored_marginal_dic() -> Callable[[], Any]:
    return tw.fit(censored_lines(correlated=False, centred=True), simulate(), seed=1).dic


def report_of_one_curve() -> Callable[[], Any]:
    fit = one_curve()()

    def report() -> None:
        with tempfile.TemporaryDirectory() as folder:
            fit.report(Path(folder) / "report.html")

    return report


def plot_of_10000_residuals() -> Callable[[], Any]:
    from tailwright.reports.style import to_png

    table = np.random.default_rng(0).normal(size=(10_000, 251))
    residuals = tw.residuals(table[:, 0], table[:, 1:])
    return lambda: to_png(residuals.plot())


def arviz() -> Any:
    return import_module("arviz_stats.base").array_stats


def arviz_mixing(points: np.ndarray, discrete: Any) -> list[np.ndarray]:
    axes = {"chain_axis": 0, "draw_axis": 1}
    bulk = arviz().ess(points, method="bulk", **axes)
    return [arviz().rhat(points, **axes), bulk, arviz().ess(points, method="tail", prob=(0.05, 0.95), **axes)]


def arviz_psis(log_weights: np.ndarray) -> tuple[np.ndarray, float]:
    smoothed, k = arviz().psislw(-log_weights)
    return np.exp(smoothed), float(k)


def scipy_mixture(mixture: Any, points: np.ndarray) -> np.ndarray:
    from scipy import stats

    from tailwright.inference.mixture import degrees_of_freedom

    parts, df = zip(mixture.centres, mixture.factors, strict=True), degrees_of_freedom(len(points))
    each = [stats.multivariate_t(m, f @ f.T, df, allow_singular=True).pdf(points.T) for m, f in parts]
    return np.log(mixture.shares @ np.array(each) + 1e-300)


def scipy_uniformity(values: np.ndarray) -> Any:
    from scipy import stats

    from tailwright.diagnostics.residuals.outcome import Outcome

    distance, p_value = stats.kstest(values, "uniform")
    return Outcome("uniformity", distance, p_value, distance, False, "")


def scipy_band(count: int) -> tuple[np.ndarray, ...]:
    """No library has a band that narrows at the ends. This is the Kolmogorov–Smirnov band."""
    from scipy import stats

    ranks, reach = np.arange(1, count + 1), stats.kstwo.ppf(0.95, count)
    return ranks, ranks / count - reach, ranks / count + reach


def numpy_curves(values: np.ndarray, ranks: np.ndarray, grid: np.ndarray) -> np.ndarray:
    weights = np.exp(-0.5 * ((ranks - grid[:, None]) / max(0.4 * len(values) ** -0.2, 0.05)) ** 2)
    return np.array(
        [np.quantile(values, [0.25, 0.5, 0.75], weights=w, method="inverted_cdf") for w in weights]
    )


class CompiledByPyTensor:
    """In place of a `Program`."""

    def __init__(self, inputs: list[Any], outputs: list[Any]) -> None:
        self.data = {v: v.type() for v in graph_inputs(outputs) if isinstance(v, SharedVariable)}
        outputs = graph_replace(outputs, self.data, strict=False)
        self.function = pytensor.function([*inputs, *self.data.values()], outputs, on_unused_input="ignore")

    def bind(self, data: dict[str, np.ndarray]) -> Callable[..., Any]:
        values = [np.asarray(data.get(v.name, v.get_value()), v.dtype) for v in self.data]

        def call(*inputs: np.ndarray) -> list[np.ndarray]:
            return self.function(*inputs, *values)

        call.largest_array = max(map(np.size, values), default=1)
        return call


def nutpies_own(density: Any, point: np.ndarray) -> Callable[..., Any]:
    import nutpie

    from tailwright.inference.internals.nutpie_chains import Chains

    model = density.with_data()
    compiled = nutpie.compile_pymc_model(model, var_names=[rv.name for rv in model.free_RVs])

    def run(starts: Any, tuning: Any, seed: int, draws: int, report: Any) -> Chains:
        options = {"tune": tuning.steps, "target_accept": tuning.target_accept, "maxdepth": tuning.max_depth}
        trace = nutpie.sample(compiled, draws=draws, chains=4, seed=seed, progress_bar=False, **options)
        drawn = {rv.name: np.concatenate(trace["posterior"][rv.name].values) for rv in model.free_RVs}
        stats = {name: trace["sample_stats"][name].values for name in ("diverging", "energy", "logp")}
        return Chains(density.unconstrain(drawn).T.reshape(4, draws, -1), stats)

    return run


def without_fusing(stack: ExitStack) -> None:
    stack.enter_context(patch("tailwright.inference.density.FusedDensity", None))


class Piece(NamedTuple):
    name: str
    library: str
    job: Callable[[], Callable[[], Any]]
    target: str | type | None  # the function to time and replace, by its name or the interpreter's op
    theirs: Callable[..., Any]  # its replacement or, with no target, a function that makes the swap


PIECES = [
    Piece(
        "R-hat and ESS",
        "ArviZ",
        nuts_on_400_proportions,
        "tailwright.diagnostics.rhat_ess.mixing",
        arviz_mixing,
    ),
    Piece(
        "E-BFMI",
        "ArviZ",
        nuts_on_400_proportions,
        "tailwright.diagnostics.convergence.bfmi",
        lambda energy: arviz().bfmi(energy),
    ),
    Piece("PSIS", "ArviZ", one_curve, "tailwright.inference.weights.pareto_smooth", arviz_psis),
    Piece(
        "t mixture",
        "scipy.stats",
        twelve_curves,
        "tailwright.inference.mixture.Mixture.logpdf",
        scipy_mixture,
    ),
    Piece(
        "interpreter",
        "pytensor.function",
        twelve_curves,
        None,
        lambda stack: stack.enter_context(patch(f"{INTERNALS}.batched.Program", CompiledByPyTensor)),
    ),
    Piece(
        "native wrapper",
        "nutpie.compile_pymc_model",
        nuts_on_400_proportions,
        None,
        lambda stack: stack.enter_context(patch("tailwright.inference.nuts._compiled_chains", nutpies_own)),
    ),
    Piece("fused code in NUTS", "PyTensor's", nuts_on_2000_proportions, None, without_fusing),
    Piece("incomplete beta", "scipy.special", censored_marginal_dic, BetaInc, special.betainc),
    Piece(
        "classical tests",
        "scipy.stats",
        report_of_one_curve,
        f"{RESIDUALS}.distribution.uniformity",
        scipy_uniformity,
    ),
    Piece(
        "QQ band",
        "scipy.stats",
        plot_of_10000_residuals,
        "tailwright.fitting.residual_figures.simultaneous_band",
        scipy_band,
    ),
    Piece(
        "quantile curves",
        "numpy.quantile",
        plot_of_10000_residuals,
        "tailwright.fitting.residual_figures.quartile_curves",
        numpy_curves,
    ),
]


def forked(work: Callable[[], Any]) -> Any:
    """In a copy of this process, so that what it imports and compiles is not left for the next."""
    context = get_context("fork")
    results, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(work()))
    process.start()
    sender.close()
    process.join()
    return results.recv()


def cpu_seconds(piece: Piece, work: Callable[[], Any], swapped: bool) -> tuple[float, float]:
    """Of the job, and of the piece within it."""
    calls = []
    with ExitStack() as stack:
        start = time.process_time()
        if piece.target:
            function = piece.theirs if swapped else FUNCTIONS.get(piece.target) or resolve_name(piece.target)

            def timed(*arguments: Any) -> Any:
                began, result = time.thread_time(), function(*arguments)
                calls.append(time.thread_time() - began)
                return result

            is_op = piece.target in FUNCTIONS
            stack.enter_context(
                patch.dict(FUNCTIONS, {piece.target: timed}) if is_op else patch(piece.target, timed)
            )
        elif swapped:
            piece.theirs(stack)
        work()
        return time.process_time() - start, sum(calls) if calls else np.nan


def measure(piece: Piece) -> dict[str, Any]:
    work = piece.job()
    (job, own), (their_job, theirs) = (forked(partial(cpu_seconds, piece, work, s)) for s in (False, True))
    return {
        "piece": piece.name,
        "library": piece.library,
        "job": piece.job.__name__.replace("_", " "),
        "seconds": job,
        "with the library": their_job,
        "job ratio": their_job / job,
        "piece ratio": theirs / own,
    }


if __name__ == "__main__":
    chosen = [piece for piece in PIECES if any(part in piece.name for part in sys.argv[1:] or [""])]
    rows = []
    with threadpool_limits(1):
        for piece in chosen:
            rows.append(forked(partial(measure, piece)))
            print(*rows[-1].values(), sep=", ", file=sys.stderr, flush=True)
    show(f"CPU seconds with PyMC {pm.__version__}, at a load of {os.getloadavg()[0]:.1f}", rows)
