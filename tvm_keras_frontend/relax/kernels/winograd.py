"""The kernel of a convolution by Winograd's algorithm.

The transforms mix all the inputs of a tile, so a NaN or an infinity would reach outputs that do not
depend on it: a tile whose result is not finite is computed again directly.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np
from tvm import tirx

from . import vector
from .builder import Writable, splat
from .fused import Fused, inside, load_or
from .gemm import prefetcher, row_tiles
from .indices import (
    Expr,
    Index,
    assuming,
    ceildiv,
    index,
    larger,
    plain,
    product,
    ravel,
    smaller,
    unravel,
)
from .machine import LINE
from .nodes import Node
from .shapes import is_static
from .tile import UNROLL, Tile, Tiling
from .winograd_plan import (
    TYPICAL_SIZE,
    Axis,
    plane,
    planes,
    tiles_along,
    transform_input,
    transform_output,
)

_BLOCK = 24


class _Generator:
    def __init__(self, f: Fused, node: Node, axes: tuple[Axis, Axis]) -> None:
        self.f, self.k, (self.down, self.along) = f, f.k, axes
        x, window = node.inputs[0], node.attrs["window"]
        self.x, self.channels, self.filters = f.array(x), x.shape[-1], node.shape[-1]
        self.node, self.slices = node, math.prod(window.size[:-2])
        self.depth = self.slices * self.channels
        """The length of the sums. The slices under a 3-D filter count as more channels."""
        self.height, self.width = plane(x.shape[1:-1], 1)
        self.result = (planes(node), *plane(node.shape[1:-1], 1))
        self.before, self.taps = plane(window.before, 0), plane(window.size, 1)
        self.dy, self.dx = dilation = plane(window.dilation, 1)
        self.grid = [planes(node), *map(tiles_along, self.result[1:], axes, dilation)]
        self.products = self.down.products * self.along.products
        self.tiling = Tiling.choose(f.machine, self.filters)
        self.weight_bytes = self.products * self.depth * self.filters * 4
        # Large weights are worth passing over more tiles at a time.
        self.block = 2 * _BLOCK if self.weight_bytes > 2 * f.machine.l2 else _BLOCK
        self.most = self.block + self.tiling.rows
        """The last block also takes the tiles that do not fill a register tile."""

        weights = node.inputs[1].value
        self.direct = f.constant(weights)
        by_tap = weights.reshape(self.slices, math.prod(self.taps), -1).swapaxes(0, 1)
        packed = self.tiling.pack(by_tap.reshape(-1, self.filters))
        packed = packed.reshape(self.tiling.panels, math.prod(self.taps), -1)
        self.weights = f.constant(np.kron(self.down.filter, self.along.filter).astype("f") @ packed)

    def corner(self, tile: Index) -> list[Index]:
        """The image, row and column of a tile's first output."""
        n, i, j = unravel(index(tile), self.grid)
        axes = (i, self.down.outputs, self.dy), (j, self.along.outputs, self.dx)
        return [*map(self.k.let, (n, *(t // d * outputs * d + t % d for t, outputs, d in axes)))]

    def pixel(self, n: Index, row: Index, column: Index) -> Index:
        return ((n * self.height + row) * self.width + column) * self.channels

    def contains(self, row: Index, column: Index) -> Expr:
        return tirx.all(tirx.const(True), inside(row, self.height), inside(column, self.width))

    def source(self, n: Index, tap: Index) -> tuple[Index, Expr | bool]:
        """The plane of the input that plane `n` of the result reads, and whether there is one."""
        window, (batch, count, *_) = self.node.attrs["window"], self.node.inputs[0].shape
        if len(window.size) < 3:
            return n, True
        sample, position = unravel(n, [batch, self.node.shape[1]])
        position = self.k.let(window.start(0, position) + tap * window.dilation[0])
        return self.k.let(sample * count + position), inside(position, count)

    def transform_tile(self, tile: Index, target: Writable, at: Index, spacing: Index) -> None:
        """Write a tile's transformed channels at `at`, one product every `spacing`."""
        n, top, left = self.corner(tile)
        top, left = top - self.before[0], left - self.before[1]
        with self.k.loop(self.slices) as tap:
            self._transform(
                *self.source(n, tap), top, left, target, at + tap * self.channels, spacing
            )

    def _transform(
        self,
        n: Index,
        exists: Expr | bool,
        top: Index,
        left: Index,
        target: Writable,
        at: Index,
        spacing: Index,
    ) -> None:
        k, rows, columns = self.k, self.down.products, self.along.products
        dy, dx = self.dy, self.dx

        def contains(row: Index, column: Index) -> Expr:
            return tirx.all(self.contains(row, column), exists)

        last = top + (rows - 1) * dy, left + (columns - 1) * dx
        whole = tirx.all(contains(top, left), contains(*last))

        def channels(c: Index, lanes: int) -> None:
            half = k.stack(self.products * lanes)
            # The next tile's new columns are contiguous, and each vector fetches its share.
            ahead = k.let(self.pixel(n, top, left + columns * dx) + c * self.along.outputs)
            for i in range(rows):
                for j in range(0, self.along.outputs * lanes, LINE):
                    self.x.prefetch(ahead + i * dy * self.width * self.channels + j, 2)

            def first_pass(valid: Callable[[Index, Index], Expr | bool]) -> None:
                with k.loop(columns) as j:
                    values = [
                        load_or(
                            self.x,
                            self.pixel(n, top + i * dy, left + j * dx) + c,
                            lanes,
                            valid(top + i * dy, left + j * dx),
                            splat(0.0, lanes),
                        )
                        for i in range(rows)
                    ]
                    for i, value in enumerate(transform_input(k, self.down, values)):
                        half.store((i * columns + j) * lanes, value)

            with k.when(whole):
                first_pass(lambda row, column: True)
            with k.otherwise():
                first_pass(contains)
            with k.loop(rows) as i:
                values = [half.load((i * columns + j) * lanes, lanes) for j in range(columns)]
                for j, value in enumerate(transform_input(k, self.along, values)):
                    target.store(at + (i * columns + j) * spacing + c, value)

        self.f.vectors(self.channels, channels)

    def multiply(
        self,
        source: Writable,
        at: Index,
        spacing: Index,
        count: Index,
        panel: Index,
        sums: Writable,
    ) -> None:
        """For each product, multiply `count` transformed tiles by a panel of the weights."""
        k, tiling, depth = self.k, self.tiling, self.depth
        lanes, width = tiling.lanes, tiling.width
        with k.loop(self.products) as p:
            start = k.let((panel * self.products + p) * depth * width)
            fetch = prefetcher(self.weights.prefetch, start + depth * width, depth, width)

            def body(row: Index, height: int, number: Index) -> None:
                first, tile = (
                    k.let(at + p * spacing + row * depth),
                    Tile(k, height, tiling.vectors, lanes),
                )

                def each_round(step: Index) -> None:
                    fetch(number, step)
                    if self.block * self.products * depth * 4 > self.f.machine.l2 // 2:
                        share = height * UNROLL
                        for i in range(0, share, LINE):
                            source.prefetch(first + height * depth + step * share + i)

                tile.accumulate(
                    depth,
                    lambda r, d: source.load(first + r * depth + d),
                    lambda d, v: self.weights.load(start + d * width + v * lanes, lanes),
                    each_round,
                )
                for r, values in enumerate(tile.results()):
                    for v, value in enumerate(values):
                        sums.store((row + r) * self.tile_size + p * width + v * lanes, value)

            row_tiles(k, tiling.rows, count // tiling.rows, count % tiling.rows, body)

    @property
    def tile_size(self) -> int:
        """The room for one tile's sums. An odd number of cache lines spreads them over the sets."""
        return int(ceildiv(self.products * self.tiling.width, LINE) | 1) * LINE

    def finish_tile(self, tile: Index, panel: Index, sums: Writable, at: Index) -> None:
        k, tiling, lanes = self.k, self.tiling, self.tiling.lanes
        rows, columns, products = self.down.outputs, self.along.outputs, self.along.products
        n, top, left = self.corner(tile)
        after = k.let(ravel([n, top, left + columns * self.dx], self.result) * self.filters)
        with k.loop(rows) as i:  # Ask for the next tile's outputs.
            line = after + i * self.dy * self.result[2] * self.filters + panel * tiling.width
            lines = range(0, tiling.width, LINE)
            self.f.prefetch([line + j * self.filters + c for j in range(columns) for c in lines], 3)
        with k.loop(tiling.vectors) as v:
            column = k.let(smaller(panel * tiling.width + v * lanes, self.filters - lanes))
            half, result = k.stack(rows * products * lanes), k.stack(rows * columns * lanes)
            with k.loop(products) as j:
                values = [
                    sums.load(at + (i * products + j) * tiling.width + v * lanes, lanes)
                    for i in range(self.down.products)
                ]
                for i, value in enumerate(transform_output(k, self.down, values)):
                    half.store((i * products + j) * lanes, value)
            total = k.register(splat(0.0, lanes))
            with k.loop(rows) as i:
                values = [half.load((i * products + j) * lanes, lanes) for j in range(products)]
                values = transform_output(k, self.along, values)
                for j, value in enumerate(values):
                    result.store((i * columns + j) * lanes, value)
                total.set(total.get() + sum(values[1:], values[0]))
            finite = k.let(tirx.abs(vector.across(total.get(), operator.add)) < math.inf)
            with k.when(tirx.Not(finite)), k.grid([rows, columns]) as (i, j):
                value = self.directly(n, top + i * self.dy, left + j * self.dx, column)
                result.store((i * columns + j) * lanes, value)
            extents = [
                smaller(rows, ceildiv(self.result[1] - top, self.dy)),
                smaller(columns, ceildiv(self.result[2] - left, self.dx)),
            ]
            if is_static(self.result[2]) and self.result[2] % (columns * self.dx) == 0:
                extents[1] = columns
            with k.grid(extents) as (i, j):
                value = result.load((i * columns + j) * lanes, lanes)
                position = [n, top + i * self.dy, left + j * self.dx]
                self.f.store(ravel(position, self.result), column, value)

    def directly(self, n: Index, row: Index, column: Index, first_filter: Index) -> Expr:
        k, lanes = self.k, self.tiling.lanes
        total = k.register(splat(0.0, lanes))
        window = [self.slices, *self.taps]
        with k.grid(window) as (tap, i, j):
            image, exists = self.source(n, tap)
            y, x = row + i * self.dy - self.before[0], column + j * self.dx - self.before[1]
            with k.when(tirx.all(self.contains(y, x), exists)), k.loop(self.channels) as c:
                at = ravel([tap, i, j, c], [*window, self.channels]) * self.filters + first_filter
                value = splat(self.x.load(self.pixel(image, y, x) + c), lanes)
                total.set(vector.fma(value, self.direct.load(at, lanes), total.get()))
        return total.get()

    def finish_block(
        self, source: Writable, at: Index, spacing: Index, first: Index, count: Index, panel: Index
    ) -> None:
        sums = self.k.scratch(self.most * self.tile_size)
        self.multiply(source, at, spacing, count, panel, sums)
        with self.k.loop(count) as t:
            self.finish_tile(first + t, panel, sums, t * self.tile_size)

    def transformed(self, tiles: Index) -> tuple[Writable, Index]:
        """Room for some transformed tiles, and the distance between their products."""
        spacing = plain(ceildiv(tiles * self.depth, 2 * LINE) * 2 * LINE + LINE)
        return self.k.scratch(self.products * spacing), spacing


def generate(f: Fused, node: Node, axes: tuple[Axis, Axis]) -> None:
    k, g = f.k, _Generator(f, node, axes)
    tiles, panels, height = product(g.grid), g.tiling.panels, g.tiling.rows
    work = f.work(g.depth * 2)
    whole = plain(tiles // height)
    blocks = k.let(larger(1, ceildiv(whole, g.block // height)))
    typical = product([assuming(n, TYPICAL_SIZE) for n in g.grid[1:]]) * assuming(g.grid[0])
    # Weights that stay in cache cost little to pass over again.
    many = typical >= (2 * height if g.weight_bytes <= f.machine.l2 * 3 // 4 else 4 * g.block)
    if many:
        blocks = k.let(ceildiv(blocks, 2) * 2)

    def extent(block: Index) -> tuple[Index, Index]:
        if is_static(blocks) and blocks == 1:
            return 0, tiles
        first = k.let(block * whole // blocks * height)
        stop = tirx.Select(
            block >= blocks - 1, index(tiles), (block + 1) * whole // blocks * height
        )
        return first, k.let(stop - first)

    if many:  # Each thread takes a block of tiles all the way, within its own cache.

        def whole_block(block: Index) -> None:
            first, count = extent(block)
            source, spacing = g.transformed(g.most)
            with k.loop(count) as t:
                g.transform_tile(first + t, source, t * g.depth, spacing)
            with k.loop(panels) as panel:
                g.finish_block(source, 0, spacing, first, count, panel)

        k.parallel(blocks, whole_block, work=work)
        return

    # Few tiles: the threads share them, and split the weights.
    source, spacing = g.transformed(tiles)

    def one_panel(number: Index) -> None:
        block, panel = unravel(number, [blocks, panels])
        first, count = extent(block)
        g.finish_block(source, first * g.depth, spacing, first, count, panel)

    k.parallel(tiles, lambda t: g.transform_tile(t, source, t * g.depth, spacing), work=work)
    k.parallel(blocks * panels, one_panel, work=work)
