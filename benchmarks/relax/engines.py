"""The engines, each opened from files in a process of its own and called on NumPy arrays."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[np.ndarray], np.ndarray]

KERAS_FILE = "model.keras"
ONNX_FILE = "model.onnx"


def _saved(name: str, folder: Path, threads: int) -> Run:
    import tvm_keras_frontend

    return tvm_keras_frontend.load(folder / name)


def _onnxruntime(folder: Path, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / ONNX_FILE, options, ["CPUExecutionProvider"])
    name, outputs = session.get_inputs()[0].name, [session.get_outputs()[0].name]
    return lambda x: session.run(outputs, {name: x})[0]


def _openvino(folder: Path, threads: int) -> Run:
    import openvino

    options = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    compiled = openvino.Core().compile_model(folder / ONNX_FILE, "CPU", options)
    request = compiled.create_infer_request()
    return lambda x: request.infer(x, share_inputs=True)[0]


def _xla(folder: Path, threads: int) -> Run:
    import keras
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    model = keras.saving.load_model(folder / KERAS_FILE)
    compiled = tf.function(lambda x: model(x, training=False), jit_compile=True, autograph=False)
    return lambda x: compiled(x).numpy()


def _jax(folder: Path, threads: int) -> Run:
    import jax

    model = _keras_on("jax").saving.load_model(folder / KERAS_FILE)
    trainable = [variable.value for variable in model.trainable_variables]
    frozen = [variable.value for variable in model.non_trainable_variables]
    compiled = jax.jit(lambda *args: model.stateless_call(*args, training=False)[0])
    return lambda x: np.asarray(compiled(trainable, frozen, x))


def _keras_on(backend: str) -> Any:
    """Switch backends in a process that has imported Keras but made nothing with it."""
    with warnings.catch_warnings(action="ignore"):
        importlib.import_module("keras").config.set_backend(backend)
    return importlib.import_module("keras")


ENGINES: dict[str, Callable[[Path, int], Run]] = {
    "shapefix": partial(_saved, "shapefix"),
    "onnxruntime": _onnxruntime,
    "openvino": _openvino,
    "xla": _xla,
    "jax": _jax,
    "stock": partial(_saved, "stock"),
}
PEERS = ("onnxruntime", "openvino")
KERAS_ENGINES = ("xla", "jax")

# Imported once, before the engines' processes fork, and so not counted as their memory.
LIBRARIES = {
    "shapefix": ["tvm_keras_frontend.relax.runtime"],
    "onnxruntime": ["onnxruntime"],
    "openvino": ["openvino"],
    "xla": ["keras"],
    "jax": ["keras", "jax"],
    "stock": ["tvm_keras_frontend.relax.runtime"],
}
