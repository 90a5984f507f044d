"""Gather steps into as few loops as their order allows, and write the function that runs them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from tailwright.inference.internals.fused.code import REAL, WHOLE, Code, Number
from tailwright.inference.internals.fused.steps import Call, Fixed, Length, Rule, Step, Total

ROWS_AT_ONCE = 4  # in a function of one point


@dataclass(frozen=True, eq=False)
class Data:
    """In the table, the address of this array. Without a dtype it is handed to a kernel as it is."""

    rule: Rule[np.ndarray]
    dtype: type | None


@dataclass(frozen=True, eq=False)
class Whole:
    """In the table, this whole number."""

    rule: Rule[int]


@dataclass(frozen=True, eq=False)
class Real:
    """In the table, this real number."""

    rule: Rule[np.ndarray]


type Entry = Data | Whole | Real | Step  # for a step, the address of the memory for its result


def _stages(steps: Sequence[Step]) -> dict[Step, int]:
    """Within a stage, single numbers are computed first, then the shared loops, then the steps that fill memory."""
    stages: dict[Step, int] = {}
    for step in steps:
        earliest = 0
        for before in (*step.aligned, *step.complete):
            is_in_order = _turn(before) < _turn(step) or _turn(before) == _turn(step) != 1
            shares_loop = _turn(before) == _turn(step) and before in step.aligned and before.length
            earliest = max(earliest, stages[before] + (not (is_in_order or shares_loop)))
        stages[step] = earliest
    return stages


def _turn(step: Step) -> int:
    if isinstance(step, Fixed):
        return -1
    return 2 if step.fills_memory else 1 if step.loop else 0


class Writer:
    """Writes `evaluate(table, input, output)`. Input and output each hold their arrays one after another.

    With several `lanes`, each entry of every array is that many points side by side. With one, loops take several rows
    at once, and so may run a little past the end of an array, where there is room for them.
    """

    def __init__(self, inputs: Sequence[Step], outputs: Sequence[Step], lanes: int) -> None:
        self.code, self.lanes = Code(), lanes
        self.table: list[Entry] = []
        self.place, self.stride = self.code.constant(0, WHOLE), 1
        self._rows: dict[Any, int] = {}  # of the table
        self._singles: dict[Step, Number] = {}
        self._entries: dict[Step, Number] = {}  # at the present loop's place

        steps = _in_order([*inputs, *outputs])
        groups: dict[tuple[int, int, Length | None], list[Step]] = defaultdict(list)
        group_of = {}
        for step, stage in _stages(steps).items():
            if step not in inputs and not isinstance(step, Fixed):
                group_of[step] = (stage, _turn(step), None if step.fills_memory else step.loop)
                groups[group_of[step]].append(step)
        self._stored = {*outputs, *(before for step in steps for before in step.complete)}
        self._stored |= {
            before
            for step in group_of
            for before in step.aligned
            if before.length and group_of.get(before) != group_of[step]
        }

        self._copy(inputs, "%input", outward=False)
        for (_, turn, length), members in sorted(groups.items(), key=lambda group: group[0][:2]):
            if length:
                self._loop(length, members)
            for step in members if turn == 0 else ():
                self._keep(step, step.entry(self))
            for step in members if turn == 2 else ():
                step.fill(self)
        self.copy_out(outputs, "%output")

    def __str__(self) -> str:
        arguments = "ptr noalias readonly %table, ptr %input, ptr %output"
        return f"define internal i64 @evaluate({arguments}) noinline {{\n{self.code}\nret i64 0\n}}"

    @property
    def width(self) -> int:
        return self.lanes * self.stride

    def _loop(self, length: Length, steps: Sequence[Step]) -> None:
        code, count, outside = self.code, self.count(length), self.place
        self.stride = ROWS_AT_ONCE if self.lanes == 1 else 1
        totals = {step: step.start(self) for step in steps if isinstance(step, Total)}
        with code.loop(0, count, self.stride) as self.place:
            for step in steps:
                if isinstance(step, Total):
                    term = self.value(step.aligned[0])
                    if self.stride > 1:
                        term = (code.positions(self.place, self.stride) < count).choose(term, step.identity)
                    step.take(term, totals[step])
                else:
                    self._keep(step, step.entry(self))
        self.place, self.stride, self._entries = outside, 1, {}
        for step, kept in totals.items():
            total = step.finish(kept)
            self._keep(step, reduce(step.combine, total.lanes()) if self.lanes == 1 else total)

    def _keep(self, step: Step, value: Number) -> None:
        (self._entries if step.length else self._singles)[step] = value
        if step in self._stored:
            self.write(value.widened(self.width), self.memory(step), self.place)

    def value(self, step: Step) -> Number:
        """Its entry at the present place."""
        if (value := self._singles.get(step) or self._entries.get(step)) is not None:
            return value
        if not isinstance(step, Fixed):
            place = self.place * self.lanes if step.length else None
            return self.code.load(self.memory(step), place, self.width if step.length else self.lanes)
        if step.known is not None:
            return self.code.constant(step.known)
        if step.length:
            return self.code.load(self.data(step.rule), self.place, self.stride)
        return self.code.load("%table", self._row(step, Real(step.rule)))

    def read(self, address: str, place: Number) -> Number:
        return self.code.load(address, place * self.lanes, self.lanes)

    def write(self, value: Number, address: str, place: Number) -> None:
        self.code.store(value.of_kind(REAL), address, place * self.lanes)

    def _row(self, key: Any, entry: Entry) -> int:
        if key not in self._rows:
            self._rows[key] = len(self.table)
            self.table.append(entry)
        return self._rows[key]

    def _address(self, row: int) -> str:
        return self.code.write(f"load ptr, ptr {self.code.offset('%table', row)}")

    def memory(self, step: Step) -> str:
        return self._address(self._row(step, step))

    def data(self, rule: Rule[np.ndarray], dtype: type = np.float64) -> str:
        return self._address(self._row(rule, Data(rule, dtype)))

    def count(self, length: Length | None) -> Number:
        if length is None:
            return self.code.constant(1, WHOLE)
        return self.code.load("%table", self._row(length.shared, Whole(length.shared.rule)), kind=WHOLE)

    def copy_out(self, steps: Sequence[Step], address: str) -> None:
        self._copy(steps, address, outward=True)

    def _copy(self, steps: Sequence[Step], address: str, outward: bool) -> None:
        for step in steps:
            size = (
                self.count(step.length) * self.lanes if step.length else self.code.constant(self.lanes, WHOLE)
            )
            target, source = (address, self.memory(step)) if outward else (self.memory(step), address)
            self.code.do(f"call void @llvm.memcpy(ptr {target}, ptr {source}, {size * 8}, i1 false)")
            address = self.code.offset(address, size)

    def call(self, call: Call) -> None:
        """A kernel that fails ends the function, which then returns 1."""
        first = len(self.table)
        self.table.append(Whole(lambda _: call.address))
        for step, rule, axes in call.arrays:
            self.table.append(step or Data(rule, None))
            self.table += [Whole(partial(_axis_length, rule, axis)) for axis in range(axes)]
        arguments = self.code.offset("%table", first + 1)
        is_done = self.code.number(f"call i64 {self._address(first)}(ptr {arguments})", WHOLE)
        with self.code.when(is_done < 1):
            self.code.do("ret i64 1")


def _axis_length(rule: Rule[np.ndarray], axis: int, values: Any) -> int:
    return np.shape(rule(values))[axis]


def _in_order(last: Sequence[Step]) -> list[Step]:
    needs: dict[Step, list[Step]] = {}
    waiting = list(last)
    while waiting:
        if (step := waiting.pop()) not in needs:
            needs[step] = [*step.aligned, *step.complete]
            waiting += needs[step]
    return list(TopologicalSorter(needs).static_order())
