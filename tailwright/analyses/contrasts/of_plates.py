"""What each plate's indices, and the areas under its readings, bring to a comparison."""

import numpy as np

from tailwright.analyses.contrasts.design import Design
from tailwright.analyses.contrasts.measures import ARM, Measure, Measurement
from tailwright.analyses.indices.formulas import DIVERSITIES, NAMES
from tailwright.analyses.indices.result import PlateIndices
from tailwright.errors import DataError
from tailwright.models.growth.terms import Term, in_words
from tailwright.naming import suggest

INDICES = ("awcd", "richness", "shannon")


def class_quantities(indices: PlateIndices, names: tuple[str, ...] = ("awcd",)) -> dict[str, tuple[str, str]]:
    """The index and the class behind each name such as "awcd[polymer]"."""
    return {f"{name}[{group}]": (name, group) for name in names for group in indices.classes}


def measure_index(indices: PlateIndices, design: Design, quantity: str, at: float | None) -> Measure:
    known = {name: (name, "") for name in NAMES} | class_quantities(indices, NAMES)
    if quantity not in known:
        listed = [*NAMES, "empirical_auc", *class_quantities(indices)]
        raise DataError(f"There is no index {quantity!r}. {suggest(quantity, listed)}")
    (index, group), rows = known[quantity], indices.table
    coloured, is_diversity = indices.coloured_from, index in DIVERSITIES
    since = max(coloured[coloured < np.inf], default=-np.inf) if is_diversity else -np.inf
    times, shares = indices.moments(at, since)
    rows, values = rows[(rows["quantity"] == index) & (rows["substrate_class"] == group)].dropna(), []
    for plate in indices.plates["plate"]:
        own = rows[rows["plate"] == plate]
        if own.empty or (is_diversity and coloured[plate] > times[-1] + indices.slack):
            values.append(Measurement(reason="too little colour"))
            continue
        value = np.interp(times, own["hours"], own["estimate"])
        spread = np.interp(times, own["hours"], own["upper"] - own["lower"])
        # The least that it can be, as if reads erred independently: the scatter of the plates shows the rest.
        variance = (spread / (2 * ARM)) ** 2 * indices.replicated + (index == "richness") / 12
        values.append(Measurement(shares @ value, shares**2 @ variance))
    when = f"as means from {times[0]:.4g} to" if len(times) > 1 else "at"
    kind = "Diversity indices" if is_diversity and at is None else "Indices"
    note = f"{kind} are compared {when} {indices.time_in_words(times[-1])}."
    term = Term.of(quantity, words=f"{in_words(index)} ({group})" if group else "")
    return Measure(design, term, values, [] if all(value.reason for value in values) else [note])


def measure_areas(indices: PlateIndices, design: Design) -> Measure:
    areas = indices.areas()
    values = [
        Measurement(reason="read for only part of the run") if np.isnan(area) else Measurement(area, 0.0)
        for area in areas["empirical_auc"]
    ]
    return Measure(design, Term.of("empirical_auc", areas["unit"].iloc[0], indices.time), values)
