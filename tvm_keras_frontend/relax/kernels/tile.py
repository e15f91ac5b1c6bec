"""The register tile of a matrix product, and the packing of weights for it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from tvm import tirx

from . import vector
from .builder import Kernel, splat
from .indices import Expr, Index, ceildiv, index, plain, smaller
from .machine import Machine

_CHAINS = 8
"""Independent sums that keep two multiply-add units with a latency of four cycles busy."""
UNROLL = 4
_ADDING_LANES = 10
"""Half cycles that it takes to add up the lanes of a vector."""


def fitting_lanes(machine: Machine, size: int) -> int:
    """The widest vector that is no longer than `size`."""
    return min(machine.lanes, 1 << (max(size, 1).bit_length() - 1))


@dataclass(frozen=True)
class Tiling:
    """Tiles of `rows` by `vectors` registers over a result that has `columns` columns.

    The columns are cut into panels one tile wide. Vectors that would cross the last column are
    moved back to end on it, so some columns are computed twice and none needs a mask.
    """

    columns: Index
    rows: int
    vectors: int
    lanes: int
    along: int = 1
    """Lanes along the depth. Where it is above one, `lanes` is one and the tile is a `DotTile`."""

    @classmethod
    def choose(cls, machine: Machine, columns: int) -> Tiling:
        """The tiling that needs the fewest cycles per row."""
        lanes = fitting_lanes(machine, columns)
        # The cost of an instruction. Half vectors need more of them to load and to loop.
        costs = {lanes: 1.0} | (
            {lanes // 2: 0.53} if machine.halves and lanes == machine.lanes else {}
        )

        def cycles(tiling: Tiling) -> float:
            products, loads = tiling.rows * tiling.vectors, tiling.rows + tiling.vectors
            pressure = (loads + tiling.vectors) / 4  # Weights come from L2, and cost double.
            steps = tiling.panels * (max(products, loads, _CHAINS) + pressure)
            return float(steps * costs[tiling.lanes] / tiling.rows)

        # One register for each vector of weights and one for the broadcast input; the rest sum.
        shapes = [(min((machine.registers - 1 - v) // v, 8), v) for v in (1, 2, 3, 4, 5)]
        return min((cls(columns, rows, v, n) for n in costs for rows, v in shapes), key=cycles)

    def or_dots(self, machine: Machine, depth: int, run: int) -> Tiling:
        """This, or dot products if so few columns leave most lanes idle.

        The left-hand rows must be contiguous in stretches of `run` values.
        """
        along = fitting_lanes(machine, run)
        dots = self.columns * (depth // run * ceildiv(run, along) * 2 + _ADDING_LANES)
        if self.columns >= machine.lanes // 2 or dots >= depth * self.vectors * self.panels:
            return self
        vectors = ceildiv(self.columns, ceildiv(self.columns, machine.registers // 8))
        return Tiling(self.columns, 4 if vectors > 1 else 8, vectors, 1, along)

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    @property
    def panels(self) -> Index:
        return ceildiv(self.columns, self.width)

    def column(self, panel: Index, number: int) -> Index:
        """The first column of a panel's vector `number`."""
        start = panel * self.width + number * self.lanes
        last = (self.panels - 1) * self.width + (number + 1) * self.lanes
        if isinstance(last, int) and last <= self.columns:
            return start
        return smaller(start, self.columns - self.lanes)

    def pack(self, weights: np.ndarray) -> np.ndarray:
        """Reorder `[..., depth, columns]` into `[..., panels, depth, width]`.

        For dot products the last two axes are the other way round.
        """
        if self.columns % self.width:
            starts = [self.column(p, v) for p in range(self.panels) for v in range(self.vectors)]
            weights = weights[..., np.add.outer(starts, np.arange(self.lanes)).ravel()]
        panels = weights.reshape(*weights.shape[:-1], self.panels, self.width)
        panels = panels.swapaxes(-2, -3)
        return np.ascontiguousarray(panels.swapaxes(-1, -2) if self.along > 1 else panels)


class Tile:
    """Sums held in registers. A small tile keeps several partial sums, to hide latency."""

    def __init__(
        self,
        k: Kernel,
        rows: int,
        vectors: int,
        lanes: int,
        initial: Callable[[int, int], Expr] | None = None,
    ) -> None:
        """The sums start at `initial(row, vector)`, or at zero."""
        self._k, self._rows, self._vectors, self._lanes = k, rows, vectors, lanes
        copies = min(UNROLL, max(1, _CHAINS // (rows * vectors)))

        def start(copy: int, row: int, number: int) -> Expr:
            return initial(row, number) if initial and not copy else k.number(0.0, lanes)

        self._sums = [
            [[k.register(start(copy, row, v)) for v in range(vectors)] for row in range(rows)]
            for copy in range(copies)
        ]

    def accumulate(
        self,
        depth: Index,
        left: Callable[[int, Index], Expr],
        right: Callable[[Index, int], Expr],
        each_round: Callable[[Index], None] | None = None,
        backwards: Index = 0,
    ) -> None:
        """Add the scalar `left(row, d)` times the vector `right(d, vector)`, for `d < depth`.

        `each_round(i)` runs once every `UNROLL` steps, and is the place to prefetch. The rounds
        go in reverse order if `backwards` is 1.
        """
        k = self._k

        def step(d: Index, copy: int) -> None:
            weights = [k.let(right(d, v)) for v in range(self._vectors)]
            for row, sums in enumerate(self._sums[copy % len(self._sums)]):
                value = k.let(splat(left(row, d), self._lanes))
                for weight, total in zip(weights, sums, strict=True):
                    total.set(vector.fma(value, weight, total.get()))

        # Each unrolled step costs compile time, and a large tile hides the loop without it.
        large = self._rows * self._vectors > 2 * _CHAINS
        unroll = UNROLL if each_round else max(len(self._sums), 1 if large else 2)
        rounds, rest = plain(depth // unroll), plain(depth % unroll)
        if not isinstance(rounds, int) or rounds:
            with k.loop(k.hidden(rounds)) as i:
                if each_round:
                    each_round(i)
                at = i + backwards * (rounds - 1 - 2 * i)
                for u in range(unroll):
                    step(at * unroll + u, u)
        if not isinstance(rest, int) or rest:
            with k.loop(rest) as i:
                step(rounds * unroll + i, 0)

    def result(self, row: int, number: int) -> Expr:
        """The sum for vector `number` of a row."""
        first, *others = (copy[row][number].get() for copy in self._sums)
        return sum(others, first)

    def results(self) -> list[list[Expr]]:
        return [[self.result(r, v) for v in range(self._vectors)] for r in range(self._rows)]


class DotTile(Tile):
    """A tile of single columns, whose operands are both vectors along the depth."""

    def accumulate(
        self,
        depth: Index,
        left: Callable[[int, Index], Expr],
        right: Callable[[Index, int], Expr],
        each_round: Callable[[Index], None] | None = None,
        backwards: Index = 0,
    ) -> None:
        k, lanes = self._k, self._lanes
        whole, rest = divmod(depth, lanes)
        super().accumulate(whole, lambda r, d: left(r, d * lanes), lambda d, v: right(d * lanes, v))
        if rest:
            # The last vector overlaps the one before. Zero times infinity must not arise there.
            new = k.let(tirx.Ramp(index(0), index(1), lanes)) >= splat(index(lanes - rest), lanes)
            super().accumulate(
                1,
                lambda r, _: vector.select(new, left(r, depth - lanes), 0.0),
                lambda _, v: vector.select(new, right(depth - lanes, v), 0.0),
            )

    def result(self, row: int, number: int) -> Expr:
        return vector.across(super().result(row, number), operator.add)
