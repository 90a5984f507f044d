"""The few kinds of step from which a compiled graph is made.

A step's result is one number or a flat array. The code holds no length, index or datum: it reads each from a table,
which a `Rule` fills in for each data set. So one compilation serves data of any size.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tailwright.inference.internals.fused import special
from tailwright.inference.internals.fused.code import WHOLE, Mutable, Number
from tailwright.inference.internals.fused.elementwise import Arithmetic

if TYPE_CHECKING:
    from tailwright.inference.internals.fused.schedule import Writer

# A rule is given each variable's value or, if that depends on the point, zeros of its shape.
type Rule[T] = Callable[[Mapping[Any, Any]], T]

PARTIAL_SUMS = 4  # in a product with a matrix, so that each addition need not wait for the last


class UnsupportedError(Exception):
    """The graph, or these data, must be left to a more general compiler."""


@dataclass(eq=False)
class Length:
    """Steps that are known to have the same length can share a loop."""

    rule: Rule[int]
    same_as: Length | None = None

    @property
    def shared(self) -> Length:
        while self.same_as and self.same_as.same_as:
            self.same_as = self.same_as.same_as
        return self.same_as or self

    def join(self, other: Length) -> None:
        if self.shared is not other.shared:
            self.shared.same_as = other.shared


@dataclass(eq=False)
class Step:
    length: Length | None  # None for one number
    # What it reads at its own place in a loop, and what must be complete in memory before it starts.
    aligned: Sequence[Step] = field(default=(), kw_only=True)
    complete: Sequence[Step] = field(default=(), kw_only=True)

    fills_memory: ClassVar[bool] = (
        False  # whether it writes its whole result by itself, outside any shared loop
    )

    @property
    def loop(self) -> Length | None:
        """That of the loop in which it runs."""
        return self.length and self.length.shared

    def entry(self, writer: Writer) -> Number:
        """Write the code for its entry at the loop's present place."""
        raise NotImplementedError

    def fill(self, writer: Writer) -> None:
        """Write the code of a step that `fills_memory`."""


@dataclass(eq=False)
class Fixed(Step):
    """Data, and what follows from them alone."""

    rule: Rule[np.ndarray]
    known: float | None = None  # if it is the same for every data set


@dataclass(eq=False)
class Filled(Step):
    """An input, or a result of the `Call` that must be complete before it."""

    fills_memory = True


@dataclass(eq=False)
class Map(Step):
    arithmetic: Arithmetic

    def entry(self, writer: Writer) -> Number:
        return self.arithmetic(*map(writer.value, self.aligned))


@dataclass(eq=False)
class Gather(Step):
    """Entries of an array: for any op that only moves them."""

    places: Rule[np.ndarray]

    def entry(self, writer: Writer) -> Number:
        source, indices = writer.memory(self.complete[0]), writer.data(self.places, np.int64)
        places = [writer.code.load(indices, writer.place + i, kind=WHOLE) for i in range(writer.stride)]
        entries = [writer.read(source, place) for place in places]
        return writer.code.side_by_side(entries) if writer.stride > 1 else entries[0]


@dataclass(eq=False)
class Product(Step):
    """A fixed matrix times a vector."""

    matrix: Rule[np.ndarray]

    def entry(self, writer: Writer) -> Number:
        code, [vector], stride = writer.code, self.complete, writer.stride
        count, source = writer.count(vector.length), writer.memory(vector)
        rows = code.offset(writer.data(partial(self._interleaved, stride)), writer.place * count)
        sums = [Mutable(code.constant(0, width=writer.width)) for _ in range(PARTIAL_SUMS)]

        def add(total: Mutable, column: Number) -> None:
            total.set(total.get() + code.load(rows, column * stride, stride) * writer.read(source, column))

        most = (count >> 2) * PARTIAL_SUMS
        with code.loop(0, most, PARTIAL_SUMS) as column:
            for i, total in enumerate(sums):
                add(total, column + i)
        with code.loop(most, count, 1) as column:
            add(sums[0], column)
        return reduce(Number.__add__, (total.get() for total in sums))

    def _interleaved(self, stride: int, values: Mapping[Any, Any]) -> np.ndarray:
        """The rows that a pass of the loop needs lie side by side."""
        matrix = self.matrix(values)
        padded = np.pad(matrix, [(0, -len(matrix) % stride), (0, 0)])
        return padded.reshape(len(padded) // stride, stride, matrix.shape[1]).swapaxes(1, 2)


@dataclass(eq=False)
class Total(Step):
    """The sum of a whole array, or another such reduction."""

    combine: Arithmetic
    identity: float

    @property
    def loop(self) -> Length | None:
        return self.aligned[0].loop

    def start(self, writer: Writer) -> list[Mutable]:
        """The variables that it keeps while the loop runs."""
        return [Mutable(writer.code.constant(self.identity, width=writer.width))]

    def take(self, term: Number, kept: Sequence[Mutable]) -> None:
        kept[0].set(self.combine(kept[0].get(), term))

    def finish(self, kept: Sequence[Mutable]) -> Number:
        return kept[0].get()


@dataclass(eq=False)
class TotalOfLogs(Total):
    """The sum of log(x), or of log(1 + x) if its `identity` is 0, as the logarithm of a running product.

    Whenever the product would leave the range in which it is exact, its logarithm is set aside and it starts afresh.
    """

    def start(self, writer: Writer) -> list[Mutable]:
        return [*super().start(writer), Mutable(writer.code.constant(0, width=writer.width))]

    def take(self, term: Number, kept: Sequence[Mutable]) -> None:
        product, set_aside = kept
        before = product.get()
        # For log(1 + x) the product less 1 is kept, so that a tiny x is not lost in rounding.
        after, lowest = (before * term, 1e-150) if self.identity else (before * term + before + term, -0.999)
        product.set(after)
        with term.code.when((((after > lowest) & (after < 1e150)) ^ 1).any()):
            set_aside.set(set_aside.get() + self._log(before) + self._log(term))
            product.set(term.code.constant(self.identity))

    def finish(self, kept: Sequence[Mutable]) -> Number:
        product, set_aside = kept
        return set_aside.get() + self._log(product.get())

    def _log(self, x: Number) -> Number:
        return special.log(x) if self.identity else special.log1p(x)


@dataclass(eq=False)
class Concatenation(Step):
    fills_memory = True

    def fill(self, writer: Writer) -> None:
        writer.copy_out(self.complete, writer.memory(self))


@dataclass(eq=False)
class Scatter(Step):
    """Combine each entry of a second array into its place in a first: for increments, and sums along an axis."""

    combine: Arithmetic
    places: Rule[np.ndarray]

    fills_memory = True

    def fill(self, writer: Writer) -> None:
        code, (start, terms) = writer.code, self.complete
        result, source, places = writer.memory(self), writer.memory(terms), writer.data(self.places, np.int64)
        writer.copy_out([start], result)
        with code.loop(0, writer.count(terms.length), 1) as number:
            place = code.load(places, number, kind=WHOLE)
            writer.write(self.combine(writer.read(result, place), writer.read(source, number)), result, place)


@dataclass(eq=False)
class Call(Step):
    """A kernel that numba compiles. It is given the address and shape of each argument, and then of each result."""

    address: int
    arrays: list[
        tuple[Step | None, Rule[np.ndarray], int]
    ]  # its step unless it is fixed, its value, its axes

    fills_memory = True

    def fill(self, writer: Writer) -> None:
        writer.call(self)
