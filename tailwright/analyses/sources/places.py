"""Where the two models' predictions are compared, and how they are averaged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from scipy import sparse

from tailwright.analyses.sources.features import Features
from tailwright.analyses.sources.shuffles import cut
from tailwright.analyses.sources.survey import Column, Survey
from tailwright.errors import DataError

MOST_GRID_POINTS = 200_000
MOST_POINTS = 60  # of a curve
ROWS_PER_POINT = 40


@dataclass(frozen=True)
class Places:
    rows: np.ndarray  # of the features
    weights: np.ndarray  # which sum to 1
    averaging: sparse.csr_array  # from the places to the points of every curve
    points: dict[str, tuple[slice, np.ndarray]]  # each covariate's rows of `averaging`, and its values there


def make_grid(survey: Survey, over: Sequence[str]) -> tuple[Column, ...]:
    """The covariates at every combination of the values of those named, each of which brings along what it fixes."""
    axes = list({(column := survey.covariate(name)).name: column for name in over}.values())
    examples = [np.unique(axis.values, return_index=True)[1] for axis in axes]
    if (size := prod(map(len, examples))) > MOST_GRID_POINTS:
        raise DataError(
            f"The grid would have {size:,} points, and the limit is {MOST_GRID_POINTS:,}. "
            "Round the covariates in over= or leave the option out."
        )
    mesh = [rows.ravel() for rows in np.meshgrid(*examples, indexing="ij")]
    grid = []
    for column in survey.covariates:
        fixing = [number for number, axis in enumerate(axes) if axis is column]
        fixing += [number for number, axis in enumerate(axes) if axis.fixes(column)]
        if not fixing:
            raise DataError(
                f"Covariate {column.name!r} has no value on the grid, since no column in over= fixes it. Add it there."
            )
        grid.append(column.take(mesh[fixing[0]]))
    return tuple(grid)


def make_features(survey: Survey, over: Sequence[str]) -> Features:
    columns = survey.covariates
    if over:
        pairs = zip(columns, make_grid(survey, over), strict=True)
        columns = tuple(replace(seen, values=np.append(seen.values, grid.values)) for seen, grid in pairs)
    return Features(columns, len(survey))


def find_places(features: Features) -> Places:
    """The grid if there is one, or else the observed rows. Rows that are alike are predicted once."""
    every = slice(features.observed if features.rows > features.observed else 0, None)
    columns = [column.take(every) for column in features.columns]
    values = np.column_stack([column.values for column in columns])
    _, rows, counts = np.unique(values, axis=0, return_index=True, return_counts=True)
    blocks, points, done = [], {}, 0
    for column in columns:
        point = cut(column, int(np.clip(len(values) // ROWS_PER_POINT, 4, MOST_POINTS)))
        sizes = np.bincount(point)
        shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_POINTS])
        entries = (counts / sizes[point[rows]], (point[rows], np.arange(len(rows))))
        blocks.append(sparse.csr_array(entries)[shown])
        at = (
            np.array(column.levels, dtype=object)
            if column.levels
            else np.bincount(point, column.values) / sizes
        )
        points[column.name] = (slice(done, done + len(shown)), at[shown])
        done += len(shown)
    return Places(rows + every.start, counts / counts.sum(), sparse.vstack(blocks, format="csr"), points)
