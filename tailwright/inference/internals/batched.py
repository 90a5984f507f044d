"""A graph of one point as a function of many: vectorised where that is safe, and otherwise point by point."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import graph_replace
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.type import RandomType

from tailwright.inference.internals.named_dims import without_dims
from tailwright.inference.internals.numpy_ops import Call, one_thread_at_a_time
from tailwright.inference.internals.program import BoundProgram, Program, value_of
from tailwright.inference.internals.vectorising import vectorise


class Batched:
    """Every argument and every result has a first axis of points. Shared variables are the data."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self.inputs, self.outputs = without_dims(inputs, outputs)
        self.shared = [
            v
            for v in graph_inputs(self.outputs)
            if isinstance(v, SharedVariable) and not isinstance(v.type, RandomType)
        ]

    @cached_property
    def program(self) -> Program | None:
        if vectorised := vectorise(self.inputs, self.outputs):
            with suppress(Exception):  # an op that cannot be rewritten or compiled may say so by any error
                return Program(*vectorised)
        return None

    @cached_property
    def at_one_point(self) -> Call:
        """PyMC's own compilation, as a function of one point and then the data."""
        data = {v: v.type() for v in self.shared}
        outputs = graph_replace(self.outputs, data, strict=False)
        return one_thread_at_a_time(
            pm.compile(
                [*self.inputs, *data.values()],
                outputs,
                random_seed=0,
                on_unused_input="ignore",
                allow_input_downcast=True,
            )
        )

    def bind(self, data: Mapping[str, np.ndarray]) -> BoundBatched:
        return BoundBatched(self, data)


class BoundBatched:
    def __init__(self, batched: Batched, data: Mapping[str, np.ndarray]) -> None:
        self._batched = batched
        self._data = [value_of(variable, data) for variable in batched.shared]
        self._program: BoundProgram | None = None
        self._undefined: list[np.ndarray] | None = None  # NaN, in the shapes of one point's results
        if batched.program:
            with suppress(Exception):  # if the fault is the model's, PyTensor reports it on the first call
                self._program = batched.program.bind(data)

    @property
    def is_vectorised(self) -> bool:
        return self._program is not None

    @property
    def largest_array(self) -> int:
        return self._program.largest_array if self._program else 1

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        if self._program:
            with suppress(Exception):  # one point, such as an index out of range, can stop them all
                return self._with_points_axis(self._program(*inputs), len(inputs[0]))
        return self._point_by_point(inputs)

    def _with_points_axis(self, results: list[np.ndarray], count: int) -> list[np.ndarray]:
        """Results that depend on no input come without that axis."""
        for i, (result, output) in enumerate(zip(results, self._batched.outputs, strict=True)):
            if np.ndim(result) == output.ndim or len(result) != count:
                core_shape = np.shape(result)[np.ndim(result) - output.ndim :]
                results[i] = np.broadcast_to(result, (count, *core_shape))
        return results

    def _point_by_point(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """NaN where PyTensor raises an error, unless it has done so at every point: then the model is at fault."""
        function, error = self._batched.at_one_point, None
        rows: list[Any] = []
        for point in zip(*inputs, strict=True):
            try:
                with np.errstate(all="ignore"):
                    rows.append(function(*point, *self._data))
            except Exception as raised:
                rows.append(None)
                error = raised
        if error is None:
            self._program = None  # no point was to blame for its failure
        if self._undefined is None:
            if (example := next((row for row in rows if row is not None), None)) is None:
                raise error or ValueError("There are no points to evaluate.")
            self._undefined = [np.full(np.shape(result), np.nan) for result in example]
        return [np.stack(results) for results in zip(*(row or self._undefined for row in rows), strict=True)]
