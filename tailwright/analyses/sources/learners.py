"""Ways to predict a target from the covariates, with their settings fixed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from tailwright.analyses.sources import glm
from tailwright.analyses.sources.features import Features
from tailwright.errors import DataError, Option, worded

type Split = tuple[np.ndarray, np.ndarray]  # the rows to learn from, and the rows to predict

LEARNING_RATE = 0.25
MOST_ROUNDS = 1000
ROUNDS_PER_LOOK = 6


@dataclass(frozen=True)
class Predictand:
    """What a learner predicts: the measured outcome, or else the source as 0 and 1."""

    values: np.ndarray
    binary: bool

    @property
    def link(self) -> str:
        return "logit" if self.binary else "identity"

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The centre and spread that standardise it."""
        return (0.0, 1.0) if self.binary else (self.values.mean(), self.values.std())

    @cached_property
    def standard(self) -> np.ndarray:
        centre, spread = self.scale
        return (self.values - centre) / spread

    def restored(self, standard: np.ndarray) -> np.ndarray:
        centre, spread = self.scale
        return self.bounded(centre + spread * standard)

    def bounded(self, predictions: np.ndarray) -> np.ndarray:
        """Within what was seen, and for a probability short of certainty."""
        edge = 0.1 / len(self.values) if self.binary else 0.0
        return predictions.clip(self.values.min() + edge, self.values.max() - edge)

    def losses(self, predictions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each row's log loss or squared error."""
        if self.binary:
            return -np.log(np.where(self.values[rows] == 1, predictions, 1 - predictions))
        return (self.values[rows] - predictions) ** 2


class Learner(Protocol):
    @property
    def name(self) -> str: ...

    def predict(
        self, features: Features, target: Predictand, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        """Learn from the rows `train`, and give the expected target in the rows `test`."""


@dataclass(frozen=True)
class PenalisedGlm:
    basis: str  # "linear" or "additive"
    penalties: np.ndarray
    start: np.ndarray

    @classmethod
    def tuned(cls, basis: str, features: Features, target: Predictand) -> PenalisedGlm:
        design = getattr(features, basis).take(slice(features.observed))
        return cls(basis, *glm.tune(design, target.standard, target.link))

    def undersmoothed(self, rows: int) -> PenalisedGlm:
        """With less shrinkage of the terms that matter: what prediction shrinks away would remain as confounding."""
        return replace(self, penalties=self.penalties * np.sqrt(self.penalties / rows).clip(0.05, 1))

    @property
    def name(self) -> str:
        return "linear model" if self.basis == "linear" else "linear model with splines and interactions"

    def predict(
        self, features: Features, target: Predictand, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        design = getattr(features, self.basis)
        found = glm.fit(design.take(train), target.standard[train], target.link, self.penalties, self.start)
        return target.restored(glm.mean_and_variance(design.predictor(found)[test], target.link)[0])


@dataclass(frozen=True)
class Trees:
    """LightGBM's gradient boosting, or its random forest."""

    leaves: int
    rounds: int
    seed: int
    forest: bool = False

    @classmethod
    def boosted(
        cls, leaves: int, features: Features, target: Predictand, splits: Sequence[Split], seed: int
    ) -> tuple[Trees, np.ndarray]:
        """Grow trees on every split until the held-out loss stops falling. Also gives those predictions."""
        growing = cls(leaves, MOST_ROUNDS, seed)
        boosters = [growing._booster(features, target, train) for train, _ in splits]
        tables = [features.table[test] for _, test in splits]
        tested = np.concatenate([test for _, test in splits])
        total, best = np.zeros(len(tested)), (np.inf, 0, np.empty(0))
        for done in range(0, MOST_ROUNDS, ROUNDS_PER_LOOK):
            added = []
            for booster, table in zip(boosters, tables, strict=True):
                before = booster.current_iteration()
                for _ in range(ROUNDS_PER_LOOK):
                    booster.update()
                grew = booster.current_iteration() > before
                added.append(grew * booster.predict(table, before, raw_score=True, num_threads=1))
            total += np.concatenate(added)
            predictions = target.restored(glm.mean_and_variance(total, target.link)[0])
            if (loss := target.losses(predictions, tested).mean()) < best[0] * (1 - 1e-4):
                best = (loss, done + ROUNDS_PER_LOOK, predictions)
            elif done + ROUNDS_PER_LOOK > 1.2 * best[1]:
                break
        return cls(leaves, best[1], seed), best[2]

    @property
    def name(self) -> str:
        kind = "random forest" if self.forest else "gradient boosting"
        return f"{kind} ({self.rounds} trees of up to {self.leaves} leaves)"

    def predict(
        self, features: Features, target: Predictand, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        booster = self._booster(features, target, train)
        for _ in range(self.rounds):
            booster.update()
        return target.restored(booster.predict(features.table[test], num_threads=1))

    def _booster(self, features: Features, target: Predictand, train: np.ndarray) -> Any:
        try:
            import lightgbm
        except OSError as error:  # its wheels leave out OpenMP
            first, second = Option("learner", "splines"), Option("source_learner", "splines")
            remedy = (
                t"Install it (on macOS, brew install libomp), or do without trees: give {first} and {second}."
            )
            raise ImportError(worded(t"LightGBM could not be loaded: it needs OpenMP. {remedy}")) from error

        settings = {
            "objective": "binary" if target.binary and not self.forest else "l2",
            "num_leaves": self.leaves,
            "learning_rate": LEARNING_RATE,
            "min_data_in_leaf": 5 if self.forest else 10,
            # LightGBM's own limits would keep it from splitting on the categories of a small table.
            "min_data_per_group": 10,
            "cat_smooth": 5,
            "lambda_l2": 0 if self.forest else 1,
            "feature_pre_filter": False,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbose": -1,
        }
        if self.forest:
            settings |= {
                "boosting": "rf",
                "bagging_freq": 1,
                "bagging_fraction": 0.63,
                "feature_fraction_bynode": 0.6,
            }
        factors = [number for number, column in enumerate(features.columns) if column.levels]
        rows = lightgbm.Dataset(
            features.table[train], target.standard[train], categorical_feature=factors, params=settings
        )
        return lightgbm.Booster(settings, rows)


@dataclass(frozen=True)
class UserEstimator:
    """The user's scikit-learn estimator."""

    template: Any

    @classmethod
    def seeded(cls, estimator: Any, target: Predictand, seed: int) -> UserEstimator:
        from sklearn.base import clone, is_classifier

        if isinstance(estimator, type) or not (
            hasattr(estimator, "fit") and hasattr(estimator, "get_params")
        ):
            raise TypeError(
                f"A learner is a name or an instance of a scikit-learn estimator, not {estimator!r}."
            )
        if is_classifier(estimator) and not (target.binary and hasattr(estimator, "predict_proba")):
            raise DataError(
                f"{type(estimator).__name__} is a classifier, which needs a binary outcome and a predict_proba "
                "method. Give a regressor."
            )
        settings = estimator.get_params()
        unseeded = [name for name in settings if name.endswith("random_state") and settings[name] is None]
        return cls(clone(estimator).set_params(**dict.fromkeys(unseeded, seed)))

    @property
    def name(self) -> str:
        return " ".join(repr(self.template).split())

    def predict(
        self, features: Features, target: Predictand, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        from sklearn.base import clone, is_classifier

        known, wanted = target.values[train], features.one_hot[test]
        if np.ptp(known) == 0:  # which classifiers refuse
            return target.bounded(np.full(len(test), known[0]))
        model = clone(self.template).fit(features.one_hot[train], known)
        predictions = model.predict_proba(wanted)[:, 1] if is_classifier(model) else model.predict(wanted)
        return target.bounded(np.ravel(predictions)) if target.binary else np.ravel(predictions)


def linear_residuals(features: Features, target: Predictand) -> np.ndarray:
    rows = np.arange(features.observed)
    return target.values - PenalisedGlm.tuned("linear", features, target).predict(
        features, target, rows, rows
    )
