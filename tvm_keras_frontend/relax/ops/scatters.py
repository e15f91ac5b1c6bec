"""Scatters and segment reductions. No index can make them write outside their result."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from tvm import relax

from ..builder import backend_name, current, emit, match_size
from ..errors import UnsupportedError
from ..values import Value
from .base import Operation, arithmetic, as_size, is_float, ops, tensor


def _scatter_rows(x: Value, axes: int, rows: Value, updates: Any, reduction: str) -> Value:
    """`rows` count through the first `axes` axes of `x` as if they were one."""
    dtype, inner = "int8" if x.dtype == "bool" else x.dtype, x.shape[axes:]
    current().require_elements(*x.shape)
    updates = ops.broadcast_to(tensor(updates, dtype), [*rows.shape, *inner])
    count, width = math.prod(rows.shape), math.prod(inner)
    call = relax.op.scatter_nd(
        ops.reshape(tensor(x, dtype), [math.prod(x.shape[:axes]), width]).expr,
        ops.reshape(rows, [count, 1]).expr,
        ops.reshape(updates, [count, width]).expr,
        reduction,
    )
    return tensor(ops.reshape(emit(call), x.shape), x.dtype)


@arithmetic("scatter_update")
def scatter_update(inputs: Any, indices: Any, updates: Any, reduction: str | None = None) -> Value:
    x, columns = tensor(inputs), ops.unstack(tensor(indices), axis=-1)
    rows: Any = 0
    for column, size in zip(columns, x.shape):
        rows = ops.multiply(rows, size) + ops.checked_indices(column, size, "index", negative=True)
    return _scatter_rows(x, len(columns), rows, updates, reduction or "update")


@arithmetic("scatter")
def scatter(indices: Any, values: Any, shape: Any) -> Value:
    values = tensor(values)
    return scatter_update(ops.zeros(shape, values.dtype), indices, values, "add")


@arithmetic("count_tokens")
def count_tokens(tokens: Value, depth: Any, weights: Any = 1) -> Value:
    """How often each number below `depth` occurs along the last axis. Others are ignored."""
    tokens = tokens if tokens.dtype in ("int32", "int64") else tensor(tokens, "int32")
    valid, outer = (tokens >= 0) & (tokens < depth), tokens.shape[:-1]
    starts = ops.reshape(ops.arange(math.prod(outer), dtype="int64"), [*outer, 1]) * depth
    counts = ops.zeros([*outer, depth], tensor(weights).dtype)
    rows, amounts = starts + ops.where(valid, tokens, 0), ops.where(valid, weights, False)
    return _scatter_rows(counts, counts.ndim, rows, amounts, "add")


def _neutral(reduction: str, dtype: str) -> Any:
    """What an empty segment holds. For floats, TensorFlow has the finite extremes."""
    if reduction in ("add", "mul"):
        return int(reduction == "mul")
    if is_float(dtype) and backend_name() != "tensorflow":
        return -math.inf if reduction == "max" else math.inf
    limits = np.finfo(dtype) if is_float(dtype) else np.iinfo(dtype)
    return limits.min if reduction == "max" else limits.max


def _segments(reduction: str) -> Operation:
    def apply(data: Any, segment_ids: Any, num_segments: Any = None, sorted: bool = False) -> Value:
        if num_segments is None:
            raise UnsupportedError("segments without `num_segments`, whose shape depends on values")
        data, ids, count = tensor(data), tensor(segment_ids), as_size(num_segments)
        for axis in range(ids.ndim):
            ids = match_size(ids, axis, data.shape[axis])
        if backend_name() == "tensorflow":
            current().require_all(ids < count, f"segment id out of range: it must be below {count}")
        # Ids that are out of range go to an extra row, which is dropped.
        rows = ops.where((ids >= 0) & (ids < count), ids, count)
        shape = [count + 1, *data.shape[ids.ndim :]]
        empty = ops.full(shape, _neutral(reduction, data.dtype), data.dtype)
        return _scatter_rows(empty, 1, rows, data, reduction)[:count]

    return apply


for _name, _reduction in {"sum": "add", "prod": "mul", "max": "max", "min": "min"}.items():
    arithmetic(f"segment_{_name}")(_segments(_reduction))
