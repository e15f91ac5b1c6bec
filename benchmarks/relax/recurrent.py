"""The recurrent rows. The peers get each as one fused ONNX operator."""

from __future__ import annotations

import math
import random
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .workload import OPSET, Workload

# Where each of ONNX's gates stands among Keras's.
_GATE_ORDER = {"LSTM": [0, 3, 1, 2], "GRU": [0, 1, 2]}


def recurrent(
    kind: str,
    batch: int,
    steps: int,
    features: int,
    *units: int,
    sequences: bool = False,
    symbolic: bool = False,
) -> Workload:
    """Describe an "LSTM", "GRU", "BiLSTM" or "BiGRU" layer, or a stack of them."""
    name = f"{kind} b{batch} t{steps} {'>'.join(map(str, (features, *units)))}"
    name += " seq" * sequences + " free" * symbolic
    build = partial(_build, kind, features, units, sequences)
    shape, family = (batch, steps, features), "stacks" if units[1:] else "recurrent"
    return Workload(name, family, shape, build, to_onnx=_fused_onnx, symbolic=symbolic)


def _build(kind: str, features: int, units: tuple[int, ...], sequences: bool) -> Any:
    import keras

    y = x = keras.Input((None, features))
    for i, width in enumerate(units, start=1):
        layer = getattr(keras.layers, kind.removeprefix("Bi"))(
            width,
            return_sequences=sequences or i < len(units),
            bias_initializer=keras.initializers.RandomNormal(stddev=0.3),
            recurrent_initializer="glorot_uniform",
        )
        y = (keras.layers.Bidirectional(layer) if kind.startswith("Bi") else layer)(y)
    return keras.Model(x, y)


def _weights(parts: list[Any]) -> dict[str, np.ndarray]:
    """The weights of a layer's directions, as ONNX takes them."""
    operator, units = type(parts[0]).__name__, parts[0].units

    def reordered(weight: np.ndarray) -> np.ndarray:
        gates = np.split(weight, weight.shape[-1] // units, axis=-1)
        return np.concatenate([gates[i] for i in _GATE_ORDER[operator]], axis=-1)

    kernel, recurrent_kernel, bias = (
        reordered(np.stack(weights)) for weights in zip(*(part.get_weights() for part in parts))
    )
    if operator == "LSTM":
        bias = np.stack([bias, np.zeros_like(bias)], axis=1)
    return {
        "W": kernel.transpose(0, 2, 1),
        "R": recurrent_kernel.transpose(0, 2, 1),
        "B": bias.reshape(len(parts), -1),
    }


def _fused_onnx(model: Any, x: np.ndarray) -> onnx.ModelProto:
    """The steps stay on the first axis from one layer to the next."""
    nodes = [helper.make_node("Transpose", ["x"], ["y0"], perm=[1, 0, 2])]
    constants: dict[str, np.ndarray] = {}
    for i, layer in enumerate(model.layers[1:], start=1):
        both = hasattr(layer, "forward_layer")
        parts = [layer.forward_layer, layer.backward_layer] if both else [layer]
        operator, width = type(parts[0]).__name__, len(parts) * parts[0].units
        order, shape = [0, 2, 1, 3], [x.shape[1], x.shape[0], width]
        if layer is model.layers[-1]:
            order = [2, 0, 1, 3] if layer.return_sequences else [1, 0, 2]
            shape = [*x.shape[: len(order) - 2], width]
        own = _weights(parts) | {"shape": np.array(shape)}
        constants |= {f"{name}{i}": value for name, value in own.items()}
        nodes += [
            helper.make_node(
                operator,
                [f"y{i - 1}", f"W{i}", f"R{i}", f"B{i}"],
                [f"h{i}"] if layer.return_sequences else ["", f"h{i}"],
                hidden_size=parts[0].units,
                direction="bidirectional" if both else "forward",
                linear_before_reset=1 if operator == "GRU" else None,
            ),
            helper.make_node("Transpose", [f"h{i}"], [f"rows{i}"], perm=order),
            helper.make_node("Reshape", [f"rows{i}", f"shape{i}"], [f"y{i}"]),
        ]
    graph = helper.make_graph(
        nodes,
        operator,
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info(f"y{i}", onnx.TensorProto.FLOAT, shape)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])


def _drawn(count: int) -> list[Workload]:
    """Layers that no kernel was tuned for, with sizes spread evenly on a logarithmic scale."""
    rng, rows = random.Random(20270104), list[Workload]()
    ranges = (1, 64), (20, 1000), (16, 512), (8, 256)
    while len(rows) < count:
        batch, steps, units, features = (
            round(math.exp(rng.uniform(math.log(low), math.log(high)))) for low, high in ranges
        )
        if batch * steps * units * (units + features) < 2e9:
            kind = rng.choice(["LSTM", "GRU", "BiLSTM", "BiGRU"])
            options = {name: rng.random() < 0.5 for name in ("sequences", "symbolic")}
            row = recurrent(kind, batch, steps, features, units, **options)
            rows.append(replace(row, family="drawn", without=("xla", "jax", "stock")))
    return rows


# Each kind meets small, middling and large layers, at a batch of 1 and above.
WORKLOADS = [
    recurrent("LSTM", 1, 20, 16, 16),
    recurrent("LSTM", 1, 100, 64, 128),
    recurrent("LSTM", 1, 100, 128, 512),
    recurrent("LSTM", 7, 1000, 20, 50, sequences=True),
    recurrent("LSTM", 16, 100, 64, 128, symbolic=True),
    recurrent("LSTM", 64, 20, 256, 512),
    recurrent("GRU", 1, 1000, 10, 32, sequences=True),
    recurrent("GRU", 1, 100, 100, 250, symbolic=True),
    recurrent("GRU", 64, 50, 24, 40),
    recurrent("GRU", 32, 50, 128, 256, sequences=True),
    recurrent("BiLSTM", 1, 200, 40, 100, sequences=True),
    recurrent("BiLSTM", 32, 80, 32, 64),
    recurrent("BiGRU", 3, 60, 30, 20, sequences=True),
    recurrent("BiGRU", 8, 40, 200, 300),
    # A free batch and layers of different sizes take longest to compile.
    recurrent("LSTM", 1, 100, 20, 100, 50, symbolic=True),
    recurrent("LSTM", 8, 50, 20, 128, 100, 50, symbolic=True),
    recurrent("BiGRU", 5, 50, 40, 200, 150, 100, 70, 30, sequences=True, symbolic=True),
    *_drawn(24),
]
