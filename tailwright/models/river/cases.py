"""From checked readings to the numbers that the graph reads."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.data.lab.table import Table, readings_of
from tailwright.errors import DataError
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.priors import Prior
from tailwright.models.parts.priors import prior_inputs
from tailwright.models.river.covariates import YEAR, make_design
from tailwright.models.river.occasions import occasions, paired_means, travel_time, typical_gap

if TYPE_CHECKING:
    from tailwright.models.river.model import River

MIN_SAMPLES = 3
MIN_REPLICATED = 3
MAX_SERIES = 12
MAX_JOINT_WORK = 5_000_000  # readings × states²
FLOOR = (
    0.005  # no error is smaller than this share of the scale: tied results would have an unbounded likelihood
)


def case_of(table: Table, rows: np.ndarray, model: River) -> Case:
    readings, notes = readings_of(table, rows, model)
    travel = travel_time(model, table.dates)
    readings["occasion"] = occasions(readings, model, travel)
    names = [""]
    if model.series:
        labels = readings["series"].where(readings["value"].notna()).cat.remove_unused_categories()
        names, readings["series"] = (
            list(labels.cat.categories),
            readings["series"].cat.set_categories(labels.cat.categories).cat.codes,
        )
        if not 2 <= len(names) <= MAX_SERIES or len(readings) * (2 * len(names)) ** 2 > MAX_JOINT_WORK:
            raise DataError(
                f"A joint fit takes 2 to {MAX_SERIES} series, and {MAX_JOINT_WORK // 4:,} for readings × series². "
                f"There are {len(names):,} series and {len(readings):,} readings. Fit each with by={model.series!r}."
            )
    else:
        readings["series"] = 0
    flows = (
        [_flow_ratio(readings[readings["series"] == k]) for k in range(len(names))] if model.flow else None
    )
    readings = readings[readings["value"].notna()].sort_values(
        ["occasion", "series", "outflow", "value", "censor"]
    )
    # Sorted replicates would each look high to the one before, so they are shuffled, always in the same way.
    readings = readings.sample(frac=1, random_state=0).sort_values(["occasion", "series", "outflow"])
    readings["channel"] = 2 * readings["series"].astype(np.int32) + readings["outflow"]
    samples = readings.groupby("channel")["occasion"].nunique().reindex(range(2 * len(names)), fill_value=0)
    if samples.min() < MIN_SAMPLES:
        series, side = divmod(int(samples.idxmin()), 2)
        raise DataError(
            f"Each side needs samples from {MIN_SAMPLES} occasions, and the {('inflow', 'outflow')[side]}"
            f"{f' of {names[series]}' * bool(model.series)} has {samples.min()}."
        )
    out = readings[readings["outflow"]]
    if model.season and not (table.dates and table.dates.dated and np.ptp(out["occasion"]) > 0.7 * YEAR):
        raise DataError("season=True needs dates that cover most of a year.")
    design = make_design(
        model, table.frame.iloc[out["row"]], out["occasion"].to_numpy(), out["series"].to_numpy()
    )
    matrix = np.zeros((len(readings), design.matrix.shape[1]))
    matrix[readings["outflow"]] = design.matrix
    labels = table.frame.index[readings["row"]]
    observed = {
        "time": readings["occasion"].to_numpy(float),
        "result": readings["value"].to_numpy(float),
        "censor": readings["censor"].to_numpy(np.int8),
        "channel": readings["channel"].to_numpy(np.int32),
        "design": matrix,
        "position": np.searchsorted(rows, readings["row"]),
        "row_label": labels.to_numpy() if labels.dtype.kind in "iu" else np.arange(0),
    }
    facts = {
        "series": names,
        "units": readings.groupby("series")["unit"].first().tolist(),
        "time_unit": table.dates.unit if table.dates else "",
        "dated": bool(table.dates and table.dates.dated),
        "travel": travel,
        "design": design.facts,
        "flows": flows,
        "rows": len(rows),
        "row_labels": None if labels.dtype.kind in "iu" else list(map(str, labels)),
        "notes": notes,
    }
    return assemble(model, observed, facts)


def _flow_ratio(readings: pd.DataFrame) -> list[float]:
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
    return [float(np.log(out.sum() / into.sum())), float(influence.std(ddof=1) / np.sqrt(len(into)))]


def assemble(model: River, observed: dict[str, np.ndarray], facts: Mapping[str, Any]) -> Case:
    time, censor, channel = observed["time"], observed["censor"], observed["channel"]
    value, channels = model.to_scale(observed["result"]), range(2 * len(facts["series"]))
    measured = np.bincount(channel[censor == 0], minlength=len(channels))
    # A side that is wholly beyond its limits on one side could lie anywhere out there: it gives a bound, not a fit.
    beyond = [
        0 if measured[c] or np.ptp(censor[channel == c]) else int(censor[channel == c][0]) for c in channels
    ]
    fitted = np.array(beyond)[channel] == 0
    # The level is that of the better measured side, which leaves it least entangled with the removal.
    anchor = (
        measured[1::2] / np.bincount(channel)[1::2] > measured[::2] / np.bincount(channel)[::2] + 0.1
    ).astype(int)
    scale = 1.0 if model.log else float(np.std(value) or np.abs(value).max() or 1)
    gap = typical_gap(*(time[channel == c] for c in channels))
    _, counts = np.unique(np.column_stack([time, channel])[censor == 0], axis=0, return_counts=True)
    own = {
        "start": float(time[0]),
        "gap": gap,
        "scale": scale,
        "beyond": beyond,
        "replicated": bool(model.has_sample_effects and (counts > 1).sum() >= MIN_REPLICATED),
    }
    facts = {**facts, **own}
    defaults = model.default_priors(scale, gap, float(np.ptp(time)))
    priors: dict[str, Prior] = {
        name: model.priors.get(name, defaults[name]) for name in model.parameters(facts)
    }
    inputs = layout(model, facts, time[fitted], channel[fitted], observed["design"][fitted]) | {
        "value": value[fitted],
        "censor": censor[fitted],
        "censored": np.zeros(np.count_nonzero(censor[fitted])),
        "anchor": anchor.astype(float),
        "centre": np.array([np.median(value[channel == 2 * k + side]) for k, side in enumerate(anchor)]),
        "scale": np.array(scale),
        "floor": np.array(FLOOR * scale),
    }
    needed = {
        "weights": "nu" in priors,
        "sample_weights": "nu" in priors and "sample_sd" in priors,
        "depths": "nu" in priors or censor[fitted].any(),
    }
    latent = [name for name, is_needed in needed.items() if is_needed]
    described = {"priors": {name: prior.to_json() for name, prior in priors.items()}, "latent": latent}
    return Case(inputs | prior_inputs(priors), observed | {"fitted": fitted}, facts | described)


def layout(
    model: River, facts: Mapping[str, Any], time: np.ndarray, channel: np.ndarray, design: np.ndarray
) -> dict[str, np.ndarray]:
    """The inputs that place readings, which are in order of time and then channel."""
    clock = model.clock(time - facts["start"], facts["gap"])
    steps = np.diff(clock, prepend=clock[:1])
    same_time = (steps == 0).astype(float)
    same_sample = same_time * (np.diff(channel, prepend=-1) == 0)
    return {
        "channel": channel,
        "outflow": (channel % 2).astype(float),
        "design": design,
        "steps": steps,
        "same_time": same_time,
        "same_sample": same_sample,
        "sample": np.cumsum(same_sample == 0, dtype=np.int32) - 1,
        "sample_channel": channel[same_sample == 0],
    }
