"""The steps by which a formula takes a column to the scale that is modelled, and the way back."""

import ast
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tailwright.models.parts.formulas.terms import Variable

LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class Operation:
    """One of log(x), exp(x), x^number, x × number and x + number."""

    kind: str
    number: float = 1.0

    def forward(self, x: Any) -> Any:
        match self.kind:
            case "power":
                return x**self.number
            case "times":
                return x * self.number
            case "plus":
                return x + self.number
        return getattr(np, self.kind)(x)

    def backward(self, y: Any) -> Any:
        match self.kind:
            case "power":
                return np.maximum(y, 0) ** (1 / self.number)  # the model's tail may pass the least value
            case "times":
                return y / self.number
            case "plus":
                return y - self.number
        return np.exp(y) if self.kind == "log" else np.log(np.maximum(y, 0))

    def log_slope(self, x: Any) -> Any:
        match self.kind:
            case "log":
                return -np.log(x)
            case "exp":
                return x
            case "power":
                return np.log(abs(self.number) * np.abs(x) ** (self.number - 1))
        return np.log(abs(self.number)) if self.kind == "times" else 0.0


@dataclass(frozen=True)
class Transformation:
    """For log10(lead / volume), the `original` is lead / volume and the steps take its logarithm."""

    original: Variable
    steps: tuple[Operation, ...] = ()

    @classmethod
    def of(cls, variable: Variable) -> Self:
        node = variable.tree
        steps: tuple[Operation, ...] = ()
        while peeled := _peel(node):
            node, steps = peeled[0], (*peeled[1], *steps)
        text = node.id if isinstance(node, ast.Name) else ast.unparse(node) if steps else variable.text
        return cls(Variable(text, node), steps)

    @property
    def is_log(self) -> bool:
        """Whether differences on the modelled scale are ratios on the original one."""
        kinds = [step.kind for step in self.steps if step.kind != "times"]
        return kinds[:1] == ["log"] and set(kinds[1:]) <= {"plus"}

    @property
    def is_increasing(self) -> bool:
        return sum(step.kind in ("power", "times") and step.number < 0 for step in self.steps) % 2 == 0

    def forward(self, original: Any) -> Any:
        with np.errstate(all="ignore"):
            for step in self.steps:
                original = step.forward(original)
        return original

    def backward(self, modelled: Any) -> Any:
        with np.errstate(all="ignore"):
            for step in reversed(self.steps):
                modelled = step.backward(modelled)
        return modelled

    def log_slope(self, original: np.ndarray) -> np.ndarray:
        """What turns a log density on the modelled scale into one on the original scale."""
        total = np.zeros(len(original))
        with np.errstate(all="ignore"):
            for step in self.steps:
                total, original = total + step.log_slope(original), step.forward(original)
        return total


def _peel(node: ast.expr) -> tuple[ast.expr, list[Operation]] | None:
    """The argument of the outermost operation and its steps, if it can be undone."""
    match node:
        case ast.Call(ast.Name(name), [inner]) if name in LOG_BASES:
            return inner, [Operation("log"), Operation("times", 1 / np.log(LOG_BASES[name]))]
        case ast.Call(ast.Name("log1p"), [inner]):
            return inner, [Operation("plus", 1), Operation("log")]
        case ast.Call(ast.Name("sqrt"), [inner]):
            return inner, [Operation("power", 0.5)]
        case ast.Call(ast.Name("exp"), [inner]):
            return inner, [Operation("exp")]
        case ast.Call(ast.Name("I"), [inner]):
            return inner, []
        case ast.UnaryOp(ast.USub(), inner):
            return inner, [Operation("times", -1)]
        case ast.Subscript(inner, power) if number := _number(power):
            return inner, [Operation("power", number)]
        case ast.BinOp(inner, symbol, right) if number := _number(right):
            steps = {ast.Add: ("plus", number), ast.Sub: ("plus", -number), ast.Mult: ("times", number)}
            return inner, [Operation(*steps.get(type(symbol), ("times", 1 / number)))]
        case ast.BinOp(left, symbol, inner) if number := _number(left):
            first = {ast.Sub: [Operation("times", -1)], ast.Div: [Operation("power", -1)]}.get(
                type(symbol), []
            )
            return inner, [
                *first,
                Operation("plus" if isinstance(symbol, ast.Add | ast.Sub) else "times", number),
            ]
    return None


def _number(node: ast.expr) -> float | None:
    try:
        return float(ast.literal_eval(node))
    except ValueError:
        return None
