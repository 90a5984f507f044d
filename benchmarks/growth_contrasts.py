"""How often contrasts cry wolf, and how often their intervals and the indices' hold the simulated truth.

`wells` simulates the wells' estimates directly, so that every repetition is independent. `plates` fits simulated
readings, and draws its experiments from a pool of plates, since fitting each afresh would take hours.
"""

import sys

import numpy as np
import pandas as pd

import tailwright as tw
from benchmarks.common import show
from tailwright.analyses.contrasts.design import read_design
from tailwright.analyses.contrasts.effects import estimate_effect
from tailwright.analyses.contrasts.measures import Measure, Measurement
from tailwright.analyses.indices import formulas
from tailwright.models.growth.fit import GrowthBatch
from tailwright.models.growth.terms import Term

SCENARIOS: dict[str, dict] = {
    "3 against 3": {},
    "no plate variation": {"spreads": (0, 0)},
    "2 against 2": {"plates": (2, 2)},
    "one side 3 times as variable": {"spreads": (0.1, 0.3)},
    "2 against 6, the 2 twice as variable": {"plates": (2, 6), "spreads": (0.2, 0.1)},
    "paired, 3 plates": {"paired": True},
    "a third of wells have no value": {"missing": 0.33},
    "true ratio 0.7": {"ratio": 0.7},
    "one substrate halved": {"odd": 0.5},
}
SUBSTRATES = 31


def one_experiment(rng, plates=(3, 3), spreads=(0.15, 0.15), paired=False, missing=0.0, ratio=1.0, odd=1.0):
    """Plates multiply their substrates' levels, and each substrate adds variation of its own size."""
    levels = np.where(rng.random(SUBSTRATES) < 0.2, 0.02, rng.uniform(0.5, 1.9, SUBSTRATES))
    levels[0] = 1.5
    effects = np.r_[ratio * odd, np.full(SUBSTRATES - 1, ratio)]
    own_spread, blocks = 0.1 * rng.lognormal(0, 0.5, SUBSTRATES), rng.normal(0, 0.3, plates[0]) * paired
    parts = []
    for name, count, spread, truth in zip("ab", plates, spreads, (levels, levels * effects), strict=True):
        shared = rng.normal(0, spread, count) + (blocks - blocks.mean() if paired else 0)
        cells = truth * (1 + shared[:, None] + own_spread * rng.normal(size=(count, SUBSTRATES)))
        plate, substrate, block = np.indices((count, SUBSTRATES, 3)).reshape(3, -1)
        error = 0.03 * rng.lognormal(0, 0.5, len(plate))
        value = cells[plate, substrate] * rng.normal(1, 0.06, len(plate)) + rng.normal(0, error)
        keys = {"plate": plate + 100 * (name == "b" and not paired), "treatment": name, "block": block}
        parts.append(pd.DataFrame(keys | {"substrate": substrate, "value": value, "variance": error**2}))
    wells = pd.concat(parts, ignore_index=True)
    wells.loc[rng.random(len(wells)) < missing, "value"] = np.nan
    design = read_design(wells[["plate", "treatment", "block", "substrate"]], None, "treatment")
    measured = map(Measurement, wells["value"], wells["variance"], strict=True)
    effect = estimate_effect(Measure(design, Term.of("value"), list(measured)), ("b",), 1)
    truth = (levels * (effects - 1))[list(map(int, effect.by_substrate))]
    _, lower, upper = effect.overall.difference.numbers(0.95)
    _, lowers, uppers = np.array([gap.difference.numbers(0.95) for gap in effect.by_substrate.values()]).T
    missed = (truth < lowers) | (truth > uppers)
    return {
        "excludes zero": not lower <= 0 <= upper,
        "misses the truth": not lower <= truth.mean() <= upper,
        "substrates missed": missed.mean(),
        "first substrate missed": missed[0],
    }


def wells(repeats: int = 300, *chosen: int) -> None:
    rows = []
    for seed, (name, scenario) in enumerate(SCENARIOS.items()):
        if seed in chosen or not chosen:
            rng = np.random.default_rng(seed)
            rows.append(
                {"": name, **pd.DataFrame(one_experiment(rng, **scenario) for _ in range(repeats)).mean()}
            )
    show(f"Contrasts of simulated estimates, {repeats} experiments a row", rows)


def plates(repeats: int = 100, *seeds: int) -> None:
    rows = []
    for seed in seeds or (1, 2):
        data = tw.examples.ecoplates(10, delay=0, ratio=1, variation=0.15, seed=seed)
        batch = tw.fit_each(
            tw.Gompertz(), tw.subtract_controls(data), ["plate", "well"], seed=seed, workers=1
        )
        indices, layout = tw.plate_indices(data), data.drop_duplicates(["plate", "well"])
        rng = np.random.default_rng(seed)
        for _ in range(repeats):
            arms = dict(zip(rng.choice(data["plate"].unique(), 6, replace=False), "aaabbb", strict=True))
            sheet = layout.assign(arm=layout["plate"].map(arms))
            six = GrowthBatch(
                batch.model, batch.by, {k: f for k, f in batch.results.items() if k[0] in arms}, seed
            )
            curves = tw.contrast(six, "arm", ["auc", "lag", "max_slope"], data=sheet)
            rows += [curves.summary(), tw.contrast(indices, "arm", data=sheet).summary()]
            rows.append(curves.substrates().assign(quantity="those of single substrates"))
    table = pd.concat(rows).query("measure == 'difference'")
    excludes = ((table["lower"] > 0) | (table["upper"] < 0)).groupby(table["quantity"].to_numpy())
    show(
        "Fitted plates, 3 against 3, no effect: intervals that exclude zero",
        excludes.agg(["mean", "size"]).reset_index(),
    )


def indices(repeats: int = 300) -> None:
    rows, rng = [], np.random.default_rng(1)
    well, stage = np.indices((96, 3)).reshape(2, -1)
    for spread in (0.06, 0.25, 0.5):
        levels = np.where(rng.random((repeats, 32)) < 0.15, 0, rng.uniform(0.2, 1.9, (repeats, 32)))
        levels[:, 0] = 0
        shares = np.array([0.08, 0.4, 1])
        gains = rng.gamma(spread**-2, spread**2, (repeats, 96))
        reading = levels[:, well % 32] * gains[:, well] * shares[stage] + rng.normal(
            0, 0.03, (repeats, len(well))
        )
        plate = pd.DataFrame(
            {"well": well, "hours": stage, "substrate": well % 32, "control": well % 32 == 0}
        )
        data = pd.concat([plate.assign(plate=n, reading=r) for n, r in enumerate(reading)], ignore_index=True)
        truth = formulas.indices(levels[:, None, 1:] * shares[:, None], 0.25, np.ones((31, 1)))
        table = (
            tw.plate_indices(data).summary().assign(truth=np.moveaxis(truth[..., 0], 0, -1).ravel()).dropna()
        )
        holds = table["truth"].between(table["lower"] - 1e-9, table["upper"] + 1e-9)
        for number, row in holds.groupby([table["hours"], table["quantity"]]).mean().unstack().iterrows():
            rows.append({"wells vary by": spread, "share of full colour": shares[int(number)], **row})
    show(f"Coverage of the indices' 95% intervals, {repeats} plates a row", rows)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (wells, plates, indices)}
    for name in sys.argv[1:2] or studies:
        studies[name](*map(int, sys.argv[2:]))
