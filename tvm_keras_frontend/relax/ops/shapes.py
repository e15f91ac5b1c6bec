"""Operations that rearrange, join, repeat or pad tensors."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np
from tvm import relax, tirx

from ..builder import compute, current, emit, match_size, require_at_least, shape_expr
from ..errors import UnsupportedError
from ..sizes import Size, larger, to_tvm
from ..values import Value
from .base import (
    Operation,
    all_axes,
    as_shape,
    as_size,
    is_symbolic,
    one_axis,
    operation,
    ops,
    replaced,
    result_type,
    same_size,
    size_array,
    tensor,
    to_numpy,
)

R = relax.op


@operation("reshape")
def reshape(x: Any, newshape: Any) -> Any:
    shape = as_shape(newshape)
    if isinstance(x, (Size, np.ndarray)) and is_symbolic(x) and not is_symbolic(shape):
        return size_array(x).reshape(shape)[()]
    x = tensor(x)
    total = math.prod(x.shape)
    if -1 in shape:
        position = shape.index(-1)
        shape[position] = _quotient(x.shape, shape[:position] + shape[position + 1 :])
    for size in shape:
        require_at_least(size, 0, "a size given to reshape")
    fits = tirx.EQ(to_tvm(total), to_tvm(math.prod(shape)))
    current().require_size(fits, f"cannot reshape {x.shape} to {tuple(as_shape(newshape))}")
    return x if tuple(shape) == x.shape else emit(R.reshape(x.expr, shape_expr(shape)))


def _quotient(dividend: Any, divisor: Any) -> Any:
    """The ratio of two products, with equal factors cancelled so that it stays simple."""
    remaining = list(dividend)
    rest: list[Any] = []
    for size in divisor:
        (remaining.remove if size in remaining else rest.append)(size)
    return math.prod(remaining) // math.prod(rest)


@operation("transpose")
def transpose(x: Any, axes: Any = None) -> Value:
    x = tensor(x)
    order = all_axes(axes, x.ndim)[:: -1 if axes is None else 1]
    return x if order == list(range(x.ndim)) else emit(R.permute_dims(x.expr, order))


@operation("moveaxis")
def moveaxis(x: Any, source: Any, destination: Any) -> Value:
    x = tensor(x)
    source, destination = all_axes(source, x.ndim), all_axes(destination, x.ndim)
    order = [axis for axis in range(x.ndim) if axis not in source]
    for position, axis in sorted(zip(destination, source)):
        order.insert(position, axis)
    return transpose(x, order)


@operation("swapaxes")
def swapaxes(x: Any, axis1: int, axis2: int) -> Value:
    x = tensor(x)
    order = list(range(x.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(x, order)


@operation("expand_dims", on_sizes=lambda x, axis: np.expand_dims(size_array(x), as_shape(axis)))
def expand_dims(x: Any, axis: Any) -> Value:
    x = tensor(x)
    shape = list(x.shape)
    for position in sorted(all_axes(axis, x.ndim + len(as_shape(axis)))):
        shape.insert(position, 1)
    return reshape(x, shape)


@operation("squeeze")
def squeeze(x: Any, axis: Any = None) -> Value:
    x = tensor(x)
    if axis is None:
        axis = [i for i, size in enumerate(x.shape) if size == 1]
        for size in x.shape:
            if isinstance(size, Size):  # at size 1 Keras would drop the axis
                require_at_least(size, 2, "a free size that `squeeze` without an axis keeps")
    axes = all_axes(axis, x.ndim)
    return reshape(x, [size for i, size in enumerate(x.shape) if i not in axes])


@operation("broadcast_to")
def broadcast_to(x: Any, shape: Any) -> Value:
    x, shape = tensor(x), as_shape(shape)
    for axis in range(-x.ndim, 0):
        if x.shape[axis] != 1:
            x = match_size(x, axis, shape[axis])
    return x if x.shape == tuple(shape) else emit(R.broadcast_to(x.expr, shape_expr(shape)))


def _joined_sizes(join: Operation) -> Operation:
    return lambda xs, axis=0: join([size_array(x) for x in xs], as_size(axis))


@operation("concatenate", on_sizes=_joined_sizes(np.concatenate))
def concatenate(xs: Any, axis: Any = 0) -> Value:
    dtype = result_type(*xs)
    values = [tensor(x, dtype) if axis is not None else ravel(tensor(x, dtype)) for x in xs]
    axis = one_axis(0 if axis is None else axis, values[0].ndim)
    for other in range(values[0].ndim):
        values = values if other == axis else same_size(values, other)
    values = [x for x in values if x.shape[axis] != 0] or values[:1]
    return emit(R.concat([x.expr for x in values], axis)) if values[1:] else values[0]


@operation("stack", on_sizes=_joined_sizes(np.stack))
def stack(x: Any, axis: int = 0) -> Value:
    dtype = result_type(*x)
    return concatenate([expand_dims(tensor(item, dtype), axis) for item in x], axis)


@operation(
    "unstack", on_sizes=lambda x, num=None, axis=0: list(np.moveaxis(size_array(x), axis, 0))
)
def unstack(x: Any, num: Any = None, axis: int = 0) -> list[Value]:
    x = tensor(x)
    x = x if num is None else match_size(x, axis, num)
    return list(moveaxis(x, axis, 0))


@operation("split")
def split(x: Any, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    x = tensor(x)
    axis = one_axis(axis, x.ndim)
    size, cuts = x.shape[axis], as_shape(indices_or_sections)
    if size_array(indices_or_sections).ndim == 0:
        (count,) = cuts
        divides = tirx.EQ(to_tvm(size % count), to_tvm(0))
        current().require_size(divides, f"cannot split {size} into {count} equal parts")
        return [ops.window(x, axis, size // count * i, size // count) for i in range(count)]
    pieces = itertools.pairwise([None, *cuts, None])
    return [x[(slice(None),) * axis + (slice(*piece),)] for piece in pieces]


@operation("array_split")
def array_split(x: Any, indices_or_sections: int, axis: int = 0) -> list[Value]:
    parts = np.array_split(range(x.shape[axis]), indices_or_sections)
    return split(x, np.cumsum([len(part) for part in parts])[:-1], axis)


@operation("flip")
def flip(x: Any, axis: Any = None) -> Value:
    x = tensor(x)
    axes = all_axes(axis, x.ndim)
    return functools.reduce(lambda y, along: emit(R.flip(y.expr, along)), axes, x)


@operation("rot90")
def rot90(array: Any, k: int = 1, axes: Any = (0, 1)) -> Value:
    for _ in range(k % 4):
        array = swapaxes(flip(array, axes[1]), *axes)
    return array


@operation("roll")
def roll(x: Any, shift: Any, axis: Any = None) -> Value:
    x = tensor(x)
    if axis is None:
        return reshape(roll(ravel(x), sum(as_shape(shift)), 0), x.shape)
    for amount, along in np.broadcast(size_array(shift), all_axes(axis, x.ndim)):
        size = x.shape[along]
        x = ops.take_in_range(x, (ops.arange(size) - amount) % size, int(along))
    return x


@operation("tile")
def tile(x: Any, repeats: Any) -> Value:
    x, repeats = tensor(x), as_shape(repeats)
    shape = [1] * (len(repeats) - x.ndim) + list(x.shape)
    repeats = [1] * (x.ndim - len(repeats)) + repeats
    x = reshape(x, [n for size in shape for n in (1, size)])
    x = broadcast_to(x, [n for pair in zip(repeats, shape) for n in pair])
    return reshape(x, [count * size for count, size in zip(repeats, shape)])


@operation("repeat")
def repeat(x: Any, repeats: Any, axis: Any = None) -> Value:
    x = ravel(x) if axis is None else tensor(x)
    axis, counts = one_axis(0 if axis is None else axis, x.ndim), as_shape(repeats)
    if len(counts) > 1:
        return ops.take_in_range(x, np.repeat(range(x.shape[axis]), counts), axis)
    spread = expand_dims(x, axis + 1)
    spread = broadcast_to(spread, replaced(spread.shape, axis + 1, counts[0]))
    return reshape(spread, replaced(x.shape, axis, x.shape[axis] * counts[0]))


@operation("pad")
def pad(x: Any, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Value:
    x = tensor(x)
    widths = np.broadcast_to(size_array(pad_width), (x.ndim, 2))
    fill = 0 if constant_values is None else constant_values
    for width in widths.flat:
        require_at_least(width, 0, "a padding width")
    if mode == "constant" and not is_symbolic((widths, fill)) and x.dtype == "float32":
        flat = [int(width) for width in widths.flat]
        return emit(R.nn.pad(x.expr, flat, "constant", float(to_numpy(fill)))) if any(flat) else x
    for axis, (before, after) in enumerate(widths):
        if before != 0 or after != 0:
            length = before + x.shape[axis] + after
            if mode == "constant":
                x = shifted(x, axis, before, length, fill)
            else:
                x = _mirrored(x, axis, before, length, mode)
    return x


@operation("shifted")
def shifted(x: Value, axis: int, offset: Any, length: Any, fill: Any) -> Value:
    """`length` positions along an axis: `x` from `offset` on, and `fill` around it."""

    def element(index: list[Any], data: Any, start: Any, outside: Any) -> Any:
        source = index[axis] - start
        inside = tirx.all(source >= 0, source < data.shape[axis])
        return tirx.if_then_else(inside, data(*replaced(index, axis, source)), outside())

    shape = replaced(x.shape, axis, length)
    return compute("pad", shape, element, x, offset, tensor(fill, x.dtype))


def _mirrored(x: Value, axis: int, offset: Any, length: Any, mode: str) -> Value:
    if mode not in ("reflect", "symmetric"):
        raise UnsupportedError(f"padding mode {mode!r}")
    index = mirrored_index(ops.arange(length) - offset, x.shape[axis], mode == "symmetric")
    return ops.take_in_range(x, index, axis)


@operation("mirrored_index")
def mirrored_index(index: Value, size: Any, repeat_edge: bool) -> Value:
    """The position inside an axis, if the axis continues by reflection at both ends."""
    current().require_elements(size)
    period = 2 * size if repeat_edge else larger(2 * size - 2, 1)
    position = ops.unchecked_mod(index, period)
    return ops.where(position < size, position, period - position - int(repeat_edge))


@operation("ravel")
def ravel(x: Any) -> Value:
    return reshape(tensor(x), [-1])


def _columns(x: Value) -> Value:
    return x if x.ndim > 1 else reshape(x, [-1, 1])


def _at_least_3d(x: Value) -> Value:
    return x if x.ndim > 2 else reshape(x, [*[1] * (2 - x.ndim), *x.shape, 1])


_FORMULAS: dict[str, Operation] = {
    "shape": lambda x: x.shape if hasattr(x, "shape") else tensor(x).shape,
    "ndim": lambda x: len(ops.shape(x)),
    "size": lambda x: math.prod(ops.shape(x)),
    "is_tensor": lambda x: isinstance(x, Value),
    "append": lambda x1, x2, axis=None: concatenate([x1, x2], axis),
    "hstack": lambda xs: concatenate(xs, min(tensor(xs[0]).ndim - 1, 1)),
    "vstack": lambda xs: (stack if tensor(xs[0]).ndim == 1 else concatenate)(xs),
    "dstack": lambda xs: concatenate([_at_least_3d(tensor(x)) for x in xs], 2),
    "column_stack": lambda xs: concatenate([_columns(tensor(x)) for x in xs], 1),
    "hsplit": lambda x, indices_or_sections: split(x, indices_or_sections, min(x.ndim - 1, 1)),
    "vsplit": lambda x, indices_or_sections: split(x, indices_or_sections, 0),
    "dsplit": lambda x, indices_or_sections: split(x, indices_or_sections, 2),
    "fliplr": lambda x: flip(x, 1),
    "flipud": lambda x: flip(x, 0),
}
for _name, _formula in _FORMULAS.items():
    operation(_name)(_formula)
