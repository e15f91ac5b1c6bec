"""Winograd's transforms, which trade most multiplications for additions, and the choice of one.

A tile of `m` outputs of a filter with `r` taps needs `m + r - 1` products on each axis.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from . import vector
from .builder import Kernel
from .indices import (
    Expr,
    Index,
    assuming,
    ceildiv,
    product,
)
from .machine import Machine
from .nodes import Node

# Interpolation points besides infinity, by number of products. These lose less precision than
# the customary 1 and 2, and cost the same with fused multiply-adds.
_POINTS = {4: (0, 1, -1), 6: (0, 0.625, -0.625, 1.5, -1.5), 8: (0, 0.5, -0.5, 1, -1, 2, -2)}
_ROWS_PER_LOAD = 12
"""Rows that multiply a vector of weights in the time it takes to fetch it from main memory."""
_TRANSFORM_COST = 14
"""Multiply-adds that take as long as transforming one value."""
TYPICAL_SIZE = 32


@dataclass(frozen=True)
class Axis:
    """The Toom-Cook algorithm `output @ ((filter @ g) * (input @ d))` on one axis."""

    input: np.ndarray
    filter: np.ndarray
    output: np.ndarray

    @classmethod
    def of(cls, taps: int, products: int) -> Axis:
        if products == 1:
            return cls(np.ones((1, 1)), np.ones((1, 1)), np.ones((1, 1)))
        points = np.array(_POINTS[products], float)

        def powers(count: int) -> np.ndarray:
            return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

        interpolation = np.linalg.inv(powers(products)).T
        interpolation[abs(interpolation) < 1e-9] = 0
        # The last coefficient of each row becomes 1, which saves a multiplication.
        scale = np.array([[row[np.flatnonzero(row)[-1]]] for row in interpolation])
        normalised = (interpolation / scale).round(12)
        return cls(normalised, powers(taps) * scale, powers(products - taps + 1).T)

    @property
    def products(self) -> int:
        return len(self.input)

    @property
    def outputs(self) -> int:
        return len(self.output)


def plane(values: Sequence[Index], fill: int) -> tuple[Index, Index]:
    """The values for the last two axes of a convolution, which may have only one."""
    return (fill, values[0]) if len(values) == 1 else (values[-2], values[-1])


def planes(node: Node) -> Index:
    """The number of planes in a result: one for each sample, or for each of a volume's slices."""
    return product([node.shape[0], *node.shape[1:-3]])


def tiles_along(size: Index, axis: Axis, dilation: int) -> Index:
    """How many tiles cover an axis. Those of a dilated filter are dilated too, and interleave."""
    return ceildiv(size, axis.outputs * dilation) * dilation


def plan(node: Node, machine: Machine) -> tuple[Axis, Axis] | None:
    """The algorithm for each axis, if there is one that beats the direct convolution."""
    window, weights = node.attrs["window"], node.inputs[1]
    channels, filters = node.inputs[0].shape[-1], node.shape[-1]
    if set(window.strides[-2:]) != {1}:
        return None
    if node.dtype != "float32":  # The transforms are exact to twelve digits.
        return None
    if not weights.is_constant or weights.shape[0] > 1 or min(channels, filters) < machine.lanes:
        return None
    taps, batch = plane(window.size, 1), assuming(planes(node))
    channels *= math.prod(window.size[:-2])
    sizes = [assuming(n, TYPICAL_SIZE) for n in plane(node.shape[1:-1], 1)]

    def multiplying(matrices: int, rows: int) -> float:
        return float(matrices * channels * filters * math.hypot(rows, _ROWS_PER_LOAD))

    def cost(axes: tuple[Axis, ...]) -> float:
        tiles = batch * math.prod(map(tiles_along, sizes, axes, plane(window.dilation, 1)))
        products = math.prod(axis.products for axis in axes)
        transforms = products * tiles * (channels + filters) * _TRANSFORM_COST
        return float(multiplying(products, tiles) + transforms)

    # Rounding errors multiply across the axes, so only a lone axis may have eight products.
    counts = [p for p in _POINTS if p < 8 or 1 in taps]
    choices = [[Axis.of(r, p) for p in counts if p > r] if r > 1 else [Axis.of(1, 1)] for r in taps]
    best = min(itertools.product(*choices), key=cost, default=None)
    if best is None or cost(best) > 0.9 * multiplying(math.prod(taps), batch * math.prod(sizes)):
        return None
    return best[0], best[1]


def _combination(coefficients: np.ndarray, values: Sequence[Expr]) -> Expr:
    terms = [(float(c), x) for c, x in zip(coefficients, values, strict=True) if c]
    terms.sort(key=lambda term: term[0] != 1)
    (c, x), *rest = terms
    total = x if c == 1 else x * vector.like(c, x)
    for c, x in rest:
        total = total + x if c == 1 else total - x if c == -1 else vector.fma(x, c, total)
    return total


def transform_input(k: Kernel, axis: Axis, values: Sequence[Expr]) -> list[Expr]:
    """The rows for opposite points are the sum and the difference of an even and an odd part."""
    matrix, values = axis.input, [k.let(value) for value in values]
    result = [_combination(row, values) for row in matrix]
    even = np.arange(axis.products) % 2 == 0
    for i in range(1, axis.products - 1, 2):
        a, b = (k.let(_combination(matrix[i] * part, values)) for part in (even, ~even))
        result[i], result[i + 1] = a + b, a - b
    return result


def transform_output(k: Kernel, axis: Axis, values: Sequence[Expr]) -> list[Expr]:
    """Even rows use the sum of the products at opposite points, and odd rows the difference."""
    values, matrix = [k.let(value) for value in values], axis.output.copy()
    for i in range(1, axis.products - 1, 2):
        a, b = values[i : i + 2]
        values[i : i + 2] = k.let(a + b), k.let(a - b)
        matrix[1::2, i + 1] = matrix[1::2, i]
        matrix[1::2, i] = matrix[0::2, i + 1] = 0
    return [k.let(_combination(row, values)) for row in matrix]
