"""Look for posterior mass that a proposal misses, and measure it with a sample of its own.

A narrow mode gains its mass only as the likelihood nears full power, when a search may have left it behind, and
weights cannot see a place that no point came near. But the searches leave clues: points that are far from the
proposal and yet fairly probable. Scouts set out from those and climb the posterior, while the proposal repels them
from what it already covers.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tailwright.inference.mixture import Mixture

# These are in log density.
DEPTH = 18.0  # a clue is at most this far below a typical draw
STRONG_CLUES, LONE_CLUE = (
    6.2,
    9.0,
)  # scouts set out if the five strongest average the first, or one is the second
MISSED = 4.0  # a place is missed if the posterior is this much denser there than the proposal
FOUND = 7.0  # the same, for a scout's place to be worth measuring

REPULSION = 0.8  # the power of the proposal by which scouts divide the posterior
# The scouts that go on, and the trials of each, at each step. The last steps are taken only while they gain.
STEPS = [(384, 2)] * 4 + [(192, 3)] * 4 + [(64, 6)] * 4 + [(16, 16)] * 30
LEAST_STEPS = 15
SURVEY_COMPONENTS, SURVEY_POINTS, SURVEY_STAGES = 6, 400, 6

type LogDensity = Callable[[np.ndarray], np.ndarray]


class Points(NamedTuple):
    values: np.ndarray  # parameter, point
    logp: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[Points]) -> Points:
        return cls(np.hstack([part.values for part in parts]), np.hstack([part.logp for part in parts]))

    def take(self, chosen: np.ndarray) -> Points:
        return Points(np.ascontiguousarray(self.values[:, chosen]), self.logp[chosen])


class Missed(NamedTuple):
    share: float  # of the posterior
    mixture: Mixture | None  # fitted to what was missed


def find_missed_mass(
    logp: LogDensity,
    log_mass: float,
    proposal: Mixture,
    seen: Points,
    draws: Points,
    rng: np.random.Generator,
) -> Missed:
    """`log_mass` is that of the posterior found so far, and `seen` has the points evaluated on the way."""
    typical = np.median(draws.logp)
    seen = seen.take(seen.logp > typical - DEPTH)
    covered = log_mass + proposal.logpdf(seen.values)
    # Among points that are served equally badly, those farthest from the proposal are likelier to lead somewhere.
    strength = seen.logp - covered + 0.4 * (typical - covered)
    if np.sort(strength)[-5:].mean() < STRONG_CLUES and strength.max() < LONE_CLUE:
        return Missed(0.0, None)
    scouts = _climb(logp, proposal, seen.take(np.argsort(-strength)[: STEPS[0][0]]), draws.values, rng)
    is_missed = scouts.logp - log_mass - proposal.logpdf(scouts.values) > FOUND
    if not is_missed.any():
        return Missed(0.0, None)
    finds = scouts.values[:, is_missed][:, :SURVEY_COMPONENTS]
    return _survey(lambda points: logp(points) - log_mass, proposal, finds, draws.values, rng)


def _climb(
    logp: LogDensity, proposal: Mixture, scouts: Points, draws: np.ndarray, rng: np.random.Generator
) -> Points:
    """Each scout moves to its best trial, if that is better, and the worst scouts drop out. The best come first."""
    score = scouts.logp - REPULSION * proposal.logpdf(scouts.values)
    progress = []
    for count, trials_each in STEPS:
        kept = np.argsort(-score)[:count]
        scouts, score = scouts.take(kept), score[kept]
        trials = _trials(np.repeat(scouts.values, trials_each, axis=1), draws, rng)
        trial_logp = logp(trials)
        trial_score = trial_logp - REPULSION * proposal.logpdf(trials)
        best = np.arange(len(kept)) * trials_each + trial_score.reshape(-1, trials_each).argmax(axis=1)
        moves = trial_score[best] > score
        scouts.values[:, moves] = trials[:, best[moves]]
        scouts.logp[moves], score[moves] = trial_logp[best[moves]], trial_score[best[moves]]
        progress.append(score.max())
        if len(progress) >= LEAST_STEPS and progress[-1] < progress[-4] + 0.3:
            break
    return scouts.take(np.argsort(-score))


def _trials(points: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Modes often differ in only a few parameters, so most trials change only some."""
    size, count = points.shape
    one, another = (draws[:, chosen] for chosen in rng.integers(draws.shape[1], size=(2, count)))
    kind, length = rng.random(count), np.exp(rng.uniform(-2, 0.1, count))
    onto_a_draw, outward, at_random = one - points, (points - one) * length, (one - another) * length
    steps = np.where(kind < 0.25, onto_a_draw, np.where(kind < 0.5, outward, at_random))
    changed = (rng.random((size, count)) < 0.4) | ((rng.random(count) < 0.2) & (kind >= 0.25))
    return np.ascontiguousarray(points + steps * changed)


def _survey(
    posterior: LogDensity, proposal: Mixture, finds: np.ndarray, draws: np.ndarray, rng: np.random.Generator
) -> Missed:
    """Importance-sample the missed places alone, from a mixture that starts with components on the finds."""
    covariance = np.atleast_2d(np.cov(draws))
    factor = np.linalg.cholesky(covariance + np.diag(1e-9 * np.diag(covariance) + 1e-200))
    centres = np.repeat(finds.T, 2, axis=0)
    factors = np.tile([0.2 * factor, 0.6 * factor], (finds.shape[1], 1, 1))
    mixture, masses = Mixture(np.full(len(centres), 1 / len(centres)), centres, factors), []
    for _ in range(SURVEY_STAGES):
        points = mixture.draw(SURVEY_POINTS, rng)
        logp = posterior(points)
        weights = np.exp(np.minimum(logp - mixture.logpdf(points), 300))
        weights[logp - proposal.logpdf(points) < MISSED] = 0
        if not weights.any():
            return Missed(0.0, None)
        masses.append(weights.mean())
        # Square roots keep one lucky point from collapsing the mixture.
        mixture = mixture.refit(points, np.sqrt(weights) / np.sqrt(weights).sum()).widen(1.1)
    mass = np.mean(masses[-2:])
    return Missed(float(mass / (1 + mass)), mixture)
