"""Fourier transforms that are long enough to take two stages."""

import numpy as np
import pytest

from tvm_keras_frontend import from_keras

from ..keras_models import assert_matches
from .recurrent_tools import sequence
from .running import keras, runner


@pytest.mark.parametrize(("given", "length"), [(256, 256), (200, 315), (230, 200), (211, 211)])
def test_rfft(given, length):
    x = keras.Input((None, given))
    run = runner(from_keras(keras.Model(x, keras.ops.rfft(x, length))))
    signal = sequence(2, 3, given)
    expected = np.fft.rfft(signal.astype("float64"), length)
    assert_matches(run(signal), [expected.real, expected.imag], 0, 1e-6 * abs(expected).max())
