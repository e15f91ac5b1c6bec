"""The elementwise operators that can be fused into a kernel, by their names in Relax."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

from tvm import tirx

from . import trigonometry, vector
from .builder import lanes_of, literal, scalar_type, vector_type
from .floats import FORMATS
from .indices import Expr
from .vector import like, select

FLOAT = frozenset(FORMATS)
_INTEGERS = frozenset({"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"})
NUMBERS = FLOAT | _INTEGERS
BOOL = frozenset({"bool"})
STORABLE = NUMBERS | BOOL
_Binary = Callable[[Expr, Expr], Expr]


@dataclass(frozen=True)
class Function:
    build: Callable[..., Expr]
    """From named values with equal lanes, and the operator's attributes."""
    dtypes: frozenset[str] = FLOAT
    cost: int = 1
    """Roughly, in instructions."""


def _is_float(x: Expr) -> bool:
    return scalar_type(x) in FLOAT


def _extreme(bounded: _Binary, general: _Binary, integer: _Binary) -> Function:
    def build(a: Expr, b: Expr) -> Expr:
        if not _is_float(a):
            return integer(a, b)
        if literal(a) is not None:
            a, b = b, a
        return general(a, b) if literal(b) is None else bounded(a, b)

    return Function(build, NUMBERS)


def _not_equal(a: Expr, b: Expr) -> Expr:
    if not _is_float(a):
        return tirx.NE(a, b)
    return tirx.Or(tirx.NE(a, b), tirx.Or(vector.is_nan(a), vector.is_nan(b)))


def cast(x: Expr, dtype: str) -> Expr:
    if scalar_type(x) == dtype:
        return x
    if dtype == "bool":
        return _not_equal(x, like(0, x))
    return tirx.Cast(vector_type(dtype, lanes_of(x)), x)


def _negative(x: Expr) -> Expr:
    return x * like(-1, x)


def _gelu(x: Expr) -> Expr:
    return x * vector.fma(vector.erf(x * like(math.sqrt(0.5), x)), 0.5, 0.5)


def _gelu_tanh(x: Expr) -> Expr:
    # (1 + tanh(u)) / 2 is sigmoid(2 * u).
    scale = -2 * math.sqrt(2 / math.pi)
    return vector.over_one_plus_exp(x, x * vector.fma(x * x, scale * 0.044715, scale))


def _selu(x: Expr) -> Expr:
    below = vector.expm1_negative(x) * like(1.6732632423543772, x)
    return select(x > like(0.0, x), x, below) * like(1.0507009873554805, x)


def _softplus(x: Expr, beta: float = 1.0, threshold: float = math.inf) -> Expr:
    scaled = x * like(beta, x)
    return select(scaled > like(threshold, x), x, vector.softplus(scaled) * like(1 / beta, x))


def _tanh_softplus(x: Expr) -> Expr:
    """The factor of mish, from one exponential."""
    less_one = vector.using(vector.exp(vector.at_most(x, 20.0)), lambda e: e * (e + like(2.0, e)))
    return vector.using(less_one, lambda n: n / (n + like(2.0, n)))


def _leaky(x: Expr, slope: Expr) -> Expr:
    return select(x > like(0.0, x), x, x * slope)


def _sign(x: Expr) -> Expr:
    return select(x > like(0.0, x), 1.0, select(x < like(0.0, x), -1.0, x))


def _power(x: Expr, y: Expr) -> Expr:
    exponent = literal(y)
    if exponent is not None and exponent in (1, 2, 3, 4):
        return math.prod([x] * (int(exponent) - 1), start=x)
    return vector.power(x, y)


FUNCTIONS: dict[str, Function] = {
    "astype": Function(lambda x: x, STORABLE),  # Every result is cast to its node's dtype.
    "add": Function(operator.add, NUMBERS),
    "subtract": Function(operator.sub, NUMBERS),
    "multiply": Function(operator.mul, NUMBERS),
    "divide": Function(tirx.Div, cost=4),
    "floor_divide": Function(tirx.floordiv, _INTEGERS, cost=8),
    "floor_mod": Function(tirx.floormod, _INTEGERS, cost=8),
    "negative": Function(_negative),
    "square": Function(lambda x: x * x, NUMBERS),
    "abs": Function(tirx.abs),
    "sign": Function(_sign, cost=4),
    "floor": Function(tirx.floor),
    "ceil": Function(tirx.ceil),
    "trunc": Function(tirx.trunc),
    "sqrt": Function(tirx.sqrt, cost=8),
    "rsqrt": Function(lambda x: like(1.0, x) / tirx.sqrt(x), cost=12),
    "power": Function(_power, cost=8),
    "maximum": _extreme(vector.at_least, vector.maximum, tirx.Max),
    "minimum": _extreme(vector.at_most, vector.minimum, tirx.Min),
    "equal": Function(tirx.EQ, STORABLE),
    "not_equal": Function(_not_equal, STORABLE),
    "less": Function(tirx.LT, NUMBERS),
    "less_equal": Function(tirx.LE, NUMBERS),
    "greater": Function(tirx.GT, NUMBERS),
    "greater_equal": Function(tirx.GE, NUMBERS),
    "isnan": Function(vector.is_nan),
    "isinf": Function(lambda x: tirx.abs(x) >= like(math.inf, x)),
    "isfinite": Function(lambda x: tirx.abs(x) < like(math.inf, x)),
    "logical_and": Function(tirx.And, BOOL),
    "logical_or": Function(tirx.Or, BOOL),
    "logical_not": Function(tirx.Not, BOOL),
    "where": Function(lambda c, a, b: tirx.Select(cast(c, "bool"), a, b), STORABLE),
    "exp": Function(vector.exp, cost=15),
    "log": Function(vector.log, cost=25),
    "erf": Function(vector.erf, cost=20),
    "tanh": Function(vector.tanh, cost=16),
    "sigmoid": Function(vector.sigmoid, cost=18),
    **{
        name: Function(getattr(trigonometry, name), cost=40)
        for function in ("sin", "cos", "tan", "sinh", "cosh")
        for name in (function, f"a{function}")
    },
    "atanh": Function(trigonometry.atanh, cost=40),
    "atan2": Function(trigonometry.atan2, cost=40),
    "nn.relu": Function(lambda x: vector.at_least(x, 0.0)),
    "nn.leakyrelu": Function(lambda x, alpha: _leaky(x, like(alpha, x)), cost=3),
    "nn.prelu": Function(_leaky, cost=3),
    "nn.silu": Function(lambda x: vector.over_one_plus_exp(x, _negative(x)), cost=18),
    "nn.gelu": Function(_gelu, cost=24),
    "nn.gelu_tanh": Function(_gelu_tanh, cost=21),
    "nn.selu": Function(_selu, cost=18),
    "nn.softplus": Function(_softplus, cost=30),
    "tanh_softplus": Function(_tanh_softplus, cost=22),
}
