"""Sorting, by a bitonic network whose every step exchanges a vector of independent lines, and
finding the few largest values of a line.

Equal values keep their order, and NaN counts as larger than infinity.
"""

from __future__ import annotations

from tvm import tirx

from . import floats, nodes, vector
from .builder import Kernel, Writable, lanes_of, splat, vector_type
from .fused import Fused
from .indices import Expr, Index, assuming, bit_length, index, product
from .nodes import Node
from .shapes import Shape, is_static, quotient

_ENOUGH_LINES = 4
_LONG = 4096
_POSITION_BITS = 30
_MOST_KEPT = 64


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


def top(x: Node, shape: Shape, dtype: str) -> Node | None:
    """The positions of the largest values along the last axis. None for many of them."""
    if x.dtype != "float32" or not is_static(shape[-1]) or shape[-1] > _MOST_KEPT:
        return None
    return Node("top", [x], shape, dtype, {}, shape[-1])


def _monotonic(bits: Expr) -> Expr:
    """Maps the bits of floats to integers in the same order, and back."""
    shift, mask = (splat(n, lanes_of(bits), "int32") for n in (31, 2**31 - 1))
    return bits ^ ((bits >> shift) & mask)


def _key(k: Kernel, value: Expr, *, one_zero: bool) -> Expr:
    """An integer that sorts as `value` does. With `one_zero`, both zeros get the same."""
    value, lanes = k.let(value), lanes_of(value)
    ordinary = vector.select(tirx.EQ(value, splat(0.0, lanes)), 0.0, value)
    key = k.let(_monotonic(k.let(floats.bits(ordinary if one_zero else value))))
    return k.let(tirx.Select(vector.is_nan(value), splat(2**31 - 1, lanes, "int32"), key))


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
            key = directed(_key(k, x.load(i * lines + first, lanes), one_zero=positions))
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


def generate_top(f: Fused, node: Node) -> None:
    """The leaders stay sorted in registers. A stretch that holds no rival is passed over."""
    k, x, length, count = f.k, f.array(node.inputs[0]), node.inputs[0].shape[-1], node.columns
    lanes, width = f.machine.lanes, max(4, 1 << (count - 1).bit_length())

    def one_line(row: Index) -> None:
        keys, positions = (k.register(splat(-(2**31), width, "int32")) for _ in range(2))

        def insert(at: Index) -> None:
            key = splat(_key(k, x.load(row * length + at), one_zero=True), width)
            new, old = [key, splat(index(at).astype("int32"), width)], [keys.get(), positions.get()]
            stays = k.let(keys.get() >= key)
            # What gives way moves down a place, and the newcomer takes the first place left free.
            for register, own, given in zip((keys, positions), map(k.let, old), new, strict=True):
                moved = tirx.Shuffle(
                    [given, tirx.Select(stays, given, own)], [0, *range(width, 2 * width - 1)]
                )
                register.set(tirx.Select(stays, own, moved))

        with k.loop(length // lanes) as i:
            largest = vector.across(
                _key(k, x.load(row * length + i * lanes, lanes), one_zero=True), tirx.Max
            )
            with (
                k.when(k.let(largest) > tirx.Shuffle([keys.get()], [count - 1])),
                k.loop(k.hidden(lanes)) as j,
            ):
                insert(i * lanes + j)
        with k.loop(k.hidden(length % lanes)) as j:
            insert(length // lanes * lanes + j)
        found = k.stack(width, "int32")
        found.store(0, positions.get())
        with k.loop(count) as j:
            f.store(row, j, found.load(j).astype(node.dtype))

    k.parallel(quotient(node.size, count), one_line, work=node.inputs[0].size * 16)
