"""A kernel under construction, with the elementwise operators that follow its main loop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from tvm import tirx

from . import nodes
from .builder import Array, Kernel, Writable, lanes_of, splat
from .functions import FUNCTIONS, cast
from .fusion import Group
from .indices import Expr, Index, assuming, ceildiv, plain, smaller, unravel
from .machine import Machine
from .nodes import Node
from .shapes import constant_factor, dot, is_static, is_zero, quotient, runs, same
from .tile import fitting_lanes

MEMORY_COST = 8
"""Multiply-adds that the CPU does in the time it takes to move one element."""
_INLINE_COST = 8
_PARTS = 4
_STRETCH = 2048


class Fused:
    """What a kernel's generator works with. It hands each finished vector to `store`."""

    def __init__(self, k: Kernel, group: Group, machine: Machine) -> None:
        self.k, self.machine, self.columns = k, machine, group.columns
        self.group = group
        self.inputs: dict[Node, Writable] = {}
        self._epilogue = [node for node in group.members if node.op == "apply"]
        self._outputs = {node: self.k.param("y", node.shape, node.dtype) for node in group.outputs}
        self.cost = sum(FUNCTIONS[node.attrs["function"]].cost for node in self._epilogue)

    def array(self, node: Node) -> Writable:
        """The elements of an input."""
        base = node.base
        if base not in self.inputs:
            self.inputs[base] = self.k.param("x", base.shape, base.dtype)
        return self.inputs[base]

    def constant(self, value: np.ndarray) -> Writable:
        return self.array(nodes.constant(value, self.k.real))

    def work(self, per_element: Index = 0) -> Index:
        """The cost of the kernel, for `Kernel.parallel`."""
        return plain(self.group.members[0].size * (per_element + MEMORY_COST + self.cost))

    def _operand(self, user: Node, source: Node, row: Index, column: Index, lanes: int) -> Expr:
        if source.is_constant and source.size == 1:
            number = source.value.item()
            # TIR would fold `x * 0`, which loses a NaN, and refuses `x / 0`.
            exact = number != 0 or user.attrs["function"] not in ("multiply", "divide", "nn.prelu")
            if exact and not math.isnan(number):
                return splat(number, lanes, source.dtype)
        *outer, (length, along) = runs(source.shape, source.strides, user.shape)
        sizes = [*(size for size, _ in outer), quotient(length, self.columns)] if outer else [1]
        *position, last = unravel(row, sizes)
        at = source.start + dot(position, [stride for _, stride in outer])
        if is_zero(along):
            return self.k.let(splat(self.array(source).load(at), lanes))
        at += (last * self.columns + column) * along
        return self.k.let(self.array(source).load(at, lanes, along))

    def _finish(self, row: Index, column: Index, lanes: int, values: dict[Node, Expr]) -> None:
        for node in self._epilogue:
            operands = [
                values[x.base] if x.base in values else self._operand(node, x, row, column, lanes)
                for x in node.inputs
            ]
            result = FUNCTIONS[node.attrs["function"]].build(*operands, **node.attrs["options"])
            values[node] = self.k.let(cast(result, node.dtype))
        for node, array in self._outputs.items():
            array.store(row * self.columns + column, values[node])

    def store(self, row: Index, column: Index, value: Expr) -> None:
        """Deliver the main node's elements from (`row`, `column`) on. Repeats are harmless."""
        self._finish(row, column, lanes_of(value), {self.group.members[0]: self.k.let(value)})

    def store_tile(
        self, row: Index, columns: Sequence[Index], values: Sequence[Sequence[Expr]]
    ) -> None:
        """`store` for consecutive rows, each with a vector at each of `columns`."""
        if self.cost <= _INLINE_COST or len(values) == 1:
            for i, vectors in enumerate(values):
                for column, value in zip(columns, vectors, strict=True):
                    self.store(row + i, column, value)
            return
        # A long epilogue would spill the sums anyway, and a loop compiles much faster.
        held = self.hold(values)
        with self.k.loop(len(values)) as i:
            for j, column in enumerate(columns):
                self.store(row + i, column, held(i, j))

    def prefetch(self, elements: Sequence[Index], locality: int) -> None:
        """Ask for what `store` will touch at some flat positions, unless it all fits in cache."""
        main = self.group.members[0]
        if assuming(main.size) * 4 <= self.machine.l2 // 8:
            return
        operands = {x.base: None for node in self._epilogue for x in node.inputs}
        whole = [x for x in operands if x not in self.group.members and same(x.size, main.size)]
        for array in [*map(self.array, whole), *self._outputs.values()]:
            for at in elements:
                array.prefetch(at, locality)

    def hold(self, values: Sequence[Sequence[Expr]]) -> Callable[[Index, Index], Expr]:
        """Put a table of vectors on the stack, so that a loop can look them up."""
        width, lanes = len(values[0]), lanes_of(values[0][0])
        table = self.k.stack(len(values) * width * lanes)
        for i, value in enumerate(value for vectors in values for value in vectors):
            table.store(i * lanes, value)
        return lambda i, j: table.load((i * width + j) * lanes, lanes)

    def by_width(self, size: Index, body: Callable[[int], None]) -> None:
        """`body(lanes)`, for vectors no longer than `size`."""
        by_width(self.k, self.machine, size, body)

    def vectors(self, size: Index, body: Callable[[Index, int], None]) -> None:
        """`body(start, lanes)` for vectors that cover `size` elements. The last two may overlap."""

        def cover(lanes: int) -> None:
            with self.k.loop(ceildiv(size, lanes)) as i:
                body(vector_start(i, lanes, size), lanes)

        self.by_width(size, cover)

    def side_by_side(self, body: Callable[[Index, int], None], work: Index) -> None:
        """`body(first column, lanes)` on all threads, for work that goes down the columns."""

        def cover(lanes: int) -> None:
            def task(number: Index) -> None:
                body(self.k.let(vector_start(number, lanes, self.columns)), lanes)

            self.k.parallel(ceildiv(self.columns, lanes), task, work=work)

        self.by_width(self.columns, cover)

    def stretches(
        self, rows: Index, size: Index, body: Callable[[Index, Index, int], None]
    ) -> None:
        """`body(row, start, lanes)` over rows of `size` elements, on all threads."""

        def cover(lanes: int) -> None:
            count, pieces = ceildiv(size, lanes), ceildiv(size, _STRETCH)
            step = _STRETCH // lanes

            def task(number: Index) -> None:
                row, piece = unravel(number, [rows, pieces])
                with self.k.loop(smaller(step, count - piece * step)) as i:
                    body(row, vector_start(piece * step + i, lanes, size), lanes)

            self.k.parallel(rows * pieces, task, work=self.work())

        # The parts of a longer vector hide each other's latency in a long computation.
        parts = 1 if self.cost <= _INLINE_COST else _PARTS
        while parts > 1 and constant_factor(size) < parts * self.machine.lanes:
            parts //= 2
        by_width(self.k, replace(self.machine, lanes=parts * self.machine.lanes), size, cover)

    def elementwise(self) -> None:
        """The main loop of a group that has only elementwise nodes."""
        rows = quotient(self.group.members[0].size, self.columns)
        self.stretches(rows, self.columns, lambda row, at, lanes: self._finish(row, at, lanes, {}))


def by_width(k: Kernel, machine: Machine, size: Index, body: Callable[[int], None]) -> None:
    """`body(lanes)`, for vectors no longer than `size`. A symbolic size may need two branches."""
    if is_static(size):
        body(fitting_lanes(machine, plain(size)))
    elif constant_factor(size) >= machine.lanes:
        body(machine.lanes)
    else:
        # Hidden from TVM, which may deduce that a size is zero and refuse to divide by it.
        with k.when(k.let(size) >= machine.lanes):
            body(machine.lanes)
        with k.otherwise():
            body(1)


def vector_start(number: Index, lanes: int, size: Index) -> Index:
    """Where vector `number` starts, if the last one is moved back to end at `size`."""
    if quotient(size, lanes) is not None:
        return number * lanes
    return smaller(number * lanes, size - lanes)


def inside(position: Index, size: Index) -> Expr | bool:
    """`0 <= position < size`."""
    position, size = plain(position), plain(size)
    if isinstance(position, int) and (position < 0 or isinstance(size, int)):
        return bool(0 <= position < size)
    return tirx.all(position >= 0, position < size) if not is_static(position) else size > position


def load_or(array: Array, at: Index, lanes: int, valid: Expr | bool, fill: Expr) -> Expr:
    """A load that is skipped unless `valid`."""
    if isinstance(valid, bool):
        return array.load(at, lanes) if valid else fill
    return tirx.if_then_else(valid, array.load(at, lanes), fill)
