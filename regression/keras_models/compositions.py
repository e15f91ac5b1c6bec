"""A Hypothesis strategy that composes random models, for Keras 2.15, tf_keras and Keras 3.

    @settings(SEEDED, max_examples=30)
    @given(compositions(keras))
    def test_random_models(composition):
        model, arrays = composition.build()

A composition is plain data, so a failing example prints as the model's description.
"""

import math
from dataclasses import dataclass, field

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from .data import feeds, randomize

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],  # shrinking would compile hundreds of models
    suppress_health_check=list(HealthCheck),
)

_sizes = st.integers(2, 5)
_activations = st.sampled_from(["tanh", "relu", "sigmoid", "elu", "softplus", "swish", None])
_paddings = st.sampled_from(["same", "valid"])
_merges = st.sampled_from(["Add", "Subtract", "Multiply", "Average", "Maximum", "Concatenate"])


@dataclass(frozen=True)
class Step:
    """A layer, and how it is wired: plain, nested, sequential, shared, or beside a skip merge."""

    layer: str
    options: dict
    wrapper: str | None = None  # Bidirectional or TimeDistributed
    wiring: str = "plain"


@dataclass(frozen=True)
class Composition:
    keras: object = field(repr=False)
    shape: tuple
    steps: tuple
    masked: bool = False
    seed: int = 0

    def build(self):
        """The model with random weights, and its input arrays."""
        layers = self.keras.layers
        source = self.keras.Input(self.shape[1:])
        x = layers.Masking()(source) if self.masked else source
        for step in self.steps:
            x = _apply(self.keras, step, x)
        model = randomize(self.keras.Model(source, x), self.seed)
        return model, feeds(model, [self.shape], "padded" if self.masked else None, self.seed)


def _apply(keras, step, x):
    def new():
        layer = getattr(keras.layers, step.layer)(**step.options)
        if step.wrapper == "Bidirectional" and layer.go_backwards and hasattr(keras, "ops"):
            other = type(layer)(**step.options | {"go_backwards": False})  # Keras 2 infers it
            return keras.layers.Bidirectional(layer, backward_layer=other)
        return getattr(keras.layers, step.wrapper)(layer) if step.wrapper else layer

    if step.wiring == "nested":
        inner = keras.Input(x.shape[1:])
        return keras.Model(inner, new()(inner))(x)
    if step.wiring == "sequential":
        return keras.Sequential([keras.Input(x.shape[1:]), new()])(x)
    if step.wiring == "shared":
        layer = new()
        return keras.layers.Add()([layer(x), layer(keras.layers.Activation("tanh")(x))])
    if step.wiring == "plain":
        return new()(x)
    return getattr(keras.layers, step.wiring)()([new()(x), new()(x)])


def _window(draw, sizes, dilation=True):
    """Kernel, strides, padding and dilation that fit, and the sizes that they give."""
    kernel = tuple(draw(st.integers(1, min(size, 3))) for size in sizes)
    padding, stride = draw(_paddings), draw(st.integers(1, 2))
    rate = draw(st.integers(1, 2)) if dilation and stride == 1 and padding == "same" else 1
    used = [size if padding == "same" else size - k + 1 for size, k in zip(sizes, kernel)]
    options = {"strides": stride, "padding": padding} | (
        {"dilation_rate": rate} if dilation else {}
    )
    return kernel, options, [-(-size // stride) for size in used]


def _step(draw, shape, masked):
    """A layer for a tensor of `shape` (without its batch): name, options, wrapper, new shape."""
    *sizes, channels = shape
    rank, units = len(sizes), draw(_sizes)
    kinds = ["dense", "activation", "batch_norm"]
    kinds += ["recurrent"] * 3 + ["distributed"] if rank == 1 else []
    kinds += ["repeat"] if rank == 0 else []
    if not masked:
        kinds += ["softmax"] + (
            ["conv", "conv", "pool", "global", "permute", "flatten"] * (rank > 0)
        )
        kinds += ["depthwise", "separable", "transposed"] if rank == 2 else []
        kinds += ["merge_axes"] if rank > 1 else []
    kind = draw(st.sampled_from(kinds[::-1]))

    if kind in ("dense", "distributed"):
        options = {
            "units": units,
            "activation": draw(_activations),
            "use_bias": draw(st.booleans()),
        }
        return "Dense", options, "TimeDistributed" if kind != "dense" else None, [*sizes, units]
    if kind == "recurrent":
        name = draw(st.sampled_from(["LSTM", "GRU", "SimpleRNN"]))
        flags = ["return_sequences", "go_backwards", "use_bias"] + ["reset_after"] * (name == "GRU")
        options = {"units": units} | {flag: not draw(st.booleans()) for flag in flags}
        both = draw(st.booleans())
        after = sizes * options["return_sequences"] + [units * (1 + both)]
        return name, options, "Bidirectional" if both else None, after
    if kind in ("conv", "depthwise", "separable"):
        kernel, options, after = _window(draw, sizes)
        options |= {"kernel_size": kernel, "activation": draw(_activations)}
        if kind == "depthwise":
            times = draw(st.integers(1, 2))
            return (
                "DepthwiseConv2D",
                options | {"depth_multiplier": times},
                None,
                [*after, channels * times],
            )
        name = f"Conv{rank}D" if kind == "conv" else "SeparableConv2D"
        return name, options | {"filters": units}, None, [*after, units]
    if kind == "transposed":
        options = {"filters": units, "kernel_size": draw(st.integers(1, 3)), "strides": 2}
        return (
            "Conv2DTranspose",
            options | {"padding": "same"},
            None,
            [2 * n for n in sizes] + [units],
        )
    if kind in ("pool", "global"):
        name = f"{draw(st.sampled_from(['Max', 'Average']))}Pooling{rank}D"
        if kind == "global":
            keep = draw(st.booleans())
            return f"Global{name}", {"keepdims": keep}, None, [1] * rank * keep + [channels]
        kernel, options, after = _window(draw, sizes, dilation=False)
        return name, options | {"pool_size": kernel}, None, [*after, channels]
    if kind == "permute":
        order = tuple(draw(st.permutations(range(1, rank + 2))))
        return "Permute", {"dims": order}, None, [shape[axis - 1] for axis in order]
    if kind == "flatten":
        return "Flatten", {}, None, [math.prod(shape)]
    if kind == "merge_axes":
        return "Reshape", {"target_shape": (-1, channels)}, None, [math.prod(sizes), channels]
    if kind == "repeat":
        return "RepeatVector", {"n": units}, None, [units, channels]
    if kind == "activation":
        return "Activation", {"activation": draw(_activations) or "linear"}, None, shape
    axis = -1 if masked else draw(st.integers(1, rank + 1))
    return "Softmax" if kind == "softmax" else "BatchNormalization", {"axis": axis}, None, shape


@st.composite
def compositions(draw, keras, longest=5):
    """Models of 2 to `longest` steps on an input of rank 2 to 5, for both importers."""
    rank = draw(st.sampled_from([2, 3, 2, 3, 1, 4]))
    shape = start = [draw(st.integers(3, 6)) for _ in range(rank)]
    masked = has_mask = rank == 2 and draw(st.booleans())
    steps = []
    for _ in range(draw(st.integers(2, longest))):
        layer, options, wrapper, shape = _step(draw, shape, has_mask)
        wiring = draw(
            st.sampled_from(["plain", "plain", "nested", "sequential", "shared"]) | _merges
        )
        if wiring == "Concatenate":
            shape = [*shape[:-1], 2 * shape[-1]]
        has_mask = has_mask and len(shape) == 2
        steps.append(Step(layer, options, wrapper, wiring))
    batch, seed = draw(st.sampled_from([2, 3, 1])), draw(st.integers(0, 999))
    return Composition(keras, (batch, *start), tuple(steps), masked, seed)
