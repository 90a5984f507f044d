"""Each curve's time to a threshold, as a part of the report."""

import numpy as np
import pandas as pd

from tailwright.analyses.contrasts.of_curves import threshold_term
from tailwright.analyses.contrasts.words import LEVEL
from tailwright.fitting.result import INTERVAL_COLUMNS
from tailwright.fitting.words import MAX_PAGE_ROWS
from tailwright.models.growth.fit import GrowthBatch
from tailwright.models.growth.terms import capitalised
from tailwright.naming import counted
from tailwright.reports.numbers import rounded, with_interval
from tailwright.reports.section import Section
from tailwright.reports.tables import cut_table, keyed


def threshold_section(batch: GrowthBatch, times: pd.DataFrame, threshold: float) -> Section:
    """`times` is from `GrowthBatch.time_to`."""
    term, numbers = (
        threshold_term(next(iter(batch.fits.values())), threshold),
        times[INTERVAL_COLUMNS].to_numpy(),
    )
    known = numbers[np.isfinite(numbers).all(axis=1), 0]
    if len(times) == 1:
        sentence = (
            f"The {term.words} is {term.phrase(numbers[0], LEVEL)}." if np.isfinite(numbers).any() else ""
        )
    elif len(known):
        span = " to ".join(dict.fromkeys(map(rounded, (known.min(), known.max()))))
        verb = "ranges from" if " to " in span else "is"
        sentence = f"The {term.words} {verb} {span} {term.spoken} in {len(known):,} of {counted(len(batch), 'curve')}."
        sentence += (
            "" if len(known) == len(batch) else " For the others the readings give only a bound, or nothing."
        )
    else:
        sentence = ""
    cells = pd.DataFrame({term.heading: [with_interval(*row) for row in numbers], "note": times["note"]})
    table = cut_table(keyed(times[batch.by].astype(str), cells), MAX_PAGE_ROWS)
    sentence = sentence or f"The {term.words} is not determined within the run."
    return Section(f"{capitalised(term.words)}, for each curve", [sentence], tables=[("", table)])
