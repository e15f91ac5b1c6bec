"""LSTM, GRU, SimpleRNN, RNN and Bidirectional, unrolled over time.

The graph executor has no loops. To keep the unrolled graph small and fast, the input is projected
for all steps at once, and a step is one matrix product and one call of a function that all steps
share and that is compiled as a single kernel.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tvm
from tvm import relay

from ..cells import Cell, Recurrent, read_recurrent, step
from ..graph import inherits, is_from_keras
from .values import Value

MAX_STEPS = 2048
"""For a whole model, counting every cell of a stack and both directions of a Bidirectional."""

# tanh and sigmoid call exp once for each element. fast_tanh is vectorised, but takes about a second
# longer to compile, which only a sequence of some length repays.
_STEPS_FOR_FAST_TANH = 16
_VECTOR = 16  # TVM vectorises an element-wise kernel only if its rows are a multiple of this
_TILE = 32  # a matrix product with a multiple of this many columns gets a wide tile
_JOINED_AT_ONCE = 16

Bindings = dict[Any, Any]  # an expression for each variable

_MERGES: dict[str, Callable[[relay.Expr, relay.Expr], relay.Expr]] = {
    "concat": lambda a, b: relay.concatenate([a, b], -1),
    "sum": operator.add,
    "mul": operator.mul,
    "ave": lambda a, b: (a + b) * relay.const(0.5),
}


@dataclass
class _Ops:
    """The operations of a cell's equations, on Relay expressions."""

    convert_activation: Callable[[Any, relay.Expr], relay.Expr]
    approximate: bool

    add = staticmethod(operator.add)
    multiply = staticmethod(operator.mul)

    def one_minus(self, a: relay.Expr, /) -> relay.Expr:
        return relay.const(1.0) - a

    def activate(self, activation: Any, a: relay.Expr, /) -> relay.Expr:
        name = getattr(activation, "__name__", None)
        if self.approximate and is_from_keras(activation) and name in ("tanh", "sigmoid"):
            half = relay.const(0.5)
            return _fast_tanh(a) if name == "tanh" else _fast_tanh(a * half) * half + half
        return self.convert_activation(activation, a)


class Unroller:
    """Converts the recurrent layers of one model."""

    def __init__(
        self,
        weight: Callable[[np.ndarray], relay.Expr],
        activate: Callable[[Any, relay.Expr], relay.Expr],
    ) -> None:
        self._weight = weight
        self._activate = activate
        self._steps = 0

    def convert(self, layer: Any, x: Value, initial: Sequence[Value]) -> list[Value]:
        """The results of calling `layer` on `x`, in Keras's order; `initial` may be empty."""
        both = inherits(layer, "Bidirectional")
        directions = [layer.forward_layer, layer.backward_layer] if both else [layer]
        readings = [read_recurrent(each) for each in directions]
        self._count(layer, x.shape[1] * sum(len(each.cells) for each in readings))
        share = len(initial) // len(readings)
        outputs, states = [], []
        for index, recurrent in enumerate(readings):
            given = [state.astype("float32").expr for state in initial[index * share :][:share]]
            output, last = self._run(recurrent, x, given)
            outputs.append(output)
            states += last
        if both and layer.return_sequences:
            outputs[1] = _reversed(outputs[1], x.shape[1])
        if both and layer.merge_mode is not None:
            outputs = [_MERGES[layer.merge_mode](*outputs)]
        mask = x.mask if layer.return_sequences else None
        results = [Value.of(output).masked(mask) for output in outputs]
        return results + [Value.of(state) for state in states if layer.return_state]

    def _count(self, layer: Any, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise tvm.error.OpAttributeUnImplemented(
                f"{type(layer).__name__} {layer.name!r} brings the model to {self._steps} unrolled "
                f"steps, and frontend Keras unrolls at most {MAX_STEPS}. Use a shorter sequence, "
                "or the Relax importer tvm_keras_frontend.relax.from_keras, which keeps the loop."
            )

    def _run(
        self, recurrent: Recurrent, x: Value, initial: list[relay.Expr]
    ) -> tuple[relay.Expr, list[relay.Expr]]:
        """One direction's output and last states. Stacked cells run one after another."""
        steps = x.shape[1]
        mask = x.mask and relay.reshape(x.mask.astype("bool").expr, (0, steps, 1))
        output = x.expr
        if recurrent.go_backwards:
            output = _reversed(output, steps)
            mask = None if mask is None else _reversed(mask, steps)
        states: list[relay.Expr] = []
        for cell in recurrent.cells:
            given = initial[len(states) :][: cell.state_count]
            outputs, last = self._unroll(cell, output, x.shape, mask, given)
            states += last
            if cell is recurrent.cells[-1] and not recurrent.return_sequences:
                output = last[0]
            else:
                output = relay.reshape(_join(outputs), (-1, steps, cell.units))

        # At a masked step the state came out, which is the previous output unless none came yet.
        if mask is not None and (initial or recurrent.masked_output == "zero"):
            if recurrent.masked_output == "previous":
                seen = relay.cumsum(relay.cast(mask, "int32"), 1)
                mask = relay.greater(seen, relay.const(0))
            if not recurrent.return_sequences:
                mask = relay.take(mask, relay.const(steps - 1), 1)
            output = relay.where(mask, output, relay.const(0.0))
        return output, states

    def _unroll(
        self,
        cell: Cell,
        sequence: relay.Expr,
        shape: tuple[Any, ...],
        mask: relay.Expr | None,
        states: list[relay.Expr],
    ) -> tuple[list[relay.Expr], list[relay.Expr]]:
        """A cell's first state after each step, and all its states after the last."""
        batch, steps = shape[:2]
        approximate = steps >= _STEPS_FOR_FAST_TANH
        lanes = _Lanes.of(cell) if approximate else _Lanes(cell.units, cell.units)
        kernel = lanes.padded(cell.kernel)
        rows = relay.reshape(sequence, (-1, kernel.shape[0]))
        projected = relay.nn.dense(rows, self._weight(kernel.T))
        if cell.bias is not None:
            projected = projected + self._weight(lanes.padded(cell.bias))
        projected = relay.reshape(projected, (-1, steps, kernel.shape[1]))

        bindings: Bindings = {}

        def variable(*sizes: int, value: Any = None, dtype: str = "float32") -> relay.Var:
            var = relay.var("v", shape=(batch or relay.Any(), *sizes), dtype=dtype)
            bindings[var] = value
            return var

        time = relay.var("time", shape=(), dtype="int32")
        output = variable(cell.units)
        before = [variable(lanes.width) for _ in range(cell.state_count)]
        products = []

        def recur(h: relay.Expr, gates: range) -> Sequence[relay.Expr]:
            columns = cell.columns(gates)
            weight = lanes.padded(cell.recurrent_kernel[:, columns])
            product = variable(weight.shape[1])
            operand = [output] if h is before[0] else [lanes.narrowed(h), h]
            products.append((product, _kernel(operand, batch), self._weight(weight.T)))
            if cell.recurrent_bias is not None:
                product = product + self._weight(lanes.padded(cell.recurrent_bias[columns]))
            return lanes.gates(product, len(gates))

        def now(whole: relay.Var) -> relay.Expr:
            return relay.take(whole, time, 1, mode="fast")

        current = now(variable(steps, kernel.shape[1], value=projected))
        ops = _Ops(self._activate, approximate)
        after = step(ops, cell, lanes.gates(current, cell.gates), before, recur)
        if mask is not None:
            unmasked = now(variable(steps, 1, value=mask, dtype="bool"))
            after = [relay.where(unmasked, new, old) for new, old in zip(after, before)]
        advance = _kernel([lanes.narrowed(after[0]), *after], batch)

        # Under a free batch, one row of zeros broadcasts.
        states = states or [relay.const(np.zeros((batch or 1, cell.units), "float32"))] * len(after)
        carried = [states[0], *map(lanes.widened, states)]
        outputs = []
        for index in range(steps):
            bindings.update(zip([time, output, *before], [relay.const(index), *carried]))
            for product, operand, weight in products:
                bindings[product] = relay.nn.dense(operand(bindings)[0], weight)
            carried = advance(bindings)
            outputs.append(carried[0])
        return outputs, [carried[0], *map(lanes.narrowed, carried[2:])]


@dataclass(frozen=True)
class _Lanes:
    """Lets the element-wise part of a step work on whole vectors, whatever the number of units.

    Gates and states are `width` wide. A gate's spare lanes run on into the next gate, so the matrix
    products, which take most of the time, hardly grow. Nothing reads what those lanes compute.
    """

    units: int
    width: int

    @classmethod
    def of(cls, cell: Cell) -> _Lanes:
        activations = filter(None, (cell.activation, cell.recurrent_activation))
        if any(inherits(f, "Layer") or f.__name__ == "softmax" for f in activations):
            return cls(cell.units, cell.units)  # a unit may read the others, or its own weights
        return cls(cell.units, cell.units + -cell.units % _VECTOR)

    def padded(self, weight: np.ndarray) -> np.ndarray:
        """A kernel or bias with columns of zeros for the last gate's spare lanes."""
        columns = weight.shape[-1]
        needed = columns + self.width - self.units
        size = min(needed + -needed % _TILE, columns // self.units * self.width)
        return np.pad(weight, [(0, 0)] * (weight.ndim - 1) + [(0, size - columns)])

    def gates(self, x: relay.Expr, count: int) -> list[relay.Expr]:
        return [_columns(x, gate * self.units, self.width) for gate in range(count)]

    def widened(self, x: relay.Expr) -> relay.Expr:
        if self.width == self.units:
            return x
        return relay.take(x, relay.const(np.arange(self.width) % self.units, "int32"), 1)

    def narrowed(self, x: relay.Expr) -> relay.Expr:
        return x if self.width == self.units else _columns(x, 0, self.units)


def _columns(x: relay.Expr, start: int, count: int) -> relay.Expr:
    return relay.strided_slice(x, [start], [start + count], axes=[1])


def _fast_tanh(x: relay.Expr) -> relay.Expr:
    """`fast_tanh` is within 4e-7 of tanh, but clamps its argument, which would hide a NaN."""
    is_number = relay.greater(x * x, relay.const(-1.0))  # isnan cannot take a free batch
    return relay.where(is_number, relay.Call(relay.op.get("fast_tanh"), [x]), x)


def _reversed(sequence: relay.Expr, steps: int) -> relay.Expr:
    """`relay.reverse` cannot take a free batch."""
    return relay.take(sequence, relay.const(np.arange(steps - 1, -1, -1), "int32"), 1)


def _kernel(results: list[relay.Expr], batch: int | None) -> Callable[[Bindings], list[relay.Expr]]:
    """Make `results` reusable: the function computes them with given values for their variables.

    Where they can, they become a primitive function. That is one kernel even if it has several
    outputs, and the compiler's passes visit it once instead of once for each step. A result that
    another one needs is stored and read back, not computed again.
    """
    stored = list(dict.fromkeys(results + _nested_arguments(relay.Tuple(results))))
    places = [stored.index(x) for x in results]
    body = relay.Tuple(stored) if stored[1:] else stored[0]
    free = list(relay.analysis.free_vars(body))
    function = None
    if batch is not None and not isinstance(body, relay.Var) and _is_injective(body):
        parameters = [relay.Var(f"p{index}", v.type_annotation) for index, v in enumerate(free)]
        function = relay.Function(parameters, relay.bind(body, dict(zip(free, parameters))))
        function = function.with_attr("Primitive", 1)

    def compute(bindings: Bindings) -> list[relay.Expr]:
        if function is None:
            whole = relay.bind(body, {v: bindings[v] for v in free if v in bindings})
        else:
            whole = relay.Call(function, [bindings.get(v, v) for v in free])
        fields = list(relay.TupleWrapper(whole, len(stored))) if stored[1:] else [whole]
        return [fields[place] for place in places]

    return compute


def _calls(body: relay.Expr) -> list[relay.Call]:
    nodes: list[Any] = []
    relay.analysis.post_order_visit(body, nodes.append)
    return [node for node in nodes if isinstance(node, relay.Call)]


def _is_injective(body: relay.Expr) -> bool:
    patterns = (call.op.get_attr("TOpPattern") for call in _calls(body))
    return all(pattern <= relay.op.OpPattern.INJECTIVE for pattern in patterns)


def _nested_arguments(body: relay.Expr) -> list[relay.Expr]:
    """The arguments of `fast_tanh` that contain another.

    It repeats its argument some twenty times, so a kernel must store these and not inline them.
    """

    def arguments(expr: relay.Expr) -> list[relay.Expr]:
        return [call.args[0] for call in _calls(expr) if call.op.name == "fast_tanh"]

    return [x for x in arguments(body) if arguments(x)]


def _join(parts: list[relay.Expr]) -> relay.Expr:
    """Concatenate along axis 1 in rounds, since a kernel with many arguments compiles slowly."""
    while len(parts) > 1:
        groups = [parts[i : i + _JOINED_AT_ONCE] for i in range(0, len(parts), _JOINED_AT_ONCE)]
        parts = [relay.annotation.stop_fusion(relay.concatenate(group, 1)) for group in groups]
    return parts[0]
