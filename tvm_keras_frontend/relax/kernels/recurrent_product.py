"""The matrix products of a recurrent cell, for any number of rows.

Columns are ordered so that the gates of one vector of units (a *block*) are neighbours, and a
thread that owns some blocks needs no other columns. The gates of a last, partial block follow each
other with no gap. Weights are stored in *panels* of `_PANEL` vectors by the full depth. One packing
serves every batch: the fewer the rows of a tile, the more panels it covers.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tvm import relax, tirx

from . import subroutines
from .builder import Array, Kernel, Writable, splat
from .indices import Expr, Index, ceildiv, index, smaller
from .tile import Tile

_PANEL = 3
SPAN = 12
"""Vectors under a tile of one row. A tile of four rows covers a panel, with as many registers."""
_NEAR_L1 = 64 << 10
"""Weights so few that it pays to start on the part of a span that is still in L1."""


@dataclass(frozen=True)
class Layout:
    """The packed form of a matrix of `depth` rows and `gates * units` columns."""

    depth: int
    gates: int
    units: int
    lanes: int

    @property
    def blocks(self) -> int:
        return math.ceil(self.units / self.lanes)

    @property
    def vectors(self) -> int:
        return math.ceil(self.units * self.gates / self.lanes)

    @property
    def columns(self) -> int:
        """The length of a row of the result."""
        return self.vectors * self.lanes

    @property
    def shape(self) -> tuple[int, int, int]:
        return math.ceil(self.vectors / _PANEL), self.depth, _PANEL * self.lanes

    def column(self, block: Index, gate: int) -> Index:
        """Where a gate starts. A vector read from a partial block runs on, even past the row."""
        width = self.lanes
        if self.units % self.lanes:
            width = smaller(width, self.units - block * self.lanes)
        return block * self.gates * self.lanes + gate * width

    def pack(self, matrix: np.ndarray) -> np.ndarray:
        """Reorder a matrix in Keras's order, or a bias as one of depth 1, padding with zeros."""
        panels, depth, width = self.shape
        gates = matrix.reshape(depth, self.gates, self.units)
        blocks = np.split(gates, range(self.lanes, self.units, self.lanes), axis=-1)
        rows = np.hstack([block.reshape(depth, -1) for block in blocks])
        rows = np.pad(rows, [(0, 0), (0, panels * width - rows.shape[1])])
        return rows.reshape(depth, panels, width).swapaxes(0, 1)


@dataclass(frozen=True)
class Rows:
    """A row-major matrix inside an array."""

    array: Writable
    stride: Index
    start: Index = 0

    def load(self, row: Index, column: Index, lanes: int = 1) -> Expr:
        return self.array.load(self.start + row * self.stride + column, lanes)

    def address(self, row: Index, column: Index) -> Expr:
        return self.array.address(self.start + row * self.stride + column)

    def store(self, row: Index, column: Index, value: Expr) -> None:
        self.array.store(self.start + row * self.stride + column, value)


@dataclass(frozen=True)
class Product:
    """`left @ weights + bias`, for the weights of one direction."""

    k: Kernel
    layout: Layout
    weights: Writable
    bias: Array | None
    direction: Index
    zeros: Array
    """`SPAN` vectors, which stand in for a missing bias."""

    def emit(
        self,
        left: Rows,
        result: Rows,
        rows: Index,
        blocks: tuple[Index, Index],
        heights: Sequence[int],
        parity: Index = 0,
    ) -> None:
        """Compute the columns of the blocks from `blocks[0]`, where a span starts, to `blocks[1]`.

        Args:
            heights: the tiles' numbers of rows, descending, which must add up to any `rows`.
            parity: 1 to go through the weights from the end, which a previous pass left in cache.
        """
        k, layout = self.k, self.layout
        bands = []
        row: Index = 0
        for height in heights:
            tiles = k.let((rows - row) // height)
            if height > 3 and {3, 2} <= set(heights):
                # A tile of one row waits for its weights, so five rows are three and two.
                lone = tirx.all(index(tiles) > 0, tirx.EQ(index((rows - row) % height), index(1)))
                tiles = k.let(tiles - lone.astype("int64"))
            bands.append((height, row, tiles))
            row = k.let(row + tiles * height)

        first, end = (k.let(ceildiv(number, SPAN)) for number in self._vectors(blocks))
        backwards = parity if layout.depth * layout.columns <= _NEAR_L1 else 0

        def cover(
            top: Index, tiles: Index, height: int, start: Index, count: Index, vectors: int
        ) -> None:
            _, depth, width = layout.shape
            column = start * layout.lanes
            packed = self.direction * layout.shape[0] * width + column
            pointers = [
                left.address(top, 0),
                self.weights.address(packed * depth),
                self.bias.address(packed) if self.bias else self.zeros.address(0),
                result.address(top, column),
            ]
            name = k.module.add_func(
                _tiles(height, vectors, layout.lanes, k.real), f"tiles_{height}x{vectors}"
            )
            k.call(name, [*pointers, left.stride, result.stride, depth, backwards, tiles, count])

        with k.loop(end - first) as i:
            start = k.let((first + i + parity * (end - first - 1 - 2 * i)) * SPAN)
            length = k.let(smaller(layout.vectors - start, SPAN))
            for height, top, tiles in bands:
                width = max(SPAN // height // _PANEL, 1) * _PANEL
                with k.when(tiles > 0):
                    if layout.vectors >= width:
                        cover(top, tiles, height, start, length // width, width)
                    if rest := layout.vectors % width:
                        with k.when(length < SPAN):
                            cover(top, tiles, height, layout.vectors - rest, 1, rest)

    def _vectors(self, blocks: tuple[Index, Index]) -> list[Index]:
        return [smaller(block * self.layout.gates, self.layout.vectors) for block in blocks]

    def of_zeros(self, result: Rows, row: Index, blocks: tuple[Index, Index]) -> None:
        """What `emit` would store for a row of zeros."""
        lanes, (first, end) = self.layout.lanes, self._vectors(blocks)
        panels, _, width = self.layout.shape
        with self.k.loop(end - first) as i:
            column = (first + i) * lanes
            at = self.direction * panels * width + column
            result.store(
                row, column, self.bias.load(at, lanes) if self.bias else self.zeros.load(0, lanes)
            )


@functools.cache
def _tiles(height: int, vectors: int, lanes: int, dtype: str) -> tirx.PrimFunc:
    """A subroutine for a grid of tiles of any depth, which all the layers of a model share."""
    k, width = Kernel(relax.BlockBuilder(), dtype), _PANEL * lanes
    left, weights, bias, result = arrays = [k.pointer() for _ in range(4)]
    sizes = [tirx.Var("size", "int64") for _ in range(6)]
    left_stride, result_stride, depth, backwards, down, across = sizes

    with k.grid([across, down]) as (i, j):
        column, top = k.let(i * vectors * lanes), k.let(j * height)

        def weight(number: int, d: Index) -> Expr:
            line = number // _PANEL * depth + d
            return weights.load(column * depth + line * width + number % _PANEL * lanes, lanes)

        def value(row: int, d: Index) -> Expr:
            return splat(left.load((top + row) * left_stride + d), lanes)

        def initial(number: int) -> Expr:
            return bias.load(column + number * lanes, lanes)

        # A tile holds its second operand in registers, so that must be the shorter one.
        wide = vectors > _PANEL
        if wide:
            tile = Tile(k, vectors, height, lanes, lambda number, _: initial(number))
            tile.accumulate(depth, weight, lambda d, row: value(row, d), backwards=backwards)
        else:
            tile = Tile(k, height, vectors, lanes, lambda _, number: initial(number))
            tile.accumulate(depth, value, lambda d, number: weight(number, d))
        for row, number in np.ndindex(height, vectors):
            total = tile.result(number, row) if wide else tile.result(row, number)
            result.store((top + row) * result_stride + column + number * lanes, total)
    return subroutines.define("tiles", k.body(), [*(x.buffer for x in arrays), *sizes])
