"""A model's inputs: what it declares, narrowed by the `shapes` that the caller gives."""

from __future__ import annotations

import inspect
import itertools
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..graph import Tensor, dtype_name, flatten, inherits, is_graph, map_structure, read_graph
from .sizes import LARGEST


@dataclass(frozen=True)
class InputSpec:
    """An input of `main`. A string is a free size, and equal strings are the same size."""

    name: str
    shape: tuple[int | str, ...]
    dtype: str


def read_inputs(model: Any, shapes: Any) -> tuple[list[InputSpec], Any]:
    """The inputs in order, and the model's nesting of their positions."""
    if hasattr(shapes, "dtype") or (_is_shape(shapes) and _is_one_shape(shapes)):
        shapes = [shapes]
    if shapes is not None and not isinstance(shapes, (Mapping, list, tuple)):
        raise TypeError(f"`shapes` must be a list in input order or a dict. Received: {shapes!r}")
    declared, structure = _declared(model, shapes)
    names = [x.name for x in declared]
    if isinstance(shapes, Mapping):
        keys = {structure[k]: k for k in structure} if _is_flat_dict(structure) else {}
        if unknown := [key for key in shapes if key not in names and key not in keys.values()]:
            raise ValueError(f"`shapes` names {unknown}, but the model's inputs are {names}")
        shapes = [shapes.get(name, shapes.get(keys.get(i))) for i, name in enumerate(names)]
    shapes = [None] * len(names) if shapes is None else shapes
    if len(shapes) != len(names):
        raise ValueError(f"`shapes` has {len(shapes)} entries, but the model's inputs are {names}")
    specs = [_narrowed(x, given, i) for i, (x, given) in enumerate(zip(declared, shapes))]
    return specs, structure


def required_arguments(model: Any) -> list[str]:
    """The parameters of a subclassed model's `call` that are its inputs."""
    first, *rest = inspect.signature(model.call).parameters.values()
    plain = [p for p in rest if p.kind is p.POSITIONAL_OR_KEYWORD and p.default is p.empty]
    return [first.name, *(p.name for p in plain if p.name not in ("training", "mask"))]


def _declared(model: Any, shapes: Any) -> tuple[Sequence[Tensor], Any]:
    if is_graph(model):
        graph = read_graph(model)
        position = lambda x: None if x is None else graph.inputs.index(x)
        inputs = graph.inputs
        if shapes is not None and _may_have_guessed_batch(model):
            inputs = tuple(replace(x, shape=x.shape and (None, *x.shape[1:])) for x in inputs)
        return inputs, map_structure(position, graph.input_structure)

    names = required_arguments(model)
    if symbols := getattr(model, "inputs", None):  # a graph whose class overrides `call`
        tensors = [Tensor(x.name, tuple(x.shape), dtype_name(x.dtype)) for x in symbols]
        return tensors, positions(model.input)
    if shapes is None:
        nested = _build_shapes(model, names)
    elif isinstance(shapes, Mapping):
        by_argument = set(shapes) == set(names)
        nested = _unwrapped([None] * len(names)) if by_argument else dict.fromkeys(shapes)
    else:
        nested = _unwrapped([None] * len(shapes))
    structure, leaves = positions(nested), flatten(nested)
    if _is_flat_dict(structure):
        names = sorted(structure)
    elif len(names) != len(leaves):
        names = [f"{names[0]}_{i}" for i in range(len(leaves))]
    tensors = [
        Tensor(name, leaf and leaf.shape, leaf.dtype if leaf else "")
        for name, leaf in zip(names, leaves)
    ]
    return tensors, structure


def _may_have_guessed_batch(model: Any) -> bool:
    """A Sequential without an `Input` declares the batch that it first saw, but takes any."""
    layers = model._flatten_layers()
    return inherits(model, "Sequential") and not any(getattr(x, "stateful", 0) for x in layers)


def _build_shapes(model: Any, names: list[str]) -> Any:
    """What a subclassed model was first called on, with the batch left free."""
    config = (model.get_build_config() if model.built else None) or {}
    recorded = config.get("shapes_dict", {f"{names[0]}_shape": config.get("input_shape")})

    def describe(item: Any) -> Any:
        if item is None:
            raise ValueError(
                f"Model '{model.name}' does not declare its inputs. Give them, for example as "
                "`shapes=[(None, 28, 28, 1)]`."
            )
        if isinstance(item, Mapping):
            return {key: describe(value) for key, value in item.items()}
        shape = item.as_list() if hasattr(item, "as_list") else item
        return Tensor("", (None, *shape[1:]), "") if _is_shape(shape) else [*map(describe, shape)]

    return _unwrapped([describe(recorded.get(f"{name}_shape")) for name in names])


def _narrowed(declared: Tensor, given: Any, position: int) -> InputSpec:
    where = f"input '{declared.name}'"
    dtype = dtype_name(getattr(given, "dtype", None) or declared.dtype or "float32")
    if declared.dtype and dtype != declared.dtype:
        raise ValueError(f"The dtype of {where} is {declared.dtype}. Received: {dtype}")
    shape: Any = declared.shape if given is None else getattr(given, "shape", given)
    if not _is_shape(shape):
        raise ValueError(
            f"The shape of {where} must be a tuple of ints and None. Received: {shape!r}"
        )
    if not all(size is None or 0 < size <= LARGEST for size in shape):
        raise ValueError(
            f"The sizes of {where} must be from 1 to {LARGEST}, or None. Received: {shape}"
        )
    expected = (None,) * len(shape) if declared.shape is None else declared.shape
    pairs: list[tuple[Any, Any]] = list(zip(expected, shape))
    if len(shape) != len(expected) or any(None not in p and p[0] != p[1] for p in pairs):
        raise ValueError(f"The shape of {where} is {expected}, which {tuple(shape)} does not fit")
    suffix = f"_{position}" if position else ""
    sizes = tuple(
        int(fixed or size) if fixed or size else f"size{axis}{suffix}" if axis else f"batch{suffix}"
        for axis, (fixed, size) in enumerate(pairs)
    )
    return InputSpec(declared.name, sizes, dtype)


def _is_shape(shape: Any) -> bool:
    sized = isinstance(shape, (list, tuple)) or hasattr(shape, "as_list")
    return sized and all(size is None or isinstance(size, numbers.Integral) for size in shape)


def _is_one_shape(shapes: Any) -> bool:
    """`[None, None]` leaves two inputs as they are declared; `(None, None)` is one shape."""
    return any(size is not None for size in shapes) or (isinstance(shapes, tuple) and bool(shapes))


def _is_flat_dict(structure: Any) -> bool:
    return isinstance(structure, Mapping) and all(isinstance(x, int) for x in structure.values())


def _unwrapped(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def positions(structure: Any) -> Any:
    """The same nesting, with the place of each leaf in `flatten` for the leaf."""
    counter = itertools.count()
    return map_structure(lambda _: next(counter), structure)
