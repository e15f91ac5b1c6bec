"""Matrix products: the loops around the register tile, and `matmul` itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tvm import tirx

from . import nodes
from .builder import Kernel, Writable
from .fused import Fused
from .indices import (
    Expr,
    Index,
    assuming,
    ceildiv,
    index,
    is_one,
    larger,
    plain,
    product,
    ravel,
    smaller,
    unravel,
)
from .machine import LINE
from .nodes import Node
from .shapes import Shape, broadcast, dot, is_static, same, strides_of, with_rank
from .tile import UNROLL, DotTile, Tile, Tiling

_TYPICAL_LENGTH = 128
_EVEN_SHARES = 8
Prefetch = Callable[[Index], None]


@dataclass(frozen=True)
class Panel:
    """One panel of the right-hand matrix."""

    columns: list[Index]
    """Where each of its vectors belongs in a row of the result."""
    lanes: int
    load: Callable[[Index, int], Expr]
    """`load(depth, vector)`."""
    prefetch: Callable[[Index, Index], None] | None = None
    """`prefetch(tile, round)` fetches a share of the next panel."""
    along: int = 1
    """The lanes that a tile loads from a row of the left-hand matrix."""


def row_tiles(
    k: Kernel,
    height: int,
    count: Index,
    rest: Index,
    body: Callable[[Index, int, Index], None],
    *,
    last: Expr | bool = True,
) -> None:
    """`body(first row, rows, number)` for `count` whole tiles and, if `last`, `rest` more rows."""
    if not is_static(count) or plain(count):
        with k.loop(count) as i:
            body(i * height, height, i)
    with k.when(last):
        if isinstance(rest := plain(rest), int):
            if rest:
                body(count * height, rest, count)
            return
        with k.loop(rest // 2) as i:
            body(count * height + i * 2, 2, count + i)
        with k.when(rest % 2 > 0):
            body(count * height + rest - 1, 1, count + rest // 2)


def prefetcher(
    prefetch: Callable[[Index, int], None], start: Index, depth: Index, width: int
) -> Callable[[Index, Index], None]:
    """Have the first `UNROLL` tiles that use a panel bring the one at `start` into L2."""

    def fetch(tile: Index, step: Index) -> None:
        at = start + (smaller(tile, UNROLL - 1) * (depth // UNROLL) + step) * width
        for line in range(0, width, LINE):
            prefetch(at + line, 2)

    return fetch


def _strided(node: Node) -> tuple[Node, Shape]:
    """The node that a transposition reads, and the strides with which it does."""
    if node.op != "permute":
        return node, strides_of(node.shape)
    strides = strides_of(node.inputs[0].shape)
    return node.inputs[0], tuple(strides[axis] for axis in node.attrs["axes"])


@dataclass(frozen=True)
class Matrices:
    """Matrices in the memory of a node: `shape` ends in (rows, columns)."""

    node: Node
    shape: Shape
    strides: Shape

    @classmethod
    def dense(cls, node: Node) -> Matrices:
        return cls(node, node.shape, strides_of(node.shape))

    def start(self, batch: list[Index]) -> Index:
        """Where a matrix starts. Axes of length one are broadcast."""
        pairs = zip(self.shape[:-2], self.strides[:-2], strict=True)
        return dot(batch, [0 if is_one(dim) else stride for dim, stride in pairs])


def _panels(
    f: Fused, right: Matrices, tiling: Tiling, rows: Index
) -> Callable[[list[Index], Index], Panel]:
    """Pack constants now. Other matrices are packed a panel at a time, if enough rows use it."""
    k, lanes, width, depth = f.k, tiling.lanes, tiling.width, right.shape[-2]
    packed = f.constant(tiling.pack(right.node.value)) if right.node.is_constant else None

    def panel(batch: list[Index], number: Index) -> Panel:
        columns = [k.let(tiling.column(number, v)) for v in range(tiling.vectors)]
        if packed is not None:
            which = [0 if is_one(n) else i for i, n in zip(batch, right.shape[:-2], strict=True)]
            start = k.let((ravel(which, right.shape[:-2]) * tiling.panels + number) * depth * width)
            if (along := tiling.along) > 1:
                return Panel(
                    columns, 1, lambda d, v: packed.load(start + v * depth + d, along), along=along
                )
            fetch = prefetcher(packed.prefetch, start + depth * width, depth, width)
            return Panel(
                columns,
                lanes,
                lambda d, v: packed.load(start + d * width + v * lanes, lanes),
                fetch,
            )
        source, first, (down, along) = f.array(right.node), right.start(batch), right.strides[-2:]

        def load(d: Index, v: int) -> Expr:
            return source.load(first + d * down + columns[v] * along, lanes, along)

        if is_static(rows) and rows <= tiling.rows:
            return Panel(columns, lanes, load)
        copy = k.scratch(depth * width)
        with k.loop(depth) as d:
            for v in range(tiling.vectors):
                copy.store(d * width + v * lanes, load(d, v))
        return Panel(columns, lanes, lambda d, v: copy.load(d * width + v * lanes, lanes))

    return panel


class _Blocking:
    """Rows are taken in blocks that stay in cache while each panel passes over them."""

    def __init__(self, f: Fused, right: Matrices, tiling: Tiling, rows: Index) -> None:
        self._f, self._tiling, (self._depth, self._columns) = f, tiling, right.shape[-2:]
        depth, columns = (assuming(n, _TYPICAL_LENGTH) for n in right.shape[-2:])
        # Weights that stay in L2 can pass over blocks small enough for L1.
        self._resident = right.node.is_constant and depth * columns * 4 <= f.machine.l2 // 2
        self._streams = is_static(*right.shape[-2:]) and is_one(product(right.shape[:-2]))
        self._large_left = assuming(rows) * depth * 4 > f.machine.l2 // 8
        if self._resident:
            size = max(UNROLL, f.machine.l1 // 2 // (4 * (depth + columns)) // tiling.rows)
        else:
            size = max(4 * UNROLL, f.machine.l2 // 2 // (4 * depth) // tiling.rows)
        self.tiles, self.rest = plain(rows // tiling.rows), plain(rows % tiling.rows)
        blocks = ceildiv(self.tiles, size)
        if self._resident:  # More blocks then cost nothing, and divide evenly among threads.
            blocks = smaller(self.tiles, ceildiv(blocks, _EVEN_SHARES) * _EVEN_SHARES)
        self.blocks = f.k.let(larger(1, blocks))

    def extent(self, block: Index) -> tuple[Index, Index]:
        """A block's first row and its number of whole tiles. The last one also has `rest` rows."""
        first, stop = (
            tirx.truncdiv(index(b * self.tiles), self.blocks) for b in (block, block + 1)
        )
        return self._f.k.let(first * self._tiling.rows), self._f.k.let(stop - first)

    def prefetch(
        self,
        panel: Panel,
        left: Writable | None,
        row: Index,
        height: int,
        tile: Index,
        ahead: Index,
    ) -> Callable[[Index], None]:
        """Prefetch for a tile, and return what its loop over the depth should prefetch.

        `ahead` numbers the tile's share of the next block, in rows times panels: together the tiles
        of a block ask for the next one in address order, which memory delivers fastest.
        """
        f, tiling = self._f, self._tiling
        in_order = self._streams and self._resident
        if in_order:
            at = f.k.let(ahead * self._columns // tiling.panels)
            f.prefetch([at + i for i in range(0, height * tiling.width, LINE)], 2)
        elif self._streams:
            at, lines = (
                f.k.let(row * self._columns + panel.columns[0]),
                range(0, tiling.width, LINE),
            )
            f.prefetch([at + r * self._columns + i for r in range(height) for i in lines], 3)
        left = left if in_order and self._large_left else None
        start = f.k.let(ahead * self._depth // tiling.panels) if left else 0

        def each_round(step: Index) -> None:
            if panel.prefetch and not self._resident and height > 2:
                panel.prefetch(tile, step)
            if left:
                share = ceildiv(height * UNROLL, tiling.panels)
                for i in range(0, share, LINE):
                    left.prefetch(start + step * share + i, 2)

        return each_round


def multiply(
    f: Fused,
    right: Matrices,
    batches: Shape,
    rows: Index,
    tile: Callable[[list[Index], Panel, Index, int, Prefetch], None],
    *,
    left: Writable | None = None,
    run: Index = 1,
    uneven: bool = False,
) -> None:
    """Call `tile(batch, panel, first row, rows, prefetch)` over a product, on all threads.

    `left` is the left-hand matrix, if it is stored row after row. Its rows are contiguous in
    stretches of `run` values. If the batches are `uneven` in cost, each thread takes part of each.
    """
    k, (depth, columns) = f.k, right.shape[-2:]

    def cover(lanes: int) -> None:
        if is_static(columns):
            tiling = Tiling.choose(f.machine, columns)
            if right.node.is_constant:
                tiling = tiling.or_dots(f.machine, depth, run)
        elif lanes > 1:
            tiling = Tiling(columns, 6, 2, lanes)
        else:
            tiling = Tiling(columns, 1, 1, 1)
        panel_of, blocking = _panels(f, right, tiling, rows), _Blocking(f, right, tiling, rows)
        parts = [blocking.blocks, tiling.panels]
        tasks = [*parts, *batches] if uneven else [*batches, *parts]

        def task(number: Index) -> None:
            position = [*map(k.let, unravel(number, tasks))]
            *batch, block, which = position[2:] + position[:2] if uneven else position
            panel, (first, count) = panel_of(batch, which), blocking.extent(block)

            def body(row: Index, height: int, i: Index) -> None:
                row = k.let(first + row)
                ahead = (row + count * tiling.rows) * tiling.panels + which * height
                tile(
                    batch, panel, row, height, blocking.prefetch(panel, left, row, height, i, ahead)
                )

            row_tiles(k, tiling.rows, count, blocking.rest, body, last=block >= blocking.blocks - 1)

        # With few rows the time goes into reading the weights.
        work = f.work(depth) + right.node.size * 3
        k.parallel(product(tasks), task, work=work)

    f.by_width(columns, cover)


def new_tile(k: Kernel, panel: Panel, rows: int) -> Tile:
    if panel.along > 1:
        return DotTile(k, rows, len(panel.columns), panel.along)
    return Tile(k, rows, len(panel.columns), panel.lanes)


def matmul(a: Node, b: Node) -> Node:
    """`a @ b` for ranks of two or more. Transposed operands are read where they are."""
    shape = (*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    if b.rank == 2:
        a = nodes.reshape(a, [product(a.shape[:-1]), a.shape[-1]])
    rank = max(a.rank, b.rank)
    a, b = (nodes.reshape(x, with_rank(x.shape, rank)) for x in (a, b))
    (left, left_strides), (right, right_strides) = _strided(a), _strided(b)
    attrs = {"left": (a.shape, left_strides), "right": (b.shape, right_strides)}
    return Node("matmul", [left, right], shape, a.dtype, attrs, shape[-1])


def generate_matmul(f: Fused, node: Node) -> None:
    left = Matrices(node.inputs[0], *node.attrs["left"])
    right = Matrices(node.inputs[1], *node.attrs["right"])
    batches = broadcast(left.shape[:-2], right.shape[:-2])
    x, (rows, depth), (down, along) = f.array(left.node), left.shape[-2:], left.strides[-2:]

    def tile(batch: list[Index], panel: Panel, row: Index, height: int, prefetch: Prefetch) -> None:
        start = f.k.let(left.start(batch) + row * down)
        first = ravel(batch, batches) * rows + row
        sums = new_tile(f.k, panel, height)
        sums.accumulate(
            depth,
            lambda r, d: x.load(start + r * down + d * along, panel.along),
            panel.load,
            prefetch,
        )
        f.store_tile(first, panel.columns, sums.results())

    dense, run = is_one(along) and same(down, depth), depth if is_one(along) else 1
    multiply(f, right, batches, rows, tile, left=x if dense else None, run=run)
