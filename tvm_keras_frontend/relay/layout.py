"""Which tensors have their channels first under `layout="NCHW"`.

Under the other layouts every tensor is in Keras's order. Under NCHW each `Value` knows its own
order and is transposed for a layer that needs the other, so the choices made here show only in
the model's inputs and outputs. They keep the orders in which the converters have always read and
written their data, which is why they depend on the layer.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ..graph import Graph, Tensor, builtin_name, flatten, inherits
from .values import Value

# Their converters do not look at the layout.
_NEED_KERAS_ORDER = frozenset(
    [
        *("Bidirectional", "Dense", "Embedding", "GRU", "LSTM", "Masking", "Permute", "RNN"),
        *("RepeatVector", "Reshape", "SimpleRNN", "TimeDistributed"),
    ]
)
_PREFER_KERAS_ORDER = frozenset(["AveragePooling3D", "MaxPooling3D", "ZeroPadding3D"])
_USE_CHANNEL_AXIS = frozenset(["Concatenate", "Dot", "Lambda", "Normalization", "Softmax"])


def _reads_channels_first(layer: Any, rank: int) -> bool | None:
    """The order that a layer stands for, or None if it treats both alike."""
    name = builtin_name(layer)
    if name == "Permute" and _is_rotation(layer.dims):
        return None
    if name == "TimeDistributed" and _is_neutral_step(layer.layer, rank - 1):
        return None
    if name == "Reshape":
        return rank > 3 or len(layer.target_shape) > 2
    if name == "Flatten":
        return rank > 3
    if name in _NEED_KERAS_ORDER or name in _PREFER_KERAS_ORDER:
        return False
    if inherits(layer, "BatchNormalizationBase"):
        return [axis % rank for axis in layer.axis] == [rank - 1]
    if name == "PReLU":
        return True if math.prod(layer.alpha.shape) > 1 else None
    if name == "Activation":
        return True if getattr(layer.activation, "__name__", "") == "softmax" else None
    spatial = hasattr(layer, "data_format") and not inherits(layer, "Dropout")
    return True if spatial or name in _USE_CHANNEL_AXIS else None


def _is_neutral_step(layer: Any, rank: int) -> bool:
    """Whether a layer works element by element, so that wrapping it changes nothing."""
    return not inherits(layer, "Model", "Permute") and _reads_channels_first(layer, rank) is None


def _is_rotation(dims: Sequence[int]) -> bool:
    """Moving the channels is a rotation too, so it makes no difference to such a permutation."""
    return all((dim - dims[0]) % len(dims) == index for index, dim in enumerate(dims))


def working_order(layer: Any, inputs: Sequence[Value], layout: str) -> bool:
    """Whether to give a layer's converter its inputs with their channels first."""
    if layout != "NCHW" or builtin_name(layer) in _NEED_KERAS_ORDER:
        return False
    rank = max(x.rank for x in inputs)
    return bool(rank > 3 and _reads_channels_first(layer, rank)) or _order_of(inputs)


def result_order(layer: Any, inputs: Sequence[Value], result: Value, layout: str) -> bool:
    """Whether a layer's result is left with its channels first."""
    name = builtin_name(layer)
    if layout != "NCHW" or name == "Embedding":
        return False
    reads_first = _reads_channels_first(layer, max(x.rank for x in inputs))
    if reads_first and (result.rank > 3 or name == "Reshape"):
        return True
    if reads_first is False and result.rank == 3:
        return False
    return _order_of(inputs)


def _order_of(inputs: Sequence[Value]) -> bool:
    rank = max(x.rank for x in inputs)
    return any(x.channels_first for x in inputs if x.rank == rank)


def input_orders(
    graph: Graph, shapes: Mapping[Tensor, Sequence[Any]], layout: str
) -> dict[Tensor, bool]:
    """Whether each input of the model has its channels first, judged by the shape given for it.

    Raises:
        ValueError: if a shape does not fit the model in an order that is accepted for it.
    """
    orders: dict[Tensor, bool] = {}
    for inputs, layers in _groups(graph, list(shapes)):
        rank = _rank(inputs[0])
        readings = {_reads_channels_first(layer, rank) for layer in layers} - {None}
        accepted = _accepted_orders(inputs, layers, readings) if layout == "NCHW" else [False]
        fitting = [first for first in accepted if all(_fits(x, shapes[x], first) for x in inputs)]
        if not fitting:
            raise ValueError(_misfit(inputs, shapes, accepted, layout))
        if len(fitting) > 1 and readings and not all(_is_flat(shapes[x]) for x in inputs):
            warnings.warn(
                f"The shape of {', '.join(repr(x.name) for x in inputs)} fits the model in two "
                f"orders, and is read {_order_name(fitting[0])}. With layout='NHWC' every input "
                "and output is in Keras's order.",
                stacklevel=3,
            )
        orders.update(dict.fromkeys(inputs, fitting[0]))
    return orders


def _groups(graph: Graph, inputs: list[Tensor]) -> list[tuple[list[Tensor], list[Any]]]:
    """Inputs that share one order, each set with the layers that decide it.

    Tensors of equal rank share their order if one layer reads them, or if one is made from the
    other by a layer that treats both orders alike.
    """
    parents: dict[Tensor, Tensor] = {}

    def root(x: Tensor) -> Tensor:
        while parents.setdefault(x, x) is not x:
            parents[x] = parents[parents[x]]
            x = parents[x]
        return x

    touched: list[tuple[Tensor, Any]] = []
    for call in graph.calls:
        read = [x for x in flatten((call.args, call.kwargs)) if isinstance(x, Tensor)]
        rank = max(map(_rank, read), default=0)
        joined = read
        if rank < 3 or _reads_channels_first(call.layer, rank) is None:
            joined = [*read, *call.outputs]
        by_rank: dict[int, Tensor] = {}
        for x in joined:
            parents[root(x)] = root(by_rank.setdefault(_rank(x), x))
        touched += [(x, call.layer) for x in [*read, *call.outputs] if _rank(x) > 2]

    groups: dict[Tensor, tuple[list[Tensor], list[Any]]] = {}
    for x in inputs:
        groups.setdefault(root(x), ([], []))[0].append(x)
    for x, layer in touched:
        if root(x) in groups:
            groups[root(x)][1].append(layer)
    return list(groups.values())


def _accepted_orders(inputs: list[Tensor], layers: list[Any], readings: set[Any]) -> list[bool]:
    """The orders in which these inputs may come under NCHW, the preferred one first."""
    rank = _rank(inputs[0])
    if rank < 3 or any(builtin_name(layer) == "Embedding" for layer in layers):
        return [False]
    if rank > 3:
        flat = all(_is_flat(x.shape or ()) for x in inputs)
        return [True] if True in readings and not flat else [True, False]
    if False in readings:
        return [False, True] if all(1 in (x.shape or ())[1:] for x in inputs) else [False]
    return [True, False] if readings else [False, True]


def _rank(tensor: Tensor) -> int:
    return len(tensor.shape or ())


def _is_flat(shape: Sequence[Any]) -> bool:
    """Whether both orders put the elements in the same places."""
    return sum(size != 1 for size in shape[1:]) < 2


def _expected(tensor: Tensor, channels_first: bool) -> list[int | None]:
    sizes = list(tensor.shape or ())[1:]
    return sizes[-1:] + sizes[:-1] if channels_first else sizes


def _fits(tensor: Tensor, shape: Sequence[Any], channels_first: bool) -> bool:
    pairs = zip(_expected(tensor, channels_first), shape[1:])
    return len(shape) == _rank(tensor) and all(want in (None, got) for want, got in pairs)


def _order_name(channels_first: bool) -> str:
    return "channels-first" if channels_first else "in Keras's order (channels-last)"


def _misfit(
    inputs: list[Tensor], shapes: Mapping[Tensor, Sequence[Any]], accepted: list[bool], layout: str
) -> str:
    def describe(tensor: Tensor, first: bool) -> str:
        sizes = ("any" if size is None else str(size) for size in _expected(tensor, first))
        order = f" {_order_name(first)}" if _rank(tensor) > 2 else ""
        return f"({', '.join(['batch', *sizes])}){order}"

    misfits = [x for x in inputs if not any(_fits(x, shapes[x], first) for first in accepted)]
    lines = [
        f"Input {x.name!r} was given the shape {tuple(shapes[x])}, but with layout={layout!r} "
        f"the model expects {' or '.join(describe(x, first) for first in accepted)}."
        for x in misfits or inputs
    ]
    if not misfits:
        lines.append("These inputs meet in one layer, so they must all be in the same order.")
    if layout == "NCHW" and all(_fits(x, shapes[x], False) for x in inputs):
        lines.append("Pass layout='NHWC' to keep every input and output in Keras's order.")
    return "\n".join(lines)
