"""Build small Relax modules, run them through the CPU pipeline, and NumPy to check them with."""

import itertools
from unittest import mock

import numpy as np
import tvm
from tvm import relax, tirx

from tvm_keras_frontend.relax.kernels import Machine, cpu_pipeline, host_target, pipeline

MACHINES = {
    "8_lanes": Machine(8, 16),
    "16_lanes": Machine(16, 32),
    "4_lanes": Machine(4, 32),
    "halves": Machine(16, 32, halves=True),
}


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype("float32")


def module(build, *inputs):
    """`build(*variables)` as a module. Inputs are shapes or (shape, dtype); names are free."""
    sizes = {}
    variables = []
    for spec in inputs:
        shape, dtype = spec if spec and isinstance(spec[0], tuple | list) else (spec, "float32")
        dims = [
            sizes.setdefault(n, tirx.Var(n, "int64")) if isinstance(n, str) else n for n in shape
        ]
        variables.append(relax.Var("x", relax.TensorType(dims, dtype)))
    builder = relax.BlockBuilder()
    with builder.function("main", variables):
        with builder.dataflow():
            results = build(*variables)
            results = list(results) if isinstance(results, list | tuple) else [results]
            output = builder.emit_output(relax.Tuple(results))
        builder.emit_func_output(output)
    return builder.get()


def runner(mod, machine=None):
    """A function from arrays to a list of arrays."""
    executable = tvm.compile(mod, host_target(), relax_pipeline=cpu_pipeline(machine))
    main = relax.VirtualMachine(executable, tvm.cpu())["main"]

    def run(*arrays):
        results = main(*map(tvm.runtime.tensor, arrays))
        return [
            y.numpy() for y in ([results] if isinstance(results, tvm.runtime.Tensor) else results)
        ]

    return run


def kernels_of(mod, machine=None, subroutines=False):
    """The kernels by name, as they are before linking, without the one that computes sizes."""
    with host_target(), mock.patch.object(pipeline, "link", lambda mod: mod):
        lowered = cpu_pipeline(machine)(mod)
    return {
        name.name_hint: function
        for name, function in lowered.functions_items()
        if isinstance(function, tirx.PrimFunc) and "shape_func" not in name.name_hint
        if subroutines or "global_symbol" in function.attrs
    }


def assert_close(actual, expected, tolerance=1e-5):
    """Equal within `tolerance` of the largest value, with NaN and infinity in the same places."""
    assert actual.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def standardise(x, axes, epsilon=1e-3):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def taps(x, size, strides, dilation, padding, fill=0.0):
    """For each tap of a channels-last window: its coordinates, and what it sees."""
    rank = len(size)
    widths = [(0, 0), *zip(padding[:rank], padding[rank:], strict=True), (0, 0)]
    x = np.pad(x.astype("float64"), widths, constant_values=fill)
    for tap in itertools.product(*map(range, size)):
        axes = zip(tap, size, strides, dilation, x.shape[1:-1], strict=True)
        yield (
            tap,
            x[(slice(None), *(slice(t * d, n - (r - 1 - t) * d, s) for t, r, s, d, n in axes))],
        )


def convolve(x, weights, strides, dilation, padding, groups=1):
    total = 0
    for tap, seen in taps(x, weights.shape[:-2], strides, dilation, padding):
        pairs = zip(np.split(seen, groups, -1), np.split(weights[tap], groups, -1), strict=True)
        total = total + np.concatenate([part @ matrix for part, matrix in pairs], -1)
    return total


def channels_first(x):
    return np.ascontiguousarray(np.moveaxis(x, -1, 1))
