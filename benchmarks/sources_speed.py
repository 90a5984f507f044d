"""1,000 shuffles of the Daghestan data against the authors' learner; time and memory at 100,000 rows."""

import os
import sys

import loky
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import StratifiedKFold

import tailwright as tw
from benchmarks.common import show, timed
from benchmarks.proportion_speed import output
from benchmarks.sources_daghestan import AUTHORS, GIVEN, daghestan

SHUFFLES, SAMPLE = 1000, 8
LARGE = """
import resource, sys, time, numpy as np, tailwright as tw
data = tw.examples.recall_survey(100_000, villages=2000, village_confounding=0.5, outcome="binary")
extra = {f"x{number}": np.random.default_rng(number).normal(size=len(data)) for number in range(int(sys.argv[1]) - 3)}
start = time.perf_counter()
result = tw.compare_sources(
    data.assign(**extra), "bilingual", "source", ["born", "sex", "village", *extra], shuffles=40, bootstraps=40, seed=1
)
middle = time.perf_counter()
result.summary(), result.plot()
peaks = [resource.getrusage(who).ru_maxrss / 1e6 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
print(middle - start, time.perf_counter() - middle, *peaks)
"""


def their_predictions(model, matrix: np.ndarray, outcome: np.ndarray, train: np.ndarray, test: np.ndarray):
    model = clone(model).set_params(random_state=0).fit(matrix[train], outcome[train])
    return model.predict_proba(matrix[test])[:, 1] if is_classifier(model) else model.predict(matrix[test])


def their_shuffle(models: list, matrix: np.ndarray, outcome: np.ndarray, labels: np.ndarray) -> float:
    """Seconds for one pair of fits and their predictions, with no other cost charged."""
    every = np.arange(len(labels))
    return timed(
        lambda: [their_predictions(m, matrix, outcome, labels == k, every) for k, m in enumerate(models)]
    )[0]


def race(outcome: str) -> dict:
    data = daghestan().dropna(subset=outcome)
    options = {"seed": 1, "shuffles": SHUFFLES, "progress": False}
    tuning, result = timed(lambda: tw.compare_sources(data, outcome, "source", GIVEN, **options))
    ours = timed(lambda: result.two_models.null())[0]

    # The same rows, in the order that the result holds them.
    data, labels = data.iloc[result.survey.positions], result.survey.source.values
    target, features, learners = (
        result.two_models.target,
        result.two_models.features,
        result.two_models.learners,
    )
    matrix = pd.get_dummies(data[GIVEN]).to_numpy(dtype=np.float32)
    models = [AUTHORS[outcome][source] for source in result.sources]
    rng, cores = np.random.default_rng(0), loky.cpu_count()
    with loky.ProcessPoolExecutor(cores) as pool:
        jobs = [
            pool.submit(their_shuffle, models, matrix, target.values, rng.permutation(labels))
            for _ in range(SAMPLE * cores)
        ]
        theirs = np.median([job.result() for job in jobs]) * SHUFFLES / cores

    losses = np.empty((2, len(data)))
    for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(matrix, labels):
        for code, (model, learner) in enumerate(zip(models, learners, strict=True)):
            known, new = train[labels[train] == code], test[labels[test] == code]
            losses[0, new] = target.losses(learner.predict(features, target, known, new), new)
            losses[1, new] = target.losses(their_predictions(model, matrix, target.values, known, new), new)
    return {
        "outcome": outcome,
        "learner": learners[0].name,
        "headline and tuning, s": tuning,
        "shuffles, s": ours,
        "theirs, s": theirs,
        "× faster": theirs / ours,
        "loss": losses[0].mean(),
        "their loss": losses[1].mean(),
        "its SE": losses[1].std() / np.sqrt(len(data)),
        "SE of the difference": (losses[0] - losses[1]).std() / np.sqrt(len(data)),
    }


def main(*parts: str) -> None:
    if outcomes := [outcome for outcome in AUTHORS if outcome in parts or not parts]:
        title = f"{SHUFFLES:,} shuffles on {loky.cpu_count()} cores with load {os.getloadavg()[0]:.1f}"
        show(title, [race(outcome) for outcome in outcomes])
    if "large" in parts or not parts:
        names = ["headline, s", "80 refits and a plot, s", "peak GB", "a worker's peak GB"]
        runs = {count: output(sys.executable, "-c", LARGE, count)[-1].split() for count in (3, 20)}
        rows = [
            {"covariates": count, **dict(zip(names, map(float, run), strict=True))}
            for count, run in runs.items()
        ]
        show("100,000 rows in 2,000 villages", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
