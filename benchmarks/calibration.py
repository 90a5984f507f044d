"""Simulation-based calibration of every model, family and inference method, as one table.

Usage: python -m benchmarks.calibration [WORD]...   (only the rows whose names hold one of the words)
"""

import sys

import tailwright as tw
from benchmarks.batch_scale import dose_response
from benchmarks.common import show, timed

CURVE, COVER = tw.examples.growth_curves(), tw.examples.plant_cover(10, 8)
RIVER = tw.examples.river_samples(15, censored=0.2)
PLAIN_RIVER = tw.examples.river_samples(20, censored=0, replicates=1)
# The published river priors have no mean, and would simulate concentrations beyond any float.
PROPER = dict.fromkeys(("sigma", "step_sd"), tw.Prior("Gamma", alpha=4, beta=10))
FAMILIES = ("johnson_t", "kumaraswamy", "beta", "rectangular_beta")

STUDIES = [
    *(
        ("Gompertz", tw.Gompertz(), CURVE, method, sets)
        for method, sets in (("importance", 1000), ("nuts", 200), ("advi", 200))
    ),
    ("Logistic", tw.Logistic(), CURVE, "auto", 500),
    ("Richards", tw.Richards(), CURVE, "auto", 500),
    ("Gompertz, classic", tw.Gompertz.classic(), CURVE.assign(hours=CURVE["hours"] / 16), "auto", 300),
    *(
        (f"Proportion, {name}", tw.Proportion("cover ~ grass + (1 | plot)", name), COVER, "nuts", 200)
        for name in FAMILIES
    ),
    *(
        ("Proportion, beta, no groups", tw.Proportion("cover ~ grass", "beta"), COVER, method, 200)
        for method in ("importance", "advi")
    ),
    ("River", tw.River(), RIVER, "nuts", 100),
    ("River, normal errors", tw.River(errors="normal"), PLAIN_RIVER, "importance", 300),
    ("River, classic", tw.River.classic(priors=PROPER), PLAIN_RIVER, "importance", 300),
    ("Custom dose-response", tw.Custom(dose_response), tw.examples.dose_responses(1), "importance", 500),
]


def study(name, model, data, method, sets) -> dict:
    seconds, result = timed(lambda: tw.calibrate(model, data, sets=sets, method=method, seed=1))
    table = result.summary()
    worst = table.loc[table["p_value"].idxmin()]
    row = {
        "model": name,
        "method": method,
        "sets": sets,
        "answered": len(result.ranks),
        "quantities": len(table),
        "lowest coverage": table["estimate"].min(),
        "mean coverage": table["estimate"].mean(),
        "least uniform": worst["quantity"],
        "its p": worst["p_value"],
        "off": ", ".join(table.query("verdict != 'ok'")["quantity"]) or "none",
        "seconds": seconds,
    }
    print(*row.values(), result.lost, file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    chosen = [own for own in STUDIES if any(word in f"{own[0]} {own[3]}" for word in sys.argv[1:] or [""])]
    show("Coverage of 95% intervals, and the uniformity of ranks", [study(*own) for own in chosen])
