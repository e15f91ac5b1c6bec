"""One compiled module serves every batch and length, and refuses those that do not fit."""

import numpy as np
import pytest

from tvm_keras_frontend import from_keras

from ..keras_models import feeds, randomize
from ..keras_models.catalog import chain
from .running import check, keras, runner, slow_on_other_backends

pytestmark = slow_on_other_backends
L = keras.layers
STEP = 2 if keras.backend.backend() == "torch" else -2  # PyTorch cannot slice backwards

SEQUENCES = {
    "convolutions": lambda x: [
        chain(x, L.Conv1D(2, 3, 2, "same"), L.Conv1D(2, 4, 3, "same")),
        chain(x, L.Conv1D(2, 2, padding="causal", dilation_rate=2), L.Conv1D(2, 3, 2)),
        L.Conv1DTranspose(2, 3, 2, "same")(x),
    ],
    "pooling": lambda x: [
        L.MaxPooling1D(3, 2, "same")(x),
        L.AveragePooling1D(4, 3, "same")(x),
        L.AveragePooling1D(2)(x),
        L.GlobalAveragePooling1D()(x),
    ],
    "reshaping": lambda x: [
        chain(x, L.ZeroPadding1D((1, 2)), L.Cropping1D((2, 0)), L.UpSampling1D(2)),
        chain(x, L.Reshape((-1, 2)), L.Permute((2, 1)), L.Flatten()),
        L.Concatenate(axis=1)([x, x[:, :4], x[:, -2:], x[:, ::STEP]]),
        x[:, -1] + x[:, 2],
    ],
    "attention": lambda x: [
        L.MultiHeadAttention(2, 3)(x, x[:, 1:], use_causal_mask=True),
        L.Attention()([x, x], use_causal_mask=True),
    ],
    "per_step": lambda x: chain(
        x, L.TimeDistributed(L.Dense(4)), L.BatchNormalization(), L.LayerNormalization()
    ),
}


def model_of(wire, *shapes):
    inputs = [keras.Input(shape, name=name) for name, shape in zip("ab", shapes)]
    return randomize(keras.Model(inputs if inputs[1:] else inputs[0], wire(*inputs)))


@pytest.mark.parametrize("name", SEQUENCES)
def test_any_batch_and_length(name):
    model = model_of(SEQUENCES[name], (None, 4))
    check(model, *(feeds(model, [(batch, steps, 4)]) for batch, steps in [(1, 3), (3, 7), (2, 8)]))


def test_any_height_and_width():
    def wire(x):
        down = chain(x, L.Conv2D(4, 3, 2, "same"), L.DepthwiseConv2D(3, padding="same"))
        smooth = L.UpSampling2D(2, interpolation="bilinear")(L.GroupNormalization(2)(down))
        cropped = L.Cropping2D(((1, 0), (1, 1)))(x)
        return [smooth + L.UpSampling2D(2)(down), L.Resizing(4, 5)(x), cropped]

    model = model_of(wire, (None, None, 3))
    check(model, feeds(model, [(1, 5, 8, 3)]), feeds(model, [(2, 6, 3, 3)]))


def test_inputs_share_a_size_only_where_the_model_needs_it():
    model = model_of(lambda a, b: L.Attention()([a, b]), (None, 4), (None, 4))
    imported = check(model, feeds(model, [(2, 3, 4), (2, 5, 4)]))
    (batch, length, _), (other_batch, other_length, _) = (x.shape for x in imported.inputs)
    assert batch == other_batch and length != other_length


@pytest.mark.parametrize(
    ("wire", "fits", "does_not", "message"),
    [
        (lambda x: L.Conv1D(2, 4, name="it")(x), 4, 3, "'it': axis 1 .* at least 4"),
        (lambda x: L.Reshape((-1, 8), name="it")(x), 6, 5, "'it': cannot reshape"),
        (lambda x: L.Cropping1D((1, 2), name="it")(x), 4, 3, "'it': axis 1 .* at least 4"),
        (lambda x: x[:, 4], 5, 4, "index 4 is outside axis 1"),
        (
            lambda x: L.Add(name="it")([x, L.UpSampling1D(2)(L.MaxPooling1D(2)(x))]),
            6,
            5,
            "'it': axis .* must have size",
        ),
    ],
    ids=["window", "reshape", "cropping", "index", "skip_connection"],
)
def test_length_that_does_not_fit_is_refused(wire, fits, does_not, message):
    model = model_of(wire, (None, 4))
    run = runner(check(model, feeds(model, [(2, fits, 4)])).module)
    with pytest.raises(AssertionError, match=message):
        run(np.zeros((2, does_not, 4), "float32"))
    # With fixed sizes, TensorFlow may notice first and say it in its own words.
    with pytest.raises(ValueError, match=f"{message}|Layer '.*{{{{node"):
        from_keras(model, [(2, does_not, 4)])


@pytest.mark.parametrize("wire", [lambda x: x[:, -1], lambda x: x[:, :1]], ids=["last", "first"])
def test_empty_sequence_is_not_indexed(wire):
    run = runner(from_keras(model_of(wire, (None, 4))))
    with pytest.raises(AssertionError, match="size1 is 0"):
        run(np.zeros((2, 0, 4), "float32"))
