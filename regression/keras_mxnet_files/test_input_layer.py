"""A `Sequential` whose input shape comes from an `InputLayer`."""

import pickle

import numpy as np
import pytest
from keras import layers
from keras.models import Sequential, clone_model, load_model

from ..nested_models import assert_values, chain, randomise


def stack():
    return Sequential([layers.InputLayer((3,)), layers.Dense(4), layers.Dense(2)])


@pytest.mark.parametrize("nested", [False, True], ids=["alone", "nested"])
def test_saved_model_loads(tmp_path, nested):
    model = chain([stack()], (3,)) if nested else stack()
    x = expected = np.random.RandomState(0).rand(5, 3).astype("float32")
    for kernel, bias in randomise(model):
        expected = expected @ kernel + bias
    model.save(str(tmp_path / "model.h5"))
    loaded = load_model(str(tmp_path / "model.h5"), compile=False)
    loaded.compile("sgd", "mse")
    np.testing.assert_allclose(loaded.predict(x), expected, rtol=1e-5)


def test_clone_is_built():
    assert len(clone_model(stack()).weights) == 4, "the clone has no weights"


@pytest.mark.patched_only
def test_pickle():
    model = stack()
    expected = randomise(model)
    assert_values(pickle.loads(pickle.dumps(model)), expected)


def test_config_of_other_stacks_has_no_input_layer():
    config = Sequential([layers.Dense(2, input_shape=(3,))]).get_config()
    assert [layer["class_name"] for layer in config["layers"]] == ["Dense"]
