"""Slices, which kernels read in place, in seeded random compositions."""

import numpy as np
import pytest
from tvm import relax
from tvm.relax import op

from .kernel_tools import assert_close, kernels_of, module, normal, runner

pytestmark = pytest.mark.patched_only


def emit(expr):
    return relax.BlockBuilder.current().emit(expr)


def random_step(rng, x, y):
    """Do the same to a Relax tensor and to an array. The first axis keeps its size."""
    axis = int(rng.integers(1, y.ndim))
    size, before = y.shape[axis], (slice(None),) * axis
    match rng.integers(8):
        case 0 | 1:
            start, step = int(rng.integers((size + 2) // 3)), int(rng.integers(1, 3))
            part = op.strided_slice(x, [axis], [start], [size], [step])
            return part, y[(*before, slice(start, size, step))]
        case 2:
            axis = int(rng.integers(y.ndim))
            return op.tanh(x) - op.flip(x, axis), np.tanh(y) - np.flip(y, axis)
        case 3:
            order = [0, *(1 + rng.permutation(y.ndim - 1)).tolist()]
            return op.permute_dims(x, order), y.transpose(order)
        case 4:
            widths = [(0, 0)] * axis + [(2, 1)] + [(0, 0)] * (y.ndim - 1 - axis)
            return op.nn.pad(x, np.ravel(widths).tolist()), np.pad(y, widths)
        case 5:
            last = op.strided_slice(x, [axis], [size - 1], [size])
            return x * last, y * y[(*before, slice(size - 1, size))]
        case 6:
            return op.flip(op.expand_dims(x, axis), axis + 1), np.flip(y, axis)[(*before, None)]
        case _:
            return op.concat([x, op.flip(x, axis)], axis), np.append(y, np.flip(y, axis), axis)


@pytest.mark.parametrize(("seed", "batch"), [(0, 3), (1, "n")])
def test_random_compositions(seed, batch):
    array, rng, expected = normal(3, 5, 9, 20), np.random.default_rng(seed), []

    def chains(first):
        results = []
        for _ in range(8):
            x, y = first, array
            for _ in range(5):
                x, y = random_step(rng, x, y)
                x = emit(x)
            results.append(x)
            expected.append(y)
        return results

    run = runner(module(chains, (batch, *array.shape[1:])))
    for actual, wanted in zip(run(array), expected, strict=True):
        assert_close(actual, wanted)


def test_gates_and_cropping_need_no_copy():
    def gated(x):
        halves = [op.strided_slice(x, [2], [start], [start + 10]) for start in (0, 10)]
        return halves[0] * op.sigmoid(halves[1])

    def cropped(x):
        return op.nn.pad(op.strided_slice(x, [1], [1], [4]), [0, 0, 2, 2, 0, 0])

    x = normal(2, 5, 20)
    references = x[..., :10] / (1 + np.exp(-x[..., 10:])), np.pad(x[:, 1:4], [[0], [2], [0]])
    for build, expected in zip((gated, cropped), references, strict=True):
        mod = module(build, ("n", 5, 20))
        assert len(kernels_of(mod)) == 1
        assert_close(runner(mod)(x)[0], expected)
