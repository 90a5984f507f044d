"""Adaptive importance sampling, for models with few parameters.

Independent searches each carry a mixture of t distributions from the prior to the posterior by
raising the likelihood's power. Their mixtures are pooled, and refined while the final points are drawn.
Weights cannot see a missed mode, so two searches must each account for most of the mass, and `missed_modes` looks for
more.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tailwright.checks import Sample, SamplingError, require_finite
from tailwright.inference.density import Density
from tailwright.inference.metropolis_check import PROBES, measure_draws
from tailwright.inference.missed_modes import find_missed_mass
from tailwright.inference.mixture import Mixture
from tailwright.inference.newton import find_mode
from tailwright.inference.options import Options
from tailwright.inference.weights import LogDensity, Points, WeightedPoints, raise_power
from tailwright.psis import effective_size

DRAWS = 2000
MAX_PARAMETERS = 30
MAX_STAGES = 100
MAX_ROUNDS = 7
MOST_POINTS_REFITTED = 60_000
POINTS_PER_PARAMETER = 48  # the least for a stage, up to 500 in all
REMEMBERED_STAGES = 3
COVERED = 100  # a search has found a place if the posterior is at most this many times denser there
SPARE = 1.25  # the effective size aimed for, as a multiple of the draws kept
GAIN_FROM_REFIT = 1.3  # how much more efficient a refitted mixture is expected to be
GOOD_PARETO_K = 0.55
PATIENCE = 4  # stages at full power after which an unsettled search climbs to the mode
SETTLED = 0.12  # a search ends once this share of its points is effective
WIDEN = 1.25  # a mixture a little too wide follows curved ridges and finds neighbouring modes


@dataclass(frozen=True)
class SearchEffort:
    name: str
    searches: int
    components: int
    points: int  # for each search and stage
    effective_share: float = 0.1  # of the points, as the power is raised


# A place is found twice sooner by more searches than by larger ones.
EFFORTS = (
    SearchEffort("quick", searches=2, components=6, points=320, effective_share=0.07),
    SearchEffort("repeated", searches=4, components=6, points=500),
    SearchEffort("thorough", searches=4, components=6, points=2000),
    SearchEffort("exhaustive", searches=4, components=10, points=8000),
)


type Stage = tuple[Mixture, np.ndarray, np.ndarray]  # with its points and their terms


@dataclass
class TemperedSearch:
    """One path from the prior to the posterior."""

    density: Density
    points: np.ndarray  # to be evaluated next
    origin: Mixture | None  # which stands in for an improper prior
    effort: SearchEffort
    rng: np.random.Generator
    power: float = 0.0
    stages_at_full_power: int = 0
    finished: bool = False
    mixture: Mixture | None = None
    broad: Mixture | None = None  # the mixture of an early stage
    recent: deque[Stage] = field(default_factory=lambda: deque(maxlen=REMEMBERED_STAGES))

    def advance(self, terms: np.ndarray) -> None:
        """Take the log prior and likelihood of `points`; raise the power, refit and draw again."""
        points, drawn = self.points, terms.shape[1]
        if not (valid := np.isfinite(terms[0])).all():
            require_finite(terms[0], least=2)
            points, terms = np.ascontiguousarray(points[:, valid]), np.ascontiguousarray(terms[:, valid])
        if self.origin:
            start = self.origin.logpdf(points)
            terms = np.stack([start, terms.sum(axis=0) - start])
        if self.mixture:
            # Reusing recent stages costs no evaluations, and remembers places the mixture has left.
            self.recent.append((self.mixture, points, terms))
            mixtures, all_points, all_terms = zip(*self.recent, strict=True)
            points, terms = np.concatenate(all_points, axis=1), np.concatenate(all_terms, axis=1)
            base, drawn = terms[0] - Mixture.pool(mixtures).logpdf(points), drawn * len(mixtures)
        else:
            base = np.zeros(terms.shape[1])
        if self.power < 1:
            self.power = raise_power(base, terms[1], self.power, self.effort.effective_share)
        log_weights = base + self.power * terms[1]
        weights = _rough_weights(log_weights)
        if self.power == 1:
            self.stages_at_full_power += 1
            settled = self.stages_at_full_power > 1 and effective_size(weights) > SETTLED * drawn
            self.finished = settled or self.stages_at_full_power > 10
        mixture = self.mixture or Mixture.around(points, weights, self.effort.components, self.rng)
        self.mixture = mixture.refit(points, _cap(weights)).widen(WIDEN)
        if self.power < 0.4 or not self.broad:
            self.broad = self.mixture
        if self.stages_at_full_power == PATIENCE and not self.finished:
            # With many data, weighted points crawl toward a mode far more slowly than an optimiser does.
            best = np.ascontiguousarray(points[:, weights.argmax()])
            centre, factor = find_mode(
                self.density.accurate_logp, best, self.mixture.factors[self.mixture.shares.argmax()]
            )
            around = Mixture(np.full(2, 0.5), np.stack([centre, centre]), np.stack([factor, 2 * factor]))
            self.mixture = Mixture.pool([self.mixture, around])
        if not self.finished:
            self.points = self.mixture.draw(self.effort.points, self.rng)


def _rough_weights(log_weights: np.ndarray) -> np.ndarray:
    """Exact enough for fitting a mixture. In single precision, NumPy's exponential is several times quicker."""
    weights = np.exp(np.maximum(log_weights - log_weights.max(), -80), dtype=np.float32).astype(float)
    return weights / weights.sum()


def _cap(weights: np.ndarray) -> np.ndarray:
    """Limit the largest weights, so that one lucky point cannot collapse the mixture."""
    return np.minimum(weights, 3 / np.sqrt(len(weights)))


def _explore(
    density: Density, effort: SearchEffort, rng: np.random.Generator
) -> tuple[list[TemperedSearch], list[Points]]:
    """The searches, and every point that they evaluated."""
    count = 2 * effort.points * effort.searches
    if density.has_proper_prior:
        origin, points = None, density.scatter(count, rng)
    else:
        origin = Mixture(np.ones(1), np.zeros((1, density.size)), 10 * np.eye(density.size)[None])
        points = origin.draw(count, rng)
    searches = [
        TemperedSearch(density, part.copy(), origin, effort, rng)
        for part in np.hsplit(points, effort.searches)
    ]
    seen = []
    for _ in range(MAX_STAGES):
        active = [search for search in searches if not search.finished]
        if not active:
            break
        # One call for all searches halves Python's share of the time.
        points = np.concatenate([search.points for search in active], axis=1)
        terms = density.accurate_terms(points)
        seen.append(Points(points, terms.sum(axis=0)))
        width = terms.shape[1] // len(active)
        for index, search in enumerate(active):
            search.advance(terms[:, index * width : (index + 1) * width].copy())
    return searches, seen


def _refine(
    logp_of: LogDensity, mixture: Mixture, effort: SearchEffort, target: float, rng: np.random.Generator
) -> tuple[Mixture, WeightedPoints]:
    """Draw until the sample is large and even enough, weighting all rounds as one mixture. The last is returned."""
    most = max(10 * effort.points, 2 * int(target))  # in one round
    mixtures, counts = [mixture], [int(target) if effort.name == EFFORTS[0].name else most]
    new = mixture.draw(counts[0], rng)
    points, log_proposal = Points(new, logp_of(new)), mixture.logpdf(new)
    while True:
        pool = WeightedPoints(points, log_proposal)
        if len(counts) == MAX_ROUNDS or (pool.effective_size >= target and pool.pareto_k < GOOD_PARETO_K):
            return mixture, pool
        # Refitting holds points × components in memory, and the latest points are as fair a sample as any.
        latest = slice(-MOST_POINTS_REFITTED, None)
        weights = _cap(_rough_weights(pool.log_weights[latest]))
        mixture = mixture.refit(np.ascontiguousarray(points.values[:, latest]), weights)
        drawn = sum(counts)
        needed = drawn * (target / pool.effective_size - 1) / GAIN_FROM_REFIT
        count = int(np.clip(needed, counts[0] / 2, most))
        new = mixture.draw(count, rng)
        points = Points.join([points, Points(new, logp_of(new))])
        earlier = np.concatenate([log_proposal, Mixture.pool(mixtures, counts).logpdf(new)])
        log_proposal = _log_average(earlier, mixture.logpdf(points.values), count / (drawn + count))
        mixtures.append(mixture)
        counts.append(count)


def _log_average(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """Of two log densities, where the second has this share. np.logaddexp would take several times as long."""
    ratio = np.exp(np.minimum(second - first, 80), dtype=np.float32)
    return np.maximum(first + np.log(1 - share + share * ratio), second + np.log(share))


def covers(log_proposal: LogDensity, draws: Points, log_mass: float) -> np.ndarray:
    """For each posterior draw, whether a proposal reaches it."""
    return draws.logp - log_mass - log_proposal(draws.values) < np.log(COVERED)


def importance(density: Density, rng: np.random.Generator, options: Options) -> Iterator[Sample]:
    """Yield samples made with ever more effort. Each keeps the modes that earlier ones found."""
    if density.size > MAX_PARAMETERS:
        raise SamplingError(f"it handles up to {MAX_PARAMETERS} parameters and the model has {density.size}")
    draws = options.draws or DRAWS
    searched: list[Mixture] = []
    kept: list[Mixture] = []
    logp = density.accurate_logp
    for effort in EFFORTS:
        effort = replace(effort, points=max(effort.points, min(POINTS_PER_PARAMETER * density.size, 500)))
        searches, seen = _explore(density, effort, rng)
        new = [search.mixture for search in searches if search.mixture]
        searched += new
        # A few draws from earlier, broader stages keep the weights bounded in the posterior's tails.
        broad = Mixture.pool([search.broad for search in searches if search.broad])
        start = Mixture.pool([Mixture.pool([*kept, *new]), broad], [7, 1])
        proposal, pool = _refine(logp, start, effort, SPARE * draws, rng)
        chosen = pool.draws(draws, rng)
        probes = chosen.take(np.arange(PROBES))
        finders = sum(covers(mixture.logpdf, probes, pool.log_mass) for mixture in searched)
        found_twice = np.greater_equal(finders, 2)
        seen.append(pool.points)
        missed = find_missed_mass(logp, pool.log_mass, proposal, Points.join(seen), probes, rng)
        measures = pool.measures | measure_draws(logp, chosen, rng)
        measures |= {"mass_found_twice": float(found_twice.mean()), "mass_missed": missed.share}
        trouble = pool.trouble | {
            "mass_found_twice": probes.values[:, ~found_twice],
            "mass_missed": missed.mixture.centres.T if missed.mixture else np.empty((density.size, 0)),
        }
        kept = [proposal]
        if missed.mixture:
            kept.append(missed.mixture)
            searched.append(missed.mixture)
        yield Sample("importance", effort.name, chosen.values.T[None], measures, trouble=trouble)
