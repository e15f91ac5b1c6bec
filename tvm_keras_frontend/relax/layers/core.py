"""Dense, Embedding, Reshape, cropping, Dot and TimeDistributed."""

from __future__ import annotations

import inspect
import string
from typing import Any

from ...graph import flatten, is_keras_3, map_structure
from .. import ops
from ..builder import current, match_size, require_at_least
from ..registry import converter
from ..tracing import run
from ..values import Value


def activated(layer: Any, x: Value) -> Value:
    return x if layer.activation is None else run(layer.activation, x)


@converter("Dense")
def dense(layer: Any, x: Value, training: Any = None) -> Value:
    y = ops.matmul(ops.cast(x, layer.compute_dtype), ops.tensor(layer.kernel, layer.compute_dtype))
    return activated(layer, y if layer.bias is None else y + ops.tensor(layer.bias, y.dtype))


@converter("Embedding")
def embedding(layer: Any, x: Value) -> Value:
    table = ops.tensor(layer.embeddings)
    indices = ops.checked_indices(x, table.shape[0], "embedding index")
    return ops.cast(ops.take_in_range(table, indices, 0), layer.compute_dtype)


@converter("Reshape")
def reshape(layer: Any, x: Value) -> Value:
    shape = [-1 if size is None else size for size in layer.target_shape]
    return Value(ops.reshape(x, [x.shape[0], *shape]).expr)


@converter("Cropping1D", "Cropping2D", "Cropping3D")
def cropping(layer: Any, x: Value) -> Value:
    first = 2 if getattr(layer, "data_format", None) == "channels_first" else 1
    pairs = [layer.cropping] if x.ndim == 3 else layer.cropping
    for axis, (before, after) in enumerate(pairs, first):
        require_at_least(x.shape[axis], before + after + 1, f"axis {axis} of the input")
        x = ops.window(x, axis, before, x.shape[axis] - before - after)
    return x


@converter("Dot")
def dot(layer: Any, inputs: list[Value]) -> Value:
    x, y = inputs
    first, second = [layer.axes] * 2 if isinstance(layer.axes, int) else layer.axes
    if layer.normalize:
        keras = current().keras
        unit = keras.utils.normalize if is_keras_3(layer) else keras.backend.l2_normalize
        x, y = run(unit, x, axis=first), run(unit, y, axis=second)
    left = list(string.ascii_lowercase[: x.ndim])
    right = ["a", *string.ascii_uppercase[1 : y.ndim]]
    left[first] = right[second] = "z"
    output = "".join(left + right[1:]).replace("z", "")
    result = ops.einsum(f"{''.join(left)},{''.join(right)}->{output}", x, y)
    return result[:, None] if result.ndim == 1 else result


@converter("TimeDistributed")
def time_distributed(layer: Any, x: Any, training: Any = None, mask: Any = None) -> Any:
    """The inner layer runs once, on all the steps of all the samples as one batch."""
    builder = current()
    batch, steps = flatten(x)[0].shape[:2]

    def merged(value: Value | None) -> Value | None:
        if value is None:
            return None
        value = match_size(match_size(value, 0, batch), 1, steps)
        return Value(ops.reshape(value, [batch * steps, *value.shape[2:]]).expr)

    arguments = {"training": bool(training)}
    if mask is not None and "mask" in inspect.signature(layer.layer.call).parameters:
        arguments["mask"] = map_structure(merged, mask)
    builder.merged_batches.append(batch * steps)
    try:
        results = run(layer.layer, map_structure(merged, x), **arguments)
    finally:
        builder.merged_batches.pop()
    return map_structure(lambda y: ops.reshape(y, [batch, steps, *y.shape[1:]]), results)
