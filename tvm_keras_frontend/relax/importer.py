"""`from_keras`: a Keras model as a Relax module."""

from __future__ import annotations

import functools
import importlib
import os
from dataclasses import dataclass, replace
from typing import Any

import tvm
import tvm_ffi
from tvm import relax

from ..graph import (
    Call,
    flatten,
    inherits,
    is_from_keras,
    is_graph,
    map_structure,
    named_arguments,
    read_graph,
)
from . import ops
from .builder import Builder, SameSizeFound, State, building, parameter
from .checks import finish
from .inputs import InputSpec, positions, read_inputs, required_arguments
from .loading import load_model
from .sizes import Size
from .tracing import attempt, purity, run, stand_in, tracing
from .values import Value


@dataclass(frozen=True)
class Imported:
    """A module, and what a caller of its `main` needs to know.

    The structures are the model's lists, tuples and dicts, with positions as their leaves.
    """

    module: tvm.IRModule
    model: Any
    inputs: list[InputSpec]
    input_structure: Any
    output_structure: Any
    states: list[State]


def from_keras(model: Any, shapes: Any = None, keep_params_in_input: bool = False) -> tvm.IRModule:
    """Convert a Keras model, as it runs at inference, into a Relax module for any target.

    `main` takes the model's inputs in order, in Keras's layout and dtypes, and then the states of
    its stateful layers. It returns one tensor, or a tuple of the outputs and then the new states.

    Args:
        model: A Keras 3 or tf_keras model, or the path of a `.keras` or `.h5` file.
        shapes: Input shapes with their batch, as a list in input order or a dict by input name.
            A size that is None here and in the model stays symbolic. For a subclassed model, an
            entry such as `keras.Input((None,), dtype="int32")` gives the dtype too.
        keep_params_in_input: Make the weights the last arguments of `main` instead of constants.
            `tvm.relax.frontend.detach_params` gives their values.

    Raises:
        tvm.error.OpNotImplemented: It lists every layer that cannot be converted.

    Example:
        >>> module = from_keras(model, shapes=[(None, 28, 28, 1)])
        >>> machine = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
        >>> machine["main"](tvm.runtime.tensor(images)).numpy()
    """
    return import_model(model, shapes, keep_params_in_input).module


def import_model(model: Any, shapes: Any = None, keep_params_in_input: bool = False) -> Imported:
    """`from_keras`, with a description of the arguments and results."""
    if isinstance(model, (str, os.PathLike)):
        model = load_model(model)
    if not inherits(model, "Model"):
        raise TypeError(
            f"Expected a Keras model or the path of a .keras or .h5 file. Received: {model!r}"
        )
    package = next(filter(is_from_keras, type(model).__mro__)).__module__.partition(".")[0]
    keras = importlib.import_module(package)
    inputs, structure = read_inputs(model, shapes)
    with tracing(keras, model):
        trace = functools.partial(_trace, keras, keep_params_in_input, model, structure)
        traced = trace(inputs)
        if traced.builder.observations:
            _require_repetition(model, traced, trace(traced.inputs))
    _raise_refusals(traced.builder, model, inputs)
    module, states = finish(traced.module, traced.builder), list(traced.builder.states.values())
    return Imported(module, model, traced.inputs, structure, traced.output_structure, states)


@dataclass(frozen=True)
class _Trace:
    """One run of a model on Values. The module lacks its checks, and results if any is refused."""

    builder: Builder
    module: tvm.IRModule
    inputs: list[InputSpec]
    output_structure: Any


def _trace(
    keras: Any, keep_params: bool, model: Any, structure: Any, inputs: list[InputSpec]
) -> _Trace:
    while True:
        builder = Builder(keras, keep_params)
        try:
            return _build(builder, model, inputs, structure)
        except SameSizeFound as found:
            inputs = [_renamed(spec, found.drop, found.keep) for spec in inputs]
        finally:
            purity.expire_kept_values(builder)


def _renamed(spec: InputSpec, old: str, new: str) -> InputSpec:
    return replace(spec, shape=tuple(new if size == old else size for size in spec.shape))


def _build(builder: Builder, model: Any, inputs: list[InputSpec], structure: Any) -> _Trace:
    blocks = builder.blocks
    with building(builder), builder.main():
        with blocks.dataflow():
            values = [_input(builder, spec) for spec in inputs]
            convert = functools.partial(_convert_model, model, values, structure)
            outputs = attempt(model, model.name, convert, lambda: None)
            outputs = [] if builder.refusals else _without_none(outputs)
            states = list(builder.states.values())
            results = [*map(ops.tensor, flatten(outputs)), *(state.value for state in states)]
            exprs = [x.expr for x in results]
            result = blocks.emit_output(exprs[0] if len(exprs) == 1 else relax.Tuple(exprs))
            builder.value_checks = [(blocks.emit_output(x), y) for x, y in builder.value_checks]
        arguments = [x.expr for x in values] + [state.parameter for state in states]
        blocks.emit_func_output(result, arguments + [x for x, _ in builder.weights.values()])
    return _Trace(builder, blocks.finalize(), inputs, positions(outputs))


def _require_repetition(model: Any, first: _Trace, second: _Trace) -> None:
    builder = first.builder
    builder.refusals = second.builder.refusals | builder.refusals
    for difference in purity.differences(builder, second.builder):
        builder.refuse(*difference)
    if not builder.refusals and not tvm_ffi.structural_equal(first.module, second.module):
        builder.refuse(model, model.name, purity.UNREPEATABLE)


def _input(builder: Builder, spec: InputSpec) -> Value:
    if spec.dtype == "string" or spec.dtype.startswith("complex"):
        return stand_in(spec)
    free = builder.free_sizes
    shape = [free.setdefault(n, Size.free(n)) if isinstance(n, str) else n for n in spec.shape]
    return Value(parameter(spec.name, shape, spec.dtype))


def _convert_model(model: Any, values: list[Value], structure: Any) -> Any:
    if is_graph(model):
        return read_graph(model).run(values, _convert_call)
    nested = map_structure(values.__getitem__, structure)
    arguments = nested if len(required_arguments(model)) > 1 else [nested]
    return run(model, *arguments, training=False)


def _convert_call(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def convert() -> Any:
        if inherits(call.layer, "InputLayer"):
            return _enter_nested_model(call, *args, **kwargs)
        by_position = named_arguments(call.layer, args, {})
        if inherits(call.layer, "Layer") and "training" not in by_position:
            kwargs["training"] = call.training
        return run(call.layer, *args, **kwargs)

    substitute = lambda: [stand_in(x, flatten(args)) for x in call.outputs]
    return attempt(call.layer, call.name, convert, substitute)


def _enter_nested_model(call: Call, x: Any, **options: Any) -> Any:
    if x is None or getattr(x, "dtype", None) == "string":
        return x
    (declared,) = call.outputs
    y = ops.tensor(x, declared.dtype)
    extra = 0 if declared.shape is None else y.ndim - len(declared.shape)
    if extra == 1 and y.shape[-1] == 1:
        y = y[..., 0]
    elif extra == -1 and declared.shape and declared.shape[-1] == 1:
        y = y[..., None]
    y._keras_mask = options.get("mask", getattr(x, "_keras_mask", None))
    return y


def _raise_refusals(builder: Builder, model: Any, inputs: list[InputSpec]) -> None:
    refusals = builder.refusals
    lines = [f"'{name}' ({kind}): {reason}" for (name, kind), (reason, _) in refusals.items()]
    lines = lines or [
        f"'{spec.name}' (InputLayer): its dtype is {spec.dtype}"
        for spec in inputs
        if spec.dtype.startswith(("string", "complex"))
    ]
    if lines:
        raise tvm.error.OpNotImplemented(
            f"These layers of model '{model.name}' cannot be converted:\n"
            + "".join(f"  - {line}\n" for line in lines)
            + "`tvm_keras_frontend.register_converter` adds a converter of your own."
        ) from next((cause for _, cause in refusals.values()), None)


def _without_none(outputs: Any) -> Any:
    if isinstance(outputs, dict):
        return {key: _without_none(x) for key, x in outputs.items() if x is not None}
    if isinstance(outputs, (list, tuple)):
        items = [_without_none(x) for x in outputs if x is not None]
        return items if isinstance(outputs, list) else tuple(items)
    return outputs
