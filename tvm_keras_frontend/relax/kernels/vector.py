"""Floating-point arithmetic on scalars or vectors of any width, with no call into libm.

Every function returns NaN for NaN and reaches its limits exactly. Each evaluates its argument
once; name a result with `Kernel.let` before using it twice.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from tvm import tirx

from .builder import lanes_of, literal, scalar_type, splat
from .floats import DOUBLE, bits, format_of, from_bits, integer, with_sign
from .indices import Expr

_LN2 = math.log(2)
_LN2_HIGH = 0.693359375
_LN2_LOW = _LN2 - _LN2_HIGH + 2.3190468138462996e-17  # The last term is what `_LN2` lacks.
# Minimax coefficients for float32, lowest power first: (exp(r) - 1) / r for |r| <= ln(2) / 2;
# tanh(x) / x and erf(x) / x as ratios of polynomials in x * x.
_EXPM1 = (1.0, 0.49999994, 0.16666521, 0.041668389, 0.0083687100, 0.0013814613)
_TANH_TOP = (1.0, 0.13381026, 3.4955880e-3, 2.0609081e-5, 1.3354700e-8)
_TANH_BOTTOM = (1.0, 0.46714339, 2.5876979e-2, 3.2856351e-4, 7.7765669e-7)
_ERF_TOP = (1.1283791435, 0.1852083224, 5.0955695062e-2, 3.4082910107e-3, 2.2905065861e-4)
_ERF_BOTTOM = (
    1.0,
    0.4974692511,
    0.1109850518,
    1.4070470171e-2,
    1.0179625279e-3,
    2.3547966471e-5,
    -1.1791602954e-7,
)
# Taylor's, for float64: the first again, and erf(x) / x in x * x for |x| <= 1.
_LONG_EXPM1 = [1 / math.factorial(n + 1) for n in range(13)]
_LONG_ERF = [
    2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(18)
]


def like(value: Expr | float, other: Expr) -> Expr:
    """A number or a scalar, with the type and the lanes of `other`."""
    return splat(value, lanes_of(other), scalar_type(other))


def using(value: Expr, body: Callable[[Expr], Expr]) -> Expr:
    """`body(value)`, with `value` evaluated once."""
    if isinstance(value, tirx.Var) or literal(value) is not None:
        return body(value)
    var = tirx.Var("t", value.ty)
    return tirx.Let(var, value, body(var))


def fma(a: Expr, b: Expr | float, c: Expr | float) -> Expr:
    """`a * b + c`, in one instruction where the CPU has it."""
    return tirx.call_intrin(a.ty, "tirx.fma", a, like(b, a), like(c, a))


def select(condition: Expr, a: Expr | float, b: Expr | float) -> Expr:
    """A number takes the type of the other choice. Two numbers are float32."""
    dtypes = (scalar_type(x) for x in (a, b) if not isinstance(x, int | float))
    lanes, dtype = lanes_of(condition), next(dtypes, "float32")
    return tirx.Select(condition, splat(a, lanes, dtype), splat(b, lanes, dtype))


def at_least(x: Expr, bound: Expr | float) -> Expr:
    """`max(x, bound)` for a bound that is not NaN."""
    return using(x, lambda x: using(like(bound, x), lambda b: select(b > x, b, x)))


def at_most(x: Expr, bound: Expr | float) -> Expr:
    """`min(x, bound)` for a bound that is not NaN."""
    return using(x, lambda x: using(like(bound, x), lambda b: select(b < x, b, x)))


def clip(x: Expr, low: float, high: float) -> Expr:
    return at_most(at_least(x, low), high)


def maximum(a: Expr, b: Expr) -> Expr:
    """The larger one, or NaN if either is. `tirx.max` drops a NaN on the left."""
    return using(a, lambda a: using(b, lambda b: select(is_nan(b), b, at_least(a, b))))


def minimum(a: Expr, b: Expr) -> Expr:
    return using(a, lambda a: using(b, lambda b: select(is_nan(b), b, at_most(a, b))))


def is_nan(x: Expr) -> Expr:
    return tirx.isnan(x)


def across(x: Expr, combine: Callable[[Expr, Expr], Expr]) -> Expr:
    """Reduce the lanes of `x`, a power of two of them, to a scalar."""
    half = lanes_of(x) // 2
    if not half:
        return x

    def fold(x: Expr) -> Expr:
        parts = [tirx.Shuffle([x], list(range(start, start + half))) for start in (0, half)]
        return across(combine(*parts), combine)

    return using(x, fold)


def everywhere(condition: Expr) -> Expr:
    """Whether a condition holds in all its lanes."""
    return across(select(condition, 0.0, 1.0), lambda a, b: a + b) < 0.5


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    total = like(coefficients[-1], x)
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def rounder(x: Expr) -> float:
    """Adding this rounds to an integer `n`, in the form that `power_of_two` takes."""
    return format_of(x).rounder + format_of(x).bias


def power_of_two(rounded: Expr) -> Expr:
    """`2**n`. It is 0 for the least exponent (-127 in float32) and infinite for the greatest."""
    return from_bits(bits(rounded) << integer(format_of(rounded).fraction, rounded))


def _limits(x: Expr) -> tuple[float, float]:
    """The arguments of `exp` whose powers of two have those exponents."""
    return -format_of(x).bias * _LN2, (format_of(x).bias + 1.4) * _LN2


def _exponential(x: Expr, finish: Callable[[Expr, Expr], Expr], shift: int = 0) -> Expr:
    """`finish(s, e)`, where `exp(x) == s * (1 + e) * 2**shift` and `s` is a power of two.

    `x - shift * ln(2)` must be within the `_limits`.
    """
    series, offset = _LONG_EXPM1 if format_of(x) is DOUBLE else _EXPM1, rounder(x) - shift

    def reduced(x: Expr, rounded: Expr) -> Expr:
        n = rounded - like(offset, x)
        r = using(n, lambda n: fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x)))
        scale = power_of_two(rounded)
        return using(scale, lambda s: finish(s, using(r, lambda r: r * polynomial(r, series))))

    return using(x, lambda x: using(fma(x, 1 / _LN2, offset), lambda t: reduced(x, t)))


def exp(x: Expr) -> Expr:
    """Results below 3e-38 (4e-308 in float64) are flushed to zero."""
    low, high = _limits(x)
    return _exponential(
        clip(x, low + _LN2, high), lambda s, e: fma(e, s, s) * like(2.0, s), shift=1
    )


def exp_negative(x: Expr) -> Expr:
    """`exp` for `x <= 0`."""
    return _exponential(at_least(x, _limits(x)[0]), lambda s, e: fma(e, s, s))


def expm1_negative(x: Expr) -> Expr:
    """`exp(x) - 1` for `x <= 0`, accurate near zero."""
    return _exponential(at_least(x, _limits(x)[0]), lambda s, e: fma(e, s, s - like(1.0, s)))


def over_one_plus_exp(top: Expr | float, x: Expr) -> Expr:
    """`top / (1 + exp(x))`."""
    return _exponential(
        clip(x, *_limits(x)), lambda s, e: like(top, s) / fma(e + like(1.0, s), s, 1.0)
    )


def sigmoid(x: Expr) -> Expr:
    return over_one_plus_exp(1.0, x * like(-1.0, x))


def _odd_ratio(x: Expr, limit: float, top: Sequence[float], bottom: Sequence[float]) -> Expr:
    """An odd function that is 1 from `limit` on."""

    def ratio(x: Expr) -> Expr:
        return using(x * x, lambda s: x * polynomial(s, top) / polynomial(s, bottom))

    return clip(using(clip(x, -limit, limit), ratio), -1.0, 1.0)


def tanh(x: Expr) -> Expr:
    def from_exponential(x: Expr) -> Expr:
        less_one = expm1_negative(tirx.abs(x) * like(-2.0, x))
        return with_sign(using(less_one, lambda e: e / (e + like(2.0, e))), x)

    if format_of(x) is DOUBLE:
        return using(x, from_exponential)
    return _odd_ratio(x, 10.0, _TANH_TOP, _TANH_BOTTOM)


@functools.cache
def _scaled_erfc() -> list[float]:
    """`erfc(x) * exp(x * x)` from 1 to 6, as a polynomial in `(x - 3) / (x + 3)`."""

    def values(points: np.ndarray) -> np.ndarray:
        return np.array([math.erfc(x) * math.exp(x * x) for x in 3 * (1 + points) / (1 - points)])

    series = np.polynomial.Chebyshev.interpolate(values, 15, domain=[-1 / 2, 1 / 3])
    return list(series.convert(kind=np.polynomial.Polynomial).coef)


def erf(x: Expr) -> Expr:
    def positive(a: Expr) -> Expr:
        near = a * using(a * a, lambda square: polynomial(square, _LONG_ERF))
        three = like(3.0, a)
        scaled = using((a - three) / (a + three), lambda t: polynomial(t, _scaled_erfc()))
        far = like(1.0, a) - scaled * exp_negative(a * a * like(-1.0, a))
        return select(a < like(1.0, a), near, far)

    if format_of(x) is DOUBLE:
        return using(x, lambda x: with_sign(using(at_most(tirx.abs(x), 6.0), positive), x))
    return _odd_ratio(x, 4.2, _ERF_TOP, _ERF_BOTTOM)


def _twice_atanh(s: Expr, terms: int) -> Expr:
    series = [2 / (2 * n + 1) for n in range(format_of(s).terms(terms))]
    return using(s, lambda s: s * using(s * s, lambda square: polynomial(square, series)))


def log(x: Expr) -> Expr:
    fraction, bias = format_of(x).fraction, format_of(x).bias

    def positive(x: Expr) -> Expr:
        def split(raw: Expr, exponent: Expr) -> Expr:
            mantissa = from_bits(raw - (exponent << integer(fraction, x)))
            s = using(mantissa, lambda m: (m - like(1.0, x)) / (m + like(1.0, x)))
            n = tirx.Cast(x.ty, exponent) - select(tiny, like(fraction + 1, x), 0.0)
            return fma(n, _LN2, _twice_atanh(s, 5))

        tiny = x < like(2.0 ** (1 - bias), x)
        least = bits(like(math.sqrt(0.5), x))  # The mantissa lands between this and twice this.
        return using(
            bits(select(tiny, x * like(2.0 ** (fraction + 1), x), x)),
            lambda raw: using((raw - least) >> integer(fraction, x), lambda e: split(raw, e)),
        )

    def anywhere(x: Expr) -> Expr:
        nan = from_bits(integer((4 * bias + 3) << (fraction - 1), x))
        special = select(x < like(0.0, x), nan, select(tirx.EQ(x, like(0.0, x)), -math.inf, x))
        ordinary = tirx.And(x > like(0.0, x), x < like(math.inf, x))
        return select(ordinary, positive(x), special)

    return using(x, anywhere)


def log1p(x: Expr) -> Expr:
    def anywhere(x: Expr) -> Expr:
        near_zero = _twice_atanh(x / (x + like(2.0, x)), 5)
        return select(tirx.abs(x) < like(0.25, x), near_zero, log(x + like(1.0, x)))

    return using(x, anywhere)


def softplus(x: Expr) -> Expr:
    def up_to_one(e: Expr) -> Expr:
        return _twice_atanh(e / (e + like(2.0, e)), 7)

    return using(
        x, lambda x: at_least(x, 0.0) + using(exp_negative(tirx.abs(x) * like(-1.0, x)), up_to_one)
    )


def power(x: Expr, y: Expr) -> Expr:
    """`x ** y`. Lanes with an ordinary positive base and a moderate result stay out of libm."""

    def choose(x: Expr, y: Expr, exponent: Expr) -> Expr:
        # The rounding error of the exponent grows with it. NaN and infinity fail the test too.
        fast = everywhere(tirx.abs(exponent) < like(8.0, x))
        return tirx.if_then_else(fast, exp(exponent), tirx.power(x, y))

    return using(x, lambda x: using(y, lambda y: using(y * log(x), lambda e: choose(x, y, e))))
