"""Reads files in which BatchNormalization has an unused gamma or beta.

keras-mxnet 2.2.4.3 gives the layer all four weights, whatever `scale` and
`center` say, and saves them. No other backend does.
"""

from __future__ import annotations

from collections.abc import Iterator
from collections.abc import Sequence
from typing import Any

from .. import backend as K
from . import weight_groups


def _normalizations(layer: Any) -> Iterator[Any]:
    if (
        hasattr(layer, "moving_mean")
        and hasattr(layer, "scale")
        and hasattr(layer, "center")
    ):
        yield layer
    for sublayer in weight_groups._sublayers(layer):
        yield from _normalizations(sublayer)


def in_layer_order(
    layer: Any, names: Sequence[Any], values: Sequence[Any], *args: Any
) -> Any:
    """`weight_groups.in_layer_order`, less the values of unused weights."""
    if len(values) > len(layer.weights):
        # Lend each layer the weights that it had, to match the file's list.
        lent = {}
        for norm in dict.fromkeys(_normalizations(layer)):
            places = {
                "gamma": norm._trainable_weights,
                "beta": norm._non_trainable_weights,
            }
            for role, weights in places.items():
                if getattr(norm, role, True) is None:
                    weight = K.zeros(K.int_shape(norm.moving_mean))
                    weight._name = norm.moving_mean.name.replace(
                        "moving_mean", role
                    )
                    weights.insert(0, weight)
                    lent[weight] = weights
        try:
            if lent and len(values) == len(layer.weights):
                ordered = weight_groups.in_layer_order(
                    layer, names, values, *args
                )
                return [
                    value
                    for w, value in zip(layer.weights, ordered)
                    if w not in lent
                ]
        finally:
            for weight, weights in lent.items():
                weights.remove(weight)
    return weight_groups.in_layer_order(layer, names, values, *args)
