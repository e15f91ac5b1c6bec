"""Large samples go through a run of kernels a few at a time, with the results of a whole batch."""

import numpy as np
import pytest
from tvm import relax
from tvm.relax import op

from tvm_keras_frontend.relax.kernels import Machine

from .kernel_tools import assert_close, convolve, kernels_of, module, normal, runner, softmax

pytestmark = pytest.mark.patched_only
TINY_CACHE = Machine(8, 16, l2=4096)
FILTERS, MATRIX = normal(3, 3, 5, 12), normal(12, 12)


def emit(x):
    return relax.BlockBuilder.current().emit(x)


def convolution(x):
    layouts = {"data_layout": "NHWC", "kernel_layout": "HWIO"}
    return emit(op.nn.conv2d(x, relax.const(FILTERS), padding=1, **layouts))


def gated(y):
    gate = op.sigmoid(op.matmul(op.mean(y, [1, 2]), relax.const(MATRIX)))
    return op.concat([y * op.expand_dims(gate, [1, 2]), y], 3)


def attention(y):
    scores = op.nn.softmax(op.matmul(y, op.permute_dims(y, [0, 1, 3, 2])) * relax.const(0.01))
    return op.matmul(scores, y)


APART = {
    "gate": (
        gated,
        lambda y: np.concatenate([y / (1 + np.exp(-y.mean((1, 2), keepdims=True) @ MATRIX)), y], 3),
    ),
    "attention": (attention, lambda y: softmax(y @ y.swapaxes(2, 3) * 0.01) @ y),
    "moves": (
        lambda y: op.nn.pad(
            op.take(y, relax.const([7, 0, 1, 2, 3], "int64"), 2), [0, 0, 1, 2, 0, 0, 0, 0]
        ),
        lambda y: np.pad(y[:, :, [7, 0, 1, 2, 3]], [(0, 0), (1, 2), (0, 0), (0, 0)]),
    ),
}
POSITIONS = normal(4, 1, 1, 12)
MIXING = {
    "mean": (lambda y: y - op.mean(y, 0), lambda y: y - y.mean(0)),
    "softmax": (lambda y: op.nn.softmax(y, 0), lambda y: softmax(y, 0)),
    "flip": (lambda y: op.flip(y, 0) + y, lambda y: y[::-1] + y),
    "scan": (lambda y: op.cumsum(y, 0), lambda y: y.cumsum(0)),
    "concat": (lambda y: op.concat([y, y * y], 0), lambda y: np.concatenate([y, y * y])),
    "take": (
        lambda y: op.take(y, relax.const([1, 0, 3, 3], "int64"), 0),
        lambda y: y[[1, 0, 3, 3]],
    ),
    "pad": (
        lambda y: op.nn.pad(y, [4, 0, 0, 0, 0, 0, 0, 0]),
        lambda y: np.concatenate([0 * y, y]),
    ),
    "swap": (lambda y: op.permute_dims(y, [1, 0, 2, 3]), lambda y: y.swapaxes(0, 1)),
    "own_constant": (
        lambda y: op.nn.softmax(y) * relax.const(POSITIONS),
        lambda y: softmax(y) * POSITIONS,
    ),
    "pairs": (
        lambda y: op.matmul(flat := emit(op.reshape(y, [256, 12])), op.permute_dims(flat)),
        lambda y: y.reshape(256, 12) @ y.reshape(256, 12).T,
    ),
    "over_rows": (
        lambda y: op.matmul(op.permute_dims(op.reshape(y, [12, 256])), relax.const(MATRIX)),
        lambda y: y.reshape(12, 256).T @ MATRIX,
    ),
}


def network(build):
    def both(x):
        y = convolution(x)
        return build(y), y

    return both


def check(run, reference, batch):
    x = normal(batch, 8, 8, 5) / 4
    y = convolve(x, FILTERS, (1, 1), (1, 1), (1, 1, 1, 1))
    for actual, expected in zip(run(x), (reference(y), y), strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize(
    ("name", "batch", "l2"), [("gate", "n", 4096), ("attention", "n", 20000), ("moves", 7, 16000)]
)
def test_a_run_of_kernels_is_one_loop_over_the_samples(name, batch, l2):
    machine = Machine(8, 16, l2=l2)
    build, reference = APART[name]
    mod = module(network(build), (batch, 8, 8, 5))
    assert list(kernels_of(mod, machine)) == ["in_turns"]
    run = runner(mod, machine)
    for size in (1, 2, 11) if batch == "n" else (batch,):
        check(run, reference, size)


@pytest.mark.parametrize("name", MIXING)
def test_operators_that_mix_the_samples_see_them_all(name):
    build, reference = MIXING[name]
    check(runner(module(network(build), (4, 8, 8, 5)), TINY_CACHE), reference, 4)


def test_small_samples_stay_together():
    assert "in_turns" not in kernels_of(module(network(gated), ("n", 8, 8, 5)))
