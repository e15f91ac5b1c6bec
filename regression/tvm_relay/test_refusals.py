"""What cannot be converted is named at import, never ignored."""

import keras
import pytest
import tvm
from keras import layers as L
from tvm import relay

from .harness import REFUSALS, check, convert, make


def test_one_error_names_everything():
    def wire(x):
        inner = keras.Sequential([L.LayerNormalization(name="norm")], name="block")
        x = L.TimeDistributed(inner)(L.Dense(3, activation=keras.backend.sin, name="wave")(x))
        x = L.Conv1D(2, 1, data_format="channels_first", name="flipped")(x)
        return L.Bidirectional(L.GRU(2, time_major=True), name="both")(x)

    with pytest.raises(tvm.error.OpNotImplemented) as caught:
        convert(*make(wire, (2, 4, 3)))
    for part in ("block/norm", "'wave': activation=sin", "'flipped': data_format", "time_major"):
        assert part in str(caught.value), f"the refusal does not name {part}"


class Doubling(L.SimpleRNNCell):
    def call(self, inputs, states, training=None):
        return super().call(inputs * 2, states, training)


OPTIONS = {
    "stateful": ("stateful", lambda x: L.GRU(2, stateful=True)(x)),
    "time_major": ("time_major", lambda x: L.GRU(2, time_major=True)(x)),
    "dropout": ("training=True", lambda x: L.Dropout(0.5)(x, training=True)),
    "recurrent_dropout": ("training=True", lambda x: L.LSTM(2, dropout=0.5)(x, training=True)),
    "nested_batch_norm": (
        "training=True",
        lambda x: keras.Sequential([L.BatchNormalization()])(x, training=True),
    ),
    "custom_cell": ("Doubling", lambda x: L.RNN(Doubling(2))(x)),
}


@pytest.mark.parametrize("name", OPTIONS)
def test_option_is_not_ignored(name):
    text, wire = OPTIONS[name]
    x = keras.Input((4, 3), batch_size=1, name="x")
    with pytest.raises(REFUSALS, match=text):
        relay.frontend.from_keras(keras.Model(x, wire(x)), {"x": (1, 4, 3)})


def test_convolution_over_two_batch_axes():
    with pytest.raises(REFUSALS, match="more than one batch axis"):
        convert(*make(L.Conv2D(2, 1), (2, 3, 4, 5, 6)))


def test_subclass_counts_only_while_it_computes_the_same():
    class Dense(L.Dense):
        def call(self, inputs):
            return -super().call(inputs)

    class Wide(L.Dense):
        def __init__(self):
            super().__init__(8)

    with pytest.raises(REFUSALS, match="Dense"):
        convert(*make(Dense(2), (2, 5)))
    check(*make(Wide(), (2, 5)))


def test_not_a_model():
    with pytest.raises(TypeError, match="Expected a Keras model"):
        relay.frontend.from_keras("model.h5", {"x": (1, 4)})
