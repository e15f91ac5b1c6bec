"""Run recurrent cells over a sequence, as Relax loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tvm import relax

from .. import cells
from ..graph import is_from_keras
from . import ops, tags
from .builder import current, emit
from .scan import call_as_function, scan
from .tracing import run
from .values import Value

_WEIGHTS = ("kernel", "bias", "recurrent_kernel", "recurrent_bias")

Advance = Callable[[Value, list[Value], list[Value]], tuple[Value, Sequence[Value]]]
"""(input at one step, states, weights) -> (output, new states)."""


@dataclass(frozen=True)
class Options:
    """How a cell goes through a sequence. See `cells.Recurrent`."""

    backwards: bool
    masked_output: cells.MaskedOutput
    return_sequences: bool
    return_states: bool


class _ValueOps:
    def add(self, a: Value, b: Value) -> Value:
        return a + b

    def multiply(self, a: Value, b: Value) -> Value:
        return a * b

    def one_minus(self, a: Value) -> Value:
        return 1 - a

    def activate(self, activation: Any, a: Value) -> Value:
        return a if activation is None else run(activation, a)


def loop(
    advance: Advance,
    x: Value,
    mask: Value | None,
    start: Sequence[Value],
    weights: Sequence[Value],
    options: Options,
) -> list[Value]:
    """Run any cell, masks included. `start` and the result are the output and then the states."""

    def step(items: list[Value], carried: list[Value], weights: list[Value]) -> list[Value]:
        output, states = advance(items[0], carried[1:], weights)
        if mask is None:
            return [output, *states]
        if options.masked_output == "zero":
            carried[0] = ops.zeros(output.shape, output.dtype)
        elif options.masked_output == "state":
            carried[0] = carried[1]
        return [
            ops.where(ops.reshape(items[1], [new.shape[0], *[1] * (new.ndim - 1)]), new, old)
            for new, old in zip([output, *states], carried, strict=True)
        ]

    sequences = [x] if mask is None else [x, mask]
    return scan(
        step,
        sequences,
        start,
        weights,
        backwards=options.backwards,
        collect=options.return_sequences,
    )


def dense_cells(
    directions: Sequence[cells.Cell],
    x: Value,
    mask: Value | None,
    states: Sequence[Value],
    options: Options,
) -> list[Value]:
    """Compute what `tags.Recurrence` describes, tagged as that if the CPU kernel can run it.

    The directions must have the same `signature`. No `states` means zeros.
    """
    first = directions[0]
    named = [("x", x), *([] if mask is None else [("mask", mask)])]
    named += [("state", state) for state in states]
    named += [item for cell in directions for item in _weights(cell, x.dtype).items()]
    roles, arguments = zip(*named, strict=True)

    def body(values: Sequence[Value]) -> list[Value]:
        given = {role: [v for r, v in zip(roles, values) if r == role] for role in roles}
        outputs, finals = [], []
        for i, cell in enumerate(directions):
            output, *final = _projected_loop(
                cell,
                given["x"][0],
                given["mask"][0] if "mask" in given else None,
                given.get("state", [])[i * cell.state_count : (i + 1) * cell.state_count],
                {role: given[role][i] for role in _WEIGHTS if role in given},
                replace(options, backwards=options.backwards != bool(i)),
                (ops.matmul, ops.matmul),
            )
            outputs.append(ops.flip(output, 1) if i and options.return_sequences else output)
            finals += final if options.return_states else []
        return [ops.concatenate(outputs, -1) if len(outputs) > 1 else outputs[0], *finals]

    activation, recurrent_activation = _activation_names(first)
    if not activation or not recurrent_activation:
        return body(arguments)
    spec = tags.Recurrence(
        kind=first.kind,
        reset_after=first.reset_after,
        activation=activation,
        recurrent_activation=recurrent_activation,
        directions=len(directions),
        arguments=roles,
        **vars(options),
    )
    return call_as_function(first.kind, body, arguments, {tags.RECURRENCE: spec.dumps()})


def signature(cell: cells.Cell) -> tuple[Any, ...]:
    """What two cells must share to be the two directions of `dense_cells`."""
    shapes = [None if (w := getattr(cell, name)) is None else w.shape for name in _WEIGHTS]
    return cell.kind, cell.reset_after, *shapes, *_activation_names(cell)


def convolutional_cell(
    cell: cells.Cell,
    layer: Any,
    x: Value,
    mask: Value | None,
    states: Sequence[Value],
    options: Options,
) -> list[Value]:
    """Run the cell of a ConvLSTM `layer`. Returns its output and its states."""
    data_format = layer.data_format

    def project(x: Value, kernel: Value) -> Value:
        frames = ops.reshape(x, [math.prod(x.shape[:2]), *x.shape[2:]])
        y = ops.conv(frames, kernel, layer.strides, layer.padding, data_format, layer.dilation_rate)
        return ops.reshape(y, [*x.shape[:2], *y.shape[1:]])

    def recur(h: Value, kernel: Value) -> Value:
        return ops.conv(h, kernel, 1, "same", data_format, 1)

    axis = 2 - x.ndim if data_format == "channels_first" else -1
    weights = _weights(cell, x.dtype)
    return _projected_loop(cell, x, mask, states, weights, options, (project, recur), axis)


def _projected_loop(
    cell: cells.Cell,
    x: Value,
    mask: Value | None,
    states: Sequence[Value],
    weights: dict[str, Value],
    options: Options,
    products: tuple[Callable[[Value, Value], Value], ...],
    axis: int = -1,
) -> list[Value]:
    """Apply the first of `products` to all the steps at once, and the second in a loop."""

    def split(y: Value, count: int) -> list[Value]:
        return [columns(y, range(gate, gate + 1), axis) for gate in range(count)]

    def columns(y: Value, gates: range, axis: int = -1) -> Value:
        if len(gates) * cell.units == y.shape[axis]:
            return y
        part = cell.columns(gates)
        return emit(relax.op.strided_slice(y.expr, [axis % y.ndim], [part.start], [part.stop]))

    def advance(item: Value, states: list[Value], weights: list[Value]) -> tuple[Value, Any]:
        def recur(h: Value, gates: range) -> list[Value]:
            kernel, *bias = (columns(weight, gates) for weight in weights)
            return split(sum(bias, products[1](h, kernel)), len(gates))

        after = cells.step(_ValueOps(), cell, split(item, cell.gates), states, recur)
        return after[0], after

    projected = products[0](x, weights["kernel"])
    if "bias" in weights:
        projected += ops.reshape(weights["bias"], [-1, *[1] * (-1 - axis)])
    shape = [projected.shape[0], *projected.shape[2:]]
    shape[axis] = cell.units
    zeros = ops.zeros(shape, x.dtype)
    start = [zeros, *(states or [zeros] * cell.state_count)]
    recurrent = [weights[name] for name in _WEIGHTS[2:] if name in weights]
    return loop(advance, projected, mask, start, recurrent, options)


def _weights(cell: cells.Cell, dtype: str) -> dict[str, Value]:
    arrays = {name: getattr(cell, name) for name in _WEIGHTS}
    return {k: current().constant(w.astype(dtype)) for k, w in arrays.items() if w is not None}


def _activation_names(cell: cells.Cell) -> tuple[str | None, str | None]:
    return _activation_name(cell.activation), _activation_name(cell.recurrent_activation)


def _activation_name(activation: Any) -> str | None:
    """The name of one of `tags.ACTIVATIONS`; None for any other."""
    if activation is None:
        return "linear"
    name = getattr(activation, "__name__", None)
    if not is_from_keras(activation) or name not in tags.ACTIVATIONS:
        return None
    if ".activations" not in activation.__module__:  # `keras.ops.gelu` is another function
        return None
    keras_3 = activation.__module__.startswith("keras.src.activations.")
    return "hard_sigmoid_keras2" if name == "hard_sigmoid" and not keras_3 else name
