"""Activations and normalisations."""

from __future__ import annotations

from typing import Any

import numpy as np
from tvm import relax, te, tirx

from ..builder import current, emit
from ..tags import ELEMENTWISE
from ..values import Value
from .base import (
    Operation,
    all_axes,
    arithmetic,
    floats,
    is_symbolic,
    one_axis,
    ops,
    replaced,
    tensor,
    to_numpy,
)

NN = relax.op.nn


def _elu(x: Value, alpha: float = 1.0) -> Value:
    return ops.where(x > 0, x, alpha * (ops.exp(x) - 1))


def _softplus(x: Value) -> Value:
    """Relax's own operator rounds results below 6e-8 to zero."""

    def element(value: Any) -> Any:
        e = tirx.exp(-tirx.abs(value))
        series = e * (1 - e * (1 / 2 - e * (1 / 3 - e / 4)))
        return tirx.max(value, 0) + tirx.Select(e < 0.01, series, tirx.log(1 + e))

    def describe(data: Any) -> Any:
        return te.compute(data.shape, lambda *index: element(data(*index)), name="softplus")

    attributes = {ELEMENTWISE: "nn.softplus"}
    call = current().blocks.call_te(
        describe, x.expr, primfunc_name_hint="softplus", primfunc_attrs=attributes
    )
    return emit(call)


def _glu(x: Value, axis: int = -1) -> Value:
    values, gates = ops.split(x, 2, axis)
    return values * ops.sigmoid(gates)


def _with_logits(probabilities: Value, logits: Value) -> Value:
    vars(probabilities)["_keras_logits"] = logits  # for the cross-entropies
    return probabilities


_ACTIVATIONS: dict[str, Operation] = {
    "relu6": lambda x: emit(relax.op.clip(x.expr, 0.0, 6.0)),
    "sigmoid": lambda x: _with_logits(emit(relax.op.sigmoid(x.expr)), x),
    "silu": lambda x: emit(NN.silu(x.expr)),
    "gelu": lambda x, approximate=True: emit((NN.gelu_tanh if approximate else NN.gelu)(x.expr)),
    "leaky_relu": lambda x, negative_slope=0.2: ops.where(x < 0, x * negative_slope, x),
    "softplus": _softplus,
    "log_sigmoid": lambda x: -_softplus(-x),
    "softsign": lambda x: x / (1 + abs(x)),
    "hard_sigmoid": lambda x: ops.relu6(x + 3) * (1 / 6),
    "hard_silu": lambda x: x * ops.hard_sigmoid(x),
    "hard_tanh": lambda x: ops.clip(x, -1, 1),
    "elu": _elu,
    "selu": lambda x: 1.0507009873554805 * _elu(x, 1.6732632423543772),
    "celu": lambda x, alpha=1.0: ops.where(x > 0, x, alpha * (ops.exp(x / alpha) - 1)),
    "glu": _glu,
    "tanh_shrink": lambda x: x - ops.tanh(x),
    "soft_shrink": lambda x, threshold=0.5: x - ops.clip(x, -threshold, threshold),
    "hard_shrink": lambda x, threshold=0.5: ops.where(abs(x) > threshold, x, 0),
    "threshold": lambda x, threshold, default_value: ops.where(x > threshold, x, default_value),
    "sparse_sigmoid": lambda x: ops.clip((x + 1) / 2, 0, 1),
    "sparse_plus": lambda x: ops.where(x < 1, ops.square(ops.relu(x + 1)) / 4, x),
    "squareplus": lambda x, b=4: (x + ops.sqrt(x * x + b)) / 2,
}


def _on_floats(function: Operation) -> Operation:
    return lambda x, *args, **kwargs: function(floats(x), *args, **kwargs)


for _name, _function in _ACTIVATIONS.items():
    arithmetic(_name)(_on_floats(_function))


@arithmetic("relu")
def relu(x: Any) -> Value:
    return emit(NN.relu(tensor(x).expr))


@arithmetic("softmax")
def softmax(x: Any, axis: Any = -1) -> Value:
    x = floats(x)
    axes = all_axes(axis, x.ndim)
    if len(axes) == 1:
        return _with_logits(emit(NN.softmax(x.expr, axes[0])), x)
    return ops.exp(log_softmax(x, axes))


@arithmetic("log_softmax")
def log_softmax(x: Any, axis: Any = -1) -> Value:
    x = floats(x)
    shifted = x - ops.max(x, axis, keepdims=True)
    return shifted - ops.log(ops.sum(ops.exp(shifted), axis, keepdims=True))


@arithmetic("sparsemax")
def sparsemax(x: Any, axis: int = -1) -> Value:
    x = floats(x)
    axis = one_axis(axis, x.ndim)
    count = ops.arange(1, x.shape[axis] + 1, dtype=x.dtype)
    count = ops.reshape(count, replaced([1] * x.ndim, axis, -1))
    # The threshold is the largest of (sum of the k largest - 1) / k.
    thresholds = (ops.cumsum(-ops.sort(-x, axis), axis) - 1) / count
    return relu(x - ops.max(thresholds, axis, keepdims=True))


@arithmetic("batch_normalization")
def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    axis: Any,
    offset: Any = None,
    scale: Any = None,
    epsilon: float = 1e-3,
) -> Value:
    x = floats(x)
    axes = all_axes(axis, x.ndim)
    shape = [size if i in axes else 1 for i, size in enumerate(x.shape)][min(axes) :]
    terms = [mean, variance, 0.0 if offset is None else offset, 1.0 if scale is None else scale]
    if is_symbolic((terms, shape)):
        mean, variance, offset, scale = (
            ops.reshape(term, shape) if tensor(term).ndim else term for term in terms
        )
        return (x - mean) * (ops.rsqrt(variance + epsilon) * scale) + offset
    mean, variance, offset, scale = (to_numpy(term).astype("float64").ravel() for term in terms)
    factor = scale / np.sqrt(variance + epsilon)
    return x * factor.reshape(shape) + (offset - mean * factor).reshape(shape)


@arithmetic("rms_normalization")
def rms_normalization(x: Any, scale: Any = None, axis: Any = -1, epsilon: float = 1e-7) -> Value:
    x = floats(x)
    result = x * ops.rsqrt(ops.mean(x * x, axis, keepdims=True) + epsilon)
    return result if scale is None else result * scale


@arithmetic("layer_normalization")
def layer_normalization(
    x: Any, gamma: Any = None, beta: Any = None, axis: Any = -1, epsilon: float = 1e-7
) -> Value:
    x = floats(x)
    axes = sorted(all_axes(axis, x.ndim))
    if axes == [x.ndim - 1] and x.dtype == "float32" and not is_symbolic(x.shape[-1]):
        gamma = tensor(np.ones(x.shape[-1]) if gamma is None else gamma, x.dtype)
        beta = tensor(np.zeros(x.shape[-1]) if beta is None else beta, x.dtype)
        return emit(NN.layer_norm(x.expr, gamma.expr, beta.expr, axes, epsilon))
    mean, variance = ops.moments(x, axes, keepdims=True)
    result = (x - mean) * ops.rsqrt(variance + epsilon)
    shape = [size if i in axes else 1 for i, size in enumerate(x.shape)]
    result = result if gamma is None else result * ops.reshape(gamma, shape)
    return result if beta is None else result + ops.reshape(beta, shape)
