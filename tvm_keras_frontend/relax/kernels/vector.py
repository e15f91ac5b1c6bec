"""float32 arithmetic on scalars or vectors of any width, with no call into libm.

Every function returns NaN for NaN and reaches its limits exactly. Each evaluates its argument
once; name a result with `Kernel.let` before using it twice.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tvm import tirx

from .builder import lanes_of, literal, scalar_type, splat, vector_type
from .indices import Expr

# Adding this rounds to an integer, and leaves that integer plus the exponent bias in the low bits.
ROUNDER = 1.5 * 2**23 + 127
_NAN = 0x7FC00000
_LN2_HIGH = 0.693359375
_LN2_LOW = math.log(2) - _LN2_HIGH
# Minimax coefficients, lowest power first: (exp(r) - 1) / r for |r| <= ln(2) / 2; tanh(x) / x and
# erf(x) / x as ratios of polynomials in x * x.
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
    lanes = lanes_of(condition)
    return tirx.Select(condition, splat(a, lanes), splat(b, lanes))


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


def bits(x: Expr) -> Expr:
    return tirx.reinterpret(vector_type("int32", lanes_of(x)), x)


def from_bits(x: Expr) -> Expr:
    return tirx.reinterpret(vector_type("float32", lanes_of(x)), x)


def power_of_two(rounded: Expr) -> Expr:
    """`2**n`, from `n + ROUNDER`. It is 0 for -127 and infinite for 128."""
    return from_bits(bits(rounded) << splat(23, lanes_of(rounded), "int32"))


def _exponential(x: Expr, finish: Callable[[Expr, Expr], Expr], shift: int = 0) -> Expr:
    """`finish(s, e)`, where `exp(x) == s * (1 + e) * 2**shift` and `s` is a power of two.

    `s` is 0 for `x / ln(2) - shift` near -127 and infinite near 128. `x` must not go beyond those.
    """

    def reduced(x: Expr, rounded: Expr) -> Expr:
        n = rounded - like(ROUNDER - shift, x)
        r = using(n, lambda n: fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x)))
        scale = power_of_two(rounded)
        return using(scale, lambda s: finish(s, using(r, lambda r: r * polynomial(r, _EXPM1))))

    return using(
        x, lambda x: using(fma(x, 1 / math.log(2), ROUNDER - shift), lambda t: reduced(x, t))
    )


def exp(x: Expr) -> Expr:
    """Results below 3e-38 are flushed to zero."""
    return _exponential(clip(x, -87.3, 89.0), lambda s, e: fma(e, s, s) * like(2.0, s), shift=1)


def exp_negative(x: Expr) -> Expr:
    """`exp` for `x <= 0`."""
    return _exponential(at_least(x, -88.0), lambda s, e: fma(e, s, s))


def expm1_negative(x: Expr) -> Expr:
    """`exp(x) - 1` for `x <= 0`, accurate near zero."""
    return _exponential(at_least(x, -88.0), lambda s, e: fma(e, s, s - like(1.0, s)))


def over_one_plus_exp(top: Expr | float, x: Expr) -> Expr:
    """`top / (1 + exp(x))`."""
    return _exponential(
        clip(x, -88.0, 89.0), lambda s, e: like(top, s) / fma(e + like(1.0, s), s, 1.0)
    )


def sigmoid(x: Expr) -> Expr:
    return over_one_plus_exp(1.0, x * like(-1.0, x))


def _odd_ratio(x: Expr, limit: float, top: Sequence[float], bottom: Sequence[float]) -> Expr:
    """An odd function that is 1 from `limit` on."""

    def ratio(x: Expr) -> Expr:
        return using(x * x, lambda s: x * polynomial(s, top) / polynomial(s, bottom))

    return clip(using(clip(x, -limit, limit), ratio), -1.0, 1.0)


def tanh(x: Expr) -> Expr:
    return _odd_ratio(x, 10.0, _TANH_TOP, _TANH_BOTTOM)


def erf(x: Expr) -> Expr:
    return _odd_ratio(x, 4.2, _ERF_TOP, _ERF_BOTTOM)


def _twice_atanh(s: Expr, terms: int) -> Expr:
    series = [2 / (2 * n + 1) for n in range(terms)]
    return using(s, lambda s: s * using(s * s, lambda square: polynomial(square, series)))


def log(x: Expr) -> Expr:
    def positive(x: Expr) -> Expr:
        def integer(value: int) -> Expr:
            return splat(value, lanes_of(x), "int32")

        def split(raw: Expr, exponent: Expr) -> Expr:
            mantissa = from_bits(raw - (exponent << integer(23)))
            s = using(mantissa, lambda m: (m - like(1.0, x)) / (m + like(1.0, x)))
            n = tirx.Cast(x.ty, exponent) - select(tiny, 24.0, 0.0)
            return fma(n, math.log(2), _twice_atanh(s, 5))

        tiny = x < like(2.0**-126, x)
        sqrt_half = integer(0x3F3504F3)  # The mantissa lands between this and twice this.
        return using(
            bits(select(tiny, x * like(2.0**24, x), x)),
            lambda raw: using((raw - sqrt_half) >> integer(23), lambda e: split(raw, e)),
        )

    def anywhere(x: Expr) -> Expr:
        negative = from_bits(splat(_NAN, lanes_of(x), "int32"))
        special = select(x < like(0.0, x), negative, select(tirx.EQ(x, like(0.0, x)), -math.inf, x))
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
