"""The difference against DoubleML's partially linear model. Takes the Python that has DoubleML."""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge

import tailwright as tw
from benchmarks.common import show
from benchmarks.proportion_speed import SCRIPTS, output
from benchmarks.sources_daghestan import GIVEN, daghestan


def compare(name: str, data: pd.DataFrame, outcome: str, given: list[str], python: str) -> list[dict]:
    data = data.dropna(subset=outcome)
    numbers = data[given].select_dtypes("number")
    data = data.assign(**((numbers - numbers.mean()) / numbers.std()))
    table = pd.get_dummies(data[given], dtype=float)
    table.columns = [f"x{number}" for number in range(table.shape[1])]
    with tempfile.TemporaryDirectory() as folder:
        table.assign(y=data[outcome], d=1 * (data["source"] == "indirect")).to_csv(
            path := Path(folder) / "d.csv", index=False
        )
        lines = [
            line.split()[1:]
            for line in output(python, SCRIPTS / "sources_doubleml.py", path)
            if line.startswith("result")
        ]
    options = {
        "linear": {"learner": Ridge(), "source_learner": LogisticRegression(solver="newton-cholesky")},
        "boosting": {},
    }
    rows = []
    for learner, estimate, error, version in lines:
        ours = tw.compare_sources(data, outcome, "source", given, seed=1, **options[learner])
        rows.append(
            {
                "data": name,
                "our learners": "the same" if options[learner] else "default",
                "ours": ours.difference,
                "our SE": ours.standard_error,
                "DoubleML": f"{version}, {learner}",
                "theirs": float(estimate),
                "their SE": float(error),
                "gap in SEs": (ours.difference - float(estimate)) / float(error),
            }
        )
    return rows


def main(python: str = ".peers/doubleml/bin/python") -> None:
    simulated = tw.examples.recall_survey(2000, shift=0.3, confounding=2, village_confounding=0.5)
    rows = compare("simulated, truth 0.3", simulated, "fluency", ["born", "sex", "village"], python)
    for outcome in ("itm", "russian"):
        rows += compare(f"Daghestan {outcome}", daghestan(duplicates=False), outcome, GIVEN, python)
    show("Indirect − direct", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
