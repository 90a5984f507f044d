"""Split rows into folds, and choose a learner by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailwright.analyses.sources.features import Features
from tailwright.analyses.sources.learners import (
    Learner,
    PenalisedGlm,
    Predictand,
    Split,
    Trees,
    UserEstimator,
)
from tailwright.analyses.sources.survey import Survey, group_means

FOREST_TREES = 40
ENOUGH_TESTED = 10_000  # further folds would not change the choice


@dataclass(frozen=True)
class Trial:
    learner: Learner
    losses: np.ndarray  # of each held-out row

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def error(self) -> float:
        return float(self.losses.std() / np.sqrt(len(self.losses)))

    def is_within_one_se(self, other: Trial) -> bool:
        """Whether its loss is at most one standard error of the difference above the other's."""
        excess = self.losses - other.losses
        return bool(excess.mean() <= excess.std() / np.sqrt(len(excess)))


@dataclass(frozen=True)
class Choice:
    trials: tuple[Trial, ...]

    @property
    def best(self) -> Trial:
        return min(self.trials, key=lambda trial: trial.loss)

    def for_cross_fitting(self, rows: int) -> Learner:
        learner = self.best.learner
        return learner.undersmoothed(rows) if isinstance(learner, PenalisedGlm) else learner

    @property
    def quickest(self) -> Learner:
        """For thousands of refits: the quickest that cannot be told from the best."""
        rivals = [trial.learner for trial in self.trials if trial.is_within_one_se(self.best)]
        return min(rivals, key=_cost)


def _cost(learner: Learner) -> float:
    """A rough cost, not a timing, so that the choice is the same on every machine."""
    return learner.rounds * np.log2(2 * learner.leaves) if isinstance(learner, Trees) else 0


def draw_splits(survey: Survey, folds: int, rng: np.random.Generator) -> list[Split]:
    """Folds that share out both sources, and keep each cluster whole, and each row with its copies."""
    units, cluster = survey.units, survey.cluster
    # A covariate whose labels each lie in one cluster could not be learnt from the other clusters.
    if cluster is not None and any(c.levels and c.fixes(cluster) for c in survey.covariates):
        units = survey.originals
    share = group_means(units, survey.source.values)
    fold = np.empty(len(share), dtype=int)
    fold[np.lexsort([rng.random(len(share)), share.round()])] = np.arange(len(share)) % folds
    return [(np.flatnonzero(fold[units] != k), np.flatnonzero(fold[units] == k)) for k in np.unique(fold)]


def cross_fit(
    learner: Learner, features: Features, target: Predictand, splits: Sequence[Split]
) -> np.ndarray:
    """Each row's prediction from the other folds."""
    predictions = np.full(features.observed, np.nan)
    for train, test in splits:
        predictions[test] = learner.predict(features, target, train, test)
    return predictions


def choose(asked: Any, features: Features, target: Predictand, splits: Sequence[Split], seed: int) -> Choice:
    """`asked` is a learner's name, or a scikit-learn estimator."""
    splits = splits[: -(-ENOUGH_TESTED // len(splits[0][1]))]
    tested = np.concatenate([test for _, test in splits])

    def tried(learner: Learner) -> Trial:
        return Trial(learner, target.losses(cross_fit(learner, features, target, splits)[tested], tested))

    def boosted(leaves: int) -> Trial:
        learner, predictions = Trees.boosted(leaves, features, target, splits, seed)
        return Trial(learner, target.losses(predictions, tested))

    if not isinstance(asked, str):
        return Choice((tried(UserEstimator.seeded(asked, target, seed)),))
    regressions = [
        tried(PenalisedGlm.tuned(basis, features, target))
        for name, basis in (("linear", "linear"), ("splines", "additive"))
        if asked in ("auto", name)
    ]
    leaves = int(np.clip(features.observed // 20, 4, 256))
    forest = [tried(Trees(leaves, FOREST_TREES, seed, forest=True))] if asked in ("auto", "forest") else []
    boosting = [boosted(4)] if asked in ("auto", "boosting") else []
    leader = Choice((*regressions, *boosting, *forest)).best
    # Other sizes of tree are worth their time only if small trees or deep ones are in the running.
    if boosting and any(trial.is_within_one_se(leader) for trial in (*boosting, *forest)):
        boosting = [boosted(2), *boosting, boosted(16)]
        if boosting[-1].loss < boosting[-2].loss:
            boosting.append(boosted(64))
    return Choice((*regressions, *boosting, *forest))
