"""Reading a tensor between its positions, as spatial transformers and optical flow do."""

from __future__ import annotations

import itertools
from typing import Any

from ..errors import UnsupportedError
from ..values import Value
from .base import arithmetic, floats, is_float, ops, tensor


def _folded(index: Value, size: Any, fill_mode: str) -> Value:
    """The position inside an axis that stands for any whole number."""
    if fill_mode in ("mirror", "reflect"):
        return ops.mirrored_index(index, size, repeat_edge=fill_mode == "reflect")
    if fill_mode == "wrap":
        return ops.unchecked_mod(index, size)
    return ops.clip(index, 0, size - 1)


def _neighbours(place: Value, order: int) -> list[tuple[Value, Any]]:
    if order == 0:  # halves round away from zero
        return [(tensor(ops.sign(place) * ops.floor(abs(place) + 0.5), "int32"), 1.0)]
    low = ops.floor(place)
    return [(tensor(low, "int32"), 1 - (place - low)), (tensor(low, "int32") + 1, place - low)]


@arithmetic("map_coordinates")
def map_coordinates(
    inputs: Any, coordinates: Any, order: int, fill_mode: str = "constant", fill_value: float = 0
) -> Value:
    if order not in (0, 1):
        raise UnsupportedError(f"interpolation of order {order}")
    x = tensor(inputs)
    axes = [_neighbours(place, order) for place in ops.unstack(floats(coordinates), x.ndim)]
    total: Any = 0.0
    for corner in itertools.product(*axes):
        flat, inside, weight = 0, True, 1.0
        for (index, share), size in zip(corner, x.shape):
            flat = ops.multiply(flat, size) + _folded(index, size, fill_mode)
            inside, weight = inside & (index >= 0) & (index < size), weight * share
        found = ops.take_in_range(ops.ravel(x), flat, 0)
        found = ops.where(inside, found, fill_value) if fill_mode == "constant" else found
        total += weight * found
    return total if is_float(x.dtype) else tensor(_neighbours(floats(total), 0)[0][0], x.dtype)
