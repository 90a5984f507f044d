"""Simulation-based calibration of every model, family and inference method, as one table.

Usage: python -m benchmarks.calibration [WORD]...   (only the rows whose names hold one of the words)
"""

import sys

import numpy as np
import pandas as pd

import tailwright as tw
from benchmarks.batch_scale import dose_response
from benchmarks.common import show, timed
from tailwright.analyses.priors import calibration

CURVE, COVER = tw.examples.growth_curves(), tw.examples.plant_cover(10, 8)
RIVER = tw.examples.river_samples(15, censored=0.2)
PLAIN_RIVER = tw.examples.river_samples(20, censored=0, replicates=1)
# The published river priors have no mean, and would simulate concentrations beyond any float.
PROPER = dict.fromkeys(("sigma", "step_sd"), tw.Prior("Gamma", alpha=4, beta=10))
WITH_ZEROS = tw.examples.plant_cover(10, 8, zeros=0.2)
WELLS = tw.examples.well_samples(5, 12, analytes=1, missing=0, censored=0, outliers=0)
WELLS = WELLS.assign(result=WELLS["result"].astype(float), trials=20).eval("share = result / (1 + result)")
WELLS = WELLS.assign(count=(20 * WELLS["share"]).round())
RESPONSES = {
    "values": "log(result)",
    "counts": "count",
    "successes": "count / trials",
    "proportions": "share",
}
SERIAL = {"": {}, ", serial": {"time": "date", "within": "well"}}
FAMILIES = ("johnson_t", "kumaraswamy", "beta", "rectangular_beta")
JOINT_RIVER = tw.examples.river_samples(15, censored=0, replicates=1, pollutants=2)
DOSES = tw.examples.dose_responses(1)
COUNTS = pd.DataFrame({"seen": np.random.default_rng(0).binomial(20, 0.5, 8)})


def population(data) -> None:
    """Repeated counts of an unknown number of animals."""
    import pymc as pm

    pm.Binomial("seen", pm.Poisson("animals", 20), pm.Beta("detection", 10, 10), observed=data["seen"])


STUDIES = [
    *(
        ("Gompertz", tw.Gompertz(flexible=False), CURVE, method, sets)
        for method, sets in (("importance", 1000), ("nuts", 200), ("advi", 200))
    ),
    ("Gompertz, independent errors", tw.Gompertz(flexible=False, noise="independent"), CURVE, "auto", 500),
    ("Logistic", tw.Logistic(flexible=False), CURVE, "auto", 500),
    ("Richards", tw.Richards(flexible=False), CURVE, "auto", 500),
    ("Gompertz, flexible", tw.Gompertz(), CURVE, "auto", 200),
    ("Gompertz, classic", tw.Gompertz.classic(), CURVE.assign(hours=CURVE["hours"] / 16), "auto", 300),
    *(
        (f"Proportion, {name}", tw.Proportion("cover ~ grass + (1 | plot)", name), COVER, "nuts", 200)
        for name in FAMILIES
    ),
    *(
        ("Proportion, beta, no groups", tw.Proportion("cover ~ grass", "beta"), COVER, method, 200)
        for method in ("importance", "advi")
    ),
    ("Proportion, with zeros", tw.Proportion("cover ~ grass"), WITH_ZEROS, "auto", 1000),
    *(
        (
            f"Regression, {name}{label}",
            tw.Regression(f"{RESPONSES[family.describes]} ~ date + (1 | well)", name, **options),
            WELLS,
            "nuts",
            100,
        )
        for name, family in tw.families.FAMILIES.items()
        for label, options in SERIAL.items()
        if options or name not in FAMILIES  # which have their rows above
    ),
    (
        "Regression, censored and serial",
        tw.Regression("log(result) ~ date + (1 | well)", time="date", within="well"),
        tw.examples.well_samples(5, 12, analytes=1),
        "nuts",
        100,
    ),
    ("River", tw.River(), RIVER, "nuts", 100),
    ("River, normal errors", tw.River(errors="normal"), PLAIN_RIVER, "importance", 300),
    ("River, joint", tw.River(errors="normal", series="pollutant"), JOINT_RIVER, "nuts", 100),
    ("River, classic", tw.River.classic(priors=PROPER), PLAIN_RIVER, "importance", 2000),
    *(
        ("Custom dose-response", tw.Custom(dose_response), DOSES, method, sets)
        for method, sets in (("importance", 500), ("nuts", 200), ("advi", 200))
    ),
    ("Custom, a discrete unknown", tw.Custom(population), COUNTS, "auto", 40),
]
# ADVI alone fails its checks on most curves, so it can get no verdict. Those that it does answer must still not be off.
MAY_LACK_A_VERDICT = {("Gompertz", "advi")}


def is_faulty(row: dict) -> bool:
    lacks_verdict = row["verdict"] == "none" and (row["model"], row["method"]) not in MAY_LACK_A_VERDICT
    return row["off"] != "none" or lacks_verdict


def study(name, model, data, method, sets) -> dict:
    seconds, result = timed(lambda: tw.calibrate(model, data, sets=sets, method=method, seed=1))
    table = result.summary()
    worst, lowest = (table.loc[table[column].idxmin()] for column in ("p_value", "estimate"))
    row = {
        "model": name,
        "method": method,
        "sets": sets,
        "answered": len(result.ranks),
        "beyond floats": result.lost.get(calibration.EXTREME, 0),
        "quantities": len(table),
        "lowest coverage": lowest["estimate"],
        "of sets": lowest["sets"],
        "mean coverage": table["estimate"].mean(),
        "least uniform": worst["quantity"],
        "its p": worst["p_value"],
        "off": ", ".join(table.query("verdict == 'off'")["quantity"]) or "none",
        "verdict": "none" if result.too_few_answered else "given",
        "seconds": seconds,
    }
    print(*row.values(), result.lost, file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    chosen = [own for own in STUDIES if any(word in f"{own[0]} {own[3]}" for word in sys.argv[1:] or [""])]
    rows = [study(*own) for own in chosen]
    show("Coverage of 95% intervals, and the uniformity of ranks", rows)
    sys.exit(any(map(is_faulty, rows)))
