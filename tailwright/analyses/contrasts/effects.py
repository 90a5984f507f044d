"""One quantity's contrast between a treatment and the reference: which wells count, and what they show."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tailwright.analyses.contrasts import hierarchy
from tailwright.analyses.contrasts.design import Design
from tailwright.analyses.contrasts.hierarchy import CellMeans
from tailwright.analyses.contrasts.measures import Measure
from tailwright.fitting.posterior import intervals
from tailwright.naming import counted, join_words
from tailwright.seeds import generator_for

UNEVEN = 0.1  # a larger gap between two treatments' shares of wells with no value casts doubt on the rest
QUANTILES = 1001


@dataclass(frozen=True)
class ContrastQuantiles:
    """Evenly spaced quantiles, a row for each thing compared."""

    difference: np.ndarray
    ratio: np.ndarray

    @classmethod
    def of(cls, treated: np.ndarray, reference: np.ndarray) -> ContrastQuantiles:
        with np.errstate(divide="ignore", invalid="ignore"):
            # Where the reference may be zero the ratio is unbounded, and stays on the difference's side of 1.
            ratio = np.maximum(treated, 0) / np.maximum(reference, 0)
        ratio = np.where(np.isnan(ratio), np.where(treated > reference, np.inf, 0), ratio)
        ratio[np.median(treated, axis=1) <= 0] = np.nan
        ranks = np.linspace(0, treated.shape[1] - 1, QUANTILES).round().astype(int)
        return cls(*(np.sort(draws, axis=1)[:, ranks] for draws in (treated - reference, ratio)))

    def numbers(self, measure: str, level: float) -> np.ndarray:
        """Rows of estimate, lower, upper and the probabilities that the treatment is lower and higher."""
        table = intervals(getattr(self, measure), level)
        table[~np.isfinite(table).all(axis=1)] = np.nan
        below, above = (self.difference < 0).mean(axis=1), (self.difference > 0).mean(axis=1)
        return np.column_stack([table, below, above])


@dataclass(frozen=True)
class Effect:
    treatment: str
    reference: str
    quantity: str
    unit: str
    counts: tuple[int, int] = (0, 0)  # of units, treated first
    lacking: tuple[int, int] = (0, 0)  # wells with no value
    means: tuple[float, float] = (np.nan, np.nan)
    paired: bool = False
    overall: ContrastQuantiles | None = None
    substrates: list[str] = field(default_factory=list)
    by_substrate: ContrastQuantiles | None = None
    notes: list[str] = field(default_factory=list)
    doubt: str = ""  # why there is no interval, or why not to trust it


def estimate_effect(design: Design, measure: Measure, quantity: str, treatment: str, seed: int) -> Effect:
    pair = [treatment, design.treatments[0]]
    wells = design.table.join(measure.table).assign(censored=measure.censored)
    wells = wells[wells["treatment"] != ""].sort_values(
        ["treatment", "unit", "substrate", "value", "variance"]
    )
    own = wells[wells["treatment"].isin(pair)]
    units = [set(own.loc[own["treatment"] == name, "unit"]) for name in pair]
    shared = units[0] & units[1]
    # A few shared units are not worth the loss of all the others; taking them as unrelated errs on the safe side.
    paired = len(shared) >= 2 and 2 * len(shared) > len(units[0] | units[1])
    notes = []
    if paired and (alone := sorted(units[0] ^ units[1])):
        notes.append(f"Left out for lacking one of the two: {design.unit} {join_words(alone)}.")
        own = own[own["unit"].isin(shared)]
    substrates, more, doubt = _comparable(own, pair, design)
    lacking = own["value"].isna().groupby(own["treatment"]).sum()
    effect = Effect(
        treatment,
        pair[1],
        quantity,
        measure.unit,
        lacking=tuple(lacking[pair]),
        paired=paired,
        notes=notes + more,
        doubt=doubt,
    )
    tables = _cells(own if paired else wells, substrates) if substrates else {}
    if tables and paired:
        both = (tables[pair[0]] + tables[pair[1]]).notna()
        tables = {
            name: table.where(both).dropna(how="all").dropna(axis=1, how="all")
            for name, table in tables.items()
        }
    if not tables or tables[treatment].empty:
        return replace(effect, doubt="too few wells of one treatment have a value")
    treated, reference = (tables.pop(name) for name in pair)
    substrates = list(treated["value"].columns)
    groups = [_as_cells(treated), _as_cells(reference)]
    means = [group.unit_means()[0] for group in groups]
    effect = replace(effect, counts=(len(treated), len(reference)), means=(means[0].mean(), means[1].mean()))
    others = [_as_cells(table) for table in tables.values() if table["value"].count().all()]
    fitted = [groups[0] - groups[1]] if paired else [*groups, *others]
    if reason := _why_no_interval(design, fitted, len(shared)):
        return replace(effect, doubt=reason)
    if min(effect.counts) == 1:
        effect.notes.append(f"One treatment has a single {design.unit}, taken to vary as the others do.")

    rng = generator_for(seed, ("contrast", *pair, quantity))
    middle = sum(effect.means) / 2
    draws = hierarchy.treatment_means(fitted, 1 if paired else 2, rng)
    draws = middle + np.array([[0.5], [-0.5]]) * draws if paired else draws
    draws = draws.clip(0, 1) if measure.binary else draws
    effect = replace(effect, overall=ContrastQuantiles.of(draws[:1], draws[1:]))
    if len(substrates) < 2 or measure.binary:
        return effect
    levels = (np.nanmean(groups[0].value, axis=0) + np.nanmean(groups[1].value, axis=0)) / 2
    if paired:
        cells, unit_means, marks = fitted[0], means[0] - means[1], None
    else:
        cells, unit_means = _as_cells(pd.concat([treated, reference])), np.concatenate(means)
        marks = np.repeat([1.0, 0.0], effect.counts)
    differences = hierarchy.substrate_differences(cells, unit_means, marks, levels, draws[0] - draws[1], rng)
    error = np.sqrt(sum(np.nanvar(g.value, axis=0) / np.maximum(len(g.value) - 1, 1) for g in groups)) / 2
    centres = levels[:, None] + error[:, None] * rng.standard_normal(differences.shape) * (not paired)
    by_substrate = ContrastQuantiles.of(centres + differences / 2, centres - differences / 2)
    return replace(effect, substrates=substrates, by_substrate=by_substrate)


def _comparable(wells: pd.DataFrame, pair: list[str], design: Design) -> tuple[list[str], list[str], str]:
    """The substrates on which like can be compared with like, notes on the wells with no value, and any doubt."""
    notes, doubt = [], ""
    every = wells.groupby("substrate")["treatment"].nunique()
    wells = wells[wells["substrate"].isin(every.index[every == 2])]
    if wells.empty:
        return [], [f"The two have no {design.across} in common."], ""
    sides = [wells[wells["treatment"] == name] for name in pair]

    def tally(chosen: pd.Series) -> str:
        counts = (f"{chosen[side.index].sum():,} of {len(side):,}" for side in sides)
        return " and ".join(map("{} ({})".format, counts, pair, strict=True))

    if (lacking := wells["value"].isna()).any():
        reasons = [f"{why} ({count:,})" for why, count in wells.loc[lacking, "reason"].value_counts().items()]
        notes.append(f"No value for {tally(lacking)}: {'; '.join(reasons)}.")
        if abs(lacking[sides[0].index].mean() - lacking[sides[1].index].mean()) > UNEVEN:
            doubt = "one treatment has many more wells with no value, so the rest may give a biased picture"
    has_value = wells.groupby(["substrate", "treatment", "unit"])["value"].count() > 0
    share = has_value.groupby(["substrate", "treatment"]).mean().groupby("substrate").min()
    kept = share >= 0.5 if design.across else share > 0
    if wells["censored"].any():
        notes.append(f"Not reached by {tally(wells['censored'])}.")
        kept &= ~(wells["censored"] | lacking).groupby(wells["substrate"]).all()
    substrates = list(kept.index[kept])
    if design.across and (dropped := sorted(set(every.index) - set(substrates))):
        notes.append(
            f"Compared on {len(substrates):,} of {counted(len(every), design.across)}, "
            f"without {join_words(dropped, most=4)}."
        )
    return substrates, notes, doubt


def _cells(wells: pd.DataFrame, substrates: list[str]) -> dict[str, pd.DataFrame]:
    """For each treatment, a row a unit, with the mean of its wells and that mean's variance for each substrate."""
    grouped = wells[wells["substrate"].isin(substrates)].dropna().groupby(["treatment", "unit", "substrate"])
    cells = grouped[["value", "variance"]].mean()
    # Replicate wells often differ by more than their fits' errors.
    scatter = grouped["value"].var().groupby(["treatment", "substrate"]).transform("mean")
    cells["variance"] = np.fmax(cells["variance"], scatter) / grouped.size()
    table = cells.unstack().reindex(columns=pd.MultiIndex.from_product([["value", "variance"], substrates]))
    return {name: rows.droplevel(0) for name, rows in table.groupby("treatment")}


def _as_cells(table: pd.DataFrame) -> CellMeans:
    return CellMeans(table["value"].to_numpy(float), table["variance"].to_numpy(float))


def _why_no_interval(design: Design, groups: list[CellMeans], shared: int) -> str:
    table = design.table[design.table["treatment"] != ""]
    if design.by_plate and table["plate"].nunique() == len(design.treatments):
        return "with one plate a treatment, plate and treatment cannot be told apart"
    if all(len(group.value) < 2 for group in groups):
        if shared and not design.by_plate:
            return (
                f"both are on a single {design.unit}, so nothing was replicated. "
                "If each well is a culture of its own, take the well as the unit"
            )
        return f"with one {design.unit} a treatment, {design.unit} and treatment cannot be told apart"
    if all(np.ptp(means) == 0 and not errors.any() for means, errors in map(CellMeans.unit_means, groups)):
        return f"every {design.unit} of a treatment has exactly the same value"
    return ""
