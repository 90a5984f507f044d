"""Rows that were entered more than once, as a join or a pasted block leaves them."""

from collections.abc import Sequence

import numpy as np

PERMUTATIONS = 5
BEYOND_CHANCE = 5  # times as many repeats, or as few lone rows, as chance gives
FEWEST_LONE_ROWS = 20


def find_copies(outcome: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray | None:
    """A number for each row, shared by its copies; or None if rows are no more alike than chance makes them.

    Counts and yes/no outcomes often tie in rows that are alike in the `others`. What chance gives is
    seen by dealing the outcomes out afresh.
    """
    kinds = np.zeros(len(outcome), int)
    for column in others:
        kinds = np.unique_inverse(
            kinds * len(column) + np.unique_inverse(column).inverse_indices
        ).inverse_indices
        if kinds.max() == len(kinds) - 1:
            return None
    values = np.unique_inverse(outcome).inverse_indices
    keys = kinds * len(values)
    _, copies, counts = np.unique(keys + values, return_inverse=True, return_counts=True)
    if not (repeats := len(values) - len(counts)):
        return None
    rng = np.random.default_rng(0)
    dealt = [np.unique_counts(keys + rng.permutation(values)).counts for _ in range(PERMUTATIONS)]
    chance_repeats = len(values) - np.mean([len(own) for own in dealt])
    chance_lone_rows = np.mean([np.sum(own == 1) for own in dealt])
    has_many_repeats = repeats > BEYOND_CHANCE * chance_repeats + 3 * np.sqrt(chance_repeats)
    has_few_lone_rows = chance_lone_rows >= max(BEYOND_CHANCE * np.sum(counts == 1), FEWEST_LONE_ROWS)
    return copies if has_many_repeats or has_few_lone_rows else None
