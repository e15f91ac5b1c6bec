"""Casts, arithmetic, comparisons and other functions of single elements."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from tvm import relax, tirx

from ..builder import compute, current, emit
from ..errors import UnsupportedError
from ..sizes import Size, larger, smaller, to_tvm
from ..values import Value
from .base import (
    Operation,
    arithmetic,
    broadcast,
    float_type,
    floats,
    is_float,
    is_symbolic,
    operation,
    ops,
    result_type,
    size_array,
    standard_dtype,
    tensor,
    to_numpy,
)

R = relax.op
_LN2 = math.log(2)


@operation("cast", "convert_to_tensor", "array")
def cast(x: Any, dtype: Any = None, sparse: Any = None, ragged: Any = None) -> Any:
    are_sizes = isinstance(x, (Size, np.ndarray)) and is_symbolic(x)
    if isinstance(x, (list, tuple)):
        are_sizes = any(isinstance(i, Size) for i in x) and all(
            isinstance(i, Size | int) for i in x
        )
    if are_sizes and (dtype is None or standard_dtype(dtype) in ("int32", "int64")):
        return size_array(x)[()]
    return tensor(x, dtype)


def _binary(function: Operation, dtype_of: Operation, on_sizes: Any, *names: str) -> None:
    def apply(x1: Any, x2: Any) -> Value:
        dtype = dtype_of(x1, x2)
        x1, x2 = broadcast(tensor(x1, dtype), tensor(x2, dtype))
        return emit(function(x1.expr, x2.expr))

    def apply_to_sizes(x1: Any, x2: Any) -> Any:
        return np.frompyfunc(on_sizes, 2, 1)(size_array(x1), size_array(x2))

    arithmetic(*names, on_sizes=on_sizes and apply_to_sizes)(apply)


def _or_for_booleans(numeric: Operation, logical: Operation) -> Operation:
    return lambda *xs: (logical if str(xs[0].ty.dtype) == "bool" else numeric)(*xs)


def _ordered_type(*operands: Any) -> str:
    return result_type(*operands, 0)


_boolean = lambda *_: "bool"
_binary(_or_for_booleans(R.add, R.logical_or), result_type, operator.add, "add")
_binary(R.subtract, result_type, operator.sub, "subtract")
_binary(_or_for_booleans(R.multiply, R.logical_and), result_type, operator.mul, "multiply")
_binary(R.divide, float_type, None, "divide", "true_divide")
_binary(_or_for_booleans(R.maximum, R.logical_or), result_type, larger, "maximum")
_binary(_or_for_booleans(R.minimum, R.logical_and), result_type, smaller, "minimum")
_binary(R.atan2, float_type, None, "arctan2")
_binary(R.floor_divide, result_type, operator.floordiv, "unchecked_floor_divide")
_binary(R.floor_mod, result_type, operator.mod, "unchecked_mod")
_binary(R.power, float_type, None, "float_power")
_binary(R.left_shift, result_type, None, "left_shift", "bitwise_left_shift")
_binary(R.right_shift, result_type, None, "right_shift", "bitwise_right_shift")
for _name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"):
    _binary(getattr(R, _name), _ordered_type, None, _name)
for _name in ("and", "or", "xor"):
    _logical = getattr(R, f"logical_{_name}")
    _binary(_logical, _boolean, None, f"logical_{_name}")
    _bitwise = _or_for_booleans(getattr(R, f"bitwise_{_name}"), _logical)
    _binary(_bitwise, result_type, None, f"bitwise_{_name}")


def _unary(function: Operation, dtype_of: Operation, *names: str) -> None:
    arithmetic(*names)(lambda x: emit(function(tensor(x, dtype_of(x)).expr)))


for _name in ("exp", "log", "sqrt", "rsqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "erf"):
    _unary(getattr(R, _name), float_type, _name)
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _unary(getattr(R, f"a{_name}"), float_type, f"arc{_name}")
for _name in ("floor", "ceil", "trunc", "isinf", "isfinite", "isnan"):
    _unary(getattr(R, _name), float_type, _name)
_unary(R.abs, result_type, "absolute", "abs")
_unary(R.abs, float_type, "fabs")
_unary(R.negative, result_type, "negative")
_unary(R.sign, result_type, "sign")
_unary(R.logical_not, _boolean, "logical_not")
_unary(_or_for_booleans(R.bitwise_not, R.logical_not), result_type, "bitwise_invert", "bitwise_not")


def _divisor(x1: Any, x2: Any) -> Any:
    """An integer division by zero would end the process, so it is refused at run time."""
    if is_float(result_type(x1, x2)):
        return x2
    if isinstance(x2, Size):
        current().require_elements(x2)
        current().require_size(tirx.NE(x2.expr, to_tvm(0)), "integer division by zero")
    elif isinstance(x2, Value) or (not is_symbolic(x2) and not np.all(to_numpy(x2))):
        x2 = tensor(x2)
        current().require_all(x2 != 0, "integer division by zero")
        return ops.where(x2 == 0, 1, x2)
    return x2


def _may_overflow(x1: Any, x2: Any) -> bool:
    """Whether the least integer may be divided by -1, which would end the process too."""
    if not result_type(x1, x2).startswith("int"):
        return False
    if isinstance(x2, Value):
        return True
    return isinstance(x1, Value) and not is_symbolic(x2) and bool(np.any(to_numpy(x2) == -1))


@operation("floor_divide")
def floor_divide(x1: Any, x2: Any) -> Any:
    x2 = _divisor(x1, x2)
    if _may_overflow(x1, x2):
        x2 = tensor(x2, result_type(x1, x2))
        signs = ops.where(x2 == -1, x2, 1)
        x1, x2 = ops.multiply(x1, signs), x2 * signs
    return ops.unchecked_floor_divide(x1, x2)


@operation("mod")
def mod(x1: Any, x2: Any) -> Any:
    x2 = _divisor(x1, x2)
    if _may_overflow(x1, x2):
        x2 = tensor(x2, result_type(x1, x2))
        x2 = ops.where(x2 == -1, 1, x2)
    return ops.unchecked_mod(x1, x2)


@arithmetic("power")
def power(x1: Any, x2: Any) -> Value:
    dtype = result_type(x1, x2)
    if not is_symbolic(x2) and (exponent := to_numpy(x2)).ndim == 0:
        if exponent in range(1, 9):
            x1 = tensor(x1, dtype)
            return math.prod([x1] * (int(exponent) - 1), start=x1)
        if exponent == 0.5:
            return ops.sqrt(x1)
    if is_float(dtype):
        return ops.float_power(x1, x2)
    return tensor(ops.round(ops.float_power(tensor(x1, "float64"), x2)), dtype)


@operation("where")
def where(condition: Any, x1: Any = None, x2: Any = None) -> Value:
    if x1 is None or x2 is None:
        raise UnsupportedError("`where` with one argument, whose shape depends on values")
    dtype = result_type(x1, x2)
    operands = broadcast(tensor(condition, "bool"), tensor(x1, dtype), tensor(x2, dtype))
    return emit(R.where(*(x.expr for x in operands)))


@operation("select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Value:
    for condition, choice in reversed(list(zip(condlist, choicelist))):
        default = where(condition, choice, default)
    return default


@arithmetic("clip")
def clip(x: Any, x_min: Any, x_max: Any) -> Value:
    x = x if x_min is None else ops.maximum(x, x_min)
    return x if x_max is None else ops.minimum(x, x_max)


@arithmetic("round")
def round_to_even(x: Any, decimals: int = 0) -> Value:
    x = tensor(x)
    if decimals:
        return tensor(round_to_even(x * 10.0**decimals) / 10.0**decimals, x.dtype)
    if not is_float(x.dtype):
        return x
    return compute("round", x.shape, lambda index, data: tirx.nearbyint(data(*index)), x)


@arithmetic("log1p")
def log1p(x: Any) -> Value:
    x = floats(x)
    series = x * (1 - x * (1 / 2 - x * (1 / 3 - x / 4)))
    return where(abs(x) < 0.01, series, ops.log(1 + x))


@arithmetic("expm1")
def expm1(x: Any) -> Value:
    x = floats(x)
    series = x * (1 + x * (1 / 2 + x * (1 / 6 + x / 24)))
    return where(abs(x) < 0.01, series, ops.exp(x) - 1)


@arithmetic("logaddexp")
def logaddexp(x1: Any, x2: Any) -> Value:
    top = floats(ops.maximum(x1, x2))
    return where(ops.isinf(top), top, top + log1p(ops.exp(ops.minimum(x1, x2) - top)))


@arithmetic("nan_to_num")
def nan_to_num(x: Any, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Value:
    x = tensor(x)
    if not is_float(x.dtype):
        return x
    largest = float(np.finfo(x.dtype).max)
    choices = [nan, largest if posinf is None else posinf, -largest if neginf is None else neginf]
    return select([ops.isnan(x), x == math.inf, x == -math.inf], choices, x)


@arithmetic("isclose")
def isclose(
    x1: Any, x2: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Value:
    x1, x2 = floats(x1), floats(x2)
    close = ((abs(x1 - x2) <= atol + rtol * abs(x2)) & ops.isfinite(x2)) | (x1 == x2)
    return close | (ops.isnan(x1) & ops.isnan(x2)) if equal_nan else close


_FORMULAS: dict[str, Operation] = {
    "square": lambda x: ops.multiply(x, x),
    "reciprocal": lambda x: 1 / floats(x),
    "exp2": lambda x: ops.float_power(2.0, x),
    "log2": lambda x: ops.log(x) / _LN2,
    "log10": lambda x: ops.log(x) / math.log(10),
    "erfc": lambda x: 1 - ops.erf(x),
    "cbrt": lambda x: ops.sign(x) * ops.float_power(ops.fabs(x), 1 / 3),
    "deg2rad": lambda x: floats(x) * (math.pi / 180),
    "rad2deg": lambda x: floats(x) * (180 / math.pi),
    "sinc": lambda x: where(x == 0, 1.0, ops.sin(math.pi * x) / (math.pi * x)),
    "isposinf": lambda x: floats(x) == math.inf,
    "isneginf": lambda x: floats(x) == -math.inf,
    "hypot": lambda x1, x2: ops.sqrt(ops.square(floats(x1)) + ops.square(floats(x2))),
    "heaviside": lambda x1, x2: where(ops.equal(x1, 0), x2, floats(ops.greater(x1, 0))),
    "divide_no_nan": lambda x1, x2: where(ops.equal(x2, 0), 0.0, ops.divide(x1, x2)),
    "logaddexp2": lambda x1, x2: logaddexp(*(floats(x) * _LN2 for x in (x1, x2))) / _LN2,
    "ldexp": lambda x1, x2: floats(x1) * ops.exp2(floats(x2)),
    "signbit": lambda x: ops.less(x, 0) | ops.less(1 / floats(x), 0),
    "copysign": lambda x1, x2: where(ops.signbit(x2), -ops.fabs(x1), ops.fabs(x1)),
    "fmod": lambda x1, x2: ops.sign(x1) * mod(ops.abs(x1), ops.abs(x2)),
    "fmax": lambda x1, x2: where(ops.isnan(x2) | ops.greater(x1, x2), x1, x2),
    "fmin": lambda x1, x2: where(ops.isnan(x2) | ops.less(x1, x2), x1, x2),
}
for _name, _formula in _FORMULAS.items():
    arithmetic(_name)(_formula)
operation("copy", "stop_gradient", "real", "conjugate", "conj")(lambda x: x)
