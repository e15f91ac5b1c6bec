"""Lambda layers, custom layers, subclassed models and converters that users register."""

import sys
import threading

import keras
import numpy as np
import pytest
import tvm
from keras import layers as L
from keras import ops
from tvm import relax

import tvm_keras_frontend
from tvm_keras_frontend import from_keras

from ..keras_models import assert_matches, feeds, predict, randomize
from .running import check, runner

RNG = np.random.default_rng(0)


def around(layer, shape=(None, 4)):
    x = keras.Input(shape)
    return randomize(keras.Model(x, layer(x)))


def sequences(model):
    return [feeds(model, [shape]) for shape in [(2, 3, 4), (1, 5, 4)]]


class Heads(L.Layer):
    """Uses its own weights, sublayers, and the free batch and length."""

    def build(self, shape):
        self.positions = self.add_weight(shape=(8, shape[-1]))
        self.table = ops.reshape(ops.arange(32.0), (8, 4))
        self.dense = L.Dense(6)
        self.dense.build(shape)

    def call(self, x):
        batch, steps = ops.shape(x)[:2]
        x = x + self.positions[:steps] + 0.1 * self.table[:steps]
        heads = ops.reshape(self.dense(x), (batch, steps, 2, 3))
        return ops.sum(heads, 2) / ops.cast(steps, "float32")

    def compute_output_shape(self, shape):
        return (*shape[:2], 3)


def test_custom_layer_with_free_sizes():
    model = around(Heads())
    check(model, *sequences(model))


class Tagger(keras.Model):
    def __init__(self):
        super().__init__()
        self.embedding = L.Embedding(7, 4, mask_zero=True)
        self.block = keras.Sequential([L.Dense(4), L.Dropout(0.5), L.LayerNormalization()])
        self.pool = L.GlobalAveragePooling1D()
        self.size = keras.metrics.Mean()

    def call(self, inputs, training=None):
        x = self.block(self.embedding(inputs["ids"]), training=training)
        self.add_loss(ops.sum(x))
        self.size.update_state(ops.mean(x))
        return {"pooled": self.pool(x) + inputs["bias"], "steps": L.ReLU()(x)}


def test_subclassed_model_with_masks_dicts_losses_and_metrics():
    ids, bias = np.array([[1, 2, 0], [3, 0, 0]], "int32"), RNG.normal(size=(2, 4)).astype("float32")
    model = Tagger()
    model({"ids": ids, "bias": bias})
    expected = randomize(model)({"ids": ids, "bias": bias})
    before = float(model.size.result())
    shapes = {"ids": keras.Input((None,), dtype="int32"), "bias": (None, 4)}
    assert_matches(runner(from_keras(model, shapes))(bias, ids), expected)
    assert float(model.size.result()) == before


class Difference(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = L.Dense(3)

    def build(self, left_shape, right_shape):
        self.dense.build(left_shape)

    def call(self, left, right):
        return self.dense(left) - 2 * self.dense(right)


@pytest.mark.parametrize("shapes", [None, [(2, 5), (2, 5)], {"right": (2, 5), "left": (2, 5)}])
def test_subclassed_model_with_several_arguments(shapes):
    left, right = RNG.normal(size=(2, 2, 5)).astype("float32")
    model = Difference()
    expected = model(left, right)
    assert_matches(runner(from_keras(model, shapes))(left, right), expected)


def test_shapes_that_a_subclassed_model_cannot_take():
    model = Difference()
    model.build((None, 5), (None, 5))
    with pytest.raises(ValueError, match="incompatible with the layer"):
        from_keras(model, [(2, 4), (2, 4)])


def test_model_that_was_never_called():
    model = keras.Sequential([L.Dense(3), L.Softmax()])
    with pytest.raises(ValueError, match="does not declare its inputs"):
        from_keras(model)
    check(model, [RNG.normal(size=(2, 5)).astype("float32")], shapes=[(None, 5)])


class Negated(L.Dense):
    def call(self, x):
        return -super().call(x)


class Standardized(L.Conv1D):
    def convolution_op(self, inputs, kernel):
        return super().convolution_op(inputs, kernel - ops.mean(kernel))


class Replaced(L.Dropout):
    def call(self, x):
        return x + 1


class Halved(keras.Sequential):
    def call(self, x):
        return super().call(x) / 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: Negated(3),
        lambda: Standardized(3, 2),
        lambda: Replaced(0.5),
        lambda: Halved([keras.Input((None, 4)), L.Dense(2)]),
    ],
    ids=["calls_parent", "convolution_op", "no_op_parent", "model"],
)
def test_subclass_is_not_taken_for_its_parent(make):
    model = around(make())
    check(model, sequences(model)[0])


def test_lambda_with_arguments_and_custom_activation():
    scaled = L.Lambda(lambda x, k: ops.tanh(x)[..., ::2] * k, arguments={"k": 3.0})
    model = around(lambda x: L.Dense(3, activation=lambda y: y * ops.sigmoid(2 * y))(scaled(x)))
    check(model, *sequences(model))


class Opaque(L.Layer):
    def call(self, x, power=1):
        return np.clip(ops.convert_to_numpy(x), -0.5, 0.5) ** power

    def compute_output_shape(self, shape):
        return shape


@pytest.mark.parametrize("style", ["relax", "keras_ops"])
def test_registered_converter(style):
    class Clip(Opaque):
        pass

    class Unrelated(Clip):
        def call(self, x):
            return -x

    model = around(lambda x: Unrelated()(Clip(name="clip")(x, power=3)))
    with pytest.raises(tvm.error.OpNotImplemented, match="'clip' \\(Clip\\)"):
        from_keras(model)

    @tvm_keras_frontend.register_converter(Clip)
    def convert(layer, x, power=1):
        if style == "relax":
            return relax.op.clip((x**power).expr, -(0.5**power), 0.5**power)
        return ops.clip(x, -0.5, 0.5) ** power

    (x,) = sequences(model)[0]
    assert_matches(runner(from_keras(model))(x), -(np.clip(x, -0.5, 0.5) ** 3))


class Noisy(L.Layer):
    def call(self, x):
        return x + keras.random.normal((4,), seed=1)


class Counter(L.Layer):
    def build(self, shape):
        self.count = self.add_weight(shape=(), initializer="zeros", trainable=False)

    def call(self, x):
        self.count.assign_add(1.0)
        return x * self.count


class Branching(Opaque):
    def call(self, x):
        return x if ops.sum(x) > 0 else -x


class ByLength(Opaque):
    def call(self, x):
        return -x if x.shape[1] == 5 else x


class Outer(L.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.parts = [Opaque(name="first"), L.ReLU(), Opaque(name="second")]

    def call(self, x):
        for part in self.parts:
            x = part(x)
        return x

    def compute_output_shape(self, shape):
        return shape


def test_one_error_lists_every_layer_that_cannot_be_converted():
    refused = {
        "'noisy' (Noisy): it draws random numbers": Noisy(name="noisy"),
        "'counter' (Counter): it changes the variable": Counter(name="counter"),
        "'branching' (Branching): Python control flow": Branching(name="branching"),
        "'by_length' (ByLength): deciding whether size1 equals 5": ByLength(name="by_length"),
        "'outer/first' (Opaque)": Outer(name="outer"),
        "'outer/second' (Opaque)": L.Identity(),
        "'tower/lambda' (Lambda): the operation `qr`": keras.Sequential(
            [L.Lambda(lambda x: x @ ops.qr(x)[1], lambda shape: shape, name="lambda")], name="tower"
        ),
        "'dropout' (Dropout)": lambda x: L.Dropout(0.5, name="dropout")(x, training=True),
        "'norm' (BatchN": lambda x: L.BatchNormalization(name="norm")(x, training=True),
        "inside TimeDistributed": L.TimeDistributed(L.Lambda(lambda x: x - ops.mean(x))),
    }
    model = around(lambda x: [layer(L.Dense(4)(x)) for layer in refused.values()])
    weights = model.get_weights()
    with pytest.raises(tvm.error.OpNotImplemented) as error:
        from_keras(model)
    assert [text for text in refused if text not in str(error.value)] == []
    assert str(error.value).count("\n  - ") == len(refused)
    assert_matches(model.get_weights(), weights, 0, 0)


def test_keras_is_unchanged_afterwards_and_in_other_threads():
    other = around(lambda x: L.Dropout(0.5)(L.Dense(2)(x), training=True))
    results = []

    class Waiting(Opaque):
        def call(self, x):
            thread = threading.Thread(target=lambda: results.extend(predict(other, feed)))
            thread.start()
            thread.join()
            return x

    feed = sequences(other)[0]
    watched = lambda: (L.Layer.__call__, L.Dense.call, vars(L.Conv2D).get("call"))
    before = watched()
    from_keras(around(Waiting()))
    assert {result.shape for result in results} == {(2, 3, 2)}
    assert watched() == before
    assert keras.config.is_traceback_filtering_enabled()


def test_tensorflow_is_imported_only_as_the_backend():
    from_keras(around(L.Dense(2)))
    assert ("tensorflow" in sys.modules) == (keras.backend.backend() == "tensorflow")
