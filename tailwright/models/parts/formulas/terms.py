"""What a formula is made of, once it has been parsed."""

import ast
from collections.abc import Collection
from dataclasses import dataclass, field, replace

MATHS = ("I", "log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
STANDARDISERS = ("scale", "center")
FACTORS = ("factor", "C")
PI = ""  # the name of that constant in a tree, which no column can have


@dataclass(frozen=True)
class Variable:
    """A column, or a calculation on columns."""

    text: str
    tree: ast.expr = field(compare=False)

    @classmethod
    def of_column(cls, name: str) -> Variable:
        return cls(name, ast.Name(name))

    @property
    def columns(self) -> list[str]:
        """From left to right."""
        return _columns(self.tree)

    @property
    def function(self) -> str:
        """The outermost one, if the variable is a call."""
        return ast.unparse(self.tree.func) if isinstance(self.tree, ast.Call) else ""

    @property
    def is_factor_call(self) -> bool:
        return self.function in FACTORS


def _columns(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [] if node.id == PI else [node.id]
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [name for child in children for name in _columns(child)]


# The product of its variables; the empty term is the intercept.
Term = tuple[Variable, ...]


def term_name(term: Term) -> str:
    return ":".join(variable.text for variable in term) or "Intercept"


def coefficient_name(term: Term) -> str:
    """The name of a term's coefficients, less their levels: factor(x) is just x."""
    return ":".join(v.columns[0] if v.is_factor_call else v.text for v in term) or "Intercept"


@dataclass(frozen=True)
class Grouping:
    """Terms whose coefficients vary, correlated, between the groups of `factor`."""

    terms: tuple[Term, ...]
    factor: Term


@dataclass(frozen=True)
class Smooth:
    """The bends of a curve in `variable`, for each level of `by`. Its straight part is among the formula's terms."""

    variable: Variable
    by: Term
    knots: int | None

    @property
    def name(self) -> str:
        return f"s({self.variable.text})"

    def __str__(self) -> str:
        by = f", by = {term_name(self.by)}" if self.by else ""
        return f"s({self.variable.text}{by}{f', k = {self.knots}' if self.knots else ''})"


@dataclass(frozen=True)
class Formula:
    response: Variable | None
    terms: tuple[Term, ...]
    groupings: tuple[Grouping, ...]
    smooths: tuple[Smooth, ...] = ()
    offsets: tuple[Variable, ...] = ()
    failures: Variable | None = None  # of cbind(response, failures)

    @property
    def predictors(self) -> list[Variable]:
        terms = [*self.terms, *(term for grouping in self.groupings for term in grouping.terms)]
        terms += [(*smooth.by, smooth.variable) for smooth in self.smooths]
        return list(dict.fromkeys(variable for term in terms for variable in term))

    @property
    def group_columns(self) -> list[str]:
        return list(
            dict.fromkeys(c for grouping in self.groupings for v in grouping.factor for c in v.columns)
        )

    def without_group_slopes(self) -> Formula:
        factors = dict.fromkeys(grouping.factor for grouping in self.groupings if () in grouping.terms)
        return Formula(None, self.terms, tuple(Grouping(((),), factor) for factor in factors), self.smooths)

    def keeping(self, names: Collection[str]) -> Formula:
        """An intercept, with only the terms, and the groupings by factors, that have these names."""
        terms = tuple(term for term in self.terms if term and term_name(term) in names)
        return Formula(None, ((), *terms), tuple(g for g in self.groupings if term_name(g.factor) in names))

    def for_each(self, factor: Variable) -> Formula:
        """With every coefficient, group effect and curve apart for each of a factor's levels."""

        def crossed(terms: tuple[Term, ...]) -> tuple[Term, ...]:
            return tuple(dict.fromkeys(tuple(dict.fromkeys((factor, *term))) for term in terms))

        return replace(
            self,
            terms=crossed(self.terms),
            groupings=tuple(replace(g, terms=crossed(g.terms)) for g in self.groupings),
            smooths=tuple(replace(s, by=crossed((s.by,))[0]) for s in self.smooths),
        )

    def __str__(self) -> str:
        """The right-hand side, expanded."""

        def written(terms: tuple[Term, ...]) -> str:
            return " + ".join(["1" if () in terms else "0", *(term_name(term) for term in terms if term)])

        offsets = (f"offset({offset.text})" for offset in self.offsets)
        groupings = (f"({written(g.terms)} | {term_name(g.factor)})" for g in self.groupings)
        return " + ".join([written(self.terms), *map(str, self.smooths), *offsets, *groupings])
