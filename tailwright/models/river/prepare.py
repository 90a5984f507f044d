"""From checked readings to a case, and the numbers that its graph reads."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.errors import DataError, Option
from tailwright.fitting.case import TableRows
from tailwright.models.parts.formulas.dates import DAYS_IN_A_YEAR
from tailwright.models.parts.priors import prior_inputs
from tailwright.models.river.case import FLOOR, SIDES, RiverCase
from tailwright.models.river.covariates import fit_covariates
from tailwright.models.river.occasions import occasions, paired_means, travel_time
from tailwright.models.river.table import RiverTable
from tailwright.naming import quoted_option

if TYPE_CHECKING:
    from tailwright.models.river.model import River

MIN_SAMPLES = 3
MIN_REPLICATED = 3
MAX_SERIES = 12
MAX_JOINT_WORK = 5_000_000  # readings × states²


def case_of(table: RiverTable, rows: np.ndarray) -> RiverCase:
    model, dates = table.model, table.dates
    readings, notes = table.readings(rows)
    travel = travel_time(model, dates)
    readings["occasion"] = occasions(readings, model, travel)
    names, readings["series"] = _number_series(readings, model.series) if model.series else ([""], 0)
    flows = [_flow_ratio(readings[readings["series"] == k]) for k in range(len(names)) if model.flow]
    readings["channel"] = 2 * readings["series"].astype(np.int32) + readings["outflow"]
    readings = readings[readings["value"].notna()].sort_values(["occasion", "channel", "value", "censor"])
    # Sorted replicates would each look high to the one before, so they are shuffled, always in the same way.
    readings = readings.sample(frac=1, random_state=0).sort_values(["occasion", "channel"])
    samples = readings.groupby("channel")["occasion"].nunique().reindex(range(2 * len(names)), fill_value=0)
    if samples.min() < MIN_SAMPLES:
        series, side = divmod(int(samples.idxmin()), 2)
        whose = f"{SIDES[side]} of {names[series]}" if model.series else SIDES[side]
        raise DataError(
            f"Each side needs samples from {MIN_SAMPLES} occasions, and the {whose} has {samples.min()}."
        )
    time, channel = readings["occasion"].to_numpy(float), readings["channel"].to_numpy(np.int32)
    if model.season and not (dates and dates.dated and np.ptp(time[channel % 2 == 1]) > 0.7 * DAYS_IN_A_YEAR):
        raise DataError(t"{Option('season', True, flag='--season')} needs dates that cover most of a year.")
    given = table.frame.iloc[readings["row"]]
    censor, dated = readings["censor"].to_numpy(np.int8), bool(dates and dates.dated)
    covariates, design = fit_covariates(model, given, time, channel, censor, dated)
    case = RiverCase(
        inputs={},
        rows=TableRows.of(len(rows), np.searchsorted(rows, readings["row"]), given.index),
        time=time,
        result=readings["value"].to_numpy(float),
        censor=censor,
        channel=channel,
        design=design,
        covariates=covariates,
        series=names,
        units=readings.groupby("series")["unit"].first().tolist(),
        flows=flows or None,
        time_unit=dates.unit if dates else "",
        dated=dated,
        travel=travel,
        notes=notes,
    )
    return with_inputs(model, case)


def _number_series(readings: pd.DataFrame, column: str) -> tuple[list[str], pd.Series]:
    """The labels of the series that have results, and each reading's number among them."""
    names = readings["series"][readings["value"].notna()].cat.remove_unused_categories().cat.categories
    if not 2 <= len(names) <= MAX_SERIES or len(readings) * (2 * len(names)) ** 2 > MAX_JOINT_WORK:
        by = quoted_option("by", column)
        raise DataError(
            t"A joint fit takes 2 to {MAX_SERIES} series, and {MAX_JOINT_WORK // 4:,} for readings × series². "
            t"There are {len(names):,} series and {len(readings):,} readings. Fit each with {by}."
        )
    return list(names), readings["series"].cat.set_categories(names).cat.codes


def _flow_ratio(readings: pd.DataFrame) -> tuple[float, float]:
    """The log of total outflow over total inflow, with its standard error."""
    if (readings["flow"] < 0).any():
        raise DataError("A flow is negative. Correct it, or leave it empty.")
    known = readings[readings["flow"].notna() & readings["occasion"].notna()]
    into, out = paired_means(*(known[name].to_numpy() for name in ("occasion", "outflow", "flow")))
    if len(into) < MIN_SAMPLES or not (into.sum() and out.sum()):
        raise DataError(
            f"A load reduction needs both flows on {MIN_SAMPLES} occasions, and there are {len(into)}."
        )
    influence = out / out.mean() - into / into.mean()
    return float(np.log(out.sum() / into.sum())), float(influence.std(ddof=1) / np.sqrt(len(into)))


def with_inputs(model: River, case: RiverCase) -> RiverCase:
    """With the scale, priors, inputs and latent variables that follow from its results."""
    time, channel, fitted = case.time, case.channel, case.fitted
    value, measured = model.to_scale(case.result), case.censor == 0
    scale = 1.0 if model.log else float(np.std(value) or np.abs(value).max() or 1)
    _, counts = np.unique(np.column_stack([time, channel])[measured], axis=0, return_counts=True)
    priors = model.all_priors(scale, case.gap, float(np.ptp(time)))
    if (counts > 1).sum() < MIN_REPLICATED:
        priors.pop("sample_sd", None)
    case = replace(case, scale=scale, priors=priors)
    # The level is that of the better measured side, which leaves it least entangled with the removal.
    share = np.bincount(channel, measured) / np.bincount(channel)
    anchor = share[1::2] > share[::2] + 0.1
    readings = case.place(time[fitted], channel[fitted], case.design[fitted])
    inputs = readings._replace(value=value[fitted], censor=case.censor[fitted])._asdict() | {
        "censored": np.zeros(np.count_nonzero(case.censor[fitted])),
        "anchor": anchor.astype(float),
        "centre": np.array([np.median(value[channel == 2 * k + side]) for k, side in enumerate(anchor)]),
        "scale": np.array(scale),
        "floor": np.array(FLOOR * scale),
    }
    needed = {
        "weights": "nu" in priors,
        "sample_weights": "nu" in priors and "sample_sd" in priors,
        "depths": "nu" in priors or case.censor[fitted].any(),
    }
    latent = [name for name, is_needed in needed.items() if is_needed]
    return replace(case, inputs=inputs | prior_inputs(priors), latent=latent)
