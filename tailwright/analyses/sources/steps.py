"""Find abrupt changes, such as "women born after 1950", which splines would blur and so leave as confounding."""

from collections.abc import Sequence

import numpy as np

from tailwright.analyses.sources.survey import Column

FEW_LEVELS = 4  # such a factor enters products
MOST_CUTS, MOST_CANDIDATES = 39, 300
MOST_SEARCHED_ROWS = 5000
MOST_STEPS = 6
LEAST_EVIDENCE = 22  # χ² on two degrees of freedom, which noise seldom reaches in any candidate


def find_steps(columns: Sequence[Column], residuals: np.ndarray) -> list[np.ndarray]:
    """Terms of two indicators and their product, chosen greedily for what they explain of any row of `residuals`.

    Adjusting for whatever predicts either the outcome or the source keeps the choice from biasing the difference.
    """
    observed = residuals.shape[1]
    rows = np.linspace(0, observed - 1, min(observed, MOST_SEARCHED_ROWS)).astype(int)
    levels = np.linspace(0, 1, min(MOST_CUTS, MOST_CANDIDATES // len(columns)) + 2)[1:-1]
    cuts = [(number, cut) for number, column in enumerate(columns) for cut in _cuts(column, rows, levels)]
    if not cuts:
        return []

    def indicators(chosen: Sequence[int], where: np.ndarray | slice) -> np.ndarray:
        pairs = ((columns[cuts[index][0]], cuts[index][1]) for index in chosen)
        return np.column_stack(
            [c.values[where] == cut if c.levels else c.values[where] > cut for c, cut in pairs]
        )

    candidates = indicators(range(len(cuts)), rows).astype(float)
    candidates = np.column_stack([candidates - candidates.mean(axis=0), np.ones(len(rows))])
    owners = np.array([number for number, _ in cuts] + [-1])  # the constant stands in for a step on its own
    sizes = (candidates**2).T @ candidates**2 + 1e-9
    terms, found, left = [], [np.ones((len(rows), 1))], residuals[:, rows]
    for _ in range(MOST_STEPS):
        evidence = np.sum(
            [((candidates.T * each) @ candidates) ** 2 / (each.var() + 1e-300) for each in left], axis=0
        )
        evidence = np.where(owners[:, None] < owners, evidence / sizes, 0)
        if evidence.max() < LEAST_EVIDENCE:
            break
        pair = [
            int(index) for index in np.unravel_index(evidence.argmax(), evidence.shape) if index < len(cuts)
        ]
        term = 2.0 * indicators(pair, slice(None)) - 1
        terms.append(np.column_stack([term, term.prod(axis=1)]) if len(pair) == 2 else term)
        found.append(terms[-1][rows])
        left = left - (np.hstack(found) @ np.linalg.lstsq(np.hstack(found), left.T)[0]).T
    return terms


def _cuts(column: Column, rows: np.ndarray, levels: np.ndarray) -> np.ndarray:
    if column.levels:
        return np.arange(len(column.levels) if len(column.levels) <= FEW_LEVELS else 0)
    return np.unique(np.quantile(column.values[rows], levels, method="lower"))
