"""Write a function in LLVM's language by doing arithmetic on `Number`s, and compile it."""

import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

import llvmlite.binding as llvm

type Operand = Number | float

REAL, WHOLE, TRUTH = "double", "i64", "i1"


def _operator(real: str, whole: str = "", reflected: bool = False) -> Callable[[Number, Operand], Number]:
    """The method that writes one of these instructions, whichever suits the operands."""

    def apply(self: Number, other: Operand) -> Number:
        kind = WHOLE if self.kind == WHOLE else REAL
        left, right = self.code.alike(*((other, self) if reflected else (self, other)), kind=kind)
        instruction = whole if kind == WHOLE else real
        return left.derive(f"{instruction} {left}, {right.name}", TRUTH if "cmp" in instruction else kind)

    return apply


class Number:
    """A value in the generated code or, if its `width` is above 1, that many side by side in a SIMD register."""

    def __init__(self, code: Code, name: str, kind: str, width: int, known: float | None = None) -> None:
        self.code, self.name, self.kind, self.width, self.known = code, name, kind, width, known

    def __str__(self) -> str:
        return f"{type_of(self.kind, self.width)} {self.name}"

    # "contract" lets a product and a sum become one instruction. Nothing is reordered.
    __add__ = __radd__ = _operator("fadd contract", "add")
    __mul__ = __rmul__ = _operator("fmul contract", "mul")
    __sub__, __rsub__ = _operator("fsub contract", "sub"), _operator("fsub contract", "sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", reflected=True)
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "lshr")
    __lt__, __le__ = _operator("fcmp olt", "icmp slt"), _operator("fcmp ole")
    __gt__, __ge__ = _operator("fcmp ogt"), _operator("fcmp oge")
    equals, differs = _operator("fcmp oeq"), _operator("fcmp une", "icmp ne")

    def __neg__(self) -> Number:
        return self.derive(f"fneg {self.of_kind(REAL)}", REAL)

    def __abs__(self) -> Number:
        return self.intrinsic("fabs")

    def __and__(self, other: Number) -> Number:
        return self._logic("and", other)

    def __or__(self, other: Number) -> Number:
        return self._logic("or", other)

    def __xor__(self, other: Operand) -> Number:
        return self._logic("xor", other)

    def _logic(self, instruction: str, other: Operand) -> Number:
        left, right = self.code.alike(self, other, kind=TRUTH)
        return left.derive(f"{instruction} {left}, {right.name}", TRUTH)

    def derive(self, instruction: str, kind: str) -> Number:
        return self.code.number(instruction, kind, self.width)

    def intrinsic(self, name: str) -> Number:
        return self.derive(f"call {type_of(REAL, self.width)} @llvm.{name}({self.of_kind(REAL)})", REAL)

    def reinterpreted(self) -> Number:
        """A real number's bits as a whole number, or the other way round."""
        kind = REAL if self.kind == WHOLE else WHOLE
        return self.derive(
            f"bitcast {self.of_kind(WHOLE if kind == REAL else REAL)} to {type_of(kind, self.width)}", kind
        )

    def of_kind(self, kind: str) -> Number:
        """Truth is 1 as a real number, and any real number but 0 is true."""
        if kind == self.kind:
            return self
        if kind == TRUTH:
            return self.differs(0)
        return self.derive(f"uitofp {self} to {type_of(REAL, self.width)}", REAL)

    def widened(self, width: int) -> Number:
        if width == self.width:
            return self
        vector = type_of(self.kind, width)
        first = self.code.write(f"insertelement {vector} poison, {self}, i64 0")
        spread = f"shufflevector {vector} {first}, {vector} poison, <{width} x i32> zeroinitializer"
        return self.code.number(spread, self.kind, width)

    def lanes(self) -> list[Number]:
        if self.width == 1:
            return [self]
        return [self.code.number(f"extractelement {self}, i64 {i}", self.kind) for i in range(self.width)]

    def any(self) -> Number:
        if self.width == 1:
            return self
        return self.code.number(f"call i1 @llvm.vector.reduce.or({self})", TRUTH)

    def choose(self, if_true: Operand, if_false: Operand) -> Number:
        width = max(self.width, *(getattr(own, "width", 1) for own in (if_true, if_false)))
        first, second = (own.widened(width) for own in self.code.alike(if_true, if_false))
        return first.derive(f"select {self.of_kind(TRUTH)}, {first}, {second}", REAL)


def type_of(kind: str, width: int) -> str:
    return kind if width == 1 else f"<{width} x {kind}>"


class Cell:
    """A variable of the generated function, which a loop or a branch can change."""

    def __init__(self, value: Number) -> None:
        self.code, self.kind, self.width = value.code, value.kind, value.width
        self.address = self.code.reserve(type_of(value.kind, value.width))
        self.set(value)

    def get(self) -> Number:
        return self.code.load(self.address, width=self.width, kind=self.kind)

    def set(self, value: Number) -> None:
        self.code.store(value.of_kind(self.kind).widened(self.width), self.address)


class Code:
    """The body of one function."""

    def __init__(self) -> None:
        self._cells: list[str] = []
        self._lines: list[str] = []
        self._names = count()

    def __str__(self) -> str:
        return "\n".join([*self._cells, *self._lines])

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def write(self, instruction: str) -> str:
        """Returns the name of the instruction's result."""
        name = f"%v{next(self._names)}"
        self.do(f"{name} = {instruction}")
        return name

    def number(self, instruction: str, kind: str, width: int = 1) -> Number:
        return Number(self, self.write(instruction), kind, width)

    def reserve(self, type_name: str) -> str:
        name = f"%v{next(self._names)}"
        self._cells.append(f"{name} = alloca {type_name}")
        return name

    def constant(self, value: float, kind: str = REAL, width: int = 1) -> Number:
        text = f"0x{struct.pack('>d', value).hex()}" if kind == REAL else str(int(value))
        return Number(self, text if width == 1 else f"splat ({kind} {text})", kind, width, value)

    def positions(self, first: Number, width: int) -> Number:
        """`first`, and the whole numbers that follow it."""
        steps = ", ".join(f"i64 {step}" for step in range(width))
        return first + Number(self, f"<{steps}>", WHOLE, width)

    def alike(self, *operands: Operand, kind: str = REAL) -> list[Number]:
        """Of this kind, and all as wide as the widest."""
        width = max(getattr(own, "width", 1) for own in operands)
        return [
            own.of_kind(kind).widened(width) if isinstance(own, Number) else self.constant(own, kind, width)
            for own in operands
        ]

    def offset(self, address: str, place: Operand | None) -> str:
        """Every entry in memory has eight bytes."""
        if place is None:
            return address
        return self.write(f"getelementptr double, ptr {address}, {self.alike(place, kind=WHOLE)[0]}")

    def load(self, address: str, place: Operand | None = None, width: int = 1, kind: str = REAL) -> Number:
        return self.number(
            f"load {type_of(kind, width)}, ptr {self.offset(address, place)}, align 8", kind, width
        )

    def store(self, value: Number, address: str, place: Operand | None = None) -> None:
        self.do(f"store {value}, ptr {self.offset(address, place)}, align 8")

    def side_by_side(self, lanes: list[Number]) -> Number:
        result = lanes[0].widened(len(lanes))
        for i, lane in enumerate(lanes[1:], 1):
            result = result.derive(f"insertelement {result}, {lane}, i64 {i}", result.kind)
        return result

    def _label(self) -> str:
        return f"block{next(self._names)}"

    @contextmanager
    def when(self, condition: Number, then_go_to: str = "") -> Iterator[None]:
        inside, after = self._label(), self._label()
        self.do(f"br {condition}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.do(f"br label %{then_go_to or after}\n{after}:")

    @contextmanager
    def loop(self, start: Operand, stop: Number, step: int) -> Iterator[Number]:
        counter, top = Cell(self.alike(start, kind=WHOLE)[0]), self._label()
        self.do(f"br label %{top}\n{top}:")
        place = counter.get()
        with self.when(place < stop, then_go_to=top):
            yield place
            counter.set(place + step)


def machine_code(source: str) -> llvm.ExecutionEngine:
    """For this processor or, as in numba, for the one that NUMBA_CPU_NAME names. It lives as long as the result."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    named = os.getenv("NUMBA_CPU_NAME")
    features = os.getenv("NUMBA_CPU_FEATURES", "" if named else llvm.get_host_cpu_features().flatten())
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(named or llvm.get_host_cpu_name(), features, opt=2, jit=True)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_unrolling = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine
