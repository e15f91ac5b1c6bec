"""Write a TIR function from Python, with explicit loops, vectors and registers.

Example:
    k = Kernel(relax.BlockBuilder())
    x, y = k.param("x", [n, 8]), k.param("y", [n, 8])
    with k.loop(n) as i:
        y.store(i * 8, vector.tanh(x.load(i * 8, 8)))
    func = k.finish()
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx

from . import subroutines
from .indices import (
    Expr,
    Index,
    assuming,
    ceildiv,
    index,
    is_one,
    plain,
    product,
)
from .subroutines import SCHEDULED, is_buffer

PARALLEL_WORK = 1 << 17
"""Multiply-adds below which waking a second thread costs more than it saves."""


def lanes_of(value: Expr) -> int:
    return int(value.ty.dtype.lanes)


def scalar_type(value: Expr) -> str:
    return str(value.ty.dtype).partition("x")[0]


def vector_type(dtype: str, lanes: int) -> str:
    return dtype if lanes == 1 else f"{dtype}x{lanes}"


def splat(value: Expr | float, lanes: int, dtype: str = "float32") -> Expr:
    """A scalar in every lane. A Python number becomes a `dtype`; a vector is left alone."""
    if isinstance(value, int | float):
        value = tirx.const(value, dtype)
    return value if lanes_of(value) == lanes else tirx.Broadcast(value, lanes)


def literal(x: Expr) -> float | None:
    """The number that `x` has in every lane, if it is known."""
    x = x.value if isinstance(x, tirx.Broadcast) else x
    return float(x.value) if isinstance(x, tirx.FloatImm) else None


class Array:
    """Memory, addressed by the flat number of an element."""

    def __init__(self, buffer: Expr, dtype: str) -> None:
        self.buffer, self.dtype = buffer, dtype

    def load(self, at: Index, lanes: int = 1, stride: Index = 1) -> Expr:
        """`lanes` elements from `at` on. They need no alignment."""
        value = tirx.BufferLoad(self.buffer, [_ramp(at, lanes, stride)])
        return tirx.GT(value, splat(0, lanes, "int8")) if self.dtype == "bool" else value

    def address(self, at: Index) -> Expr:
        return tirx.address_of(tirx.BufferLoad(self.buffer, [index(at)]))


class Writable(Array):
    """An array of a kernel under construction."""

    def __init__(self, kernel: Kernel, buffer: Expr, dtype: str) -> None:
        super().__init__(buffer, dtype)
        self._kernel = kernel

    def store(self, at: Index, value: Expr) -> None:
        """Write all the lanes of `value` from `at` on."""
        value = self._kernel.flatten(value)
        if self.dtype == "bool":
            value = tirx.Cast(vector_type("int8", lanes_of(value)), value)
        self._kernel.emit(tirx.BufferStore(self.buffer, value, [_ramp(at, lanes_of(value), 1)]))

    def prefetch(self, at: Index, locality: int = 3) -> None:
        """Ask for a cache line, in L1 (3) or L2 (2). `at` may be out of bounds."""
        self._kernel.emit(subroutines.prefetch(self.address(at), locality))


class Register:
    """A mutable scalar or vector that LLVM keeps in a register."""

    def __init__(self, cell: Writable, lanes: int) -> None:
        self._cell, self._lanes = cell, lanes

    def get(self) -> Expr:
        return self._cell.load(0, self._lanes)

    def set(self, value: Expr) -> None:
        self._cell.store(0, value)


def _ramp(at: Index, lanes: int, stride: Index) -> Expr:
    return index(at) if lanes == 1 else tirx.Ramp(index(at), index(stride), lanes)


def item_size(dtype: str) -> int:
    return int(ceildiv(tvm.DataType(dtype).bits, 8))


def _stored(dtype: str) -> str:
    return "int8" if dtype == "bool" else dtype


def _buffer(name: str, shape: Sequence[Index], dtype: str) -> Expr:
    """A buffer that is aligned only to its elements."""
    dims = [index(dim) for dim in shape]
    return tirx.decl_buffer(dims, dtype, name, layout=None, data_alignment=item_size(dtype))


class Kernel:
    """A TIR function under construction. Statements go into the innermost open `with`."""

    def __init__(self, module: relax.BlockBuilder, real: str = "float32") -> None:
        self.module = module
        """Where the subroutines that it calls go."""
        self.real = real
        """The dtype of its numbers and its memory, where no other is given."""
        self.params: list[Expr] = []
        self._scopes: list[list[Any]] = [[]]
        self._endings: list[list[Any]] = [[]]

    def param(self, name: str, shape: Sequence[Index], dtype: str = "") -> Writable:
        """Add a tensor to the signature. Symbolic dimensions are int64 `tirx.Var`s."""
        dtype = dtype or self.real
        buffer = _buffer(name, shape, dtype)
        flat = _buffer(f"{name}_flat", [product(shape)], _stored(dtype))
        self.params.append(buffer)
        self._scopes[0].insert(0, tirx.DeclBuffer(flat, data=buffer.data))
        return Writable(self, flat, dtype)

    def pointer(self, dtype: str = "") -> Writable:
        """Memory of any length, to be a parameter of a subroutine."""
        dtype = dtype or self.real
        return Writable(self, _buffer("memory", [1 << 40], dtype), dtype)

    def scratch(self, size: Index, dtype: str = "") -> Writable:
        """Uninitialised memory from the thread's pool, until the end of the open scope."""
        # Not an AllocBuffer, whose uses TIR's passes take seconds to analyse.
        cpu, float32 = ([tirx.const(n, "int32") for n in pair] for pair in ((1, 0), (2, 32)))
        array = self.pointer(dtype)
        length = index(size * item_size(array.dtype)).astype("uint64")
        memory = tirx.TVMBackendAllocWorkspace(*cpu, length, *float32)
        pointer = tirx.Var("memory", memory.ty)
        self.emit(tirx.Bind(pointer, memory))
        self.emit(
            tirx.DeclBuffer(array.buffer, data=tirx.reinterpret(array.buffer.data.ty, pointer))
        )
        self._endings[-1].insert(0, tirx.Evaluate(tirx.TVMBackendFreeWorkspace(*cpu, pointer)))
        return array

    def stack(self, size: int, dtype: str = "") -> Writable:
        """Uninitialised memory on the stack."""
        # Not an AllocBuffer, which TIR's passes analyse at length and may move to the heap.
        dtype = dtype or self.real
        buffer = _buffer("stack", [size], _stored(dtype))
        words = ceildiv(size * item_size(dtype), 8)
        slot = tirx.reinterpret(buffer.data.ty, tirx.tvm_stack_alloca("shape", words))
        self.emit(tirx.DeclBuffer(buffer, data=slot))
        return Writable(self, buffer, dtype)

    def number(self, value: float | Index, lanes: int = 1) -> Expr:
        """A Python number or an index, as a `real` in every lane."""
        known = isinstance(value := plain(value), int | float)
        return splat(value if known else value.astype(self.real), lanes, self.real)

    def register(self, initial: Expr) -> Register:
        """A variable of the type of `initial`."""
        lanes = lanes_of(initial)
        register = Register(self.stack(lanes, scalar_type(initial)), lanes)
        register.set(initial)
        return register

    def let(self, value: Expr) -> Expr:
        """Evaluate `value` here, once.

        It passes through a register, which LLVM sees through and TIR's simplifier does not. That
        one expands names into their definitions, in exponential time, and assumes there is no NaN.
        """
        if isinstance(value := plain(value), int | tvm.ir.Var) or literal(value) is not None:
            return value
        lanes = lanes_of(value)
        if scalar_type(value) == "bool":
            number = self.register(tirx.Cast(vector_type("int32", lanes), value))
            return tirx.NE(number.get(), splat(0, lanes, "int32"))
        # TVM would name a comparison of named vectors that occurs twice, and then fail on it.
        if lanes > 1:
            return self.register(value).get()
        var = tirx.Var("v", value.ty)
        self.emit(tirx.Bind(var, self.register(value).get()))
        return var

    def hidden(self, count: Index) -> Index:
        """A loop's length, which LLVM cannot know. It would unroll a short loop, then reorder and
        hoist its parts until they no longer fit in registers.
        """
        if not isinstance(count, int) or count == 1:
            return count
        fence = tirx.call_llvm_pure_intrin(
            "float64", "llvm.arithmetic.fence", tirx.const(count, "float64")
        )
        return self.let(fence.astype("int64"))

    def flatten(self, value: Expr) -> Expr:
        """`value` with its `Let`s made statements, since the simplifier fails on nested ones."""
        values: dict[Expr, Expr] = {}

        def hoist(let: Expr) -> Expr:
            values[let.var] = self.let(expand(let.value))
            return expand(let.body)

        def expand(expr: Expr) -> Expr:
            rules = [(tirx.Let, hoist), (tvm.ir.Var, lambda var: values.get(var, var))]
            return tvm_ffi.structural_map(expr, rules, order="pre")

        return tvm_ffi.structural_map(value, (tirx.Let, hoist), order="pre")

    def emit(self, statement: Any) -> None:
        self._scopes[-1].append(statement)

    def call(self, subroutine: tvm.ir.GlobalVar, arguments: Sequence[Expr | Index]) -> None:
        """Call a subroutine with pointers and scalars, and pass on any error that it raises."""

        def passed(x: Expr) -> Expr:
            if isinstance(x.ty, tvm.ir.PointerType):
                return tirx.reinterpret("handle", x)
            # TIR would narrow a small index to 32 bits, and not the parameter.
            return x if isinstance(x, tirx.IntImm) else self.register(x).get()

        values, status = [passed(index(x)) for x in arguments], tirx.Var("status", "int32")
        self.emit(tirx.Bind(status, tvm.ir.Call(subroutine, values, ret_ty=status.ty)))
        with self.when(status != 0):
            self.emit(tirx.Evaluate(tirx.tvm_throw_last_error()))

    @contextmanager
    def _scope(self, wrap: Callable[[Any], Any]) -> Iterator[None]:
        self._scopes.append([])
        self._endings.append([])
        yield
        body = _sequence(self._scopes.pop() + self._endings.pop())
        self.emit(wrap(body))

    @contextmanager
    def loop(self, extent: Index, kind: tirx.ForKind = tirx.ForKind.SERIAL) -> Iterator[Index]:
        """`for i in range(extent)`."""
        if isinstance(extent := plain(extent), int) and extent == 1:
            yield 0
            return
        var = tirx.Var("i", "int64")
        with self._scope(lambda body: tirx.For(var, index(0), index(extent), kind, body)):
            yield var

    def attribute(self, key: str, value: Any = 1) -> AbstractContextManager[None]:
        """Put an `AttrStmt` around some statements."""
        return self._scope(lambda body: tirx.AttrStmt(index(0), key, value, body))

    def require(self, condition: Expr, message: str) -> None:
        """Raise a ValueError unless `condition` holds."""
        kind, text = tvm.ir.StringImm("ValueError"), tvm.ir.StringImm(message)
        # In the order that C++ takes them, whatever the Python signature says.
        self.emit(tirx.AssertStmt(condition, kind, [text]))

    @contextmanager
    def grid(self, extents: Sequence[Index]) -> Iterator[list[Index]]:
        """Nested loops, the first outermost."""
        if not extents:
            yield []
            return
        with self.loop(extents[0]) as first, self.grid(extents[1:]) as rest:
            yield [first, *rest]

    @contextmanager
    def when(self, condition: Expr | bool) -> Iterator[None]:
        """`if condition`."""
        test = tirx.const(condition, "bool") if isinstance(condition, bool) else condition
        with self._scope(lambda body: tirx.IfThenElse(test, body, None)):
            yield

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """`else`, straight after a `when`."""
        branch = self._scopes[-1].pop()
        with self._scope(lambda body: tirx.IfThenElse(branch.condition, branch.then_case, body)):
            yield

    def on_all_threads(self) -> AbstractContextManager[None]:
        """Statements that each thread runs, with its own part of any parallel loop among them."""
        return self.attribute("pragma_parallel_launch_point")

    def parallel(self, extent: Index, body: Callable[[Index], None], *, work: Index) -> None:
        """Run `body(i)` for each `i` below `extent`, on all threads if that pays.

        `work` is the cost of the whole loop in multiply-adds. Where it depends on the shapes,
        the choice is made at run time. These loops do not nest.
        """
        pays = assuming(work) >= PARALLEL_WORK
        if pays or isinstance(plain(work), int) or is_one(extent):
            with self.loop(extent, tirx.ForKind.PARALLEL if pays else tirx.ForKind.SERIAL) as i:
                body(i)
            return

        first, count = (tirx.Var(name, "int64") for name in ("first", "count"))
        with self.loop(count) as i:
            body(self.let(first + i))
        part = self._scopes[-1].pop()
        parameters = subroutines.free_variables(part)
        name = self.module.add_func(subroutines.define("part", part, parameters), "part")

        def run(values: dict[Expr, Index]) -> None:
            given = [x.data if is_buffer(x) else values.get(x, x) for x in parameters]
            self.call(name, given)

        with self.when(work < PARALLEL_WORK):
            run({first: 0, count: extent})
        with self.otherwise(), self.on_all_threads():
            # LLVM removes this loop, and leaves the range that the thread was given.
            taken, end = self.register(index(0)), self.register(index(0))
            with self.loop(extent, tirx.ForKind.PARALLEL) as i:
                taken.set(taken.get() + 1)
                end.set(index(i + 1))
            run({first: end.get() - taken.get(), count: taken.get()})

    def body(self) -> Any:
        """The statements so far."""
        return _sequence(self._scopes[0] + self._endings[0])

    def finish(self) -> tirx.PrimFunc:
        """The function, which the pipeline leaves as it is. Its tensors must not overlap."""
        attrs = tvm.ir.make_node("ir.DictAttrs", **{"tirx.noalias": True, SCHEDULED: True})
        return tirx.PrimFunc(self.params, self.body(), attrs=attrs)


def _sequence(statements: list[Any]) -> Any:
    if len(statements) > 1:
        return tirx.SeqStmt(statements)
    return statements[0] if statements else tirx.Evaluate(0)
