"""False alarms, coverage and power of `compare_sources`. Name scenarios, or "shuffles", to run only those."""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import tailwright as tw
from benchmarks.common import show
from tailwright.analyses.sources.examples import OUTCOMES

GIVEN = ["born", "sex", "village"]
DATA_SETS = dict.fromkeys(("realistic", "strong", "village", "noise", "interaction", "shift"), 500)
OTHER_DATA_SETS = 200
SHUFFLED_SETS, SHUFFLES = 100, 39
survey = tw.examples.recall_survey


def threshold(seed: int) -> pd.DataFrame:
    """An interaction that is no product of the covariates: the middle generation of women."""
    data, rng = survey(seed=seed), np.random.default_rng([seed, 1])
    group = data["born"].between(1935, 1965) & (data["sex"] == "f")
    recalled = rng.random(len(data)) < np.where(group, 0.85, 0.4)
    return data.assign(source=np.where(recalled, "indirect", "direct"), fluency=data["fluency"] + group)


def chessboard(seed: int) -> pd.DataFrame:
    """Two numbers whose signs matter only together, to both the source and the outcome."""
    data, rng = survey(seed=seed), np.random.default_rng([seed, 1])
    height = rng.normal(size=len(data))
    square = np.sign(height * (data["born"] - 1950.5))
    source = np.where(rng.random(len(data)) < 0.5 + 0.27 * square, "indirect", "direct")
    return data.assign(height=height, source=source, fluency=data["fluency"] + 0.4 * square)


def families(seed: int) -> pd.DataFrame:
    """Eighty families of five, who share a source and part of their noise."""
    data, rng = survey(seed=seed), np.random.default_rng([seed, 1])
    family = np.arange(len(data)) // 5
    shared = rng.normal(0, 0.5, 80)[family]
    return data.assign(
        family=family, source=data["source"].to_numpy()[5 * family], fluency=data["fluency"] + shared
    )


def correct_regression(data: pd.DataFrame) -> tuple[float, float, int]:
    """The source's coefficient under the simulator's own terms, its standard error and degrees of freedom."""
    terms = [data["source"] == "indirect", np.tanh(1.2 * (1950 - data["born"]) / 17.6), data["sex"] == "m"]
    design = np.column_stack([*terms, pd.get_dummies(data["village"])]).astype(float)
    coefficients, (squares,), rank, _ = np.linalg.lstsq(design, data["fluency"])
    freedom = len(data) - rank
    return coefficients[0], np.sqrt(squares / freedom * np.linalg.inv(design.T @ design)[0, 0]), freedom


def shift_for_80_per_cent() -> float:
    error = np.mean([correct_regression(survey(seed=seed))[1] for seed in range(200)])
    return error * (stats.t.ppf(0.975, 377) + stats.t.ppf(0.8, 377))


SHIFT = shift_for_80_per_cent()
SCENARIOS = {
    "realistic": survey,
    "strong": partial(survey, confounding=3),
    "village": partial(survey, village_confounding=1),
    "noise": partial(survey, noise_ratio=2.5),
    "noisy_minority": partial(survey, noise=1.75, noise_ratio=0.4),
    "interaction": partial(survey, interaction=1.5),
    "threshold": threshold,
    "chessboard": chessboard,
    "binary": partial(survey, outcome="binary", confounding=2),
    "count": partial(survey, outcome="count", confounding=2),
    "families": families,
    "shift": partial(survey, shift=SHIFT),
    "tilt": partial(survey, tilt=0.6),
}


def compare(data: pd.DataFrame, seed: int, **options):
    outcome = next(name for name in OUTCOMES.values() if name in data)
    given = [*GIVEN, "height"] if "height" in data else GIVEN
    cluster = "family" if "family" in data else None
    return tw.compare_sources(
        data, outcome, "source", given, cluster=cluster, seed=seed, progress=False, **options
    )


def headline(name: str) -> dict:
    rows = []
    for seed in range(DATA_SETS.get(name, OTHER_DATA_SETS)):
        data = SCENARIOS[name](seed=seed)
        result = compare(data, seed)
        rejects = result.tests(unchecked=True).set_index("test")["p_value"] < 0.05
        row = {"estimate": result.gcm.difference.value, "reliable": result.reliable}
        row |= rejects[
            ["difference", "cancelling", "regression_difference", "unadjusted_difference"]
        ].to_dict()
        if name == "shift":
            value, error, freedom = correct_regression(data)
            lower, upper = result.summary(unchecked=True).iloc[0][["lower", "upper"]]
            row |= {"correct regression": abs(value) > stats.t.ppf(0.975, freedom) * error}
            row |= {"truth": SHIFT, "coverage": lower < SHIFT < upper}
        rows.append(row)
    return {"scenario": name, "data sets": len(rows), **pd.DataFrame(rows).mean()}


def shuffles(name: str) -> dict:
    rows = []
    for seed in range(SHUFFLED_SETS):
        row = {}
        for kind, blocks in (("plain", None), ("blocks", "born"), ("conditional", None)):
            options = {"shuffle": kind, "blocks": blocks, "shuffles": SHUFFLES, "repeats": 1}
            options |= {"learner": "splines", "source_learner": "splines"}
            models = compare(SCENARIOS[name](seed=seed), seed, **options).two_models
            row |= {f"{kind} {statistic}": p <= 0.05 for statistic, p in models.p_values().items()}
        rows.append(row)
    return {"scenario": name, **pd.DataFrame(rows).mean()}


def main(*names: str) -> None:
    chosen = [name for name in names if name != "shuffles"]
    if "shuffles" not in names:
        title = "Share of data sets of 400 rows rejected at 5%"
        show(title, [headline(name) for name in chosen or SCENARIOS])
    if "shuffles" in names or not names:
        title = f"Share of {SHUFFLED_SETS} data sets rejected at 5% by {SHUFFLES} shuffles"
        show(title, [shuffles(name) for name in chosen or ("strong", "village", "noisy_minority")])


if __name__ == "__main__":
    main(*sys.argv[1:])
