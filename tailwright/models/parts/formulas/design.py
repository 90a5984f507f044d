"""From a table and a formula to design matrices, in a way that can be repeated on new rows."""

import ast
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailwright.data.columns import name_rows
from tailwright.errors import DataError
from tailwright.models.parts.formulas.bases import Polynomial, Spline, harmonics
from tailwright.models.parts.formulas.table import as_labels, number_label
from tailwright.models.parts.formulas.terms import PI, STANDARDISERS, Smooth, Term, Variable, term_name
from tailwright.naming import join_words, quote

MAX_COLUMNS = 500
MAX_CELLS = 100_000_000
OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


class _Choice(NamedTuple):
    """One of the columns that a variable can give to a term."""

    name: str
    values: np.ndarray  # numbers, or else each row's level
    level: int | None = None
    is_new: bool = True  # false for a factor's first level


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """Learns from the first table that it sees, and codes later ones alike. Keys are as the formula spells them."""

    levels: dict[str, list[str]] = field(default_factory=dict)  # of each factor, with the reference first
    moments: dict[str, tuple[float, float]] = field(
        default_factory=dict
    )  # what scale() and center() take out
    group_labels: dict[str, list[list[str]]] = field(default_factory=dict)  # group, column of its factor
    splines: dict[str, Spline] = field(default_factory=dict)
    polynomials: dict[str, Polynomial] = field(default_factory=dict)
    # For each column of dates, which the table has in years: the year that its trend counts from.
    first_years: dict[str, int] = field(default_factory=dict)

    def unchecked_numbers(self, variable: Variable, table: pd.DataFrame) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(self._evaluate(variable.tree, table), dtype=float)

    def numbers(self, variable: Variable, table: pd.DataFrame) -> np.ndarray:
        values = self.unchecked_numbers(variable, table)
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            # The table may have been sorted by content.
            bad = bad[pd.factorize(table.index[bad], sort=True)[0].argsort()]
            raise DataError(t"{variable.text} is not a finite number at {name_rows(table, bad)}.")
        return values

    def _evaluate(self, node: Any, table: pd.DataFrame) -> Any:
        match node:
            case ast.Name(name):
                return np.pi if name == PI else table[name].to_numpy() - self.first_years.get(name, 0)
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

    def is_categorical(self, variable: Variable, table: pd.DataFrame) -> bool:
        is_column = isinstance(variable.tree, ast.Name)
        return variable.is_factor_call or (is_column and table[variable.text].dtype == "category")

    def codes(self, variable: Variable, table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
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

    def _choices(self, variable: Variable, table: pd.DataFrame) -> list[_Choice]:
        if self.is_categorical(variable, table):
            codes, levels = self.codes(variable, table)
            name = variable.columns[0]
            return [_Choice(f"{name}[{level}]", codes, i, bool(i)) for i, level in enumerate(levels)]
        if variable.function not in ("poly", "season"):
            return [_Choice(variable.text, self.numbers(variable, table))]
        argument, count, period = variable.tree.args  # type: ignore[attr-defined]
        x = self.numbers(Variable(variable.text, argument), table)
        if variable.function == "poly":
            if variable.text not in self.polynomials:
                self.polynomials[variable.text] = Polynomial.of(x, count.value, variable.text)
            columns = self.polynomials[variable.text].columns(x).T
            return [_Choice(f"{variable.text}[{order}]", own) for order, own in enumerate(columns, 1)]
        if not period.value and ast.unparse(argument) not in self.first_years:
            raise DataError(f"{variable.text} needs dates, or else a period, as in season(month, period=12).")
        waves = harmonics(x / (period.value or 1), count.value)
        return [_Choice(f"{variable.text}[{name}]", own) for name, own in waves.items()]

    def matrix(self, terms: Sequence[Term], table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
        """The (row, column) matrix and its columns' names, with factors coded against their first level.

        A factor's first level is 1 minus the others. So a column adds nothing if an earlier one is the same but
        for first levels, and leaving those out gives any formula full rank.
        """
        columns: list[np.ndarray] = []
        names, spanned = [], set()
        for term in terms:
            choices = [self._choices(variable, table) for variable in term]
            least = len(columns) + prod(sum(choice.is_new for choice in own) for own in choices)
            _check_size(term, least, len(table))
            for parts in product(*choices):
                if (
                    key := frozenset((v, p.name) for v, p in zip(term, parts, strict=True) if p.is_new)
                ) in spanned:
                    continue
                spanned.add(key)
                _check_size(term, len(columns) + 1, len(table))
                factors = (p.values if p.level is None else p.values == p.level for p in parts)
                columns.append(prod(factors, start=np.ones(len(table))))
                names.append(":".join(part.name for part in parts) or "Intercept")
        return np.column_stack(columns), names

    def bends(self, smooth: Smooth, table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
        """A smooth's columns as (row, curve, column), and the name of each curve."""
        x, key = self.numbers(smooth.variable, table), f"{smooth.name} {smooth.knots}"
        if key not in self.splines:
            self.splines[key] = Spline.of(x, smooth.knots, smooth.name)
        if numeric := [v.text for v in smooth.by if not self.is_categorical(v, table)]:
            raise DataError(f"{smooth} needs a factor. If {numeric[0]} is one, write factor({numeric[0]}).")
        columns = self.splines[key].columns(x)
        members, levels = self.matrix([smooth.by], table)
        _check_size((*smooth.by, smooth.variable), len(levels) * columns.shape[1], len(table))
        names = [f"{level}:{smooth.name}" for level in levels] if smooth.by else [smooth.name]
        return members[:, :, None] * columns[:, None], names

    def offset(self, offsets: Sequence[Variable], table: pd.DataFrame) -> np.ndarray | None:
        return np.sum([self.numbers(own, table) for own in offsets], axis=0) if offsets else None

    def empty_cells(self, terms: Sequence[Term], table: pd.DataFrame) -> list[str]:
        """The combinations of levels that an interaction has and no row does, such as "soil peat × month may"."""
        cells: dict[str, None] = {}
        for term in terms:
            if len(factors := [v for v in term if self.is_categorical(v, table)]) < 2:
                continue
            codes, levels = zip(*(self.codes(variable, table) for variable in factors), strict=True)
            counts = np.zeros(list(map(len, levels)), bool)
            counts[codes] = True
            for cell in np.argwhere(~counts):
                named = zip(factors, levels, cell, strict=True)
                cells[" × ".join(f"{v.columns[0]} {own[i]}" for v, own, i in named)] = None
        return list(cells)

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


def _check_size(term: Term, count: int, rows: int) -> None:
    if count > MAX_COLUMNS or count * rows > MAX_CELLS:
        raise DataError(
            f"With {term_name(term)} the model has at least {count:,} coefficients. The limits are {MAX_COLUMNS}, "
            f"and {MAX_CELLS:,} for rows × coefficients. Make a factor with many levels a group: (1 | name)."
        )


def null_space(matrix: np.ndarray) -> np.ndarray:
    """The (direction, column) combinations of columns, each scaled to length 1, that are zero in every row."""
    lengths = np.linalg.norm(matrix, axis=0)
    triangle = np.linalg.qr(matrix / np.where(lengths > 0, lengths, 1), mode="r")
    _, sizes, directions = np.linalg.svd(triangle)
    return directions[np.count_nonzero(sizes > 1e-9) :]


def dependent_columns(matrix: np.ndarray) -> list[int]:
    """The columns that take part in any exact linear relation."""
    return np.flatnonzero((np.abs(null_space(matrix)) > 1e-6).any(axis=0)).tolist()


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
        "so their effects cannot be told apart. Take a term out of the formula."
    )
