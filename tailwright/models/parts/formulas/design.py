"""From a table and a formula to design matrices, in a way that can be repeated on new rows."""

import ast
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from tailwright.data.columns import name_rows
from tailwright.errors import DataError
from tailwright.models.parts.formulas.formula import STANDARDISERS, Term, Variable, term_name
from tailwright.models.parts.formulas.table import as_labels, number_label
from tailwright.naming import join_words, quote

MAX_COLUMNS = 500
MAX_CELLS = 100_000_000
OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """Learns from the first table that it sees, and codes later ones alike. Keys are as the formula spells them."""

    levels: dict[str, list[str]] = field(default_factory=dict)  # of each factor, with the reference first
    moments: dict[str, tuple[float, float]] = field(
        default_factory=dict
    )  # what scale() and center() take out
    group_labels: dict[str, list[list[str]]] = field(default_factory=dict)  # group, column of its factor

    def numbers(self, variable: Variable, table: pd.DataFrame) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = np.asarray(self._evaluate(variable.tree, table), dtype=float)
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            # The table may have been sorted by content.
            bad = bad[pd.factorize(table.index[bad], sort=True)[0].argsort()]
            raise DataError(t"{variable.text} is not a finite number at {name_rows(table, bad)}.")
        return values

    def _evaluate(self, node: Any, table: pd.DataFrame) -> Any:
        match node:
            case ast.Name(name):
                return table[name].to_numpy()
            case ast.Constant(value):
                return np.float64(value)  # type: ignore[arg-type]
            case ast.UnaryOp(sign, operand):
                return self._evaluate(operand, table) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.Subscript(base, power):
                return self._evaluate(base, table) ** self._evaluate(power, table)
            case ast.BinOp(left, symbol, right):
                return OPERATORS[type(symbol)](self._evaluate(left, table), self._evaluate(right, table))
        name, values = node.func.id, self._evaluate(node.args[0], table)
        if name in STANDARDISERS:
            if (key := ast.unparse(node)) not in self.moments:
                self.moments[key] = values.mean(), values.std(ddof=1) if name == "scale" else 1.0
            return (values - self.moments[key][0]) / self.moments[key][1]
        return values if name == "I" else getattr(np, name)(values)

    def _is_categorical(self, variable: Variable, table: pd.DataFrame) -> bool:
        is_column = isinstance(variable.tree, ast.Name)
        return variable.is_factor_call or (is_column and table[variable.text].dtype == "category")

    def _levels(self, variable: Variable, table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
        labels = as_labels(table[variable.columns[0]])
        if variable.text not in self.levels:
            levels = list(labels.remove_unused_categories().categories)
            if len(levels) < 2:
                raise DataError(
                    f"{variable.text} has only one level, {quote(levels[0])}. Take it out of the formula."
                )
            for keyword in getattr(variable.tree, "keywords", []):
                given = keyword.value.value
                reference = given if isinstance(given, str) else number_label(given)
                if reference not in levels:
                    raise DataError(f"{variable.text} names a level that is not among {join_words(levels)}.")
                levels.sort(key=lambda level: level != reference)
            self.levels[variable.text] = levels
        levels = self.levels[variable.text]
        codes = pd.Index(levels).get_indexer(labels.categories)[labels.codes]
        if (unseen := codes < 0).any():
            raise DataError(
                t"{variable.text} has the level {quote(labels[unseen][0])} at "
                t"{name_rows(table, np.flatnonzero(unseen))}, which was not in the fitted data. "
                t"The fitted levels are {join_words(levels, most=12)}."
            )
        return codes, levels

    def matrix(self, terms: Sequence[Term], table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
        """The (row, column) matrix and its columns' names, with factors coded against their first level."""
        spanned = {frozenset(term) for term in terms}
        columns: list[np.ndarray] = []
        names = []
        for term in terms:
            options: list[list[tuple[str, Any, Any]]] = []
            for variable in term:
                if not self._is_categorical(variable, table):
                    options.append([(variable.text, self.numbers(variable, table), None)])
                    continue
                codes, levels = self._levels(variable, table)
                # A level is dropped only if the rest of the term is in the model to stand for it.
                rest = frozenset(term) - {variable}
                name = variable.columns[0]
                options.append(
                    [(f"{name}[{level}]", codes, i) for i, level in enumerate(levels)][rest in spanned :]
                )
                if len(term) == 1:
                    spanned.add(rest)
            count = len(columns) + prod(map(len, options))
            if count > MAX_COLUMNS or count * len(table) > MAX_CELLS:
                raise DataError(
                    f"With {term_name(term)} the model has {count:,} coefficients. The limits are {MAX_COLUMNS}, and "
                    f"{MAX_CELLS:,} for rows × coefficients. Make a factor with many levels a group: (1 | name)."
                )
            for parts in product(*options):
                factors = (values if level is None else values == level for _, values, level in parts)
                columns.append(prod(factors, start=np.ones(len(table))))
                names.append(":".join(name for name, _, _ in parts) or "Intercept")
        return np.column_stack(columns), names

    def groups(self, factor: Term, table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
        """Each row's group, and the fitted groups' labels. New groups are numbered on from those."""
        parts = [as_labels(table[variable.columns[0]]) for variable in factor]
        combinations, index = np.unique(
            np.column_stack([part.codes for part in parts]), axis=0, return_inverse=True
        )
        names = [
            np.append(part.categories, "")[codes] for part, codes in zip(parts, combinations.T, strict=True)
        ]
        labels = list(zip(*names, strict=True))
        known = self.group_labels.setdefault(term_name(factor), [list(label) for label in labels])
        numbers = {tuple(label): number for number, label in enumerate(known)}
        renumbered = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
        return renumbered[index.ravel()], [":".join(label) for label in known]


def dependent_columns(matrix: np.ndarray) -> list[int]:
    """The columns that take part in any exact linear relation."""
    lengths = np.linalg.norm(matrix, axis=0)
    triangle = np.linalg.qr(matrix / np.where(lengths > 0, lengths, 1), mode="r")
    _, sizes, directions = np.linalg.svd(triangle)
    null = directions[np.count_nonzero(sizes > 1e-9) :]
    return np.flatnonzero((np.abs(null) > 1e-6).any(axis=0)).tolist()


def require_independent(matrix: np.ndarray, names: list[str]) -> None:
    if len(matrix) <= len(names):
        raise DataError(f"There are {len(matrix)} complete rows, too few for {len(names)} coefficients.")
    if not (tied := [names[column] for column in dependent_columns(matrix)]):
        return
    if empty := [name for name, column in zip(names, matrix.T, strict=True) if not column.any()]:
        raise DataError(
            f"{join_words(empty)} is zero in every row, so it cannot be estimated. Take out that term."
        )
    if len(tied) == 2 and tied[0] == "Intercept":
        raise DataError(
            f"{tied[1]} is constant, so it is collinear with the intercept. Take it out of the formula."
        )
    raise DataError(
        f"{join_words(tied, most=12)} are collinear: one is an exact combination of the others, "
        "so their effects cannot be told apart. Take a term out of the formula"
        + (
            "; or, for an interaction without its main effects, write a * b."
            if any(":" in name for name in tied)
            else "."
        )
    )
