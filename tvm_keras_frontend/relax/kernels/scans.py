"""Cumulative sums and products."""

from __future__ import annotations

import operator

from tvm import tirx

from .builder import lanes_of, splat
from .fused import Fused
from .indices import Expr, Index, ceildiv, is_one, product, smaller, unravel
from .nodes import Node
from .shapes import quotient

_OPERATORS = {"cumsum": (operator.add, 0.0), "cumprod": (operator.mul, 1.0)}
_VECTORS = 4


def scan(kind: str, x: Node, axis: int) -> Node:
    length, inner = x.shape[axis], product(x.shape[axis + 1 :])
    attrs = {"kind": kind, "length": length, "inner": inner}
    return Node("scan", [x], x.shape, x.dtype, attrs, length if is_one(inner) else inner)


def _running_sums(f: Fused, x: Expr) -> Expr:
    """The cumulative sum of the lanes of a vector, by adding it to itself at growing distances."""
    lanes = lanes_of(x)
    for shift in (1 << n for n in range(lanes.bit_length() - 1)):
        x = f.k.let(x)
        x += tirx.Shuffle(
            [f.k.number(0.0, lanes), x], list(range(lanes - shift, 2 * lanes - shift))
        )
    return f.k.let(x)


def generate(f: Fused, node: Node) -> None:
    k, x, length, inner = f.k, f.array(node.inputs[0]), node.attrs["length"], node.attrs["inner"]
    combine, neutral = _OPERATORS[node.attrs["kind"]]
    outer = quotient(node.size, product([length, inner]))

    def along_row(row: Index) -> None:
        total, done = k.register(k.number(neutral)), 0
        # Products stay in order: taken in pairs, they could overflow before they meet a zero.
        if combine is operator.add:
            lanes = f.machine.lanes
            done = length // lanes * lanes
            with k.loop(length // lanes) as i:
                sums = _running_sums(f, x.load(row * length + i * lanes, lanes))
                f.store(row, i * lanes, sums + splat(total.get(), lanes))
                total.set(total.get() + tirx.Shuffle([sums], [lanes - 1]))
        with k.loop(length - done) as i:
            total.set(combine(total.get(), x.load(row * length + done + i)))
            f.store(row, done + i, total.get())

    def down_columns(lanes: int) -> None:
        panels = ceildiv(inner, _VECTORS * lanes)

        def panel(number: Index) -> None:
            first, which = unravel(number, [outer, panels])
            starts = [(which * _VECTORS + v) * lanes for v in range(_VECTORS)]
            totals = [
                (k.let(smaller(start, inner - lanes)), k.register(k.number(neutral, lanes)))
                for start in starts
            ]
            with k.loop(length) as i:
                row = first * length + i
                for column, total in totals:
                    total.set(combine(total.get(), x.load(row * inner + column, lanes)))
                    f.store(row, column, total.get())

        k.parallel(outer * panels, panel, work=f.work())

    if is_one(inner):
        k.parallel(outer, along_row, work=f.work())
    else:
        f.by_width(inner, down_columns)
