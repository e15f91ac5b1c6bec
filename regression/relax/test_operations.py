"""`keras.ops`, inside a layer and with a free batch, against the backend's own results."""

import keras
import numpy as np
import pytest
from keras import ops

import tvm_keras_frontend
from tvm_keras_frontend import from_keras

from .running import check, runner, slow_on_other_backends

pytestmark = slow_on_other_backends

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 3, 4, 6)).astype("float32")
IDS = RNG.integers(-4, 4, (3, 4)).astype("int32")
KERNEL = RNG.normal(size=(2, 6, 5)).astype("float32")


def named(names, *args):
    return [getattr(ops, name)(*args) for name in names.split()]


# Each function takes floats x and y of shape (batch, 4, 6), and ints i of shape (batch, 4).
GROUPS = {
    "any_real": lambda x, y, i: named(
        "abs negative sign exp exp2 expm1 sin cos sinh cosh tanh arctan arcsinh erf erfc floor "
        "ceil trunc round square reciprocal cbrt deg2rad sinc stop_gradient",
        x * 2,
    ),
    "limited_domain": lambda x, y, i: [
        *named("log log2 log10 log1p sqrt rsqrt arcsin arccos arctanh tan", ops.sigmoid(x) * 0.9),
        ops.arccosh(2 + x * x),
        ops.round(x, 1),
        ops.round(ops.cast(i, "float32") / 2),
    ],
    "binary": lambda x, y, i: [
        *named("subtract divide floor_divide mod fmod maximum minimum arctan2", x, y[:, :1]),
        *named("hypot logaddexp heaviside less greater_equal not_equal isclose", x, y[:, :1]),
        ops.power(ops.abs(x), y),
        x**3,
        2.0**x,
        ops.divide_no_nan(x, ops.relu(y)),
    ],
    "integers": lambda x, y, i: [
        i // 3,
        i % 3,
        7 // (i * 2 + 1),
        i / 2,
        ops.multiply(i, 0.5),
        i**2,
        ops.abs(i),
        ops.clip(i, -1, 2),
        ops.bitwise_and(i, 6),
        ops.bitwise_invert(i),
        ops.left_shift(i, 2),
        ops.cast(x * 3, "int32"),
        ops.cast(x * ops.cast(y > 0, "float32"), "bool"),
        ops.logical_xor(i > 0, i % 2),
        ops.one_hot(i, 3, axis=1),
        ops.multi_hot(i, 3),
        ops.where(i > 0, i, 0.5),
    ],
    "not_finite": lambda x, y, i: named(
        "isnan isinf isfinite isposinf isneginf nan_to_num", ops.relu(x) * y / ops.relu(y)
    ),
    "reductions": lambda x, y, i: [
        *named("sum mean max min prod var std logsumexp median ptp", x, (0, 2)),
        *named("any all sum", x > 0, 1),
        ops.count_nonzero(x > 0, (0, 2)),  # on PyTorch, Keras transposes a result of higher rank
        *named("argmax argmin cumsum cumprod sort argsort", x, 1),
        ops.argmax(x),
        ops.sum(x),
        ops.average(x, 2, y[0, 0] ** 2),
        ops.diff(x, 2),
        ops.norm(x, axis=-1),
        ops.norm(x, 1, 1),
        ops.normalize(x),
        *ops.top_k(x, 2),
        ops.digitize(x, [-1.0, 0.0, 0.5]),
        ops.softmax(x, (1, 2)),
    ],
    "shapes": lambda x, y, i: [
        ops.reshape(x, (-1, 8)),
        ops.transpose(x),
        ops.moveaxis(x, 0, -1),
        ops.swapaxes(x, 0, 1),
        ops.squeeze(ops.expand_dims(x, (0, 2)), 2),
        ops.broadcast_to(x[:1], ops.shape(y)),
        ops.stack([x, y], 1),
        ops.concatenate([x, y], 0),
        *ops.split(x, 2, 2),
        *ops.split(x, [1, 3], 1),
        *ops.unstack(i, axis=1),
        ops.flip(x),
        ops.roll(x, (1, -2), (0, 2)),
        ops.tile(x, (2, 1, 3)),
        ops.repeat(x, 2, 0),
        ops.repeat(x, [1, 0, 2, 3], 1),
        ops.ravel(x),
        ops.pad(x, ((0, 1), (2, 0), (1, 1)), constant_values=3),
        ops.pad(i, ((1, 0), (0, 2))),
        ops.pad(x, ((0, 0), (2, 3), (1, 1)), "reflect"),
        ops.tril(x, 1),
        ops.triu(x),
        ops.diagonal(x, 1, 1, 2),
        ops.trace(x, 0, 1, 2),
        ops.hstack([x, y]),
    ],
    "indexing": lambda x, y, i: [
        x[1:],
        x[-1],
        x[:-1, 1],
        x[:2, ..., None, 1::2],
        x[:, -9:3, 4:99],
        x[::2],
        ops.take(x, i, 2),
        ops.take(x, [2, -1], 1),
        ops.take(KERNEL, i, 1),
        ops.take_along_axis(x, i[..., None] % 6, 2),
        ops.slice(x, (0, 1, 2), (ops.shape(x)[0], 2, 3)),
        ops.slice_update(x, (0, 1, 2), y[:, :2, :3]),
    ],
    "from_sizes": lambda x, y, i: [
        ops.arange(ops.shape(x)[0]),
        ops.arange(1, ops.shape(x)[0] * 2, 2, "float32"),
        ops.ones((ops.shape(x)[0], 2)),
        ops.full(ops.shape(i), 2.5),
        ops.triu(ops.full(ops.shape(i), -np.inf), 1),
        ops.pad(x, ((0, 0), (1, 0), (0, 0)), constant_values=-np.inf),
        ops.zeros_like(x),
        ops.eye(ops.shape(x)[0], 4, 1),
        ops.tri(ops.shape(x)[0]),
        x / ops.sqrt(ops.cast(ops.shape(x)[0], "float32")),
        *ops.meshgrid(i[0], i[:, 0]),
    ],
    "products": lambda x, y, i: [
        x @ ops.swapaxes(y, 1, 2),
        x @ KERNEL[0],
        x @ KERNEL[0, :, 0],
        ops.dot(x, KERNEL),
        ops.einsum("bij,cik->jbck", x, y),
        ops.einsum("...j,ajk->...ka", x, KERNEL),
        ops.einsum("bij,bij,bi", x, y, x[..., 0]),
        ops.einsum("bij->ji", x),
        ops.tensordot(x, y, [[0, 2], [0, 2]]),
        ops.outer(x[0, 0], y[:, 0]),
        ops.dot_product_attention(
            x[..., None, :], y[..., None, :], y[..., None, :], is_causal=True
        ),
    ],
    "images_and_signals": lambda x, y, i: [
        ops.conv(x, KERNEL, 2, "same"),
        ops.average_pool(x, 3, 2, "same"),
        ops.image.rgb_to_grayscale(ops.reshape(x, (-1, 4, 2, 3))),
        ops.image.extract_patches(x[..., None], 2),
        ops.image.pad_images(x[..., None], 1, 2, 0, 1),
        ops.depth_to_space(ops.reshape(x, (-1, 1, 3, 8)), 2),
        ops.space_to_depth(x[..., None], 2),
        *ops.rfft(x, 8),
        *ops.stft(ops.reshape(x, (-1, 24)), 6, 3, 8),
    ],
    "scatters": lambda x, y, i: [
        ops.scatter(ops.reshape(i % 3, (-1, 2)), ops.reshape(x[:, :2], (-1, 6)), (3, 4, 6)),
        ops.scatter_update(x, [[0, 1], [1, 3]], y[0, :2]),
        ops.scatter_update(x[0], i[0, :, None] % 2, y[0], "max"),
        *named("segment_sum segment_max segment_prod", x[0], i[0], 5),
        ops.segment_min(x, i[:, 0] % 2, ops.shape(x)[0]),
    ],
    "statistics": lambda x, y, i: [
        ops.quantile(x, [0.1, 0.75], 1),
        ops.quantile(x, 0.3, (0, 2), "higher", keepdims=True),
        *named("nansum nanmean nanstd nanmax nanargmin nanmedian", ops.where(x < 0, np.nan, x), 1),
        ops.corrcoef(x[0]),
        ops.in_top_k(i[:, 0] % 6, x[:, 0], 3),
        ops.isin(i, i[0, :2]),
        ops.binary_crossentropy(ops.sigmoid(y), x, from_logits=True),
        ops.binary_crossentropy(ops.sigmoid(y), ops.sigmoid(x) * 0.9),
        ops.sparse_categorical_crossentropy(i % 6, x * x + 0.1),
    ],
    "transforms": lambda x, y, i: [
        *ops.fft2((x, y)),
        *ops.ifft2((x, y)),
        ops.irfft((x, y), 7),
        ops.cdist(x, y[:, :3]),
        ops.cross(x[..., :3], y[..., 3:]),
        ops.diag(x[:, 0, 0], -1),
        ops.unfold(x[:, None], 2, (1, 2), 1, 2),
        ops.image.hsv_to_rgb(ops.sigmoid(ops.reshape(x, (-1, 4, 2, 3)))),
        ops.image.rgb_to_hsv(ops.sigmoid(ops.reshape(x, (-1, 4, 2, 3)))),
        ops.image.map_coordinates(x[0], ops.stack([x, y]) * 3, 1, fill_value=2.0),
        ops.image.map_coordinates(x[0], ops.stack([x, y]) * 5, 0, "reflect"),
    ],
    "rare": lambda x, y, i: [
        *named("logaddexp2 copysign allclose", x, y),
        *named("nanprod nancumsum nancumprod nanmin nanargmax", ops.where(x < 0, np.nan, x), 1),
        *named("dstack column_stack", [i[0], i[1]]),
        *(part for parts in named("hsplit vsplit dsplit", x, [1]) for part in parts),
        *ops.unravel_index(i % 6, (2, 3)),
        *(ops.correlate(x[0, 0], y[0, :, 0], mode) for mode in ("valid", "same", "full")),
        ops.percentile(x, 40.0, 2),
        ops.ldexp(x, i[..., None]),
        ops.kron(x[0], y[:, 0]),
        ops.matrix_power(x[..., :4], 3),
        ops.trapezoid(x, y, axis=1),
        ops.psnr(x, y, 4.0),
    ],
    "control_flow": lambda x, y, i: [
        ops.associative_scan(lambda a, b: a * b, x, reverse=True, axis=2),
        ops.cond(ops.sum(x) > 0, lambda: x + 1, lambda: y * 2),
        ops.fori_loop(0, 3, lambda _, total: ops.tanh(total + x), y),
        *ops.scan(lambda total, row: (total + row, total * row), y[:, 0], ops.swapaxes(x, 0, 1)),
    ],
}


class Holder(keras.Model):
    """Keras cannot infer the output shapes of all groups, so they stand in no functional model."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def build(self, input_shape):
        pass

    def call(self, inputs):
        return self.function(*inputs)


SLOW = ("statistics", "rare")


@pytest.mark.parametrize(
    "group", [pytest.param(x, marks=[pytest.mark.slow] * (x in SLOW)) for x in GROUPS]
)
def test_operations(group):
    inputs = [keras.Input((4, 6)), keras.Input((4, 6)), keras.Input((4,), dtype="int32")]
    check(Holder(GROUPS[group]), [X, Y, IDS], [X[:2], Y[:2], IDS[:2]], shapes=inputs)


def test_operations_between_layers():
    x, ids = keras.Input((4, 6)), keras.Input((4,), dtype="int32")
    y = keras.layers.Dense(6)(ops.gelu(x) * ops.cast(ids[..., None] > 0, "float32"))
    outputs = {"b": ops.mean(ops.concatenate([x, y], 1), axis=-1), "a": 1 - y[:, 1:, 0]}
    check(keras.Model([x, ids], outputs), [X, IDS])


def test_only_the_branch_that_is_taken_is_checked():
    guarded = lambda x, i: ops.cond(i[0] < 9, lambda: ops.take(x, i, 1), lambda: x[:, :1])
    shapes = [(1, 4, 6), keras.Input(batch_shape=(1,), dtype="int32")]
    feeds = [[X[:1], np.array([i], "int32")] for i in (2, 9, 5)]
    run = runner(check(Holder(guarded), *feeds[:2], shapes=shapes).module)
    with pytest.raises(AssertionError, match="out of range"):
        run(*feeds[2])


def test_stateful_layer_in_a_branch_is_refused():
    layer = keras.layers.SimpleRNN(6, stateful=True)
    layer.build(X.shape)
    model = Holder(lambda x, y: ops.cond(ops.sum(y) > 0, lambda: layer(x), lambda: x[:, 0]))
    with pytest.raises(NotImplementedError, match="a stateful layer inside `cond`"):
        from_keras(model, [X.shape, Y.shape])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_least_integer_over_minus_one_wraps_around(dtype):
    x, constant = keras.Input((2, 4), dtype=dtype), np.array([-1, -1, -2, 3], dtype)
    a, b = x[:, 0], x[:, 1]
    compiled = tvm_keras_frontend.compile(
        keras.Model(x, [a // b, a % b, a // constant, a % constant])
    )
    top = np.array([[np.iinfo(dtype).min, 7, 7, -7]], dtype)
    results = compiled(np.stack([top, constant[None]], 1))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(results, [top // constant, top % constant] * 2)


def test_integer_division_by_zero_raises():
    x = keras.Input((2,), dtype="int32")
    run = runner(from_keras(keras.Model(x, 7 // x)))
    with pytest.raises(AssertionError, match="integer division by zero"):
        run(np.array([[3, 0]], "int32"))
