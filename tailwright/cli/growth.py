"""`tailwright growth`."""

import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tailwright.cli.folder import check_folder, read_input, write_csv
from tailwright.columns import find_column, parse_readings, parse_times
from tailwright.columns.naming import name_source
from tailwright.data.controls import marks_controls, split_controls
from tailwright.data.wells import canonical_well
from tailwright.errors import DataError
from tailwright.fitting.api import fit_each
from tailwright.models import Gompertz
from tailwright.reports.growth.layout import Control
from tailwright.reports.html import write_batch_report

USUAL_NAMES = {
    "time": r"(hours?|time|t|minutes|seconds|days?)([ _(\[].*)?",
    "response": r"(reading|signal|value|od|abs|absorbance)[ _]?\d*",
    "well": r"well|curve",
    "plate": r"plate|tray",
}


@dataclass(frozen=True)
class Columns:
    time: str
    response: str
    well: str
    plate: str | None

    @property
    def by(self) -> list[str]:
        return [self.plate, self.well] if self.plate else [self.well]


def run(options: Namespace) -> None:
    check_folder(options.out)
    if len({path.resolve() for path in options.paths}) < len(options.paths):
        raise DataError("A file is named twice.")
    tables = [read_input(path, options) for path in options.paths]
    if len(tables) > 1 and _column(tables[0], "plate", options) is None:
        stems = [path.stem for path in options.paths]
        names = stems if len(set(stems)) == len(stems) else map(str, options.paths)
        tables = [table.assign(plate=name) for table, name in zip(tables, names, strict=True)]
    columns = Columns(**{role: _column(tables[0], role, options) for role in USUAL_NAMES})  # type: ignore[arg-type]
    model = Gompertz(columns.time, columns.response, noise=options.noise, baseline=not options.no_baseline)
    analyse(tables, columns, model, options, controls=options.controls, saturation=options.saturation)


def _column(table: pd.DataFrame, role: str, options: Namespace) -> str | None:
    if name := getattr(options, role):
        return find_column(table, name)
    found = [
        name for name in table.columns if re.fullmatch(USUAL_NAMES[role], str(name).strip(), re.IGNORECASE)
    ]
    if len(found) > 1 or not (found or role == "plate"):
        raise DataError(
            f"Which column of {name_source(table)} is the {role}? Name it with --{role}. "
            f"The columns are {', '.join(map(repr, table.columns[:20]))}."
        )
    return found[0] if found else None


def analyse(
    tables: Sequence[pd.DataFrame],
    columns: Columns,
    model: Gompertz,
    options: Namespace,
    controls: str | None = None,
    saturation: float | None = None,
) -> None:
    """Subtract any controls, fit every curve, write the folder and print the answer."""
    table = _join(tables, columns)
    drawn = {}
    if controls is not None or marks_controls(table):
        names = {"time": columns.time, "response": columns.response, "well": columns.well}
        table, blanks = split_controls(
            table, controls, **names, plate=columns.plate or "plate", saturation=saturation
        )
        drawn = _control_curves(blanks, columns)
        table[columns.response] = table["signal"]
        note = "The median of each plate's control wells was subtracted from its readings."
    else:
        model = replace(model, saturation=saturation)
        if not pd.api.types.is_numeric_dtype(table[columns.well]):
            table[columns.well] = table[columns.well].map(canonical_well, na_action="ignore")
        note = "No control wells were named, so nothing was subtracted from the readings."
    table.attrs["notes"] = [*table.attrs.get("notes", ()), note]

    settings = {name: getattr(options, name) for name in ("method", "fallback", "seed", "workers")}
    batch = fit_each(model, table, columns.by, **settings)
    # The report goes first: it marks the folder as ours.
    report = write_batch_report(batch, options.out / "report.html", controls=drawn)
    write_csv(batch.summary(notes=True), options.out / "summary.csv")
    write_csv(batch.status(), options.out / "status.csv")
    if options.save:
        batch.save(options.out / "fits.nc")
    print(f"{batch}\n\nWrote {report}, with summary.csv and status.csv beside it.")


def _join(tables: Sequence[pd.DataFrame], columns: Columns) -> pd.DataFrame:
    if len(tables) == 1:
        return tables[0]
    wanted = [*columns.by, columns.time, columns.response]
    renamed = [table.rename(columns={find_column(table, name): name for name in wanted}) for table in tables]
    # Messages name rows by their labels, so each label says which file the row came from.
    labels = [f"{row + 1} of {name_source(table)}" for table in tables for row in range(len(table))]
    joined = pd.concat(renamed).set_axis(labels)
    joined.attrs = {"notes": [note for table in tables for note in table.attrs.get("notes", ())]}
    return joined


def _control_curves(blanks: pd.DataFrame, columns: Columns) -> dict[str, dict[str, Control]]:
    blanks = blanks[blanks["signal"].notna()]
    groups = blanks.groupby(
        [blanks[columns.plate] if columns.plate else np.full(len(blanks), ""), columns.well]
    ).indices
    time = parse_times(blanks, columns.time, list(groups.values())).values
    reading, odd = parse_readings(blanks, columns.response).values, blanks["odd"].to_numpy()
    curves: dict[str, dict[str, Control]] = defaultdict(dict)
    for (plate, well), rows in groups.items():
        rows = rows[np.argsort(time[rows])]
        change = reading[rows] - np.median(reading[rows[:3]])
        curves[str(plate)][str(well)] = Control(time[rows], change, bool(odd[rows].any()))
    return curves
