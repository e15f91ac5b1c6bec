"""Kernels that only move elements: transposition, concatenation, padding and gathering."""

from __future__ import annotations

import itertools
from functools import partial

import numpy as np
from tvm import tirx

from . import nodes
from .builder import Kernel, item_size, splat
from .fused import Fused, inside, vector_start
from .indices import Expr, Index, ceildiv, is_one, product, unravel
from .nodes import Node
from .shapes import dot, is_static, is_zero, strides_of
from .tile import fitting_lanes

_BLOCK = 8


def _transpose(k: Kernel, vectors: list[Expr]) -> list[Expr]:
    """Transpose a square of vectors, by interleaving its halves again and again."""
    half = len(vectors) // 2
    order = [lane + side * 2 * half for lane in range(2 * half) for side in (0, 1)]
    for _ in range(half.bit_length()):
        vectors = [
            k.let(tirx.Shuffle([vectors[i], vectors[i + half]], part))
            for i in range(half)
            for part in (order[: 2 * half], order[2 * half :])
        ]
    return vectors


def generate_permute(f: Fused, node: Node) -> None:
    k, x, source = f.k, f.array(node.inputs[0]), strides_of(node.inputs[0].shape)
    kept = [axis for axis in range(node.rank) if not is_one(node.shape[axis])]
    *dims, columns = (node.shape[axis] for axis in kept)
    *strides, along = (source[node.attrs["axes"][axis]] for axis in kept)
    contiguous = next((axis for axis, stride in enumerate(strides) if is_one(stride)), None)
    if contiguous is None or not is_static(dims[contiguous], columns) or item_size(node.dtype) < 4:

        def copy(row: Index, at: Index, lanes: int) -> None:
            f.store(row, at, x.load(dot(unravel(row, dims), strides) + at * along, lanes, along))

        f.stretches(product(dims), columns, copy)
        return

    height, rows = dims[contiguous], strides_of(dims)
    size = min(_BLOCK, fitting_lanes(f.machine, min(height, columns)))
    dims[contiguous] = ceildiv(height, size)

    def band(number: Index) -> None:
        position = unravel(number, dims)
        position[contiguous] = vector_start(position[contiguous], size, height)
        start, row = k.let(dot(position, strides)), k.let(dot(position, rows))
        with k.loop(ceildiv(columns, size)) as i:
            at = k.let(vector_start(i, size, columns))
            square = [k.let(x.load(start + (at + j) * along, size)) for j in range(size)]
            for j, value in enumerate(_transpose(k, square)):
                f.store(row + j * rows[contiguous], at, value)

    k.parallel(product(dims), band, work=f.work())


def generate_concat(f: Fused, node: Node) -> None:
    axis = node.attrs["axis"]

    def one_row(row: Index) -> None:
        def copy(source: Node, offset: Index) -> Index:
            x, size = f.array(source), product(source.shape[axis:])
            f.vectors(size, lambda i, n: f.store(row, offset + i, x.load(row * size + i, n)))
            return offset + size

        offset = 0
        for source in node.inputs:
            offset = copy(source, offset)

    f.k.parallel(product(node.shape[:axis]), one_row, work=f.work())


def generate_pad(f: Fused, node: Node) -> None:
    k, (source,), axis = f.k, node.inputs, node.attrs["axis"]
    x, outer, widths = f.array(source), node.shape[:axis], node.attrs["widths"]
    size, inner = product(source.shape[axis:]), product(source.shape[axis + 1 :])
    left, right = (width and product([width, inner]) for width in widths[axis])

    def one_row(row: Index) -> None:
        def fill(start: Index, size: Index) -> None:
            if not is_zero(size):
                value = tirx.const(node.attrs["fill"], node.dtype)
                f.vectors(size, lambda i, lanes: f.store(row, start + i, splat(value, lanes)))

        position = [i - before for i, (before, _) in zip(unravel(row, outer), widths, strict=False)]
        with k.when(tirx.all(tirx.const(True), *map(inside, position, source.shape))):
            start = k.let(source.start + dot(position, source.strides[:axis]))
            fill(0, left)
            f.vectors(size, lambda i, lanes: f.store(row, left + i, x.load(start + i, lanes)))
            fill(left + size, right)
        with k.otherwise():
            fill(0, node.columns)

    k.parallel(product(outer), one_row, work=f.work())


def _longest_run(positions: np.ndarray) -> range:
    """The longest stretch of a table in which each position follows the one before."""
    ends = [0, *(np.flatnonzero(np.diff(positions) != 1) + 1).tolist(), len(positions)]
    return max(itertools.starmap(range, itertools.pairwise(ends)), key=len)


def generate_gather(f: Fused, node: Node) -> None:
    k, (source,), positions = f.k, node.inputs, node.attrs["tables"]
    x, axis = f.array(source), max(positions)
    tables = {a: f.array(nodes.constant(table, "int64")) for a, table in positions.items()}
    outer, inner, run = node.shape[:axis], source.strides[axis], _longest_run(positions[axis])

    def one_row(row: Index) -> None:
        where = [tables[a].load(i) if a in tables else i for a, i in enumerate(unravel(row, outer))]
        start = k.let(dot(where, source.strides[:axis]))

        def copy(first: Index, count: int) -> None:
            at = k.let(start + tables[axis].load(first) * inner)
            size = product([count, inner])
            f.vectors(size, lambda i, n: f.store(row, first * inner + i, x.load(at + i, n)))

        def picked(offset: int, at: Index, lanes: int) -> None:
            values = [x.load(start + tables[axis].load(offset + at + i)) for i in range(lanes)]
            joined = tirx.Shuffle(values, list(range(lanes))) if lanes > 1 else values[0]
            f.store(row, offset + at, joined)

        copy(run.start, len(run))
        for part in filter(None, (range(run.start), range(run.stop, node.shape[axis]))):
            if is_one(inner):
                f.vectors(len(part), partial(picked, part.start))
            else:
                with k.loop(len(part)) as i:
                    copy(part.start + i, 1)

    k.parallel(product(outer), one_row, work=f.work())
