"""The maxima of windows that tile their input, as in most models that unpool.

One Transpose sorts such an input by tap, which takes half the time of gathering each element.
"""

from __future__ import annotations

from functools import reduce
from math import prod

from .node import Value
from .window import SAME, Axis

# Each tap costs a few operations of its own.
MOST_TAPS = 16


def is_tiling(window: list[Axis]) -> bool:
    """Whether the windows lie side by side, and all axes either drop or keep a partial last one."""
    abut = all(
        axis.span == axis.kernel == axis.stride and not axis.before and axis.auto_pad not in SAME
        for axis in window
    )
    keeps = all(axis.floor_after == axis.kernel - 1 for axis in window)
    few = 1 < prod(axis.kernel for axis in window) <= MOST_TAPS
    # With one axis the Transpose is slower than a Gather.
    return len(window) > 1 and abut and few and (keeps or _drops(window))


def first_maxima_of_tiles(data: Value, window: list[Axis], shape: Value) -> tuple[Value, Value]:
    """The maxima, which have the given shape, and the number of the first tap that holds each."""
    node, rank = data.node, len(window)
    kernel = [axis.kernel for axis in window]
    covered = shape * [1, 1, *kernel]
    if _drops(window):
        data = data.op("Slice", [0] * (2 + rank), covered, [1] * (2 + rank))
    else:
        data = data.op("Pad", [0] * (2 + rank), covered - data.shape(), pad_mode="edge")
    # [planes * windows, taps, windows, taps, ...], then the taps in front
    inner = [size for a in range(1, rank) for size in (shape.take([2 + a]), [kernel[a]])]
    tiles = data.reshape(node.concat([-1, kernel[0]], *inner))
    by_tap = tiles.op("Transpose", [*range(1, 2 * rank, 2), *range(0, 2 * rank, 2)])
    count = prod(kernel)
    rows = node.outputs("Split", by_tap.reshape([count, -1]), 0, num_splits=count)
    maxima = reduce(lambda a, b: a.op("Maximum", b), rows)
    first: Value | int = count - 1
    for tap in reversed(range(count - 1)):
        first = rows[tap].op("Less", maxima).op("Select", first, tap)
    assert isinstance(first, Value)
    return maxima.reshape(shape), first


def _drops(window: list[Axis]) -> bool:
    return not any(axis.floor_after for axis in window)
