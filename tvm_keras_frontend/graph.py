"""Read a Keras 2.15, tf_keras or Keras 3 model as a flat list of layer calls.

Keras has no public way to list the calls that make up a model, so this module reads its private
attributes. It imports neither Keras nor TVM.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_KERAS_PACKAGES = ("keras.", "tf_keras.", "tensorflow.python.keras.")

# A subclass may override these and still compute what its parent does.
_BOOKKEEPING = frozenset(
    [
        "__init__",
        "__new__",
        "__repr__",
        "__str__",
        "__setattr__",
        "__dir__",
        "build",
        "build_from_config",
        "compute_output_shape",
        "compute_output_spec",
        "from_config",
        "get_build_config",
        "get_config",
        "get_prunable_weights",
        "load_own_variables",
        "save_own_variables",
    ]
)


@dataclass(frozen=True, eq=False)
class Tensor:
    """An edge of the graph, compared by identity.

    `shape` is what Keras recorded when the model was built: a nested model can be called on other
    sizes, so take shapes from the values being converted.
    """

    name: str
    shape: tuple[int | None, ...] | None
    dtype: str


@dataclass(frozen=True, eq=False)
class Call:
    """One application of a layer, or of a `keras.ops` operation.

    Where a nested model begins there is a call of its `InputLayer`, which stands for what Keras
    does there: cast to `outputs[0].dtype`, add or drop a last axis of size 1 to reach the rank of
    `outputs[0].shape`, and keep the mask unless `kwargs["mask"]` gives another or None.
    """

    layer: Any
    name: str  # with the models around it: "tower/dense_1"
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: tuple[Tensor, ...]
    training: bool = False  # the model fixes training=True, here or on a model around this call


@dataclass(frozen=True)
class Graph:
    """A model's calls, in the order in which Keras runs them."""

    inputs: tuple[Tensor, ...]
    calls: tuple[Call, ...]
    outputs: Any  # a Tensor, or the model's lists, tuples and dicts of them
    input_structure: Any  # `inputs` as the model nests them

    def run(
        self, inputs: Sequence[Any], apply: Callable[[Call, tuple[Any, ...], dict[str, Any]], Any]
    ) -> Any:
        """Compute the outputs, where `apply(call, args, kwargs)` gives the results of a call."""
        values = dict(zip(self.inputs, inputs, strict=True))

        def look_up(leaf: Any) -> Any:
            return values[leaf] if isinstance(leaf, Tensor) else leaf

        for call in self.calls:
            results = apply(call, *map_structure(look_up, (call.args, call.kwargs)))
            values.update(zip(call.outputs, flatten(results), strict=True))
        return map_structure(look_up, self.outputs)


def flatten(structure: Any) -> list[Any]:
    """The leaves of nested lists, tuples and dicts, with a dict's in the order of its keys."""
    if isinstance(structure, Mapping):
        structure = [structure[key] for key in sorted(structure)]
    if isinstance(structure, (list, tuple)):
        return [leaf for item in structure for leaf in flatten(item)]
    return [structure]


def map_structure(function: Callable[[Any], Any], structure: Any) -> Any:
    """Apply `function` to each leaf, in the order of `flatten`, and keep the nesting."""
    if isinstance(structure, Mapping):
        mapped = {key: map_structure(function, structure[key]) for key in sorted(structure)}
        return {key: mapped[key] for key in structure}
    if isinstance(structure, list):
        return [map_structure(function, item) for item in structure]
    if isinstance(structure, tuple):
        items = [map_structure(function, item) for item in structure]
        return getattr(type(structure), "_make", tuple)(items)
    return function(structure)


def is_from_keras(thing: Any) -> bool:
    """Whether Keras itself defines this class or function."""
    return (getattr(thing, "__module__", None) or "").startswith(_KERAS_PACKAGES)


def is_keras_3(layer: Any) -> bool:
    """Whether a layer, model or operation belongs to Keras 3 rather than Keras 2 or tf_keras."""
    return inherits(layer, "Operation")


def inherits(layer: Any, *names: str) -> bool:
    """`isinstance` by the names of Keras's classes, for whichever Keras made the layer."""
    return any(cls.__name__ in names and is_from_keras(cls) for cls in type(layer).__mro__)


def builtin_name(layer: Any) -> str | None:
    """The name of the Keras class that computes what `layer` does, or None for a custom layer.

    A subclass counts as its parent only while it overrides nothing that takes part in the
    computation, such as `call`, `compute_mask` or `convolution_op`.
    """
    parent = next(filter(is_from_keras, type(layer).__mro__), None)
    if parent is None or parent.__name__ in ("Layer", "Model", "Operation"):
        return None
    return None if overridden_methods(layer) else parent.__name__


def overridden_methods(layer: Any) -> set[str]:
    """The methods of Keras's class that the layer replaces and that may change its results."""
    classes = type(layer).__mro__
    parent = next(filter(is_from_keras, classes))
    names = {
        name
        for cls in classes[: classes.index(parent)]
        for name, member in vars(cls).items()
        if (inspect.isroutine(member) or isinstance(member, property)) and hasattr(parent, name)
    }
    if "call" in vars(layer) and not inherits(layer, "TFOpLambda"):
        names.add("call")
    return names - _BOOKKEEPING


def is_graph(layer: Any) -> bool:
    """Whether `layer` is a built Functional or Sequential model that runs just its graph."""
    if not inherits(layer, "Functional", "Sequential") or "call" in vars(layer):
        return False
    methods = (inspect.unwrap(type(layer).call), inspect.unwrap(type(layer).__call__))
    return all(map(is_from_keras, methods)) and bool(_nodes_by_depth(_functional(layer)))


def named_arguments(layer: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a call by the names in `layer.call`, in its order, without defaults."""
    parameters = inspect.signature(layer.call).parameters
    named = dict(zip(parameters, args, strict=False)) | dict(kwargs)
    return {name: named[name] for name in parameters if name in named} | named


def dtype_name(dtype: Any) -> str:
    """A NumPy, TensorFlow or Keras dtype as a string such as "float32"."""
    return str(getattr(dtype, "name", dtype))


def read_graph(model: Any) -> Graph:
    """Flatten a Functional or Sequential model, with the models nested in it.

    A layer or model that is called twice appears twice. Subclassed models and models inside a
    wrapper such as `TimeDistributed` stay single calls. A recurrent layer's `initial_state` and
    `constants` are keyword arguments, though Keras 2 records them among the inputs.
    """
    if not is_graph(model):
        raise ValueError(
            f"Expected a Functional or Sequential model that has been built. Received: {model!r}"
        )
    functional = _functional(model)
    edges = {id(x): _edge(_input_layer(x).name, x) for x in functional.inputs}
    inputs = tuple(edges.values())
    structure = map_structure(lambda x: edges.get(id(x)), _structures(functional)[0])
    calls: list[Call] = []
    _walk(functional, edges, "", False, calls)
    outputs = map_structure(lambda x: edges[id(x)], _structures(functional)[1])
    if isinstance(outputs, (list, tuple)) and len(outputs) == 1:
        outputs = outputs[0]  # as Keras returns it
    return Graph(inputs, tuple(calls), outputs, structure)


def match_inputs(structure: Any, given: Any, name_of: Callable[[Any], str]) -> list[Any]:
    """The leaves of `given` in the order of `flatten(structure)`, as a model pairs them up."""
    if isinstance(given, Mapping) and isinstance(structure, Mapping):
        keys = sorted(structure)
        return [x for key in keys for x in match_inputs(structure[key], given[key], name_of)]
    if isinstance(given, Mapping):
        names = [name_of(x) for x in flatten(structure)]
        if all(name in given for name in names):
            return [given[name] for name in names]
    return flatten(given)


def _walk(
    model: Any, edges: dict[int, Tensor], scope: str, training: bool, calls: list[Call]
) -> None:
    """Append the calls of `model`, adding to `edges`, which holds its inputs by their ids."""
    nodes = _nodes_by_depth(model)
    for node in (node for depth in sorted(nodes, reverse=True) for node in nodes[depth]):
        if node.is_input:
            continue
        if hasattr(node, "operation"):
            layer, arguments = node.operation, (node.arguments.args, node.arguments.kwargs)
        else:
            layer, arguments = node.layer, (tuple(node.call_args), node.call_kwargs)
        args, kwargs = map_structure(lambda x: edges.get(id(x), x), arguments)
        name = scope + layer.name
        named = named_arguments(layer, args, kwargs) if inherits(layer, "Layer") else {}
        fixed = training if named.get("training") is None else named["training"] in (True, 1)
        results = flatten(node.outputs)
        if is_graph(layer):
            outputs = _inline(_functional(layer), named, name, fixed, calls)
        else:
            outputs = [_edge(f"{name}:{i}", x) for i, x in enumerate(results)]
            args, kwargs = _states_as_keywords(layer, args, kwargs)
            calls.append(Call(layer, name, args, kwargs, tuple(outputs), fixed))
        edges.update(zip(map(id, results), outputs, strict=True))


def _inline(
    model: Any, arguments: dict[str, Any], name: str, training: bool, calls: list[Call]
) -> list[Tensor]:
    structure = _structures(model)[0]
    inner = flatten(structure)
    given = match_inputs(structure, arguments["inputs"], lambda x: _input_layer(x).name)
    masks = [None] * len(inner) if arguments.get("mask") is None else flatten(arguments["mask"])
    edges: dict[int, Tensor] = {}
    for x, outer, mask in zip(inner, given, masks, strict=True):
        layer = _input_layer(x)
        edge = edges[id(x)] = _edge(f"{name}/{layer.name}", x)
        replaced = mask is not None or ("mask" in arguments and not is_keras_3(model))
        kwargs = {"mask": mask} if replaced else {}
        calls.append(Call(layer, edge.name, (outer,), kwargs, (edge,)))
    _walk(model, edges, f"{name}/", training, calls)
    return [edges[id(x)] for x in model.outputs]


def _states_as_keywords(
    layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    recurrent = inherits(layer, "RNN", "Bidirectional") and not is_keras_3(layer)
    if not (recurrent and args and isinstance(args[0], list)):
        return args, kwargs
    sequence, *rest = args[0]
    split = len(rest) - (layer._num_constants or 0)
    found = {"initial_state": rest[:split], "constants": rest[split:]}
    return (sequence, *args[1:]), kwargs | {key: value for key, value in found.items() if value}


def _edge(name: str, tensor: Any) -> Tensor:
    known = getattr(tensor.shape, "rank", 0) is not None
    return Tensor(name, tuple(tensor.shape) if known else None, dtype_name(tensor.dtype))


def _functional(model: Any) -> Any:
    """A Keras 3 Sequential keeps its graph in a Functional; a Keras 2 Sequential is one."""
    return getattr(model, "_functional", model)


def _nodes_by_depth(model: Any) -> Mapping[int, Sequence[Any]]:
    return getattr(model, "_nodes_by_depth", None) or {}


def _structures(model: Any) -> tuple[Any, Any]:
    if is_keras_3(model):
        return model._inputs_struct, model._outputs_struct
    return model._nested_inputs, model._nested_outputs


def _input_layer(tensor: Any) -> Any:
    return tensor._keras_history[0]
