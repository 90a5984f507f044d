"""Where the two models' predictions are compared, and how they are averaged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from scipy import sparse

from tailwright.analyses.sources.features import Features
from tailwright.analyses.sources.shuffles import cut
from tailwright.analyses.sources.survey import Column, Survey, commonest, group_means
from tailwright.errors import DataError, Option

MOST_GRID_POINTS = 200_000
MOST_POINTS = 60  # of a curve
ROWS_PER_POINT = 40


@dataclass(frozen=True)
class ComparisonPoints:
    rows: np.ndarray  # of the features
    weights: np.ndarray  # which sum to 1
    averaging: sparse.csr_array  # from these rows to the points of every curve
    curves: dict[str, tuple[slice, np.ndarray]]  # each covariate's rows of `averaging`, and its values there


def with_grid(survey: Survey, over: Sequence[str]) -> list[Column]:
    """The covariates, followed by every combination of the values of those named, and of whatever those fix."""
    axes = list({(column := survey.covariate(name)).name: column for name in over}.values())
    examples = [np.unique(axis.values, return_index=True)[1] for axis in axes]
    if (size := prod(map(len, examples))) > MOST_GRID_POINTS:
        raise DataError(
            t"The grid would have {size:,} points, and the limit is {MOST_GRID_POINTS:,}. "
            t"Round the covariates in {Option('over')} or leave the option out."
        )
    mesh = [rows.ravel() for rows in np.meshgrid(*examples, indexing="ij")]
    grid = []
    for column in survey.covariates:
        fixing = [number for number, axis in enumerate(axes) if axis is column]
        fixing += [number for number, axis in enumerate(axes) if axis.fixes(column)]
        if not fixing:
            raise DataError(
                t"Covariate {column.name!r} has no value on the grid, since no column in {Option('over')} fixes it. "
                t"Add it there."
            )
        grid.append(replace(column, values=np.append(column.values, column.values[mesh[fixing[0]]])))
    return grid


def find_points(features: Features) -> ComparisonPoints:
    """The grid if there is one, or else the observed rows. Rows that are alike are predicted once."""
    every = slice(features.observed if features.rows > features.observed else 0, None)
    columns = [column.take(every) for column in features.columns]
    values = np.column_stack([column.values for column in columns])
    _, rows, counts = np.unique(values, axis=0, return_index=True, return_counts=True)
    blocks, curves, done = [], {}, 0
    for column in columns:
        point = cut(column, int(np.clip(len(values) // ROWS_PER_POINT, 4, MOST_POINTS)))
        shown = np.sort(commonest(point, MOST_POINTS))
        entries = (counts / np.bincount(point)[point[rows]], (point[rows], np.arange(len(rows))))
        blocks.append(sparse.csr_array(entries)[shown])
        at = np.array(column.levels, dtype=object) if column.levels else group_means(point, column.values)
        curves[column.name] = (slice(done, done + len(shown)), at[shown])
        done += len(shown)
    return ComparisonPoints(
        rows + every.start, counts / counts.sum(), sparse.vstack(blocks, format="csr"), curves
    )
