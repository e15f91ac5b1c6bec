"""New tensors whose shapes may have free sizes."""

from __future__ import annotations

from typing import Any

import numpy as np
from tvm import relax, tirx

from ..builder import backend_name, compute, emit, require_at_least, shape_expr
from ..errors import UnsupportedError
from ..sizes import larger
from ..values import Value
from .base import (
    Operation,
    as_shape,
    as_size,
    is_float,
    is_symbolic,
    one_axis,
    operation,
    ops,
    result_type,
    tensor,
    to_numpy,
)


@operation("full")
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Value:
    value, shape = tensor(fill_value, dtype or "float32"), as_shape(shape)
    for size in shape:
        require_at_least(size, 0, "a size of a new tensor")
    # TVM's `full` fails on a constant that is not finite.
    if value.ndim or not (is_symbolic(fill_value) or np.isfinite(to_numpy(fill_value))):
        return ops.broadcast_to(value, shape)
    return emit(relax.op.full(shape_expr(shape), value.expr))


@operation("full_like")
def full_like(x: Any, fill_value: Any, dtype: Any = None) -> Value:
    x = tensor(x)
    return full(x.shape, fill_value, dtype or x.dtype)


@operation("arange")
def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Value:
    start, stop = (0, start) if stop is None else (start, stop)
    step = 1 if step is None else step
    dtype = dtype or result_type(start, stop, step)
    if not is_symbolic((start, stop, step)):
        return tensor(np.arange(*(to_numpy(x).item() for x in (start, stop, step))), dtype)
    if any(not is_symbolic(x) and to_numpy(x) % 1 for x in (start, stop, step)):
        raise UnsupportedError("`arange` with a free size and fractional arguments")
    start, stop, step = as_size(start), as_size(stop), int(as_size(step))
    length = larger(-((start - stop) // step), 0)
    numbers = compute("arange", [length], lambda i, first: first + i[0] * step, start)
    return tensor(numbers, dtype)


@operation("linspace")
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    step = ops.subtract(tensor(stop), start) / tensor(larger(num - int(endpoint), 1))
    counts = ops.reshape(arange(num, dtype=step.dtype), [-1] + [1] * step.ndim)
    result = ops.moveaxis(start + counts * step, 0, axis)
    result = tensor(result if is_float(dtype or "float") else ops.floor(result), dtype)
    return (result, step) if retstep else result


def _band(name: str, inside: Operation) -> Operation:
    def apply(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Value:
        def element(index: list[Any], offset: Any) -> Any:
            return tirx.Cast("int32", inside(index[1], index[0] + offset))

        shape = as_shape([N, N if M is None else M])
        return tensor(compute(name, shape, element, as_size(k)), dtype or "float32")

    return operation(name)(apply)


tri = _band("tri", tirx.LE)
eye = _band("eye", tirx.EQ)


@operation("one_hot")
def one_hot(
    x: Any, num_classes: Any, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Value:
    x = tensor(x)
    x = x if x.dtype in ("int32", "int64") else tensor(x, "int32")
    axis = one_axis(axis, x.ndim + 1)
    classes = ops.reshape(arange(num_classes, dtype=x.dtype), [-1] + [1] * (x.ndim - axis))
    return tensor(ops.expand_dims(x, axis) == classes, dtype or _one_hot_dtype())


def _one_hot_dtype() -> str:
    """The default of the backend's own function, which some of Keras's layers rely on."""
    return "int32" if backend_name() == "torch" else "float32"


@operation("multi_hot")
def multi_hot(
    x: Any, num_classes: Any, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Value:
    x = tensor(x)
    if x.ndim == 2 and axis == -1:
        return tensor(ops.count_tokens(x, num_classes) > 0, dtype or _one_hot_dtype())
    encoded = one_hot(x, num_classes, axis, dtype)
    return ops.max(encoded, 1 if encoded.ndim > 2 else 0)


@operation("meshgrid")
def meshgrid(*x: Any, indexing: str = "xy") -> list[Value]:
    vectors = [ops.ravel(item) for item in x]
    order = list(range(len(x)))
    if indexing == "xy":
        order[:2] = order[1::-1]
    shape = [vectors[i].shape[0] for i in order]
    return [
        ops.broadcast_to(ops.reshape(vector, [-1] + [1] * (len(x) - 1 - axis)), shape)
        for vector, axis in zip(vectors, order)
    ]


_FORMULAS: dict[str, Operation] = {
    "zeros": lambda shape, dtype=None: full(shape, 0, dtype),
    "ones": lambda shape, dtype=None: full(shape, 1, dtype),
    "empty": lambda shape, dtype=None: full(shape, 0, dtype),
    "zeros_like": lambda x, dtype=None: full_like(x, 0, dtype),
    "ones_like": lambda x, dtype=None: full_like(x, 1, dtype),
    "empty_like": lambda x, dtype=None: full_like(x, 0, dtype),
    "identity": lambda n, dtype=None: eye(n, dtype=dtype),
    "tril": lambda x, k=0: ops.where(tri(*x.shape[-2:], k, "bool"), x, False),
    "triu": lambda x, k=0: ops.where(tri(*x.shape[-2:], k - 1, "bool"), False, x),
}
for _name, _formula in _FORMULAS.items():
    operation(_name)(_formula)
