"""The kernels in double precision, where a single float32 on the way would show."""

import keras
import numpy as np
import pytest
from keras import layers as L
from tvm import relax
from tvm.relax import op

from tvm_keras_frontend import from_keras

from .elementwise_table import FUNCTIONS
from .kernel_tools import (
    MACHINES,
    assert_close,
    convolve,
    kernels_of,
    module,
    runner,
    softmax,
    standardise,
    taps,
)
from .recurrent_tools import check_compiled

pytestmark = [pytest.mark.patched_only, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def doubles(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def constant(value):
    return relax.const(value, "float64")


@pytest.fixture(scope="module")
def elementwise():
    special = [np.nan, np.inf, -np.inf, 1e300, -1e300, 1e12, 0, 1, 1e4, -1e4, 709.7, -700, 1e-310]
    x = np.concatenate([special, np.linspace(-40, 40, 4001), np.geomspace(1e-300, 1, 601)])
    builds = [build for build, _ in FUNCTIONS.values()]
    run = runner(module(lambda x: [build(x) for build in builds], (("n",), "float64")))
    return x, dict(zip(FUNCTIONS, run(x), strict=True))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_elementwise_function(name, elementwise):
    x, results = elementwise
    floor = 1e-14 if "gelu" in name else 1e-307
    np.testing.assert_allclose(results[name], FUNCTIONS[name][1](x), rtol=4e-15, atol=floor)


KERNEL, DEPTHWISE, MATRIX, SCALE = (
    doubles(3, 3, 19, 21),
    doubles(3, 3, 1, 19),
    doubles(19, 37),
    doubles(19),
)
SAME = {"padding": (1, 1, 1, 1), "data_layout": "NHWC", "kernel_layout": "HWIO"}
ONES = (1, 1), (1, 1)
OPERATORS = {
    "dense": (
        lambda x: (op.matmul(x, constant(MATRIX)) + constant(0.1)) * constant(1 / 3),
        lambda x: (x @ MATRIX + 0.1) / 3,
    ),
    "product": (
        lambda x: op.matmul(x, op.permute_dims(x, [0, 1, 3, 2])),
        lambda x: x @ x.swapaxes(2, 3),
    ),
    "convolution": (
        lambda x: op.nn.conv2d(x, constant(KERNEL), **SAME),
        lambda x: convolve(x, KERNEL, *ONES, SAME["padding"]),
    ),
    "depthwise": (
        lambda x: op.nn.conv2d(x, constant(DEPTHWISE), groups=19, **SAME),
        lambda x: convolve(x, DEPTHWISE, *ONES, SAME["padding"], 19),
    ),
    "average": (
        lambda x: op.nn.avg_pool2d(x, (3, 3), padding=1, layout="NHWC"),
        lambda x: np.nanmean([seen for _, seen in taps(x, (3, 3), *ONES, [1] * 4, np.nan)], 0),
    ),
    "largest": (
        lambda x: op.nn.max_pool2d(x, (2, 2), layout="NHWC"),
        lambda x: np.max([seen for _, seen in taps(x, (2, 2), *ONES, [0] * 4)], 0),
    ),
    "softmax": (op.nn.softmax, softmax),
    "softmax_across": (lambda x: op.nn.log_softmax(x, 1), lambda x: np.log(softmax(x, 1))),
    "norm": (
        lambda x: op.nn.layer_norm(x, constant(SCALE), constant(SCALE), [-1], 1e-3),
        lambda x: standardise(x, -1) * SCALE + SCALE,
    ),
    "deviation": (lambda x: op.std(x, [1, 2]), lambda x: x.std((1, 2))),
    "sums": (lambda x: op.cumsum(x, 3) + op.cumsum(x, 1), lambda x: x.cumsum(3) + x.cumsum(1)),
    "argmax": (lambda x: op.argmax(x * constant(1e-9) + constant(1.0), 3), lambda x: x.argmax(3)),
    "transpose": (lambda x: op.permute_dims(x, [0, 3, 1, 2]), lambda x: x.transpose(0, 3, 1, 2)),
    "pad": (
        lambda x: op.nn.pad(x, [0, 0, 1, 2, 0, 0, 3, 0], pad_value=0.1),
        lambda x: np.pad(x, [(0, 0), (1, 2), (0, 0), (3, 0)], constant_values=0.1),
    ),
}


@pytest.mark.parametrize(("lanes", "rows"), [("8_lanes", 9), ("16_lanes", "h")])
def test_products_windows_and_reductions(lanes, rows):
    builds = [build for build, _ in OPERATORS.values()]
    mod = module(lambda x: [build(x) for build in builds], ((2, rows, 11, 19), "float64"))
    assert all(name.startswith("fused_") for name in kernels_of(mod))
    x = doubles(2, 9, 11, 19)
    for (_, expected), actual in zip(
        OPERATORS.values(), runner(mod, MACHINES[lanes])(x), strict=True
    ):
        assert_close(actual, expected(x), 1e-14)


def test_recurrent_layers_use_the_kernel():
    x = keras.Input((None, 5), dtype="float64")
    y = L.LSTM(21, return_sequences=True, dtype="float64")(x)
    model = keras.Model(x, L.GRU(9, reset_after=False, dtype="float64")(y))
    assert sorted(kernels_of(from_keras(model))) == ["gru1", "lstm1"]
    check_compiled(model, [doubles(1, 30, 5)], [doubles(7, 4, 5)], rtol=1e-13, atol=1e-14)
