"""Dense, grouped and transposed convolutions, as matrix products that read the image in place."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tvm import tirx

from . import nodes, winograd, winograd_plan
from .builder import Array, Writable
from .channelwise import depthwise
from .fused import MEMORY_COST, Fused, inside
from .gemm import Matrices, Panel, Prefetch, multiply, new_tile
from .indices import Index, ceildiv, index, is_one, larger, product, ravel, unravel
from .nodes import Node
from .shapes import Shape, dot, strides_of
from .tile import UNROLL, Tile
from .window import Window, absorb_padding


def convolution(x: Node, weights: Node, window: Window, groups: int, shape: Shape) -> Node:
    """Channels-last, with weights as `[*window, channels of a group, filters]`."""
    x, window = absorb_padding(x, window)
    channels, filters = x.shape[-1], shape[-1]
    if groups == channels > 1 and filters // groups < 8:
        copies = (*x.shape, filters // groups)
        x = nodes.broadcast_to(nodes.reshape(x, [*x.shape, 1]), copies)
        x = nodes.reshape(x, [*copies[:-2], filters])
        return depthwise(
            x, nodes.reshape(weights, [math.prod(window.size), filters]), window, shape
        )
    weights = nodes.reshape(weights, [product(weights.shape[:-1]), groups, filters // groups])
    weights = nodes.permute(weights, [1, 0, 2])
    return Node("convolution", [x, weights], shape, x.dtype, {"window": window}, filters)


def transposed(x: Node, weights: Node, window: Window, shape: Shape) -> Node:
    """Channels-last, with weights as `[*window, channels, filters]`; padding crops the result.

    The outputs whose coordinates are equal modulo the strides use the same taps. Each such phase
    is a convolution of its own, so no zero is inserted and none is multiplied.
    """
    rank, (channels, filters) = len(window.size), weights.shape[-2:]
    taps = list(map(ceildiv, window.size, window.strides))
    spare = [(0, t * s - n) for t, s, n in zip(taps, window.strides, window.size, strict=True)]
    weights = nodes.pad(weights, [*spare, (0, 0), (0, 0)])
    split = [n for pair in zip(taps, window.strides, strict=True) for n in pair]
    weights = nodes.reshape(weights, [*split, channels * filters])
    weights = nodes.permute(weights, [*range(1, 2 * rank, 2), *range(0, 2 * rank, 2), 2 * rank])
    weights = nodes.reshape(weights, [*window.strides, math.prod(taps) * channels, filters])
    return Node("transposed", [x, weights], shape, x.dtype, {"window": window}, filters)


def _padded(
    f: Fused, node: Node, before: Sequence[int], after: Sequence[Index]
) -> tuple[Writable, Shape]:
    """A copy of an input with zeros around it, and its shape."""
    k, x, (batch, *spatial, channels) = f.k, f.array(node), node.shape
    padded = [n + b + a for n, b, a in zip(spatial, before, after, strict=True)]
    copy, length = k.scratch(product([batch, *padded, channels])), padded[-1] * channels

    def line(number: Index) -> None:
        def clear(start: Index, size: Index) -> None:
            if not isinstance(size, int) or size:
                at = number * length + start
                f.vectors(size, lambda i, lanes: copy.store(at + i, k.number(0.0, lanes)))

        n, *position = unravel(number, [batch, *padded[:-1]])
        position = [p - b for p, b in zip(position, before[:-1], strict=True)]
        tests = [tirx.const(True), *map(inside, position, spatial)]
        with k.when(tirx.all(*tests)):
            size, left = spatial[-1] * channels, before[-1] * channels
            source = k.let(ravel([n, *position], [batch, *spatial[:-1]]) * size)
            clear(0, left)
            at = k.let(number * length + left)
            f.vectors(size, lambda i, lanes: copy.store(at + i, x.load(source + i, lanes)))
            clear(left + size, after[-1] * channels)
        with k.otherwise():
            clear(0, length)

    k.parallel(product([batch, *padded[:-1]]), line, work=node.size * MEMORY_COST)
    return copy, (batch, *padded, channels)


def _accumulate(
    f: Fused,
    sums: Tile,
    image: Array,
    starts: list[Index],
    panel: Panel,
    prefetch: Prefetch,
    *,
    taps: Sequence[Index],
    steps: Sequence[Index],
    stored: Sequence[int],
    run: int,
) -> None:
    """Sum over `taps`, which lie `steps` apart and are each `run` contiguous values."""
    with f.k.grid(taps) as tap:
        offset, depth = f.k.let(dot(tap, steps)), f.k.let(ravel(tap, stored) * run)
        rounds = f.k.let(depth // UNROLL)
        sums.accumulate(
            run,
            lambda r, d: image.load(starts[r] + offset + d, panel.along),
            lambda d, v: panel.load(depth + d, v),
            lambda step: prefetch(rounds + step),
        )


def generate_convolution(f: Fused, node: Node) -> None:
    if plan := winograd_plan.plan(node, f.machine):
        winograd.generate(f, node, plan)
        return
    k, (x, weights), window = f.k, node.inputs, node.attrs["window"]
    groups, _, filters = weights.shape
    channels = x.shape[-1] // groups
    image, shape = (
        _padded(f, x, window.before, window.after) if window.is_padded else (f.array(x), x.shape)
    )
    batch_stride, *pixel, _ = strides_of(shape)
    strides = [batch_stride, *(p * s for p, s in zip(pixel, window.strides, strict=True))]
    taps, run = list(window.size), channels
    steps = [p * d for p, d in zip(pixel, window.dilation, strict=True)]
    if groups == 1 and window.dilation[-1] == 1:
        run *= taps.pop()
        steps.pop()
    pointwise = all(map(is_one, window.size + window.strides))

    def tile(batch: list[Index], panel: Panel, row: Index, height: int, prefetch: Prefetch) -> None:
        def start(row: Index) -> Index:
            if pointwise:
                return row * shape[-1] + batch[0] * channels
            return k.let(dot(unravel(row, node.shape[:-1]), strides) + batch[0] * channels)

        starts = [start(row + r) for r in range(height)]
        columns = [batch[0] * filters + column for column in panel.columns]
        sums = new_tile(k, panel, height)
        _accumulate(
            f, sums, image, starts, panel, prefetch, taps=taps, steps=steps, stored=taps, run=run
        )
        f.store_tile(row, columns, sums.results())

    rows, left = product(node.shape[:-1]), image if pointwise else None
    multiply(f, Matrices.dense(weights), (groups,), rows, tile, left=left, run=run)


def generate_transposed(f: Fused, node: Node) -> None:
    k, (x, weights), window = f.k, node.inputs, node.attrs["window"]
    axes, batch_size, outputs = range(len(window.size)), node.shape[0], node.shape[1:-1]
    stride, crop, dilation = window.strides, window.before, window.dilation
    stored = list(map(ceildiv, window.size, stride))
    # Output `q * stride + phase - crop` reads input `q - tap * dilation` through weight
    # `tap * stride + phase`.
    grid = list(map(ceildiv, outputs, stride))
    before = [(stored[a] - 1) * dilation[a] for a in axes]
    after = [larger(0, grid[a] + ceildiv(crop[a], stride[a]) - x.shape[a + 1]) for a in axes]
    image, shape = _padded(f, x, before, after)
    strides = strides_of(shape)[:-1]
    steps, run = [-strides[a + 1] * dilation[a] for a in axes], x.shape[-1]

    def tile(phase: list[Index], panel: Panel, row: Index, height: int, prefetch: Prefetch) -> None:
        first = [k.let(ceildiv(crop[a] - phase[a], stride[a])) for a in axes]
        origin = dot([0, *(first[a] + before[a] for a in axes)], strides)
        starts = [
            k.let(origin + dot(unravel(row + r, [batch_size, *grid]), strides))
            for r in range(height)
        ]
        taps = [ceildiv(window.size[a] - phase[a], stride[a]) for a in axes]
        sums = new_tile(k, panel, height)
        _accumulate(
            f, sums, image, starts, panel, prefetch, taps=taps, steps=steps, stored=stored, run=run
        )
        held = f.hold(sums.results())
        with k.loop(height) as r:
            n, *q = unravel(index(row + r), [batch_size, *grid])
            position = [
                k.let(index((q[a] + first[a]) * stride[a] + phase[a] - crop[a])) for a in axes
            ]
            with k.when(tirx.all(tirx.const(True), *map(inside, position, outputs))):
                for v, column in enumerate(panel.columns):
                    f.store(ravel([n, *position], node.shape[:-1]), column, held(r, v))

    multiply(
        f, Matrices.dense(weights), stride, product([batch_size, *grid]), tile, run=run, uneven=True
    )
