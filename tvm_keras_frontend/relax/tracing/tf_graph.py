"""Trace code that calls TensorFlow into a graph, and convert the graph's operations."""

from __future__ import annotations

import contextvars
import importlib
import inspect
import itertools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import map_structure
from .. import ops
from ..builder import current
from ..errors import ShapeError, UnsupportedError
from ..sizes import Size
from ..values import Value
from .tf_operations import TF_OPERATIONS

# What each tensor of the graph being traced stands for, by name: a Value, sizes or a constant.
Known = dict[str, Any]
_known: contextvars.ContextVar[Known | None] = contextvars.ContextVar("known", default=None)

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_BRANCHES = ("If", "StatelessIf")
_WRITES = re.compile("Assign|^Resource(Scatter|.*Apply|CountUpTo)")


def tensorflow() -> Any:
    return importlib.import_module("tensorflow")


def is_tracing() -> bool:
    return _known.get() is not None


def trace(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call a function of TensorFlow's tensors on Values."""
    tf, known = tensorflow(), Known()
    graph = tf.__internal__.FuncGraph("layer")
    token = _known.set(known)
    try:
        with graph.as_default():
            args, kwargs = map_structure(lambda x: _to_tensor(x, known), (args, kwargs))
            results = tf.autograph.experimental.do_not_convert(lambda: function(*args, **kwargs))()
    except ValueError as error:
        # TensorFlow's shape inference and tf_keras's InputSpec have no exception class.
        if "{{node" in str(error) or "is incompatible with the layer" in str(error):
            raise ShapeError(f"Layer '{current().layer_name}': {error}") from None
        raise
    finally:
        _known.reset(token)
    kinds = {op.type for op in graph.get_operations()}
    kinds |= {node.op for x in graph._functions.values() for node in x.definition.node_def}
    if any(map(_WRITES.search, kinds)):
        raise UnsupportedError("it changes a variable at inference")
    return map_structure(lambda x: _from_tensor(x, known), results)


def call_on_values(
    function: Callable[..., Any], args: Any, kwargs: Any, *, constants_too: bool = False
) -> Any:
    """The reverse of `trace`: in the middle of tracing, call a function of Values on tensors."""
    tf, known = tensorflow(), _known.get() or Known()

    def convert(x: Any) -> Any:
        result = _from_tensor(x, known)
        return ops.tensor(result, x.dtype) if constants_too and tf.is_tensor(x) else result

    token = _known.set(None)
    try:
        with tf.init_scope():
            args, kwargs = map_structure(convert, (args, kwargs))
            results = function(*args, **kwargs)
    finally:
        _known.reset(token)

    return map_structure(lambda x: _to_tensor(x, known), results)


def _to_tensor(x: Any, known: Known) -> Any:
    tf = tensorflow()
    if isinstance(x, np.ndarray) and x.dtype == object:
        return tf.stack([_to_tensor(item, known) for item in x])
    if not isinstance(x, (Value, Size)):
        return x
    shape = [None if isinstance(size, Size) else size for size in x.shape]
    placeholder = tf.compat.v1.placeholder(x.dtype, shape)
    known[placeholder.name] = x
    if (mask := getattr(x, "_keras_mask", None)) is not None:
        placeholder._keras_mask = _to_tensor(mask, known)
    return placeholder


def _from_tensor(x: Any, known: Known) -> Any:
    tf = tensorflow()
    if isinstance(x, (tf.SparseTensor, tf.RaggedTensor)):
        raise UnsupportedError("sparse and ragged tensors")
    if not tf.is_symbolic_tensor(x):
        return x
    result = _evaluate(x, known)
    if (mask := getattr(x, "_keras_mask", None)) is not None:
        result = Value(ops.tensor(result).expr)
        result._keras_mask = ops.tensor(_from_tensor(mask, known))
    elif isinstance(result, Value):
        result = result if result._keras_mask is None else Value(result.expr)
    elif not ops.is_symbolic(result):
        result = tf.convert_to_tensor(result)
    return result


def _evaluate(tensor: Any, known: Known) -> Any:
    """Convert the operations that `tensor` needs, and no others."""
    for outer, inner in getattr(tensor.graph, "captures", ()):
        if inner.name not in known and not tensorflow().is_symbolic_tensor(outer):
            known[inner.name] = outer if outer.dtype.name == "resource" else ops.to_numpy(outer)
    pending = [tensor]
    while pending:
        op = pending[-1].op
        if pending[-1].name in known:
            pending.pop()
        elif missing := [x for x in op.inputs if x.name not in known]:
            pending += missing
        else:
            results = _convert(op, [known[x.name] for x in op.inputs])
            results = results if isinstance(results, (list, tuple)) else [results]
            if len(results) <= pending[-1].value_index:
                raise UnsupportedError(f"a later output of TensorFlow's operation {op.type}")
            known.update((x.name, _typed(y, x.dtype)) for x, y in zip(op.outputs, results))
    return known[tensor.name]


def _typed(result: Any, dtype: Any) -> Any:
    if isinstance(result, Value):
        return ops.tensor(result, dtype)
    if ops.is_symbolic(result) or dtype.name in ("resource", "string"):
        return result
    return np.asarray(ops.to_numpy(result), dtype.as_numpy_dtype)


def _convert(op: Any, inputs: list[Any]) -> Any:
    def call(attribute: str, arguments: list[Any]) -> list[Any]:
        body = op.graph._get_function(op.get_attr(attribute).name).graph
        known = {x.name: argument for x, argument in zip(body.inputs, arguments)}
        return [_evaluate(x, known) for x in body.outputs]

    if op.type in _CALLS:
        return call("f", inputs)
    if op.type in _BRANCHES:
        condition, *rest = inputs
        return ops.cond(
            condition, lambda: call("then_branch", rest), lambda: call("else_branch", rest)
        )
    if op.type == "Const":
        return tensorflow().make_ndarray(op.get_attr("value"))
    if op.type == "ReadVariableOp":
        return _execute(op, inputs)
    if op.type == "ResourceGather":
        inputs[0] = tensorflow().raw_ops.ReadVariableOp(
            resource=inputs[0], dtype=op.outputs[0].dtype
        )
    elif "Random" in op.type or op.type.startswith("Rng"):
        raise UnsupportedError(f"it draws random numbers ({op.type}) at inference")
    elif not ops.is_symbolic(inputs) and not op.op_def.is_stateful:
        return _execute(op, inputs)
    if op.type not in TF_OPERATIONS:
        raise UnsupportedError(f"TensorFlow's operation {op.type} has no conversion")
    return TF_OPERATIONS[op.type](_Attributes(op), *inputs)


def _execute(op: Any, inputs: list[Any]) -> Any:
    """Let TensorFlow compute an operation on constants."""
    tf = tensorflow()
    function = getattr(tf.raw_ops, op.type)
    names = list(inspect.signature(function).parameters)
    attributes, rest = _Attributes(op), iter(map(tf.convert_to_tensor, inputs))
    kwargs = {x.name: attributes[x.name] for x in op.op_def.attr if x.name in names}
    for name, argument in zip(names, op.op_def.input_arg):
        if argument.number_attr:
            kwargs[name] = list(itertools.islice(rest, attributes[argument.number_attr]))
        else:
            kwargs[name] = list(rest) if argument.type_list_attr else next(rest)
    return function(**kwargs)


class _Attributes:
    def __init__(self, op: Any) -> None:
        self._op = op

    def __getitem__(self, name: str) -> Any:
        value = self._op.get_attr(name)
        return value.decode() if isinstance(value, bytes) else value
