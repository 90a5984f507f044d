"""A model for each source: the bias and cumulative error between them, their shuffle null and their bootstrap."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.special import logit
from threadpoolctl import threadpool_limits

from tailwright.analyses.sources.features import Features
from tailwright.analyses.sources.learners import Learner, Target
from tailwright.analyses.sources.parallel import Refit, run_refits
from tailwright.analyses.sources.places import Places, find_places
from tailwright.analyses.sources.settings import Settings
from tailwright.analyses.sources.shuffles import Shuffler, make_shuffler, resample
from tailwright.analyses.sources.survey import Survey
from tailwright.fitting.posterior import check_level
from tailwright.progress import shows_progress

STATISTICS = ("bias", "cumulative_error")


@dataclass(frozen=True)
class Pair:
    """All that a refit needs. A refit gives the two statistics, then the points of every covariate's curve."""

    survey: Survey
    features: Features
    target: Target
    learners: tuple[Learner, Learner]
    places: Places
    settings: Settings

    def predictions(self, rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        return [
            learner.predict(self.features, self.target, rows[labels == code], self.places.rows)
            for code, learner in enumerate(self.learners)
        ]

    def contrast(self, predictions: list[np.ndarray]) -> np.ndarray:
        first, second = logit(predictions) if self.settings.scale == "logit" else predictions
        gap, weights = second - first, self.places.weights
        return np.concatenate([[weights @ gap, weights @ np.abs(gap)], self.places.averaging @ gap])

    def shuffled(self, shuffler: Shuffler, number: int) -> np.ndarray:
        labels = shuffler.draw(self.settings.stream("shuffle", number))
        return self.contrast(self.predictions(np.arange(len(labels)), labels))

    def resampled(self, number: int) -> np.ndarray:
        rows = resample(self.survey, self.settings.stream("bootstrap", number))
        return self.contrast(self.predictions(rows, self.survey.source.values[rows]))


class TwoModels:
    """The shuffles and the bootstrap are each run once, when first needed."""

    def __init__(
        self,
        survey: Survey,
        features: Features,
        target: Target,
        learners: tuple[Learner, Learner],
        chance: np.ndarray,
        settings: Settings,
    ) -> None:
        self._pair = Pair(survey, features, target, learners, find_places(features), settings)
        self._survey, self._settings, self._chance = survey, settings, chance
        with threadpool_limits(1):
            self._predictions = self._pair.predictions(np.arange(len(survey)), survey.source.values)
            self._observed = self._pair.contrast(self._predictions)
        self.bias, self.cumulative_error = map(float, self._observed[:2])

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
        name = (self._survey.covariates[0] if by is None else self._survey.covariate(by)).name
        places = self._pair.places
        part, at = places.points[name]
        observed, null = self._observed[2:][part], self._null[:, 2:][:, part]
        first, second = (places.averaging[part] @ each for each in self._predictions)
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
    def _null(self) -> np.ndarray:
        settings = self._settings
        shuffler = make_shuffler(self._survey, settings.shuffle, self._chance, settings.block_count)
        return self._refits(partial(self._pair.shuffled, shuffler), settings.shuffles, "Shuffling")

    @cached_property
    def _bootstrap(self) -> np.ndarray:
        return self._refits(self._pair.resampled, self._settings.bootstraps, "Bootstrapping")

    def _refits(self, refit: Refit, count: int, label: str) -> np.ndarray:
        if not count:
            return np.empty((0, len(self._observed)))
        size = 4 * self._pair.features.nbytes  # a refit copies its rows, and weights the copy
        return run_refits(
            refit, count, label, self._settings.workers, size, shows_progress(self._settings.progress)
        )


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
