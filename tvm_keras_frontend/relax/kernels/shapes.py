"""Questions about sizes that may be symbolic. "No" means "not provably"."""

from __future__ import annotations

from collections.abc import Sequence

import tvm
import tvm_ffi
from tvm import tirx

from .indices import Index, index, is_one, plain, product

Shape = tuple[Index, ...]


def _factors(value: Index) -> list[Index]:
    if isinstance(value, tirx.Mul):
        return _factors(value.a) + _factors(value.b)
    return [plain(value)]


def constant_factor(value: Index) -> Index:
    """The product of the constant factors of `value`."""
    return product([factor for factor in _factors(value) if isinstance(factor, int)])


def quotient(a: Index, b: Index) -> Index | None:
    """`a / b`, if `b` divides `a`."""
    top, bottom = _factors(a), _factors(b)
    rest = [factor for factor in top if not isinstance(factor, int)]
    for factor in bottom:
        if not isinstance(factor, int):
            equal = [i for i, other in enumerate(rest) if tvm_ffi.structural_equal(factor, other)]
            if not equal:
                return None
            del rest[equal[0]]
    high, low = constant_factor(a), constant_factor(b)
    return None if not low or high % low else product([*rest, high // low])


def same(a: Index, b: Index) -> bool:
    a, b = plain(a), plain(b)
    if isinstance(a, int) and isinstance(b, int):
        return a == b
    return is_one(quotient(a, b)) or bool(tvm.sym.Analyzer().can_prove_equal(index(a), index(b)))


def same_shape(a: Sequence[Index], b: Sequence[Index]) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def is_static(*values: Index) -> bool:
    return all(isinstance(plain(value), int) for value in values)


def with_rank(shape: Sequence[Index], rank: int) -> Shape:
    """`shape` with ones in front, as broadcasting sees it."""
    return (1,) * (rank - len(shape)) + tuple(shape)


def broadcast(*shapes: Sequence[Index]) -> Shape:
    """The result of broadcasting shapes that are known to fit together."""
    rank = max(map(len, shapes))
    axes = zip(*(with_rank(shape, rank) for shape in shapes), strict=True)
    return tuple(next((dim for dim in dims if not is_one(dim)), 1) for dims in axes)


def broadcasts_to(shape: Sequence[Index], result: Sequence[Index]) -> bool:
    return len(shape) <= len(result) and all(
        is_one(a) or same(a, b) for a, b in zip(with_rank(shape, len(result)), result, strict=True)
    )


def strides_of(shape: Sequence[Index]) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def runs(shape: Shape, strides: Shape, result: Shape) -> list[tuple[Index, Index]]:
    """How an operand covers `result`: merged axes as (size, stride), with 0 where it repeats."""
    merged: list[tuple[Index, Index]] = []
    for axis, dim in enumerate(result, len(shape) - len(result)):
        if is_one(dim):
            continue
        stride = 0 if axis < 0 or is_one(shape[axis]) else strides[axis]
        if merged and same(merged[-1][1], product([dim, stride]) if not is_zero(stride) else 0):
            dim = product([merged.pop()[0], dim])
        merged.append((dim, stride))
    return merged or [(1, 1)]


def is_zero(value: Index) -> bool:
    return isinstance(value, int) and not value


def dot(coordinates: Sequence[Index], strides: Sequence[Index]) -> Index:
    return plain(sum(c * s for c, s in zip(coordinates, strides, strict=True)))
