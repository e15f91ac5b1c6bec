"""Finding everything in a model that the frontend cannot convert, to report it all at once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import tvm

from ..cells import UnsupportedCellError, read_recurrent
from ..graph import (
    Call,
    Graph,
    Tensor,
    builtin_name,
    flatten,
    inherits,
    is_graph,
    is_keras_3,
    read_graph,
)
from .lambdas import l2_normalization

_RELAX = "tvm_keras_frontend.relax.from_keras, the importer for Relax, converts more of Keras."
_NOISE = ("AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise")
_ACTIVATION_LAYERS = ("ELU", "LeakyReLU", "PReLU", "ReLU", "Softmax", "ThresholdedReLU")


@dataclass(frozen=True)
class _Problem:
    text: str
    is_operator: bool = False  # a layer or function is missing, rather than one of its options


def check_model(model: Any) -> None:
    """Raise unless `model` is a kind of model whose graph can be read."""
    if not inherits(model, "Model"):
        raise TypeError(f"Expected a Keras model. Received: {model!r}")
    if is_keras_3(model):
        raise tvm.error.OpNotImplemented(
            f"Frontend Keras reads Keras 2 and tf_keras models, not Keras 3. {_RELAX}"
        )
    unbuilt = builtin_name(model) == "Sequential" and not model.built
    if not is_graph(model) and not unbuilt:
        raise tvm.error.OpNotImplemented(
            f"The model {model.name!r} ({type(model).__name__}) is subclassed or has no graph of "
            f"layers; frontend Keras reads Functional and Sequential models. {_RELAX}"
        )


def check_graph(
    graph: Graph, layers: Collection[str], converts_activation: Callable[[Any], bool]
) -> None:
    """Raise one error that names each layer and option that cannot be converted."""
    problems = [
        _Problem(f"Input {x.name!r}: dtype={x.dtype!r}")
        for x in graph.inputs
        if not x.dtype.startswith(("bool", "int", "uint", "float", "bfloat"))
    ]
    finder = _Finder(layers, converts_activation)
    problems += [problem for call in graph.calls for problem in finder.in_call(call)]
    if problems:
        missing = any(problem.is_operator for problem in problems)
        error = tvm.error.OpNotImplemented if missing else tvm.error.OpAttributeUnImplemented
        lines = "".join(f"  {text}\n" for text in dict.fromkeys(each.text for each in problems))
        raise error(f"The following are not supported in frontend Keras:\n{lines}{_RELAX}")


@dataclass(frozen=True)
class _Finder:
    layers: Collection[str]
    converts_activation: Callable[[Any], bool]

    def in_call(self, call: Call) -> Iterator[_Problem]:
        layer, name = call.layer, builtin_name(call.layer)
        label = f"{type(layer).__name__} {call.name!r}"
        if is_graph(layer):
            for inner in read_graph(layer).calls:
                training = call.training or inner.training
                yield from self.in_call(
                    replace(inner, name=f"{call.name}/{inner.name}", training=training)
                )
        elif name not in self.layers:
            yield _Problem(label if name else f"{label}: custom layer or subclassed model", True)
        elif name == "TimeDistributed":
            step = [replace(x, shape=x.shape and (None, *x.shape[2:])) for x in _tensors(call.args)]
            name = f"{call.name}/{layer.layer.name}"
            yield from self.in_call(replace(call, layer=layer.layer, name=name, args=(*step,)))
        else:
            for problem in self._in_layer(call):
                yield replace(problem, text=f"{label}: {problem.text}")

    def _in_layer(self, call: Call) -> Iterator[_Problem]:
        layer, name = call.layer, builtin_name(call.layer)
        if name == "Bidirectional":
            yield from self._in_recurrent(layer.forward_layer, call)
            yield from self._in_recurrent(layer.backward_layer, call)
        elif inherits(layer, "RNN"):
            yield from self._in_recurrent(layer, call)
        elif name == "Lambda":
            yield from _in_lambda(call)
        else:
            yield from self._in_activation("activation", getattr(layer, "activation", None))
            yield from map(_Problem, _options(layer, call.training))
            ranks = (len(x.shape or ()) for x in _tensors(call.args or call.kwargs))
            if inherits(layer, "Conv") and max(ranks, default=0) > layer.rank + 2:
                yield _Problem("more than one batch axis (wrap the layer in TimeDistributed)")

    def _in_recurrent(self, layer: Any, call: Call) -> Iterator[_Problem]:
        if builtin_name(layer) not in self.layers:
            yield _Problem(f"the layer {type(layer).__name__}", True)
            return
        for option in ("stateful", "time_major"):
            if getattr(layer, option):
                yield _Problem(f"{option}=True")
        if call.kwargs.get("constants") is not None:
            yield _Problem("constants")
        cells = getattr(layer.cell, "cells", [layer.cell])
        rates = (getattr(x, key, 0) for x in cells for key in ("dropout", "recurrent_dropout"))
        if call.training and any(rates):
            yield _Problem("dropout with training=True")
        try:
            for cell in read_recurrent(layer).cells:
                yield from self._in_activation("activation", cell.activation)
                yield from self._in_activation("recurrent_activation", cell.recurrent_activation)
        except UnsupportedCellError as error:
            yield _Problem(str(error), True)

    def _in_activation(self, option: str, activation: Any) -> Iterator[_Problem]:
        name = builtin_name(activation)
        if name == "Activation":
            yield from self._in_activation(option, activation.activation)
        elif name in _ACTIVATION_LAYERS:
            yield from (_Problem(f"{option}={name}({x})") for x in _options(activation, False))
        elif activation is not None and not self.converts_activation(activation):
            name = getattr(activation, "__name__", type(activation).__name__)
            yield _Problem(f"{option}={name}", True)


def _options(layer: Any, training: bool) -> Iterator[str]:
    if getattr(layer, "data_format", "channels_last") != "channels_last" and not inherits(
        layer, "Dropout"
    ):
        yield f"data_format={layer.data_format!r}"
    if inherits(layer, "Softmax") and len(flatten(layer.axis)) > 1:
        yield f"axis={list(layer.axis)}"
    if getattr(layer, "virtual_batch_size", None) is not None:
        yield f"virtual_batch_size={layer.virtual_batch_size}"
    random = inherits(layer, *_NOISE) and getattr(layer, "rate", 1) != 0
    if training and (random or (inherits(layer, "BatchNormalizationBase") and layer.trainable)):
        yield "training=True"


def _in_lambda(call: Call) -> Iterator[_Problem]:
    inputs = _tensors(call.args or call.kwargs)
    if len(inputs) != 1 or l2_normalization(call.layer, inputs[0].shape or ()) is None:
        yield _Problem("a function other than l2_normalize", True)
    if call.layer.mask is not None:
        yield _Problem("mask")


def _tensors(arguments: Any) -> list[Tensor]:
    return [x for x in flatten(arguments) if isinstance(x, Tensor)]
