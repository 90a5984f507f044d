"""The columns of a long table of growth readings."""

from dataclasses import dataclass

import pandas as pd

from tailwright.data.columns.labels import column_like
from tailwright.data.columns.near_duplicates import refuse_near_duplicates
from tailwright.naming import find_column


@dataclass(frozen=True)
class CurveColumns:
    """The columns of a table with a row for each reading."""

    time: str = "hours"
    response: str = "reading"
    well: str = "well"
    plate: str | None = "plate"

    @property
    def by(self) -> list[str]:
        return [self.plate, self.well] if self.plate else [self.well]

    def found_in(self, frame: pd.DataFrame) -> CurveColumns:
        """As the frame spells them. It may lack a column `plate`, and is then one plate."""
        time, response, well = (find_column(frame, name) for name in (self.time, self.response, self.well))
        plate = self.plate and (column_like if self.plate == "plate" else find_column)(frame, self.plate)
        return CurveColumns(time, response, well, plate)

    def refuse_split_curves(self, frame: pd.DataFrame, with_rows: bool = True) -> None:
        """A mistyped name of a plate or a well would take readings away from their curve."""
        for column in self.by:
            others = [name for name in (*self.by, self.time) if name != column]
            refuse_near_duplicates(frame, column, within=others, with_rows=with_rows)
