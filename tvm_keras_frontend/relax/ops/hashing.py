"""The hashes that TensorFlow takes of an integer: of its decimal digits, or of its bits."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from tvm import te, tirx
from tvm.script.ir_builder import IRBuilder
from tvm.script.ir_builder import tirx as T

from ..builder import current
from ..values import Value
from .base import operation, ops, tensor

_MOST_DIGITS = 19
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_CROSS_KEY, _CROSS_FACTOR = 0xDECAFCAFFE, 0xC6A4A7935BD1E995
_SIP_CONSTANTS = (0x736F6D6570736575, 0x646F72616E646F6D, 0x6C7967656E657261, 0x7465646279746573)


def _bits(x: Any) -> Any:
    """A _Word, a Python int or an integer expression, as a uint64 expression."""
    if isinstance(x, int):
        return tirx.const(x % 2**64, "uint64")
    return x.expr if isinstance(x, _Word) else tirx.Cast("uint64", x)


def _kept(value: Any) -> _Word:
    """A word in memory. TVM would inline a variable, and each round would double the code."""
    cell = T.buffer_proxy(T.decl_buffer([1], "uint64", scope="local"))
    cell[0] = _bits(value)
    return _Word(cell[0])


def _operator(function: Callable[[Any, Any], Any], *, keep: bool = False) -> Any:
    return lambda self, other: (_kept if keep else _Word)(function(self.expr, _bits(other)))


def _wrapping_sum(a: Any, b: Any) -> Any:
    rest = _bits(2**63 - 1)
    return ((a & rest) + (b & rest)) ^ ((a ^ b) & _bits(2**63))


def _wrapping_product(a: Any, b: Any) -> Any:
    low, high = lambda x: x & _bits(2**32 - 1), lambda x: x >> _bits(32)
    lowest = low(a) * low(b)
    upper = high(lowest) + low(low(a) * high(b)) + low(high(a) * low(b))
    return (upper << _bits(32)) | low(lowest)


class _Word:
    """64 bits in the loop being built. Sums and products wrap, which TVM's own need not."""

    def __init__(self, value: Any) -> None:
        self.expr = _bits(value)
        self.signed = tirx.Cast("int64", self.expr)  # to compare, if it is below 2**63

    __add__, __mul__ = _operator(_wrapping_sum, keep=True), _operator(_wrapping_product, keep=True)
    __floordiv__, __mod__ = _operator(operator.floordiv, keep=True), _operator(operator.mod)
    __and__, __or__, __xor__ = map(_operator, (operator.and_, operator.or_, operator.xor))
    __lshift__, __rshift__ = _operator(operator.lshift), _operator(operator.rshift)

    def rotated(self, right: int) -> _Word:
        return _kept((self.expr >> _bits(right % 64)) | (self.expr << _bits(-right % 64)))

    def mixed(self) -> _Word:
        return _kept(self ^ self >> 47)


def _select(condition: Any, yes: Any, no: Any) -> _Word:
    return _kept(tirx.Select(condition, _bits(yes), _bits(no)))


class _Decimal:
    """An int64 as text, in three little-endian words."""

    def __init__(self, number: _Word) -> None:
        negative = (number >> 63).signed > 0
        rest = _select(negative, (number ^ -1) + 1, number)
        self.words, self.length = [rest % 10 | ord("0"), _kept(0), _kept(0)], _kept(1)
        for _ in range(_MOST_DIGITS - 1):
            rest //= 10
            self._prepend(rest % 10 | ord("0"), rest.signed > 0)
        self._prepend(ord("-"), negative)

    def _prepend(self, character: Any, condition: Any) -> None:
        carried = [character, *(word >> 56 for word in self.words[:-1])]
        self.words = [_select(condition, x << 8 | y, x) for x, y in zip(self.words, carried)]
        self.length += condition

    def read(self, offset: _Word, count: int) -> _Word:
        """`count` bytes from an offset below 16."""
        low, high = (_select(offset.signed < 8, *self.words[i : i + 2]) for i in (0, 1))
        shift = (offset & 7) << 3
        return _kept((low >> shift | high << 1 << (shift ^ 63)) & (256**count - 1))


def _farmhash(text: _Decimal) -> _Word:
    """FarmHash's Fingerprint64, which has a formula for each range of lengths."""
    length, (first, second, _) = text.length, text.words
    factor, last = length * 2 + _K2, lambda count: text.read(length + -count, count)

    def combined(u: _Word, v: _Word) -> _Word:
        return ((((u ^ v) * factor).mixed() ^ v) * factor).mixed() * factor

    y, z = (first & 255) + (text.read(length >> 1, 1) << 8), length + (last(1) << 2)
    to_3 = (y * _K2 ^ z * _K0).mixed() * _K2
    to_7 = combined(length + ((first & (2**32 - 1)) << 3), last(4))
    a, b = first + _K2, last(8)
    to_16 = combined(b.rotated(37) * factor + a, (a.rotated(25) + b) * factor)
    a, c, d = first * _K1, b * factor, text.read(length + -16, 8) * _K2
    u, v = (a + second).rotated(43) + c.rotated(30) + d, a + (second + _K2).rotated(18) + c
    result = combined(u, v)
    for longest, shorter in ((16, to_16), (7, to_7), (3, to_3)):
        result = _select(length.signed <= longest, shorter, result)
    return result


def _sip_rounds(state: list[_Word], count: int) -> list[_Word]:
    v = list(state)
    for a, b, left in ((0, 1, 13), (2, 3, 16), (0, 3, 21), (2, 1, 17)) * count:
        total = v[a] + v[b]
        v[a], v[b] = total.rotated(32) if b == 1 else total, v[b].rotated(-left) ^ total
    return v


def _siphash(text: _Decimal, key: Sequence[int]) -> _Word:
    """SipHash-2-4."""
    state = [_kept(constant ^ key[i % 2]) for i, constant in enumerate(_SIP_CONSTANTS)]
    last = (text.length >> 3).signed
    for i, word in enumerate(text.words):
        block = word | _select(last == i, text.length << 56, 0)
        after = _sip_rounds([*state[:3], state[3] ^ block], 2)
        after[0] ^= block
        state = [_select(last >= i, *pair) for pair in zip(after, state)]
    state[2] ^= 0xFF
    v = _sip_rounds(state, 4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


def _cross(*numbers: _Word) -> _Word:
    """TensorFlow's FingerprintCat64, folded over the numbers."""
    result = _kept(_CROSS_KEY)
    for number in numbers:
        result = result ^ _CROSS_FACTOR ^ (number * _CROSS_FACTOR).mixed() * _CROSS_FACTOR
        result = ((result * _CROSS_FACTOR).mixed() * _CROSS_FACTOR).mixed()
    return result


def _bins(hash_of: Callable[..., _Word], count: int, *inputs: Value) -> Value:
    def loop(sources: Any, results: Any) -> Any:
        with IRBuilder() as code:
            with T.serial(0, results[0].shape[0]) as i:
                word = hash_of(*(_Word(T.buffer_proxy(x)[i]) for x in sources))
                T.buffer_proxy(results[0])[i] = (word % count).signed
            return code.get()

    def describe(*xs: Any) -> Any:
        return te.extern([xs[0].shape], xs, loop, dtype="int64", name="hash")

    flat = (ops.ravel(tensor(x, "int64")).expr for x in inputs)
    bins = current().blocks.emit_te(describe, *flat, primfunc_name_hint="hash")
    return ops.reshape(Value(bins), inputs[0].shape)


@operation("hash_digits")
def hash_digits(x: Value, count: int, salt: Sequence[int] | None) -> Value:
    """One of `count` bins, as `tf.strings.to_hash_bucket_fast` or, with a salt, `..._strong`."""
    if salt is None:
        return _bins(lambda number: _farmhash(_Decimal(number)), count, x)
    return _bins(lambda number: _siphash(_Decimal(number), salt), count, x)


@operation("hash_together")
def hash_together(xs: Sequence[Value], count: int) -> Value:
    """One of `count` bins for integers of the same shape, as `tf.sparse.cross_hashed`."""
    return _bins(_cross, count, *xs)
