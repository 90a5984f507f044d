"""lme4-style formulas. They are parsed with `ast` and never evaluated as code."""

import ast
import re
from functools import lru_cache
from itertools import accumulate, product
from typing import Any

from tailwright.errors import FormulaError
from tailwright.models.parts.formulas.bases import FEWEST_KNOTS
from tailwright.models.parts.formulas.terms import (
    FACTORS,
    MATHS,
    PI,
    STANDARDISERS,
    Formula,
    Grouping,
    Smooth,
    Term,
    Variable,
)

MAX_LENGTH, MAX_TERMS = 2000, 500
MOST_KNOTS, MOST_ORDERS = 100, 10
# Calls that are whole terms or responses, with an example of each.
WHOLE = {
    "s": "y ~ s(x), or s(x, by = f)",
    "offset": "y ~ x + offset(log(area))",
    "cbind": "cbind(k, n - k) ~ x",
}
# Calls that give several columns, with the options that they take.
BASES = {"poly": ("degree",), "season": ("k", "period")}

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
TOKEN = re.compile(
    rf"""`(?P<quoted>[^`]+)` | (?P<name>[^\W\d][\w.]*(?:\ +\w[\w.]*)*) | (?:\^|\*\*)\s*(?P<power>-?{NUMBER})
    | (?P<kept>"[^"]*"|'[^']*'|{NUMBER}) | (?P<symbol>\|\||\S)""",
    re.VERBOSE,
)
# Python operators with the precedence that these have in a formula.
SYMBOLS = {":": "**", "||": "^", **{symbol: symbol for symbol in "+-*/()|,=~"}}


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
        self.extras: list[
            Grouping | Smooth | Variable
        ] = []  # all but the plain terms; a variable is an offset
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
        response, failures = self._response(ast.parse(left, mode="eval").body) if left else (None, None)
        if response and response.function in (*FACTORS, *BASES):
            raise FormulaError("The response must be one number for each row, not a factor.")
        if not groups and set(right) & set("|^"):
            raise FormulaError("This regression has no group effects. Write factor(g) in place of (1 | g).")
        depths = accumulate((symbol == "(") - (symbol == ")") for symbol in right)
        if any(symbol in "|^" and not depth for symbol, depth in zip(right, depths, strict=True)):
            raise FormulaError(
                "A | must be inside parentheses, as in (1 | plot). Predictors of the precision have their own option."
            )
        terms = tuple(sorted(self._add([()], ast.parse(right, mode="eval").body), key=len))
        groupings, smooths, offsets = self._extras(Grouping), self._extras(Smooth), self._extras(Variable)
        if not groups and (smooths or offsets or failures):
            raise FormulaError(
                "This regression takes no s(), offset() or cbind(). For a curve, write poly(x, 3)."
            )
        if len({smooth.variable for smooth in smooths}) < len(smooths):
            raise FormulaError(
                "A variable has two smooths. For a curve in each level, write only s(x, by = f)."
            )
        effects = [(frozenset(term), frozenset(g.factor)) for g in groupings for term in g.terms]
        if len(set(effects)) < len(effects):
            raise FormulaError("A group effect appears twice. To add only a slope, write (0 + x | group).")
        if not terms:
            raise FormulaError("The formula needs an intercept or a predictor outside the group terms.")
        return Formula(response, terms, groupings, smooths, offsets, failures)

    def _extras[T](self, kind: type[T]) -> tuple[T, ...]:
        return tuple(extra for extra in self.extras if isinstance(extra, kind))

    def _called(self, node: ast.expr) -> str:
        is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        return self._restore(node.func.id) if is_call else ""  # type: ignore[attr-defined]

    def _response(self, node: Any) -> tuple[Variable, Variable | None]:
        if self._called(node) != "cbind":
            return self._variable(node), None
        if len(node.args) != 2 or node.keywords:
            raise FormulaError(f"cbind() takes the successes and the failures, as in {WHOLE['cbind']}.")
        return self._variable(node.args[0]), self._variable(node.args[1])

    def _options(self, call: ast.Call, name: str, allowed: tuple[str, ...]) -> dict[str, ast.expr]:
        """The arguments after the first, by name."""
        named = {self._restore(keyword.arg or ""): keyword.value for keyword in call.keywords}
        if not 1 <= len(call.args) <= 1 + len(allowed) or not set(named) <= set(
            allowed[len(call.args) - 1 :]
        ):
            raise FormulaError(f"{name}() takes one variable, and then {' and '.join(allowed)}.")
        return dict(zip(allowed, call.args[1:], strict=False)) | named

    def _smooth(self, call: ast.Call) -> list[Term]:
        """Note its bends, and return its straight part."""
        if len(call.args) > 1:
            raise FormulaError(
                "s() takes one variable, as in s(x, by = f, k = 10). For two, write s(x) + s(z)."
            )
        options = self._options(call, "s", ("by", "k"))
        variable, by = self._variable(call.args[0]), self._expand(options["by"]) if "by" in options else [()]
        if variable.function in (*FACTORS, *BASES) or len(by) > 1:
            raise FormulaError(f"s() takes a number and perhaps a factor, as in {WHOLE['s']}.")
        knots = (
            _whole_number(options["k"], "The k of s()", FEWEST_KNOTS, MOST_KNOTS) if "k" in options else None
        )
        self.extras.append(Smooth(variable, by[0], knots))
        return [term for term in (by[0], (*by[0], variable)) if term]

    def _plain(self, terms: list[Term], node: ast.expr) -> list[Term]:
        """As `_add`, where there is no place for a grouping, a smooth or an offset."""
        known, terms = len(self.extras), self._add(terms, node)
        if any(isinstance(extra, Grouping) for extra in self.extras[known:]):
            raise SyntaxError
        if self.extras[known:]:
            raise _misplaced("s" if isinstance(self.extras[known], Smooth) else "offset")
        return terms

    def _add(self, terms: list[Term], node: ast.expr) -> list[Term]:
        """Apply a sum to `terms` from left to right, so that `- 1` and `+ 0` can remove the intercept."""
        match node:
            case ast.BinOp(left, ast.Add(), right):
                return self._add(self._add(terms, left), right)
            case ast.BinOp(left, ast.Sub(), right):
                return self._add(self._add(terms, left), ast.UnaryOp(ast.USub(), right))
            case ast.UnaryOp(ast.USub(), operand):
                removed = self._plain([], operand)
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
                varying = tuple(sorted(self._plain([()], left), key=len))
                sets = [varying] if isinstance(bar, ast.BitOr) else [(term,) for term in varying]
                factors = self._expand(right)
                plain = (isinstance(v.tree, ast.Name) or v.is_factor_call for f in factors for v in f)
                if not (varying and all(factors) and all(plain)):
                    raise SyntaxError
                self.extras += [Grouping(chosen, factor) for factor in factors for chosen in sets]
                return terms
            case ast.Call() if self._called(node) == "s":
                return _distinct([*terms, *self._smooth(node)])
            case ast.Call(_, [argument], []) if self._called(node) == "offset":
                self.extras.append(self._variable(argument))
                return terms
        return _distinct([*terms, *self._expand(node)])

    def _expand(self, node: ast.expr) -> list[Term]:
        match node:
            case ast.Constant(1):
                return [()]
            case ast.BinOp(_, ast.Add() | ast.Sub(), _):
                return self._plain([], node)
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
            case ast.Call(ast.Name() as function):
                function.id = self._restore(function.id).removeprefix("np.").removeprefix("as.")
                self._check_call(node, function.id, outermost)
            case _:
                raise SyntaxError

    def _check_call(self, call: ast.Call, name: str, outermost: bool) -> None:
        if name in WHOLE:
            raise _misplaced(name)
        if name not in (allowed := (*MATHS, *STANDARDISERS, *FACTORS, *BASES, *WHOLE)):
            raise FormulaError(
                f"The formula calls {name}(), and only these are allowed: {', '.join(allowed)}. "
                "Work it out as a column instead; if it is part of a column's name, put the name in backticks."
            )
        is_factor = name in FACTORS
        if name in BASES:
            options = self._options(call, name, BASES[name])
            count = options.get(BASES[name][0], ast.Constant(1 if name == "season" else None))
            _whole_number(count, f"The {BASES[name][0]} of {name}()", 1, MOST_ORDERS)
            period = options.get("period", ast.Constant(0))
            if "period" in options and not (isinstance(period, ast.Constant) and _is_positive(period.value)):
                raise FormulaError("The period of season() must be a positive number.")
            call.args, call.keywords = [call.args[0], count, period], []
        else:
            keywords = call.keywords
            plain = all(
                self._restore(k.arg or "") == "ref" and isinstance(k.value, ast.Constant) for k in keywords
            )
            if len(call.args) != 1 or not plain or (keywords and not is_factor):
                raise FormulaError(f"{name}() takes one argument{' and ref=' if is_factor else ''}.")
        if name in BASES and not outermost:
            raise FormulaError(f"{name}() cannot be part of a calculation.")
        if is_factor and not (outermost and isinstance(call.args[0], ast.Name)):
            raise FormulaError(f"{name}() takes a column, and cannot be part of a calculation.")
        self._check(call.args[0])
        for inner in ast.walk(call.args[0]) if name in ("sin", "cos") else ():
            if isinstance(inner, ast.Name) and inner.id in ("pi", "np.pi"):
                inner.id = PI


def _misplaced(name: str) -> FormulaError:
    return FormulaError(f"{name}() must stand by itself, as in {WHOLE[name]}.")


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and value > 0


def _whole_number(node: ast.expr, what: str, least: int, most: int) -> int:
    if not (isinstance(node, ast.Constant) and isinstance(node.value, int) and least <= node.value <= most):
        raise FormulaError(f"{what} must be a whole number from {least} to {most}.")
    return node.value


def _cross(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct([tuple(dict.fromkeys(a + b)) for b, a in product(right, left)])


def _distinct(terms: list[Term]) -> list[Term]:
    first: dict[frozenset[Variable], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    if len(first) > MAX_TERMS:
        raise FormulaError(f"The formula expands to more than {MAX_TERMS} terms.")
    return list(first.values())
