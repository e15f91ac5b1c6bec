import os

import h5py
import numpy as np
from absl.testing import parameterized

from keras.src import layers
from keras.src import models
from keras.src import testing
from keras.src.legacy.saving import legacy_h5_format


def get_model(members, name=None):
    inputs = outputs = layers.Input((3,))
    for member in members:
        outputs = member(outputs)
    return models.Model(inputs, outputs, name=name)


def get_dense_layers(names="abc", frozen="", widths=(3, 3, 3)):
    return [
        layers.Dense(width, name=name, trainable=name not in frozen)
        for name, width in zip(names, widths)
    ]


def get_nested_model(members):
    return get_model([get_model(members, "base")])


def get_values(members):
    return [value for member in members for value in member.get_weights()]


def save(test, model, weights_only=False):
    path = os.path.join(test.get_temp_dir(), "model.h5")
    if weights_only:
        with h5py.File(path, "w") as f:
            legacy_h5_format.save_weights_to_hdf5_group(f, model)
    else:
        legacy_h5_format.save_model_to_hdf5(model, path)
    return path


def assert_values(members, expected):
    np.testing.assert_equal(get_values(members), expected, "wrong values")


class NestedStateTest(testing.TestCase):
    def test_normalization(self):
        x = np.random.RandomState(0).uniform(5, 9, (8, 3)).astype("float32")
        normalization = layers.Normalization()
        model = get_nested_model([normalization])
        normalization.adapt(x)
        target = get_nested_model([layers.Normalization()])
        target.load_weights(save(self, model))
        expected = (x - x.mean(0)) / x.std(0)
        self.assertAllClose(target(x), expected, atol=1e-4, msg="wrong values")


class MismatchTest(testing.TestCase):
    @parameterized.parameters(False, True)
    def test_wrong_shape_changes_nothing(self, by_name):
        path = save(self, get_model(get_dense_layers()))
        members = get_dense_layers(widths=(3, 3, 5))
        target = get_model(members)
        before = get_values(members)
        with self.assertRaisesRegex(ValueError, "Shape mismatch"):
            target.load_weights(path, by_name=by_name)
        assert_values(members, before)


class NestedOrderTest(testing.TestCase):
    def check(self, saved, loaded, weights_only, by_name=False):
        path = save(self, get_nested_model(saved), weights_only)
        get_nested_model(loaded).load_weights(path, by_name=by_name)
        assert_values(loaded, get_values(saved))

    @parameterized.product(weights_only=(False, True), by_name=(False, True))
    def test_other_freezing(self, weights_only, by_name):
        saved, loaded = (get_dense_layers(frozen=name) for name in "ab")
        self.check(saved, loaded, weights_only, by_name)

    @parameterized.parameters(False, True)
    def test_other_names_and_shapes(self, weights_only):
        saved = get_dense_layers("abc", "a", (4, 5, 6))
        loaded = get_dense_layers("zyx", "", (4, 5, 6))
        self.check(saved, loaded, weights_only)

    def test_ambiguous_file_is_refused(self):
        # Either `y` or `z` may have been frozen along with `x`.
        saved = get_dense_layers("abc", "ab", (4, 4, 4))
        loaded = get_dense_layers("xyz", "", (4, 4, 4))
        path = save(self, get_nested_model(saved), weights_only=True)
        target = get_nested_model(loaded)
        before = get_values(loaded)
        with self.assertRaisesRegex(ValueError, "layers 'base/y', 'base/z'"):
            target.load_weights(path)
        assert_values(loaded, before)
