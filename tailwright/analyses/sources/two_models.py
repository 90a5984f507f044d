"""A model for each source: the bias and cumulative error between them, their shuffle null and their bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import loky
import numpy as np
import pandas as pd
from scipy.special import logit
from threadpoolctl import threadpool_limits

from tailwright.analyses.sources.features import Features
from tailwright.analyses.sources.learners import Learner, Predictand
from tailwright.analyses.sources.points import ComparisonPoints, find_points
from tailwright.analyses.sources.settings import ComparisonSettings
from tailwright.analyses.sources.shuffles import Shuffler, make_shuffler, noise_by_source, resample
from tailwright.analyses.sources.survey import Survey
from tailwright.fitting.posterior import check_level
from tailwright.fitting.workers import run_refits
from tailwright.progress import progress_bar, shows_progress

STATISTICS = ("bias", "cumulative_error")
WORKERS_BYTES = 1.2e9  # what all their copies of the features may take, unless `workers` is given


@dataclass(frozen=True, eq=False)
class TwoModels:
    """The models, the shuffles and the bootstrap are each run once, when first needed."""

    survey: Survey
    settings: ComparisonSettings
    features: Features
    target: Predictand
    learners: list[Learner]  # for each source
    chance: np.ndarray  # of each row's being from the second source
    expected: np.ndarray  # each row's outcome, if the source did not matter

    @property
    def bias(self) -> float:
        return float(self._observed[0])

    @property
    def cumulative_error(self) -> float:
        return float(self._observed[1])

    def __repr__(self) -> str:
        return f"A model for each source: bias {self.bias:.3g}, cumulative error {self.cumulative_error:.3g}"

    def null(self) -> pd.DataFrame:
        """The bias and cumulative error of each shuffle."""
        return pd.DataFrame(self._null[:, :2], columns=STATISTICS)

    def bootstrap(self) -> pd.Series:
        """The bias of each bootstrap sample."""
        return pd.Series(self._bootstrap[:, 0], name="bias")

    def p_values(self) -> dict[str, float]:
        """Two-sided for the bias, about the shuffles' own mean; one-sided for the cumulative error."""
        bias, error = np.vstack([self._observed[:2], self._null[:, :2]]).T
        return dict(zip(STATISTICS, map(_rank_of_first, (np.abs(bias - bias.mean()), error)), strict=True))

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The cumulative error has no interval: noise alone makes it positive, and resampling adds more."""
        rows = [
            ("bias", self.bias, *_central(self._bootstrap[:, 0], level)),
            ("cumulative_error", self.cumulative_error, np.nan, np.nan),
        ]
        return pd.DataFrame(rows, columns=["quantity", "estimate", "lower", "upper"])

    def curves(self, by: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Both models' mean predictions and their difference along a covariate, with the shuffles' bands.

        `lower` and `upper` hold each point of a shuffle's curve with probability `level`; `simultaneous_lower` and
        `simultaneous_upper` hold the whole curve. `first` and `second` are on the outcome's scale.
        """
        name = (self.survey.covariates[0] if by is None else self.survey.covariate(by)).name
        part, at = self._points.curves[name]
        observed, null = self._observed[2:][part], self._null[:, 2:][:, part]
        first, second = (self._points.averaging[part] @ each for each in self._predictions)
        lower, upper = _central(null, level)
        wide_lower, wide_upper = _simultaneous(observed, null, level)
        return pd.DataFrame(
            {
                "covariate": name,
                "value": at,
                "first": first,
                "second": second,
                "difference": observed,
                "lower": lower,
                "upper": upper,
                "simultaneous_lower": np.minimum(wide_lower, lower),
                "simultaneous_upper": np.maximum(wide_upper, upper),
            }
        )

    @cached_property
    def _points(self) -> ComparisonPoints:
        return find_points(self.features)

    @cached_property
    def _predictions(self) -> list[np.ndarray]:
        with threadpool_limits(1):
            return self._predict(np.arange(len(self.survey)), self.survey.source.values, self.target)

    @cached_property
    def _observed(self) -> np.ndarray:
        return self._contrast(self._predictions)

    @cached_property
    def _null(self) -> np.ndarray:
        shuffler = make_shuffler(self.survey, self.settings.shuffle, self.chance, self.settings.block_count)
        # The copy leaves behind what has been cached, which workers do not need.
        return self._refits(partial(replace(self)._shuffled, shuffler), self.settings.shuffles, "Shuffling")

    @cached_property
    def _bootstrap(self) -> np.ndarray:
        return self._refits(replace(self)._resampled, self.settings.bootstraps, "Bootstrapping")

    def _predict(self, rows: np.ndarray, labels: np.ndarray, target: Predictand) -> list[np.ndarray]:
        return [
            learner.predict(self.features, target, rows[labels == code], self._points.rows)
            for code, learner in enumerate(self.learners)
        ]

    def _contrast(self, predictions: list[np.ndarray]) -> np.ndarray:
        """The two statistics, then the points of every covariate's curve."""
        first, second = logit(predictions) if self.settings.scale == "logit" else predictions
        gap, weights = second - first, self._points.weights
        return np.concatenate([[weights @ gap, weights @ np.abs(gap)], self._points.averaging @ gap])

    def _shuffled(self, shuffler: Shuffler, number: int) -> np.ndarray:
        rng = self.settings.stream("shuffle", number)
        labels = shuffler.draw(rng)
        return self._contrast(self._predict(np.arange(len(labels)), labels, self._relabelled(labels, rng)))

    @cached_property
    def _noise(self) -> np.ndarray:
        return noise_by_source(self.survey, self.chance, self.expected)

    def _relabelled(self, labels: np.ndarray, rng: np.random.Generator) -> Predictand:
        """A row that changes source takes on that source's noise, so that the shuffles test the means alone.

        The noise of a binary outcome follows from its mean. The other shuffles are left as they were published.
        """
        if self.target.binary or self.settings.shuffle != "conditional" or not self._noise.all():
            return self.target
        stretch = self._noise[labels] / self._noise[self.survey.source.values]
        # Residuals hold the model's errors too, which must not grow with them. So noise is added with a random sign.
        signs = rng.choice([-1, 1], self.survey.units.max() + 1)[self.survey.units]
        added = np.where(stretch > 1, signs * np.sqrt(np.abs(stretch**2 - 1)), stretch - 1)
        values = self.target.values + added * (self.target.values - self.expected)
        return Predictand(np.maximum(values, 0) if self.survey.kind == "count" else values, binary=False)

    def _resampled(self, number: int) -> np.ndarray:
        rows = resample(self.survey, self.settings.stream("bootstrap", number))
        return self._contrast(self._predict(rows, self.survey.source.values[rows], self.target))

    def _refits(self, refit: Callable[[int], np.ndarray], count: int, label: str) -> np.ndarray:
        rows, shown = np.empty((count, len(self._observed))), shows_progress(self.settings.progress)
        if count:
            size = 4 * self.features.nbytes  # a refit copies its rows, and weights the copy
            workers = self.settings.workers or min(loky.cpu_count(), int(WORKERS_BYTES // size))
            with progress_bar(label, count, "refits", shown) as report, threadpool_limits(1):
                for done, (number, row) in enumerate(run_refits(refit, count, workers), 1):
                    rows[number] = row
                    if report:
                        report(done)
        return rows


def _rank_of_first(values: np.ndarray) -> float:
    """(1 + count) / (B + 1)."""
    return float((values >= values[0] * (1 - 1e-9)).mean()) if len(values) > 1 else np.nan


def _central(draws: np.ndarray, level: float) -> np.ndarray:
    check_level(level)
    if not len(draws):
        return np.full((2, *draws.shape[1:]), np.nan)
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")


def _simultaneous(observed: np.ndarray, null: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Bounds the largest standardised departure. The observed curve helps set the scale, as any shuffle does."""
    curves = np.vstack([observed, null])
    centre, spread = curves.mean(axis=0), curves.std(axis=0)
    largest = (np.abs(null - centre) / np.where(spread, spread, 1)).max(axis=1)
    reach = np.quantile(largest, level, method="weibull") if len(null) else np.nan
    return centre - reach * spread, centre + reach * spread
