"""Slices and gathers. No index can make them read outside their input."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from tvm import relax, tirx

from ..builder import compute, current, emit, require_at_least
from ..errors import ShapeError, UnsupportedError
from ..sizes import Size, is_size, larger, smaller, to_tvm
from ..values import Value
from .base import (
    as_shape,
    as_size,
    broadcast,
    is_symbolic,
    one_axis,
    operation,
    ops,
    replaced,
    size_array,
    tensor,
    to_numpy,
)


@operation("window")
def window(x: Value, axis: int, start: Any, length: Any, step: int = 1) -> Value:
    """`length` positions along an axis, which the caller knows to lie inside it."""
    if start == 0 and length == x.shape[axis] and step == 1:
        return x
    if step > 0 and not is_symbolic((start, length, x.shape[axis])):
        end = start + max((length - 1) * step + 1, 0)
        return emit(relax.op.strided_slice(x.expr, [axis], [start], [end], [step]))

    current().require_elements(x.shape[axis], start, length)

    def element(index: list[Any], data: Any, first: Any) -> Any:
        return data(*replaced(index, axis, first + index[axis] * step))

    return compute("slice", replaced(x.shape, axis, length), element, x, start)


def _from_end(index: Any, size: Any) -> Any:
    """A position, given one that counts from the end if it is negative."""
    if isinstance(index, Size):
        return Size(tirx.Select(index.expr < 0, to_tvm(index + size), index.expr)) + 0
    return index + size if index < 0 else index


def _slice(x: Value, axis: int, item: slice) -> Value:
    size, step = x.shape[axis], 1 if item.step is None else int(as_size(item.step))
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def bound(index: Any, default: Any) -> Any:
        if index is None:
            return default
        return smaller(larger(_from_end(as_size(index), size), low), high)

    first, last = (low, high) if step > 0 else (high, low)
    start, stop = bound(item.start, first), bound(item.stop, last)
    distance = stop - start if step > 0 else start - stop
    return window(x, axis, start, larger((distance + abs(step) - 1) // abs(step), 0), step)


@operation("get_item")
def get_item(x: Any, key: Any) -> Any:
    if isinstance(x, np.ndarray) and is_symbolic(x) and not is_symbolic(key):
        return x[key]
    x, items = tensor(x), list(key) if isinstance(key, tuple) else [key]
    indexed = sum(item is not None and item is not Ellipsis for item in items)
    if indexed > x.ndim:
        raise ShapeError(f"too many indices for a tensor of shape {x.shape}")
    if not any(item is Ellipsis for item in items):
        items.append(Ellipsis)
    gap = next(i for i, item in enumerate(items) if item is Ellipsis)
    items[gap : gap + 1] = [slice(None)] * (x.ndim - indexed)
    items = [_plain_index(item) for item in items]

    shape: list[Any] = []
    arrays, axis = [], 0
    for item in items:
        if item is None:
            shape.append(1)
            continue
        if isinstance(item, slice):
            x = _slice(x, axis, item)
        elif is_size(item):
            position = _from_end(item, x.shape[axis])
            inside = tirx.all(to_tvm(position) >= 0, to_tvm(position) < to_tvm(x.shape[axis]))
            current().require_size(inside, f"index {item} is outside axis {axis} of {x.shape}")
            x = window(x, axis, position, 1)
        else:
            arrays.append((len(shape), item))
        if not is_size(item):
            shape.append(x.shape[axis])
        axis += 1
    x = ops.reshape(x, shape)
    return _index_with_arrays(x, arrays, items) if arrays else Value(x.expr)


def _plain_index(item: Any) -> Any:
    if item is None or isinstance(item, (slice, Value, Size)):
        return item
    array = size_array(item) if is_symbolic(item) else to_numpy(item)
    if array.dtype == bool:
        raise UnsupportedError("indexing with booleans")
    return array.item() if array.ndim == 0 else array


def _index_with_arrays(x: Value, arrays: list[tuple[int, Any]], items: list[Any]) -> Value:
    """NumPy's advanced indexing: the indexed axes are merged, and one `take` reads them."""
    axes = [axis for axis, _ in arrays]
    flat: Any = None
    for axis, item in arrays:
        index = checked(item, x.shape[axis], "index", negative=True)
        flat = index if flat is None else flat * x.shape[axis] + index
    places = [i for i, item in enumerate(items) if not (item is None or isinstance(item, slice))]
    at = axes[0] if places[-1] - places[0] == len(places) - 1 else 0
    x = ops.moveaxis(x, axes, list(range(at, at + len(axes))))
    return take_in_range(ops.reshape(x, [*x.shape[:at], -1, *x.shape[at + len(axes) :]]), flat, at)


@operation("checked_indices")
def checked(indices: Any, size: Any, what: str, *, negative: bool = False) -> Value:
    """Indices that are safe to use; `main` raises if any of them had to be changed for that."""
    if not is_symbolic((indices, size)):
        array = to_numpy(indices)
        if np.any(array >= size) or np.any(array < (-size if negative else 0)):
            raise ShapeError(f"{what} out of range: it must be below {size}")
        return tensor(array % size, "int64")
    indices = tensor(indices)
    if indices.dtype == "bool":
        raise UnsupportedError("indexing with booleans")
    if "int" in indices.dtype and indices.dtype not in ("int32", "int64"):
        indices = tensor(indices, "int64")
    least = -size if negative else 0
    valid = (indices > least - 1) & (indices < size)  # false for NaN; a float is truncated
    require_at_least(size, 1, "the size of an indexed axis")
    current().require_all(
        valid, f"{what} out of range: it must be at least {least} and below {size}"
    )
    safe = tensor(ops.where(valid, indices, 0), "int64" if indices.dtype == "int64" else "int32")
    return ops.where(safe < 0, safe + size, safe) if negative else safe


@operation("take_in_range")
def take_in_range(x: Any, indices: Any, axis: int) -> Value:
    x = tensor(x)
    current().require_elements(x.shape[axis])
    return emit(relax.op.take(x.expr, tensor(indices).expr, axis, mode="clip"))


@operation("take")
def take(x: Any, indices: Any, axis: Any = None) -> Any:
    if not isinstance(x, Value) and is_symbolic(x) and not is_symbolic(indices):
        return size_array(x).take(to_numpy(indices), axis)
    x = ops.ravel(x) if axis is None else tensor(x)
    axis = one_axis(0 if axis is None else axis, x.ndim)
    return take_in_range(x, checked(indices, x.shape[axis], "index", negative=True), axis)


@operation("gather_in_range")
def gather_in_range(x: Value, indices: Value, axis: int) -> Value:
    def element(index: list[Any], data: Any, positions: Any) -> Any:
        source = replaced(index, axis, tirx.Cast("int64", positions(*index)))
        return data(*source)

    current().require_elements(x.shape[axis])
    return compute("take_along_axis", indices.shape, element, x, indices)


@operation("take_along_axis")
def take_along_axis(x: Any, indices: Any, axis: Any = None) -> Value:
    x = ops.ravel(x) if axis is None else tensor(x)
    axis = one_axis(0 if axis is None else axis, x.ndim)
    indices = checked(indices, x.shape[axis], "index", negative=True)
    x, indices = broadcast(ops.moveaxis(x, axis, -1), ops.moveaxis(indices, axis, -1), skip=1)
    outer = [b if a == 1 else a for a, b in zip(x.shape[:-1], indices.shape[:-1])]
    x, indices = (ops.broadcast_to(y, [*outer, y.shape[-1]]) for y in (x, indices))
    return ops.moveaxis(gather_in_range(x, indices, len(outer)), -1, axis)


@operation("slice")
def slice_by_shape(inputs: Any, start_indices: Any, shape: Any) -> Value:
    x = tensor(inputs)
    for axis, (start, length) in enumerate(zip(start_indices, as_shape(shape), strict=True)):
        if isinstance(start, Value):
            x = take_in_range(x, checked(start + ops.arange(length), x.shape[axis], "slice"), axis)
            continue
        start = as_size(start)
        length = x.shape[axis] - start if length == -1 else length
        require_at_least(start, 0, "the start of a slice")
        fits = to_tvm(start + length) <= to_tvm(x.shape[axis])
        current().require_size(fits, f"cannot take {length} positions from {start} in {x.shape}")
        x = window(x, axis, start, length)
    return x


@operation("slice_update")
def slice_update(inputs: Any, start_indices: Any, updates: Any) -> Value:
    x = tensor(inputs)
    updates = tensor(updates, x.dtype)
    inside = ops.ones_like(updates, "bool")
    for axis, start in enumerate(as_shape(start_indices)):
        require_at_least(start, 0, "the start of an update")
        require_at_least(x.shape[axis], start + updates.shape[axis], "an updated axis")
        updates, inside = (ops.shifted(y, axis, start, x.shape[axis], 0) for y in (updates, inside))
    return ops.where(inside, updates, x)


@operation("diagonal")
def diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    x = ops.moveaxis(x, [axis1, axis2], [-2, -1])[..., max(-offset, 0) :, max(offset, 0) :]
    shape = [*x.shape[:-2], smaller(*x.shape[-2:])]
    return compute("diagonal", shape, lambda index, data: data(*index, index[-1]), x)


@operation("diag")
def diag(x: Any, k: int = 0) -> Value:
    return diagonal(x, k) if tensor(x).ndim == 2 else diagflat(x, k)


@operation("diagflat")
def diagflat(x: Any, k: int = 0) -> Value:
    row = ops.pad(ops.ravel(x), [(max(k, 0), max(-k, 0))])
    return ops.where(ops.eye(row.shape[0], k=k, dtype="bool"), row, False)


@operation("unravel_index")
def unravel_index(indices: Any, shape: Any) -> tuple[Value, ...]:
    shape = as_shape(shape)
    flat = checked(indices, math.prod(shape), "index")
    return tuple(flat // math.prod(shape[i + 1 :]) % size for i, size in enumerate(shape))


@operation("trace")
def trace(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return ops.sum(diagonal(x, offset, axis1, axis2), -1)
