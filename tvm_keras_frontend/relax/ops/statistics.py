"""Quantiles, reductions that ignore NaN, covariances and losses."""

from __future__ import annotations

import functools
import math
from typing import Any

from ..builder import backend_name, current
from ..values import Value
from .base import Operation, all_axes, arithmetic, floats, ops, tensor


def _quantile(
    ignore_nan: bool,
    unit: int,
    x: Any,
    q: Any,
    axis: Any = None,
    method: str = "linear",
    keepdims: bool = False,
) -> Value:
    x = floats(x)
    q, axes = tensor(q, x.dtype) / unit, all_axes(axis, x.ndim)
    kept = [i for i in range(x.ndim) if i not in axes]
    rows = ops.reshape(ops.transpose(x, kept + axes), [x.shape[i] for i in kept] + [-1])
    count = ops.sum(~ops.isnan(rows), -1, keepdims=True)
    place = tensor(count - 1, x.dtype) * ops.clip(ops.ravel(q), 0, 1)
    ordered = ops.sort(_without_nan(rows, math.inf))

    def at(rounding: Operation) -> Value:
        index = ops.clip(tensor(rounding(place), "int32"), 0, rows.shape[-1] - 1)
        return ops.gather_in_range(ordered, index, len(kept))

    low, high = at(ops.floor), at(ops.ceil)
    share = place - ops.floor(place) if method == "linear" else 0.5
    chosen = {"lower": low, "higher": high, "nearest": at(ops.round)}
    result = chosen.get(method, ops.where(low == high, low, low * (1 - share) + high * share))
    result = ops.where(count > 0 if ignore_nan else count == rows.shape[-1], result, math.nan)
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i in kept]
    return ops.reshape(ops.moveaxis(result, -1, 0), [*q.shape, *shape])


def _median(function: Operation) -> Operation:
    return lambda x, axis=None, keepdims=False: function(x, 0.5, axis, "midpoint", keepdims)


for _prefix in ("", "nan"):
    _function = functools.partial(_quantile, bool(_prefix))
    arithmetic(f"{_prefix}percentile")(functools.partial(_function, 100))
    arithmetic(f"{_prefix}quantile")(functools.partial(_function, 1))
    arithmetic(f"{_prefix}median")(_median(functools.partial(_function, 1)))


def _without_nan(x: Any, neutral: float) -> Value:
    x = tensor(x)
    return ops.where(ops.isnan(x), neutral, x) if "float" in x.dtype else x


def _skipping_nan(name: str, neutral: float) -> Operation:
    return lambda x, *args, **kwargs: getattr(ops, name)(_without_nan(x, neutral), *args, **kwargs)


def _extreme(name: str, neutral: float, none: float) -> Operation:
    def apply(x: Any, axis: Any = None, keepdims: bool = False) -> Value:
        result = _skipping_nan(name, neutral)(x, axis, keepdims)
        if "float" not in tensor(x).dtype:
            return result
        return ops.where(ops.all(ops.isnan(x), axis, keepdims), none, result)

    return apply


@arithmetic("nanmean")
def nanmean(x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    return ops.nansum(floats(x), axis, keepdims) / ops.sum(~ops.isnan(x), axis, keepdims)


@arithmetic("nanvar")
def nanvar(x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    return nanmean(ops.square(x - nanmean(x, axis, keepdims=True)), axis, keepdims)


@arithmetic("cov")
def cov(x: Any) -> Value:
    centred = floats(x) - ops.mean(x, -1, keepdims=True)
    return ops.inner(centred, centred) / (centred.shape[-1] - 1)


@arithmetic("corrcoef")
def corrcoef(x: Any) -> Value:
    matrix = cov(x)
    deviations = ops.sqrt(ops.diagonal(matrix))
    return ops.clip(matrix / ops.outer(deviations, deviations), -1, 1)


def _clipped(probabilities: Value) -> Value:
    epsilon = current().keras.backend.epsilon()
    return ops.clip(probabilities, epsilon, 1 - epsilon)


def _logits(output: Any, from_logits: bool) -> tuple[Value, bool]:
    """On TensorFlow, Keras goes back to the argument of a sigmoid or softmax."""
    if backend_name() == "tensorflow" and hasattr(output, "_keras_logits"):
        return output._keras_logits, True
    return floats(output), from_logits


@arithmetic("binary_crossentropy")
def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Value:
    output, from_logits = _logits(output, from_logits)
    target = tensor(target, output.dtype)
    if from_logits:
        return ops.softplus(output) - target * output
    output = _clipped(output)
    return -target * ops.log(output) - (1 - target) * ops.log(1 - output)


@arithmetic("categorical_crossentropy")
def categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Value:
    output, from_logits = _logits(output, from_logits)
    if from_logits:
        return -ops.sum(ops.log_softmax(output, axis) * target, axis)
    shares = output / ops.sum(output, axis, keepdims=True)
    return -ops.sum(ops.log(_clipped(shares)) * target, axis)


@arithmetic("sparse_categorical_crossentropy")
def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Value:
    target, (output, from_logits) = tensor(target), _logits(output, from_logits)
    if not from_logits and backend_name() == "tensorflow":  # it clips before it normalises
        output, from_logits = ops.log(_clipped(output)), True
    target = ops.squeeze(target, axis) if target.ndim == output.ndim else target
    hot = ops.one_hot(target, output.shape[axis], axis, output.dtype)
    return categorical_crossentropy(hot, output, from_logits, axis)


@arithmetic("nanstd")
def nanstd(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return ops.sqrt(nanvar(x, axis, keepdims))


_FORMULAS: dict[str, Operation] = {
    "nansum": _skipping_nan("sum", 0),
    "nanprod": _skipping_nan("prod", 1),
    "nancumsum": _skipping_nan("cumsum", 0),
    "nancumprod": _skipping_nan("cumprod", 1),
    "nanmax": _extreme("max", -math.inf, math.nan),
    "nanmin": _extreme("min", math.inf, math.nan),
    "nanargmax": _extreme("argmax", -math.inf, -1),
    "nanargmin": _extreme("argmin", math.inf, -1),
    "psnr": lambda x1, x2, max_val: (
        10 * ops.log10(ops.square(floats(max_val)) / ops.mean(ops.square(ops.subtract(x1, x2))))
    ),
}
for _name, _formula in _FORMULAS.items():
    arithmetic(_name)(_formula)
