"""The result of `tw.plate_indices`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.analyses.indices.formulas import DIVERSITIES, NAMES, RESAMPLES
from tailwright.analyses.result import Analysis
from tailwright.data.columns import find_column
from tailwright.data.columns.labels import as_text
from tailwright.errors import DataError
from tailwright.fitting.posterior import check_level
from tailwright.naming import counted
from tailwright.reports.numbers import interval_parts, rounded
from tailwright.reports.section import Section
from tailwright.reports.tables import cut_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_USED = 3
BEYOND = 0.1  # of the run: how far outside it a time may lie and still have a nearest read


@dataclass(frozen=True, eq=False, repr=False)
class PlateIndices(Analysis):
    """Each plate's indices over time. `hours` is in the unit of the table's times."""

    table: pd.DataFrame  # the whole plate's rows have an empty class
    colours: pd.DataFrame  # of each substrate: plate, hours, substrate, substrate_class, colour
    plates: pd.DataFrame  # a row a plate, with the columns that have one value on each
    threshold: float
    level: float
    replicated: bool
    notes: Sequence[str]
    seed: int
    _tabulate: Callable[[float], tuple[pd.DataFrame, pd.DataFrame]]  # `table` and `colours` at any level

    @property
    def title(self) -> str:
        return "Plate indices"

    @property
    def reliable(self) -> bool:
        return True

    @property
    def answer(self) -> str:
        last = self.at(self.moments()[0][-1])
        colour, richness = (last.loc[last["quantity"] == name, "estimate"] for name in ("awcd", "richness"))

        def span(low: str, high: str) -> str:
            return low if low == high else f"{low} to {high}"

        return (
            f"At time {rounded(last['hours'].median())}, average well colour is "
            f"{span(rounded(colour.min()), rounded(colour.max()))} on {counted(len(self.plates), 'plate')}, with "
            f"{span(f'{richness.min():.0f}', f'{richness.max():.0f}')} of "
            f"{counted(self.colours['substrate'].nunique(), 'substrate')} above {self.threshold:g}."
        )

    @property
    def verdict(self) -> str:
        return "Each interval speaks of its own plate alone. Only replicate plates can compare treatments."

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """`plate`, `hours`, `quantity`, and the estimate with its bootstrap interval."""
        whole = self._table_at(level).query("substrate_class == ''")
        return whole.drop(columns="substrate_class").reset_index(drop=True)

    def by_class(self, level: float | None = None) -> pd.DataFrame:
        """The same within each `substrate_class`."""
        return self._table_at(level).query("substrate_class != ''").reset_index(drop=True)

    def _table_at(self, level: float | None) -> pd.DataFrame:
        if level is None or level == self.level:
            return self.table
        check_level(level)
        return self._tabulate(level)[0]

    def at(self, time: float, level: float | None = None) -> pd.DataFrame:
        """The summary at each plate's read nearest to a time."""
        first, last = self.table["hours"].agg(["min", "max"])
        beyond = BEYOND * (last - min(first, 0))
        if not (isinstance(time, Real) and first - beyond <= time <= last + beyond):
            raise DataError(
                f"Give a time from {first:g} to {last:g}, when the plates were read, not {time!r}."
            )
        rows = self.summary(level)
        nearest = (rows["hours"] - time).abs().groupby(rows["plate"], sort=False).transform("idxmin")
        return rows[rows["hours"].to_numpy() == rows["hours"].to_numpy()[nearest]].reset_index(drop=True)

    @cached_property
    def _reads(self) -> list[np.ndarray]:
        return list(self.table.groupby("plate", sort=False)["hours"].unique())

    @property
    def slack(self) -> float:
        """How far apart two plates' times may be and still be the same read."""
        return 0.02 * max(reads[-1] for reads in self._reads)

    @property
    def coloured_from(self) -> pd.Series:
        """When each plate first has enough colour for its diversity to be more than noise; inf if never."""
        rows = self.summary().query("quantity == 'richness'")
        hours = rows["hours"].where(rows["estimate"] >= FEWEST_USED, np.inf)
        return hours.groupby(rows["plate"], sort=False).min()

    def moments(self, at: float | None = None, since: float = -np.inf) -> tuple[np.ndarray, np.ndarray]:
        """Times that every plate covers, and the weights that average over them."""
        start, end = max(reads[0] for reads in self._reads), min(reads[-1] for reads in self._reads)
        if at is not None and not start - self.slack <= at <= end + self.slack:
            raise DataError(
                f"Every plate covers only times {start:g} to {end:g}, so none can be compared at {at:g}."
            )
        start = max(start, since)
        if at is not None or end <= start:
            return np.array([end if at is None else at]), np.ones(1)
        densest = max(self._reads, key=lambda reads: (len(reads), *reads))
        times = np.unique(np.clip(densest, start, end))
        spans = np.diff(times, prepend=start) + np.diff(times, append=end)
        return times, spans / spans.sum()

    def _groups(self, by: str | None) -> pd.Series | None:
        plates = self.plates.set_index("plate", drop=False)
        return None if by is None else as_text(plates[find_column(plates, by)])

    def plot(self, by: str | None = None) -> Figure:
        """Colour, richness and diversity over time, with plates coloured by a column such as the treatment."""
        from tailwright.analyses.indices.figures import development_figure

        rows = self.summary()
        noise = rows["quantity"].isin(DIVERSITIES) & (rows["hours"] < rows["plate"].map(self.coloured_from))
        return development_figure(rows[~noise], self._groups(by))

    def heat_map(self, by: str | None = None, at: float | None = None) -> Figure:
        """Each substrate's colour on each plate: at a time, or by default its mean over the run."""
        from tailwright.analyses.indices.figures import heat_map

        times, shares = self.moments(at)
        rows = self.colours.dropna().groupby(["substrate_class", "substrate", "plate"], sort=False).indices
        hours, colour = self.colours.dropna()[["hours", "colour"]].to_numpy().T
        means = pd.Series(
            {key: shares @ np.interp(times, hours[own], colour[own]) for key, own in rows.items()}
        )
        label = f"colour at time {rounded(times[0])}" if len(times) == 1 else "mean colour over the run"
        return heat_map(means.unstack().reindex(columns=self.plates["plate"]), self._groups(by), label)

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        last = self.at(self.moments()[0][-1])
        cells = [_cell(row.quantity, row.estimate, row.lower, row.upper) for row in last.itertuples()]
        table = pd.DataFrame(np.reshape(cells, (-1, len(NAMES))), columns=list(NAMES))
        table.insert(0, "plate", last["plate"].unique())
        title = f"At the last read that all plates share, with {self.level:.0%} intervals"
        return [(title, cut_table(table))]

    def figures(self, by: str | None = None) -> dict[str, tuple[str, Figure]]:
        """Each figure by a short name, after its caption."""
        return {
            "colour": (
                f"Each plate's indices over time, with {self.level:.0%} bootstrap bands. "
                f"Diversity is drawn once {FEWEST_USED} substrates are used.",
                self.plot(by),
            ),
            "substrates": (
                "The colour of each substrate on each plate, above its controls.",
                self.heat_map(by),
            ),
        }

    def methods(self) -> str:
        resampled = "the wells of each substrate" if self.replicated else "the substrates"
        return (
            "At each read the median control was subtracted, replicate wells were averaged and negatives set to "
            f"zero. Average well colour (awcd) is the mean over substrates, and richness the number above "
            f"{self.threshold:g}. With p each substrate's share of the colour, Shannon is −Σ p ln p, Simpson 1 − Σ p², "
            "and evenness the Shannon index of the substrates above that level, over the log of their number. "
            f"Intervals come from {RESAMPLES:,} resamples of {resampled}, with the noise of any controls added, and "
            f"allow for bias. The seed was {self.seed}."
        )

    def section(self, by: str | None = None) -> Section:
        """The findings, as one part of a larger report."""
        return Section("Colour development", (), list(self.figures(by).values()), self.tables())

    def sections(self) -> list[Section]:
        return [self.section(), Section("Methods", [self.methods()])]


def _cell(quantity: str, estimate: float, lower: float, upper: float) -> str:
    if np.isnan(estimate):
        return "–"
    if quantity == "richness":
        return f"{estimate:.0f} ({lower:.0f} to {upper:.0f})"
    return "{} ({})".format(*interval_parts(estimate, lower, upper))
