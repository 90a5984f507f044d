"""lme4-style formulas. They are parsed with `ast` and never evaluated as code."""

import ast
import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, product

from tailwright.errors import FormulaError

MATHS = ("I", "log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
STANDARDISERS = ("scale", "center")
FACTORS = ("factor", "C")
MAX_LENGTH, MAX_TERMS = 2000, 500

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
TOKEN = re.compile(
    rf"""`(?P<quoted>[^`]+)` | (?P<name>[^\W\d][\w.]*(?:\ +\w[\w.]*)*) | (?:\^|\*\*)\s*(?P<power>-?{NUMBER})
    | (?P<kept>"[^"]*"|'[^']*'|{NUMBER}) | (?P<symbol>\|\||\S)""",
    re.VERBOSE,
)
# Python operators with the precedence that these have in a formula.
SYMBOLS = {":": "**", "||": "^", **{symbol: symbol for symbol in "+-*/()|,=~"}}


@dataclass(frozen=True)
class Variable:
    """A column, or a calculation on columns."""

    text: str
    tree: ast.expr = field(compare=False)

    @property
    def columns(self) -> list[str]:
        called = {id(node.func) for node in ast.walk(self.tree) if isinstance(node, ast.Call)}
        return [
            node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name) and id(node) not in called
        ]

    @property
    def is_factor_call(self) -> bool:
        return isinstance(self.tree, ast.Call) and ast.unparse(self.tree.func) in FACTORS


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
class Formula:
    response: Variable | None
    terms: tuple[Term, ...]
    groupings: tuple[Grouping, ...]

    @property
    def predictors(self) -> list[Variable]:
        terms = [*self.terms, *(term for grouping in self.groupings for term in grouping.terms)]
        return list(dict.fromkeys(variable for term in terms for variable in term))

    def without_group_slopes(self) -> Formula:
        factors = dict.fromkeys(grouping.factor for grouping in self.groupings if () in grouping.terms)
        return Formula(None, self.terms, tuple(Grouping(((),), factor) for factor in factors))

    def __str__(self) -> str:
        """The right-hand side, expanded."""

        def written(terms: tuple[Term, ...]) -> str:
            return " + ".join(["1" if () in terms else "0", *(term_name(term) for term in terms if term)])

        return " + ".join(
            [written(self.terms), *(f"({written(g.terms)} | {term_name(g.factor)})" for g in self.groupings)]
        )

    @property
    def group_columns(self) -> list[str]:
        return list(
            dict.fromkeys(c for grouping in self.groupings for v in grouping.factor for c in v.columns)
        )


@lru_cache(maxsize=256)
def parse_formula(text: str, groups: bool = True) -> Formula:
    """Parse ``y ~ terms``, ``~ terms`` or just ``terms``. `groups` says whether the model has group effects."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"A formula may have up to {MAX_LENGTH:,} characters.")
    try:
        return _Parser(text).formula(groups)
    except SyntaxError, RecursionError, MemoryError:
        example = "cover ~ grass + (1 | plot)" if groups else "y ~ x1 + x2"
        raise FormulaError(
            f'Cannot read the formula {text!r}. It should look like "{example}", '
            "with backticks around any name that holds punctuation, as in `cover (%)`."
        ) from None


class _Parser:
    def __init__(self, text: str) -> None:
        self.names: list[str] = []
        self.groupings: list[Grouping] = []
        self.sides = TOKEN.sub(self._translate, " ".join(text.split("\n"))).split("~")

    def _translate(self, token: re.Match[str]) -> str:
        if name := token["quoted"] or token["name"]:
            self.names.append(name)
            return f"_{len(self.names) - 1}_"
        if token["symbol"] and token["symbol"] not in SYMBOLS:
            raise SyntaxError
        # A subscript binds tighter than any operator, as a power should.
        return f"[{token['power']}]" if token["power"] else token["kept"] or SYMBOLS[token["symbol"]]

    def _restore(self, text: str) -> str:
        return re.sub(r"_(\d+)_", lambda match: self.names[int(match[1])], text)

    def formula(self, groups: bool) -> Formula:
        if len(self.sides) > 2:
            raise SyntaxError
        left, right = (side.strip() for side in ["", *self.sides][-2:])
        response = self._variable(ast.parse(left, mode="eval").body) if left else None
        if response and response.is_factor_call:
            raise FormulaError("The response must be a number, not a factor.")
        if not groups and set(right) & set("|^"):
            raise FormulaError("This regression has no group effects. Write factor(g) in place of (1 | g).")
        depths = accumulate((symbol == "(") - (symbol == ")") for symbol in right)
        if any(symbol in "|^" and not depth for symbol, depth in zip(right, depths, strict=True)):
            raise FormulaError(
                "A | must be inside parentheses, as in (1 | plot). Predictors of the precision have their own option."
            )
        terms = self._with_intercept(ast.parse(right, mode="eval").body)
        effects = [(frozenset(term), frozenset(g.factor)) for g in self.groupings for term in g.terms]
        if len(set(effects)) < len(effects):
            raise FormulaError("A group effect appears twice. To add only a slope, write (0 + x | group).")
        if not terms:
            raise FormulaError("The formula needs an intercept or a predictor outside the group terms.")
        return Formula(response, terms, tuple(self.groupings))

    def _with_intercept(self, node: ast.expr) -> tuple[Term, ...]:
        return tuple(sorted(self._add([()], node), key=len))

    def _add(self, terms: list[Term], node: ast.expr) -> list[Term]:
        """Apply a sum to `terms` from left to right, so that `- 1` and `+ 0` can remove the intercept."""
        match node:
            case ast.BinOp(left, ast.Add(), right):
                return self._add(self._add(terms, left), right)
            case ast.BinOp(left, ast.Sub(), right):
                return self._add(self._add(terms, left), ast.UnaryOp(ast.USub(), right))
            case ast.UnaryOp(ast.USub(), operand):
                removed = self._add([], operand)
                unwanted = set(map(frozenset, removed))
                if not removed or not (unwanted & {frozenset(), *map(frozenset, terms)}):
                    raise FormulaError(
                        f"The formula subtracts {self._restore(ast.unparse(operand))}, which is not a term before it. "
                        "Put arithmetic inside I(), and a name that holds a hyphen in backticks."
                    )
                return [term for term in terms if frozenset(term) not in unwanted]
            case ast.Constant(0):
                return [term for term in terms if term]
            case ast.BinOp(left, ast.BitOr() | ast.BitXor() as bar, right):
                varying = self._with_intercept(left)
                sets = [varying] if isinstance(bar, ast.BitOr) else [(term,) for term in varying]
                factors = self._expand(right)
                plain = (isinstance(v.tree, ast.Name) or v.is_factor_call for f in factors for v in f)
                if not (varying and all(factors) and all(plain)):
                    raise SyntaxError
                self.groupings += [Grouping(chosen, factor) for factor in factors for chosen in sets]
                return terms
        return _distinct([*terms, *self._expand(node)])

    def _expand(self, node: ast.expr) -> list[Term]:
        match node:
            case ast.Constant(1):
                return [()]
            case ast.BinOp(_, ast.Add() | ast.Sub(), _):
                known = len(self.groupings)
                terms = self._add([], node)
                if len(self.groupings) > known:
                    raise SyntaxError
                return terms
            case ast.BinOp(left, ast.Pow(), right):
                return _cross(self._expand(left), self._expand(right))
            case ast.BinOp(left, ast.Mult(), right):
                return _cross([(), *self._expand(left)], [(), *self._expand(right)])[1:]
            case ast.BinOp(left, ast.Div(), right):
                outer = self._expand(left)
                return _distinct([*outer, *_cross([sum(outer, ())], self._expand(right))])
            case ast.Subscript(value, ast.Constant(int(order))) if (
                isinstance(value, ast.BinOp) and 0 < order < 10
            ):
                terms = base = self._expand(value)
                for _ in range(order - 1):
                    terms = _distinct([term for first in terms for term in _cross([first], base)])
                return terms
            case ast.Subscript():
                raise FormulaError("Write a power of a column inside I(), as in I(x^2).")
            case ast.Name() | ast.Call():
                return [(self._variable(node),)]
        raise SyntaxError

    def _variable(self, tree: ast.expr) -> Variable:
        text = self._restore(re.sub(r"\[(.+?)\]", r"^\1", ast.unparse(tree)))
        self._check(tree, outermost=True)
        if not (variable := Variable(text, tree)).columns:
            raise SyntaxError
        if text == "Intercept":
            raise FormulaError("A column cannot be called Intercept. Rename it.")
        return variable

    def _check(self, node: ast.expr, outermost: bool = False) -> None:
        """Allow only arithmetic and the listed functions, and put the real names back."""
        match node:
            case ast.Name():
                node.id = self._restore(node.id)
            case ast.Constant(int() | float()):
                pass
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right) | ast.Subscript(
                left, right
            ):
                self._check(left)
                self._check(right)
            case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
                self._check(operand)
            case ast.Call(ast.Name() as function, arguments, keywords):
                function.id = self._restore(function.id).removeprefix("np.").removeprefix("as.")
                if function.id not in (*MATHS, *STANDARDISERS, *FACTORS):
                    raise FormulaError(
                        f"The formula calls {function.id}(), and only these are allowed: "
                        f"{', '.join((*MATHS, *STANDARDISERS, *FACTORS))}. Work it out as a column instead; "
                        "if it is part of a column's name, put the name in backticks."
                    )
                is_factor = function.id in FACTORS
                plain = all(
                    self._restore(k.arg or "") == "ref" and isinstance(k.value, ast.Constant)
                    for k in keywords
                )
                if len(arguments) != 1 or not plain or (keywords and not is_factor):
                    keyword = " and ref=" if is_factor else ""
                    raise FormulaError(f"{function.id}() takes one argument{keyword}.")
                if is_factor and not (outermost and isinstance(arguments[0], ast.Name)):
                    raise FormulaError(
                        f"{function.id}() takes a column, and cannot be part of a calculation."
                    )
                self._check(arguments[0])
            case _:
                raise SyntaxError


def _cross(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct([tuple(dict.fromkeys(a + b)) for b, a in product(right, left)])


def _distinct(terms: list[Term]) -> list[Term]:
    first: dict[frozenset[Variable], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    if len(first) > MAX_TERMS:
        raise FormulaError(f"The formula expands to more than {MAX_TERMS} terms.")
    return list(first.values())
