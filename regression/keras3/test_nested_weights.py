"""`load_weights("x.h5")` into a nested model that is frozen differently."""

import keras
import pytest
from keras import layers

from ..nested_models import assert_refused, assert_values, chain, convs, randomise, values_of
from .stored import VERSIONS, save


def check(tmp_path, saved, target, version, **options):
    model, target = chain([saved]), chain([target])
    expected = randomise(model)
    target.load_weights(save(model, tmp_path, version), **options)
    assert_values(target, expected)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("by_name", [False, True], ids=["in_order", "by_name"])
@pytest.mark.parametrize("saved, loaded", [("a", ""), ("", "b")])
def test_other_freezing(tmp_path, saved, loaded, by_name, version):
    check(tmp_path, convs(frozen=saved), convs(frozen=loaded), version, by_name=by_name)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("names", ["abc", "zyx"])
def test_other_freezing_and_shapes(tmp_path, names, version):
    check(tmp_path, convs("abc", "a", (4, 5, 6)), convs(names, "", (4, 5, 6)), version)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    "saved, loaded",
    [
        (("abc", "b"), ("zyx", "y")),
        (("abc", ""), ("cba", "")),
        ((["c_1", "c_2", "c_3"], ["c_1"]), (["c_2", "c_3", "c_4"], ["c_2"])),
    ],
    ids=["unrelated", "reversed", "overlapping"],
)
def test_other_names_with_the_same_freezing(tmp_path, saved, loaded, version):
    check(tmp_path, convs(*saved), convs(*loaded), version)


@pytest.mark.parametrize("version", ["2.2", "2.15"])
def test_ambiguous_file_is_refused(tmp_path, version):
    """Either `y` or `z` may have been frozen along with `x`."""
    model = chain([layers.Conv2D(3, 1), convs("abc", "ab", (4, 4, 4))])
    target = chain([layers.Conv2D(3, 1), convs("xyz", "", (4, 4, 4))])
    path = save(model, tmp_path, version)
    assert_refused(target, path, "ambiguous for layers 'base_x/y', 'base_x/z'")


@pytest.mark.patched_only
@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
def test_other_freezing_of_one_model_casts_doubt_on_the_next(tmp_path, order):
    def build(names, frozen):
        return chain([convs("def", frozen, (4, 5, 3)), convs(names, frozen)][::order])

    path = save(build(["stem", "body", "top"], ["d", "stem"]), tmp_path, "2.15")
    assert_refused(build("xyz", ""), path, "ambiguous for layers 'base_x/y', 'base_x/z'")
    model = build(["c_1", "c_2", "c_3"], "d")
    expected, target = randomise(model), build("xyz", "")
    target.load_weights(save(model, tmp_path, "2.15"))
    assert_values(target, expected)


@pytest.mark.parametrize(
    "saved, loaded",
    [(["conv_q", "conv_k"], ["fc1", "fc2"]), (["conv_1", "conv_2"], ["up4", "up3"])],
    ids=["initials", "decoder"],
)
def test_names_that_are_no_count_load(tmp_path, saved, loaded):
    check(tmp_path, convs(saved), convs(loaded), "2.15")


def test_load_model_of_frozen_batch_norm(tmp_path):
    base = chain([layers.BatchNormalization(), layers.Conv2D(3, 1), layers.BatchNormalization()])
    base.layers[1].trainable = False
    model = chain([chain([base, layers.Conv2D(3, 1)])])
    expected = randomise(model)
    assert_values(keras.models.load_model(save(model, tmp_path, "3"), compile=False), expected)


@pytest.mark.patched_only
@pytest.mark.parametrize("version", VERSIONS)
def test_skip_mismatch_with_a_new_head(tmp_path, version):
    model, target = chain([convs(frozen="a")]), chain([convs(widths=(3, 3, 5))])
    expected = [*randomise(model)[:2], values_of(target)[2]]
    with pytest.warns(UserWarning, match="Skipping"):
        target.load_weights(save(model, tmp_path, version), skip_mismatch=True)
    assert_values(target, expected)


class Block(layers.Layer):
    """A custom layer with weights of its own and of sublayers, none of them named."""

    def build(self, shape):
        self.scale, self.shift = self.add_weight((3,)), self.add_weight((3,))
        self.first, self.second = layers.Dense(3), layers.Dense(3)
        self.attention = layers.MultiHeadAttention(1, 3)

    def call(self, x):
        x = self.second(self.first(x * self.scale + self.shift))
        return self.attention(x, x)


@pytest.mark.patched_only
def test_custom_layer_and_single_frozen_variables(tmp_path):
    model, target = (chain([Block(), Block()], (2, 3)) for _ in range(2))
    model.layers[1].first.trainable = False
    model.layers[1].scale.trainable = False
    model.layers[2].second.kernel.trainable = False
    target.layers[2].attention.query_dense.trainable = False
    expected = randomise(model)
    target.load_weights(save(model, tmp_path, "3"))
    assert_values(target, expected)


@pytest.mark.patched_only
@pytest.mark.parametrize("saved", ["abc", ["dense_1", "dense_2", "dense_3"]], ids=["abc", "123"])
@pytest.mark.parametrize("loaded", ["xyz", ["fc1", "fc2", "fc3"]], ids=["xyz", "123"])
def test_names_that_count_against_the_order_are_refused(tmp_path, saved, loaded):
    """All shapes fit as they stand, but the saved names run second, third, first."""
    path = save(chain([convs(saved, saved[:1])]), tmp_path, "2.15")
    assert_refused(chain([convs(loaded)]), path, "ambiguous for layers")


@pytest.mark.patched_only
def test_numbers_out_of_order_in_a_row_are_refused(tmp_path):
    path = save(chain([convs(["c_1", "c_2", "c_3"], ["c_1"])]), tmp_path, "2.15")
    assert_refused(chain([convs(["stem", "body", "top"])]), path, "ambiguous for layers")


def branched(names, frozen=()):
    left, deep, right = (layers.Conv2D(3, 1, name=n, trainable=n not in frozen) for n in names)
    inputs = layers.Input((4, 4, 3))
    return keras.Model(inputs, layers.add([left(inputs), right(deep(inputs))]))


def test_numbers_out_of_order_in_branches_load(tmp_path):
    check(tmp_path, branched(["c_1", "c_2", "c_3"]), branched(["skip", "body", "top"]), "2.15")


@pytest.mark.patched_only
def test_numbers_against_the_flow_of_a_branch_are_refused(tmp_path):
    """By position `top` would get `c_2`, and `body`, which feeds it, `c_3`."""
    path = save(chain([branched(["c_2", "c_1", "c_3"])]), tmp_path, "2.15")
    target = chain([branched(["skip", "body", "top"], frozen=["body"])])
    assert_refused(target, path, r"/skip', .*/top', .*/body'. By position .* 'c_1', 'c_2', 'c_3'")


@pytest.mark.parametrize("loaded", [["stem", "body", "top"], ["fc1", "fc2", "fc3"]], ids=str)
@pytest.mark.parametrize(
    "saved, widths",
    [(["c_3", "c_2", "c_1"], (3, 3, 3)), (["c_3", "c_2", "c_1"], (3, 3, 5))],
    ids=["reversed", "head_first"],
)
def test_numbers_that_no_freezing_puts_in_order_load(tmp_path, saved, widths, loaded):
    check(tmp_path, convs(saved, "", widths), convs(loaded, "", widths), "2.15")


def test_statistics_show_that_the_freezing_agrees(tmp_path):
    """`c_2` follows a moving mean, so it was frozen, and so was `c_1`: nothing has moved."""

    def build(*names):
        members = [layers.Conv2D(3, 1, name=name, trainable=False) for name in names]
        return chain([layers.BatchNormalization(trainable=False), *members])

    check(tmp_path, build("c_2", "c_1"), build("body", "top"), "2.15")
