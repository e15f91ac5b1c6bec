"""The two formats that kernels compute in, and their bits."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tvm import tirx

from .builder import lanes_of, scalar_type, splat, vector_type
from .indices import Expr


@dataclass(frozen=True)
class Format:
    """An IEEE 754 format of `width` bits, with `fraction` of them after the point."""

    width: int
    fraction: int

    @property
    def bias(self) -> int:
        return (1 << (self.width - self.fraction - 2)) - 1

    @property
    def rounder(self) -> float:
        """Adding this rounds to an integer, and leaves that integer in the low bits."""
        return 1.5 * (1 << self.fraction)

    def terms(self, count: int) -> int:
        """The length of a series that is as exact here as `count` terms are in float32."""
        return math.ceil(count * self.fraction / SINGLE.fraction)


SINGLE, DOUBLE = Format(32, 23), Format(64, 52)
FORMATS = {"float32": SINGLE, "float64": DOUBLE}


def format_of(x: Expr) -> Format:
    return FORMATS[scalar_type(x)]


def bits(x: Expr) -> Expr:
    return tirx.reinterpret(vector_type(f"int{x.ty.dtype.bits}", lanes_of(x)), x)


def from_bits(x: Expr) -> Expr:
    return tirx.reinterpret(vector_type(f"float{x.ty.dtype.bits}", lanes_of(x)), x)


def integer(value: int, x: Expr) -> Expr:
    """An integer with the width and the lanes of `x`."""
    return splat(value, lanes_of(x), f"int{x.ty.dtype.bits}")


def with_sign(magnitude: Expr, x: Expr) -> Expr:
    return tirx.call_llvm_pure_intrin(x.ty, "llvm.copysign", magnitude, x)
