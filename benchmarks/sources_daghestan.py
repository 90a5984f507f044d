"""The Daghestan data of Daniel, Koshevoy, Schurov and Dobrushina: with the authors' settings, and by default."""

import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

import tailwright as tw
from benchmarks.common import shared_file, show

GRID = ["year_of_birth", "sex", "residence"]
GIVEN = [*GRID, "mother_tongue", "village_population", "language_population", "elevation"]
AUTHORS = {
    "itm": {
        "direct": GradientBoostingRegressor(max_depth=5, n_estimators=50),
        "indirect": GradientBoostingRegressor(max_depth=2, n_estimators=500),
    },
    "russian": dict.fromkeys(
        ("direct", "indirect"), GradientBoostingClassifier(max_depth=1, n_estimators=300)
    ),
}


def daghestan(duplicates: bool = True) -> pd.DataFrame:
    """The authors' analysis includes 126 rows that a join doubled."""
    data = tw.read_table(shared_file("sources/daghestan.csv"))
    return data if duplicates else data[data["join_duplicate"] == 0]


def main() -> None:
    theirs, defaults = [], []
    for outcome, learners in AUTHORS.items():
        options = {"learner": learners, "over": GRID, "scale": "logit" if outcome == "russian" else "outcome"}
        models = tw.compare_sources(daghestan(), outcome, "source", GIVEN, seed=1, **options).two_models
        theirs.append({"outcome": outcome, "bias": models.bias, "cumulative error": models.cumulative_error})
        for seed in range(1, 6):
            result = tw.compare_sources(daghestan(duplicates=False), outcome, "source", GIVEN, seed=seed)
            defaults.append(
                {"outcome": outcome, "seed": seed, **result.summary().iloc[0], "p": result.p_value}
            )
    show("The authors' learners and grid", theirs)
    show("The defaults, without the doubled rows", defaults)


if __name__ == "__main__":
    main()
