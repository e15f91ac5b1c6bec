"""Branches that meet after a reshape, which FuseOps joined to the product before them."""

import pytest
from keras import layers as L

from .harness import check, make

PRODUCTS = {
    "dense": ((2, 4), lambda: L.Dense(4), lambda: L.RepeatVector(3)),
    "transposed": ((2, 5, 6, 4), lambda: L.Conv2DTranspose(4, 3, padding="same"), L.Flatten),
    "conv3d": ((2, 3, 5, 6, 4), lambda: L.Conv3D(4, 3, padding="same"), L.Flatten),
}


@pytest.mark.patched_only
@pytest.mark.parametrize("name", PRODUCTS)
def test_branch_joins_a_product_before_a_reshape(name):
    shape, product, reshape = PRODUCTS[name]

    def wire(x, other):
        shared = L.Activation("tanh")(other)
        left = reshape()(L.Activation("sigmoid")(shared))
        right = reshape()(L.BatchNormalization()(L.Add()([shared, product()(x)])))
        return L.Flatten()(L.Multiply()([left, right]))

    check(*make(wire, shape, shape))


def test_two_elu_branches_share_a_constant():
    branch = lambda x: L.Reshape((2, 3))(L.Dense(6, activation="elu")(x))
    check(*make(lambda x: L.Subtract()([branch(x), branch(x)]), (1, 4)), layouts=["NHWC"])
