"""Reductions, scans and sorting."""

from __future__ import annotations

import math
from typing import Any

from tvm import relax

from ..builder import current, emit, require_at_least
from ..errors import UnsupportedError
from ..scan import call_as_function
from ..sizes import same
from ..tags import OPERATION
from ..values import Value
from .base import (
    Operation,
    all_axes,
    arithmetic,
    as_size,
    floats,
    is_float,
    is_symbolic,
    one_axis,
    operation,
    ops,
    replaced,
    size_array,
    tensor,
)

R = relax.op


def _reduce(function: Operation, x: Value, axis: Any, keepdims: bool) -> Value:
    axes = all_axes(axis, x.ndim)
    if 0 in axes and any(same(x.shape[0], size) for size in current().merged_batches):
        raise UnsupportedError("a reduction over the batch inside TimeDistributed")
    return emit(function(x.expr, axes, bool(keepdims))) if axes else x


def _widened(x: Any, dtype: Any = None) -> Value:
    """Small integers and booleans are summed in 32 bits."""
    x = tensor(x, dtype)
    small = dtype is None and x.dtype in ("bool", "int8", "int16", "uint8", "uint16")
    return tensor(x, "uint32" if x.dtype[0] == "u" else "int32") if small else x


@arithmetic("sum")
def reduce_sum(x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    return _reduce(R.sum, _widened(x), axis, keepdims)


def _product_of_sizes(x: Any, axis: Any = None, keepdims: bool = False, dtype: Any = None) -> Any:
    sizes = size_array(x)
    return sizes.prod(tuple(all_axes(axis, sizes.ndim)), keepdims=keepdims)


@arithmetic("prod", on_sizes=_product_of_sizes)
def prod(x: Any, axis: Any = None, keepdims: bool = False, dtype: Any = None) -> Value:
    return _reduce(R.prod, _widened(x, dtype), axis, keepdims)


@arithmetic("mean")
def mean(x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    return _reduce(R.mean, floats(x), axis, keepdims)


def _extreme(function: Operation, binary: str) -> Operation:
    def apply(x: Any, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Value:
        x = tensor(x)
        numbers = tensor(x, "int8") if x.dtype == "bool" else x
        result = tensor(_reduce(function, numbers, axis, keepdims), x.dtype)
        return result if initial is None else getattr(ops, binary)(result, initial)

    return apply


reduce_max = arithmetic("max", "amax")(_extreme(R.max, "maximum"))
reduce_min = arithmetic("min", "amin")(_extreme(R.min, "minimum"))


@arithmetic("moments")
def moments(x: Any, axes: Any, keepdims: bool = False, synchronized: bool = False) -> Any:
    x = floats(x)
    centre = mean(x, axes, keepdims=True)
    variance = mean(ops.square(x - centre), axes, keepdims)
    return ops.reshape(centre, variance.shape), variance


@arithmetic("logsumexp")
def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    x = floats(x)
    top = reduce_max(x, axis, keepdims=True)
    top = ops.where(ops.isfinite(top), top, 0)
    total = ops.log(reduce_sum(ops.exp(x - top), axis, keepdims))
    return total + ops.reshape(top, total.shape)


@arithmetic("average")
def average(x: Any, axis: Any = None, weights: Any = None) -> Value:
    if weights is None:
        return mean(x, axis)
    x, weights = floats(x), floats(weights)
    if weights.ndim == 1 and x.ndim > 1:
        weights = ops.reshape(weights, replaced([1] * x.ndim, one_axis(axis, x.ndim), -1))
    return reduce_sum(x * weights, axis) / reduce_sum(weights, axis)


@arithmetic("norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    x = floats(x)
    is_vector = len(all_axes(axis, x.ndim)) == 1
    if ord in (None, "fro") or (is_vector and ord == 2):
        return ops.sqrt(reduce_sum(x * x, axis, keepdims))
    if not is_vector:
        raise UnsupportedError(f"the matrix norm of order {ord!r}")
    if math.isinf(ord):
        return (reduce_max if ord > 0 else reduce_min)(abs(x), axis, keepdims)
    if ord == 0:
        return reduce_sum(tensor(x != 0, x.dtype), axis, keepdims)
    return reduce_sum(abs(x) ** ord, axis, keepdims) ** (1 / ord)


def _along_one_axis(x: Value, axis: Any) -> tuple[Value, int]:
    return (ops.ravel(x), 0) if axis is None else (x, one_axis(axis, x.ndim))


def _position(function: Operation) -> Operation:
    def apply(x: Any, axis: Any = None, keepdims: bool = False) -> Value:
        x = _widened(x)
        flat, along = _along_one_axis(x, axis)
        found = tensor(emit(function(flat.expr, along, keepdims)), "int32")
        return ops.reshape(found, [1] * x.ndim) if keepdims and axis is None else found

    return apply


def _scan(function: Operation) -> Operation:
    def apply(x: Any, axis: Any = None, dtype: Any = None) -> Value:
        x, axis = _along_one_axis(_widened(x, dtype), axis)
        return emit(function(x.expr, axis, x.dtype))

    return apply


arithmetic("argmax")(_position(R.argmax))
arithmetic("argmin")(_position(R.argmin))
arithmetic("cumsum")(_scan(R.cumsum))
arithmetic("cumprod")(_scan(R.cumprod))


@arithmetic("argsort")
def argsort(x: Any, axis: Any = -1) -> Value:
    x, axis = _along_one_axis(_widened(x), axis)
    return emit(R.argsort(x.expr, axis))


@arithmetic("sort")
def sort(x: Any, axis: Any = -1) -> Value:
    flat, axis = _along_one_axis(_widened(x), axis)
    return tensor(emit(R.sort(flat.expr, axis)), tensor(x).dtype)


@arithmetic("top_k")
def top_k(x: Any, k: Any, sorted: bool = True, is_stable: bool = True) -> Any:
    x, k = tensor(x), as_size(k)
    require_at_least(x.shape[-1], k, "the last axis of top_k's input")

    def positions(values: list[Value]) -> Value:
        return ops.window(emit(R.argsort(values[0].expr, -1, descending=True)), x.ndim - 1, 0, k)

    if is_symbolic(k):
        order = positions([_widened(x)])
    else:
        (order,) = call_as_function("top_k", positions, [_widened(x)], {OPERATION: "top_k"})
    return ops.gather_in_range(x, order, x.ndim - 1), order


@operation("diff")
def diff(a: Any, n: int = 1, axis: int = -1) -> Value:
    a = tensor(a)
    before = (slice(None),) * one_axis(axis, a.ndim)
    for _ in range(n):
        later, earlier = a[(*before, slice(1, None))], a[(*before, slice(-1))]
        a = later != earlier if a.dtype == "bool" else later - earlier
    return a


@arithmetic("in_top_k")
def in_top_k(targets: Any, predictions: Any, k: Any) -> Value:
    predictions = tensor(predictions)
    own = ops.take_along_axis(predictions, tensor(targets)[..., None], -1)
    return (reduce_sum(predictions > own, -1) < k) & ~ops.isnan(own[..., 0])


@arithmetic("trapezoid")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Value:
    y = ops.moveaxis(floats(y), axis, -1)
    if x is not None:
        dx = diff(x if tensor(x).ndim == 1 else ops.moveaxis(x, axis, -1))
    return reduce_sum((y[..., 1:] + y[..., :-1]) * dx, -1) / 2


@operation("searchsorted")
def searchsorted(sorted_sequence: Any, values: Any, side: str = "left") -> Value:
    """A binary search, so that the work grows with the logarithm of the sequence's length."""
    values = tensor(values)
    keys = tensor(sorted_sequence, values.dtype if is_float(values.dtype) else None)
    if keys.ndim != 1:
        raise UnsupportedError("`searchsorted` in more than one sequence")
    length, found = int(keys.shape[0]), ops.zeros(values.shape, "int32")
    for bit in reversed(range(length.bit_length())):
        trial = found + (1 << bit)
        key = ops.take_in_range(keys, ops.minimum(trial, length) - 1, 0)
        before = values <= key if side == "left" else values < key
        found = ops.where(before | (trial > length), found, trial)
    return found


_FORMULAS: dict[str, Any] = {
    "any": lambda x, axis=None, keepdims=False: reduce_max(tensor(x, "bool"), axis, keepdims),
    "all": lambda x, axis=None, keepdims=False: reduce_min(tensor(x, "bool"), axis, keepdims),
    "var": lambda x, axis=None, keepdims=False: moments(x, axis, keepdims)[1],
    "std": lambda x, axis=None, keepdims=False: ops.sqrt(moments(x, axis, keepdims)[1]),
    "ptp": lambda x, axis=None, keepdims=False: (
        reduce_max(x, axis, keepdims) - reduce_min(x, axis, keepdims)
    ),
    "count_nonzero": lambda x, axis=None: reduce_sum(tensor(x, "bool"), axis),
    "allclose": lambda *args, **kwargs: ops.all(ops.isclose(*args, **kwargs)),
    "isin": lambda x1, x2, assume_unique=False, invert=False: ops.logical_xor(
        ops.any(tensor(x1)[..., None] == ops.ravel(x2), -1), invert
    ),
    "digitize": lambda x, bins: searchsorted(bins, x, side="right"),
}
for _name, _formula in _FORMULAS.items():
    arithmetic(_name)(_formula)
