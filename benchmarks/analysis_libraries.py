"""The CPU time of analyses with our own pieces, and with a library's in their place. Each runs in a new process."""

import sys
import time
from functools import partial

import numpy as np

import tailwright as tw
from benchmarks.common import in_new_process, show

RUNS = 3


def sources() -> None:
    data = tw.examples.recall_survey(2000, outcome="binary")
    options = {"learner": "splines", "source_learner": "splines", "shuffles": 200, "seed": 1, "workers": 1}
    tw.compare_sources(data, "bilingual", "source", ["born", "sex", "village"], **options).two_models.null()


def redress(**options) -> None:
    tw.redress("y ~ x1 + x2", tw.examples.noisy_predictors(500), 0.3, seed=1, **options)


def logistic_regression() -> None:
    from sklearn.linear_model import LogisticRegression

    from tailwright.analyses.sources import glm

    def fit(design, target, link, penalties, start=None, tolerance=None):
        if start is None or link != "logit":
            return ours(design, target, link, penalties, start)
        # The library has one penalty for all coefficients, so the columns are scaled instead.
        roots = np.sqrt(penalties)
        model = LogisticRegression(fit_intercept=False, solver="newton-cholesky", warm_start=True, tol=1e-3)
        model.coef_ = (start * roots)[None]
        matrix = np.column_stack([design.dense, np.eye(design.levels)[design.codes]]) / roots
        return model.fit(matrix, target).coef_[0] / roots

    ours, glm.fit = glm.fit, fit


def stratified_folds() -> None:
    from sklearn.model_selection import StratifiedKFold

    from tailwright.analyses.sources import api

    def draw_splits(survey, folds, rng):
        splitter = StratifiedKFold(folds, shuffle=True, random_state=int(rng.integers(2**31)))
        return list(splitter.split(survey.units, survey.source.values))

    api.draw_splits = draw_splits


def t_distribution() -> None:
    from scipy import stats

    from tailwright.analyses.linear import posterior

    posterior.stdtrit = lambda dof, level: stats.t.ppf(level, dof)


def ranks() -> None:
    from scipy.stats import rankdata

    from tailwright.analyses.redress import factor

    def unit_ranks(values):
        centred = rankdata(values) - (len(values) + 1) / 2
        return centred / (np.linalg.norm(centred) or 1)

    factor._unit_ranks = unit_ranks


def ridge_penalty() -> None:
    from sklearn.linear_model import RidgeCV

    from tailwright.analyses.redress import learner

    def best_alpha(basis, y, given):
        search = RidgeCV(learner.ALPHAS * basis.lengths.max() ** 2).fit(basis.orthonormal * basis.lengths, y)
        return -search.best_score_, search.alpha_

    learner._best_alpha = best_alpha


def root_finder() -> None:
    """Only the import: the steps of a bisection cost the same in either."""
    import scipy.optimize  # noqa: F401


PIECES = {
    "Penalised logistic regression": ("LogisticRegression", logistic_regression, sources),
    "Folds": ("StratifiedKFold", stratified_folds, sources),
    "Student's t from scipy.special": ("scipy.stats.t", t_distribution, redress),
    "Mid-ranks": ("scipy.stats.rankdata", ranks, partial(redress, correlation="spearman")),
    "Leave-one-out ridge penalty": ("RidgeCV", ridge_penalty, partial(redress, model="ridge")),
    "Bisection for exact ridge": (
        "scipy.optimize.bisect",
        root_finder,
        partial(redress, model="ridge", exact=True),
    ),
}


def seconds(piece: str, whose: str) -> float:
    command = (sys.executable, "-m", __spec__.name, piece, whose)
    return min(float(in_new_process(*command)[2]) for _ in range(RUNS))


if __name__ == "__main__" and len(sys.argv) == 3:
    _, use_library, job = PIECES[sys.argv[1]]
    if sys.argv[2] == "library":
        use_library()
    job()
    print(time.process_time())
elif __name__ == "__main__":
    rows = []
    for piece, (library, *_) in PIECES.items():
        ours, theirs = seconds(piece, "ours"), seconds(piece, "library")
        rows.append(
            {"piece": piece, "library": library, "ours": ours, "theirs": theirs, "ratio": theirs / ours}
        )
    show("CPU seconds of a whole analysis, imports included", rows)
