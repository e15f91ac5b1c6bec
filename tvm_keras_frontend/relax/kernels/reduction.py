"""Sums and extremes along an axis, and what is built on them: softmax and normalisation."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tvm import tirx

from . import vector
from .builder import Kernel, lanes_of, splat
from .fused import MEMORY_COST, Fused
from .indices import Expr, Index, ceildiv, is_one, plain, smaller, unravel
from .nodes import Node
from .shapes import is_static, quotient
from .tile import fitting_lanes

_CHUNK = 128
"""Long sums are sums of sums of this many terms, which keeps their rounding error small."""
_CHAINS = 4
_SHORT_ROW = 256


@dataclass(frozen=True)
class Monoid:
    combine: Callable[[Expr, Expr], Expr]
    neutral: float


_SUM = Monoid(operator.add, 0.0)
_KINDS = {
    "sum": _SUM,
    "mean": _SUM,
    "max": Monoid(vector.maximum, -math.inf),
    "min": Monoid(vector.minimum, math.inf),
}
# Softmax needs no NaN from its maximum: the NaN itself is in the sum.
_LARGEST_NUMBER = Monoid(vector.at_least, -math.inf)


def _fold(
    k: Kernel,
    monoid: Monoid,
    count: Index,
    lanes: int,
    terms: Callable[[Index], Sequence[Expr]],
    width: int,
) -> list[Expr]:
    """Combine `terms(i)`, a list of `width` vectors, over all `i` below `count`."""

    def run(count: Index, terms: Callable[[Index], Sequence[Expr]]) -> list[Expr]:
        totals = [k.register(k.number(monoid.neutral, lanes)) for _ in range(width)]
        with k.loop(count) as i:
            for total, term in zip(totals, terms(i), strict=True):
                total.set(monoid.combine(total.get(), term))
        return [total.get() for total in totals]

    if monoid is not _SUM or (is_static(count) and count <= 2 * _CHUNK):
        return run(count, terms)
    return run(
        ceildiv(count, _CHUNK),
        lambda j: run(smaller(_CHUNK, count - j * _CHUNK), lambda i: terms(j * _CHUNK + i)),
    )


def _fold_row(f: Fused, monoid: Monoid, size: Index, term: Callable[[Index, int], Expr]) -> Expr:
    """Combine `term(start, lanes)` over a row, into a scalar."""
    k = f.k
    lanes = fitting_lanes(f.machine, size) if is_static(size) else f.machine.lanes

    def part(done: Index, count: Index, chains: int, lanes: int) -> list[Expr]:
        if is_static(count) and not plain(count):
            return []

        def terms(i: Index) -> list[Expr]:
            return [term(done + (i * chains + j) * lanes, lanes) for j in range(chains)]

        return _fold(k, monoid, plain(count), lanes, terms, chains)

    def merge(values: list[Expr]) -> Expr:
        while len(values) > 1:
            values = [*values[2:], monoid.combine(*values[:2])]
        return values[0]

    step = _CHAINS * lanes
    vectors = part(0, size // step, _CHAINS, lanes)
    vectors += part(size // step * step, size % step // lanes, 1, lanes)
    scalars = part(size // lanes * lanes, size % lanes, 1, 1)
    return k.let(merge([vector.across(merge(vectors), monoid.combine), *scalars]))


def generate_reduce(f: Fused, node: Node) -> None:
    k, x, kind, length = f.k, f.array(node.inputs[0]), node.attrs["kind"], node.attrs["length"]
    monoid, inner = _KINDS[kind], node.columns
    rows, work = quotient(node.size, inner), f.work(length * MEMORY_COST // 2)

    def deliver(row: Index, column: Index, total: Expr) -> None:
        mean = total / k.number(length, lanes_of(total)) if kind == "mean" else total
        f.store(row, column, mean)

    def along_row(row: Index) -> None:
        total = _fold_row(f, monoid, length, lambda i, lanes: x.load(row * length + i, lanes))
        deliver(row, 0, total)

    def down_columns(lanes: int) -> None:
        width = min(2 * _CHAINS, ceildiv(inner, lanes)) if is_static(inner) else _CHAINS
        panels = ceildiv(inner, width * lanes)

        def panel(number: Index) -> None:
            row, which = unravel(number, [rows, panels])
            columns = [
                k.let(smaller((which * width + v) * lanes, inner - lanes)) for v in range(width)
            ]

            def terms(i: Index) -> list[Expr]:
                return [x.load((row * length + i) * inner + c, lanes) for c in columns]

            totals = _fold(k, monoid, length, lanes, terms, width)
            for column, total in zip(columns, totals, strict=True):
                deliver(row, column, total)

        k.parallel(rows * panels, panel, work=work)

    if is_one(inner):
        k.parallel(rows, along_row, work=work)
    else:
        f.by_width(inner, down_columns)


def generate_softmax(f: Fused, node: Node) -> None:
    k, x, size = f.k, f.array(node.inputs[0]), node.columns
    rows = quotient(node.size, size)
    # One short row would leave lanes idle and wait for its own sums, so a task has many at a time.
    short = is_static(size) and size <= _SHORT_ROW
    group = min(64, 8 * _SHORT_ROW // size) if short else 1 if is_static(size) else 16

    def shifted(row: Index) -> Callable[[Index, int], Expr]:
        top = _fold_row(f, _LARGEST_NUMBER, size, lambda i, n: x.load(row * size + i, n))
        return lambda i, lanes: x.load(row * size + i, lanes) - splat(top, lanes)

    def finish(
        row: Index, logit: Callable[[Index, int], Expr], power: Callable[[Index, int], Expr]
    ) -> None:
        total = _fold_row(f, _SUM, size, power)
        if node.attrs["log"]:
            shift = k.let(vector.log(total))
            f.vectors(size, lambda i, n: f.store(row, i, logit(i, n) - splat(shift, n)))
        else:
            scale = k.let(k.number(1.0) / total)
            f.vectors(size, lambda i, n: f.store(row, i, power(i, n) * splat(scale, n)))

    def long_rows(first: Index, count: Index) -> None:
        powers = k.scratch(size)
        with k.loop(count) as r:
            logit = shifted(row := k.let(first + r))
            f.vectors(size, lambda i, n: powers.store(i, vector.exp_negative(logit(i, n))))
            finish(row, logit, powers.load)

    def short_rows(first: Index, count: Index) -> None:
        logits, powers = k.stack(group * size), k.stack(group * size)
        with k.loop(count) as r:
            logit = shifted(k.let(first + r))
            f.vectors(size, lambda i, n: logits.store(r * size + i, logit(i, n)))
        f.vectors(
            count * size, lambda i, n: powers.store(i, vector.exp_negative(logits.load(i, n)))
        )
        with k.loop(count) as r:
            finish(
                first + r, *(lambda i, n, a=a: a.load(r * size + i, n) for a in (logits, powers))
            )

    def some_rows(number: Index) -> None:
        count = k.let(smaller(group, rows - number * group))
        (short_rows if short else long_rows)(number * group, count)

    k.parallel(ceildiv(rows, group), some_rows, work=f.work(16))


def generate_normalize(f: Fused, node: Node) -> None:
    k, x, size = f.k, f.array(node.inputs[0]), node.columns

    def one_row(row: Index) -> None:
        def original(i: Index, lanes: int) -> Expr:
            return x.load(row * size + i, lanes)

        centre = node.attrs["centre"]
        mean = k.let(_fold_row(f, _SUM, size, original) / k.number(size)) if centre else None

        def centred(i: Index, lanes: int) -> Expr:
            return original(i, lanes) - splat(mean, lanes) if centre else original(i, lanes)

        squares = _fold_row(
            f, _SUM, size, lambda i, n: vector.using(centred(i, n), lambda d: d * d)
        )
        variance = squares / k.number(size) + k.number(node.attrs["epsilon"])
        scale = k.let(k.number(1.0) / tirx.sqrt(variance))
        f.vectors(size, lambda i, n: f.store(row, i, centred(i, n) * splat(scale, n)))

    k.parallel(quotient(node.size, size), one_row, work=f.work(8))
