"""The convolutional, MLP and transformer rows."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np

from .workload import Workload, normal_input

APPLICATIONS = {
    "ResNet50": 224,
    "MobileNetV2": 224,
    "MobileNetV3Large": 224,
    "EfficientNetB0": 224,
    "DenseNet121": 224,
    "InceptionV3": 299,
    "Xception": 299,
}
MLPS = [
    (1, (32, 64, 64, 10)),
    (1, (100, 300, 150, 1)),
    (1, (784, 512, 512, 10)),
    (32, (20, 50, 50, 3)),
    (64, (784, 512, 512, 10)),
    (256, (256, 1024, 1024, 100)),
]
# Batch, length, width and heads, of two encoder blocks.
TRANSFORMERS = [(1, 32, 64, 4), (1, 128, 128, 4), (8, 100, 192, 6)]


def randomise_offsets(model: Any) -> Any:
    """Biases start as zeros and scales as ones, which an engine could leave out."""
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name in ("bias", "beta", "gamma"):
            weight.assign(weight.numpy() + 0.1 * normal_input(rng, tuple(weight.shape)))
    return model


@lru_cache(maxsize=1)
def _application(name: str) -> Any:
    """With random weights, and statistics that keep its activations from vanishing."""
    import keras

    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    for layer in randomise_offsets(model).layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    size = APPLICATIONS[name]
    model(normal_input(np.random.default_rng(1), (2, size, size, 3)), training=True)
    return model


def _mlp(sizes: tuple[int, ...]) -> Any:
    import keras

    hidden = [keras.layers.Dense(units, activation="relu") for units in sizes[1:-1]]
    layers = [keras.Input(sizes[:1]), *hidden, keras.layers.Dense(sizes[-1])]
    return randomise_offsets(keras.Sequential(layers))


def _transformer(width: int, heads: int) -> Any:
    import keras
    from keras import layers

    x = inputs = keras.Input((None, width))
    for _ in range(2):
        attended = layers.MultiHeadAttention(heads, width // heads)(x, x)
        x = layers.LayerNormalization()(x + attended)
        hidden = layers.Dense(4 * width, activation="relu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(width)(hidden))
    outputs = layers.Dense(10)(layers.GlobalAveragePooling1D()(x))
    return randomise_offsets(keras.Model(inputs, outputs))


def _sizes(sizes: tuple[int, ...]) -> str:
    return ">".join(map(str, sizes))


WORKLOADS = [
    *(
        Workload(
            f"{name} b{batch}",
            "cnn",
            (batch, size, size, 3),
            partial(_application, name),
            without=("stock",) if batch > 1 else (),
        )
        for name, size in APPLICATIONS.items()
        for batch in (1, 8)
    ),
    *(
        Workload(
            f"MLP b{batch} {_sizes(sizes)}",
            "mlp",
            (batch, sizes[0]),
            partial(_mlp, sizes),
            symbolic=True,
        )
        for batch, sizes in MLPS
    ),
    *(
        Workload(
            f"Transformer b{batch} t{length} d{width}",
            "transformer",
            (batch, length, width),
            partial(_transformer, width, heads),
            symbolic=True,
        )
        for batch, length, width, heads in TRANSFORMERS
    ),
]
