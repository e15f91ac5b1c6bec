"""The tensors that kernels compute, as a graph that simplifies itself while it is built.

Constants are folded, reshapes and slices copy nothing, and transpositions sink towards the outputs,
where they cancel. That is how a channels-first network comes to run channels-last.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .indices import Index, is_one, plain, product
from .shapes import Shape, broadcast, same_shape, strides_of, with_rank

_FOLDED = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "floor_divide": np.floor_divide,
    "floor_mod": np.mod,
    "less": np.less,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "where": np.where,
    "negative": np.negative,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
_serial = itertools.count()


@dataclass(eq=False)
class Node:
    """A tensor. Nodes are numbered as they are made, so each comes after its inputs."""

    op: str
    inputs: list[Node]
    shape: Shape
    dtype: str = "float32"
    attrs: dict[str, Any] = field(default_factory=dict)
    columns: Index = None
    """A kernel delivers its result as rows of this many elements."""
    serial: int = field(default_factory=lambda: next(_serial))
    transposes: dict[tuple[int, ...], Node] = field(default_factory=dict)

    @property
    def base(self) -> Node:
        """The node that owns the memory."""
        return self.inputs[0] if self.op in ("reshape", "view") else self

    @property
    def start(self) -> Index:
        """Where its first element is, in the memory of `base`."""
        return self.attrs["start"] if self.op == "view" else 0

    @property
    def strides(self) -> Shape:
        return tuple(self.attrs["strides"]) if self.op == "view" else strides_of(self.shape)

    @property
    def size(self) -> Index:
        return product(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @property
    def value(self) -> np.ndarray:
        """The elements of a constant."""
        return np.asarray(self.attrs["value"])


def constant(value: np.ndarray | float, dtype: str) -> Node:
    array = np.asarray(value, dtype)
    return Node("constant", [], array.shape, dtype, {"value": array})


def _view(x: Node, shape: Sequence[Index], start: Index, strides: Sequence[Index]) -> Node:
    attrs = {"start": plain(start), "strides": strides}
    return stored(Node("view", [x.base], tuple(shape), x.dtype, attrs))


def stored(x: Node) -> Node:
    """A node with elements in row-major order. Only elementwise kernels and padding read views."""
    return _copy(x, x.shape) if x.op == "view" else x


def _copy(x: Node, shape: Shape) -> Node:
    return Node("apply", [x], shape, x.dtype, {"function": "astype", "options": {}})


def _in_place(x: Node) -> Node:
    """The view that `x` is a copy of, or else `x`."""
    source = x.inputs[0] if x.op == "apply" and x.attrs["function"] == "astype" else x
    is_copy = source.op == "view" and source.dtype == x.dtype and same_shape(source.shape, x.shape)
    return source if is_copy else x


def select(x: Node, axis: int, start: Index, length: Index, step: int) -> Node:
    """`length` positions along an axis."""
    if x.is_constant:
        return constant(x.value.take(start + step * np.arange(length), axis), x.dtype)
    if x.op == "permute":
        axes = x.attrs["axes"]
        return permute(select(x.inputs[0], axes[axis], start, length, step), axes)
    x = _in_place(x)
    shape, strides = list(x.shape), list(x.strides)
    first = x.start + start * strides[axis]
    shape[axis], strides[axis] = length, product([strides[axis], step])
    return _view(x, shape, first, strides)


def reshape(x: Node, shape: Sequence[Index]) -> Node:
    shape = tuple(map(plain, shape))
    if x.is_constant:
        return constant(x.value.reshape(shape), x.dtype)
    if (view := _in_place(x)).op == "view":
        old = [(dim, stride) for dim, stride in zip(x.shape, view.strides) if not is_one(dim)]
        if same_shape([dim for dim, _ in old], [dim for dim in shape if not is_one(dim)]):
            strides = (stride for _, stride in old)
            return _view(
                view, shape, view.start, [0 if is_one(n) else next(strides) for n in shape]
            )
    for source in (x, x.base):
        if same_shape(source.shape, shape):
            return source
    return Node("reshape", [x.base], shape, x.dtype)


def inverse(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(map(list(axes).index, range(len(axes))))


def _only_moves_ones(shape: Shape, axes: Sequence[int]) -> bool:
    moved = [axis for axis in axes if not is_one(shape[axis])]
    return moved == sorted(moved)


def permute(x: Node, axes: Sequence[int]) -> Node:
    if x.is_constant:
        return constant(x.value.transpose(axes), x.dtype)
    if x.op == "permute":
        return permute(x.inputs[0], [x.attrs["axes"][axis] for axis in axes])
    axes = tuple(axes)
    shape = tuple(x.shape[axis] for axis in axes)
    if _only_moves_ones(x.shape, axes):
        return reshape(x, shape)
    if axes not in x.transposes:
        columns = next(dim for dim in reversed(shape) if not is_one(dim))
        x.transposes[axes] = Node("permute", [x], shape, x.dtype, {"axes": axes}, columns)
    return x.transposes[axes]


def _untransposed(inputs: Sequence[Node], rank: int) -> tuple[list[Node], tuple[int, ...]] | None:
    """The inputs before a transposition that they share, and its axes, if undoing it is free."""
    axes = next((x.attrs["axes"] for x in inputs if x.op == "permute" and x.rank == rank), None)
    if axes is None:
        return None
    back = inverse(axes)
    for x in inputs:
        shared = x.op == "permute" and x.attrs["axes"] == axes
        if not (shared or x.is_constant or _only_moves_ones(with_rank(x.shape, rank), back)):
            return None
    return [permute(reshape(x, with_rank(x.shape, rank)), back) for x in inputs], axes


def _is_plain_softplus(x: Node) -> bool:
    return x.attrs.get("function") == "nn.softplus" and not x.attrs["options"]


def apply(function: str, *inputs: Node, dtype: str = "", **options: float) -> Node:
    """An elementwise function of `functions.FUNCTIONS`, with broadcasting.

    The result has the `dtype` of the last input, unless another is given.
    """
    dtype = dtype or inputs[-1].dtype
    if all(x.is_constant for x in inputs):
        if function == "astype":
            return constant(inputs[0].value, dtype)
        if function in _FOLDED:
            with np.errstate(all="ignore"):
                return constant(_FOLDED[function](*(x.value for x in inputs)), dtype)  # type: ignore[operator]
    if function == "astype" and inputs[0].dtype == dtype:
        return inputs[0]
    if function == "tanh" and _is_plain_softplus(inputs[0]):
        return apply("tanh_softplus", stored(inputs[0].inputs[0]))
    shape = broadcast(*(x.shape for x in inputs))
    if sunk := _untransposed(inputs, len(shape)):
        return permute(apply(function, *sunk[0], dtype=dtype, **options), sunk[1])
    attrs = {"function": function, "options": options}
    return Node("apply", [*map(_in_place, inputs)], shape, dtype, attrs)


def broadcast_to(x: Node, shape: Shape) -> Node:
    if same_shape(with_rank(x.shape, len(shape)), shape):
        return reshape(x, shape)
    return _copy(_in_place(x), shape)


def concat(inputs: Sequence[Node], axis: int) -> Node:
    first = inputs[0]
    if all(x.is_constant for x in inputs):
        return constant(np.concatenate([x.value for x in inputs], axis), first.dtype)
    if sunk := _untransposed(inputs, first.rank):
        return permute(concat(sunk[0], sunk[1][axis]), sunk[1])
    length = plain(sum(x.shape[axis] for x in inputs))
    shape = (*first.shape[:axis], length, *first.shape[axis + 1 :])
    return Node("concat", list(inputs), shape, first.dtype, {"axis": axis}, product(shape[axis:]))


def pad(x: Node, widths: Sequence[tuple[int, int]], fill: float = 0.0) -> Node:
    """Constant padding; `widths` has (before, after) for each axis."""
    if not any(map(any, widths)):
        return x
    if x.is_constant:
        return constant(np.pad(x.value, widths, constant_values=fill), x.dtype)
    if x.op == "permute":
        axes = x.attrs["axes"]
        return permute(pad(x.inputs[0], [widths[axis] for axis in inverse(axes)], fill), axes)
    shape = tuple(dim + sum(pair) for dim, pair in zip(x.shape, widths, strict=True))
    last = max(axis for axis, pair in enumerate(widths) if any(pair))
    if same_shape((view := _in_place(x)).strides[last:], x.strides[last:]):
        x = view
    attrs = {"widths": list(widths), "fill": fill, "axis": last}
    return Node("pad", [x], shape, x.dtype, attrs, product(shape[last:]))


def gather(x: Node, axis: int, positions: np.ndarray) -> Node:
    """Some constant positions along an axis."""
    if x.is_constant:
        return constant(x.value.take(positions, axis), x.dtype)
    if x.op == "permute":
        axes = x.attrs["axes"]
        return permute(gather(x.inputs[0], axes[axis], positions), axes)
    shape, tables = (*x.shape[:axis], len(positions), *x.shape[axis + 1 :]), {axis: positions}
    if x.op == "gather" and axis not in x.attrs["tables"]:
        x, tables = x.inputs[0], tables | x.attrs["tables"]
    return Node("gather", [x], shape, x.dtype, {"tables": tables}, product(shape[max(tables) :]))


def reduce(kind: str, x: Node, axes: Sequence[int]) -> Node:
    """The "sum", "mean", "max" or "min" over some axes, which are kept with length one."""
    if x.op == "permute":
        order = x.attrs["axes"]
        return permute(reduce(kind, x.inputs[0], [order[axis] for axis in axes]), order)
    axes = sorted(axis for axis in axes if not is_one(x.shape[axis]))
    if not axes:
        return x
    start, stop = axes[-1], axes[-1] + 1
    while start and (start - 1 in axes or is_one(x.shape[start - 1])):
        start -= 1
    shape = (*x.shape[:start], *[1] * (stop - start), *x.shape[stop:])
    attrs = {"kind": kind, "length": product(x.shape[start:stop])}
    return reduce(kind, Node("reduce", [x], shape, x.dtype, attrs, product(shape[start:])), axes)


def position_of(kind: str, x: Node, axis: int) -> Node:
    """Where the first "max" or "min" along an axis is, as a float. NaN beats any number."""
    found = apply("equal", x, reduce(kind, x, [axis]), dtype="bool")
    found = apply("logical_or", found, apply("isnan", x, dtype="bool"), dtype="bool")
    positions = np.arange(x.shape[axis]).reshape(-1, *[1] * (x.rank - 1 - axis))
    choices = constant(positions, x.dtype), constant(np.inf, x.dtype)
    return reduce("min", apply("where", found, *choices), [axis])


def _along_rows(op: str, x: Node, axes: Sequence[int], **attrs: Any) -> Node | None:
    """A kernel over rows, if `axes` are the innermost ones in memory."""
    if x.op == "permute":
        order = x.attrs["axes"]
        if sunk := _along_rows(op, x.inputs[0], [order[axis] for axis in axes], **attrs):
            return permute(sunk, order)
    start = min(axes)
    if all(axis in axes or is_one(x.shape[axis]) for axis in range(start, x.rank)):
        return Node(op, [x], x.shape, x.dtype, attrs, product(x.shape[start:]))
    return None


def softmax(x: Node, axis: int, *, log: bool = False) -> Node:
    if node := _along_rows("softmax", x, [axis], log=log):
        return node
    shifted = apply("subtract", x, reduce("max", x, [axis]))
    powers = apply("exp", shifted)
    total = reduce("sum", powers, [axis])
    return (
        apply("subtract", shifted, apply("log", total)) if log else apply("divide", powers, total)
    )


def centred(x: Node, axes: Sequence[int]) -> Node:
    return apply("subtract", x, reduce("mean", x, axes))


def mean_square(x: Node, axes: Sequence[int]) -> Node:
    return reduce("mean", apply("square", x), axes)


def normalize(x: Node, axes: Sequence[int], epsilon: float, *, centre: bool) -> Node:
    """`x`, less its mean if `centre`, over its root mean square."""
    if node := _along_rows("normalize", x, axes, epsilon=epsilon, centre=centre):
        return node
    x = centred(x, axes) if centre else x
    scale = apply("rsqrt", apply("add", mean_square(x, axes), constant(epsilon, x.dtype)))
    return apply("multiply", x, scale)
