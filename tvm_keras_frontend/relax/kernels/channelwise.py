"""Windows that keep channels apart: depthwise convolution and pooling.

A vector holds channels, and a tile holds neighbouring outputs of a line, which share their loads.
Padding is never stored: taps outside the input are skipped.
"""

from __future__ import annotations

import math

from tvm import tirx

from . import vector
from .builder import splat
from .fused import Fused, inside, load_or
from .indices import Expr, Index, ceildiv, index, product, ravel, smaller, unravel
from .nodes import Node
from .shapes import Shape, is_static
from .window import Window, absorb_padding

_TILE = 8
_MOST_UNROLLED = 7
"""Taps of a line whose weights fit in registers beside a tile."""
_MOST_EDGE_TILES = 4


def depthwise(x: Node, weights: Node, window: Window, shape: Shape) -> Node:
    """Channels-last, with weights as `[taps, channels]`."""
    attrs = {"kind": "weighted", "window": window}
    return Node("depthwise", [x, weights], shape, x.dtype, attrs, shape[-1])


def pool(kind: str, x: Node, window: Window, shape: Shape, *, counts_padding: bool) -> Node:
    """Channels-last "max" or "avg" pooling. Padding that counts is zeros."""
    if not window.is_padded:
        x, window = absorb_padding(x, window)
        counts_padding = True
    attrs = {"kind": kind, "window": window, "counts_padding": counts_padding}
    return Node("pool", [x], shape, x.dtype, attrs, shape[-1])


class _Line:
    """The outputs that differ only in their last spatial coordinate."""

    def __init__(self, f: Fused, node: Node, number: Index) -> None:
        self.f, self.node, self.number = f, node, number
        self.kind, self.window = node.attrs["kind"], node.attrs["window"]
        self.shape = node.inputs[0].shape
        self.image, *position = map(f.k.let, unravel(number, node.shape[:-2]))
        self.starts = [self.window.start(axis, at) for axis, at in enumerate(position)]
        self.taps = [
            tuple(map(f.k.let, self.within(axis, start, padding=False)))
            for axis, start in enumerate(self.starts)
        ]

    def within(self, axis: int, start: Index, *, padding: bool) -> tuple[Index, Index]:
        """The taps of a window that lie in the input, or in the input and its padding."""
        window, size = self.window, self.shape[axis + 1]
        if not window.before[axis] and self.fits(axis):
            return 0, window.size[axis]
        low, high = (-window.before[axis], size + window.after[axis]) if padding else (0, size)
        return window.taps_within(axis, start, low, high)

    def fits(self, axis: int) -> bool:
        """Whether the last window ends within the input."""
        size, outputs = self.shape[axis + 1], self.node.shape[axis + 1]
        reach = (self.window.size[axis] - 1) * self.window.dilation[axis]
        return is_static(size, outputs) and self.window.start(axis, outputs - 1) + reach < size

    def count(self, position: Index, *, padding: bool) -> Index:
        starts = [*self.starts, self.window.start(-1, position)]
        return product([self.within(a, s, padding=padding)[1] for a, s in enumerate(starts)])

    def initial(self, position: Index) -> Expr:
        if self.kind != "max":
            return self.f.k.number(0.0)
        if not self.node.attrs["counts_padding"] or not self.window.is_padded:
            return self.f.k.number(-math.inf)
        padded = index(self.count(position, padding=False)) < self.count(position, padding=True)
        return self.f.k.let(vector.select(tirx.all(padded), self.f.k.number(0.0), -math.inf))

    def tile(self, first: Index, outputs: int, *, checked: bool) -> None:
        """`outputs` positions from `first` on. Unless `checked`, all their taps are in the line."""
        f, k, window, x = self.f, self.f.k, self.window, self.f.array(self.node.inputs[0])
        (*lines, width, channels), taps = self.shape, window.size[-1]
        stride, dilation = window.strides[-1], window.dilation[-1]
        unrolled = taps if taps <= _MOST_UNROLLED else 1
        initial = [self.initial(first + t) for t in range(outputs)]
        scales = []
        if self.kind == "avg":
            padding = self.node.attrs["counts_padding"]
            counts = (index(self.count(first + t, padding=padding)) for t in range(outputs))
            scales = [k.let(k.number(1.0) / k.number(tirx.max(count, 1))) for count in counts]
        readers: dict[int, list[tuple[int, int]]] = {}
        for t in range(outputs):
            for tap in range(unrolled):
                readers.setdefault(t * stride + tap * dilation, []).append((t, tap))

        def some_channels(c: Index, lanes: int) -> None:
            totals = [k.register(splat(value, lanes)) for value in initial]
            neutral = k.number(-math.inf if self.kind == "max" else 0.0, lanes)
            with k.grid([*(count for _, count in self.taps), taps // unrolled]) as (*steps, step):
                tap = [low + i for (low, _), i in zip(self.taps, steps, strict=True)]
                where = [self.starts[a] + i * window.dilation[a] for a, i in enumerate(tap)]
                left = window.start(-1, first) + step * dilation
                at = k.let((ravel([self.image, *where], lines) * width + left) * channels + c)
                if self.kind == "weighted":
                    weights = f.array(self.node.inputs[1])
                    own = k.let(ravel([*tap, step], window.size) * channels + c)
                    factors = [
                        k.let(weights.load(own + i * channels, lanes)) for i in range(unrolled)
                    ]
                for offset, uses in sorted(readers.items()):
                    valid = inside(left + offset, width) if checked else True
                    if valid is False:
                        continue
                    value = k.let(load_or(x, at + offset * channels, lanes, valid, neutral))
                    for t, i in uses:
                        if self.kind == "weighted":
                            totals[t].set(vector.fma(value, factors[i], totals[t].get()))
                        elif self.kind == "max":
                            totals[t].set(vector.maximum(totals[t].get(), value))
                        else:
                            totals[t].set(totals[t].get() + value)
            values = [total.get() for total in totals]
            if scales:
                values = [v * splat(s, lanes) for v, s in zip(values, scales, strict=True)]
            f.store_tile(self.number * self.node.shape[-2] + first, [c], [[v] for v in values])

        f.vectors(channels, some_channels)

    def is_interior(self, first: Index, outputs: int) -> Expr | bool:
        reach = (self.window.size[-1] - 1) * self.window.dilation[-1]
        low, high = self.window.start(-1, first), self.window.start(-1, first + outputs - 1) + reach
        if is_static(first, self.shape[-2]):
            return bool(low >= 0 and high < self.shape[-2])
        return tirx.all(low >= 0, high < self.shape[-2])

    def static_tiles(self) -> bool:
        """Cover a line of known length with a loop, and with code of their own for its edges."""
        length = self.node.shape[-2]
        count = ceildiv(length, _TILE)
        size = ceildiv(length, count)
        firsts = [min(i * size, length - size) for i in range(count)]
        interior = [first for first in firsts if self.is_interior(first, size)]
        if count - len(interior) > _MOST_EDGE_TILES:
            return False
        for first in firsts:
            if first not in interior:
                self.tile(first, size, checked=True)
            elif first == interior[0]:
                with self.f.k.loop(len(interior)) as i:
                    start = self.f.k.let(smaller(first + i * size, interior[-1]))
                    self.tile(start, size, checked=False)
        return True

    def dynamic_tiles(self) -> None:
        k, length = self.f.k, self.node.shape[-2]
        with k.loop(ceildiv(length, _TILE)) as i:
            first = k.let(index(i * _TILE))
            fast = tirx.all(index(first) + _TILE <= length, self.is_interior(first, _TILE))
            with k.when(fast):
                self.tile(first, _TILE, checked=False)
            with k.otherwise(), k.loop(smaller(_TILE, length - first)) as t:
                self.tile(first + t, 1, checked=True)


def generate(f: Fused, node: Node) -> None:
    def line(number: Index) -> None:
        outputs = _Line(f, node, number)
        if not (is_static(node.shape[-2], node.inputs[0].shape[-2]) and outputs.static_tiles()):
            outputs.dynamic_tiles()

    taps = math.prod(node.attrs["window"].size)
    f.k.parallel(product(node.shape[:-2]), line, work=f.work(2 * taps))
