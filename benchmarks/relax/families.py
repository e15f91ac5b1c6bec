"""One row for each family of layers, alone, so that none hides behind a convolution."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx

from .engines import PEERS
from .feedforward import randomise_offsets
from .workload import OPSET, Workload, convert_with_tf2onnx, normal_input

IMAGE = (4, 45, 50, 48)
PICTURE = (4, 150, 200, 3)
SEQUENCE = (8, 200, 96)
VOLUME = (1, 14, 20, 22, 24)
TOKENS = (32, 200)
VIDEO = (2, 10, 24, 20, 6)
AUDIO = (4, 16000)
VOCABULARY = 500

Family = tuple[tuple[int, ...], Callable[[Any, Any], Any]]
"""The input's shape, and the output from `keras.layers` and the input."""

FAMILIES: dict[str, Family] = {
    "Conv1D": (SEQUENCE, lambda n, x: n.Conv1D(80, 5, padding="causal", dilation_rate=2)(x)),
    "Conv2D grouped": (IMAGE, lambda n, x: n.Conv2D(96, 3, groups=4)(x)),
    "Conv2D dilated": (IMAGE, lambda n, x: n.Conv2D(48, 3, dilation_rate=2, padding="same")(x)),
    "Conv2D, 3 filters": (IMAGE, lambda n, x: n.Conv2D(3, 3, padding="same")(x)),
    "Conv3D": (VOLUME, lambda n, x: n.Conv3D(32, 3, padding="same")(x)),
    "Conv2DTranspose": (IMAGE, lambda n, x: n.Conv2DTranspose(40, 3, 2, padding="same")(x)),
    "SeparableConv2D": (IMAGE, lambda n, x: n.SeparableConv2D(64, 5, depth_multiplier=2)(x)),
    "MaxPooling2D": (IMAGE, lambda n, x: n.MaxPooling2D(3, 2, "same")(x)),
    "AveragePooling3D": (VOLUME, lambda n, x: n.AveragePooling3D(3, 1, "same")(x)),
    "GlobalMaxPooling1D": (SEQUENCE, lambda n, x: n.GlobalMaxPooling1D()(x)),
    "BatchNormalization": (PICTURE, lambda n, x: n.BatchNormalization()(x)),
    "LayerNormalization": (SEQUENCE, lambda n, x: n.LayerNormalization()(x)),
    "GroupNormalization": (IMAGE, lambda n, x: n.GroupNormalization(8)(x)),
    "UnitNormalization": (SEQUENCE, lambda n, x: n.UnitNormalization()(x)),
    "Softmax": (SEQUENCE, lambda n, x: n.Softmax()(x)),
    "Softmax, 3 classes": (PICTURE, lambda n, x: n.Softmax()(x)),
    "Activations": (IMAGE, lambda n, x: n.ELU()(x) * n.Activation("mish")(x) + n.PReLU()(x)),
    "MultiHeadAttention": (SEQUENCE, lambda n, x: n.MultiHeadAttention(4, 24)(x, x)),
    "AdditiveAttention": ((2, 60, 64), lambda n, x: n.AdditiveAttention()([x, x])),
    "Dot": (SEQUENCE, lambda n, x: n.Dot(1)([x, x])),
    "Concatenate": (IMAGE, lambda n, x: n.Concatenate()([x, n.Maximum()([x, -x])])),
    "Permute": (IMAGE, lambda n, x: n.Permute((3, 1, 2))(x)),
    "Cropping and padding": (IMAGE, lambda n, x: n.ZeroPadding2D(3)(n.Cropping2D(2)(x))),
    "UpSampling2D": (IMAGE, lambda n, x: n.UpSampling2D()(x)),
    "Resizing": (PICTURE, lambda n, x: n.Resizing(224, 224)(x)),
    "Embedding": (TOKENS, lambda n, x: n.Embedding(VOCABULARY, 64)(x)),
}


def _ops() -> Any:
    import keras

    return keras.ops


def _masked_lstm(layers: Any, x: Any) -> Any:
    return layers.LSTM(48)(layers.Masking()(x * _ops().cast(x[..., :1] > -1, "float32")))


# These are compared with Keras alone.
WITHOUT_PEERS: dict[str, Family] = {
    "Conv2D channels first": (
        (4, 48, 45, 50),
        lambda n, x: n.Conv2D(40, 3, 2, data_format="channels_first")(x),
    ),
    "DepthwiseConv1D": (SEQUENCE, lambda n, x: n.DepthwiseConv1D(9, padding="same")(x)),
    "AdaptiveAveragePooling2D": (IMAGE, lambda n, x: n.AdaptiveAveragePooling2D(7)(x)),
    "RMSNormalization": (SEQUENCE, lambda n, x: n.RMSNormalization()(x)),
    "Attention": (SEQUENCE, lambda n, x: n.Attention()([x, x], use_causal_mask=True)),
    "GroupQueryAttention": (SEQUENCE, lambda n, x: n.GroupQueryAttention(16, 6, 2)(x, x)),
    "SimpleRNN": (SEQUENCE, lambda n, x: n.SimpleRNN(70)(x)),
    "Masking and LSTM": (SEQUENCE, _masked_lstm),
    "ConvLSTM2D": (VIDEO, lambda n, x: n.ConvLSTM2D(16, 3, padding="same")(x)),
    "GRU with mish": (SEQUENCE, lambda n, x: n.GRU(40, "mish", return_sequences=True)(x)),
    "Half precision": (SEQUENCE, lambda n, x: n.Dense(80, "gelu", dtype="mixed_float16")(x)),
    "Double precision": (SEQUENCE, lambda n, x: n.Dense(80, "tanh", dtype="float64")(x)),
    "Bicubic resizing": (PICTURE, lambda n, x: n.Resizing(224, 224, "bicubic")(x)),
    "Mirror padding": (
        PICTURE,
        lambda n, x: _ops().pad(x, [(0, 0), (4, 4), (4, 4), (0, 0)], "reflect"),
    ),
    "Discretization": (SEQUENCE, lambda n, x: n.Discretization(list(np.arange(-2, 2, 0.1)))(x)),
    "CategoryEncoding": (TOKENS, lambda n, x: n.CategoryEncoding(VOCABULARY, "count")(x)),
    "MelSpectrogram": (AUDIO, lambda n, x: n.MelSpectrogram(512, 160, num_mel_bins=64)(x)),
    "Segment sums": (SEQUENCE, lambda n, x: _ops().segment_sum(x, np.arange(8) % 3, 3)),
    "Trigonometry": (SEQUENCE, lambda n, x: _ops().sin(x) * _ops().cos(9 * x) + _ops().arctan(x)),
    "Cumulative sums": (SEQUENCE, lambda n, x: _ops().cumsum(x, 1) + _ops().cumsum(x, 2)),
    "Argmax": (SEQUENCE, lambda n, x: _ops().argmax(x, -1)),
    "Top k": (SEQUENCE, lambda n, x: _ops().top_k(x, 5)[0]),
    "Sparsemax": (SEQUENCE, lambda n, x: n.Activation("sparsemax")(x)),
}
_CANNOT_RUN = {
    "AdaptiveAveragePooling2D": ("jax",),  # Keras gives NaN there
    "Bicubic resizing": ("xla",),  # XLA has no such operation
    "Double precision": ("jax",),  # it would compute in float32
}


def _model(name: str) -> Any:
    import keras

    shape, build = (FAMILIES | WITHOUT_PEERS)[name]
    x = keras.Input(shape[1:], dtype="int32" if shape == TOKENS else "float32")
    return randomise_offsets(keras.Model(x, build(keras.layers, x)))


def _input(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    if shape == TOKENS:
        return rng.integers(VOCABULARY, size=shape, dtype=np.int32)
    return normal_input(rng, shape)


def _to_onnx(model: Any, x: np.ndarray) -> onnx.ModelProto:
    """Keras wraps a grouped convolution in an XLA call, which tf2onnx cannot convert."""
    layer = model.layers[-1]
    groups = getattr(layer, "groups", 1)
    if groups == 1 or not hasattr(layer, "kernel"):
        return convert_with_tf2onnx(model, x)
    converted = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : {OPSET}]>
        grouped (float{list(x.shape)} x) => (float[?, ?, ?, ?] y) {{
            first = Transpose <perm = [0, 3, 1, 2]> (x)
            sums = Conv <group = {groups}> (first, kernel, bias)
            y = Transpose <perm = [0, 2, 3, 1]> (sums)
        }}""")
    kernel, bias = model.get_weights()
    for name, array in (("kernel", kernel.transpose(3, 2, 0, 1)), ("bias", bias)):
        converted.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return converted


def _workload(name: str, shape: tuple[int, ...]) -> Workload:
    family, absent = ("layers", ()) if name in FAMILIES else ("layers beside Keras", PEERS)
    build = partial(_model, name)
    without = (*absent, *_CANNOT_RUN.get(name, ()))
    return Workload(name, family, shape, build, _input, _to_onnx, without=without)


WORKLOADS = [_workload(name, shape) for name, (shape, _) in (FAMILIES | WITHOUT_PEERS).items()]
