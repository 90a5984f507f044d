"""Each row of a series given the earlier ones, with the process and one factor's group effects integrated out.

A particle is a history of signals: what those two add to each row's linear predictor. Given that history they are
Gaussian, so a Kalman filter carries them, and its covariance is the same for every particle.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.parts.predictors.prediction import Etas
from tailwright.models.regression.case import parameters_of, rows_of
from tailwright.progress import tracked

if TYPE_CHECKING:
    from tailwright.models.regression.row_likelihood import RowLikelihood

BLOCK = 60_000  # units × draws × particles worked on at once
GUIDED, WIDENING = (
    0.6,
    1.5,
)  # the share of signals that are proposed near the reading, and their extra variance


@dataclass(frozen=True)
class ParticleFilter:
    likelihood: RowLikelihood
    factor: str | None  # whose groups each hold whole series
    particles: int
    rng: np.random.Generator
    with_probabilities: bool = False

    def run(self) -> np.ndarray:
        """(row, draw) arrays of the family's log likelihood and, if asked for, P(Y < y) and P(Y ≤ y)."""
        likelihood, count = self.likelihood, len(self.likelihood.draws["tau"])
        rows, unit = rows_of(likelihood.terms, "location"), likelihood.groups_of(self.factor)
        rows = rows[np.argsort(unit[rows], kind="stable")]
        _, starts, lengths = np.unique(unit[rows], return_index=True, return_counts=True)
        order = np.argsort(-lengths, kind="stable")  # so that the units still running are always the first
        result = np.zeros((3 if self.with_probabilities else 1, len(unit), count))
        width = min(max(BLOCK // self.particles // len(order), 8), count)
        height = max(BLOCK // self.particles // width, 1)
        jobs = [
            (slice(d, d + width), order[u : u + height])
            for d in range(0, count, width)
            for u in range(0, len(order), height)
        ]
        for chosen, units in tracked(jobs, "Running the particle filter"):
            draws = {name: values[chosen] for name, values in likelihood.draws.items()}
            steps = [rows[starts[units][lengths[units] > k] + k] for k in range(lengths[units[0]])]
            self._filter(steps, draws, result[:, :, chosen])
        return result

    def _prior(self, draws: Draws) -> np.ndarray:
        """The (draw, state, state) covariance of the responses' processes and then the group effects."""
        stems = [
            "serial",
            *(own.stem for own in self.likelihood.design["location"].groups if own.factor == self.factor),
        ]
        factors = [draws[f"{stem}_factor"] for stem in stems]
        edges = np.cumsum([0, *(own.shape[1] for own in factors)])
        covariance = np.zeros((len(factors[0]), edges[-1], edges[-1]))
        for own, start, stop in zip(factors, edges, edges[1:], strict=False):
            covariance[:, start:stop, start:stop] = own @ own.swapaxes(1, 2)
        return covariance

    def _filter(self, steps: list[np.ndarray], draws: Draws, result: np.ndarray) -> None:
        """`steps` has each unit's first row, then each one's second, and so on."""
        likelihood, prior = self.likelihood, self._prior(draws)
        process, design = likelihood.process, likelihood.design
        effects = [
            values for own, (_, values) in design["location"].groups.items() if own.factor == self.factor
        ]
        means = np.zeros(
            (prior.shape[1], len(steps[0]), len(prior), self.particles)
        )  # state, unit, draw, particle
        excess = np.zeros((len(steps[0]), *prior.shape))  # of the covariance over the prior's
        weights, before = np.full(means.shape[1:], 1 / self.particles), process.occasion[steps[0]]
        for rows in steps:
            now, before = process.occasion[rows], before[: len(rows)]
            means, excess, weights = means[:, : len(rows)], excess[: len(rows)], weights[: len(rows)]
            # Not within an occasion: it may take a later replicate to show that this one is the outlier.
            if (moved := now != before).any():
                means[:, moved], weights[moved] = (
                    self._resample(means[:, moved], weights[moved]),
                    1 / self.particles,
                )
            decay = np.ones(excess.shape[:3])
            elapsed = np.where(
                process.series[now] == process.series[before],
                process.time[now] - process.time[before],
                np.inf,
            )
            decay[..., : process.width] = np.exp(-elapsed[:, None] / draws["tau"])[..., None]
            means *= np.moveaxis(decay, 2, 0)[..., None]
            excess, before = excess * decay[..., None] * decay[..., None, :], now

            loadings = np.vstack(
                [np.eye(process.width)[:, likelihood.responses.which[rows]], *(v[:, rows] for v in effects)]
            )
            gain = np.einsum("udij,ju->udi", excess + prior, loadings)
            whole = np.einsum("iu,dij,ju->ud", loadings, prior, loadings)
            variance = np.maximum(np.einsum("udi,iu->ud", gain, loadings), 1e-10 * whole)
            expected = np.einsum("iudp,iu->udp", means, loadings)
            eta = {
                part: own.eta(
                    rows, draws, without=self.factor * (part == "location") if self.factor else None
                )
                for part, own in design.items()
            }
            surprise, ratios = self._propose(rows, eta, draws, expected, variance[..., None])
            signals, weights = (expected + surprise).swapaxes(1, 2), weights * ratios
            if self.with_probabilities:
                shares = weights / weights.sum(axis=2, keepdims=True)
                for side, own in enumerate(likelihood.probabilities(rows, eta, draws, signals), 1):
                    result[side, rows] = (own.swapaxes(1, 2) * shares).sum(axis=2)
            logs = likelihood.of_family(rows, eta, draws, signals).swapaxes(1, 2)
            top = np.maximum(logs.max(axis=2), -1e300)
            weights = weights * np.exp(logs - top[..., None]) + 1e-300
            result[0, rows] = top + np.log(total := weights.sum(axis=2))
            weights /= total[..., None]
            means += np.moveaxis(gain / variance[..., None], 2, 0)[..., None] * surprise
            excess = excess - gain[..., None] * gain[..., None, :] / variance[..., None, None]

    def _resample(self, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Systematically, within each unit and draw."""
        edges = np.cumsum(weights, axis=2) * self.particles + self.rng.random((*weights.shape[:2], 1))
        reached = np.minimum(edges.astype(int), self.particles)
        reached[..., -1] = self.particles
        copies = np.diff(reached, axis=2, prepend=0).ravel()
        return np.repeat(means.reshape(len(means), -1), copies, axis=1).reshape(means.shape)

    def _propose(
        self, rows: np.ndarray, eta: Etas, draws: Draws, expected: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each signal's departure from its expectation, and the ratio of its prior density to the proposal's."""
        reading, noise = (own[..., None] for own in self._readings(rows, eta, draws))
        noise = np.where(self.likelihood.responses.is_measured[rows, None, None], noise, noise + variance / 2)
        pull = variance / (variance + noise)
        shift, narrowing = (
            pull * (reading - expected) / np.sqrt(variance),
            np.sqrt(WIDENING * (1 - pull) + 1e-12),
        )
        normal = self.rng.standard_normal(expected.shape)
        scores = np.where(self.rng.random(expected.shape) < GUIDED, shift + narrowing * normal, normal)
        guided = np.exp(np.minimum(scores**2 - ((scores - shift) / narrowing) ** 2, 1200) / 2) / narrowing
        return scores * np.sqrt(variance), 1 / (1 - GUIDED + GUIDED * guided)

    def _readings(self, rows: np.ndarray, eta: Etas, draws: Draws) -> tuple[np.ndarray, ...]:
        """Roughly the signal that each (row, draw) points to, and with what variance."""
        likelihood, case = self.likelihood, self.likelihood.case
        if likelihood.process.is_filtered:
            known = {} if likelihood.responses.se is None else {"se": likelihood.responses.se[rows, None]}
            parameters = parameters_of(likelihood.family, {**draws, **eta, **known})
            y = likelihood.responses[rows].middles()[:, None]
            reading, scale = likelihood.family.error_and_scale(y, *parameters, q=likelihood.quantile)  # type: ignore[attr-defined]
            return np.broadcast_arrays(reading, scale**2)
        own = likelihood.place_in_family[rows]
        noise = case.inputs["serial_least_variance"][own] + case.inputs["serial_extra_variance"][own]
        return np.broadcast_arrays(
            case.inputs["serial_response"][own, None] - eta["location"], noise[:, None]
        )
