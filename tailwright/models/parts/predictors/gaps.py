"""Missing values of numeric predictors, each with a normal regression on the other predictors."""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.terms import Formula, Term, Variable, term_name
from tailwright.models.parts.formulas.transformation import Transformation
from tailwright.models.parts.predictors.records import Gaps, LinearPredictor
from tailwright.naming import counted, join_words

MOST_POWERS, MOST_GAPS, SPARE_VALUES = 4, 20_000, 3


def fillable(table: pd.DataFrame, formulas: Sequence[Formula], exclude: Collection[str]) -> list[str]:
    """The columns with gaps that can be sampled: each term must be a polynomial in just one of them."""
    terms = [term for formula in formulas for term in formula.terms]
    elsewhere = set(exclude)
    for formula in formulas:
        variables = [*formula.offsets, *(v for own in formula.smooths for v in (own.variable, *own.by))]
        variables += [v for own in formula.groupings for term in (*own.terms, own.factor) for v in term]
        elsewhere.update(column for variable in variables for column in variable.columns)
    found: list[str] = []
    for column in dict.fromkeys(c for term in terms for variable in term for c in variable.columns):
        cells = table[column]
        if column in elsewhere or cells.dtype == "category" or not cells.isna().any() or cells.nunique() < 2:
            continue
        beside = {c for term in terms if _uses(term, column) for variable in term for c in variable.columns}
        if _powers(column, terms) <= MOST_POWERS and beside.isdisjoint(found):
            found.append(column)
    return found


def _uses(term: Term, column: str) -> bool:
    return any(column in variable.columns for variable in term)


def _modelled(column: str, terms: Sequence[Term]) -> Variable:
    """The column itself or, if the formulas have only its logarithm, that."""
    variables = {variable for term in terms for variable in term if column in variable.columns}
    transformation = Transformation.of(only := variables.pop())
    is_logged = not variables and transformation.is_log and transformation.original.text == column
    return only if is_logged else Variable.of_column(column)


def _powers(column: str, terms: Sequence[Term]) -> float:
    modelled = _modelled(column, terms)

    def degree(node: ast.expr) -> float:
        if column not in Variable("", node).columns:
            return 0
        match node:
            case ast.Name():
                return 1
            case ast.UnaryOp(_, inner) | ast.Call(ast.Name("I" | "scale" | "center"), [inner]):
                return degree(inner)
            case ast.Subscript(inner, ast.Constant(int(power))) | ast.Call(
                ast.Name("poly"), [inner, ast.Constant(int(power)), _]
            ):
                return degree(inner) * power
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                return max(degree(left), degree(right))
            case ast.BinOp(left, symbol, right) if isinstance(symbol, ast.Mult) or not degree(right):
                return degree(left) + degree(right)
        return inf

    return max(sum(1 if own == modelled else degree(own.tree) for own in term) for term in terms)


@dataclass(frozen=True)
class _Filled:
    """One predictor, by unit: a row or, if the predictor is the same throughout each group, a group."""

    record: Gaps
    transformation: Transformation
    unit: np.ndarray  # of each row
    values: np.ndarray  # of each unit, with guesses in the gaps
    scale: float  # of departures
    inputs: dict[str, np.ndarray]


class GapFiller:
    """Each predictor with gaps is regressed on the complete ones, and on those with gaps that come before it."""

    def __init__(
        self, table: pd.DataFrame, formulas: Mapping[str, Formula], encoder: Encoder, series: Term
    ) -> None:
        self.filled, self.encoder = table.copy(), encoder
        self.notes: list[str] = []
        self.terms = [term for formula in formulas.values() for term in formula.terms]
        predictors = dict.fromkeys(own for formula in formulas.values() for own in formula.predictors)
        columns = dict.fromkeys(c for own in predictors for c in own.columns if table[c].isna().any())
        self.complete = [own for own in predictors if columns.keys().isdisjoint(own.columns)]
        self.factors = [own.factor for formula in formulas.values() for own in formula.groupings]
        self.factors += [series] if series else []
        self.done: list[_Filled] = []
        for column in columns:
            self._fill(column)

    def _units(self, values: pd.Series) -> tuple[np.ndarray, str]:
        options = [
            (self.encoder.groups(factor, self.filled)[0], term_name(factor)) for factor in self.factors
        ]
        for index, name in sorted(options, key=lambda option: option[0].max()):
            groups = values.groupby(index)
            if groups.nunique().max() == 1 and (groups.count() > 1).sum() >= SPARE_VALUES:
                return index, name
        return np.arange(len(values)), ""

    def _fill(self, column: str) -> None:
        table, variable = self.filled, _modelled(column, self.terms)
        known = table[column].notna().to_numpy()
        by_row = pd.Series(np.nan, range(len(table)))
        by_row[known] = self.encoder.numbers(variable, table[known])
        unit, factor = self._units(by_row)
        values, sizes = by_row.groupby(unit).first().to_numpy(copy=True), np.bincount(unit)
        missing, centre, scale = np.isnan(values), np.nanmean(values), float(np.nanstd(values))
        if missing.sum() > MOST_GAPS:
            raise DataError(
                f"{column} has {missing.sum():,} gaps, and the limit for modelling them is {MOST_GAPS:,}."
            )

        columns = self.encoder.matrix([(), *((own,) for own in self.complete)], table)[0]
        earlier = [own.values[own.unit] / own.scale for own in self.done]
        design = pd.DataFrame(np.column_stack([*earlier, columns])).groupby(unit).mean().to_numpy()
        # Units whose other predictors are all known give the regression a closed form. The graph adds the rest.
        touched = np.isin(np.arange(len(values)), [u for own in self.done for u in unit[own.record.rows]])
        plain, standard = ~missing & ~touched, (values - centre) / scale
        lengths = np.linalg.norm(design[plain], axis=0) + 1e-300
        left, singular, right = np.linalg.svd(design[plain] / lengths, full_matrices=False)
        rank = np.count_nonzero(singular > 1e-9)
        if (freedom := plain.sum() - rank) < SPARE_VALUES:
            raise DataError(f"{column} has too few known values to model its gaps: {plain.sum()}.")
        whitening = (right[:rank] / lengths).T / singular[:rank]
        coefficients = whitening @ (left[:, :rank].T @ standard[plain])
        errors = np.where(missing, 0, standard - design @ coefficients)
        values[missing] = centre + scale * design[missing] @ coefficients

        # The graph's units are the gaps, and then the known values beside an earlier predictor's gap.
        used = np.r_[np.flatnonzero(missing), np.flatnonzero(touched & ~missing)]
        place = pd.Index(used).get_indexer(unit)
        inputs = {
            "design": design[used] @ whitening,
            "errors": errors[touched & ~missing],
            "gaps": np.zeros(missing.sum()),
            "freedom": np.array(float(freedom)),
            "sigma": np.array(max(np.sqrt((errors[plain] ** 2).sum() / freedom), 1e-6)),
        }
        for number, own in enumerate(self.done):
            rows = own.record.rows
            inputs |= {
                f"slope{number}": np.r_[coefficients[number], whitening[number]],
                f"from{number}": own.record.unknown,
                f"to{number}": place[rows],
                f"share{number}": 1 / sizes[unit[rows]],
            }
        rows, transformation = np.flatnonzero(missing[unit]), Transformation.of(variable)
        table.loc[~known, column] = transformation.backward(values[unit[~known]])
        given = [own.text for own in self.complete] + [own.record.name for own in self.done]
        record = Gaps(
            stem=f"gaps{len(self.done)}",
            column=column,
            name=variable.text,
            given=given,
            rows=rows,
            unknown=place[rows],
            slopes={},
        )
        if len(rows):
            self.done.append(_Filled(record, transformation, unit, values, scale, inputs))
            self.notes.append(
                f"{variable.text} is missing in {counted(len(rows), 'row')}, and is sampled there"
                f"{factor and f', once for each {factor},'} from a normal regression on "
                f"{join_words(given) if given else 'a constant'}. This assumes that it is missing at random."
            )
        if copied := np.count_nonzero(~known) - len(rows):
            self.notes.append(
                f"{column} was taken from other rows of the same {factor} in {counted(int(copied), 'row')}."
            )

    def records(
        self,
        predictors: Mapping[str, LinearPredictor],
        formulas: Mapping[str, Formula],
        rows: Mapping[str, np.ndarray],
    ) -> tuple[list[Gaps], dict[str, np.ndarray]]:
        """Once the parts have their columns. `rows` are those of each part."""
        records = []
        inputs: dict[str, np.ndarray] = {}
        for own in self.done:
            gaps, slopes = own.record, {}
            inputs |= {f"{gaps.stem}_{name}": values for name, values in own.inputs.items()}
            for part, predictor in predictors.items():
                if any(_uses(term, gaps.column) for term in formulas[part].terms):
                    slopes[part] = self._slopes(own, predictor, formulas[part].terms)
                    place = pd.Index(rows[part]).get_indexer(gaps.rows)
                    used = {"rows": place, "unknown": gaps.unknown, "slopes": slopes[part].swapaxes(0, 1)}
                    inputs |= {
                        f"{gaps.stem}_{part}_{name}": values[place >= 0] for name, values in used.items()
                    }
            records.append(replace(gaps, slopes=slopes))
        return records, inputs

    def _slopes(self, own: _Filled, predictor: LinearPredictor, terms: Sequence[Term]) -> np.ndarray:
        """A polynomial's coefficients follow exactly from as many of its values."""
        gaps, powers = own.record, int(_powers(own.record.column, self.terms))
        table, guesses = self.filled.iloc[gaps.rows], own.values[own.unit[gaps.rows]]
        moved = (own.transformation.backward(guesses + own.scale * step) for step in range(powers + 1))
        matrices = np.array(
            [predictor.columns(*self.encoder.matrix(terms, table.assign(**{gaps.column: x}))) for x in moved]
        )
        return np.tensordot(np.linalg.inv(np.vander(np.arange(powers + 1.0), increasing=True)), matrices, 1)[
            1:
        ]
