"""What one row of the benchmark runs, and its conversion to ONNX for the peers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

OPSET = 17


def convert_with_tf2onnx(model: Any, x: np.ndarray) -> onnx.ModelProto:
    """Convert a frozen trace of the model, in which no captured constant can become an input."""
    import tensorflow as tf
    import tf2onnx
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    tf.get_logger().setLevel("ERROR")
    traced = tf.function(lambda x: model(x, training=False), autograph=False)
    frozen = convert_variables_to_constants_v2(
        traced.get_concrete_function(tf.TensorSpec(x.shape, x.dtype))
    )
    converted, _ = tf2onnx.convert.from_graph_def(
        frozen.graph.as_graph_def(),
        input_names=[frozen.inputs[0].name],
        output_names=[frozen.outputs[0].name],
        opset=OPSET,
    )
    return converted


def normal_input(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Draw float32 values from the standard normal distribution."""
    return rng.standard_normal(shape, dtype=np.float32)


@dataclass(frozen=True)
class Workload:
    """A model with one input and one output, and the input's shape, batch included."""

    name: str
    family: str  # rows of one family share a geometric mean
    shape: tuple[int, ...]
    build: Callable[[], Any]  # returns the Keras model, with weights that make its output telling
    make_input: Callable[[np.random.Generator, tuple[int, ...]], np.ndarray] = normal_input
    to_onnx: Callable[[Any, np.ndarray], onnx.ModelProto] = convert_with_tf2onnx
    symbolic: bool = False  # compile with the model's free sizes left free
    without: tuple[str, ...] = ()  # engines that cannot run it, or would take minutes
