"""The Fourier transforms of `keras.ops`, through the FFT kernel."""

import keras
import numpy as np
import pytest

from tvm_keras_frontend import from_keras

from .kernel_tools import MACHINES, assert_close, kernels_of, normal, runner

pytestmark = pytest.mark.patched_only


def transform(function, *shape, dtype="float32"):
    x = keras.Input(shape, dtype=dtype)
    return from_keras(keras.Model(x, list(keras.tree.flatten(function(x)))))


@pytest.mark.parametrize(
    ("length", "lanes"), [(64, "16_lanes"), (400, "8_lanes"), (252, "4_lanes"), (2048, "16_lanes")]
)
def test_rfft_of_each_radix_keeps_its_lines_apart(length, lanes):
    mod = transform(keras.ops.rfft, length)
    assert "fused_fourier" in kernels_of(mod)
    run = runner(mod, MACHINES[lanes])
    for batch in 2, 37:
        x = normal(batch, length)
        x[0, 5], x[1] = np.nan, 1e-9 * x[1]
        expected = np.fft.rfft(x.astype("float64"))
        real, imaginary = run(x)
        assert np.isnan(real[0]).all()
        for line in range(1, batch):
            assert_close(real[line] + 1j * imaginary[line], expected[line], 1e-6)


@pytest.mark.parametrize("length", [7, 96, 104, 75])
def test_complex_and_inverse_transforms(length):
    def transforms(x):
        parts = x[:, 0], x[:, 1]
        return (
            keras.ops.fft(parts),
            keras.ops.irfft(parts, length),
            keras.ops.irfft(parts, 3 * length),
        )

    x = normal(3, 2, length)
    z = x[:, 0] + 1j * x[:, 1].astype("float64")
    spectrum = np.fft.fft(z)
    expected = spectrum.real, spectrum.imag, np.fft.irfft(z, length), np.fft.irfft(z, 3 * length)
    for actual, wanted in zip(runner(transform(transforms, 2, length))(x), expected, strict=True):
        assert_close(actual, wanted, 2e-6)


def test_float64():
    x = np.random.default_rng(0).standard_normal((9, 120))
    real, imaginary = runner(transform(keras.ops.rfft, 120, dtype="float64"))(x)
    assert_close(real + 1j * imaginary, np.fft.rfft(x), 2e-15)
