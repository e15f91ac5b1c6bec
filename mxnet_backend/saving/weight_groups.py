"""Applies `weight_order` to the layers of Keras 2.2."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..backend import int_shape
from .weight_order import SavedFile
from .weight_owners import LayerTree
from .weight_owners import Weight
from .weight_owners import layer_tree


def weight_ranks(layer: Any) -> list[bytes]:
    """Gives each of `layer.weights` a place that does not depend on freezing.

    Saved beside the weights, this lets a reader place them under any names.
    It is empty for a plain layer, which has only one order.
    """
    tree = _tree(layer)
    if not tree.layers:
        return []
    rank = {weight.key: i for i, weight in enumerate(tree.all_weights())}
    return [b"%d" % rank[id(weight)] for weight in layer.weights]


def in_layer_order(
    layer: Any,
    names: Sequence[str | bytes],
    values: Sequence[Any],
    ranks: Sequence[str | bytes],
    saved_file: SavedFile | None = None,
    layer_name: str = "",
) -> list[Any]:
    """Puts a layer's saved values in the order of `layer.weights`.

    A list of the wrong length comes back as it is, for the caller to convert
    from an older format or to report.

    # Raises
        ValueError: if the file can be read in more than one way.
    """
    if len(ranks) == len(values) > 0:
        by_rank = dict(zip(map(int, ranks), values))
        wanted = [int(rank) for rank in weight_ranks(layer)]
        if by_rank.keys() == set(wanted):
            return [by_rank[rank] for rank in wanted]
    saved = [
        Weight(
            i, name.decode() if isinstance(name, bytes) else name, value.shape
        )
        for i, (name, value) in enumerate(zip(names, values))
    ]
    order = (saved_file or SavedFile()).match(
        layer_name, _tree(layer), list(map(id, layer.weights)), saved
    )
    return list(values) if order is None else [values[i] for i in order]


def _tree(layer: Any) -> LayerTree:
    return layer_tree(layer, _sublayers, _weights)


def _weights(layer: Any) -> list[Weight]:
    # Stacked cells share their RNN's scope, so they count as one layer, in
    # their own order.
    cells = getattr(getattr(layer, "cell", None), "cells", ())
    weights = [
        w for cell in cells for w in getattr(cell, "weights", ())
    ] + layer.weights
    return [Weight(id(w), str(w.name), tuple(int_shape(w))) for w in weights]


def _sublayers(layer: Any) -> list[Any]:
    if hasattr(layer, "forward_layer"):
        return [layer.forward_layer, layer.backward_layer]
    layers = getattr(layer, "layers", None)
    if not isinstance(layers, (list, tuple)):
        layers = [getattr(layer, "layer", None)]
    return [sublayer for sublayer in layers if hasattr(sublayer, "weights")]
