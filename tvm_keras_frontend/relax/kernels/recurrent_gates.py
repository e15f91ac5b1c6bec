"""The arithmetic of a cell's gates on vectors, which in a small layer outweighs its products.

In float32, sigmoid and tanh are fractions, so that the product of two needs one division. They are
shorter than those of `vector`: a sigmoid below 1e-9 keeps five digits, not six.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from tvm import tirx

from . import vector
from .builder import Kernel
from .functions import FUNCTIONS
from .indices import Expr
from .vector import fma, like

_LOG2_E = 1 / math.log(2)
# (2**r - 1) / r at Chebyshev's points, which is within 5e-7 of it for |r| <= 1 / 2.
_GROWTH = (0.693147181, 0.24022349, 0.0555038101, 0.00966636852, 0.00133813025)

_OTHERS: dict[str, Callable[[Expr], Expr]] = {
    "linear": lambda x: x,
    "sigmoid": vector.sigmoid,
    "tanh": vector.tanh,
    "relu": lambda x: vector.at_least(x, 0.0),
    "hard_sigmoid": lambda x: vector.clip(fma(x, 1 / 6, 0.5), 0.0, 1.0),
    "hard_sigmoid_keras2": lambda x: vector.clip(fma(x, 0.2, 0.5), 0.0, 1.0),
    "elu": lambda x: vector.at_least(x, 0.0) + vector.expm1_negative(vector.at_most(x, 0.0)),
    "softplus": vector.softplus,
    "softsign": lambda x: x / (like(1.0, x) + tirx.abs(x)),
    **{name: FUNCTIONS[f"nn.{name}"].build for name in ("gelu", "selu", "silu")},
}


@dataclass(frozen=True)
class Fraction:
    """A division that has not been done yet. `top` is None for one."""

    top: Expr | None
    bottom: Expr


def value_of(x: Expr | Fraction) -> Expr:
    if not isinstance(x, Fraction):
        return x
    return (like(1.0, x.bottom) if x.top is None else x.top) / x.bottom


@dataclass(frozen=True)
class GateOps:
    """The operations that `cells.step` needs. Pass its results through `value_of`."""

    k: Kernel

    def add(self, a: Expr | Fraction, b: Expr | Fraction) -> Expr:
        return value_of(a) + value_of(b)

    def multiply(self, a: Expr | Fraction, b: Expr | Fraction) -> Expr | Fraction:
        if isinstance(a, Fraction) and isinstance(b, Fraction) and a.top is None:
            return Fraction(b.top, a.bottom * b.bottom)
        return value_of(a) * value_of(b)

    def one_minus(self, a: Expr | Fraction) -> Expr:
        return like(1.0, value_of(a)) - value_of(a)

    def activate(self, activation: str, a: Expr | Fraction) -> Expr | Fraction:
        k, x = self.k, self.k.let(value_of(a))
        if activation == "sigmoid" and k.real == "float32":
            scale, r = self._split(x * like(-_LOG2_E, x), 128.0)
            return Fraction(None, k.let(fma(vector.polynomial(r, [1.0, *_GROWTH]), scale, 1.0)))
        if activation == "tanh" and k.real == "float32":
            scale, r = self._split(x * like(2 * _LOG2_E, x), 30.0)
            grown = k.let(fma(r * vector.polynomial(r, _GROWTH), scale, scale - like(1.0, x)))
            return Fraction(grown, k.let(grown + like(2.0, x)))
        return k.let(_OTHERS[activation](x))

    def _split(self, y: Expr, limit: float) -> tuple[Expr, Expr]:
        """A power of two and a small `r` whose product with `2**r` is `2**y`, up to `limit`."""
        y = self.k.let(vector.clip(y, -126.0, limit))
        rounded = self.k.let(y + like(vector.rounder(y), y))
        whole = self.k.let(rounded - like(vector.rounder(y), y))
        return self.k.let(vector.power_of_two(rounded)), self.k.let(y - whole)
