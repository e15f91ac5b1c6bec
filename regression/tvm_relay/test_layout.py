"""The order of axes under layout="NCHW"."""

import pytest
from keras import layers as L

from ..keras_models.catalog import chain
from .harness import ALL, IMAGES, check, convert, make

SEQUENCE, IMAGE, VOLUME = (2, 6, 3), (2, 3, 5, 4), (1, 3, 4, 5, 2)
pytestmark = pytest.mark.filterwarnings("ignore:The shape of")

ANYWHERE = {
    "dense": (IMAGE, lambda: [L.Conv2D(2, 1), L.Dense(3), L.MaxPooling2D()]),
    "dense_square": ((1, 4, 4, 4), lambda: [L.Dense(4)]),
    "permute": (IMAGE, lambda: [L.Permute((2, 1, 3)), L.Conv2D(2, 1)]),
    "softmax": (SEQUENCE, lambda: [L.Dense(6), L.Softmax()]),
    "pooling_3d": (VOLUME, lambda: [L.ZeroPadding3D((1, 0, 2)), L.AveragePooling3D()]),
    "sequence": (
        IMAGE,
        lambda: [L.Conv2D(5, 1), L.Reshape((3, -1)), L.LSTM(2, return_sequences=True)],
    ),
    "repeat": ((2, 4), lambda: [L.RepeatVector(4), L.Conv1D(4, 1), L.PReLU()]),
}


@pytest.mark.parametrize("name", ANYWHERE)
def test_layers_anywhere(name):
    shape, layers = ANYWHERE[name]
    check(*make(lambda x: chain(x, *layers()), shape), ["NCHW"])


# Orders that unpatched TVM reads and writes: shape, layer, channels-first ranks in and out.
ESTABLISHED = {
    "dense_rank4": ((1, 3, 5, 4), lambda: L.Dense(2), (), ()),
    "permute": (IMAGE, lambda: L.Permute((2, 1, 3)), (), ()),
    "pooling_3d": (VOLUME, lambda: L.MaxPooling3D(), (), ()),
    "embedding_square": ((2, 3, 3, 3), lambda: L.Embedding(7, 3), (), ()),
    "elementwise": (IMAGE, lambda: L.ReLU(), (), ()),
    "elementwise_rank3": (SEQUENCE, lambda: L.ReLU(), ALL, ALL),
    "softmax_square": ((2, 4, 4), lambda: L.Softmax(), ALL, ALL),
    "batch_norm_square": ((2, 4, 4), lambda: L.BatchNormalization(), ALL, ALL),
    "batch_norm_of_steps": ((2, 4, 4), lambda: L.BatchNormalization(1), (), ()),
    "reshape_to_image": ((2, 4, 4), lambda: L.Reshape((2, 2, 4)), ALL, ALL),
    "reshape_from_image": (IMAGE, lambda: L.Reshape((15, 4)), ALL, ALL),
    "reshape_square": ((2, 4, 4), lambda: L.Reshape((2, 8)), (), ()),
    "dense_of_one_feature": ((1, 4, 1), lambda: L.Dense(2), ALL, ()),
    "flatten_of_one_pixel": ((2, 1, 1, 3), lambda: L.Flatten(), (), ()),
    "neutral_step_square": (
        (1, 3, 3),
        lambda: lambda x: chain(x, L.Softmax(), L.TimeDistributed(L.Activation("tanh"))),
        ALL,
        ALL,
    ),
    "lstm_square": ((1, 3, 3), lambda: L.LSTM(3, return_sequences=True), (), ()),
}


@pytest.mark.parametrize("name", ESTABLISHED)
def test_established_orders_are_kept(name):
    shape, layer, first, first_out = ESTABLISHED[name]
    model, arrays = make(layer(), shape, feed="ids" if "embedding" in name else None)
    check(model, arrays, ["NCHW"], first=first, first_out=first_out)


def test_square_input_follows_the_one_it_is_merged_with():
    check(*make(lambda a, b: L.Multiply()([a, b]), (2, 4, 4), (2, 4, 1)), ["NCHW"], first=ALL)


@pytest.mark.parametrize(
    "layer, declared, given, layout, expected",
    [
        (L.Softmax, IMAGE, IMAGE, "NCHW", r"\(batch, 4, 3, 5\) channels-first"),
        (lambda: L.LSTM(2), SEQUENCE, (2, 3, 6), "NCHW", r"\(batch, 6, 3\) in Keras's order"),
        (L.ReLU, IMAGE, (2, 4, 3, 5), "NHWC", r"\(batch, 3, 5, 4\) in Keras's order"),
        (L.ReLU, (2, 5), (2, 5, 1), "NHWC", r"\(batch, 5\)"),
    ],
    ids=["image", "sequence", "transposed", "rank"],
)
def test_wrong_order_is_rejected(layer, declared, given, layout, expected):
    model, arrays = make(layer(), given, declared=[declared])
    with pytest.raises(ValueError, match=expected):
        convert(model, arrays, layout)


def test_sequence_in_keras_order_stays_in_it():
    check(*make(L.Conv1D(2, 2), SEQUENCE), ["NCHW"], first=IMAGES)


def test_square_input_to_flatten_is_in_keras_order():
    check(*make(L.Flatten(), (2, 4, 4)), ["NCHW"])


def test_shape_that_fits_both_orders_warns():
    with pytest.warns(UserWarning, match="fits the model in two orders.*channels-first"):
        convert(*make(L.Dense(2), (1, 4, 4, 4)), "NCHW")
