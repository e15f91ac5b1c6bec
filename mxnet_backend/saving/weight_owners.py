"""Sorts the weights in a file, and in a model, by the layer that owns them."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections import defaultdict
from collections.abc import Callable
from collections.abc import Iterator
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace
from typing import Any

from .weight_names import numbers
from .weight_names import stem
from .weight_names import without_counter


@dataclass(frozen=True)
class Weight:
    """A weight. `key` is its position in the file or its variable's `id`."""

    key: int
    name: str
    shape: tuple[int, ...]

    @property
    def scope(self) -> str:
        """`"dense"` for `"dense/kernel:0"`."""
        return self.name.rpartition("/")[0]

    @property
    def role(self) -> str:
        """`"kernel"` for `"dense/kernel:0"` and for `"dense/kernel1"`."""
        return stem(self.name.rpartition("/")[2].partition(":")[0])

    @property
    def is_statistic(self) -> bool:
        """Whether this is a `BatchNormalization` weight that never trains."""
        return self.role in ("moving_mean", "moving_variance")


@dataclass(frozen=True)
class LayerTree:
    """A layer, its own weights and its sublayers, whatever is frozen.

    In a graph, bit `j` of `upstream[i]` says that sublayer `j` feeds sublayer
    `i`, directly or not. Other sublayers count as running in a row.
    """

    name: str
    weights: Sequence[Weight] = ()
    layers: Sequence[LayerTree] = ()
    upstream: Sequence[int] = ()

    def walk(self) -> Iterator[LayerTree]:
        """Yields this layer and all those in it."""
        yield self
        for layer in self.layers:
            yield from layer.walk()

    def all_weights(self) -> list[Weight]:
        """Lists each weight once, in the order of the layers."""
        return list(dict.fromkeys(w for x in self.walk() for w in x.weights))


@dataclass(eq=False)
class Owner:
    """Weights that belong together, and the names that go with them.

    `scope` is what the weights' own names say. In a model it differs from
    `names`, those of the layers, and `path` has the index of the sublayer at
    each depth. It is empty for a shared layer, which has no one place.
    `upstream` has that sublayer's entry of `LayerTree.upstream` at each depth.
    """

    weights: list[Weight]
    names: list[str]
    path: tuple[int, ...] = ()
    label: str = ""
    scope: Sequence[str] = ()
    upstream: tuple[int, ...] = ()

    def feeds(self, other: Owner) -> bool:
        """Tells whether this layer has to run before the other."""
        for i, j, upstream in zip(self.path, other.path, other.upstream):
            if i != j:
                return i < j and bool(upstream >> i & 1)
        return False


# The model's layer for each saved layer.
Reading = dict[Owner, Owner]


def layer_tree(
    layer: Any,
    sublayers_of: Callable[[Any], Sequence[Any]],
    weights_of: Callable[[Any], Sequence[Weight]],
) -> LayerTree:
    """Describes a layer. `weights_of` includes the weights of sublayers."""
    sublayers = sublayers_of(layer)
    parts = [layer_tree(x, sublayers_of, weights_of) for x in sublayers]
    inner = {weight for part in parts for weight in part.all_weights()}
    weights = list(dict.fromkeys(weights_of(layer)))
    if not inner.issubset(weights):  # A custom layer hides some of them.
        return LayerTree(layer.name, weights)
    own = [weight for weight in weights if weight not in inner]
    return LayerTree(layer.name, own, parts, _upstream(layer, sublayers))


def _upstream(layer: Any, sublayers: Sequence[Any]) -> list[int]:
    depths = getattr(layer, "_nodes_by_depth", None)
    if not depths:
        return []
    bits = {id(sublayer): 1 << i for i, sublayer in enumerate(sublayers)}
    sources: dict[int, int] = defaultdict(int)  # Of tensors and of layers.
    for depth in sorted(depths, reverse=True):
        for node in depths[depth]:
            called = id(getattr(node, "outbound_layer", None) or node.operation)
            mask = bits.get(called, 0)
            for tensor in node.input_tensors:
                mask |= sources[id(tensor)]
            for key in (called, *map(id, node.output_tensors)):
                sources[key] |= mask
    return [sources[id(sublayer)] for sublayer in sublayers]


def saved_owners(weights: Sequence[Weight]) -> list[Owner]:
    """Groups saved weights by the scope in their names."""
    scopes = defaultdict(list)
    for weight in weights:
        scopes[weight.scope].append(weight)
    owners = []
    for scope, members in scopes.items():
        names = _words(scope)
        parts = _split(Owner(members, names, scope=names))
        # Namesakes with different sets of weights cannot be taken apart.
        if len({len(part.weights) for part in parts}) > 1:
            parts = singly(parts)
        owners += parts
    return owners


def model_owners(tree: LayerTree, named_as: LayerTree) -> list[Owner]:
    """Groups a model's weights by layer, under the names of `named_as`."""
    uses = Counter(w for layer in tree.walk() for w in layer.weights)
    renamed = [x.name for x in tree.walk()] != [x.name for x in named_as.walk()]
    seen: set[Weight] = set()
    owners = []

    def visit(layer: LayerTree, alias: LayerTree, parent: Owner) -> None:
        names = parent.names + _words(alias.name)
        label = f"{parent.label}/{layer.name}".lstrip("/")
        weights = [w for w in layer.weights if w not in seen]
        seen.update(weights)
        here = replace(parent, names=names, label=label)
        if weights:
            path = parent.path if uses[weights[0]] == 1 else ()
            scope = _words("" if renamed else weights[0].scope)
            owner = replace(here, weights=weights, path=path, scope=scope)
            owners.extend(_split(owner))
        for i, sublayer in enumerate(layer.layers):
            mask = layer.upstream[i] if layer.upstream else -1
            path, upstream = (*here.path, i), (*here.upstream, mask)
            place = replace(here, path=path, upstream=upstream)
            visit(sublayer, alias.layers[i], place)

    visit(tree, named_as, Owner([], []))
    return owners


def singly(owners: Sequence[Owner]) -> list[Owner]:
    """Makes each weight its own owner."""
    return [replace(o, weights=[w]) for o in owners for w in o.weights]


def without_repeats(saved: Sequence[Weight]) -> list[Weight]:
    """Drops the copies that Keras 2.2 writes of a shared layer's weights."""
    seen: set[str] = set()
    kept = []
    for weight in saved:
        if seen.isdisjoint((weight.name, without_counter(weight.name))):
            kept.append(weight)
            seen.add(weight.name)
    return kept


def with_saved_names(
    tree: LayerTree,
    config: LayerTree,
    saved: Sequence[Weight],
) -> LayerTree:
    """Names each layer after the one in its place in the saved config."""
    scopes = {name for weight in saved for name in weight.scope.split("/")}
    scopes |= {without_counter(name) for name in scopes}

    def has_weights(layer: LayerTree) -> bool:
        return any(scopes.issuperset(x.name.split("/")) for x in layer.walk())

    def rename(layer: LayerTree, old: LayerTree) -> LayerTree:
        layers = list(layer.layers)
        ours = [i for i, sub in enumerate(layers) if sub.all_weights()]
        theirs = [sub for sub in old.layers if has_weights(sub)]
        if len(ours) == len(theirs):
            for i, sublayer in zip(ours, theirs):
                layers[i] = rename(layers[i], sublayer)
        return LayerTree(old.name, layer.weights, layers)

    return rename(tree, config)


def saved_layers(model_config: str | bytes | None) -> dict[str, LayerTree]:
    """Maps names to layers, given a file's `model_config` if it has one."""
    if model_config is None:
        return {}
    return {x.name: x for x in _config_tree(json.loads(model_config)).layers}


def _config_tree(config: dict[str, Any]) -> LayerTree:
    """Reads the names and the nesting out of a serialized layer."""
    inner = config.get("config", {})
    if not isinstance(inner, dict):  # A `Sequential` before Keras 2.2.3.
        inner = {"layers": inner}
    sublayers = inner.get("layers", [inner.get("layer")])
    if not isinstance(sublayers, list):  # A custom layer's own argument.
        sublayers = []
    layers = [_config_tree(x) for x in sublayers if isinstance(x, dict)]
    if config.get("class_name") == "Bidirectional" and layers:
        name = re.sub("^forward_", "", layers[0].name)
        layers = [LayerTree(f"forward_{name}"), LayerTree(f"backward_{name}")]
    return LayerTree(str(config.get("name") or inner.get("name")), (), layers)


def _words(scope: str) -> list[str]:
    """Splits at slashes, and after the direction in a `Bidirectional`."""
    names = scope.split("/")
    split = (re.split("^(forward|backward)_", name) for name in names)
    return [part for parts in split for part in parts if part]


def _split(owner: Owner) -> list[Owner]:
    """Splits an owner so that no part has two weights in one role."""
    count: Counter[str] = Counter()
    turn = {}
    for weight in sorted(owner.weights, key=lambda w: numbers(w.name)):
        turn[weight] = count[weight.role]
        count[weight.role] += 1
    total = max(count.values())
    if total == 1:
        return [owner]
    names = ([*owner.names, f"#{i}"] for i in range(total))
    parts = [replace(owner, weights=[], names=each) for each in names]
    for weight in owner.weights:
        parts[turn[weight]].weights.append(weight)
    return parts
