"""Matrix products. Every contraction becomes a `matmul`, which the CPU kernels make fast."""

from __future__ import annotations

import collections
import functools
import math
import string
from typing import Any

import numpy as np
from tvm import relax

from ..builder import emit, match_size
from ..errors import UnsupportedError
from ..values import Value
from .base import (
    all_axes,
    arithmetic,
    broadcast,
    is_symbolic,
    ops,
    result_type,
    tensor,
    to_numpy,
)

# A tensor or constant array, and one letter for each of its axes.
Term = tuple[Any, str]


@arithmetic("matmul")
def matmul(x1: Any, x2: Any) -> Value:
    dtype = result_type(x1, x2)
    dtype = "int32" if dtype == "int8" else dtype
    x1, x2 = tensor(x1, dtype), tensor(x2, dtype)
    inner = -2 if x2.ndim > 1 else -1
    x1 = match_size(x1, -1, x2.shape[inner])
    x1, x2 = broadcast(x1, match_size(x2, inner, x1.shape[-1]), skip=2)
    return emit(relax.op.matmul(x1.expr, x2.expr))


@arithmetic("einsum")
def einsum(subscripts: str, *operands: Any, **options: Any) -> Value:
    dtype = result_type(*operands)
    dtype = "int32" if dtype == "int8" else dtype
    # Constants stay arrays, so that weights are rearranged now and not on every run.
    values = [tensor(x, dtype) if is_symbolic(x) else to_numpy(x).astype(dtype) for x in operands]
    inputs, output = _parse(subscripts, [x.ndim for x in values])
    terms = _with_agreed_sizes(list(zip(values, inputs)))
    while len(terms) > 1:
        left, right, *terms = terms
        terms.insert(0, _contract(left, right, output + "".join(axes for _, axes in terms)))
    return tensor(_arrange(_sum_unneeded(terms[0], output), list(output)))


def _parse(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with `...` spelt out."""
    text, arrow, output = subscripts.replace(" ", "").partition("->")
    inputs = text.split(",")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    hidden = [rank - len(axes.replace("...", "")) for axes, rank in zip(inputs, ranks, strict=True)]
    spare = spare[: max(hidden)]
    if not arrow:
        counts = collections.Counter(filter(str.isalpha, text))
        output = "..." + "".join(sorted(letter for letter in counts if counts[letter] == 1))
    inputs = [axes.replace("...", spare[len(spare) - n :]) for axes, n in zip(inputs, hidden)]
    if any(len(set(axes)) < len(axes) for axes in inputs):
        raise UnsupportedError(f"einsum {subscripts!r}, which repeats a letter in one operand")
    return inputs, output.replace("...", spare)


def _with_agreed_sizes(terms: list[Term]) -> list[Term]:
    """Drop the axes of size 1 that broadcast, and make the others agree."""
    sizes: dict[str, Any] = {}
    for x, axes in sorted(terms, key=lambda term: isinstance(term[0], Value)):
        for letter, size in zip(axes, x.shape):
            if sizes.get(letter, 1) == 1:
                sizes[letter] = size
    agreed = []
    for x, axes in terms:
        kept = [i for i, letter in enumerate(axes) if x.shape[i] != 1 or sizes[letter] == 1]
        x, axes = x.reshape([x.shape[i] for i in kept]), "".join(axes[i] for i in kept)
        for axis, letter in enumerate(axes):
            if isinstance(x, Value) or x.shape[axis] != sizes[letter]:
                x = match_size(tensor(x), axis, sizes[letter])
        agreed.append((x, axes))
    return agreed


def _sum_unneeded(term: Term, needed: str) -> Term:
    x, axes = term
    summed = [i for i, letter in enumerate(axes) if letter not in needed]
    return (ops.sum(x, summed) if summed else x), "".join(a for a in axes if a in needed)


def _arrange(term: Term, groups: list[str]) -> Any:
    """The tensor with one axis for each group of letters."""
    x, axes = term
    sizes = dict(zip(axes, x.shape))
    order = [axes.index(letter) for letter in "".join(groups)]
    x = ops.transpose(x, order) if isinstance(x, Value) else np.transpose(x, order)
    return x.reshape([math.prod(sizes[letter] for letter in group) for group in groups])


def _contract(left: Term, right: Term, needed: str) -> Term:
    left, right = _sum_unneeded(left, needed + right[1]), _sum_unneeded(right, needed + left[1])

    def own(term: Term, other: Term) -> str:
        return "".join(sorted(set(term[1]) - set(other[1]), key=needed.index))

    # Weights go on the right; otherwise the order that spares a transpose of the result.
    def rightness(term: Term, other: Term) -> tuple[bool, int]:
        return not isinstance(term[0], Value), max(map(needed.index, own(term, other)), default=-1)

    if rightness(left, right) > rightness(right, left):
        left, right = right, left
    shared = [letter for letter in left[1] if letter in right[1]]
    batch = sorted((letter for letter in shared if letter in needed), key=needed.index)
    inner = "".join(letter for letter in shared if letter not in needed)
    rows, columns = own(left, right), own(right, left)
    product = matmul(
        _arrange(left, [*batch, rows, inner]), _arrange(right, [*batch, inner, columns])
    )
    sizes = dict(zip(left[1] + right[1], (*left[0].shape, *right[0].shape)))
    axes = "".join(batch) + rows + columns
    return product.reshape([sizes[letter] for letter in axes]), axes


@arithmetic("tensordot")
def tensordot(x1: Any, x2: Any, axes: Any = 2) -> Value:
    ranks = [ops.ndim(x) if is_symbolic(x) else to_numpy(x).ndim for x in (x1, x2)]
    if isinstance(axes, int):
        axes = (list(range(-axes, 0)), list(range(axes)))
    left = string.ascii_lowercase[: ranks[0]]
    right = list(string.ascii_uppercase[: ranks[1]])
    for a, b in zip(all_axes(axes[0], ranks[0]), all_axes(axes[1], ranks[1]), strict=True):
        right[b] = left[a]
    output = [a for a in left if a not in right] + [b for b in right if b not in left]
    return einsum(f"{left},{''.join(right)}->{''.join(output)}", x1, x2)


@arithmetic("dot")
def dot(x1: Any, x2: Any) -> Value:
    ranks = tensor(x1).ndim, tensor(x2).ndim
    return tensordot(x1, x2, (-1, max(ranks[1] - 2, 0))) if all(ranks) else ops.multiply(x1, x2)


arithmetic("inner")(lambda x1, x2: tensordot(x1, x2, (-1, -1)))
arithmetic("outer")(lambda x1, x2: ops.ravel(x1)[:, None] * ops.ravel(x2))
arithmetic("vdot")(lambda x1, x2: ops.sum(ops.ravel(x1) * ops.ravel(x2)))
arithmetic("cdist")(lambda x, y: ops.norm(tensor(x)[..., None, :] - ops.expand_dims(y, -3), 2, -1))


@arithmetic("cross")
def cross(
    x1: Any, x2: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Value:
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else [axis] * 3
    a, b = ops.unstack(x1, axis=axisa), ops.unstack(x2, axis=axisb)
    if len(a) == len(b) == 2:
        return a[0] * b[1] - a[1] * b[0]
    a, b = ([*parts, ops.zeros_like(parts[0])][:3] for parts in (a, b))
    return ops.stack([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], axisc)


@arithmetic("kron")
def kron(x1: Any, x2: Any) -> Value:
    x1, x2 = tensor(x1), tensor(x2)
    rank = max(x1.ndim, x2.ndim)
    left, right = ([1] * (rank - x.ndim) + list(x.shape) for x in (x1, x2))
    x1 = ops.reshape(x1, [n for size in left for n in (size, 1)])
    x2 = ops.reshape(x2, [n for size in right for n in (1, size)])
    return ops.reshape(x1 * x2, [a * b for a, b in zip(left, right)])


@arithmetic("matrix_power")
def matrix_power(a: Any, n: int) -> Value:
    a = tensor(a)
    if n < 0:
        raise UnsupportedError("the inverse of a matrix")
    if n < 2:
        return a if n else ops.broadcast_to(ops.eye(a.shape[-1], dtype=a.dtype), a.shape)
    half = matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


@arithmetic("dot_product_attention")
def dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    bias: Any = None,
    mask: Any = None,
    scale: Any = None,
    is_causal: bool = False,
    flash_attention: Any = None,
    attn_logits_soft_cap: Any = None,
) -> Value:
    if attn_logits_soft_cap is not None:
        raise UnsupportedError("`attn_logits_soft_cap`, which Keras applies only on some devices")
    query, key, value = tensor(query), tensor(key), tensor(value)
    key, value = (ops.repeat(x, query.shape[2] // x.shape[2], 2) for x in (key, value))
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    logits = einsum("btnh,bsnh->bnts", query * scale, key)
    logits = logits if bias is None else logits + bias
    masks = [] if mask is None else [mask]
    masks += [ops.tri(*logits.shape[-2:], dtype="bool")] if is_causal else []
    if masks:
        # Finite, as in Keras: a row with nothing to attend to averages all the values.
        visible = functools.reduce(ops.logical_and, masks)
        logits = ops.where(visible, logits, -0.7 * float(np.finfo("float32").max))
    return einsum("bnts,bsnh->btnh", ops.softmax(logits), value)
