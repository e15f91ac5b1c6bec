"""Convolution and pooling kernels against NumPy."""

from dataclasses import dataclass

import numpy as np
import pytest
from tvm import relax
from tvm.relax import op

from .kernel_tools import (
    MACHINES,
    assert_close,
    channels_first,
    convolve,
    kernels_of,
    module,
    normal,
    runner,
    taps,
)

pytestmark = pytest.mark.patched_only
SIZES = [{"n": 1, "h": 5, "w": 6}, {"n": 3, "h": 13, "w": 23}]


def concrete(shape):
    """Shapes to run for one that may be symbolic."""
    return dict.fromkeys(tuple(sizes.get(n, n) for n in shape) for sizes in SIZES)


@dataclass
class Conv:
    shape: tuple
    size: tuple
    filters: int
    stride: int = 1
    dilation: int = 1
    padding: tuple = ()
    groups: int = 1

    def __post_init__(self):
        self.rank = len(self.size)
        self.padding = self.padding or (0,) * 2 * self.rank
        self.steps = (self.stride,) * self.rank, (self.dilation,) * self.rank
        self.weights = normal(*self.size, self.shape[-1] // self.groups, self.filters)

    def emit(self, x, weights=None, *, first=False, suffix="", **options):
        axes = "DHW"[3 - self.rank :]
        return getattr(op.nn, f"conv{self.rank}d{suffix}")(
            x,
            relax.const(self.weights) if weights is None else weights,
            strides=self.steps[0],
            dilation=self.steps[1],
            padding=self.padding,
            groups=self.groups,
            data_layout=f"NC{axes}" if first else f"N{axes}C",
            kernel_layout=f"{axes}IO",
            **options,
        )

    def expected(self, x):
        return convolve(x, self.weights, *self.steps, self.padding, self.groups)


CONVOLUTIONS = {
    "pointwise": Conv(("n", 5, 7, 13), (1, 1), 37),
    "pointwise_strided": Conv((2, 9, 6, 8), (1, 1), 24, stride=2),
    "pointwise_blocks": Conv((1, 25, 23, 70), (1, 1), 530),
    "stem": Conv((2, 15, 12, 3), (5, 3), 20, stride=2, padding=(2, 0, 1, 1)),
    "one_filter": Conv((1, 6, 7, 5), (2, 3), 1),
    "few_filters": Conv(("n", 6, "w", 21), (3, 2), 3, padding=(1, 1, 1, 0)),
    "few_filters_grouped": Conv((1, 5, 9, 70), (2, 3), 4, dilation=2, groups=2),
    "dilated_free_size": Conv(("n", "h", "w", 5), (3, 2), 6, dilation=2, padding=(1, 2, 0, 1)),
    "grouped": Conv((2, 7, 6, 12), (3, 3), 27, padding=(1, 1, 1, 1), groups=3),
    "1d": Conv(("n", "w", 7), (4,), 18, stride=3, padding=(3, 0)),
    "3d": Conv((1, 5, 6, 7, 4), (2, 3, 2), 9, padding=(1, 0, 1, 0, 1, 0)),
    "depthwise": Conv(("n", 9, 29, 19), (3, 3), 19, padding=(1, 1, 1, 1), groups=19),
    "depthwise_strided": Conv((1, 9, 7, 32), (5, 5), 32, 2, padding=(1, 2, 2, 2), groups=32),
    "depthwise_multiplier": Conv((1, "h", "w", 3), (2, 3), 6, padding=(0, 1, 1, 1), groups=3),
    "depthwise_long": Conv((2, 40, 17), (11,), 17, dilation=2, padding=(20, 0), groups=17),
    "depthwise_3d": Conv((1, 4, 5, 6, 8), (3, 2, 2), 8, padding=(1, 1, 0, 1, 0, 1), groups=8),
}
WINOGRAD = {
    "many_tiles": Conv((2, 30, 41, 36), (3, 3), 41, padding=(1, 1, 1, 1)),
    "few_tiles": Conv(("n", 15, 14, 64), (3, 3), 72, padding=(0, 2, 0, 1)),
    "free_size": Conv(("n", "h", "w", 32), (3, 3), 32, padding=(1, 1, 1, 1)),
    "five_taps": Conv((1, 14, 17, 32), (5, 5), 32, padding=(2, 2, 2, 2)),
    "seven_by_one": Conv((1, 17, 16, 128), (7, 1), 96, padding=(3, 0, 3, 0)),
    "dilated": Conv((1, 37, 45, 32), (3, 3), 40, dilation=3, padding=(3, 1, 2, 3)),
    "dilated_1d": Conv(("n", 203, 128), (3,), 128, dilation=4, padding=(8, 0)),
    "3d": Conv((2, 5, 12, 13, 16), (3, 3, 3), 32, padding=(1, 1, 1, 2, 1, 1)),
    "3d_dilated": Conv((1, 6, "h", "w", 16), (2, 3, 3), 32, dilation=2, padding=(1, 2, 2, 0, 2, 2)),
    "1d": Conv((2, 203, 128), (3,), 128, padding=(2, 0)),
}


def machines(cases, everywhere):
    """All cases with 8 lanes and some with the other widths; the rest of the grid is slow."""
    return [
        pytest.param(case, machine, id=f"{name}-{lanes}", marks=() if quick else pytest.mark.slow)
        for name, case in cases.items()
        for lanes, machine in MACHINES.items()
        for quick in [lanes == "8_lanes" or (machine.lanes == 16 and name in everywhere)]
    ]


@pytest.mark.parametrize(
    ("conv", "machine"), machines(CONVOLUTIONS, ["pointwise", "stem", "grouped", "depthwise"])
)
def test_convolution(conv, machine):
    run = runner(module(conv.emit, conv.shape), machine)
    for shape in concrete(conv.shape):
        x = normal(*shape)
        assert_close(run(x)[0], conv.expected(x))


@pytest.mark.parametrize("name", ["few_filters", "one_filter"])
def test_infinity_reaches_few_filters_as_infinity(name):
    conv = CONVOLUTIONS[name]
    x = normal(*list(concrete(conv.shape))[-1])
    x[0, 2, 2, -4] = np.inf
    assert_close(runner(module(conv.emit, conv.shape))(x)[0], conv.expected(x))


@pytest.mark.parametrize(("conv", "machine"), machines(WINOGRAD, ["many_tiles"]))
def test_winograd_keeps_nan_and_infinity_where_they_belong(conv, machine):
    mod = module(conv.emit, conv.shape)
    (kernel,) = kernels_of(mod).values()
    assert len(kernel.params) == 4, "input, direct weights, transformed weights and output"
    run = runner(mod, machine)
    for shape in concrete(conv.shape):
        x = normal(*shape)
        assert_close(run(x)[0], conv.expected(x))
        x.flat[[5, x.size // 2, -1]] = np.nan, np.inf, -np.inf
        with np.errstate(invalid="ignore"):
            assert_close(run(x)[0], conv.expected(x))


@pytest.mark.parametrize("name", ["stem", "grouped", "depthwise_strided"])
def test_weights_that_are_inputs(name):
    conv = CONVOLUTIONS[name]
    x = normal(*conv.shape)
    (y,) = runner(module(conv.emit, conv.shape, conv.weights.shape))(x, conv.weights)
    assert_close(y, conv.expected(x))


@pytest.mark.parametrize("groups", [1, 2, 16])
def test_residual_block_is_one_kernel(groups):
    conv = Conv((2, 6, 5, 16), (3, 3), 16, groups=groups)
    bias, scale, shift = (normal(16, seed=seed) for seed in range(3))

    def block(x):
        y = conv.emit(op.nn.pad(x, [0, 0, 1, 1, 2, 0, 0, 0])) + relax.const(bias)
        return op.nn.relu(y * relax.const(scale) - relax.const(shift) + x)

    mod, x = module(block, conv.shape), normal(*conv.shape)
    assert len(kernels_of(mod)) == 1
    y = conv.expected(np.pad(x, [(0, 0), (1, 1), (2, 0), (0, 0)]))
    assert_close(runner(mod)(x)[0], np.maximum((y + bias) * scale - shift + x, 0))


def test_channels_first_is_transposed_only_at_its_ends():
    one, two = Conv((2, 9, 11, 10), (3, 2), 12), Conv((2, 7, 10, 12), (1, 1), 9)
    bias = normal(12)

    def network(x):
        y = op.nn.relu(one.emit(x, first=True) + relax.const(bias[:, None, None]))
        return two.emit(y, first=True)

    mod, x = module(network, (2, 10, 9, 11)), normal(*one.shape)
    assert len(kernels_of(mod)) == 4
    expected = two.expected(np.maximum(one.expected(x) + bias, 0))
    assert_close(runner(mod)(channels_first(x))[0], channels_first(expected))


@pytest.mark.parametrize(
    ("conv", "extra"),
    [
        (Conv(("n", 5, 4, 6), (3, 4), 11, stride=2, padding=(0, 1, 1, 2)), 0),
        (Conv((1, "h", "w", 5), (2, 1), 3, stride=3, padding=(1, 0, 0, 0)), 2),
        (Conv((2, 9, 4), (3,), 17, dilation=2, padding=(3, 1)), 0),
        (Conv((1, 3, 2, 4, 3), (3, 3, 2), 8, stride=2, padding=(2, 0, 0, 0, 1, 0)), 1),
    ],
    ids=["2d", "kernel_below_stride", "dilated_1d", "3d"],
)
def test_transposed_convolution(conv, extra):
    options = {"suffix": "_transpose", "output_padding": (extra,) * conv.rank}
    run = runner(module(lambda x: conv.emit(x, **options), conv.shape))
    for shape in concrete(conv.shape):
        x = normal(*shape)
        x.flat[x.size // 2] = np.nan
        spans = [(n - 1) * conv.stride + 1 for n in shape[1:-1]]
        full = [n + (r - 1) * conv.dilation + extra for n, r in zip(spans, conv.size, strict=True)]
        y = np.zeros((shape[0], *full, conv.filters))
        for tap in np.ndindex(conv.size):
            starts = zip(np.multiply(tap, conv.dilation), spans, strict=True)
            y[(slice(None), *(slice(t, t + n, conv.stride) for t, n in starts))] += (
                x @ conv.weights[tap]
            )
        crops = zip(conv.padding[: conv.rank], conv.padding[conv.rank :], full, strict=True)
        assert_close(run(x)[0], y[(slice(None), *(slice(a, n - b) for a, b, n in crops))])


POOLS = {
    "2d": (("n", 9, 21, 19), (3, 3), 2, (0, 1, 1, 1)),
    "free_size": ((1, "h", "w", 3), (2, 3), 1, (1, 1, 0, 1)),
    "long_1d": ((2, 50, 8), (9,), 4, (4, 4)),
    "3d": ((1, 4, 5, 6, 5), (2, 2, 2), 2, (0,) * 6),
}


@pytest.mark.parametrize(("pool", "machine"), machines(POOLS, ["2d"]))
def test_pooling(pool, machine):
    shape, size, stride, padding = pool
    rank = len(size)
    window = size, (stride,) * rank, (1,) * rank, padding
    options = {"strides": window[1], "layout": f"N{'DHW'[3 - rank :]}C"}
    largest, mean = (getattr(op.nn, f"{kind}_pool{rank}d") for kind in ("max", "avg"))
    widths = [0, 0, *np.reshape(padding, (2, -1)).T.ravel().tolist(), 0, 0]

    def pools(x):
        return [
            largest(x, size, padding=padding, **options),
            largest(op.nn.pad(x, widths), size, **options),
            mean(x, size, padding=padding, count_include_pad=False, **options),
            mean(x, size, padding=padding, count_include_pad=True, **options),
        ]

    def seen(x, fill=0.0):
        return np.stack([values for _, values in taps(x, *window, fill)])

    run = runner(module(pools, shape), machine)
    for dims in concrete(shape):
        x = normal(*dims) - 1
        x.flat[[0, x.size // 2]] = np.nan
        counts = seen(np.ones_like(x)).sum(0)
        expected = seen(x, -np.inf).max(0), seen(x).max(0), seen(x).sum(0) / counts, seen(x).mean(0)
        for actual, wanted in zip(run(x), expected, strict=True):
            assert_close(actual, wanted)
