"""Sorting, by a bitonic network whose every step exchanges a vector of independent lines.

Equal values keep their order, and NaN counts as larger than infinity.
"""

from __future__ import annotations

from tvm import tirx

from . import floats, nodes, vector
from .builder import Kernel, Writable, lanes_of, splat, vector_type
from .fused import Fused
from .indices import Expr, Index, assuming, bit_length, index, product
from .nodes import Node
from .shapes import is_static

_ENOUGH_LINES = 4
_LONG = 4096
_POSITION_BITS = 30


def sort(x: Node, axis: int, *, descending: bool, positions: str | None) -> Node | None:
    """The sorted values, or their `positions` with that dtype. None for a few long lines."""
    outer, length, inner = product(x.shape[:axis]), x.shape[axis], product(x.shape[axis + 1 :])
    if is_static(outer, inner) and outer * inner < _ENOUGH_LINES and assuming(length) > _LONG:
        return None
    if assuming(length) > 1 << _POSITION_BITS:
        return None
    # The lines go side by side, so that a vector holds one element of each.
    lines = nodes.permute(nodes.reshape(x, [outer, length, inner]), [1, 0, 2])
    attrs = {"descending": descending, "positions": positions is not None}
    result = Node(
        "sort", [lines], lines.shape, positions or x.dtype, attrs, product([outer, inner])
    )
    return nodes.reshape(nodes.permute(result, [1, 0, 2]), x.shape)


def _monotonic(bits: Expr) -> Expr:
    """Maps the bits of floats to integers in the same order, and back."""
    shift, mask = (splat(n, lanes_of(bits), "int32") for n in (31, 2**31 - 1))
    return bits ^ ((bits >> shift) & mask)


def _with_position(key: Expr, position: Index) -> Expr:
    """Both in the bits of a normal positive double, since AVX2 has no 64-bit integer minimum."""
    lanes = lanes_of(key)
    wide = tirx.Cast(vector_type("int64", lanes), key) << splat(_POSITION_BITS, lanes, "int64")
    offset = splat(index(position + (1 << 61) + (1 << 52)), lanes)
    return tirx.reinterpret(vector_type("float64", lanes), wide + offset)


def _position(key: Expr) -> Expr:
    lanes = lanes_of(key)
    mask = splat((1 << _POSITION_BITS) - 1, lanes, "int64")
    return tirx.reinterpret(vector_type("int64", lanes), key) & mask


def _run_network(k: Kernel, keys: Writable, length: Index, lanes: int) -> None:
    """Every exchange puts the smaller key first, so those past the end can be left out."""
    stages, one = k.let(bit_length(length - 1)), index(1)
    with k.loop(stages) as stage, k.loop(stage + 1) as step:
        bit = k.let(one << index(stage - step))
        partner = k.let(tirx.Select(tirx.EQ(index(step), index(0)), 2 * bit - 1, bit))
        with k.loop(one << index(stages - 1)) as pair:
            low = k.let(index(pair) + (index(pair) & (0 - bit)))
            high = k.let(low ^ partner)
            with k.when(high < length):
                a, b = (k.let(keys.load(at * lanes, lanes)) for at in (low, high))
                # From a comparison LLVM would make masked stores, which are several times slower.
                prefix, suffix = ("", "num") if keys.dtype == "float64" else ("s", "")
                for at, extreme in (low, "min"), (high, "max"):
                    name = f"llvm.{prefix}{extreme}{suffix}"
                    keys.store(at * lanes, tirx.call_llvm_pure_intrin(a.ty, name, a, b))


def generate(f: Fused, node: Node) -> None:
    k, x, length, lines = f.k, f.array(node.inputs[0]), node.shape[0], node.columns
    positions = node.attrs["positions"]

    def some_lines(first: Index, lanes: int) -> None:
        def directed(key: Expr) -> Expr:
            return key ^ splat(-1, lanes, "int32") if node.attrs["descending"] else key

        keys = k.scratch(length * lanes, "float64" if positions else "int32")
        with k.loop(length) as i:
            value = k.let(x.load(i * lines + first, lanes))
            ordinary = vector.select(tirx.EQ(value, splat(0.0, lanes)), 0.0, value)
            key = k.let(_monotonic(k.let(floats.bits(ordinary if positions else value))))
            key = directed(tirx.Select(vector.is_nan(value), splat(2**31 - 1, lanes, "int32"), key))
            keys.store(i * lanes, _with_position(key, i) if positions else key)
        _run_network(k, keys, length, lanes)
        with k.loop(length) as i:
            key = k.let(keys.load(i * lanes, lanes))
            if positions:
                f.store(i, first, tirx.Cast(vector_type(node.dtype, lanes), _position(key)))
            else:
                f.store(i, first, floats.from_bits(_monotonic(k.let(directed(key)))))

    if positions and not is_static(length):
        k.require(length <= 1 << _POSITION_BITS, "Cannot sort more than 2**30 elements")
    f.side_by_side(some_lines, f.work(64))
