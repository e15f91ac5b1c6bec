"""Arithmetic on sizes and positions, which stays in Python where they are constants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import tvm
import tvm_ffi
from tvm import tirx

Expr: TypeAlias = Any
"""A TIR expression, scalar or vector."""
Index: TypeAlias = Any
"""A Python int or an int64 TIR expression."""


def index(value: Index) -> Expr:
    """`value` as an int64 expression."""
    return tirx.IntImm("int64", value) if isinstance(value, int) else value


def plain(value: Index) -> Index:
    """`value` as a Python int where it is a constant."""
    return int(value) if isinstance(value, tirx.IntImm) else value


def is_one(value: Index) -> bool:
    return isinstance(value := plain(value), int) and value == 1


def product(dims: Sequence[Index]) -> Index:
    """The product of some dimensions, with the constant ones gathered into one factor."""
    dims = [plain(dim) for dim in dims]
    constant = math.prod(dim for dim in dims if isinstance(dim, int))
    return plain(math.prod([dim for dim in dims if not isinstance(dim, int)]) * constant)


def ceildiv(a: Index, b: Index) -> Index:
    return plain((a + (b - 1)) // b)


def smaller(a: Index, b: Index) -> Index:
    both = isinstance(a, int) and isinstance(b, int)
    return min(a, b) if both else plain(tirx.min(index(a), index(b)))


def larger(a: Index, b: Index) -> Index:
    both = isinstance(a, int) and isinstance(b, int)
    return max(a, b) if both else plain(tirx.max(index(a), index(b)))


def bit_length(value: Index) -> Index:
    """The number of bits in `value`, and at least one."""
    if isinstance(value := larger(value, 1), int):
        return value.bit_length()
    return 64 - tirx.clz(value).astype("int64")


def unravel(flat: Index, dims: Sequence[Index]) -> list[Index]:
    """The coordinates of element number `flat` of a row-major array."""
    coordinates = []
    for axis in reversed(range(len(dims))):
        if all(is_one(dim) for dim in dims[:axis]):
            coordinates.append(flat)
            flat = 0
        else:
            coordinates.append(plain(tirx.truncmod(index(flat), index(dims[axis]))))
            flat = plain(tirx.truncdiv(index(flat), index(dims[axis])))
    return coordinates[::-1]


def ravel(coordinates: Sequence[Index], dims: Sequence[Index]) -> Index:
    """The inverse of `unravel`."""
    flat: Index = 0
    for coordinate, dim in zip(coordinates, dims, strict=True):
        flat = flat * dim + coordinate
    return plain(flat)


def symbols(value: object) -> list[Expr]:
    """The variables in an expression, or in a list of them, in order of appearance."""
    found: dict[Expr, None] = {}
    tvm_ffi.structural_walk(value, (tvm.ir.Var, lambda var: found.setdefault(var)))
    return list(found)


def substitute(node: Any, values: dict[Expr, Expr]) -> Any:
    """`node` with some variables replaced."""
    return tvm_ffi.structural_map(node, (tvm.ir.Var, lambda var: values.get(var, var)))


def assuming(value: Index, size: int = 1) -> int:
    """What `value` comes to when each of its symbolic dimensions is `size`."""
    if isinstance(value := plain(value), int):
        return value
    known = substitute(value, dict.fromkeys(symbols(value), index(size)))
    return int(tvm.sym.Analyzer().simplify(known))
