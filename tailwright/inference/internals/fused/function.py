"""A graph compiled once, and run on any data set: for many points at a time, or for one as nutpie asks."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.graph.traversal import graph_inputs

from tailwright.inference.internals.fused.schedule import ROWS_AT_ONCE, Data, Real, Whole, Writer
from tailwright.inference.internals.fused.steps import Step
from tailwright.inference.internals.fused.translation import Translation, zeros_of
from tailwright.inference.internals.machine_code import machine_code
from tailwright.inference.internals.program import simplified, value_of

LANES = 16  # points that are evaluated side by side
CACHE_LINE = 8  # doubles
# Runs the blocks of points one after another, and returns the status of the first that fails.
MANY_POINTS = """
define i64 @run(ptr %table, ptr %input, ptr %output, i64 %blocks, i64 %input_size, i64 %output_size) {
start:
  br label %loop
loop:
  %block = phi i64 [0, %start], [%next, %loop]
  %in = phi ptr [%input, %start], [%next_in, %loop]
  %out = phi ptr [%output, %start], [%next_out, %loop]
  %status = call i64 @evaluate(ptr %table, ptr %in, ptr %out)
  %next = add i64 %block, 1
  %next_in = getelementptr double, ptr %in, i64 %input_size
  %next_out = getelementptr double, ptr %out, i64 %output_size
  %has_more = icmp slt i64 %next, %blocks
  %is_sound = icmp eq i64 %status, 0
  %goes_on = and i1 %has_more, %is_sound
  br i1 %goes_on, label %loop, label %end
end:
  ret i64 %status
}
"""


@node_rewriter([OpFromGraph])
def _inline(graph: Any, node: Apply) -> list[Variable]:
    from pytensor.compile.rewriting import inline_ofg_node

    return inline_ofg_node(node)


class Fused:
    """A function of `inputs`. The graph's shared variables are its data."""

    def __init__(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], lanes: int, caller: str, *stages: str
    ) -> None:
        """`caller` is LLVM code that calls `evaluate`, and `stages` are the rewrites that the graph still needs."""
        graph, shared = simplified(inputs, outputs, *stages)
        dfs_rewriter(_inline).rewrite(graph)
        self.lanes, self._inputs = lanes, graph.inputs[: len(inputs)]
        self._shared = dict(zip(graph.inputs[len(inputs) :], shared, strict=True))
        self._outputs = graph.outputs
        self._constants = {own: own.data for own in graph_inputs(graph.outputs) if isinstance(own, Constant)}
        translation = Translation(self._inputs, graph.outputs, lanes)
        writer = Writer(translation.inputs, translation.outputs, lanes)
        self._setup, self._table = translation.setup, writer.table
        self._engine = machine_code(f"{writer}\n{caller}")

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)

    def tables(self, data: Mapping[str, np.ndarray], shapes: Sequence[tuple[int, ...]], count: int) -> Tables:
        """`count` threads can run at once."""
        values: dict[Any, Any] = dict(zip(self._inputs, map(zeros_of, shapes), strict=True)) | self._constants
        values |= {own: value_of(given, data) for own, given in self._shared.items()}
        with np.errstate(all="ignore"):
            for call, reads, writes in self._setup:
                result = call(*[values[own] for own in reads])
                values.update(zip(writes, [result] if len(writes) == 1 else result, strict=True))
        return Tables(
            self._table, values, self.lanes, count, sum(np.size(values[own]) for own in self._outputs)
        )


class Tables:
    """What the code reads for one data set: a row for each thread, which has its own memory for results."""

    def __init__(
        self, entries: Sequence[Any], values: Mapping[Any, Any], lanes: int, count: int, outputs: int
    ) -> None:
        self.outputs = outputs
        self._arrays: list[np.ndarray] = []  # kept alive for as long as the rows point at them
        offsets: dict[Step, int] = {}
        row, size = np.zeros(len(entries), np.int64), 0
        for place, entry in enumerate(entries):
            if isinstance(entry, Real):
                row.view(float)[place] = np.asarray(entry.rule(values)).item()
            elif isinstance(entry, Whole):
                row[place] = entry.rule(values)
            elif isinstance(entry, Data):
                self._arrays.append(_laid_out(entry.rule(values), entry.dtype))
                row[place] = self._arrays[-1].ctypes.data
            elif entry in offsets:
                row[place] = offsets[entry]
            else:
                row[place] = offsets[entry] = 8 * size
                length = entry.length.rule(values) + ROWS_AT_ONCE if entry.length else 1
                size += -(-length * lanes // CACHE_LINE) * CACHE_LINE
        self._memory = np.zeros(count * size + CACHE_LINE)
        aligned = self._memory.ctypes.data + -self._memory.ctypes.data % (8 * CACHE_LINE)
        is_memory = [isinstance(entry, Step) for entry in entries]
        self.rows = row + np.outer(aligned + 8 * size * np.arange(count), is_memory)
        self.address = self.rows.ctypes.data


def _laid_out(array: np.ndarray, dtype: type | None) -> np.ndarray:
    """A loop may run a little past the end, where the last entry is repeated so that it is still a valid one."""
    if dtype is None:
        return np.array(array, order="C")
    flat = np.ravel(array)
    padding = flat[-1:] if flat.size else [0]
    return np.concatenate([flat, *[padding] * ROWS_AT_ONCE], dtype=dtype, casting="unsafe")


class ManyPoints(Fused):
    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        super().__init__(inputs, outputs, LANES, MANY_POINTS, "stabilize")
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 3)
        self._run = signature(self.address("run"))

    def __call__(self, tables: Tables, points: np.ndarray) -> np.ndarray:
        """From (parameter, point) to (result, point)."""
        size, count = points.shape
        blocks = max(-(-count // LANES), 1)
        if padding := blocks * LANES - count:
            points = np.concatenate([points, np.zeros((size, padding))], axis=1)
        given = np.ascontiguousarray(points.reshape(size, blocks, LANES).swapaxes(0, 1), float)
        results = np.empty((blocks, tables.outputs, LANES))
        addresses = tables.address, given.ctypes.data, results.ctypes.data
        if self._run(*addresses, blocks, size * LANES, tables.outputs * LANES):
            raise MemoryError("A compiled kernel failed.")
        return results.swapaxes(0, 1).reshape(tables.outputs, -1)[:, :count]
