"""The results of many fits of one model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.errors import DataError, worded
from tailwright.fitting import words
from tailwright.fitting.contract import Model
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.fitting.residual_words import Goodness, Grade, examine
from tailwright.fitting.result import INTERVAL_COLUMNS, Fit
from tailwright.progress import task, tracked
from tailwright.reports.content import Content, Presentable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tailwright.fitting.view import View

Key = tuple[Any, ...]


class Batch[F: Fit = Any](Presentable):
    """The result of `tw.fit_each`: a fit for each group of rows, in the order of the data.

    Index it by the values of the key columns: `batch["N1", "B3"]` is an ordinary `Fit`. Iterating gives the keys.

    Attributes:
        model: The model that was fitted.
        by: The names of the key columns.
        seed: The seed, which gives the same fits again.
        notes: Remarks on the table.

    Examples:
        >>> batch = tw.fit_each(tw.Gompertz(), tw.examples.growth_curves(2), by="curve", seed=1)
        >>> len(batch), batch.reliable, batch[2].shape
        (2, True, 'sigmoid')
    """

    # The residuals of a user's own model are compiled for each fit. With no limit, `status` has their verdict.
    most_examined: ClassVar[int | None] = 40

    def __init__(
        self,
        model: Model,
        by: Sequence[str],
        results: Mapping[Key, F | str],
        seed: int,
        notes: Sequence[str] = (),
        key_types: Mapping[str, str] | None = None,
        origin: Mapping[str, Any] | None = None,
    ) -> None:
        self.model, self.by, self.seed, self.notes = model, list(by), seed, list(notes)
        self.key_types = dict(key_types or {})  # of dates and durations, whose keys are held as text
        self.origin = dict(origin or {})  # what the table knew of its file and lines
        self.results = dict(results)  # a string says why an item has no fit

    @property
    def view(self) -> View:
        return self.model.classes().view()

    @property
    def fits(self) -> dict[Key, F]:
        """The fits by key, without the groups that could not be fitted."""
        return {key: result for key, result in self.results.items() if not isinstance(result, str)}

    @property
    def reliable(self) -> bool:
        """Whether every item has a fit that passed its checks."""
        return all(isinstance(result, Fit) and result.reliable for result in self.results.values())

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Key]:
        return iter(self.results)

    def __contains__(self, key: Any) -> bool:
        return _as_text(key) in self._by_text

    @cached_property
    def _by_text(self) -> dict[tuple[str, ...], F | str]:
        """A fit that is taken out of the batch carries the table's notes and origin with it."""
        table: dict[str, Any] = {"data_notes": tuple(self.notes), "origin": self.origin}
        return {
            _as_text(key): own if isinstance(own, str) or not any(table.values()) else replace(own, **table)
            for key, own in self.results.items()
        }

    def __getitem__(self, key: Any) -> F:
        if key not in self:
            example = ", ".join(map(repr, next(iter(self))))
            raise KeyError(f"No item {key!r}. Give its {' and '.join(self.by)}, as in batch[{example}].")
        result = self._by_text[_as_text(key)]
        if isinstance(result, str):
            raise DataError(t"{', '.join(_as_text(key))} was not fitted. {result}")
        return result

    def _keys(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.results), columns=self.by).astype(self.key_types)

    def _keyed(self, table: pd.DataFrame, sizes: Sequence[int] | int = 1) -> pd.DataFrame:
        """With the key columns first. `sizes` is the number of rows that each item has in the table."""
        keys = self._keys().iloc[np.repeat(np.arange(len(self)), sizes)].reset_index(drop=True)
        return keys.rename(columns={name: f"{name} (given)" for name in table}).join(table)

    def summary(
        self, level: float = DEFAULT_LEVEL, *, notes: bool = False, unchecked: bool = False
    ) -> pd.DataFrame:
        """Tabulate every fit's posterior medians and equal-tailed intervals.

        Args:
            level: The probability that each interval holds.
            notes: Whether to add a `note` column that says why a quantity has no number.
            unchecked: Whether to give numbers even for undetermined quantities and unreliable fits.

        Returns:
            The key columns, and then those of `Fit.summary`. A group with no fit has rows of NaN.
        """
        names: list[Sequence[str]] = []
        tables, reasons = [], []
        for result in self.results.values():
            if isinstance(result, Fit):
                names.append(result.posterior.quantities)
                tables.append(result.estimates(level, unchecked))
                reasons += result.reasons() if notes else []
            else:
                names.append(self.model.headline or [""])
                tables.append(np.full((len(names[-1]), 3), np.nan))
                reasons += ["not fitted"] * len(names[-1])
        frame = self._keyed(pd.DataFrame({"quantity": list(chain(*names))}), list(map(len, names)))
        frame[INTERVAL_COLUMNS] = np.concatenate(tables)
        return frame.assign(note=reasons) if notes else frame

    def status(self) -> pd.DataFrame:
        """Tabulate each group's `method`, whether it is `reliable`, and a `note` of anything to know."""
        rows = [
            {
                "method": result.method,
                "reliable": result.reliable,
                **result.labels,
                "note": words.status_note(result),
            }
            if isinstance(result, Fit)
            else {"method": "none", "reliable": False, "note": worded(result)}
            for result in self.results.values()
        ]
        columns = ["method", "reliable", *self.model.labels, "note"]
        unlabelled = dict.fromkeys(self.model.labels, "")
        table = pd.DataFrame([unlabelled | row for row in rows], columns=columns)
        if self.most_examined is None:
            table.insert(len(table.columns) - 1, "goodness_of_fit", self.goodness_of_fit)
        return self._keyed(table)

    @cached_property
    def goodness(self) -> list[Goodness | None]:
        """What each reliable fit's residuals say. Worked out on first use."""
        reliable = {key: fit for key, fit in self.fits.items() if fit.reliable}
        found = dict.fromkeys(
            reliable, Goodness(Grade.UNCHECKED, f"Only the first {self.most_examined} are.")
        )
        for key in tracked(list(reliable)[: self.most_examined], "Checking residuals"):
            fit = reliable[key]
            found[key] = fit.posterior.goodness or replace(examine(fit), residuals=None)
        return [found.get(key) for key in self]

    @property
    def goodness_of_fit(self) -> list[str]:
        """Each item's verdict from `Fit.residuals`, with the tests that fail."""
        return [str(goodness or "") for goodness in self.goodness]

    def predict(self, new: Any = None, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Predict the expected value from every reliable fit.

        Args:
            new: A table of new rows. By default the fitted rows are used.
            level: The probability that each interval holds.

        Returns:
            The key columns, and then those of `Fit.predict`.
        """
        table = self._stack(
            lambda fit: (
                fit.predict(new, level).drop(columns=self.by, errors="ignore") if fit.reliable else None
            )
        )
        return table if len(table) else table.reindex(columns=[*self.by, *INTERVAL_COLUMNS])

    def _stack(self, table_of: Callable[[Any], Any]) -> pd.DataFrame:
        """Each fit's table, after its key. A table may be a frame, a dict of arrays (which is quicker) or None."""
        results = self.results.values()
        parts: list[Any] = [
            table_of(fit) if isinstance(fit, Fit) else None for fit in tracked(results, "Tabulating")
        ]
        sizes = [0 if part is None else len(part[next(iter(part))]) for part in parts]
        given = [part for part, size in zip(parts, sizes, strict=True) if size]
        table = pd.DataFrame(
            {name: np.concatenate([part[name] for part in given]) for name in (given or [{}])[0]}
        )
        return self._keyed(table, sizes)

    @task("Drawing")
    def plot(self, sheet: Any = None) -> Figure:
        """Draw the whole batch, or one sheet of it.

        Args:
            sheet: For a model that draws a batch on several sheets, the one to draw, such as a plate's name.

        Returns:
            A matplotlib figure.
        """
        return self.view.batch_figure(self) if sheet is None else self.view.sheet_figure(self, sheet)

    def content(self, thorough: bool = False) -> Content:
        return words.batch_content(self, thorough)

    def save(self, path: str | PathLike[str]) -> Path:
        """Save the result in one netCDF file, which `tw.load` opens.

        Args:
            path: The file to write.

        Returns:
            The file's path.
        """
        from tailwright.fitting.file_format import save

        return save(self, Path(path).expanduser())


def _as_text(key: Any) -> tuple[str, ...]:
    return tuple(map(_label, key if isinstance(key, tuple) else (key,)))


def _label(part: Any) -> str:
    return str(part).removesuffix(".0") if isinstance(part, float) else str(part)
