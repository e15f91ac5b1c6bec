"""Sorting, scans and positions of extremes against NumPy."""

import keras
import numpy as np
import pytest
from tvm.relax import op

from tvm_keras_frontend import from_keras

from .kernel_tools import MACHINES, assert_close, kernels_of, module, normal, runner

pytestmark = [pytest.mark.patched_only, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
SPECIAL = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -3e38])


def with_ties(*shape):
    x = (2 * normal(*shape)).round()
    chosen = normal(*shape, seed=1) > 1
    x[chosen] = np.resize(SPECIAL, chosen.sum())
    return x


@pytest.mark.parametrize(("axis", "lanes"), [(1, "16_lanes"), (2, "8_lanes")])
def test_sorting_is_stable_and_puts_nan_last(axis, lanes):
    def sorts(x):
        return op.sort(x, axis), op.argsort(x, axis), op.argsort(x, axis, descending=True)

    run = runner(module(sorts, ("n", "h", "w")), MACHINES[lanes])
    for shape in (1, 1, 1), (1, 2, 3), (3, 16, 17), (2, 75, 33):
        x = with_ties(*shape)
        values, up, down = run(x)
        np.testing.assert_array_equal(values, np.sort(x, axis))
        np.testing.assert_array_equal(up, np.argsort(x, axis, kind="stable"))
        backwards = np.argsort(np.flip(x, axis), axis, kind="stable")
        np.testing.assert_array_equal(down, shape[axis] - 1 - np.flip(backwards, axis))


def test_one_long_line_is_sorted():
    x = normal(1, 5000)
    (values,) = runner(module(lambda x: op.sort(x, descending=True), x.shape))(x)
    np.testing.assert_array_equal(values, -np.sort(-x))


@pytest.mark.parametrize("lanes", ["8_lanes", "16_lanes"])
def test_scans(lanes):
    def scans(x):
        return [scan(x, axis) for scan in (op.cumsum, op.cumprod) for axis in (1, 2)]

    run = runner(module(scans, (2, "h", "w")), MACHINES[lanes])
    for shape in (2, 1, 1), (2, 9, 5), (2, 7, 83):
        x = 1 + normal(*shape) / 4
        x[1, shape[1] // 2, shape[2] // 2] = np.nan
        wide = x.astype("float64")
        expected = [scan(wide, axis) for scan in (np.cumsum, np.cumprod) for axis in (1, 2)]
        for actual, wanted in zip(run(x), expected, strict=True):
            assert_close(actual, wanted)


def test_first_extreme_or_nan():
    def positions(x):
        return [find(x, axis) for find in (op.argmax, op.argmin) for axis in (1, 2)]

    x = with_ties(3, 6, 21)
    expected = [find(x, axis) for find in (np.argmax, np.argmin) for axis in (1, 2)]
    for actual, wanted in zip(runner(module(positions, ("n", 6, 21)))(x), expected, strict=True):
        assert actual.dtype == "int64"
        np.testing.assert_array_equal(actual, wanted)


@pytest.mark.parametrize(("k", "lanes"), [(1, "8_lanes"), (5, "16_lanes"), (40, "4_lanes")])
def test_top_k_is_the_start_of_a_stable_sort(k, lanes):
    x = keras.Input((None,))
    mod = from_keras(keras.Model(x, keras.ops.top_k(x, k)[1]))
    assert "fused_top" in kernels_of(mod)
    run = runner(mod, MACHINES[lanes])
    rising, lowest = np.arange(99, dtype="float32")[None], np.full((1, 50), -np.inf, "float32")
    for x in with_ties(3, k), with_ties(2, 75), normal(4, 1001), rising, lowest:
        backwards = np.argsort(x[:, ::-1], kind="stable")
        np.testing.assert_array_equal(run(x), [x.shape[1] - 1 - backwards[:, ::-1][:, :k]])
