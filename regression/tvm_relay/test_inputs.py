"""The `shape` argument, the inputs' types and the module that comes back."""

import keras
import numpy as np
import pytest
from keras import layers as L
from tvm import relay

from ..keras_models import assert_matches, predict
from .harness import check, compile_module, convert, make


def dense(batch=None):
    x = keras.Input((5,), batch_size=batch, name="features")
    return keras.Model(x, L.Dense(2)(x))


@pytest.mark.parametrize(
    "shape",
    [{"feature": (2, 5)}, {"features": (2, 5), "extra": (1,)}, None, {"features": (-1, 5)}],
    ids=["misspelled", "extra", "missing", "negative_batch"],
)
def test_bad_shape_argument(shape):
    with pytest.raises(ValueError, match="features"):
        relay.frontend.from_keras(dense(), shape)


def test_fixed_input_needs_no_shape():
    model, data = dense(batch=3), np.ones((3, 5), "float32")
    run = compile_module(*relay.frontend.from_keras(model))
    assert_matches(run({"features": data}), predict(model, [data]))


def test_unused_input_needs_no_shape():
    model, arrays = make(lambda a, b: L.Dense(2)(a), (2, 5), (2, 5))
    run = compile_module(*convert(model, arrays[:1]))
    assert_matches(run({model.input_names[0]: arrays[0]}), predict(model, arrays))


def test_module_is_typed():
    module, _ = relay.frontend.from_keras(dense(), {"features": (3, 5)})
    assert list(module["main"].checked_type.ret_type.shape) == [3, 2]


@pytest.mark.parametrize(
    "dtype, wire",
    [
        ("int32", lambda x: L.Embedding(7, 3)(x)),
        ("int64", lambda x: [L.Embedding(7, 3)(L.Reshape((2, 2))(x)), L.Add()([x, x])]),
        ("uint8", lambda x: L.Dense(3)(x)),
        ("float64", lambda x: L.Dense(3)(x)),
        ("float16", lambda x: L.Dense(3)(x)),
    ],
    ids=["int32", "int64", "uint8", "float64", "float16"],
)
def test_input_dtype(dtype, wire):
    check(*make(wire, (2, 4), feed="ids", dtype=dtype), ["NHWC"], "vm")


def test_float32_ids_still_work():
    model, (ids,) = make(L.Embedding(7, 3), (2, 4), feed="ids", dtype="int32")
    run = compile_module(*convert(model, [ids]))
    assert_matches(run({model.input_names[0]: ids.astype("float32")}), predict(model, [ids]))


def test_id_out_of_range_gives_nan():
    model, _ = make(L.Embedding(7, 3), (2, 4), feed="ids")
    ids = np.array([[0, 7, 6, -1], [3, 1000, 2, -7]], "float32")
    (rows,) = compile_module(*convert(model, [ids]))({model.input_names[0]: ids})
    inside = (ids >= 0) & (ids < 7)
    np.testing.assert_array_equal(rows[inside], model.get_weights()[0][ids[inside].astype(int)])
    assert np.isnan(rows[~inside]).all(), "wrong values for ids that are out of range"
