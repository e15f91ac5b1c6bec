"""Read Relax operators as nodes. A reader returns None for a case that has no kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from . import channelwise, convolution, gemm, nodes, scans, sorting
from .builder import literal
from .functions import FLOAT, FUNCTIONS, STORABLE
from .indices import plain, product
from .nodes import Node, apply
from .shapes import Shape, broadcasts_to, is_static, same, same_shape
from .window import Window

_EXACT_INTEGERS = 1 << 24
Reader = Callable[..., Node | None]
"""From the result's shape and dtype, the operator's attributes and its arguments."""


def _integers(values: Sequence[Any]) -> tuple[int, ...]:
    return tuple(int(value) for value in values)


def _axes(axes: Sequence[Any] | None, rank: int) -> list[int]:
    return list(range(rank)) if axes is None else [axis % rank for axis in _integers(axes)]


def _spread(x: Node, axes: Sequence[int], rank: int) -> Node:
    """`x`, whose axes are `axes` of a tensor, ready to be broadcast against that tensor."""
    x = nodes.reshape(x, (*x.shape, *[1] * (rank - x.rank)))
    return nodes.permute(x, nodes.inverse([*axes, *(a for a in range(rank) if a not in axes)]))


def _elementwise(name: str, shape: Shape, dtype: str, attrs: Any, *inputs: Any) -> Node | None:
    dtypes = FUNCTIONS[name].dtypes
    if not all(isinstance(x, Node) and x.dtype in dtypes for x in inputs):
        return None
    if not all(broadcasts_to(x.shape, shape) for x in inputs):
        return None
    names = {"nn.leakyrelu": ["alpha"], "nn.softplus": ["beta", "threshold"]}.get(name, [])
    return apply(name, *inputs, dtype=dtype, **{key: float(getattr(attrs, key)) for key in names})


def _clip(shape: Shape, dtype: str, attrs: Any, x: Node, *bounds: Any) -> Node | None:
    low, high = (plain(b) if literal(b) is None else literal(b) for b in bounds)
    if not (isinstance(low, int | float) and isinstance(high, int | float)):
        return None
    below = apply("minimum", x, nodes.constant(high, dtype))
    return apply("maximum", below, nodes.constant(low, dtype))


def _prelu(shape: Shape, dtype: str, attrs: Any, x: Node, slope: Node) -> Node | None:
    slope = _spread(slope, _axes([attrs.axis], x.rank), x.rank)
    return apply("nn.prelu", x, slope) if broadcasts_to(slope.shape, shape) else None


def _reshape(shape: Shape, dtype: str, attrs: Any, x: Node, *_: Any) -> Node | None:
    return nodes.reshape(x, shape) if same(x.size, product(shape)) else None


def _broadcast_to(shape: Shape, dtype: str, attrs: Any, x: Node, _: Any) -> Node | None:
    return nodes.broadcast_to(x, shape) if broadcasts_to(x.shape, shape) else None


def _permute(shape: Shape, dtype: str, attrs: Any, x: Node) -> Node:
    axes = range(x.rank)[::-1] if attrs.axes is None else _axes(attrs.axes, x.rank)
    return nodes.permute(x, axes)


def _concat(shape: Shape, dtype: str, attrs: Any, inputs: Any) -> Node | None:
    if not isinstance(inputs, list) or attrs.axis is None:
        return None
    axis = int(attrs.axis) % len(shape)
    rest = shape[:axis] + shape[axis + 1 :]
    if not all(same_shape(x.shape[:axis] + x.shape[axis + 1 :], rest) for x in inputs):
        return None
    return nodes.concat(inputs, axis)


def _pad(shape: Shape, dtype: str, attrs: Any, x: Node) -> Node | None:
    widths = _integers(attrs.pad_width)
    if attrs.pad_mode != "constant" or min(widths, default=0) < 0:
        return None
    return nodes.pad(x, list(zip(widths[::2], widths[1::2], strict=True)), float(attrs.pad_value))


def _flip(shape: Shape, dtype: str, attrs: Any, x: Node) -> Node:
    axis = int(attrs.axis) % x.rank
    return nodes.select(x, axis, shape[axis] - 1, shape[axis], -1)


def _slice(shape: Shape, dtype: str, attrs: Any, x: Node, *bounds: list[Any]) -> Node | None:
    for axis, *item in ([*map(plain, values)] for values in zip(*bounds, strict=True)):
        if not is_static(x.shape[axis], *item):
            return None
        positions = range(x.shape[axis])[slice(*item)]
        x = nodes.select(x, axis % x.rank, positions.start, len(positions), positions.step)
    return x if same_shape(x.shape, shape) else None


def _take(shape: Shape, dtype: str, attrs: Any, x: Node, positions: Any) -> Node | None:
    if attrs.axis is None or not isinstance(positions, Node) or not positions.is_constant:
        return None
    axis = int(attrs.axis) % x.rank
    if positions.rank != 1 or not is_static(x.shape[axis]):
        return None
    inside = positions.value.min() >= 0 and positions.value.max() < x.shape[axis]
    return nodes.gather(x, axis, positions.value.astype("int64")) if inside else None


def _position(kind: str, shape: Shape, dtype: str, attrs: Any, x: Node) -> Node | None:
    if attrs.axis is None or x.dtype not in FLOAT:
        return None
    axis = int(attrs.axis) % x.rank
    if not is_static(x.shape[axis]) or x.shape[axis] > _EXACT_INTEGERS:
        return None
    return nodes.reshape(apply("astype", nodes.position_of(kind, x, axis), dtype=dtype), shape)


def _scan(kind: str, shape: Shape, dtype: str, attrs: Any, x: Node) -> Node | None:
    if attrs.axis is None or attrs.exclusive:
        return None
    return scans.scan(kind, x, int(attrs.axis) % x.rank)


def _sort(positions: bool, shape: Shape, dtype: str, attrs: Any, x: Node) -> Node | None:
    if x.dtype != "float32":
        return None
    axis, descending = int(attrs.axis) % x.rank, bool(attrs.descending)
    return sorting.sort(x, axis, descending=descending, positions=dtype if positions else None)


def _reduce(kind: str, shape: Shape, dtype: str, attrs: Any, x: Node) -> Node | None:
    axes = _axes(attrs.axis, x.rank)
    if not axes:
        return None
    if kind in ("variance", "std"):
        result = nodes.mean_square(nodes.centred(x, axes), axes)
        return nodes.reshape(apply("sqrt", result) if kind == "std" else result, shape)
    return nodes.reshape(nodes.reduce(kind, x, axes), shape)


def _softmax(log: bool, shape: Shape, dtype: str, attrs: Any, x: Node) -> Node | None:
    return nodes.softmax(x, int(attrs.axis) % x.rank, log=log) if x.rank else None


def _scale_and_shift(x: Node, axes: Sequence[int], *parameters: Node) -> Node | None:
    for function, parameter in zip(("multiply", "add"), parameters, strict=False):
        if not same_shape(parameter.shape, [x.shape[axis] for axis in axes]):
            return None
        x = apply(function, x, _spread(parameter, axes, x.rank))
    return x


def _layer_norm(shape: Shape, dtype: str, attrs: Any, x: Node, *parameters: Node) -> Node | None:
    """With one parameter, `rms_norm`."""
    axes = _axes(attrs.axes, x.rank)
    normal = nodes.normalize(x, axes, float(attrs.epsilon), centre=len(parameters) == 2)
    return _scale_and_shift(normal, axes, *parameters)


def _group_norm(shape: Shape, dtype: str, attrs: Any, x: Node, *parameters: Node) -> Node | None:
    channel, groups = int(attrs.channel_axis) % x.rank, int(attrs.num_groups)
    if not is_static(shape[channel]):
        return None
    split = nodes.reshape(
        x, [*shape[:channel], groups, shape[channel] // groups, *shape[channel + 1 :]]
    )
    axes = [channel + 1, *(axis + (axis > channel) for axis in _axes(attrs.axes, x.rank))]
    normal = nodes.normalize(split, axes, float(attrs.epsilon), centre=True)
    return _scale_and_shift(nodes.reshape(normal, shape), [channel], *parameters)


def _matmul(shape: Shape, dtype: str, attrs: Any, a: Node, b: Node) -> Node | None:
    a = nodes.reshape(a, (1, *a.shape)) if a.rank == 1 else a
    b = nodes.reshape(b, (*b.shape, 1)) if b.rank == 1 else b
    if not same(a.shape[-1], b.shape[-2]):
        return None
    return nodes.reshape(gemm.matmul(a, b), shape)


def _attention(shape: Shape, dtype: str, attrs: Any, *inputs: Node) -> Node | None:
    q, k, v, *bias = inputs
    if attrs.causal_mask is not None or attrs.window_size is not None or not is_static(q.shape[-1]):
        return None
    if not (same_shape(k.shape[:3], v.shape[:3]) and same_shape(q.shape[::2], k.shape[::2])):
        return None
    scale = 1 / math.sqrt(q.shape[-1]) if attrs.scale is None else float(attrs.scale)
    scores = gemm.matmul(nodes.permute(q, [0, 2, 1, 3]), nodes.permute(k, [0, 2, 3, 1]))
    if not same(q.shape[-1], k.shape[-1]) or not all(
        broadcasts_to(b.shape, scores.shape) for b in bias
    ):
        return None
    scores = apply("multiply", scores, nodes.constant(scale, dtype))
    weights = nodes.softmax(apply("add", scores, *bias) if bias else scores, 3)
    return nodes.permute(gemm.matmul(weights, nodes.permute(v, [0, 2, 1, 3])), [0, 2, 1, 3])


def _window(attrs: Any, size: Sequence[int]) -> Window | None:
    padding, rank = _integers(attrs.padding), len(size)
    if min(padding) < 0:
        return None
    strides, dilation = _integers(attrs.strides), _integers(attrs.dilation)
    return Window(tuple(size), strides, dilation, padding[:rank], padding[rank:])


def _order(layout: str, first: str, last: str) -> list[int] | None:
    """The axes of `layout` in the order `first`, spatial axes, `last`; None if it is blocked."""
    wanted = first + "DHW"[5 - len(layout) :] + last
    return [layout.index(name) for name in wanted] if sorted(wanted) == sorted(layout) else None


def _channels_last(
    x: Node, shape: Shape, layout: str, result: str, build: Callable[[Node, Shape], Node | None]
) -> Node | None:
    order = _order(str(layout), "N", "C")
    if order is None or layout != result or not is_static(x.shape[order[-1]], shape[order[-1]]):
        return None
    node = build(nodes.permute(x, order), tuple(shape[axis] for axis in order))
    return node and nodes.permute(node, nodes.inverse(order))


def _convolution(
    transposed: bool, shape: Shape, dtype: str, attrs: Any, x: Node, weights: Node
) -> Node | None:
    order, groups = _order(str(attrs.kernel_layout), "", "IO"), int(attrs.groups)
    if order is None or not is_static(*weights.shape):
        return None
    weights = nodes.permute(weights, order)
    if (window := _window(attrs, weights.shape[:-2])) is None:
        return None

    def build(x: Node, shape: Shape) -> Node | None:
        if not transposed:
            return convolution.convolution(x, weights, window, groups, shape)
        both = any(s > 1 and d > 1 for s, d in zip(window.strides, window.dilation, strict=True))
        return None if both or groups > 1 else convolution.transposed(x, weights, window, shape)

    return _channels_last(x, shape, attrs.data_layout, attrs.out_layout, build)


def _pool(kind: str, shape: Shape, dtype: str, attrs: Any, x: Node) -> Node | None:
    if (window := _window(attrs, _integers(attrs.pool_size))) is None:
        return None
    counts = kind == "avg" and bool(attrs.count_include_pad)

    def build(x: Node, shape: Shape) -> Node:
        return channelwise.pool(kind, x, window, shape, counts_padding=counts)

    return _channels_last(x, shape, attrs.layout, attrs.out_layout, build)


_ANY_DTYPE: dict[str, Reader] = {
    **{name: partial(_elementwise, name) for name in FUNCTIONS if name != "nn.prelu"},
    **dict.fromkeys(("reshape", "flatten", "squeeze", "expand_dims"), _reshape),
    "broadcast_to": _broadcast_to,
    "permute_dims": _permute,
    "concat": _concat,
    "flip": _flip,
    "strided_slice": _slice,
    "take": _take,
    **{f"arg{kind}": partial(_position, kind) for kind in ("max", "min")},
    "argsort": partial(_sort, True),
    "sort": partial(_sort, False),
}
_FLOAT_ONLY: dict[str, Reader] = {
    **{kind: partial(_reduce, kind) for kind in ("sum", "mean", "max", "min", "variance", "std")},
    **{f"nn.conv{n}d": partial(_convolution, False) for n in (1, 2, 3)},
    **{f"nn.conv{n}d_transpose": partial(_convolution, True) for n in (1, 2, 3)},
    **{f"nn.{kind}_pool{n}d": partial(_pool, kind) for kind in ("max", "avg") for n in (1, 2, 3)},
    **{kind: partial(_scan, kind) for kind in ("cumsum", "cumprod")},
    "clip": _clip,
    "matmul": _matmul,
    "nn.attention": _attention,
    "nn.attention_bias": _attention,
    "nn.group_norm": _group_norm,
    "nn.layer_norm": _layer_norm,
    "nn.log_softmax": partial(_softmax, True),
    "nn.pad": _pad,
    "nn.prelu": _prelu,
    "nn.rms_norm": _layer_norm,
    "nn.softmax": partial(_softmax, False),
}


def reader(operator: str, dtypes: set[str]) -> Reader | None:
    """The reader for a Relax operator whose arguments and result have these dtypes."""
    name = operator.removeprefix("relax.")
    if len(dtypes) == 1 and dtypes <= FLOAT and name in _FLOAT_ONLY:
        return _FLOAT_ONLY[name]
    return _ANY_DTYPE.get(name) if dtypes <= STORABLE else None
