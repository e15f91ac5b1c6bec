"""Matrix products, reductions, elementwise functions and data movement against NumPy."""

import math

import numpy as np
import pytest
from tvm import relax
from tvm.relax import op

from .elementwise_table import FUNCTIONS
from .kernel_tools import (
    MACHINES,
    assert_close,
    kernels_of,
    module,
    normal,
    runner,
    softmax,
    standardise,
)

pytestmark = [pytest.mark.patched_only, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
both_widths = pytest.mark.parametrize("lanes", ["8_lanes", "16_lanes"])


def check(run, arrays, expected, tolerance=1e-5):
    for actual, wanted in zip(run(*arrays), expected, strict=True):
        assert_close(actual, np.asarray(wanted), tolerance)


@both_widths
@pytest.mark.parametrize(("depth", "units"), [(3, 1), (33, 3), (150, 7), (70, 75)])
def test_dense_for_every_remainder_of_the_batch(depth, units, lanes):
    weights, bias = normal(depth, units), normal(units)

    def dense(x):
        return op.tanh(op.matmul(x, relax.const(weights)) + relax.const(bias))

    run = runner(module(dense, ("n", depth)), MACHINES[lanes])
    for batch in [*range(1, 18), 203]:
        x = normal(batch, depth)
        check(run, [x], [np.tanh(x.astype("float64") @ weights + bias)])


def test_matmul_broadcasts_and_takes_vectors():
    stack = normal(3, 5, 9)

    def products(a, b, v):
        return op.matmul(a, b), op.matmul(a, relax.const(stack)), op.matmul(a, v), op.matmul(v, b)

    a, b, v = normal(2, 1, 7, 5), normal(3, 5, 10), normal(5)
    check(
        runner(module(products, a.shape, b.shape, v.shape)),
        [a, b, v],
        [a @ b, a @ stack, a @ v, v @ b],
    )


@both_widths
def test_masked_attention_of_any_length(lanes):
    def attention(q, k, v, mask):
        q, v = (op.permute_dims(x, [0, 2, 1, 3]) for x in (q, v))
        scores = op.matmul(q, op.permute_dims(k, [0, 2, 3, 1])) * relax.const(0.3)
        weights = op.nn.softmax(op.where(mask, scores, relax.const(-1e9)))
        return op.permute_dims(op.matmul(weights, v), [0, 2, 1, 3])

    shapes = ("n", "t", 3, 10), ("n", "s", 3, 10), ("n", "s", 3, 17), (("n", 1, 1, "s"), "bool")
    run = runner(module(attention, *shapes), MACHINES[lanes])
    for n, t, s in [(1, 1, 1), (2, 5, 7), (2, 33, 16), (1, 20, 150)]:
        q, k, v = normal(n, t, 3, 10), normal(n, s, 3, 10, seed=1), normal(n, s, 3, 17)
        mask = normal(n, 1, 1, s) > -1
        weights = softmax(np.where(mask, np.einsum("nthd,nshd->nhts", q, k) * 0.3, -1e9))
        check(run, [q, k, v, mask], [np.einsum("nhts,nshd->nthd", weights, v)])


def test_attention_operator():
    q, k, v, bias = normal(2, 5, 3, 8), normal(2, 9, 3, 8), normal(2, 9, 3, 4), normal(2, 1, 5, 9)
    run = runner(module(op.nn.attention_bias, q.shape, k.shape, v.shape, bias.shape))
    weights = softmax(np.einsum("nthd,nshd->nhts", q, k) / math.sqrt(8) + bias)
    check(run, [q, k, v, bias], [np.einsum("nhts,nshd->nthd", weights, v)])


@pytest.mark.parametrize("axes", [(3,), (1, 2), (0, 2), (0, 1, 2, 3)], ids=str)
def test_reductions(axes):
    def reductions(x):
        return [function(x, list(axes)) for function in (op.sum, op.max, op.min, op.variance)]

    run = runner(module(reductions, (2, "h", 19, 45)))
    for x in normal(2, 1, 19, 45), normal(2, 17, 19, 45) + 3:
        check(run, [x], [f(x.astype("float64"), axes) for f in (np.sum, np.max, np.min, np.var)])
    x.flat[[0, 777]] = np.nan
    check(run, [x], [f(x.astype("float64"), axes) for f in (np.sum, np.max, np.min, np.var)])


def test_long_sums_stay_accurate():
    x = np.full((200_000, 8), 0.1, "float32")
    run = runner(module(lambda x: [op.mean(x, 0), op.mean(x)], x.shape))
    check(run, [x], [np.full(8, 0.1), 0.1], 2e-5)


@both_widths
@pytest.mark.parametrize("classes", [2, 11])
def test_softmax_of_many_short_rows(classes, lanes):
    run = runner(
        module(lambda x: [op.nn.softmax(x), op.nn.log_softmax(x)], ("n", classes)), MACHINES[lanes]
    )
    for rows in 1, 131:
        x = 5 * normal(rows, classes)
        x[rows // 2 + 1 :: 9, 1] = np.nan
        expected = softmax(x.astype("float64"))
        check(run, [x], [expected, np.log(expected)])


@both_widths
def test_softmax_saturates_and_propagates_nan(lanes):
    def functions(x):
        return op.nn.softmax(x), op.nn.log_softmax(x), op.nn.softmax(x, 0)

    run = runner(module(functions, (4, "s")), MACHINES[lanes])
    for size in 3, 16, 77:
        x = normal(4, size) * np.float32([[1], [1000], [1], [1]])
        x[2, 1], x[3, 0] = np.nan, -np.inf
        shifted = x.astype("float64") - x.max(-1, keepdims=True)
        logs = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
        check(run, [x], [softmax(x), logs, softmax(x, 0)])


@both_widths
def test_normalisations(lanes):
    gamma, beta, across = normal(36), normal(36, seed=1), normal(5)

    def functions(x):
        scale, shift, middle = map(relax.const, (gamma, beta, across))
        return [
            op.nn.layer_norm(x, scale, shift, [2], 1e-3),
            op.nn.layer_norm(x, middle, middle, [1], 1e-3),
            op.nn.rms_norm(x, scale, -1, 1e-3),
            op.nn.group_norm(x, scale, shift, 4, 2, [1], 1e-3),
        ]

    x = normal(3, 5, 36) + 10
    wide = x.astype("float64")
    expected = [
        standardise(wide, 2) * gamma + beta,
        standardise(wide, 1) * across[:, None] + across[:, None],
        wide / np.sqrt((wide**2).mean(-1, keepdims=True) + 1e-3) * gamma,
        standardise(wide.reshape(3, 5, 4, 9), (1, 3)).reshape(x.shape) * gamma + beta,
    ]
    check(runner(module(functions, ("n", 5, 36)), MACHINES[lanes]), [x], expected)


@pytest.fixture(scope="module")
def elementwise():
    """Each function's results, from the vector loop and from the scalar one."""
    special = [np.nan, -np.nan, np.inf, -np.inf, 1e30, -1e30, 0, 1, 100, -100, 1e4, -1e4, 88.7]
    x = np.concatenate([special, np.linspace(-20, 20, 4001), np.geomspace(1e-30, 1, 61)], dtype="f")
    run = runner(module(lambda x: [build(x) for build, _ in FUNCTIONS.values()], ("n",)))
    scalars = zip(*(run(x[i : i + 1]) for i in range(40)), strict=True)
    return x, dict(
        zip(FUNCTIONS, zip(run(x), map(np.concatenate, scalars), strict=True), strict=True)
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_elementwise_function(name, elementwise):
    x, results = elementwise
    expected = FUNCTIONS[name][1](x.astype("float64")).astype("float32")
    # GELU subtracts from one, in Keras as here, so its small values have no relative accuracy.
    floor = 1e-6 if "gelu" in name else 3e-38
    for actual in results[name]:
        np.testing.assert_allclose(actual, expected[: len(actual)], rtol=2e-6, atol=floor)


def test_angles_far_from_zero_and_in_every_quadrant():
    run = runner(module(lambda y, x: [op.sin(y), op.cos(y), op.atan2(y, x)], ("n",), ("n",)))
    edges = np.float32([0, -0.0, 1, -1, 1e-30, -3e38, 3e38, np.inf, -np.inf, np.nan])
    grid = [axis.ravel() for axis in np.meshgrid(edges, edges)]
    for y, x in grid, *([scale * normal(999), normal(999, seed=1)] for scale in (1, 2000, 1e6)):
        wide = y.astype("float64")
        expected = np.sin(wide), np.cos(wide), np.arctan2(wide, x)
        for actual, wanted in zip(run(y, x), expected, strict=True):
            np.testing.assert_allclose(actual, wanted.astype("float32"), rtol=2e-6, atol=3e-38)


@pytest.mark.parametrize("name", ["tanh", "erf", "sigmoid"])
def test_saturation_is_exact(name, elementwise):
    x, results = elementwise
    far = abs(x) >= 100
    np.testing.assert_array_equal(results[name][0][far], FUNCTIONS[name][1](x[far] * 10))


def test_broadcasting_through_reshapes_and_dtypes():
    heads, rows = normal(4, 6), normal(5, 1)

    def network(x, counts):
        y = op.reshape(x * relax.const(rows), [2, 5, 4, 6]) + relax.const(heads)
        flat = op.reshape(y, [2, 120]) - op.astype(counts * counts, "float32")
        return y, flat, op.astype(flat, "int32"), op.broadcast_to(counts, [3, 2, 9])

    x, counts = normal(2, 5, 24), np.int32([[3], [-2]])
    y = (x * rows).reshape(2, 5, 4, 6) + heads
    flat = y.reshape(2, 120) - counts**2
    expected = [y, flat, flat.astype("int32"), np.broadcast_to(counts, (3, 2, 9))]
    check(runner(module(network, x.shape, (counts.shape, "int32"))), [x, counts], expected)


@pytest.mark.parametrize("width", [3, 8])
def test_operand_that_shares_a_free_length(width):
    def network(x, positions):
        return op.nn.pad(x + positions, [0, 0, 0, 7, 0, 0]), op.permute_dims(x, [0, 2, 1])

    run = runner(module(network, ("n", "t", width), ("t", width)))
    for n, t in (2, 1), (3, 11), (2, 0):
        x, positions = normal(n, t, width), normal(t, width)
        check(
            run, [x, positions], [np.pad(x + positions, [(0, 0), (0, 7), (0, 0)]), x.swapaxes(1, 2)]
        )


def test_comparisons_that_occur_twice_in_a_kernel():
    def network(x, ids):
        x, ids = (relax.BlockBuilder.current().emit(a + a) for a in (x, ids))
        tests = [op.greater(a, relax.const(0, a.ty.dtype)) for a in (x, x, ids, ids)]
        picked = [
            op.where(test, x, op.astype(op.maximum(ids, ids * ids), "float32")) for test in tests
        ]
        return sum(picked[1:], picked[0]), op.logical_and(*tests[1:3]), op.astype(tests[3], "int8")

    x, ids = normal(19), (3 * normal(19, seed=1)).astype("int32")
    other = np.maximum(2 * ids, 4 * ids**2)
    total = 2 * (np.where(x > 0, 2 * x, other) + np.where(ids > 0, 2 * x, other))
    run = runner(module(network, x.shape, (ids.shape, "int32")))
    check(run, [x, ids], [total, 1.0 * ((x > 0) & (ids > 0)), 1.0 * (ids > 0)])


def test_concatenation_with_two_consumers_is_one_kernel():
    scale = normal(24)

    def network(a, b):
        joined = relax.BlockBuilder.current().emit(op.concat([a, b], -1))
        return joined, op.nn.relu(joined * relax.const(scale))

    a, b = normal(2, 3, 21), normal(2, 3, 3)
    mod, joined = module(network, a.shape, b.shape), np.concatenate([a, b], -1)
    assert len(kernels_of(mod)) == 1
    check(runner(mod), [a, b], [joined, np.maximum(joined * scale, 0)])


SHUFFLED = np.r_[18:0:-1, 2:9, 4, 4, 0]
MOVES = {
    "transpose": (lambda x: op.permute_dims(x, [0, 3, 1, 2]), lambda x: x.transpose(0, 3, 1, 2)),
    "reverse_axes": (op.permute_dims, np.transpose),
    "swap_outer": (lambda x: op.permute_dims(x, [0, 2, 1, 3]), lambda x: x.swapaxes(1, 2)),
    "concat": (lambda x: op.concat([x, x * x], 1), lambda x: np.concatenate([x, x * x], 1)),
    "pad": (
        lambda x: op.nn.pad(x, [0, 0, 1, 2, 0, 1, 3, 9], pad_value=2.0),
        lambda x: np.pad(x, [(0, 0), (1, 2), (0, 1), (3, 9)], constant_values=2),
    ),
    "slice": (
        lambda x: op.strided_slice(x, [2, 3], [1, 2], [9, 19], [3, 1]),
        lambda x: x[:, :, 1:9:3, 2:],
    ),
    "flip": (lambda x: op.flip(x, 3), lambda x: x[..., ::-1]),
    "take": (lambda x: op.take(x, relax.const([3, 0], "int64"), 2), lambda x: x[:, :, [3, 0]]),
    "take_twice": (
        lambda x: op.take(op.take(x, relax.const(SHUFFLED), 3), relax.const([1, 2, 3, 1]), 2),
        lambda x: x[..., SHUFFLED][:, :, [1, 2, 3, 1]],
    ),
    "take_clipped": (
        lambda x: op.take(x, relax.const([-3, 40], "int64"), 2, mode="clip"),
        lambda x: x[:, :, [0, -1]],
    ),
    # These have no kernel, and get the general schedule.
    "reflect": (
        lambda x: op.nn.pad(x, [0, 0, 0, 0, 2, 1, 1, 1], "reflect"),
        lambda x: np.pad(x, [(0, 0), (0, 0), (2, 1), (1, 1)], "reflect"),
    ),
    "repeat": (lambda x: op.repeat(x, 2, 2), lambda x: x.repeat(2, 2)),
    "tile": (lambda x: op.tile(x, [1, 1, 1, 2]), lambda x: np.tile(x, 2)),
    "split": (lambda x: op.split(x, [4], 3)[1], lambda x: x[..., 4:]),
    "argmax": (lambda x: op.argmax(x, 3), lambda x: x.argmax(3)),
    "product": (lambda x: op.prod(x, 1), lambda x: x.prod(1)),
    "double": (lambda x: op.sin(op.astype(x, "float64")), np.sin),
    "einsum": (lambda x: op.einsum([x, x], "nhwc,nhwc->nc"), lambda x: (x * x).sum((1, 2))),
}


@pytest.mark.parametrize("shape", [(2, 9, 11, 19), ("n", "h", 11, 19)], ids=["static", "symbolic"])
def test_data_movement_and_the_general_schedule(shape):
    mod = module(lambda x: [build(x) for build, _ in MOVES.values()], shape)
    unscheduled = [
        name for name, f in kernels_of(mod).items() if "tirx.is_scheduled" not in f.attrs
    ]
    assert not unscheduled
    x = normal(2, 9, 11, 19)
    check(runner(mod), [x], [reference(x) for _, reference in MOVES.values()])
