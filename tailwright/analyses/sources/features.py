"""The covariates in the form that each kind of learner takes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, combinations, product

import numpy as np
from scipy import sparse

from tailwright.analyses.sources.glm import FactorDesign
from tailwright.analyses.sources.steps import FEW_LEVELS
from tailwright.analyses.sources.survey import MOST_CELLS, Column, commonest

KNOTS = np.linspace(0, 1, 9)[:-1]
FREQUENCIES = np.arange(1, 7)
MOST_EXPANSIONS = 250  # columns of splines and interactions
MOST_INDICATORS = 300


class Features:
    """The first `observed` rows are data, and set the scales. Any others are places to predict at."""

    def __init__(self, columns: Sequence[Column], observed: int) -> None:
        self.columns = sorted(columns, key=lambda column: str(column.name))
        self.observed, self.rows = observed, len(columns[0].values)
        self.numbers = [column for column in self.columns if not column.levels]
        self.factors = sorted((c for c in self.columns if c.levels), key=lambda column: len(column.levels))
        self.steps: Sequence[np.ndarray] = ()  # to be set before `additive` is used
        # Each factor but the largest gets an indicator for as many of its commonest levels as there is room for.
        self.shown: dict[str, int] = {}
        room = min(MOST_INDICATORS, MOST_CELLS // observed)
        for done, factor in enumerate(self.factors[:-1]):
            self.shown[factor.name] = min(len(factor.levels), room // (len(self.factors) - 1 - done))
            room -= self.shown[factor.name]

    @property
    def pooled(self) -> dict[str, int]:
        """The factors whose rarer levels the linear models do not tell apart, and how many they do."""
        return {f.name: self.shown[f.name] for f in self.factors[:-1] if self.shown[f.name] < len(f.levels)}

    @property
    def nbytes(self) -> int:
        """The size of the forms that have been made so far."""
        made = [form.dense if isinstance(form, FactorDesign) else form for form in vars(self).values()]
        return sum(
            form.nbytes for form in [*made, *(c.values for c in self.columns)] if isinstance(form, np.ndarray)
        )

    @cached_property
    def table(self) -> np.ndarray:
        """For trees: a column a covariate."""
        return np.column_stack([c.values if c.levels else self._scaled(c.values) for c in self.columns])

    @cached_property
    def one_hot(self) -> np.ndarray | sparse.csr_matrix:
        """For the user's estimator: the numbers as they are, then an indicator for each level."""
        parts = [sparse.csr_matrix(column.values[:, None]) for column in self.numbers]
        parts += [sparse.eye(len(c.levels), format="csr")[c.values] for c in self.columns if c.levels]
        matrix = sparse.hstack(parts, format="csr")
        return matrix.toarray() if matrix.shape[0] * matrix.shape[1] <= MOST_CELLS else matrix

    @cached_property
    def linear(self) -> FactorDesign:
        return self._design(self._main_effects())

    @cached_property
    def additive(self) -> FactorDesign:
        terms = [*self._main_effects(), *self.steps]
        room = min(MOST_EXPANSIONS, MOST_CELLS // self.observed)
        for term in self._splines_and_interactions():
            if (room := room - term.shape[1]) < 0:
                break
            terms.append(term)
        return self._design(terms)

    def _design(self, terms: Sequence[np.ndarray]) -> FactorDesign:
        codes = self.factors[-1].values if self.factors else np.zeros(self.rows, dtype=int)
        sizes = [*(term.shape[1] for term in terms), int(codes.max()) + 1]
        return FactorDesign(
            np.hstack(terms, dtype=float), np.repeat(range(len(sizes)), sizes), codes, sizes[-1]
        )

    def _main_effects(self) -> list[np.ndarray]:
        slopes = np.column_stack([np.ones(self.rows), *(self._scaled(c.values) for c in self.numbers)])
        return [slopes, *(self._indicators(f, self.shown[f.name]) for f in self.factors[:-1])]

    def _splines_and_interactions(self) -> Iterator[np.ndarray]:
        ranks = [rank for column in self.numbers if (rank := self._rank(column)) is not None]
        for rank in ranks:
            yield 4 * np.maximum(rank - KNOTS, 0)
        labels = [
            self._scaled(self._indicators(factor, len(factor.levels) - 1))
            for factor in self.factors
            if len(factor.levels) <= FEW_LEVELS
        ]
        slopes = [self._scaled(column.values[:, None]).clip(-3, 3) for column in self.numbers]
        # A cosine basis lets a curve differ between labels, and two numbers act together in more than a product.
        cosines = [np.sqrt(2) * np.cos(np.pi * rank * FREQUENCIES) for rank in ranks]
        pairs = chain(
            combinations([*slopes, *labels], 2),
            product(cosines, labels),
            combinations([basis[:, :3] for basis in cosines], 2),
        )
        for left, right in pairs:
            yield (left[:, :, None] * right[:, None, :]).reshape(self.rows, -1)

    def _rank(self, column: Column) -> np.ndarray | None:
        """From 0 to 1, so that a wild covariate cannot give a wild prediction. Two values have no curve."""
        values, counts = np.unique(column.values[: self.observed], return_counts=True)
        middles = (counts.cumsum() - counts / 2) / self.observed
        return np.interp(column.values[:, None], values, middles) if len(values) > 2 else None

    def _indicators(self, factor: Column, most: int) -> np.ndarray:
        return factor.values[:, None] == commonest(factor.values[: self.observed], most)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        seen = values[: self.observed]
        return (values - seen.mean(axis=0)) / seen.std(axis=0)
