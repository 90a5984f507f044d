"""Every family on every public file, under default settings."""

import tailwright as tw
from benchmarks.common import shared_file, show, timed

FORMULAS = {
    "alcohol_use": "Percentage ~ factor(Grade) + Gender + MedDays + (1 | County)",
    "food_expenditure": "I(food / income) ~ income + persons",
    "gasoline_yield": "yield ~ temp + (1 | batch)",
    "grass_cover": "invasive_grass ~ grazing * fuelbreak + (1 | block)",
    "loss_aversion": "invest ~ grade * (arrangement + age) + male",
    "reading_skills": "accuracy1 ~ dyslexia * iq",
    "urchin_algae": "ALGAE ~ TREAT + (1 | PATCH)",
    "wheat_bunt": "pct ~ rep + (1 | gen) + (1 | bunt)",
}
IN_PER_CENT = ("urchin_algae", "wheat_bunt")


def main() -> None:
    rows = []
    for name, formula in FORMULAS.items():
        table, row = tw.read_table(shared_file(f"proportions/{name}.csv")), {"file": name}
        for family in tw.families.PROPORTIONS:
            model = tw.Proportion(formula, family, percent=name in IN_PER_CENT)
            seconds, fit = timed(lambda model=model, table=table: tw.fit(model, table, seed=1))
            row[family] = (
                f"{fit.method} {len(fit.attempts)} {'pass' if fit.reliable else 'FAIL'} {seconds:.0f}s"
            )
        rows.append(row)
        print(row, flush=True)
    show("The method that answered, the attempts made and the verdict", rows)


if __name__ == "__main__":
    main()
