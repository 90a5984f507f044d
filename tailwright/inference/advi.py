"""Automatic differentiation variational inference.

The evidence bound is estimated on one fixed set of base draws, so it is a smooth function that L-BFGS
can climb with a real stopping rule. The best of several starts is then importance-weighted, which both
corrects it and measures how far it can be trusted.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from tailwright.checks import Sample, SamplingError, require_finite
from tailwright.inference.density import Density
from tailwright.inference.importance import DRAWS, covers, importance
from tailwright.inference.metropolis_check import measure_draws
from tailwright.inference.options import Options
from tailwright.inference.weights import Points, WeightedPoints
from tailwright.naming import counted

MAX_FULL_RANK = 200
MAX_ROUNDS = 30
TOLERANCE = 0.01  # stop once a round gains less than this in the bound
RIVAL_GAP = 6.0  # an optimum whose bound is this close to the best could hold real mass


@dataclass(frozen=True)
class Gaussian:
    centre: np.ndarray
    factor: np.ndarray  # standard deviations, or a Cholesky factor
    bound: float = -np.inf
    converged: bool = False

    def stretch(self, z: np.ndarray, transpose: bool = False) -> np.ndarray:
        if self.factor.ndim == 1:
            return self.factor[:, None] * z
        return (self.factor.T if transpose else self.factor) @ z

    def standardise(self, points: np.ndarray) -> np.ndarray:
        offsets = points - self.centre[:, None]
        if self.factor.ndim == 1:
            return offsets / self.factor[:, None]
        return solve_triangular(self.factor, offsets, lower=True)


def advi(density: Density, rng: np.random.Generator, options: Options) -> Iterator[Sample]:
    """Yield the mean-field result, then the full-rank one, unless one family is asked for."""
    if options.advi_family == "fullrank" and density.size > MAX_FULL_RANK:
        raise SamplingError(
            f"full rank handles up to {MAX_FULL_RANK} parameters; the model has {density.size}"
        )
    candidates = density.best_scattered(50 * options.advi_starts, 10 * options.advi_starts, rng)
    spread = 0.1 * np.median(np.abs(candidates - np.median(candidates, axis=1, keepdims=True)), axis=1)
    fits = [Gaussian(centre, spread) for centre in candidates.T[::10]]
    fits = [_climb(density, fit, _base_draws(density.size, 32, rng)) for fit in fits]
    if options.advi_family != "fullrank":
        yield _weigh(density, fits, "mean-field", rng, options)
    if options.advi_family != "meanfield" and density.size <= MAX_FULL_RANK:
        base = _base_draws(density.size, max(64, 4 * density.size), rng)
        fits = [_climb(density, Gaussian(fit.centre, np.diag(fit.factor)), base) for fit in fits]
        yield _weigh(density, fits, "full-rank", rng, options)


def _base_draws(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Normal draws with exactly the right mean and, given enough of them, covariance."""
    half = rng.standard_normal((size, count // 2))
    if size < count // 2:
        half = solve_triangular(np.linalg.cholesky(half @ half.T / half.shape[1]), half, lower=True)
    return np.concatenate([half, -half], axis=1) / np.sqrt((half**2).mean(axis=1, keepdims=True))


def _climb(density: Density, current: Gaussian, base: np.ndarray) -> Gaussian:
    for _ in range(MAX_ROUNDS):
        better = _round(density, current, base)
        if not np.isfinite(better.bound):
            current = Gaussian(current.centre, current.factor / 10)
        elif better.bound - current.bound < TOLERANCE:
            return Gaussian(better.centre, better.factor, better.bound, converged=True)
        else:
            current = better
    return current


def _round(density: Density, start: Gaussian, base: np.ndarray) -> Gaussian:
    """Some L-BFGS steps, in the coordinates where `start` is standard: these make units irrelevant."""
    size, count = base.shape
    full = start.factor.ndim == 2
    below = np.tril_indices(size if full else 0, -1)

    def unpack(x: np.ndarray) -> Gaussian:
        centre = start.centre + start.stretch(x[:size, None])[:, 0]
        scales = np.exp(np.clip(x[size : 2 * size], -50, 50))
        if not full:
            return Gaussian(centre, start.factor * scales)
        change = np.diag(scales)
        change[below] = x[2 * size :]
        return Gaussian(centre, start.factor @ change)

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        trial = unpack(x)
        logp, gradient = density.logp_and_gradient(trial.centre[:, None] + trial.stretch(base))
        if not (np.isfinite(logp).all() and np.abs(gradient).max() < 1e100):
            return 1e100, np.zeros_like(x)
        pull = start.stretch(gradient, transpose=True)
        scales = np.exp(np.clip(x[size : 2 * size], -50, 50))
        slopes = [pull.mean(axis=1), (pull * base).mean(axis=1) * scales + 1]
        if full:
            slopes.append((pull @ base.T / count)[below])
        return -(logp.mean() + x[size : 2 * size].sum()), -np.concatenate(slopes)

    result = minimize(
        loss, np.zeros(2 * size + len(below[0])), jac=True, method="L-BFGS-B", options={"maxiter": 25}
    )
    volume = np.log(np.diag(start.factor) if full else start.factor).sum()
    end = unpack(result.x)
    return Gaussian(end.centre, end.factor, volume - result.fun if result.fun < 1e100 else -np.inf)


def _weigh(
    density: Density, fits: list[Gaussian], family: str, rng: np.random.Generator, options: Options
) -> Sample:
    best = max(fits, key=lambda fit: fit.bound)
    require_finite(best.bound, where="near any start")
    draws, size = options.draws or DRAWS, density.size
    # Normal draws cannot see the tails that the approximation misses; t draws can.
    df, count = max(3, size // 2), (10 if size <= 30 else 2) * draws
    z = rng.standard_normal((size, count)) / np.sqrt(rng.chisquare(df, count) / df)
    points = best.centre[:, None] + best.stretch(z)

    def log_proposal(points: np.ndarray) -> np.ndarray:
        return -(df + size) / 2 * np.log1p((best.standardise(points) ** 2).sum(axis=0) / df)

    pool = WeightedPoints(Points(points, density.accurate_logp(points)), log_proposal(points))
    rivals = [
        fit.centre
        for fit in fits
        if np.abs(best.standardise(fit.centre[:, None])).max() > 3 and fit.bound > best.bound - RIVAL_GAP
    ]
    chosen = pool.draws(draws, rng)
    measures = pool.measures | measure_draws(density.logp, chosen, rng)
    measures |= {"unconverged": float(not best.converged), "rival_optima": float(len(rivals))}
    trouble = pool.trouble | {"rival_optima": np.reshape(rivals, (-1, size)).T}
    if density.suits_importance:
        # Pareto k cannot see mass that no draw came near. With few parameters, another method's draws show it.
        other = next(importance(density, rng, Options()))
        probes = other.points[0].T.copy()
        reached = covers(log_proposal, Points(probes, density.logp(probes)), pool.log_mass)
        measures["mass_reached"] = float(reached.mean())
        measures["mass_missed"] = other.measures["mass_missed"]
        trouble |= {"mass_reached": probes[:, ~reached], "mass_missed": other.trouble["mass_missed"]}
    settings = f"{family}, best of {counted(len(fits), 'start')}"
    return Sample("advi", settings, chosen.values.T[None], measures, trouble=trouble)
