"""The result of `tw.plate_indices`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.analyses.indices.formulas import DIVERSITIES, NAMES, RESAMPLES
from tailwright.analyses.indices.wells import PlateSet
from tailwright.analyses.result import Analysis
from tailwright.data.columns import find_column
from tailwright.data.columns.labels import as_text
from tailwright.errors import DataError
from tailwright.fitting.posterior import check_level
from tailwright.models.growth.terms import time_axis, unit_of_time
from tailwright.naming import counted
from tailwright.reports.numbers import interval_parts, rounded
from tailwright.reports.section import Section
from tailwright.reports.tables import cut_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_USED, FEWEST_ORDINATED = 3, 3
TOO_SHORT = 0.1  # a well that misses more of the run has no area
BEYOND = 0.1  # of the run: how far outside it a time may lie and still have a nearest read


@dataclass(frozen=True, eq=False, repr=False)
class PlateIndices(Analysis):
    """The result of `tw.plate_indices`. Its column `hours` is in the unit of the table's times."""

    table: pd.DataFrame  # the whole plate's rows have an empty class
    colours: pd.DataFrame  # of each substrate: plate, hours, substrate, substrate_class, colour
    readings: PlateSet
    threshold: float
    level: float
    replicated: bool
    notes: Sequence[str]
    seed: int
    _tabulate: Callable[[float], tuple[pd.DataFrame, pd.DataFrame]]  # `table` and `colours` at any level

    @property
    def plates(self) -> pd.DataFrame:
        """A row for each plate, with the columns that have one value on it."""
        return self.readings.plate_labels

    @property
    def wells(self) -> pd.DataFrame:
        """A row for each well, with the columns that have one value in it."""
        return self.readings.well_labels

    @property
    def time(self) -> str:
        return self.readings.time

    @property
    def classes(self) -> list[str]:
        """The names of the substrates' classes."""
        return sorted(set(self.table["substrate_class"].unique()) - {""})

    def time_in_words(self, time: float) -> str:
        unit = unit_of_time(self.time)
        return f"time {time:.4g}" if unit == "time unit" else f"{time:.4g} {unit}s"

    @property
    def title(self) -> str:
        """The heading of the printed result and of its report."""
        return "Plate indices"

    @property
    def reliable(self) -> bool:
        """Always true, since the indices rest on no fitted model."""
        return True

    @property
    def answer(self) -> str:
        """The answer in a sentence."""
        last = self.at(self.moments()[0][-1])
        colour, richness = (last.loc[last["quantity"] == name, "estimate"] for name in ("awcd", "richness"))

        def span(low: str, high: str) -> str:
            return low if low == high else f"{low} to {high}"

        return (
            f"At {self.time_in_words(last['hours'].median())}, average well colour is "
            f"{span(rounded(colour.min()), rounded(colour.max()))} on {counted(len(self.plates), 'plate')}, with "
            f"{span(f'{richness.min():.0f}', f'{richness.max():.0f}')} of "
            f"{counted(self.colours['substrate'].nunique(), 'substrate')} above {self.threshold:g}."
        )

    @property
    def verdict(self) -> str:
        """Whether to trust the answer, and why."""
        return "Each interval speaks of its own plate alone. Only replicate plates can compare treatments."

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """Tabulate each plate's indices at each read, with their bootstrap intervals.

        Args:
            level: The probability that each interval holds. By default it is that given to `tw.plate_indices`.

        Returns:
            The columns `plate`, `hours`, `quantity`, `estimate`, `lower` and `upper`.
        """
        whole = self._table_at(level).query("substrate_class == ''")
        return whole.drop(columns="substrate_class").reset_index(drop=True)

    def by_class(self, level: float | None = None) -> pd.DataFrame:
        """Tabulate the indices within each class of substrate.

        Args:
            level: The probability that each interval holds.

        Returns:
            The columns of `summary`, and `substrate_class`.
        """
        return self._table_at(level).query("substrate_class != ''").reset_index(drop=True)

    def _table_at(self, level: float | None) -> pd.DataFrame:
        if level is None or level == self.level:
            return self.table
        check_level(level)
        return self._tabulate(level)[0]

    def at(self, time: float, level: float | None = None) -> pd.DataFrame:
        """Tabulate the indices at one time.

        Args:
            time: The time. Each plate's nearest read is used.
            level: The probability that each interval holds.

        Returns:
            Those rows of `summary`.
        """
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

    @property
    def has_areas(self) -> bool:
        return len(self.moments()[0]) > 1

    def areas(self) -> pd.DataFrame:
        """Tabulate the area under each well's signals, by the trapezoid rule over the times that every plate covers.

        It needs no fitted curve, so two reads are enough.
        """
        if not self.has_areas:
            raise DataError("An area needs two or more reads, over times that every plate covers.")
        times, areas = self.moments()[0], []
        run = times[-1] - times[0]
        for plate in self.readings.plates:
            within = np.unique(np.clip([times[0], *plate.times, times[-1]], times[0], times[-1]))
            for signal in plate.signal:
                read, values = plate.times[~np.isnan(signal)], signal[~np.isnan(signal)]
                is_covered = len(read) and max(read[0] - times[0], times[-1] - read[-1]) <= TOO_SHORT * run
                areas.append(np.trapezoid(np.interp(within, read, values), within) if is_covered else np.nan)
        unit = f"{self.readings.response} × {self.time}"
        keys = self.wells[["plate", "well"]]
        return keys.assign(empirical_auc=areas, first_read=times[0], last_read=times[-1], unit=unit)

    def _mean_colours(self, at: float | None) -> tuple[pd.DataFrame, str]:
        """A row for each (class, substrate) and a column for each plate, and when that colour was seen."""
        (times, shares), known = self.moments(at), self.colours.dropna()
        rows = known.groupby(["substrate_class", "substrate", "plate"], sort=False).indices
        hours, colour = known[["hours", "colour"]].to_numpy().T
        means = pd.Series(
            {key: shares @ np.interp(times, hours[own], colour[own]) for key, own in rows.items()}
        )
        label = f"colour at {self.time_in_words(times[0])}" if len(times) == 1 else "mean colour over the run"
        return means.unstack().reindex(columns=self.plates["plate"]), label

    def _profiles(self, at: float | None) -> pd.DataFrame:
        """Colours over their plate's average, so that plates differ by what they use and not by how much."""
        colours = self._mean_colours(at)[0].dropna()
        return (colours / colours.mean()).loc[:, colours.mean() > 0]

    def can_ordinate(self, at: float | None = None) -> bool:
        return min(self._profiles(at).shape) >= FEWEST_ORDINATED

    def ordination(self, at: float | None = None) -> pd.DataFrame:
        """Place the plates on two principal components of their relative colours.

        Args:
            at: The time at which to take the colours. By default their mean over the run is used.

        Returns:
            Each plate's `score` on each `component`, and that component's `share` of the variance.
        """
        if not self.can_ordinate(at):
            raise DataError(
                f"An ordination needs {FEWEST_ORDINATED} plates with colour, and as many substrates."
            )
        colours = self._profiles(at)
        profiles = colours.to_numpy().T
        scores, sizes, loadings = np.linalg.svd(profiles - profiles.mean(axis=0), full_matrices=False)
        # A component's sign is arbitrary, so its largest loading is made positive.
        signs = np.sign(loadings[np.arange(len(sizes)), np.abs(loadings).argmax(axis=1)])
        table = pd.MultiIndex.from_product([colours.columns, [1, 2]], names=["plate", "component"])
        shares = np.tile(sizes[:2] ** 2 / ((sizes**2).sum() or 1), len(profiles))
        return table.to_frame(index=False).assign(score=(scores * sizes * signs)[:, :2].ravel(), share=shares)

    def _groups(self, by: str | None) -> pd.Series | None:
        plates = self.plates.set_index("plate", drop=False)
        return None if by is None else as_text(plates[find_column(plates, by)])

    def plot(self, by: str | None = None) -> Figure:
        """Draw colour, richness and diversity over time.

        Args:
            by: A column to colour the plates by, such as the treatment.

        Returns:
            A matplotlib figure.
        """
        from tailwright.analyses.indices.figures import development_figure

        rows = self.summary()
        noise = rows["quantity"].isin(DIVERSITIES) & (rows["hours"] < rows["plate"].map(self.coloured_from))
        return development_figure(rows[~noise], self._groups(by), time_axis(self.time))

    def heat_map(self, by: str | None = None, at: float | None = None) -> Figure:
        """Draw each substrate's colour on each plate.

        Args:
            by: A column to group the plates by, such as the treatment.
            at: The time at which to take the colours. By default their mean over the run is used.

        Returns:
            A matplotlib figure.
        """
        from tailwright.analyses.indices.figures import heat_map

        colours, label = self._mean_colours(at)
        return heat_map(colours, self._groups(by), label)

    def plot_classes(self, by: str | None = None, at: float | None = None) -> Figure:
        """Draw each plate's average colour in each class of substrate.

        Args:
            by: A column to group the plates by, such as the treatment.
            at: The time at which to take the colours. By default their mean over the run is used.

        Returns:
            A matplotlib figure.
        """
        from tailwright.analyses.indices.figures import class_figure

        colours, label = self._mean_colours(at)
        if not self.classes:
            raise DataError("The substrates have no classes. Name their column with substrate_class.")
        return class_figure(colours.groupby(level=0).mean().loc[self.classes], self._groups(by), label)

    def plot_ordination(self, by: str | None = None, at: float | None = None) -> Figure:
        """Draw the plates on the two components of `ordination`.

        Args:
            by: A column to colour the plates by, such as the treatment.
            at: The time at which to take the colours. By default their mean over the run is used.

        Returns:
            A matplotlib figure.
        """
        from tailwright.analyses.indices.figures import ordination_figure

        return ordination_figure(self.ordination(at), self._groups(by))

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        last = self.at(self.moments()[0][-1])
        cells = [_cell(row.quantity, row.estimate, row.lower, row.upper) for row in last.itertuples()]
        table = pd.DataFrame(np.reshape(cells, (-1, len(NAMES))), columns=list(NAMES))
        table.insert(0, "plate", last["plate"].unique())
        title = f"At the last read that all plates share, with {self.level:.0%} intervals"
        return [(title, cut_table(table))]

    def figures(self, by: str | None = None, at: float | None = None) -> dict[str, tuple[str, Figure]]:
        """Each figure by a short name, after its caption."""
        caption = (
            f"Each plate's indices over time, with {self.level:.0%} bootstrap bands. "
            f"Diversity is drawn once {FEWEST_USED} substrates are used."
        )
        figures = {"colour": (caption, self.plot(by))}
        if len(self.classes) > 1:
            caption = "Each class of substrate: a point for each plate, and a bar at the mean of each group."
            figures["classes"] = caption, self.plot_classes(by, at)
        if self.can_ordinate(at):
            caption = "Principal components of the substrates' colours, each divided by its plate's average."
            figures["ordination"] = caption, self.plot_ordination(by, at)
        caption = "The colour of each substrate on each plate, above its controls."
        return figures | {"substrates": (caption, self.heat_map(by, at))}

    def methods(self) -> str:
        """Describe the method in a paragraph, as the report does."""
        resampled = "the wells of each substrate" if self.replicated else "the substrates"
        return (
            "At each read the median control was subtracted, any wild readings were set aside, replicate wells were "
            "averaged and negatives set to zero. Average well colour (awcd) is the mean over substrates, and richness "
            "the number above "
            f"{self.threshold:g}. With p each substrate's share of the colour, Shannon is −Σ p ln p, Simpson 1 − Σ p², "
            "and evenness the Shannon index of the substrates above that level, over the log of their number. "
            f"Intervals come from {RESAMPLES:,} resamples of {resampled}, with the noise of any controls added, and "
            f"allow for bias. The seed was {self.seed}."
        )

    def section(self, by: str | None = None, at: float | None = None) -> Section:
        """The findings, as one part of a larger report."""
        return Section("Colour development", (), list(self.figures(by, at).values()), self.tables())

    def sections(self) -> list[Section]:
        return [self.section(), Section("Methods", [self.methods()])]


def _cell(quantity: str, estimate: float, lower: float, upper: float) -> str:
    if np.isnan(estimate):
        return "–"
    if quantity == "richness":
        return f"{estimate:.0f} ({lower:.0f} to {upper:.0f})"
    return "{} ({})".format(*interval_parts(estimate, lower, upper))
