"""ONNX MaxPool with its indices.

OpenVINO's MaxPool knows no column-major order, and once its indices are read the CPU device runs
it as a scalar loop, some hundred times slower than the values alone. Gather and TopK are
vectorised: gather each window's taps, pick the first largest, and look up where it came from.
"""

from __future__ import annotations

from math import prod

from .node import OnnxNode, Value
from .taps import data_positions
from .tiles import first_maxima_of_tiles, is_tiling
from .window import Axis, pool_attributes, read_window

PLANES = [0, 0, -1]  # reshapes [N, C, ...] to [N, C, elements of a plane]


def max_pool_values(node: OnnxNode) -> Value:
    """The fastest form when nothing reads the indices."""
    window = read_window(node.attribute)
    dilations = [axis.dilation for axis in window]
    return node.inputs[0].op("MaxPool", dilations=dilations, **pool_attributes(window))


def max_pool_with_indices(node: OnnxNode) -> list[Value]:
    data = node.inputs[0]
    storage_order = node.attribute("storage_order", 0)
    if storage_order not in (0, 1):
        raise ValueError(f"storage_order must be 0 or 1, got {storage_order}")
    window = read_window(node.attribute)
    if is_tiling(window) and not storage_order:
        values, indices = _search_tiles(data, window)
    else:
        first, *others = _passes(window)
        values, indices = _search(data, first, column_major=bool(storage_order))
        for each in others:
            starts = _plane_starts(values, len(window))
            values, chosen = _search(values, each, column_major=False)
            indices = indices.reshape([-1]).take(chosen + starts)
    return [values, (indices + _plane_starts(data, len(window))).reshape(values.shape())]


def _plane_starts(data: Value, rank: int) -> Value:
    """The index of each plane's first element, as [N, C, 1]."""
    node, sizes = data.node, data.shape()
    planes = node.range(0, sizes.take(0) * sizes.take(1))
    starts = planes.reshape(node.concat(sizes.take([0, 1]), [1]))
    for axis in range(rank):
        starts *= sizes.take(2 + axis)
    return starts


def _passes(window: list[Axis]) -> list[list[Axis]]:
    """Search a large window one axis at a time; last axis first, so that ties end the same."""
    kernel = [axis.kernel for axis in window]
    if prod(kernel) <= 2 * sum(kernel):
        return [window]
    axes = range(len(window))
    # An axis with one tap has nothing to search, so it gets no pass of its own.
    *early, last = [a for a in reversed(axes) if kernel[a] > 1]
    groups = [[a] for a in early] + [[last, *(a for a in axes if kernel[a] == 1)]]
    return [[window[a] if a in group else Axis() for a in axes] for group in groups]


def _tables(data: Value, window: list[Axis], *, column_major: bool) -> tuple[Value, Value, Value]:
    """The index in a plane of every [tap, window], row-major and as reported; the output shape."""
    rank, sizes = len(window), data.shape()
    lengths = [sizes.take(2 + a) for a in range(rank)]
    positions = [data_positions(axis, length) for axis, length in zip(window, lengths)]
    shape = data.node.concat(sizes.take([0, 1]), *(p.shape().take([1]) for p in positions))

    def table(order: range) -> Value:
        flat = None
        for a in order:
            others = [other for other in range(2 * rank) if other % rank != a]
            spread = positions[a].op("Unsqueeze", others) if others else positions[a]
            flat = spread if flat is None else flat * lengths[a] + spread
        assert flat is not None
        return flat.reshape([prod(axis.kernel for axis in window), -1])

    row_major = table(range(rank))
    return row_major, table(range(rank)[::-1]) if column_major else row_major, shape


def _search(data: Value, window: list[Axis], *, column_major: bool) -> tuple[Value, Value]:
    """The maxima, and where in its plane each lies, as [N, C, windows]."""
    node, taps = data.node, prod(axis.kernel for axis in window)
    row_major, reported, shape = _tables(data, window, column_major=column_major)
    candidates = data.reshape(PLANES).take(row_major, 2)
    if taps == 1:
        return candidates.reshape(shape), reported.reshape([1, 1, -1])
    maxima, tap = node.outputs(
        "TopK",
        candidates,
        1,
        axis=2,
        mode="max",
        sort="value",
        stable=True,
        index_element_type="i64",
    )
    by_window = reported.op("Transpose", [1, 0]).reshape([-1])
    slots = tap.reshape(PLANES) + node.range(0, by_window.size(0), taps)
    return maxima.reshape(shape), by_window.take(slots)


def _search_tiles(data: Value, window: list[Axis]) -> tuple[Value, Value]:
    """As _search. A tap on padding never wins, so each lies as in the first window."""
    table, _, shape = _tables(data, window, column_major=False)
    maxima, tap = first_maxima_of_tiles(data, window, shape)
    offsets = table.take(0, axis=1).take(tap)
    return maxima, offsets.reshape(shape).reshape(PLANES) + table.take(0)
