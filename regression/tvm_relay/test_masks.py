"""Masks that differ from sample to sample, from where they are made to where they are used."""

import keras
import numpy as np
import pytest
from keras import layers as L

from ..keras_models import randomize
from .harness import check, make

IDS = (4, 5)


def embedded(ids):
    return L.Embedding(7, 3, mask_zero=True)(ids)


def nested(x, **options):
    return keras.Sequential([keras.Input(x.shape[1:]), L.Dense(3), L.Dropout(0.5)])(x, **options)


# Each is given two tensors with different masks.
CARRIERS = {
    "pointwise": lambda a, b: L.BatchNormalization()(L.ReLU()(L.Dense(3)(a))),
    "merge": lambda a, b: L.Add()([a, b]),
    "concatenate": lambda a, b: L.Concatenate()([a, L.Conv1D(2, 1)(b), b]),
    "concatenate_in_time": lambda a, b: L.Concatenate(1)([a, b]),
    "nested": lambda a, b: nested(a),
    "time_distributed": lambda a, b: L.TimeDistributed(L.Dense(3))(a),
    "bidirectional": lambda a, b: L.Bidirectional(L.SimpleRNN(2, return_sequences=True))(a),
    "dropped_by_convolution": lambda a, b: L.Add()([L.Conv1D(3, 1)(a), b]),
    "dropped_by_argument": lambda a, b: L.Add()([nested(a, mask=None), b]),
}


@pytest.mark.parametrize("name", CARRIERS)
def test_mask_is_carried(name):
    wire = lambda a, b: L.SimpleRNN(2)(CARRIERS[name](embedded(a), embedded(b)))
    model, (a, b) = make(wire, IDS, IDS, feed="ids")
    check(model, [a, b[::-1].copy()])


@pytest.mark.parametrize("executor", ["graph", "vm"])
def test_masked_steps(executor):
    def wire(x, state):
        x = L.Masking(2.0)(x)
        layer = L.GRU(3, return_sequences=True, return_state=True, go_backwards=True)
        zeroed = L.SimpleRNN(3, zero_output_for_mask=True)
        return [*layer(x, initial_state=state), zeroed(x)]

    model, (x, state) = make(wire, (4, 3, 2), (4, 3))
    x[0, -1] = x[1, :2] = x[2] = x[3, 0, 0] = 2
    check(model, [x, state], executor=executor)


def test_mask_argument():
    x, mask = keras.Input((4, 3)), keras.Input((4,), dtype="bool")
    scores = L.Flatten()(L.Dense(1)(x))
    outputs = [L.SimpleRNN(2)(x, mask=mask), L.Softmax()(scores, mask)]
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(2, 4, 3)).astype("float32"), np.array([[1, 0, 1, 0], [0, 1, 1, 1]])]
    check(randomize(keras.Model([x, mask], outputs)), [arrays[0], arrays[1].astype(bool)])


def test_masks_of_words_in_sentences():
    def wire(ids):
        words = L.TimeDistributed(L.Embedding(7, 3, mask_zero=True))(ids)
        return L.SimpleRNN(2)(L.TimeDistributed(L.SimpleRNN(3))(words))

    model, (ids,) = make(wire, (3, 4, 2), feed="ids")
    ids[:, 2, 1] = 0
    check(model, [ids])


def test_masked_average():
    check(*make(lambda ids: L.GlobalAveragePooling1D()(embedded(ids)), IDS, feed="ids"))
