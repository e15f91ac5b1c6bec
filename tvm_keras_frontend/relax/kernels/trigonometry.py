"""Circular and hyperbolic functions and their inverses, in the manner of `vector`."""

from __future__ import annotations

import math
from collections.abc import Callable

from tvm import tirx

from . import vector
from .floats import bits, format_of, from_bits, integer, with_sign
from .indices import Expr
from .vector import fma, like, polynomial, select, using

# These add up to pi / 2. The first three have so few bits that their small multiples are exact.
_QUARTER_TURN = (201 / 2**7, 2029 / 2**22, 1297 / 2**34)
_QUARTER_TURN_REST = math.pi / 2 - sum(_QUARTER_TURN) + math.sin(math.pi) / 2
_LARGEST_ANGLE = 8192.0


def _series(square: Expr, terms: int, divisor: Callable[[int], int]) -> Expr:
    """The alternating sum of `square**n / divisor(n)`, with `terms` terms in float32."""
    return polynomial(
        square, [(-1) ** n / divisor(n) for n in range(format_of(square).terms(terms))]
    )


def _circular(
    x: Expr, finish: Callable[[Callable[[int], Expr]], Expr], exact: Callable[[Expr], Expr]
) -> Expr:
    """`finish(sine)`, where `sine(n)` is that of `x` plus `n` quarter turns. Huge angles: libm."""

    def reduced(x: Expr, rounded: Expr, turns: Expr) -> Expr:
        for part in (*_QUARTER_TURN, _QUARTER_TURN_REST):
            x = fma(turns, -part, x)
        return using(x, lambda r: using(r * r, lambda square: quadrants(rounded, r, square)))

    def quadrants(rounded: Expr, r: Expr, square: Expr) -> Expr:
        def sine(n: int, odd: Expr, even: Expr) -> Expr:
            quadrant = bits(rounded) + integer(n, r)
            value = select((quadrant & integer(1, r)) > integer(0, r), even, odd)
            return from_bits(
                bits(value) ^ ((quadrant & integer(2, r)) << integer(format_of(r).width - 2, r))
            )

        return using(
            r * _series(square, 5, lambda n: math.factorial(2 * n + 1)),
            lambda odd: using(
                _series(square, 6, lambda n: math.factorial(2 * n)),
                lambda even: finish(lambda n: sine(n, odd, even)),
            ),
        )

    def choose(x: Expr) -> Expr:
        near = using(
            fma(x, 2 / math.pi, format_of(x).rounder),
            lambda t: using(t - like(format_of(x).rounder, x), lambda turns: reduced(x, t, turns)),
        )
        moderate = vector.everywhere(tirx.abs(x) < like(_LARGEST_ANGLE, x))
        return tirx.if_then_else(moderate, near, exact(x))

    return using(x, choose)


def sin(x: Expr) -> Expr:
    return _circular(x, lambda sine: sine(0), tirx.sin)


def cos(x: Expr) -> Expr:
    return _circular(x, lambda sine: sine(1), tirx.cos)


def tan(x: Expr) -> Expr:
    return _circular(x, lambda sine: sine(0) / sine(1), lambda x: tirx.sin(x) / tirx.cos(x))


def _arctangent_to_one(ratio: Expr) -> Expr:
    steep, one = ratio > like(math.tan(math.pi / 8), ratio), like(1.0, ratio)
    return select(steep, like(math.pi / 4, ratio), 0.0) + using(
        select(steep, (ratio - one) / (ratio + one), ratio),
        lambda t: t * using(t * t, lambda square: _series(square, 9, lambda n: 2 * n + 1)),
    )


def atan2(y: Expr, x: Expr) -> Expr:
    def angle(y: Expr, x: Expr) -> Expr:
        up, across = tirx.abs(y), tirx.abs(x)
        steep = up > across
        ratio = select(steep, across, up) / select(steep, up, across)
        # Two zeros or two infinities have no ratio.
        ratio = select(tirx.EQ(up, across), select(up > like(0.0, x), like(1.0, x), 0.0), ratio)
        acute = using(
            using(ratio, _arctangent_to_one), lambda a: select(steep, like(math.pi / 2, a) - a, a)
        )
        left = bits(x) < integer(0, x)
        return with_sign(using(acute, lambda a: select(left, like(math.pi, a) - a, a)), y)

    return using(y, lambda y: using(x, lambda x: angle(y, x)))


def atan(x: Expr) -> Expr:
    return atan2(x, like(1.0, x))


def _other_leg(x: Expr) -> Expr:
    return tirx.sqrt((like(1.0, x) - x) * (like(1.0, x) + x))


def asin(x: Expr) -> Expr:
    return using(x, lambda x: atan2(x, _other_leg(x)))


def acos(x: Expr) -> Expr:
    return using(x, lambda x: atan2(_other_leg(x), x))


def _hyperbolic(x: Expr, factor: Callable[[Expr], Expr]) -> Expr:
    """`factor(expm1(-2|x|)) * exp(|x|)`, in two steps so that only the result can overflow."""
    small = vector.expm1_negative(tirx.abs(x) * like(-2.0, x))
    return using(vector.exp(tirx.abs(x) * like(0.5, x)), lambda root: factor(small) * root * root)


def sinh(x: Expr) -> Expr:
    return using(x, lambda x: with_sign(_hyperbolic(x, lambda e: e * like(0.5, e)), x))


def cosh(x: Expr) -> Expr:
    return using(x, lambda x: _hyperbolic(x, lambda e: fma(e, 0.5, 1.0)))


def _area(size: Expr, less_one: Expr) -> Expr:
    """`log(1 + less_one)`, which for a huge `size` is `log(2 * size)`."""
    huge = size > like(1e18, size)
    return vector.log1p(select(huge, size, less_one)) + select(huge, like(math.log(2), size), 0.0)


def asinh(x: Expr) -> Expr:
    def positive(a: Expr) -> Expr:
        return _area(a, a + a * a / (like(1.0, a) + tirx.sqrt(fma(a, a, 1.0))))

    return using(x, lambda x: with_sign(using(tirx.abs(x), positive), x))


def acosh(x: Expr) -> Expr:
    def area(x: Expr) -> Expr:
        below = x - like(1.0, x)
        return _area(x, below + tirx.sqrt(below) * tirx.sqrt(x + like(1.0, x)))

    return using(x, area)


def atanh(x: Expr) -> Expr:
    def positive(a: Expr) -> Expr:
        return vector.log1p((a + a) / (like(1.0, a) - a)) * like(0.5, a)

    return using(x, lambda x: with_sign(using(tirx.abs(x), positive), x))
