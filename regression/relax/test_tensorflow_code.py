"""tf_keras, and layers of either Keras that call TensorFlow itself."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
import tvm

from tvm_keras_frontend import from_keras

from ..keras_models import KERAS_2_ONLY, assert_matches, build, feeds, predict, randomize
from .running import check, runner

both = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras", "tf_keras"])

# `make test-slow` runs all the models on tf_keras.
SOME_MODELS = [
    *KERAS_2_ONLY,
    "gh13053_subclassed_model",
    "lstm_b1_initial_state",
    "lstm_b1_mask_zero",
    "multi_head_attention",
    "nested_input_order",
    "resizing_center_crop",
    "time_distributed_model",
]


@pytest.mark.parametrize("name", SOME_MODELS)
def test_tf_keras_model(name):
    model, arrays = build(tf_keras, name)
    check(model, arrays, shapes=[x.shape for x in arrays])


@tf.function
def scaled(x):
    return x * tf.math.rsqrt(tf.cast(tf.shape(x)[1], tf.float32))


@both
def test_layer_written_in_tensorflow(package):
    class Block(package.layers.Layer):
        def __init__(self):
            super().__init__()
            self.embedding = package.layers.Embedding(9, 4)
            self.encoding = tf.constant(np.arange(36.0).reshape(9, 4), tf.float32) / 36

        def build(self, shape):
            self.kernel = self.add_weight(name="kernel", shape=(4, 6))
            self.embedding.build((None,))

        def call(self, x):
            batch, steps = tf.shape(x)[0], tf.shape(x)[1]
            x = x + self.embedding(tf.range(steps)) + self.encoding[tf.newaxis, :steps]
            heads = tf.reshape(tf.tensordot(x, self.kernel, 1), (batch, -1, 2, 3))
            query, key = tf.unstack(heads, axis=2)
            scores = scaled(tf.matmul(query, key, transpose_b=True))
            scores -= 1e9 * (1 - tf.linalg.band_part(tf.ones((steps, steps)), -1, 0))
            mixed = tf.einsum("bts,bsc->btc", tf.nn.softmax(scores), tf.nn.silu(x))
            first, rest = tf.split(mixed, [1, -1], -1)
            best = tf.gather(rest, tf.argmax(x[..., :3], -1), batch_dims=2)
            total = tf.cumsum(first, 1, exclusive=True, reverse=True)
            return tf.concat([total, best[..., None], tf.nn.l2_normalize(rest, -1)], -1)

    x = package.Input((None, 4))
    model = randomize(package.Model(x, Block()(x)))
    check(model, feeds(model, [(2, 3, 4)]), feeds(model, [(1, 5, 4)]), calls_tensorflow=True)


def test_tensorflow_functions_between_tf_keras_layers():
    x = tf_keras.Input((None, 4))
    shape = tf.shape(x)
    image = tf.reshape(x, [shape[0], shape[1], 2, 2])
    y = tf.nn.conv2d(
        tf.pad(image, [[0, 0], [1, 0], [0, 1], [0, 0]]), tf.ones((2, 2, 2, 3)), 1, "VALID"
    )
    patches = tf.image.extract_patches(y, [1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 1, 1], "SAME")
    picked = tf.gather_nd(x, [[0, 2], [0, 1]])
    model = tf_keras.Model(
        x, [tf.reduce_mean(y, [1, 2]), tf.where(x > 0, x, tf.exp(x)), patches, picked]
    )
    check(model, feeds(model, [(2, 3, 4)]), feeds(model, [(1, 5, 4)]))


@pytest.mark.slow
def test_rarer_tensorflow_operations():
    kernel = np.random.default_rng(0).normal(size=(3, 2, 3, 3)).astype("float32")
    x = tf_keras.Input((5, 6, 3))
    fused_norm, statistics = tf.compat.v1.nn.fused_batch_norm, kernel[:2, :, 0].reshape(4, 3) ** 2
    doubled = [tf.shape(x)[0], 9, 12, 3]
    outputs = [
        tf.nn.convolution(x, kernel, padding="SAME", dilations=2),
        tf.nn.atrous_conv2d_transpose(x, kernel, [2, 5, 6, 3], 2, "SAME"),
        tf.nn.conv2d_transpose(x, kernel, doubled, 2, "SAME"),
        tf.nn.local_response_normalization(x, 1, 2.0, 0.3, 0.75),
        tf.tensor_scatter_nd_add(x, [[1, 2], [1, 2]], x[0, :2]),
        tf.math.unsorted_segment_mean(x[0], [0, 2, 2, -1, 0], 4),
        tf.linalg.diag(x) + tf.eye(3, batch_shape=tf.shape(x)[:3]),
        tf.linalg.diag_part(x, k=-1),
        tf.reverse_sequence(x, tf.range(2, 2 + tf.shape(x)[0]), 2, 0),
        tf_keras.layers.Lambda(lambda x: fused_norm(x, *statistics, is_training=False)[0])(x),
        tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(-x), x),
        tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmin(x, -1), x),
        tf.math.xlogy(tf.nn.relu(x), x),
    ]
    model = tf_keras.Model(x, outputs)
    check(model, feeds(model, [(2, 5, 6, 3)]))


@both
def test_hashes_of_integers_of_every_length(package):
    rng = np.random.default_rng(0)
    numbers = [rng.integers(10**n, min(10 ** (n + 1), 2**63), 4) for n in range(19)]
    numbers = np.concatenate([*numbers, -np.concatenate(numbers), [0, 2**63 - 1, -(2**63)]])
    x, L, bins = package.Input((1,), dtype="int64"), package.layers, 2**31 - 1
    outputs = [L.Hashing(bins)(x), L.Hashing(bins, salt=[133, 2**40])(x)]
    outputs.append(L.HashedCrossing(bins)([x, outputs[0]]))
    if package is keras:
        outputs.append(L.IntegerLookup(None, 99, vocabulary=[0], oov_method="farmhash")(x))
    check(package.Model(x, outputs), [numbers[:, None]], rtol=0, atol=0)


@both
def test_tensorflow_code_that_cannot_be_converted(package):
    functions = {
        "noise": lambda x: x + tf.random.normal(tf.shape(x)),
        "inverse": lambda x: tf.linalg.inv(x),
    }
    x = package.Input((3, 3))
    model = package.Model(x, [package.layers.Lambda(f, name=n)(x) for n, f in functions.items()])
    with pytest.raises(tvm.error.OpNotImplemented) as error:
        from_keras(model)
    assert "'noise' (Lambda): it draws random numbers" in str(error.value)
    assert "'inverse' (Lambda): TensorFlow's operation MatrixInverse" in str(error.value)


def test_nested_model_called_without_its_mask():
    x, L = tf_keras.Input((4, 3)), tf_keras.layers
    inner = tf_keras.Sequential([L.SimpleRNN(2)])
    model = randomize(tf_keras.Model(x, inner(L.Masking()(x), mask=None)))
    check(model, feeds(model, [(2, 4, 3)], "padded"))


@pytest.mark.parametrize("suffix", ["keras", "h5"])
def test_files_written_by_tf_keras(tmp_path, suffix):
    model, arrays = build(tf_keras, "op_arithmetic")
    model.save(path := str(tmp_path / f"model.{suffix}"))
    assert_matches(runner(from_keras(path))(*arrays), predict(model, arrays))

    build(tf_keras, "lambda_arithmetic")[0].save(path)
    with pytest.raises(ValueError, match="safe mode"):
        from_keras(path)
