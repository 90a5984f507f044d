"""Look for posterior mass that a proposal misses, and measure it with a sample of its own.

A narrow mode gains its mass only as the likelihood nears full power, when a search may have left it behind, and
weights cannot see a place that no point came near. The searches usually leave outliers, however: points that are far
from the proposal and yet fairly probable. Hill climbing starts from those, with a penalty for what the proposal
already covers.
"""

from typing import NamedTuple

import numpy as np

from tailwright.inference.mixture import Mixture
from tailwright.inference.weights import LogDensity, Points, kernel

# These are in log density.
DEPTH = 18.0  # a start is at most this far below a typical draw
# Climbing begins if the five most promising starts average the first of these, or the best reaches the second.
PROMISING_FIVE, PROMISING_ONE = 6.2, 9.0
MISSED = 4.0  # a place is missed if the posterior is this much denser there than the proposal
FOUND = 7.0  # the same, for the end of a climb to be worth measuring

PENALTY = 0.8  # the power of the proposal by which the posterior is divided while climbing
# The climbers that go on, and the trials of each, at each step. The last steps are taken only while they gain.
STEPS = [(384, 2)] * 4 + [(192, 3)] * 4 + [(64, 6)] * 4 + [(16, 16)] * 30
LEAST_STEPS = 15
MODE_COMPONENTS, MODE_POINTS, MODE_STAGES = 6, 400, 6  # for measuring what was found


class MissedMass(NamedTuple):
    share: float  # of the posterior
    mixture: Mixture | None  # fitted to what was missed


def find_missed_mass(
    logp: LogDensity,
    log_mass: float,
    proposal: Mixture,
    seen: Points,
    draws: Points,
    rng: np.random.Generator,
) -> MissedMass:
    """`log_mass` is that of the posterior found so far, and `seen` has the points evaluated on the way."""
    typical = np.median(draws.logp)
    seen = seen.take(np.flatnonzero(seen.logp > typical - DEPTH))
    covered = log_mass + proposal.logpdf(seen.values)
    # Among points that are served equally badly, those farthest from the proposal are likelier to lead somewhere.
    promise = seen.logp - covered + 0.4 * (typical - covered)
    if np.sort(promise)[-5:].mean() < PROMISING_FIVE and promise.max() < PROMISING_ONE:
        return MissedMass(0.0, None)
    climbers = _climb(logp, proposal, seen.take(np.argsort(-promise)[: STEPS[0][0]]), draws.values, rng)
    is_missed = climbers.logp - log_mass - proposal.logpdf(climbers.values) > FOUND
    if not is_missed.any():
        return MissedMass(0.0, None)
    finds = climbers.values[:, is_missed][:, :MODE_COMPONENTS]
    return _measure(lambda points: logp(points) - log_mass, proposal, finds, draws.values, rng)


def _climb(
    logp: LogDensity, proposal: Mixture, climbers: Points, draws: np.ndarray, rng: np.random.Generator
) -> Points:
    """Each climber moves to its best trial, if that is better, and the worst climbers drop out. The best come first."""
    score = climbers.logp - PENALTY * proposal.logpdf(climbers.values)
    progress = []
    for count, trials_each in STEPS:
        kept = np.argsort(-score)[:count]
        climbers, score = climbers.take(kept), score[kept]
        uniforms = rng.random((len(kept) * trials_each, len(draws) + 5), np.float32)
        trials = _trials(climbers.values, trials_each, draws, uniforms)
        trial_logp = logp(trials)
        trial_score = trial_logp - PENALTY * proposal.logpdf(trials)
        best = np.arange(len(kept)) * trials_each + trial_score.reshape(-1, trials_each).argmax(axis=1)
        moves = trial_score[best] > score
        climbers.values[:, moves] = trials[:, best[moves]]
        climbers.logp[moves], score[moves] = trial_logp[best[moves]], trial_score[best[moves]]
        progress.append(score.max())
        if len(progress) >= LEAST_STEPS and progress[-1] < progress[-4] + 0.3:
            break
    return climbers.take(np.argsort(-score))


@kernel()
def _trials(points: np.ndarray, each: int, draws: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """`each` trials for every point. Modes often differ in only a few parameters, so most trials change only some."""
    size = len(points)
    trials = np.empty((size, len(uniforms)))
    for n in range(len(uniforms)):
        own = uniforms[n]
        one, another = int(own[size] * draws.shape[1]), int(own[size + 1] * draws.shape[1])
        kind, length = own[size + 2], np.exp(0.1 - 2.1 * own[size + 3])
        changes_all = kind >= 0.25 and own[size + 4] < 0.2
        for i in range(size):
            start = points[i, n // each]
            if kind < 0.25:  # onto a draw
                step = draws[i, one] - start
            elif kind < 0.5:  # away from one
                step = (start - draws[i, one]) * length
            else:
                step = (draws[i, one] - draws[i, another]) * length
            trials[i, n] = start + step if changes_all or own[i] < 0.4 else start
    return trials


def _measure(
    posterior: LogDensity, proposal: Mixture, finds: np.ndarray, draws: np.ndarray, rng: np.random.Generator
) -> MissedMass:
    """Importance-sample the missed places alone, from a mixture that starts with components on the finds."""
    covariance = np.atleast_2d(np.cov(draws))
    factor = np.linalg.cholesky(covariance + np.diag(1e-9 * np.diag(covariance) + 1e-200))
    centres = np.repeat(finds.T, 2, axis=0)
    factors = np.tile([0.2 * factor, 0.6 * factor], (finds.shape[1], 1, 1))
    mixture, masses = Mixture(np.full(len(centres), 1 / len(centres)), centres, factors), []
    for _ in range(MODE_STAGES):
        points = mixture.draw(MODE_POINTS, rng)
        logp = posterior(points)
        weights = np.exp(np.minimum(logp - mixture.logpdf(points), 300))
        weights[logp - proposal.logpdf(points) < MISSED] = 0
        if not weights.any():
            return MissedMass(0.0, None)
        masses.append(weights.mean())
        # Square roots keep one lucky point from collapsing the mixture.
        mixture = mixture.refit(points, np.sqrt(weights) / np.sqrt(weights).sum()).widen(1.1)
    mass = np.mean(masses[-2:])
    return MissedMass(float(mass / (1 + mass)), mixture)
