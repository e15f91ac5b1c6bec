"""One TIR kernel for a whole recurrent layer.

The input is projected a few steps at a time, so that the projections stay in cache. Each step is
then one product with the recurrent weights, and one pass over the gates.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from tvm import tirx

from ... import cells
from ..tags import Recurrence
from . import vector
from .builder import Kernel, Writable, splat
from .indices import Expr, Index, ceildiv, index, larger, plain, smaller
from .machine import Machine
from .recurrent_gates import GateOps, value_of
from .recurrent_product import SPAN, Layout, Product, Rows
from .recurrent_threads import MAX_ROWS, ROW_GRAIN, Share, shares

_LINE = 16
"""float32 values in a cache line."""
_BUNDLE = 4
"""The most blocks of units whose gates are computed together."""


@dataclass(frozen=True)
class Matrix:
    """Some gates of a weight matrix, which the kernel takes packed, followed by any bias."""

    weight: str
    bias: str | None
    gates: range
    layout: Layout

    def parts(self) -> list[tuple[str, Layout]]:
        bias = [(self.bias, replace(self.layout, depth=1))] if self.bias else []
        return [(self.weight, self.layout), *bias]


def matrices(spec: Recurrence, cell: cells.Cell, machine: Machine) -> list[Matrix]:
    """List a cell's products: the input's, then one or two with the recurrent kernel."""

    def matrix(weight: str, bias: str, gates: range) -> Matrix:
        layout = Layout(len(getattr(cell, weight)), len(gates), cell.units, machine.lanes)
        return Matrix(weight, bias if bias in spec.arguments else None, gates, layout)

    two_phases = cell.kind == "gru" and not cell.reset_after
    phases = [range(2), range(2, 3)] if two_phases else [range(cell.gates)]
    return [
        matrix("kernel", "bias", range(cell.gates)),
        *(matrix("recurrent_kernel", "recurrent_bias", gates) for gates in phases),
    ]


class Layer:
    """The kernel's signature: x, any mask, any initial states, the `matrices`, the results."""

    def __init__(
        self,
        k: Kernel,
        spec: Recurrence,
        cell: cells.Cell,
        machine: Machine,
        batch: Index,
        steps: Index,
    ) -> None:
        self.spec, self.cell, self.machine = spec, cell, machine
        self.batch, self.steps = batch, steps = plain(batch), plain(steps)
        self.k = k
        self.matrices = matrices(spec, cell, machine)
        self.x = k.param("x", [batch, steps, len(cell.kernel)])
        self.mask = k.param("mask", [batch, steps], "bool") if "mask" in spec.arguments else None
        self.initial = self._states("initial", spec.arguments.count("state"))
        self.weights = [
            [k.param(name, [spec.directions, *layout.shape]) for name, layout in matrix.parts()]
            for matrix in self.matrices
        ]
        positions = [batch, steps] if spec.return_sequences else [batch]
        self.y = k.param("y", [*positions, spec.directions * cell.units])
        self.final = self._states("final", spec.return_states * spec.directions * cell.state_count)

    def _states(self, name: str, count: int) -> list[Writable]:
        return [self.k.param(f"{name}{i}", [self.batch, self.cell.units]) for i in range(count)]

    def build(self) -> tirx.PrimFunc:
        """Generate the function."""
        projection, *recurrent = (matrix.layout for matrix in self.matrices)
        square = replace(projection, depth=self.cell.units)
        # What a team shares, for each sample: two copies of h, and a GRU's reset * h.
        slot = ceildiv(self.cell.units, _LINE) * _LINE
        stride = (1 + len(recurrent)) * slot + _LINE
        k, directions = self.k, self.spec.directions
        per_row = directions * (projection.depth + square.depth) * square.columns
        work = self.batch * self.steps * per_row
        if not isinstance(work, int):
            k.require(work > 0, "A recurrent layer needs at least one sample and one step")
        shared = k.scratch(directions * self.batch * stride)
        grain = SPAN // math.gcd(SPAN, *(matrix.layout.gates for matrix in self.matrices))
        with shares(k, self.machine, square, grain, directions, self.batch, work) as share:
            start = k.let((share.direction * self.batch + share.first_row) * stride)
            _Pass(self, share, lambda i: Rows(shared, stride, start + i * slot)).emit()
        return self.k.finish()


class _Pass:
    """One share's pass through the sequence."""

    def __init__(self, layer: Layer, share: Share, slot: Callable[[Index], Rows]) -> None:
        self.layer, self.share, self.slot = layer, share, slot
        self.k, self.cell, self.spec = layer.k, layer.cell, layer.spec
        self.lanes = layer.machine.lanes
        self.ops = GateOps(self.k)
        zeros = self.k.stack(SPAN * self.lanes)
        with self.k.loop(SPAN) as i:
            zeros.store(i * self.lanes, self.k.number(0.0, self.lanes))
        self.projection, *self.phases = (
            Product(self.k, matrix.layout, weights, next(iter(bias), None), share.direction, zeros)
            for matrix, (weights, *bias) in zip(layer.matrices, layer.weights, strict=True)
        )
        self.chunk_rows = smaller(layer.batch * layer.steps, MAX_ROWS)
        self.started = self.k.stack(MAX_ROWS, "int32")
        rows, layout = smaller(layer.batch, MAX_ROWS), self.projection.layout
        self.inputs = self._private(self.chunk_rows, layout.depth)
        self.projected = self._gate_rows(self.chunk_rows, [self.projection])
        self.recurrent = self._gate_rows(rows, self.phases)
        # An LSTM's c, or the update gate between a GRU's two phases.
        self.carry = self._private(rows, layout.blocks * self.lanes)

    def _private(self, rows: Index, columns: int) -> Rows:
        return Rows(self.k.scratch(rows * columns), columns)

    def _gate_rows(self, count: Index, products: Sequence[Product]) -> Rows:
        """Room for products, with zeros after each, where a stray denormal would be slow."""
        ends = [product.layout.columns for product in products]
        rows = self._private(count, max(ends) + self.lanes)
        if self.cell.units % self.lanes:
            with self.k.loop(count) as row:
                for end in ends:
                    rows.store(row, end, self.k.number(0.0, self.lanes))
        return rows

    def emit(self) -> None:
        k, share, steps = self.k, self.share, self.layer.steps
        self._initialize()
        share.meet()
        chunk = k.let(larger(self.chunk_rows // larger(share.rows, 1), 1))
        with k.loop(ceildiv(steps, chunk)) as number:
            first = k.let(number * chunk)
            count = k.let(smaller(chunk, steps - first))
            self._project(first, count, number % 2)
            with k.loop(count) as i:
                offset = i * share.rows * self.projected.stride
                self._step(k.let(first + i), replace(self.projected, start=offset))
        self._finalize()

    def _initialize(self) -> None:
        def clear(state: Rows, row: Index) -> None:
            with self._blocks() as block:
                state.store(row, block * self.lanes, self.k.number(0.0, self.lanes))

        with self.k.loop(self.share.rows) as row:
            self.started.store(row, tirx.const(0, "int32"))
            for state in self._states(0):
                clear(state, row)
            for given, state in self._pair(self.layer.initial, 0):
                self._copy(given, state, row)
            for phase in [] if self.layer.initial else self.phases:
                phase.of_zeros(self.recurrent, row, self.share.blocks)

    def _finalize(self) -> None:
        steps = self.layer.steps
        with self.k.loop(self.share.rows) as row:
            if not self.spec.return_sequences:
                self._output(row, steps - 1)
            for final, state in self._pair(self.layer.final, steps):
                self._copy(state, final, row)

    def _states(self, t: Index) -> list[Rows]:
        """Where the states are before step `t`."""
        return [self.slot(t % 2), self.carry][: self.cell.state_count]

    def _pair(self, tensors: Sequence[Writable], t: Index) -> Iterator[tuple[Rows, Rows]]:
        """Pair tensors with states, each inside a test that it belongs to this direction."""
        units, states = self.cell.units, self._states(t)
        for i, tensor in enumerate(tensors):
            with self.k.when(tirx.EQ(index(self.share.direction), index(i // len(states)))):
                yield Rows(tensor, units, self.share.first_row * units), states[i % len(states)]

    def _position(self, t: Index, backwards: bool) -> Index:
        """Where step `t` stands in a sequence that the first direction reads `backwards`."""
        flipped = (self.share.direction + backwards) % 2
        return t + flipped * (self.layer.steps - 1 - 2 * t)

    def _source(self, row: Index, t: Index) -> Index:
        first = (self.share.first_row + row) * self.layer.steps
        return first + self._position(t, self.spec.backwards)

    def _unmasked(self, row: Index, t: Index) -> Expr | bool:
        mask = self.layer.mask
        return True if mask is None else mask.load(self._source(row, t))

    def _project(self, first: Index, count: Index, parity: Index) -> None:
        k, rows, depth = self.k, self.share.rows, self.projection.layout.depth
        with k.grid([rows, count]) as (row, i):
            source, target = k.let(self._source(row, first + i) * depth), k.let(i * rows + row)
            with k.loop(depth) as d:
                self.inputs.store(target, d, self.layer.x.load(source + d))
        whole = isinstance(self.layer.batch, int) and self.layer.batch % ROW_GRAIN == 0
        heights = self._tall(self.chunk_rows) + ([] if whole else [1])
        self.projection.emit(
            self.inputs, self.projected, count * rows, self.share.blocks, heights, parity
        )

    def _tall(self, rows: Index) -> list[int]:
        """The heights of the full tiles that can occur among `rows` rows."""
        heights = [2 * ROW_GRAIN, ROW_GRAIN] if self.layer.machine.registers >= 32 else [ROW_GRAIN]
        return [height for height in heights if not isinstance(rows, int) or height <= rows]

    def _step(self, t: Index, projected: Rows) -> None:
        k, share, batch = self.k, self.share, self.layer.batch
        rests = list(range(ROW_GRAIN - 1, 0, -1))
        if isinstance(batch, int) and (batch == 1 or batch % ROW_GRAIN != 1):
            rests = [rest for rest in rests if rest == batch % ROW_GRAIN]
        heights = self._tall(batch) + rests
        rows = share.rows
        if self.layer.mask is not None:
            wanted = k.register(index(0))
            with k.loop(rows) as row, k.when(self._unmasked(row, t)):
                wanted.set(index(rows))
                self.started.store(row, tirx.const(1, "int32"))
            rows = k.let(wanted.get())

        if not self.layer.initial:  # The first product is of zeros, and `_initialize` stored it.
            rows = k.let(tirx.Select(index(t) > 0, index(rows), index(0)))

        left = self.slot(t % 2)
        for phase in self.phases:
            phase.emit(left, self.recurrent, rows, share.blocks, heights, t % 2)
            with k.loop(share.rows) as row:
                with k.when(self._unmasked(row, t)), self._bundles() as blocks:
                    self._gates(phase, t, projected, row, blocks)
                if phase is self.phases[-1]:
                    if self.layer.mask is not None:
                        with k.otherwise():
                            self._copy(self.slot(t % 2), self.slot((t + 1) % 2), row)
                    if self.spec.return_sequences:
                        self._output(row, t)
            share.meet()
            left = self.slot(2)

    @contextmanager
    def _bundles(self) -> Iterator[list[Index]]:
        """Go through the blocks a few at a time. The last bundle may repeat its last block."""
        first, end = self.share.blocks
        blocks = self.projection.layout.blocks
        # The latency of a bundle costs about as much as one more block.
        width = min(range(1, _BUNDLE + 1), key=lambda width: ceildiv(blocks, width) * (width + 1))
        with self.k.loop(ceildiv(end - first, width)) as i:
            start = self.k.let(first + i * width)
            yield [start, *(self.k.let(smaller(start + j, end - 1)) for j in range(1, width))]

    def _gates(
        self, phase: Product, t: Index, projected: Rows, row: Index, blocks: list[Index]
    ) -> None:
        """Compute some blocks as one long vector, whose parts hide each other's latency."""

        def joined(rows: Rows, columns: list[Index]) -> Expr:
            parts = [rows.load(row, column, lanes) for column in columns]
            return tirx.Shuffle(parts, list(range(lanes * len(parts)))) if parts[1:] else parts[0]

        def load(rows: Rows) -> Expr:
            return joined(rows, [block * lanes for block in blocks])

        def load_gates(rows: Rows, layout: Layout) -> list[Expr]:
            gates = range(layout.gates)
            return [joined(rows, [layout.column(b, gate) for b in blocks]) for gate in gates]

        ops, cell, lanes = self.ops, self.cell, self.lanes
        x = load_gates(projected, self.projection.layout)
        h = load_gates(self.recurrent, phase.layout)
        states = [load(state) for state in self._states(t)]
        targets = self._states(t + 1)
        if len(self.phases) == 1:
            results = cells.step(ops, cell, x, states, lambda _h, _gates: h)
        elif phase is self.phases[0]:
            update, reset = (cells.gate(ops, cell, x[i], h[i]) for i in range(2))
            results, targets = [update, ops.multiply(reset, states[0])], [self.carry, self.slot(2)]
        else:
            update = load(self.carry)
            results = [cells.gru_output(ops, cell, update, x[2] + h[0], states[0])]
        for target, result in zip(targets, [self.k.let(value_of(r)) for r in results], strict=True):
            for i, block in enumerate(blocks):
                part = tirx.Shuffle([result], list(range(i * lanes, (i + 1) * lanes)))
                target.store(row, block * lanes, part)

    def _output(self, row: Index, t: Index) -> None:
        spec, units = self.spec, self.cell.units
        width = spec.directions * units
        stride, start = width, self.share.direction * units
        if spec.return_sequences:
            stride, start = self.layer.steps * width, start + self._position(t, False) * width
        y = Rows(self.layer.y, stride, start + self.share.first_row * stride)
        keep = None
        if self.layer.mask is not None and spec.masked_output != "state":
            zero = spec.masked_output == "zero"
            keep = self.k.let(self._unmasked(row, t) if zero else self.started.load(row) > 0)
        self._copy(self.slot((t + 1) % 2), y, row, keep)

    @contextmanager
    def _blocks(self, limit: int | None = None) -> Iterator[Index]:
        first, end = self.share.blocks
        with self.k.loop((end if limit is None else smaller(end, limit)) - first) as i:
            yield first + i

    def _copy(self, source: Rows, target: Rows, row: Index, keep: Expr | None = None) -> None:
        """Copy the share's units of one row, and no padding; or zeros, unless `keep`."""

        def move(unit: Index, lanes: int) -> None:
            value = source.load(row, unit, lanes)
            if keep is not None:
                value = vector.select(splat(keep, lanes), value, 0.0)
            target.store(row, unit, value)

        whole, rest = divmod(self.cell.units, self.lanes)
        first, end = self.share.blocks
        with self._blocks(whole) as block:
            move(block * self.lanes, self.lanes)
        if rest:
            with self.k.when((end > whole) & (first < end)):
                move(whole * self.lanes, rest)
