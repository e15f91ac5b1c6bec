"""The fast Fourier transform of real lines, a vector of them at a time.

A line's even and odd values are the two parts of a complex line of half the length. That is
transformed in Stockham's order, which needs no sorting, and the two spectra are then pulled apart.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from . import nodes
from .builder import Kernel, Writable, splat
from .fused import Fused
from .indices import Expr, Index, product
from .nodes import Node
from .shapes import Shape
from .vector import fma, like

_RADICES = (4, 2, 3, 5, 7)


def _radices(length: int) -> list[int]:
    """The small factors of `length`. Their product falls short of it if it has a large one."""
    found = []
    for radix in _RADICES:
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return found


def transform(x: Node, shape: Shape, dtype: str) -> Node | None:
    """The real parts of `rfft` and then the imaginary ones. None for a length with no kernel."""
    *outer, length = x.shape
    if 2 * product(_radices(length // 2)) != length:
        return None
    order = [x.rank - 1, *range(x.rank - 1)]
    lines = nodes.permute(x, order)
    result = Node("fourier", [lines], (shape[-1], *outer), dtype, {}, product(outer))
    return nodes.permute(result, nodes.inverse(order))


@dataclass(frozen=True)
class _Complex:
    real: Expr
    imag: Expr

    def __add__(self, other: _Complex) -> _Complex:
        return _Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: _Complex) -> _Complex:
        return _Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: _Complex) -> _Complex:
        real = self.real * other.real - self.imag * other.imag
        return _Complex(real, fma(self.real, other.imag, self.imag * other.real))

    def conjugate(self) -> _Complex:
        return _Complex(self.real, self.imag * like(-1.0, self.imag))

    def turned(self, part: int, whole: int) -> _Complex:
        """Rotated clockwise by `part / whole` of a circle."""
        if part % whole == 0:
            return self
        if 4 * part == whole:
            return _Complex(self.imag, self.real).conjugate()
        root = np.exp(-2j * np.pi * part / whole)
        return self * _Complex(like(root.real, self.real), like(root.imag, self.real))

    def named(self, k: Kernel) -> _Complex:
        return _Complex(k.let(self.real), k.let(self.imag))


def _butterfly(k: Kernel, values: list[_Complex]) -> list[_Complex]:
    """The transform of a few values in registers."""
    count, values = len(values), [value.named(k) for value in values]
    if count % 2:
        terms = ([x.turned(i * j, count) for j, x in enumerate(values)] for i in range(count))
        return [reduce(_Complex.__add__, row) for row in terms]
    even = [x.named(k) for x in _butterfly(k, values[::2])]
    odd = [x.named(k).turned(i, count) for i, x in enumerate(_butterfly(k, values[1::2]))]
    return [*map(_Complex.__add__, even, odd), *map(_Complex.__sub__, even, odd)]


def generate(f: Fused, node: Node) -> None:
    k, x, length, lines = f.k, f.array(node.inputs[0]), node.inputs[0].shape[0], node.columns
    half = length // 2
    roots = np.exp(-2j * np.pi * np.arange(length) / length).view("float64")
    table = f.constant(np.where(abs(roots) < 1e-15, 0, roots))

    def some_lines(first: Index, lanes: int) -> None:
        def root(number: Index) -> _Complex:
            return _Complex(*(splat(table.load(2 * number + i), lanes) for i in range(2))).named(k)

        def load(array: Writable, start: Index, stride: Index, at: Index) -> _Complex:
            parts = (array.load(start + (2 * at + i) * stride, lanes) for i in range(2))
            return _Complex(*parts).named(k)

        read: Callable[[Index], _Complex] = partial(load, x, first, lines)
        tables, done = [k.scratch(length * lanes) for _ in range(2)], 1
        for stage, radix in enumerate(_radices(half)):
            target, rest = tables[stage % 2], half // done // radix
            with k.grid([done, rest]) as (i, j):
                values = [read((q * rest + j) * done + i) for q in range(radix)]
                if done > 1:
                    values[1:] = [values[q] * root(2 * q * i * rest) for q in range(1, radix)]
                for q, value in enumerate(_butterfly(k, values)):
                    at = 2 * ((j * radix + q) * done + i) * lanes
                    target.store(at, value.real)
                    target.store(at + lanes, value.imag)
            read, done = partial(load, target, 0, lanes), done * radix
        with k.loop(half + 1) as i:
            own, mirrored = read(i % half), read((half - i) % half).conjugate()
            twice = own + mirrored + (own - mirrored).turned(1, 4).named(k) * root(i)
            f.store(i, first, twice.real * k.number(0.5, lanes))
            f.store(half + 1 + i, first, twice.imag * k.number(0.5, lanes))

    f.side_by_side(some_lines, f.work(32))
