"""Means, quantiles and new observations for any rows, and their averages when one column is changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from tailwright.data.columns import as_frame, find_column
from tailwright.data.lab.dates import as_stamps
from tailwright.errors import DataError
from tailwright.models.parts.formulas.dates import as_dates, read_times
from tailwright.models.parts.formulas.table import read_columns, read_numbers
from tailwright.models.parts.predictors.prediction import Etas, LinearPredictions
from tailwright.models.parts.predictors.records import as_table
from tailwright.models.parts.serial.paths import paths_at
from tailwright.models.regression.case import SE, TIME, TRIALS, RegressionCase, parameters_of
from tailwright.models.regression.responses import trials_of
from tailwright.models.regression.serial import fitted_states, series_of
from tailwright.models.regression.table import offset_columns, trial_columns

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression  # noqa: F401

SCALES, GROUPS = ("link", "modelled", "original"), ("fitted", "zero", "new")


def point_masses(eta: Etas) -> tuple[Any, Any]:
    """The chance of an extra 0, and that of exactly 1."""
    zero = expit(eta["zero"]) if "zero" in eta else 0.0
    return zero, (1 - zero) * expit(eta["one"]) if "one" in eta else 0.0


def _has_column(frame: pd.DataFrame, name: str) -> bool:
    try:
        find_column(frame, name)
    except DataError:
        return False
    return True


@dataclass(frozen=True)
class Predictions(LinearPredictions["Regression", RegressionCase]):
    new_process: bool = False  # whether even the fitted groups get a new path of any process

    def expected(
        self,
        table: pd.DataFrame,
        scale: str = "original",
        groups: str = "fitted",
        quantile: float | None = None,
        seed: int = 0,
    ) -> np.ndarray:
        """(row, draw) expected responses, for rows of `self.table` or from `self.read`.

        Args:
            scale: "link" is the linear predictor. "modelled" is that of the formula's left side, and "original"
                undoes any transformation there, and is in per cent if the response is.
            groups: Whether group effects and any serial process are the "fitted" ones, "zero" or "new".
        """
        if scale not in SCALES or groups not in GROUPS:
            raise ValueError(f"scale must be one of {SCALES}, and groups one of {GROUPS}.")
        blocks = replace(self, new_groups=groups == "new").blocks(
            table, None if groups == "zero" else table, seed
        )
        if scale == "link" or (scale == "modelled" and self.case.describes == "values" and quantile is None):
            return np.concatenate([eta["location"] for _, eta in blocks])
        values = np.concatenate([self.summarise(eta, quantile, None) for _, eta in blocks])
        return self.model.transformation.forward(values) if scale == "modelled" else self.model.top * values

    def read(self, frame: pd.DataFrame, labels: Sequence[str] = ()) -> pd.DataFrame:
        """Rows with no time are in a new series. Trials and known errors are read if they are there."""
        model = self.model
        table = super().read(frame, [own.text for own in model.series])
        if model.time:
            times, unit = read_times(frame, model.time) if _has_column(frame, model.time) else (np.nan, None)
            if unit is not None and (unit == "dates") != (self.case.process.unit == "dates"):  # type: ignore[union-attr]
                raise DataError(
                    f"{model.time} must hold {'numbers' if unit == 'dates' else 'dates'}, as when fitted."
                )
            table[TIME] = times
        if model.se and _has_column(frame, model.se):
            table[SE] = read_numbers(frame, model.se)
        if self.case.describes == "successes":
            successes, *others = model.response.columns
            failures, names = self.formulas["location"].failures, [*others, *trial_columns(model)]
            # The successes count only beside failures that do not take them out again, as n - k does.
            names = [name for name in dict.fromkeys(names) if name != successes]
            names += [successes] if failures and successes not in failures.columns else []
            if all(_has_column(frame, name) for name in names):
                counts = read_columns(frame, names, names)
                table[TRIALS] = trials_of(
                    model, counts if successes in names else counts.assign(**{successes: 0})
                )
        return table

    @cached_property
    def states(self) -> np.ndarray | None:
        """The process at its (occasion, response, draw), if the draws are those that have their latent values."""
        return fitted_states(self)

    def _process(self, membership: pd.DataFrame, seed: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Its (state, draw) values, and each row's state."""
        process, is_new = self.case.process, self.new_groups or self.new_process
        if process is None or (not is_new and self.states is None):
            return None
        series, time = series_of(self.model, membership, self.case.encoder), membership[TIME].to_numpy(float)
        series = np.where(np.isnan(time), -1, series)
        rng, states = np.random.default_rng([seed, *b"process"]), None if is_new else self.states
        paths, occasion = paths_at(process, states, self.draws, series, np.nan_to_num(time), rng)
        return paths.reshape(-1, paths.shape[2]), occasion * paths.shape[1]

    def blocks(
        self,
        table: pd.DataFrame,
        membership: pd.DataFrame | None,
        seed: int = 0,
        fitted: np.ndarray | None = None,
    ) -> Iterator[tuple[slice, Etas]]:
        """With any serial process in the location, and with the rows' known "trials" and "se"."""
        known = {
            key: table[name].to_numpy() for key, name in (("trials", TRIALS), ("se", SE)) if name in table
        }
        process = None if membership is None else self._process(membership, seed)
        which = self.response_numbers(table)
        for rows, eta in super().blocks(table, membership, seed, fitted):
            more = {key: values[rows, None] for key, values in known.items()}
            if process:
                more["location"] = eta["location"] + process[0][process[1][rows] + which[rows]]
            yield rows, {**eta, **more}

    def response_numbers(self, table: pd.DataFrame) -> np.ndarray:
        if not self.model.responses:
            return np.zeros(len(table), int)
        return self.case.encoder.codes(self.formulas["location"].terms[0][0], table)[0]

    def predict(
        self,
        new: Any,
        rng: np.random.Generator | None,
        quantile: float | None = None,
        typical: bool = False,
        seed: int = 0,
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        table, fitted = self._own_rows() if new is None else (self.read(as_frame(new)), None)
        shown = self._shown(table)
        if self.columns[1] and new is not None and not typical:
            shown = shown.assign(new_group=self.in_new_group(table))
        if fitted is not None and (fitted < 0).any():
            shown = shown.assign(missing=fitted < 0)
        if self.case.describes == "successes" and (rng or quantile):
            if TRIALS not in table:
                raise DataError("This needs each row's number of trials. Give the new rows that column.")
            table = table.fillna({TRIALS: 0})
        elif SE in table:
            table = table.fillna({SE: 0})
        blocks = self.blocks(table, None if typical else table, seed, fitted)
        values = (self.summarise(eta, quantile, rng) for _, eta in blocks)
        return shown, (self.model.top * block for block in values)

    def _own_rows(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Those that were fitted and those that lack a response, in the user's order; and which fitted row each is."""
        table, positions = self.table, self.case.rows.positions
        if others := self.case.unmeasured:
            table = pd.concat([table, as_table(others.columns, others.rows)])
            positions = np.r_[positions, others.rows.positions]
        order = np.argsort(positions)
        return table.iloc[order], np.where(order < len(self.table), order, -1)

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows' predictors, groups and times, as the user gave them."""
        model, process = self.model, self.case.process
        names = [
            *self.columns[0],
            *self.columns[1],
            *(own.text for own in model.series),
            *offset_columns(model),
        ]
        shown = table[list(dict.fromkeys(names))].copy()
        for name in self.case.encoder.first_years:
            shown[name] = as_dates(table[name])
        if process and model.time not in shown and table[TIME].notna().all():
            shown[model.time] = as_stamps(table[TIME].to_numpy()) if process.unit == "dates" else table[TIME]
        return shown.dropna(axis=1, how="all")

    def summarise(self, eta: Etas, quantile: float | None, rng: np.random.Generator | None) -> np.ndarray:
        """The mean, a quantile or a random draw of the whole distribution, zeros and ones included.

        They are on the original scale, but as fractions and not per cents. The mean of a transformed measurement is
        its centre, transformed back. That of successes, like their quantile, is a share of the trials.
        """
        model = self.model
        if rng is not None or quantile is not None:
            return model.transformation.backward(self.modelled(eta, quantile, rng))
        zero, one = point_masses(eta)
        mean = model.distribution.mean(*self._parameters(eta), q=model.quantile)
        return one + (1 - zero - one) * model.transformation.backward(mean)

    def _parameters(self, eta: Etas) -> list[Any]:
        family = self.model.distribution
        return parameters_of(family, {**{name: self.draws[name] for name in family.shapes}, **eta})

    def modelled(self, eta: Etas, quantile: float | None, rng: np.random.Generator | None) -> np.ndarray:
        """The quantile or the random draw of `summarise`, on the modelled scale."""
        family, q, (zero, one) = self.model.distribution, self.model.quantile, point_masses(eta)
        if rng is None:
            level: Any = quantile
            inner = (level - zero) / (1 - zero - one) if "zero" in eta or "one" in eta else level
            inner = np.clip(inner if self.model.transformation.is_increasing else 1 - inner, 1e-12, 1 - 1e-12)
            values = family.ppf(inner, *self._parameters(eta), q=q) / np.maximum(eta.get("trials", 1), 1)
        else:
            shape = eta["location"].shape
            level, values = rng.random(shape), family.draw(rng, shape, *self._parameters(eta), q=q)
        if self.case.describes != "proportions":
            return np.where(level <= zero, self.case.zero if self.case.describes == "values" else 0, values)
        lowest, highest = self.case.limits
        return np.where(
            (level <= zero) | (values < lowest),
            0,
            np.where((level > 1 - one) | (values > highest), 1, values),
        )
