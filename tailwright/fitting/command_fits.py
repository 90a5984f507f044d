"""Fits as a command shows them: with the file's lines for rows, and flags for options."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.data.columns import name_rows
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residual_words import examine

if TYPE_CHECKING:
    from tailwright.fitting.residuals import Residuals
    from tailwright.fitting.result import Fit


@dataclass(frozen=True)
class FileRows(Rows):
    origin: Mapping[Hashable, Any] = field(default_factory=dict)  # the `attrs` of the table that was read

    def name(self, chosen: np.ndarray) -> str:
        rows = pd.DataFrame(index=self.labels)
        rows.attrs = self.origin
        return name_rows(rows, chosen)


def examine_in_file(fit: Fit, table: pd.DataFrame) -> Residuals | str:
    """What `examine` gives. A fit keeps only the index of its table, and the table knows its lines."""
    residuals = examine(fit)
    if isinstance(residuals, str) or "lines" not in table.attrs:
        return residuals
    return replace(residuals, rows=FileRows(**vars(residuals.rows), origin=table.attrs))
