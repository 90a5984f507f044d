"""The importance sampler and ADVI against long NUTS runs, on the public files of proportions."""

from itertools import product

import pandas as pd

import tailwright as tw
from benchmarks.common import distance, shared_file, show

CENSORED = {"boundary": "censored"}
MODELS = [
    ("food_expenditure", "I(food / income) ~ income + persons", {}),
    ("food_expenditure", "I(food / income) ~ income + persons", {"precision": "~ persons"}),
    ("gasoline_yield", "yield ~ temp + gravity", {}),
    ("gasoline_yield", "yield ~ temp + (1 | batch)", {}),
    ("reading_skills", "accuracy ~ dyslexia * iq", {"precision": "~ dyslexia + iq"}),
    ("reading_skills", "accuracy1 ~ dyslexia * iq", {}),
    ("reading_skills", "accuracy1 ~ dyslexia * iq", CENSORED),
    ("loss_aversion", "invest ~ (age + I(age^2)) * arrangement", CENSORED),
    ("loss_aversion", "invest ~ arrangement", {}),
    ("urchin_algae", "ALGAE ~ TREAT", {"percent": True}),
    ("urchin_algae", "ALGAE ~ TREAT + (1 | PATCH)", {"percent": True, **CENSORED}),
    ("grass_cover", "invasive_grass ~ grazing + fuelbreak", CENSORED),
    ("wheat_bunt", "pct ~ rep", {"percent": True}),
    ("alcohol_use", "Percentage ~ Grade + Gender + MedDays", CENSORED),
]
SEEDS = (1, 2, 3)


def compare(file: str, formula: str, options: dict, family: str) -> list[dict]:
    table, model = (
        tw.read_table(shared_file(f"proportions/{file}.csv")),
        tw.Proportion(formula, family, **options),
    )
    nuts, rows = tw.fit(model, table, method="nuts", draws=12_000, seed=4), []
    for method, seed in product(("importance", "advi"), SEEDS):
        try:
            fit = tw.fit(model, table, method=method, seed=seed)
        except tw.SamplingError:
            fit = None
        gap = distance(fit, nuts) if fit and fit.reliable else None
        names = {"formula": formula, "boundary": model.boundary, "family": family}
        rows.append(names | {"NUTS passed": nuts.reliable, "method": method, "seed": seed, "gap": gap})
    return rows


def main() -> None:
    rows = [row for model in MODELS for family in tw.families.PROPORTIONS for row in compare(*model, family)]
    fits = pd.DataFrame(rows).astype({"gap": float})
    totals = fits.groupby(["method", "NUTS passed"])["gap"].agg(fits="size", reliable="count", largest="max")
    show("Distance in probability from NUTS", totals.reset_index())
    show("The furthest", fits.nlargest(8, "gap"))


if __name__ == "__main__":
    main()
